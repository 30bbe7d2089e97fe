//! `conefit.sparse_nnls`.

mod chunks;
pub(crate) mod front;
mod problem;
pub(crate) mod settings;

use conefit::sparse;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use self::problem::Problem;
use self::settings::Keywords;
use crate::align::Matched;
use crate::arguments::Integer;
use crate::chunks::errand;
use crate::results::{Float, bounded_fit};
use crate::run::{Run, warn_if_early};

/// Minimise ``|A x - b|`` over ``x >= 0`` with few nonzeros, and prove the answer optimal.
///
/// A sample whose status is "optimal" has a residual within ``1e-9 |b|`` of the least possible.
/// The time grows exponentially with `k`; `time_limit` and `node_limit` bound it.
///
/// Parameters
/// ----------
/// A : array_like, shape (m, r)
///     The dictionary, with one atom per column and at most 8192 atoms.
/// b : array_like or sparse matrix, shape (m,), (m, n) or (height, width, m)
///     One sample, one per column, or one per pixel.
/// k : int, optional
///     The most nonzero coefficients in a sample.
/// nonzeros : int, optional
///     In place of `k`: the most in all samples together, shared out for the least total error.
/// mean_k : float, optional
///     The same, as a mean per sample. One of these three is needed, unless there are `groups`.
/// method : str, optional
///     "exact", the default, chooses between "walk" and "arborescent"; "deletion" is exact too.
///     "homotopy", "nnomp", "nnols", "forward" and "reverse" are heuristics, which take no `sum`,
///     `shade`, `groups`, `always` or `node_limit`.
/// sum, shade
///     As in `nnls`. The shade does not count as a nonzero.
/// groups : sequence of hashable, of length r, optional
///     A label for each atom. A sample uses at most one atom with each label, as in MESMA.
/// always : int, str, or a sequence of them, optional
///     Atoms that do not count as nonzeros: their columns in `A`, or their names if it comes from
///     `read`. Each may double the time.
/// node_limit : int, optional
///     The most subproblems for one sample in one search.
/// weights, missing, match, threads, time_limit, progress
///     As in `nnls`.
///
/// Returns
/// -------
/// Fit
///     With each sample's `Fit.lower_bound` and `Fit.nodes`.
///
/// Raises
/// ------
/// ValueError
///     As `nnls`, and for options that do not fit the dictionary, the method or each other.
///
/// Warns
/// -----
/// ConvergenceWarning
///     If the run was stopped. The result then has the best supports so far, and their bounds.
///
/// Examples
/// --------
/// >>> conefit.sparse_nnls(np.eye(3), [3, 1, 2], k=2).x
/// array([3., 0., 2.])
/// >>> conefit.sparse_nnls(np.eye(3), [3, 1, 2], groups=["tree", "soil", "tree"]).x
/// array([3., 1., 0.])
#[pyfunction]
#[pyo3(signature = (
    A, b, k=None, *, nonzeros=None, mean_k=None, method=None, sum=None, shade=false, groups=None,
    always=None, node_limit=None, weights=None, missing=None, r#match=None, threads=None,
    time_limit=None, progress=None,
))]
pub(crate) fn sparse_nnls<'py>(
    A: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    k: Option<Integer>,
    nonzeros: Option<Integer>,
    mean_k: Option<f64>,
    method: Option<&str>,
    sum: Option<&str>,
    shade: bool,
    groups: Option<&Bound<'py, PyAny>>,
    always: Option<&Bound<'py, PyAny>>,
    node_limit: Option<Integer>,
    weights: Option<&Bound<'py, PyAny>>,
    missing: Option<&str>,
    r#match: Option<&str>,
    threads: Option<Integer>,
    time_limit: Option<f64>,
    progress: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let errand = errand!(
        "sparse_nnls",
        b,
        A,
        k,
        nonzeros,
        mean_k,
        method,
        sum,
        shade,
        groups,
        always,
        node_limit,
        weights,
        missing,
        r#match,
        threads,
        time_limit,
        progress
    );
    let b = errand.as_ref().map_or(b, |it| &it.values);
    let keywords = Keywords { method, sum, shade, groups, always, node_limit };
    let sparsity = keywords
        .sparsity(k, nonzeros, mean_k)?
        .ok_or_else(|| PyTypeError::new_err("sparse_nnls needs k, nonzeros, mean_k or groups"))?;
    let matched = Matched::new(A, b, weights, r#match)?;
    let problem = Problem::new(A, &matched, missing, sparsity, keywords)?;
    let solve = if problem.is_single() { solve::<f32> } else { solve::<f64> };
    let run = Run { maxiter: None, threads, time_limit, progress };
    if let Some(errand) = &errand {
        return if problem.is_single() {
            chunks::run::<f32>(errand, &problem, run)
        } else {
            chunks::run::<f64>(errand, &problem, run)
        };
    }
    matched.annotate(solve(A.py(), &problem, run)?)
}

fn solve<'py, T: Float>(
    py: Python<'py>,
    problem: &Problem<'_>,
    run: Run<'_, '_>,
) -> PyResult<Bound<'py, PyAny>> {
    let fit = problem
        .solve(py, run, |a, b, settings, budget| sparse::solve::<T>(a, b, settings, budget))?;
    warn_if_early(py, fit.summary.status)?;
    bounded_fit(py, fit, problem.layout())
}
