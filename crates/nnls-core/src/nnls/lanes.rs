//! Block principal pivoting for few atoms, with one column in each SIMD lane.
//!
//! Every lane has its own support, yet all run the same instructions: an `LDLᵀ` factorization in
//! which an atom outside the support gets an inverse pivot of zero, and so takes no part. There is
//! no table of supports to build and no branch to mispredict.

use super::active_set::Attempt;
use super::{gram_noise, is_far};
use crate::Sum;
use crate::batch::{Atoms, Batch, Limits, TRUSTED_SHARE};
use crate::kernel::{Isa, Kernel, Mask, Panel, Vector, dispatch};

/// The most atoms. An odd number keeps the rows of the factor in different cache sets.
const CAPACITY: usize = 33;
/// Up to this many atoms, the loops are unrolled and the factor stays in registers.
const UNROLLED: usize = 8;
/// Bounds the trace of the inverse Gram matrix, so that coefficients keep eight digits at worst.
const MOST_INFLATION: f64 = 1e8;
/// Full exchanges settle most columns, but may cycle. Later rounds drop first and add one by one.
const BOLD_ROUNDS: usize = 3;
/// The rounding in the sum's multiplier grows with the ratio of the atoms' norms.
const LEAST_SHARE: f64 = 1.0 / 1024.0;

/// An atom's place in one column: 0 at its lower bound, or one of these.
const PASSIVE: f64 = 1.0;
const AT_UPPER: f64 = -1.0;

/// A dictionary on which every support is well conditioned.
#[derive(Debug)]
pub(super) struct Lanes {
    /// The Gram matrix. Under `sum = 1` the outer product of the shares is added: that changes no
    /// answer, and makes the matrix definite whenever the constrained problem is regular.
    gram: Vec<f64>,
    /// The diagonal of its inverse.
    inflation: Vec<f64>,
}

#[derive(Default)]
pub(super) struct Workspace {
    /// Each atom's place in each column, then `|b|`, then `|b| + |x|₁` or -1 while unsolved.
    state: Panel,
    /// The first columns of the vectors that are not finished.
    pending: Vec<usize>,
}

impl Lanes {
    /// Whether this beats the active set, which skips unused atoms and has no idle lanes.
    pub fn is_fastest(atoms: usize, columns: usize) -> bool {
        atoms <= 24 && columns >= 4
    }

    pub fn new(atoms: &Atoms, gram: &Panel) -> Option<Self> {
        let (count, sum) = (atoms.len(), atoms.settings().sum);
        let shares = &atoms.shares()[..count];
        if count > CAPACITY || sum != Sum::Free && shares.iter().any(|&share| share < LEAST_SHARE) {
            return None;
        }
        let shift = f64::from(sum == Sum::One);
        let entry =
            |at| gram.col(at / count)[at % count] + shift * shares[at / count] * shares[at % count];
        let gram: Vec<f64> = (0..count * count).map(entry).collect();
        let inflation = inverse_diagonal(gram.clone(), count)?;
        (inflation.iter().sum::<f64>() <= MOST_INFLATION).then_some(Self { gram, inflation })
    }

    /// Solves the batch. Columns that do not settle go to `open`, with a guess at their support.
    pub fn solve(
        &self,
        atoms: &Atoms,
        batch: &mut Batch<'_>,
        workspace: &mut Workspace,
        open: &mut Vec<usize>,
        near: &mut Vec<Attempt>,
    ) {
        let (columns, count) = (batch.tile.shape().1, atoms.len());
        workspace.state.reshape(columns, count + 2);
        let places = &mut workspace.state.values_mut()[..batch.solution.x.values().len()];
        if batch.warm {
            places.copy_from_slice(batch.solution.x.values())
        } else {
            places.fill(PASSIVE)
        }
        let plain = batch.limits.sum == Sum::Free
            && !(batch.limits.boxed || batch.limits.has_linear || atoms.settings().l2 > 0.0);
        macro_rules! by_size {
            ($($size:literal)*) => {
                match (count, plain) {
                    $(($size, true) => dispatch(Rounds::<$size, true> { lanes: self, atoms, batch, workspace }),
                      ($size, false) => dispatch(Rounds::<$size, false> { lanes: self, atoms, batch, workspace }),)*
                    _ => dispatch(Rounds::<CAPACITY, false> { lanes: self, atoms, batch, workspace }),
                }
            };
        }
        by_size!(2 3 4 5 6 7 8);

        let masses = workspace.state.col(count + 1);
        let doubt = gram_noise(atoms.shape().0).powi(2) * self.inflation.iter().sum::<f64>();
        for &first in &workspace.pending {
            for column in first..columns.min(first + crate::kernel::LANES) {
                let mass = masses[column];
                if mass < 0.0 {
                    for atom in 0..count {
                        batch.solution.x.col_mut(atom)[column] =
                            workspace.state.col(atom)[column].max(0.0);
                    }
                    open.push(column);
                } else if !is_far(batch.solution.error[column], mass) {
                    near.push(Attempt { column, mass, doubt: doubt * mass * mass });
                }
            }
        }
    }
}

