//! A validated problem, the choice of its method, and the fronts of all its columns.

use std::borrow::Cow;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use nnls_core::batch::{Atoms, solve_into};
use nnls_core::{Columns, Output, Real, Samples, Status, Summary, Watch, pass};
use serde::{Deserialize, Serialize};

use crate::column::{self, Columnwise, Known};
use crate::rules::Rules;
use crate::walk::{self, Walk};
use crate::{Error, MOST_ATOMS, MOST_SUPPORTS, Method, Settings};

pub(crate) struct Setup<'a> {
    pub atoms: Atoms,
    pub rules: Rules,
    pub samples: Samples<'a>,
    settings: &'a Settings,
    pub watch: &'a Watch<'a>,
}

impl<'a> Setup<'a> {
    pub fn new(
        a: &dyn Columns,
        samples: Samples<'a>,
        settings: &'a Settings,
        watch: &'a Watch<'a>,
    ) -> Result<Self, Error> {
        let count = a.shape().1;
        if count > MOST_ATOMS {
            return Err(Error::TooManyAtoms { atoms: count, limit: MOST_ATOMS });
        }
        let rules = Rules::new(settings, count)?;
        let atoms =
            Atoms::counted(a, &nnls_core::Settings { sum: settings.sum, ..Default::default() })?;
        Ok(Self { atoms, rules, samples, settings, watch })
    }

    pub fn columns(&self) -> usize {
        self.samples.values().shape().1
    }

    pub fn highest_level(&self) -> usize {
        self.rules.highest_level(self.atoms.shape().0)
    }

    /// Checks that this many nonzeros are enough for this many columns.
    pub fn require(&self, allowed: usize, columns: usize) -> Result<(), Error> {
        let needed = self.rules.lowest_level() * columns;
        if allowed < needed { Err(Error::TooFewNonzeros { needed, allowed }) } else { Ok(()) }
    }

    /// The best coefficients with at most `k` nonzeros in each column.
    pub fn solve<T: Real>(&self, k: usize, output: Output<'_, T>) -> Result<Summary, Error> {
        let k = k.min(self.highest_level());
        if self.walks(k, false)? {
            self.walk(k, walk::Goal::Solve, output)
        } else {
            self.search(column::Goal::Solve(k), output)
        }
    }

    /// Whether the walk is asked for, or is expected to be faster than the search.
    fn walks(&self, k: usize, is_front: bool) -> Result<bool, Error> {
        let (rows, atoms) = self.atoms.shape();
        match self.settings.method {
            Method::Walk if self.settings.node_limit.is_some() => {
                Err(Error::Unsupported { method: "walk", option: "a node limit" })
            }
            Method::Walk if self.rules.supports(k) > MOST_SUPPORTS => {
                Err(Error::TooManySupports { atoms, k, limit: MOST_SUPPORTS })
            }
            Method::Walk => Ok(true),
            Method::Exact if self.settings.node_limit.is_none() => {
                let sharing = if self.samples.has_weights_per_entry() { 1 } else { self.columns() };
                let search = (1500 + 150 * atoms + 3 * rows * k) * if is_front { 2 } else { 1 };
                Ok(Walk::cost(&self.rules, rows, k, sharing) < search as f64)
            }
            _ => Ok(false),
        }
    }

    fn walk<T: Real>(
        &self,
        k: usize,
        goal: walk::Goal<'_>,
        output: Output<'_, T>,
    ) -> Result<Summary, Error> {
        Ok(solve_into(
            &Walk::new(self.atoms.clone(), &self.rules, k, goal),
            self.samples,
            output,
            self.watch,
        )?)
    }

    fn search<T: Real>(
        &self,
        goal: column::Goal<'_>,
        output: Output<'_, T>,
    ) -> Result<Summary, Error> {
        let Settings { method, node_limit, .. } = *self.settings;
        let solver = Columnwise::new(self.atoms.clone(), &self.rules, method, node_limit, goal);
        Ok(solve_into(&solver, self.samples, output, self.watch)?)
    }
}

/// The error of every column at every level, without coefficients.
pub(crate) struct Survey<'a> {
    pub setup: &'a Setup<'a>,
    pub found: Found,
}

/// What a survey has found, apart from its problem.
#[derive(Debug, Serialize, Deserialize)]
pub struct Found {
    fronts: Fronts,
    /// The status of the passes, apart from those of the known fronts.
    status: Status,
    /// The most nodes that a walk followed for any column.
    followed: u64,
}

#[derive(Debug, Serialize, Deserialize)]
enum Fronts {
    /// The residual norms, `width` per column, and the columns that were not reached.
    Walked {
        norms: Vec<f64>,
        width: usize,
        unreached: Vec<usize>,
    },
    Searched(Vec<Mutex<Known>>),
}

