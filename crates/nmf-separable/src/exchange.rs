//! Extraction from data that is held as several blocks of columns.
//!
//! An [`Extraction`] emits small [`Request`]s. Every [`Block`] answers each of them, the replies
//! are merged in any order, and the extraction advances. A complete reply depends only on the
//! request and on the block's columns, so a block that was lost can be replaced by a new one at any
//! step. Any way of cutting the data gives the same bits (on one kind of processor), except that
//! VCA, ALLS and SVCA add up sums whose rounding follows the cuts.
//!
//! ```
//! use nmf_separable::{Method, Settings};
//! use nmf_separable::exchange::{Block, Extraction, Reply};
//! use nnls_core::{Budget, Watch, faer::mat};
//!
//! let (left, right) = (mat![[1.0, 2.0], [0.5, 0.0]], mat![[0.0], [1.0]]);
//! let mut blocks = [Block::new(&left, 0, 2), Block::new(&right, 2, 2)];
//! let mut extraction = Extraction::new((2, 3), 2, &Settings { method: Method::Spa })?;
//! let watch = Watch::start(&Budget::default());
//! while let Some(request) = extraction.request() {
//!     let mut merged = Reply::default();
//!     for block in &mut blocks {
//!         merged = request.merge(merged, block.answer(request, &watch)?);
//!     }
//!     extraction.advance(merged);
//! }
//! assert_eq!(extraction.finish().groups, [[1], [2]]);
//! # Ok::<(), nmf_separable::Error>(())
//! ```

use std::cmp::Ordering;

use faer::Mat;
use nnls_core::Status;
use nnls_core::svd::Probe;
use serde::{Deserialize, Serialize};

pub use crate::block::{Block, storage_len};
pub use crate::hull::Hull;
pub use crate::selection::Extraction;

/// A question to every block. Zero columns never answer one that ranks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Request {
    /// The columns that lie farthest from a subspace, with their values.
    Farthest {
        /// Orthonormal columns that span it; there may be none.
        #[serde(with = "nnls_core::wire")]
        basis: Mat<f64>,
        /// Nearer columns are of no interest.
        at_least: f64,
        /// Which of the others to return.
        keep: Keep,
    },
    /// The columns that lie farthest from the mixes of some vertices, with their values.
    Outside {
        /// There may be none.
        #[serde(with = "nnls_core::wire")]
        vertices: Mat<f64>,
        /// Which mixes count.
        hull: Hull,
        /// Nearer columns are of no interest.
        at_least: f64,
        /// Which of the others to return.
        keep: Keep,
    },
    /// The block's share of a product with `X Xᵀ`.
    Scatter(Probe),
    /// A hint, with an empty answer: the next directions lie in this subspace.
    Focus {
        /// Orthonormal columns that span it.
        #[serde(with = "nnls_core::wire")]
        basis: Mat<f64>,
    },
    /// The columns with the largest signed inner product with a direction, without their values.
    Along {
        /// A unit vector.
        direction: Vec<f64>,
        /// How many to return.
        count: usize,
    },
    /// The values of those of these columns that the block holds, sparse if it is.
    Fetch {
        /// Places in the whole data, ascending.
        indices: Vec<usize>,
    },
}

/// Which scored columns are worth returning.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Keep {
    /// This many with the largest scores; among equals, those of lowest index.
    Top(usize),
    /// Those that can still win when scores of at least this fraction of the largest are tied, and
    /// ties go to the largest norm and then to the lowest index. The winner comes last.
    Tied(f64),
}

/// What one or more blocks answer. The default is the reply of a block with no columns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// By descending score, then ascending index.
    pub columns: Vec<Column>,
    /// The sum for [`Request::Scatter`].
    #[serde(with = "nnls_core::wire::optional")]
    pub scatter: Option<Mat<f64>>,
    /// Set if a block was stopped. `columns` is then no answer, but a few columns with their
    /// values, from which the extraction can be completed at once.
    pub stopped: Option<Status>,
}

