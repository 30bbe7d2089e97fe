//! One large problem, dense or sparse, through products with the dictionary alone.
//!
//! Projected Newton steps by conjugate gradients find the support and then solve on it to rounding
//! error. Where that stalls, a dictionary with a sparse Cholesky factor takes an interior-point path
//! to its support, and that factor as preconditioner. What is still in doubt goes to the active set.

mod cholesky;
mod interior;
mod newton;
mod operator;
mod region;
mod rough;

use std::sync::OnceLock;

use self::cholesky::{Factor, Pattern};
use self::newton::{Ending, Newton};
use self::operator::Operator;
use self::region::Region;
use self::rough::Rough;
use super::{is_far, penalty};
use crate::batch::{Atoms, Batch};
use crate::sparse::{self, Sparse};
use crate::{Method, Status, Sum};

/// Conjugate-gradient steps on a sparse problem before a factorization is considered.
const PLAIN_STEPS: usize = 600;
/// Steps after which a sparse problem is given up.
const MOST_STEPS: usize = 100_000;
/// The same with a factorization, where a few are enough unless rounding is in the way.
const MOST_FACTORED_STEPS: usize = 3000;

/// What is kept between columns.
#[derive(Debug, Default)]
pub(super) struct Large {
    transpose: OnceLock<Option<Sparse>>,
    rough: OnceLock<Option<Rough>>,
    pattern: OnceLock<Option<Pattern>>,
}

/// Where iteration left a column that the active set takes over.
pub(super) struct Handover {
    pub column: usize,
    x: Vec<f64>,
    /// The squared residual, and twice the objective.
    errors: (f64, f64),
}

impl Handover {
    /// Goes back to this point if the active set was stopped at a worse one.
    pub fn reclaim(self, atoms: &Atoms, batch: &mut Batch<'_>) {
        let Self { column, x, errors: (error, objective) } = self;
        if batch.solution.status[column].is_early()
            && objective < batch.solution.error[column] + penalty(atoms, batch, column)
        {
            x.iter().enumerate().for_each(|(atom, &x)| batch.solution.x.col_mut(atom)[column] = x);
            batch.solution.error[column] = error;
        }
    }
}

impl Large {
    /// Whether some dozens of products per column cost less than the Gram matrix and its updates.
    pub fn is_fastest(atoms: &Atoms, columns: usize) -> bool {
        let (rows, count) = atoms.shape();
        atoms.sparse().is_some()
            || atoms.settings().method == Method::Auto
                && rows >= count
                && count >= 400 * (columns + 1)
    }

    /// Solves the batch, except for the columns that the active set should take over.
    pub fn solve(&self, atoms: &Atoms, batch: &mut Batch<'_>) -> Vec<Handover> {
        let mut handovers = Vec::new();
        let transpose = self.transpose.get_or_init(|| sparse::copy(atoms.sparse()?, true).ok());
        let operator =
            Operator { atoms, transpose: transpose.as_ref(), watch: batch.watch, rough: None };
        if self.rough.get().is_none() {
            // Made outside the cell: a thread of the pool must not block on work that it shares.
            let rough = Rough::new(atoms.panel(), batch.watch);
            self.rough.get_or_init(|| rough);
        }
        let operator = Operator { rough: self.rough.get().and_then(Option::as_ref), ..operator };
        for column in 0..batch.tile.shape().1 {
            let mut newton = Newton::new(operator, batch.limits, batch.tile, column);
            let mut ending = self.finish(
                &mut newton,
                Region::new(atoms, batch.limits, batch.limits.sum == Sum::One),
            );
            let on_sum = Region::new(atoms, batch.limits, true);
            if batch.limits.sum == Sum::AtMostOne && on_sum.excess(&newton.x) > 0.0 {
                on_sum.project(&mut newton.x);
                if ending == Ending::Stationary {
                    ending = self.finish(&mut newton, on_sum);
                }
            }
            newton
                .x
                .iter()
                .enumerate()
                .for_each(|(atom, &x)| batch.solution.x.col_mut(atom)[column] = x);
            batch.solution.measure(atoms, batch.tile, &[column]);
            let (error, norm) =
                (batch.solution.error[column], batch.products.energy()[column].sqrt());
            let (size, objective) =
                (norm + operator::norm(&newton.x), error + penalty(atoms, batch, column));
            let is_exact = objective.sqrt()
                <= (1e-12 * norm).max(batch.solution.spacing() * size.min(1e3 * norm));
            // A faint slope can still be worth much, along huge terms that cancel.
            let is_blind = newton.has_faint_slope && can_cancel(atoms, batch);
            batch.solution.status[column] = match ending {
                Ending::Stopped(status) => status,
                Ending::Stationary if is_exact || is_far(objective, size) && !is_blind => {
                    Status::Optimal
                }
                _ if atoms.fits_densely() => {
                    if ending == Ending::Stalled {
                        (0..atoms.len())
                            .for_each(|atom| batch.solution.x.col_mut(atom)[column] = 0.0);
                    }
                    handovers.push(Handover { column, x: newton.x, errors: (error, objective) });
                    Status::Optimal
                }
                // The gradient is at its rounding error, which huge coefficients make meaningless.
                Ending::Stationary if size <= 1e3 * norm.max(error.sqrt()) => Status::Converged,
                _ => Status::IterationLimit,
            };
        }
        handovers
    }

    fn finish(&self, newton: &mut Newton<'_>, region: Region<'_>) -> Ending {
        let Operator { atoms, transpose, watch, .. } = newton.operator;
        let Some(matrix) = atoms.sparse() else {
            return newton.run(region, None, 60 + atoms.len() / 16);
        };
        let ending = newton.run(region, None, PLAIN_STEPS);
        if ending != Ending::Stalled {
            return ending;
        }
        let pattern = self.pattern.get_or_init(|| Pattern::new(matrix, transpose?.as_ref()));
        let Some(pattern) =
            pattern.as_ref().filter(|pattern| !(pattern.is_crowded() && atoms.fits_densely()))
        else {
            return if atoms.fits_densely() {
                ending
            } else {
                newton.run(region, None, MOST_STEPS)
            };
        };
        let mut factor = Factor::new(pattern, atoms.ridge(), watch);
        interior::approach(newton, region, &mut factor);
        newton.run(region, Some(&mut factor), MOST_FACTORED_STEPS)
    }
}

fn can_cancel(atoms: &Atoms, batch: &Batch<'_>) -> bool {
    let entries = atoms.sparse().map_or(atoms.panel().values(), |matrix| matrix.val());
    batch.limits.lower().iter().chain(entries).any(|&value| value < 0.0)
}
