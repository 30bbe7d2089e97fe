//! `conefit unmix`.

use conefit::io::{AlignOptions, Source, Values, View};
use conefit::nnls::Samples;
use conefit::nnls::assess::Norms;
use conefit::separable::{self, Abundances, Method, Search, Settings};
use conefit::{Budget, Columns, Real, nnls, sparse};
use serde_json::json;

use crate::args::{self, Rank};
use crate::extraction::{self, Extraction};
use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::job::Job;
use crate::known::Known;
use crate::results::{self, Notes, Results, object};
use crate::{Failure, folder, reference};

/// An unmixing to be done, of data from a file or from `demo`.
pub(crate) struct Task<'a> {
    pub samples: &'a Input,
    pub fixed: Option<Known>,
    pub library: Option<Known>,
    pub truth: Option<Known>,
    /// The missing entries in the bands that were left out for their gaps.
    pub missing: usize,
    pub extraction: &'a Extraction,
    pub method: Method,
    pub flags: &'a args::Coefficients,
    pub notes: Notes,
}

pub(crate) fn run(args: &args::Unmix, interrupt: &Interrupt) -> Result<(), Failure> {
    let extraction = &args.extraction;
    let method = extraction.method(args.coefficients.k)?;
    let beside = [&args.truth, &extraction.fixed, &extraction.library, &args.selection.mask];
    let inputs: Vec<_> = [&args.data].into_iter().chain(beside.into_iter().flatten()).collect();
    let job = Job::start("unmix", &args.run, &inputs, interrupt)?;
    let mut samples = Input::samples(&args.data, &args.reading, &args.selection)?;
    let missing;
    (samples.data, missing) = samples.data.without_scarce_features();
    let read = |source: &Source, atoms: &[String], samples: &Input| {
        let known = Input::atoms(source, args.atoms_in, &args.reading.tables)?;
        let options =
            AlignOptions { rule: args.selection.rule(), atoms: atoms.into(), keep_gaps: false };
        Known::align(known, samples, &options)
    };
    let fixed =
        extraction.fixed.as_ref().map(|it| read(it, &extraction.atoms, &samples)).transpose()?;
    if let Some(fixed) = &fixed {
        samples.data = samples.data.keep_features(&fixed.rows);
    }
    let read = |source: &Option<Source>, is_library| {
        let known = source.as_ref().map(|source| read(source, &[], &samples)).transpose()?;
        known.iter().try_for_each(|known| reference::check(known, is_library))?;
        Ok::<_, Failure>(known)
    };
    let task = Task {
        samples: &samples,
        fixed,
        library: read(&extraction.library, true)?,
        truth: read(&args.truth, false)?,
        missing,
        extraction,
        method,
        flags: &args.coefficients,
        notes: Notes { settings: args.selection.settings(&args.reading), ..Notes::default() },
    };
    if samples.is_single() { task.run::<f32>(job) } else { task.run::<f64>(job) }
}

