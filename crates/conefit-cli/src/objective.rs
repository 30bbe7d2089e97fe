//! What `conefit nnls` minimises: the settings, with the bounds, weights and norms from files.

use conefit::Columns;
use conefit::io::{self, Source};
use conefit::nnls::{Bound, Error, Settings, Sum};
use serde_json::{Value, json};

use crate::Failure;
use crate::args::{self, NumberOrFile};
use crate::input::Input;
use crate::known::Known;
use crate::reading::Tables;
use crate::results::{Notes, object};

pub(crate) struct Objective<'a> {
    pub settings: Settings,
    /// One column for all samples, or one for each.
    pub weights: Option<Input>,
    /// With `--gram`, the norm of each sample.
    pub norms: Option<Vec<f64>>,
    flags: &'a args::Objective,
}

impl<'a> Objective<'a> {
    pub(crate) fn read(
        flags: &'a args::Objective,
        sum: Sum,
        dictionary: &Known,
        samples: &Input,
        tables: &Tables,
    ) -> Result<Self, Failure> {
        let bound = |flag, given: &Option<NumberOrFile>, default| match given {
            None => Ok(default),
            Some(NumberOrFile::Number(value)) => Ok(Bound::All(*value)),
            Some(NumberOrFile::File(source)) => {
                let all = (dictionary.all.0, dictionary.all.1.as_deref());
                read_list((flag, source, tables), all, "atom", &dictionary.kept).map(Bound::Each)
            }
        };
        let plain = Settings::default();
        let settings = Settings {
            sum,
            lower: bound("--lower", &flags.lower, plain.lower)?,
            upper: bound("--upper", &flags.upper, plain.upper)?,
            l1: flags.l1.unwrap_or(plain.l1),
            l2: flags.l2.unwrap_or(plain.l2),
            ..plain
        };
        let weights = flags.weights.as_ref().map(|source| read_weights(source, samples, tables));
        let norms = flags.norms.as_ref().map(|source| {
            let stored = samples.data.stored();
            let all = (stored.shape().1, stored.labels().samples.as_deref());
            read_list(("--norms", source, tables), all, "sample", &samples.data.samples())
        });
        Ok(Self { settings, weights: weights.transpose()?, norms: norms.transpose()?, flags })
    }

    pub(crate) fn notes(&self) -> Notes {
        let (Settings { lower, upper, l1, l2, .. }, flags) = (&self.settings, self.flags);
        let mut notes = Notes::default();
        notes.settings.extend(object(json!({
            "loss": flags.loss.unwrap_or_default().name(),
            "lower": bound_to_json(lower),
            "upper": bound_to_json(upper),
            "l1": l1,
            "l2": l2,
            "shade": flags.shade,
            "gram": flags.gram,
            "norms": flags.norms.as_ref().map(Source::to_string),
        })));
        let (covers, caveat) = if flags.gram && self.norms.is_none() {
            ("range", Some("only of the part of each sample in the range of A; see --norms"))
        } else {
            ("samples", None)
        };
        notes.findings.insert("error_covers".to_owned(), json!(covers));
        notes.lines.extend(caveat.map(|caveat| ("errors are", caveat.to_owned())));
        self.weights.iter().for_each(|weights| notes.describe_weights(weights));
        if flags.shade {
            notes.lines.push(("shade", "the last component".to_owned()));
        }
        notes
    }
}

/// Reads one value for each of `count` atoms or samples, and keeps those at the indices `kept`.
pub(crate) fn read_list(
    (flag, source, tables): (&str, &Source, &Tables),
    (count, names): (usize, Option<&[String]>),
    each: &str,
    kept: &[usize],
) -> Result<Vec<f64>, Failure> {
    let input = Input::list(source, tables)?;
    let values = input.data.to_list(count, names).map_err(|error| match error {
        io::Error::Shape { .. } => {
            format!("{flag} needs {count} values, one per {each}, not {input}")
        }
        error => format!("{flag} {source}: {error}"),
    });
    let values = values.map_err(Failure::Refused)?;
    match kept.iter().find(|&&at| values[at].is_nan()) {
        Some(at) => Err(Failure::Refused(format!(
            "{} has NaN for {each} {at} (counting from 0)",
            input.name()
        ))),
        None => Ok(kept.iter().map(|&at| values[at]).collect()),
    }
}

/// Reads weights for all of the data's file, and keeps those of what is fitted.
pub(crate) fn read_weights(
    source: &Source,
    samples: &Input,
    tables: &Tables,
) -> Result<Input, Failure> {
    let (weights, stored) = (Input::list(source, tables)?, samples.data.stored());
    let features = stored.shape().0;
    match weights.data.clone().arranged_like(&samples.data) {
        Ok(arranged) => Ok(weights.with_data(arranged)),
        Err(io::Error::Shape { .. }) => Err(Failure::Refused(format!(
            "--weights needs {features} values, as many as a sample has, or the shape of \
             {samples}, not {weights}"
        ))),
        Err(error) => Err(Failure::Refused(format!("--weights {source}: {error}"))),
    }
}

/// Restates a solver's complaint about the weights in the terms of their file.
pub(crate) fn explain(failure: Failure, weights: Option<&Input>) -> Failure {
    match (failure, weights) {
        (Failure::Nnls(Error::Weight { row, col, value }), Some(weights)) => {
            let fault = weights.describe_entry(row, col, value);
            Failure::Refused(format!("{fault}, but weights must be finite and not negative"))
        }
        (failure, _) => failure,
    }
}

/// JSON has no infinity, so that is written as the user types it.
fn bound_to_json(bound: &Bound) -> Value {
    let one = |value: &f64| if value.is_finite() { json!(value) } else { json!(value.to_string()) };
    match bound {
        Bound::All(value) => one(value),
        Bound::Each(values) => values.iter().map(one).collect(),
    }
}
