//! `conefit.functional_nmf`, and the projections and measures that go with it.

use conefit::faer::Mat;
use conefit::functional::{
    self as solver, Basis, Cone, Curves, Functional, Method, Points, Projected, Projection,
    Settings,
};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use crate::align::Described;
use crate::arguments::{self, Integer, choice, optional_count};
use crate::errors::{Refusal, invalid};
use crate::layout::Layout;
use crate::matrix::Matrix;
use crate::nmf::{self, Problem};
use crate::package::Import;
use crate::results::{self, Float};
use crate::run::Run;

const MODULE: &str = "conefit._results.functional";
static FUNCTIONAL: Import = Import::new(MODULE, "FunctionalFactorization");
static CURVES: Import = Import::new(MODULE, "Curves");
static PROJECTED: Import = Import::new(MODULE, "Projected");
static RECOVERY: Import = Import::new(MODULE, "Recovery");

type Object<'py> = Bound<'py, PyAny>;

/// Factor ``Y ≈ W H`` with ``H >= 0``, where the columns of ``W`` are smooth nonnegative functions.
///
/// They are cubic splines or polynomials, nonnegative between the sample points too. Without
/// `degree` or `knots`, they are splines whose number of knots is chosen from the data.
///
/// Parameters
/// ----------
/// Y : array_like or Dataset, shape (m, n) or (height, width, m)
///     One signal per column, or one per pixel. Noise may make it negative.
/// rank : int or "auto"
///     The number of components. "auto" chooses it as `nmf` does.
/// degree : int or "auto", optional
///     Use polynomials of this degree. "auto" chooses it by generalized cross-validation.
/// knots : int or "auto", optional
///     Use cubic splines with this many knots, the ends included, at quantiles of `t`.
/// t : array_like of shape (m,) or "chebyshev", optional
///     The sample points, in any units and order. By default they are the axis of a `Dataset`, or
///     else even steps from -1 to 1. With "chebyshev", each column of `Y` and of ``W`` holds the
///     Chebyshev coefficients of a function on [-1, 1], and errors are integrals.
/// projection : str, optional
///     As the `method` of `project_nonnegative`; "exact" by default.
/// method : {"hals", "ls"}, optional
///     P-HALS, or for polynomials the Levenberg-Marquardt method of Debals et al.
/// starts, max_iter, tol, target_error, extrapolate, seed
///     As in `nmf`. By default there is one start from the purest signals, and four more if that
///     one ends clearly above the error of the truncated SVD.
/// weights : array_like of shape (m,), optional
///     The weight of each row's squared errors.
/// missing : {"raise", "omit"}, optional
///     Whether NaN is an error, or left out of the fit. ``W`` is interpolated in rows without data,
///     and NaN in those beyond the first and the last that have any.
/// threads, time_limit, progress
///     As in `nnls`.
///
/// Returns
/// -------
/// FunctionalFactorization
///
/// Warns
/// -----
/// ConvergenceWarning
///     If a limit stopped the run. The result is then the best so far.
///
/// Examples
/// --------
/// >>> t = np.array([400, 450, 550, 600, 700])
/// >>> fit = conefit.functional_nmf(np.outer((t - 500) ** 2, [1, 2]), 1, degree=2, t=t)
/// >>> (fit.evaluate([500, 510]) @ fit.H).round(3)
/// array([[  0.,   0.],
///        [100., 200.]])
#[pyfunction]
#[pyo3(signature = (
    Y, rank, *, degree=None, knots=None, t=None, projection=None, method=None, starts=None,
    max_iter=None, tol=None, target_error=None, extrapolate=None, weights=None, missing=None,
    seed=None, threads=None, time_limit=None, progress=None,
))]
pub(crate) fn functional_nmf<'py>(
    Y: &Object<'py>,
    rank: &Object<'py>,
    degree: Option<&Object<'py>>,
    knots: Option<&Object<'py>>,
    t: Option<&Object<'py>>,
    projection: Option<&str>,
    method: Option<&str>,
    starts: Option<Integer>,
    max_iter: Option<Integer>,
    tol: Option<f64>,
    target_error: Option<f64>,
    extrapolate: Option<bool>,
    weights: Option<&Object<'py>>,
    missing: Option<&str>,
    seed: Option<Integer>,
    threads: Option<Integer>,
    time_limit: Option<f64>,
    progress: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    let (problem, mut settings) =
        (Problem::new(("Y", Y), missing, weights, None, None)?, Settings::default());
    settings.basis = match (degree, knots) {
        (Some(_), Some(_)) => return Err(invalid("give degree or knots, not both")),
        (Some(degree), _) => Basis::Polynomial(arguments::count_or_auto("degree", degree, 0)?),
        (_, Some(knots)) => Basis::Spline(arguments::count_or_auto("knots", knots, 2)?),
        _ => settings.basis,
    };
    let is_ls = choice("method", method, &[("hals", false), ("ls", true)])?.unwrap_or_default();
    settings.method = Method::chosen(is_ls, choice("projection", projection, &Projection::NAMED)?)
        .map_err(Refusal::raise)?;
    settings.starts = optional_count("starts", starts, 1)?;
    settings.seed = optional_count("seed", seed, 0)?.unwrap_or(settings.seed);
    (settings.tolerance, settings.target_error) = (tol.unwrap_or(settings.tolerance), target_error);
    settings.extrapolate = extrapolate.unwrap_or(settings.extrapolate);
    optional_count::<usize>("max_iter", max_iter, 0)?;

    let word = t.filter(|t| t.is_instance_of::<PyString>());
    let named =
        choice("t", word.map(|it| it.extract()).transpose()?, &[("chebyshev", Points::Chebyshev)])?;
    let given = t
        .filter(|_| word.is_none())
        .map(|t| vector("t", t))
        .transpose()?
        .or(Described::of(Y)?.axis);
    let points = named.or(given.as_deref().map(Points::At)).unwrap_or_default();
    let solve = if problem.data.is_single() { solve::<f32> } else { solve::<f64> };
    let run = Run { maxiter: max_iter, threads, time_limit, progress };
    solve(Y.py(), &problem, points, arguments::rank(rank)?, &settings, run)
}

