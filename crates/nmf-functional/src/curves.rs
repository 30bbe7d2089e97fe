//! Components as functions.

use faer::{Mat, MatRef};

use crate::error::check_finite;
use crate::functions::{Domain, Functions};
use crate::{Basis, Error};

/// Nonnegative functions of one basis, on an interval in the user's units.
#[derive(Clone, Debug)]
pub struct Curves {
    pub(crate) functions: Functions,
    pub(crate) domain: Domain,
    pub(crate) coefficients: Mat<f64>,
}

impl Curves {
    /// Polynomials from their [coefficients](Self::coefficients), with `domain` mapped onto `[-1, 1]`.
    ///
    /// # Errors
    /// If there are no coefficients, or the domain is not a finite interval.
    pub fn polynomials(domain: (f64, f64), coefficients: Mat<f64>) -> Result<Self, Error> {
        check_finite("the end of the domain", &[domain.0, domain.1])?;
        if domain.1 < domain.0 {
            return Err(Error::KnotOrder { index: 1, value: domain.1 });
        }
        Self::new(
            (Functions::Chebyshev(coefficients.nrows().max(1)), Domain(domain.0, domain.1)),
            coefficients,
        )
    }

    /// Cubic splines from their [knots](Self::knots) and [coefficients](Self::coefficients).
    ///
    /// # Errors
    /// If the knots do not rise, or there are not two more coefficients than knots.
    pub fn splines(knots: &[f64], coefficients: Mat<f64>) -> Result<Self, Error> {
        Self::new(splines_on(knots)?, coefficients)
    }

    fn new(
        (functions, domain): (Functions, Domain),
        coefficients: Mat<f64>,
    ) -> Result<Self, Error> {
        let (found, expected) = (coefficients.nrows(), functions.size());
        if found != expected {
            return Err(Error::CoefficientCount { found, expected });
        }
        (0..coefficients.ncols())
            .try_for_each(|k| check_finite("coefficient", coefficients.col_as_slice(k)))?;
        Ok(Self { functions, domain, coefficients })
    }

    /// The kind and the size of the basis.
    pub fn basis(&self) -> Basis {
        self.functions.basis()
    }

    /// The least and the greatest point that was fitted.
    pub fn domain(&self) -> (f64, f64) {
        (self.domain.0, self.domain.1)
    }

    /// The knots of splines, with each end once.
    pub fn knots(&self) -> Option<Vec<f64>> {
        let Functions::Splines { knots, .. } = &self.functions else { return None };
        Some(knots.iter().map(|&knot| self.domain.outward(knot)).collect())
    }

    /// A column for each function: of Chebyshev polynomials on the domain, or of cubic B-splines
    /// whose end knots count four times.
    pub fn coefficients(&self) -> MatRef<'_, f64> {
        self.coefficients.as_ref()
    }

    /// The values, with a row for each point. [`nnls_core::solve`] fits them to new signals.
    ///
    /// # Errors
    /// For a point outside the domain, where nothing keeps the functions nonnegative.
    pub fn evaluate(&self, points: &[f64]) -> Result<Mat<f64>, Error> {
        let (least, greatest) = self.domain();
        match points.iter().position(|&t| !self.domain.holds(t)) {
            Some(index) => Err(Error::OutOfDomain { index, value: points[index], least, greatest }),
            None => Ok(self.values(points)),
        }
    }

    /// Outside the domain, the values at its nearer end.
    pub(crate) fn values(&self, points: &[f64]) -> Mat<f64> {
        Mat::from_fn(points.len(), self.coefficients.ncols(), |at, k| {
            self.functions
                .value(self.coefficients.col_as_slice(k), self.domain.inward(points[at]))
                .max(0.0)
        })
    }
}

/// The splines with these knots in the user's units.
pub(crate) fn splines_on(knots: &[f64]) -> Result<(Functions, Domain), Error> {
    Basis::Spline(Some(knots.len())).check()?;
    check_finite("knot", knots)?;
    let domain = Domain(knots[0], knots[knots.len() - 1]);
    let mapped = Vec::from_iter(knots.iter().map(|&knot| domain.inward(knot)));
    match (1..knots.len()).find(|&at| mapped[at] <= mapped[at - 1]) {
        Some(index) => Err(Error::KnotOrder { index, value: knots[index] }),
        None => Ok((Functions::splines(mapped), domain)),
    }
}
