//! The solvers' errors as Python exceptions.

use std::fmt::Display;

use conefit::{factor, functional, nmf, nnls, separable, sparse};
use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyValueError};

pub(crate) fn invalid(message: impl Display) -> PyErr {
    PyValueError::new_err(message.to_string())
}

/// The error of a solver crate.
pub(crate) trait Refusal: Display + Sized {
    /// The core's error, if this one only passes it on.
    fn core(&self) -> Option<&nnls::Error>;

    fn raise(self) -> PyErr {
        match self.core() {
            Some(nnls::Error::TooLarge { .. }) => PyMemoryError::new_err(self.to_string()),
            _ => invalid(self),
        }
    }
}

impl Refusal for nnls::Error {
    fn core(&self) -> Option<&nnls::Error> {
        Some(self)
    }
}

impl Refusal for sparse::Error {
    fn core(&self) -> Option<&nnls::Error> {
        if let Self::Input(error) = self { Some(error) } else { None }
    }
}

impl Refusal for separable::Error {
    fn core(&self) -> Option<&nnls::Error> {
        match self {
            Self::Input(error) => Some(error),
            Self::Sparse(error) => error.core(),
            _ => None,
        }
    }
}

impl Refusal for nmf::Error {
    fn core(&self) -> Option<&nnls::Error> {
        if let Self::Input(error) = self { Some(error) } else { None }
    }
}

impl Refusal for functional::Error {
    fn core(&self) -> Option<&nnls::Error> {
        if let Self::Nmf(error) = self { error.core() } else { None }
    }
}

impl Refusal for factor::Error {
    fn core(&self) -> Option<&nnls::Error> {
        if let Self::Input(error) = self { Some(error) } else { None }
    }
}
