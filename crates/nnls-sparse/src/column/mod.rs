//! The methods that take one column at a time: branch and bound, and the heuristics.

mod closure;
mod deletion;
mod greedy;
mod homotopy;
mod incumbents;
mod problem;
mod projection;
mod rounds;
mod state;
mod tree;

use std::sync::{Mutex, OnceLock};

use nnls_core::batch::{AfterStop, Atoms, Batch, Solver};
use nnls_core::kernel::Panel;
use nnls_core::{Budget, Status, Watch, pass};
use serde::{Deserialize, Serialize};

use self::greedy::Choice;
use self::incumbents::Incumbents;
use self::problem::{Gauge, Problem, Purpose};
use self::state::Tools;
use self::tree::{Subtree, Tree};
use crate::Method;
use crate::rules::Rules;

/// What a pass is for.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    /// The best coefficients at this level.
    Solve(usize),
    /// Each column's front up to this level, or with `false` only a quick guess at it.
    Survey(&'a [Mutex<Known>], usize, bool),
    /// For each level of a known front, whether its residual norm can be below the ceiling that the
    /// function gives for the front's norms.
    Prove(&'a [Mutex<Known>], &'a (dyn Fn(&[f64]) -> Vec<f64> + Sync)),
    /// The coefficients of each known front at its own level.
    Deliver(&'a [Mutex<Known>], &'a [u16]),
}

/// What is known of one column's front: a few words per level.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Known {
    /// `None` for a column that was not reached.
    best: Option<Incumbents>,
    gauge: Gauge,
    /// The residual norm at level 0, where that is on a scale of its own.
    bare: Option<f64>,
    pub nodes: u64,
    pub status: Status,
}

impl Known {
    /// The residual norms in the user's units, from level 0 to where the front is flat.
    pub fn norms(&self) -> Option<Vec<f64>> {
        let best = self.best.as_ref()?;
        let norm = |level| {
            self.bare.filter(|_| level == 0).unwrap_or_else(|| self.gauge.norm(best.error(level)))
        };
        let falling = (0..=best.highest()).scan(f64::INFINITY, |least, level| {
            *least = norm(level).min(*least);
            Some(*least)
        });
        Some(falling.collect())
    }
}

pub(crate) struct Columnwise<'a> {
    atoms: Atoms,
    rules: &'a Rules,
    method: Method,
    node_limit: u64,
    pub goal: Goal<'a>,
    /// With whether it has a negative entry.
    gram: OnceLock<(Panel, bool)>,
}

#[derive(Default)]
pub(crate) struct Workspace {
    storage: problem::Storage,
    tools: Option<Tools>,
    tree: Tree,
    columns: Vec<usize>,
}

impl<'a> Columnwise<'a> {
    pub fn new(
        atoms: Atoms,
        rules: &'a Rules,
        method: Method,
        node_limit: Option<u64>,
        goal: Goal<'a>,
    ) -> Self {
        Self {
            atoms,
            rules,
            method,
            node_limit: node_limit.unwrap_or(u64::MAX),
            goal,
            gram: OnceLock::new(),
        }
    }

    fn gram(&self, watch: &Watch<'_>) -> (&Panel, bool) {
        if self.gram.get().is_none() {
            // Even a stopped run needs it for its quick answers.
            let threads = std::num::NonZeroUsize::new(1)
                .filter(|_| watch.is_shared())
                .or(watch.budget().threads);
            let unlimited = Budget { threads, pool: watch.budget().pool, ..Budget::default() };
            let gram = self.atoms.gram(&Watch::start(&unlimited)).expect("nothing stops it");
            let can_cancel = gram.values().iter().fold(false, |any, &entry| any | (entry < 0.0));
            self.gram.get_or_init(|| (gram, can_cancel));
        }
        self.gram.get().map(|(gram, can_cancel)| (gram, *can_cancel)).expect("it was just set")
    }

    /// Finds the incumbents of `levels` by the heuristic, or the first ones of a search.
    fn begin(&self, problem: &Problem<'_>, tools: &mut Tools, (lowest, highest): (usize, usize)) {
        if !self.method.is_exact() {
            tools.best.reset((lowest, highest), problem);
            // Supports can shrink again to better ones, so a path is followed well past its level.
            let past = 2 * highest + 4;
            match self.method {
                Method::Homotopy => homotopy::follow(problem, tools, past),
                Method::Nnomp => greedy::grow(problem, tools, Choice::Correlation, past),
                Method::Nnols => greedy::grow(problem, tools, Choice::Error, past),
                Method::Forward => greedy::grow(problem, tools, Choice::Slope, highest),
                _ => {
                    let (_, bound) = tools.solve_root(problem);
                    tools.best.raise(bound);
                    tools.offer_support(problem);
                    greedy::shrink(problem, tools);
                }
            }
            return tools.best.trim();
        }
        let (error, bound) = tools.solve_root(problem);
        // The front is flat from the level of the NNLS solution on.
        let flat = self.rules.level(&tools.support);
        let highest = flat.map_or(highest, |flat| flat.min(highest));
        tools.best.reset((lowest.min(highest), highest), problem);
        tools.best.raise(bound);
        if let Some(flat) = flat.filter(|&flat| flat == highest) {
            tools.best.offer(flat, error, &tools.support);
            tools.best.close(flat);
        }
    }

