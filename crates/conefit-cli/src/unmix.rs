//! `conefit unmix`.

use std::num::NonZeroUsize;

use conefit::faer::Mat;
use conefit::io::{AlignOptions, Source, Values, View};
use conefit::nnls::Samples;
use conefit::separable::{self, Abundances, Aggregate, Comparison, Matching, Method, Settings};
use conefit::{Columns, Real, nnls, sparse};
use serde_json::{Value, json};

use crate::args::{self, Extraction};
use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::job::Job;
use crate::known::Known;
use crate::results::{self, Notes, Results, object};
use crate::{Failure, folder};

/// An unmixing to be done, of data from a file or from `demo`.
pub(crate) struct Task<'a> {
    pub samples: &'a Input,
    pub truth: Option<&'a Known>,
    /// The missing entries in the bands that were left out for their gaps.
    pub missing: usize,
    pub rank: usize,
    pub method: Method,
    pub flags: &'a args::Coefficients,
    pub notes: Notes,
}

pub(crate) fn run(args: &args::Unmix, interrupt: &Interrupt) -> Result<(), Failure> {
    let method = method(args.method, args.p)?;
    let inputs: Vec<_> =
        [&args.data].into_iter().chain(&args.truth).chain(&args.selection.mask).collect();
    let job = Job::start("unmix", &args.run, &inputs, interrupt)?;
    let mut samples = Input::samples(&args.data, &args.reading, &args.selection)?;
    let missing;
    (samples.data, missing) = samples.data.without_scarce_features();
    let truth = args.truth.as_ref().map(|truth| read_truth(truth, args, &samples)).transpose()?;
    let task = Task {
        samples: &samples,
        truth: truth.as_ref(),
        missing,
        rank: args.rank.get(),
        method,
        flags: &args.coefficients,
        notes: Notes { settings: args.selection.settings(&args.reading), ..Notes::default() },
    };
    if samples.is_single() { task.run::<f32>(job) } else { task.run::<f64>(job) }
}

impl Task<'_> {
    pub(crate) fn run<T: Real>(self, mut job: Job<'_>) -> Result<(), Failure>
    where
        Values: From<Vec<T>>,
    {
        let Self { samples, truth, missing, rank, method, flags, mut notes } = self;
        let constraints = flags.nnls_settings();
        let abundances = match flags.sparsity() {
            Some(sparsity) => {
                let mut settings = sparse::Settings::with_sparsity(sparsity);
                settings.sum = constraints.sum;
                Abundances::Sparse(settings)
            }
            None => Abundances::Nnls(constraints.clone()),
        };
        // An impossible rank is the solver's to report, not a matter of file size.
        let (features, count) = samples.data.stored().shape();
        let bytes = results::largest_array::<T>(rank.min(features).min(count), (features, count));
        let complete = complete_samples(samples, rank)?;
        let mut found = job.solve(samples, bytes, |budget| {
            let (all, settings) = (Samples::new(&samples.data).omit_missing(), Settings { method });
            let found =
                separable::unmix_among::<T>(&complete, all, rank, &settings, &abundances, budget);
            found.map_err(|error| relocate(error.into(), &samples.data))
        })?;
        found.fit.summary.missing += missing;

        let p = found.method.group_size(complete.shape().1, rank);
        notes.settings.extend(object(json!({"rank": rank, "method": method.name(), "p": p})));
        note_groups(&mut notes, &found.groups, p);
        if let Some(truth) = truth {
            let w = Mat::from_fn(truth.rows.len(), found.w.ncols(), |row, component| {
                found.w[(truth.rows[row], component)]
            });
            note_truth(&mut notes, truth, &separable::compare(&w, &truth.atoms.data)?);
        }
        let values: Vec<T> = found.w.col_iter().flat_map(|it| it.iter().copied()).collect();
        let numbered = || (0..found.w.ncols()).map(folder::component_name).collect();
        let names = job.format(samples).shows_names().then(numbered);
        let results = Results {
            samples,
            components: Some(samples.data.components(&values, found.w.ncols(), names.clone())?),
            component_names: names,
            cosines: Some(job.cosines(&found.w, samples, &found.fit)?),
            fit: found.fit,
            supports: None,
            status: found.status,
            method: found.method.name(),
            settings: &constraints,
            flags,
            notes,
        };
        results.save(&job)
    }
}

