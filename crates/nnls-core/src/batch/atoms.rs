//! A dictionary and its constraints, scaled so that the solvers meet no units.
//!
//! Atom `i` is multiplied by a power of two `sᵢ` that brings its norm near 1, and a batch of
//! columns by a power of two `t`. Solvers then find `x̂ᵢ = xᵢ t / sᵢ`, and no digit is lost.

use super::matrix::Matrix;
use crate::kernel::Panel;
use crate::scalar::{power_of, times_power};
use crate::sparse::SparseRef;
use crate::{Columns, Error, Input, Settings, Sum};

/// Squared norms in this range leave room for products with any accepted condition number.
pub(super) const SAFE_ENERGY: std::ops::RangeInclusive<f64> = 1e-180..=1e180;

/// A validated dictionary whose atoms have norms near 1, with the settings of the problem.
#[derive(Clone, Debug)]
pub struct Atoms {
    matrix: Matrix,
    /// The four columns below, with one entry per atom.
    facts: Panel,
    /// With a shade, the sum here is at most 1, and the shade is what is left.
    settings: Settings,
    pub(super) shade: Shade,
    /// A feasible point in the user's units; empty if that is zero.
    start: Vec<f64>,
    /// A point that sums to 1, if the sum is constrained and there is one.
    vertex: Vec<f64>,
    /// The power of two by which the roots of the rows' weights were multiplied.
    weight_scale: f64,
    /// How large `Ax` is at the start, in the data's units, whatever the data.
    pub(super) forced_magnitude: f64,
}

/// What takes up the rest of a sum of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shade {
    /// Nothing, and a zero atom must stay an atom.
    Never,
    /// Nothing, unless an atom is zero.
    IfZero,
    /// This row of the result: one past the atoms, or that of a zero atom.
    Row(usize),
}

