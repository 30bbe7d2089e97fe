//! `conefit nnls`.

use conefit::io::Values;
use conefit::nnls::{Dictionary, Fit, GramDictionary, Samples};
use conefit::{Budget, Columns, Real, nnls, sparse};
use serde_json::json;

use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::job::Job;
use crate::objective::Objective;
use crate::results::{self, Results};
use crate::{Failure, args};

/// The search of `--k` works on a dense dictionary. A sparse one may grow to this many entries.
const MOST_DENSE_ENTRIES: usize = 1 << 25;

pub(crate) fn run(args: &args::Nnls, interrupt: &Interrupt) -> Result<(), Failure> {
    let sum = args.sum()?;
    let job = Job::start("nnls", &args.run, &args.files(), interrupt)?;
    let samples = Input::samples(&args.data, &args.layout)?;
    let atoms = Input::atoms(&args.dictionary, args.atoms_in, &samples)?;
    check_dictionary(args, &atoms)?;
    let objective = Objective::read(&args.objective, sum, &atoms, &samples)?;
    let task = Task { args, atoms: &atoms, samples: &samples, objective: &objective };
    let is_single = atoms.is_single() && samples.is_single();
    let outcome = if is_single { task.run::<f32>(job) } else { task.run::<f64>(job) };
    let role = if args.objective.gram { nnls::Input::Gram } else { nnls::Input::Dictionary };
    outcome.map_err(|failure| objective.explain(atoms.explain(role, failure)))
}

struct Task<'a> {
    args: &'a args::Nnls,
    /// With `--gram`, `AᵀA`.
    atoms: &'a Input,
    /// With `--gram`, `AᵀB`.
    samples: &'a Input,
    objective: &'a Objective<'a>,
}

impl Task<'_> {
    fn run<T: Real>(&self, mut job: Job<'_>) -> Result<(), Failure>
    where
        Values: From<Vec<T>>,
    {
        let Self { args, atoms, samples, objective } = *self;
        let (flags, (features, count)) = (&args.objective, samples.data.shape());
        let shade = flags.shade.then_some("shade");
        let has_dense_components = !flags.gram && atoms.data.sparse().is_none();
        let bytes = results::largest_array::<T>(
            atoms.data.shape().1 + usize::from(flags.shade),
            (if has_dense_components { features } else { 0 }, count),
        );
        let fit = job.solve(samples, bytes, |budget| {
            self.solve::<T>(&Budget { max_iterations: args.max_iter, ..*budget })
        })?;

        let mut notes = objective.notes();
        notes.settings.insert("max_iter".to_owned(), json!(args.max_iter));
        notes.inputs.insert("dictionary".to_owned(), atoms.to_json());
        let components = atoms.data.to_components::<T>(shade);
        let results = Results {
            samples,
            component_names: components.labels().samples.clone(),
            components: (!flags.gram).then_some(components),
            status: fit.summary.status,
            method: fit.summary.method,
            fit,
            settings: &objective.settings,
            flags: &args.coefficients,
            notes,
        };
        results.save(&job)
    }

    fn solve<T: Real>(&self, budget: &Budget<'_>) -> Result<Fit<T>, Failure> {
        let Objective { settings, weights, norms, .. } = self.objective;
        let (a, b) = (&self.atoms.data, &self.samples.data);
        if self.args.objective.gram {
            return Ok(GramDictionary::new(a, settings)?.solve(b, norms.as_deref(), budget)?);
        }
        let b = Samples::new(b).omit_missing();
        let b = weights.as_ref().map_or(b, |weights| b.weights(&weights.data));
        Ok(match self.args.coefficients.k {
            Some(k) => {
                sparse::solve(a.to_matrix().as_ref(), b, &sparse::Settings::new(k.get()), budget)?
            }
            None => Dictionary::from_columns(a, settings)?.solve(b, budget)?,
        })
    }
}

fn check_dictionary(args: &args::Nnls, atoms: &Input) -> Result<(), Failure> {
    let (rows, columns) = atoms.data.shape();
    let is_vast =
        atoms.data.sparse().is_some() && rows.saturating_mul(columns) > MOST_DENSE_ENTRIES;
    if args.objective.gram && rows != columns {
        Err(Failure::Refused(format!("--gram needs a square dictionary, which {atoms} is not")))
    } else if args.coefficients.k.is_some() && is_vast {
        Err(Failure::Refused(format!(
            "--k works on a dense copy of the dictionary, and that of {atoms} would have over \
             {MOST_DENSE_ENTRIES} entries; use fewer atoms, or leave out --k"
        )))
    } else {
        Ok(())
    }
}
