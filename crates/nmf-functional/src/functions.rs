//! The basis functions on `[-1, 1]`: Chebyshev polynomials, or clamped cubic B-splines.

use std::f64::consts::PI;

use faer::Mat;

use crate::Basis;

/// A function's value and first two derivatives.
pub(crate) type Jet = [f64; 3];

#[derive(Clone, Debug)]
pub(crate) enum Functions {
    /// So many polynomials, from degree 0 on.
    Chebyshev(usize),
    Splines {
        knots: Vec<f64>,
        /// Between each two knots, the four splines that are not zero there, in powers of a variable
        /// that runs from -1 to 1.
        pieces: Vec<[[f64; 4]; 4]>,
    },
}

impl Functions {
    /// For `knots` that rise from -1 to 1.
    pub fn splines(knots: Vec<f64>) -> Self {
        let piece = |piece: usize| {
            let knot =
                |offset: isize| knots[piece.saturating_add_signed(offset).min(knots.len() - 1)];
            let (centre, half) = (0.5 * (knot(0) + knot(1)), 0.5 * (knot(1) - knot(0)));
            // Cox and de Boor's recurrence: each spline is shared between two of the next degree.
            let mut splines = [[0.0; 4]; 4];
            splines[0][0] = 1.0;
            for degree in 1..4 {
                let mut next = [[0.0; 4]; 4];
                for at in 0..degree {
                    let (left, right) =
                        (knot(at as isize + 1 - degree as isize), knot(at as isize + 1));
                    for power in 0..degree {
                        let share = splines[at][power] / (right - left);
                        next[at][power] += share * (right - centre);
                        next[at][power + 1] -= share * half;
                        next[at + 1][power] += share * (centre - left);
                        next[at + 1][power + 1] += share * half;
                    }
                }
                splines = next;
            }
            splines
        };
        let pieces = (0..knots.len() - 1).map(piece).collect();
        Self::Splines { knots, pieces }
    }

    pub fn basis(&self) -> Basis {
        match self {
            Self::Chebyshev(size) => Basis::Polynomial(Some(size - 1)),
            Self::Splines { knots, .. } => Basis::Spline(Some(knots.len())),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Chebyshev(size) => *size,
            Self::Splines { knots, .. } => knots.len() + 2,
        }
    }

    /// How many of the functions are not zero at one point.
    pub fn width(&self) -> usize {
        if let Self::Chebyshev(size) = self { *size } else { 4 }
    }

    /// The first of those at `t`.
    pub fn first(&self, t: f64) -> usize {
        match self {
            Self::Chebyshev(_) => 0,
            Self::Splines { knots, .. } => {
                knots[1..knots.len() - 1].partition_point(|&knot| knot <= t)
            }
        }
    }

    /// The coefficients of the constant 1 are this many ones, and then zeros.
    pub fn ones(&self) -> usize {
        if let Self::Chebyshev(_) = self { 1 } else { self.size() }
    }

    /// Visits the index and the jet of each function that is not zero at `t`.
    #[inline(always)]
    pub fn for_each(&self, t: f64, mut visit: impl FnMut(usize, Jet)) {
        match self {
            Self::Chebyshev(size) => {
                let (mut before, mut now) = ([t, 1.0, 0.0], [1.0, 0.0, 0.0]);
                for index in 0..*size {
                    visit(index, now);
                    let next = [
                        2.0 * t * now[0] - before[0],
                        2.0 * t * now[1] + (2.0 * now[0] - before[1]),
                        2.0 * t * now[2] + (4.0 * now[1] - before[2]),
                    ];
                    (before, now) = (now, next);
                }
            }
            Self::Splines { knots, pieces } => {
                let first = self.first(t);
                let rate = 2.0 / (knots[first + 1] - knots[first]);
                for (at, powers) in pieces[first].iter().enumerate() {
                    let [value, slope, bend] = horner(powers, rate * (t - knots[first]) - 1.0);
                    visit(first + at, [value, rate * slope, rate * rate * bend]);
                }
            }
        }
    }

