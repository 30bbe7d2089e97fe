//! The flags of `conefit nmf`. The comments on them are the text of `--help`.

use clap::Args;
use conefit::io::{Format, Image, Order, Source};
use conefit::nmf::{Init, Loss, Method, Penalty, Precision, Settings};
use serde_json::{Map, Value, json};

use super::smooth::Smooth;
use crate::args::{Rank, Run, Side, named, nonnegative, source};
use crate::reading::{Reading, Selection};
use crate::results::object;

#[derive(Args)]
pub(crate) struct Nmf {
    /// The samples: a table, an array, an image or a folder; no-data, NaN and empty cells are left out
    #[arg(value_parser = source())]
    pub data: Source,
    /// The number of components, the fixed ones included; auto chooses it by held-out entries
    #[arg(long, value_name = "R|auto")]
    pub rank: Rank,
    /// Squared error, or the Kullback-Leibler divergence for counts [default: frobenius]
    #[arg(long, value_parser = named(&Loss::NAMED))]
    pub loss: Option<Loss>,
    /// Draw each component as a picture, row by row (C) or column by column (F, the default for .mat)
    #[arg(long, value_name = "HxW[:C|F]", value_parser = picture)]
    pub feature_image: Option<Picture>,
    /// Also write each sample's coefficients divided by their sum
    #[arg(long)]
    pub fractions: bool,
    /// Reference components to measure the result against
    #[arg(long, value_name = "FILE", value_parser = source())]
    pub truth: Option<Source>,
    /// Whether each component of --truth, --fixed and --start-w is a column or a row [default: columns, or
    /// for --start-w as --samples]
    #[arg(long, value_name = "SIDE")]
    pub atoms_in: Option<Side>,
    #[command(flatten)]
    pub constraints: Constraints,
    #[command(flatten)]
    pub iterations: Iterations,
    #[command(flatten)]
    pub smooth: Smooth,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args)]
#[command(next_help_heading = "Constraints, penalties and weights")]
pub(crate) struct Constraints {
    /// At most K nonzero coefficients per sample
    #[arg(long)]
    pub k: Option<usize>,
    /// At most K nonzeros per component
    #[arg(long, value_name = "K")]
    pub k_w: Option<usize>,
    /// Add A times the sum of each factor to the loss
    #[arg(long, value_name = "A", value_parser = nonnegative, allow_negative_numbers = true)]
    l1: Option<f64>,
    /// Add A times half the sum of their squares
    #[arg(long, value_name = "A", value_parser = nonnegative, allow_negative_numbers = true)]
    l2: Option<f64>,
    /// For the components, in place of --l1
    #[arg(long, value_name = "A", value_parser = nonnegative, allow_negative_numbers = true)]
    l1_w: Option<f64>,
    /// For the components, in place of --l2
    #[arg(long, value_name = "A", value_parser = nonnegative, allow_negative_numbers = true)]
    l2_w: Option<f64>,
    /// Known components, which come first while the others are learned
    #[arg(long, value_name = "FILE", value_parser = source())]
    pub fixed: Option<Source>,
    /// Fix only these, between commas: names, names with * for any text, or indices from 0
    #[arg(long, value_name = "NAMES", requires = "fixed")]
    pub atoms: Vec<String>,
    /// Weights of the errors: one per value of a sample, or one per entry of the data
    #[arg(long, value_name = "FILE", value_parser = source())]
    pub weights: Option<Source>,
}

#[derive(Args)]
#[command(next_help_heading = "Iterations")]
pub(crate) struct Iterations {
    /// The update; auto is extrapolated hals, or for --loss kl extrapolated mu; ls is for
    /// --basis poly [default: auto]
    #[arg(long, value_parser = named(&UPDATES))]
    method: Option<Update>,
    /// The first start; the others are random [default: auto]
    #[arg(long, value_parser = named(&Init::NAMED), conflicts_with = "start_w")]
    init: Option<Init<'static>>,
    /// Start from these components
    #[arg(long, value_name = "FILE", value_parser = source(), requires = "start_h")]
    pub start_w: Option<Source>,
    /// And from these coefficients, laid out like the data
    #[arg(long, value_name = "FILE", value_parser = source(), requires = "start_w")]
    pub start_h: Option<Source>,
    /// Keep the best of N starts, and score each component's stability [default: up to 16]
    #[arg(long, value_name = "N")]
    starts: Option<usize>,
    /// Draw other random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Stop each start after this many iterations [default: 2000]
    #[arg(long, value_name = "N")]
    pub max_iter: Option<usize>,
    /// Stop when ten iterations lower the error by at most this share of it [default: 0.0001]
    #[arg(long, value_name = "T", value_parser = nonnegative, allow_negative_numbers = true)]
    tol: Option<f64>,
    /// Stop at this relative error, or for --loss kl this divergence over the sum of the data
    #[arg(long, value_name = "E", value_parser = nonnegative, allow_negative_numbers = true)]
    target_error: Option<f64>,
    /// Whether each step goes on in its direction [default: yes for auto and hals]
    #[arg(long, value_parser = named(&[("yes", true), ("no", false)]))]
    extrapolate: Option<bool>,
    /// Sweeps of hals per product with the data [default: by its shape]
    #[arg(long, value_name = "N")]
    sweeps: Option<usize>,
    /// Whether large problems may iterate in single precision while that suffices [default: mixed]
    #[arg(long, value_parser = named(&Precision::NAMED))]
    precision: Option<Precision>,
}

