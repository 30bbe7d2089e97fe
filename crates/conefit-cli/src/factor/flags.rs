//! The flags of `conefit factor` and `conefit apply`. The comments on them are the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use conefit::factor::{Constraint, Fit, Method, Order, Permutation, Plan, Scalar, Set, Settings};
use conefit::io::Source;

use crate::args::{Run, named, nonnegative, source};
use crate::input::Input;
use crate::reading::{Reading, Tables};
use crate::{Failure, objective};

const KINDS: &str = "expected, with K from 1, total:K, rows:K, columns:K, union:K, regular:K, exactly-regular:K, blocks:N, free, unit-rows, \
    unit-columns, toeplitz, hankel, circulant, support:FILE or constant:FILE, each with any of +nonnegative and +normalized";

#[derive(Args)]
pub(crate) struct Factor {
    /// The matrix, real or complex: a table or an array
    #[arg(value_parser = source())]
    pub matrix: Source,
    /// Choose the constraints, for a product with this many times fewer nonzeros than entries
    #[arg(long, value_name = "G", value_parser = nonnegative, conflicts_with_all = ["constraints", "inner", "order"])]
    pub gain: Option<f64>,
    /// One for each factor, between commas, such as rows:100,total:5000+nonnegative
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = rule)]
    pub constraints: Vec<Rule>,
    /// How the factors are found [default: palm]
    #[arg(long)]
    pub method: Option<Kind>,
    /// The most sweeps [default: 500; with --gain 200; for each step of hierarchical 30]
    #[arg(long, value_name = "N")]
    pub sweeps: Option<usize>,
    /// Stop at this relative error
    #[arg(long, value_name = "E", value_parser = nonnegative)]
    pub target_error: Option<f64>,
    /// Where each sweep begins
    #[arg(long, value_parser = named(&Order::NAMED))]
    pub order: Option<Order>,
    /// The sides that neighbouring factors share, between commas [default: the shorter side]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub inner: Vec<usize>,
    /// For bhtp, how the values on a support are fitted; none is MHTP [default: gradient]
    #[arg(long, value_parser = named(&Fit::NAMED))]
    pub fit: Option<Fit>,
    /// For bhtp, the sweeps between restarts [default: a quarter of all]
    #[arg(long, value_name = "N")]
    pub interval: Option<usize>,
    /// For hierarchical, the constraints on what is left after each level but the last
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = rule, requires = "constraints")]
    pub residuals: Vec<Rule>,
    /// For hierarchical, where factors are taken off [default: left]
    #[arg(long, value_parser = named(&Order::NAMED), requires = "constraints")]
    pub side: Option<Order>,
    /// For hierarchical, the preset for other matrices than transforms; FACTORS,K,S [default: 5,10,8]
    #[arg(long, value_name = "SIZES", value_delimiter = ',', num_args = 0..=1, conflicts_with = "constraints")]
    pub tall: Option<Vec<NonZeroUsize>>,
    /// For butterfly, a list of indices from 0 that puts the rows in a butterfly's order
    #[arg(long, value_name = "FILE", value_parser = source(), conflicts_with = "permutation")]
    pub row_order: Option<Source>,
    /// Likewise for the columns
    #[arg(long, value_name = "FILE", value_parser = source(), conflicts_with = "permutation")]
    pub column_order: Option<Source>,
    /// For butterfly, the order in which the matrix is one [default: auto]
    #[arg(long, value_parser = named(&Permutation::NAMED))]
    pub permutation: Option<Permutation<'static>>,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args)]
pub(crate) struct Apply {
    /// A .mat file from conefit factor or from pyfaust
    pub operator: PathBuf,
    /// The vectors to multiply, one per sample
    #[arg(value_parser = source())]
    pub data: Source,
    /// Multiply by the conjugate transpose
    #[arg(long)]
    pub adjoint: bool,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Kind {
    /// Projected gradient steps in each factor in turn
    Palm,
    /// Likewise, with each factor found anew from time to time
    Bhtp,
    /// One factor at a time; without --constraints, by a preset for the shape
    Hierarchical,
    /// A fast transform, whose side is a power of two
    Butterfly,
}

/// A constraint as it was typed.
#[derive(Clone)]
pub(crate) struct Rule {
    name: String,
    number: Option<usize>,
    pub file: Option<Source>,
    options: [bool; 2],
}

impl Factor {
    pub(super) fn kind(&self) -> Kind {
        self.method.unwrap_or(Kind::Palm)
    }

