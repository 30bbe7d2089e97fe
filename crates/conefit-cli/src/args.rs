//! Commands and flags. The comments here are the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use conefit::io::{Format, Source};
use conefit::nmf::Loss;
use conefit::nnls::{Settings, Sum};
use conefit::sparse::Sparsity;
use serde_json::Value;

use crate::Failure;
use crate::extraction::Extraction;
use crate::factor::{Apply, Factor};
use crate::generate::Generate;
use crate::nmf::Nmf;
use crate::reading::{Reading, Selection};
use crate::search::{SPARSE, Search};

/// Nonnegative and sparse least squares and matrix factorization.
#[derive(Parser)]
#[command(name = "conefit", bin_name = "conefit", version)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Unmix a generated scene and report against its truth
    Demo(Demo),
    /// Show what is read from a file, before anything is computed
    Info(Box<Info>),
    /// Find the pure components, and how much of each is in every sample
    Unmix(Box<Unmix>),
    /// Find the coefficients of known components in every sample
    Nnls(Box<Nnls>),
    /// Learn nonnegative components and coefficients together
    Nmf(Box<Nmf>),
    /// Turn a matrix into a product of sparse factors that is cheaper to apply
    Factor(Box<Factor>),
    /// Multiply vectors by such a product
    Apply(Box<Apply>),
    /// Write test data with a known answer
    Generate(Box<Generate>),
}

#[derive(Args)]
pub(crate) struct Demo {
    /// Generate another scene
    #[arg(long, default_value_t = conefit::separable::SceneSettings::default().seed)]
    pub seed: u64,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args)]
pub(crate) struct Info {
    /// A table, an array, an ENVI or TIFF image, or a folder; FILE:NAME picks a variable
    #[arg(value_parser = source())]
    pub file: Source,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub(crate) struct Unmix {
    /// The samples: a table, an array, an ENVI or TIFF image, or a folder; FILE:NAME picks a variable
    #[arg(value_parser = source())]
    pub data: Source,
    /// Reference components to measure the result against
    #[arg(long, value_name = "FILE", value_parser = source())]
    pub truth: Option<Source>,
    /// Whether each component of --truth, --fixed and --library is a column or a row [default: columns]
    #[arg(long, value_name = "SIDE")]
    pub atoms_in: Option<Side>,
    #[command(flatten)]
    pub extraction: Extraction,
    #[command(flatten)]
    pub coefficients: Coefficients,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args)]
pub(crate) struct Nnls {
    /// The known components (atoms): a table, an array or a spectral library; FILE:NAME picks a variable
    #[arg(value_parser = source())]
    pub dictionary: Source,
    /// The samples, likewise, or an image; no-data, NaN and empty cells are left out
    #[arg(value_parser = source())]
    pub data: Source,
    /// Whether each atom is a column or a row [default: columns]
    #[arg(long, value_name = "SIDE")]
    pub atoms_in: Option<Side>,
    /// Use only these atoms, between commas: names, names with * for any text, or indices from 0
    #[arg(long, value_name = "NAMES")]
    pub atoms: Vec<String>,
    /// Stop each sample after this many iterations, and keep its best result so far
    #[arg(long, value_name = "N", conflicts_with_all = SPARSE)]
    pub max_iter: Option<usize>,
    #[command(flatten)]
    pub coefficients: Coefficients,
    #[command(flatten)]
    pub search: Search,
    #[command(flatten)]
    pub objective: Objective,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args)]
#[command(next_help_heading = "Bounds, penalties and weights")]
pub(crate) struct Objective {
    /// Squared error, or the Kullback-Leibler divergence for counts [default: frobenius]
    #[arg(long, value_parser = named(&Loss::NAMED))]
    pub loss: Option<Loss>,
    /// The least coefficient: a number, -inf, or a file with one value per atom [default: 0]
    #[arg(long, value_name = "L", value_parser = bound(), allow_hyphen_values = true)]
    #[arg(conflicts_with_all = SPARSE)]
    pub lower: Option<NumberOrFile>,
    /// The greatest coefficient, likewise [default: inf]
    #[arg(long, value_name = "U", value_parser = bound(), allow_hyphen_values = true)]
    #[arg(conflicts_with_all = SPARSE)]
    pub upper: Option<NumberOrFile>,
    /// Add A times the sum of the coefficients to half the squared error
    #[arg(long, value_name = "A", value_parser = nonnegative, allow_negative_numbers = true)]
    #[arg(conflicts_with_all = SPARSE)]
    pub l1: Option<f64>,
    /// Add A times half the sum of their squares
    #[arg(long, value_name = "A", value_parser = nonnegative, allow_negative_numbers = true)]
    #[arg(conflicts_with_all = SPARSE)]
    pub l2: Option<f64>,
    /// Add an all-zero atom, last, and make the coefficients sum to 1
    #[arg(long)]
    pub shade: bool,
    /// Weights of the squared errors: one per value of a sample, or one per entry of the data
    #[arg(long, value_name = "FILE", value_parser = source())]
    pub weights: Option<Source>,
    /// DICTIONARY is AᵀA and DATA is AᵀB
    #[arg(long, conflicts_with_all = ["weights", "atoms", "bands", "mask", "scale"])]
    #[arg(conflicts_with_all = SPARSE)]
    pub gram: bool,
    /// With --gram, the norm of each sample of B, so that the errors cover all of it
    #[arg(long, value_name = "FILE", value_parser = source(), requires = "gram")]
    #[arg(conflicts_with = "weights", conflicts_with_all = SPARSE)]
    pub norms: Option<Source>,
}

#[derive(Clone)]
pub(crate) enum NumberOrFile {
    Number(f64),
    File(Source),
}

