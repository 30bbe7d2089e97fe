//! A solver's run: without the GIL, on this process's threads, and listening for Ctrl-C.

use std::ffi::CString;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::Duration;

use conefit::{Budget, Progress, Status};
use pyo3::exceptions::{PyStopIteration, PyTypeError};
use pyo3::prelude::*;

use crate::arguments::{Integer, optional_count};
use crate::errors::invalid;
use crate::package::Import;
use crate::threads::pool;

static PROGRESS: Import = Import::new("conefit._run", "Progress");
static WARNING: Import = Import::new("conefit._run", "ConvergenceWarning");

/// The keywords that say what a run may spend.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a, 'py> {
    pub maxiter: Option<Integer>,
    pub threads: Option<Integer>,
    pub time_limit: Option<f64>,
    pub progress: Option<&'a Bound<'py, PyAny>>,
}

impl Run<'_, '_> {
    /// With no limit but the threads.
    pub(crate) fn on(threads: Option<Integer>) -> Self {
        Self { maxiter: None, threads, time_limit: None, progress: None }
    }

    /// Calls `solver`. An exception from a signal handler or from `progress` stops it, and is
    /// raised in place of its result.
    pub(crate) fn solve<R: Send>(
        self,
        py: Python<'_>,
        solver: impl FnOnce(&Budget<'_>) -> R + Send,
    ) -> PyResult<R> {
        if self.progress.is_some_and(|progress| !progress.is_callable()) {
            return Err(PyTypeError::new_err("progress must be a function or None"));
        }
        let callback = self.progress.map(Bound::as_unbound);
        let raised = OnceLock::new();
        let observer = |progress| {
            let flow = Python::try_attach(|py| {
                report(py, callback, progress).unwrap_or_else(|error| {
                    raised.get_or_init(|| error);
                    ControlFlow::Break(())
                })
            });
            // Nobody waits for the result once the interpreter is shutting down.
            flow.unwrap_or(ControlFlow::Break(()))
        };
        let threads = optional_count("threads", self.threads, 1)?.and_then(NonZeroUsize::new);
        let budget = Budget {
            threads,
            pool: if threads == Some(NonZeroUsize::MIN) { None } else { Some(pool(py)?) },
            time_limit: self.time_limit.map(duration).transpose()?,
            max_iterations: optional_count("maxiter", self.maxiter, 0)?,
            observer: Some(&observer),
        };
        let result = py.detach(|| solver(&budget));
        raised.into_inner().map_or(Ok(result), Err)
    }
}

/// Gives a `ConvergenceWarning` if the run was stopped.
pub(crate) fn warn_if_early(py: Python<'_>, status: Status) -> PyResult<()> {
    if !status.is_early() {
        return Ok(());
    }
    let message = format!("stopped early ({status}); the result is the best found so far");
    PyErr::warn(py, WARNING.get(py)?, &CString::new(message)?, 1)
}

fn report(
    py: Python<'_>,
    callback: Option<&Py<PyAny>>,
    Progress { stage, done, total, elapsed, gap, .. }: Progress,
) -> PyResult<ControlFlow<()>> {
    py.check_signals()?;
    let Some(callback) = callback else { return Ok(ControlFlow::Continue(())) };
    let progress = PROGRESS.call(py, (stage, done, total, elapsed.as_secs_f64(), gap))?;
    match callback.call1(py, (progress,)) {
        Err(error) if error.is_instance_of::<PyStopIteration>(py) => Ok(ControlFlow::Break(())),
        outcome => outcome.map(|_| ControlFlow::Continue(())),
    }
}

fn duration(seconds: f64) -> PyResult<Duration> {
    if seconds >= 0.0 {
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    } else {
        Err(invalid(format!("time_limit is {seconds}, but must be at least 0 seconds")))
    }
}