fn solve<'py, T: Float>(
    py: Python<'py>,
    problem: &Problem<'_>,
    points: Points<'_>,
    rank: Option<usize>,
    settings: &Settings,
    run: Run<'_, '_>,
) -> PyResult<Object<'py>> {
    let samples = problem.samples();
    let found =
        run.solve(py, |budget| solver::factorize::<T>(samples, points, rank, settings, budget))?;
    let Functional { factors, curves, floor, tried, .. } =
        found.map_err(|error| problem.explain(error))?;
    let points = points.positions(samples.values().shape().0).map(|it| it.into_pyarray(py));
    let knots = curves.knots().map(|knots| knots.into_pyarray(py));
    let curves = CURVES
        .call(py, (results::matrix::<f64>(py, curves.coefficients())?, curves.domain(), knots))?;
    let tried = PyTuple::new(py, tried.into_iter().map(|(basis, error)| (basis.size(), error)))?;
    let own = (points, curves, floor, PyDict::from_sequence(&tried)?).into_pyobject(py)?;
    FUNCTIONAL
        .call(py, nmf::fields(py, factors, problem.data.layout)?.add(own)?.cast_into::<PyTuple>()?)
}

/// The nearest function that is nonnegative on its whole interval, or an approximation of it.
///
/// Distances are roots of integrals of squares, with the interval mapped onto [-1, 1].
///
/// Parameters
/// ----------
/// coefficients : array_like, shape (d + 1,) or (d + 1, n)
///     The Chebyshev coefficients of a polynomial on [-1, 1], as in `numpy.polynomial.chebyshev`,
///     or of one per column. Each column starts from the answer to the one before.
/// method : {"exact", "lp", "lp-max", "qp", "prox", "h1", "h2", "coefficients"}, optional
///     "exact" is the default. "lp", "lp-max" and "qp" minimise the l1, max or l2 norm under
///     constraints on a grid. "prox" follows the last exact answer. "h1" and "h2" clip and refit.
///     "coefficients" is the nearest spline with nonnegative coefficients.
/// knots : array_like, shape (d - 1,), optional
///     Take cubic B-splines on these rising knots, with each end given once.
/// full_output : bool, optional
///     Return a `Projected`, with the distance and its certificate.
///
/// Returns
/// -------
/// ndarray or Projected
///     The coefficients, in the shape that they were given.
///
/// Examples
/// --------
/// >>> conefit.project_nonnegative([0, 1]).round(9)
/// array([0.25, 0.25])
#[pyfunction]
#[pyo3(signature = (coefficients, method=None, *, knots=None, full_output=false))]
pub(crate) fn project_nonnegative<'py>(
    coefficients: &Object<'py>,
    method: Option<&str>,
    knots: Option<&Object<'py>>,
    full_output: bool,
) -> PyResult<Object<'py>> {
    let (py, given) = (coefficients.py(), Matrix::atoms("coefficients", coefficients)?);
    let (projection, layout) =
        (choice("method", method, &Projection::NAMED)?.unwrap_or_default(), given.layout);
    let (given, knots) = (given.to_matrix(), knots.map(|it| vector("knots", it)).transpose()?);
    let cone = match &knots {
        Some(knots) => Cone::splines(knots),
        None => Cone::polynomials(given.nrows().saturating_sub(1)),
    };
    let cone = cone.map_err(Refusal::raise)?;
    let mut projector = cone.projector(projection).map_err(Refusal::raise)?;
    let project = |column: usize| {
        py.check_signals()?;
        py.detach(|| projector.project(given.col_as_slice(column))).map_err(|error| match layout {
            Layout::Vector => error.raise(),
            _ => invalid(format!("column {column}: {error}")),
        })
    };
    let found: Vec<Projected> = (0..given.ncols()).map(project).collect::<PyResult<_>>()?;
    let values = found.iter().flat_map(|it| it.coefficients.iter().copied()).collect();
    let values = layout.columns::<f64>(py, values, given.nrows())?;
    if !full_output {
        return Ok(values);
    }
    let each = |of: fn(&Projected) -> f64| layout.scalars(py, found.iter().map(of).collect());
    let status = found.iter().map(|it| it.status).max().unwrap_or_default();
    PROJECTED.call(py, (values, each(|it| it.distance)?, each(|it| it.lower_bound)?, status.name()))
}

