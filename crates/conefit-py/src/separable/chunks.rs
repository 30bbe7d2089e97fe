//! Extraction from the chunks of a Dask array.

use conefit::Watch;
use conefit::separable::exchange::{Block, Extraction, Request};
use conefit::separable::{Vertices, estimate_rank};
use pyo3::prelude::*;

use super::problem::Problem;
use crate::chunks::{Errand, Failure, ask, encode};
use crate::run::Run;

/// The directions that a chunk's sketch has room for, if the rank is not known.
const USUAL_RANK: usize = 8;

/// Steps the extraction. A rank is estimated from the columns that stand for the data.
pub(super) fn lead(
    errand: &Errand<'_>,
    problem: &Problem<'_>,
    run: Run<'_, '_>,
) -> PyResult<Vertices> {
    let (sample, mut search, settings) = (problem.candidates(), problem.search(), problem.settings);
    let (chunks, shape) =
        (errand.ask.as_ref().expect("it leads").as_unbound(), (sample.shape().0, errand.columns));
    let found = run.solve(errand.values.py(), |budget| {
        let (watch, needs_rank) = (
            Watch::start(budget),
            search.rank.is_none() && settings.method.sparse_model().is_none(),
        );
        let estimate =
            needs_rank.then(|| estimate_rank(sample, search.seed, budget)).transpose()?;
        search.rank = search.rank.or(estimate.as_ref().map(|it| it.rank.max(search.fixed_count())));
        let mut extraction = Extraction::new(shape, search, &settings)?;
        while let Some(request) = extraction.request() {
            watch.begin("extracting", search.rank.unwrap_or(0));
            watch.advance(extraction.found());
            match watch.poll() {
                None => {
                    let reply = ask(chunks, "extract", request)?;
                    extraction.advance_watched(reply, &watch);
                }
                // Any columns of the data will do to complete a stopped run.
                stopped => {
                    let indices = Vec::from_iter((0..shape.1).step_by(shape.1.div_ceil(256)));
                    let reply = ask(chunks, "extract", &Request::Fetch { indices })?;
                    extraction.advance_watched(
                        conefit::separable::exchange::Reply { stopped, ..reply },
                        &watch,
                    );
                }
            }
        }
        let mut found = extraction.finish();
        found.estimate = estimate;
        Ok::<_, Failure>(found)
    })?;
    found.map_err(|it| it.0)
}

/// The chunk counts its own columns from 0, and the messages count those of the whole data.
pub(super) fn answer<'py>(
    errand: &Errand<'py>,
    problem: &Problem<'_>,
    run: Run<'_, '_>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, data, mut request) = (errand.values.py(), problem.candidates(), errand.question()?);
    let places = errand.places.as_ref().map(|it| it.as_slice()).transpose()?.unwrap_or_default();
    if let Request::Fetch { indices } = &mut request {
        *indices = indices.iter().filter_map(|index| places.binary_search(index).ok()).collect();
    }
    let kept = errand.recall::<Block<()>>().map(|block| block.with_data(data));
    let mut block = kept.unwrap_or_else(|| Block::new(data, 0, problem.rank.unwrap_or(USUAL_RANK)));
    let reply = run.solve(py, |budget| block.answer(&request, &Watch::start(budget)))?;
    let mut reply = reply.map_err(|error| problem.explain(error))?;
    errand.remember(block.with_data(()));
    reply.columns.iter_mut().for_each(|column| column.index = places[column.index]);
    encode(py, &reply)
}
