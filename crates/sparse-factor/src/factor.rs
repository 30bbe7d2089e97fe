//! One factor, stored as its share of nonzeros calls for.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use faer::sparse::{SparseColMat, SparseColMatRef, SymbolicSparseColMat};
use faer::{Mat, MatMut, MatRef};

use crate::kernel::{Diagonals, Lines};
use crate::{Error, Scalar};

/// An entry of a dense product takes this share of the time of a stored one in a sparse product.
const DENSE_COST: f64 = 0.25;

/// A matrix with finite entries. Clones, transposes and conjugates share its storage.
#[derive(Clone, Debug)]
pub struct Factor<T> {
    storage: Arc<Storage<T>>,
    is_transposed: bool,
    pub(crate) is_conjugated: bool,
}

#[derive(Debug)]
struct Storage<T> {
    shape: (usize, usize),
    nonzeros: usize,
    dense: Option<Mat<T>>,
    /// By rows and by columns. Without `dense`, the second is there from the start.
    lines: [OnceLock<Lines<T>>; 2],
    diagonals: [OnceLock<Option<Diagonals<T>>>; 2],
}

impl<T: Scalar> Factor<T> {
    /// A copy of `matrix`.
    ///
    /// # Errors
    /// If it is empty or not finite.
    pub fn from_dense(matrix: MatRef<'_, T>) -> Result<Self, Error> {
        crate::target::largest(matrix).map(|_| Self::new(matrix.to_owned()))
    }

    /// A copy of `matrix`, without the zeros that it stores.
    ///
    /// # Errors
    /// If it is empty or not finite.
    pub fn from_sparse(matrix: SparseColMatRef<'_, u32, T>) -> Result<Self, Error> {
        crate::target::check_shape(matrix.shape())?;
        let mut columns = Lines::default();
        for col in 0..matrix.ncols() {
            for (row, &value) in matrix.row_idx_of_col(col).zip(matrix.val_of_col(col)) {
                crate::target::check_entry(row, col, value)?;
                columns.push(row, value);
            }
            columns.end_line();
        }
        Ok(Self::of_columns(matrix.nrows(), columns))
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        let (rows, columns) = self.storage.shape;
        if self.is_transposed { (columns, rows) } else { (rows, columns) }
    }

    /// The entries that are not zero.
    pub fn nonzeros(&self) -> usize {
        self.storage.nonzeros
    }

    /// Whether it is stored with its zeros, as it is if over a quarter of the entries are not.
    pub fn is_dense(&self) -> bool {
        self.storage.dense.is_some()
    }

