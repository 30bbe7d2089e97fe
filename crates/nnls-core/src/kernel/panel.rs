//! A matrix laid out for whole-vector loads.

use faer::{MatMut, MatRef};

use super::LANES;
use crate::{Element, Tile};

/// Rounds a length up to whole vectors of every instruction set.
#[inline(always)]
pub fn padded(length: usize) -> usize {
    length.next_multiple_of(LANES)
}

/// A column-major matrix whose columns start on cache lines and are padded to whole vectors.
#[derive(Debug, Default)]
pub struct Panel {
    storage: Vec<f64>,
    offset: usize,
    rows: usize,
    cols: usize,
}

impl Panel {
    /// A matrix of zeros, padding included.
    pub fn zeros(rows: usize, cols: usize) -> Self {
        let storage: Vec<f64> =
            super::zeroed(padded(rows).saturating_mul(cols).saturating_add(LANES))
                .expect("out of memory");
        let offset = storage.as_ptr().align_offset(LANES * size_of::<f64>()).min(LANES);
        Self { storage, offset, rows, cols }
    }

    /// A copy of `tile`.
    pub fn from_tile(tile: Tile<'_>) -> Self {
        let mut panel = Self::default();
        panel.assign(tile);
        panel
    }

    /// A copy of `matrix`.
    pub fn from_view<E: Element>(matrix: MatRef<'_, E>) -> Self {
        Self::from_tile(Tile::new(matrix, &mut Vec::new()))
    }

    /// Becomes a copy of `tile`, reusing the storage.
    pub fn assign(&mut self, tile: Tile<'_>) {
        let (rows, cols) = tile.shape();
        self.reshape(rows, cols);
        tile.copy_columns(self.values_mut(), padded(rows));
    }

    /// Takes a new shape, reusing the storage. If the shape changes, all entries become zero.
    pub fn reshape(&mut self, rows: usize, cols: usize) {
        if (rows, cols) == (self.rows, self.cols) {
            return;
        }
        if padded(rows).saturating_mul(cols) > self.storage.len() - self.offset {
            *self = Self::zeros(rows, cols);
        } else {
            (self.rows, self.cols) = (rows, cols);
            self.values_mut().fill(0.0);
        }
    }

    /// The number of rows, without padding.
    #[inline(always)]
    pub fn nrows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    #[inline(always)]
    pub fn ncols(&self) -> usize {
        self.cols
    }

    /// The distance between columns.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        padded(self.rows)
    }

    /// All columns, one after another, with their padding.
    #[inline(always)]
    pub fn values(&self) -> &[f64] {
        &self.storage[self.offset..][..self.stride() * self.cols]
    }

    /// All columns, one after another, with their padding.
    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f64] {
        let length = self.stride() * self.cols;
        &mut self.storage[self.offset..][..length]
    }

    #[inline(always)]
    pub(super) fn as_ptr(&self) -> *const f64 {
        self.storage.as_ptr().wrapping_add(self.offset)
    }

    #[inline(always)]
    pub(super) fn as_mut_ptr(&mut self) -> *mut f64 {
        self.storage.as_mut_ptr().wrapping_add(self.offset)
    }

    /// One column with its padding.
    #[inline(always)]
    pub fn col(&self, col: usize) -> &[f64] {
        &self.storage[self.offset + col * self.stride()..][..self.stride()]
    }

    /// One column with its padding.
    #[inline(always)]
    pub fn col_mut(&mut self, col: usize) -> &mut [f64] {
        let stride = self.stride();
        &mut self.storage[self.offset + col * stride..][..stride]
    }

    /// All of exactly `N` columns at once.
    ///
    /// # Panics
    /// If the panel has fewer than `N` columns.
    #[inline(always)]
    pub fn cols_mut<const N: usize>(&mut self) -> [&mut [f64]; N] {
        let stride = self.stride();
        let mut rest = self.values_mut();
        std::array::from_fn(|_| {
            let (col, after) = std::mem::take(&mut rest).split_at_mut(stride);
            rest = after;
            col
        })
    }

    /// The matrix as a faer view.
    pub fn as_ref(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(self.values(), self.stride(), self.cols)
            .subrows(0, self.rows)
    }

    /// The matrix as a faer view.
    pub fn as_mut(&mut self) -> MatMut<'_, f64> {
        let (stride, rows, cols) = (self.stride(), self.rows, self.cols);
        MatMut::from_column_major_slice_mut(self.values_mut(), stride, cols).subrows_mut(0, rows)
    }

    /// The matrix as a tile.
    pub fn as_tile(&self) -> Tile<'_> {
        Tile(crate::columns::Stored::F64(self.as_ref()))
    }
}

impl Clone for Panel {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.rows, self.cols);
        copy.values_mut().copy_from_slice(self.values());
        copy
    }
}
