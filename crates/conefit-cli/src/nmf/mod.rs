//! `conefit nmf`.

mod flags;
mod smooth;

use conefit::faer::{Mat, MatRef};
use conefit::io::{AlignOptions, Image, Match, Source, Values};
use conefit::nmf::{self, Factorization, Init};
use conefit::nnls::assess::Norms;
use conefit::nnls::{self, Samples};
use conefit::{Budget, Columns, Real, functional};
use serde_json::json;

pub(crate) use self::flags::Nmf;
use self::smooth::Model;
use crate::args::Coefficients;
use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::job::Job;
use crate::known::Known;
use crate::results::{self, Notes, Results, object};
use crate::{Failure, console, folder, objective, reference};

/// The terminal lists this many components.
const LISTED: usize = 12;

/// Everything that the command reads, on the same rows.
struct Problem {
    samples: Input,
    weights: Option<Input>,
    fixed: Option<Known>,
    truth: Option<Known>,
    start: Option<[Mat<f64>; 2]>,
    feature_image: Option<Image>,
    smooth: Option<Model>,
}

pub(crate) fn run(args: &Nmf, interrupt: &Interrupt) -> Result<(), Failure> {
    let usage = |error: nmf::Error| Failure::Usage(error.to_string());
    args.settings().check().map_err(usage)?;
    let smooth = args.smooth.settings(args)?;
    let job = Job::start("nmf", &args.run, &args.files(), interrupt)?;
    let problem = Problem::read(args, smooth)?;
    if problem.samples.is_single() {
        problem.fit::<f32>(args, job)
    } else {
        problem.fit::<f64>(args, job)
    }
}

impl Problem {
    fn read(args: &Nmf, smooth: Option<functional::Settings>) -> Result<Self, Failure> {
        let (mut samples, tables) =
            (Input::samples(&args.data, &args.reading, &args.selection)?, &args.reading.tables);
        let known = |source: &Source, atoms: &[String], samples: &Input| {
            let options =
                AlignOptions { rule: args.selection.rule(), atoms: atoms.into(), keep_gaps: false };
            Known::align(Input::atoms(source, args.atoms_in, tables)?, samples, &options)
        };
        let fixed = args
            .constraints
            .fixed
            .as_ref()
            .map(|it| known(it, &args.constraints.atoms, &samples))
            .transpose()?;
        if let Some(fixed) = &fixed {
            samples.data = samples.data.keep_features(&fixed.rows);
        }
        let truth = args.truth.as_ref().map(|it| known(it, &[], &samples)).transpose()?;
        truth.iter().try_for_each(|truth| reference::check(truth, false))?;
        let start = args.iterations.start_w.as_ref().zip(args.iterations.start_h.as_ref());
        let start = start.map(|files| read_start(files, &samples, args)).transpose()?;
        let feature_image = args.feature_image.map(|picture| picture.in_format(samples.format));
        let features = samples.data.stored().shape().0;
        if let Some(Image { height, width, .. }) =
            feature_image.filter(|it| it.height.checked_mul(it.width) != Some(features))
        {
            return Err(Failure::Refused(format!(
                "--feature-image is {height} x {width}, but each sample of {samples} has {features} values; check --samples"
            )));
        }
        let weights = args
            .constraints
            .weights
            .as_ref()
            .map(|it| objective::read_weights(it, &samples, tables))
            .transpose()?;
        let smooth = smooth.map(|settings| Model::read(settings, &samples, args)).transpose()?;
        Ok(Self { samples, weights, fixed, truth, start, feature_image, smooth })
    }

