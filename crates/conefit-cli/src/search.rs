//! The flags of the sparse solvers, and the settings that they make. The comments on the flags are
//! the text of `--help`.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use conefit::Columns;
use conefit::io::Source;
use conefit::sparse::{Method, Settings};
use serde_json::{Map, Value, json};

use crate::args::{self, source};
use crate::input::Input;
use crate::problem::Problem;
use crate::results::object;
use crate::{Failure, groups};

/// The arguments that call for a sparse solver.
pub(crate) const SPARSE: [&str; 8] =
    ["k", "mean_k", "nonzeros", "method", "front", "node_limit", "groups", "always"];

/// The solvers work on a dense dictionary. A sparse one may grow to this many entries.
const MOST_DENSE_ENTRIES: usize = 1 << 25;

#[derive(Args)]
#[command(next_help_heading = "Choosing few atoms")]
pub(crate) struct Search {
    /// How the atoms are chosen; homotopy and those after it are heuristics [default: exact]
    #[arg(long, value_parser = method())]
    pub method: Option<Method>,
    /// Also write each sample's error and atoms at every number of nonzeros, up to --k
    #[arg(long, conflicts_with_all = ["mean_k", "nonzeros"])]
    pub front: bool,
    /// Stop a sample's search after N subproblems, and keep its best answer and gap
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub node_limit: Option<u64>,
    /// Use at most one atom from each group: lines of ATOM,GROUP, or one group per atom in order
    #[arg(long, value_name = "FILE", value_parser = source())]
    pub groups: Option<Source>,
    /// Atoms that do not count as nonzeros, written as for --atoms
    #[arg(long, value_name = "NAMES")]
    pub always: Vec<String>,
}

impl Search {
    /// Entries for the `settings` of `summary.json`.
    pub(crate) fn to_json(&self) -> Map<String, Value> {
        object(json!({
            "method": self.method.map(Method::name),
            "front": self.front,
            "node_limit": self.node_limit,
            "groups": self.groups.as_ref().map(Source::to_string),
            "always": self.always,
        }))
    }

    pub(crate) fn is_used(&self) -> bool {
        self.method.is_some()
            || self.front
            || self.node_limit.is_some()
            || self.groups.is_some()
            || !self.always.is_empty()
    }
}

/// Refuses a flag that the method does not take, before any file is read.
pub(crate) fn check_method(args: &args::Nnls) -> Result<(), Failure> {
    let (search, method) = (&args.search, args.search.method.unwrap_or_default());
    let is_heuristic = !method.is_exact();
    let refused = [
        ("--sum", is_heuristic && args.coefficients.sum.is_some()),
        ("--shade", is_heuristic && args.objective.shade),
        ("--groups", is_heuristic && search.groups.is_some()),
        ("--always", is_heuristic && !search.always.is_empty()),
        ("--node-limit", (is_heuristic || method == Method::Walk) && search.node_limit.is_some()),
    ];
    match refused.iter().find(|flag| flag.1) {
        Some((flag, _)) => Err(Failure::Usage(format!(
            "--method {} does not take {flag}; --method exact does",
            method.name()
        ))),
        None => Ok(()),
    }
}

/// The sparse problem that the flags ask for, if any.
pub(crate) fn settings(
    args: &args::Nnls,
    problem: &Problem<'_>,
) -> Result<Option<Settings>, Failure> {
    let (search, sparsity) = (&args.search, args.coefficients.sparsity());
    if sparsity.is_none() && !search.is_used() {
        return Ok(None);
    }
    check_dense_size(problem.atoms())?;
    let dictionary = &problem.dictionary;
    let read_groups = |source| groups::read(source, dictionary, &args.reading.tables);
    let mut settings = Settings::with_sparsity(sparsity.unwrap_or_default());
    settings.method = search.method.unwrap_or_default();
    settings.sum = problem.objective.settings.sum;
    settings.node_limit = search.node_limit;
    settings.groups = search.groups.as_ref().map(read_groups).transpose()?;
    if !search.always.is_empty() {
        let refuse = |reason| Failure::Refused(format!("--always: {reason}"));
        for atom in dictionary.find(&search.always).map_err(|error| refuse(error.to_string()))? {
            let place = dictionary.kept.iter().position(|&kept| kept == atom);
            settings.always.push(place.ok_or_else(|| {
                let name = dictionary.name(atom);
                refuse(format!("atom {name} is left out, by --atoms or for its gaps"))
            })?);
        }
    }
    Ok(Some(settings))
}

fn check_dense_size(atoms: &Input) -> Result<(), Failure> {
    let (rows, columns) = atoms.data.shape();
    if atoms.data.stored_entries().is_some() && rows.saturating_mul(columns) > MOST_DENSE_ENTRIES {
        return Err(Failure::Refused(format!(
            "a search such as --k works on a dense copy of the dictionary, and that of {atoms} \
             would have over {MOST_DENSE_ENTRIES} entries; choose fewer atoms with --atoms"
        )));
    }
    Ok(())
}

fn method() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new(Method::ALL.map(Method::name)).try_map(|name| {
        Method::ALL.into_iter().find(|it| it.name() == name).ok_or("unknown method")
    })
}
