//! `conefit.nnls_gram`.

use conefit::nnls::{GramDictionary, Settings};
use pyo3::prelude::*;

use super::settings::Keywords;
use crate::arguments::{Integer, Numbers};
use crate::errors::invalid;
use crate::layout::Layout;
use crate::matrix::Matrix;
use crate::results::{Float, deliver};
use crate::run::Run;

/// Solve `nnls` from ``A.T @ A`` and ``A.T @ b`` alone.
///
/// Forming those products squares the condition number, so prefer `nnls` where `A` and `b`
/// are at hand.
///
/// Parameters
/// ----------
/// AtA : array_like, shape (r, r)
///     The Gram matrix of the dictionary: symmetric and positive semidefinite.
/// Atb : array_like, shape (r,) or (r, n)
///     The products of the atoms with one sample, or with one per column.
/// maxiter : int, optional
///     As in `nnls`.
/// norms : float or array_like of shape (n,), optional
///     Each sample's ``|b|``. Without it, the residuals are those of the projection of `b`
///     on the range of `A`.
/// sum, shade, lower, upper, l1, l2, method, threads, time_limit, progress
///     As in `nnls`.
///
/// Returns
/// -------
/// Fit
///     In float32 if either matrix is, since the rounding of either limits the answer.
///
/// Examples
/// --------
/// >>> conefit.nnls_gram([[1, 0], [0, 4]], [-3, 8]).x
/// array([0., 2.])
#[pyfunction]
#[pyo3(signature = (
    AtA, Atb, maxiter=None, *, norms=None, sum=None, shade=false, lower=None, upper=None, l1=None,
    l2=None, method=None, threads=None, time_limit=None, progress=None,
))]
pub(crate) fn nnls_gram<'py>(
    AtA: &Bound<'py, PyAny>,
    Atb: &Bound<'py, PyAny>,
    maxiter: Option<Integer>,
    norms: Option<Numbers>,
    sum: Option<&str>,
    shade: bool,
    lower: Option<Numbers>,
    upper: Option<Numbers>,
    l1: Option<f64>,
    l2: Option<f64>,
    method: Option<&str>,
    threads: Option<Integer>,
    time_limit: Option<f64>,
    progress: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let settings = Keywords { sum, shade, lower, upper, l1, l2, method }.settings()?;
    let (gram, products) = (Matrix::plain("AtA", AtA)?, Matrix::samples("Atb", Atb)?);
    if let Layout::Cube(_) = products.layout {
        return Err(invalid("Atb has 3 dimensions, but must have 1 or 2"));
    }
    let solve = if gram.is_single() || products.is_single() { solve::<f32> } else { solve::<f64> };
    let run = Run { maxiter, threads, time_limit, progress };
    solve(AtA.py(), &gram, &products, norms.as_ref().map(Numbers::as_slice), &settings, run)
}

fn solve<'py, T: Float>(
    py: Python<'py>,
    gram: &Matrix<'_>,
    products: &Matrix<'_>,
    norms: Option<&[f64]>,
    settings: &Settings,
    run: Run<'_, '_>,
) -> PyResult<Bound<'py, PyAny>> {
    let (g, c) = (gram.columns(), products.columns());
    let fit = run.solve(py, |budget| {
        GramDictionary::<T>::observed(g, settings, budget.observer)?.solve(c, norms, budget)
    })?;
    let fit = fit.map_err(|error| products.explain(error, "only `nnls` takes missing entries"))?;
    deliver(py, fit, products.layout)
}
