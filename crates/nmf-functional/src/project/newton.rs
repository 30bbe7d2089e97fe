//! Newton's method on the contacts of a projection.
//!
//! At each contact the function vanishes, and inside the interval so does its slope. The unknowns are
//! the changes of the weights, and the moves of the contacts times their weights. Without a term that
//! vanishes at the solution, their system is a Gram matrix plus a diagonal.

use std::mem::MaybeUninit;

use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt::factor::{
    LltRegularization, cholesky_in_place, cholesky_in_place_scratch,
};
use faer::linalg::cholesky::llt::solve::solve_in_place;
use faer::{MatMut, Par};

use crate::Cone;
use crate::small::{columns, dot, plus, times};

const MOST_STEPS: usize = 8;
/// The equations hold when the function has at most this along each normal, relative to `|g|`.
const TOLERANCE: f64 = 1e-11;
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
pub(super) fn polish(cone: &Cone, g: &[f64], contacts: &mut Vec<Contact>) -> Option<Vec<f64>> {
    let (size, mut before) = (cone.size(), f64::INFINITY);
    for _ in 0..MOST_STEPS {
        let count = Some(contacts.len()).filter(|&count| count > 0)?;
        // The values of the basis at every contact, then its slopes, and then its bends.
        let mut table = vec![0.0; 3 * size * count];
        for (at, contact) in contacts.iter().enumerate() {
            let is_free = f64::from(contact.at.abs() < 1.0);
            cone.functions.for_each(contact.at, |index, [value, slope, bend]| {
                table[at * size + index] = value;
                table[(count + at) * size + index] = is_free * slope;
                table[(2 * count + at) * size + index] = bend;
            });
        }
        let (table, bends) = table.split_at(2 * size * count);
        let normals = times(cone.inverse.as_ref(), table);
        let (view, weights) =
            (columns(&normals, size), Vec::from_iter(contacts.iter().map(|it| it.weight)));
        let c = plus(g, 1.0, &times(view.subcols(0, count), &weights));
        let (mut system, mut step) =
            (times(view.transpose(), &normals), times(view.transpose(), &c));
        let diagonal = |at: usize| at * (2 * count + 1);
        let error = (0..2 * count)
            .map(|at| step[at].powi(2) / system[diagonal(at)])
            .fold(0.0, f64::max)
            .sqrt();
        if error <= TOLERANCE {
            return Some(c);
        } else if error > 4.0 * before {
            return None;
        }

        let coefficients = cone.coefficients(&c);
        for (at, bends) in bends.chunks(size).enumerate() {
            system[diagonal(count + at)] += dot(bends, &coefficients).abs() / weights[at];
        }
        solve(&mut system, &mut step)?;
        for (at, contact) in contacts.iter_mut().enumerate() {
            let weight = contact.weight - step[at];
            let shift = step[count + at] / weight.max(contact.weight);
            *contact = Contact { at: (contact.at - shift).clamp(-1.0, 1.0), weight };
        }
        contacts.retain(|contact| contact.weight > 0.0 && !contact.at.is_nan());
        before = if contacts.len() < count { f64::INFINITY } else { error };
    }
    None
}

/// Replaces `right` by the solution, and destroys the `system`.
fn solve(system: &mut [f64], right: &mut [f64]) -> Option<()> {
    let size = right.len();
    let scales = Vec::from_iter(
        system.iter().step_by(size + 1).map(|it| it.max(f64::MIN_POSITIVE).sqrt().recip()),
    );
    let rescale = |values: &mut [f64], factor: f64| {
        values.iter_mut().zip(&scales).for_each(|(value, scale)| *value = *value * scale * factor);
    };
    system.chunks_mut(size).zip(&scales).for_each(|(column, &scale)| rescale(column, scale));
    rescale(right, 1.0);
    let bytes = cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default())
        .unaligned_bytes_required();
    let mut memory = vec![MaybeUninit::uninit(); bytes];
    let (mut system, stack) =
        (MatMut::from_column_major_slice_mut(system, size, size), MemStack::new(&mut memory));
    cholesky_in_place(system.as_mut(), DEPENDENT, Par::Seq, stack, Default::default()).ok()?;
    solve_in_place(
        system.as_ref(),
        MatMut::from_column_major_slice_mut(right, size, 1),
        Par::Seq,
        stack,
    );
    rescale(right, 1.0);
    Some(())
}
