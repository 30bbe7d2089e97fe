//! Runs every start until it stops: first in `f32` if that pays, and then in `f64` if it must.

use std::convert::Infallible;
use std::ops::Range;

use nnls_core::{Status, Watch, pass};

use crate::exchange::{
    Block, Checked, Float, Iteration, Prepared, Reply, Request, Units, error_of,
};
use crate::source::Source;
use crate::start::{Pair, start};
use crate::{Init, Loss, Method, Precision, Record, Settings};

/// The default for [`Budget::max_iterations`](nnls_core::Budget::max_iterations).
const MOST_ITERATIONS: usize = 2000;
/// The iterations over which progress is measured; fewer after a rehearsal, which has no plateau ahead.
const WINDOW: usize = 10;
const REHEARSED_WINDOW: usize = 3;
/// About how far rounding moves the objective, as a share of the data's size, in `f32` and `f64`.
const NOISE: (f64, f64) = (1e-7, 1e-15);
/// Below this many multiply-adds per iteration, `f32` saves no time worth having.
const SINGLE_FROM: f64 = 4e6;
/// The default starts together take about this many multiply-adds per iteration.
const WORK_FOR_STARTS: f64 = 4e7;
const MOST_DEFAULT_STARTS: usize = 16;
/// Default starts are run this many at a time, until one fits exactly or all agree.
const WAVE: usize = 4;
/// Starts agree if their objectives differ by at most this share.
const AGREEMENT: f64 = 1e-3;

/// One start, as far as it has come.
pub(crate) struct Run {
    /// The factors of the least objective.
    pub pair: Pair,
    pub objective: f64,
    pub history: Vec<Record>,
    /// `None` while it is not over.
    pub status: Option<Status>,
    window: usize,
}

pub(crate) fn run_all(
    checked: &Checked<'_>,
    rank: usize,
    settings: &Settings<'_>,
    watch: &Watch<'_>,
) -> Vec<Run> {
    let work = work(&checked.0, rank);
    // Sparse data has many stationary points, and reaches one in few iterations.
    let fewest = if checked.0.stored.is_some() && settings.loss == Loss::Frobenius { 2 } else { 1 };
    let is_slow = settings.loss == Loss::Frobenius
        && settings.k.is_none()
        && settings.chosen_method() != Method::Hals;
    let most = if is_slow { WAVE } else { MOST_DEFAULT_STARTS };
    let usual = ((WORK_FOR_STARTS / work) as usize).clamp(fewest, most);
    let count = settings.starts.unwrap_or(if let Init::Auto = settings.init { usual } else { 1 });
    let single = is_single(settings, work).then(|| Prepared::<f32>::new(checked, settings, watch));
    let prepare = || Prepared::<f64>::new(checked, settings, watch);
    let (mut runs, mut double) = (Vec::<Run>::new(), None);
    while runs.len() < count {
        let wave = runs.len()..if settings.starts.is_some() {
            count
        } else {
            count.min(runs.len() + WAVE)
        };
        let mut wave = match &single {
            Some(data) => start_all(data, wave, rank, settings, watch),
            None => start_all(double.get_or_insert_with(prepare), wave, rank, settings, watch),
        };
        single.iter().for_each(|data| advance_all(data, &mut wave, settings, watch));
        if wave.iter().any(|run| run.status.is_none()) {
            advance_all(double.get_or_insert_with(prepare), &mut wave, settings, watch);
        }
        runs.extend(wave);
        let is_enough =
            |run: &Run| run.objective <= 1e3 * NOISE.1 || has_reached(run.objective, settings);
        let least = runs.iter().map(|run| run.objective).fold(f64::INFINITY, f64::min);
        let agree = runs.iter().all(|run| run.objective <= (1.0 + AGREEMENT) * least);
        if watch.poll().is_some() || agree || runs.iter().any(is_enough) {
            break;
        }
    }
    runs
}

/// Whether iterations of so many multiply-adds begin in `f32`.
pub(crate) fn is_single(settings: &Settings<'_>, work: f64) -> bool {
    let has_kernels = settings.loss == Loss::Kl || settings.chosen_method() == Method::Hals;
    settings.precision == Precision::Mixed
        && has_kernels
        && work >= SINGLE_FROM
        && settings.k.is_none()
}

/// The most iterations of each start.
pub(crate) fn limit(watch: &Watch<'_>) -> usize {
    watch.budget().max_iterations.unwrap_or(MOST_ITERATIONS)
}

/// One run from the factors that a [rehearsal](crate::rehearsal) has put in the settings.
pub(crate) fn run_rehearsed(
    checked: &Checked<'_>,
    rank: usize,
    settings: &Settings<'_>,
    watch: &Watch<'_>,
) -> Vec<Run> {
    let data = Prepared::<f64>::new(checked, settings, watch);
    let mut runs = start_all(&data, 0..1, rank, settings, watch);
    runs[0].window = REHEARSED_WINDOW;
    advance_all(&data, &mut runs, settings, watch);
    runs
}

