//! `conefit.extract` and `conefit.unmix`.

use conefit::separable::{self, Abundances, Aggregate, Method, Settings, Shortfall};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::arguments::{Integer, choice, count, optional_count};
use crate::errors::invalid;
use crate::layout::Layout;
use crate::matrix::Matrix;
use crate::nnls::settings::Keywords;
use crate::package::Import;
use crate::results::{self, Float};
use crate::run::{Run, warn_if_early};
use crate::sparse::settings::{self as sparse, Library};

static EXTRACTION: Import = Import::new("conefit._results.separable", "Extraction");
static UNMIXING: Import = Import::new("conefit._results.separable", "Unmixing");

const NO_GAPS: &str = "components cannot be extracted from data with missing entries";

type Indices<'py> = Bound<'py, PyArray1<isize>>;

/// Find `rank` pure components ``W`` among the samples, so that ``X ≈ W H`` with ``H >= 0``.
///
/// The methods are heuristics. "spa" recovers ``W`` exactly from noiseless data in which
/// every component occurs; "sspa" aggregates `p` samples per component, to withstand noise.
///
/// Parameters
/// ----------
/// X : array_like or sparse matrix, shape (m, n) or (height, width, m)
///     One sample per column, or one per pixel.
/// rank : int
///     The number of components. Data that has fewer gives fewer: see
///     `Extraction.shortfall`.
/// method : {"auto", "spa", "sspa"}, optional
///     Giving `p` or `aggregate` selects "sspa".
/// p : int, optional
///     Samples per component; by default it follows from the size of the data.
/// aggregate : {"median", "mean"}, optional
///     How they become one component.
/// threads, time_limit, progress
///     As in `nnls`.
///
/// Returns
/// -------
/// Extraction
///
/// Examples
/// --------
/// >>> conefit.extract([[1, 2, 0], [0.5, 0, 1]], 2, method="spa").indices
/// array([1, 2])
#[pyfunction]
#[pyo3(signature = (
    X, rank, *, method=None, p=None, aggregate=None, threads=None, time_limit=None, progress=None,
))]
pub(crate) fn extract<'py>(
    X: &Bound<'py, PyAny>,
    rank: Integer,
    method: Option<&str>,
    p: Option<Integer>,
    aggregate: Option<&str>,
    threads: Option<Integer>,
    time_limit: Option<f64>,
    progress: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, rank, settings) = (X.py(), count("rank", rank, 1)?, settings(method, p, aggregate)?);
    let data = Matrix::samples("X", X)?;
    let (x, run) = (data.columns(), Run { maxiter: None, threads, time_limit, progress });
    let found = run.solve(py, |budget| separable::extract(x, rank, &settings, budget))?;
    let found = found.map_err(|error| data.explain(error, NO_GAPS))?;
    warn_if_early(py, found.status)?;
    let w = match data.is_single() {
        true => results::matrix::<f32>(py, found.w.as_ref())?,
        false => results::matrix::<f64>(py, found.w.as_ref())?,
    };
    let (indices, groups) = picks(py, &found.groups, data.layout);
    let shortfall = found.shortfall.map(|shortfall| match shortfall {
        Shortfall::GroupsOverlap => "groups_overlap",
        _ => "rank_deficient",
    });
    EXTRACTION.call(py, (w, indices, groups, found.status.name(), found.method.name(), shortfall))
}

