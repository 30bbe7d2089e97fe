//! NMF on the chunks of a Dask array.

use conefit::faer::Mat;
use conefit::nmf::Settings;
use conefit::nmf::distributed::{Components, Part, factorize};
use numpy::{IntoPyArray, PyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::{HISTORY, Object, Problem};
use crate::chunks::{Errand, ask, encode};
use crate::matrix::Matrix;
use crate::results::{self, Float};
use crate::run::{Run, warn_if_early};

/// `W`, the components' shares and their places in the start, the history, and the chunks' last task.
pub(super) fn lead<'py>(
    errand: &Errand<'py>,
    problem: &Problem<'_>,
    settings: &Settings<'_>,
    run: Run<'_, '_>,
) -> PyResult<Object<'py>> {
    let (py, chunks) = (errand.values.py(), errand.ask.as_ref().expect("it leads").as_unbound());
    let shape = (problem.data.columns().shape().0, errand.columns);
    let found = run.solve(py, |budget| {
        factorize(shape, settings, budget, |question| ask(chunks, "nmf", question))
    })?;
    let Components { w, shares, order, history, status, ending, .. } = found.map_err(|it| it.0)?;
    warn_if_early(py, status)?;
    let errors = PyArray1::from_iter(py, history.iter().map(|it| it.error));
    let history =
        HISTORY.call(py, (errors, PyArray1::from_iter(py, history.iter().map(|it| it.seconds))))?;
    (
        results::matrix::<f64>(py, w.as_ref())?,
        shares.into_pyarray(py),
        order,
        history,
        encode(py, &ending)?,
    )
        .into_bound_py_any(py)
}

pub(super) fn answer<'py>(
    errand: &Errand<'py>,
    problem: &Problem<'_>,
    settings: &Settings<'_>,
    run: Run<'_, '_>,
) -> PyResult<Object<'py>> {
    let (py, question, mut part) =
        (errand.values.py(), errand.question()?, errand.recall::<Part>().unwrap_or_default());
    let start = given_start(errand)?;
    let data = (problem.samples(), start.as_ref().map(|h| h.as_ref()));
    let answer = run.solve(py, |budget| part.answer(&question, data, settings, budget))?;
    errand.remember(part);
    encode(py, &answer.map_err(|error| problem.explain(error))?)
}

/// The chunk's `Fit`.
pub(super) fn finish<'py, T: Float>(
    errand: &Errand<'py>,
    problem: &Problem<'_>,
    settings: &Settings<'_>,
    run: Run<'_, '_>,
) -> PyResult<Object<'py>> {
    let (py, ending, start) = (errand.values.py(), errand.question()?, given_start(errand)?);
    let data = (problem.samples(), start.as_ref().map(|h| h.as_ref()));
    let part = errand.recall::<Part>().unwrap_or_default();
    let found = run.solve(py, |budget| part.finish::<T>(&ending, data, settings, budget))?;
    let (fit, divergence) = found.map_err(|error| problem.explain(error))?;
    let fit = results::fit(py, fit, problem.data.layout)?;
    fit.setattr("divergence", divergence).map(|()| fit)
}

fn given_start(errand: &Errand<'_>) -> PyResult<Option<Mat<f64>>> {
    errand.start.as_ref().map(|h| Matrix::plain("H", h).map(|h| h.to_matrix())).transpose()
}
