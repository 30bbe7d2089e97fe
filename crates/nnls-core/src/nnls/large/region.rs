//! The feasible set of a large problem: a box, perhaps cut by a fixed sum.

use super::operator::dot;
use crate::batch::{Atoms, Limits};

/// Far more than the root of a piecewise linear function takes, even by bisection alone.
const MOST_TRIALS: usize = 2200;

#[derive(Clone, Copy)]
pub(super) struct Region<'a> {
    pub lower: &'a [f64],
    pub upper: &'a [f64],
    /// The shares and their total, while the sum is fixed.
    pub sum: Option<(&'a [f64], f64)>,
}

impl<'a> Region<'a> {
    pub fn new(atoms: &'a Atoms, limits: &'a Limits, summed: bool) -> Self {
        let count = atoms.len();
        let sum = summed.then_some((&atoms.shares()[..count], limits.total));
        Self { lower: &limits.lower()[..count], upper: &limits.upper()[..count], sum }
    }

    /// By how much the sum of `x` exceeds the fixed one.
    pub fn excess(self, x: &[f64]) -> f64 {
        self.sum.map_or(0.0, |(shares, total)| dot(shares, x) - total)
    }

    /// Moves `x` to the nearest feasible point, and returns the multiple of the shares taken off.
    pub fn project(self, x: &mut [f64]) -> f64 {
        let shift = self.shift(x);
        self.apply(x, shift);
        // A large shift leaves its own rounding in the sum.
        self.mend(x);
        shift
    }

    /// Restores the sum by moving only the atoms that are inside their bounds, as far as they can.
    pub fn mend(self, x: &mut [f64]) {
        if self.sum.is_some() {
            let (lower, upper) = self.pinned(x, |j| self.is_free(x, j));
            let face = Region { lower: &lower, upper: &upper, sum: self.sum };
            face.apply(x, face.shift(x));
        }
    }

    pub fn is_free(self, x: &[f64], atom: usize) -> bool {
        self.lower[atom] < x[atom] && x[atom] < self.upper[atom]
    }

    /// Bounds that hold every atom at `x`, but for those that `move_on`.
    pub fn pinned(self, x: &[f64], move_on: impl Fn(usize) -> bool) -> (Vec<f64>, Vec<f64>) {
        let pin = |bounds: &[f64]| {
            Vec::from_iter((0..x.len()).map(|j| if move_on(j) { bounds[j] } else { x[j] }))
        };
        (pin(self.lower), pin(self.upper))
    }

    /// Whether the sum of `x` is right to within its rounding.
    pub fn sums_up(self, x: &[f64]) -> bool {
        let terms =
            |shares: &[f64]| x.iter().zip(shares).map(|(x, share)| x.abs() * share).sum::<f64>();
        self.sum
            .is_none_or(|(shares, _)| self.excess(x).abs() <= 64.0 * f64::EPSILON * terms(shares))
    }

    /// Projects `-y` on the directions that are feasible at `x`, and takes the sum's multiplier
    /// out of `y`. The result is zero exactly at an optimum.
    pub fn steepest(self, x: &[f64], y: &mut [f64]) -> Vec<f64> {
        let cone = |bounds: &[f64], open: f64| {
            Vec::from_iter(
                x.iter().zip(bounds).map(|(x, bound)| if x == bound { 0.0 } else { open }),
            )
        };
        let (lower, upper) = (cone(self.lower, f64::NEG_INFINITY), cone(self.upper, f64::INFINITY));
        let mut direction: Vec<f64> = y.iter().map(|y| -y).collect();
        let cone =
            Region { lower: &lower, upper: &upper, sum: self.sum.map(|(shares, _)| (shares, 0.0)) };
        let shift = cone.project(&mut direction);
        if let Some((shares, _)) = self.sum {
            y.iter_mut().zip(shares).for_each(|(y, share)| *y += shift * share);
        }
        direction
    }

    fn apply(self, x: &mut [f64], shift: f64) {
        for (j, x) in x.iter_mut().enumerate() {
            *x = (*x - self.sum.map_or(0.0, |(shares, _)| shift * shares[j]))
                .max(self.lower[j])
                .min(self.upper[j]);
        }
    }

    /// The root of the falling, piecewise linear excess, by Newton's method inside a bracket.
    fn shift(self, x: &[f64]) -> f64 {
        let Some((shares, total)) = self.sum else { return 0.0 };
        let (mut shift, mut low, mut high) = (0.0_f64, f64::NEG_INFINITY, f64::INFINITY);
        for _ in 0..MOST_TRIALS {
            let (mut excess, mut size, mut slope) = (-total, total, 0.0);
            // The nearest shifts below and above at which a held atom comes free.
            let (mut below, mut above) = (f64::NEG_INFINITY, f64::INFINITY);
            for (j, &share) in shares.iter().enumerate() {
                let (moved, lower, upper) = (x[j] - shift * share, self.lower[j], self.upper[j]);
                let term = share * moved.max(lower).min(upper);
                (excess, size) = (excess + term, size + term.abs());
                if lower == upper {
                } else if moved < lower {
                    below = below.max((x[j] - lower) / share);
                } else if moved > upper {
                    above = above.min((x[j] - upper) / share);
                } else {
                    slope += share * share;
                }
            }
            if excess.abs() <= 4.0 * f64::EPSILON * size {
                break;
            }
            *if excess > 0.0 { &mut low } else { &mut high } = shift;
            let kink = if excess > 0.0 { above } else { below };
            let guess = if slope > 0.0 {
                shift + excess / slope
            } else {
                kink + excess + excess.signum() * kink.abs() * 1e-15
            };
            let next = if low < guess && guess < high { guess } else { low.midpoint(high) };
            if !(low < next && next < high) {
                break;
            }
            shift = next;
        }
        shift
    }
}
