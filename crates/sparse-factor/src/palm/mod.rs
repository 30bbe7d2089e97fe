//! palm4msa (Le Magoarou and Gribonval 2016), and its forms with hard thresholding pursuit.

mod cache;
mod htp;
mod state;

use faer::{Mat, MatRef, unzip, zip};
use nnls_core::{Budget, Status, Watch};

use self::cache::{Cache, Quadratic, with_dense};
pub(crate) use self::state::State;
use crate::error::setting;
use crate::scalar::inner;
use crate::target::{EXACT, Target};
use crate::{Approximation, Constraint, Error, Factor, Operator, Scalar};

/// A step is this much shorter than the longest that is sure to descend.
const MARGIN: f64 = 1.001;
const MOST_FACTORS: usize = 64;

/// How factors are found. The default is plain PALM.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings<T> {
    /// PALM, or one of its forms that start factors anew.
    pub method: Method,
    /// The most sweeps. It is 500 by default, and 30 for each step of the hierarchical method.
    pub sweeps: Option<usize>,
    /// The order of the updates within a sweep. By default it is from the left, for a wide matrix from
    /// the right, or as a [`Plan`](crate::Plan) says.
    pub order: Option<Order>,
    /// A run also ends once its relative error is at most this.
    pub target_error: Option<f64>,
    /// The sides that neighbouring factors share. By default they are those of a constraint that has a
    /// shape, or else the shorter side of the matrix.
    pub inner: Option<Vec<usize>>,
    /// The factors to start from, which need not meet the constraints. By default the first to be updated
    /// is zero, and the others are identities; if that leaves an inner index unused, a second run
    /// starts from perturbed identities.
    pub start: Option<Operator<T>>,
}

/// What a run does beside its sweeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Nothing. With true projections, the error never rises after the first sweep.
    #[default]
    Palm,
    /// Bilinear hard thresholding pursuit (Le and Gribonval 2021), for any number of factors: each is
    /// found anew from zero, at the start and then at intervals.
    Bhtp {
        /// How the values on a support are fitted.
        fit: Fit,
        /// The sweeps between restarts. By default there are four runs of equal length.
        interval: Option<usize>,
    },
}

/// How hard thresholding pursuit fits the values on a support.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fit {
    /// By ten gradient steps.
    #[default]
    Gradient,
    /// By least squares. Only for two factors.
    Exact,
    /// Not at all: the multi-factor form of FAµST, MHTP.
    None,
}

/// Where a sweep begins, or where the hierarchical method takes factors off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// At the first factor.
    #[default]
    FromLeft,
    /// At the last.
    FromRight,
}

impl Fit {
    /// Every fit, by the names used on the command line and in Python.
    pub const NAMED: [(&str, Self); 3] =
        [("gradient", Self::Gradient), ("exact", Self::Exact), ("none", Self::None)];
}

impl Order {
    /// Both of them, by the names used on the command line and in Python.
    pub const NAMED: [(&str, Self); 2] = [("left", Self::FromLeft), ("right", Self::FromRight)];
}

impl<T> Default for Settings<T> {
    fn default() -> Self {
        Self {
            method: Method::Palm,
            sweeps: None,
            order: None,
            target_error: None,
            inner: None,
            start: None,
        }
    }
}

