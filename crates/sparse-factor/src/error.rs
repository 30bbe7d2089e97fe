//! What can be wrong with the input.

/// Bad input. Factors, rows and columns are counted from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant and fields")]
pub enum Error {
    #[error(transparent)]
    Input(#[from] nnls_core::Error),

    #[error("there must be from 1 to 64 factors, not {}", if *count > 64 { "more".to_owned() } else { count.to_string() })]
    FactorCount { count: usize },

    #[error("there are {found} {name}, but {factors} factors need {expected}")]
    Count { name: &'static str, found: usize, expected: usize, factors: usize },

    #[error(
        "factor {index} (counting from 0) has {rows} rows, but the one before it has {columns} columns"
    )]
    Chain { index: usize, rows: usize, columns: usize },

    #[error("the operator is {rows} x {columns}, so it cannot multiply vectors of {found} values")]
    Length { rows: usize, columns: usize, found: usize },

    #[error("the constraint {constraint} does not fit a {rows} x {columns} matrix: {reason}")]
    Constraint { constraint: String, rows: usize, columns: usize, reason: &'static str },

    #[error(
        "this needs a square matrix whose side is a power of two, from 2 on, not {rows} x {columns}"
    )]
    NotPowerOfTwo { rows: usize, columns: usize },

    #[error("the permutation of the {side} must list each index from 0 to {last} once")]
    Permutation { side: &'static str, last: usize },

    #[error("the result is too large for f64; rescale the matrix")]
    OutOfRange,
}

pub(crate) fn setting(name: &'static str, value: f64, requirement: &'static str) -> Error {
    nnls_core::Error::Setting { name, value, requirement }.into()
}
