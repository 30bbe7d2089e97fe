//! Threads, limits, progress and cancellation, for every solver.

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use rayon::ThreadPool;
use serde::{Deserialize, Serialize};

/// Often enough for a progress bar and Ctrl-C, rarely enough to cost nothing.
const REPORT_EVERY: Duration = Duration::from_millis(50);

/// After a stop, a stage may go on for this long to give the remaining columns a quick answer.
const GRACE: Duration = Duration::from_millis(250);

/// Receives progress on the thread that called the solver. `Break` cancels the run.
pub type Observer<'a> = &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync);

/// What a run may spend. The default is every core and no limit.
///
/// A run that meets a limit returns its best feasible point, with a [`Status`] that says so.
#[derive(Clone, Copy, Default)]
pub struct Budget<'a> {
    /// The most threads to use, the caller's included. The answer does not depend on it.
    pub threads: Option<NonZeroUsize>,
    /// Where the other threads come from; by default, rayon's current pool.
    pub pool: Option<&'a ThreadPool>,
    /// Wall-clock time for the whole call.
    pub time_limit: Option<Duration>,
    /// Outer iterations; for NNLS, per column.
    pub max_iterations: Option<usize>,
    /// Called at most 20 times a second, and not at all by runs shorter than that.
    pub observer: Option<Observer<'a>>,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, such as `"solving"`.
    pub stage: &'static str,
    /// Units of this stage that are finished.
    pub done: usize,
    /// Units in this stage.
    pub total: usize,
    /// Time since the run began.
    pub elapsed: Duration,
    /// During a long search, the share of its best residual norm that is not yet proved necessary.
    pub gap: Option<f64>,
}

/// How a run or a sample ended, from best to worst: the overall status is the maximum.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[repr(u8)]
pub enum Status {
    /// Proved to be the optimum, to the solver's documented tolerance.
    #[default]
    Optimal,
    /// An iteration met its stopping rule, which proves no global optimum.
    Converged,
    /// The method promises no optimum.
    Heuristic,
    /// Stopped by [`Budget::max_iterations`].
    IterationLimit,
    /// Stopped by a limit on the nodes of a search.
    NodeLimit,
    /// Stopped by [`Budget::time_limit`].
    TimeLimit,
    /// Stopped by [`Budget::observer`].
    Cancelled,
}

impl Status {
    /// Every status, at the place of its code in files and arrays.
    pub const ALL: [Self; Self::Cancelled as usize + 1] = [
        Self::Optimal,
        Self::Converged,
        Self::Heuristic,
        Self::IterationLimit,
        Self::NodeLimit,
        Self::TimeLimit,
        Self::Cancelled,
    ];

    /// The name used in files and in Python, such as `"time_limit"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Optimal => "optimal",
            Self::Converged => "converged",
            Self::Heuristic => "heuristic",
            Self::IterationLimit => "iteration_limit",
            Self::NodeLimit => "node_limit",
            Self::TimeLimit => "time_limit",
            Self::Cancelled => "cancelled",
        }
    }

    /// Whether a limit or a cancellation cut the work short.
    pub fn is_early(self) -> bool {
        self >= Self::IterationLimit
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// A [`Budget`] with its clock running. All the stages of one run share it.
pub struct Watch<'a> {
    budget: Budget<'a>,
    started: Instant,
    /// Set only if there is an observer to call on it.
    caller: Option<ThreadId>,
    stage: Mutex<Stage>,
    /// Threads at work for this run, over all its passes, nested ones included.
    pub(crate) working: AtomicUsize,
    done: AtomicUsize,
    reports: AtomicU64,
    stop: OnceLock<Status>,
}

#[derive(Clone, Copy)]
struct Stage {
    name: &'static str,
    total: usize,
    gap: Option<f64>,
    /// When this stage first found the run stopped.
    late_since: Option<Instant>,
}

impl Stage {
    fn new(name: &'static str, total: usize) -> Self {
        Self { name, total, gap: None, late_since: None }
    }
}

impl<'a> Watch<'a> {
    /// Starts the clock. The observer will be called on this thread only.
    pub fn start(budget: &Budget<'a>) -> Self {
        Self {
            budget: *budget,
            started: Instant::now(),
            caller: budget.observer.map(|_| thread::current().id()),
            stage: Mutex::new(Stage::new("preparing", 0)),
            working: AtomicUsize::new(1),
            done: AtomicUsize::new(0),
            reports: AtomicU64::new(0),
            stop: OnceLock::new(),
        }
    }

    /// The budget being spent.
    pub fn budget(&self) -> &Budget<'a> {
        &self.budget
    }

    /// What is left for a later stage that starts a clock of its own.
    ///
    /// After a stop no time is left, so that stage returns a feasible point at once.
    pub fn remaining(&self) -> Budget<'a> {
        let left = self.budget.time_limit.map(|limit| limit.saturating_sub(self.started.elapsed()));
        let time_limit = if self.stop.get().is_some() { Some(Duration::ZERO) } else { left };
        Budget { time_limit, ..self.budget }
    }

    /// The budget for a solve within a task of a pass: this thread, and the time that is left.
    pub fn alone(&self) -> Budget<'a> {
        let time_limit = self.remaining().time_limit;
        Budget { threads: Some(NonZeroUsize::MIN), time_limit, ..Budget::default() }
    }

    /// The time since the clock started.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Begins a stage of `total` units.
    pub fn begin(&self, stage: &'static str, total: usize) {
        *crate::pass::lock(&self.stage) = Stage::new(stage, total);
        self.done.store(0, Relaxed);
    }

    /// Whether other threads are at work for this run.
    pub fn is_shared(&self) -> bool {
        self.working.load(Relaxed) > 1
    }

    /// Sets the gap that the next reports show.
    pub fn show_gap(&self, gap: Option<f64>) {
        crate::pass::lock(&self.stage).gap = gap;
    }

    /// For a run that has stopped: whether this stage has also used up its moment of grace.
    pub(crate) fn is_overdue(&self) -> bool {
        crate::pass::lock(&self.stage).late_since.get_or_insert_with(Instant::now).elapsed() > GRACE
    }

    /// Counts finished units of the current stage.
    pub fn advance(&self, units: usize) {
        if self.caller.is_some() {
            self.done.fetch_add(units, Relaxed);
        }
    }

    /// Why the run must stop, if it must. Reads the clock, and reports progress when that is due.
    pub fn poll(&self) -> Option<Status> {
        let watched = self.caller.is_some() || self.budget.time_limit.is_some();
        if watched {
            let elapsed = self.started.elapsed();
            if self.budget.time_limit.is_some_and(|limit| elapsed >= limit) {
                self.stop.get_or_init(|| Status::TimeLimit);
            }
            // What is left to do after a time limit may be long enough to show.
            if self.stop.get() != Some(&Status::Cancelled) && self.report(elapsed).is_break() {
                self.stop.get_or_init(|| Status::Cancelled);
            }
        }
        self.stop.get().copied()
    }

    fn report(&self, elapsed: Duration) -> ControlFlow<()> {
        let due = elapsed.as_millis() as u64 / REPORT_EVERY.as_millis() as u64;
        let is_turn =
            due > self.reports.load(Relaxed) && self.caller == Some(thread::current().id());
        match self.budget.observer {
            Some(observer) if is_turn => {
                self.reports.store(due, Relaxed);
                let Stage { name: stage, total, gap, .. } = *crate::pass::lock(&self.stage);
                observer(Progress { stage, done: self.done.load(Relaxed), total, elapsed, gap })
            }
            _ => ControlFlow::Continue(()),
        }
    }
}
