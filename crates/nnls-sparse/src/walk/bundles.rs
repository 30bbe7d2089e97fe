//! The columns of a batch on their way through a plan.

use std::sync::atomic::Ordering::Relaxed;

use nnls_core::batch::{Batch, TRUSTED_SHARE};
use nnls_core::kernel::{Isa, Kernel, LANES, Panel, dispatch, padded, residual_energy};

use super::lanes::{BEST, LIMIT, Lanes, Layout, NOISE, STEP, V};
use super::plan::Plan;
use super::{Goal, Walk};
use crate::basis::ROUNDING;

#[derive(Default)]
pub(super) struct Bundles {
    layout: Layout,
    columns: usize,
    highest: usize,
    /// One column per bundle, made of the rows that `layout` names.
    rows: Panel,
    /// The squared distance of each column from the span of all atoms.
    outside: Vec<f64>,
    /// The atoms of the last node followed.
    path: Vec<usize>,
    resumed: Vec<usize>,
    near: Vec<usize>,
}

impl Bundles {
    /// Starts every column at the empty support.
    pub fn begin(&mut self, walk: &Walk<'_>, batch: &Batch<'_>) {
        let is_survey = matches!(walk.goal, Goal::Survey(..));
        let (rank, atoms, size) = (walk.r.nrows(), walk.rules.len(), walk.size());
        let kept = if is_survey { walk.k } else { atoms };
        self.layout =
            Layout { rank, kept, size, is_survey, total: batch.total(), slack: walk.rules.slack };
        self.columns = batch.tile.shape().1;
        self.rows.reshape(STEP * self.layout.level(size + 1), self.columns.div_ceil(STEP));
        self.outside.resize(padded(self.columns), 0.0);
        self.path.resize(size, 0);
        self.highest = match walk.goal {
            Goal::Deliver(levels, _) => (0..self.columns)
                .map(|column| levels[batch.index(column)])
                .max()
                .unwrap_or(0)
                .into(),
            _ => walk.k,
        };
        self.near.clear();
        dispatch(Begin { bundles: self, walk, batch });
        if is_survey && !self.near.is_empty() {
            residual_energy(
                &walk.q,
                batch.tile,
                batch.products.table(),
                &self.near,
                &mut self.outside,
            );
        }
    }

    /// The highest level that some column wants.
    pub fn highest_level(&self) -> usize {
        self.highest
    }

    /// Tries the supports of `plan`, which continues the one before.
    pub fn follow(&mut self, plan: &Plan) {
        dispatch(Follow { bundles: self, plan });
    }

    /// Writes the best coefficients and their errors, or the fronts.
    pub fn finish(&mut self, walk: &Walk<'_>, batch: &mut Batch<'_>) {
        self.near.clear();
        dispatch(Finish { bundles: self, walk, batch });
        batch.solution.measure(&walk.atoms, batch.tile, &self.near);
    }
}

struct Begin<'a, 'b> {
    bundles: &'a mut Bundles,
    walk: &'a Walk<'b>,
    batch: &'a Batch<'b>,
}

impl Kernel for Begin<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Bundles { layout, columns, rows, outside, near, .. } = self.bundles;
        let (products, zero) = (self.batch.products, isa.splat(0.0));
        for first in (0..rows.ncols() * STEP).step_by(S::WIDTH) {
            let (rows, at) = (rows.col_mut(first / STEP).as_chunks_mut::<STEP>().0, first % STEP);
            let exists = first < padded(*columns);
            let mut energy = zero;
            for i in 0..layout.rank {
                let value = if exists { isa.load(products.of_atom(i), first) } else { zero };
                value.store(&mut rows[layout.level(0) + 1 + i], at);
                energy = energy.add_product(value, value);
            }
            let total = if exists { isa.load(products.energy(), first) } else { zero };
            let empty =
                if self.walk.rules.is_summed { isa.splat(f64::INFINITY) } else { energy.sqrt() };
            energy.store(&mut rows[layout.level(0)], at);
            (total.sqrt() * isa.splat(ROUNDING)).store(&mut rows[NOISE], at);
            isa.splat(self.walk.k as f64).store(&mut rows[LIMIT], at);
            empty.store(&mut rows[BEST], at);
            for row in &mut rows[BEST + 1..][..layout.kept] {
                (if layout.is_survey { empty } else { zero }).store(row, at);
            }
            if exists {
                (total - energy).store(outside, first);
                if layout.is_survey && (total - energy).lt(isa.splat(TRUSTED_SHARE) * total).any() {
                    near.extend(first..(*columns).min(first + S::WIDTH));
                }
            }
        }
        if let Goal::Deliver(levels, _) = self.walk.goal {
            for column in 0..*columns {
                rows.col_mut(column / STEP)[LIMIT * STEP + column % STEP] =
                    levels[self.batch.index(column)].into();
            }
        }
    }
}

struct Follow<'a> {
    bundles: &'a mut Bundles,
    plan: &'a Plan,
}

impl Kernel for Follow<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Bundles { layout, columns, highest, rows, path, resumed, .. } = self.bundles;
        resumed.clone_from(path);
        for first in (0..*columns).step_by(V * S::WIDTH) {
            let rows = rows.col_mut(first / STEP).as_chunks_mut::<STEP>().0;
            let lanes = Lanes { isa, at: first % STEP / (V * S::WIDTH) * (V * S::WIDTH) };
            let mut values = &self.plan.values[..];
            path.copy_from_slice(resumed);
            for &node in &self.plan.nodes {
                let own;
                (own, values) = values.split_at(node.length(layout.rank));
                path[node.depth] = node.atom;
                if node.level <= *highest {
                    lanes.visit(*layout, rows, node, own, &path[..=node.depth]);
                }
            }
        }
    }
}

struct Finish<'a, 'b, 'c> {
    bundles: &'a mut Bundles,
    walk: &'a Walk<'c>,
    batch: &'a mut Batch<'b>,
}

impl Kernel for Finish<'_, '_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { bundles: Bundles { layout, columns, rows, outside, near, .. }, walk, batch } =
            self;
        let (unit, mut norms) = (isa.splat(batch.unit()), [0.0; LANES]);
        for first in (0..*columns).step_by(S::WIDTH) {
            let (rows, at) = (rows.col(first / STEP).as_chunks::<STEP>().0, first % STEP);
            let (outside, lanes) =
                (isa.load(outside, first), first..(*columns).min(first + S::WIDTH));
            let mut mass = isa.load(&rows[NOISE], at) * isa.splat(ROUNDING.recip());
            for atom in 0..walk.atoms.shape().1 {
                let x = if layout.is_survey {
                    isa.splat(0.0)
                } else {
                    isa.load(&rows[BEST + 1 + atom], at)
                };
                x.store(batch.solution.x.col_mut(atom), first);
                mass = mass + x;
            }
            if let Goal::Survey(fronts, _) = walk.goal {
                for level in 0..=walk.k {
                    let best = isa.load(&rows[BEST + level], at);
                    (outside.add_product(best, best).sqrt() * unit).store(&mut norms, 0);
                    for (column, norm) in lanes.clone().zip(norms) {
                        fronts[batch.index(column) * (walk.k + 1) + level]
                            .store(norm.to_bits(), Relaxed);
                    }
                }
                isa.load(batch.products.energy(), first).store(&mut batch.solution.error, first);
                continue;
            }
            let best = isa.load(&rows[BEST], at);
            let error = outside.add_product(best, best);
            error.store(&mut batch.solution.error, first);
            if error.lt(isa.splat(TRUSTED_SHARE) * mass * mass).any() {
                near.extend(lanes);
            }
        }
    }
}
