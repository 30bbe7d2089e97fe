//! The crate through its public interface, against textbook formulas and planted factors.

mod angles;
mod exchange;
mod extract;
mod scene;
mod unmix;

use faer::Mat;
use nmf_separable::{Aggregate, Method, Settings, Vertices};
use nnls_core::{Budget, Columns};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const METHODS: [Method; 5] = [
    Method::Spa,
    Method::Auto,
    sspa(1, Aggregate::Median),
    sspa(10, Aggregate::Median),
    sspa(7, Aggregate::Mean),
];

const fn sspa(p: usize, aggregate: Aggregate) -> Method {
    Method::Sspa { p: Some(p), aggregate }
}

#[track_caller]
fn run(data: impl Columns, rank: usize, method: Method) -> Vertices {
    nmf_separable::extract(data, rank, &Settings { method }, &Budget::default()).unwrap()
}

fn uniform(rows: usize, columns: usize, seed: u64) -> Mat<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    Mat::from_fn(rows, columns, |_, _| rng.random::<f64>())
}

/// Convex mixtures of `rank` vertices plus noise. Vertex `k` itself is column `3 k + 1`.
fn planted(rows: usize, columns: usize, rank: usize, noise: f64, seed: u64) -> Mat<f64> {
    let (w, h) = (uniform(rows, rank, seed), uniform(rank, columns, seed + 1));
    let error = uniform(rows, columns, seed + 2);
    Mat::from_fn(rows, columns, |i, j| {
        let is_pure = j % 3 == 1 && j / 3 < rank;
        let weight = |k| if is_pure { f64::from(k == j / 3) } else { 0.01 + h[(k, j)].powi(6) };
        let mix: f64 = (0..rank).map(|k| w[(i, k)] * weight(k)).sum();
        mix / (0..rank).map(weight).sum::<f64>() + noise * (error[(i, j)] - 0.5)
    })
}

fn map<T>(data: &Mat<f64>, entry: impl Fn(f64) -> T) -> Mat<T> {
    Mat::from_fn(data.nrows(), data.ncols(), |i, j| entry(data[(i, j)]))
}
