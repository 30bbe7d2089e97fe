//! Turns a fit into the files of the results folder and the summary on standard output.

use conefit::io::{self, Dataset, Image, Values, View};
use conefit::nnls::{Fit, Settings, Summary, assess, pass};
use conefit::sparse::Front;
use conefit::{Columns, Real, Status, Watch};
use serde_json::{Map, Value, json};

use crate::folder::{self, Draft};
use crate::input::Input;
use crate::job::Job;
use crate::known::Known;
use crate::report::{self, Figures, Report};
use crate::supports::{self, Supports};
use crate::{Failure, advice, args, basis, console, diagnostics, info, maps};

/// What a command has found.
pub(crate) struct Results<'a, T> {
    pub samples: &'a Input,
    pub weights: Option<&'a View>,
    /// `None` if only their Gram matrix is known.
    pub components: Option<Dataset>,
    pub component_names: Option<Vec<String>>,
    /// Between each sample and its fit, if the components are known.
    pub cosines: Option<Vec<f64>>,
    pub fit: Fit<T>,
    /// From a sparse solver on known components.
    pub supports: Option<Supports<T>>,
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
    /// The picture that each component is drawn as.
    pub feature_image: Option<Image>,
}

impl Notes {
    pub(crate) fn describe_weights(&mut self, weights: &Input) {
        self.inputs.insert("weights".to_owned(), weights.to_json());
        self.lines.push(("weights", format!("{weights}; errors are weighted")));
    }

    pub(crate) fn describe_divergence(&mut self, divergence: f64) {
        self.findings.insert("divergence".to_owned(), json!(divergence));
        let infinite = "infinite: the data is positive where every atom is zero".to_owned();
        self.lines.push((
            "divergence",
            if divergence.is_finite() { console::rounded(divergence) } else { infinite },
        ));
    }

