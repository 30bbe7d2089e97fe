//! The Gram form: the inverse `M` of the Cholesky factor of the passive block of `AᵀA`.
//!
//! With the inverse at hand, adding an edge and finding the step are matrix-vector products. The
//! factor itself would need triangular solves, whose every row waits for the one before.

use super::{Edge, Entry, System};
use crate::batch::{Atoms, Limits};
use crate::kernel::{Correlations, Isa, LANES, Panel, padded, vector};
use crate::nnls::gram_noise;

/// Bounds the squared norm of a row of `M`. Beyond it, coefficients could lose over nine digits.
const MOST_INFLATION: f64 = 1e9;

#[derive(Default)]
pub(super) struct GramStorage {
    factor: Panel,
    vectors: Panel,
}

impl GramStorage {
    /// Makes room, and returns the most edges that can be independent.
    pub fn fit(&mut self, atoms: &Atoms) -> usize {
        let (rows, count) = atoms.shape();
        let capacity = if atoms.settings().l2 > 0.0 { count } else { count.min(rows) };
        self.factor.reshape(start(capacity), 1);
        self.vectors.reshape(count, 5);
        capacity
    }

    pub fn target(&self) -> &[f64] {
        self.vectors.col(1)
    }

    pub fn target_mut(&mut self) -> &mut [f64] {
        self.vectors.col_mut(1)
    }

    /// The rows of the first `size` edges.
    pub fn factor(&self, size: usize) -> &[f64] {
        &self.factor.values()[..start(size)]
    }

    pub fn factor_mut(&mut self) -> &mut [f64] {
        self.factor.values_mut()
    }
}

pub(super) struct GramSystem<'a, S> {
    isa: S,
    gram: &'a Panel,
    atoms: &'a Atoms,
    limits: &'a Limits,
    noise: f64,
    capacity: usize,
    size: usize,
    /// The rows of the lower triangular `M`, each padded with zeros.
    factor: &'a mut [f64],
    /// The Newton step is `Mᵀ` times this. Entries before `settled` are zero.
    pull: &'a mut [f64],
    settled: usize,
    /// `Aᵀb`.
    target: &'a mut [f64],
    /// `Gx - Aᵀb` at the last gradient.
    gradient: &'a mut [f64],
    gathered: &'a mut [f64],
    solved: &'a mut [f64],
    energy: f64,
}

/// Where row `row` of the factor starts. Rows in a block of [`LANES`] have the same length.
#[inline(always)]
fn start(row: usize) -> usize {
    let block = row / LANES;
    (block + 1) * LANES * (block * LANES / 2 + row % LANES)
}

impl<'a, S: Isa> GramSystem<'a, S> {
    #[inline(always)]
    pub fn new(
        isa: S,
        gram: &'a Panel,
        atoms: &'a Atoms,
        limits: &'a Limits,
        storage: &'a mut GramStorage,
    ) -> Self {
        let (rows, capacity) = (atoms.shape().0, storage.fit(atoms));
        let [pull, target, gradient, gathered, solved] = storage.vectors.cols_mut();
        let (factor, noise) = (storage.factor.values_mut(), gram_noise(rows));
        let (size, settled, energy) = (0, 0, 0.0);
        Self {
            isa,
            gram,
            atoms,
            limits,
            noise,
            capacity,
            size,
            factor,
            pull,
            settled,
            target,
            gradient,
            gathered,
            solved,
            energy,
        }
    }

    #[inline(always)]
    pub fn load(&mut self, products: &Correlations, column: usize) {
        let table = products.table();
        let products = table.values()[column..].iter().step_by(table.stride());
        for (target, product) in self.target[..self.atoms.len()].iter_mut().zip(products) {
            *target = *product;
        }
        self.energy = table.col(self.atoms.len())[column];
    }

    /// Takes up the factor of `size` edges and the target that the storage holds.
    #[inline(always)]
    pub fn resume(&mut self, size: usize, energy: f64) {
        (self.size, self.settled, self.energy) = (size, size, energy);
    }

