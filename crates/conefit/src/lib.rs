//! Nonnegative and sparse least squares and matrix factorization.
//!
//! This crate re-exports and joins the others, and holds no algorithm. Every feature is on by default.
//!
//! | Module | Crate | Feature | Job |
//! |---|---|---|---|
//! | `nnls` | `nnls-core` | always | nonnegative least squares, and the shared types |
//! | `sparse` | `nnls-sparse` | `sparse` | at most k nonzeros per sample |
//! | `separable` | `nmf-separable` | `separable` | pure components, and unmixing |
//! | `nmf` | `nmf-alternating` | `nmf` | nonnegative matrix factorization |
//! | `functional` | `nmf-functional` | `functional` | NMF with smooth components |
//! | `factor` | `sparse-factor` | `factor` | products of sparse matrices |
//! | `stored` | | `factor` and `io` | those products in files |
//! | `io` | `conefit-io` | `io` | files in and out |
//!
//! ```
//! use conefit::{Budget, faer::mat, nnls};
//!
//! let (a, b) = (mat![[1.0_f64, 0.0], [0.0, 2.0]], mat![[-1.0], [4.0]]);
//! let fit = nnls::solve(a.as_ref(), &b, &nnls::Settings::default(), &Budget::default())?;
//! assert_eq!(fit.coefficients, [0.0, 2.0]);
//! # Ok::<(), nnls::Error>(())
//! ```

#[cfg(all(feature = "factor", feature = "io"))]
pub mod stored;

#[cfg(feature = "io")]
pub use conefit_io as io;
#[cfg(feature = "nmf")]
pub use nmf_alternating as nmf;
#[cfg(feature = "functional")]
pub use nmf_functional as functional;
#[cfg(feature = "separable")]
pub use nmf_separable as separable;
pub use nnls_core as nnls;
pub use nnls_core::{Budget, Columns, Progress, Real, Status, Watch, faer};
#[cfg(feature = "sparse")]
pub use nnls_sparse as sparse;
#[cfg(feature = "factor")]
pub use sparse_factor as factor;
