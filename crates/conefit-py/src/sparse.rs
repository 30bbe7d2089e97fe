//! `conefit.sparse_nnls`.

use conefit::faer::MatRef;
use conefit::sparse::{self, Settings};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::align::Matched;
use crate::arguments::{Integer, choice, count};
use crate::matrix::Matrix;
use crate::results::{Float, deliver, packed};
use crate::run::Run;
use crate::samples::Data;

/// Minimise ``|A x - b|`` over ``x >= 0`` with at most `k` nonzeros, exactly.
///
/// Every support is tried, so this suits tens of atoms. Among equally good supports the
/// first in lexicographic order wins.
///
/// Parameters
/// ----------
/// A : array_like, shape (m, r)
///     The dictionary, with one atom per column.
/// b : array_like or sparse matrix, shape (m,), (m, n) or (height, width, m)
///     One sample, one per column, or one per pixel.
/// k : int
///     The most nonzero coefficients in a sample.
/// method : {"exact"}, optional
///     The search.
/// weights, missing, match, threads, time_limit, progress
///     As in `nnls`.
///
/// Returns
/// -------
/// Fit
///
/// Raises
/// ------
/// ValueError
///     As `nnls`, and if there are more than 1e8 supports.
///
/// Examples
/// --------
/// >>> conefit.sparse_nnls(np.eye(3), [3, 1, 2], k=2).x
/// array([3., 0., 2.])
#[pyfunction]
#[pyo3(signature = (
    A, b, k, *, method=None, weights=None, missing=None, r#match=None, threads=None,
    time_limit=None, progress=None,
))]
pub(crate) fn sparse_nnls<'py>(
    A: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    k: Integer,
    method: Option<&str>,
    weights: Option<&Bound<'py, PyAny>>,
    missing: Option<&str>,
    r#match: Option<&str>,
    threads: Option<Integer>,
    time_limit: Option<f64>,
    progress: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    choice("method", method, &[("exact", ())])?;
    let settings = Settings::new(count("k", k, 1)?);
    let matched = Matched::new(A, b, weights, r#match)?;
    let (A, b, weights) = (&matched.atoms, &matched.data, matched.weights.as_ref());
    let (atoms, data) = (Matrix::plain("A", A)?, Data::new(b, missing, weights, None)?);
    if atoms.columns().stored_entries().is_some() {
        return Err(PyTypeError::new_err("A must be dense for sparse_nnls; pass A.toarray()"));
    }
    let solve =
        if atoms.is_single() && data.values.is_single() { solve::<f32> } else { solve::<f64> };
    let run = Run { maxiter: None, threads, time_limit, progress };
    matched.annotate(solve(A.py(), &atoms, &data, &settings, run)?)
}

fn solve<'py, T: Float>(
    py: Python<'py>,
    atoms: &Matrix<'_>,
    data: &Data<'_>,
    settings: &Settings,
    run: Run<'_, '_>,
) -> PyResult<Bound<'py, PyAny>> {
    let (a, b) = (atoms.columns(), data.samples());
    let fit = run.solve(py, |budget| {
        let (rows, count) = a.shape();
        let values = packed::<T>(a.tile(0..count, &mut Vec::new()).to_f64(&mut Vec::new()));
        sparse::solve(MatRef::from_column_major_slice(&values, rows, count), b, settings, budget)
    })?;
    deliver(py, fit.map_err(|error| data.explain(error))?, data.values.layout)
}
