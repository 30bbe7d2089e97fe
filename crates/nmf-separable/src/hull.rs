//! Exact distances to the hull or the cone of some vertices.

use faer::{Mat, MatRef};
use nnls_core::{Columns, Dictionary, Fit, Sum, Watch};
use serde::{Deserialize, Serialize};

use crate::Error;

/// The mixes of some vertices, to which a column's distance is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Hull {
    /// Weights that sum to at most 1.
    Convex,
    /// Any nonnegative weights. Distances and norms are those of the column scaled so that its
    /// magnitudes sum to 1.
    Cone {
        /// The most weights that are not zero.
        k: Option<usize>,
    },
}

/// Some vertices, prepared for many solves.
pub(crate) enum Mixer {
    Dense(Box<Dictionary<f64>>),
    Sparse(Mat<f64>, nnls_sparse::Settings),
}

impl Mixer {
    pub fn new(vertices: MatRef<'_, f64>, hull: Hull) -> Result<Self, Error> {
        let sum = match hull {
            Hull::Cone { k: Some(k) } if k < vertices.ncols() => {
                return Ok(Self::Sparse(vertices.to_owned(), nnls_sparse::Settings::new(k)));
            }
            Hull::Cone { .. } => Sum::Free,
            Hull::Convex => Sum::AtMostOne,
        };
        let settings = nnls_core::Settings { sum, ..Default::default() };
        Ok(Self::Dense(Box::new(Dictionary::new(vertices, &settings)?)))
    }

    /// Fits the columns on this thread, within the time that `watch` has left.
    pub fn solve(&self, data: &dyn Columns, watch: &Watch<'_>) -> Result<Fit<f64>, Error> {
        Ok(match self {
            Self::Dense(dictionary) => dictionary.solve(data, &watch.alone())?,
            Self::Sparse(w, settings) => {
                nnls_sparse::solve(w.as_ref(), data, settings, &watch.alone())?
            }
        })
    }
}
