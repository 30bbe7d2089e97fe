//! A dictionary and its constraints, scaled so that the solvers meet no units.
//!
//! Atom `i` is multiplied by a power of two `sᵢ` that brings its norm near 1, and a batch of
//! columns by a power of two `t`. Solvers then find `x̂ᵢ = xᵢ t / sᵢ`, and no digit is lost.

use std::f64::consts::SQRT_2;

use crate::kernel::{Isa, Kernel, Panel, dispatch, vector};
use crate::{Columns, Error, Input, Settings, Sum, unit_scale};

/// Squared norms in this range leave room for products with any accepted condition number.
pub(super) const SAFE_ENERGY: std::ops::RangeInclusive<f64> = 1e-180..=1e180;

/// A validated dictionary whose atoms have norms near 1, with the settings of the problem.
#[derive(Clone, Debug)]
pub struct Atoms {
    panel: Panel,
    /// The four columns below, with one entry per atom.
    facts: Panel,
    settings: Settings,
    /// A feasible point in the user's units; empty if that is zero.
    start: Vec<f64>,
    /// A point that sums to 1, if the sum is constrained and there is one.
    vertex: Vec<f64>,
    /// The power of two by which the roots of the rows' weights were multiplied.
    weight_scale: f64,
}

const SCALE: usize = 0;
const INVERSE_NORM: usize = 1;
const RIDGE: usize = 2;
const SHARE: usize = 3;

/// The constraints and linear penalty on scaled coefficients, for one scale of the data.
#[derive(Debug, Default)]
pub(crate) struct Limits {
    columns: Panel,
    pub sum: Sum,
    /// The sum constraint is `shares · x̂ = total`.
    pub total: f64,
    /// Whether the bounds are anything but `0 <= x`.
    pub boxed: bool,
    pub has_linear: bool,
}

impl Atoms {
    /// Validates and scales a dictionary.
    ///
    /// # Errors
    /// If it is empty or not finite, or if the settings are invalid or cannot be satisfied.
    pub fn new(dictionary: &dyn Columns, settings: &Settings) -> Result<Self, Error> {
        let (rows, cols) = dictionary.shape();
        if rows == 0 || cols == 0 {
            return Err(Error::Empty { input: Input::Dictionary, rows, cols });
        }
        settings.validate(cols)?;
        let panel = Panel::from_tile(dictionary.tile(0..cols, &mut Vec::new()));
        Self::from_panel(panel, settings, 1.0)
    }

    /// The same dictionary with each row multiplied by `roots`, which carry `weight_scale`.
    pub(super) fn reweighted(&self, roots: &[f64], weight_scale: f64) -> Result<Self, Error> {
        let mut panel = self.panel.clone();
        for atom in 0..self.len() {
            let unit = self.scales()[atom].recip();
            for (value, root) in panel.col_mut(atom).iter_mut().zip(roots) {
                *value = *value * unit * root;
            }
        }
        Self::from_panel(panel, &self.settings, weight_scale)
    }

    fn from_panel(mut panel: Panel, settings: &Settings, weight_scale: f64) -> Result<Self, Error> {
        let count = panel.ncols();
        let mut facts = Panel::zeros(count, 4);
        let ridge_root = settings.l2.sqrt() * weight_scale;
        if let Err(atom) = dispatch(Normalize { panel: &mut panel, facts: &mut facts, ridge_root })
        {
            let column =
                crate::Tile::from_columns(&panel.col(atom)[..panel.nrows()], panel.nrows(), 1);
            column.check_finite(Input::Dictionary, atom)?;
            let requirement = "small enough to be weighted without overflow";
            return Err(Error::Setting { name: "l2", value: settings.l2, requirement });
        }
        // A zero atom counts as the smallest one, so that it can take up any part of a sum.
        let [scales, inverse_norms, _, shares] = facts.cols_mut();
        let largest = scales.iter().copied().fold(0.0, f64::max);
        let largest = if largest > 0.0 { largest } else { 1.0 };
        for atom in 0..count {
            if scales[atom] == 0.0 {
                (scales[atom], inverse_norms[atom]) = (largest, 1.0);
            }
            shares[atom] = (scales[atom] / largest).max(f64::MIN_POSITIVE);
        }
        let (start, vertex) = feasible_points(settings, &scales[..count])?;
        let atoms = Self { panel, facts, settings: settings.clone(), start, vertex, weight_scale };
        if atoms.forced_magnitude().is_finite() {
            Ok(atoms)
        } else {
            Err(Error::Infeasible { reason: "the bounds times the dictionary overflow".into() })
        }
    }

