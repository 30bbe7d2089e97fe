//! Separable NMF: `X ≈ W H` with `H ≥ 0`, where the columns of `W` occur among those of `X`.
//!
//! [`extract()`] finds `W`, [`unmix()`] also solves for `H`, and [`estimate_rank`] counts the
//! components. [`compare`] measures `W` against a reference, and [`nearest`] names it from a
//! library. [`Scene`] and [`synthetic`] generate data with a known answer. For data that is spread
//! over several places, [`exchange`] has the same extraction as a state that is stepped from outside.
//!
//! This crate knows nothing of files, terminals or Python, and sets no global state.

mod angles;
mod auto;
mod block;
mod brassens;
mod error;
pub mod exchange;
mod extract;
mod gaps;
mod group;
mod hull;
mod projector;
mod rank;
mod sample;
mod scene;
mod screen;
mod selection;
mod settings;
mod sketch;
pub mod synthetic;
mod unmix;

pub use angles::{Comparison, Matching, Pair, compare, nearest};
pub use auto::Choice;
pub use error::Error;
pub use extract::{Shortfall, Vertices, extract};
pub use gaps::fill_gaps;
pub use nnls_core;
pub use rank::{RankEstimate, estimate_rank};
pub use scene::{Scene, SceneSettings};
pub use settings::{Aggregate, Method, Mismatch, Parameters, Search, Settings, SparseModel};
pub use unmix::{Abundances, Unmixing, unmix, unmix_among};
