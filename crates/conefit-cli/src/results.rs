//! Turns a fit into the files of the results folder and the summary on standard output.

use conefit::io::{self, Dataset, Values};
use conefit::nnls::{Fit, Settings, Summary, assess};
use conefit::{Columns, Real, Status};
use serde_json::{Map, Value, json};

use crate::folder::{self, Draft};
use crate::input::Input;
use crate::job::Job;
use crate::{Failure, args, console, diagnostics, info};

/// What a command has found.
pub(crate) struct Results<'a, T> {
    pub samples: &'a Input,
    /// `None` if only their Gram matrix is known.
    pub components: Option<Dataset>,
    pub component_names: Option<Vec<String>>,
    /// Between each sample and its fit, if the components are known.
    pub cosines: Option<Vec<f64>>,
    pub fit: Fit<T>,
    pub status: Status,
    pub method: &'static str,
    /// What the coefficients minimise.
    pub settings: &'a Settings,
    pub flags: &'a args::Coefficients,
    pub notes: Notes,
}

/// What only one command has to report.
#[derive(Default)]
pub(crate) struct Notes {
    /// Top-level entries of `summary.json`.
    pub findings: Map<String, Value>,
    /// Entries of its `settings`.
    pub settings: Map<String, Value>,
    /// Entries of its `inputs`, beside the data.
    pub inputs: Map<String, Value>,
    /// Lines of the summary on standard output, about the files beside the data.
    pub read: Vec<(&'static str, String)>,
    /// Lines of it about the outcome.
    pub lines: Vec<(&'static str, String)>,
}

/// The bytes in the largest array of a result with this many components, for data of this shape.
pub(crate) fn largest_array<T>(atoms: usize, (features, samples): (usize, usize)) -> usize {
    let factor = atoms.saturating_mul(features.max(samples)).saturating_mul(size_of::<T>());
    factor.max(samples.saturating_mul(diagnostics::NAMES.len() * size_of::<f64>()))
}

impl<T: Real> Results<'_, T>
where
    Values: From<Vec<T>>,
{
    /// Writes every file, then prints the summary.
    pub(crate) fn save(mut self, job: &Job<'_>) -> Result<(), Failure> {
        let (mut draft, count) = (job.folder.draft()?, self.fit.x().nrows());
        let maps = self.write_arrays(job, &mut draft).map_err(|it| draft.explain(it))?;
        let path = draft.add(folder::SUMMARY);
        let summary = format!("{:#}\n", self.summary(job, count, maps, draft.names()));
        io::write_whole(&path, |writer| Ok(writer.write_all(summary.as_bytes())?))
            .map_err(|error| draft.explain(error.into()))?;
        draft.publish()?;

        if self.status.is_early() {
            console::tell(format_args!(
                "warning: stopped early ({}); these are the best results so far",
                self.status
            ));
        }
        if self.fit.summary.empty_columns == self.samples.data.shape().1 {
            console::tell(
                "warning: every entry is missing or has no weight, so nothing was fitted",
            );
        }
        match (job.flags.json, job.flags.quiet) {
            (true, _) => console::print(&summary),
            (false, false) => console::print(&self.text(job, count)),
            (false, true) => Ok(()),
        }
    }

    /// Writes all but the summary, and returns its description of the maps.
    fn write_arrays(&mut self, job: &Job<'_>, draft: &mut Draft<'_>) -> Result<Value, Failure> {
        let (data, count) = (&self.samples.data, self.fit.x().nrows());
        let (format, names) = (job.format(self.samples), || self.component_names.clone());
        let mut write = |name, array: &Dataset| {
            let format = format.or_fitting(array);
            let extensions = format.extensions(array).into_iter();
            let paths: Vec<_> = extensions.map(|it| draft.add(&format!("{name}.{it}"))).collect();
            io::write(&paths[0], format, name, array)
        };
        if let Some(components) = &self.components {
            write(folder::COMPONENTS, components)?;
        }
        let diagnostics =
            diagnostics::describe(data, self.cosines.as_deref(), &self.fit, self.settings);
        write(folder::DIAGNOSTICS, &diagnostics?)?;
        if self.flags.fractions {
            let fractions = assess::fractions(self.fit.x());
            write(folder::FRACTIONS, &data.per_sample(fractions, count, names())?)?;
        }
        let coefficients = std::mem::take(&mut self.fit.coefficients);
        let coefficients = data.per_sample(coefficients, count, names())?;
        write(folder::COEFFICIENTS, &coefficients)?;

        let maps = (0..count).filter(|_| coefficients.image().is_some()).map(|component| {
            let name = folder::map_name(component, count);
            let top = io::write_map(&draft.add(&name), &coefficients, component)?;
            let bottom = io::map_range(&coefficients, component).map(|range| range.0);
            Ok(json!({"file": name, "min": bottom, "max": top}))
        });
        maps.collect()
    }

    fn summary(&self, job: &Job<'_>, count: usize, maps: Value, files: &[String]) -> Value {
        let Summary { method, relative_error, nonzeros, missing, empty_columns, .. } =
            self.fit.summary;
        let mut settings = self.notes.settings.clone();
        settings.extend(object(json!({
            "k": self.flags.k,
            "sum": self.flags.sum.and_then(args::word),
            "fractions": self.flags.fractions,
            "format": job.format(self.samples).name(),
            "threads": job.flags.threads,
            "time_limit": job.flags.time_limit.map(|limit| limit.as_secs_f64()),
        })));
        let mut inputs = self.notes.inputs.clone();
        let (data, mut description) = (&self.samples.data, self.samples.to_json());
        let (bands, all) = (data.features(), data.stored().shape());
        description["bands_used"] = json!((!bands.iter().copied().eq(0..all.0)).then_some(bands));
        inputs.insert("data".to_owned(), description);

        let mut summary = object(json!({
            "command": job.command,
            "version": env!("CARGO_PKG_VERSION"),
            "status": self.status.name(),
            "method": self.method,
            "solver": method,
            "relative_error": relative_error,
            "nonzeros": nonzeros,
            "missing": missing,
            "empty_samples": empty_columns,
            "masked_samples": all.1 - data.shape().1,
            "components": count,
            "seconds": job.solving.as_secs_f64(),
        }));
        summary.extend(self.notes.findings.clone());
        summary.extend(object(json!({
            "settings": settings,
            "inputs": inputs,
            "diagnostics": {
                "names": diagnostics::NAMES,
                "statuses": diagnostics::STATUSES.map(Status::name),
            },
            "maps": maps,
            "files": files,
        })));
        summary.into()
    }

    fn text(&self, job: &Job<'_>, count: usize) -> String {
        let Summary { relative_error, nonzeros, missing, empty_columns, .. } = self.fit.summary;
        let percent = 100.0 * relative_error;
        let is_tiny = percent > 0.0 && percent < 1e-3;
        let mut rows = info::introduction(self.samples);
        rows.extend(self.notes.read.iter().cloned());
        rows.extend([
            ("method", format!("{}, {}", self.method, console::counted(count, "component"))),
            ("status", self.status.to_string()),
            (
                "relative error",
                if is_tiny { format!("{percent:.1e}%") } else { format!("{percent:.4}%") },
            ),
            ("nonzeros", nonzeros.to_string()),
        ]);
        if missing > 0 || empty_columns > 0 {
            let counts = format!("entries: {missing}; samples with nothing left: {empty_columns}");
            rows.push(("missing", counts));
        }
        rows.extend(self.notes.lines.iter().cloned());
        rows.push(("seconds", format!("{:.3}", job.solving.as_secs_f64())));
        rows.push(("results", job.folder.path().display().to_string()));
        console::table(&rows)
    }
}

/// The entries of a `json!({...})`.
pub(crate) fn object(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(entries) => entries,
        _ => unreachable!("callers pass an object literal"),
    }
}
