//! What differs between columns: residuals and coefficients along the walk, one column per lane.

use nnls_core::kernel::{Isa, Mask, Vector};

use super::plan::Node;
use crate::basis::ROUNDING;

/// Columns that walk together, as one bundle.
pub(super) const STEP: usize = 32;
/// Independent vectors in flight, which hides the latency of each one's sums.
pub(super) const V: usize = 4;

/// One value for each column of a bundle.
type Row = [f64; STEP];

/// A bundle's rows: `|b|` times the rounding error; the highest level allowed; the best residual
/// norm; the `kept` rows; `qᵀb` for each depth; then for each depth the squared residual, the
/// residual and the coefficients.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    pub rank: usize,
    /// The best coefficients, or in a survey the best residual norms of the levels from 1 on.
    pub kept: usize,
    /// The most atoms in a support.
    pub size: usize,
    pub is_survey: bool,
    /// The sum to be shared out, if that is constrained.
    pub total: f64,
    pub slack: Option<usize>,
}

pub(super) const NOISE: usize = 0;
pub(super) const LIMIT: usize = 1;
pub(super) const BEST: usize = 2;

impl Layout {
    #[inline(always)]
    pub fn level(self, depth: usize) -> usize {
        BEST + 1 + self.kept + self.size + depth * (1 + self.rank + self.size)
    }
}

/// [`V`] vectors of a bundle, from lane `at` on.
#[derive(Clone, Copy)]
pub(super) struct Lanes<S> {
    pub isa: S,
    pub at: usize,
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

    /// Fits the node's `support` from its parent's fit, and keeps it where it is the best.
    #[inline(always)]
    pub fn visit(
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
        let (parent, child) = levels.split_at_mut(1 + layout.rank + layout.size);
        let (parent_residual, parent_x) = parent[1..].split_at(layout.rank);
        let (child_error, child) = child.split_at_mut(1);
        let (residual, x) = child.split_at_mut(layout.rank);

        let mut along = [zero; V];
        if let Some(share) = node.anchor_share {
            along = [isa.splat((layout.total / share).min(1e140)); V];
        } else {
            for (&q, row) in q.iter().zip(parent_residual) {
                for v in 0..V {
                    along[v] = along[v].add_product(isa.splat(q), self.get(row, v));
                }
            }
        }
        let alongs = &mut head[BEST + 1 + layout.kept..][..=depth];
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
        let slot = if layout.is_survey { BEST + node.level } else { BEST };
        let mut promising = zero.lt(zero);
        let mut allowed = [promising; V];
        for v in 0..V {
            let best = self.get(&head[slot], v);
            let shrunk = self.get(&parent[0], v) * isa.splat(1.0 - 8.0 * ROUNDING);
            allowed[v] = isa.splat(node.level as f64).le(self.get(&head[LIMIT], v));
            if node.anchor_share.is_none() {
                allowed[v] = allowed[v] & self.get(&head[NOISE], v).lt(least[v]);
            }
            promising =
                promising | allowed[v] & shrunk.sub_product(along[v], along[v]).lt(best * best);
        }
        let promising = promising.any() || node.anchor_share.is_some();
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
        if promising {
            self.keep(layout, &mut head[..=BEST + layout.kept], slot, (support, x), error, allowed);
        }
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

    /// Records a fit in the `allowed` lanes where it beats the row `slot` by more than rounding.
    #[inline(always)]
    fn keep(
        self,
        layout: Layout,
        head: &mut [Row],
        slot: usize,
        (support, x): (&[usize], &[Row]),
        mut norm: [Vector<S>; V],
        mut allowed: [Mask<S>; V],
    ) {
        let isa = self.isa;
        for v in 0..V {
            norm[v] = norm[v].sqrt();
        }
        // Huge coefficients that cancel are charged for the rounding error that they bring.
        for row in &x[usize::from(layout.slack == Some(support[0]))..support.len()] {
            for v in 0..V {
                norm[v] = norm[v].add_product(isa.splat(f64::EPSILON), self.get(row, v));
            }
        }
        for v in 0..V {
            let best = self.get(&head[slot], v);
            allowed[v] = allowed[v] & (norm[v] + self.get(&head[NOISE], v)).lt(best);
            norm[v] = allowed[v].select(norm[v], best);
            self.set(&mut head[slot], v, norm[v]);
        }
        for row in &mut head[slot + 1..] {
            for v in 0..V {
                let old = self.get(row, v);
                self.set(
                    row,
                    v,
                    if layout.is_survey {
                        old.min(norm[v])
                    } else {
                        allowed[v].select(isa.splat(0.0), old)
                    },
                );
            }
        }
        if !layout.is_survey {
            for (&atom, from) in support.iter().zip(x) {
                let row = &mut head[BEST + 1 + atom];
                for v in 0..V {
                    self.set(row, v, allowed[v].select(self.get(from, v), self.get(row, v)));
                }
            }
        }
    }
}