const POWER: usize = 0;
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
        Self::with_shade(dictionary, settings, Shade::IfZero)
    }

    /// As [`new`](Self::new), for a solver that counts nonzeros: a zero atom is not made a shade.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn counted(dictionary: &dyn Columns, settings: &Settings) -> Result<Self, Error> {
        Self::with_shade(dictionary, settings, Shade::Never)
    }

    /// The facts of a plain problem, without entries.
    pub(crate) fn of_unit_norm(rows: usize, count: usize) -> Self {
        let mut facts = Panel::zeros(count, 4);
        facts.col_mut(INVERSE_NORM)[..count].fill(1.0);
        let (matrix, settings) =
            (Matrix { panel: Panel::zeros(rows, 0), sparse: None }, Settings::default());
        let (start, vertex, shade) = (Vec::new(), Vec::new(), Shade::Never);
        Self {
            matrix,
            facts,
            settings,
            shade,
            start,
            vertex,
            weight_scale: 1.0,
            forced_magnitude: 0.0,
        }
    }

    fn with_shade(
        dictionary: &dyn Columns,
        settings: &Settings,
        shade: Shade,
    ) -> Result<Self, Error> {
        let (rows, cols) = dictionary.shape();
        if rows == 0 || cols == 0 {
            return Err(Error::Empty { input: Input::Dictionary, rows, cols });
        }
        settings.validate(cols)?;
        let has_shade = settings.sum == Sum::OneWithShade;
        let sum = if has_shade { Sum::AtMostOne } else { settings.sum };
        Self::scale(
            Matrix::new(dictionary)?,
            Settings { sum, ..settings.clone() },
            if has_shade { Shade::Row(cols) } else { shade },
            1.0,
        )
    }

    /// The same dictionary with each row multiplied by `roots`, which carry `weight_scale`.
    pub(super) fn reweighted(&self, roots: &[f64], weight_scale: f64) -> Result<Self, Error> {
        let mut matrix = self.matrix.clone();
        (0..self.len()).for_each(|atom| matrix.weigh(atom, -self.power(atom), roots));
        Self::scale(matrix, self.settings.clone(), self.shade, weight_scale)
    }

    fn scale(
        mut matrix: Matrix,
        mut settings: Settings,
        mut shade: Shade,
        weight_scale: f64,
    ) -> Result<Self, Error> {
        let count = matrix.shape().1;
        let mut facts = Panel::zeros(count, 4);
        let [powers, inverse_norms, ridge, shares] = facts.cols_mut();
        let is_finite = matrix.normalize(settings.l2.sqrt() * weight_scale, |atom, scaled| {
            (powers[atom], inverse_norms[atom], ridge[atom]) =
                (scaled.power.into(), scaled.inverse_norm, scaled.ridge);
        });
        if !is_finite {
            matrix.as_tile().check_finite(Input::Dictionary, 0)?;
            let requirement = "small enough to be weighted without overflow";
            return Err(Error::Setting { name: "l2", value: settings.l2, requirement });
        }
        // As a shade, a zero atom takes up the sum without drowning small data in its rounding.
        let is_never_full = |atom| {
            let upper = settings.upper.of(atom);
            upper == f64::INFINITY
                || upper >= 1.0 && (0..count).all(|other| settings.lower.of(other) >= 0.0)
        };
        if settings.sum == Sum::One
            && shade == Shade::IfZero
            && let Some(atom) =
                (0..count).find(|&atom| inverse_norms[atom] == 0.0 && is_never_full(atom))
        {
            (settings.sum, settings.l1, shade) = (Sum::AtMostOne, 0.0, Shade::Row(atom));
        }
        // A zero atom counts as the smallest one, so that it can take up any part of a sum.
        let nonzero = (0..count).filter(|&atom| inverse_norms[atom] > 0.0);
        let largest = nonzero.map(|atom| powers[atom] as i32).max();
        let (is_null, largest) = (largest.is_none(), largest.unwrap_or(0));
        for atom in 0..count {
            if inverse_norms[atom] == 0.0 {
                (powers[atom], inverse_norms[atom]) = (largest.into(), 1.0);
            }
            shares[atom] = times_power(1.0, (powers[atom] as i32 - largest).max(-1022));
        }
        let (start, vertex) = feasible_points(&settings, &powers[..count])?;
        let sizes =
            start.iter().zip(&*powers).map(|(x, &power)| times_power(x.abs(), -power as i32));
        let forced_magnitude = if is_null { 0.0 } else { sizes.fold(0.0, f64::max) };
        if forced_magnitude.is_finite() {
            Ok(Self {
                matrix,
                facts,
                settings,
                shade,
                start,
                vertex,
                weight_scale,
                forced_magnitude,
            })
        } else {
            Err(Error::Infeasible { reason: "the bounds times the dictionary overflow".into() })
        }
    }

    /// The scaled atoms. A large sparse dictionary has no columns here.
    #[inline(always)]
    pub fn panel(&self) -> &Panel {
        &self.matrix.panel
    }

    /// The scaled atoms, if they are kept sparse.
    pub(crate) fn sparse(&self) -> Option<SparseRef<'_>> {
        self.matrix.sparse.as_deref().map(|matrix| matrix.as_ref())
    }

    /// Whether the exact methods can have the dictionary, if need be by [`to_dense`](Self::to_dense).
    pub(crate) fn fits_densely(&self) -> bool {
        self.matrix.sparse.is_none() || self.matrix.fits_densely()
    }

    pub(crate) fn to_dense(&self) -> Self {
        Self {
            matrix: Matrix { panel: Panel::from_tile(self.matrix.as_tile()), sparse: None },
            ..self.clone()
        }
    }

    /// `A x`, for an `x` with few nonzeros.
    pub(super) fn times(&self, x: &[f64]) -> Vec<f64> {
        let (mut fit, mut entries) = (vec![0.0; self.shape().0], vec![0.0; self.shape().0]);
        for (atom, x) in x.iter().enumerate().filter(|term| *term.1 != 0.0) {
            self.matrix.as_tile().copy_column(atom, &mut entries);
            fit.iter_mut().zip(&entries).for_each(|(fit, entry)| *fit += x * entry);
        }
        fit
    }

    /// The rows of the result: one per atom, and one for a shade.
    #[inline(always)]
    pub fn outputs(&self) -> usize {
        self.len() + usize::from(self.shade == Shade::Row(self.len()))
    }

    /// The number of rows and of atoms.
    #[inline(always)]
    pub fn shape(&self) -> (usize, usize) {
        (self.matrix.panel.nrows(), self.len())
    }

    /// The settings of the problem.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.facts.nrows()
    }

    /// The exponent of `sᵢ`, which for the tiniest atoms is beyond the range of a float.
    #[inline(always)]
    pub(super) fn power(&self, atom: usize) -> i32 {
        self.facts.col(POWER)[atom] as i32
    }

    /// One over the norm of each scaled atom.
    #[inline(always)]
    pub fn inverse_norms(&self) -> &[f64] {
        self.facts.col(INVERSE_NORM)
    }

    /// What the l2 penalty adds to the diagonal of the Gram matrix.
    #[inline(always)]
    pub(crate) fn ridge(&self) -> &[f64] {
        self.facts.col(RIDGE)
    }

    /// The weight of each scaled coefficient in the sum; the largest is 1.
    #[inline(always)]
    pub fn shares(&self) -> &[f64] {
        self.facts.col(SHARE)
    }
}

