//! Half an iteration: one pass that updates a factor, extrapolates it and adds up its totals.

pub(crate) mod general;
mod projected;

use std::convert::Infallible;
use std::sync::Arc;

use faer::Mat;
use nnls_core::kernel::dispatch;
use nnls_core::{Watch, pass};

use self::general::Solver;
pub(crate) use self::projected::{keep_largest, project};
use crate::data::{Moments, Pull, Side, panels_per_task};
use crate::factor::{Factor, Pool, RUN, Summed, Totals, put, take};
use crate::kernel::sweep::{Sweep, Sweeper, gram_times, sweep_lanes};
use crate::kernel::{Float, LANES, pair, sum_of, vectorized};
use crate::{Loss, Penalty};

/// Multiplicative updates keep entries above this, since a zero would stay. It is in the units of the
/// run, and is divided by the size of the other factor's component if that is over 1.
pub(crate) const FLOOR: f64 = 1e-9;

/// How a factor is updated.
#[derive(Clone, Copy)]
pub(crate) enum Update<'a, T> {
    /// This many sweeps; only of the positive entries, if the flag is set.
    Hals(usize, bool),
    /// One multiplicative update for the KL loss.
    Kl,
    General(Solver),
    /// The result is known already.
    To(&'a Factor<T>),
}

pub(crate) struct Step<'a, T> {
    pub side: Side,
    pub loss: Loss,
    pub update: Update<'a, T>,
    pub penalty: Penalty,
    /// The number of leading components that stay.
    pub fixed: usize,
    pub pull: &'a Pull<T>,
    /// Where the update starts.
    pub start: &'a Factor<T>,
    /// The last accepted value, from which the result is extrapolated by `beta`.
    pub accepted: &'a Factor<T>,
    pub beta: f64,
    /// See [`Momentum::revival`](crate::momentum::Momentum::revival).
    pub revival: f64,
    /// Multiplicative updates need a positive extrapolation, and use it only as their own start.
    pub is_multiplicative: bool,
}

pub(crate) struct Outcome<T> {
    /// Only the totals that the iteration goes on to use are filled.
    pub next: Summed<T>,
    pub ahead: Summed<T>,
    /// For `W`, the part of the loss that depends on it: at `next`, or under the KL loss at `start`.
    pub loss: f64,
}

