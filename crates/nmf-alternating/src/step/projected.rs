//! HALS for a `W` whose columns must lie in a cone other than `W ≥ 0`.

use faer::MatRef;

use crate::factor::Factor;
use crate::kernel::Float;
use crate::{Penalty, Projector};

/// Sweeps in which each column becomes the projection of its least-squares update, which is the
/// exact minimum over that column.
pub(crate) fn project<T: Float>(
    (gram, products): (MatRef<'_, f64>, &Factor<T>),
    start: &Factor<T>,
    (penalty, fixed, sweeps): (Penalty, usize, usize),
    projector: &mut Projector<'_>,
) -> Factor<T> {
    let (mut w, products) = (start.to_matrix(1.0), products.to_matrix(1.0));
    for k in (0..sweeps).flat_map(|_| fixed..gram.ncols()) {
        let (curvature, pulls) = (gram[(k, k)] + penalty.l2, products.col(k) - &w * gram.col(k));
        let column = w.col_as_slice_mut(k);
        if curvature > T::TINY {
            for (value, pull) in column.iter_mut().zip(pulls.iter()) {
                *value += (pull - penalty.l1 - penalty.l2 * *value) / curvature;
            }
        }
        projector(k, column);
    }
    Factor::new(w.as_ref(), 1.0)
}

/// Projects on the nonnegative vectors with at most `count` nonzeros. Ties go to the first rows.
pub(crate) fn keep_largest<'a>(count: usize) -> Projector<'a> {
    let mut positive = Vec::new();
    Box::new(move |_, column| {
        column.iter_mut().for_each(|value| *value = value.max(0.0));
        positive.clear();
        positive.extend(
            (0..column.len())
                .filter(|&row| column[row] > 0.0)
                .map(|row| (!column[row].to_bits(), row)),
        );
        if positive.len() > count {
            positive.select_nth_unstable(count);
            positive[count..].iter().for_each(|&(_, row)| column[row] = 0.0);
        }
    })
}