    /// Guesses by dropping atoms from the root relaxation and by growing a support, then returns to it.
    fn guess(problem: &Problem<'_>, tools: &mut Tools) {
        tools.save(1);
        if tools.best.lowest < tools.best.highest() {
            greedy::shrink(problem, tools);
        }
        greedy::grow(problem, tools, Choice::Error, tools.best.highest());
        tools.restore(1);
    }

    /// Searches the levels that are open, from the solved root relaxation.
    fn search(
        &self,
        problem: &Problem<'_>,
        (tools, tree): (&mut Tools, &mut Tree),
        levels: (usize, usize),
        watch: &Watch<'_>,
    ) -> (u64, Option<Status>) {
        let bound = (levels.0..=levels.1)
            .map(|level| tools.best.floor(level))
            .fold(f64::INFINITY, f64::min);
        if self.method != Method::Deletion {
            return rounds::search(
                (problem, tools, tree),
                Subtree::whole(levels, bound),
                self.node_limit,
                watch,
            );
        }
        let ending = deletion::search((problem, tools), (levels, bound), self.node_limit, watch);
        if ending.1.is_some() {
            greedy::grow(problem, tools, Choice::Error, tools.best.highest());
        }
        ending
    }

    /// Leaves the column's incumbents in `tools`, and returns its nodes and status.
    fn find(
        &self,
        problem: &Problem<'_>,
        (tools, tree): (&mut Tools, &mut Tree),
        levels: (usize, usize),
        is_proved: bool,
        watch: &Watch<'_>,
    ) -> (u64, Status) {
        self.begin(problem, tools, levels);
        if !self.method.is_exact() {
            return (0, Status::Heuristic);
        }
        let open = |tools: &mut Tools| tools.best.ask(|_| f64::INFINITY);
        if (self.method != Method::Deletion || !is_proved) && open(tools).is_some() {
            Self::guess(problem, tools);
        }
        let (nodes, stopped) = open(tools)
            .filter(|_| is_proved)
            .map_or((1, None), |levels| self.search(problem, (tools, tree), levels, watch));
        (nodes, stopped.unwrap_or_default())
    }

    /// For a column that a stopped run did not reach: no atoms, or under a sum the smallest one.
    fn settle_for_feasible(&self, problem: &Problem<'_>, tools: &mut Tools, level: usize) {
        tools.best.reset((level, level), problem);
        if self.rules.is_summed {
            let smallest = || self.atoms.shares().iter().position(|&share| share == 1.0);
            tools.best.offer(
                level,
                problem.energy / 2.0,
                self.rules.slack.or_else(smallest).as_slice(),
            );
        }
    }

    /// Writes the accurate fit of a level's support.
    fn deliver(
        problem: &Problem<'_>,
        tools: &mut Tools,
        (level, gauge): (usize, Gauge),
        batch: &mut Batch<'_>,
        column: usize,
    ) {
        tools.support.clear();
        tools.support.extend(tools.best.support(level));
        tools.support.sort_unstable();
        tools.fitter.fit(problem, &mut tools.support);
        for (atom, x) in problem.coefficients(&tools.support, &tools.fitter.x, batch.total()) {
            batch.solution.x.col_mut(atom)[column] = x;
        }
        // A floor is never reported above the residual.
        let is_closed = tools.best.is_closed(level);
        batch.solution.floor[column] =
            if is_closed { f64::INFINITY } else { gauge.to_column(tools.best.floor(level)) };
    }
}

