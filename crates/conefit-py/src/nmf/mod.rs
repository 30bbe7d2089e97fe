//! `conefit.nmf`.

mod chunks;

use conefit::Columns;
use conefit::faer::Mat;
use conefit::io::AlignOptions;
use conefit::nmf::{
    self as solver, Factorization, Init, Loss, Method, Penalty, Precision, Settings,
};
use conefit::nnls::Samples;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use crate::align::{self, Described};
use crate::arguments::{self, Integer, choice, omits_missing, optional_count};
use crate::chunks::errand;
use crate::errors::{Refusal, invalid};
use crate::layout::Layout;
use crate::matrix::Matrix;
use crate::package::Import;
use crate::results::{self, Float};
use crate::run::{Run, warn_if_early};

static FACTORIZATION: Import = Import::new("conefit._results.nmf", "Factorization");
static HISTORY: Import = Import::new("conefit._results.nmf", "History");

type Object<'py> = Bound<'py, PyAny>;

/// Factor ``X ≈ W H`` with ``W >= 0`` and ``H >= 0``.
///
/// The result is the best stationary point of one or more starts. Sparse data stays sparse, and
/// under the Frobenius loss the data may have negative entries.
///
/// Parameters
/// ----------
/// X : array_like, sparse matrix or Dataset, shape (m, n) or (height, width, m)
///     One sample per column, or one per pixel.
/// rank : int or "auto"
///     The number of components, the fixed ones included. "auto" chooses the one that best
///     predicts held-out entries: see `Factorization.rank_curve`.
/// loss : {"frobenius", "kl"}, optional
///     Half the squared error, or the Kullback-Leibler divergence for counts.
/// method : {"auto", "hals", "anls", "anls-active-set", "anls-pivoting", "pg", "mu"}, optional
///     The update. "auto" is extrapolated "hals", or under the KL loss extrapolated "mu".
/// init : {"auto", "nndsvd", "nndsvda", "nndsvdar", "random", "samples"} or (W, H), optional
///     The first start. The others are random.
/// starts : int, optional
///     Keep the best of this many, and score each component's stability. By default "auto" takes
///     up to 16, the more the smaller the problem, and any other `init` takes one.
/// max_iter : int, optional
///     The most iterations of each start, 2000 by default.
/// tol : float, optional
///     Stop when ten iterations lower the error by at most this share of it, 1e-4 by default.
/// target_error : float, optional
///     Also stop at this error, as `Factorization.history` measures it.
/// l1, l2 : float, optional
///     Add ``l1 * sum(F) + l2 * |F|**2 / 2`` to the loss, for both factors ``F``.
/// l1_w, l2_w : float, optional
///     For ``W``, in place of those.
/// k, k_w : int, optional
///     The most nonzeros in a column of ``H``, and in a column of ``W``.
/// fixed : array_like or Dataset, shape (m, f), optional
///     Known components, which come first in ``W`` while the others are learned.
/// weights, missing, match
///     As in `nnls`. A row or sample with nothing to fit, such as a bad band, gets NaN.
/// extrapolate : bool, optional
///     Whether each step goes on in its direction; by default for "auto" and "hals". Without it
///     the error never rises.
/// sweeps : int, optional
///     Sweeps of "hals" per product with the data.
/// precision : {"mixed", "double"}, optional
///     Whether large problems may iterate in float32 for as long as that can measure progress.
/// seed : int, optional
///     The same seed gives the same result; 0 by default.
/// threads, time_limit, progress
///     As in `nnls`.
///
/// Returns
/// -------
/// Factorization
///     ``H`` has shape (rank, n) or (height, width, rank). Both factors are float32 if `X` is.
///
/// Warns
/// -----
/// ConvergenceWarning
///     If a limit stopped the run. The result is then the best so far.
///
/// Examples
/// --------
/// >>> fit = conefit.nmf([[1, 0, 2], [0, 3, 3], [1, 3, 5]], 2)
/// >>> fit.W.round(3), fit.relative_error < 1e-6
/// (array([[0. , 0.5],
///        [0.5, 0. ],
///        [0.5, 0.5]]), True)
#[pyfunction]
#[pyo3(signature = (
    X, rank, *, loss=None, method=None, init=None, starts=None, max_iter=None, tol=None,
    target_error=None, l1=None, l2=None, l1_w=None, l2_w=None, k=None, k_w=None, fixed=None,
    weights=None, missing=None, r#match=None, extrapolate=None, sweeps=None, precision=None,
    seed=None, threads=None, time_limit=None, progress=None,
))]
pub(crate) fn nmf<'py>(
    X: &Object<'py>,
    rank: &Object<'py>,
    loss: Option<&str>,
    method: Option<&str>,
    init: Option<&Object<'py>>,
    starts: Option<Integer>,
    max_iter: Option<Integer>,
    tol: Option<f64>,
    target_error: Option<f64>,
    l1: Option<f64>,
    l2: Option<f64>,
    l1_w: Option<f64>,
    l2_w: Option<f64>,
    k: Option<Integer>,
    k_w: Option<Integer>,
    fixed: Option<&Object<'py>>,
    weights: Option<&Object<'py>>,
    missing: Option<&str>,
    r#match: Option<&str>,
    extrapolate: Option<bool>,
    sweeps: Option<Integer>,
    precision: Option<&str>,
    seed: Option<Integer>,
    threads: Option<Integer>,
    time_limit: Option<f64>,
    progress: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    let errand = errand!(
        "nmf",
        X,
        rank,
        loss,
        method,
        init,
        starts,
        max_iter,
        tol,
        target_error,
        l1,
        l2,
        l1_w,
        l2_w,
        k,
        k_w,
        fixed,
        weights,
        missing,
        r#match,
        extrapolate,
        sweeps,
        precision,
        seed,
        threads,
        time_limit,
        progress
    );
    let X = errand.as_ref().map_or(X, |it| &it.values);
    let problem = Problem::new(("X", X), missing, weights, fixed, r#match)?;
    let given = init
        .filter(|init| !init.is_instance_of::<PyString>())
        .map(|init| problem.start(init))
        .transpose()?;
    let mut settings = Settings::default();
    settings.loss = choice("loss", loss, &Loss::NAMED)?.unwrap_or_default();
    settings.method = choice("method", method, &Method::NAMED)?.unwrap_or_default();
    settings.precision = choice("precision", precision, &Precision::NAMED)?.unwrap_or_default();
    settings.init = match &given {
        Some([w, h]) => Init::Given { w: w.as_ref(), h: h.as_ref() },
        None => choice("init", init.map(|it| it.extract()).transpose()?, &Init::NAMED)?
            .unwrap_or_default(),
    };
    settings.starts = optional_count("starts", starts, 1)?;
    settings.sweeps = optional_count("sweeps", sweeps, 1)?;
    settings.seed = optional_count("seed", seed, 0)?.unwrap_or_default();
    (settings.k, settings.k_w) = (optional_count("k", k, 1)?, optional_count("k_w", k_w, 1)?);
    (settings.penalty_h, settings.penalty_w) = (penalty(l1, l2), penalty(l1_w.or(l1), l2_w.or(l2)));
    (settings.tolerance, settings.target_error) = (tol.unwrap_or(settings.tolerance), target_error);
    (settings.fixed, settings.extrapolate) = (problem.fixed.as_ref().map(Mat::as_ref), extrapolate);
    optional_count::<usize>("max_iter", max_iter, 0)?;
    let run = Run { maxiter: max_iter, threads, time_limit, progress };
    let solve = if problem.data.is_single() { solve::<f32> } else { solve::<f64> };
    match &errand {
        None => solve(X.py(), &problem, arguments::rank(rank)?, &settings, run),
        Some(errand) if errand.ask.is_some() => chunks::lead(errand, &problem, &settings, run),
        Some(errand) if errand.is_last && problem.data.is_single() => {
            chunks::finish::<f32>(errand, &problem, &settings, run)
        }
        Some(errand) if errand.is_last => chunks::finish::<f64>(errand, &problem, &settings, run),
        Some(errand) => chunks::answer(errand, &problem, &settings, run),
    }
}

