//! The arguments of a sparse solver, matched and checked.

use conefit::Budget;
use conefit::faer::MatRef;
use conefit::nnls::Samples;
use conefit::sparse::{Error, Settings, Sparsity};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::settings::{Keywords, Library};
use crate::align::Matched;
use crate::layout::Layout;
use crate::matrix::Matrix;
use crate::results::{Float, packed};
use crate::run::Run;
use crate::samples::Data;

pub(super) struct Problem<'py> {
    atoms: Matrix<'py>,
    data: Data<'py>,
    settings: Settings,
}

impl<'py> Problem<'py> {
    /// `A` is the dictionary as it was given.
    pub(super) fn new(
        A: &Bound<'py, PyAny>,
        matched: &Matched<'py>,
        missing: Option<&str>,
        sparsity: Sparsity,
        keywords: Keywords<'_, '_>,
    ) -> PyResult<Self> {
        let atoms = Matrix::plain("A", &matched.atoms)?;
        if atoms.columns().stored_entries().is_some() {
            let message = "A is a sparse matrix, but this solver needs it dense; pass A.toarray()";
            return Err(PyTypeError::new_err(message));
        }
        let data = Data::new(&matched.data, missing, matched.weights.as_ref(), None)?;
        let (total, kept) = matched.kept().unzip();
        let total = total.unwrap_or(atoms.columns().shape().1);
        let library = Library { source: Some(A), total, kept };
        Ok(Self { atoms, data, settings: keywords.settings(A.py(), sparsity, library)? })
    }

    pub(super) fn is_single(&self) -> bool {
        self.atoms.is_single() && self.data.values.is_single()
    }

    pub(super) fn layout(&self) -> Layout {
        self.data.values.layout
    }

    /// Calls `solver` in the precision `T`.
    pub(super) fn solve<T: Float, R: Send>(
        &self,
        py: Python<'_>,
        run: Run<'_, '_>,
        solver: impl FnOnce(MatRef<'_, T>, Samples<'_>, &Settings, &Budget<'_>) -> Result<R, Error>
        + Send,
    ) -> PyResult<R> {
        let (a, b, settings) = (self.atoms.columns(), self.data.samples(), &self.settings);
        let outcome = run.solve(py, |budget| {
            let (rows, count) = a.shape();
            let values = packed::<T>(a.tile(0..count, &mut Vec::new()).to_f64(&mut Vec::new()));
            solver(MatRef::from_column_major_slice(&values, rows, count), b, settings, budget)
        })?;
        outcome.map_err(|error| self.data.explain(error))
    }
}
