//! The Gram matrix of some panels.

use faer::Mat;
use nnls_core::kernel::{Isa, Kernel};

use super::{Float, LANES};

/// Adds to the lower triangle of `gram` the products of all pairs of components in a few `panels`.
pub(crate) struct Gram<'a, T> {
    pub panels: &'a [T],
    pub gram: &'a mut Mat<f64>,
}

impl<T: Float> Kernel for Gram<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        if S::REGISTER_COUNT >= 32 { self.with::<S, 5>(isa) } else { self.with::<S, 3>(isa) }
    }
}

impl<T: Float> Gram<'_, T> {
    #[inline(always)]
    fn with<S: Isa, const N: usize>(self, isa: S) {
        let rank = self.gram.ncols();
        for left in (0..rank).step_by(N) {
            for right in (0..=left).step_by(N) {
                let places = |first: usize| -> [usize; N] {
                    std::array::from_fn(|n| (first + n).min(rank - 1) * LANES)
                };
                let (lefts, rights, mut sums) =
                    (places(left), places(right), [[T::ZERO.splat(isa); N]; N]);
                for panel in self.panels.chunks_exact(rank * LANES) {
                    for lane in (0..LANES).step_by(T::width::<S>()) {
                        let mut b = sums[0];
                        // SAFETY: every place is a run of the panel.
                        unsafe {
                            for j in 0..N {
                                b[j] = T::read::<S>(panel.as_ptr().add(rights[j] + lane));
                            }
                            for i in 0..N {
                                let a = T::read::<S>(panel.as_ptr().add(lefts[i] + lane));
                                for j in 0..N {
                                    sums[i][j] = T::add_product(isa, sums[i][j], a, b[j]);
                                }
                            }
                        }
                    }
                }
                let mut totals = [[T::ZERO; N]; N];
                for i in 0..N {
                    for j in 0..N {
                        totals[j][i] = T::total(isa, sums[i][j]);
                    }
                }
                for (column, totals) in (right..rank).zip(&totals) {
                    let sums = self.gram.col_as_slice_mut(column)[left..].iter_mut();
                    sums.zip(totals).for_each(|(sum, total)| *sum += total.to_f64());
                }
            }
        }
    }
}
