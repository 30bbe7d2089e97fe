//! Factorization in one call, and its result.

use faer::{Mat, MatRef};
use nnls_core::{AsSamples, Budget, Fit, Input, Real, Status, Watch};

use crate::arrange::Arrangement;
use crate::exchange::Checked;
use crate::rehearsal::rehearse;
use crate::runs::{Run, run_all, run_rehearsed};
use crate::source::Source;
use crate::start::Pair;
use crate::{Error, Init, Loss, RankCurve, Settings, consensus};

/// Minimises the loss of `data ≈ W H` over `W ≥ 0` and `H ≥ 0`, with `rank` components or as many
/// as [`choose_rank`](crate::choose_rank) finds for `None`.
///
/// The problem is NP-hard, and the result is the best stationary point that the starts reach. It
/// does not depend on threads or on the layout of the data, nor but for rounding on its units. `T`
/// is the type of the factors; the data may be stored in any.
///
/// An iteration takes about `2 rank` multiply-adds per stored entry, and with gaps or weights
/// `rank²`. Sparse data stays sparse. [`Budget::max_iterations`] applies to each start, and is 2000
/// by default. A run that is stopped returns its best factors with its status.
///
/// # Errors
/// If the data is empty, not finite, or negative under the KL loss, and for settings that do not
/// fit it or each other.
///
/// ```
/// use nmf_alternating::{Settings, factorize};
/// use nnls_core::{Budget, faer::mat};
///
/// let data = mat![[1.0, 0.0, 2.0], [0.0, 3.0, 3.0], [1.0, 3.0, 5.0]];
/// let found = factorize::<f64>(&data, 2, &Settings::default(), &Budget::default())?;
/// assert!((&found.w * found.fit.x() - &data).norm_max() < 1e-6);
/// # Ok::<(), nmf_alternating::Error>(())
/// ```
pub fn factorize<T: Real>(
    data: impl AsSamples,
    rank: impl Into<Option<usize>>,
    settings: &Settings<'_>,
    budget: &Budget<'_>,
) -> Result<Factorization<T>, Error> {
    let (samples, rank, watch) = (data.as_samples(), rank.into(), Watch::start(budget));
    let (rows, cols) = samples.values().shape();
    if rows == 0 || cols == 0 {
        return Err(nnls_core::Error::Empty { input: Input::Data, rows, cols }.into());
    }
    rank.iter().try_for_each(|&rank| settings.validate((rows, cols), rank))?;
    let checked = Checked::new(samples, settings, &watch)?;
    let source = &checked.0;
    if (0..cols).all(|column| source.is_unseen(1, column)) {
        return Err(Error::NothingToFit);
    } else if settings.projects_w() && source.is_weighted() {
        return Err(Error::Conflict {
            first: "a limit on the nonzeros of W",
            second: "missing entries or weights",
        });
    }
    let (mut curve, mut stopped) = (None, None);
    let mut rehearsal =
        source.stored.is_none().then(|| rehearse(samples, rank, settings, &watch)).flatten();
    if let Some((found, _)) = &mut rehearsal {
        curve = found.curve.take();
        stopped = Some(found.status).filter(|&status| status > Status::IterationLimit);
    }
    let rank = match rehearsal.as_ref().map(|it| it.0.w.ncols()).or(rank) {
        Some(rank) => rank,
        None => {
            let found = curve.insert(crate::rank::run(source, settings, &watch)?);
            stopped = Some(found.status).filter(|status| status.is_early());
            settings.validate((rows, cols), found.rank).map(|()| found.rank)?
        }
    };
    // After a stopped search, its best rank still deserves a moment.
    let brief = stopped
        .map(|_| Watch::start(&Budget { time_limit: Some(GRACE), observer: None, ..*budget }));
    let mut runs = match (&rehearsal, brief.as_ref().unwrap_or(&watch)) {
        (Some((found, h)), watch) => {
            let init = Init::Given {
                w: found.w.as_ref(),
                h: MatRef::from_column_major_slice(h, rank, cols),
            };
            run_rehearsed(&checked, rank, &Settings { init, ..*settings }, watch)
        }
        (None, watch) => run_all(&checked, rank, settings, watch),
    };
    runs.sort_by(|a, b| a.objective.total_cmp(&b.objective));
    let status = stopped.or(runs
        .iter()
        .filter_map(|run| run.status)
        .filter(|&it| it > Status::IterationLimit)
        .max());
    let others =
        Vec::from_iter(runs[1..].iter().filter(|run| !run.history.is_empty()).map(|run| &run.pair));
    let stability = (!others.is_empty()).then(|| consensus::stability(&runs[0].pair, &others));
    let (starts, Run { pair, history, status: own, .. }) = (others.len() + 1, runs.swap_remove(0));
    let (starts, stability) =
        rehearsal.map_or((starts, stability), |(found, _)| (found.starts, found.stability));
    let status = status.or(own).unwrap_or(Status::Converged);

    let Finished { w, fit, order, explained, divergence } =
        finish(pair, source, settings, status, &watch)?;
    let stability = stability.map(|scores| order.iter().map(|&k| scores[k]).collect());
    Ok(Factorization { w, fit, status, divergence, explained, stability, history, starts, curve })
}

