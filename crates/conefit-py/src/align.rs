//! Matches the rows of a dictionary and of data, where either comes from `conefit.read`.

use conefit::io::{
    self, AlignOptions, Axis, Dataset, Encoding, Features, Labels, Match, Order, View,
};
use numpy::PyUntypedArray;
use pyo3::prelude::*;

use crate::arguments::{Numbers, choice};
use crate::errors::invalid;
use crate::matrix::Matrix;
use crate::package::Import;
use crate::read;
use crate::results::packed;

static MATCHED: Import = Import::new("conefit._matching", "matched");

type Object<'py> = Bound<'py, PyAny>;

/// The arguments of a fit, on rows that agree.
pub(crate) struct Matched<'py> {
    pub atoms: Object<'py>,
    pub data: Object<'py>,
    pub weights: Option<Object<'py>>,
    /// What was done, if either argument has labels.
    record: Option<Record>,
}

#[derive(FromPyObject)]
struct Record {
    /// The atoms that take part.
    atoms: Vec<usize>,
    total: usize,
    notes: Vec<String>,
}

/// What a `conefit.Dataset` says about its rows and columns.
#[derive(FromPyObject)]
pub(crate) struct Described {
    feature_names: Option<Vec<String>>,
    sample_names: Option<Vec<String>>,
    axis: Option<Vec<f64>>,
    axis_unit: Option<String>,
    band_widths: Option<Vec<f64>>,
    bad_bands: Vec<usize>,
}

/// The matched dictionary, the indices of its atoms and of the data's rows, whether gaps cost any,
/// and notes.
type Aligned<'py> = (Object<'py>, Vec<usize>, Vec<usize>, bool, Vec<String>);

impl<'py> Matched<'py> {
    pub(crate) fn new(
        A: &Object<'py>,
        b: &Object<'py>,
        weights: Option<&Object<'py>>,
        rule: Option<&str>,
    ) -> PyResult<Self> {
        parse_rule(rule)?;
        if [A, b].iter().all(|it| it.is_instance_of::<PyUntypedArray>()) {
            return Ok(Self {
                atoms: A.clone(),
                data: b.clone(),
                weights: weights.cloned(),
                record: None,
            });
        }
        let (atoms, data, weights, record) =
            MATCHED.call(A.py(), (A, b, weights, rule))?.extract()?;
        Ok(Self { atoms, data, weights, record })
    }

    /// Keeps the bounds of the atoms that take part.
    pub(crate) fn bound(&self, bound: Option<Numbers>) -> Option<Numbers> {
        match (bound, &self.record) {
            (Some(Numbers::Several(all)), Some(record)) if all.len() == record.total => {
                Some(Numbers::Several(record.atoms.iter().map(|&atom| all[atom]).collect()))
            }
            (bound, _) => bound,
        }
    }

    /// The number of atoms that were given and those that take part, if they were matched.
    pub(crate) fn kept(&self) -> Option<(usize, &[usize])> {
        self.record.as_ref().map(|record| (record.total, &*record.atoms))
    }

    /// Tells a `conefit.Fit` or `conefit.Front` what was done.
    pub(crate) fn annotate(&self, fit: Object<'py>) -> PyResult<Object<'py>> {
        if let Some(record) = &self.record {
            fit.setattr("atoms", &record.atoms)?;
            fit.setattr("notes", &record.notes)?;
        }
        Ok(fit)
    }
}

/// Brings a dictionary to the `count` rows of some data. Both are `Dataset` objects.
#[pyfunction]
pub(crate) fn align<'py>(
    A: &Object<'py>,
    b: Described,
    count: usize,
    rule: Option<&str>,
    keep_gaps: bool,
) -> PyResult<Aligned<'py>> {
    let options = AlignOptions { rule: parse_rule(rule)?, keep_gaps, ..AlignOptions::default() };
    let (own, matrix) = (A.extract::<Described>()?, Matrix::plain("A", A)?);
    let mut encoding = Encoding::default();
    encoding.bad_bands.clone_from(&own.bad_bands);
    let dictionary = copy(&matrix).and_then(|it| it.with_labels(own.labels())).map_err(invalid)?;
    let used: Vec<_> = (0..count).filter(|row| !b.bad_bands.contains(row)).collect();
    // An empty data set with the data's rows checks the lengths of their labels.
    let rows = Dataset::new(Vec::<f64>::new(), &[count, 0], Order::F);
    let rows = rows
        .and_then(|it| it.with_labels(Labels { samples: None, ..b.labels() }))
        .map_err(invalid)?;
    let features = Features { labels: rows.labels(), count, used };
    let dictionary = View::new(dictionary, &encoding).without_bad_bands();
    let found = io::align(dictionary, &features, &options).map_err(|error| {
        let message = error.to_string().replace("--match intersect", "match=\"intersect\"");
        invalid(message.replace("--match position", "match=\"position\""))
    })?;
    let rows = found.rows.iter().map(|&at| features.used[at]).collect();
    let has_gaps = !(found.atoms_with_gaps.is_empty() && found.rows_with_gaps.is_empty());
    let atoms = if matrix.is_single() {
        found.dictionary.to_dataset::<f32>()
    } else {
        read::decoded(found.dictionary)
    };
    Ok((read::values(A.py(), atoms)?, found.atoms, rows, has_gaps, found.notes))
}

impl Described {
    fn labels(self) -> Labels {
        let Self {
            feature_names, sample_names, axis, axis_unit: unit, band_widths: widths, ..
        } = self;
        let axis = axis.map(|positions| Axis { positions, unit, widths });
        Labels { features: feature_names, samples: sample_names, axis }
    }
}

fn parse_rule(rule: Option<&str>) -> PyResult<Match> {
    let rules =
        [("exact", Match::Exact), ("intersect", Match::Intersect), ("position", Match::Position)];
    Ok(choice("match", rule, &rules)?.unwrap_or_default())
}

fn copy(matrix: &Matrix<'_>) -> Result<Dataset, io::Error> {
    let (columns, mut scratch) = (matrix.columns(), Vec::new());
    let (height, width) = columns.shape();
    let tile = columns.tile(0..width, &mut scratch);
    if columns.stored_entries().is_none() {
        return Dataset::new(
            packed::<f64>(tile.to_f64(&mut Vec::new())),
            &[height, width],
            Order::F,
        );
    }
    let (mut starts, mut rows, mut values, mut atom) =
        (vec![0], Vec::new(), Vec::new(), vec![0.0; height]);
    for column in 0..width {
        tile.copy_column(column, &mut atom);
        for (&value, row) in atom.iter().zip(0..).filter(|entry| *entry.0 != 0.0) {
            rows.push(row);
            values.push(value);
        }
        starts.push(rows.len() as u32);
    }
    Dataset::from_compressed_columns((height, width), starts, rows, values)
}
