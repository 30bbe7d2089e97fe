//! The data as the iterations meet it: a matrix to multiply by either factor.
//!
//! Weights enter in two ways. The data is multiplied by them. And each line gets *moments* of its
//! own: the weighted sums of the other factor's pairs of components (its Gram matrix) or, under the
//! KL loss, of its components. Those are one more product, of the matrix of weights.

mod dense;
mod moments;
mod sparse;

use std::sync::Arc;

use faer::{Mat, MatRef};
use nnls_core::{Status, Watch};
use serde::{Deserialize, Serialize};

use self::dense::Dense;
pub(crate) use self::moments::Moments;
use self::sparse::Sparse;
use crate::Loss;
use crate::factor::{Factor, Pool, Summed};
use crate::kernel::Float;
use crate::source::Source;

/// The factor that is being updated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    W,
    H,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::W { Self::H } else { Self::W }
    }
}

/// What a matrix holds for each entry of the source.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    WeightedValues,
    /// The weights, or if [`Data::has_base`], how they differ from the base.
    Weights,
}

pub(crate) struct Data<'a, T> {
    pub source: &'a Source<'a>,
    pub loss: Loss,
    /// With `x` and `w` as the run sees them: `Σ w x²`, or for the KL loss `Σ w x`.
    pub size: f64,
    /// The part of the loss that no factor changes: `½ Σ w x²`, or `-Σ w x (1 + ln w)`.
    pub constant: f64,
    values: Matrix<T>,
    weights: Option<Matrix<T>>,
}

/// [`Data`] without its source, to be kept between calls.
pub(crate) struct Detached<T> {
    sizes: (f64, f64),
    values: Matrix<T>,
    weights: Option<Matrix<T>>,
}

enum Matrix<T> {
    Dense(Dense<T>),
    Sparse(Sparse<T>),
}

/// What the data and the other factor contribute to the update of one factor.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "T: Float")]
pub(crate) struct Pull<T> {
    /// The data, or under the KL loss its ratio to the fit, times the other factor.
    pub products: Arc<Factor<T>>,
    pub moments: Moments<T>,
    /// Under the KL loss and for `W`, `Σ x ln(x / wh)`.
    pub logarithms: f64,
}

/// One product: of the matrix with `other`, or given `own`, of its ratio to their fit.
#[derive(Clone, Copy)]
struct Product<'a, T> {
    side: Side,
    other: &'a Factor<T>,
    own: Option<&'a Factor<T>>,
}

/// Sums over the entries while they are read.
#[derive(Clone, Copy, Default)]
struct Sizes {
    size: f64,
    constant: f64,
}

impl Sizes {
    /// `weighted` is the stored product of a value and its weight.
    #[inline(always)]
    fn count(&mut self, weighted: f64, weight: f64, loss: Loss) {
        if weighted == 0.0 {
        } else if loss == Loss::Frobenius {
            self.size += weighted * weighted / weight;
        } else {
            self.size += weighted;
            self.constant -= if weight == 1.0 { 0.0 } else { weighted * weight.ln() };
        }
    }

    fn merge(self, other: Self) -> Self {
        Self { size: self.size + other.size, constant: self.constant + other.constant }
    }
}

impl<'a, T: Float> Data<'a, T> {
    pub fn new(source: &'a Source<'a>, loss: Loss, watch: &Watch<'_>) -> Self {
        let read = |content| match source.stored {
            Some(_) => {
                let (matrix, sizes) = Sparse::new(source, content, loss, watch);
                (Matrix::Sparse(matrix), sizes)
            }
            None => {
                let (matrix, sizes) = Dense::new(source, content, loss, watch);
                (Matrix::Dense(matrix), sizes)
            }
        };
        let (values, Sizes { size, constant }) = read(Content::WeightedValues);
        let constant = if loss == Loss::Kl { constant - size } else { 0.5 * size };
        let weights =
            (source.has_holes || source.weights.is_some()).then(|| read(Content::Weights).0);
        Self { source, loss, size, constant, values, weights }
    }

    pub fn detach(self) -> Detached<T> {
        Detached { sizes: (self.size, self.constant), values: self.values, weights: self.weights }
    }

    pub fn attach(
        Detached { sizes: (size, constant), values, weights }: Detached<T>,
        source: &'a Source<'a>,
        loss: Loss,
    ) -> Self {
        Self { source, loss, size, constant, values, weights }
    }

    /// The pull on the factor `own` of one side.
    pub fn pull(
        &self,
        side: Side,
        (own, other): (&Factor<T>, &Summed<T>),
        pool: &mut Pool<T>,
        watch: &Watch<'_>,
    ) -> Result<Pull<T>, Status> {
        let product =
            Product { side, other: &other.factor, own: (self.loss == Loss::Kl).then_some(own) };
        let (products, logarithms) = self.multiply(&self.values, product, pool, watch)?;
        Ok(Pull { products, moments: self.moments(side, other, pool, watch)?, logarithms })
    }

    /// The weighted data times `other`, which has a row for each line of the other side.
    pub fn times(
        &self,
        side: Side,
        other: MatRef<'_, f64>,
        watch: &Watch<'_>,
    ) -> Result<Mat<f64>, Status> {
        let product = Product { side, other: &Factor::new(other, 1.0), own: None };
        Ok(self.multiply(&self.values, product, &mut Pool::default(), watch)?.0.to_matrix(1.0))
    }

    /// The weighted data times its transpose times `basis`, which has a row for each line of `side`.
    pub fn scatter(
        &self,
        side: Side,
        basis: MatRef<'_, f64>,
        pool: &mut Pool<T>,
        watch: &Watch<'_>,
    ) -> Result<Mat<f64>, Status> {
        let product = Product { side: side.other(), other: &Factor::new(basis, 1.0), own: None };
        let inner = self.multiply(&self.values, product, pool, watch)?.0;
        Ok(self
            .multiply(&self.values, Product { side, other: &inner, own: None }, pool, watch)?
            .0
            .to_matrix(1.0))
    }

    /// Whether the weights are those of the rows and the part, plus any sparse differences.
    fn has_base(&self) -> bool {
        self.weights.is_none() || self.source.stored.is_some() && self.source.weights.is_none()
    }

    fn multiply(
        &self,
        matrix: &Matrix<T>,
        product: Product<'_, T>,
        pool: &mut Pool<T>,
        watch: &Watch<'_>,
    ) -> Result<(Arc<Factor<T>>, f64), Status> {
        let (rows, columns) = self.source.shape();
        let mut out =
            pool.take(if product.side == Side::W { rows } else { columns }, product.other.width);
        let logarithms = match matrix {
            Matrix::Dense(dense) => dense.multiply(self.source, product, &mut out, watch),
            Matrix::Sparse(sparse) => sparse.multiply(product, &mut pool.scratch, &mut out, watch),
        }?;
        Ok((pool.share(out), logarithms))
    }
}

/// Tasks of a pass: enough to balance, each with at least this many multiply-adds.
pub(crate) fn panels_per_task(panels: usize, work_per_panel: usize) -> usize {
    const TASKS: usize = 32;
    const GRAIN: usize = 1 << 19;
    panels.div_ceil(TASKS).max(GRAIN / work_per_panel.max(1)).max(1)
}

fn poll(watch: &Watch<'_>) -> Result<(), Status> {
    watch.poll().map_or(Ok(()), Err)
}
