//! A product of factors that is applied without being formed.

use std::time::Instant;

use faer::{Mat, MatMut, MatRef, c64};
use nnls_core::{Budget, Watch, unit_scale};

use crate::product::{self, apply, by_blocks, for_columns};
use crate::scalar::real;
use crate::spectral::largest_eigenvalue;
use crate::{Error, Factor, Scalar};

/// `S₁ S₂ … S_J`. Of a [`Budget`], its methods use only the threads.
///
/// ```
/// use nnls_core::{Budget, faer::mat};
///
/// let transform = sparse_factor::hadamard(4)?;
/// let image = transform.apply(mat![[1.0], [0.0], [1.0], [0.0]].as_ref(), &Budget::default())?;
/// assert_eq!(image, mat![[2.0], [2.0], [0.0], [0.0]]);
/// # Ok::<(), sparse_factor::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Operator<T> {
    factors: Vec<Factor<T>>,
}

/// A norm of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    /// The root of the sum of squares.
    Frobenius,
    /// The largest singular value, by Lanczos's method to about ten digits.
    Spectral,
    /// The largest sum of moduli in a column.
    One,
    /// The largest sum of moduli in a row.
    Infinity,
}

impl<T: Scalar> Operator<T> {
    /// The product of these factors, from left to right.
    ///
    /// # Errors
    /// If there are none, or their shapes do not follow each other.
    pub fn new(factors: Vec<Factor<T>>) -> Result<Self, Error> {
        for (at, pair) in factors.windows(2).enumerate() {
            let (columns, rows) = (pair[0].shape().1, pair[1].shape().0);
            (rows == columns).then_some(()).ok_or(Error::Chain { index: at + 1, rows, columns })?;
        }
        if factors.is_empty() { Err(Error::FactorCount { count: 0 }) } else { Ok(Self { factors }) }
    }

