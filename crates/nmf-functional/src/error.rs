//! What can be wrong with the input.

/// Bad input. Positions are counted from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant and fields")]
pub enum Error {
    #[error(transparent)]
    Nmf(#[from] nmf_alternating::Error),

    #[error("there are {found} sample points, but each signal has {rows} values")]
    PointCount { found: usize, rows: usize },

    #[error("{name} {index} (counting from 0) is {value}, but must be finite")]
    NotFinite { name: &'static str, index: usize, value: f64 },

    #[error("knot {index} (counting from 0) is {value}, but knots must rise")]
    KnotOrder { index: usize, value: f64 },

    #[error("there are {found} coefficients per function, but the basis has {expected}")]
    CoefficientCount { found: usize, expected: usize },

    #[error("{basis} needs {needed} distinct sample points with data, but there are {found}")]
    TooFewPoints { basis: String, needed: usize, found: usize },

    #[error(
        "the sample points do not determine {basis}, which could swing freely between them; take a \
         smaller basis, or let it be chosen"
    )]
    Undetermined { basis: String },

    #[error(
        "point {index} (counting from 0) is {value}, outside the fitted range {least} to {greatest}"
    )]
    OutOfDomain { index: usize, value: f64, least: f64, greatest: f64 },

    #[error("the signals are too rough for a spline with up to 2048 knots; use plain NMF")]
    TooRough,

    #[error("the projection is too large for f64; rescale the coefficients")]
    OutOfRange,

    #[error("the linear program of the projection failed: {reason}")]
    Program { reason: String },
}

impl From<nnls_core::Error> for Error {
    fn from(error: nnls_core::Error) -> Self {
        Self::Nmf(error.into())
    }
}

pub(crate) fn conflict(first: &'static str, second: &'static str) -> Error {
    nmf_alternating::Error::Conflict { first, second }.into()
}

pub(crate) fn check_finite(name: &'static str, values: &[f64]) -> Result<(), Error> {
    let index = values.iter().position(|value| !value.is_finite());
    index.map_or(Ok(()), |index| Err(Error::NotFinite { name, index, value: values[index] }))
}
