//! What can be wrong with the input.

use std::fmt;

/// Bad input. Stopping early is not an error but a [`Status`](crate::Status).
///
/// Rows and columns are counted from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant and fields")]
pub enum Error {
    #[error("the {input} has {value} at row {row}, column {col} (counting from 0)")]
    NotFinite { input: Input, row: usize, col: usize, value: f64 },

    #[error("the dictionary has {dictionary} rows, but the data has {data}")]
    RowMismatch { dictionary: usize, data: usize },

    #[error("the {input} is {} x {}, but must be {} x {}", found.0, found.1, expected.0, expected.1)]
    Shape { input: Input, found: (usize, usize), expected: (usize, usize) },

    #[error("the {input} is empty: it has {rows} rows and {cols} columns")]
    Empty { input: Input, rows: usize, cols: usize },

    #[error(
        "the weight at row {row}, column {col} (counting from 0) is {value}, but weights must be \
         finite and not negative"
    )]
    Weight { row: usize, col: usize, value: f64 },

    #[error("the output for the {name} has room for {found} values, but needs {expected}")]
    OutputLength { name: &'static str, found: usize, expected: usize },

    #[error("there is not enough memory for a {rows} x {cols} matrix")]
    TooLarge { rows: usize, cols: usize },

    #[error("{name} is {value}, but must be {requirement}")]
    Setting { name: &'static str, value: f64, requirement: &'static str },

    #[error("there are {found} {name} bounds, but the dictionary has {atoms} atoms")]
    BoundCount { name: &'static str, found: usize, atoms: usize },

    #[error("the sparse matrix is malformed: {reason}")]
    SparseStructure { reason: String },

    #[error("the Gram matrix is not AᵀA for any A: {reason}")]
    NotGram { reason: String },

    #[error("no b has the products (and norm) given in column {col}, with this Gram matrix")]
    Inconsistent { col: usize },

    #[error("the preparation was cancelled")]
    Cancelled,

    #[error("no coefficients satisfy the constraints: {reason}")]
    Infeasible { reason: String },

    #[error(
        "the coefficient of atom {atom} in column {col} is too large or too small for f{bits}; \
         bring the dictionary and the data to closer units"
    )]
    OutOfRange { atom: usize, col: usize, bits: usize },
}

/// Which argument an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// The known components, `A`.
    Dictionary,
    /// The samples, `B` or `X`.
    Data,
    /// `AᵀA`.
    Gram,
    /// The norms of the samples.
    Norms,
    /// The weights of the data's rows or entries.
    Weights,
    /// Earlier coefficients to start from.
    WarmStart,
    /// Coefficients to be assessed.
    Coefficients,
    /// Components to compare with.
    Reference,
}

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Dictionary => "dictionary",
            Self::Data => "data",
            Self::Gram => "Gram matrix",
            Self::Norms => "row of norms",
            Self::Weights => "matrix of weights",
            Self::WarmStart => "warm start",
            Self::Coefficients => "coefficient matrix",
            Self::Reference => "reference",
        })
    }
}
