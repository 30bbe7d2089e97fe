//! A factor as [panels](crate::kernel), the sums over it, and the reuse of its memory.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use faer::{Mat, MatRef};
use nnls_core::kernel::{Panel, dispatch};
use serde::{Deserialize, Serialize};

use crate::kernel::totals::Gram;
use crate::kernel::{Float, LANES, sum_of, vectorized};
use crate::{Loss, Penalty};

/// Sums over this many panels lose next to nothing in `f32`, and stay in cache.
pub(crate) const RUN: usize = 16;

pub(crate) fn zeros<T: bytemuck::Pod>(length: usize) -> Vec<T> {
    nnls_core::kernel::zeroed(length).expect("out of memory")
}

/// Values that start on a cache line, zero at first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Aligned<T> {
    storage: Panel,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Float> Aligned<T> {
    pub fn new(length: usize) -> Self {
        let storage = Panel::zeros((length * size_of::<T>()).div_ceil(size_of::<f64>()), 1);
        Self { storage, length, element: PhantomData }
    }

    /// Takes this length, with any contents.
    pub fn fit(&mut self, length: usize) {
        if length * size_of::<T>() > size_of_val(self.storage.values()) {
            *self = Self::new(length);
        }
        self.length = length;
    }
}

impl<T: Float> Serialize for Aligned<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de, T: Float> Deserialize<'de> for Aligned<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = Vec::<T>::deserialize(deserializer)?;
        let mut aligned = Self::new(values.len());
        aligned.copy_from_slice(&values);
        Ok(aligned)
    }
}

impl<T: Float> Deref for Aligned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &bytemuck::cast_slice(self.storage.values())[..self.length]
    }
}

impl<T: Float> DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(self.storage.values_mut())[..self.length]
    }
}

/// `W`, `Hᵀ` or a product of that shape: `width` values for each line. Lanes past the last are zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "T: Float")]
pub(crate) struct Factor<T> {
    pub values: Aligned<T>,
    pub lines: usize,
    pub width: usize,
}

impl<T: Float> Factor<T> {
    pub fn zeros(lines: usize, width: usize) -> Self {
        Self { values: Aligned::new(lines.next_multiple_of(LANES) * width), lines, width }
    }

    /// From `scale` times a matrix with one line per row.
    pub fn new(matrix: MatRef<'_, f64>, scale: f64) -> Self {
        let mut factor = Self::zeros(matrix.nrows(), matrix.ncols());
        put(matrix, scale, &mut factor.values);
        factor
    }

    pub fn to_matrix(&self, scale: f64) -> Mat<f64> {
        take(&self.values, (self.lines, self.width), scale)
    }

    pub fn panels(&self) -> usize {
        self.lines.div_ceil(LANES)
    }

    /// The values in one panel.
    pub fn size(&self) -> usize {
        self.width * LANES
    }

    /// The panels from this one on.
    pub fn from(&self, panel: usize) -> &[T] {
        &self.values[panel * self.size()..]
    }

    pub fn panel(&self, panel: usize) -> &[T] {
        &self.from(panel)[..self.size()]
    }

    pub fn add(&mut self, other: &Self) {
        add(&mut self.values, &other.values);
    }
}

pub(crate) fn add<T: Float>(sums: &mut [T], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += term);
}

/// The first `lines` of some panels, one per row.
pub(crate) fn take<T: Float>(panels: &[T], (lines, width): (usize, usize), scale: f64) -> Mat<f64> {
    let mut matrix = Mat::zeros(lines, width);
    for k in 0..width {
        let runs = panels.as_chunks::<LANES>().0.iter().skip(k).step_by(width);
        for (out, run) in matrix.col_as_slice_mut(k).chunks_mut(LANES).zip(runs) {
            out.iter_mut().zip(run).for_each(|(out, value)| *out = scale * value.to_f64());
        }
    }
    matrix
}

/// Writes the rows of `matrix` into the first lines of some panels.
pub(crate) fn put<T: Float>(matrix: MatRef<'_, f64>, scale: f64, panels: &mut [T]) {
    for (first, panel) in
        (0..matrix.nrows()).step_by(LANES).zip(panels.chunks_exact_mut(matrix.ncols() * LANES))
    {
        let part = matrix.subrows(first, LANES.min(matrix.nrows() - first));
        for (run, values) in panel.as_chunks_mut::<LANES>().0.iter_mut().zip(part.col_iter()) {
            run.iter_mut()
                .zip(values.iter())
                .for_each(|(out, &value)| *out = rounded(scale * value));
        }
    }
}