const GRACE: std::time::Duration = std::time::Duration::from_millis(500);

/// Two factors, with their evidence.
///
/// Fixed components come first, as they were given. The others come by falling share, and sum to 1
/// unless a penalty sets their scale. A row or column of the data with nothing to fit gets NaN.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Factorization<T> {
    /// `W`: one component per column.
    pub w: Mat<T>,
    /// `H`, as [`Fit::x`], with each column's residual and the relative error in the Frobenius norm.
    pub fit: Fit<T>,
    /// [`Status::Converged`], unless a limit was met.
    pub status: Status,
    /// Under the KL loss, the divergence of the fit from the data.
    pub divergence: Option<f64>,
    /// Each component's share of the data: of its squared norm, where the shares sum to 1 less the
    /// squared relative error, or under the KL loss of the fit's sum.
    pub explained: Vec<f64>,
    /// After several starts, how well the others reproduce each component, from 0 to 1: the mean
    /// correlation with its partners under a one-to-one matching.
    pub stability: Option<Vec<f64>>,
    /// The iterations of the best start.
    pub history: Vec<Record>,
    /// The number of starts that ran.
    pub starts: usize,
    /// Where the rank came from, if it was chosen.
    pub curve: Option<RankCurve>,
}

impl<T> Factorization<T> {
    /// The same run with other factors, for a crate that has factored a compressed form of its data.
    pub fn with_factors<U>(self, w: Mat<U>, mut fit: Fit<U>) -> Factorization<U> {
        let Self { status, divergence, mut explained, stability, history, starts, curve, .. } =
            self;
        let (whole, total) =
            (1.0 - fit.summary.relative_error.powi(2), explained.iter().sum::<f64>());
        explained
            .iter_mut()
            .for_each(|share| *share = *share / total.max(f64::MIN_POSITIVE) * whole.max(0.0));
        fit.summary.status = status;
        fit.column_status.fill(status);
        Factorization { w, fit, status, divergence, explained, stability, history, starts, curve }
    }
}

/// One iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    /// The relative error `|X - WH|_F / |X|_F`, or under the KL loss the divergence over the sum of
    /// the data. Penalties count as part of the loss. It comes from products, and so has about half
    /// the digits of the arithmetic.
    pub error: f64,
    /// The time since the call began.
    pub seconds: f64,
}

struct Finished<T> {
    w: Mat<T>,
    fit: Fit<T>,
    /// Where each component was during the run.
    order: Vec<usize>,
    explained: Vec<f64>,
    divergence: Option<f64>,
}

/// Scales, sorts, rounds and measures the factors.
fn finish<T: Real>(
    Pair { mut w, mut ht }: Pair,
    source: &Source<'_>,
    settings: &Settings<'_>,
    status: Status,
    watch: &Watch<'_>,
) -> Result<Finished<T>, Error> {
    let (rank, root) = (w.ncols(), source.units.root());
    // Multiplicative updates never reach zero.
    if source.mass == 0.0 {
        ht.fill(0.0);
    }
    w /= root;
    ht /= root;
    let moments = match settings.loss {
        Loss::Kl => Mat::from_fn(rank, 1, |k, _| ht.col(k).sum()),
        Loss::Frobenius => ht.transpose() * &ht,
    };
    let arrangement = Arrangement::new(&w, &moments, source, settings);
    let (fit, divergence) = arrangement.coefficients((&w, &ht), source, settings, status, watch)?;
    let whole = if settings.loss == Loss::Kl {
        1.0
    } else {
        (1.0 - fit.summary.relative_error.powi(2)).max(0.0)
    };
    Ok(Finished {
        w: arrangement.components(&w, source, settings),
        fit,
        explained: arrangement.order.iter().map(|&k| arrangement.shares[k] * whole).collect(),
        order: arrangement.order,
        divergence,
    })
}
