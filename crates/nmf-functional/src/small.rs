//! Products into plain vectors. A projection makes dozens of tiny ones, and allocating each as an
//! aligned matrix would take longer than the arithmetic.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

/// `a` times the columns that lie one after another in `b`, likewise.
pub(crate) fn times(a: MatRef<'_, f64>, b: &[f64]) -> Vec<f64> {
    let b = columns(b, a.ncols());
    let mut product = vec![0.0; a.nrows() * b.ncols()];
    let out = MatMut::from_column_major_slice_mut(&mut product, a.nrows(), b.ncols());
    matmul(out, Accum::Replace, a, b, 1.0, Par::Seq);
    product
}

pub(crate) fn columns(values: &[f64], rows: usize) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, rows, values.len() / rows)
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `a + factor b`.
pub(crate) fn plus(a: &[f64], factor: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}

pub(crate) fn scaled(values: &[f64], factor: f64) -> Vec<f64> {
    values.iter().map(|value| factor * value).collect()
}
