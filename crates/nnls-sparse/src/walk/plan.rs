//! What the columns share: the supports in depth-first order, each with its step from its parent.

use nnls_core::kernel::{Isa, Kernel, Panel, dispatch, vector};

use super::ROUNDING;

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
    pub has_children: bool,
    /// So ill-conditioned that its coefficients must come from back substitution.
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

impl Plan {
    /// The most values that a node takes.
    pub fn node_length(rank: usize, k: usize) -> usize {
        rank + 2 * k + k * (k + 1) / 2 + 3
    }
}

/// The walk itself, which can pause when a piece of the plan is full.
pub(super) struct Planner<'a> {
    atoms: &'a Panel,
    k: usize,
    /// The atoms of the current parent, then the next atom to try.
    path: Vec<usize>,
    /// Column `d` belongs to the node at depth `d` on the path.
    basis: Panel,
    directions: Panel,
    /// The diagonal of the inverse Gram matrix of that node.
    inflation: Panel,
    triangle: Panel,
    scratch: Vec<f64>,
}

impl<'a> Planner<'a> {
    pub fn new(atoms: &'a Panel, k: usize) -> Self {
        Self {
            atoms,
            k,
            path: if k > 0 { vec![0] } else { Vec::new() },
            basis: Panel::zeros(atoms.nrows(), k),
            directions: Panel::zeros(k, k),
            inflation: Panel::zeros(k, k),
            triangle: Panel::zeros(k, k),
            scratch: vec![0.0; k],
        }
    }

    /// Replaces `plan` by the next supports, up to about `length` values. False at the end.
    pub fn fill(&mut self, plan: &mut Plan, length: usize) -> bool {
        plan.nodes.clear();
        plan.values.clear();
        dispatch(Fill { planner: self, plan, length });
        !plan.nodes.is_empty()
    }

    /// Appends the support that adds `atom` at `depth`, unless its atoms are dependent.
    #[inline(always)]
    fn visit<S: Isa>(
        &mut self,
        isa: S,
        atom: usize,
        depth: usize,
        plan: &mut Plan,
    ) -> Option<Node> {
        let stride = self.basis.stride();
        let (basis, rest) = self.basis.values_mut().split_at_mut(depth * stride);
        let (q, coordinates) = (&mut rest[..stride], &mut self.triangle.col_mut(depth)[..depth]);
        q.copy_from_slice(self.atoms.col(atom));
        vector::project_off(isa, basis, q, coordinates, &mut self.scratch);
        let distance = vector::dot(isa, q, q).sqrt();

        let stride = self.directions.stride();
        let (earlier, rest) = self.directions.values_mut().split_at_mut(depth * stride);
        let direction = &mut rest[..stride];
        direction.fill(0.0);
        direction[depth] = 1.0;
        vector::combine(
            isa,
            coordinates.iter().map(|c| -c).zip(earlier.chunks_exact(stride)),
            direction,
        );
        if distance <= ROUNDING * vector::sum_abs(isa, direction) {
            return None;
        }
        vector::scale(isa, q, distance.recip());
        vector::scale(isa, direction, distance.recip());

        plan.values.extend_from_slice(&q[..self.atoms.nrows()]);
        plan.values.extend_from_slice(&direction[..=depth]);
        for i in 0..=depth {
            let before = if i < depth { self.inflation.col(depth - 1)[i] } else { 0.0 };
            let inflation = before + direction[i] * direction[i];
            self.inflation.col_mut(depth)[i] = inflation;
            plan.values.push(inflation.sqrt().recip());
        }
        self.triangle.col_mut(depth)[depth] = distance;
        let is_fragile = self.inflation.col(depth)[..=depth].iter().any(|&value| value > FRAGILE);
        if is_fragile {
            (0..=depth).for_each(|i| plan.values.extend_from_slice(&self.triangle.col(i)[..=i]));
        }
        let has_children = depth + 1 < self.k && atom + 1 < self.atoms.ncols();
        let node = Node { atom, depth, has_children, is_fragile };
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
            && let Some(atom) = planner.path.pop()
        {
            if atom == planner.atoms.ncols() {
                if let Some(parent) = planner.path.last_mut() {
                    *parent += 1;
                }
                continue;
            }
            if planner
                .visit(isa, atom, planner.path.len(), plan)
                .is_some_and(|node| node.has_children)
            {
                planner.path.push(atom);
            }
            planner.path.push(atom + 1);
        }
    }
}