impl Solver for Columnwise<'_> {
    type Workspace = Workspace;

    fn atoms(&self) -> &Atoms {
        &self.atoms
    }

    fn work(&self) -> usize {
        let (rows, count) = self.atoms.shape();
        count * (rows + 2000) + if self.method.is_exact() { count.pow(3).min(1 << 20) } else { 0 }
    }

    fn after_stop(&self) -> AfterStop {
        if matches!(self.goal, Goal::Deliver(..)) { AfterStop::Finish } else { AfterStop::Hurry }
    }

    fn stage(&self) -> &'static str {
        if matches!(self.goal, Goal::Survey(..) | Goal::Prove(..)) {
            "finding fronts"
        } else {
            "solving"
        }
    }

    fn with_atoms(&self, atoms: Atoms) -> Self {
        Self::new(atoms, self.rules, self.method, Some(self.node_limit), self.goal)
    }

    fn prepare(&self, _: usize, watch: &Watch<'_>) {
        self.gram(watch);
    }

    fn solve(
        &self,
        mut batch: Batch<'_>,
        Workspace { storage, tools, tree, columns }: &mut Workspace,
    ) -> &'static str {
        let (gram, watch) = (self.gram(batch.watch), batch.watch);
        batch.solution.x.values_mut().fill(0.0);
        batch.solution.error.copy_from_slice(batch.products.energy());
        columns.clear();
        // Atoms that are always allowed may fit far worse alone than any one other atom does.
        let is_apart =
            self.rules.is_summed && self.rules.slack.is_none() && self.rules.lowest_level() == 0;
        for column in 0..batch.tile.shape().1 {
            let index = batch.index(column);
            let purpose = match self.goal {
                Goal::Solve(0) => Purpose::LevelZero,
                Goal::Deliver(_, levels) if levels[index] == 0 && is_apart => Purpose::LevelZero,
                Goal::Deliver(..) => Purpose::Refit,
                _ => Purpose::Search,
            };
            let bare = (is_apart && matches!(self.goal, Goal::Survey(..))).then(|| {
                let (problem, gauge) = Problem::new(
                    (&self.atoms, self.rules),
                    gram,
                    (&batch, column),
                    Purpose::LevelZero,
                    storage,
                );
                let tools = Tools::for_problem(tools, &problem);
                self.find(&problem, (tools, tree), (0, 0), true, watch);
                gauge.norm(tools.best.error(0))
            });
            let (problem, gauge) =
                Problem::new((&self.atoms, self.rules), gram, (&batch, column), purpose, storage);
            let tools = Tools::for_problem(tools, &problem);
            let (level, (nodes, status)) = match self.goal {
                Goal::Solve(k) => (k, self.find(&problem, (tools, tree), (k, k), true, watch)),
                Goal::Survey(fronts, k, is_proved) => {
                    let (nodes, status) =
                        self.find(&problem, (tools, tree), (0, k), is_proved, watch);
                    *pass::lock(&fronts[index]) =
                        Known { best: Some(tools.best.clone()), gauge, bare, nodes, status };
                    continue;
                }
                Goal::Prove(fronts, ceilings) => {
                    let known = &mut *pass::lock(&fronts[index]);
                    let Some((ceilings, best)) =
                        known.norms().map(|norms| ceilings(&norms)).zip(known.best.as_mut())
                    else {
                        continue;
                    };
                    let open =
                        best.ask(|level| gauge.to_problem((ceilings[level] / gauge.unit).powi(2)));
                    if let Some(levels) = open.filter(|_| !known.status.is_early()) {
                        std::mem::swap(&mut tools.best, best);
                        tools.reset(&problem, true);
                        tools.relax(&problem);
                        let (nodes, stopped) = self.search(&problem, (tools, tree), levels, watch);
                        std::mem::swap(&mut tools.best, best);
                        (known.nodes, known.status) =
                            (known.nodes + nodes, stopped.unwrap_or_default());
                    }
                    continue;
                }
                Goal::Deliver(fronts, levels) => {
                    let (known, level) = (pass::lock(&fronts[index]), usize::from(levels[index]));
                    if purpose == Purpose::LevelZero {
                        (level, self.find(&problem, (tools, tree), (0, 0), true, watch))
                    } else if let Some(best) = &known.best {
                        tools.best.clone_from(best);
                        // A front that was only guessed has not been told of the stop.
                        let stopped = watch
                            .poll()
                            .filter(|_| self.method.is_exact() && !best.is_closed(level));
                        (level, (known.nodes, known.status.max(stopped.unwrap_or_default())))
                    } else {
                        self.settle_for_feasible(&problem, tools, level);
                        (level, (0, watch.poll().unwrap_or(Status::Cancelled)))
                    }
                }
            };
            (batch.solution.nodes[column], batch.solution.status[column]) = (nodes, status);
            Self::deliver(&problem, tools, (level, gauge), &mut batch, column);
            columns.push(column);
        }
        batch.solution.measure(&self.atoms, batch.tile, columns);
        if self.method == Method::Exact { Method::Arborescent.name() } else { self.method.name() }
    }
}
