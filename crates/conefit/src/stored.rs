//! Operators and complex matrices in files. Nothing here computes.

use std::path::Path;

use conefit_io::{self as io, Complex, Dataset, FileError, Order};
use nnls_core::Columns;
use nnls_core::faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use nnls_core::faer::{Mat, MatRef};
use sparse_factor::{Factor, Operator, Scalar, c64};

/// An operator whose type is known only once it is read.
#[derive(Clone, Debug)]
pub enum AnyOperator {
    /// Every factor is real.
    Real(Operator<f64>),
    /// Some factor is complex.
    Complex(Operator<c64>),
}

/// Reads an operator in FAµST's layout, as [`io::read_factors`] describes it.
///
/// # Errors
/// If the file has no such list, or its factors are not finite or do not follow each other.
pub fn load_operator(path: &Path) -> Result<AnyOperator, FileError> {
    let factors = io::read_factors(path)?;
    match factors.iter().any(|factor| factor.imaginary.is_some()) {
        true => operator(&factors).map(AnyOperator::Complex),
        false => operator(&factors).map(AnyOperator::Real),
    }
    .map_err(|reason| FileError { path: path.to_owned(), cause: io::Error::Damaged(reason) })
}

/// Writes an operator in that layout, whole or not at all.
///
/// # Errors
/// If the file cannot be written, or would be over 2 GiB.
pub fn save_operator<T: Scalar>(path: &Path, operator: &Operator<T>) -> Result<(), FileError> {
    let stored = |factor: &Factor<T>| {
        if factor.is_dense() {
            return to_parts(factor.to_dense().as_ref());
        }
        let sparse = factor.to_sparse();
        let (starts, rows) = (sparse.symbolic().col_ptr(), sparse.symbolic().row_idx());
        split(sparse.val().iter(), |values| {
            Dataset::from_compressed_columns(factor.shape(), starts.into(), rows.into(), values)
        })
    };
    let factors: Result<Vec<_>, _> = operator.factors().iter().map(stored).collect();
    io::write_factors(path, &factors.map_err(|cause| FileError { path: path.to_owned(), cause })?)
}

/// A dense matrix from its parts, with a column for each sample. A real one takes only the first.
pub fn from_parts<T: Scalar>(real: &Dataset, imaginary: Option<&Dataset>) -> Mat<T> {
    let (real, imaginary) = (real.to_matrix::<f64>(), imaginary.map(Dataset::to_matrix::<f64>));
    Mat::from_fn(real.nrows(), real.ncols(), |i, j| {
        T::from_parts(real[(i, j)], imaginary.as_ref().map_or(0.0, |it| it[(i, j)]))
    })
}

/// The parts of a dense matrix.
///
/// # Errors
/// Only if a [`Dataset`] cannot have its shape.
pub fn to_parts<T: Scalar>(matrix: MatRef<'_, T>) -> Result<Complex, io::Error> {
    let values = Vec::from_iter(matrix.col_iter().flat_map(|column| column.iter().copied()));
    split(values.iter(), |values| Dataset::new(values, &[matrix.nrows(), matrix.ncols()], Order::F))
}

fn split<'a, T: Scalar>(
    values: impl Iterator<Item = &'a T> + Clone,
    make: impl Fn(Vec<f64>) -> Result<Dataset, io::Error>,
) -> Result<Complex, io::Error> {
    let imaginary =
        T::IS_COMPLEX.then(|| make(values.clone().map(|value| value.parts().1).collect()));
    Ok(Complex {
        real: make(values.map(|value| value.parts().0).collect())?,
        imaginary: imaginary.transpose()?,
    })
}

fn operator<T: Scalar>(factors: &[Complex]) -> Result<Operator<T>, String> {
    let factor = |Complex { real, imaginary }: &Complex| {
        let Some(sparse) = real.sparse() else {
            return Factor::from_dense(from_parts(real, imaginary.as_ref()).as_ref());
        };
        let others =
            imaginary.as_ref().and_then(Dataset::sparse).map(|it| it.values.to_real::<f64>());
        let values = sparse.values.to_real::<f64>().into_iter().enumerate();
        let values = Vec::from_iter(
            values
                .map(|(at, value)| T::from_parts(value, others.as_ref().map_or(0.0, |it| it[at]))),
        );
        let pattern = SymbolicSparseColMatRef::new_checked(
            real.shape().0,
            real.shape().1,
            sparse.starts,
            None,
            sparse.indices,
        );
        Factor::from_sparse(SparseColMatRef::new(pattern, &values))
    };
    let named = |(at, stored)| factor(stored).map_err(|error| format!("in factor {at}, {error}"));
    Operator::new(factors.iter().enumerate().map(named).collect::<Result<_, _>>()?)
        .map_err(|error| error.to_string())
}
