//! Turns a fit into the files of the results folder and the summary on standard output.

use conefit::faer::MatRef;
use conefit::io::{self, Dataset, Values};
use conefit::nnls::{Fit, Summary, assess};
use conefit::{Budget, Columns, Real, Status};
use serde_json::{Map, Value, json};

use crate::folder::{self, Draft};
use crate::input::Input;
use crate::job::Job;
use crate::{Failure, args, console, info};

const DIAGNOSTICS: [&str; 5] = ["residual", "cosine", "nonzeros", "status", "gap"];

/// A sample's status is stored as its position in this list.
const STATUSES: [Status; 7] = [
    Status::Optimal,
    Status::Converged,
    Status::Heuristic,
    Status::IterationLimit,
    Status::NodeLimit,
    Status::TimeLimit,
    Status::Cancelled,
];

/// What a command has found.
pub(crate) struct Results<'a, T> {
    pub samples: &'a Input,
    pub components: MatRef<'a, T>,
    /// The data set whose orientation and labels the components keep.
    pub components_like: &'a Dataset,
    pub component_names: Option<Vec<String>>,
    pub fit: Fit<T>,
    pub status: Status,
    pub method: &'static str,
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
    /// Lines of the summary on standard output.
    pub lines: Vec<(&'static str, String)>,
}

/// The bytes in the largest array of a result with this many components, for data of this shape.
pub(crate) fn largest_array<T>(atoms: usize, (features, samples): (usize, usize)) -> usize {
    let factor = atoms.saturating_mul(features.max(samples)).saturating_mul(size_of::<T>());
    factor.max(samples.saturating_mul(DIAGNOSTICS.len() * size_of::<f64>()))
}

impl<T: Real> Results<'_, T>
where
    Values: From<Vec<T>>,
{
    /// Writes every file, then prints the summary.
    pub(crate) fn save(mut self, job: &Job<'_>) -> Result<(), Failure> {
        let mut draft = job.folder.draft()?;
        let maps = self.write_arrays(job, &mut draft)?;
        let path = draft.add(folder::SUMMARY);
        let summary = format!("{:#}\n", self.summary(job, maps, draft.names()));
        io::write_whole(&path, |writer| Ok(writer.write_all(summary.as_bytes())?))?;
        draft.publish()?;

        if self.status.is_early() {
            console::tell(format_args!(
                "warning: stopped early ({}); these are the best results so far",
                self.status
            ));
        }
        match (job.flags.json, job.flags.quiet) {
            (true, _) => console::print(&summary),
            (false, false) => console::print(&self.text(job)),
            (false, true) => Ok(()),
        }
    }

    /// Writes all but the summary, and returns its description of the maps.
    fn write_arrays(&mut self, job: &Job<'_>, draft: &mut Draft<'_>) -> Result<Value, Failure> {
        let (data, count) = (&self.samples.data, self.components.ncols());
        let (format, names) = (job.format(self.samples), || self.component_names.clone());
        let mut write = |name, array: &Dataset| {
            io::write(&draft.add(&format!("{name}.{format}")), format, name, array)
        };
        let values: Vec<T> = self.components.col_iter().flat_map(|it| it.iter().copied()).collect();
        write(folder::COMPONENTS, &self.components_like.components(values, count, names())?)?;
        write(folder::DIAGNOSTICS, &self.diagnostics(job)?)?;
        if self.flags.fractions {
            let fractions = assess::fractions(self.fit.x());
            write(folder::FRACTIONS, &data.per_sample(fractions, count, names())?)?;
        }
        let coefficients = std::mem::take(&mut self.fit.coefficients);
        let coefficients = data.per_sample(coefficients, count, names())?;
        write(folder::COEFFICIENTS, &coefficients)?;

        let maps = (0..count).filter(|_| data.image().is_some()).map(|component| {
            let name = folder::map_name(component, count);
            let top = io::write_map(&draft.add(&name), &coefficients, component)?;
            Ok(json!({"file": name, "min": 0.0, "max": top}))
        });
        maps.collect()
    }

    fn diagnostics(&self, job: &Job<'_>) -> Result<Dataset, Failure> {
        let (data, fit) = (&self.samples.data, &self.fit);
        let budget = Budget { threads: job.flags.threads, ..Budget::default() };
        let cosines = assess::cosines(self.components, data, fit.x(), &budget)?;
        let nonzeros = assess::nonzeros(fit.x());
        let values = (0..data.shape().1).flat_map(|sample| {
            let (residual, status) = (fit.residual_norm[sample], fit.column_status[sample]);
            let code = STATUSES.iter().position(|&known| known == status);
            let code = code.expect("every status is listed");
            // Short of a proof of optimality, the only lower bound on the residual is zero.
            let gap = if status == Status::Optimal { 0.0 } else { residual };
            [residual, cosines[sample], nonzeros[sample] as f64, code as f64, gap]
        });
        let names = DIAGNOSTICS.map(str::to_owned).to_vec();
        Ok(data.per_sample(Values::F64(values.collect()), names.len(), Some(names))?)
    }

    fn summary(&self, job: &Job<'_>, maps: Value, files: &[String]) -> Value {
        let Summary { method, relative_error, nonzeros, missing, .. } = self.fit.summary;
        let mut settings = self.notes.settings.clone();
        settings.extend(object(json!({
            "k": self.flags.k,
            "sum": self.flags.sum.and_then(args::word),
            "fractions": self.flags.fractions,
            "format": job.format(self.samples).extension(),
            "threads": job.flags.threads,
            "time_limit": job.flags.time_limit.map(|limit| limit.as_secs_f64()),
        })));
        let mut inputs = self.notes.inputs.clone();
        inputs.insert("data".to_owned(), self.samples.to_json());

        let mut summary = object(json!({
            "command": job.command,
            "version": env!("CARGO_PKG_VERSION"),
            "status": self.status.name(),
            "method": self.method,
            "solver": method,
            "relative_error": relative_error,
            "nonzeros": nonzeros,
            "missing": missing,
            "components": self.components.ncols(),
            "seconds": job.solving.as_secs_f64(),
        }));
        summary.extend(self.notes.findings.clone());
        summary.extend(object(json!({
            "settings": settings,
            "inputs": inputs,
            "diagnostics": {"names": DIAGNOSTICS, "statuses": STATUSES.map(Status::name)},
            "maps": maps,
            "files": files,
        })));
        summary.into()
    }

    fn text(&self, job: &Job<'_>) -> String {
        let Summary { relative_error, nonzeros, .. } = self.fit.summary;
        let percent = 100.0 * relative_error;
        let is_tiny = percent > 0.0 && percent < 1e-3;
        let mut rows = vec![
            ("data", self.samples.to_string()),
            ("samples", info::arrangement(&self.samples.data)),
            ("method", format!("{}, {} components", self.method, self.components.ncols())),
            ("status", self.status.to_string()),
            (
                "relative error",
                if is_tiny { format!("{percent:.1e}%") } else { format!("{percent:.4}%") },
            ),
            ("nonzeros", nonzeros.to_string()),
        ];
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
