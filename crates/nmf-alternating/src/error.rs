//! What can be wrong with the input.

use nnls_core::Status;

/// Bad input. Rows and columns are counted from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant and fields")]
pub enum Error {
    #[error(transparent)]
    Input(#[from] nnls_core::Error),

    #[error(
        "the data has {value} at row {row}, column {col} (counting from 0), but the KL loss needs nonnegative data"
    )]
    NegativeEntry { row: usize, col: usize, value: f64 },

    #[error(
        "{name} has {value} at row {row}, column {col} (counting from 0), but must be finite and not negative"
    )]
    BadFactor { name: &'static str, row: usize, col: usize, value: f64 },

    #[error("{name} is {} x {}, but must be {} x {}", found.0, found.1, expected.0, expected.1)]
    FactorShape { name: &'static str, found: (usize, usize), expected: (usize, usize) },

    #[error("the rank is {rank}, but it counts the fixed components, of which there are {fixed}")]
    TooManyFixed { rank: usize, fixed: usize },

    #[error("{first} cannot be combined with {second}")]
    Conflict { first: &'static str, second: &'static str },

    #[error("every entry is missing or has no weight")]
    NothingToFit,

    #[error(
        "a rank cannot be chosen for {rows} x {cols} data; it takes at least 3 rows and 3 columns"
    )]
    TooSmallToChoose { rows: usize, cols: usize },

    #[error("the run stopped ({status}) before any rank was tried")]
    NoRank { status: Status },

    #[error("the factors are too large for f{bits}; rescale the data")]
    OutOfRange { bits: usize },
}