/// By Gauss-Jordan sweeps; `None` unless the matrix is positive definite.
fn inverse_diagonal(mut matrix: Vec<f64>, size: usize) -> Option<Vec<f64>> {
    let mut swept = vec![0.0; size];
    for k in 0..size {
        let pivot = Some(matrix[k * size + k]).filter(|&pivot| pivot * MOST_INFLATION > 1.0)?;
        matrix[k * size + k] = 1.0;
        swept.iter_mut().zip(&matrix[k * size..]).for_each(|(swept, value)| *swept = value / pivot);
        for (i, row) in matrix.chunks_exact_mut(size).enumerate() {
            if i == k {
                row.copy_from_slice(&swept);
            } else {
                let factor = std::mem::take(&mut row[k]);
                row.iter_mut().zip(&swept).for_each(|(value, swept)| *value -= factor * swept);
            }
        }
    }
    Some((0..size).map(|k| matrix[k * size + k]).collect())
}

/// Pivots until every column is solved or the rounds are used up, and leaves in `pending` the runs
/// of [`LANES`](crate::kernel::LANES) columns that need a closer look.
///
/// `N` is the number of atoms, or [`CAPACITY`] for any number. `PLAIN` rules out all but `x >= 0`.
struct Rounds<'a, 'b, const N: usize, const PLAIN: bool> {
    lanes: &'a Lanes,
    atoms: &'a Atoms,
    batch: &'a mut Batch<'b>,
    workspace: &'a mut Workspace,
}

impl<const N: usize, const PLAIN: bool> Kernel for Rounds<'_, '_, N, PLAIN> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { lanes, atoms, batch, workspace: Workspace { state, pending } } = self;
        let count = if N <= UNROLLED { N } else { atoms.len().min(N) };
        let (columns, stride) = (state.nrows(), state.stride());
        for at in (0..stride).step_by(S::WIDTH) {
            isa.load(batch.products.energy(), at).sqrt().store(state.col_mut(count), at);
        }
        state.col_mut(count + 1).fill(-1.0);
        let mut step = Step::<S, N, PLAIN> {
            isa,
            count,
            gram: &lanes.gram[..count * count],
            inflation: &lanes.inflation[..count],
            atoms,
            limits: batch.limits,
            noise: gram_noise(atoms.shape().0),
            stride,
            products: &batch.products.table().values()[..(count + 1) * stride],
            state: &mut state.values_mut()[..(count + 2) * stride],
            x: &mut batch.solution.x.values_mut()[..count * stride],
            error: &mut batch.solution.error[..stride],
        };
        let mut factor = [[isa.splat(0.0); N]; N];
        pending.clear();
        pending.extend((0..columns).step_by(S::WIDTH));
        let rounds = batch.watch.budget().max_iterations.unwrap_or(usize::MAX).min(6 + count);
        // One round for all vectors before the next: their chains of divisions then overlap.
        for round in 0..rounds {
            let mut kept = 0;
            for index in 0..pending.len() {
                let at = pending[index];
                let unsolved = step.pivot(&mut factor, at, round, round == 0 && !batch.warm);
                pending[kept] = at;
                kept += usize::from(unsolved.first() < S::WIDTH.min(columns - at));
            }
            pending.truncate(kept);
        }
        pending.clear();
        for at in (0..columns).step_by(S::WIDTH) {
            let mass = isa.load(step.state, (count + 1) * stride + at);
            let far = (isa.splat(TRUSTED_SHARE) * mass * mass).le(isa.load(step.error, at));
            let run = at / crate::kernel::LANES * crate::kernel::LANES;
            if (!far | mass.lt(isa.splat(0.0))).any() && pending.last() != Some(&run) {
                pending.push(run);
            }
        }
    }
}