fn method(choice: Option<Extraction>, p: Option<NonZeroUsize>) -> Result<Method, Failure> {
    match (choice, p.map(NonZeroUsize::get)) {
        (None, None) => Ok(Method::default()),
        (Some(Extraction::Auto), None) => Ok(Method::Auto),
        (Some(Extraction::Spa), None) => Ok(Method::Spa),
        (Some(Extraction::Sspa) | None, p) => {
            Ok(Method::Sspa { p, aggregate: Aggregate::default() })
        }
        (Some(_), Some(_)) => Err(Failure::Usage("--p applies only to --method sspa".to_owned())),
    }
}

/// The samples among which components are looked for.
fn complete_samples(samples: &Input, rank: usize) -> Result<View, Failure> {
    let complete = samples.data.complete_samples();
    let ((features, count), all) = (complete.shape(), samples.data.shape().1);
    if features == 0 || (count < rank && count < all) {
        return Err(Failure::Refused(format!(
            "--rank {rank} needs as many samples in which nothing is missing, but {samples} has \
             {}; leave out the bands with gaps by --bands",
            if features == 0 { 0 } else { count }
        )));
    }
    Ok(complete)
}

/// Extraction numbers only the complete samples, so an infinite entry is looked up among all.
fn relocate(failure: Failure, data: &View) -> Failure {
    match failure {
        Failure::Nnls(nnls::Error::NotFinite { input: input @ nnls::Input::Data, .. })
            if let Some((row, col, value)) = data.first_infinite() =>
        {
            nnls::Error::NotFinite { input, row, col, value }.into()
        }
        failure => failure,
    }
}

/// Reads the reference, and tries it out so that it cannot spoil a finished run.
fn read_truth(source: &Source, args: &args::Unmix, samples: &Input) -> Result<Known, Failure> {
    let atoms = Input::atoms(source, args.atoms_in, &args.reading.tables)?;
    let options = AlignOptions { rule: args.selection.rule(), ..AlignOptions::default() };
    let truth = Known::align(atoms, samples, &options)?;
    let stand_in = Mat::<f64>::ones(truth.rows.len(), 1);
    separable::compare(&stand_in, &truth.atoms.data)
        .map_err(|error| truth.atoms.explain(nnls::Input::Reference, error.into()))?;
    Ok(truth)
}

/// Records how many samples are behind each component, and says so where that is not `p`.
fn note_groups(notes: &mut Notes, groups: &[Vec<usize>], p: usize) {
    let sizes: Vec<_> = groups.iter().map(Vec::len).collect();
    let single = (0..sizes.len()).filter(|&at| p > 1 && sizes[at] == 1);
    let single: Vec<_> = single.map(|at| at.to_string()).collect();
    if !single.is_empty() {
        let noun = if single.len() == 1 { "component" } else { "components" };
        let line = format!("a single sample, not a group of {p}, for {noun} {}", single.join(", "));
        notes.lines.push(("groups", line));
    }
    notes.findings.insert("group_sizes".to_owned(), json!(sizes));
}

fn note_truth(notes: &mut Notes, truth: &Known, comparison: &Comparison) {
    let pairs = |matching: &Matching| -> Value {
        let pairs = matching.pairs.iter();
        pairs
            .map(|it| json!({"component": it.component, "truth": truth.kept[it.reference], "angle": it.angle}))
            .collect()
    };
    let (sad, mrsa) = (&comparison.sad_degrees, comparison.mrsa.as_ref());
    notes.inputs.insert("truth".to_owned(), truth.to_json());
    notes.read = truth.lines("truth");
    notes.findings.extend(object(json!({
        "mean_sad_degrees": sad.mean,
        "mean_mrsa": mrsa.map(|mrsa| mrsa.mean),
        "sad_degrees": pairs(sad),
        "mrsa": mrsa.map(pairs),
    })));
    notes.lines.push(("mean angle", format!("{:.3}° to {}", sad.mean, truth.atoms.name())));
    notes.lines.extend(mrsa.map(|mrsa| ("mean MRSA", format!("{:.3}", mrsa.mean))));
}