    /// The squared residual and `|b| + |x|₁` at the point of the last gradient.
    #[inline(always)]
    pub fn error_and_mass(&self, x: &[f64]) -> (f64, f64) {
        let isa = self.isa;
        let mut sum = isa.splat(0.0);
        for at in (0..x.len()).step_by(S::WIDTH) {
            let x = isa.load(x, at);
            let slope = isa.load(self.gradient, at) - isa.load(self.target, at);
            sum = sum.add_product(x, slope.sub_product(isa.load(self.atoms.ridge(), at), x));
        }
        (self.energy + sum.sum(), self.energy.sqrt() + vector::sum_abs(isa, x))
    }

    /// A bound on the excess of the squared residual, where held atoms rest by `margin` or more.
    #[inline(always)]
    pub fn doubt(&self, mass: f64, margin: f64) -> f64 {
        let (noise, factor) = (self.noise * mass, &self.factor[..start(self.size)]);
        let on_support = noise * noise * (1.0 + vector::dot(self.isa, factor, factor));
        // If the support is in doubt too, only convexity bounds the gain.
        if margin > on_support.sqrt() { on_support } else { 2.0 * noise * mass }
    }

    /// Sets `solved` to `M` times `gathered`, padded with zeros.
    #[inline(always)]
    fn multiply(&mut self) {
        let isa = self.isa;
        for (block, out) in self.solved[..self.size].chunks_mut(LANES).enumerate() {
            let length = (block + 1) * LANES;
            vector::dots(
                isa,
                &self.factor[start(block * LANES)..],
                length,
                &self.gathered[..length],
                out,
            );
        }
    }
}

/// Sets `out` to the sum of `weights[row]` times that row of the factor, from row `first` on.
#[inline(always)]
fn combine_rows<S: Isa>(isa: S, factor: &[f64], weights: &[f64], first: usize, out: &mut [f64]) {
    for (step, out) in out.chunks_exact_mut(S::WIDTH).enumerate() {
        let at = step * S::WIDTH;
        let mut sums = [isa.splat(0.0); 2];
        let mut row = first.max(at);
        while row + 1 < weights.len() {
            for k in 0..2 {
                sums[k] = sums[k].add_product(
                    isa.splat(weights[row + k]),
                    isa.load(factor, start(row + k) + at),
                );
            }
            row += 2;
        }
        if row < weights.len() {
            sums[0] =
                sums[0].add_product(isa.splat(weights[row]), isa.load(factor, start(row) + at));
        }
        (sums[0] + sums[1]).store(out, 0);
    }
}

