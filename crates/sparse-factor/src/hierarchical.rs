//! Hierarchical factorization (Le Magoarou and Gribonval 2016): one factor is taken off at a time.

use faer::MatRef;
use nnls_core::{Budget, Status, Watch};

use crate::error::setting;
use crate::palm::{Run, Schedule, State, sweep};
use crate::target::Target;
use crate::{Approximation, Constraint, Error, Order, Scalar, Set, Settings};

/// The constraints of a hierarchical factorization.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plan<T> {
    /// For the factors of the result, from left to right.
    pub factors: Vec<Constraint<T>>,
    /// For what is left after one factor is taken off, after two, and so on: two fewer than there are
    /// factors, since the last residual is one.
    pub residuals: Vec<Constraint<T>>,
    /// The side that factors are taken off.
    pub side: Order,
    /// Where a sweep begins, unless the settings say.
    pub order: Order,
}

impl<T: Scalar> Plan<T> {
    /// Takes factors off this `side`. Where those that are left all limit their lines, a residual may have
    /// the product of their limits in its rows or columns; otherwise it is free.
    pub fn new(factors: Vec<Constraint<T>>, side: Order) -> Self {
        let residual = |taken: usize| {
            let left = if side == Order::FromLeft {
                &factors[taken..]
            } else {
                &factors[..factors.len() - taken]
            };
            let limit = |limit: usize, constraint: &Constraint<T>| match constraint.set {
                Set::Rows(k)
                | Set::Columns(k)
                | Set::Union(k)
                | Set::Regular(k)
                | Set::ExactlyRegular(k) => Some(limit.saturating_mul(k)),
                _ => None,
            };
            let is_regular =
                left.iter().all(|it| matches!(it.set, Set::Regular(_) | Set::ExactlyRegular(_)));
            let set = left
                .iter()
                .try_fold(1, limit)
                .map_or(Set::Free, if is_regular { Set::Regular } else { Set::Union });
            Constraint {
                set,
                is_nonnegative: left.iter().all(|it| it.is_nonnegative),
                is_normalized: left.iter().all(|it| it.is_normalized),
            }
        };
        let residuals = (1..factors.len().saturating_sub(1)).map(residual).collect();
        // A union finds a transform's support only if the residual is updated first.
        let has_unions = factors.iter().any(|it| matches!(it.set, Set::Union(_)));
        let order = if has_unions == (side == Order::FromLeft) {
            Order::FromRight
        } else {
            Order::FromLeft
        };
        Self { factors, residuals, side, order }
    }

    /// For a fast transform such as Hadamard's: `log₂ size` factors with two nonzeros in each line.
    ///
    /// # Errors
    /// Unless the matrix is square, with a power of two as its side.
    pub fn square(shape: (usize, usize)) -> Result<Self, Error> {
        let count = crate::transforms::levels(shape)? as usize;
        Ok(Self::new(vec![Set::Union(2).into(); count], Order::FromLeft))
    }

    /// For a tall matrix such as a lead field, or a wide one. Of `count` factors (5), the large one has `k`
    /// nonzeros in each short line (10), and the middle ones `s` on average (8). The residuals begin at 1.4
    /// times a full matrix, and fall by a fifth at each level.
    pub fn tall((rows, columns): (usize, usize), [count, k, s]: [Option<usize>; 3]) -> Self {
        let (count, k, s) = (count.unwrap_or(5), k.unwrap_or(10), s.unwrap_or(8));
        let (side, is_tall) = (rows.min(columns), rows >= columns);
        let residual = |level: usize| {
            Set::Total((1.4 * (side as f64).powi(2) * 0.8_f64.powi(level as i32)).ceil() as usize)
                .into()
        };
        let mut residuals = Vec::from_iter((0..count.clamp(1, 65) - 1).map(residual));
        let mut factors = vec![if is_tall { Set::Rows(k) } else { Set::Columns(k) }.into()];
        factors.resize(residuals.len().max(1), Set::Total(s.saturating_mul(side)).into());
        factors.extend(residuals.pop());
        factors.truncate(count);
        let side = if is_tall { Order::FromLeft } else { Order::FromRight };
        if !is_tall {
            factors.reverse();
        }
        Self { factors, residuals, side, order: side }
    }