/// Approximates `matrix` by a product with one factor for each of the `constraints`, from left to right.
///
/// Each sweep takes a projected gradient step in every factor, and then fits the scale of the product.
/// The problem is not convex, and the result is the best that a sweep reached. The first sweep is
/// finished even past a time limit, since the start is not feasible.
///
/// # Errors
/// If the matrix is empty or not finite, or the constraints or settings do not fit it.
///
/// ```
/// use nnls_core::Budget;
/// use sparse_factor::{Set, Settings, hadamard, palm};
///
/// let (budget, constraints) = (Budget::default(), vec![Set::Regular(2).into(); 4]);
/// let matrix = hadamard(16)?.to_dense(&budget)?;
/// let found = palm(matrix.as_ref(), &constraints, &Settings::default(), &budget)?;
/// assert!(found.relative_error < 1e-12 && found.operator.nonzeros() == 128);
/// # Ok::<(), sparse_factor::Error>(())
/// ```
pub fn palm<T: Scalar>(
    matrix: MatRef<'_, T>,
    constraints: &[Constraint<T>],
    settings: &Settings<T>,
    budget: &Budget<'_>,
) -> Result<Approximation<T>, Error> {
    let watch = Watch::start(budget);
    let target = Target::new(matrix, &watch)?;
    let shapes = settings.shapes(matrix.shape(), constraints)?;
    let is_wide = matrix.nrows() < matrix.ncols();
    let schedule = settings.schedule(500, if is_wide { Order::FromRight } else { Order::FromLeft });
    let scaled = target.scaled();
    let run_from = |start| {
        watch.begin("sweeping", schedule.sweeps);
        sweep(scaled.as_ref(), constraints, start, &schedule, &watch)
    };
    let usual = || State::usual(scaled.as_ref(), &shapes, schedule.order);
    let mut run = run_from(
        settings
            .start
            .as_ref()
            .map_or_else(usual, |start| State::given(start, constraints, &target, &watch)),
    );
    // An index that is zero on both sides has no gradient, so it would never be used.
    if settings.start.is_none() && run.status == Status::Heuristic && run.state.has_unused_index() {
        let second = run_from(usual().perturbed(constraints, &watch));
        run.status = second.status;
        run = if second.error < run.error { second } else { run };
    }
    run.finish(&target, constraints, &watch)
}

impl<T: Scalar> Settings<T> {
    /// Checks the settings, and gives the shape of each factor.
    pub(crate) fn shapes(
        &self,
        (rows, columns): (usize, usize),
        constraints: &[Constraint<T>],
    ) -> Result<Vec<(usize, usize)>, Error> {
        let factors = constraints.len();
        let count = |name, found, expected| {
            (found == expected).then_some(()).ok_or(Error::Count { name, found, expected, factors })
        };
        match (self.method, self.sweeps, self.target_error) {
            _ if !(1..=MOST_FACTORS).contains(&factors) => {
                return Err(Error::FactorCount { count: factors });
            }
            (Method::Bhtp { fit: Fit::Exact, .. }, ..) if factors > 2 => {
                return Err(setting(
                    "the number of factors",
                    factors as f64,
                    "at most 2 for the exact fit",
                ));
            }
            (Method::Bhtp { interval: Some(0), .. }, ..) => {
                return Err(setting("the interval", 0.0, "at least 1"));
            }
            (_, Some(0), _) => return Err(setting("the number of sweeps", 0.0, "at least 1")),
            (.., Some(error)) if !(0.0..f64::INFINITY).contains(&error) => {
                return Err(setting("the target error", error, "finite and not negative"));
            }
            _ => {}
        }
        let implied = |pair: &[Constraint<T>]| {
            pair[0].set.shape().map(|it| it.1).or(pair[1].set.shape().map(|it| it.0))
        };
        let inner = match (&self.start, &self.inner) {
            (Some(start), _) => {
                count("starting factors", start.factors().len(), factors)?;
                if start.shape() != (rows, columns) {
                    let (input, found) = (nnls_core::Input::WarmStart, start.shape());
                    return Err(nnls_core::Error::Shape {
                        input,
                        found,
                        expected: (rows, columns),
                    }
                    .into());
                }
                start.factors()[1..].iter().map(|factor| factor.shape().0).collect()
            }
            (_, Some(inner)) => {
                count("inner sides", inner.len(), factors - 1).map(|()| inner.clone())?
            }
            _ => constraints
                .windows(2)
                .map(|pair| implied(pair).unwrap_or(rows.min(columns)))
                .collect(),
        };
        if let Some(&side) = inner.iter().find(|&&side| side == 0 || side / 16 > rows.max(columns))
        {
            return Err(setting(
                "an inner side",
                side as f64,
                "from 1 to 16 times the longer side of the matrix",
            ));
        }
        let sides = [&[rows], &inner[..], &[columns]].concat();
        let shapes = Vec::from_iter(sides.windows(2).map(|pair| (pair[0], pair[1])));
        constraints
            .iter()
            .zip(&shapes)
            .try_for_each(|(constraint, &shape)| constraint.check(shape))?;
        Ok(shapes)
    }