    /// The transpose.
    #[must_use]
    pub fn transpose(&self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self.clone() }
    }

    /// The complex conjugate.
    #[must_use]
    pub fn conjugate(&self) -> Self {
        Self { is_conjugated: !self.is_conjugated, ..self.clone() }
    }

    /// The conjugate transpose.
    #[must_use]
    pub fn adjoint(&self) -> Self {
        self.transpose().conjugate()
    }

    /// A dense copy.
    pub fn to_dense(&self) -> Mat<T> {
        let mut dense = Mat::zeros(self.shape().0, self.shape().1);
        self.write_columns(0..self.shape().1, dense.as_mut());
        dense
    }

    /// A copy in compressed columns.
    pub fn to_sparse(&self) -> SparseColMat<u32, T> {
        let (Lines { starts, places, values }, (rows, columns)) =
            (self.transpose().rows().clone(), self.shape());
        let pattern = SymbolicSparseColMat::new_checked(rows, columns, starts, None, places);
        SparseColMat::new(pattern, values.into_iter().map(|value| self.seen(value)).collect())
    }

    /// The factor with `change` applied to each nonzero.
    pub(crate) fn map<U: Scalar>(&self, change: impl Fn(T) -> U) -> Factor<U> {
        let change = |value| change(self.seen(value));
        let factor = match &self.storage.dense {
            Some(dense) => Factor::new(dense.map(|&value| change(value))),
            None => {
                let Lines { starts, places, values } = self.lines(1);
                let values = values.iter().map(|&value| change(value)).collect();
                Factor::of_columns(
                    self.storage.shape.0,
                    Lines { starts: starts.clone(), places: places.clone(), values },
                )
            }
        };
        Factor { is_transposed: self.is_transposed, ..factor }
    }

    pub(crate) fn new(matrix: Mat<T>) -> Self {
        let count =
            |column| matrix.col_as_slice(column).iter().filter(|&&value| value != T::ZERO).count();
        let (shape, nonzeros) = (matrix.shape(), (0..matrix.ncols()).map(count).sum());
        if nonzeros as f64 <= DENSE_COST * shape.0 as f64 * shape.1 as f64 {
            return Self::of_columns(shape.0, Lines::of_columns(matrix.as_ref()));
        }
        Self::stored(shape, nonzeros, Some(matrix), OnceLock::new())
    }

    pub(crate) fn of_columns(rows: usize, columns: Lines<T>) -> Self {
        Self::stored((rows, columns.count()), columns.values.len(), None, columns.into())
    }

    /// From the places and values in each column, in any order.
    pub(crate) fn of_entries<C: IntoIterator<Item = (usize, T)>>(
        rows: usize,
        columns: impl Iterator<Item = C>,
    ) -> Self {
        let (mut lines, mut entries) = (Lines::default(), Vec::new());
        for column in columns {
            entries.extend(column);
            entries.sort_unstable_by_key(|entry| entry.0);
            entries.drain(..).for_each(|(row, value)| lines.push(row, value));
            lines.end_line();
        }
        Self::of_columns(rows, lines)
    }

    /// `value` on the diagonal.
    pub(crate) fn diagonal((rows, columns): (usize, usize), value: T) -> Self {
        Self::of_entries(
            rows,
            (0..columns).map(|column| (column < rows).then_some((column, value))),
        )
    }

    fn stored(
        shape: (usize, usize),
        nonzeros: usize,
        dense: Option<Mat<T>>,
        columns: OnceLock<Lines<T>>,
    ) -> Self {
        let storage = Storage {
            shape,
            nonzeros,
            dense,
            lines: [OnceLock::new(), columns],
            diagonals: Default::default(),
        };
        Self { storage: Arc::new(storage), is_transposed: false, is_conjugated: false }
    }

    /// The time of a product with one of many vectors, in stored entries of a sparse matrix.
    pub(crate) fn cost(&self) -> f64 {
        if self.dense().is_some() {
            dense_cost(self.shape())
        } else {
            (self.nonzeros() + self.shape().0) as f64
        }
    }

    /// The entries before any conjugation, if they are stored densely.
    pub(crate) fn dense(&self) -> Option<MatRef<'_, T>> {
        self.storage
            .dense
            .as_ref()
            .map(|it| if self.is_transposed { it.transpose() } else { it.as_ref() })
    }

    /// The entries before any conjugation, by rows.
    pub(crate) fn rows(&self) -> &Lines<T> {
        self.lines(usize::from(self.is_transposed))
    }

    /// Likewise by pieces of diagonals, if those are full enough to be faster.
    pub(crate) fn diagonals(&self) -> Option<&Diagonals<T>> {
        self.storage.diagonals[usize::from(self.is_transposed)]
            .get_or_init(|| Diagonals::new(self.rows()))
            .as_ref()
    }

    /// Writes some columns into zeros.
    pub(crate) fn write_columns(&self, columns: Range<usize>, mut out: MatMut<'_, T>) {
        match self.dense().map(|dense| dense.get(.., columns.clone())) {
            Some(dense) if self.is_conjugated => out.copy_from(dense.conjugate()),
            Some(dense) => out.copy_from(dense),
            None => {
                let lines = self.lines(usize::from(!self.is_transposed));
                for (at, column) in columns.enumerate() {
                    lines.line(column).for_each(|(row, value)| out[(row, at)] = self.seen(value));
                }
            }
        }
    }

    fn seen(&self, value: T) -> T {
        if self.is_conjugated { value.conjugate() } else { value }
    }

    fn lines(&self, side: usize) -> &Lines<T> {
        self.storage.lines[side].get_or_init(|| match &self.storage.dense {
            Some(dense) if side == 1 => Lines::of_columns(dense.as_ref()),
            _ => self.lines(1).transposed(self.storage.shape.0),
        })
    }
}

pub(crate) fn dense_cost((rows, columns): (usize, usize)) -> f64 {
    DENSE_COST * rows as f64 * columns as f64
}
