//! Functional factorization in one call, and its result.

use faer::{ColRef, Mat, MatRef};
use nmf_alternating::{Factorization, MOST_COMPONENTS, RankCurve, choose_rank};
use nnls_core::{AsSamples, Budget, Fit, Input, Real, Samples, Status, Watch};

use crate::choose::choose;
use crate::design::Design;
use crate::error::conflict;
use crate::functions::{Domain, Functions};
use crate::run::Run;
use crate::signals::{self, Signals};
use crate::{Basis, Cone, Curves, Error, Method, Points, Projection, Settings};

/// The most times that holes are filled with the fit.
const MOST_FILLS: usize = 200;

/// Minimises `|data - W H|` over `H ≥ 0` and over `W` whose columns sample nonnegative functions of a
/// basis, with `rank` components or as many as [`choose_rank`] finds for `None`.
///
/// The data is compressed into the basis once, so that iterations do not depend on its rows. It may
/// have negative noise, gaps, and a weight for each row. `H` is the exact NNLS solution for the final
/// `W`. As with any NMF the result is a stationary point, and [`Budget::max_iterations`] is 2000 by
/// default.
///
/// # Errors
/// If the data is empty or not finite, if the points do not determine the basis, and for settings that
/// do not fit the data or each other.
///
/// ```
/// use nmf_functional::{Basis, Points, Settings, factorize};
/// use nnls_core::{Budget, faer::Mat};
///
/// let times = [0.0, 1.0, 3.0, 4.0, 6.0];
/// let data = Mat::from_fn(5, 3, |row, column| (1.0 + column as f64) * (times[row] - 2.0_f64).powi(2));
/// let mut settings = Settings::default();
/// settings.basis = Basis::Polynomial(Some(2));
/// let found = factorize::<f64>(&data, Points::At(&times), 1, &settings, &Budget::default())?;
/// assert!(found.curves.evaluate(&[2.0])?[(0, 0)] < 1e-9);
/// # Ok::<(), nmf_functional::Error>(())
/// ```
pub fn factorize<T: Real>(
    data: impl AsSamples,
    points: Points<'_>,
    rank: impl Into<Option<usize>>,
    settings: &Settings,
    budget: &Budget<'_>,
) -> Result<Functional<T>, Error> {
    let (samples, rank, watch) = (data.as_samples(), rank.into(), Watch::start(budget));
    let (rows, cols) = samples.values().shape();
    settings.check()?;
    if rows == 0 || cols == 0 {
        return Err(nnls_core::Error::Empty { input: Input::Data, rows, cols }.into());
    } else if let Some(rank) = rank.filter(|rank| !(1..=MOST_COMPONENTS).contains(rank)) {
        let (name, requirement) = ("the rank", "from 1 to 4096");
        return Err(nnls_core::Error::Setting { name, value: rank as f64, requirement }.into());
    }
    match points.positions(rows) {
        None => of_functions(samples, rank, settings, &watch),
        Some(points) => of_samples(samples, points, rank, settings, &watch),
    }
}

/// Two factors, the first of them also as functions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Functional<T> {
    /// `W` at the rows of the data, `H`, and their evidence. Each component sums to 1 over the rows that
    /// were fitted. In other rows it is interpolated, or NaN outside the domain.
    ///
    /// For signals that are functions, `W` holds coefficients and each component has the integral 1.
    pub factors: Factorization<T>,
    /// The components.
    pub curves: Curves,
    /// The relative error that the basis leaves by itself. No factors in it can do better.
    pub floor: f64,
    /// If the size of the basis was chosen, those that were tried, with the relative error that
    /// generalized cross-validation expects of each on new data.
    pub tried: Vec<(Basis, f64)>,
}

fn of_samples<T: Real>(
    samples: Samples<'_>,
    points: Vec<f64>,
    rank: Option<usize>,
    settings: &Settings,
    watch: &Watch<'_>,
) -> Result<Functional<T>, Error> {
    let mut signals = Signals::new(samples, points, watch)?;
    let (rank, curve) = rank_of(samples, rank, settings, watch)?;
    let basis = match (settings.basis, settings.method) {
        (Basis::Auto, Method::Ls) => Basis::Polynomial(None),
        (Basis::Auto, Method::Hals(Projection::Coefficients)) => Basis::Spline(None),
        (basis, _) => basis,
    };
    let (design, tried) = choose(&signals, (basis, settings.method), rank, watch)?;
    let (domain, rows) = (signals.domain, signals.rows.clone());
    let mut run = Run::new(&design, (&signals, signals.filled()), rank, None, settings, watch)?;
    let positions = signals.positions.clone();
    let sampled = |run: &Run| {
        let mut curves = run.curves(&design.cone, domain);
        let mut w = curves.values(&positions);
        let sums =
            Vec::from_iter(w.col_iter().map(|it| rows.iter().map(|&row| it[row]).sum::<f64>()));
        normalise([&mut w, &mut curves.coefficients], &sums);
        (curves, w, sums)
    };

    // Holes take the values of the fit, and the factors are fitted again, until that gains nothing.
    let mut error = f64::INFINITY;
    for round in 1.. {
        if signals.holes() == 0 || run.factors.status.is_early() {
            break;
        }
        let (_, w, sums) = sampled(&run);
        let fit = abundances::<f64>(&w, samples, watch)?;
        let before = std::mem::replace(&mut error, fit.summary.relative_error);
        if before - error <= settings.tolerance * error
            || error <= settings.target_error.unwrap_or(1e-12)
        {
            break;
        } else if round == MOST_FILLS {
            run.factors.status = Status::IterationLimit;
            break;
        }
        signals.fill(w.as_ref(), fit.x());
        // A sample with nothing to fit has NaN, which `max` turns into 0.
        let start = |k: usize, column| {
            fit.x()[(k, column)].max(0.0) * signals.scale() / sums[k].max(1e-100)
        };
        let h = Mat::from_fn(rank, fit.x().ncols(), start);
        let mut next = Run::new(
            &design,
            (&signals, signals.filled()),
            rank,
            Some([&run.factors.w, &h]),
            settings,
            watch,
        )?;
        next.factors.history.splice(..0, run.factors.history);
        next.factors.starts = run.factors.starts;
        run = next;
    }

    let (curves, mut w, _) = sampled(&run);
    let fit = abundances::<T>(&w, samples, watch)?;
    (0..w.nrows())
        .filter(|&row| !domain.holds(positions[row]))
        .for_each(|row| w.row_mut(row).fill(f64::NAN));
    Ok(run.finish((w.as_ref(), fit), curves, curve, tried))
}

