//! Why a command gave no result.

use std::io;
use std::path::Path;

pub(crate) const BAD_USAGE: u8 = 2;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// Flags that contradict each other.
    #[error("{0}")]
    Usage(String),

    /// Bad data or a refusal, with a message that says it all.
    #[error("{0}")]
    Refused(String),

    #[error(transparent)]
    File(#[from] conefit::io::FileError),

    #[error(transparent)]
    Dataset(#[from] conefit::io::Error),

    #[error(transparent)]
    Nnls(#[from] conefit::nnls::Error),

    #[error(transparent)]
    Sparse(conefit::sparse::Error),

    #[error(transparent)]
    Separable(conefit::separable::Error),

    #[error(transparent)]
    Nmf(conefit::nmf::Error),

    #[error(transparent)]
    Functional(conefit::functional::Error),

    #[error(transparent)]
    Factor(#[from] conefit::factor::Error),
}

impl Failure {
    pub(crate) fn exit_status(&self) -> u8 {
        match self {
            Self::Usage(_) | Self::Factor(conefit::factor::Error::Count { .. }) => BAD_USAGE,
            Self::Nnls(conefit::nnls::Error::Cancelled) => crate::interrupt::EXIT_STATUS,
            _ => 1,
        }
    }

    /// Turns an error of the file system into one that names `path`.
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Refused(format!("{}: {error}", path.display()))
    }
}

// The errors of the core are unwrapped, so that one place can name the file that they are about.
impl From<conefit::sparse::Error> for Failure {
    fn from(error: conefit::sparse::Error) -> Self {
        match error {
            conefit::sparse::Error::Input(error) => error.into(),
            error => Self::Sparse(error),
        }
    }
}

impl From<conefit::separable::Error> for Failure {
    fn from(error: conefit::separable::Error) -> Self {
        match error {
            conefit::separable::Error::Input(error) => error.into(),
            conefit::separable::Error::Sparse(error) => error.into(),
            error => Self::Separable(error),
        }
    }
}

impl From<conefit::nmf::Error> for Failure {
    fn from(error: conefit::nmf::Error) -> Self {
        match error {
            conefit::nmf::Error::Input(error) => error.into(),
            error => Self::Nmf(error),
        }
    }
}

impl From<conefit::functional::Error> for Failure {
    fn from(error: conefit::functional::Error) -> Self {
        match error {
            conefit::functional::Error::Nmf(error) => error.into(),
            error => Self::Functional(error),
        }
    }
}
