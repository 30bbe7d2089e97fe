//! Salmon: one budget of nonzeros for the whole matrix.

pub mod exchange;
mod select;

use nnls_core::{Output, Real, Status, Summary};

use self::select::{select, square};
use crate::Error;
use crate::survey::{Setup, Survey};

/// Levels are proved against prices this much to either side, so that a small change of the price
/// calls for no new search.
const MARGIN: f64 = 0.05;

/// Finds the fronts, shares out the `budget`, and writes each column's solution at its level.
///
/// A search does not find whole fronts. It guesses them, and then proves of each level only that it
/// cannot win at the current price, until a pass finds nothing better.
pub(crate) fn solve<T: Real>(
    setup: &Setup<'_>,
    budget: usize,
    mut output: Output<'_, T>,
) -> Result<Summary, Error> {
    let highest = setup.highest_level().min(budget);
    let mut survey = Survey::new(setup, highest, false, output.reborrow())?;
    let levels = loop {
        let (mut costs, width) = survey.take_norms();
        let unit = square(&mut costs, setup.watch);
        let selection = select(&costs, width, budget, setup.watch);
        if !survey.improve(
            &|norms| ceilings(norms, [unit, selection.price, selection.gap]),
            output.reborrow(),
        )? {
            break selection.levels;
        }
    };
    deliver(&survey, &levels, survey.status(), output)
}

/// `status` is the worst of the surveys of all columns.
fn deliver<T: Real>(
    survey: &Survey<'_>,
    levels: &[u16],
    status: Status,
    mut output: Output<'_, T>,
) -> Result<Summary, Error> {
    let mut summary = survey.deliver(levels, output.reborrow())?;
    // A column that was cut short may have deserved the nonzeros of any other.
    summary.status = summary.status.max(status);
    if summary.status != Status::Optimal {
        output.column_status.iter_mut().for_each(|status| *status = summary.status.max(*status));
    }
    Ok(summary)
}

/// The residual norm that each level of a front would have to beat to be part of a better total.
fn ceilings(norms: &[f64], [unit, price, gap]: [f64; 3]) -> Vec<f64> {
    let value = |level: usize| (norms[level] * unit).powi(2) + price * level as f64;
    let best = (0..norms.len()).min_by(|&a, &b| value(a).total_cmp(&value(b))).unwrap_or(0);
    let ceiling = |level: usize| {
        let margin = MARGIN * price * (1 + level.abs_diff(best)) as f64;
        (value(best) + gap + margin - price * level as f64).max(0.0).sqrt() / unit
    };
    (0..norms.len()).map(ceiling).collect()
}
