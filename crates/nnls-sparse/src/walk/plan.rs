//! What the columns share: the supports in depth-first order, each with its step from its parent.

use nnls_core::kernel::{Isa, Kernel, Panel, dispatch, vector};

use crate::basis::Basis;
use crate::rules::Rules;

/// Beyond this entry of the inverse Gram matrix, coefficients that are updated from the parent's
/// could leave a residual of over `1e-13 |b|`.
const FRAGILE: f64 = 1e6;

/// Consecutive supports. Those with dependent atoms are left out, with all that contain them.
#[derive(Debug, Default)]
pub(super) struct Plan {
    pub nodes: Vec<Node>,
    /// For each node: the unit vector `q` that it adds to its parent's span; how the coefficients
    /// change per unit of `qᵀb`; each atom's distance from the span of the others; and if the node
    /// is fragile, the columns of its triangular factor.
    pub values: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    /// The atom added, which is the support's last.
    pub atom: usize,
    /// The size of the parent.
    pub depth: usize,
    /// The nonzeros that the support counts for.
    pub level: usize,
    /// Under a sum constraint, the share of a first atom. It takes the whole sum, and stands in
    /// for `q`; later atoms take theirs from it.
    pub anchor_share: Option<f64>,
    pub has_children: bool,
    /// Whether its coefficients must come from back substitution, to keep a sum exact or because it
    /// is ill-conditioned.
    pub is_fragile: bool,
}

impl Node {
    /// How many of the plan's values belong to this node.
    #[inline(always)]
    pub fn length(self, rank: usize) -> usize {
        let size = self.depth + 1;
        rank + 2 * size + if self.is_fragile { size * (size + 1) / 2 } else { 0 }
    }
}

/// The walk itself, which can pause when a piece of the plan is full.
pub(super) struct Planner<'a> {
    /// The atoms in an orthonormal basis, with a zero column for the slack.
    atoms: &'a Panel,
    rules: &'a Rules,
    k: usize,
    /// The atoms with their shares. Under a sum the smallest come first, to serve as anchors.
    order: Vec<(usize, f64)>,
    /// Places in `order`: those of the current parent, then the next to try.
    path: Vec<usize>,
    support: Vec<usize>,
    basis: Basis,
}

impl<'a> Planner<'a> {
    /// For supports of level `k` or less, which have at most `size` atoms.
    pub fn new(
        atoms: &'a Panel,
        shares: &[f64],
        rules: &'a Rules,
        (k, size): (usize, usize),
    ) -> Self {
        let real = rules.slack.unwrap_or(rules.len());
        let slack = rules.slack.map(|slack| (slack, 1.0));
        let mut order =
            Vec::from_iter(slack.into_iter().chain(shares[..real].iter().copied().enumerate()));
        if rules.is_summed {
            order.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        let mut basis = Basis::default();
        basis.fit(atoms.nrows(), size);
        Self {
            atoms,
            rules,
            k,
            order,
            path: if size > 0 { vec![0] } else { Vec::new() },
            support: Vec::new(),
            basis,
        }
    }

    /// Replaces `plan` by the next supports, up to about `length` values. False at the end.
    pub fn fill(&mut self, plan: &mut Plan, length: usize) -> bool {
        plan.nodes.clear();
        plan.values.clear();
        dispatch(Fill { planner: self, plan, length });
        !plan.nodes.is_empty()
    }

    /// Appends the support that adds the atom at `place` to the path, if it is allowed.
    #[inline(always)]
    fn visit<S: Isa>(&mut self, isa: S, place: usize, plan: &mut Plan) -> Option<Node> {
        let ((atom, share), depth, rules) = (self.order[place], self.path.len(), self.rules);
        self.support.truncate(depth);
        self.support.push(atom);
        let level = rules.level(&self.support).filter(|&level| level <= self.k)?;
        let q = self.basis.q.col_mut(depth);
        q.copy_from_slice(self.atoms.col(atom));
        let ratio = rules
            .is_summed
            .then(|| self.path.first().map_or(0.0, |&first| share / self.order[first].1));
        if let Some(ratio) = ratio {
            vector::combine(isa, [(-ratio, self.atoms.col(self.support[0]))].into_iter(), q);
        }
        if !self.basis.push(isa, depth, ratio) {
            return None;
        }

        let Basis { q, triangle, directions, inflation, .. } = &self.basis;
        let anchor_share = (rules.is_summed && depth == 0).then_some(share);
        let vector = if anchor_share.is_some() { self.atoms.col(atom) } else { q.col(depth) };
        let inflation = &inflation.col(depth)[..=depth];
        plan.values.extend_from_slice(&vector[..self.atoms.nrows()]);
        plan.values.extend_from_slice(&directions.col(depth)[..=depth]);
        plan.values.extend(inflation.iter().map(|inflation| inflation.sqrt().recip()));
        let is_fragile = ratio.is_some() || inflation.iter().any(|&value| value > FRAGILE);
        if is_fragile {
            (0..=depth).for_each(|i| plan.values.extend_from_slice(&triangle.col(i)[..=i]));
        }
        let mut later = self.order[place + 1..].iter();
        let has_children =
            depth + 1 < q.ncols() && later.any(|next| level < self.k || rules.is_always(next.0));
        let node = Node { atom, depth, level, anchor_share, has_children, is_fragile };
        plan.nodes.push(node);
        Some(node)
    }
}

struct Fill<'a, 'b> {
    planner: &'a mut Planner<'b>,
    plan: &'a mut Plan,
    length: usize,
}

impl Kernel for Fill<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { planner, plan, length } = self;
        while plan.values.len() < length
            && let Some(place) = planner.path.pop()
        {
            if place == planner.order.len() {
                if let Some(parent) = planner.path.last_mut() {
                    *parent += 1;
                }
                continue;
            }
            if planner.visit(isa, place, plan).is_some_and(|node| node.has_children) {
                planner.path.push(place);
            }
            planner.path.push(place + 1);
        }
    }
}