fn penalty(l1: Option<f64>, l2: Option<f64>) -> Penalty {
    Penalty { l1: l1.unwrap_or_default(), l2: l2.unwrap_or_default() }
}

pub(crate) struct Problem<'py> {
    pub data: Matrix<'py>,
    weights: Option<Matrix<'py>>,
    /// Those weights, with zeros for the bands that are bad or that the fixed components lack.
    masked: Option<Mat<f64>>,
    fixed: Option<Mat<f64>>,
}

impl<'py> Problem<'py> {
    pub(crate) fn new(
        (name, X): (&'static str, &Object<'py>),
        missing: Option<&str>,
        weights: Option<&Object<'py>>,
        fixed: Option<&Object<'py>>,
        rule: Option<&str>,
    ) -> PyResult<Self> {
        let data = if omits_missing(missing)? {
            Matrix::with_gaps(name, X)?
        } else {
            Matrix::samples(name, X)?
        };
        let weights = weights.map(|it| data.beside("weights", it)).transpose()?;
        let (described, rows) = (Described::of(X)?, data.columns().shape().0);
        let mut used = Vec::from_iter((0..rows).filter(|row| !described.bad_bands.contains(row)));
        let options = AlignOptions { rule: align::parse_rule(rule)?, ..AlignOptions::default() };
        let aligned = fixed
            .map(|it| align::to_rows(("fixed", it), (&described, rows, used.clone()), &options));
        let fixed = aligned.transpose()?.map(|aligned| {
            used = aligned.rows.iter().map(|&at| used[at]).collect();
            on_rows(&aligned.dictionary.to_dataset::<f64>().to_matrix(), (rows, &used), |at, _| at)
        });
        let masked = (used.len() < rows)
            .then(|| weights.as_ref().map_or_else(|| Mat::ones(rows, 1), Matrix::to_matrix));
        let masked = masked
            .filter(|all| all.nrows() == rows)
            .map(|all| on_rows(&all, (rows, &used), |_, row| row));
        Ok(Self { data, weights, masked, fixed })
    }

