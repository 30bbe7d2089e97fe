//! Extraction in one call, and its result.

use faer::Mat;
use nnls_core::{Budget, Columns, Status, Watch};

use crate::exchange::{Block, Extraction};
use crate::{Choice, Error, Method, RankEstimate, Search, Settings};

/// Finds vertices `W` such that `data ≈ W H` for some `H ≥ 0`. `search` is their number, or a
/// [`Search`].
///
/// Every method is a heuristic. [`Method::Spa`] recovers `W` exactly from noiseless data, if `W`
/// has independent columns, each occurs in the data, and the columns of `H` sum to at most 1. Zero
/// columns are never picked. The result does not depend on threads or on the data's layout.
///
/// It takes `4 + min(rank, 12)` numbers of memory per column. [`Method::Auto`] also copies a sample
/// of the columns, of at most 64 MB unless they are very long.
///
/// If the data has fewer vertices than the rank, [`Vertices::shortfall`] says why. A run that is
/// stopped keeps its vertices, and picks the others by SPA among a few evenly spaced columns.
/// [`Budget::max_iterations`] does not apply.
///
/// # Errors
/// If the data is empty or not finite, and for a search or settings that do not fit it.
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
pub fn extract<'a>(
    data: impl Columns,
    search: impl Into<Search<'a>>,
    settings: &Settings,
    budget: &Budget<'_>,
) -> Result<Vertices, Error> {
    run(&data, search.into(), settings, &Watch::start(budget))
}

/// The vertices that were found, after any fixed ones.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Vertices {
    /// One vertex per column, in the units of the data.
    pub w: Mat<f64>,
    /// The columns of the data behind each vertex, the most extreme or nearest first. Groups may
    /// overlap, and a fixed vertex has an empty one.
    pub groups: Vec<Vec<usize>>,
    /// The method that ran, with `p` filled in.
    pub method: Method,
    /// What [`Method::Auto`] did, unless it was stopped before it could choose.
    pub choice: Option<Choice>,
    /// Where the rank came from, if it was estimated.
    pub estimate: Option<RankEstimate>,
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
    /// Every column is a mix of those found, as SNPA, kSSNPA or Brassens measures it.
    Explained,
}

impl Shortfall {
    /// The name used in Python, such as `"rank_deficient"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::RankDeficient => "rank_deficient",
            Self::GroupsOverlap => "groups_overlap",
            Self::Explained => "explained",
        }
    }
}

/// One vertex, with the columns behind it.
#[derive(Clone, Debug)]
pub(crate) struct Vertex {
    pub values: Vec<f64>,
    pub group: Vec<usize>,
}

/// The vertices side by side.
pub(crate) fn side_by_side(rows: usize, vertices: &[Vertex]) -> Mat<f64> {
    Mat::from_fn(rows, vertices.len(), |i, k| vertices[k].values[i])
}

pub(crate) fn run(
    data: &dyn Columns,
    mut search: Search<'_>,
    settings: &Settings,
    watch: &Watch<'_>,
) -> Result<Vertices, Error> {
    let mut estimate = None;
    if search.rank.is_none() && settings.method.sparse_model().is_none() {
        let found = estimate.insert(crate::rank::run(data, search.seed, watch)?);
        search.rank = Some(found.rank.max(search.fixed_count()));
    }
    let extraction = Extraction::new(data.shape(), search, settings)?;
    let rank = search.rank.unwrap_or(0);
    let report = |found| {
        watch.begin("extracting", rank);
        watch.advance(found);
    };
    Ok(Vertices { estimate, ..drive(extraction, &mut Block::new(data, 0, rank), watch, report)? })
}

/// Steps an extraction over a single block, and reports the number of vertices after each step.
pub(crate) fn drive(
    mut extraction: Extraction,
    block: &mut Block<&dyn Columns>,
    watch: &Watch<'_>,
    report: impl Fn(usize),
) -> Result<Vertices, Error> {
    while let Some(request) = extraction.request() {
        let reply = block.answer(request, watch)?;
        extraction.advance_watched(reply, watch);
        report(extraction.found());
    }
    Ok(extraction.finish())
}