#[derive(Args, Default)]
#[command(next_help_heading = "Coefficients")]
pub(crate) struct Coefficients {
    /// At most K nonzeros per sample
    #[arg(long, allow_negative_numbers = true, conflicts_with_all = ["mean_k", "nonzeros"])]
    pub k: Option<usize>,
    /// At most Q nonzeros per sample on average, shared out where they help most
    #[arg(long, value_name = "Q", value_parser = nonnegative, allow_negative_numbers = true)]
    pub mean_k: Option<f64>,
    /// At most N nonzeros in all, likewise
    #[arg(long, value_name = "N", allow_negative_numbers = true, conflicts_with = "mean_k")]
    pub nonzeros: Option<usize>,
    /// Make each sample's coefficients sum to 1 (eq), or to at most 1 (le)
    #[arg(long)]
    pub sum: Option<SumRule>,
    /// Also write each sample's coefficients divided by their sum
    #[arg(long)]
    pub fractions: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Results and limits")]
pub(crate) struct Run {
    /// The folder for the results [default: conefit-out; for demo, conefit-demo; for apply,
    /// conefit-product]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Replace earlier results in that folder
    #[arg(long)]
    pub force: bool,
    /// The format of the results [default: that of the data]
    #[arg(long, value_parser = format())]
    pub format: Option<Format>,
    /// Print only the text of summary.json
    #[arg(long)]
    pub json: bool,
    /// Print no progress and no summary; warnings, errors and --json still appear
    #[arg(long)]
    pub quiet: bool,
    /// The most threads to use [default: every core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Stop solving after this long, and save the best result so far
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub time_limit: Option<Duration>,
}

#[derive(Clone, Copy)]
pub(crate) enum Rank {
    Auto,
    Number(NonZeroUsize),
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Side {
    Columns,
    Rows,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum SumRule {
    Eq,
    Le,
}

impl Rank {
    pub(crate) fn number(self) -> Option<usize> {
        if let Self::Number(rank) = self { Some(rank.get()) } else { None }
    }

    pub(crate) fn to_json(self) -> Value {
        self.number().map_or("auto".into(), Value::from)
    }
}

impl FromStr for Rank {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number =
            || text.parse().map(Self::Number).map_err(|_| "expected auto, or a number from 1");
        if text == "auto" { Ok(Self::Auto) } else { number() }
    }
}

impl Nnls {
    /// Every file that the command reads.
    pub(crate) fn files(&self) -> Vec<&Source> {
        let Objective { lower, upper, weights, norms, .. } = &self.objective;
        let bounds = lower.iter().chain(upper).filter_map(|bound| match bound {
            NumberOrFile::Number(_) => None,
            NumberOrFile::File(source) => Some(source),
        });
        [&self.dictionary, &self.data]
            .into_iter()
            .chain(bounds)
            .chain(weights)
            .chain(norms)
            .chain(&self.search.groups)
            .chain(&self.selection.mask)
            .collect()
    }

    /// The constraint that `--sum` and `--shade` ask for.
    pub(crate) fn sum(&self) -> Result<Sum, Failure> {
        match (self.objective.shade, self.coefficients.nnls_settings().sum) {
            (false, sum) => Ok(sum),
            (true, Sum::AtMostOne) => Err(Failure::Usage(
                "--shade makes the coefficients sum to 1, so it cannot be used with --sum le"
                    .into(),
            )),
            (true, _) => Ok(Sum::OneWithShade),
        }
    }
}

impl Coefficients {
    pub(crate) fn sparsity(&self) -> Option<Sparsity> {
        let per_sample = self.k.map(|k| Sparsity::PerColumn { k });
        let total = self.nonzeros.map(|nonzeros| Sparsity::Total { nonzeros });
        per_sample.or(total).or(self.mean_k.map(|k| Sparsity::Mean { k }))
    }

    pub(crate) fn nnls_settings(&self) -> Settings {
        let sum = self.sum.map_or_else(Sum::default, |rule| match rule {
            SumRule::Eq => Sum::One,
            SumRule::Le => Sum::AtMostOne,
        });
        Settings { sum, ..Settings::default() }
    }
}

/// The word that the user types for `value`.
pub(crate) fn word(value: impl ValueEnum) -> Option<String> {
    value.to_possible_value().map(|value| value.get_name().to_owned())
}

pub(crate) fn source() -> impl TypedValueParser<Value = Source> {
    PathBufValueParser::new().map(Source::parse)
}

fn bound() -> impl TypedValueParser<Value = NumberOrFile> {
    PathBufValueParser::new().try_map(|path| {
        let text = path.to_string_lossy();
        match text.parse::<f64>() {
            Ok(number) if !number.is_nan() => Ok(NumberOrFile::Number(number)),
            Err(_) if !text.starts_with('-') => Ok(NumberOrFile::File(Source::parse(&path))),
            _ => Err("expected a number, such as 0.5 or -inf, or a file"),
        }
    })
}

/// One of some values, by its name.
pub(crate) fn named<T: Copy + Send + Sync>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0))
        .try_map(|name| choices.iter().find(|it| it.0 == name).map(|it| it.1).ok_or("unknown name"))
}

/// The name of a choice, if one was made.
pub(crate) fn name_in<T: PartialEq>(
    choices: &[(&'static str, T)],
    chosen: Option<T>,
) -> Option<&'static str> {
    choices.iter().find(|choice| Some(&choice.1) == chosen.as_ref()).map(|choice| choice.0)
}

pub(crate) fn nonnegative(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..f64::INFINITY).contains(number));
    number.ok_or("expected a finite number that is not negative")
}

fn format() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::WRITTEN.iter().map(|format| format.name())).try_map(|name| {
        Format::WRITTEN.iter().copied().find(|it| it.name() == name).ok_or("unknown format")
    })
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds, such as 30 or 0.5")
}
