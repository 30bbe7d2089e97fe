//! What every solving command does around its solver.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use conefit::io::{self, Format, Source};
use conefit::nnls::{Fit, assess};
use conefit::{Budget, Columns, Real, Status};
use serde_json::{Value, json};

use crate::console::{self, Meter};
use crate::folder::{self, Draft, Folder, Replace};
use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::results::object;
use crate::{Failure, args};

/// One run, from the claim on its folder to its saved results.
pub(crate) struct Job<'a> {
    pub command: &'static str,
    pub flags: &'a args::Run,
    pub folder: Folder,
    /// The time that the solver took.
    pub solving: Duration,
    interrupt: &'a Interrupt,
}

impl<'a> Job<'a> {
    /// Claims the folder, before any file is read.
    pub(crate) fn start(
        command: &'static str,
        flags: &'a args::Run,
        inputs: &[&Source],
        interrupt: &'a Interrupt,
    ) -> Result<Self, Failure> {
        let (usual, unforced) = match command {
            "demo" => ("conefit-demo", Replace::Demo),
            // The operator usually lies in the other folder.
            "apply" => ("conefit-product", Replace::Nothing),
            _ => ("conefit-out", Replace::Nothing),
        };
        let path = flags.output.as_deref().unwrap_or(Path::new(usual));
        let inputs: Vec<_> = inputs.iter().map(|source| source.path.as_path()).collect();
        let replace = if flags.force { Replace::Anything } else { unforced };
        let folder = Folder::claim(path, replace, &inputs)?;
        Ok(Self { command, flags, folder, solving: Duration::ZERO, interrupt })
    }

    /// The format of the results for these samples.
    pub(crate) fn format(&self, samples: &Input) -> Format {
        self.flags.format.unwrap_or(samples.format.for_results())
    }

    /// The cosine between each sample and its fit by `components`, which have the rows that were
    /// fitted.
    pub(crate) fn cosines<T: Real>(
        &self,
        components: impl Columns,
        samples: &Input,
        fit: &Fit<T>,
    ) -> Result<Vec<f64>, Failure> {
        let budget = Budget { threads: self.flags.threads, ..Budget::default() };
        Ok(assess::cosines(components, &samples.data, fit.x(), &budget)?)
    }

    /// Adds what every summary has to a command's own, publishes the results, and prints the `lines` of
    /// text with anything that comes `after` them.
    pub(crate) fn conclude(
        &self,
        mut draft: Draft<'_>,
        status: Status,
        own: Value,
        (mut lines, after): (Vec<(&'static str, String)>, &str),
    ) -> Result<(), Failure> {
        let (path, seconds) = (draft.add(folder::SUMMARY), self.solving.as_secs_f64());
        let version = env!("CARGO_PKG_VERSION");
        let mut summary = json!({"command": self.command, "version": version, "status": status.name(), "seconds": seconds});
        object(own).into_iter().for_each(|(name, value)| summary[name] = value);
        summary["settings"]["threads"] = json!(self.flags.threads);
        summary["settings"]["time_limit"] =
            json!(self.flags.time_limit.map(|limit| limit.as_secs_f64()));
        summary["files"] = json!(draft.names());
        let summary = format!("{summary:#}\n");
        io::write_whole(&path, |writer| Ok(writer.write_all(summary.as_bytes())?))
            .map_err(|error| draft.explain(error.into()))?;
        draft.publish()?;

        if status.is_early() {
            console::tell(format_args!(
                "warning: stopped early ({status}); these are the best results so far"
            ));
        }
        lines.extend([
            ("seconds", format!("{seconds:.3}")),
            ("results", self.folder.path().display().to_string()),
        ]);
        match (self.flags.json, self.flags.quiet) {
            (true, _) => console::print(&summary),
            (false, false) => console::print(&(console::table(&lines) + after)),
            (false, true) => Ok(()),
        }
    }

    /// Runs a solver with the user's limits, progress and Ctrl-C. It first checks that results
    /// whose largest array has this many `bytes` can be saved.
    pub(crate) fn solve<R>(
        &mut self,
        samples: &Input,
        bytes: usize,
        solver: impl FnOnce(&Budget<'_>) -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        if self.flags.format == Some(Format::Tiff) && samples.data.stored().image().is_none() {
            return Err(Failure::Refused(format!(
                "--format tif needs a picture, but the samples of {samples} form none; give its \
                 size with --image, or choose another format"
            )));
        }
        self.format(samples).check_size(bytes).map_err(|error| {
            Failure::Refused(format!("the results would not fit: {error}; use --format npy"))
        })?;
        let place = samples.data.stored().georeference();
        if let Some(loss) = place.and_then(|place| place.lost_in(self.format(samples))) {
            console::tell(format_args!("warning: {loss}"));
        }
        self.interrupt.defer();
        self.folder.prepare()?;

        let meter = (!self.flags.quiet).then(Meter::new);
        let observer = |progress| {
            if let Some(meter) = &meter {
                meter.show(progress);
            }
            if self.interrupt.happened() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let started = Instant::now();
        let result = solver(&Budget {
            threads: self.flags.threads,
            time_limit: self.flags.time_limit,
            observer: Some(&observer),
            ..Budget::default()
        });
        self.solving = started.elapsed();
        result.map_err(|failure| samples.explain(conefit::nnls::Input::Data, failure))
    }
}
