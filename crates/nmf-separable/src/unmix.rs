//! Extraction followed by abundances.

use std::time::Duration;

use faer::Mat;
use nnls_core::{AsSamples, Budget, Columns, Fit, Real, Samples, Status, Watch};

use crate::{Choice, Error, Method, RankEstimate, Search, Settings, Shortfall, Vertices};

/// Components are of little use without abundances, which get this long even after a stop.
const GRACE: Duration = Duration::from_millis(500);
/// Errors are reported for this many ranks on either side of an estimated one.
const NEARBY: usize = 2;

/// Factors `data ≈ W H`: [`extract`](crate::extract())s components, then solves for `H ≥ 0`.
///
/// `T` is the precision of `W` and `H`; the data may be stored in any type. `H` is exact for that
/// `W`, which is itself a heuristic. With Brassens or kSSNPA it has their `k` nonzeros per column,
/// unless `abundances` sets a sparsity. If the rank is estimated, the two ranks on either side are
/// run as well, for [`RankEstimate::errors`].
///
/// One `budget` covers all stages, but `H` gets at least half a second. A run that is stopped
/// returns the best so far with its status, and only then can `W` have fewer columns than the rank.
///
/// # Errors
/// Those of [`extract`](crate::extract()) and of the solver; also if `rank` independent components
/// cannot be found, or do not fit in `T`.
///
/// ```
/// use nmf_separable::{Abundances, Scene, SceneSettings, Settings, compare, unmix};
/// use nnls_core::Budget;
///
/// let scene = Scene::generate(&SceneSettings::default())?;
/// let (settings, abundances) = (Settings::default(), Abundances::default());
/// let found = unmix::<f64>(&scene.data, 5, &settings, &abundances, &Budget::default())?;
/// assert!(found.fit.summary.relative_error < 0.04);
/// assert!(compare(&found.w, &scene.spectra)?.sad_degrees.mean < 1.0);
/// # Ok::<(), nmf_separable::Error>(())
/// ```
pub fn unmix<'a, T: Real>(
    data: impl Columns,
    search: impl Into<Search<'a>>,
    settings: &Settings,
    abundances: &Abundances,
    budget: &Budget<'_>,
) -> Result<Unmixing<T>, Error> {
    unmix_among(&data, &data, search, settings, abundances, budget)
}

/// As [`unmix`], but finds `W` among `candidates` and solves for the `H` of `samples`, which may
/// have gaps or weights. [`Unmixing::groups`] counts the columns of `candidates`.
///
/// # Errors
/// As [`unmix`], and if the two differ in their number of rows.
pub fn unmix_among<'a, T: Real>(
    candidates: impl Columns,
    samples: impl AsSamples,
    search: impl Into<Search<'a>>,
    settings: &Settings,
    abundances: &Abundances,
    budget: &Budget<'_>,
) -> Result<Unmixing<T>, Error> {
    let (search, watch) = (search.into(), Watch::start(budget));
    let at = |rank| {
        run::<T>(
            &candidates,
            samples.as_samples(),
            Search { rank, ..search },
            settings,
            abundances,
            &watch,
        )
    };
    let mut found = at(search.rank)?;
    if let Some(estimate) = &mut found.estimate {
        let rank = found.w.ncols();
        for other in rank.saturating_sub(NEARBY)..=rank + NEARBY {
            // A rank that the data does not allow has no error to report.
            let error = if other == rank {
                Some(found.fit.summary.relative_error)
            } else {
                let run = watch.poll().is_none().then(|| at(Some(other)).ok()).flatten();
                run.filter(|run| !run.status.is_early()).map(|run| run.fit.summary.relative_error)
            };
            estimate.errors.extend(error.map(|error| (other, error)));
        }
    }
    Ok(found)
}

