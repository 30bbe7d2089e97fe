//! Dask and xarray data, and the messages between a client and its workers.
//!
//! A function that is given such data hands the call to `conefit._chunks`. That calls the same function
//! again with an `Errand` for data: once on the client, to lead, and then for each chunk and question.
//! So both sides read the user's keywords exactly as a local call does.

use std::any::Any;
use std::sync::Mutex;

use conefit::nnls::pass::lock;
use conefit::{nmf, separable, sparse};
use numpy::{PyReadonlyArray1, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::errors::{Refusal, invalid};
use crate::package::Import;

static KIND: Import = Import::new("conefit._errand", "kind");
static CALL: Import = Import::new("conefit._chunks", "call");

type Object<'py> = Bound<'py, PyAny>;

/// A `conefit._errand.Errand`.
#[derive(FromPyObject)]
pub(crate) struct Errand<'py> {
    /// A chunk; or for the leader, some columns that stand for the data.
    pub values: Object<'py>,
    /// For the leader: how it reaches the chunks, and the columns of them all.
    pub ask: Option<Object<'py>>,
    pub columns: usize,
    /// For a chunk: what it is asked, what it kept, and the index of its first column or of each.
    pub question: Option<Bound<'py, PyBytes>>,
    pub state: Object<'py>,
    pub first: usize,
    pub places: Option<PyReadonlyArray1<'py, usize>>,
    /// In NMF: its columns of a starting `H`, and whether it is asked for the final ones.
    pub start: Option<Object<'py>>,
    pub is_last: bool,
}

/// What kind of data a function was given.
pub(crate) enum Given<'py> {
    Local,
    Errand(Box<Errand<'py>>),
    Foreign,
}

impl<'py> Given<'py> {
    pub(crate) fn of(data: &Object<'py>) -> PyResult<Self> {
        if data.is_instance_of::<PyUntypedArray>() {
            return Ok(Self::Local);
        }
        Ok(match KIND.call(data.py(), (data,))?.extract()? {
            "errand" => Self::Errand(Box::new(data.extract()?)),
            "foreign" => Self::Foreign,
            _ => Self::Local,
        })
    }
}

/// Returns from the function `$name` with the result for Dask or xarray data, and is otherwise any errand.
macro_rules! errand {
    ($name:literal, $data:ident, $($keyword:ident),*) => {
        match $crate::chunks::Given::of($data)? {
            $crate::chunks::Given::Local => None,
            $crate::chunks::Given::Errand(errand) => Some(*errand),
            $crate::chunks::Given::Foreign => {
                let keywords = pyo3::types::PyDict::new($data.py());
                $crate::chunks::set_keywords!(keywords, $($keyword),*);
                return $crate::chunks::hand_over($name, $data, &keywords);
            }
        }
    };
}

/// Puts variables into a dictionary under their names.
macro_rules! set_keywords {
    ($keywords:ident, $($name:ident),*) => {
        $($keywords.set_item(stringify!($name).trim_start_matches("r#"), $name)?;)*
    };
}
pub(crate) use {errand, set_keywords};

pub(crate) fn hand_over<'py>(
    name: &str,
    data: &Object<'py>,
    keywords: &Bound<'py, PyDict>,
) -> PyResult<Object<'py>> {
    CALL.call(data.py(), (name, data, keywords))
}

/// What a chunk remembers between questions. A copy of it remembers nothing.
#[pyclass(frozen, module = "conefit._conefit")]
#[derive(Default)]
pub(crate) struct Memory(Mutex<Option<Box<dyn Any + Send>>>);

#[pymethods]
impl Memory {
    #[new]
    fn new() -> Self {
        Self::default()
    }
}

impl<'py> Errand<'py> {
    pub(crate) fn question<Q: DeserializeOwned>(&self) -> PyResult<Q> {
        decode(self.question.as_ref().map_or(&[], |it| it.as_bytes()))
    }

    /// Takes what the chunk's [`Memory`] holds, if it has one.
    pub(crate) fn recall<S: 'static>(&self) -> Option<S> {
        let held = lock(&self.state.cast::<Memory>().ok()?.get().0).take()?;
        held.downcast().ok().map(|it| *it)
    }

    pub(crate) fn remember(&self, state: impl Any + Send) {
        if let Ok(memory) = self.state.cast::<Memory>() {
            *lock(&memory.get().0) = Some(Box::new(state));
        }
    }
}

/// Why a leader gave up: a solver's refusal, or what Dask raised.
pub(crate) struct Failure(pub PyErr);

impl<E: Refusal> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.raise())
    }
}

/// Puts a question to all chunks from a thread that does not hold the GIL. `kind` names the solver.
pub(crate) fn ask<A: DeserializeOwned>(
    chunks: &Py<PyAny>,
    kind: &str,
    question: &impl Serialize,
) -> Result<A, Failure> {
    let exchange =
        |py: Python<'_>| decode(chunks.call1(py, (kind, encode(py, question)?))?.extract(py)?);
    Python::attach(exchange).map_err(Failure)
}

pub(crate) fn encode<'py>(py: Python<'py>, message: &impl Serialize) -> PyResult<Object<'py>> {
    Ok(PyBytes::new(py, &postcard::to_vec(message).map_err(invalid)?).into_any())
}

/// What follows the message is ignored.
pub(crate) fn decode<M: DeserializeOwned>(bytes: &[u8]) -> PyResult<M> {
    postcard::from_bytes(bytes).map_err(|error| {
        invalid(format!(
            "a message cannot be read ({error}); do all workers have this version of conefit?"
        ))
    })
}

/// Join the answers of consecutive chunks to one question.
#[pyfunction]
pub(crate) fn merge_answers<'py>(
    py: Python<'py>,
    kind: &str,
    question: &[u8],
    answers: Vec<Bound<'py, PyBytes>>,
) -> PyResult<Object<'py>> {
    fn join<'py, A: DeserializeOwned + Serialize>(
        py: Python<'py>,
        answers: &[Bound<'py, PyBytes>],
        merge: impl Fn(A, A) -> A,
    ) -> PyResult<Object<'py>> {
        let answers =
            answers.iter().map(|it| decode(it.as_bytes())).collect::<PyResult<Vec<A>>>()?;
        encode(py, &answers.into_iter().reduce(merge).ok_or_else(|| invalid("there is no answer"))?)
    }
    match kind {
        "nmf" => join(py, &answers, nmf::distributed::Answer::merge),
        "costs" => join(py, &answers, sparse::exchange::Answer::merge),
        _ => {
            let request: separable::exchange::Request = decode(question)?;
            join(py, &answers, |a, b| request.merge(a, b))
        }
    }
}

/// Answer a question about the fronts of the chunk that starts at column `first`.
#[pyfunction]
pub(crate) fn answer_costs<'py>(
    py: Python<'py>,
    question: &[u8],
    state: &[u8],
    first: usize,
) -> PyResult<Object<'py>> {
    let answer = py.detach(|| {
        Ok::<_, PyErr>(decode::<sparse::exchange::Costs>(state)?.answer(&decode(question)?, first))
    })?;
    encode(py, &answer)
}
