//! The shared walk: every support of at most k atoms, depth first, once for all columns.
//!
//! The dictionary is factored as `Q R`, and the walk fits `Qᵀb` by columns of `R`. Each support
//! adds one orthonormal vector to its parent's, so nothing squares the condition number.

mod bundles;
mod lanes;
mod plan;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use nnls_core::batch::{AfterStop, Atoms, Batch, Solver};
use nnls_core::kernel::{Isa, Kernel, Panel, dispatch, vector};
use nnls_core::{Status, Watch};

use self::bundles::Bundles;
use self::plan::{Plan, Planner};
use crate::rules::Rules;

/// A plan of up to this many values is made once and kept; a longer one is remade for each tile.
const KEPT_PLAN: f64 = (1 << 20) as f64;
/// A piece of a longer plan, which fits a core's second-level cache.
const PIECE: usize = 1 << 15;

/// What a pass of the walk is for.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    /// The best coefficients at the highest level.
    Solve,
    /// The best coefficients at each column's own level. If the survey was stopped, with its status
    /// and the most nodes that it followed.
    Deliver(&'a [u16], Option<(Status, u64)>),
    /// The bits of each column's residual norm at every level, and the most nodes followed.
    Survey(&'a [AtomicU64], &'a AtomicU64),
}

pub(crate) struct Walk<'a> {
    atoms: Atoms,
    rules: &'a Rules,
    goal: Goal<'a>,
    k: usize,
    q: Panel,
    r: Panel,
    plan: OnceLock<Plan>,
}

#[derive(Default)]
pub(crate) struct Workspace {
    bundles: Bundles,
    piece: Plan,
}

impl<'a> Walk<'a> {
    pub fn new(atoms: Atoms, rules: &'a Rules, k: usize, goal: Goal<'a>) -> Self {
        let (q, r) = dispatch(Factor { atoms: atoms.panel(), columns: rules.len() });
        Self { atoms, rules, goal, k, q, r, plan: OnceLock::new() }
    }

    /// About how many nanoseconds a column takes, when this many share the plan.
    pub fn cost(rules: &Rules, rows: usize, k: usize, sharing: usize) -> f64 {
        let (supports, rank) = (rules.supports(k), rows.min(rules.len()));
        let sharing = if is_kept(supports, rank, k) { sharing } else { sharing.min(256) };
        supports
            * ((rank + 2 * k + 8) as f64 / 35.0
                + (100 + rank * k / 4) as f64 / sharing.max(1) as f64)
    }

    /// The most atoms in a support.
    fn size(&self) -> usize {
        (self.k + self.rules.always().count())
            .min(self.q.ncols() + usize::from(self.rules.is_summed))
    }

    fn planner(&self, k: usize) -> Planner<'_> {
        Planner::new(&self.r, self.atoms.shares(), self.rules, (k, self.size()))
    }

    fn kept_plan(&self) -> Option<&Plan> {
        let make = || {
            let mut plan = Plan::default();
            self.planner(self.k).fill(&mut plan, usize::MAX);
            plan
        };
        let fits = || is_kept(self.rules.supports(self.k), self.r.nrows(), self.size());
        self.plan.get().or_else(|| fits().then(|| self.plan.get_or_init(make)))
    }
}

fn is_kept(supports: f64, rank: usize, size: usize) -> bool {
    supports * (rank + 2 * size + size * (size + 1) / 2 + 6) as f64 <= KEPT_PLAN
}

impl Solver for Walk<'_> {
    type Workspace = Workspace;
    const STEP: usize = lanes::STEP;

    fn atoms(&self) -> &Atoms {
        &self.atoms
    }

    fn basis(&self, _: usize) -> Option<&Panel> {
        Some(&self.q)
    }

    fn work(&self) -> usize {
        let (rows, rank) = (self.q.nrows(), self.q.ncols());
        rank * rows + self.rules.supports(self.k) as usize * (rank + 2 * self.k + 8)
    }

    fn after_stop(&self) -> AfterStop {
        if matches!(self.goal, Goal::Deliver(..)) { AfterStop::Finish } else { AfterStop::Hurry }
    }

    fn stage(&self) -> &'static str {
        if matches!(self.goal, Goal::Survey(..)) { "finding fronts" } else { "solving" }
    }

    fn with_atoms(&self, atoms: Atoms) -> Self {
        Self::new(atoms, self.rules, self.k, self.goal)
    }

    fn prepare(&self, _: usize, _: &Watch<'_>) {
        self.kept_plan();
    }

    fn solve(
        &self,
        mut batch: Batch<'_>,
        Workspace { bundles, piece }: &mut Workspace,
    ) -> &'static str {
        bundles.begin(self, &batch);
        let (highest, mut stopped, mut nodes) = (bundles.highest_level(), None, 0);
        if let Some(plan) = self.kept_plan() {
            bundles.follow(plan);
            nodes = plan.nodes.len() as u64;
        } else {
            let mut planner = self.planner(highest);
            while stopped.is_none() && planner.fill(piece, PIECE) {
                bundles.follow(piece);
                nodes += piece.nodes.len() as u64;
                stopped = match self.goal {
                    Goal::Deliver(_, survey) => {
                        survey.filter(|survey| nodes >= survey.1).map(|survey| survey.0)
                    }
                    _ => batch.watch.poll(),
                };
            }
        }
        match self.goal {
            Goal::Deliver(_, Some((status, _))) => stopped = Some(status),
            Goal::Survey(_, most) if nodes > most.load(Relaxed) => {
                most.fetch_max(nodes, Relaxed);
            }
            _ => {}
        }
        stopped.into_iter().for_each(|status| batch.solution.status.fill(status));
        batch.solution.nodes.fill(nodes);
        bundles.finish(self, &mut batch);
        "walk"
    }
}

/// `Q` and `R` by Gram-Schmidt. An atom that depends on those before it adds no column to `Q`.
struct Factor<'a> {
    atoms: &'a Panel,
    /// The columns of `R`; those past the atoms are zero.
    columns: usize,
}

impl Kernel for Factor<'_> {
    type Output = (Panel, Panel);

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> Self::Output {
        let (rows, count, stride) = (self.atoms.nrows(), self.atoms.ncols(), self.atoms.stride());
        let most = rows.min(count);
        let (mut q, mut r) = (Panel::zeros(rows, most + 1), Panel::zeros(most, self.columns));
        let (mut rank, mut scratch) = (0, vec![0.0; most]);
        for atom in 0..count {
            let (basis, rest) = q.values_mut().split_at_mut(rank * stride);
            let next = &mut rest[..stride];
            next.copy_from_slice(self.atoms.col(atom));
            vector::project_off(isa, basis, next, &mut r.col_mut(atom)[..rank], &mut scratch);
            let distance = vector::dot(isa, next, next).sqrt();
            if distance > f64::EPSILON && rank < most {
                vector::scale(isa, next, distance.recip());
                r.col_mut(atom)[rank] = distance;
                rank += 1;
            }
        }
        // A dictionary of zeros keeps one zero vector, so that no panel is empty.
        let rank = rank.max(1);
        (
            Panel::from_view(q.as_ref().subcols(0, rank)),
            Panel::from_view(r.as_ref().subrows(0, rank)),
        )
    }
}
