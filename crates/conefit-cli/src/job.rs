//! What every solving command does around its solver.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use conefit::io::{self, Format, Source};
use conefit::nnls::Fit;
use conefit::nnls::assess::Norms;
use conefit::{Budget, Columns, Real, Status};
use serde_json::{Value, json};

use crate::console::{self, Meter};
use crate::folder::{self, Draft, Folder, Replace};
use crate::heap::Permit;
use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::report::Report;
use crate::results::object;
use crate::{Failure, args};

/// The results for more entries than this take seconds to save. So Ctrl-C abandons them, unless the
/// solver has worked on them for this long.
const SLOW_TO_SAVE: (usize, Duration) = (1 << 28, Duration::from_secs(60));

/// As text, a sample takes as long to save as this many entries.
const TEXT_COST: usize = 1 << 10;

/// One run, from the claim on its folder to its saved results.
pub(crate) struct Job<'a> {
    pub command: &'static str,
    pub flags: &'a args::Run,
    pub folder: Folder,
    /// The time that the solver took.
    pub solving: Duration,
    /// Whether some result is a table of text, whatever the format.
    pub writes_text: bool,
    interrupt: &'a Interrupt,
    _overflow: Permit,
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
        Ok(Self {
            command,
            flags,
            folder,
            solving: Duration::ZERO,
            writes_text: false,
            interrupt,
            _overflow: Permit::near(path),
        })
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
        (fit, norms): (&Fit<T>, Norms),
    ) -> Result<Vec<f64>, Failure> {
        Ok(self
            .with_progress(|budget| norms.into_cosines(components, &samples.data, fit, budget))?)
    }

    /// Does work that no limit stops, with the user's threads and a progress bar.
    pub(crate) fn with_progress<R>(&self, work: impl FnOnce(&Budget<'_>) -> R) -> R {
        let meter = (!self.flags.quiet).then(Meter::new);
        let observer = |progress| {
            meter.iter().for_each(|meter| meter.show(progress));
            ControlFlow::Continue(())
        };
        work(&Budget {
            threads: self.flags.threads,
            observer: Some(&observer),
            ..Budget::default()
        })
    }

    /// Adds what every summary has to a command's own, publishes the results with their report, and prints the `lines` of
    /// text with anything that comes `after` them.
    pub(crate) fn conclude(
        &self,
        mut draft: Draft<'_>,
        status: Status,
        (own, report): (Value, Report),
        (mut lines, after): (Vec<(&'static str, String)>, &str),
    ) -> Result<(), Failure> {
        let paths = [folder::REPORT, folder::SUMMARY].map(|name| draft.add(name));
        let (seconds, advice) = (self.solving.as_secs_f64(), report.advice.clone());
        let version = env!("CARGO_PKG_VERSION");
        let mut summary = json!({"command": self.command, "version": version, "status": status.name(), "seconds": seconds});
        object(own).into_iter().for_each(|(name, value)| summary[name] = value);
        summary["settings"]["threads"] = json!(self.flags.threads);
        summary["settings"]["time_limit"] =
            json!(self.flags.time_limit.map(|limit| limit.as_secs_f64()));
        summary["advice"] = json!(advice);
        summary["files"] = json!(draft.names());
        lines.push(("seconds", format!("{seconds:.3}")));
        let (page, summary) = (report.into_page(&lines, &summary), format!("{summary:#}\n"));
        for (path, text) in paths.iter().zip([&page, &summary]) {
            io::write_whole(path, |writer| Ok(writer.write_all(text.as_bytes())?))
                .map_err(|error| draft.explain(error.into()))?;
        }
        draft.publish()?;

        advice.iter().for_each(|advice| console::tell(format_args!("warning: {advice}")));
        if status.is_early() {
            console::tell(format_args!(
                "warning: stopped early ({status}); these are the best results so far"
            ));
        }
        lines.push(("results", self.folder.path().display().to_string()));
        lines.push(("report", self.folder.path().join(folder::REPORT).display().to_string()));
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
        let (features, count) = samples.data.shape();
        let entries = samples.data.stored_entries().unwrap_or(features.saturating_mul(count));
        let is_text = self.writes_text || self.format(samples) == Format::Csv;
        if entries.max(usize::from(is_text) * count.saturating_mul(TEXT_COST)) > SLOW_TO_SAVE.0 {
            self.folder.abandon_at(self.interrupt);
        }

        let started = Instant::now();
        let result = self.with_progress(|budget| {
            let observer = |progress| {
                budget.observer.map_or(ControlFlow::Continue(()), |show| show(progress))?;
                if self.interrupt.happened() {
                    return ControlFlow::Break(());
                } else if started.elapsed() > SLOW_TO_SAVE.1 {
                    self.folder.keep();
                }
                ControlFlow::Continue(())
            };
            solver(&Budget {
                time_limit: self.flags.time_limit,
                observer: Some(&observer),
                ..*budget
            })
        });
        self.solving = started.elapsed();
        result.map_err(|failure| samples.explain(conefit::nnls::Input::Data, failure))
    }
}
