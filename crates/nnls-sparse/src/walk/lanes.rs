//! What differs between columns: residuals and coefficients along the walk, one column per lane.

use nnls_core::batch::{Atoms, Batch, TRUSTED_SHARE};
use nnls_core::kernel::{Isa, Kernel, Panel, Vector, dispatch, padded};
use nnls_core::{Status, Watch};

use super::ROUNDING;
use super::plan::{Node, Plan};

/// Columns that walk together, as one bundle.
pub(super) const STEP: usize = 32;
/// Independent vectors in flight, which hides the latency of each one's sums.
const V: usize = 4;

/// One value for each column of a bundle.
type Row = [f64; STEP];

#[derive(Default)]
pub(super) struct Search {
    layout: Layout,
    /// One column per bundle, made of the rows that `layout` names.
    bundles: Panel,
    /// The atoms of the last node followed.
    path: Vec<usize>,
    resumed: Vec<usize>,
    near: Vec<usize>,
}

/// A bundle's rows: `|b|` times the rounding error; the best residual norm; its coefficients; `qᵀb`
/// for each depth; then for each depth the squared residual, the residual and the coefficients.
#[derive(Clone, Copy, Default)]
struct Layout {
    rank: usize,
    atoms: usize,
    k: usize,
    columns: usize,
}

const NOISE: usize = 0;
const BEST: usize = 1;
const BEST_X: usize = 2;

impl Layout {
    #[inline(always)]
    fn level(self, depth: usize) -> usize {
        BEST_X + self.atoms + self.k + depth * (1 + self.rank + self.k)
    }
}

impl Search {
    /// Starts every column at the empty support.
    pub fn begin(&mut self, batch: &Batch<'_>, rank: usize, atoms: usize, k: usize) {
        let columns = batch.tile.shape().1;
        self.layout = Layout { rank, atoms, k, columns };
        self.bundles.reshape(STEP * self.layout.level(k + 1), columns.div_ceil(STEP));
        self.path.resize(k, 0);
        dispatch(Begin { search: self, batch });
    }

    /// Tries the supports of `plan`, which continues the one before. Says why it stopped, if it did.
    pub fn follow(&mut self, plan: &Plan, watch: &Watch<'_>) -> Option<Status> {
        dispatch(Follow { search: self, plan, watch })
    }

    /// Writes the best coefficients and their errors.
    pub fn finish(&mut self, atoms: &Atoms, batch: &mut Batch<'_>) {
        self.near.clear();
        dispatch(Finish { search: self, batch });
        batch.solution.measure(atoms, batch.tile, &self.near);
    }
}

struct Begin<'a, 'b> {
    search: &'a mut Search,
    batch: &'a Batch<'b>,
}

impl Kernel for Begin<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let (layout, products, zero) = (self.search.layout, self.batch.products, isa.splat(0.0));
        for first in (0..self.search.bundles.ncols() * STEP).step_by(S::WIDTH) {
            let (rows, at) =
                (self.search.bundles.col_mut(first / STEP).as_chunks_mut::<STEP>().0, first % STEP);
            let exists = first < padded(layout.columns);
            let mut energy = zero;
            for i in 0..layout.rank {
                let value = if exists { isa.load(products.of_atom(i), first) } else { zero };
                value.store(&mut rows[layout.level(0) + 1 + i], at);
                energy = energy.add_product(value, value);
            }
            let total = if exists { isa.load(products.energy(), first) } else { zero };
            energy.store(&mut rows[layout.level(0)], at);
            energy.sqrt().store(&mut rows[BEST], at);
            (total.sqrt() * isa.splat(ROUNDING)).store(&mut rows[NOISE], at);
            for atom in 0..layout.atoms {
                zero.store(&mut rows[BEST_X + atom], at);
            }
        }
    }
}

struct Follow<'a, 'b> {
    search: &'a mut Search,
    plan: &'a Plan,
    watch: &'a Watch<'b>,
}

impl Kernel for Follow<'_, '_> {
    type Output = Option<Status>;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> Self::Output {
        /// Shorter plans take less time than a look at the clock would add.
        const POLLED: usize = 100;
        let Search { layout, bundles, path, resumed, .. } = self.search;
        resumed.clone_from(path);
        for first in (0..layout.columns).step_by(V * S::WIDTH) {
            let rows = bundles.col_mut(first / STEP).as_chunks_mut::<STEP>().0;
            let lanes = Lanes { isa, at: first % STEP / (V * S::WIDTH) * (V * S::WIDTH) };
            let mut values = &self.plan.values[..];
            path.copy_from_slice(resumed);
            for &node in &self.plan.nodes {
                let own;
                (own, values) = values.split_at(node.length(layout.rank));
                path[node.depth] = node.atom;
                lanes.visit(*layout, rows, node, own, &path[..=node.depth]);
            }
            if self.plan.nodes.len() > POLLED
                && let Some(status) = self.watch.poll()
            {
                return Some(status);
            }
        }
        None
    }
}

/// [`V`] vectors of a bundle, from lane `at` on.
#[derive(Clone, Copy)]
struct Lanes<S> {
    isa: S,
    at: usize,
}

impl<S: Isa> Lanes<S> {
    #[inline(always)]
    fn get(self, row: &Row, v: usize) -> Vector<S> {
        self.isa.load(row, self.at + v * S::WIDTH)
    }

    #[inline(always)]
    fn set(self, row: &mut Row, v: usize, value: Vector<S>) {
        value.store(row, self.at + v * S::WIDTH);
    }

