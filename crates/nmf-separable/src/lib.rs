//! Separable NMF: `X ≈ W H` with `H ≥ 0`, where the columns of `W` occur among those of `X`.
//!
//! [`extract()`] finds `W`, [`unmix()`] also solves for `H`, and [`compare`] measures `W` against a
//! reference. [`Scene`] generates data with a known answer. For data that is spread over several
//! places, [`exchange`] has the same extraction as a state that is stepped from outside.
//!
//! This crate knows nothing of files, terminals or Python, and sets no global state.

mod angles;
mod block;
mod error;
pub mod exchange;
mod extract;
mod projector;
mod scene;
mod sketch;
mod spa;
mod unmix;

pub use angles::{Comparison, Matching, Pair, compare};
pub use error::Error;
pub use extract::{Aggregate, Method, Settings, Shortfall, Vertices, extract};
pub use scene::{Scene, SceneSettings};
pub use unmix::{Abundances, Unmixing, unmix, unmix_among};
