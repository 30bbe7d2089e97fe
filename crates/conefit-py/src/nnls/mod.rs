//! `conefit.nnls`.

pub(crate) mod dictionary;
pub(crate) mod gram;
pub(crate) mod settings;

use conefit::nmf::{Loss, Penalty, kl};
use conefit::nnls::{Dictionary, Settings};
use pyo3::prelude::*;

use self::settings::Keywords;
use crate::align::Matched;
use crate::arguments::{Integer, Numbers, choice};
use crate::chunks::errand;
use crate::errors::invalid;
use crate::matrix::Matrix;
use crate::results::{Float, deliver};
use crate::run::Run;
use crate::samples::Data;

/// Minimise ``|A x - b|`` over ``x >= 0``, for one right-hand side or many.
///
/// With penalties, the objective is ``|A x - b|**2 / 2 + l1 * sum(x) + l2 * |x|**2 / 2``.
/// Atoms may be dependent, repeated or zero, and may outnumber the rows.
///
/// Parameters
/// ----------
/// A : array_like or sparse matrix, shape (m, r)
///     The dictionary, with one atom per column.
/// b : array_like or sparse matrix, shape (m,), (m, n) or (height, width, m)
///     One sample, one per column, or one per pixel.
/// maxiter : int, optional
///     The most iterations for each sample.
/// sum : {"eq", "le"}, optional
///     Each sample's coefficients sum to 1, or to at most 1.
/// shade : bool
///     They sum to 1 together with that of an all-zero atom, which comes last in ``x``.
/// lower, upper : float or array_like of shape (r,), optional
///     Bounds on the coefficients, in place of 0 and infinity.
/// l1, l2 : float, optional
///     The weights of the penalties.
/// loss : {"frobenius", "kl"}, optional
///     "kl" minimises the Kullback-Leibler divergence of counts in place of the squared error. It
///     takes no `sum`, `shade`, bounds or `method`.
/// method : {"auto", "block_pivoting", "gram_active_set", "qr_active_set"}, optional
///     The method to begin with. It affects speed only.
/// weights : array_like, shape (m,) or that of `b`, optional
///     Measure the error as ``sum(weights * (A x - b)**2)``.
/// missing : {"raise", "omit"}, optional
///     With "omit", NaN in `b` is left out of its sample's fit. So are, in any case, the
///     masked entries of a masked array and the gaps in the result of `read`.
/// match : {"exact", "intersect", "position"}, optional
///     How rows are paired if `A` and `b` come from `read`: by wavelength, with resampling, or
///     else by label. "intersect" leaves out the labels that only one has. Bad bands and the gaps
///     of `A` are left out as on the command line; see `Fit.atoms` and `Fit.notes`.
/// warm_start : array_like, optional
///     The ``x`` of a similar problem, to start from.
/// threads : int, optional
///     The most threads to use. The result does not depend on it.
/// time_limit : float, optional
///     Seconds for the whole call.
/// progress : callable, optional
///     Receives a `Progress` up to 20 times a second, and may raise `StopIteration`
///     to stop the run and keep its result.
///
/// Returns
/// -------
/// Fit
///     Unpacks as ``x, rnorm``. ``x`` has shape (r,), (r, n) or (height, width, r), and is
///     float32 if `A` and `b` both are.
///
/// Raises
/// ------
/// ValueError
///     For entries that are not finite, shapes that do not agree, and constraints that
///     nothing satisfies.
///
/// Warns
/// -----
/// ConvergenceWarning
///     If the run was stopped. The result is then the best feasible point so far.
///
/// Examples
/// --------
/// >>> x, rnorm = conefit.nnls([[1, 0], [0, 2], [0, 0]], [-3, 4, 4])
/// >>> x, rnorm
/// (array([0., 2.]), 5.0)
#[pyfunction]
#[pyo3(signature = (
    A, b, maxiter=None, *, sum=None, shade=false, lower=None, upper=None, l1=None, l2=None,
    loss=None, method=None, weights=None, missing=None, r#match=None, warm_start=None, threads=None,
    time_limit=None, progress=None,
))]
pub(crate) fn nnls<'py>(
    A: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    maxiter: Option<Integer>,
    sum: Option<&str>,
    shade: bool,
    lower: Option<Numbers>,
    upper: Option<Numbers>,
    l1: Option<f64>,
    l2: Option<f64>,
    loss: Option<&str>,
    method: Option<&str>,
    weights: Option<&Bound<'py, PyAny>>,
    missing: Option<&str>,
    r#match: Option<&str>,
    warm_start: Option<&Bound<'py, PyAny>>,
    threads: Option<Integer>,
    time_limit: Option<f64>,
    progress: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    errand!(
        "nnls", b, A, maxiter, sum, shade, lower, upper, l1, l2, loss, method, weights, missing,
        r#match, warm_start, threads, time_limit, progress
    );
    let matched = Matched::new(A, b, weights, r#match)?;
    let (A, b, weights) = (&matched.atoms, &matched.data, matched.weights.as_ref());
    let (lower, upper) = (matched.bound(lower), matched.bound(upper));
    let settings = Keywords { sum, shade, lower, upper, l1, l2, method }.settings()?;
    let (atoms, data) = (Matrix::plain("A", A)?, Data::new(b, missing, weights, warm_start)?);
    let (is_single, run) = (
        atoms.is_single() && data.values.is_single(),
        Run { maxiter, threads, time_limit, progress },
    );
    let solve = match choice("loss", loss, &Loss::NAMED)?.unwrap_or_default() {
        Loss::Frobenius => {
            if is_single {
                solve::<f32>
            } else {
                solve::<f64>
            }
        }
        Loss::Kl => {
            if is_single {
                solve_kl::<f32>
            } else {
                solve_kl::<f64>
            }
        }
    };
    matched.annotate(solve(A.py(), &atoms, &data, &settings, run)?)
}

fn solve_kl<'py, T: Float>(
    py: Python<'py>,
    atoms: &Matrix<'_>,
    data: &Data<'_>,
    settings: &Settings,
    run: Run<'_, '_>,
) -> PyResult<Bound<'py, PyAny>> {
    let (a, b, l1, l2) = (atoms.columns(), data.samples(), settings.l1, settings.l2);
    if *settings != (Settings { l1, l2, ..Settings::default() }) {
        return Err(invalid("loss=\"kl\" takes no sum, shade, bounds or method"));
    }
    let found = run.solve(py, |budget| kl::solve::<T>(a, b, Penalty { l1, l2 }, budget))?;
    let found = found.map_err(|error| data.explain(error))?;
    let fit = deliver(py, found.fit, data.values.layout)?;
    fit.setattr("divergence", found.divergence)?;
    Ok(fit)
}

fn solve<'py, T: Float>(
    py: Python<'py>,
    atoms: &Matrix<'_>,
    data: &Data<'_>,
    settings: &Settings,
    run: Run<'_, '_>,
) -> PyResult<Bound<'py, PyAny>> {
    let (a, b) = (atoms.columns(), data.samples());
    let fit =
        run.solve(py, |budget| Dictionary::<T>::from_columns(a, settings)?.solve(b, budget))?;
    deliver(py, fit.map_err(|error| data.explain(error))?, data.values.layout)
}