    /// The factors, from left to right.
    pub fn factors(&self) -> &[Factor<T>] {
        &self.factors
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.factors[0].shape().0, self.factors[self.factors.len() - 1].shape().1)
    }

    /// The nonzeros of all factors.
    pub fn nonzeros(&self) -> usize {
        self.factors.iter().map(Factor::nonzeros).sum()
    }

    /// The relative complexity gain: the entries of the product per nonzero of the factors.
    pub fn gain(&self) -> f64 {
        self.shape().0 as f64 * self.shape().1 as f64 / self.nonzeros().max(1) as f64
    }

    /// The transpose. With it, [`apply`](Self::apply) multiplies from the other side.
    #[must_use]
    pub fn transpose(&self) -> Self {
        Self { factors: product::transposed(&self.factors) }
    }

    /// The conjugate transpose.
    #[must_use]
    pub fn adjoint(&self) -> Self {
        Self { factors: product::adjoint(&self.factors) }
    }

    /// This operator times `other`.
    ///
    /// # Errors
    /// If their shapes do not follow each other.
    pub fn compose(&self, other: &Self) -> Result<Self, Error> {
        Self::new([self.factors(), other.factors()].concat())
    }

    /// The same operator, for complex vectors.
    pub fn to_complex(&self) -> Operator<c64> {
        let widened =
            |factor: &Factor<T>| factor.map(|value| c64::new(value.parts().0, value.parts().1));
        Operator { factors: self.factors.iter().map(widened).collect() }
    }

    /// The product with each column of `vectors`. A value that is not finite spoils its column.
    ///
    /// # Errors
    /// If the columns have the wrong length.
    pub fn apply(&self, vectors: MatRef<'_, T>, budget: &Budget<'_>) -> Result<Mat<T>, Error> {
        let mut out = Mat::zeros(self.shape().0, vectors.ncols());
        self.apply_into(vectors, out.as_mut(), budget).map(|()| out)
    }

    /// As [`apply`](Self::apply), into the caller's storage.
    ///
    /// # Errors
    /// If the columns have the wrong length.
    ///
    /// # Panics
    /// If `out` has the wrong shape.
    pub fn apply_into(
        &self,
        vectors: MatRef<'_, T>,
        out: MatMut<'_, T>,
        budget: &Budget<'_>,
    ) -> Result<(), Error> {
        let ((rows, columns), found) = (self.shape(), vectors.nrows());
        if found != columns {
            return Err(Error::Length { rows, columns, found });
        }
        assert_eq!(out.shape(), (rows, vectors.ncols()));
        apply(&self.factors, vectors, out, &Watch::start(budget));
        Ok(())
    }

    /// The product as a matrix.
    ///
    /// # Errors
    /// If there is not enough memory.
    pub fn to_dense(&self, budget: &Budget<'_>) -> Result<Mat<T>, Error> {
        let ((rows, cols), mut dense) = (self.shape(), Mat::new());
        dense.try_reserve(rows, cols).map_err(|_| nnls_core::Error::TooLarge { rows, cols })?;
        dense.resize_with(rows, cols, |_, _| T::ZERO);
        let dense = std::sync::Mutex::new(dense);
        let (is_wide, watch) = (rows < cols, Watch::start(budget));
        for_columns(
            if is_wide { self.transpose() } else { self.clone() }.factors(),
            false,
            &watch,
            |columns, block| {
                let mut dense = nnls_core::pass::lock(&dense);
                let dense = if is_wide { dense.as_mut().transpose_mut() } else { dense.as_mut() };
                dense.get_mut(.., columns).copy_from(block);
            },
        );
        Ok(dense.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner))
    }

    /// A norm of the product, which is formed a few columns at a time, or not at all.
    pub fn norm(&self, norm: Norm, budget: &Budget<'_>) -> f64 {
        let (watch, (rows, columns)) = (Watch::start(budget), self.shape());
        match norm {
            Norm::Frobenius | Norm::Spectral if rows < columns => {
                self.transpose().norm(norm, budget)
            }
            Norm::Frobenius => {
                for_columns(&self.factors, false, &watch, |_, block| block.norm_l2())
                    .into_iter()
                    .fold(0.0, f64::hypot)
            }
            Norm::Infinity => self.transpose().norm(Norm::One, budget),
            Norm::One => {
                let sum =
                    |column: faer::ColRef<'_, T>| column.iter().map(|value| value.modulus()).sum();
                let most = for_columns(&self.factors, false, &watch, |_, block| {
                    block.col_iter().map(sum).fold(0.0, f64::max)
                });
                most.into_iter().fold(0.0, f64::max)
            }
            Norm::Spectral => {
                // The square of the norm must stay in range.
                let probe = Mat::from_fn(columns, 1, |at, _| real(nnls_core::svd::scrambled(at)));
                let scale =
                    unit_scale(product::left(&self.factors, probe.as_ref(), &watch).norm_max());
                let chain =
                    [&[Factor::diagonal((rows, rows), real(scale))], self.factors()].concat();
                largest_eigenvalue(&[product::adjoint(&chain), chain].concat(), 1e-13).sqrt()
                    / scale
            }
        }
    }

    /// Times the products with `count` vectors, and says how many times faster this operator is than
    /// the `dense` matrix of its shape, in the better of its two layouts.
    pub fn speed_up(&self, dense: MatRef<'_, T>, count: usize, budget: &Budget<'_>) -> f64 {
        const SECONDS: f64 = 0.02;
        const ENOUGH: usize = 51;
        let ((rows, columns), watch) = (self.shape(), Watch::start(budget));
        let (vectors, mut out) =
            (Mat::full(columns, count, real::<T>(1.0)), Mat::zeros(rows, count));
        let turned = dense.transpose().to_owned();
        let [one, other, ours] = [Some(dense), Some(turned.transpose()), None].map(|dense| {
            let (begun, mut times) = (Instant::now(), Vec::new());
            while times.len() < 3 || times.len() < ENOUGH && begun.elapsed().as_secs_f64() < SECONDS
            {
                let start = Instant::now();
                match dense {
                    Some(dense) => by_blocks(dense, false, vectors.as_ref(), out.as_mut(), &watch),
                    None => apply(&self.factors, vectors.as_ref(), out.as_mut(), &watch),
                }
                times.push(start.elapsed());
            }
            times.sort_unstable();
            times[times.len() / 2].as_secs_f64().max(1e-9)
        });
        one.min(other) / ours
    }
}