/// A method of plain NMF, or `None` for LS.
#[derive(Clone, Copy)]
struct Update(Option<Method>);

const UPDATES: [(&str, Update); Method::NAMED.len() + 1] = {
    let (mut all, mut at) = ([("ls", Update(None)); Method::NAMED.len() + 1], 0);
    while at < Method::NAMED.len() {
        all[at] = (Method::NAMED[at].0, Update(Some(Method::NAMED[at].1)));
        at += 1;
    }
    all
};

/// The picture of a component, and whether its order was stated.
#[derive(Clone, Copy)]
pub(crate) struct Picture(Image, bool);

impl Picture {
    /// MATLAB flattens pictures column by column.
    pub(crate) fn in_format(self, format: Format) -> Image {
        if !self.1 && format.for_results() == Format::Mat {
            Image { order: Order::F, ..self.0 }
        } else {
            self.0
        }
    }
}

impl Nmf {
    /// Every file that the command reads.
    pub(crate) fn files(&self) -> Vec<&Source> {
        let (Constraints { fixed, weights, .. }, Iterations { start_w, start_h, .. }) =
            (&self.constraints, &self.iterations);
        let beside = [
            &self.truth,
            fixed,
            weights,
            start_w,
            start_h,
            &self.smooth.points,
            &self.selection.mask,
        ];
        [&self.data].into_iter().chain(beside.into_iter().flatten()).collect()
    }

    pub(crate) fn is_ls(&self) -> bool {
        matches!(self.iterations.method, Some(Update(None)))
    }

    /// The settings, but for what comes from files.
    pub(crate) fn settings(&self) -> Settings<'static> {
        let (limits, flags, mut settings) =
            (&self.constraints, &self.iterations, Settings::default());
        let penalty = |l1: Option<f64>, l2: Option<f64>| Penalty {
            l1: l1.unwrap_or_default(),
            l2: l2.unwrap_or_default(),
        };
        settings.loss = self.loss.unwrap_or_default();
        settings.method = flags.method.and_then(|it| it.0).unwrap_or_default();
        settings.init = flags.init.unwrap_or_default();
        settings.precision = flags.precision.unwrap_or_default();
        settings.tolerance = flags.tol.unwrap_or(settings.tolerance);
        settings.penalty_h = penalty(limits.l1, limits.l2);
        settings.penalty_w = penalty(limits.l1_w.or(limits.l1), limits.l2_w.or(limits.l2));
        (settings.k, settings.k_w, settings.target_error) =
            (limits.k, limits.k_w, flags.target_error);
        (settings.starts, settings.seed) = (flags.starts, flags.seed);
        (settings.extrapolate, settings.sweeps) = (flags.extrapolate, flags.sweeps);
        settings
    }

    /// Entries for the `settings` of `summary.json`.
    pub(crate) fn to_json(&self, settings: &Settings<'_>) -> Map<String, Value> {
        object(json!({
            "rank": self.rank.to_json(),
            "loss": settings.loss.name(),
            "method": settings.method.name(),
            "extrapolate": settings.extrapolates(),
            "sweeps": settings.sweeps,
            "init": settings.init.name(),
            "starts": settings.starts,
            "seed": settings.seed,
            "max_iter": self.iterations.max_iter,
            "tol": settings.tolerance,
            "target_error": settings.target_error,
            "precision": settings.precision.name(),
            "k_w": settings.k_w,
            "l1": settings.penalty_h.l1,
            "l2": settings.penalty_h.l2,
            "l1_w": settings.penalty_w.l1,
            "l2_w": settings.penalty_w.l2,
            "atoms": self.constraints.atoms,
        }))
    }
}

fn picture(text: &str) -> Result<Picture, &'static str> {
    Ok(Picture(text.parse()?, text.contains(':')))
}
