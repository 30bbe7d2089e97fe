//! The rounds of exchanges, over all the vectors of a batch.

use super::point::{Point, Problem, unrolled};
use super::{AT_UPPER, Lanes, PASSIVE, UNROLLED, Workspace};
use crate::Sum;
use crate::batch::{Atoms, Batch, TRUSTED_SHARE};
use crate::kernel::{Isa, Kernel, LANES, Mask, Panel, Vector};
use crate::nnls::gram_noise;

/// Full exchanges settle most columns, but may cycle. Later rounds drop first and add one by one.
const BOLD_ROUNDS: usize = 4;

/// Pivots until every column is solved or the rounds are used up, and leaves in `pending` the runs
/// of [`LANES`] columns that need a closer look. See [`Problem`] for `N` and `PLAIN`.
pub(super) struct Rounds<'a, 'b, const N: usize, const PLAIN: bool> {
    pub lanes: &'a Lanes,
    pub atoms: &'a Atoms,
    pub batch: &'a mut Batch<'b>,
    pub workspace: &'a mut Workspace,
}

impl<const N: usize, const PLAIN: bool> Kernel for Rounds<'_, '_, N, PLAIN> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { lanes, atoms, batch, workspace: Workspace { state, pending } } = self;
        let problem = Problem::<S, N, PLAIN>::new(isa, lanes, atoms, batch.limits);
        let (count, columns) = (problem.count(), state.nrows());
        let noise = isa.splat(gram_noise(atoms.shape().0));
        let mut point = Point::new(isa);
        pending.clear();
        pending.extend((0..columns).step_by(S::WIDTH));
        for &at in pending.iter() {
            let (products, mut state) = (
                batch.products.table().slab(isa, at, count + 1),
                state.slab_mut(isa, at, count + 2),
            );
            let norm = products.get(count).sqrt();
            if batch.warm {
                let guess = batch.solution.x.slab(isa, at, count);
                for i in 0..count {
                    point.place[i] = guess.get(i);
                }
            } else {
                for i in 0..count {
                    point.c[i] = products.get(i);
                }
                guess(&problem, &lanes.inverse[..count * count], &mut point, norm, noise);
            }
            for i in 0..count {
                state.set(i, point.place[i]);
            }
            state.set(count, norm);
            state.set(count + 1, isa.splat(-1.0));
        }

        // One round for all vectors before the next: their chains of divisions then overlap.
        for round in 0..batch.watch.budget().max_iterations.unwrap_or(usize::MAX).min(6 + count) {
            let mut kept = 0;
            for index in 0..pending.len() {
                let at = pending[index];
                let unsolved =
                    pivot(&problem, &mut point, batch, state, at, noise, round < BOLD_ROUNDS);
                pending[kept] = at;
                kept += usize::from(unsolved.first() < S::WIDTH.min(columns - at));
            }
            pending.truncate(kept);
        }

        pending.clear();
        for at in (0..columns).step_by(S::WIDTH) {
            let (mass, run) = (isa.load(state.col(count + 1), at), at / LANES * LANES);
            let far =
                (isa.splat(TRUSTED_SHARE) * mass * mass).le(isa.load(&batch.solution.error, at));
            if (!far | mass.lt(isa.splat(0.0))).any() && pending.last() != Some(&run) {
                pending.push(run);
            }
        }
    }
}