    /// Adds a file of known components to the inputs.
    pub(crate) fn describe(&mut self, role: &'static str, known: &Known) {
        self.inputs.insert(role.to_owned(), known.to_json());
        self.read.extend(known.lines(role));
    }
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
        self.note_gaps();
        let preview = job
            .with_progress(|budget| self.write_tables(&mut draft, &Watch::start(budget)))
            .map_err(|it| draft.explain(it))?;
        let mut report = Report::default();
        report.advice = advice::advise(&self, job.command);
        let maps = job.with_progress(|budget| {
            self.write_arrays(job, (&mut draft, &mut report), &Watch::start(budget))
        });
        let maps = maps.map_err(|it| draft.explain(it))?;
        job.conclude(
            draft,
            self.status,
            (self.summary(job, count, maps), report),
            (self.lines(count), &preview),
        )
    }

    fn front(&self) -> Option<&Front<T>> {
        self.supports.as_ref()?.front.as_ref()
    }

    /// Adds the worst gap and the nodes to the summaries.
    fn note_gaps(&mut self) {
        let (gap, share) = diagnostics::worst_gaps(&self.fit, self.front(), self.settings);
        let nodes: u64 = self.fit.nodes.iter().sum();
        let findings = json!({"worst_gap": gap, "worst_relative_gap": share, "nodes": nodes});
        self.notes.findings.extend(object(findings));
        if !self.fit.lower_bound.is_empty() {
            let open = || format!("{} of a sample's residual", console::percent(share));
            let gap = if gap > 0.0 { open() } else { "0".to_owned() };
            self.notes.lines.splice(..0, [("worst gap", gap), ("nodes", nodes.to_string())]);
        }
    }

    /// Writes the tables that name atoms, and returns what the terminal shows of them.
    fn write_tables(&self, draft: &mut Draft<'_>, watch: &Watch<'_>) -> Result<String, Failure> {
        let (Some(supports), Some(cosines)) = (&self.supports, &self.cosines) else {
            return Ok(String::new());
        };
        let (data, fit) = (&self.samples.data, &self.fit);
        if let Some(front) = &supports.front {
            supports.write_front(&draft.add(folder::FRONT_SUPPORTS), data, (fit, front), watch)?;
        }
        if !supports.has_table {
            return Ok(String::new());
        }
        supports.write_table(&draft.add(folder::SUPPORTS), data, (fit, cosines), watch)?;
        Ok(supports.preview(data, fit, cosines))
    }

    /// The components that the report draws, with their names.
    fn shown(&self, job: &Job<'_>) -> Vec<(usize, String)> {
        let name = |k: usize| match (&self.component_names, self.notes.findings.get("names")) {
            (Some(names), _) => names[k].clone(),
            (None, Some(names)) => names[k].as_str().unwrap_or_default().to_owned(),
            (None, None) if job.command == "nnls" => format!("atom_{k}"),
            (None, None) => folder::component_name(k),
        };
        report::most_used(self.fit.x()).into_iter().map(|k| (k, name(k))).collect()
    }

    /// Writes the arrays and the pictures, draws the figures, and returns the summary's description
    /// of the maps.
    fn write_arrays(
        &mut self,
        job: &Job<'_>,
        (draft, report): (&mut Draft<'_>, &mut Report),
        watch: &Watch<'_>,
    ) -> Result<Value, Failure> {
        let (data, count) = (&self.samples.data, self.fit.x().nrows());
        let (format, names) = (job.format(self.samples), || self.component_names.clone());
        let figures = Figures { data, fit: &self.fit, shown: self.shown(job) };
        let (remark, mut later) = (figures.remark(), Report::default());
        match (&self.components, self.notes.feature_image) {
            (Some(components), Some(image)) => basis::draw(draft, report, components, image)?,
            (Some(components), None) => figures.add_components(report, components),
            (None, _) => {}
        }
        if data.stored().image().is_none() {
            figures.add_coefficients(report);
        }
        figures.add_residual(&mut later);
        self.front().iter().for_each(|front| figures.add_fronts(&mut later, front));
        let (cap, shown) = (figures.cap(), figures.shown);

        let front =
            self.front().map(|front| supports::front_errors(data, &self.fit, front)).transpose()?;
        let fractions = self
            .flags
            .fractions
            .then(|| data.per_sample(assess::fractions(self.fit.x()), count, names()))
            .transpose()?;
        let objective = (self.settings, self.weights.is_some());
        let diagnostics =
            diagnostics::describe(data, self.cosines.take(), &mut self.fit, objective);
        let coefficients =
            data.per_sample(std::mem::take(&mut self.fit.coefficients), count, names())?;
        let arrays = [
            (folder::COMPONENTS, self.components.as_ref()),
            (folder::DIAGNOSTICS, Some(&diagnostics)),
            (folder::FRONT, front.as_ref()),
            (folder::FRACTIONS, fractions.as_ref()),
            (folder::COEFFICIENTS, Some(&coefficients)),
        ];
        let tasks = Vec::from_iter(arrays.into_iter().filter_map(|(name, array)| {
            let format = format.or_fitting(array?);
            Some((draft.add_array(name, format, array?), format, name, array?))
        }));
        watch.begin("writing", tasks.len());
        pass::run(
            watch,
            tasks.into_iter(),
            || (),
            |(), (path, format, name, array)| {
                watch.poll();
                io::write(&path, format, name, array).inspect(|()| watch.advance(1))
            },
        )?;

        let (maps, pictures) = maps::draw(draft, &coefficients, (&shown, cap), watch)?;
        report.add(
            "Maps",
            &format!("How much of each component is in each sample.{remark}"),
            pictures.iter().map(|it| it.draw_at(if pictures.len() > 4 { 0.78 } else { 1.0 })),
        );
        report.append(later);
        Ok(maps)
    }

    fn summary(&self, job: &Job<'_>, count: usize, maps: Value) -> Value {
        let Summary { method, relative_error, nonzeros, missing, empty_columns, .. } =
            self.fit.summary;
        let mut settings = self.notes.settings.clone();
        settings.extend(object(json!({
            "k": self.flags.k,
            "mean_k": self.flags.mean_k,
            "nonzeros": self.flags.nonzeros,
            "sum": self.flags.sum.and_then(args::word),
            "fractions": self.flags.fractions,
            "format": job.format(self.samples).name(),
        })));
        let mut inputs = self.notes.inputs.clone();
        let (data, mut description) = (&self.samples.data, self.samples.to_json());
        let (bands, all) = (data.features(), data.stored().shape());
        description["bands_used"] = json!((!bands.iter().copied().eq(0..all.0)).then_some(bands));
        inputs.insert("data".to_owned(), description);

        let mut summary = object(json!({
            "method": self.method,
            "solver": method,
            "relative_error": relative_error,
            "nonzeros": nonzeros,
            "missing": missing,
            "empty_samples": empty_columns,
            "masked_samples": all.1 - data.shape().1,
            "components": count,
        }));
        summary.extend(self.notes.findings.clone());
        summary.extend(object(json!({
            "settings": settings,
            "inputs": inputs,
            "diagnostics": {
                "names": diagnostics::NAMES,
                "statuses": Status::ALL.map(Status::name),
            },
            "maps": maps,
        })));
        summary.into()
    }

    fn lines(&self, count: usize) -> Vec<(&'static str, String)> {
        let Summary { relative_error, nonzeros, missing, empty_columns, .. } = self.fit.summary;
        let mut rows = info::introduction(self.samples);
        rows.extend(self.notes.read.iter().cloned());
        rows.extend([
            ("method", format!("{}, {}", self.method, console::counted(count, "component"))),
            ("status", self.status.to_string()),
            ("relative error", console::percent(relative_error)),
            ("nonzeros", nonzeros.to_string()),
        ]);
        if missing > 0 || empty_columns > 0 {
            let counts = format!("entries: {missing}; samples with nothing left: {empty_columns}");
            rows.push(("missing", counts));
        }
        rows.extend(self.notes.lines.iter().cloned());
        rows
    }
}

/// The entries of a `json!({...})`.
pub(crate) fn object(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(entries) => entries,
        _ => unreachable!("callers pass an object literal"),
    }
}
