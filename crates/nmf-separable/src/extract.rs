//! Extraction in one call, with its settings and its result.

use faer::Mat;
use nnls_core::{Budget, Columns, Status, Watch};

use crate::Error;
use crate::exchange::{Block, Extraction};

/// The default group is this fraction of an even share of the samples. A median still lands on a
/// material that fills half of its group.
const GROUPS_PER_SHARE: usize = 20;
/// A median of this many samples has a twenty-fifth of their noise; more would only blur it.
const LARGEST_DEFAULT_GROUP: usize = 1000;

/// Finds `rank` vertices `W` such that `data ≈ W H` for some `H ≥ 0`.
///
/// The method is a heuristic. [`Method::Spa`] recovers `W` exactly from noiseless data, if `W` has
/// independent columns, each occurs in the data, and the columns of `H` sum to at most 1. Zero
/// columns are never picked. The result does not depend on threads or on the data's layout.
///
/// The data is read once in full; after that, only columns that might be picked are read again.
/// It takes `4 + min(rank, 12)` numbers of memory per column.
///
/// If fewer than `rank` independent vertices exist, [`Vertices::shortfall`] says why. A run that is
/// stopped keeps its vertices, and picks the others by SPA among a few evenly spaced columns.
/// [`Budget::max_iterations`] does not apply.
///
/// # Errors
/// If the data is empty or not finite, `rank` is not in `1..=min(rows, columns)`, or `p` is not in
/// `1..=columns`.
///
/// ```
/// use nmf_separable::{Method, Settings, extract};
/// use nnls_core::{Budget, faer::mat};
///
/// let data = mat![[1.0, 2.0, 0.0], [0.5, 0.0, 1.0]];
/// let found = extract(&data, 2, &Settings { method: Method::Spa }, &Budget::default())?;
/// assert_eq!(found.groups, [[1], [2]]);
/// # Ok::<(), nmf_separable::Error>(())
/// ```
pub fn extract(
    data: impl Columns,
    rank: usize,
    settings: &Settings,
    budget: &Budget<'_>,
) -> Result<Vertices, Error> {
    run(&data, rank, settings, &Watch::start(budget))
}

/// How vertices are extracted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    /// The algorithm.
    pub method: Method,
}

/// An algorithm that finds vertices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// [`Sspa`](Self::Sspa) with the median and the default `p`. Where a group's median adds no new
    /// direction, the group's most extreme column is taken alone.
    #[default]
    Auto,
    /// The successive projection algorithm (Araújo et al. 2001; Gillis and Vavasis 2014): each
    /// vertex is the column farthest from the span of the earlier ones.
    ///
    /// Squared distances within a relative 1e-6 are tied; the larger norm wins, then the lower
    /// index. A single outlier becomes a vertex.
    Spa,
    /// Smoothed SPA (Nadisic, Gillis and Kervazo 2021): each vertex is the aggregate of the `p`
    /// columns that reach farthest in the direction that SPA would take.
    Sspa {
        /// Columns per vertex. The default is `columns / (20 rank)`, kept within `1..=1000`.
        p: Option<usize>,
        /// How they become one vertex.
        aggregate: Aggregate,
    },
}

/// How a group of columns becomes one vertex, row by row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Aggregate {
    /// Withstands outliers, and a `p` that is too large.
    #[default]
    Median,
    /// Removes more Gaussian noise when `p` is known to be safe.
    Mean,
}

/// The vertices that were found, in the order of their finding.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Vertices {
    /// One vertex per column, in the units of the data.
    pub w: Mat<f64>,
    /// The columns of the data behind each vertex, the most extreme first. Groups may overlap.
    pub groups: Vec<Vec<usize>>,
    /// The method that ran: never [`Method::Auto`], and with `p` filled in.
    pub method: Method,
    /// [`Status::Heuristic`], unless the run was stopped.
    pub status: Status,
    /// Why a run that was not stopped found fewer vertices than were asked for, if it did.
    pub shortfall: Option<Shortfall>,
}

/// Why there are fewer vertices than the rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shortfall {
    /// The data has no further direction: every squared distance to the span of those found is at
    /// most 1e-11 times the largest squared norm.
    RankDeficient,
    /// The data has further directions, but the next group's aggregate does not: `p` is too large.
    GroupsOverlap,
}

impl Method {
    /// The name used on the command line, in files and in Python, such as `"sspa"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Spa => "spa",
            Self::Sspa { .. } => "sspa",
        }
    }

    /// The number of columns per vertex, on data with this many `columns`.
    pub fn group_size(self, columns: usize, rank: usize) -> usize {
        match self {
            Self::Spa => 1,
            Self::Sspa { p: Some(p), .. } => p,
            Self::Auto | Self::Sspa { p: None, .. } => {
                (columns / rank.max(1) / GROUPS_PER_SHARE).clamp(1, LARGEST_DEFAULT_GROUP)
            }
        }
    }
}

impl Aggregate {
    /// The name used on the command line, in files and in Python, such as `"median"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Median => "median",
            Self::Mean => "mean",
        }
    }

    /// Aggregates `values`, which must not be empty, and may reorder them.
    pub(crate) fn of(self, values: &mut [f64]) -> f64 {
        let count = values.len();
        match self {
            Self::Median => {
                let (below, &mut middle, _) =
                    values.select_nth_unstable_by(count / 2, f64::total_cmp);
                if count % 2 == 1 {
                    return middle;
                }
                middle.midpoint(below.iter().copied().fold(f64::NEG_INFINITY, f64::max))
            }
            Self::Mean => {
                let scale = crate::projector::normalize_scale(values);
                values.iter().sum::<f64>() / count as f64 / scale
            }
        }
    }
}

pub(crate) fn run(
    data: &dyn Columns,
    rank: usize,
    settings: &Settings,
    watch: &Watch<'_>,
) -> Result<Vertices, Error> {
    let mut extraction = Extraction::new(data.shape(), rank, settings)?;
    let mut block = Block::new(data, 0, rank);
    while let Some(request) = extraction.request() {
        let reply = block.answer(request, watch)?;
        extraction.advance(reply);
        watch.begin("extracting", rank);
        watch.advance(extraction.found());
    }
    Ok(extraction.finish())
}