/// The nearest `T`, or zero for a value that would lead to subnormal products.
#[inline(always)]
pub(crate) fn rounded<T: Float>(value: f64) -> T {
    T::from_f64(if value.abs() < T::TINY { 0.0 } else { value })
}

/// Sums over the lines of a factor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// The lower triangle of its Gram matrix; empty under the KL loss.
    #[serde(with = "nnls_core::wire")]
    gram: Mat<f64>,
    /// The sum of each component; empty unless the loss or a penalty needs it.
    sums: Vec<f64>,
    /// The penalty on the components that are not fixed.
    pub penalty: f64,
}

impl Totals {
    pub fn new(rank: usize, loss: Loss) -> Self {
        let (side, sums) = if loss == Loss::Kl { (0, rank) } else { (rank, 0) };
        Self { gram: Mat::zeros(side, side), sums: vec![0.0; sums], penalty: 0.0 }
    }

    pub fn of<T: Float>(factor: &Factor<T>, loss: Loss, penalty: (Penalty, usize)) -> Self {
        let mut totals = Self::new(factor.width, loss);
        factor.values.chunks(RUN * factor.size()).for_each(|panels| totals.count(panels, penalty));
        totals
    }

    /// Adds at most [`RUN`] panels. The penalty comes with the number of fixed components.
    pub fn count<T: Float>(&mut self, panels: &[T], (Penalty { l1, l2 }, fixed): (Penalty, usize)) {
        let rank = self.sums.len();
        if rank == 0 {
            dispatch(Gram { panels, gram: &mut self.gram });
        }
        vectorized(
            #[inline(always)]
            || {
                for (k, total) in self.sums.iter_mut().enumerate() {
                    let mut sums = [T::ZERO; LANES];
                    panels.as_chunks::<LANES>().0[k..]
                        .iter()
                        .step_by(rank)
                        .for_each(|run| add(&mut sums, run));
                    *total += sums.iter().map(|sum| sum.to_f64()).sum::<f64>();
                }
                if l1 > 0.0 || l2 > 0.0 {
                    for panel in panels.chunks(rank.max(self.gram.ncols()) * LANES) {
                        let free = &panel[fixed * LANES..];
                        self.penalty += l1 * sum_of(free, free, |x, _| x.at_least(T::ZERO - x))
                            + 0.5 * l2 * sum_of(free, free, |x, y| x * y);
                    }
                }
            },
        );
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.gram += other.gram;
        add(&mut self.sums, &other.sums);
        self.penalty += other.penalty;
        self
    }

    /// The Gram matrix, or under the KL loss the column of sums.
    pub fn moments(&self) -> Mat<f64> {
        match self.gram.ncols() {
            0 => Mat::from_fn(self.sums.len(), 1, |k, _| self.sums[k]),
            rank => Mat::from_fn(rank, rank, |k, l| self.gram[(k.max(l), k.min(l))]),
        }
    }
}

/// A factor with its totals. Iterations share it, and never change it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "T: Float")]
pub(crate) struct Summed<T> {
    pub factor: Arc<Factor<T>>,
    pub totals: Totals,
}

/// Hands out the memory of factors that nothing refers to any more.
#[derive(Debug, Default)]
pub(crate) struct Pool<T> {
    lent: Vec<Arc<Factor<T>>>,
    /// For a copy of a factor in another layout.
    pub scratch: Aligned<T>,
}

impl<T: Float> Pool<T> {
    /// A factor of this shape with any contents. Pass it to [`share`](Self::share) once it is filled.
    pub fn take(&mut self, lines: usize, width: usize) -> Factor<T> {
        let is_free = |it: &Arc<Factor<T>>| {
            Arc::strong_count(it) == 1 && (it.lines, it.width) == (lines, width)
        };
        let free = self
            .lent
            .iter()
            .rposition(is_free)
            .and_then(|at| Arc::into_inner(self.lent.remove(at)));
        free.unwrap_or_else(|| Factor::zeros(lines, width))
    }

    pub fn share(&mut self, factor: Factor<T>) -> Arc<Factor<T>> {
        self.lent.push(Arc::new(factor));
        self.lent[self.lent.len() - 1].clone()
    }
}
