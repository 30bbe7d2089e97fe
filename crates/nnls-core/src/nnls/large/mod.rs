//! One large problem, dense or sparse, through products with the dictionary alone.
//!
//! Projected Newton steps by conjugate gradients find the support and then solve on it to rounding
//! error. Where that stalls, a dense problem goes to the active set. A sparse one takes an
//! interior-point path to its support and a sparse Cholesky factor as preconditioner, if that fits.

mod cholesky;
mod interior;
mod newton;
mod operator;
mod region;

use std::sync::OnceLock;

use self::cholesky::{Factor, Pattern};
use self::newton::{Ending, Newton};
use self::operator::Operator;
use self::region::Region;
use super::is_far;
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
    rough: OnceLock<Option<Vec<f32>>>,
    pattern: OnceLock<Option<Pattern>>,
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

    /// Solves the batch, and leaves in `open` the columns that a dense method should take over.
    pub fn solve(&self, atoms: &Atoms, batch: &mut Batch<'_>, open: &mut Vec<usize>) {
        let transpose = self.transpose.get_or_init(|| sparse::copy(atoms.sparse()?, true).ok());
        let operator =
            Operator { atoms, transpose: transpose.as_ref(), watch: batch.watch, rough: None };
        if self.rough.get().is_none() {
            // Made outside the cell: a thread of the pool must not block on work that it shares.
            let rough = operator.round();
            self.rough.get_or_init(|| rough);
        }
        let operator = Operator { rough: self.rough.get().and_then(Option::as_deref), ..operator };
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
            let is_final = ending == Ending::Stationary
                || atoms.sparse().is_some()
                || matches!(ending, Ending::Stopped(_));
            for atom in 0..atoms.len() {
                batch.solution.x.col_mut(atom)[column] =
                    if is_final { newton.x[atom] } else { 0.0 };
            }
            batch.solution.measure(atoms, batch.tile, &[column]);
            let (error, norm) =
                (batch.solution.error[column], batch.products.energy()[column].sqrt());
            let size = norm + operator::norm(&newton.x);
            let is_exact = error.sqrt() <= (1e-12 * norm).max(batch.solution.spacing() * size);
            batch.solution.status[column] = match ending {
                Ending::Stopped(status) => status,
                Ending::Stationary
                    if is_exact || is_far(error + super::penalty(atoms, batch, column), size) =>
                {
                    Status::Optimal
                }
                _ if atoms.sparse().is_none() => {
                    open.push(column);
                    Status::Optimal
                }
                // A tiny gradient bounds the excess of a tiny residual only with the conditioning.
                Ending::Stationary => Status::Converged,
                Ending::Stalled => Status::IterationLimit,
            };
        }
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
        let Some(pattern) = pattern else { return newton.run(region, None, MOST_STEPS) };
        let mut factor = Factor::new(pattern, atoms.ridge(), watch);
        interior::approach(newton, region, &mut factor);
        newton.run(region, Some(&mut factor), MOST_FACTORED_STEPS)
    }
}
