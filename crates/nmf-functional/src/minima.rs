//! Every place where a function dips below zero.
//!
//! The interval is cut into cells on which the function is a short polynomial. A cell is halved until
//! its coefficients prove it positive, monotone, concave, convex or flat, so no dip is missed.

use std::f64::consts::PI;

use crate::functions::{Functions, horner};
use crate::small::{columns, times};

/// With `t = -cos θ`, a polynomial is a sum of waves. On a cell of a quarter of the shortest one, so
/// many terms of Taylor's series are exact to rounding.
const TERMS: usize = 16;
/// The rounding error of a value, relative to the sum of the coefficients that make it.
pub(crate) const ROUNDING: f64 = 8.0 * f64::EPSILON;

/// A negative local minimum, or a negative end.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dip {
    pub at: f64,
    pub value: f64,
}

/// What expands a polynomial around the centre of each cell: for the even terms and for the odd.
#[derive(Debug, Default)]
pub(crate) struct Cells {
    /// The cosine and the sine of each wave, for one cell after another.
    waves: [Vec<f64>; 2],
    /// What each term takes of a wave, for one wave after another.
    terms: [Vec<f64>; 2],
}

impl Cells {
    pub fn new(functions: &Functions) -> Self {
        let Functions::Chebyshev(size) = *functions else { return Self::default() };
        let (count, half) = (2 * size, PI / (4 * size) as f64);
        // Every angle is a multiple of half a cell.
        let mut turn = vec![0.0; 4 * count];
        for step in 0..=size {
            (turn[count - step], turn[step]) = (half * step as f64).sin_cos();
        }
        (count + 1..=2 * count).for_each(|step| turn[step] = -turn[2 * count - step]);
        (2 * count + 1..4 * count).for_each(|step| turn[step] = turn[4 * count - step]);
        let waves = [0, 3 * count].map(|phase| {
            let mut table = vec![0.0; size * count];
            for (cell, column) in table.chunks_mut(size).enumerate() {
                let (mut angle, step) = (phase, 2 * (count + cell) + 1);
                for value in column {
                    *value = turn[angle];
                    angle += step;
                    angle -= if angle >= turn.len() { turn.len() } else { 0 };
                }
            }
            table
        });
        let rates: [f64; TERMS] =
            std::array::from_fn(|power| [-half, half][power % 2] / (power + 1) as f64);
        let mut terms = [(); 2].map(|()| vec![0.0; TERMS / 2 * size]);
        for wave in 0..size {
            let mut term = 1.0;
            for (power, rate) in rates.iter().enumerate() {
                terms[power % 2][(TERMS * wave + power) / 2] = term;
                term *= wave as f64 * rate;
            }
        }
        Self { waves, terms }
    }

    /// The dips of the function with these coefficients, from left to right.
    pub fn dips(&self, functions: &Functions, coefficients: &[f64]) -> Vec<Dip> {
        let end = |at| Dip { at, value: functions.value(coefficients, at) };
        let mut dips = Vec::with_capacity(16);
        if let Functions::Splines { knots, pieces } = functions {
            for (first, (piece, local)) in pieces.iter().zip(coefficients.windows(4)).enumerate() {
                if local.iter().any(|&coefficient| coefficient < 0.0) {
                    let power = |power| (0..4).map(|at| local[at] * piece[at][power]).sum();
                    let (left, right) = (knots[first], knots[first + 1]);
                    let cell = (0.5 * (left + right), 0.5 * (right - left));
                    search(std::array::from_fn::<f64, 4, _>(power), cell, noise(local), &mut dips);
                }
            }
        } else {
            let [even, odd] = [0, 1].map(|parity| {
                let mut terms = self.terms[parity].clone();
                for (terms, coefficient) in
                    terms.as_chunks_mut::<{ TERMS / 2 }>().0.iter_mut().zip(coefficients)
                {
                    terms.iter_mut().for_each(|term| *term *= coefficient);
                }
                times(columns(&terms, TERMS / 2), &self.waves[parity])
            });
            let (half, noise) = (PI / (4 * coefficients.len()) as f64, noise(coefficients));
            let [even, odd] = [&even, &odd].map(|terms| terms.as_chunks::<{ TERMS / 2 }>().0);
            for (cell, halves) in even.iter().zip(odd).map(<[_; 2]>::from).enumerate() {
                let powers: [f64; TERMS] =
                    std::array::from_fn(|power| halves[power % 2][power / 2]);
                search(powers, (half * (2 * cell + 1) as f64, half), noise, &mut dips);
            }
            dips.iter_mut().for_each(|dip| dip.at = -dip.at.cos());
        }
        dips.insert(0, end(-1.0));
        dips.push(end(1.0));
        dips.retain(|dip| dip.value < 0.0);
        // A minimum on the edge of a cell is found from both sides.
        dips.dedup_by(|next, kept| {
            let is_same = next.at - kept.at <= 4.0 * f64::EPSILON;
            kept.value = if is_same { kept.value.min(next.value) } else { kept.value };
            is_same
        });
        dips
    }
}

fn noise(coefficients: &[f64]) -> f64 {
    ROUNDING * coefficients.iter().map(|coefficient| coefficient.abs()).sum::<f64>()
}

/// Adds the negative minima of a polynomial in the variable that runs from -1 to 1 across a cell.
fn search<const N: usize>(
    powers: [f64; N],
    (centre, half): (f64, f64),
    noise: f64,
    dips: &mut Vec<Dip>,
) {
    // Bounds on what the terms from one on add to the value, the slope or the bend.
    let bound = |from: usize, factor: fn(f64) -> f64| {
        (from..N).map(|power| factor(power as f64) * powers[power].abs()).sum::<f64>()
    };
    let spread = bound(1, |_| 1.0);
    if powers[0] >= spread || powers[1].abs() > bound(2, |power| power) + noise {
        return;
    }
    if spread.is_nan() || spread <= noise {
        dips.push(Dip { at: centre, value: powers[0] - spread });
    } else if 2.0 * powers[2].abs() <= bound(3, |power| power * (power - 1.0)) {
        for side in [-1.0, 1.0] {
            search(halved(powers, side), (centre + 0.5 * side * half, 0.5 * half), noise, dips);
        }
    } else if powers[2] > 0.0 {
        let (mut u, mut left, mut right) = (0.0, -1.0, 1.0);
        let mut jet = [powers[0], powers[1], 2.0 * powers[2]];
        for _ in 0..64 {
            *if jet[1] > 0.0 { &mut right } else { &mut left } = u;
            let step = u - jet[1] / jet[2];
            let next = if (left..=right).contains(&step.clamp(-1.0, 1.0)) {
                step.clamp(-1.0, 1.0)
            } else {
                0.5 * (left + right)
            };
            if (next - u).abs() < 1e-8 {
                break;
            }
            (u, jet) = (next, horner(&powers, next));
        }
        if u.abs() < 1.0 || jet[1].abs() <= 1e-6 * jet[2] + 4.0 * noise {
            dips.push(Dip { at: centre + half * u, value: jet[0] });
        }
    }
}

/// The polynomial on the left or the right half of its cell.
fn halved<const N: usize>(mut powers: [f64; N], side: f64) -> [f64; N] {
    for first in 0..N {
        (first..N - 1).rev().for_each(|power| powers[power] += 0.5 * side * powers[power + 1]);
    }
    let mut scale = 1.0;
    powers.map(|power| (power * scale, scale *= 0.5).0)
}
