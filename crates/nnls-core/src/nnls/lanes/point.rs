//! The least-squares point of each lane's support.

use super::{EXACT, Lanes, UNROLLED};
use crate::Sum;
use crate::batch::{Atoms, Limits};
use crate::kernel::{Isa, Mask, Vector};

/// Runs the body for `$index` in `0..$end`, written out if `N` allows. The loops inside then have
/// fixed lengths, and the compiler unrolls them too.
macro_rules! unrolled {
    (for $index:ident in 0..$end:expr => $body:expr) => {
        if const { N <= UNROLLED } {
            unrolled!(@each $index, $end, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        } else {
            for $index in 0..$end {
                $body;
            }
        }
    };
    (@each $index:ident, $end:expr, $body:expr, $($value:literal)*) => {$(
        if const { $value < N } && $value < $end {
            let $index = $value;
            $body;
        }
    )*};
}
pub(super) use unrolled;

/// The problem, in arrays whose lengths the compiler knows.
///
/// `N` is the number of atoms if that is at most [`EXACT`], and otherwise a bound on it. `PLAIN`
/// rules out everything but `x >= 0`.
pub(super) struct Problem<S, const N: usize, const PLAIN: bool> {
    pub isa: S,
    count: usize,
    pub gram: [[f64; N]; N],
    pub shares: [f64; N],
    pub ridge: [f64; N],
    pub linear: [f64; N],
    pub lower: [f64; N],
    pub upper: [f64; N],
    pub total: f64,
    sum: Sum,
    boxed: bool,
}

/// Vectors with one entry per atom, kept from one call to the next so as not to clear them.
pub(super) struct Point<S: Isa, const N: usize> {
    pub place: [Vector<S>; N],
    /// `Aᵀb`.
    pub c: [Vector<S>; N],
    pub x: [Vector<S>; N],
    pub y: [Vector<S>; N],
    /// The atoms that some lane uses, which the remaining fields are about.
    pub live: [usize; N],
    pub size: usize,
    /// Row `j` of `L` lies left of the diagonal, and `1 / D` on it.
    factor: [[Vector<S>; N]; N],
    /// The right-hand side and the shares, after forward substitution.
    f: [Vector<S>; N],
    h: [Vector<S>; N],
    row: [Vector<S>; N],
}

impl<S: Isa, const N: usize> Point<S, N> {
    #[inline(always)]
    pub fn new(isa: S) -> Self {
        let zeros = [isa.splat(0.0); N];
        let (place, c, x, y, f, h, row) = (zeros, zeros, zeros, zeros, zeros, zeros, zeros);
        Self { place, c, x, y, live: [0; N], size: 0, factor: [zeros; N], f, h, row }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        if N <= EXACT { N } else { self.size.min(N) }
    }

    #[inline(always)]
    pub fn atom(&self, position: usize) -> usize {
        if N <= EXACT { position } else { self.live[position].min(N - 1) }
    }
}

impl<S: Isa, const N: usize, const PLAIN: bool> Problem<S, N, PLAIN> {
    #[inline(always)]
    pub fn new(isa: S, lanes: &Lanes, atoms: &Atoms, limits: &Limits) -> Self {
        let count = atoms.len();
        let fixed =
            |values: &[f64]| std::array::from_fn(|i| if i < count { values[i] } else { 0.0 });
        let mut gram = [[0.0; N]; N];
        gram.iter_mut()
            .zip(lanes.gram.chunks_exact(count))
            .for_each(|(row, values)| *row = fixed(values));
        let [shares, ridge, linear, lower, upper] =
            [atoms.shares(), atoms.ridge(), limits.linear(), limits.lower(), limits.upper()]
                .map(fixed);
        let (total, sum, boxed) = (limits.total, limits.sum, limits.boxed);
        Self { isa, count, gram, shares, ridge, linear, lower, upper, total, sum, boxed }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        if N <= EXACT { N } else { self.count.min(N) }
    }

    #[inline(always)]
    pub fn sum(&self) -> Sum {
        if PLAIN { Sum::Free } else { self.sum }
    }

    #[inline(always)]
    pub fn is_boxed(&self) -> bool {
        !PLAIN && self.boxed
    }

    /// The multiplier that closes the `room` left in the sum, where the constraint binds.
    #[inline(always)]
    pub fn multiplier(&self, room: Vector<S>, curvature: Vector<S>) -> Vector<S> {
        let zero = self.isa.splat(0.0);
        if self.sum == Sum::One {
            room / curvature
        } else {
            room.lt(zero).select(room / curvature, zero)
        }
    }

    /// Sets `x` from `place` and `c`. Returns the sum's multiplier, and the lanes that failed.
    #[inline(always)]
    pub fn solve(&self, point: &mut Point<S, N>) -> (Vector<S>, Mask<S>) {
        let (isa, zero, summed) = (self.isa, self.isa.splat(0.0), self.sum() != Sum::Free);
        let mut room = isa.splat(self.total);
        point.size = 0;
        for i in 0..self.count() {
            let passive = zero.lt(point.place[i]);
            point.x[i] = zero;
            if self.is_boxed() {
                let bound = point.place[i]
                    .lt(zero)
                    .select(isa.splat(self.upper[i]), isa.splat(self.lower[i]));
                point.x[i] = passive.select(zero, bound);
                room = room.sub_product(isa.splat(self.shares[i]), point.x[i]);
            }
            if N > EXACT {
                point.live[point.size.min(N - 1)] = i;
                point.size += usize::from(passive.any());
            }
        }
        let size = point.size();
        unrolled!(for j in 0..size => self.eliminate(point, j));

        let mut multiplier = zero;
        if summed {
            let mut curvature = zero;
            for j in 0..size {
                room = room.sub_product(point.h[j] * point.factor[j][j], point.f[j]);
                curvature = curvature.add_product(point.h[j] * point.factor[j][j], point.h[j]);
            }
            multiplier = self.multiplier(room, curvature);
        }
        for j in 0..size {
            let f =
                if summed { point.f[j].add_product(multiplier, point.h[j]) } else { point.f[j] };
            point.f[j] = f * point.factor[j][j];
        }
        unrolled!(for back in 0..N => if N - 1 - back < size {
            self.substitute(point, N - 1 - back);
        });

        let mut failed = if summed { self.settle_sum(point, multiplier) } else { zero.lt(zero) };
        if self.is_boxed() {
            // Every atom may be at a bound, and after a warm start even at an infinite one.
            let mut size = multiplier.abs();
            for i in 0..self.count() {
                size = size + point.x[i].abs();
            }
            failed = failed | !size.lt(isa.splat(1e120));
        }
        (multiplier, failed)
    }

    /// Row `j` of the factorization and of the forward substitutions.
    #[inline(always)]
    fn eliminate(&self, point: &mut Point<S, N>, j: usize) {
        let (isa, atom) = (self.isa, point.atom(j));
        let gram = &self.gram[atom];
        let mut f =
            if PLAIN { point.c[atom] } else { point.c[atom] - isa.splat(self.linear[atom]) };
        if self.is_boxed() {
            for k in 0..self.count() {
                f = f.sub_product(isa.splat(gram[k]), point.x[k]);
            }
        }
        let mut pivot = isa.splat(gram[atom]);
        unrolled!(for k in 0..j => {
            let mut entry = isa.splat(gram[point.atom(k)]);
            for l in 0..k {
                entry = entry.sub_product(point.factor[k][l], point.row[l]);
            }
            let scaled = entry * point.factor[k][k];
            (point.row[k], point.factor[j][k]) = (entry, scaled);
            pivot = pivot.sub_product(scaled, entry);
            f = f.sub_product(scaled, point.f[k]);
        });
        let gate = if PLAIN { point.place[atom] } else { point.place[atom].max(isa.splat(0.0)) };
        (point.factor[j][j], point.f[j]) = (gate / pivot, f);
        if self.sum() != Sum::Free {
            let mut h = isa.splat(self.shares[atom]);
            for k in 0..j {
                h = h.sub_product(point.factor[j][k], point.h[k]);
            }
            point.h[j] = h;
        }
    }

    #[inline(always)]
    fn substitute(&self, point: &mut Point<S, N>, j: usize) {
        let (value, atom) = (point.f[j], point.atom(j));
        for k in 0..j {
            point.f[k] = point.f[k].sub_product(point.factor[j][k], value);
        }
        point.x[atom] = if self.is_boxed() { point.x[atom] + value } else { value };
    }

    /// Rescales away the rounding in a binding sum, and returns the lanes where it is too large.
    #[inline(always)]
    fn settle_sum(&self, point: &mut Point<S, N>, multiplier: Vector<S>) -> Mask<S> {
        let (isa, zero) = (self.isa, self.isa.splat(0.0));
        let (total, mut sum) = (isa.splat(self.total), zero);
        for i in 0..self.count() {
            sum = sum.add_product(isa.splat(self.shares[i]), point.x[i]);
        }
        let slack = if self.sum == Sum::One { zero.lt(zero) } else { zero.le(multiplier) };
        if !self.boxed {
            let correction = slack.select(isa.splat(1.0), total / sum);
            for i in 0..self.count() {
                point.x[i] = point.x[i] * correction;
            }
        }
        let tolerance = isa.splat(if self.boxed { 1e-14 } else { 1e-11 });
        !(slack | (sum - total).abs().le(tolerance * total))
    }
}
