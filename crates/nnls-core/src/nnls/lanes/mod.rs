//! Block principal pivoting for few atoms, with one column in each SIMD lane.
//!
//! Every lane has its own support, yet all run the same instructions: an `LDLᵀ` factorization in
//! which an atom outside the support gets an inverse pivot of zero, and so takes no part. There is
//! no table of supports to build and no branch to mispredict.

mod point;
mod rounds;

use self::rounds::Rounds;
use super::active_set::Attempt;
use super::{gram_noise, is_far};
use crate::Sum;
use crate::batch::{Atoms, Batch};
use crate::kernel::{LANES, Panel, dispatch};

/// Up to this many atoms, each number has code of its own and the factor stays in registers.
const EXACT: usize = 8;
/// Up to this many atoms, the loops of the factorization are unrolled.
const UNROLLED: usize = 16;
/// The most atoms. An odd number keeps the rows of the factor in different cache sets.
const CAPACITY: usize = 33;
/// Bounds the trace of the inverse Gram matrix, so that coefficients keep eight digits at worst.
const MOST_INFLATION: f64 = 1e8;
/// The rounding in the sum's multiplier grows with the ratio of the atoms' norms.
const LEAST_SHARE: f64 = 1.0 / 1024.0;

/// An atom's place in one column: 0 at its lower bound, or one of these.
const PASSIVE: f64 = 1.0;
const AT_UPPER: f64 = -1.0;

/// A dictionary on which every support is well conditioned.
#[derive(Debug)]
pub(super) struct Lanes {
    /// The Gram matrix. Under `sum = 1` the outer product of the shares is added: that changes no
    /// answer, and makes the matrix definite whenever the constrained problem is regular.
    gram: Vec<f64>,
    inverse: Vec<f64>,
    /// The trace of `inverse`.
    inflation: f64,
}

#[derive(Default)]
pub(super) struct Workspace {
    /// Each atom's place in each column, then `|b|`, then `|b| + |x|₁` or -1 while unsolved.
    state: Panel,
    /// The first columns of the vectors that are not finished.
    pending: Vec<usize>,
}

impl Lanes {
    /// Whether it is worth preparing the lanes for a batch of this size.
    pub fn may_pay(atoms: usize, columns: usize) -> bool {
        atoms <= CAPACITY && columns >= 4
    }

    /// Whether this beats the active set. Coherent atoms take many rounds here, and give the small
    /// supports that suit the active set.
    pub fn is_fastest(&self, atoms: usize) -> bool {
        atoms <= UNROLLED + 2 || self.inflation < 20.0 * atoms as f64
    }

    pub fn new(atoms: &Atoms, gram: &Panel) -> Option<Self> {
        let (count, sum) = (atoms.len(), atoms.settings().sum);
        let shares = &atoms.shares()[..count];
        if count > CAPACITY || sum != Sum::Free && shares.iter().any(|&share| share < LEAST_SHARE) {
            return None;
        }
        let shift = f64::from(sum == Sum::One);
        let row =
            |i: usize| (0..count).map(move |j| gram.col(i)[j] + shift * shares[i] * shares[j]);
        let mut gram: Vec<f64> = (0..count).flat_map(row).collect();
        if !atoms.settings().is_boxed() {
            // A zero atom stays at zero with any pivot.
            gram.iter_mut()
                .step_by(count + 1)
                .filter(|pivot| **pivot == 0.0)
                .for_each(|pivot| *pivot = 1.0);
        }
        let inverse = invert(gram.clone(), count)?;
        let inflation = inverse.iter().step_by(count + 1).sum();
        (inflation <= MOST_INFLATION).then_some(Self { gram, inverse, inflation })
    }

    /// Solves the batch. Columns that do not settle go to `open`, with a guess at their support.
    pub fn solve(
        &self,
        atoms: &Atoms,
        batch: &mut Batch<'_>,
        workspace: &mut Workspace,
        open: &mut Vec<usize>,
        near: &mut Vec<Attempt>,
    ) {
        let (columns, count) = (batch.tile.shape().1, atoms.len());
        workspace.state.reshape(columns, count + 2);
        let plain = batch.limits.sum == Sum::Free
            && !(batch.limits.boxed || batch.limits.has_linear || atoms.settings().l2 > 0.0);
        macro_rules! by_size {
            ($($sizes:pat => $size:expr,)*) => {
                match count {
                    $($sizes if plain => dispatch(Rounds::<{ $size }, true> { lanes: self, atoms, batch, workspace }),
                      $sizes => dispatch(Rounds::<{ $size }, false> { lanes: self, atoms, batch, workspace }),)*
                }
            };
        }
        by_size! {
            2 => 2, 3 => 3, 4 => 4, 5 => 5, 6 => 6, 7 => 7, EXACT => EXACT,
            0..=UNROLLED => UNROLLED,
            _ => CAPACITY,
        }

        let (state, solution) = (&workspace.state, &mut *batch.solution);
        let doubt = gram_noise(atoms.shape().0).powi(2) * self.inflation;
        for column in workspace.pending.iter().flat_map(|&run| run..columns.min(run + LANES)) {
            let mass = state.col(count + 1)[column];
            if mass < 0.0 {
                for atom in 0..count {
                    solution.x.col_mut(atom)[column] = state.col(atom)[column].max(0.0);
                }
                open.push(column);
            } else if !is_far(solution.error[column], mass) {
                near.push(Attempt { column, mass, doubt: doubt * mass * mass });
            }
        }
    }
}

/// By Gauss-Jordan sweeps; `None` unless the matrix is safely positive definite.
fn invert(mut matrix: Vec<f64>, size: usize) -> Option<Vec<f64>> {
    let mut swept = vec![0.0; size];
    for k in 0..size {
        let pivot = Some(matrix[k * size + k]).filter(|&pivot| pivot * MOST_INFLATION > 1.0)?;
        matrix[k * size + k] = 1.0;
        swept.iter_mut().zip(&matrix[k * size..]).for_each(|(swept, value)| *swept = value / pivot);
        for (i, row) in matrix.chunks_exact_mut(size).enumerate() {
            if i == k {
                row.copy_from_slice(&swept);
            } else {
                let factor = std::mem::take(&mut row[k]);
                row.iter_mut().zip(&swept).for_each(|(value, swept)| *value -= factor * swept);
            }
        }
    }
    Some(matrix)
}