    /// [`square`](Self::square) where it applies, and otherwise [`tall`](Self::tall).
    pub fn usual(shape: (usize, usize)) -> Self {
        Self::square(shape).unwrap_or_else(|_| Self::tall(shape, [None; 3]))
    }
}

/// Approximates `matrix` by the factors of a `plan`.
///
/// At each level the residual is split in two by [`palm`](crate::palm()), and then all factors so far are
/// fitted to the matrix together. That often finds a better product than a flat run does. The `settings`
/// apply to each of those steps. After a stop, each level that is left gets one sweep.
///
/// # Errors
/// As [`palm`](crate::palm()), and if the settings have a start.
pub fn hierarchical<T: Scalar>(
    matrix: MatRef<'_, T>,
    plan: &Plan<T>,
    settings: &Settings<T>,
    budget: &Budget<'_>,
) -> Result<Approximation<T>, Error> {
    let watch = Watch::start(budget);
    let (target, count) = (Target::new(matrix, &watch)?, plan.factors.len());
    let shapes = settings.shapes(matrix.shape(), &plan.factors)?;
    if plan.residuals.len() != count.saturating_sub(2) {
        let (found, expected) = (plan.residuals.len(), count.saturating_sub(2));
        return Err(Error::Count {
            name: "constraints on residuals",
            found,
            expected,
            factors: count,
        });
    } else if let Some(start) = &settings.start {
        return Err(setting(
            "the number of starting factors",
            start.factors().len() as f64,
            "0 for the hierarchical method",
        ));
    } else if count == 1 {
        return crate::palm(matrix, &plan.factors, settings, budget);
    }
    // At each level, the constraints and the shapes of the two halves.
    let is_left = plan.side == Order::FromLeft;
    let split = |level: usize| {
        let (own, rest) = if is_left {
            (level, level + 1..count)
        } else {
            (count - 1 - level, 0..count - 1 - level)
        };
        let residual = plan.residuals.get(level).unwrap_or(&plan.factors[rest.start]);
        let mut halves = (
            [plan.factors[own].clone(), residual.clone()],
            [shapes[own], (shapes[rest.start].0, shapes[rest.end - 1].1)],
        );
        residual.check(halves.1[1])?;
        if !is_left {
            halves.0.reverse();
            halves.1.reverse();
        }
        Ok(halves)
    };
    let splits: Vec<_> = (0..count - 1).map(split).collect::<Result<_, Error>>()?;

    let (matrix, schedule) = (target.scaled(), settings.schedule(30, plan.order));
    watch.begin("sweeping", schedule.sweeps.saturating_mul(2 * count - 3));
    let (mut constraints, mut history) = (Vec::new(), Vec::new());
    let mut whole: Option<Run<T>> = None;
    for (level, (halves, shapes)) in splits.into_iter().enumerate() {
        // A transform's factor is orthogonal but for the scale of its lines, which would slow the sweeps.
        let is_transform = halves.iter().all(|it| matches!(it.set, Set::Union(_)));
        let splitting = Schedule { balanced: is_transform.then_some(plan.side), ..schedule };
        let split = |whole: MatRef<'_, T>| {
            sweep(whole, &halves, State::usual(whole, &shapes, schedule.order), &splitting, &watch)
        };
        let run = match whole {
            None => {
                constraints.extend(halves.clone());
                split(matrix.as_ref())
            }
            Some(Run { mut state, .. }) => {
                let at = if is_left { level } else { 0 };
                let local = split(state.factors[at].to_dense().as_ref()).state;
                state.factors.splice(at..=at, local.factors);
                state.weight *= local.weight;
                constraints.splice(at..=at, halves);
                let error = target.error(&state.factors, state.weight, &watch);
                match watch.poll().or((error <= schedule.target_error).then_some(Status::Converged))
                {
                    Some(status) => Run { state, error, history: Vec::new(), status },
                    None => sweep(matrix.as_ref(), &constraints, state, &schedule, &watch),
                }
            }
        };
        history.push(run.error);
        whole = Some(run);
    }
    Run { history, ..whole.expect("there is a level") }.finish(&target, &constraints, &watch)
}
