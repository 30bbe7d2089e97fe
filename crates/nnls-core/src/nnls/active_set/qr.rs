//! The QR form: a thin factorization of the passive edges, and explicit residuals.
//!
//! Gram-Schmidt with a second pass keeps `Q` orthonormal to rounding. The gradient comes from the
//! residual after projection off `Q`, so its error is relative to that residual and not to `b`.
//! An l2 penalty appears as extra rows.

use super::{Edge, Entry, System};
use crate::Tile;
use crate::batch::{Atoms, Limits};
use crate::kernel::{Isa, Panel, padded, vector};

/// The rounding error of an inner product or a projection, relative to its operands.
const ROUNDING: f64 = 2.0 * f64::EPSILON;

#[derive(Default)]
pub(super) struct QrStorage {
    q: Panel,
    r: Panel,
    tall: Panel,
    short: Panel,
}

pub(super) struct QrSystem<'a, S> {
    isa: S,
    atoms: &'a Atoms,
    limits: &'a Limits,
    size: usize,
    q: &'a mut Panel,
    r: &'a mut Panel,
    b: &'a mut [f64],
    /// The residual at the end of the Newton step.
    rest: &'a mut [f64],
    /// The Newton step is `R⁻¹` times this.
    pull: &'a mut [f64],
    /// `R⁻ᵀ` times the slopes of the l1 penalty.
    drag: &'a mut [f64],
    scratch: &'a mut [f64],
    /// `|b| + |x|₁` at the last gradient.
    mass: f64,
    norm: f64,
}

impl<'a, S: Isa> QrSystem<'a, S> {
    #[inline(always)]
    pub fn new(isa: S, atoms: &'a Atoms, limits: &'a Limits, storage: &'a mut QrStorage) -> Self {
        let (rows, count) = atoms.shape();
        let height = if atoms.settings().l2 > 0.0 { padded(rows) + count } else { rows };
        // One more for a dependent edge, which an l1 penalty can make worth a step.
        let capacity = count.min(height + 1);
        let QrStorage { q, r, tall, short } = storage;
        q.reshape(height, capacity);
        r.reshape(capacity, capacity);
        tall.reshape(height, 2);
        short.reshape(capacity, 3);
        let ([b, rest], [pull, drag, scratch]) = (tall.cols_mut(), short.cols_mut());
        Self {
            isa,
            atoms,
            limits,
            size: 0,
            q,
            r,
            b,
            rest,
            pull,
            drag,
            scratch,
            mass: 0.0,
            norm: 0.0,
        }
    }

    #[inline(always)]
    pub fn load(&mut self, tile: Tile<'_>, column: usize) {
        tile.copy_column(column, self.b);
        self.norm = vector::dot(self.isa, self.b, self.b).sqrt();
    }

    #[inline(always)]
    fn penalty_slope(&self, edge: Edge) -> f64 {
        self.limits.linear()[edge.atom] - edge.ratio * self.limits.linear()[edge.anchor]
    }

    /// The entry of `drag` for the edge at `position`, from those before it.
    #[inline(always)]
    fn drag_of(&self, edge: Edge, position: usize) -> f64 {
        let column = self.r.col(position);
        let known: f64 = column[..position].iter().zip(&*self.drag).map(|(r, drag)| r * drag).sum();
        (self.penalty_slope(edge) - known) / column[position]
    }
}

/// Adds `weight` times an atom, with its row of the l2 penalty if `out` has those.
#[inline(always)]
fn add_atoms<S: Isa>(
    isa: S,
    atoms: &Atoms,
    terms: impl Iterator<Item = (f64, usize)> + Clone,
    out: &mut [f64],
) {
    let (data, ridge) = out.split_at_mut(atoms.panel().stride());
    vector::combine(
        isa,
        terms.clone().map(|(weight, atom)| (weight, atoms.panel().col(atom))),
        data,
    );
    if !ridge.is_empty() {
        terms.for_each(|(weight, atom)| ridge[atom] += weight * atoms.ridge()[atom].sqrt());
    }
}

