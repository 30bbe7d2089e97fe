//! A copy of some columns of the data, on which the slower methods work.

use std::ops::Range;

use faer::{ColRef, Mat, MatRef};
use nnls_core::diagnose::stretches;
use nnls_core::{Columns, Tile, sparse_view, unit_scale};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use crate::exchange::Column;

/// Of long columns fewer are drawn, to stay within 64 MB.
const MOST_VALUES: usize = 1 << 23;
/// But never fewer than this.
const FEWEST_COLUMNS: usize = 2048;

/// The ascending places of `wanted` columns and of at most `most` others, drawn at random.
pub(crate) fn draw<'a>(
    (rows, columns): (usize, usize),
    most: usize,
    wanted: impl Iterator<Item = &'a usize>,
    rng: &mut Xoshiro256PlusPlus,
) -> Vec<usize> {
    let count = (MOST_VALUES / rows).max(FEWEST_COLUMNS).min(most).min(columns);
    let drawn = stretches(columns, count).map(|it| rng.random_range(it));
    let mut indices: Vec<usize> = drawn.chain(wanted.copied()).collect();
    indices.sort();
    indices.dedup();
    indices
}

/// The value that this `share` of the `values` lie below, or 0 if there are none.
pub(crate) fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((share * last as f64) as usize, f64::total_cmp).1
}

/// Columns that are not zero, each with its `norm`.
pub(crate) struct Sample {
    pub rows: usize,
    pub columns: Vec<Column>,
}

/// Some columns of a sample, each times a weight, as a block of data.
#[derive(Clone)]
pub(crate) struct Weighted<'a> {
    pub rows: usize,
    pub members: Vec<(&'a Column, f64)>,
}

impl Sample {
    pub fn new(rows: usize, mut columns: Vec<Column>) -> Self {
        columns.retain(|column| column.norm > 0.0);
        Self { rows, columns }
    }

    /// The columns that have a weight.
    pub fn weighted(&self, weight: impl Fn(usize, &Column) -> Option<f64>) -> Weighted<'_> {
        let members = self.columns.iter().enumerate();
        let members = members.filter_map(|(at, column)| Some((column, weight(at, column)?)));
        Weighted { rows: self.rows, members: members.collect() }
    }

    /// The columns that `keep` accepts, times the one power of two that brings the longest near 1.
    pub fn scaled(&self, keep: impl Fn(usize) -> bool) -> Weighted<'_> {
        let kept = (0..self.columns.len()).filter(|&at| keep(at));
        let scale = unit_scale(kept.map(|at| self.columns[at].norm).fold(0.0, f64::max));
        self.weighted(|at, _| keep(at).then_some(scale))
    }
}

impl Weighted<'_> {
    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn norm(&self, at: usize) -> f64 {
        self.members[at].0.norm * self.members[at].1
    }

    /// One column with all its rows.
    pub fn dense(&self, at: usize) -> Vec<f64> {
        let mut values = vec![0.0; self.rows];
        self.add(at, 1.0, &mut values);
        values
    }

    /// Adds `factor` times one column to `out`.
    pub fn add(&self, at: usize, factor: f64, out: &mut [f64]) {
        let (column, weight) = self.members[at];
        column.for_each(|row, value| out[row] += factor * (weight * value));
    }

    /// The inner product of one column and `other`.
    pub fn dot(&self, at: usize, other: &[f64]) -> f64 {
        self.members[at].0.dot(other) * self.members[at].1
    }

    /// These columns times the transpose of `h`, which has mostly zeros.
    pub fn times_transposed(&self, h: MatRef<'_, f64>) -> Mat<f64> {
        let mut product = Mat::zeros(self.rows, h.nrows());
        for (at, h) in h.col_iter().enumerate() {
            for (k, &weight) in h.iter().enumerate().filter(|entry| *entry.1 != 0.0) {
                self.add(at, weight, product.col_as_slice_mut(k));
            }
        }
        product
    }

    fn is_sparse(&self) -> bool {
        self.members.iter().any(|member| member.0.rows.is_some())
    }
}

impl Columns for Weighted<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.rows, self.len())
    }

    fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
        let members = &self.members[columns];
        if members.iter().all(|member| member.0.rows.is_none()) {
            scratch.clear();
            for (column, weight) in members {
                scratch.extend(column.values.iter().map(|value| weight * value));
            }
            return Tile::from_columns(scratch, self.rows, members.len());
        }
        let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
        for (column, weight) in members {
            column.for_each(|row, value| {
                rows.push(row);
                values.push(weight * value);
            });
            starts.push(rows.len());
        }
        let matrix = sparse_view((self.rows, members.len()), &starts, &rows, &values);
        Tile::sparse(matrix.expect("the rows of a column ascend"), 0..members.len(), scratch)
    }

    fn stored_entries(&self) -> Option<usize> {
        self.is_sparse().then(|| self.members.iter().map(|member| member.0.values.len()).sum())
    }
}

impl Column {
    /// One column of a tile, which stays sparse if the tile is.
    pub(crate) fn of_tile(tile: Tile<'_>, column: usize, index: usize) -> Self {
        let (rows, values) = if let Some((rows, values)) = tile.stored(column) {
            (Some(rows.iter().map(|&row| row as usize).collect()), values.to_vec())
        } else {
            let mut values = vec![0.0; tile.shape().0];
            tile.copy_column(column, &mut values);
            (None, values)
        };
        Self { index, score: 0.0, norm: ColRef::from_slice(&values).norm_l2(), values, rows }
    }

    /// Calls `visit` with the row and the value of each stored entry.
    #[inline]
    pub(crate) fn for_each(&self, mut visit: impl FnMut(usize, f64)) {
        match &self.rows {
            Some(rows) => rows.iter().zip(&self.values).for_each(|(&row, &x)| visit(row, x)),
            None => self.values.iter().enumerate().for_each(|(row, &x)| visit(row, x)),
        }
    }

    pub(crate) fn dot(&self, other: &[f64]) -> f64 {
        let mut sum = 0.0;
        self.for_each(|row, value| sum += value * other[row]);
        sum
    }

    pub(crate) fn divide_rows(&mut self, divisors: &[f64]) {
        let row = |at: usize| self.rows.as_ref().map_or(at, |rows| rows[at]);
        self.values.iter_mut().enumerate().for_each(|(at, value)| *value /= divisors[row(at)]);
        self.norm = ColRef::from_slice(&self.values).norm_l2();
    }

    pub(crate) fn make_dense(&mut self, rows: usize) {
        let mut values = vec![0.0; rows];
        self.for_each(|row, value| values[row] = value);
        (self.values, self.rows) = (values, None);
    }
}
