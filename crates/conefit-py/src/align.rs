//! Matches the rows of a dictionary and of data, where either comes from `conefit.read`.

use conefit::io::{
    self, AlignOptions, Alignment, Axis, Dataset, Dtype, Encoding, Features, Labels, Match, Order,
    View,
};
use numpy::PyUntypedArray;
use pyo3::prelude::*;

use crate::arguments::{Numbers, choice};
use crate::errors::invalid;
use crate::matrix::Matrix;
use crate::package::Import;
use crate::read;

static MATCHED: Import = Import::new("conefit._matching", "matched");
static AS_ATOMS: Import = Import::new("conefit._coordinates", "as_atoms");
static DATASET: Import = Import::new("conefit._results.dataset", "Dataset");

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
#[derive(Clone, Default, FromPyObject)]
pub(crate) struct Described {
    feature_names: Option<Vec<String>>,
    sample_names: Option<Vec<String>>,
    pub axis: Option<Vec<f64>>,
    axis_unit: Option<String>,
    band_widths: Option<Vec<f64>>,
    pub bad_bands: Vec<usize>,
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
    let used: Vec<_> = (0..count).filter(|row| !b.bad_bands.contains(row)).collect();
    let found = to_rows(("A", A), (&b, count, used.clone()), &options)?;
    let rows = found.rows.iter().map(|&at| used[at]).collect();
    let has_gaps = !(found.atoms_with_gaps.is_empty() && found.rows_with_gaps.is_empty());
    let atoms = if found.dictionary.stored().dtype() == Dtype::F32 {
        found.dictionary.to_dataset::<f32>()
    } else {
        read::decoded(found.dictionary)
    };
    Ok((read::values(A.py(), atoms)?, found.atoms, rows, has_gaps, found.notes))
}

/// Brings the argument `name` to the `used` ones of the `count` rows of some data.
pub(crate) fn to_rows(
    (name, known): (&'static str, &Object<'_>),
    (data, count, used): (&Described, usize, Vec<usize>),
    options: &AlignOptions,
) -> PyResult<Alignment> {
    let known = &AS_ATOMS.call(known.py(), (known,))?;
    let own = Described::of(known)?;
    let mut encoding = Encoding::default();
    encoding.bad_bands.clone_from(&own.bad_bands);
    let matrix =
        if name == "A" { Matrix::plain(name, known)? } else { Matrix::atoms(name, known)? };
    let dictionary = matrix.to_dataset()?.with_labels(own.labels()).map_err(invalid)?;
    // An empty data set with the data's rows checks the lengths of their labels.
    let rows = Dataset::new(Vec::<f64>::new(), &[count, 0], Order::F);
    let labels = Labels { samples: None, ..data.clone().labels() };
    let rows = rows.and_then(|it| it.with_labels(labels)).map_err(invalid)?;
    let features = Features { labels: rows.labels(), count, used };
    let dictionary = View::new(dictionary, &encoding).without_bad_bands();
    io::align(dictionary, &features, options).map_err(|error| {
        let message = error.to_string().replace("--match intersect", "match=\"intersect\"");
        let message = message.replace("--match position", "match=\"position\"");
        let message = message.replace(
            "name the atoms to keep with --atoms, or choose --bands",
            "select atoms or bands",
        );
        invalid(if name == "A" { message } else { format!("{name}: {message}") })
    })
}

impl Described {
    /// What `object` says, which is nothing unless it is a `Dataset`.
    pub(crate) fn of(object: &Object<'_>) -> PyResult<Self> {
        if object.is_instance(DATASET.get(object.py())?)? {
            object.extract()
        } else {
            Ok(Self::default())
        }
    }

    fn labels(self) -> Labels {
        let Self {
            feature_names, sample_names, axis, axis_unit: unit, band_widths: widths, ..
        } = self;
        let axis = axis.map(|positions| Axis { positions, unit, widths });
        Labels { features: feature_names, samples: sample_names, axis }
    }
}

pub(crate) fn parse_rule(rule: Option<&str>) -> PyResult<Match> {
    let rules =
        [("exact", Match::Exact), ("intersect", Match::Intersect), ("position", Match::Position)];
    Ok(choice("match", rule, &rules)?.unwrap_or_default())
}
