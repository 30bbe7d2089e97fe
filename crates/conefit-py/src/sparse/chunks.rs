//! One budget of nonzeros for the chunks of a Dask array.

use conefit::sparse::exchange::{Answer, Block, Blocks, Question, Search, Terms, share_out};
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use super::problem::Problem;
use crate::chunks::{Errand, Failure, ask, decode, encode};
use crate::results::{Float, bounded_fit};
use crate::run::Run;

/// What a chunk does with its data.
#[derive(Serialize, Deserialize)]
enum Task {
    Search(Search),
    Deliver(Terms),
}

struct Chunks<'a>(&'a Py<PyAny>);

impl Blocks for Chunks<'_> {
    type Error = Failure;

    fn search(&mut self, search: &Search) -> Result<(), Failure> {
        ask(self.0, "search", &Task::Search(search.clone()))
    }

    fn ask(&mut self, question: &Question) -> Result<Answer, Failure> {
        ask(self.0, "costs", question)
    }
}

/// For the leader, the chunks' last task; for a chunk, its new state or its `Fit`.
pub(super) fn run<'py, T: Float>(
    errand: &Errand<'py>,
    problem: &Problem<'_>,
    run: Run<'_, '_>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, first, columns) = (errand.values.py(), errand.first, errand.columns);
    if let Some(chunks) = errand.ask.as_ref().map(Bound::as_unbound) {
        let terms = problem.solve::<T, _>(py, run, |_, _, settings, _| {
            Ok(share_out(&mut Chunks(chunks), settings, columns))
        })?;
        return encode(py, &Task::Deliver(terms.map_err(|it| it.0)?.unwrap_or_default()));
    }
    let state: Option<&[u8]> = errand.state.extract()?;
    match (errand.question()?, state) {
        (Task::Search(search), state) => {
            let earlier = state.map(decode).transpose()?;
            encode(
                py,
                &problem.solve::<T, _>(py, run, |a, b, settings, budget| {
                    Block { a, b, settings }.search(&search, earlier, budget)
                })?,
            )
        }
        (Task::Deliver(terms), state) => {
            let state = decode(state.unwrap_or_default())?;
            let fit = problem.solve::<T, _>(py, run, |a, b, settings, budget| {
                Block { a, b, settings }.deliver(&terms, first, state, budget)
            })?;
            bounded_fit(py, fit, problem.layout())
        }
    }
}