impl<S: Isa> System<S> for QrSystem<'_, S> {
    #[inline(always)]
    fn clear(&mut self) {
        self.size = 0;
    }

    #[inline(always)]
    fn gradient(&mut self, x: &[f64], support: &[usize], edges: &[Edge], y: &mut [f64]) -> f64 {
        let (isa, size, atoms) = (self.isa, self.size, self.atoms);
        self.rest.copy_from_slice(self.b);
        add_atoms(isa, atoms, support.iter().map(|&atom| (-x[atom], atom)), self.rest);
        self.mass = self.norm + vector::sum_abs(isa, x);
        let pull = &mut self.pull[..size];
        vector::project_off(isa, self.q.values(), self.rest, pull, self.scratch);
        if self.limits.has_linear {
            for (position, &edge) in edges.iter().enumerate() {
                self.drag[position] = self.drag_of(edge, position);
                self.pull[position] -= self.drag[position];
            }
            let q = &*self.q;
            vector::combine(isa, (0..size).map(|k| (self.drag[k], q.col(k))), self.rest);
        }

        let (panel, count) = (atoms.panel(), atoms.len());
        let (data, ridge) = self.rest.split_at(panel.stride());
        vector::dots(isa, panel.values(), panel.stride(), data, &mut y[..count]);
        for (atom, ridge) in ridge.iter().take(count).enumerate() {
            y[atom] += atoms.ridge()[atom].sqrt() * ridge;
        }
        y.iter_mut().zip(self.limits.linear()).for_each(|(y, linear)| *y = linear - *y);
        let left = vector::dot(isa, self.rest, self.rest).sqrt();
        let is_exact = left <= f64::EPSILON * self.mass && !self.limits.has_linear;
        // No slope exceeds twice the residual, so an exact fit admits no atom.
        left * if is_exact { 4.0 } else { ROUNDING }
    }

    #[inline(always)]
    fn needs_correction(&mut self, _: &[Edge], _: &[f64], _: f64) -> bool {
        self.pull[..self.size].iter().any(|pull| pull.abs() > f64::EPSILON * self.mass)
    }

    #[inline(always)]
    fn push(&mut self, _: &[Edge], edge: Edge, _: f64, sign: f64) -> Entry {
        let (isa, size, stride) = (self.isa, self.size, self.q.stride());
        if size == self.q.ncols() {
            return Entry::Refused;
        }
        let (basis, rest) = self.q.values_mut().split_at_mut(size * stride);
        let q = &mut rest[..stride];
        q.fill(0.0);
        add_atoms(isa, self.atoms, [(1.0, edge.atom), (-edge.ratio, edge.anchor)].into_iter(), q);
        vector::project_off(isa, basis, q, &mut self.r.col_mut(size)[..size], self.scratch);
        let distance = vector::dot(isa, q, q).sqrt();

        // The edge less its projection is a combination of atoms, each with its rounding error.
        let combination = &mut self.scratch[..size];
        combination.copy_from_slice(&self.r.col(size)[..size]);
        vector::back_substitute(self.r, combination);
        let blur = ROUNDING * (1.0 + edge.ratio + combination.iter().map(|a| a.abs()).sum::<f64>());
        let left = vector::dot(isa, self.rest, self.rest).sqrt();
        let dependent = distance <= 2.0 * blur;
        if dependent && !(self.limits.has_linear && sign != 0.0) {
            return Entry::Refused;
        }
        // A dependent edge changes the penalty alone. A tiny pivot sends it on to the next bound.
        let pivot = distance.max(2.0 * blur);
        vector::scale(isa, q, if dependent { 0.0 } else { pivot.recip() });
        let along = vector::dot(isa, q, self.rest);
        self.r.col_mut(size)[size] = pivot;
        self.drag[size] = if self.limits.has_linear { self.drag_of(edge, size) } else { 0.0 };
        self.pull[size] = along - self.drag[size];
        let noise = 0.5 * f64::EPSILON * self.mass
            + left * blur / pivot * if dependent { 8.0 } else { 1.0 };
        if sign != 0.0 && self.pull[size] * sign <= noise {
            return Entry::Refused;
        }
        if !dependent {
            vector::combine(isa, [(-self.pull[size], self.q.col(size))].into_iter(), self.rest);
        }
        self.size += 1;
        Entry::Added
    }

    #[inline(always)]
    fn remove(&mut self, position: usize) {
        let (isa, size) = (self.isa, self.size - 1);
        let (height, stride) = (self.q.stride(), self.r.stride());
        let r = self.r.values_mut();
        r.copy_within((position + 1) * stride..(size + 1) * stride, position * stride);
        for k in position..size {
            let (top, bottom) = (r[k * stride + k], r[k * stride + k + 1]);
            let norm = (top * top + bottom * bottom).sqrt();
            let (cos, sin) = (top / norm, bottom / norm);
            let turn = |pair: &mut [f64]| {
                (pair[0], pair[1]) = (cos * pair[0] + sin * pair[1], cos * pair[1] - sin * pair[0]);
            };
            (k..size).for_each(|column| turn(&mut r[column * stride + k..]));
            turn(&mut self.pull[k..]);
            turn(&mut self.drag[k..]);
            let (first, second) =
                self.q.values_mut()[k * height..][..2 * height].split_at_mut(height);
            vector::rotate(isa, first, second, cos, sin);
        }
        vector::combine(isa, [(self.pull[size], self.q.col(size))].into_iter(), self.rest);
        self.size = size;
    }

    #[inline(always)]
    fn step(&mut self, out: &mut [f64]) {
        out[..self.size].copy_from_slice(&self.pull[..self.size]);
        vector::back_substitute(self.r, &mut out[..self.size]);
    }

    #[inline(always)]
    fn advance(&mut self, fraction: f64) {
        self.pull[..self.size].iter_mut().for_each(|pull| *pull *= 1.0 - fraction);
    }
}
