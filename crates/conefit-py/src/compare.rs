//! `conefit.compare`.

use conefit::separable::{self, Matching};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::errors::Refusal;
use crate::matrix::Matrix;
use crate::package::Import;

static COMPARISON: Import = Import::new("conefit._results.compare", "Comparison");
static MATCHING: Import = Import::new("conefit._results.compare", "Matching");

/// Match components one to one with a reference, so that the mean angle is least.
///
/// If their numbers differ, every column of the smaller set gets a partner. Angles ignore
/// the scale of each column.
///
/// Parameters
/// ----------
/// W : array_like, shape (m, r)
///     One component per column.
/// reference : array_like, shape (m, s)
///     The components to compare with.
///
/// Returns
/// -------
/// Comparison
///
/// Raises
/// ------
/// ValueError
///     If a matrix is empty, is not finite or has a zero column, or their rows differ.
///
/// Examples
/// --------
/// >>> sad = conefit.compare([[0, 2], [3, 2]], np.eye(2)).sad_degrees
/// >>> sad.reference, round(sad.mean, 6)
/// (array([1, 0]), 22.5)
#[pyfunction]
pub(crate) fn compare<'py>(
    W: &Bound<'py, PyAny>,
    reference: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = W.py();
    let matrices = [Matrix::plain("W", W)?, Matrix::plain("reference", reference)?];
    let [w, reference] = matrices.each_ref().map(Matrix::columns);
    let found = py.detach(|| separable::compare(w, reference)).map_err(Refusal::raise)?;
    let mrsa = found.mrsa.map(|mrsa| matching(py, &mrsa)).transpose()?;
    COMPARISON.call(py, (matching(py, &found.sad_degrees)?, mrsa))
}

fn matching<'py>(py: Python<'py>, matching: &Matching) -> PyResult<Bound<'py, PyAny>> {
    let pairs = || matching.pairs.iter();
    let component = PyArray1::from_iter(py, pairs().map(|pair| pair.component.cast_signed()));
    let reference = PyArray1::from_iter(py, pairs().map(|pair| pair.reference.cast_signed()));
    let angle = PyArray1::from_iter(py, pairs().map(|pair| pair.angle));
    MATCHING.call(py, (component, reference, angle, matching.mean))
}
