//! Tiles that are clean but for some stretches without any data, as at the edges of a flight line.
//!
//! The other stretches are solved where they lie.

use std::ops::Range;

use faer::MatRef;

use super::atoms::SAFE_ENERGY;
use super::irregular::leave_empty;
use super::{Engine, Job, Part, Solver, Tally};
use crate::columns::Stored;
use crate::kernel::vectorized;
use crate::{Element, Error, Output, Real, Tile};

/// More stretches than this are too short to solve one by one.
const MOST_RUNS: usize = 5;

/// Some consecutive columns of a tile, and whether they are empty.
type Run = (Range<usize>, bool);

/// The stretches of a tile with these squared norms, if it is of that kind.
pub(super) fn runs<M>(job: &Job<'_, M>, tile: Tile<'_>, energy: &[f64]) -> Option<Vec<Run>> {
    let (mut runs, mut first) = (Vec::new(), 0);
    for run in energy[..tile.shape().1].chunk_by(|a, b| a.is_nan() == b.is_nan()) {
        let (columns, is_empty) = (first..first + run.len(), run[0].is_nan());
        let is_plain = match (is_empty, part_of(tile, columns.clone())?.0) {
            (false, _) => run.iter().all(|energy| SAFE_ENERGY.contains(energy)),
            (_, Stored::F32(values)) => is_missing(values),
            (_, Stored::F64(values)) => is_missing(values),
            (_, Stored::Sparse(_)) => false,
        };
        if !(job.samples.omit_missing && is_plain && runs.len() < MOST_RUNS) {
            return None;
        }
        first = columns.end;
        runs.push((columns, is_empty));
    }
    Some(runs)
}

pub(super) fn solve<T: Real, M: Solver>(
    engine: &mut Engine<M>,
    job: &Job<'_, M>,
    (whole, runs): (Part<'_, M>, Vec<Run>),
    output: &mut Output<'_, T>,
    tally: &mut Tally,
) -> Result<(), Error> {
    for (columns, is_empty) in runs {
        let places = Vec::from_iter(columns.clone());
        if is_empty {
            leave_empty(&places, job.solver.atoms().outputs(), output, tally);
            tally.missing += whole.tile.shape().0 * places.len();
        } else {
            let tile = part_of(whole.tile, columns).expect("the tile is dense");
            let part = Part { tile, places: Some(&places), ..whole };
            engine.correlate(job, &part);
            engine.solve(job, &part, output, tally)?;
        }
    }
    Ok(())
}

fn part_of(tile: Tile<'_>, columns: Range<usize>) -> Option<Tile<'_>> {
    match tile.0 {
        Stored::F32(values) => Some(Tile(Stored::F32(values.get(.., columns)))),
        Stored::F64(values) => Some(Tile(Stored::F64(values.get(.., columns)))),
        Stored::Sparse(_) => None,
    }
}

fn is_missing<E: Element>(values: MatRef<'_, E>) -> bool {
    let lines = if values.row_stride() == 1 { values } else { values.transpose() };
    lines.col_iter().all(|line| {
        line.try_as_col_major().is_some_and(|line| {
            vectorized(
                #[inline(always)]
                || line.as_slice().iter().fold(true, |all, value| all & value.to_f64().is_nan()),
            )
        })
    })
}
