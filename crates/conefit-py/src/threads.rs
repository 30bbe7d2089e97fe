//! A pool of threads for each process. rayon's global pool would hang in a forked child.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use conefit::nnls::{ThreadPool, ThreadPoolBuilder};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

/// Whether the threads of the pool run in this process. A fork clears it in the child; comparing
/// process ids instead would put a system call into every solve.
static IS_RUNNING: AtomicBool = AtomicBool::new(false);

/// The pool, started at its first use in each process. An inherited one is never dropped, since
/// that would signal threads that do not exist.
///
/// The lock is only taken under the GIL, so no other thread holds it when Python forks.
pub(crate) fn pool(_gil: Python<'_>) -> PyResult<&'static ThreadPool> {
    static POOL: Mutex<Option<&'static ThreadPool>> = Mutex::new(None);
    let mut current = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    match *current {
        Some(pool) if IS_RUNNING.load(Relaxed) => return Ok(pool),
        #[cfg(unix)]
        None => watch_for_forks()?,
        _ => {}
    }
    let pool = ThreadPoolBuilder::new().thread_name(|index| format!("conefit-{index}")).build();
    let pool = pool.map_err(|error| {
        PyRuntimeError::new_err(format!("cannot start threads ({error}); pass threads=1"))
    })?;
    IS_RUNNING.store(true, Relaxed);
    Ok(current.insert(Box::leak(Box::new(pool))))
}

/// Unlike `os.register_at_fork`, this also hears of forks in C, as servers that embed Python do.
#[cfg(unix)]
#[allow(unsafe_code)]
fn watch_for_forks() -> std::io::Result<()> {
    extern "C" fn in_child() {
        IS_RUNNING.store(false, Relaxed);
    }
    // SAFETY: the handler only stores to an atomic, and Python never unloads an extension.
    match unsafe { libc::pthread_atfork(None, None, Some(in_child)) } {
        0 => Ok(()),
        code => Err(std::io::Error::from_raw_os_error(code)),
    }
}
