//! Nonnegative least squares, and what every other conefit crate builds on.
//!
//! This crate owns the scalar types, the view of data as [`Columns`], the threaded [`pass`] over
//! them, the SIMD [`kernel`]s, and [`Budget`], [`Status`] and [`Progress`]. It knows nothing of
//! files, terminals or Python, and sets no global state.
//!
//! Start at [`solve`], or at [`Dictionary`] to reuse the set-up between calls.

pub mod assess;
pub mod batch;
mod budget;
mod columns;
mod cosines;
pub mod diagnose;
mod error;
mod fit;
pub mod kernel;
pub mod matching;
mod nnls;
pub mod pass;
mod samples;
mod scalar;
mod settings;
mod sparse;
pub mod svd;
#[doc(hidden)]
pub mod wire;

pub use budget::{Budget, Observer, Progress, Status, Watch};
pub use columns::{Columns, Tile};
pub use error::{Error, Input};
pub use faer;
pub use fit::{Fit, Output, Summary};
pub use nnls::{Dictionary, GramDictionary, solve};
pub use rayon::{ThreadPool, ThreadPoolBuilder};
pub use samples::{AsSamples, Samples};
pub use scalar::{Element, Real, unit_scale};
pub use settings::{Bound, Method, Settings, Sum};
pub use sparse::sparse_view;