    fn start(&self, init: &Object<'py>) -> PyResult<[Mat<f64>; 2]> {
        let [w, h]: [Object<'py>; 2] =
            init.extract().map_err(|_| invalid("init must be a name, or a pair (W, H)"))?;
        Ok([Matrix::plain("W", &w)?.to_matrix(), self.data.beside("H", &h)?.to_matrix()])
    }

    pub(crate) fn explain(&self, error: impl Refusal) -> PyErr {
        self.data.explain(error, "pass missing=\"omit\" to leave such entries out of the fit")
    }

    pub(crate) fn samples(&self) -> Samples<'_> {
        let mut samples = Samples::new(self.data.columns());
        if self.data.declares_gaps {
            samples = samples.omit_missing();
        }
        let weights = self
            .masked
            .as_ref()
            .map(|it| it as &dyn Columns)
            .or(self.weights.as_ref().map(Matrix::columns));
        weights.map_or(samples, |weights| samples.weights(weights))
    }
}

/// A matrix that is zero but in the `used` ones of its `rows`. `source` tells where those come from,
/// given their position in `used` and the row itself.
fn on_rows(
    values: &Mat<f64>,
    (rows, used): (usize, &[usize]),
    source: fn(usize, usize) -> usize,
) -> Mat<f64> {
    let mut placed = Mat::zeros(rows, values.ncols());
    used.iter()
        .enumerate()
        .for_each(|(at, &row)| placed.row_mut(row).copy_from(values.row(source(at, row))));
    placed
}

fn solve<'py, T: Float>(
    py: Python<'py>,
    problem: &Problem<'_>,
    rank: Option<usize>,
    settings: &Settings<'_>,
    run: Run<'_, '_>,
) -> PyResult<Object<'py>> {
    let samples = problem.samples();
    let found = run.solve(py, |budget| solver::factorize::<T>(samples, rank, settings, budget))?;
    let found = found.map_err(|error| problem.explain(error))?;
    FACTORIZATION.call(py, fields(py, found, problem.data.layout)?)
}

/// The fields of a `conefit.Factorization`, after a warning if the run was stopped.
pub(crate) fn fields<T: Float>(
    py: Python<'_>,
    found: Factorization<T>,
    layout: Layout,
) -> PyResult<Bound<'_, PyTuple>> {
    let Factorization {
        w,
        fit,
        status,
        divergence,
        explained,
        stability,
        history,
        starts,
        curve,
        ..
    } = found;
    warn_if_early(py, status)?;
    let errors = PyArray1::from_iter(py, history.iter().map(|it| it.error));
    let seconds = PyArray1::from_iter(py, history.iter().map(|it| it.seconds));
    let curve =
        curve.map(|curve| PyDict::from_sequence(PyTuple::new(py, curve.held_out)?.as_any()));
    let fields = (
        results::matrix::<T>(py, w.as_ref())?,
        results::fit(py, fit, layout)?,
        divergence,
        explained.into_pyarray(py),
        stability.map(|it| it.into_pyarray(py)),
        HISTORY.call(py, (errors, seconds))?,
        starts,
        curve.transpose()?,
    );
    fields.into_pyobject(py)
}
