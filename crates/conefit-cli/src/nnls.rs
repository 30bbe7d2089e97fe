//! `conefit nnls`: solves a [`Problem`] and saves the results.

use conefit::io::Values;
use conefit::nnls::{Dictionary, Fit, GramDictionary};
use conefit::{Budget, Columns, Real, sparse};
use serde_json::json;

use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::job::Job;
use crate::objective::Objective;
use crate::problem::Problem;
use crate::results::{self, Results};
use crate::{Failure, args};

/// The search of `--k` works on a dense dictionary. A sparse one may grow to this many entries.
const MOST_DENSE_ENTRIES: usize = 1 << 25;

pub(crate) fn run(args: &args::Nnls, interrupt: &Interrupt) -> Result<(), Failure> {
    let sum = args.sum()?;
    let job = Job::start("nnls", &args.run, &args.files(), interrupt)?;
    let problem = Problem::read(args, sum)?;
    if args.coefficients.k.is_some() {
        check_dense_size(problem.atoms())?;
    }
    let fit = if problem.is_single() { fit::<f32> } else { fit::<f64> };
    fit(args, &problem, job).map_err(|failure| problem.explain(failure))
}

fn fit<T: Real>(args: &args::Nnls, problem: &Problem<'_>, mut job: Job<'_>) -> Result<(), Failure>
where
    Values: From<Vec<T>>,
{
    let (flags, atoms, samples) = (&args.objective, &problem.atoms().data, &problem.samples);
    let has_dense_components = !flags.gram && atoms.stored_entries().is_none();
    let bytes = results::largest_array::<T>(
        atoms.shape().1 + usize::from(flags.shade),
        (if has_dense_components { atoms.shape().0 } else { 0 }, samples.data.stored().shape().1),
    );
    let fit = job.solve(samples, bytes, |budget| {
        solve::<T>(args, problem, &Budget { max_iterations: args.max_iter, ..*budget })
    })?;

    let mut notes = problem.notes();
    notes.settings.extend(args.selection.settings(&args.reading));
    notes.settings.insert("atoms".to_owned(), json!(args.atoms));
    notes.settings.insert("max_iter".to_owned(), json!(args.max_iter));
    let components = problem.components::<T>(job.format(samples))?;
    let results = Results {
        samples,
        component_names: components.labels().samples.clone(),
        cosines: (!flags.gram).then(|| job.cosines(&components, samples, &fit)).transpose()?,
        components: (!flags.gram).then_some(components),
        status: fit.summary.status,
        method: fit.summary.method,
        fit,
        settings: &problem.objective.settings,
        flags: &args.coefficients,
        notes,
    };
    results.save(&job)
}

fn solve<T: Real>(
    args: &args::Nnls,
    problem: &Problem<'_>,
    budget: &Budget<'_>,
) -> Result<Fit<T>, Failure>
where
    Values: From<Vec<T>>,
{
    let (Objective { settings, norms, .. }, a) = (&problem.objective, &problem.atoms().data);
    if args.objective.gram {
        let products = &problem.samples.data;
        return Ok(GramDictionary::new(a, settings)?.solve(products, norms.as_deref(), budget)?);
    }
    let b = problem.weighted_samples();
    Ok(match args.coefficients.k {
        Some(k) => {
            let a = a.to_dataset::<T>().to_matrix::<T>();
            sparse::solve(a.as_ref(), b, &sparse::Settings::new(k.get()), budget)?
        }
        None => Dictionary::from_columns(a, settings)?.solve(b, budget)?,
    })
}

fn check_dense_size(atoms: &Input) -> Result<(), Failure> {
    let (rows, columns) = atoms.data.shape();
    if atoms.data.stored_entries().is_some() && rows.saturating_mul(columns) > MOST_DENSE_ENTRIES {
        return Err(Failure::Refused(format!(
            "--k works on a dense copy of the dictionary, and that of {atoms} would have over \
             {MOST_DENSE_ENTRIES} entries; use fewer atoms, or leave out --k"
        )));
    }
    Ok(())
}