impl<'a> Survey<'a> {
    /// Surveys the levels up to `highest`, using `output` as scratch. Unless `is_proved`, a search
    /// only guesses, and leaves the proof to [`improve`](Self::improve).
    pub fn new<T: Real>(
        setup: &'a Setup<'a>,
        highest: usize,
        is_proved: bool,
        output: Output<'_, T>,
    ) -> Result<Self, Error> {
        let followed = AtomicU64::new(0);
        let (fronts, summary) = if setup.walks(highest, true)? {
            let norms = Vec::from_iter(
                (0..setup.columns() * (highest + 1)).map(|_| AtomicU64::new(f64::NAN.to_bits())),
            );
            let summary = setup.walk(highest, walk::Goal::Survey(&norms, &followed), output)?;
            let mut norms: Vec<f64> =
                norms.into_iter().map(|bits| f64::from_bits(bits.into_inner())).collect();
            let mut unreached = Vec::new();
            for (column, front) in
                norms.chunks_exact_mut(highest + 1).enumerate().filter(|entry| entry.1[0].is_nan())
            {
                front.fill(0.0);
                front[..setup.rules.lowest_level()].fill(f64::INFINITY);
                unreached.push(column);
            }
            (Fronts::Walked { norms, width: highest + 1, unreached }, summary)
        } else {
            let known = Vec::from_iter((0..setup.columns()).map(|_| Mutex::default()));
            let summary = setup.search(column::Goal::Survey(&known, highest, is_proved), output)?;
            (Fronts::Searched(known), summary)
        };
        Ok(Self {
            setup,
            found: Found { fronts, status: summary.status, followed: followed.into_inner() },
        })
    }

    /// The residual norms from level 0 on, and how many each column has. One that was not reached,
    /// or has no entries, gains nothing from any level. A walk's norms are final, and given only once.
    pub fn take_norms(&mut self) -> (Vec<f64>, usize) {
        match &mut self.found.fronts {
            Fronts::Walked { norms, width, .. } => (std::mem::take(norms), *width),
            Fronts::Searched(known) => known_norms(known, self.setup.rules.lowest_level()),
        }
    }

    /// Searches for supports below the `ceilings` of each front, and says whether it found any.
    pub fn improve<T: Real>(
        &mut self,
        ceilings: &(dyn Fn(&[f64]) -> Vec<f64> + Sync),
        output: Output<'_, T>,
    ) -> Result<bool, Error> {
        let Fronts::Searched(known) = &self.found.fronts else { return Ok(false) };
        if !self.setup.settings.method.is_exact() {
            return Ok(false);
        } else if let Some(status) = self.setup.watch.poll() {
            self.found.status = self.found.status.max(status);
            return Ok(false);
        }
        let before = known_norms(known, 0);
        self.found.status = self
            .found
            .status
            .max(self.setup.search(column::Goal::Prove(known, ceilings), output)?.status);
        Ok(known_norms(known, 0) != before)
    }

    /// The worst status of any pass or column.
    pub fn status(&self) -> Status {
        match &self.found.fronts {
            Fronts::Walked { .. } => self.found.status,
            Fronts::Searched(known) => known
                .iter()
                .map(|known| pass::lock(known).status)
                .fold(self.found.status, Status::max),
        }
    }

    /// Writes each column's solution at its own level, even if the run has stopped.
    pub fn deliver<T: Real>(
        &self,
        levels: &[u16],
        output: Output<'_, T>,
    ) -> Result<Summary, Error> {
        match &self.found.fronts {
            Fronts::Walked { unreached, .. } => {
                let stopped = self
                    .found
                    .status
                    .is_early()
                    .then_some((self.found.status, self.found.followed));
                let mut levels = Cow::from(levels);
                for &column in unreached {
                    levels.to_mut()[column] = self.setup.rules.lowest_level() as u16;
                }
                let highest = levels.iter().copied().max().unwrap_or(0);
                self.setup.walk(highest.into(), walk::Goal::Deliver(&levels, stopped), output)
            }
            Fronts::Searched(known) => {
                self.setup.search(column::Goal::Deliver(known, levels), output)
            }
        }
    }
}

/// The fronts, made equally long, and infinite below the `lowest` feasible level.
fn known_norms(known: &[Mutex<Known>], lowest: usize) -> (Vec<f64>, usize) {
    let front = |known| pass::lock::<Known>(known).norms().unwrap_or_else(|| vec![0.0]);
    let width = known.iter().map(|known| front(known).len()).fold(lowest + 1, usize::max);
    let flat = |front: Vec<f64>| {
        (0..width).map(move |level| {
            if level < lowest { f64::INFINITY } else { front[level.min(front.len() - 1)] }
        })
    };
    (known.iter().map(front).flat_map(flat).collect(), width)
}