/// The multiply-adds of an iteration, or as many as take that long.
pub(crate) fn work(source: &Source<'_>, rank: usize) -> f64 {
    let ((rows, columns), rank) = (source.shape(), rank as f64);
    let entries = source.stored.map_or(rows as f64 * columns as f64, |stored| 8.0 * stored as f64);
    let width =
        if source.has_holes || source.weights.is_some() { rank * (rank + 3.0) / 2.0 } else { rank };
    entries * (width + 4.0) + 2.0 * (rows + columns) as f64 * rank * (rank + 16.0)
}

fn start_all<T: Float>(
    data: &Prepared<'_, T>,
    numbers: Range<usize>,
    rank: usize,
    settings: &Settings<'_>,
    watch: &Watch<'_>,
) -> Vec<Run> {
    watch.begin("starting", numbers.len());
    let Ok(pairs) = pass::run(
        watch,
        numbers,
        || (),
        |(), number| {
            Ok::<_, Infallible>(
                (number == 0 || watch.poll().is_none())
                    .then(|| start(&data.0, rank, settings, number, watch)),
            )
        },
    );
    pairs.into_iter().flatten().map(Run::new).collect()
}

fn advance_all<T: Float>(
    data: &Prepared<'_, T>,
    runs: &mut [Run],
    settings: &Settings<'_>,
    watch: &Watch<'_>,
) {
    let open = Vec::from_iter(runs.iter_mut().filter(|run| run.status.is_none()));
    watch.begin("factoring", limit(watch).saturating_mul(open.len()));
    let Ok(_) = pass::run(
        watch,
        open.into_iter(),
        || (),
        |(), run| {
            run.advance(data, settings, watch);
            Ok::<(), Infallible>(())
        },
    );
}

impl Run {
    pub fn new(pair: Pair) -> Self {
        Self { pair, objective: f64::INFINITY, history: Vec::new(), status: None, window: WINDOW }
    }

    fn advance<T: Float>(
        &mut self,
        data: &Prepared<'_, T>,
        settings: &Settings<'_>,
        watch: &Watch<'_>,
    ) {
        let mut block = Block::new(data, self.pair.ht.transpose(), settings);
        let answer = |iteration: &mut Iteration<'_, T>| block.answer(&iteration.request(), watch);
        if let Some(last) = self.iterate(data.0.source.units, settings, watch, answer) {
            self.pair.ht = block.best_transposed(&last);
        }
    }

    /// Updates `W` until the run is over, or until `T` cannot measure its progress. If there was an
    /// iteration, returns the request that would come next.
    pub fn iterate<T: Float>(
        &mut self,
        units: Units,
        settings: &Settings<'_>,
        watch: &Watch<'_>,
        mut answer: impl FnMut(&mut Iteration<'_, T>) -> Result<Reply<T>, Status>,
    ) -> Option<Request<T>> {
        let (mut iteration, mut least) =
            (Iteration::<T>::new(self.pair.w.as_ref(), units, settings), Vec::new());
        self.status = loop {
            if self.history.len() >= limit(watch) {
                break Some(Status::IterationLimit);
            }
            match answer(&mut iteration) {
                Ok(reply) => iteration.advance(reply, watch),
                Err(status) => break Some(status),
            }
            self.history
                .push(Record { error: iteration.error(), seconds: watch.elapsed().as_secs_f64() });
            least.push(iteration.objectives().1);
            watch.advance(1);
            if let Some(is_over) =
                verdict::<T>(&least, iteration.objectives().0, self.window, settings)
            {
                break is_over.then_some(Status::Converged);
            }
        };
        (self.objective, self.pair.w) = (*least.last()?, iteration.best());
        Some(iteration.request())
    }
}

/// Given the least objective after each iteration, and the `latest`: whether the run is over or needs more digits.
/// `None` if it goes on.
fn verdict<T: Float>(
    least: &[f64],
    latest: f64,
    window: usize,
    settings: &Settings<'_>,
) -> Option<bool> {
    let (is_double, now) = (T::DIGITS == f64::MANTISSA_DIGITS, least[least.len() - 1]);
    let noise = if is_double { NOISE.1 } else { NOISE.0 };
    if has_reached(now + noise, settings) {
        return Some(true);
    } else if now <= if is_double { noise } else { 100.0 * noise } {
        return Some(is_double);
    }
    // A run that is still on its way back from an overshoot has not settled.
    let gain = least[least.len().checked_sub(window + 1)?].max(latest) - now;
    let gain = gain * (WINDOW as f64 / window as f64);
    let enough = settings.tolerance * now * if settings.loss == Loss::Kl { 1.0 } else { 2.0 };
    if settings.tolerance > 0.0 && gain <= enough && (is_double || enough >= 5.0 * noise) {
        return Some(true);
    }
    (!is_double && gain < 5.0 * noise).then_some(false)
}

fn has_reached(objective: f64, settings: &Settings<'_>) -> bool {
    settings.target_error.is_some_and(|target| error_of(objective, settings.loss) <= target)
}
