//! The crate through its public interface, against optimality conditions and planted functions.

mod factors;
mod projections;

use std::f64::consts::PI;

use faer::Mat;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

fn gaussian(rows: usize, columns: usize, seed: u64) -> Mat<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    Mat::from_fn(rows, columns, |_, _| rng.sample(StandardNormal))
}

fn chebyshev(coefficients: &[f64], t: f64) -> f64 {
    coefficients.iter().enumerate().map(|(k, b)| b * (k as f64 * t.acos()).cos()).sum()
}

/// De Boor's algorithm, on knots whose ends count four times.
fn spline(knots: &[f64], coefficients: &[f64], t: f64) -> f64 {
    let piece = knots[1..knots.len() - 1].iter().filter(|&&knot| knot <= t).count();
    let knot = |at: usize| knots[(piece + at).saturating_sub(3).min(knots.len() - 1)];
    let mut values = coefficients[piece..piece + 4].to_vec();
    for level in 1..4 {
        for at in (level..4).rev() {
            let share = (t - knot(at)) / (knot(at + 4 - level) - knot(at));
            values[at] = (1.0 - share) * values[at - 1] + share * values[at];
        }
    }
    values[3]
}

/// Points and weights that integrate over `[-1, 1]` to about 1e-7.
fn quadrature() -> impl Iterator<Item = (f64, f64)> {
    const COUNT: usize = 4000;
    let angles = (0..COUNT).map(|at| PI * (at as f64 + 0.5) / COUNT as f64);
    angles.map(|angle| (-angle.cos(), angle.sin() * PI / COUNT as f64))
}