/// One column in a [`Reply`]. What the request does not ask for is zero or empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// Its place in the whole data.
    pub index: usize,
    /// Its distance or inner product. Nothing is squared, so any units will do.
    pub score: f64,
    /// Its Euclidean norm, except for [`Request::Along`].
    pub norm: f64,
    /// Its entries.
    pub values: Vec<f64>,
    /// The ascending rows of those entries, if it is sparse.
    pub rows: Option<Vec<usize>>,
}

impl Request {
    /// Joins the replies of different blocks to this request, in any order and grouping.
    pub fn merge(&self, mut reply: Reply, other: Reply) -> Reply {
        reply.stopped = reply.stopped.max(other.stopped);
        reply.columns.extend(other.columns);
        reply.scatter = reply.scatter.into_iter().chain(other.scatter).reduce(|a, b| a + b);
        match (self, reply.stopped) {
            (_, Some(_)) => reply.columns.retain(|column| !column.values.is_empty()),
            (Self::Farthest { keep, .. } | Self::Outside { keep, .. }, None) => {
                _ = keep.prune(&mut reply.columns)
            }
            (Self::Along { count, .. }, None) => _ = Keep::Top(*count).prune(&mut reply.columns),
            (Self::Fetch { .. } | Self::Scatter(_) | Self::Focus { .. }, None) => {}
        }
        reply.columns.sort_by(by_score);
        reply
    }
}

impl Keep {
    /// Drops the columns that cannot matter, and returns the score below which no other can.
    fn prune(self, columns: &mut Vec<Column>) -> f64 {
        match self {
            Self::Top(0) => {
                columns.clear();
                f64::INFINITY
            }
            Self::Top(count) if columns.len() >= count => {
                let floor = columns.select_nth_unstable_by(count - 1, by_score).1.score;
                columns.truncate(count);
                floor
            }
            Self::Tied(fraction) if !columns.is_empty() => {
                columns.sort_by(by_score);
                let floor = columns[0].score - (1.0 - fraction) * columns[0].score.abs();
                columns.retain(|column| column.score >= floor);
                // A column that loses the tie to one of higher score loses whatever else turns up.
                columns.dedup_by(|later, kept| (later.norm, kept.index) < (kept.norm, later.index));
                floor
            }
            _ => f64::NEG_INFINITY,
        }
    }
}

/// The best of a stream of scored columns.
pub(crate) struct Shortlist {
    keep: Keep,
    columns: Vec<Column>,
    prune_at: usize,
    /// A column that scores less cannot be in the answer.
    pub floor: f64,
}

impl Shortlist {
    pub fn new(keep: Keep, floor: f64) -> Self {
        Self { keep, columns: Vec::new(), prune_at: 1, floor }
    }

    pub fn offer(&mut self, column: Column) {
        if column.score >= self.floor {
            self.columns.push(column);
            if self.columns.len() >= self.prune_at {
                self.prune();
            }
        }
    }

    /// The list that all the columns of `lists` would have made.
    pub fn join(keep: Keep, floor: f64, lists: Vec<Self>) -> Self {
        let floor = lists.iter().map(|list| list.floor).fold(floor, f64::max);
        let mut joined = Self::new(keep, floor);
        lists.into_iter().flat_map(|list| list.columns).for_each(|column| joined.offer(column));
        joined.prune();
        joined
    }

    pub fn into_sorted(mut self) -> Vec<Column> {
        self.columns.sort_by(by_score);
        self.columns
    }

    fn prune(&mut self) {
        self.floor = self.floor.max(self.keep.prune(&mut self.columns));
        self.prune_at = 2 * self.columns.len();
    }
}

pub(crate) fn by_score(a: &Column, b: &Column) -> Ordering {
    // Adding zero makes -0 equal to 0.
    (b.score + 0.0).total_cmp(&(a.score + 0.0)).then(a.index.cmp(&b.index))
}
