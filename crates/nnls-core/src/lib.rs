//! Nonnegative least squares, and what every other conefit crate builds on.
//!
//! This crate owns the scalar types, the view of data as [`Columns`], the threaded [`pass`] over
//! them, the SIMD [`kernel`]s, and [`Budget`], [`Status`] and [`Progress`]. It knows nothing of
//! files, terminals or Python, and sets no global state.

mod budget;
mod columns;
mod error;
pub mod kernel;
pub mod matching;
pub mod pass;
mod scalar;

pub use budget::{Budget, Observer, Progress, Status, Watch};
pub use columns::{Columns, Tile};
pub use error::{Error, Input};
pub use faer;
pub use rayon::{ThreadPool, ThreadPoolBuilder};
pub use scalar::{Element, Real, unit_scale};
