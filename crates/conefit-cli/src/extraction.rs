//! The flags that say how `unmix` finds its components, and what it reports about them. The
//! comments on the flags are the text of `--help`.

use std::num::NonZeroUsize;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use conefit::io::Source;
use conefit::separable::{Aggregate, Choice, Method, Mismatch, Parameters, RankEstimate};
use serde_json::json;

use crate::args::{Rank, source};
use crate::results::Notes;
use crate::{Failure, console};

/// An estimate that takes more than this share of the data for noise gets a warning.
const MOST_NOISE: f64 = 0.15;

#[derive(Args, Default)]
#[command(next_help_heading = "Finding the components")]
pub(crate) struct Extraction {
    /// The number of components, the fixed ones included; auto estimates it from the noise
    #[arg(long, value_name = "R|auto")]
    #[arg(required_unless_present = "method")]
    pub rank: Option<Rank>,
    /// How the components are found; brassens and kssnpa need --k, and no rank [default: auto]
    #[arg(long, value_parser = PossibleValuesParser::new(Method::NAMES))]
    pub method: Option<String>,
    /// Samples per component, for sspa, svca and alls; alone, it implies sspa
    #[arg(long)]
    pub p: Option<NonZeroUsize>,
    /// How those samples become one component [default: median; for alls, mean]
    #[arg(long, value_parser = aggregate())]
    pub aggregate: Option<Aggregate>,
    /// For brassens and kssnpa, the residual that counts as noise, in a sample scaled to sum 1
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    pub tolerance: Option<f64>,
    /// Known components, which come first while the others are found
    #[arg(long, value_name = "FILE", value_parser = source())]
    pub fixed: Option<Source>,
    /// Fix only these, between commas: names, names with * for any text, or indices from 0
    #[arg(long, value_name = "NAMES", requires = "fixed")]
    pub atoms: Vec<String>,
    /// Name each component by the nearest entry of this spectral library
    #[arg(long, value_name = "FILE", value_parser = source())]
    pub library: Option<Source>,
    /// Draw other random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl Extraction {
    /// The method that the flags ask for, where each sample has at most `k` components.
    pub(crate) fn method(&self, k: Option<usize>) -> Result<Method, Failure> {
        let (name, p) = (self.method.as_deref(), self.p.map(NonZeroUsize::get));
        let parameters = Parameters { p, aggregate: self.aggregate, k, tolerance: self.tolerance };
        let usage = |text: &str| Failure::Usage(text.to_owned());
        let method = Method::named(name, parameters).map_err(|mismatch| match mismatch {
            Mismatch::Name => usage("unknown --method"),
            Mismatch::Groups => usage("--p and --aggregate apply only to sspa, svca and alls"),
            Mismatch::Tolerance => usage("--tolerance applies only to brassens and kssnpa"),
            Mismatch::NoK => usage("this method needs --k, the most components in one sample"),
        })?;
        match (self.rank, method.sparse_model()) {
            (None, None) => Err(usage("this method needs --rank: a number, or auto")),
            _ => Ok(method),
        }
    }
}

pub(crate) fn note_choice(notes: &mut Notes, choice: &Choice, place: impl Fn(usize) -> usize) {
    let Choice { start, candidates, sampled, outliers, extended, .. } = choice;
    let p = start.aggregate().map(|_| start.group_size(*sampled, 1));
    let name = p.map_or(start.name().to_owned(), |p| format!("{} with p = {p}", start.name()));
    let reach = if *extended { "; extended beyond the samples, of which none is pure" } else { "" };
    notes.lines.push(("chose", format!("{name} out of {candidates} runs, refined{reach}")));
    if !outliers.is_empty() {
        let count = outliers.len();
        notes
            .lines
            .push(("outliers", format!("{count} of {sampled} samples, left out of the search")));
    }
    let choice = json!({
        "start": start.name(),
        "p": p,
        "candidates": candidates,
        "sampled": sampled,
        "extended": extended,
        "outliers": Vec::from_iter(outliers.iter().map(|&at| place(at))),
    });
    notes.findings.insert("choice".to_owned(), choice);
}

pub(crate) fn note_estimate(notes: &mut Notes, estimate: &RankEstimate) {
    let RankEstimate { rank, directions, noise, least_errors, errors, .. } = estimate;
    let varies = format!("; {directions} directions exceed it, as materials vary");
    let varies = if directions > rank { &varies } else { "" };
    notes.lines.push((
        "rank",
        format!("{rank}, at a noise level of {}{varies}", console::percent(*noise)),
    ));
    notes.lines.extend(errors.iter().map(|&(rank, error)| {
        ("", format!("rank {rank}: relative error {}", console::percent(error)))
    }));
    let least =
        (1..).zip(least_errors).map(|(rank, error)| format!("{rank}: {:.2}%", 100.0 * error));
    notes.lines.push(("least possible", Vec::from_iter(least).join(", ")));
    if *noise > MOST_NOISE {
        console::tell(
            "warning: much of the data counts as noise, so the rank may be too low; it can be estimated only if it is below half the bands",
        );
    }
    let curve = |(rank, error): (usize, f64)| json!({"rank": rank, "relative_error": error});
    let estimate = json!({
        "rank": rank,
        "directions": directions,
        "noise": noise,
        "errors": Vec::from_iter(errors.iter().copied().map(curve)),
        "least_errors": Vec::from_iter((1..).zip(least_errors.iter().copied()).map(curve)),
    });
    notes.findings.insert("rank_estimate".to_owned(), estimate);
}

fn aggregate() -> impl TypedValueParser<Value = Aggregate> {
    PossibleValuesParser::new(Aggregate::ALL.map(Aggregate::name)).try_map(|name| {
        Aggregate::ALL.into_iter().find(|it| it.name() == name).ok_or("unknown aggregate")
    })
}
