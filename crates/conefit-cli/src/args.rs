//! Commands and flags. The comments here are the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use conefit::io::{Format, Image, Source};
use conefit::nnls::{Settings, Sum};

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
    Info(Info),
    /// Find the pure components, and how much of each is in every sample
    Unmix(Unmix),
    /// Find the coefficients of known components in every sample
    Nnls(Nnls),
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
    /// A .npy or .mat file; FILE:NAME picks a variable
    #[arg(value_parser = source())]
    pub file: Source,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub layout: DataLayout,
}

#[derive(Args)]
pub(crate) struct Unmix {
    /// The samples: a .npy or .mat file; FILE:NAME picks a variable
    #[arg(value_parser = source())]
    pub data: Source,
    /// The number of components
    #[arg(long, value_name = "R")]
    pub rank: NonZeroUsize,
    /// How the components are found [default: auto]
    #[arg(long)]
    pub method: Option<Extraction>,
    /// Samples per component; implies --method sspa
    #[arg(long)]
    pub p: Option<NonZeroUsize>,
    /// Reference components to measure the result against
    #[arg(long, value_name = "FILE", value_parser = source())]
    pub truth: Option<Source>,
    /// Whether each component of --truth is a column or a row [default: columns]
    #[arg(long, value_name = "SIDE", requires = "truth")]
    pub atoms_in: Option<Side>,
    #[command(flatten)]
    pub coefficients: Coefficients,
    #[command(flatten)]
    pub layout: DataLayout,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args)]
pub(crate) struct Nnls {
    /// The known components (atoms): a .npy or .mat file; FILE:NAME picks a variable
    #[arg(value_parser = source())]
    pub dictionary: Source,
    /// The samples, likewise
    #[arg(value_parser = source())]
    pub data: Source,
    /// Whether each atom is a column or a row [default: columns]
    #[arg(long, value_name = "SIDE")]
    pub atoms_in: Option<Side>,
    #[command(flatten)]
    pub coefficients: Coefficients,
    #[command(flatten)]
    pub layout: DataLayout,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Coefficients")]
pub(crate) struct Coefficients {
    /// At most K nonzeros per sample, chosen exactly
    #[arg(long, conflicts_with = "sum")]
    pub k: Option<NonZeroUsize>,
    /// Make each sample's coefficients sum to 1 (eq), or to at most 1 (le)
    #[arg(long)]
    pub sum: Option<SumRule>,
    /// Also write each sample's coefficients divided by their sum
    #[arg(long)]
    pub fractions: bool,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Layout of the data")]
pub(crate) struct DataLayout {
    /// Whether each sample of a matrix is a column or a row [default: columns]
    #[arg(long, value_name = "SIDE")]
    pub samples: Option<Side>,
    /// Lay the samples out as a picture, row by row (C, the default) or column by column (F)
    #[arg(long, value_name = "HxW[:C|F]")]
    pub image: Option<Image>,
}

#[derive(Args)]
#[command(next_help_heading = "Results and limits")]
pub(crate) struct Run {
    /// The folder for the results [default: conefit-out; for demo, conefit-demo]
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Extraction {
    /// Let conefit choose; the summary says what ran
    Auto,
    /// Successive projection: each component is one sample
    Spa,
    /// Smoothed SPA: each component is the median of --p samples
    Sspa,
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

impl Coefficients {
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

fn source() -> impl TypedValueParser<Value = Source> {
    PathBufValueParser::new().map(Source::parse)
}

fn format() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.iter().map(|format| format.extension()))
        .try_map(|name| Format::from_extension(&name).ok_or("unknown format"))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds, such as 30 or 0.5")
}
