//! The fields that `conefit.Extraction` and `conefit.Unmixing` share.

use conefit::faer::{Mat, MatRef};
use conefit::separable::{self, Choice, Method, RankEstimate};
use conefit::{Real, Status};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::problem::Problem;
use crate::errors::Refusal;
use crate::package::Import;
use crate::results;
use crate::run::warn_if_early;

static CHOICE: Import = Import::new("conefit._results.separable", "Choice");
static ESTIMATE: Import = Import::new("conefit._results.separable", "RankEstimate");
static ENTRY: Import = Import::new("conefit._results.separable", "Entry");

/// The library entries that are reported for each component.
const NEAREST: usize = 3;

type Object<'py> = Bound<'py, PyAny>;

pub(super) struct Found<'a, T> {
    pub w: MatRef<'a, T>,
    pub groups: &'a [Vec<usize>],
    pub method: Method,
    pub choice: Option<&'a Choice>,
    pub estimate: Option<&'a RankEstimate>,
    pub status: Status,
}

impl<T: Real> Found<'_, T> {
    /// An instance of `class`, whose sixth field is its `own`.
    pub(super) fn deliver<'py>(
        self,
        class: &Import,
        own: Object<'py>,
        problem: &Problem<'_>,
    ) -> PyResult<Object<'py>> {
        let py = own.py();
        warn_if_early(py, self.status)?;
        let places = problem.part.as_ref().map(|part| part.searched.samples());
        let places = places.filter(|places| places.len() < problem.data.columns().shape().1);
        let index = |&at: &usize| {
            problem.data.layout.index(places.as_ref().map_or(at, |places| places[at])).cast_signed()
        };
        let indices = |group: &Vec<usize>| PyArray1::from_iter(py, group.iter().map(index));
        let first = self.groups.iter().map(|group| group.first().map_or(-1, index));
        let choice = self.choice.map(|it| {
            let p = it.start.aggregate().map(|_| it.start.group_size(it.sampled, 1));
            CHOICE.call(
                py,
                (it.start.name(), p, it.candidates, it.sampled, indices(&it.outliers), it.extended),
            )
        });
        let fields = (
            self.components(py, problem)?,
            PyArray1::from_iter(py, first),
            Vec::from_iter(self.groups.iter().map(indices)),
            self.status.name(),
            self.method.name(),
            own,
            choice.transpose()?,
            self.estimate.map(|it| estimate(py, it)).transpose()?,
            self.nearest(py, problem)?,
        );
        class.call(py, fields)
    }

    /// `W` with all the rows of the data: NaN in those that were left out.
    fn components<'py>(&self, py: Python<'py>, problem: &Problem<'_>) -> PyResult<Object<'py>> {
        let rows = problem.data.columns().shape().0;
        let used =
            problem.part.as_ref().map_or_else(|| (0..rows).collect(), |part| part.all.features());
        let mut w = Mat::full(rows, self.w.ncols(), f64::NAN);
        for (at, &row) in used.iter().enumerate() {
            (0..w.ncols()).for_each(|k| w[(row, k)] = self.w[(at, k)].to_f64());
        }
        match problem.data.is_single() {
            true => results::matrix::<f32>(py, w.as_ref()),
            false => results::matrix::<f64>(py, w.as_ref()),
        }
    }

    fn nearest<'py>(
        &self,
        py: Python<'py>,
        problem: &Problem<'_>,
    ) -> PyResult<Option<Vec<Vec<Object<'py>>>>> {
        let Some(library) = problem.library.as_ref().filter(|_| self.w.ncols() > 0) else {
            return Ok(None);
        };
        let w =
            Mat::from_fn(library.rows.len(), self.w.ncols(), |i, k| self.w[(library.rows[i], k)]);
        let nearest =
            separable::nearest(w, &library.dictionary, NEAREST).map_err(Refusal::raise)?;
        let names = library.dictionary.labels().samples;
        let entry = |pair: &separable::Pair| {
            let name = names.as_ref().map(|names| &names[pair.reference]);
            ENTRY.call(py, (library.atoms[pair.reference], name, pair.angle))
        };
        nearest
            .iter()
            .map(|pairs| pairs.iter().map(entry).collect())
            .collect::<PyResult<_>>()
            .map(Some)
    }
}

fn estimate<'py>(py: Python<'py>, estimate: &RankEstimate) -> PyResult<Object<'py>> {
    let RankEstimate { rank, directions, noise, least_errors, errors, .. } = estimate;
    let by_rank =
        |pairs: Vec<(usize, f64)>| PyDict::from_sequence(PyTuple::new(py, pairs)?.as_any());
    let least_errors = by_rank((1..).zip(least_errors.iter().copied()).collect())?;
    ESTIMATE.call(py, (rank, directions, noise, by_rank(errors.clone())?, least_errors))
}
