//! `conefit nnls`: solves a [`Problem`] and saves the results.

use conefit::io::{Format, Values};
use conefit::nmf::{Loss, Penalty, kl};
use conefit::nnls::assess::Norms;
use conefit::nnls::{Dictionary, Error, Fit, GramDictionary, Samples};
use conefit::sparse::{self, Front};
use conefit::{Budget, Columns, Real};
use serde_json::json;

use crate::interrupt::Interrupt;
use crate::job::Job;
use crate::objective::Objective;
use crate::problem::Problem;
use crate::results::{self, Results};
use crate::supports::Supports;
use crate::{Failure, args, search};

pub(crate) fn run(args: &args::Nnls, interrupt: &Interrupt) -> Result<(), Failure> {
    let sum = args.sum()?;
    search::check_method(args)?;
    check_loss(args)?;
    let job = Job::start("nnls", &args.run, &args.files(), interrupt)?;
    let problem = Problem::read(args, sum)?;
    let search = search::settings(args, &problem)?;
    let fit = if problem.is_single() { fit::<f32> } else { fit::<f64> };
    fit(args, &problem, search.as_ref(), job).map_err(|failure| problem.explain(failure))
}

/// Refuses what the KL solver does not take, before any file is read.
fn check_loss(args: &args::Nnls) -> Result<(), Failure> {
    let (flags, limits) = (&args.objective, &args.coefficients);
    let is_bounded =
        flags.lower.is_some() || flags.upper.is_some() || flags.shade || limits.sum.is_some();
    if flags.loss == Some(Loss::Kl)
        && (is_bounded || flags.gram || limits.sparsity().is_some() || args.search.is_used())
    {
        let refusal = "--loss kl takes no bounds, --sum, --shade, --gram or limit on the nonzeros";
        return Err(Failure::Usage(refusal.to_owned()));
    }
    Ok(())
}

fn fit<T: Real>(
    args: &args::Nnls,
    problem: &Problem<'_>,
    search: Option<&sparse::Settings>,
    mut job: Job<'_>,
) -> Result<(), Failure>
where
    Values: From<Vec<T>>,
{
    let (flags, samples) = (&args.objective, &problem.samples);
    job.writes_text = args.search.front;
    // Under the KL loss, residuals do not come from the solver that would note the norms.
    let norms = Norms::new(if flags.loss == Some(Loss::Kl) { 0 } else { samples.data.shape().1 });
    let (data, mut divergence) = (problem.weighted_samples().noting(&norms), None);
    let (fit, front) =
        job.solve(samples, largest_array::<T>(args, problem), |budget| match search {
            Some(settings) => {
                solve_sparse::<T>((problem, data), settings, args.search.front, budget)
            }
            None => {
                let budget = Budget { max_iterations: args.max_iter, ..*budget };
                if flags.loss == Some(Loss::Kl) {
                    let conefit::nnls::Settings { l1, l2, .. } = problem.objective.settings;
                    let found =
                        kl::solve(&problem.atoms().data, data, Penalty { l1, l2 }, &budget)?;
                    divergence = Some(found.divergence);
                    return Ok((found.fit, None));
                }
                Ok((solve::<T>(args, (problem, data), &budget)?, None))
            }
        })?;

    let mut notes = problem.notes();
    divergence.iter().for_each(|&divergence| notes.describe_divergence(divergence));
    notes.settings.extend(args.selection.settings(&args.reading));
    notes.settings.insert("atoms".to_owned(), json!(args.atoms));
    notes.settings.insert("max_iter".to_owned(), json!(args.max_iter));
    notes.settings.extend(args.search.to_json());
    // Unasked, a row of text for each pixel of a scene would take longer than the solver.
    let is_named = problem.dictionary.all.1.is_some() && samples.data.stored().image().is_none();
    let has_table = is_named || job.format(samples) == Format::Csv;
    let components = problem.components::<T>(job.format(samples))?;
    let results = Results {
        samples,
        weights: problem.objective.weights.as_ref().map(|it| &it.data),
        component_names: components.labels().samples.clone(),
        cosines: (!flags.gram)
            .then(|| job.cosines(&components, samples, (&fit, norms)))
            .transpose()?,
        components: (!flags.gram).then_some(components),
        status: fit.summary.status,
        method: fit.summary.method,
        fit,
        supports: search.map(|_| Supports { atom_names: problem.atom_names(), has_table, front }),
        settings: &problem.objective.settings,
        flags: &args.coefficients,
        notes,
    };
    results.save(&job)
}

fn solve<T: Real>(
    args: &args::Nnls,
    (problem, b): (&Problem<'_>, Samples<'_>),
    budget: &Budget<'_>,
) -> Result<Fit<T>, Failure>
where
    Values: From<Vec<T>>,
{
    let (Objective { settings, norms, .. }, a) = (&problem.objective, &problem.atoms().data);
    if args.objective.gram {
        let products = &problem.samples.data;
        return Ok(GramDictionary::observed(a, settings, budget.observer)?.solve(
            products,
            norms.as_deref(),
            budget,
        )?);
    }
    Ok(Dictionary::from_columns(a, settings)?.solve(b, budget)?)
}

/// With a front, the fit is that of its highest level.
fn solve_sparse<T: Real>(
    (problem, b): (&Problem<'_>, Samples<'_>),
    settings: &sparse::Settings,
    wants_front: bool,
    budget: &Budget<'_>,
) -> Result<(Fit<T>, Option<Front<T>>), Failure>
where
    Values: From<Vec<T>>,
{
    let a = problem.atoms().data.to_dataset::<T>().to_matrix::<T>();
    if !wants_front {
        return Ok((sparse::solve(a.as_ref(), b, settings, budget)?, None));
    }
    let front = sparse::pareto_front(a.as_ref(), b, settings, budget)?;
    let too_large = Error::TooLarge { rows: a.ncols(), cols: front.nodes.len() };
    Ok((front.solution(front.max_k()).ok_or(too_large)?, Some(front)))
}

/// The bytes in the largest array of the results.
fn largest_array<T>(args: &args::Nnls, problem: &Problem<'_>) -> usize {
    let (flags, atoms) = (&args.objective, &problem.atoms().data);
    let ((rows, count), samples) = (atoms.shape(), problem.samples.data.stored().shape().1);
    let has_dense_components = !flags.gram && atoms.stored_entries().is_none();
    let shape = (if has_dense_components { rows } else { 0 }, samples);
    let highest = args.coefficients.k.map_or(count, |k| k.min(count));
    let levels = if args.search.front { highest + 1 } else { 0 };
    results::largest_array::<T>(count + usize::from(flags.shade), shape)
        .max(results::largest_array::<f64>(levels, (0, samples)))
}
