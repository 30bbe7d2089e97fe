//! Data as solvers meet it: a block of columns, read one tile at a time.

use std::ops::Range;

use faer::{Mat, MatRef};

use crate::sparse::{self, SparseRef};
use crate::{Element, Error, Input};

/// A block of samples, one per column, in whatever type and layout it is stored.
///
/// faer matrices and views of any [`Element`] type implement this. Other storage needs only to
/// produce a [`Tile`].
pub trait Columns: Sync {
    /// The number of rows (bands, features) and of columns (samples).
    fn shape(&self) -> (usize, usize);

    /// Some consecutive columns, borrowed if possible and otherwise converted into `scratch`.
    fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a>;

    /// How many entries are stored, if the block is sparse.
    fn stored_entries(&self) -> Option<usize> {
        None
    }
}

/// A few columns in a form that the kernels read: floats, sparse or contiguous along rows or
/// columns.
#[derive(Clone, Copy, Debug)]
pub struct Tile<'a>(pub(crate) Stored<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Stored<'a> {
    F32(MatRef<'a, f32>),
    F64(MatRef<'a, f64>),
    Sparse(SparseRef<'a>),
}

impl<'a> Tile<'a> {
    /// Borrows `matrix`, or converts it into `scratch` if its type or strides need that.
    pub fn new<E: Element>(matrix: MatRef<'a, E>, scratch: &'a mut Vec<f64>) -> Self {
        E::in_place(matrix).unwrap_or_else(|| Self(Stored::F64(convert(matrix, scratch))))
    }

    /// Borrows `values`, which holds one column of `rows` entries after another.
    ///
    /// # Panics
    /// If `values` does not have `rows * columns` entries.
    pub fn from_columns(values: &'a [f64], rows: usize, columns: usize) -> Self {
        Self(Stored::F64(MatRef::from_column_major_slice(values, rows, columns)))
    }

    /// The number of rows and of columns.
    pub fn shape(self) -> (usize, usize) {
        match self.0 {
            Stored::F32(matrix) => matrix.shape(),
            Stored::F64(matrix) => matrix.shape(),
            Stored::Sparse(matrix) => (matrix.nrows(), matrix.ncols()),
        }
    }

    /// The tile as an `f64` view, converted into `scratch` if it is stored otherwise.
    pub fn to_f64<'s>(self, scratch: &'s mut Vec<f64>) -> MatRef<'s, f64>
    where
        'a: 's,
    {
        match self.0 {
            Stored::F32(matrix) => convert(matrix, scratch),
            Stored::F64(matrix) => matrix,
            Stored::Sparse(_) => {
                let (rows, columns) = self.shape();
                scratch.resize(rows * columns, 0.0);
                self.copy_columns(scratch, rows);
                MatRef::from_column_major_slice(scratch, rows, columns)
            }
        }
    }

    /// The ascending rows and the values that one column stores, if the tile is sparse.
    pub fn stored(self, column: usize) -> Option<(&'a [u64], &'a [f64])> {
        let Stored::Sparse(matrix) = self.0 else { return None };
        Some((matrix.symbolic().row_idx_of_col_raw(column), matrix.val_of_col(column)))
    }

    /// Copies one column into the start of `out`.
    pub fn copy_column(self, column: usize, out: &mut [f64]) {
        match self.0 {
            Stored::F32(matrix) => copy_column(matrix, column, out),
            Stored::F64(matrix) => copy_column(matrix, column, out),
            Stored::Sparse(matrix) => {
                out[..matrix.nrows()].fill(0.0);
                sparse::add_column(matrix, column, 1.0, out);
            }
        }
    }

    /// Copies every column into `out`, `stride` apart.
    pub(crate) fn copy_columns(self, out: &mut [f64], stride: usize) {
        let done = match self.0 {
            Stored::F32(matrix) => transpose_bands(matrix, out, stride),
            Stored::F64(matrix) => transpose_bands(matrix, out, stride),
            Stored::Sparse(_) => 0,
        };
        (done..self.shape().1)
            .for_each(|column| self.copy_column(column, &mut out[column * stride..]));
    }

    /// Checks every entry, for a tile of `input` that starts at column `first`.
    ///
    /// Call this once a kernel's sum has come out infinite or NaN; clean data needs no scan.
    ///
    /// # Errors
    /// [`Error::NotFinite`] for the first such entry.
    pub fn check_finite(self, input: Input, first: usize) -> Result<(), Error> {
        let (rows, columns) = self.shape();
        let mut values = vec![0.0; rows];
        for column in 0..columns {
            if matches!(self.0, Stored::Sparse(matrix) if matrix.val_of_col(column).iter().all(|value| value.is_finite()))
            {
                continue;
            }
            self.copy_column(column, &mut values);
            if let Some(row) = values.iter().position(|value| !value.is_finite()) {
                let (col, value) = (first + column, values[row]);
                return Err(Error::NotFinite { input, row, col, value });
            }
        }
        Ok(())
    }
}

impl<E: Element> Columns for MatRef<'_, E> {
    fn shape(&self) -> (usize, usize) {
        (self.nrows(), self.ncols())
    }

    fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
        Tile::new(self.subcols(columns.start, columns.len()), scratch)
    }
}

