//! Why a fit explains almost nothing, and which flag would change that.

use conefit::io::View;
use conefit::nnls::diagnose::{self, Diagnosis};
use conefit::nnls::{Bound, Settings, Sum};
use conefit::{Columns, Real};

use crate::report::short;
use crate::results::Results;

/// A fit with this relative error explains under a tenth of the data's squared norm.
pub(crate) const HOPELESS: f64 = 0.95;
/// A fit with this one is called out if plain NNLS would leave at most a third of it.
const POOR: f64 = 0.3;

pub(crate) fn opening(error: f64) -> String {
    let share = if error >= HOPELESS { "almost nothing" } else { "far less than it could" };
    format!("the fit explains {share} (relative error {}%)", short(100.0 * error, 3))
}

pub(crate) fn advise<T: Real>(results: &Results<'_, T>, command: &str) -> Option<String> {
    let (error, data) = (results.fit.summary.relative_error, &results.samples.data);
    // The KL loss does not aim at the relative error, and a stopped run has its own warning.
    let is_kl = results.notes.findings.contains_key("divergence");
    if error < POOR || results.status.is_early() || is_kl {
        return None;
    }
    let atoms = results.components.as_ref().filter(|it| it.stored_entries().is_none());
    let found = atoms.and_then(|atoms| {
        // Components that were found have every row of the file.
        let atoms = View::from(atoms.clone());
        diagnose::diagnose(
            if command == "nnls" { atoms } else { atoms.keep_features(&data.features()) },
            data,
        )
    });
    let Settings { sum, lower, upper, l1, l2, .. } = results.settings;
    let penalty = |name: &str| {
        results.notes.settings.get(name).and_then(|it| it.as_f64()).is_some_and(|it| it > 0.0)
    };
    let is_penalised =
        *l1 > 0.0 || *l2 > 0.0 || ["l1", "l2", "l1_w", "l2_w"].into_iter().any(penalty);
    let is_bounded = (lower, upper) != (&Bound::All(0.0), &Bound::All(f64::INFINITY));
    let limit = match sum {
        Sum::OneWithShade => Some("--shade"),
        Sum::Free => is_bounded.then_some("--lower or --upper"),
        _ => Some("--sum"),
    };
    let held_back = found.filter(|found| 3.0 * found.plain_error <= error);
    let cause = match (held_back, limit, found) {
        (Some(Diagnosis { typical_sum, .. }), Some(limit), _) if !(0.7..1.4).contains(&typical_sum) => {
            let cure = match data.scale() {
                Some(scale) => format!("Bring the data to them with --scale {}, or leave out {limit}", short(scale / typical_sum, 2)),
                None => format!("Set the data's units with --scale, or leave out {limit}"),
            };
            format!("The components are probably in other units than the data: without {limit}, a sample's coefficients sum to about {}. {cure}", short(typical_sum, 2))
        }
        (Some(_), Some(limit), _) => format!("The data does not meet the constraint; leave out {limit}"),
        (Some(_), None, _) if is_penalised => "The penalties outweigh the data; lower --l1 or --l2".to_owned(),
        _ if error < HOPELESS => return None,
        (.., Some(Diagnosis { fill_value: Some(value), .. })) => format!(
            "Some samples hold only {value}, which is probably a no-data value that the file does not declare; leave them out with --mask"
        ),
        (.., Some(found)) if found.negative_share > 0.9 => {
            "The data is mostly negative, which nonnegative mixes cannot reach; if its sign is reversed, use --scale -1".to_owned()
        }
        _ if is_penalised => "The penalties probably outweigh the data; lower --l1 or --l2, and in nmf --l1-w or --l2-w".to_owned(),
        (Some(_), ..) if results.flags.sparsity().is_some() => "Too few nonzeros are allowed; raise --k, --mean-k or --nonzeros".to_owned(),
        _ if command == "nnls" => "The dictionary probably does not describe this data, or their rows are paired wrongly; check --samples, --atoms-in and --match".to_owned(),
        _ => "The data probably needs more components; raise --rank, or for counts use nmf --loss kl".to_owned(),
    };
    Some(format!("{}. {cause}.", opening(error)))
}