/// Factor ``X ≈ W H``: `extract` the components, then solve for ``H >= 0`` exactly.
///
/// Parameters
/// ----------
/// X : array_like or sparse matrix, shape (m, n) or (height, width, m)
///     One sample per column, or one per pixel.
/// rank : int
///     The number of components.
/// method, p, aggregate
///     As in `extract`.
/// k, nonzeros, mean_k, node_limit
///     Limits on the nonzeros of ``H`` and on their search, as in `sparse_nnls`.
/// groups, always
///     Likewise. They count the components in the order that `extract` gives them.
/// sum, shade, threads, time_limit, progress
///     As in `nnls`.
///
/// Returns
/// -------
/// Unmixing
///     ``H`` has shape (rank, n) or (height, width, rank). Both factors are float32 if `X` is.
///
/// Raises
/// ------
/// ValueError
///     If the data is not finite, or does not have `rank` independent components.
///
/// Examples
/// --------
/// >>> fit = conefit.unmix(conefit.make_scene().cube, 5)
/// >>> fit.W.shape, fit.H.shape, fit.relative_error < 0.04
/// ((120, 5), (160, 160, 5), True)
#[pyfunction]
#[pyo3(signature = (
    X, rank, *, method=None, p=None, aggregate=None, k=None, nonzeros=None, mean_k=None, sum=None,
    shade=false, groups=None, always=None, node_limit=None, threads=None, time_limit=None, progress=None,
))]
pub(crate) fn unmix<'py>(
    X: &Bound<'py, PyAny>,
    rank: Integer,
    method: Option<&str>,
    p: Option<Integer>,
    aggregate: Option<&str>,
    k: Option<Integer>,
    nonzeros: Option<Integer>,
    mean_k: Option<f64>,
    sum: Option<&str>,
    shade: bool,
    groups: Option<&Bound<'py, PyAny>>,
    always: Option<&Bound<'py, PyAny>>,
    node_limit: Option<Integer>,
    threads: Option<Integer>,
    time_limit: Option<f64>,
    progress: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (rank, settings) = (count("rank", rank, 1)?, settings(method, p, aggregate)?);
    let keywords = sparse::Keywords { method: None, sum, shade, groups, always, node_limit };
    let abundances = match keywords.sparsity(k, nonzeros, mean_k)? {
        Some(sparsity) => {
            let library = Library { source: None, total: rank, kept: None };
            Abundances::Sparse(keywords.settings(X.py(), sparsity, library)?)
        }
        None if always.is_some() || node_limit.is_some() => {
            return Err(invalid("always and node_limit need k, nonzeros, mean_k or groups"));
        }
        None => Abundances::Nnls(Keywords { sum, shade, ..Keywords::default() }.settings()?),
    };
    let data = Matrix::samples("X", X)?;
    let solve = if data.is_single() { solve::<f32> } else { solve::<f64> };
    let run = Run { maxiter: None, threads, time_limit, progress };
    solve(X.py(), &data, rank, &settings, &abundances, run)
}

fn solve<'py, T: Float>(
    py: Python<'py>,
    data: &Matrix<'_>,
    rank: usize,
    settings: &Settings,
    abundances: &Abundances,
    run: Run<'_, '_>,
) -> PyResult<Bound<'py, PyAny>> {
    let x = data.columns();
    let found =
        run.solve(py, |budget| separable::unmix::<T>(x, rank, settings, abundances, budget))?;
    let found = found.map_err(|error| data.explain(error, NO_GAPS))?;
    warn_if_early(py, found.status)?;
    let w = results::matrix::<T>(py, found.w.as_ref())?;
    let (indices, groups) = picks(py, &found.groups, data.layout);
    let fit = match abundances {
        Abundances::Sparse(_) => results::bounded_fit(py, found.fit, data.layout)?,
        _ => results::fit(py, found.fit, data.layout)?,
    };
    UNMIXING.call(py, (w, indices, groups, found.status.name(), found.method.name(), fit))
}

fn settings(
    method: Option<&str>,
    p: Option<Integer>,
    aggregate: Option<&str>,
) -> PyResult<Settings> {
    let aggregates = [Aggregate::Median, Aggregate::Mean].map(|it| (it.name(), it));
    let (p, aggregate) = (optional_count("p", p, 1)?, choice("aggregate", aggregate, &aggregates)?);
    let smoothed = Method::Sspa { p, aggregate: aggregate.unwrap_or_default() };
    let methods = [Method::Auto, Method::Spa, smoothed].map(|it| (it.name(), it));
    let method = match (choice("method", method, &methods)?, p.is_some() || aggregate.is_some()) {
        (method, false) => method.unwrap_or_default(),
        (None | Some(Method::Sspa { .. }), true) => smoothed,
        (Some(_), true) => return Err(invalid("p and aggregate apply only to method=\"sspa\"")),
    };
    Ok(Settings { method })
}

/// The first sample of each group, and the groups.
fn picks<'py>(
    py: Python<'py>,
    groups: &[Vec<usize>],
    layout: Layout,
) -> (Indices<'py>, Vec<Indices<'py>>) {
    let index = |&sample: &usize| layout.index(sample).cast_signed();
    let first = PyArray1::from_iter(py, groups.iter().filter_map(|group| group.first()).map(index));
    (first, groups.iter().map(|group| PyArray1::from_iter(py, group.iter().map(index))).collect())
}
