//! The arguments of an extraction, on the bands and samples that can be searched.

use std::num::NonZeroUsize;

use conefit::faer::Mat;
use conefit::io::{AlignOptions, Alignment, Encoding, View};
use conefit::nnls::Samples;
use conefit::separable::{Aggregate, Method, Mismatch, Parameters, Search, Settings, fill_gaps};
use conefit::{Budget, Columns, nnls};
use pyo3::prelude::*;

use crate::align::{self, Described};
use crate::arguments::{Integer, choice, omits_missing, optional_count, rank};
use crate::errors::{Refusal, invalid};
use crate::matrix::Matrix;

type Object<'py> = Bound<'py, PyAny>;

/// The keywords that `extract` and `unmix` share.
pub(super) struct Keywords<'a, 'py> {
    pub rank: Option<&'a Object<'py>>,
    pub method: Option<&'a str>,
    pub p: Option<Integer>,
    pub aggregate: Option<&'a str>,
    pub k: Option<Integer>,
    pub tolerance: Option<f64>,
    pub fixed: Option<&'a Object<'py>>,
    pub library: Option<&'a Object<'py>>,
    pub missing: Option<&'a str>,
    pub rule: Option<&'a str>,
    pub seed: Option<Integer>,
}

pub(super) struct Problem<'py> {
    pub data: Matrix<'py>,
    pub settings: Settings,
    pub rank: Option<usize>,
    pub library: Option<Alignment>,
    /// Set if any band or sample is left out of the search.
    pub part: Option<Part>,
    fixed: Option<Mat<f64>>,
    seed: u64,
}

/// Views of a copy of the data.
pub(super) struct Part {
    /// The bands that are fitted.
    pub all: View,
    /// Its samples without gaps, or all of them if those are filled in.
    pub searched: View,
    filled: Option<Mat<f64>>,
    /// The missing entries in the bands that most samples lack.
    pub missing: usize,
}

impl<'py> Problem<'py> {
    pub(super) fn new(X: &Object<'py>, keywords: &Keywords<'_, 'py>) -> PyResult<Self> {
        let settings = keywords.settings()?;
        let options =
            AlignOptions { rule: align::parse_rule(keywords.rule)?, ..AlignOptions::default() };
        let data = match omits_missing(keywords.missing)? {
            true => Matrix::with_gaps("X", X)?,
            false => Matrix::samples("X", X)?,
        };
        let (described, count) = (Described::of(X)?, data.columns().shape().0);
        let mut encoding = Encoding::default();
        encoding.bad_bands.clone_from(&described.bad_bands);
        let copy = || Ok::<_, PyErr>(View::new(data.to_dataset()?, &encoding).without_bad_bands());
        let is_partial = data.declares_gaps && (!encoding.bad_bands.is_empty() || data.has_nan());
        let mut view = is_partial.then(copy).transpose()?.map(View::without_scarce_features);
        let used = |view: &Option<(View, usize)>| {
            view.as_ref().map_or_else(|| (0..count).collect(), |view| view.0.features())
        };
        let aligned =
            |name, known, used| align::to_rows((name, known), (&described, count, used), &options);

        let fixed = keywords.fixed.map(|it| aligned("fixed", it, used(&view))).transpose()?;
        if let Some(fixed) =
            fixed.as_ref().filter(|it| !it.rows.iter().copied().eq(0..used(&view).len()))
        {
            let (all, missing) = view.map_or_else(|| copy().map(|view| (view, 0)), Ok)?;
            view = Some((all.keep_features(&fixed.rows), missing));
        }
        let library = keywords.library.map(|it| aligned("library", it, used(&view))).transpose()?;
        let rank = keywords.rank.map(rank).transpose()?.flatten();
        let part = view.map(|(all, missing)| {
            let (complete, alone) = (
                all.complete_samples(),
                Budget { threads: Some(NonZeroUsize::MIN), ..Budget::default() },
            );
            let filled = (2 * complete.shape().1 < all.shape().1)
                .then(|| fill_gaps(&all, rank, &alone))
                .flatten();
            Part {
                searched: if filled.is_some() { all.clone() } else { complete },
                all,
                filled,
                missing,
            }
        });
        if part.as_ref().is_some_and(|part| part.searched.shape().0 * part.searched.shape().1 == 0)
        {
            return Err(invalid(
                "X has no sample in which nothing is missing; leave out the bands with gaps",
            ));
        }
        Ok(Self {
            data,
            settings,
            rank,
            library,
            part,
            fixed: fixed.map(|it| it.dictionary.to_dataset::<f64>().to_matrix()),
            seed: optional_count("seed", keywords.seed, 0)?.unwrap_or_default(),
        })
    }

    pub(super) fn search(&self) -> Search<'_> {
        Search { rank: self.rank, fixed: self.fixed.as_ref().map(Mat::as_ref), seed: self.seed }
    }

    /// The samples among which components are looked for.
    pub(super) fn candidates(&self) -> &dyn Columns {
        match &self.part {
            Some(Part { filled: Some(filled), .. }) => filled,
            Some(part) => &part.searched,
            None => self.data.columns(),
        }
    }

    /// The samples that get abundances.
    pub(super) fn samples(&self) -> Samples<'_> {
        let samples =
            Samples::new(self.part.as_ref().map_or(self.data.columns(), |part| &part.all));
        if self.data.declares_gaps { samples.omit_missing() } else { samples }
    }

    pub(super) fn explain(&self, error: impl Refusal) -> PyErr {
        let advice = "pass missing=\"omit\" to leave such entries out";
        let infinite =
            self.part.as_ref().and_then(|part| Some((&part.all, part.all.first_infinite()?)));
        match (error.core(), infinite) {
            (
                Some(&nnls::Error::NotFinite { input: input @ nnls::Input::Data, .. }),
                Some((all, (row, col, value))),
            ) => self.data.explain(
                nnls::Error::NotFinite { input, row: all.features()[row], col, value },
                advice,
            ),
            _ => self.data.explain(error, advice),
        }
    }
}

impl Keywords<'_, '_> {
    fn settings(&self) -> PyResult<Settings> {
        let parameters = Parameters {
            p: optional_count("p", self.p, 1)?,
            aggregate: choice(
                "aggregate",
                self.aggregate,
                &Aggregate::ALL.map(|it| (it.name(), it)),
            )?,
            k: optional_count("k", self.k, 0)?,
            tolerance: self.tolerance,
        };
        let name = choice("method", self.method, &Method::NAMES.map(|name| (name, name)))?;
        let method = Method::named(name, parameters).map_err(|mismatch| match mismatch {
            Mismatch::Name => invalid("unknown method"),
            Mismatch::Groups => {
                invalid("p and aggregate apply only to method \"sspa\", \"svca\" or \"alls\"")
            }
            Mismatch::Tolerance => {
                invalid("tolerance applies only to method \"brassens\" or \"kssnpa\"")
            }
            Mismatch::NoK => invalid("this method needs k, the most components in one sample"),
        })?;
        Ok(Settings { method })
    }
}
