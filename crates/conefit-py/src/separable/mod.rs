//! `conefit.extract` and `conefit.unmix`.

mod chunks;
mod found;
mod problem;

use conefit::separable::{self, Abundances, Shortfall};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use self::found::Found;
use self::problem::{Keywords, Problem};
use crate::arguments::Integer;
use crate::chunks::errand;
use crate::errors::invalid;
use crate::nnls::settings as plain;
use crate::package::Import;
use crate::results::{self, Float};
use crate::run::Run;
use crate::sparse::settings::{self as sparse, Library};

static EXTRACTION: Import = Import::new("conefit._results.separable", "Extraction");
static UNMIXING: Import = Import::new("conefit._results.separable", "Unmixing");

/// Find pure components ``W`` from the samples, so that ``X ≈ W H`` with ``H >= 0``.
///
/// Every method is a heuristic. The default needs no tuning, and withstands outliers,
/// saturated pixels, dark materials and shading.
///
/// Parameters
/// ----------
/// X : array_like, sparse matrix or Dataset, shape (m, n) or (height, width, m)
///     One sample per column, or one per pixel.
/// rank : int or "auto", optional
///     The number of components, the fixed ones included. Data that has fewer gives fewer: see
///     `Extraction.shortfall`. Without a number it is estimated from the noise, or found by
///     "brassens" or "kssnpa".
/// method : str, optional
///     "auto" refines the best of many runs. "spa", "snpa" and "vca" take one sample per
///     component, and "sspa", "svca" and "alls" aggregate `p`. "brassens" also finds components
///     that are mixtures of the others, and "kssnpa" gives its candidates. Giving `p` or
///     `aggregate` alone selects "sspa".
/// p : int, optional
///     Samples per component; by default it follows from the size of the data.
/// aggregate : {"median", "mean"}, optional
///     How they become one component: by default the median, and for "alls" the mean.
/// k : int, optional
///     For "brassens" and "kssnpa", the most components in one sample.
/// tolerance : float, optional
///     For those, the residual norm that counts as noise in a sample scaled to sum 1.
/// fixed : array_like or Dataset, shape (m, f), optional
///     Known components, which come first in ``W`` while the others are found.
/// library : array_like or Dataset, shape (m, s), optional
///     Spectra to name the components by: see `Extraction.nearest`.
/// missing : {"raise", "omit"}, optional
///     With "omit", a masked array or a `Dataset`, the search leaves out bad bands, the bands
///     that most samples lack, and then the samples with gaps, unless most have some: those are
///     then filled in. ``W`` is NaN in the bands that are left out.
/// seed : int, optional
///     The same seed gives the same result; 0 by default.
/// match, threads, time_limit, progress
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
    X, rank=None, *, method=None, p=None, aggregate=None, k=None, tolerance=None, fixed=None,
    library=None, missing=None, r#match=None, seed=None, threads=None, time_limit=None, progress=None,
))]
pub(crate) fn extract<'py>(
    X: &Bound<'py, PyAny>,
    rank: Option<&Bound<'py, PyAny>>,
    method: Option<&str>,
    p: Option<Integer>,
    aggregate: Option<&str>,
    k: Option<Integer>,
    tolerance: Option<f64>,
    fixed: Option<&Bound<'py, PyAny>>,
    library: Option<&Bound<'py, PyAny>>,
    missing: Option<&str>,
    r#match: Option<&str>,
    seed: Option<Integer>,
    threads: Option<Integer>,
    time_limit: Option<f64>,
    progress: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let errand = errand!(
        "extract", X, rank, method, p, aggregate, k, tolerance, fixed, library, missing, r#match,
        seed, threads, time_limit, progress
    );
    let (py, X, rule) = (X.py(), errand.as_ref().map_or(X, |it| &it.values), r#match);
    let keywords =
        Keywords { rank, method, p, aggregate, k, tolerance, fixed, library, missing, rule, seed };
    let problem = Problem::new(X, &keywords)?;
    let (x, search, settings) = (problem.candidates(), problem.search(), problem.settings);
    if k.is_some() && settings.method.sparse_model().is_none() {
        return Err(invalid("k applies only to method \"brassens\" or \"kssnpa\""));
    }
    let run = Run { maxiter: None, threads, time_limit, progress };
    let found = match &errand {
        None => run
            .solve(py, |budget| separable::extract(x, search, &settings, budget))?
            .map_err(|error| problem.explain(error))?,
        Some(errand) if errand.ask.is_some() => chunks::lead(errand, &problem, run)?,
        Some(errand) => return chunks::answer(errand, &problem, run),
    };
    let separable::Vertices { w, groups, method, choice, estimate, status, shortfall, .. } = &found;
    let (choice, estimate) = (choice.as_ref(), estimate.as_ref());
    let found = Found { w: w.as_ref(), groups, method: *method, choice, estimate, status: *status };
    found.deliver(&EXTRACTION, shortfall.map(Shortfall::name).into_bound_py_any(py)?, &problem)
}

