//! The crate through its public interface, against textbook formulas and planted factors.

mod choice;
mod exchange;
mod input;
mod kl;
mod optimality;

use faer::Mat;
use nmf_alternating::{Factorization, Loss, Method, Settings, factorize};
use nnls_core::{AsSamples, Budget};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Poisson, StandardNormal};

fn settings<'a>(change: impl FnOnce(&mut Settings<'a>)) -> Settings<'a> {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

#[track_caller]
fn run(
    data: impl AsSamples,
    rank: impl Into<Option<usize>>,
    settings: &Settings<'_>,
) -> Factorization<f64> {
    factorize(data, rank, settings, &Budget::default()).unwrap()
}

fn limited(iterations: usize) -> Budget<'static> {
    Budget { max_iterations: Some(iterations), ..Budget::default() }
}

fn uniform(rows: usize, columns: usize, seed: u64) -> Mat<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    Mat::from_fn(rows, columns, |_, _| rng.random::<f64>())
}

/// Uniform entries, of which this share are not zero.
fn thinned(rows: usize, columns: usize, share: f64, seed: u64) -> Mat<f64> {
    map(&uniform(rows, columns, seed), |x| (1.0 - x / share).max(0.0))
}

fn planted(rows: usize, columns: usize, rank: usize, seed: u64) -> Mat<f64> {
    thinned(rows, rank, 0.5, seed) * thinned(rank, columns, 0.5, seed + 1)
}

fn noisy(clean: &Mat<f64>, deviation: f64, seed: u64) -> Mat<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    map(clean, |x| x + deviation * rng.sample::<f64, _>(StandardNormal))
}

fn counts(means: &Mat<f64>, seed: u64) -> Mat<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    map(means, |mean| Poisson::new(mean).map_or(0.0, |poisson| rng.sample(poisson)))
}

fn map<T>(data: &Mat<f64>, mut entry: impl FnMut(f64) -> T) -> Mat<T> {
    Mat::from_fn(data.nrows(), data.ncols(), |i, j| entry(data[(i, j)]))
}

fn product(found: &Factorization<f64>) -> Mat<f64> {
    &found.w * found.fit.x()
}

/// The compressed columns of a matrix.
struct Compressed((usize, usize), Vec<usize>, Vec<usize>, Vec<f64>);

impl Compressed {
    fn new(data: &Mat<f64>) -> Self {
        let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
        for column in data.col_iter() {
            let stored = column.iter().enumerate().filter(|entry| *entry.1 != 0.0);
            stored.for_each(|(row, &value)| (rows.push(row), values.push(value)).0);
            starts.push(rows.len());
        }
        Self(data.shape(), starts, rows, values)
    }

    fn view(&self) -> faer::sparse::SparseColMatRef<'_, usize, f64> {
        nnls_core::sparse_view(self.0, &self.1, &self.2, &self.3).unwrap()
    }
}

/// The weighted loss, and its slope in each entry of the fit. NaN in the data is left out.
fn loss_and_slopes(
    data: &Mat<f64>,
    fit: &Mat<f64>,
    weights: &Mat<f64>,
    loss: Loss,
) -> (f64, Mat<f64>) {
    let mut total = 0.0;
    let slopes = Mat::from_fn(data.nrows(), data.ncols(), |i, j| {
        let (x, y, weight) = (data[(i, j)], fit[(i, j)], weights[(i, j.min(weights.ncols() - 1))]);
        let (value, slope) = match loss {
            _ if x.is_nan() || weight == 0.0 => (0.0, 0.0),
            Loss::Frobenius => (0.5 * (y - x).powi(2), y - x),
            Loss::Kl if x == 0.0 => (y, 1.0),
            Loss::Kl => (x * (x / y).ln() - x + y, 1.0 - x / y),
        };
        total += weight * value;
        weight * slope
    });
    (total, slopes)
}

/// Every update, with each loss that it takes.
fn every_method() -> impl Iterator<Item = (Loss, Method)> {
    let all = Method::NAMED.into_iter().map(|named| (Loss::Frobenius, named.1));
    all.chain([Method::Auto, Method::Multiplicative].map(|method| (Loss::Kl, method)))
}