impl<T: Float> Step<'_, T> {
    pub fn run(&self, pool: &mut Pool<T>, watch: &Watch<'_>) -> Outcome<T> {
        let (lines, rank, size) = (self.start.lines, self.start.width, self.start.size());
        let (mut next, mut ahead) =
            (pool.take(lines, rank), (self.beta > 0.0).then(|| pool.take(lines, rank)));
        let sweeper = match (self.update, &self.pull.moments) {
            (Update::Hals(..), Moments::Shared(gram)) => {
                Some(Sweeper::new(gram.as_ref(), self.penalty, self.fixed))
            }
            _ => None,
        };
        let effort =
            if let Update::General(_) = self.update { 4 * rank + 256 } else { 4 * rank + 32 };
        let step = panels_per_task(next.panels(), effort * size);
        let mut aheads = ahead.iter_mut().flat_map(|ahead| ahead.values.chunks_mut(step * size));
        let tasks =
            next.values.chunks_mut(step * size).enumerate().map(|task| (task, aheads.next()));
        let blank = || Totals::new(rank, self.loss);
        let Ok(sums) = pass::run(watch, tasks, Vec::new, |scratch, ((task, next), mut ahead)| {
            let (mut of_next, mut of_ahead, mut loss) = (blank(), blank(), 0.0);
            for (run, next) in next.chunks_mut(RUN * size).enumerate() {
                let first = task * step + run * RUN;
                self.update(first, next, sweeper.as_ref(), scratch, watch);
                if self.side == Side::W {
                    loss += next
                        .chunks(size)
                        .zip(first..)
                        .map(|(next, at)| self.loss(at, next, scratch))
                        .sum::<f64>();
                }
                if self.side == Side::W || ahead.is_none() || self.is_multiplicative {
                    of_next.count(next, (self.penalty, self.fixed));
                }
                if let Some(ahead) = &mut ahead {
                    let ahead = &mut ahead[run * RUN * size..][..next.len()];
                    self.extrapolate(self.accepted.from(first), next, ahead);
                    if !self.is_multiplicative || !self.penalty.is_zero() {
                        of_ahead.count(ahead, (self.penalty, self.fixed));
                    }
                }
            }
            Ok::<_, Infallible>((of_next, of_ahead, loss))
        });
        let merge = |a: (Totals, Totals, f64), b: (Totals, Totals, f64)| {
            (a.0.merge(b.0), a.1.merge(b.1), a.2 + b.2)
        };
        let (of_next, of_ahead, mut loss) = sums.into_iter().fold((blank(), blank(), 0.0), merge);
        if let (Side::W, Loss::Frobenius, Moments::Shared(gram)) =
            (self.side, self.loss, &self.pull.moments)
        {
            let own = of_next.moments();
            loss += 0.5 * (0..rank).map(|k| gram.col(k).transpose() * own.col(k)).sum::<f64>();
        }
        let next = Summed { factor: pool.share(next), totals: of_next };
        let ahead = ahead.map(|ahead| Summed { factor: pool.share(ahead), totals: of_ahead });
        Outcome { ahead: ahead.unwrap_or_else(|| next.clone()), next, loss }
    }

    /// Fills `next`, the panels from `first` on.
    fn update(
        &self,
        first: usize,
        next: &mut [T],
        sweeper: Option<&Sweeper<T>>,
        scratch: &mut Vec<T>,
        watch: &Watch<'_>,
    ) {
        let (size, moments) = (self.start.size(), &self.pull.moments);
        if let Update::To(result) = self.update {
            return next.copy_from_slice(&result.from(first)[..next.len()]);
        } else if let Update::General(solver) = self.update {
            return self.solve(solver, first, next, scratch, watch);
        }
        for (own, panel) in next.chunks_mut(size).zip(first..) {
            let (start, products) = (self.start.panel(panel), self.pull.products.panel(panel));
            own.copy_from_slice(start);
            match (self.update, sweeper) {
                (Update::Hals(sweeps, keeps_zeros), Some(sweeper)) => {
                    dispatch(Sweep {
                        sweeper,
                        products,
                        own,
                        sweeps,
                        pattern: keeps_zeros.then_some(start),
                    });
                }
                (Update::Hals(sweeps, keeps_zeros), None) => {
                    let (problem, pattern) = (
                        (moments.of_panel(panel, scratch), products),
                        keeps_zeros.then_some(start),
                    );
                    vectorized(
                        #[inline(always)]
                        || {
                            for _ in 0..sweeps {
                                sweep_lanes(problem, own, self.penalty, self.fixed, pattern);
                            }
                        },
                    );
                }
                _ => {
                    let (free, sums) = (self.fixed * LANES.., moments.of_panel(panel, scratch));
                    self.multiply(&mut own[free.clone()], &products[free.clone()], &sums[free]);
                    let used = self.start.lines - panel * LANES;
                    own.chunks_mut(LANES).for_each(|run| run[used.min(LANES)..].fill(T::ZERO));
                }
            }
        }
    }

    /// Minimises Lee and Seung's majorant of the KL loss, with the penalty.
    fn multiply(&self, own: &mut [T], products: &[T], sums: &[T]) {
        let [l1, l2, floor, revival, tiny, half] =
            [self.penalty.l1, self.penalty.l2, FLOOR, self.revival, T::TINY, 0.5].map(T::from_f64);
        vectorized(
            #[inline(always)]
            || {
                let (one, mut largest) = (T::from_f64(1.0), [T::ZERO; LANES]);
                for (run, sums) in
                    own.as_chunks::<LANES>().0.iter().zip(sums.as_chunks::<LANES>().0)
                {
                    (0..LANES).for_each(|lane| {
                        largest[lane] = largest[lane].at_least(run[lane] * sums[lane])
                    });
                }
                let runs = products.as_chunks::<LANES>().0.iter().zip(sums.as_chunks::<LANES>().0);
                for (own, (products, sums)) in own.as_chunks_mut::<LANES>().0.iter_mut().zip(runs) {
                    for lane in 0..LANES {
                        let (product, mut cost) = (products[lane], sums[lane] + l1);
                        if l2 > T::ZERO {
                            let ridge = l2 * own[lane] * product;
                            cost = half * cost + (half * half * cost * cost + ridge).sqrt();
                        }
                        let inverse = one / cost.at_least(tiny);
                        let ratio = product * inverse;
                        let growth = one - (one + one - ratio).at_least(T::ZERO);
                        let least = (revival * growth * largest[lane] * inverse)
                            .at_least(floor / cost.at_least(one));
                        own[lane] = (own[lane] * ratio).at_least(least);
                    }
                }
            },
        );
    }

    /// Updates some panels as matrices in `f64`: all at once, or line by line if their moments differ.
    fn solve(
        &self,
        solver: Solver,
        first: usize,
        next: &mut [T],
        scratch: &mut Vec<T>,
        watch: &Watch<'_>,
    ) {
        let rank = self.start.width;
        let lines = (next.len() / rank).min(self.start.lines - first * LANES);
        let [mut own, products] =
            [self.start, &*self.pull.products].map(|it| take(it.from(first), (lines, rank), 1.0));
        let mut solve = |gram: &Mat<f64>, first: usize, count: usize| {
            let (products, own) =
                (products.subrows(first, count).transpose(), own.subrows_mut(first, count));
            solver.solve(
                (gram.as_ref(), products),
                own.transpose_mut(),
                (self.penalty, self.fixed),
                watch,
            );
        };
        if let Moments::Shared(gram) = &self.pull.moments {
            solve(gram, 0, lines);
        } else {
            for start in (0..lines).step_by(LANES) {
                let grams = self.pull.moments.of_panel(first + start / LANES, scratch);
                for lane in 0..LANES.min(lines - start) {
                    solve(
                        &Mat::from_fn(rank, rank, |k, l| grams[pair(k, l) * LANES + lane].to_f64()),
                        start + lane,
                        1,
                    );
                }
            }
        }
        next.fill(T::ZERO);
        put(own.as_ref(), 1.0, next);
    }

    /// One panel's share of [`Outcome::loss`], but for what a shared Gram matrix gives at once.
    fn loss(&self, panel: usize, next: &[T], scratch: &mut Vec<T>) -> f64 {
        let (moments, product) = (&self.pull.moments, |a: T, b: T| a * b);
        vectorized(
            #[inline(always)]
            || {
                if self.loss == Loss::Kl {
                    return sum_of(
                        self.start.panel(panel),
                        moments.of_panel(panel, scratch),
                        product,
                    );
                }
                let mut loss = -sum_of(next, self.pull.products.panel(panel), product);
                if let Moments::Lanes { .. } = moments {
                    let grams = moments.of_panel(panel, scratch);
                    for (k, run) in next.chunks(LANES).enumerate() {
                        loss += 0.5 * sum_of(run, &gram_times(grams, next, k), product);
                    }
                }
                loss
            },
        )
    }

    fn extrapolate(&self, accepted: &[T], next: &[T], ahead: &mut [T]) {
        let [beta, tiny, floor] = [self.beta, T::TINY, FLOOR].map(T::from_f64);
        let least = T::from_f64(if self.side == Side::H { 0.0 } else { -T::LARGEST });
        let entries = ahead.iter_mut().zip(next).zip(accepted);
        vectorized(
            #[inline(always)]
            || {
                if !self.is_multiplicative {
                    return entries.for_each(|((out, &new), &old)| {
                        *out = (new + beta * (new - old)).at_least(least)
                    });
                }
                // A falling entry is extrapolated in its reciprocal.
                for ((out, &new), &old) in entries {
                    let change = beta * (new - old);
                    let lower = if new > floor {
                        (new * new / (new - change).at_least(tiny)).at_least(floor)
                    } else {
                        new
                    };
                    *out = if new >= old { new + change } else { lower };
                }
            },
        );
    }
}

/// A factor with its totals.
pub(crate) fn summed<T: Float>(
    factor: Factor<T>,
    loss: Loss,
    penalty: (Penalty, usize),
) -> Summed<T> {
    Summed { totals: Totals::of(&factor, loss, penalty), factor: Arc::new(factor) }
}
