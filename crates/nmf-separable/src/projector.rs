//! The projector `P = I - V Vᵀ` off a growing subspace, which is never formed as a matrix.

use faer::MatRef;
use nnls_core::kernel::{Isa, Kernel, Panel, dispatch, padded, vector};
use nnls_core::{Tile, unit_scale};

use crate::exchange::Column;

/// What is left of a vector below this fraction of its norm is rounding, and points nowhere.
const ROUNDING: f64 = 1e-12;

/// Holds the orthonormal columns `V`.
#[derive(Clone, Debug)]
pub(crate) struct Projector {
    basis: Panel,
}

impl Projector {
    /// The identity.
    pub fn new(rows: usize) -> Self {
        Self { basis: Panel::zeros(rows, 0) }
    }

    /// Projects off the orthonormal columns of `basis`.
    pub fn off(basis: MatRef<'_, f64>) -> Self {
        Self { basis: Panel::from_tile(Tile::new(basis, &mut Vec::new())) }
    }

    pub fn basis(&self) -> &Panel {
        &self.basis
    }

    pub fn rows(&self) -> usize {
        self.basis.nrows()
    }

    pub fn dimension(&self) -> usize {
        self.basis.ncols()
    }

    /// Sets `weights` to `Vᵀx`, and returns `|x|²`. `x` is padded and of moderate size.
    pub fn correlate(&self, x: &mut [f64], weights: &mut Vec<f64>) -> f64 {
        dispatch(Project { basis: &self.basis, x, weights, subtract: false }).0
    }

    /// Like [`correlate`](Self::correlate), but replaces `x` by `P x` and also returns `|P x|²`.
    pub fn apply(&self, x: &mut [f64], weights: &mut Vec<f64>) -> (f64, f64) {
        dispatch(Project { basis: &self.basis, x, weights, subtract: true })
    }

    /// `P w / |P w|`, unless `|P w|` is below `negligible` or is only rounding.
    pub fn direction(&self, w: &[f64], negligible: f64) -> Option<Vec<f64>> {
        let (mut x, mut weights) = (self.pad(w), Vec::new());
        let scale = normalize_scale(&mut x);
        // One application leaves an error of ε|w| along V, which is large next to a small P w.
        let (energy, _) = self.apply(&mut x, &mut weights);
        let distance = self.apply(&mut x, &mut weights).1.sqrt();
        let is_new = distance > ROUNDING * energy.sqrt() && distance / scale >= negligible;
        is_new.then(|| x[..w.len()].iter().map(|value| value / distance).collect())
    }

    /// Appends the [`direction`](Self::direction) of `w` to `V`, and says whether it had one.
    pub fn absorb(&mut self, w: &[f64], negligible: f64) -> bool {
        let Some(direction) = self.direction(w, negligible) else { return false };
        let mut basis = Panel::zeros(self.rows(), self.dimension() + 1);
        let (old, new) = basis.values_mut().split_at_mut(self.basis.values().len());
        old.copy_from_slice(self.basis.values());
        new[..direction.len()].copy_from_slice(&direction);
        self.basis = basis;
        true
    }

    /// Absorbs the farthest of a few `columns` up to `count` times, and returns their positions.
    ///
    /// It ends early once every squared distance is at most `exhausted` times the largest squared
    /// norm.
    pub fn absorb_farthest(
        &mut self,
        columns: &[Column],
        count: usize,
        exhausted: f64,
    ) -> Vec<usize> {
        let mut residuals = self.gather(columns);
        let (mut picks, mut weights, mut floor) = (Vec::new(), Vec::new(), 0.0_f64);
        let mut newest = self.clone();
        while picks.len() < count {
            let mut best = (0.0, 0);
            for position in 0..columns.len() {
                let (before, after) = newest.apply(residuals.col_mut(position), &mut weights);
                floor = floor.max(exhausted * before);
                if after > best.0 {
                    best = (after, position);
                }
            }
            if best.0 <= floor || !self.absorb(&columns[best.1].values, 0.0) {
                break;
            }
            picks.push(best.1);
            newest = Self::off(self.basis.as_ref().subcols(self.dimension() - 1, 1));
        }
        picks
    }

    /// The columns side by side, brought to moderate size by one common factor.
    pub fn gather(&self, columns: &[Column]) -> Panel {
        let mut panel = Panel::zeros(self.rows(), columns.len());
        for (position, column) in columns.iter().enumerate() {
            panel.col_mut(position)[..self.rows()].copy_from_slice(&column.values);
        }
        normalize_scale(panel.values_mut());
        panel
    }

    /// A copy of one column, padded for the kernels.
    pub fn pad(&self, values: &[f64]) -> Vec<f64> {
        let mut x = vec![0.0; padded(self.rows())];
        x[..self.rows()].copy_from_slice(values);
        x
    }
}

/// Multiplies finite `values` by the power of two that brings the largest near 1, and returns it.
pub(crate) fn normalize_scale(values: &mut [f64]) -> f64 {
    // Magnitudes are ordered like their bits, and a maximum of integers vectorizes.
    let exponents = values.iter().map(|value| (value.abs().to_bits() >> 32) as i32);
    let scale = match exponents.max() {
        Some(high @ 1..) => unit_scale(f64::from_bits((high as u64) << 32)),
        _ => unit_scale(f64::MIN_POSITIVE),
    };
    values.iter_mut().for_each(|value| *value *= scale);
    scale
}

struct Project<'a> {
    basis: &'a Panel,
    x: &'a mut [f64],
    weights: &'a mut Vec<f64>,
    subtract: bool,
}

impl Kernel for Project<'_> {
    type Output = (f64, f64);

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> (f64, f64) {
        let Self { basis, x, weights, subtract } = self;
        weights.resize(basis.ncols(), 0.0);
        vector::dots(isa, basis.values(), basis.stride(), x, weights);
        let before = vector::dot(isa, x, x);
        if !subtract {
            return (before, before);
        }
        vector::combine(isa, weights.iter().enumerate().map(|(k, &c)| (-c, basis.col(k))), x);
        (before, vector::dot(isa, x, x))
    }
}
