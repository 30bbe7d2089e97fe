//! The rank that best predicts entries that were held out.

use nnls_core::{AsSamples, Budget, Status, Watch};

use crate::exchange::{Block, Checked, Prepared, error_of};
use crate::runs::run_all;
use crate::source::{Part, Source};
use crate::start::Pair;
use crate::{Error, Init, Loss, Penalty, Settings};

const MOST_COMPONENTS: usize = 128;
/// The search ends after this many ranks that bring no gain.
const PATIENCE: usize = 3;
/// A higher rank must lower the held-out error by this share of it, and of the error at the first rank,
/// and by this much outright. Less is chance, or a trial that came nearer to convergence. Under the KL
/// loss, that holds for the root of the error.
const GAIN: [f64; 3] = [1e-3, 2e-3, 1e-6];
/// The stopping rule and the iteration limit of each trial.
const TRIAL: (f64, usize) = (5e-4, 600);
/// Under the KL loss, this share of the prediction is uniform. A count where the fit is zero would
/// otherwise outweigh all others.
const BACKGROUND: f64 = 0.01;

/// Chooses a rank by cross-validation.
///
/// Every eighth diagonal is held out (Wold 1978), and the other entries are fitted at rising ranks
/// until the error on those that are held out stops falling. Sparse data stays sparse. From 12 on,
/// ranks rise by a quarter, and the gap below the best is then searched. The highest is 128.
///
/// The trials take the loss, the penalties, the fixed components and the seed of `settings`.
///
/// # Errors
/// Those of [`factorize`](crate::factorize()); also if the data is too small, or the run is stopped
/// before a rank has been tried.
pub fn choose_rank(
    data: impl AsSamples,
    settings: &Settings<'_>,
    budget: &Budget<'_>,
) -> Result<RankCurve, Error> {
    let watch = Watch::start(budget);
    run(&Source::new(data.as_samples(), settings.loss, &watch)?, settings, &watch)
}

/// A chosen rank, with the evidence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RankCurve {
    /// The least rank that no higher one clearly beats.
    pub rank: usize,
    /// The ranks that were tried, ascending, with their [errors](crate::Record::error) on the
    /// entries that were held out.
    pub held_out: Vec<(usize, f64)>,
    /// [`Status::Converged`], unless the search was stopped.
    pub status: Status,
}

pub(crate) fn run(
    source: &Source<'_>,
    given: &Settings<'_>,
    watch: &Watch<'_>,
) -> Result<RankCurve, Error> {
    let ((rows, cols), least) = (source.shape(), given.fixed_count().max(1));
    if rows.min(cols) < 3 {
        return Err(Error::TooSmallToChoose { rows, cols });
    }
    let Settings { loss, penalty_w, penalty_h, fixed, seed, precision, .. } = *given;
    let settings = Settings {
        loss,
        penalty_w,
        penalty_h,
        fixed,
        seed,
        precision,
        tolerance: TRIAL.0,
        ..Settings::default()
    };
    settings.validate((rows, cols), least)?;
    let plain = Settings {
        penalty_w: Penalty::default(),
        penalty_h: Penalty::default(),
        fixed: None,
        ..settings
    };
    let [training, held_out] =
        [Part::Training, Part::HeldOut].map(|part| Checked(Source { part, ..source.clone() }));
    let held_out = Prepared::<f64>::new(&held_out, &plain, watch);
    let trial = |rank: usize| -> Result<(usize, f64), Status> {
        let watch = &Watch::start(&Budget { max_iterations: Some(TRIAL.1), ..watch.remaining() });
        let starts = if crate::runs::work(source, rank) < 2e7 { 4 } else { 2 };
        let settings = Settings { init: Init::Random, starts: Some(starts), ..settings };
        let runs = run_all(&training, rank, &settings, watch).into_iter();
        let mut best = runs
            .min_by(|a, b| a.objective.total_cmp(&b.objective))
            .expect("there is a first start")
            .pair;
        if loss == Loss::Kl {
            add_background(&mut best, source);
        }
        let objective =
            Block::new(&held_out, best.ht.transpose(), &plain).objective(best.w.as_ref(), watch)?;
        Ok((rank, error_of(objective, loss)))
    };

    let most = (rows.min(cols) * 3 / 4).min(MOST_COMPONENTS).max(least);
    let (mut curve, mut next) =
        (RankCurve { rank: least, held_out: Vec::new(), status: Status::Converged }, Some(least));
    while let Some(rank) = next {
        match trial(rank) {
            Ok(point) => curve.add(point, loss),
            Err(status) if curve.held_out.is_empty() => return Err(Error::NoRank { status }),
            Err(status) => return Ok(RankCurve { status, ..curve }),
        }
        next = curve.next(most);
    }
    Ok(curve)
}

impl RankCurve {
    fn add(&mut self, point: (usize, f64), loss: Loss) {
        self.held_out.insert(self.held_out.partition_point(|it| it.0 < point.0), point);
        let size = |point: (usize, f64)| if loss == Loss::Kl { point.1.sqrt() } else { point.1 };
        let least = (GAIN[1] * size(self.held_out[0])).max(GAIN[2]);
        let better = |best, next| {
            if size(next) < size(best) - (GAIN[0] * size(best)).max(least) { next } else { best }
        };
        self.rank = self.held_out.iter().copied().reduce(better).map_or(self.rank, |best| best.0);
    }

    /// The rank to try next: a higher one, or else one in a gap beside the best.
    fn next(&self, most: usize) -> Option<usize> {
        let at = self.held_out.partition_point(|it| it.0 < self.rank);
        let highest = self.held_out[self.held_out.len() - 1].0;
        if self.held_out.len() - at <= PATIENCE && highest < most {
            return Some((highest + if highest < 12 { 1 } else { highest / 4 }).min(most));
        }
        let gaps = self.held_out[at.saturating_sub(1)..].windows(2).take(2);
        gaps.map(|ends| (ends[0].0, ends[1].0))
            .find(|(low, high)| high - low > 1 + low / 24)
            .map(|(low, high)| low.midpoint(high))
    }
}

fn add_background(pair: &mut Pair, source: &Source<'_>) {
    let (rows, columns) = source.shape();
    let level =
        source.units.root() * (BACKGROUND * source.mass / rows as f64 / columns as f64).sqrt();
    pair.ht *= 1.0 - BACKGROUND;
    pair.w.push_col(faer::Col::full(rows, level).as_ref());
    pair.ht.push_col(faer::Col::full(columns, level).as_ref());
}
