//! The data of a fit, with the keywords `missing`, `weights` and `warm_start`.

use conefit::nnls::Samples;
use pyo3::prelude::*;

use crate::arguments::omits_missing;
use crate::errors::Refusal;
use crate::matrix::Matrix;

pub(crate) struct Data<'py> {
    pub values: Matrix<'py>,
    weights: Option<Matrix<'py>>,
    warm_start: Option<Matrix<'py>>,
}

impl<'py> Data<'py> {
    pub(crate) fn new(
        b: &Bound<'py, PyAny>,
        missing: Option<&str>,
        weights: Option<&Bound<'py, PyAny>>,
        warm_start: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Self> {
        let values = match omits_missing(missing)? {
            true => Matrix::with_gaps("b", b)?,
            false => Matrix::samples("b", b)?,
        };
        let weights = weights.map(|it| values.beside("weights", it)).transpose()?;
        let warm_start = warm_start.map(|it| values.beside("warm_start", it)).transpose()?;
        Ok(Self { values, weights, warm_start })
    }

    pub(crate) fn samples(&self) -> Samples<'_> {
        let mut samples = Samples::new(self.values.columns());
        if self.values.declares_gaps {
            samples = samples.omit_missing();
        }
        if let Some(weights) = &self.weights {
            samples = samples.weights(weights.columns());
        }
        if let Some(coefficients) = &self.warm_start {
            samples = samples.warm_start(coefficients.columns());
        }
        samples
    }

    pub(crate) fn explain(&self, error: impl Refusal) -> PyErr {
        self.values.explain(error, "pass missing=\"omit\" to leave such entries out of the fit")
    }
}