/// Measure factors against the true ones, by their residual and signal-to-interference ratios.
///
/// Parameters
/// ----------
/// W, true_W : array_like, shape (m, r)
///     The components, in any order and scale, and the truth.
/// H, true_H : array_like, shape (r, n), optional
///     Their coefficients.
///
/// Returns
/// -------
/// Recovery
///
/// Examples
/// --------
/// >>> round(conefit.recovery([[2], [0.2]], [[1], [0]]).strict_sir_w, 2)
/// 20.04
#[pyfunction]
#[pyo3(signature = (W, true_W, H=None, true_H=None))]
pub(crate) fn recovery<'py>(
    W: &Object<'py>,
    true_W: &Object<'py>,
    H: Option<&Object<'py>>,
    true_H: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    let dense = |name, object| Matrix::plain(name, object).map(|it| it.to_matrix());
    let w = [dense("W", W)?, dense("true_W", true_W)?];
    let h = match (H, true_H) {
        (Some(H), Some(true_H)) => Some([dense("H", H)?, dense("true_H", true_H)?]),
        (None, None) => None,
        _ => return Err(invalid("give both H and true_H, or neither")),
    };
    let found = solver::recovery(
        w.each_ref().map(Mat::as_ref),
        h.as_ref().map(|h| h.each_ref().map(Mat::as_ref)),
    );
    let solver::Recovery { residual, mixed, strict, .. } = found.map_err(Refusal::raise)?;
    RECOVERY.call(W.py(), (residual, mixed.w, mixed.h, strict.w, strict.h))
}

/// The work of `Curves.evaluate`.
#[pyfunction]
pub(crate) fn evaluate_curves<'py>(
    coefficients: &Object<'py>,
    domain: (f64, f64),
    knots: Option<&Object<'py>>,
    t: &Object<'py>,
) -> PyResult<Object<'py>> {
    let coefficients = Matrix::plain("coefficients", coefficients)?.to_matrix();
    let curves = match knots {
        Some(knots) => Curves::splines(&vector("knots", knots)?, coefficients),
        None => Curves::polynomials(domain, coefficients),
    };
    let points = vector("t", t)?;
    results::matrix::<f64>(
        t.py(),
        curves.and_then(|it| it.evaluate(&points)).map_err(Refusal::raise)?.as_ref(),
    )
}

fn vector(name: &'static str, object: &Object<'_>) -> PyResult<Vec<f64>> {
    let values = Matrix::atoms(name, object)?.to_matrix();
    match values.shape() {
        (1, _) | (_, 1) => Ok(results::packed(values.as_ref())),
        (rows, columns) => {
            Err(invalid(format!("{name} is {rows} x {columns}, but must be a vector")))
        }
    }
}
