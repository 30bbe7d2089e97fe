//! Ctrl-C in a run whose results would take long to save: it clears its drafts away, and exits.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use conefit::nnls::pass::lock;

use crate::{console, interrupt};

const POLL: Duration = Duration::from_millis(10);

/// What a run would leave behind, for as long as Ctrl-C abandons it.
#[derive(Default)]
pub(crate) struct Litter(Arc<Mutex<Option<Paths>>>);

struct Paths {
    drafts: Vec<PathBuf>,
    /// Innermost first. They go only if they are empty.
    folders: Vec<PathBuf>,
}

impl Litter {
    /// Ends the process once `interrupted` is set, unless the results are [kept](Self::keep) first.
    pub(crate) fn abandon_at(&self, interrupted: Arc<AtomicBool>, folders: Vec<PathBuf>) {
        *lock(&self.0) = Some(Paths { drafts: Vec::new(), folders });
        let shared = self.0.clone();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(POLL);
                // The lock stays held, so the run can neither start a draft nor publish or fail.
                match &*lock(&shared) {
                    None => break,
                    Some(paths) if interrupted.load(SeqCst) => paths.clear_and_exit(),
                    Some(_) => {}
                }
            }
        });
    }

    /// Makes a folder that goes with the run.
    pub(crate) fn make<D: AsRef<std::path::Path>, E>(
        &self,
        make: impl FnOnce() -> Result<D, E>,
    ) -> Result<D, E> {
        let mut paths = lock(&self.0);
        make().inspect(|made| {
            paths.iter_mut().for_each(|it| it.drafts.push(made.as_ref().to_owned()))
        })
    }

    /// From now on Ctrl-C does not end the process.
    pub(crate) fn keep(&self) {
        *lock(&self.0) = None;
    }
}

impl Paths {
    fn clear_and_exit(&self) -> ! {
        for draft in &self.drafts {
            // Under another name, no further file can be made in it.
            let aside = draft.with_extension("gone");
            let _ = fs::remove_dir_all(fs::rename(draft, &aside).map_or(draft, |()| &aside));
        }
        self.folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
        console::tell("\ninterrupted; nothing was saved");
        signal_hook::low_level::exit(interrupt::EXIT_STATUS.into())
    }
}
