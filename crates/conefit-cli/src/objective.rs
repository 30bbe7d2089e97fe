//! What `conefit nnls` minimises: the settings, with the bounds, weights and norms from files.

use conefit::Columns;
use conefit::io::{Dataset, Order, Source};
use conefit::nnls::{Bound, Error, Settings, Sum};
use serde_json::{Value, json};

use crate::Failure;
use crate::args::{self, DataLayout, NumberOrFile};
use crate::input::Input;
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
        atoms: &Input,
        samples: &Input,
    ) -> Result<Self, Failure> {
        let bound = |flag, given: &Option<NumberOrFile>, default| match given {
            None => Ok(default),
            Some(NumberOrFile::Number(value)) => Ok(Bound::All(*value)),
            Some(NumberOrFile::File(source)) => {
                read_list(flag, source, atoms.data.shape().1, "atom").map(Bound::Each)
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
        let weights = flags.weights.as_ref().map(|source| read_weights(source, samples));
        let count = samples.data.shape().1;
        let norms =
            flags.norms.as_ref().map(|source| read_list("--norms", source, count, "sample"));
        Ok(Self { settings, weights: weights.transpose()?, norms: norms.transpose()?, flags })
    }

    /// Restates a solver's complaint about a weight in the terms of its file.
    pub(crate) fn explain(&self, failure: Failure) -> Failure {
        match (failure, &self.weights) {
            (Failure::Nnls(Error::Weight { row, col, value }), Some(weights)) => {
                let fault = weights.describe_entry(row, col, value);
                Failure::Refused(format!("{fault}, but weights must be finite and not negative"))
            }
            (failure, _) => failure,
        }
    }

    pub(crate) fn notes(&self) -> Notes {
        let (Settings { lower, upper, l1, l2, .. }, flags) = (&self.settings, self.flags);
        let mut notes = Notes::default();
        notes.settings.extend(object(json!({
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
        if let Some(weights) = &self.weights {
            notes.inputs.insert("weights".to_owned(), weights.to_json());
            notes.lines.push(("weights", format!("{weights}; errors are weighted")));
        }
        if flags.shade {
            notes.lines.push(("shade", "the last component".to_owned()));
        }
        notes
    }
}

/// The values of a vector of this length, which a `.mat` file stores as a row or a column.
fn as_list(data: &Dataset, length: usize) -> Option<Vec<f64>> {
    let shape = data.array_shape();
    [&[length][..], &[length, 1], &[1, length]].contains(&&shape[..]).then(|| {
        data.to_matrix::<f64>().col_iter().flat_map(|column| column.iter().copied()).collect()
    })
}

fn read_list(flag: &str, source: &Source, length: usize, each: &str) -> Result<Vec<f64>, Failure> {
    let input = Input::read(source, &DataLayout::default())?;
    let values = as_list(&input.data, length).ok_or_else(|| {
        Failure::Refused(format!("{flag} needs {length} values, one per {each}, not {input}"))
    })?;
    match values.iter().position(|value| value.is_nan()) {
        Some(at) => Err(Failure::Refused(format!(
            "{} has NaN for {each} {at} (counting from 0)",
            input.name()
        ))),
        None => Ok(values),
    }
}

fn read_weights(source: &Source, samples: &Input) -> Result<Input, Failure> {
    let mut weights = Input::read(source, &DataLayout::default())?;
    let features = samples.data.shape().0;
    weights.data = if weights.data.array_shape() == samples.data.array_shape() {
        weights.data.arranged_like(&samples.data)?
    } else if let Some(values) = as_list(&weights.data, features) {
        Dataset::new(values, &[features], Order::F)?
    } else {
        return Err(Failure::Refused(format!(
            "--weights needs {features} values, as many as a sample has, or the shape of \
             {samples}, not {weights}"
        )));
    };
    Ok(weights)
}

/// JSON has no infinity, so that is written as the user types it.
fn bound_to_json(bound: &Bound) -> Value {
    let one = |value: &f64| if value.is_finite() { json!(value) } else { json!(value.to_string()) };
    match bound {
        Bound::All(value) => one(value),
        Bound::Each(values) => values.iter().map(one).collect(),
    }
}
