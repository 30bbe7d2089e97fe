//! Sparse matrices, stored by columns, as blocks of [`Columns`].

use std::ops::Range;

use faer::sparse::{SparseColMat, SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Index, MatRef};

use crate::columns::Stored;
use crate::{Columns, Element, Error, Tile};

/// The form in which the kernels meet sparse data. Rows ascend within a column.
pub(crate) type SparseRef<'a> = SparseColMatRef<'a, u64, f64>;
pub(crate) type Sparse = SparseColMat<u64, f64>;

/// Views compressed sparse columns: column `j` has the entries `starts[j]..starts[j + 1]`.
///
/// # Errors
/// If the arrays do not describe a matrix of this shape with ascending rows in each column.
pub fn sparse_view<'a, I: Index, E>(
    (rows, cols): (usize, usize),
    starts: &'a [I],
    row_indices: &'a [I],
    values: &'a [E],
) -> Result<SparseColMatRef<'a, I, E>, Error> {
    let fault = |reason: String| Err(Error::SparseStructure { reason });
    if rows.max(cols).max(values.len()) > I::MAX.zx() / 2 {
        return fault(format!("it is too large for {}-bit indices", I::BITS));
    } else if starts.len() != cols + 1 || row_indices.len() != values.len() {
        return fault("its arrays have the wrong lengths".into());
    } else if starts[cols].zx() > values.len() {
        return fault("its columns end past its entries".into());
    }
    for (col, ends) in starts.windows(2).enumerate() {
        let Some(indices) = row_indices.get(ends[0].zx()..ends[1].zx()) else {
            return fault(format!("column {col} does not lie within its entries"));
        };
        if !indices.is_sorted_by(|a, b| a < b) {
            return fault(format!("the rows of column {col} do not ascend"));
        } else if let Some(row) = indices.last().map(|row| row.zx()).filter(|&row| row >= rows) {
            return fault(format!("column {col} has row {row}, but there are {rows} rows"));
        }
    }
    Ok(SparseColMatRef::new(
        SymbolicSparseColMatRef::new_checked(rows, cols, starts, None, row_indices),
        values,
    ))
}

impl<'a> Tile<'a> {
    /// Converts some columns of a sparse matrix into `scratch`. Repeated entries add up.
    pub fn sparse<I: Index, E: Element>(
        matrix: SparseColMatRef<'_, I, E>,
        columns: Range<usize>,
        scratch: &'a mut Vec<f64>,
    ) -> Self {
        let (rows, width) = (matrix.nrows(), columns.len());
        let indices = |col| matrix.symbolic().row_idx_of_col_raw(col);
        let entries = |col| indices(col).iter().zip(matrix.val_of_col(col));
        scratch.clear();
        if !columns.clone().all(|col| indices(col).is_sorted_by(|a, b| a < b)) {
            scratch.resize(rows * width, 0.0);
            for (col, out) in columns.zip(scratch.chunks_mut(rows.max(1))) {
                entries(col).for_each(|(row, value)| out[row.zx()] += value.to_f64());
            }
            return Self(Stored::F64(MatRef::from_column_major_slice(scratch, rows, width)));
        }
        let word = |index: usize| f64::from_bits(index as u64);
        let mut count = 0;
        scratch.push(word(0));
        scratch.extend(columns.clone().map(|col| {
            count += indices(col).len();
            word(count)
        }));
        columns
            .clone()
            .for_each(|col| scratch.extend(indices(col).iter().map(|row| word(row.zx()))));
        columns.for_each(|col| {
            scratch.extend(matrix.val_of_col(col).iter().map(|value| value.to_f64()))
        });
        let (structure, values) = scratch.split_at(width + 1 + count);
        let (starts, indices) = bytemuck::cast_slice::<f64, u64>(structure).split_at(width + 1);
        let structure = SymbolicSparseColMatRef::new_checked(rows, width, starts, None, indices);
        Self(Stored::Sparse(SparseColMatRef::new(structure, values)))
    }
}

impl<I: Index, E: Element> Columns for SparseColMatRef<'_, I, E> {
    fn shape(&self) -> (usize, usize) {
        (self.nrows(), self.ncols())
    }

    fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
        Tile::sparse(*self, columns, scratch)
    }

    fn stored_entries(&self) -> Option<usize> {
        Some(self.compute_nnz())
    }
}

/// The rows and values of one column.
#[inline(always)]
pub(crate) fn entries(
    matrix: SparseRef<'_>,
    col: usize,
) -> impl Iterator<Item = (usize, f64)> + Clone {
    let rows = matrix.symbolic().row_idx_of_col_raw(col);
    rows.iter().zip(matrix.val_of_col(col)).map(|(&row, &value)| (row as usize, value))
}

/// Adds `weight` times one column to `out`.
#[inline(always)]
pub(crate) fn add_column(matrix: SparseRef<'_>, col: usize, weight: f64, out: &mut [f64]) {
    entries(matrix, col).for_each(|(row, value)| out[row] += weight * value);
}

/// An owned copy of `matrix`, or of its transpose.
pub(crate) fn copy(matrix: SparseRef<'_>, transposed: bool) -> Result<Sparse, Error> {
    let too_large = |_| Error::TooLarge { rows: matrix.nrows(), cols: matrix.ncols() };
    if transposed {
        matrix.transpose().to_col_major().map_err(too_large)
    } else {
        Ok(Sparse::new(matrix.symbolic().to_owned().map_err(too_large)?, matrix.val().to_vec()))
    }
}