fn run<T: Real>(
    candidates: &dyn Columns,
    samples: Samples<'_>,
    search: Search<'_>,
    settings: &Settings,
    abundances: &Abundances,
    watch: &Watch<'_>,
) -> Result<Unmixing<T>, Error> {
    let vertices = crate::extract::run(candidates, search, settings, watch)?;
    let rank = search.rank.or(vertices.estimate.as_ref().map(|estimate| estimate.rank));
    require_rank(&vertices, rank.unwrap_or(1), candidates.shape().1)?;
    let w = round(&vertices.w)?;
    let stopped = watch.poll();
    let mut budget = watch.remaining();
    budget.time_limit = budget.time_limit.map(|left| left.max(GRACE));
    budget.observer = budget.observer.filter(|_| stopped.is_none());
    let fit = match (abundances, settings.method.sparse_model()) {
        (Abundances::Sparse(settings), _) => {
            nnls_sparse::solve(w.as_ref(), samples, settings, &budget)?
        }
        (Abundances::Nnls(settings), None) => {
            nnls_core::solve(w.as_ref(), samples, settings, &budget)?
        }
        (Abundances::Nnls(plain), Some(model)) => {
            let mut settings = nnls_sparse::Settings::new(model.k);
            settings.sum = plain.sum;
            nnls_sparse::solve(w.as_ref(), samples, &settings, &budget)?
        }
    };
    let Vertices { groups, method, choice, estimate, status, .. } = vertices;
    let mut status = status.max(fit.summary.status);
    if status.is_early() {
        // The solver takes a cancellation that came between the stages for a lack of time.
        status = status.max(stopped.unwrap_or_default());
    }
    Ok(Unmixing { w, groups, method, choice, estimate, fit, status })
}

/// How `H` is solved for. The default is plain NNLS.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Abundances {
    /// Nonnegative least squares, with or without a constraint on each column's sum.
    Nnls(nnls_core::Settings),
    /// Exact NNLS with at most `k` nonzeros per column.
    Sparse(nnls_sparse::Settings),
}

impl Default for Abundances {
    fn default() -> Self {
        Self::Nnls(nnls_core::Settings::default())
    }
}

/// Components and their abundances.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unmixing<T> {
    /// `W`: one component per column, in the units of the data.
    pub w: Mat<T>,
    /// The columns of the data behind each component, as in [`Vertices::groups`].
    pub groups: Vec<Vec<usize>>,
    /// The extraction that ran, as in [`Vertices::method`].
    pub method: Method,
    /// What the default method did, as in [`Vertices::choice`].
    pub choice: Option<Choice>,
    /// Where the rank came from, if it was estimated.
    pub estimate: Option<RankEstimate>,
    /// `H`, as [`Fit::x`], with each sample's residual and status.
    pub fit: Fit<T>,
    /// The worse of the two stages: [`Status::Heuristic`], unless a limit was met.
    pub status: Status,
}

fn require_rank(vertices: &Vertices, rank: usize, columns: usize) -> Result<(), Error> {
    let found = vertices.w.ncols();
    match vertices.shortfall {
        Some(Shortfall::RankDeficient) => Err(Error::RankDeficient { rank, found }),
        Some(Shortfall::Explained) => Err(Error::Explained { rank, found }),
        Some(Shortfall::GroupsOverlap) => {
            Err(Error::GroupsOverlap { rank, found, p: vertices.method.group_size(columns, rank) })
        }
        None if found == 0 => Err(Error::NothingFound { status: vertices.status }),
        None => Ok(()),
    }
}

fn round<T: Real>(w: &Mat<f64>) -> Result<Mat<T>, Error> {
    for (component, column) in w.col_iter().enumerate() {
        if !(T::SMALLEST..=T::LARGEST).contains(&column.norm_max()) {
            return Err(Error::OutOfRange { component, bits: 8 * size_of::<T>() });
        }
    }
    Ok(Mat::from_fn(w.nrows(), w.ncols(), |i, k| T::from_f64(w[(i, k)])))
}
