//! Functional NMF: `Y ≈ W H`, where each column of `W` samples a polynomial or a cubic spline that is
//! nonnegative on its whole interval.
//!
//! Start at [`factorize()`]. A [`Cone`] has the projections onto nonnegative functions on their own.
//!
//! This crate knows nothing of files, terminals or Python, and sets no global state.

mod choose;
mod cone;
mod curves;
mod design;
mod error;
mod factorize;
mod functions;
mod ls;
mod minima;
mod project;
mod recovery;
mod run;
mod settings;
mod signals;
mod small;

pub use cone::Cone;
pub use curves::Curves;
pub use error::Error;
pub use factorize::{Functional, factorize};
pub use nmf_alternating;
pub use nnls_core;
pub use project::{Projected, Projector};
pub use recovery::{Recovery, Sir, recovery};
pub use settings::{Basis, MOST_DEGREE, MOST_KNOTS, Method, Points, Projection, Settings};