    pub(super) fn check(&self) -> Result<(), Failure> {
        let (kind, is_tuned) = (
            self.kind(),
            self.sweeps.is_some()
                || self.target_error.is_some()
                || self.order.is_some()
                || !self.inner.is_empty(),
        );
        let faults = [
            (self.gain.is_some_and(|gain| gain < 1.0), "--gain must be at least 1"),
            (
                self.tall.as_ref().is_some_and(|sizes| sizes.len() > 3),
                "--tall takes at most three numbers",
            ),
            (
                kind != Kind::Bhtp && (self.fit.is_some() || self.interval.is_some()),
                "--fit and --interval need --method bhtp",
            ),
            (
                kind != Kind::Hierarchical
                    && (self.side.is_some() || self.tall.is_some() || !self.residuals.is_empty()),
                "--residuals, --side and --tall need --method hierarchical",
            ),
            (
                kind != Kind::Butterfly
                    && (self.permutation.is_some()
                        || self.row_order.is_some()
                        || self.column_order.is_some()),
                "--permutation, --row-order and --column-order need --method butterfly",
            ),
            (
                kind == Kind::Butterfly && (is_tuned || !self.constraints.is_empty()),
                "a butterfly has no constraints or sweeps",
            ),
            (
                matches!(kind, Kind::Hierarchical | Kind::Butterfly) && self.gain.is_some(),
                "--gain goes with --method palm or bhtp, and tries a butterfly by itself",
            ),
            (
                matches!(kind, Kind::Palm | Kind::Bhtp)
                    && self.gain.is_none()
                    && self.constraints.is_empty(),
                "give the gain that you want, as in --gain 8, or else --constraints or another --method",
            ),
            (
                self.run.format.is_some(),
                "an operator is always saved as .mat, so --format does not apply",
            ),
        ];
        faults
            .into_iter()
            .find(|fault| fault.0)
            .map_or(Ok(()), |fault| Err(Failure::Usage(fault.1.to_owned())))
    }

    /// The preset for a matrix of this shape.
    pub(super) fn preset<T: Scalar>(&self, shape: (usize, usize)) -> Plan<T> {
        let sizes =
            |sizes: &Vec<NonZeroUsize>| [0, 1, 2].map(|at| sizes.get(at).map(|it| it.get()));
        self.tall.as_ref().map_or_else(|| Plan::usual(shape), |it| Plan::tall(shape, sizes(it)))
    }

    /// The orders of the rows and of the columns, if either is given.
    pub(super) fn orders(
        &self,
        (rows, columns): (usize, usize),
    ) -> Result<Option<[Vec<usize>; 2]>, Failure> {
        let read = |flag, file: &Option<Source>, count| {
            let all = Vec::from_iter(0..count);
            let Some(file) = file else { return Ok(all) };
            let list = objective::read_list(
                (flag, file, &self.reading.tables),
                (count, None),
                "line of the matrix",
                &all,
            )?;
            // What is no index becomes one that the solver refuses.
            Ok::<_, Failure>(
                list.into_iter()
                    .map(|at| if at >= 0.0 && at.fract() == 0.0 { at as usize } else { usize::MAX })
                    .collect(),
            )
        };
        let orders = [
            read("--row-order", &self.row_order, rows)?,
            read("--column-order", &self.column_order, columns)?,
        ];
        Ok((self.row_order.is_some() || self.column_order.is_some()).then_some(orders))
    }

    pub(super) fn settings<T>(&self) -> Settings<T> {
        let mut settings = Settings::default();
        if self.kind() == Kind::Bhtp {
            settings.method =
                Method::Bhtp { fit: self.fit.unwrap_or_default(), interval: self.interval };
        }
        (settings.sweeps, settings.order, settings.target_error) =
            (self.sweeps, self.order, self.target_error);
        settings.inner = Some(self.inner.clone()).filter(|inner| !inner.is_empty());
        settings
    }
}

impl Rule {
    pub(super) fn read<T: Scalar>(&self, tables: &Tables) -> Result<Constraint<T>, Failure> {
        let matrix = self
            .file
            .as_ref()
            .map(|file| Input::list(file, tables).map(|it| it.to_matrix()))
            .transpose()?;
        let set = match matrix {
            Some(matrix) if self.name == "support" => {
                Set::Support(matrix.map(|&value| value.abs() > 0.0))
            }
            Some(matrix) => Set::Constant(matrix.map(|&value| T::from_parts(value, 0.0))),
            None => Set::named(&self.name, self.number).expect("it was parsed"),
        };
        Ok(Constraint { set, is_nonnegative: self.options[0], is_normalized: self.options[1] })
    }
}

fn rule(mut text: &str) -> Result<Rule, &'static str> {
    let mut options = [false; 2];
    for (at, suffix) in ["+nonnegative", "+normalized"].into_iter().enumerate().cycle().take(3) {
        if let Some(rest) = text.strip_suffix(suffix) {
            (text, options[at]) = (rest, true);
        }
    }
    let (name, value) = text
        .trim()
        .split_once(':')
        .map_or((text.trim(), None), |(name, value)| (name, Some(value)));
    let file = value.filter(|_| ["support", "constant"].contains(&name)).map(Source::parse);
    let number = value
        .filter(|_| file.is_none())
        .map(|it| it.parse().map(NonZeroUsize::get).map_err(|_| KINDS))
        .transpose()?;
    (file.is_some() || Set::<f64>::named(name, number).is_some())
        .then(|| Rule { name: name.to_owned(), number, file, options })
        .ok_or(KINDS)
}