impl Task<'_> {
    pub(crate) fn run<T: Real>(mut self, mut job: Job<'_>) -> Result<(), Failure>
    where
        Values: From<Vec<T>>,
    {
        let Self { samples, extraction, method, flags, .. } = self;
        let constraints = flags.nnls_settings();
        let abundances = match flags.sparsity() {
            Some(sparsity) => {
                let mut settings = sparse::Settings::with_sparsity(sparsity);
                settings.sum = constraints.sum;
                Abundances::Sparse(settings)
            }
            None => Abundances::Nnls(constraints.clone()),
        };
        let fixed = self.fixed.as_ref().map(|it| it.atoms.to_matrix());
        let rank = extraction.rank.and_then(Rank::number);
        let search =
            Search { rank, fixed: fixed.as_ref().map(|it| it.as_ref()), seed: extraction.seed };
        // An impossible rank is the solver's to report, not a matter of file size.
        let (features, count) = samples.data.stored().shape();
        let atoms = rank.unwrap_or(1).min(features).min(count);
        let bytes = results::largest_array::<T>(atoms, (features, count));
        let complete = samples.data.complete_samples();
        let budget = Budget { threads: job.flags.threads, ..Budget::default() };
        let filled = (2 * complete.shape().1 < samples.data.shape().1)
            .then(|| separable::fill_gaps(&samples.data, rank, &budget))
            .flatten();
        let (candidates, searched): (&dyn Columns, _) = match &filled {
            Some(filled) => (filled, &samples.data),
            None => check_complete(samples, &complete, rank.unwrap_or(1))
                .map(|()| (&complete as _, &complete))?,
        };
        if filled.is_some() {
            self.notes
                .lines
                .push(("searched", "all samples, with their gaps filled in".to_owned()));
        } else if complete.shape().1 < samples.data.shape().1 {
            self.notes
                .lines
                .push(("searched", format!("the {} complete samples", complete.shape().1)));
        }
        let norms = Norms::new(samples.data.shape().1);
        let mut found = job.solve(samples, bytes, |budget| {
            let (all, settings) =
                (Samples::new(&samples.data).omit_missing().noting(&norms), Settings { method });
            let found = separable::unmix_among::<T>(
                candidates,
                all,
                search,
                &settings,
                &abundances,
                budget,
            );
            found.map_err(|error| match (relocate(error.into(), &samples.data), &self.fixed) {
                (failure, Some(fixed)) => fixed.atoms.explain(nnls::Input::Dictionary, failure),
                (failure, None) => failure,
            })
        })?;
        found.fit.summary.missing += self.missing;

        self.note_search(&found, searched);
        let names = self.names(&found)?;
        let mut notes = self.notes;
        if let Some(truth) = &self.truth {
            reference::note_truth(&mut notes, truth, found.w.as_ref())?;
        }
        let values: Vec<T> = found.w.col_iter().flat_map(|it| it.iter().copied()).collect();
        let names = job.format(samples).shows_names().then_some(names);
        let results = Results {
            samples,
            weights: None,
            components: Some(samples.data.components(&values, found.w.ncols(), names.clone())?),
            component_names: names,
            cosines: Some(job.cosines(&found.w, samples, (&found.fit, norms))?),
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

    /// Records the settings, the samples behind each component, and what was chosen.
    fn note_search<T>(&mut self, found: &separable::Unmixing<T>, complete: &View) {
        let (Extraction { rank, tolerance, seed, atoms, .. }, notes) =
            (self.extraction, &mut self.notes);
        let (method, places) = (found.method, complete.samples());
        notes.settings.extend(object(json!({
            "rank": rank.map(Rank::to_json),
            "method": method.name(),
            "p": (method != Method::Auto).then(|| method.group_size(places.len(), found.w.ncols())),
            "aggregate": method.aggregate().map(|it| it.name()),
            "tolerance": tolerance,
            "atoms": atoms,
        })));
        notes.settings.entry("seed").or_insert(json!(seed));
        let placed = |group: &Vec<usize>| Vec::from_iter(group.iter().map(|&at| places[at]));
        notes.findings.extend(object(json!({
            "group_sizes": Vec::from_iter(found.groups.iter().map(Vec::len)),
            "groups": Vec::from_iter(found.groups.iter().map(placed)),
        })));
        found.choice.iter().for_each(|it| extraction::note_choice(notes, it, |at| places[at]));
        found.estimate.iter().for_each(|it| extraction::note_estimate(notes, it));
        self.fixed.iter().for_each(|fixed| notes.describe("fixed", fixed));
    }

    /// A fixed component keeps its name, and a found one takes that of its nearest library entry.
    fn names<T: Real>(&mut self, found: &separable::Unmixing<T>) -> Result<Vec<String>, Failure> {
        let mut given = match &self.library {
            Some(library) => reference::note_library(&mut self.notes, library, found.w.as_ref())?,
            None => vec![None; found.w.ncols()],
        };
        for fixed in self.fixed.iter().filter(|fixed| fixed.all.1.is_some()) {
            given
                .iter_mut()
                .zip(&fixed.kept)
                .for_each(|(name, &atom)| *name = Some(fixed.name(atom)));
        }
        let name = |at: usize| match &given[at] {
            Some(name) if given[..at].contains(&given[at]) => format!("{name} ({at})"),
            Some(name) => name.clone(),
            None => folder::component_name(at),
        };
        let names = Vec::from_iter((0..given.len()).map(name));
        self.notes.findings.insert("names".to_owned(), json!(names));
        Ok(names)
    }
}

/// Refuses data with too few complete samples to look for components in.
fn check_complete(samples: &Input, complete: &View, rank: usize) -> Result<(), Failure> {
    let ((features, count), all) = (complete.shape(), samples.data.shape().1);
    if features == 0 || (count < rank && count < all) {
        return Err(Failure::Refused(format!(
            "--rank {rank} needs as many samples in which nothing is missing, but {samples} has \
             {}; leave out the bands with gaps by --bands",
            if features == 0 { 0 } else { count }
        )));
    }
    Ok(())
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
