//! Ctrl-C: the end of the process while there is nothing to save, and then a request to stop.
//!
//! A second Ctrl-C changes nothing, since `timeout` and some launchers send the signal twice.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use signal_hook::{SigId, consts::SIGINT, flag, low_level};

use crate::Failure;

pub(crate) const EXIT_STATUS: u8 = 130;

pub(crate) struct Interrupt {
    nothing_to_save: Arc<AtomicBool>,
    happened: Arc<AtomicBool>,
    handlers: [SigId; 2],
}

impl Interrupt {
    pub(crate) fn listen() -> Result<Self, Failure> {
        let nothing_to_save = Arc::new(AtomicBool::new(true));
        let happened = Arc::new(AtomicBool::new(false));
        let failed = |error| Failure::Refused(format!("cannot listen for Ctrl-C: {error}"));
        let handlers = [
            flag::register_conditional_shutdown(
                SIGINT,
                EXIT_STATUS.into(),
                nothing_to_save.clone(),
            )
            .map_err(failed)?,
            flag::register(SIGINT, happened.clone()).map_err(failed)?,
        ];
        Ok(Self { nothing_to_save, happened, handlers })
    }

    /// From now on Ctrl-C only sets [`happened`](Self::happened).
    pub(crate) fn defer(&self) {
        self.nothing_to_save.store(false, SeqCst);
    }

    /// What [`happened`](Self::happened) reads, for another thread.
    pub(crate) fn flag(&self) -> Arc<AtomicBool> {
        self.happened.clone()
    }

    pub(crate) fn happened(&self) -> bool {
        self.happened.load(SeqCst)
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        for handler in self.handlers {
            low_level::unregister(handler);
        }
    }
}