impl Limits {
    /// Takes the limits of `atoms` for data that is multiplied by `scale`.
    pub(crate) fn set(&mut self, atoms: &Atoms, scale: f64) {
        let settings = &atoms.settings;
        // On a fixed sum the penalty is a constant.
        let l1 = if settings.sum == Sum::One { 0.0 } else { settings.l1 };
        self.columns.reshape(atoms.len(), 5);
        let [lower, upper, linear, start, vertex] = self.columns.cols_mut();
        (self.sum, self.boxed, self.has_linear) = (settings.sum, settings.is_boxed(), l1 > 0.0);
        let data = power_of(scale);
        for atom in 0..atoms.len() {
            let power = data - atoms.power(atom);
            (lower[atom], upper[atom]) = (0.0, f64::INFINITY);
            (linear[atom], start[atom], vertex[atom]) = (0.0, 0.0, 0.0);
            if self.boxed {
                lower[atom] = times_power(settings.lower.of(atom), power);
                upper[atom] = times_power(settings.upper.of(atom), power);
            }
            if self.has_linear {
                // Far above any correlation, so the cap changes no answer and `0 * cap` is 0.
                linear[atom] =
                    times_power(l1, data + atoms.power(atom) + 2 * power_of(atoms.weight_scale))
                        .min(1e120);
            }
            if atoms.shares()[atom] == 1.0 {
                self.total = times_power(1.0, power);
            }
        }
        for (scaled, point) in [(start, &atoms.start), (vertex, &atoms.vertex)] {
            for (atom, &x) in point.iter().enumerate() {
                scaled[atom] = times_power(x, data - atoms.power(atom));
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

/// The feasible point nearest to zero, give or take, and one whose coefficients sum to 1.
///
/// The sum is made up from the smallest atoms first, which disturbs the fit least.
fn feasible_points(settings: &Settings, powers: &[f64]) -> Result<(Vec<f64>, Vec<f64>), Error> {
    if settings.sum == Sum::Free && !settings.is_boxed() {
        return Ok((Vec::new(), Vec::new()));
    }
    let within = |atom, x: f64| x.clamp(settings.lower.of(atom), settings.upper.of(atom));
    let rest: Vec<f64> = (0..powers.len()).map(|atom| within(atom, 0.0)).collect();
    if settings.sum == Sum::Free {
        return Ok((rest, Vec::new()));
    }
    let mut order: Vec<usize> = (0..powers.len()).collect();
    order.sort_by(|&a, &b| powers[b].total_cmp(&powers[a]));
    let rounding = f64::EPSILON * powers.len() as f64;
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
