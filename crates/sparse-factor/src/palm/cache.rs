//! The factors, with the partial products that stay valid while others change.
//!
//! With `L` and `R` the products on either side of a factor `S`, the error depends on `S` through
//! `LᴴL S RRᴴ` and `LᴴA Rᴴ`. Each Gram matrix is kept as a chain while that is cheaper to apply than its
//! dense form. `LᴴA` is kept too, or for a wide matrix `A Rᴴ`.

use faer::{Mat, MatRef};
use nnls_core::Watch;

use crate::factor::dense_cost;
use crate::kernel::Lines;
use crate::product::{self, adjoint, cost};
use crate::spectral::largest_eigenvalue;
use crate::{Factor, Scalar};

/// The accuracy of the spectral norms, well within the margin of the step.
const TOLERANCE: f64 = 1e-5;

pub(super) struct Cache<'a, T> {
    matrix: MatRef<'a, T>,
    pub factors: Vec<Factor<T>>,
    /// From the left and from the right: the Gram matrix of no factor, of one, and so on.
    grams: [Vec<Vec<Factor<T>>>; 2],
    /// The matrix with one factor taken off its longer side, with two, and so on.
    peeled: Vec<Mat<T>>,
}

/// The error as a function of one factor.
pub(super) struct Quadratic<T> {
    pub grams: [Vec<Factor<T>>; 2],
    /// `LᴴA Rᴴ`.
    pub pull: Mat<T>,
    /// `|L|² |R|²`.
    pub curvature: f64,
}

impl<'a, T: Scalar> Cache<'a, T> {
    pub fn new(matrix: MatRef<'a, T>, factors: Vec<Factor<T>>) -> Self {
        Self { matrix, factors, grams: [vec![Vec::new()], vec![Vec::new()]], peeled: Vec::new() }
    }

    pub fn set(&mut self, at: usize, factor: Factor<T>) {
        let beside = [at, self.factors.len() - 1 - at];
        self.factors[at] = factor;
        (0..2).for_each(|side| self.grams[side].truncate(beside[side] + 1));
        self.peeled.truncate(beside[usize::from(!self.is_tall())]);
    }

    pub fn around(&mut self, at: usize, watch: &Watch<'_>) -> Quadratic<T> {
        let (last, is_tall) = (self.factors.len() - 1, self.is_tall());
        let grams = [self.gram(0, at, watch), self.gram(1, last - at, watch)];
        let depth = if is_tall { at } else { last - at };
        for done in self.peeled.len()..depth {
            let before = self.peeled.last().map_or(self.matrix, Mat::as_ref);
            self.peeled.push(match is_tall {
                true => product::left(&[self.factors[done].adjoint()], before, watch),
                false => product::right(before, &[self.factors[last - done].adjoint()], watch),
            });
        }
        let peeled = depth.checked_sub(1).map_or(self.matrix, |at| self.peeled[at].as_ref());
        let pull = match is_tall {
            true => product::right(peeled, &adjoint(&self.factors[at + 1..]), watch),
            false => product::left(&adjoint(&self.factors[..at]), peeled, watch),
        };
        let curvature = grams.iter().map(|gram| largest_eigenvalue(gram, TOLERANCE)).product();
        Quadratic { grams, pull, curvature }
    }

    fn is_tall(&self) -> bool {
        self.matrix.nrows() >= self.matrix.ncols()
    }

    fn gram(&mut self, side: usize, count: usize, watch: &Watch<'_>) -> Vec<Factor<T>> {
        for done in self.grams[side].len() - 1..count {
            let outer = if side == 0 {
                self.factors[done].clone()
            } else {
                self.factors[self.factors.len() - 1 - done].adjoint()
            };
            let (size, mut chain) = (
                outer.shape().1,
                [&[outer.adjoint()], &self.grams[side][done][..], &[outer]].concat(),
            );
            if cost(&chain) >= 2.0 * dense_cost((size, size)) {
                let outer = chain.pop().expect("it was just added");
                let is_plain = done == 0 && outer.is_dense();
                chain = vec![Factor::new(with_dense(&outer, |dense| {
                    if is_plain {
                        product::gram(dense, watch)
                    } else {
                        product::left(&chain, dense, watch)
                    }
                }))];
            }
            self.grams[side].push(chain);
        }
        self.grams[side][count].clone()
    }
}

impl<T: Scalar> Quadratic<T> {
    /// `LᴴL S RRᴴ`.
    pub fn fit(&self, factor: MatRef<'_, T>, watch: &Watch<'_>) -> Mat<T> {
        if let ([gram], []) | ([], [gram]) = (&self.grams[0][..], &self.grams[1][..])
            && gram.is_dense()
            && let Some(sparse) = thin(factor, gram.shape().0)
        {
            return with_dense(gram, |gram| match self.grams[0].is_empty() {
                true => product::left(&[sparse], gram, watch),
                false => product::right(gram, &[sparse], watch),
            });
        }
        match &self.grams {
            [left, right] if right.is_empty() => product::left(left, factor, watch),
            [left, right] if left.is_empty() => product::right(factor, right, watch),
            [left, right] => {
                product::right(product::left(left, factor, watch).as_ref(), right, watch)
            }
        }
    }
}

/// A sparse copy, if that is quicker to make and to multiply by a dense matrix of this `side`.
fn thin<T: Scalar>(factor: MatRef<'_, T>, side: usize) -> Option<Factor<T>> {
    /// Reading an entry for the copy takes as long as this many multiply-adds of a dense product.
    const READ: f64 = 40.0;
    let looked = factor.col_iter().step_by(8);
    let entries = (looked.len() * factor.nrows()) as f64;
    let nonzeros: usize =
        looked.map(|column| column.iter().filter(|&&it| it != T::ZERO).count()).sum();
    (READ * entries + 8.0 * (nonzeros * side) as f64 <= entries * side as f64)
        .then(|| Factor::of_columns(factor.nrows(), Lines::of_columns(factor)))
}

/// Lends the entries of a factor, which are copied only if they must be.
pub(super) fn with_dense<T: Scalar, R>(
    factor: &Factor<T>,
    work: impl FnOnce(MatRef<'_, T>) -> R,
) -> R {
    match factor.dense().filter(|_| !(T::IS_COMPLEX && factor.is_conjugated)) {
        Some(dense) => work(dense),
        None => work(factor.to_dense().as_ref()),
    }
}
