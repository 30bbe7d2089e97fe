//! Data together with what is known about it: gaps, weights and earlier coefficients.

use crate::cosines::Norms;
use crate::{Columns, Error, Input};

/// Columns to be fitted, with their options. Solvers also take plain [`Columns`].
///
/// ```
/// use nnls_core::{Budget, Samples, Settings, faer::mat, solve};
///
/// let a = mat![[1.0], [1.0], [1.0]];
/// let b = mat![[2.0], [f64::NAN], [6.0]];
/// let weights = mat![[3.0], [1.0], [1.0]];
/// let samples = Samples::new(&b).omit_missing().weights(&weights);
/// let fit = solve(a.as_ref(), samples, &Settings::default(), &Budget::default())?;
/// assert!((fit.coefficients[0] - 3.0_f64).abs() < 1e-14);
/// assert_eq!(fit.summary.missing, 1);
/// # Ok::<(), nnls_core::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Samples<'a> {
    pub(crate) values: &'a dyn Columns,
    pub(crate) omit_missing: bool,
    pub(crate) weights: Option<&'a dyn Columns>,
    pub(crate) warm_start: Option<&'a dyn Columns>,
    pub(crate) norms: Option<&'a Norms>,
}

/// [`Samples`], or any [`Columns`] as samples without options.
pub trait AsSamples {
    /// The samples.
    fn as_samples(&self) -> Samples<'_>;
}

impl<'a> Samples<'a> {
    /// Samples with no gaps, equal weights and no warm start.
    pub fn new(values: &'a dyn Columns) -> Self {
        Self { values, omit_missing: false, weights: None, warm_start: None, norms: None }
    }

    /// Takes NaN for a missing entry, which is left out of its column's fit and error.
    ///
    /// A column with nothing left gets NaN coefficients and a residual of zero.
    #[must_use]
    pub fn omit_missing(self) -> Self {
        Self { omit_missing: true, ..self }
    }

    /// Measures the error as `Σ wᵢ (Ax - b)ᵢ²`, with one column of weights for all samples or one
    /// for each. An entry of weight zero is left out like a missing one.
    #[must_use]
    pub fn weights(self, weights: &'a dyn Columns) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Starts from the supports of these coefficients, which have the shape of the result.
    ///
    /// A good guess saves time. No guess changes the optimum that is reached.
    #[must_use]
    pub fn warm_start(self, coefficients: &'a dyn Columns) -> Self {
        Self { warm_start: Some(coefficients), ..self }
    }

    /// Has a solver with a known dictionary note the norms that it computes anyway.
    #[must_use]
    pub fn noting(self, norms: &'a Norms) -> Self {
        Self { norms: Some(norms), ..self }
    }

    /// The data itself.
    pub fn values(&self) -> &'a dyn Columns {
        self.values
    }

    /// Whether NaN stands for a missing entry.
    pub fn omits_missing(&self) -> bool {
        self.omit_missing
    }

    /// The weights, if there are any.
    pub fn given_weights(&self) -> Option<&'a dyn Columns> {
        self.weights
    }

    /// Checks the shape of the weights.
    ///
    /// # Errors
    /// If they are neither one column nor one for each sample.
    pub fn check_weights(&self) -> Result<(), Error> {
        Self { warm_start: None, ..*self }.validate((self.values.shape().0, 0))
    }

    /// Whether the columns have weights of their own.
    pub fn has_weights_per_entry(&self) -> bool {
        self.weights.is_some_and(|weights| weights.shape().1 > 1)
    }

    /// Checks the shapes against a dictionary's.
    pub(crate) fn validate(&self, (dictionary, atoms): (usize, usize)) -> Result<(), Error> {
        let (rows, columns) = self.values.shape();
        if rows != dictionary {
            return Err(Error::RowMismatch { dictionary, data: rows });
        }
        let require = |input, found, expected| {
            if found == expected { Ok(()) } else { Err(Error::Shape { input, found, expected }) }
        };
        if let Some(found) = self.weights.map(Columns::shape) {
            require(Input::Weights, found, (rows, if found.1 == 1 { 1 } else { columns }))?;
        }
        if let Some(found) = self.warm_start.map(Columns::shape) {
            require(Input::WarmStart, found, (atoms, columns))?;
        }
        Ok(())
    }
}

impl<C: Columns> AsSamples for C {
    fn as_samples(&self) -> Samples<'_> {
        Samples::new(self)
    }
}

impl AsSamples for Samples<'_> {
    fn as_samples(&self) -> Samples<'_> {
        *self
    }
}