impl<S: Isa> System<S> for GramSystem<'_, S> {
    #[inline(always)]
    fn clear(&mut self) {
        (self.size, self.settled) = (0, 0);
    }

    #[inline(always)]
    fn gradient(&mut self, x: &[f64], support: &[usize], _: &[Edge], y: &mut [f64]) -> f64 {
        let isa = self.isa;
        for at in (0..y.len()).step_by(S::WIDTH) {
            (-isa.load(self.target, at)).store(self.gradient, at);
        }
        let gram = self.gram;
        vector::combine(isa, support.iter().map(|&atom| (x[atom], gram.col(atom))), self.gradient);
        for at in (0..y.len()).step_by(S::WIDTH) {
            (isa.load(self.gradient, at) + isa.load(self.limits.linear(), at)).store(y, at);
        }
        self.noise * (self.energy.sqrt() + support.iter().map(|&atom| x[atom].abs()).sum::<f64>())
    }

    #[inline(always)]
    fn needs_correction(&mut self, edges: &[Edge], y: &[f64], noise: f64) -> bool {
        let drifted = edges.iter().any(|edge| y[edge.atom].abs() > noise * (1.0 + edge.ratio));
        if drifted {
            for (gathered, edge) in self.gathered.iter_mut().zip(edges) {
                *gathered = -y[edge.atom];
            }
            self.multiply();
            self.pull[..self.size].copy_from_slice(&self.solved[..self.size]);
            self.settled = 0;
        }
        drifted
    }

    #[inline(always)]
    fn push(&mut self, edges: &[Edge], edge: Edge, slope: f64, sign: f64) -> Entry {
        let (isa, size) = (self.isa, self.size);
        // A guess that does not fit is dropped; an atom that wants to enter cannot be.
        let failure =
            if sign == 0.0 && edge.ratio == 0.0 { Entry::Refused } else { Entry::Untrusted };
        if size == self.capacity {
            return failure;
        }
        let column = self.gram.col(edge.atom);
        let mut pivot = column[edge.atom];
        if edge.ratio == 0.0 {
            for (gathered, other) in self.gathered.iter_mut().zip(edges) {
                *gathered = column[other.atom];
            }
        } else {
            let anchor = self.gram.col(edge.anchor);
            let against = |atom: usize| column[atom] - edge.ratio * anchor[atom];
            for (gathered, other) in self.gathered.iter_mut().zip(edges) {
                *gathered = against(other.atom) - other.ratio * against(edge.anchor);
            }
            pivot = against(edge.atom) - edge.ratio * against(edge.anchor);
        }
        self.multiply();
        let solved = &self.solved[..size];
        pivot -= solved.iter().map(|value| value * value).sum::<f64>();

        let (factor, rest) = self.factor.split_at_mut(start(size));
        let row = &mut rest[..padded(size + 1)];
        combine_rows(isa, factor, solved, 0, row);
        let inflation = (vector::dot(isa, row, row) + 1.0) * (1.0 + edge.ratio).powi(2);
        if !(pivot > 0.0 && pivot * MOST_INFLATION >= inflation) {
            return failure;
        }
        let root = pivot.sqrt().recip();
        vector::scale(isa, row, -root);
        row[size] = root;
        let explained: f64 = (self.settled..size).map(|k| solved[k] * self.pull[k]).sum();
        self.pull[size] = -(slope + explained) * root;
        if self.pull[size] * sign < 0.0 {
            return Entry::Refused;
        }
        self.size += 1;
        Entry::Added
    }

    /// Rotations gather the column of the departing edge into one row, which is then dropped.
    #[inline(always)]
    fn remove(&mut self, position: usize) {
        let isa = self.isa;
        self.pull[..self.settled].fill(0.0);
        self.settled = self.settled.min(position);
        let carry = &mut self.gathered[..padded(self.size)];
        carry.fill(0.0);
        carry[..=position].copy_from_slice(&self.factor[start(position)..][..=position]);
        let (mut carried, mut held) = (self.pull[position], carry[position]);
        let mut energy = held * held;
        for row in position + 1..self.size {
            let (before, rest) = self.factor.split_at_mut(start(row));
            let (target, source) = (&mut before[start(row - 1)..], &mut rest[..padded(row + 1)]);
            energy += source[position].powi(2);
            let norm = energy.sqrt();
            let (cos, sin) = (held / norm, source[position] / norm);
            vector::rotate(isa, carry, source, cos, sin);
            self.pull[row - 1] = cos * self.pull[row] - sin * carried;
            (carried, held) = (cos * carried + sin * self.pull[row], norm);
            target[..position].copy_from_slice(&source[..position]);
            target[position..row].copy_from_slice(&source[position + 1..=row]);
        }
        self.size -= 1;
    }

    #[inline(always)]
    fn step(&mut self, out: &mut [f64]) {
        combine_rows(self.isa, self.factor, &self.pull[..self.size], self.settled, out);
    }

    #[inline(always)]
    fn advance(&mut self, fraction: f64) {
        if fraction == 1.0 {
            self.settled = self.size;
        }
        self.pull[self.settled..self.size].iter_mut().for_each(|pull| *pull *= 1.0 - fraction);
    }
}
