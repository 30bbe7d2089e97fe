//! One threaded pass over a block of columns.
//!
//! A [`Tiling`] depends on the shape of the problem alone, and [`run`] returns the results of its
//! tasks in order. So whatever is summed from them is the same on any number of threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::Watch;
use crate::kernel::LANES;

/// A tile of this many values stays in a core's second-level cache until it is read again.
const TILE_VALUES: usize = 1 << 16;
/// Wider tiles gain nothing, and push per-column results out of the first-level cache.
const WIDEST_TILE: usize = 256;
/// Multiply-adds that take about as long as waking a thread.
const GRAIN: usize = 1 << 19;
/// Enough tasks to balance uneven columns on the machines that people have.
const FEWEST_GROUPS: usize = 64;
/// A thread that reads this many columns in a row loses little to starting the stream.
const LONG_RUN: usize = 2048;
/// Bounds the memory for partial results at any number of columns.
const MOST_GROUPS: usize = 1024;

/// How columns are cut into tiles, which fit in cache, and groups of tiles, which are the tasks.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    columns: usize,
    tile: usize,
    group: usize,
}

impl Tiling {
    /// Cuts a block of this `shape`, where one column costs about `work` multiply-adds.
    pub fn new((rows, columns): (usize, usize), work: usize) -> Self {
        let task = (GRAIN / work.max(1)).max(columns / FEWEST_GROUPS).max(1);
        let cached = (TILE_VALUES / rows.max(1)).clamp(1, WIDEST_TILE);
        let tile = task.min(cached);
        let tile = if tile < LANES { tile } else { tile / LANES * LANES };
        let group = task.min(LONG_RUN).max(GRAIN / work.max(1)).max(columns.div_ceil(MOST_GROUPS));
        Self { columns, tile, group: (group / tile).max(1) * tile }
    }

    /// Widens the tiles to a multiple of `width`, for work that takes that many columns at once.
    #[must_use]
    pub fn in_steps_of(self, width: usize) -> Self {
        let tile = self.tile.next_multiple_of(width);
        Self { tile, group: self.group.next_multiple_of(tile), ..self }
    }

    /// The columns in every tile but the last.
    pub fn tile_width(self) -> usize {
        self.tile
    }

    /// The columns in every group but the last; chunk per-column outputs by this.
    pub fn group_width(self) -> usize {
        self.group
    }

    /// The columns of each group.
    pub fn groups(self) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
        cut(0..self.columns, self.group)
    }

    /// The columns of each tile of a group.
    pub fn tiles(self, group: Range<usize>) -> impl ExactSizeIterator<Item = Range<usize>> {
        cut(group, self.tile)
    }
}

/// Runs `task` on every item, each thread with a `workspace` of its own, and returns the results
/// in the order of the items.
///
/// The calling thread works too. A stopped `watch` does not end the pass: what to do with the
/// remaining columns is the task's decision.
///
/// # Errors
/// That of the first item that fails. Later items may be skipped.
pub fn run<I, W, R, E>(
    watch: &Watch<'_>,
    items: I,
    workspace: impl Fn() -> W + Sync,
    task: impl Fn(&mut W, I::Item) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E>
where
    I: ExactSizeIterator + Send,
    R: Send,
    E: Send,
{
    let count = items.len();
    let helpers = if count > 1 { recruit(watch, count - 1) } else { 0 };
    if helpers == 0 {
        let mut workspace = workspace();
        return items.map(|item| task(&mut workspace, item)).collect();
    }
    let queue = Mutex::new(Some(items.enumerate()));
    let next = || lock(&queue).as_mut()?.next();
    let finished = Mutex::new(Vec::with_capacity(count));
    share(watch, helpers, &|| {
        let (mut state, mut results) = (None, Vec::new());
        while let Some((index, item)) = next() {
            let result = task(state.get_or_insert_with(&workspace), item);
            if result.is_err() {
                *lock(&queue) = None;
            }
            results.push((index, result));
        }
        lock(&finished).append(&mut results);
    });
    let mut finished = finished.into_inner().unwrap_or_else(PoisonError::into_inner);
    finished.sort_by_key(|&(index, _)| index);
    finished.into_iter().map(|(_, result)| result).collect()
}

fn cut(range: Range<usize>, width: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    range.clone().step_by(width).map(move |start| start..range.end.min(start + width))
}

/// Reserves up to `wanted` of the threads that the run is not using, so that a pass within a task
/// of another stays within the budget.
fn recruit(watch: &Watch<'_>, wanted: usize) -> usize {
    let limit = threads(watch);
    let spare = |working: usize| limit.saturating_sub(working).min(wanted);
    let before = watch.working.try_update(SeqCst, SeqCst, |working| Some(working + spare(working)));
    before.map_or(0, spare)
}

fn threads(watch: &Watch<'_>) -> usize {
    let budget = watch.budget();
    match budget.threads {
        Some(threads) if threads.get() == 1 => 1,
        asked => {
            let pool = budget.pool.map(rayon::ThreadPool::current_num_threads);
            let available = pool.unwrap_or_else(rayon::current_num_threads);
            asked.map_or(available, |threads| threads.get().min(available + 1))
        }
    }
}

/// Runs `work` on the calling thread and on the `helpers` that were recruited.
fn share<'w>(watch: &'w Watch<'_>, helpers: usize, work: &'w (dyn Fn() + Sync)) {
    struct Busy<'a>(&'a AtomicUsize);
    impl Drop for Busy<'_> {
        fn drop(&mut self) {
            self.0.fetch_sub(1, SeqCst);
        }
    }

    let busy = AtomicUsize::new(0);
    let help = || {
        busy.fetch_add(1, SeqCst);
        let _busy = (Busy(&watch.working), Busy(&busy));
        work();
    };
    let lead = || {
        work();
        watch.working.fetch_sub(1, SeqCst);
        wait(watch, &busy);
        watch.working.fetch_add(1, SeqCst);
    };
    match watch.budget().pool {
        Some(pool) => pool.in_place_scope(|scope| {
            (0..helpers).for_each(|_| scope.spawn(|_| help()));
            lead();
        }),
        None => rayon::in_place_scope(|scope| {
            (0..helpers).for_each(|_| scope.spawn(|_| help()));
            lead();
        }),
    }
}

/// Waits for the helpers that have begun. Blocking in rayon would add a wake-up to every short
/// call, and would leave nobody to hear a cancellation during a long last task.
fn wait(watch: &Watch<'_>, busy: &AtomicUsize) {
    const SPIN: Duration = Duration::from_millis(1);
    const NAP: Duration = Duration::from_micros(100);
    let since = Instant::now();
    while busy.load(SeqCst) > 0 {
        watch.poll();
        if since.elapsed() < SPIN { std::thread::yield_now() } else { std::thread::sleep(NAP) }
    }
}

/// Locks a mutex. A panic in a task reaches the caller through rayon, so poisoning has nothing to add.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