    pub(crate) fn schedule(&self, sweeps: usize, order: Order) -> Schedule {
        let (sweeps, order) = (self.sweeps.unwrap_or(sweeps), self.order.unwrap_or(order));
        Schedule {
            method: self.method,
            sweeps,
            order,
            target_error: self.target_error.unwrap_or(0.0).max(EXACT),
            balanced: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    pub method: Method,
    pub sweeps: usize,
    pub order: Order,
    pub target_error: f64,
    /// Of two factors, the one whose lines along the inner side are kept equally strong.
    pub balanced: Option<Order>,
}

/// The best state of a run, with its error.
pub(crate) struct Run<T> {
    pub state: State<T>,
    pub error: f64,
    pub history: Vec<f64>,
    pub status: Status,
}

impl<T: Scalar> Run<T> {
    pub fn finish(
        self,
        target: &Target<'_, T>,
        constraints: &[Constraint<T>],
        watch: &Watch<'_>,
    ) -> Result<Approximation<T>, Error> {
        let State { factors, weight } = self.state;
        let cones = constraints.iter().enumerate().filter(|it| it.1.set.is_cone());
        let carrier = cones.min_by_key(|it| it.1.is_normalized).map_or(0, |it| it.0);
        let error = target.error(&factors, weight, watch);
        target.finish(factors, (weight, carrier), (error, self.history), self.status)
    }
}

/// Sweeps over a matrix whose largest entry is near 1.
pub(crate) fn sweep<T: Scalar>(
    matrix: MatRef<'_, T>,
    constraints: &[Constraint<T>],
    State { factors, mut weight }: State<T>,
    schedule: &Schedule,
    watch: &Watch<'_>,
) -> Run<T> {
    let mut order = Vec::from_iter(0..factors.len());
    if schedule.order == Order::FromRight {
        order.reverse();
    }
    let (energy, state) = (matrix.squared_norm_l2(), State { factors: factors.clone(), weight });
    let (mut cache, mut run) = (
        Cache::new(matrix, factors),
        Run { state, error: f64::INFINITY, history: Vec::new(), status: Status::Heuristic },
    );
    for number in 0..schedule.sweeps {
        if let Method::Bhtp { fit, interval } = schedule.method
            && number % interval.unwrap_or(schedule.sweeps.div_ceil(4)) == 0
        {
            order.iter().for_each(|&at| {
                restart(&mut cache, &mut weight, (at, &constraints[at]), fit, watch)
            });
        }
        schedule.balanced.filter(|_| number > 0).iter().for_each(|&side| balance(&mut cache, side));
        let mut explained = 0.0;
        for &at in &order {
            let error = cache.around(at, watch);
            let mut next =
                with_dense(&cache.factors[at], |factor| descended(&error, factor, weight, watch));
            constraints[at].apply(&mut next, watch);
            cache.set(at, Factor::new(next));
            if Some(&at) == order.last() {
                (weight, explained) =
                    best_weight(&error, &cache.factors[at], watch).unwrap_or((weight, 0.0));
            }
        }
        // From products the error has half the digits.
        let error = match 1.0 - explained / energy {
            squared if squared > 1e-8 => squared.sqrt(),
            _ => Target { matrix, scale: 1.0 }.error(&cache.factors, weight, watch),
        };
        let has_stalled = error < 1e3 * EXACT && error > 0.5 * run.error;
        run.history.push(error);
        if error < run.error || number == 0 {
            (run.state, run.error) = (State { factors: cache.factors.clone(), weight }, error);
        }
        watch.advance(1);
        let is_done = (error <= schedule.target_error || has_stalled).then_some(Status::Converged);
        if let Some(status) = is_done.or(watch.poll()) {
            run.status = status;
            break;
        }
    }
    run
}

/// Moves scale between two factors, which changes neither their supports nor their product.
fn balance<T: Scalar>(cache: &mut Cache<'_, T>, side: Order) {
    let own = if side == Order::FromLeft {
        cache.factors[0].clone()
    } else {
        cache.factors[1].transpose()
    };
    let norms =
        with_dense(&own, |dense| Vec::from_iter(dense.col_iter().map(|column| column.norm_l2())));
    let mean = norms.iter().sum::<f64>() / norms.len() as f64;
    let shares = Vec::from_iter(
        norms.iter().map(|&norm| if norm > 1e-3 * mean { norm / mean } else { 1.0 }),
    );
    for at in 0..2 {
        let share = |line: usize| {
            if (at == 0) == (side == Order::FromLeft) { shares[line].recip() } else { shares[line] }
        };
        let (dense, inner) =
            (cache.factors[at].to_dense(), |row, column| if at == 0 { column } else { row });
        cache.set(
            at,
            Factor::new(Mat::from_fn(dense.nrows(), dense.ncols(), |i, j| {
                dense[(i, j)].times(share(inner(i, j)))
            })),
        );
    }
}

fn restart<T: Scalar>(
    cache: &mut Cache<'_, T>,
    weight: &mut f64,
    (at, constraint): (usize, &Constraint<T>),
    fit: Fit,
    watch: &Watch<'_>,
) {
    let error = constraint.set.is_cone().then(|| cache.around(at, watch));
    let Some(mut factor) = error.and_then(|error| htp::pursue(&error, constraint, fit, watch))
    else {
        return;
    };
    let norm = factor.norm_l2();
    if norm >= f64::MIN_POSITIVE {
        zip!(&mut factor).for_each(|unzip!(value)| *value = value.times(norm.recip()));
        *weight = norm;
        cache.set(at, Factor::new(factor));
    }
}

/// A factor after one gradient step.
fn descended<T: Scalar>(
    error: &Quadratic<T>,
    factor: MatRef<'_, T>,
    weight: f64,
    watch: &Watch<'_>,
) -> Mat<T> {
    let step = if error.curvature > 0.0 { (MARGIN * error.curvature).recip() } else { 0.0 };
    let (mut next, along) = (error.fit(factor, watch), step / weight);
    crate::product::in_columns(
        next.as_mut(),
        crate::product::task_width(8.0 * factor.nrows() as f64, 1),
        watch,
        || (),
        |(), first, part| {
            let columns = first..first + part.ncols();
            zip!(part, factor.get(.., columns.clone()), error.pull.get(.., columns)).for_each(
                |unzip!(fit, value, pull)| *fit = (*value - fit.times(step)) + pull.times(along),
            );
        },
    );
    next
}

/// The weight that suits the product with this factor best, and the energy that it then explains.
fn best_weight<T: Scalar>(
    error: &Quadratic<T>,
    factor: &Factor<T>,
    watch: &Watch<'_>,
) -> Option<(f64, f64)> {
    let (factor, with) = (factor.to_dense(), |a: &Mat<T>, b: &Mat<T>| {
        (0..a.ncols())
            .map(|column| inner(a.col_as_slice(column), b.col_as_slice(column)).parts().0)
            .sum::<f64>()
    });
    let (along, energy) =
        (with(&factor, &error.pull), with(&factor, &error.fit(factor.as_ref(), watch)));
    // A negative weight would turn a nonnegative factor over.
    Some((along / energy, along * (along / energy))).filter(|it| it.0 > 0.0 && it.0.is_normal())
}
