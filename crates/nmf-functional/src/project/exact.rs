//! The exact projection, by exchange.
//!
//! The projection of `g` is `g` plus nonnegative multiples of the normals at the points where it
//! touches zero. Each round finds the best such sum for a working set of points, which is an NNLS,
//! and adds the points where the result still dips. That converges linearly, and [Newton's
//! method](super::newton) finishes it.

use faer::{Col, ColRef};

use super::newton::{Contact, polish};
use super::{Nearly, nnls};
use crate::Cone;
use crate::cone::depth;
use crate::minima::Dip;

/// Dips below this share of the root mean square of `g` are left to the lift.
const TOLERANCE: f64 = 1e-10;
/// Plain exchange takes about 20 rounds.
const MOST_ROUNDS: usize = 100;
/// A cold start has this many points for each function.
const DENSITY: usize = 2;

/// Projects `g`, of norm 1, starting from the `contacts` and leaving the new ones there.
pub(super) fn project(
    cone: &Cone,
    g: ColRef<'_, f64>,
    contacts: &mut Vec<Contact>,
) -> Option<Nearly> {
    let level = TOLERANCE / cone.one.norm_l2();
    let settled = |coordinates: Col<f64>, dips: &[Dip]| {
        // What is left of a function that is nowhere positive is rounding.
        let (coordinates, depth) = match coordinates.norm_l2() <= TOLERANCE {
            true => (Col::zeros(g.nrows()), 0.0),
            false => (coordinates, depth(dips)),
        };
        Some(Nearly { coordinates, depth: Some(depth), is_dual: true })
    };
    let dips_of = |c: ColRef<'_, f64>| cone.dips(&cone.coefficients(c));
    let deep = |dips: &[Dip]| {
        Vec::from_iter(
            dips.iter()
                .filter(|dip| dip.value < -level)
                .map(|dip| Contact { at: dip.at, weight: 0.0 }),
        )
    };
    let dips = dips_of(g);
    if depth(&dips) <= level {
        contacts.clear();
        return if dips.is_empty() { None } else { settled(g.to_owned(), &dips) };
    }
    let mut working = contacts.clone();
    if contacts.is_empty() {
        working
            .extend(cone.functions.grid(DENSITY).into_iter().map(|at| Contact { at, weight: 0.0 }));
        working.extend(deep(&dips));
    }
    for round in 1.. {
        if let Some(c) = polish(cone, g, contacts) {
            let dips = dips_of(c.as_ref());
            if depth(&dips) <= level {
                return settled(c, &dips);
            }
            working.extend(contacts.iter().map(|&contact| Contact { weight: 0.0, ..contact }));
            working.extend(deep(&dips));
        }
        let c = relax(cone, g, &mut working);
        let coefficients = cone.coefficients(c.as_ref());
        let dips = cone.dips(&coefficients);
        *contacts = merged(&working, |t| cone.functions.value(&coefficients, t) < 0.0);
        if depth(&dips) <= level || round == MOST_ROUNDS {
            return settled(c, &dips);
        }
        working.extend(deep(&dips));
    }
    unreachable!("the last round returns")
}

/// The nearest function that is nonnegative at the `working` points. Those that hold it stay, in order.
fn relax(cone: &Cone, g: ColRef<'_, f64>, working: &mut Vec<Contact>) -> Col<f64> {
    working.sort_unstable_by(|a, b| a.at.total_cmp(&b.at).then(b.weight.total_cmp(&a.weight)));
    working.dedup_by_key(|contact| contact.at);
    let (points, start): (Vec<_>, Vec<_>) = working.iter().map(|it| (it.at, it.weight)).unzip();
    let normals = cone.normals(&points);
    let is_warm = start.iter().any(|&weight| weight > 0.0);
    let weights = nnls(normals.as_ref(), (-g).as_ref(), if is_warm { &start } else { &[] });
    working.iter_mut().zip(&weights).for_each(|(contact, &weight)| contact.weight = weight);
    working.retain(|contact| contact.weight > 0.0);
    g + normals * ColRef::from_slice(&weights)
}

/// Neighbours with a dip between them stand for one contact, at their centre of weight.
fn merged(working: &[Contact], is_negative: impl Fn(f64) -> bool) -> Vec<Contact> {
    let merge = |group: &[Contact]| {
        let weight: f64 = group.iter().map(|contact| contact.weight).sum();
        let moment: f64 = group.iter().map(|contact| contact.weight * contact.at).sum();
        Contact { at: (moment / weight).clamp(-1.0, 1.0), weight }
    };
    working.chunk_by(|a, b| is_negative(0.5 * (a.at + b.at))).map(merge).collect()
}