/// Factor ``X ≈ W H``: `extract` the components, then solve for ``H >= 0`` exactly.
///
/// Parameters
/// ----------
/// X : array_like, sparse matrix or Dataset, shape (m, n) or (height, width, m)
///     One sample per column, or one per pixel.
/// rank : int or "auto", optional
///     The number of components. If it is estimated, `Unmixing.estimate` has the errors of the
///     ranks near it.
/// method, p, aggregate, tolerance, fixed, library, match, seed
///     As in `extract`.
/// missing
///     Likewise. Samples with gaps still get abundances, which are NaN if nothing is left.
/// k, nonzeros, mean_k, node_limit
///     Limits on the nonzeros of ``H`` and on their search, as in `sparse_nnls`. `k` is also
///     that of "brassens" and "kssnpa".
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
///     If the data is not finite, or does not have `rank` components.
///
/// Examples
/// --------
/// >>> fit = conefit.unmix(conefit.make_scene().cube, "auto")
/// >>> fit.W.shape, fit.H.shape, fit.relative_error < 0.04
/// ((120, 5), (160, 160, 5), True)
#[pyfunction]
#[pyo3(signature = (
    X, rank=None, *, method=None, p=None, aggregate=None, tolerance=None, fixed=None, library=None,
    k=None, nonzeros=None, mean_k=None, sum=None, shade=false, groups=None, always=None,
    node_limit=None, missing=None, r#match=None, seed=None, threads=None, time_limit=None, progress=None,
))]
pub(crate) fn unmix<'py>(
    X: &Bound<'py, PyAny>,
    rank: Option<&Bound<'py, PyAny>>,
    method: Option<&str>,
    p: Option<Integer>,
    aggregate: Option<&str>,
    tolerance: Option<f64>,
    fixed: Option<&Bound<'py, PyAny>>,
    library: Option<&Bound<'py, PyAny>>,
    k: Option<Integer>,
    nonzeros: Option<Integer>,
    mean_k: Option<f64>,
    sum: Option<&str>,
    shade: bool,
    groups: Option<&Bound<'py, PyAny>>,
    always: Option<&Bound<'py, PyAny>>,
    node_limit: Option<Integer>,
    missing: Option<&str>,
    r#match: Option<&str>,
    seed: Option<Integer>,
    threads: Option<Integer>,
    time_limit: Option<f64>,
    progress: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    errand!(
        "unmix", X, rank, method, p, aggregate, tolerance, fixed, library, k, nonzeros, mean_k,
        sum, shade, groups, always, node_limit, missing, r#match, seed, threads, time_limit,
        progress
    );
    let rule = r#match;
    let problem = Problem::new(
        X,
        &Keywords { rank, method, p, aggregate, k, tolerance, fixed, library, missing, rule, seed },
    )?;
    if problem.rank.is_none() && (groups.is_some() || always.is_some()) {
        return Err(invalid("groups and always need the rank as a number"));
    }
    let keywords = sparse::Keywords { method: None, sum, shade, groups, always, node_limit };
    let abundances = match keywords.sparsity(k, nonzeros, mean_k)? {
        Some(sparsity) => {
            let library = Library { source: None, total: problem.rank.unwrap_or(0), kept: None };
            Abundances::Sparse(keywords.settings(X.py(), sparsity, library)?)
        }
        None if always.is_some() || node_limit.is_some() => {
            return Err(invalid("always and node_limit need k, nonzeros, mean_k or groups"));
        }
        None => Abundances::Nnls(plain::Keywords { sum, shade, ..Default::default() }.settings()?),
    };
    let solve = if problem.data.is_single() { solve::<f32> } else { solve::<f64> };
    solve(X.py(), &problem, &abundances, Run { maxiter: None, threads, time_limit, progress })
}

fn solve<'py, T: Float>(
    py: Python<'py>,
    problem: &Problem<'_>,
    abundances: &Abundances,
    run: Run<'_, '_>,
) -> PyResult<Bound<'py, PyAny>> {
    let (x, all, search, settings) =
        (problem.candidates(), problem.samples(), problem.search(), problem.settings);
    let found = run.solve(py, |budget| {
        separable::unmix_among::<T>(x, all, search, &settings, abundances, budget)
    })?;
    let separable::Unmixing { w, groups, method, choice, estimate, mut fit, status, .. } =
        found.map_err(|error| problem.explain(error))?;
    fit.summary.missing += problem.part.as_ref().map_or(0, |part| part.missing);
    let fit = match abundances {
        Abundances::Sparse(_) => results::bounded_fit(py, fit, problem.data.layout)?,
        _ => results::fit(py, fit, problem.data.layout)?,
    };
    let (choice, estimate) = (choice.as_ref(), estimate.as_ref());
    Found { w: w.as_ref(), groups: &groups, method, choice, estimate, status }
        .deliver(&UNMIXING, fit, problem)
}
