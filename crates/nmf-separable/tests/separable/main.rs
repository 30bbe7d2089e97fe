//! The crate through its public interface, against textbook formulas and planted factors.

mod angles;
mod auto;
mod brassens;
mod exchange;
mod extract;
mod family;
mod rank;
mod scene;
mod unmix;

use faer::Mat;
use nmf_separable::{Aggregate, Method, Scene, SceneSettings, Search, Settings, Vertices};
use nnls_core::{Budget, Columns};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const METHODS: [Method; 5] = [
    Method::Spa,
    Method::Sspa { p: None, aggregate: Aggregate::Median },
    sspa(1, Aggregate::Median),
    sspa(10, Aggregate::Median),
    sspa(7, Aggregate::Mean),
];

/// The methods that do not only rank by distances to a span.
const OTHERS: [Method; 5] = [
    Method::Auto,
    Method::Snpa,
    Method::Vca,
    Method::Alls { p: Some(5), aggregate: Aggregate::Mean },
    svca(5),
];

const fn svca(p: usize) -> Method {
    Method::Svca { p: Some(p), aggregate: Aggregate::Median }
}

const fn sspa(p: usize, aggregate: Aggregate) -> Method {
    Method::Sspa { p: Some(p), aggregate }
}

#[track_caller]
fn run<'a>(data: impl Columns, search: impl Into<Search<'a>>, method: Method) -> Vertices {
    nmf_separable::extract(data, search, &Settings { method }, &Budget::default()).unwrap()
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

fn angles(w: &Mat<f64>, truth: &Mat<f64>) -> Vec<f64> {
    let matching = nmf_separable::compare(w, truth).unwrap().sad_degrees;
    assert_eq!(matching.pairs.len(), truth.ncols());
    matching.pairs.iter().map(|pair| pair.angle).collect()
}

fn worst_angle(w: &Mat<f64>, truth: &Mat<f64>) -> f64 {
    angles(w, truth).into_iter().fold(0.0, f64::max)
}

fn picks(found: &Vertices) -> Vec<usize> {
    let mut picks = found.groups.concat();
    picks.sort_unstable();
    picks
}

/// Smooth spectra, as the generated scenes have them.
fn spectra(bands: usize, materials: usize, seed: u64) -> Mat<f64> {
    let settings =
        SceneSettings { height: materials, width: 1, bands, materials, seed, snr_db: 0.0 };
    Scene::generate(&settings).unwrap().spectra
}
