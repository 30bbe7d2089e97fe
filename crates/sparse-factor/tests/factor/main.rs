//! The crate through its public interface, against dense algebra, linear programs and planted products.

mod constraints;
mod methods;
mod operator;

use faer::Mat;
use nnls_core::Budget;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use sparse_factor::{Constraint, Scalar, Set, c64};

fn gaussian<T: Scalar>(rows: usize, columns: usize, seed: u64) -> Mat<T> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    Mat::from_fn(rows, columns, |_, _| {
        T::from_parts(rng.sample(StandardNormal), rng.sample(StandardNormal))
    })
}

fn project<T: Scalar>(constraint: impl Into<Constraint<T>>, matrix: &Mat<T>) -> Mat<T> {
    constraint.into().project(matrix.as_ref(), &Budget::default()).unwrap()
}

fn relative<T: Scalar>(found: &Mat<T>, expected: &Mat<T>) -> f64 {
    (found - expected).norm_l2() / expected.norm_l2()
}

fn hadamard(size: usize) -> Mat<f64> {
    Mat::from_fn(size, size, |i, j| if (i & j).count_ones() % 2 == 0 { 1.0 } else { -1.0 })
}

fn fourier(size: usize) -> Mat<c64> {
    Mat::from_fn(size, size, |j, k| {
        c64::cis(-std::f64::consts::TAU * (j * k % size) as f64 / size as f64)
    })
}
