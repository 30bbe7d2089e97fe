//! `conefit.Dictionary`.

use conefit::nnls;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::settings::Keywords;
use crate::arguments::{Integer, Numbers};
use crate::chunks::{Given, hand_over, set_keywords};
use crate::errors::Refusal;
use crate::matrix::Matrix;
use crate::package::Import;
use crate::results::{Float, deliver};
use crate::run::Run;
use crate::samples::Data;

static SNAPSHOT: Import = Import::new("conefit._arrays", "snapshot");

/// A dictionary prepared for many calls of `nnls`.
///
/// It keeps a copy of `A` and what the calls have in common, such as the Gram matrix.
/// It can be pickled, and used from several threads at once.
///
/// Parameters
/// ----------
/// A : array_like or sparse matrix, shape (m, r)
///     One atom per column. Results are float32 if it is.
/// sum, shade, lower, upper, l1, l2, method
///     As in `nnls`.
///
/// Examples
/// --------
/// >>> dictionary = conefit.Dictionary([[1, 0], [0, 2]], upper=3)
/// >>> dictionary.solve([5, 4]).x
/// array([3., 2.])
#[pyclass(frozen, module = "conefit")]
pub(crate) struct Dictionary {
    prepared: Prepared,
    /// The arguments, for pickling.
    atoms: Py<PyAny>,
    keywords: Py<PyDict>,
}

enum Prepared {
    Single(nnls::Dictionary<f32>),
    Double(nnls::Dictionary<f64>),
}

#[pymethods]
impl Dictionary {
    #[new]
    #[pyo3(signature = (
        A, *, sum=None, shade=false, lower=None, upper=None, l1=None, l2=None, method=None,
    ))]
    fn new(
        A: &Bound<'_, PyAny>,
        sum: Option<&str>,
        shade: bool,
        lower: Option<Numbers>,
        upper: Option<Numbers>,
        l1: Option<f64>,
        l2: Option<f64>,
        method: Option<&str>,
    ) -> PyResult<Self> {
        let py = A.py();
        let keywords = Keywords { sum, shade, lower, upper, l1, l2, method };
        let settings = keywords.clone().settings()?;
        let atoms = SNAPSHOT.call(py, (A, "A"))?;
        let matrix = Matrix::plain("A", &atoms)?;
        let (a, is_single) = (matrix.columns(), matrix.is_single());
        let prepared = py.detach(|| match is_single {
            true => nnls::Dictionary::from_columns(a, &settings).map(Prepared::Single),
            false => nnls::Dictionary::from_columns(a, &settings).map(Prepared::Double),
        });
        Ok(Self {
            prepared: prepared.map_err(Refusal::raise)?,
            atoms: atoms.unbind(),
            keywords: keywords.into_pyobject(py)?.unbind(),
        })
    }

    /// Solve for every sample of `b`.
    ///
    /// Parameters
    /// ----------
    /// b, maxiter, weights, missing, warm_start, threads, time_limit, progress
    ///     As in `nnls`.
    ///
    /// Returns
    /// -------
    /// Fit
    #[pyo3(signature = (
        b, maxiter=None, *, weights=None, missing=None, warm_start=None, threads=None,
        time_limit=None, progress=None,
    ))]
    fn solve<'py>(
        &self,
        b: &Bound<'py, PyAny>,
        maxiter: Option<Integer>,
        weights: Option<&Bound<'py, PyAny>>,
        missing: Option<&str>,
        warm_start: Option<&Bound<'py, PyAny>>,
        threads: Option<Integer>,
        time_limit: Option<f64>,
        progress: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if matches!(Given::of(b)?, Given::Foreign) {
            let keywords = self.keywords.bind(b.py()).copy()?;
            keywords.set_item("A", &self.atoms)?;
            set_keywords!(
                keywords, maxiter, weights, missing, warm_start, threads, time_limit, progress
            );
            return hand_over("nnls", b, &keywords);
        }
        let data = Data::new(b, missing, weights, warm_start)?;
        let run = Run { maxiter, threads, time_limit, progress };
        match &self.prepared {
            Prepared::Single(dictionary) => solve(b.py(), dictionary, &data, run),
            Prepared::Double(dictionary) => solve(b.py(), dictionary, &data, run),
        }
    }

    fn __getnewargs_ex__(&self) -> ((&Py<PyAny>,), &Py<PyDict>) {
        ((&self.atoms,), &self.keywords)
    }
}

fn solve<'py, T: Float>(
    py: Python<'py>,
    dictionary: &nnls::Dictionary<T>,
    data: &Data<'_>,
    run: Run<'_, '_>,
) -> PyResult<Bound<'py, PyAny>> {
    let b = data.samples();
    let fit = run.solve(py, |budget| dictionary.solve(b, budget))?;
    deliver(py, fit.map_err(|error| data.explain(error))?, data.values.layout)
}
