//! Block principal pivoting (Kim and Park 2011), one column at a time.
//!
//! It serves dictionaries too large for [`lanes`](super::lanes). Its iterates are infeasible and it
//! needs independent atoms, so it only names a support; the active set confirms or repairs it.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::{Mat, MatMut, Par};

use crate::batch::Batch;
use crate::kernel::Panel;

/// Full exchanges allowed without a new record before only one atom is flipped.
const CREDIT: usize = 3;
/// Beyond this the backup rule is crawling, and the active set is faster.
const MOST_ROUNDS: usize = 30;

/// Replaces each column's coefficients by 1 on the support found and 0 elsewhere.
pub(super) fn guess_supports(gram: &Panel, batch: &mut Batch<'_>) {
    let count = gram.nrows();
    for column in 0..batch.tile.shape().1 {
        let x = &mut batch.solution.x;
        let target = |atom| batch.products.of_atom(atom)[column] - batch.limits.linear()[atom];
        let targets: Vec<f64> = (0..count).map(target).collect();
        let mut passive: Vec<bool> =
            (0..count).map(|atom| batch.warm && x.col(atom)[column] > 0.0).collect();
        let (mut record, mut credit) = (count + 1, CREDIT);
        for _ in (0..MOST_ROUNDS).take_while(|_| batch.watch.poll().is_none()) {
            let Some(mut violated) = violations(gram, &targets, &passive) else {
                passive.fill(false);
                break;
            };
            if violated.is_empty() {
                break;
            } else if violated.len() < record {
                (record, credit) = (violated.len(), CREDIT);
            } else if credit > 0 {
                credit -= 1;
            } else {
                violated.drain(..violated.len() - 1);
            }
            violated.into_iter().for_each(|atom| passive[atom] ^= true);
        }
        (0..count).for_each(|atom| x.col_mut(atom)[column] = f64::from(passive[atom]));
    }
}

/// Replaces a lower triangle by its Cholesky factor; `None` if it is not positive definite.
fn cholesky(matrix: MatMut<'_, f64>) -> Option<()> {
    let (regularization, parameters) = Default::default();
    let mut memory = MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f64>(
        matrix.nrows(),
        Par::Seq,
        parameters,
    ));
    llt::factor::cholesky_in_place(
        matrix,
        regularization,
        Par::Seq,
        MemStack::new(&mut memory),
        parameters,
    )
    .ok()
    .map(drop)
}

/// The passive atoms with a negative coefficient and the others with a negative gradient, or `None`
/// if the passive atoms are dependent.
fn violations(gram: &Panel, targets: &[f64], passive: &[bool]) -> Option<Vec<usize>> {
    let support: Vec<usize> = (0..passive.len()).filter(|&atom| passive[atom]).collect();
    let size = support.len();
    let mut factor = Mat::from_fn(size, size, |i, j| gram.col(support[j])[support[i]]);
    let mut z = Mat::from_fn(size, 1, |i, _| targets[support[i]]);
    cholesky(factor.as_mut())?;
    llt::solve::solve_in_place(factor.as_ref(), z.as_mut(), Par::Seq, MemStack::new(&mut []));

    let mut signs: Vec<f64> = targets.iter().map(|target| -target).collect();
    for (position, &atom) in support.iter().enumerate() {
        let weight = z[(position, 0)];
        signs.iter_mut().zip(gram.col(atom)).for_each(|(y, g)| *y += weight * g);
    }
    support.iter().enumerate().for_each(|(position, &atom)| signs[atom] = z[(position, 0)]);
    Some((0..signs.len()).filter(|&atom| signs[atom] < 0.0).collect())
}
