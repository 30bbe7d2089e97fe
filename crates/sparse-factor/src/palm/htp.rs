//! Hard thresholding pursuit: one factor found anew from zero, while the others stay.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, MatMut, Side, unzip, zip};
use nnls_core::Watch;

use super::cache::Quadratic;
use super::{Fit, descended};
use crate::product::{self, in_columns};
use crate::scalar::real;
use crate::{Constraint, Scalar};

const ROUNDS: usize = 50;
/// The steps of the gradient fit in each round.
const STEPS: usize = 10;
/// Keeps the exact fit solvable where the other factor has dependent lines.
const RIDGE: f64 = 1e-12;

/// The new factor, for a product of weight 1 and before any normalisation. `None` if the run is stopped.
pub(super) fn pursue<T: Scalar>(
    error: &Quadratic<T>,
    constraint: &Constraint<T>,
    fit: Fit,
    watch: &Watch<'_>,
) -> Option<Mat<T>> {
    let mut factor = Mat::zeros(error.pull.nrows(), error.pull.ncols());
    for _ in 0..ROUNDS {
        watch.poll().map_or(Some(()), |_| None)?;
        let mut next = descended(error, factor.as_ref(), 1.0, watch);
        constraint.apply_set(&mut next, watch);
        match fit {
            Fit::None => {}
            Fit::Gradient => {
                for _ in 0..STEPS {
                    let mut moved = descended(error, next.as_ref(), 1.0, watch);
                    zip!(&mut moved, &next).for_each(|unzip!(moved, old)| {
                        *moved = if *old == T::ZERO { T::ZERO } else { *moved }
                    });
                    next = moved;
                }
            }
            Fit::Exact => solve(error, next.as_mut(), watch),
        }
        factor = next;
    }
    // A fit keeps the support, but no other structure.
    constraint.apply_set(&mut factor, watch);
    Some(factor)
}

/// Least squares on the support, which is one small problem per line for an outer factor.
fn solve<T: Scalar>(error: &Quadratic<T>, factor: MatMut<'_, T>, watch: &Watch<'_>) {
    let (gram, pull, factor) = match &error.grams {
        [left, right] if right.is_empty() => (left.clone(), error.pull.as_ref(), factor),
        [_, right] => (product::transposed(right), error.pull.transpose(), factor.transpose_mut()),
    };
    let gram = product::left(&gram, Mat::identity(pull.nrows(), pull.nrows()).as_ref(), watch);
    in_columns(
        factor,
        64,
        watch,
        || (),
        |(), first, part| {
            for (at, mut line) in part.col_iter_mut().enumerate() {
                let support = Vec::from_iter((0..line.nrows()).filter(|&row| line[row] != T::ZERO));
                let ridge = |i, j| real::<T>(if i == j { RIDGE * error.curvature } else { 0.0 });
                let system = Mat::from_fn(support.len(), support.len(), |i, j| {
                    gram[(support[i], support[j])] + ridge(i, j)
                });
                if let Ok(cholesky) = system.llt(Side::Lower) {
                    let solution = cholesky
                        .solve(Col::from_fn(support.len(), |i| pull[(support[i], first + at)]));
                    support
                        .iter()
                        .zip(solution.iter())
                        .for_each(|(&row, &value)| line[row] = value);
                }
            }
        },
    );
}
