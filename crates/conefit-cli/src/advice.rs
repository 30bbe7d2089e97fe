//! Why a fit explains almost nothing, and which flag would change that.

use conefit::io::View;
use conefit::nnls::diagnose::{Fill, Trial};
use conefit::nnls::{Samples, Settings, Sum};
use conefit::{Columns, Real};

use crate::report::short;
use crate::results::Results;

/// A fit with this relative error explains under a tenth of the data's squared norm.
pub(crate) const HOPELESS: f64 = 0.95;
/// A fit with this one is called out if another setting would leave at most a third of it.
const POOR: f64 = 0.3;

pub(crate) fn opening(error: f64) -> String {
    let share = if error >= HOPELESS { "almost nothing" } else { "far less than it could" };
    format!("the fit explains {share} (relative error {}%)", short(100.0 * error, 3))
}

pub(crate) fn advise<T: Real>(results: &Results<'_, T>, command: &str) -> Option<String> {
    let (summary, data) = (results.fit.summary, &results.samples.data);
    if summary.empty_columns == data.shape().1 {
        return Some("every entry is missing or has no weight, so nothing was fitted".to_owned());
    }
    // The KL loss does not aim at the relative error, and a stopped run has its own warning.
    let is_kl = results.notes.findings.contains_key("divergence");
    if summary.relative_error < POOR || results.status.is_early() || is_kl {
        return None;
    }
    let trial =
        results.components.as_ref().filter(|it| it.stored_entries().is_none()).and_then(|atoms| {
            // Components that were found have every row of the file.
            let atoms = View::from(atoms.clone());
            let atoms =
                if command == "nnls" { atoms } else { atoms.keep_features(&data.features()) };
            let samples =
                results.weights.map_or(Samples::new(data), |it| Samples::new(data).weights(it));
            Trial::new(atoms, samples, &results.fit.residual_norm)
        });
    let cause = trial.as_ref().and_then(|trial| tried_cause(trial, results));
    let cause = cause.or_else(|| {
        (summary.relative_error >= HOPELESS)
            .then(|| likely_cause(trial.as_ref(), results, command).to_owned())
    })?;
    Some(format!("{}. {cause}.", opening(summary.relative_error)))
}

/// The flag that constrains the coefficients, if any does.
fn constraint(settings: &Settings) -> Option<&'static str> {
    let plain = Settings::default();
    match settings.sum {
        Sum::Free => (settings.lower != plain.lower || settings.upper != plain.upper)
            .then_some("--lower or --upper"),
        Sum::OneWithShade => Some("--shade"),
        _ => Some("--sum"),
    }
}

/// A cause that some of the samples bear out.
fn tried_cause<T>(trial: &Trial, results: &Results<'_, T>) -> Option<String> {
    let (data, mut settings) = (&results.samples.data, results.settings.clone());
    let undeclared = "which is probably a no-data value that the file does not declare";
    match trial.fill() {
        Some(Fill::Samples(value)) => {
            return Some(format!(
                "Some samples hold only {value}, {undeclared}; leave them out with --mask"
            ));
        }
        Some(Fill::Row(row, value)) => {
            return Some(format!(
                "Band {} holds only {value}, {undeclared}; leave it out with --bands",
                data.features()[row]
            ));
        }
        None => {}
    }
    let limit = constraint(&settings);
    // The shade is among the components by now.
    if settings.sum == Sum::OneWithShade {
        settings =
            Settings { sum: Sum::One, l1: settings.l1, l2: settings.l2, ..Settings::default() };
    }
    let cures = |settings: &Settings| {
        trial.error(settings).is_some_and(|error| 3.0 * error <= results.fit.summary.relative_error)
    };
    if cures(&settings) {
        return None;
    } else if cures(&Settings { l1: 0.0, l2: 0.0, ..settings }) {
        return Some("The penalties outweigh the data; lower --l1 or --l2".to_owned());
    }
    let (limit, sum) = limit.filter(|_| cures(&Settings::default())).zip(trial.typical_sum())?;
    if (0.7..1.4).contains(&sum) {
        return Some(format!("The data does not meet the constraint; leave out {limit}"));
    }
    let scale = data.scale().map_or(String::new(), |scale| format!(" {}", short(scale / sum, 2)));
    Some(format!(
        "The components are probably in other units than the data: without {limit}, a sample's coefficients sum to about {}. \
         Bring the data to them with --scale{scale}, or leave out {limit}",
        short(sum, 2)
    ))
}

fn likely_cause<T>(trial: Option<&Trial>, results: &Results<'_, T>, command: &str) -> &'static str {
    let is_set = |name: &str| {
        results.notes.settings.get(name).and_then(|it| it.as_f64()).is_some_and(|it| it > 0.0)
    };
    let could_fit =
        trial.and_then(|it| it.error(&Settings::default())).is_none_or(|it| it < HOPELESS);
    if trial.is_some_and(Trial::is_negative) {
        "The data is mostly negative, which nonnegative mixes cannot reach; if its sign is reversed, use --scale -1"
    } else if ["l1", "l2", "l1_w", "l2_w"].into_iter().any(is_set) {
        "The penalties probably outweigh the data; lower --l1 or --l2, and in nmf --l1-w or --l2-w"
    } else if is_set("k_w") {
        "The components probably have too few nonzeros; raise --k-w"
    } else if could_fit && results.flags.sparsity().is_some() {
        "Too few nonzeros are allowed; raise --k, --mean-k or --nonzeros"
    } else if could_fit && constraint(results.settings).is_some() {
        "The dictionary is probably in other units than the data; rescale either, or leave out --sum, --shade and the bounds"
    } else if command == "nnls" {
        "The dictionary probably does not describe this data, or their rows are paired wrongly; check --samples, --atoms-in and --match"
    } else {
        "The data probably needs more components; raise --rank, or for counts use nmf --loss kl"
    }
}