fn of_functions<T: Real>(
    samples: Samples<'_>,
    rank: Option<usize>,
    settings: &Settings,
    watch: &Watch<'_>,
) -> Result<Functional<T>, Error> {
    let rows = samples.values().shape().0;
    Basis::Polynomial(Some(rows - 1)).check()?;
    let size = match (settings.basis, rank) {
        (Basis::Spline(_), _) => return Err(conflict("signals that are functions", "splines")),
        (_, None) => return Err(conflict("signals that are functions", "a rank that is chosen")),
        (Basis::Polynomial(Some(degree)), _) if degree >= rows => {
            let (name, requirement) =
                ("the degree", "at most that of the signals; pad them with zeros");
            return Err(
                nnls_core::Error::Setting { name, value: degree as f64, requirement }.into()
            );
        }
        (Basis::Polynomial(Some(degree)), _) => degree + 1,
        _ => rows,
    };
    let (coefficients, scale) = signals::coefficients(samples)?;
    let whole = Cone::integral(Functions::Chebyshev(coefficients.nrows()))?;
    let (design, data) = (Design::within(&whole, size)?, whole.factor.transpose() * coefficients);
    let run = Run::new(&design, (&data, 0.0), rank.unwrap_or(1), None, settings, watch)?;
    let mut curves = run.curves(&design.cone, Domain::UNIT);
    let mut w = whole.factor.subrows(0, size).transpose() * &curves.coefficients;
    let integrals =
        Vec::from_iter(w.col_iter().map(|it| ColRef::from_slice(&whole.one).transpose() * it));
    normalise([&mut w, &mut curves.coefficients], &integrals);
    let fit = abundances::<T>(&w, Samples::new(&(data / scale)), watch)?;
    let mut w = curves.coefficients.clone();
    w.resize_with(rows, w.ncols(), |_, _| 0.0);
    Ok(run.finish((w.as_ref(), fit), curves, None, Vec::new()))
}

fn rank_of(
    samples: Samples<'_>,
    rank: Option<usize>,
    settings: &Settings,
    watch: &Watch<'_>,
) -> Result<(usize, Option<RankCurve>), Error> {
    if let Some(rank) = rank {
        return Ok((rank, None));
    }
    let mut plain = nmf_alternating::Settings::default();
    plain.seed = settings.seed;
    let curve = choose_rank(samples, &plain, &watch.remaining())?;
    Ok((curve.rank, Some(curve)))
}

fn normalise(matrices: [&mut Mat<f64>; 2], sizes: &[f64]) {
    for matrix in matrices {
        for (mut column, &size) in matrix.col_iter_mut().zip(sizes) {
            column *= if size > 0.0 { size.recip() } else { 0.0 };
        }
    }
}

/// The exact `H`. It takes one read of the data, so no limit cuts it short.
fn abundances<T: Real>(
    w: &Mat<f64>,
    samples: Samples<'_>,
    watch: &Watch<'_>,
) -> Result<Fit<T>, Error> {
    let Budget { threads, pool, .. } = *watch.budget();
    let dictionary = nnls_core::Dictionary::from_columns(w, &Default::default())?;
    Ok(dictionary.solve(samples, &Budget { threads, pool, ..Budget::default() })?)
}

impl Run {
    fn finish<T: Real>(
        self,
        (w, mut fit): (MatRef<'_, f64>, Fit<T>),
        curves: Curves,
        curve: Option<RankCurve>,
        tried: Vec<(Basis, f64)>,
    ) -> Functional<T> {
        fit.summary.method = self.method.name();
        let w = Mat::from_fn(w.nrows(), w.ncols(), |row, k| T::from_f64(w[(row, k)]));
        let mut factors = self.factors;
        factors.status = curve
            .iter()
            .map(|it| it.status)
            .filter(|it| it.is_early())
            .fold(factors.status, Ord::max);
        // Correlations of coordinates say nothing of the functions.
        (factors.curve, factors.stability) = (curve, None);
        Functional { factors: factors.with_factors(w, fit), curves, floor: self.floor, tried }
    }
}