impl<E: Element> Columns for Mat<E> {
    fn shape(&self) -> (usize, usize) {
        (self.nrows(), self.ncols())
    }

    fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
        Tile::new(self.subcols(columns.start, columns.len()), scratch)
    }
}

impl<C: Columns + ?Sized> Columns for &C {
    fn shape(&self) -> (usize, usize) {
        (**self).shape()
    }

    fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
        (**self).tile(columns, scratch)
    }

    fn stored_entries(&self) -> Option<usize> {
        (**self).stored_entries()
    }
}

/// Converts in the order of storage, so that the source is read as a stream.
fn convert<'s, E: Element>(matrix: MatRef<'_, E>, scratch: &'s mut Vec<f64>) -> MatRef<'s, f64> {
    let by_rows = matrix.col_stride().abs() < matrix.row_stride().abs() && matrix.ncols() > 1;
    let source = if by_rows { matrix.transpose() } else { matrix };
    let (rows, columns) = source.shape();
    scratch.resize(rows * columns, 0.0);
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for column in 0..columns {
                copy_column(source, column, &mut scratch[column * rows..]);
            }
        },
    );
    let converted = MatRef::from_column_major_slice(scratch, rows, columns);
    if by_rows { converted.transpose() } else { converted }
}

/// Copies the leading columns of a row-major matrix in square blocks, which use whole cache lines
/// on both sides. Returns how many columns that covered.
fn transpose_bands<E: Element>(matrix: MatRef<'_, E>, out: &mut [f64], stride: usize) -> usize {
    const BLOCK: usize = 8;
    /// Columns whose current cache lines fit in the first-level cache together.
    const BAND: usize = 128;
    let Some(matrix) =
        matrix.try_as_row_major().filter(|_| matrix.row_stride() != 1 && matrix.nrows() >= BLOCK)
    else {
        return 0;
    };
    let (rows, columns) = matrix.shape();
    for band in (0..columns).step_by(BAND) {
        for row in (0..rows).step_by(BLOCK).map(|row| row.min(rows - BLOCK)) {
            let width = BAND.min(columns - band);
            let sources: [&[E]; BLOCK] =
                std::array::from_fn(|k| &matrix.row(row + k).as_slice()[band..][..width]);
            for column in 0..width {
                let values: [f64; BLOCK] = std::array::from_fn(|k| sources[k][column].to_f64());
                out[(band + column) * stride + row..][..BLOCK].copy_from_slice(&values);
            }
        }
    }
    columns
}

#[inline(always)]
pub(crate) fn copy_column<E: Element>(matrix: MatRef<'_, E>, column: usize, out: &mut [f64]) {
    let (source, out) = (matrix.col(column), &mut out[..matrix.nrows()]);
    match source.try_as_col_major() {
        Some(source) => {
            for (out, value) in out.iter_mut().zip(source.as_slice()) {
                *out = value.to_f64();
            }
        }
        None => {
            for (out, value) in out.iter_mut().zip(source.iter()) {
                *out = value.to_f64();
            }
        }
    }
}
