//! `conefit.pareto_front`.

use conefit::nnls::Sum;
use conefit::sparse::{self, Sparsity};
use numpy::PyArray1;
use pyo3::prelude::*;

use super::problem::Problem;
use super::settings::Keywords;
use crate::align::Matched;
use crate::arguments::{Integer, optional_count};
use crate::package::Import;
use crate::results::{Float, status_codes};
use crate::run::{Run, warn_if_early};

static FRONT: Import = Import::new("conefit._results.front", "Front");

/// Find each sample's best error and coefficients at every number of nonzeros.
///
/// One search serves all the levels, and costs little more than the hardest of them alone.
///
/// Parameters
/// ----------
/// A, b
///     As in `sparse_nnls`.
/// max_k : int, optional
///     The highest level. The front ends at the number of atoms in any case, and by default goes
///     as far as an error can fall, which suits only a few atoms or groups.
/// method, sum, shade, groups, always, node_limit
///     As in `sparse_nnls`.
/// weights, missing, match, threads, time_limit, progress
///     As in `nnls`.
///
/// Returns
/// -------
/// Front
///
/// Examples
/// --------
/// >>> front = conefit.pareto_front(np.eye(3), [3, 4, 12], max_k=2)
/// >>> front.residual_norm
/// array([13.,  5.,  3.])
/// >>> front.solution(1)
/// array([ 0.,  0., 12.])
#[pyfunction]
#[pyo3(signature = (
    A, b, max_k=None, *, method=None, sum=None, shade=false, groups=None, always=None,
    node_limit=None, weights=None, missing=None, r#match=None, threads=None, time_limit=None,
    progress=None,
))]
pub(crate) fn pareto_front<'py>(
    A: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    max_k: Option<Integer>,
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
    let keywords = Keywords { method, sum, shade, groups, always, node_limit };
    let sparsity =
        optional_count("max_k", max_k, 0)?.map_or(Sparsity::Any, |k| Sparsity::PerColumn { k });
    let matched = Matched::new(A, b, weights, r#match)?;
    let problem = Problem::new(A, &matched, missing, sparsity, keywords)?;
    let solve = if problem.is_single() { solve::<f32> } else { solve::<f64> };
    let run = Run { maxiter: None, threads, time_limit, progress };
    matched.annotate(solve(A.py(), &problem, run)?)
}

fn solve<'py, T: Float>(
    py: Python<'py>,
    problem: &Problem<'_>,
    run: Run<'_, '_>,
) -> PyResult<Bound<'py, PyAny>> {
    let (front, rows) = problem.solve(py, run, |a, b, settings, budget| {
        let rows = a.ncols() + usize::from(settings.sum == Sum::OneWithShade);
        Ok((sparse::pareto_front::<T>(a, b, settings, budget)?, rows))
    })?;
    let (layout, summary, levels) = (problem.layout(), front.summary, front.max_k() + 1);
    warn_if_early(py, summary.status)?;
    let nonzeros = |entries: &[(usize, T)]| {
        let places = entries.iter().map(|(at, _)| layout.index(at / rows) * rows + at % rows);
        let values = entries.iter().map(|entry| entry.1);
        (PyArray1::from_iter(py, places.map(usize::cast_signed)), PyArray1::from_iter(py, values))
    };
    let entries = Vec::from_iter((0..levels).map(|k| front.entries(k).map(nonzeros)));
    let fields = (
        layout.levels(py, front.residual_norm, levels)?,
        layout.levels(py, front.lower_bound, levels)?,
        layout.scalars(py, front.nodes)?,
        summary.status.name(),
        summary.method,
        summary.missing,
        summary.empty_columns,
        status_codes(py, front.column_status, layout)?,
        rows,
        entries,
    );
    FRONT.call(py, fields)
}
