//! The nonnegative functions of a basis, with the metric that says which of them is nearest.

use std::sync::OnceLock;

use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, MatRef, Par, Side};

use crate::curves::splines_on;
use crate::functions::Functions;
use crate::minima::{Cells, Dip, ROUNDING};
use crate::project::grid::Grid;
use crate::project::interior::Banded;
use crate::small::{dot, times};
use crate::{Basis, Error, Projection, Projector};

/// Beyond this condition number the basis is not orthogonal to more than a few digits.
const MOST_CONDITION: f64 = 1e5;

/// The polynomials or splines that are nonnegative on their whole interval.
///
/// Distances are roots of integrals of squares, with the interval mapped onto `[-1, 1]`.
///
/// ```
/// use nmf_functional::{Cone, Projection};
///
/// // The nearest nonnegative line to t is (1 + t) / 4.
/// let found = Cone::polynomials(1)?.projector(Projection::Exact)?.project(&[0.0, 1.0])?;
/// assert!(found.coefficients.iter().all(|value| (value - 0.25).abs() < 1e-12));
/// assert!(found.distance - found.lower_bound < 1e-12);
/// # Ok::<(), nmf_functional::Error>(())
/// ```
#[derive(Debug)]
pub struct Cone {
    pub(crate) functions: Functions,
    /// The metric is `L Lᵀ`. A function with coefficients `b` has the *coordinates* `Lᵀb`.
    pub(crate) factor: Mat<f64>,
    /// `L⁻¹`. It turns the basis into an orthonormal one.
    pub(crate) inverse: Mat<f64>,
    /// The coordinates of the constant 1.
    pub(crate) one: Vec<f64>,
    cells: OnceLock<Cells>,
    grid: OnceLock<Grid>,
    banded: OnceLock<Option<Banded>>,
}

impl Cone {
    /// Polynomials on `[-1, 1]`, by their Chebyshev coefficients.
    ///
    /// # Errors
    /// If the degree is over [`MOST_DEGREE`](crate::MOST_DEGREE).
    pub fn polynomials(degree: usize) -> Result<Self, Error> {
        Basis::Polynomial(Some(degree)).check()?;
        Self::integral(Functions::Chebyshev(degree + 1))
    }

    /// Cubic splines with these knots, the ends included, by their `knots + 2` B-spline coefficients.
    ///
    /// # Errors
    /// If the knots do not rise, or there are under 2 or over [`MOST_KNOTS`](crate::MOST_KNOTS).
    pub fn splines(knots: &[f64]) -> Result<Self, Error> {
        Self::integral(splines_on(knots)?.0)
    }

    /// A projector onto this cone. Each projection starts from the one before.
    ///
    /// # Errors
    /// For [`Projection::Coefficients`] on polynomials, and a linear program on over 64 functions.
    pub fn projector(&self, projection: Projection) -> Result<Projector<'_>, Error> {
        Projector::new(self, projection)
    }

    pub(crate) fn integral(functions: Functions) -> Result<Self, Error> {
        let metric = functions.integrals();
        Self::new(functions, metric.as_ref())
    }

    /// From the lower triangle of the inner products of the functions.
    pub(crate) fn new(functions: Functions, metric: MatRef<'_, f64>) -> Result<Self, Error> {
        let (size, basis) = (functions.size(), functions.basis());
        let undetermined = || Error::Undetermined { basis: basis.describe() };
        let factor = metric.llt(Side::Lower).map_err(|_| undetermined())?.L().to_owned();
        let mut inverse = Mat::zeros(size, size);
        invert_lower_triangular(inverse.as_mut(), factor.as_ref(), Par::Seq);
        // For splines it decays away from the diagonal, to where products would be subnormal and slow.
        for at in 0..size {
            let column = &mut inverse.col_as_slice_mut(at)[at..];
            let least = 1e-30 * column[0];
            column
                .iter_mut()
                .for_each(|value| *value = if value.abs() < least { 0.0 } else { *value });
        }
        let one =
            times(factor.subrows(0, functions.ones()).transpose(), &vec![1.0; functions.ones()]);
        let cone = Self {
            functions,
            factor,
            inverse,
            one,
            cells: OnceLock::new(),
            grid: OnceLock::new(),
            banded: OnceLock::new(),
        };
        if cone.condition() <= MOST_CONDITION { Ok(cone) } else { Err(undetermined()) }
    }

    /// About how much larger a combination of the functions can be than its samples show.
    pub(crate) fn condition(&self) -> f64 {
        let mut norms = vec![0.0; self.size()];
        for at in 0..self.size() {
            norms
                .iter_mut()
                .zip(self.factor.col_as_slice(at))
                .for_each(|(sum, value)| *sum += value * value);
        }
        let column = |at: usize| &self.inverse.col_as_slice(at)[at..];
        (0..self.size()).map(|at| norms[at] * dot(column(at), column(at))).sum::<f64>().sqrt()
    }

    pub(crate) fn size(&self) -> usize {
        self.functions.size()
    }

    /// The root mean square of a function of norm 1.
    pub(crate) fn height(&self) -> f64 {
        dot(&self.one, &self.one).sqrt().recip()
    }

    pub(crate) fn coordinates(&self, coefficients: &[f64]) -> Vec<f64> {
        times(self.factor.transpose(), coefficients)
    }

    pub(crate) fn coefficients(&self, coordinates: &[f64]) -> Vec<f64> {
        times(self.inverse.transpose(), coordinates)
    }

    /// For one point after another, the vector whose product with coordinates is the value there.
    pub(crate) fn normals(&self, points: &[f64]) -> Vec<f64> {
        times(self.inverse.as_ref(), &self.functions.table(points))
    }

    pub(crate) fn dips(&self, coefficients: &[f64]) -> Vec<Dip> {
        self.cells.get_or_init(|| Cells::new(&self.functions)).dips(&self.functions, coefficients)
    }

    /// Adds the least constant that makes the function nonnegative, given its depth if that is `known`.
    pub(crate) fn lift(&self, coefficients: &mut [f64], known: Option<f64>) {
        let depth = known.unwrap_or_else(|| depth(&self.dips(coefficients)));
        let rounding =
            ROUNDING * coefficients.iter().fold(0.0, |most, value| value.abs().max(most));
        if depth > 0.0 || known.is_some() {
            coefficients[..self.functions.ones()]
                .iter_mut()
                .for_each(|value| *value += depth + rounding);
        }
    }

    /// `None` for polynomials.
    pub(crate) fn banded(&self) -> Option<&Banded> {
        self.banded.get_or_init(|| Banded::new(self)).as_ref()
    }

    pub(crate) fn grid(&self) -> &Grid {
        self.grid.get_or_init(|| Grid::new(self))
    }
}

/// How far the deepest dip goes below zero.
pub(crate) fn depth(dips: &[Dip]) -> f64 {
    dips.iter().fold(0.0, |depth, dip| depth.max(-dip.value))
}
