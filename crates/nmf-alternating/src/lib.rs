//! Nonnegative matrix factorization: `X ≈ W H` with `W, H ≥ 0`, by updating the factors in turn.
//!
//! Start at [`factorize()`]. [`kl::solve`] fits a known dictionary under the KL loss. For data that
//! is spread over several places, [`exchange`] has the same iteration as a state that is stepped
//! from outside, and [`distributed`] a whole run over it.
//!
//! This crate knows nothing of files, terminals or Python, and sets no global state.

mod arrange;
mod consensus;
mod data;
pub mod distributed;
mod error;
pub mod exchange;
mod factor;
mod factorize;
mod kernel;
pub mod kl;
mod measure;
mod momentum;
mod rank;
mod rehearsal;
mod runs;
mod settings;
mod source;
mod start;
mod step;

pub use error::Error;
pub use factorize::{Factorization, Record, factorize};
pub use nnls_core;
pub use rank::{RankCurve, choose_rank};
pub use settings::{
    Init, Loss, MOST_COMPONENTS, Method, Penalty, Precision, Projection, Projector, Settings,
};