    /// The function with these coefficients, at `t`.
    pub fn value(&self, coefficients: &[f64], t: f64) -> f64 {
        let mut sum = 0.0;
        self.for_each(t, |index, jet| sum += coefficients[index] * jet[0]);
        sum
    }

    /// The values of all functions, for one point after another.
    pub fn table(&self, points: &[f64]) -> Vec<f64> {
        let mut table = vec![0.0; self.size() * points.len()];
        for (column, &t) in table.chunks_mut(self.size()).zip(points) {
            self.for_each(t, |index, jet| column[index] = jet[0]);
        }
        table
    }

    /// Rising points from -1 to 1, about `density` for each function and spread as those need them.
    pub fn grid(&self, density: usize) -> Vec<f64> {
        match self {
            Self::Chebyshev(size) => {
                let steps = (density * size).max(2) - 1;
                (0..=steps).map(|step| -(PI * step as f64 / steps as f64).cos()).collect()
            }
            Self::Splines { knots, pieces } => {
                let steps = (density * self.size()).div_ceil(pieces.len());
                let point = |at: usize| {
                    let (left, right) = (knots[at / steps], knots[at / steps + 1]);
                    left + (right - left) * (at % steps) as f64 / steps as f64
                };
                (0..steps * pieces.len()).map(point).chain([1.0]).collect()
            }
        }
    }

    /// The integrals of all products of two functions.
    pub fn integrals(&self) -> Mat<f64> {
        let size = self.size();
        let Self::Splines { knots, pieces } = self else {
            let integral = |k: usize| if k % 2 == 1 { 0.0 } else { 1.0 / (1.0 - (k * k) as f64) };
            let halves = Vec::from_iter((0..2 * size).map(integral));
            return Mat::from_fn(size, size, |j, k| halves[j + k] + halves[j.abs_diff(k)]);
        };
        let mut integrals = Mat::zeros(size, size);
        for (first, piece) in pieces.iter().enumerate() {
            for [j, k, p, q] in (0..256).map(|at| [at / 64, at / 16 % 4, at / 4 % 4, at % 4]) {
                if (p + q) % 2 == 0 {
                    integrals[(first + j, first + k)] +=
                        (knots[first + 1] - knots[first]) * piece[j][p] * piece[k][q]
                            / (p + q + 1) as f64;
                }
            }
        }
        integrals
    }
}

/// The jet of the polynomial with these coefficients of rising powers.
#[inline(always)]
pub(crate) fn horner(powers: &[f64], u: f64) -> Jet {
    powers.iter().rfold([0.0; 3], |[value, slope, bend], &power| {
        [value * u + power, slope * u + value, bend * u + 2.0 * slope]
    })
}

/// The user's interval, which is mapped onto `[-1, 1]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Domain(pub f64, pub f64);

impl Domain {
    pub const UNIT: Self = Self(-1.0, 1.0);

    pub fn inward(self, t: f64) -> f64 {
        // Halves cannot overflow.
        let half = 0.5 * self.1 - 0.5 * self.0;
        if half > 0.0 {
            ((0.5 * t - 0.5 * self.0) / half * 2.0 - 1.0).clamp(-1.0, 1.0)
        } else {
            0.0
        }
    }

    pub fn outward(self, x: f64) -> f64 {
        0.5 * (1.0 - x) * self.0 + 0.5 * (1.0 + x) * self.1
    }

    /// Whether `t` is inside, or outside by no more than the rounding of single precision.
    pub fn holds(self, t: f64) -> bool {
        let size = self.0.abs().max(self.1.abs());
        let slack = (f64::from(f32::EPSILON) * size)
            .min(1e-4 * self.1 - 1e-4 * self.0)
            .max(4.0 * f64::EPSILON * size);
        t + slack >= self.0 && t - slack <= self.1
    }
}