/// Sets the places from the solution on all atoms, for which the lanes share one inverse.
#[inline(always)]
fn guess<S: Isa, const N: usize, const PLAIN: bool>(
    problem: &Problem<S, N, PLAIN>,
    inverse: &[f64],
    point: &mut Point<S, N>,
    norm: Vector<S>,
    noise: Vector<S>,
) {
    let (isa, count, zero) = (problem.isa, problem.count(), problem.isa.splat(0.0));
    let summed = problem.sum() != Sum::Free;
    let (mut room, mut curvature, mut mass) = (isa.splat(problem.total), zero, norm);
    for i in 0..count {
        let (mut x, mut per_multiplier) = (zero, 0.0);
        for j in 0..count {
            let target = if PLAIN { point.c[j] } else { point.c[j] - isa.splat(problem.linear[j]) };
            x = x.add_product(isa.splat(inverse[i * count + j]), target);
            per_multiplier += inverse[i * count + j] * problem.shares[j];
        }
        (point.x[i], point.y[i], mass) = (x, isa.splat(per_multiplier), mass + x.abs());
        room = room.sub_product(isa.splat(problem.shares[i]), x);
        curvature = curvature.add_product(isa.splat(problem.shares[i]), point.y[i]);
    }
    let multiplier = if summed { problem.multiplier(room, curvature) } else { zero };
    for i in 0..count {
        let x = if summed { point.x[i].add_product(multiplier, point.y[i]) } else { point.x[i] };
        // A coefficient within its own rounding error of zero is a zero.
        let floor = isa
            .splat(problem.lower[i])
            .add_product(noise * mass, isa.splat(inverse[i * count + i]));
        point.place[i] = x.lt(floor).select(zero, isa.splat(PASSIVE));
        if problem.is_boxed() {
            point.place[i] =
                isa.splat(problem.upper[i]).lt(x).select(isa.splat(AT_UPPER), point.place[i]);
        }
    }
}

/// One round for the columns from `at` on. Returns the lanes that are not optimal.
#[inline(always)]
fn pivot<S: Isa, const N: usize, const PLAIN: bool>(
    problem: &Problem<S, N, PLAIN>,
    point: &mut Point<S, N>,
    batch: &mut Batch<'_>,
    state: &mut Panel,
    at: usize,
    noise: Vector<S>,
    is_bold: bool,
) -> Mask<S> {
    let (isa, count, zero) = (problem.isa, problem.count(), problem.isa.splat(0.0));
    let products = batch.products.table().slab(isa, at, count + 1);
    let (mut state, mut out) =
        (state.slab_mut(isa, at, count + 2), batch.solution.x.slab_mut(isa, at, count));
    for i in 0..count {
        (point.place[i], point.c[i]) = (state.get(i), products.get(i));
    }
    let (multiplier, failed) = problem.solve(point);

    let (mut mass, mut error) = (state.get(count), products.get(count));
    unrolled!(for i in 0..count => {
        let (x, mut y) = (point.x[i], -point.c[i]);
        for j in 0..count {
            y = y.add_product(isa.splat(problem.gram[i][j]), point.x[j]);
        }
        mass = mass + x.abs();
        error = error.add_product(x, y - point.c[i]);
        if !PLAIN {
            error = error.sub_product(isa.splat(problem.ridge[i]) * x, x);
            y = (y + isa.splat(problem.linear[i])).sub_product(multiplier, isa.splat(problem.shares[i]));
        }
        point.y[i] = y;
        out.set(i, x);
    });
    if problem.sum() == Sum::One {
        error = error - isa.splat(problem.total.powi(2));
    }
    error.store(&mut batch.solution.error, at);

    // From here on `y` is how hard an atom at a bound pulls away from it.
    let noise = noise * mass;
    let (mut infeasible, mut steepest) = (zero.lt(zero), noise);
    for i in 0..count {
        let (mut place, mut pull) = (point.place[i], -point.y[i]);
        let passive = zero.lt(place);
        let below = passive & point.x[i].lt(if PLAIN { zero } else { isa.splat(problem.lower[i]) });
        if problem.is_boxed() {
            let above = passive & isa.splat(problem.upper[i]).lt(point.x[i]);
            pull = place.lt(zero).select(point.y[i], pull);
            place = above.select(isa.splat(AT_UPPER), place);
            infeasible = infeasible | above;
        }
        infeasible = infeasible | below;
        (point.place[i], point.y[i]) = (below.select(zero, place), passive.select(zero, pull));
        steepest = steepest.max(point.y[i]);
    }
    let least = if is_bold { zero } else { infeasible.select(isa.splat(f64::INFINITY), steepest) };
    for i in 0..count {
        let enters = noise.lt(point.y[i]) & least.le(point.y[i]);
        state.set(i, enters.select(isa.splat(PASSIVE), point.place[i]));
    }
    let unsolved = infeasible | noise.lt(steepest) | failed;
    state.set(count + 1, unsolved.select(isa.splat(-1.0), mass));
    unsolved
}
