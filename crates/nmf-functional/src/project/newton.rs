//! Newton's method on the contacts of a projection.
//!
//! At each contact the function vanishes, and inside the interval so does its slope. The unknowns are
//! the changes of the weights, and the moves of the contacts times their weights. Without a term that
//! vanishes at the solution, their system is a Gram matrix plus a diagonal.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{
    LltRegularization, cholesky_in_place, cholesky_in_place_scratch,
};
use faer::linalg::cholesky::llt::solve::solve_in_place;
use faer::{Col, ColRef, Mat, Par};

use crate::Cone;

const MOST_STEPS: usize = 8;
/// The equations hold when the function has at most this along each normal, relative to `|g|`.
const TOLERANCE: f64 = 1e-12;
/// An unknown whose scaled pivot is this small depends on the others, as where a spline is zero
/// between two knots. A huge pivot then holds it still.
const DEPENDENT: LltRegularization<f64> =
    LltRegularization { dynamic_regularization_epsilon: 1e-11, dynamic_regularization_delta: 1e16 };

/// A point that holds the function at zero, with the multiple of its normal that does so.
#[derive(Clone, Copy, Debug)]
pub(super) struct Contact {
    pub at: f64,
    pub weight: f64,
}

/// The coordinates that these contacts lead to, if the steps converge. Weights stay positive.
pub(super) fn polish(
    cone: &Cone,
    g: ColRef<'_, f64>,
    contacts: &mut Vec<Contact>,
) -> Option<Col<f64>> {
    let mut before = f64::INFINITY;
    for _ in 0..MOST_STEPS {
        let count = Some(contacts.len()).filter(|&count| count > 0)?;
        // The values of the basis at every contact, and then its slopes.
        let mut table = Mat::zeros(cone.size(), 2 * count);
        let mut bends = Mat::zeros(cone.size(), count);
        for (at, contact) in contacts.iter().enumerate() {
            let is_free = f64::from(contact.at.abs() < 1.0);
            cone.functions.for_each(contact.at, |index, [value, slope, bend]| {
                (table[(index, at)], table[(index, count + at)]) = (value, is_free * slope);
                bends[(index, at)] = bend;
            });
        }
        let normals = &cone.inverse * table;
        let c = g + normals.subcols(0, count) * Col::from_fn(count, |at| contacts[at].weight);
        let (mut system, pulls) = (normals.transpose() * &normals, normals.transpose() * &c);
        let error = (0..2 * count)
            .map(|at| pulls[at].powi(2) / system[(at, at)])
            .fold(0.0, f64::max)
            .sqrt();
        if error <= TOLERANCE {
            return Some(c);
        } else if error > 4.0 * before {
            return None;
        }

        let bends = bends.transpose() * (cone.inverse.transpose() * &c);
        for (at, contact) in contacts.iter().enumerate() {
            system[(count + at, count + at)] += bends[at].abs() / contact.weight;
        }
        let step = solved(system, pulls)?;
        for (at, contact) in contacts.iter_mut().enumerate() {
            let weight = contact.weight - step[at];
            *contact = Contact {
                at: (contact.at - step[count + at] / weight.max(contact.weight)).clamp(-1.0, 1.0),
                weight,
            };
        }
        contacts.retain(|contact| contact.weight > 0.0 && !contact.at.is_nan());
        before = if contacts.len() < count { f64::INFINITY } else { error };
    }
    None
}

fn solved(mut system: Mat<f64>, mut right: Col<f64>) -> Option<Col<f64>> {
    let size = right.nrows();
    let scales = Col::from_fn(size, |at| system[(at, at)].max(f64::MIN_POSITIVE).sqrt().recip());
    for j in 0..size {
        (j..size).for_each(|i| system[(i, j)] *= scales[i] * scales[j]);
        right[j] *= scales[j];
    }
    let mut memory =
        MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut memory);
    cholesky_in_place(system.as_mut(), DEPENDENT, Par::Seq, stack, Default::default()).ok()?;
    solve_in_place(system.as_ref(), right.as_mat_mut(), Par::Seq, stack);
    Some(scales.as_diagonal() * right)
}
