//! Hard problems of known kinds, and an oracle that shares no code with the solvers.
#![allow(dead_code, reason = "each test file uses a part")]

pub mod oracle;

use nnls_core::faer::Mat;
use proptest::test_runner::{Config, RngSeed};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub type Rng = Xoshiro256PlusPlus;

pub fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

/// A fixed seed. `CONEFIT_TEST_SCALE` multiplies the number of cases.
pub fn config(cases: u32) -> Config {
    let scale = std::env::var("CONEFIT_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let failure_persistence = None;
    Config {
        cases: cases * scale,
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence,
        max_shrink_iters: 0,
        ..Config::default()
    }
}

pub fn uniform(rng: &mut Rng, rows: usize, cols: usize, low: f64) -> Mat<f64> {
    Mat::from_fn(rows, cols, |_, _| rng.random_range(low..1.0))
}

pub const KINDS: usize = 11;

/// A dictionary of one of [`KINDS`] kinds.
pub fn dictionary(rng: &mut Rng, kind: usize, m: usize, r: usize) -> Mat<f64> {
    let mut a = uniform(rng, m, r, -1.0);
    let place = |index: usize, count: usize| (index as f64 + 0.5) / count as f64;
    match kind {
        0 => a,
        1 => uniform(rng, m, r, 0.0),
        2 => Mat::from_fn(m, r, |_, _| f64::from(rng.random_bool(0.5))),
        3 => Mat::from_fn(m, r, |_, _| f64::from(rng.random_range(-2..=2))),
        // Rank-deficient, up to rounding.
        4 => {
            let rank = rng.random_range(1..=r.min(m));
            uniform(rng, m, rank, 0.0) * uniform(rng, rank, r, 0.0)
        }
        // Repeated, nearly repeated, opposite and zero atoms.
        5 => {
            for j in 1..r {
                let (source, factor) =
                    (rng.random_range(0..j), [1.0, 3.0, -1.0, 0.0][rng.random_range(0..4)]);
                let gap = if factor > 0.0 && rng.random_bool(0.5) {
                    10_f64.powi(-rng.random_range(3..15))
                } else {
                    0.0
                };
                if rng.random_bool(0.6) {
                    (0..m).for_each(|i| a[(i, j)] = factor * a[(i, source)] + gap * a[(i, j)]);
                }
            }
            a
        }
        // Norms far apart.
        6 => {
            let scales: Vec<f64> =
                (0..r).map(|_| 10_f64.powi(rng.random_range(-12..=12))).collect();
            Mat::from_fn(m, r, |i, j| a[(i, j)] * scales[j])
        }
        // One heavy row.
        7 => {
            let weight = 10_f64.powi(rng.random_range(2..9));
            Mat::from_fn(m, r, |i, j| if i == 0 { weight } else { a[(i, j)] })
        }
        8 => Mat::from_fn(m, r, |i, j| place(i, m).powi(j as i32)),
        9 => {
            let width = rng.random_range(0.1..2.0);
            Mat::from_fn(m, r, |i, j| (-((place(i, m) - place(j, r)) / width).powi(2)).exp())
        }
        // Singular values that fall evenly to 1e-16 or less far.
        _ => {
            let (size, digits) = (m.min(r), rng.random_range(2.0..16.0));
            let u = uniform(rng, m, size, 0.0);
            let left = Mat::from_fn(m, size, |i, k| {
                u[(i, k)] * 10_f64.powf(-digits * k as f64 / size as f64)
            });
            left * uniform(rng, size, r, 0.0)
        }
    }
}

/// Columns that are unrelated to `a`, integer, zero, or sparse mixtures with any level of noise.
pub fn data(rng: &mut Rng, a: &Mat<f64>, n: usize) -> Mat<f64> {
    let (m, r) = a.shape();
    let mut b = uniform(rng, m, n, -1.0);
    for mut column in b.col_iter_mut() {
        match rng.random_range(0..12) {
            0 => column.fill(0.0),
            1 | 2 => {}
            3 | 4 => column.iter_mut().for_each(|value| *value = (*value * 3.0).round()),
            style => {
                let density = rng.random_range(0.1..1.0);
                let x = Mat::from_fn(r, 1, |_, _| {
                    let size = if style == 5 { 1.0 } else { rng.random_range(0.0..1.0) };
                    size * f64::from(rng.random_bool(density))
                });
                let clean = a * x;
                let noise = if style < 8 {
                    0.0
                } else {
                    clean.norm_max() * 10_f64.powi(-rng.random_range(1..14))
                };
                (0..m).for_each(|i| column[i] = clean[(i, 0)] + noise * column[i]);
            }
        }
    }
    b
}

/// A small problem whose solutions at every sparsity are known to six digits.
pub fn textbook() -> (Mat<f64>, Mat<f64>) {
    let a = [[0, 2, 1, 0], [0, 1, 2, 3], [1, 4, 2, 1], [1, 0, 1, 1], [2, 2, 0, 1]];
    (
        Mat::from_fn(5, 4, |i, j| f64::from(a[i][j])),
        Mat::from_fn(5, 1, |i, _| f64::from([3, 9, 7, 4, 4][i])),
    )
}