    /// The scaled atoms.
    #[inline(always)]
    pub fn panel(&self) -> &Panel {
        &self.panel
    }

    /// The number of rows and of atoms.
    #[inline(always)]
    pub fn shape(&self) -> (usize, usize) {
        (self.panel.nrows(), self.panel.ncols())
    }

    /// The settings of the problem.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.panel.ncols()
    }

    #[inline(always)]
    pub(crate) fn scales(&self) -> &[f64] {
        self.facts.col(SCALE)
    }

    #[inline(always)]
    pub(crate) fn inverse_norms(&self) -> &[f64] {
        self.facts.col(INVERSE_NORM)
    }

    /// What the l2 penalty adds to the diagonal of the Gram matrix.
    #[inline(always)]
    pub(crate) fn ridge(&self) -> &[f64] {
        self.facts.col(RIDGE)
    }

    /// The weight of each scaled coefficient in the sum; the largest is 1.
    #[inline(always)]
    pub(crate) fn shares(&self) -> &[f64] {
        self.facts.col(SHARE)
    }

    /// How large `Ax` is at the start, in the data's units, whatever the data.
    pub(super) fn forced_magnitude(&self) -> f64 {
        self.start.iter().zip(self.scales()).map(|(x, scale)| x.abs() / scale).fold(0.0, f64::max)
    }
}