    fn fit<T: Real>(&self, args: &Nmf, mut job: Job<'_>) -> Result<(), Failure>
    where
        Values: From<Vec<T>>,
    {
        let (samples, rank, fixed) =
            (&self.samples, args.rank.number(), self.fixed.as_ref().map(|it| it.atoms.to_matrix()));
        let mut settings = args.settings();
        settings.fixed = fixed.as_ref().map(Mat::as_ref);
        if let Some([w, h]) = &self.start {
            settings.init = Init::Given { w: w.as_ref(), h: h.as_ref() };
        }
        let data = Samples::new(&samples.data).omit_missing();
        let data = self.weights.as_ref().map_or(data, |weights| data.weights(&weights.data));
        // An impossible rank is the solver's to report, not a matter of file size.
        let bytes = results::largest_array::<T>(
            rank.filter(|&rank| rank <= nmf::MOST_COMPONENTS).unwrap_or(1),
            samples.data.stored().shape(),
        );
        let mut notes = Notes { feature_image: self.feature_image, ..Notes::default() };
        notes.settings = args.selection.settings(&args.reading);
        notes.settings.extend(args.to_json(&settings));
        let found = job.solve(samples, bytes, |budget| {
            let budget = Budget { max_iterations: args.iterations.max_iter, ..*budget };
            let found = match &self.smooth {
                None => nmf::factorize::<T>(data, rank, &settings, &budget).map_err(Failure::from),
                Some(model) => {
                    functional::factorize(data, model.points(), rank, &model.settings, &budget)
                        .inspect(|found| model.describe(found, &mut notes))
                        .map(|found| found.factors)
                        .map_err(Failure::from)
                }
            };
            found.map_err(|failure| objective::explain(failure, self.weights.as_ref()))
        })?;

        let name = |at: usize| match &self.fixed {
            Some(fixed) if at < fixed.kept.len() && fixed.all.1.is_some() => {
                fixed.name(fixed.kept[at])
            }
            _ => folder::component_name(at),
        };
        let names = Vec::from_iter((0..found.w.ncols()).map(name));
        self.describe(&found, &names, &mut notes);
        // Rows that nothing was fitted to are NaN, and have no part in any angle.
        let w = without_gaps(found.w.as_ref());
        if let Some(truth) = &self.truth {
            reference::note_truth(&mut notes, truth, w.as_ref())?;
            reference::note_interference(&mut notes, truth, w.as_ref());
        }
        let values: Vec<T> = found.w.col_iter().flat_map(|it| it.iter().copied()).collect();
        let names = job.format(samples).shows_names().then_some(names);
        let results = Results {
            samples,
            weights: self.weights.as_ref().map(|it| &it.data),
            components: Some(samples.data.components(&values, w.ncols(), names.clone())?),
            component_names: names,
            cosines: Some(job.cosines(&w, samples, (&found.fit, Norms::new(0)))?),
            method: found.fit.summary.method,
            fit: found.fit,
            supports: None,
            status: found.status,
            settings: &nnls::Settings::default(),
            flags: &Coefficients {
                k: settings.k,
                fractions: args.fractions,
                ..Coefficients::default()
            },
            notes,
        };
        results.save(&job)
    }

    fn describe<T>(&self, found: &Factorization<T>, names: &[String], notes: &mut Notes) {
        let Factorization { explained, stability, history, starts, curve, .. } = found;
        self.fixed.iter().for_each(|fixed| notes.describe("fixed", fixed));
        self.weights.iter().for_each(|weights| notes.describe_weights(weights));
        found.divergence.iter().for_each(|&divergence| notes.describe_divergence(divergence));
        notes.lines.push((
            "iterations",
            format!("{}, in the best of {}", history.len(), console::counted(*starts, "start")),
        ));
        for (at, &(rank, error)) in curve.iter().flat_map(|curve| &curve.held_out).enumerate() {
            let mark = if rank == explained.len() { ", chosen" } else { "" };
            notes.lines.push((
                if at == 0 { "held-out error" } else { "" },
                format!("rank {rank}: {}{mark}", console::percent(error)),
            ));
        }
        for (at, share) in explained.iter().enumerate().take(LISTED) {
            let stability = stability
                .as_ref()
                .map(|it| format!(", stability {:.2}", it[at]))
                .unwrap_or_default();
            notes.lines.push((
                if at == 0 { "explained" } else { "" },
                format!("{}: {:.2}%{stability}", names[at], 100.0 * share),
            ));
        }
        notes.lines.extend(
            (explained.len() > LISTED).then(|| ("", "... summary.json lists them all".to_owned())),
        );
        let point = |&(rank, error): &(usize, f64)| json!({"rank": rank, "held_out_error": error});
        notes.findings.extend(object(json!({
            "names": names,
            "explained": explained,
            "stability": stability,
            "starts": starts,
            "iterations": history.len(),
            "rank_curve": curve.as_ref().map(|curve| Vec::from_iter(curve.held_out.iter().map(point))),
            "history": {
                "error": Vec::from_iter(history.iter().map(|it| it.error)),
                "seconds": Vec::from_iter(history.iter().map(|it| it.seconds)),
            },
        })));
    }
}

/// The starting factors. Both are laid out as this command writes them, and their gaps count as zeros.
fn read_start(
    (w, h): (&Source, &Source),
    samples: &Input,
    args: &Nmf,
) -> Result<[Mat<f64>; 2], Failure> {
    let options = AlignOptions { rule: args.selection.rule(), atoms: Vec::new(), keep_gaps: true };
    let w = Input::atoms(w, args.atoms_in.or(args.reading.samples), &args.reading.tables)?;
    let (w, mut h) = (Known::align(w, samples, &options)?, Input::coefficients(h, &args.reading)?);
    let names = [&h, samples].map(|it| it.data.stored().labels().samples.as_ref());
    if let ([Some(own), Some(wanted)], false) = (names, options.rule == Match::Position)
        && let Some((own, wanted)) = own.iter().zip(wanted).find(|pair| pair.0 != pair.1)
    {
        return Err(Failure::Refused(format!(
            "{} has the sample {own:?} where {} has {wanted:?}; put them in one order, or use --match position",
            h.name(),
            samples.name()
        )));
    }
    if h.data.shape().1 == samples.data.stored().shape().1 {
        h.data = h.data.keep_samples(&samples.data.samples());
    }
    let (given, mut placed) =
        (w.atoms.to_matrix(), Mat::zeros(samples.data.shape().0, w.kept.len()));
    w.rows.iter().enumerate().for_each(|(at, &row)| placed.row_mut(row).copy_from(given.row(at)));
    Ok([placed, h.to_matrix()].map(|factor| without_gaps(factor.as_ref())))
}

fn without_gaps<T: Real>(factor: MatRef<'_, T>) -> Mat<T> {
    let seen = |value: T| if value.to_f64().is_nan() { T::from_f64(0.0) } else { value };
    Mat::from_fn(factor.nrows(), factor.ncols(), |row, column| seen(factor[(row, column)]))
}
