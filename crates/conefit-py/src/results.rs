//! What the results of all families are made of. Their classes are in the Python half.

use std::mem::take;

use conefit::faer::MatRef;
use conefit::nnls::Fit;
use conefit::{Real, Status};
use numpy::Element;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::layout::Layout;
use crate::package::Import;
use crate::run::warn_if_early;

static FIT: Import = Import::new("conefit._results.nnls", "Fit");

/// The precision of a result.
pub(crate) trait Float: Real + Element {}
impl<T: Real + Element> Float for T {}

/// The tuple that turns a status code into its name.
pub(crate) struct StatusNames;

impl<'py> IntoPyObject<'py> for StatusNames {
    type Target = PyTuple;
    type Output = Bound<'py, PyTuple>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        PyTuple::new(py, Status::ALL.map(Status::name))
    }
}

/// A `conefit.Fit`, after a warning if the run was stopped.
pub(crate) fn deliver<T: Float>(
    py: Python<'_>,
    fit: Fit<T>,
    layout: Layout,
) -> PyResult<Bound<'_, PyAny>> {
    warn_if_early(py, fit.summary.status)?;
    self::fit(py, fit, layout)
}

/// A `conefit.Fit` that owns the vectors of `fit`.
pub(crate) fn fit<T: Float>(
    py: Python<'_>,
    fit: Fit<T>,
    layout: Layout,
) -> PyResult<Bound<'_, PyAny>> {
    let (atoms, summary) = (fit.x().nrows(), fit.summary);
    let fields = (
        layout.columns(py, fit.coefficients, atoms)?,
        layout.scalars(py, fit.residual_norm)?,
        summary.status.name(),
        summary.method,
        summary.relative_error,
        summary.nonzeros,
        summary.missing,
        summary.empty_columns,
        status_codes(py, fit.column_status, layout)?,
        summary.data_norm,
    );
    FIT.call(py, fields)
}

/// As [`fit`], with the lower bounds and node counts of a sparse solver.
pub(crate) fn bounded_fit<T: Float>(
    py: Python<'_>,
    mut fit: Fit<T>,
    layout: Layout,
) -> PyResult<Bound<'_, PyAny>> {
    let (lower_bound, nodes) = (take(&mut fit.lower_bound), take(&mut fit.nodes));
    let fit = self::fit(py, fit, layout)?;
    fit.setattr("lower_bound", layout.scalars(py, lower_bound)?)?;
    fit.setattr("nodes", layout.scalars(py, nodes)?)?;
    Ok(fit)
}

/// Each sample's place in [`StatusNames`].
pub(crate) fn status_codes(
    py: Python<'_>,
    statuses: Vec<Status>,
    layout: Layout,
) -> PyResult<Bound<'_, PyAny>> {
    layout.scalars(py, statuses.into_iter().map(|status| status as u8).collect())
}

/// The entries of a faer matrix as `T`, column after column and without its padding.
pub(crate) fn packed<T: Real>(matrix: MatRef<'_, impl Real>) -> Vec<T> {
    let mut values = Vec::with_capacity(matrix.nrows() * matrix.ncols());
    for column in matrix.col_iter() {
        values.extend(column.iter().map(|value| T::from_f64(value.to_f64())));
    }
    values
}

/// A NumPy copy of a faer matrix, as `T`.
pub(crate) fn matrix<'py, T: Float>(
    py: Python<'py>,
    matrix: MatRef<'_, impl Real>,
) -> PyResult<Bound<'py, PyAny>> {
    Layout::Columns(matrix.ncols()).columns(py, packed::<T>(matrix), matrix.nrows())
}
