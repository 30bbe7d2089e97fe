//! `conefit unmix`.

use std::num::NonZeroUsize;

use conefit::faer::Mat;
use conefit::io::Values;
use conefit::separable::{self, Abundances, Aggregate, Comparison, Matching, Method, Settings};
use conefit::{Columns, Real, nnls, sparse};
use serde_json::{Value, json};

use crate::Failure;
use crate::args::{self, Extraction};
use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::job::Job;
use crate::results::{self, Notes, Results, object};

/// An unmixing to be done, of data from a file or from `demo`.
pub(crate) struct Task<'a> {
    pub samples: &'a Input,
    pub truth: Option<&'a Input>,
    pub rank: usize,
    pub method: Method,
    pub flags: &'a args::Coefficients,
    pub notes: Notes,
}

pub(crate) fn run(args: &args::Unmix, interrupt: &Interrupt) -> Result<(), Failure> {
    let method = method(args.method, args.p)?;
    let inputs: Vec<_> = [&args.data].into_iter().chain(&args.truth).collect();
    let job = Job::start("unmix", &args.run, &inputs, interrupt)?;
    let samples = Input::samples(&args.data, &args.layout)?;
    let truth = args.truth.as_ref().map(|truth| read_truth(truth, args.atoms_in, &samples));
    let truth = truth.transpose()?;
    let task = Task {
        samples: &samples,
        truth: truth.as_ref(),
        rank: args.rank.get(),
        method,
        flags: &args.coefficients,
        notes: Notes::default(),
    };
    if samples.is_single() { task.run::<f32>(job) } else { task.run::<f64>(job) }
}

impl Task<'_> {
    pub(crate) fn run<T: Real>(self, mut job: Job<'_>) -> Result<(), Failure>
    where
        Values: From<Vec<T>>,
    {
        let Self { samples, truth, rank, method, flags, mut notes } = self;
        let constraints = flags.nnls_settings();
        let abundances = match flags.k {
            Some(k) => Abundances::Sparse(sparse::Settings::new(k.get())),
            None => Abundances::Nnls(constraints.clone()),
        };
        // An impossible rank is the solver's to report, not a matter of file size.
        let (features, count) = samples.data.shape();
        let bytes = results::largest_array::<T>(rank.min(features).min(count), (features, count));
        let found = job.solve(samples, bytes, |budget| {
            let settings = Settings { method };
            Ok(separable::unmix::<T>(&samples.data, rank, &settings, &abundances, budget)?)
        })?;

        let p = found.method.group_size(count, rank);
        notes.settings.extend(object(json!({"rank": rank, "method": method.name(), "p": p})));
        if let Some(truth) = truth {
            note_truth(&mut notes, truth, &separable::compare(&found.w, &truth.data)?);
        }
        let values: Vec<T> = found.w.col_iter().flat_map(|it| it.iter().copied()).collect();
        let results = Results {
            samples,
            components: Some(samples.data.components(values, found.w.ncols(), None)?),
            component_names: None,
            fit: found.fit,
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

/// Reads the reference, and tries it out so that it cannot spoil a finished run.
fn read_truth(
    source: &conefit::io::Source,
    side: Option<args::Side>,
    samples: &Input,
) -> Result<Input, Failure> {
    let truth = Input::atoms(source, side, samples)?;
    let stand_in = Mat::<f64>::ones(truth.data.shape().0, 1);
    separable::compare(&stand_in, &truth.data)
        .map_err(|error| truth.explain(nnls::Input::Reference, error.into()))?;
    Ok(truth)
}

fn note_truth(notes: &mut Notes, truth: &Input, comparison: &Comparison) {
    let pairs = |matching: &Matching| -> Value {
        let pairs = matching.pairs.iter();
        pairs
            .map(|it| json!({"component": it.component, "truth": it.reference, "angle": it.angle}))
            .collect()
    };
    let (sad, mrsa) = (&comparison.sad_degrees, comparison.mrsa.as_ref());
    notes.inputs.insert("truth".to_owned(), truth.to_json());
    notes.findings.extend(object(json!({
        "mean_sad_degrees": sad.mean,
        "mean_mrsa": mrsa.map(|mrsa| mrsa.mean),
        "sad_degrees": pairs(sad),
        "mrsa": mrsa.map(pairs),
    })));
    notes.lines.push(("mean angle", format!("{:.3}° to {}", sad.mean, truth.name())));
    notes.lines.extend(mrsa.map(|mrsa| ("mean MRSA", format!("{:.3}", mrsa.mean))));
}
