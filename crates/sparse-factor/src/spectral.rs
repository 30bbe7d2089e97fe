//! The largest eigenvalue of a Gram matrix, by Lanczos's method.

use crate::product::Vectors;
use crate::scalar::{add_scaled, energy, inner, real, rescale};
use crate::{Factor, Scalar};

/// For a chain whose product is Hermitian and semidefinite; 1 for an empty one. It ends when two steps
/// add less than the share `tolerance`.
pub(crate) fn largest_eigenvalue<T: Scalar>(gram: &[Factor<T>], tolerance: f64) -> f64 {
    const MOST_STEPS: usize = 1000;
    let Some(size) = gram.first().map(|first| first.shape().0) else { return 1.0 };
    // A start with any structure could be orthogonal to the leading vector of a structured matrix.
    let mut now = Vec::from_iter((0..size).map(|at| real::<T>(nnls_core::svd::scrambled(at))));
    let (mut before, mut vectors, mut norm) =
        (vec![T::ZERO; size], Vectors::new(gram), energy(&now).sqrt());
    let (mut tridiagonal, mut estimates) = (Vec::new(), [0.0; 2]);
    for step in 0..MOST_STEPS.min(2 * size) {
        rescale(&mut now, norm.recip());
        vectors.values(size).copy_from_slice(&now);
        let (next, beside) = (vectors.multiply(gram, false), if step == 0 { 0.0 } else { norm });
        let along = inner(&now, next).parts().0;
        add_scaled(next, real(-along), &now);
        add_scaled(next, real(-beside), &before);
        tridiagonal.push((along, beside));
        let estimate = top(&tridiagonal, estimates[1]);
        norm = energy(next).sqrt();
        if estimate - estimates[0] <= tolerance * estimate || norm <= tolerance * estimate {
            return estimate;
        }
        estimates = [estimates[1], estimate];
        before.copy_from_slice(next);
        std::mem::swap(&mut before, &mut now);
    }
    estimates[1]
}

/// The largest eigenvalue of a matrix with these entries on and before its diagonal, by bisection from
/// `least` on.
fn top(tridiagonal: &[(f64, f64)], least: f64) -> f64 {
    let (along, beside) = tridiagonal[tridiagonal.len() - 1];
    let (mut low, mut high) = (least.max(along), least.max(along) + beside);
    while high - low > 2.0 * f64::EPSILON * high {
        let middle = 0.5 * (low + high);
        let pivots = |pivot: f64, &(along, beside): &(f64, f64)| {
            Some(middle - along - beside * (beside / pivot)).filter(|&pivot| pivot > 0.0)
        };
        *if tridiagonal.iter().try_fold(1.0, pivots).is_some() { &mut high } else { &mut low } =
            middle;
    }
    high
}