struct Step<'a, S: Isa, const N: usize, const PLAIN: bool> {
    isa: S,
    count: usize,
    gram: &'a [f64],
    inflation: &'a [f64],
    atoms: &'a Atoms,
    limits: &'a Limits,
    noise: f64,
    stride: usize,
    products: &'a [f64],
    state: &'a mut [f64],
    x: &'a mut [f64],
    error: &'a mut [f64],
}

/// The least-squares point of each lane's support.
struct Point<S: Isa, const N: usize> {
    x: [Vector<S>; N],
    /// The multiplier of the sum constraint.
    multiplier: Vector<S>,
    /// Lanes where rounding has spoilt the sum.
    failed: Mask<S>,
}

impl<S: Isa, const N: usize, const PLAIN: bool> Step<'_, S, N, PLAIN> {
    #[inline(always)]
    fn count(&self) -> usize {
        if N <= UNROLLED { N } else { self.count.min(N) }
    }

    #[inline(always)]
    fn gram(&self, i: usize, j: usize) -> Vector<S> {
        self.isa.splat(self.gram[i * self.count() + j])
    }

    /// One round for the columns from `at` on. Returns the lanes that are not optimal.
    #[inline(always)]
    fn pivot(
        &mut self,
        factor: &mut [[Vector<S>; N]; N],
        at: usize,
        round: usize,
        full: bool,
    ) -> Mask<S> {
        let (isa, count, stride) = (self.isa, self.count(), self.stride);
        let (zero, boxed) = (isa.splat(0.0), !PLAIN && self.limits.boxed);
        let (mut place, mut c) = ([zero; N], [zero; N]);
        for i in 0..count {
            place[i] = isa.load(self.state, i * stride + at);
            c[i] = isa.load(self.products, i * stride + at);
        }
        let Point { x, multiplier, failed } = self.solve(factor, &place, &c);

        let mut y = [zero; N];
        let mut mass = isa.load(self.state, count * stride + at);
        let mut error = isa.load(self.products, count * stride + at);
        for i in 0..count {
            y[i] = -c[i];
            for j in 0..count {
                y[i] = y[i].add_product(self.gram(i, j), x[j]);
            }
            mass = mass + x[i].abs();
            error = error.add_product(x[i], y[i] - c[i]);
            if !PLAIN {
                error = error.sub_product(isa.splat(self.atoms.ridge()[i]) * x[i], x[i]);
                let share = isa.splat(self.atoms.shares()[i]);
                y[i] = (y[i] + isa.splat(self.limits.linear()[i])).sub_product(multiplier, share);
            }
            x[i].store(self.x, i * stride + at);
        }
        if !PLAIN && self.limits.sum == Sum::One {
            error = error - isa.splat(self.limits.total.powi(2));
        }
        error.store(self.error, at);

        let noise = mass * isa.splat(self.noise);
        let (mut infeasible, mut steepest) = (zero.lt(zero), noise);
        for i in 0..count {
            let passive = zero.lt(place[i]);
            // On the full support, a coefficient within its own rounding error is a zero.
            let mut floor = if full { noise * isa.splat(self.inflation[i]) } else { zero };
            let mut pull = -y[i];
            if boxed {
                floor = floor + isa.splat(self.limits.lower()[i]);
                pull = place[i].lt(zero).select(y[i], pull);
                let above = passive & isa.splat(self.limits.upper()[i]).lt(x[i]);
                place[i] = above.select(isa.splat(AT_UPPER), place[i]);
                infeasible = infeasible | above;
            }
            let below = zero.lt(place[i]) & x[i].lt(floor);
            place[i] = below.select(zero, place[i]);
            infeasible = infeasible | below;
            y[i] = passive.select(zero, pull);
            steepest = steepest.max(y[i]);
        }
        let least = if round < BOLD_ROUNDS {
            zero
        } else {
            infeasible.select(isa.splat(f64::INFINITY), steepest)
        };
        for i in 0..count {
            let enters = noise.lt(y[i]) & least.le(y[i]);
            enters.select(isa.splat(PASSIVE), place[i]).store(self.state, i * stride + at);
        }
        let unsolved = infeasible | noise.lt(steepest) | failed;
        unsolved.select(isa.splat(-1.0), mass).store(self.state, (count + 1) * stride + at);
        unsolved
    }

    #[inline(always)]
    fn solve(
        &self,
        factor: &mut [[Vector<S>; N]; N],
        place: &[Vector<S>; N],
        c: &[Vector<S>; N],
    ) -> Point<S, N> {
        let (isa, count, limits) = (self.isa, self.count(), self.limits);
        let (zero, one) = (isa.splat(0.0), isa.splat(1.0));
        let (boxed, summed) = (!PLAIN && limits.boxed, !PLAIN && limits.sum != Sum::Free);
        let mut x = [zero; N];
        let mut room = isa.splat(limits.total);
        if boxed {
            for i in 0..count {
                let bound = place[i]
                    .lt(zero)
                    .select(isa.splat(limits.upper()[i]), isa.splat(limits.lower()[i]));
                x[i] = zero.lt(place[i]).select(zero, bound);
                room = room.sub_product(isa.splat(self.atoms.shares()[i]), x[i]);
            }
        }
        // Atoms that no lane uses are left out, which pays only where the loops are not unrolled.
        let (mut live, mut size) = ([0; N], 0);
        for i in 0..count {
            live[size] = i;
            size += usize::from(N <= UNROLLED || zero.lt(place[i]).any());
        }

        // Row j of L lies left of the diagonal of `factor`, and 1 / D on it. `f` and `h` are the
        // right-hand side and the shares after forward substitution.
        let (mut f, mut h, mut row) = ([zero; N], [zero; N], [zero; N]);
        for j in 0..size {
            let atom = live[j];
            f[j] = if PLAIN { c[atom] } else { c[atom] - isa.splat(limits.linear()[atom]) };
            if boxed {
                for k in 0..count {
                    f[j] = f[j].sub_product(self.gram(atom, k), x[k]);
                }
            }
            for k in 0..j {
                row[k] = self.gram(atom, live[k]);
                for l in 0..k {
                    row[k] = row[k].sub_product(factor[k][l], row[l]);
                }
            }
            let mut pivot = self.gram(atom, atom);
            for k in 0..j {
                factor[j][k] = row[k] * factor[k][k];
                pivot = pivot.sub_product(factor[j][k], row[k]);
                f[j] = f[j].sub_product(factor[j][k], f[k]);
            }
            factor[j][j] = place[atom].max(zero) / pivot;
            if summed {
                h[j] = isa.splat(self.atoms.shares()[atom]);
                for k in 0..j {
                    h[j] = h[j].sub_product(factor[j][k], h[k]);
                }
            }
        }

        let mut multiplier = zero;
        if summed {
            let mut curvature = zero;
            for j in 0..size {
                room = room.sub_product(h[j] * factor[j][j], f[j]);
                curvature = curvature.add_product(h[j] * factor[j][j], h[j]);
            }
            multiplier = room / curvature;
            if limits.sum == Sum::AtMostOne {
                multiplier = room.lt(zero).select(multiplier, zero);
            }
        }
        for j in 0..size {
            f[j] = if summed { f[j].add_product(multiplier, h[j]) } else { f[j] } * factor[j][j];
        }
        for j in (0..size).rev() {
            for k in 0..j {
                f[k] = f[k].sub_product(factor[j][k], f[j]);
            }
            x[live[j]] = x[live[j]] + f[j];
        }

        let mut failed = zero.lt(zero);
        if summed {
            let (total, mut sum) = (isa.splat(limits.total), zero);
            for i in 0..count {
                sum = sum.add_product(isa.splat(self.atoms.shares()[i]), x[i]);
            }
            let slack = if limits.sum == Sum::One { failed } else { zero.le(multiplier) };
            let tolerance = isa.splat(if boxed { 1e-14 } else { 1e-11 });
            failed = !(slack | (sum - total).abs().le(tolerance * total));
            if !boxed {
                let correction = slack.select(one, total / sum);
                for i in 0..count {
                    x[i] = x[i] * correction;
                }
            }
        }
        if boxed {
            // Every atom may be at a bound, and after a warm start even at an infinite one.
            failed = failed | !multiplier.abs().lt(isa.splat(1e120));
            for i in 0..count {
                failed = failed | !x[i].abs().lt(isa.splat(1e120));
            }
        }
        Point { x, multiplier, failed }
    }
}
