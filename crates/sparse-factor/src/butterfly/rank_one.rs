//! The nearest matrix of rank one, by alternating least squares.

use nnls_core::kernel::vectorized;

use crate::Scalar;
use crate::scalar::{add_scaled, energy, inner, rescale};

/// It ends when a round explains less than this share of the block, or this share of what is left.
const TOLERANCE: (f64, f64) = (1e-15, 1e-4);
const MOST_ROUNDS: usize = 100;

/// Writes vectors of equal norms, whose product `left rightᵀ` is nearest to a block given row by row.
pub(super) fn rank_one<T: Scalar>(block: &[T], left: &mut [T], right: &mut [T]) {
    vectorized(
        #[inline(always)]
        || {
            let (mut total, mut explained, mut strongest) = (0.0, 0.0, &block[..right.len()]);
            for row in block.chunks_exact(right.len()) {
                let own = energy(row);
                total += own;
                (explained, strongest) =
                    if own > explained { (own, row) } else { (explained, strongest) };
            }
            if explained < f64::MIN_POSITIVE {
                return (left.fill(T::ZERO), right.fill(T::ZERO)).0;
            }
            right.copy_from_slice(strongest);
            for _ in 0..MOST_ROUNDS {
                rescale(right, explained.sqrt().recip());
                for (left, row) in left.iter_mut().zip(block.chunks_exact(right.len())) {
                    *left = inner(right, row);
                }
                rescale(left, energy(left).sqrt().recip());
                right.fill(T::ZERO);
                for (left, row) in left.iter().zip(block.chunks_exact(right.len())) {
                    add_scaled(right, left.conjugate(), row);
                }
                let before = std::mem::replace(&mut explained, energy(right));
                let (gain, rest) = (explained - before, total - explained);
                if rest <= 16.0 * TOLERANCE.0 * total
                    || gain <= (TOLERANCE.0 * total).max(TOLERANCE.1 * rest)
                {
                    break;
                }
            }
            rescale(left, explained.sqrt().sqrt());
            rescale(right, explained.sqrt().sqrt().recip());
        },
    );
}
