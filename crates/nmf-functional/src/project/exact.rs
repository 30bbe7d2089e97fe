//! The exact projection, by exchange.
//!
//! The projection of `g` is `g` plus nonnegative multiples of the normals at the points where it
//! touches zero. Each round finds the best such sum for a working set of points, which is an NNLS,
//! and adds the points where the result still dips. That converges linearly, and [Newton's
//! method](super::newton) finishes it.

use super::newton::{Contact, polish};
use super::{Nearly, dictionary, nnls};
use crate::Cone;
use crate::cone::depth;
use crate::minima::Dip;
use crate::small::{columns, dot, plus, scaled, times};

/// Dips below this share of the root mean square of `g` are left to the lift.
const TOLERANCE: f64 = 1e-9;
/// Plain exchange takes about 20 rounds.
const MOST_ROUNDS: usize = 100;
/// A cold start has this many points for each function.
const DENSITY: usize = 2;
/// From this many negative coefficients on, a spline is projected by the interior-point method.
const MANY: usize = 32;
const PROBES: [f64; 5] = [-1.0, 1.0, 0.0, -0.6, 0.6];

/// Projects `g`, of norm 1, starting from the `contacts` and leaving the new ones there.
pub(super) fn project(cone: &Cone, g: &[f64], contacts: &mut Vec<Contact>) -> Option<Nearly> {
    let level = TOLERANCE * cone.height();
    let settled = |mut coordinates: Vec<f64>, dips: &[Dip]| {
        // What is left of a function that is nowhere positive is rounding.
        let is_zero = dot(&coordinates, &coordinates).sqrt() <= TOLERANCE;
        if is_zero {
            coordinates.fill(0.0);
        }
        Some(Nearly {
            coordinates,
            depth: Some(if is_zero { 0.0 } else { depth(dips) }),
            is_dual: true,
        })
    };
    let unused = |at| Contact { at, weight: 0.0 };
    let add_deep = |dips: &[Dip], working: &mut Vec<Contact>| {
        working.extend(dips.iter().filter(|dip| dip.value < -level).map(|dip| unused(dip.at)));
    };
    let finish = |contacts: &mut Vec<Contact>, working: &mut Vec<Contact>| {
        let c = polish(cone, g, contacts)?;
        let dips = cone.dips(&cone.coefficients(&c));
        if depth(&dips) <= level {
            return settled(c, &dips);
        }
        working.extend(contacts.iter().map(|contact| unused(contact.at)));
        add_deep(&dips, working);
        None
    };

    let coefficients = cone.coefficients(g);
    if coefficients.iter().filter(|&&value| value < -level).count() >= MANY
        && let Some(banded) = cone.banded()
    {
        contacts.clear();
        if cone.dips(&coefficients).is_empty() {
            return None;
        }
        let c = banded.project(cone, g, &coefficients);
        let dips = cone.dips(&cone.coefficients(&c));
        return settled(c, &dips);
    }
    let mut working = contacts.clone();
    if let Some(found) = finish(contacts, &mut working) {
        return Some(found);
    }
    // A few values usually show that `g` is negative somewhere, and save the search for its dips.
    if !PROBES.iter().any(|&t| cone.functions.value(&coefficients, t) < -level) {
        let dips = cone.dips(&coefficients);
        if depth(&dips) <= level {
            contacts.clear();
            return if dips.is_empty() { None } else { settled(g.to_vec(), &dips) };
        }
        add_deep(&dips, &mut working);
    }
    if working.len() <= contacts.len() || contacts.is_empty() {
        working.extend(cone.functions.grid(DENSITY).into_iter().map(unused));
    }
    for round in 1.. {
        let c = relax(cone, g, &mut working);
        let coefficients = cone.coefficients(&c);
        let held = merged(&working, |t| cone.functions.value(&coefficients, t) < 0.0);
        contacts.clone_from(&held);
        if let Some(found) = finish(contacts, &mut working) {
            return Some(found);
        }
        let dips = cone.dips(&coefficients);
        if depth(&dips) <= level || round == MOST_ROUNDS {
            *contacts = held;
            return settled(c, &dips);
        }
        add_deep(&dips, &mut working);
    }
    unreachable!("the last round returns")
}

/// The nearest function that is nonnegative at the `working` points. Those that hold it stay, in order.
fn relax(cone: &Cone, g: &[f64], working: &mut Vec<Contact>) -> Vec<f64> {
    working.sort_unstable_by(|a, b| a.at.total_cmp(&b.at).then(b.weight.total_cmp(&a.weight)));
    working.dedup_by_key(|contact| contact.at);
    let (points, start): (Vec<_>, Vec<_>) = working.iter().map(|it| (it.at, it.weight)).unzip();
    let normals = cone.normals(&points);
    let normals = columns(&normals, g.len());
    let weights = nnls(&dictionary(normals), &scaled(g, -1.0), &start);
    working.iter_mut().zip(&weights).for_each(|(contact, &weight)| contact.weight = weight);
    working.retain(|contact| contact.weight > 0.0);
    plus(g, 1.0, &times(normals, &weights))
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