impl Limits {
    /// Takes the limits of `atoms` for data that is multiplied by `scale`.
    pub(crate) fn set(&mut self, atoms: &Atoms, scale: f64) {
        let settings = &atoms.settings;
        let l1 = settings.l1 * atoms.weight_scale * atoms.weight_scale;
        self.columns.reshape(atoms.len(), 5);
        let [lower, upper, linear, start, vertex] = self.columns.cols_mut();
        (self.sum, self.boxed, self.has_linear) = (settings.sum, settings.is_boxed(), l1 > 0.0);
        for (atom, &unit) in atoms.scales()[..atoms.len()].iter().enumerate() {
            (lower[atom], upper[atom]) = (0.0, f64::INFINITY);
            (linear[atom], start[atom], vertex[atom]) = (0.0, 0.0, 0.0);
            if self.boxed {
                lower[atom] = times_ratio(settings.lower.of(atom), scale, unit);
                upper[atom] = times_ratio(settings.upper.of(atom), scale, unit);
            }
            if self.has_linear {
                // Far above any correlation, so the cap changes no answer and `0 * cap` is 0.
                linear[atom] = times_ratio(l1, scale, unit.recip()).min(1e120);
            }
            if atoms.shares()[atom] == 1.0 {
                self.total = scale / unit;
            }
        }
        for (scaled, point) in [(start, &atoms.start), (vertex, &atoms.vertex)] {
            for (atom, &x) in point.iter().enumerate() {
                scaled[atom] = times_ratio(x, scale, atoms.scales()[atom]);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn lower(&self) -> &[f64] {
        self.columns.col(0)
    }

    #[inline(always)]
    pub(crate) fn upper(&self) -> &[f64] {
        self.columns.col(1)
    }

    /// The gradient of the l1 penalty.
    #[inline(always)]
    pub(crate) fn linear(&self) -> &[f64] {
        self.columns.col(2)
    }

    /// A feasible point.
    #[inline(always)]
    pub(crate) fn start(&self) -> &[f64] {
        self.columns.col(3)
    }

    /// A feasible point whose sum is at its limit.
    #[inline(always)]
    pub(crate) fn vertex(&self) -> &[f64] {
        self.columns.col(4)
    }
}

/// `value * up / down` for two powers of two whose ratio alone might overflow or vanish.
pub(super) fn times_ratio(value: f64, up: f64, down: f64) -> f64 {
    let ratio = up / down;
    if ratio.is_normal() { value * ratio } else { value * up / down }
}

/// The feasible point nearest to zero, give or take, and one whose coefficients sum to 1.
///
/// The sum is made up from the smallest atoms first, which disturbs the fit least.
fn feasible_points(settings: &Settings, scales: &[f64]) -> Result<(Vec<f64>, Vec<f64>), Error> {
    if settings.sum == Sum::Free && !settings.is_boxed() {
        return Ok((Vec::new(), Vec::new()));
    }
    let within = |atom, x: f64| x.clamp(settings.lower.of(atom), settings.upper.of(atom));
    let rest: Vec<f64> = (0..scales.len()).map(|atom| within(atom, 0.0)).collect();
    if settings.sum == Sum::Free {
        return Ok((rest, Vec::new()));
    }
    let mut order: Vec<usize> = (0..scales.len()).collect();
    order.sort_by(|&a, &b| scales[b].total_cmp(&scales[a]));
    let rounding = f64::EPSILON * scales.len() as f64;
    let mut vertex = rest.clone();
    let mut deficit = 1.0 - rest.iter().sum::<f64>();
    let rest_fits = settings.sum == Sum::AtMostOne && deficit >= 0.0;
    for atom in order {
        if deficit.abs() > rounding {
            vertex[atom] = within(atom, rest[atom] + deficit);
            deficit -= vertex[atom] - rest[atom];
        }
    }
    if rest_fits {
        Ok((rest, vertex))
    } else if deficit.abs() <= rounding {
        Ok((vertex.clone(), vertex))
    } else {
        let (name, side) = if deficit > 0.0 { ("upper", "below") } else { ("lower", "above") };
        let reason = format!("the {name} bounds sum to {}, which is {side} 1", 1.0 - deficit);
        Err(Error::Infeasible { reason })
    }
}

/// Scales each atom, and leaves a scale of zero for a zero atom. Fails at one that is not finite.
struct Normalize<'a> {
    panel: &'a mut Panel,
    facts: &'a mut Panel,
    ridge_root: f64,
}

impl Kernel for Normalize<'_> {
    type Output = Result<(), usize>;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> Self::Output {
        let [scales, inverse_norms, ridge, _] = self.facts.cols_mut();
        for atom in 0..self.panel.ncols() {
            let values = self.panel.col_mut(atom);
            let mut energy = vector::dot(isa, values, values) + self.ridge_root.powi(2);
            let mut scale = 1.0;
            if !SAFE_ENERGY.contains(&energy) {
                let largest = vector::max_abs(isa, values) + self.ridge_root;
                if !largest.is_finite() {
                    return Err(atom);
                } else if largest == 0.0 {
                    continue;
                }
                scale = unit_scale(largest);
                vector::scale(isa, values, scale);
                energy = vector::dot(isa, values, values) + (self.ridge_root * scale).powi(2);
            }
            let norm = energy.sqrt();
            scales[atom] = (scale * unit_scale(norm * SQRT_2))
                .clamp(f64::MIN_POSITIVE, f64::MIN_POSITIVE.recip());
            let factor = scales[atom] / scale;
            vector::scale(isa, values, factor);
            inverse_norms[atom] = (norm * factor).recip();
            ridge[atom] = (self.ridge_root * scales[atom]).powi(2);
        }
        Ok(())
    }
}
