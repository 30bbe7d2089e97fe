//! Multilayer sparse factorization: `A ≈ S₁ S₂ … S_J`, real or complex, where the factors have far fewer
//! nonzeros than `A` and so are cheaper to apply.
//!
//! [`compress`] needs only the gain that is wanted. [`palm()`] and [`hierarchical()`] take a
//! [`Constraint`] for each factor, and [`butterfly()`] finds fast transforms. All give an [`Operator`].
//!
//! This crate knows nothing of files, terminals or Python, and sets no global state.

mod butterfly;
mod constraint;
mod error;
mod factor;
mod gain;
mod hierarchical;
mod kernel;
mod operator;
mod palm;
mod product;
mod scalar;
mod spectral;
mod target;
mod transforms;

pub use butterfly::{Permutation, butterfly};
pub use constraint::{Constraint, Set};
pub use error::Error;
pub use factor::Factor;
pub use faer::c64;
pub use gain::{Compression, compress};
pub use hierarchical::{Plan, hierarchical};
pub use nnls_core;
pub use operator::{Norm, Operator};
pub use palm::{Fit, Method, Order, Settings, palm};
pub use scalar::Scalar;
pub use target::Approximation;
pub use transforms::{dft, hadamard};
