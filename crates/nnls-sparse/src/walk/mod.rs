//! The shared walk: every support of at most k atoms, depth first, once for all columns.
//!
//! The dictionary is factored as `Q R`, and the walk fits `Qᵀb` by columns of `R`. Each support
//! adds one orthonormal vector to its parent's, so nothing squares the condition number.

mod lanes;
mod plan;

use std::sync::OnceLock;

use nnls_core::Watch;
use nnls_core::batch::{Atoms, Batch, Solver};
use nnls_core::kernel::{Isa, Kernel, Panel, dispatch, vector};

use self::lanes::Search;
use self::plan::{Plan, Planner};

/// A plan of up to this many values is made once and kept; a longer one is remade for each tile.
const KEPT_PLAN: usize = 1 << 20;
/// A piece of a longer plan, which fits a core's second-level cache.
const PIECE: usize = 1 << 15;
/// The rounding error of a projection, relative to what is projected.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// The number of nonempty supports of at most `k` atoms.
pub(crate) fn supports(atoms: usize, k: usize) -> f64 {
    let counts = (1..=k.min(atoms)).scan(1.0, |count, size| {
        *count *= (atoms + 1 - size) as f64 / size as f64;
        Some(*count)
    });
    counts.sum()
}

pub(crate) struct Walk {
    atoms: Atoms,
    asked: usize,
    /// No more than the rank: some optimum has independent atoms.
    k: usize,
    q: Panel,
    r: Panel,
    plan: OnceLock<Plan>,
}

#[derive(Default)]
pub(crate) struct Workspace {
    search: Search,
    piece: Plan,
}

impl Walk {
    pub fn new(atoms: Atoms, k: usize) -> Self {
        let (q, r) = dispatch(Factor(atoms.panel()));
        Self { atoms, asked: k, k: k.min(q.ncols()), q, r, plan: OnceLock::new() }
    }

    fn kept_plan(&self) -> Option<&Plan> {
        let length =
            supports(self.r.ncols(), self.k) * Plan::node_length(self.r.nrows(), self.k) as f64;
        (length <= KEPT_PLAN as f64).then(|| {
            self.plan.get_or_init(|| {
                let mut plan = Plan::default();
                Planner::new(&self.r, self.k).fill(&mut plan, usize::MAX);
                plan
            })
        })
    }
}

impl Solver for Walk {
    type Workspace = Workspace;
    const STEP: usize = lanes::STEP;

    fn atoms(&self) -> &Atoms {
        &self.atoms
    }

    fn basis(&self) -> &Panel {
        &self.q
    }

    fn work(&self) -> usize {
        let (rows, rank) = (self.q.nrows(), self.q.ncols());
        rank * rows + supports(self.r.ncols(), self.k) as usize * (rank + 2 * self.k + 8)
    }

    fn with_atoms(&self, atoms: Atoms) -> Self {
        Self::new(atoms, self.asked)
    }

    fn prepare(&self, _: usize, _: &Watch<'_>) {
        self.kept_plan();
    }

    fn solve(
        &self,
        mut batch: Batch<'_>,
        Workspace { search, piece }: &mut Workspace,
    ) -> &'static str {
        search.begin(&batch, self.r.nrows(), self.r.ncols(), self.k);
        let stopped = if let Some(plan) = self.kept_plan() {
            search.follow(plan, batch.watch)
        } else {
            let mut planner = Planner::new(&self.r, self.k);
            let mut pieces = std::iter::from_fn(|| {
                planner.fill(piece, PIECE).then(|| search.follow(piece, batch.watch))
            });
            pieces.find_map(|stopped| stopped)
        };
        if let Some(status) = stopped {
            batch.solution.status.fill(status);
        }
        search.finish(&self.atoms, &mut batch);
        "shared_walk"
    }
}

/// `Q` and `R` by Gram-Schmidt. An atom that depends on those before it adds no column to `Q`.
struct Factor<'a>(&'a Panel);

impl Kernel for Factor<'_> {
    type Output = (Panel, Panel);

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> Self::Output {
        let (rows, count, stride) = (self.0.nrows(), self.0.ncols(), self.0.stride());
        let most = rows.min(count);
        let (mut q, mut r) = (Panel::zeros(rows, most + 1), Panel::zeros(most, count));
        let (mut rank, mut scratch) = (0, vec![0.0; most]);
        for atom in 0..count {
            let (basis, rest) = q.values_mut().split_at_mut(rank * stride);
            let next = &mut rest[..stride];
            next.copy_from_slice(self.0.col(atom));
            vector::project_off(isa, basis, next, &mut r.col_mut(atom)[..rank], &mut scratch);
            let distance = vector::dot(isa, next, next).sqrt();
            if distance > f64::EPSILON && rank < most {
                vector::scale(isa, next, distance.recip());
                r.col_mut(atom)[rank] = distance;
                rank += 1;
            }
        }
        (
            Panel::from_view(q.as_ref().subcols(0, rank)),
            Panel::from_view(r.as_ref().subrows(0, rank)),
        )
    }
}