    #[inline(always)]
    fn back_substitute(self, triangle: &[f64], alongs: &[Row], x: &mut [Row]) {
        let isa = self.isa;
        for i in (0..alongs.len()).rev() {
            for v in 0..V {
                let mut sum = self.get(&alongs[i], v);
                for j in i + 1..alongs.len() {
                    sum = sum
                        .sub_product(isa.splat(triangle[j * (j + 1) / 2 + i]), self.get(&x[j], v));
                }
                self.set(&mut x[i], v, sum / isa.splat(triangle[i * (i + 1) / 2 + i]));
            }
        }
    }

    #[inline(always)]
    fn visit(
        self,
        layout: Layout,
        rows: &mut [Row],
        node: Node,
        values: &[f64],
        support: &[usize],
    ) {
        let (isa, zero, depth) = (self.isa, self.isa.splat(0.0), node.depth);
        let (q, rest) = values.split_at(layout.rank);
        let (direction, rest) = rest.split_at(depth + 1);
        let (distances, triangle) = rest.split_at(depth + 1);
        let (head, levels) = rows.split_at_mut(layout.level(depth));
        let (parent, child) = levels.split_at_mut(1 + layout.rank + layout.k);
        let (parent_residual, parent_x) = parent[1..].split_at(layout.rank);
        let (child_error, child) = child.split_at_mut(1);
        let (residual, x) = child.split_at_mut(layout.rank);

        let mut along = [zero; V];
        for (&q, row) in q.iter().zip(parent_residual) {
            for v in 0..V {
                along[v] = along[v].add_product(isa.splat(q), self.get(row, v));
            }
        }
        let alongs = &mut head[BEST_X + layout.atoms..][..=depth];
        for v in 0..V {
            self.set(&mut alongs[depth], v, along[v]);
            self.set(&mut x[depth], v, along[v] * isa.splat(direction[depth]));
        }
        if node.is_fragile {
            self.back_substitute(triangle, alongs, x);
        }
        // A coefficient counts as positive if the fit would lose more than rounding without it.
        let mut least = along;
        for i in 0..depth {
            for v in 0..V {
                let value = if node.is_fragile {
                    self.get(&x[i], v)
                } else {
                    self.get(&parent_x[i], v).add_product(along[v], isa.splat(direction[i]))
                };
                least[v] = least[v].min(value * isa.splat(distances[i]));
                self.set(&mut x[i], v, value);
            }
        }
        let mut promising = zero.lt(zero);
        let mut positive = [promising; V];
        for v in 0..V {
            let best = self.get(&head[BEST], v);
            let at_least = (self.get(&parent[0], v) * isa.splat(1.0 - 8.0 * ROUNDING))
                .sub_product(along[v], along[v]);
            positive[v] = self.get(&head[NOISE], v).lt(least[v]);
            promising = promising | positive[v] & at_least.lt(best * best);
        }
        let promising = promising.any();
        if !(promising || node.has_children) {
            return;
        }

        let mut error = [zero; V];
        for ((&q, from), to) in q.iter().zip(parent_residual).zip(residual) {
            for v in 0..V {
                let value = self.get(from, v).sub_product(isa.splat(q), along[v]);
                error[v] = error[v].add_product(value, value);
                self.set(to, v, value);
            }
        }
        for v in 0..V {
            self.set(&mut child_error[0], v, error[v]);
        }
        if !promising {
            return;
        }

        // Huge coefficients that cancel are charged for the rounding error that they bring.
        let mut norm = [zero; V];
        let mut better = positive;
        for v in 0..V {
            norm[v] = error[v].sqrt();
        }
        for row in &x[..=depth] {
            for v in 0..V {
                norm[v] = norm[v].add_product(isa.splat(f64::EPSILON), self.get(row, v));
            }
        }
        for v in 0..V {
            let best = self.get(&head[BEST], v);
            better[v] = positive[v] & (norm[v] + self.get(&head[NOISE], v)).lt(best);
            self.set(&mut head[BEST], v, better[v].select(norm[v], best));
        }
        for row in &mut head[BEST_X..][..layout.atoms] {
            for v in 0..V {
                self.set(row, v, better[v].select(zero, self.get(row, v)));
            }
        }
        for (&atom, from) in support.iter().zip(&*x) {
            let row = &mut head[BEST_X + atom];
            for v in 0..V {
                self.set(row, v, better[v].select(self.get(from, v), self.get(row, v)));
            }
        }
    }
}

struct Finish<'a, 'b> {
    search: &'a mut Search,
    batch: &'a mut Batch<'b>,
}

impl Kernel for Finish<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Search { layout, bundles, near, .. } = self.search;
        let solution = &mut *self.batch.solution;
        for first in (0..layout.columns).step_by(S::WIDTH) {
            let (rows, at) = (bundles.col(first / STEP).as_chunks::<STEP>().0, first % STEP);
            let mut mass = isa.load(&rows[NOISE], at) * isa.splat(ROUNDING.recip());
            for atom in 0..layout.atoms {
                let x = isa.load(&rows[BEST_X + atom], at);
                x.store(solution.x.col_mut(atom), first);
                mass = mass + x;
            }
            let outside = isa.load(self.batch.products.energy(), first)
                - isa.load(&rows[layout.level(0)], at);
            let best = isa.load(&rows[BEST], at);
            let error = outside.add_product(best, best);
            error.store(&mut solution.error, first);
            if error.lt(isa.splat(TRUSTED_SHARE) * mass * mass).any() {
                near.extend(first..layout.columns.min(first + S::WIDTH));
            }
        }
    }
}
