//! A primal-dual interior-point path, which nears the support in a few dozen factorizations
//! however ill-conditioned the dictionary is.

use super::cholesky::Factor;
use super::newton::{Newton, add};
use super::operator::dot;
use super::region::Region;

const MOST_ITERATIONS: usize = 120;
/// The path ends when the mean product of slack and multiplier has fallen by this.
const REDUCTION: f64 = 1e-26;
/// How much of the way to the boundary a step may go.
const REACH: f64 = 0.995;

/// One finite bound: `slack = sign (x - bound)`, kept apart from `x` so that it can become tiny.
struct Side {
    atom: usize,
    sign: f64,
    bound: f64,
    slack: f64,
    multiplier: f64,
}

/// Replaces `newton.x` by the end of the path, moved onto its bounds, if that is better.
pub(super) fn approach(newton: &mut Newton<'_>, region: Region<'_>, factor: &mut Factor<'_>) {
    let count = newton.x.len();
    let unit = newton.size() / (count as f64).sqrt();
    let is_open = |atom: usize| region.lower[atom] < region.upper[atom];
    let (mut x, mut sides) = (newton.x.clone(), Vec::new());
    for atom in (0..count).filter(|&atom| is_open(atom)) {
        let (lower, upper) = (region.lower[atom], region.upper[atom]);
        let gap = unit.min((upper - lower) / 2.0);
        x[atom] = x[atom].max(lower + gap).min(upper - gap);
        for (sign, bound) in
            [(1.0, lower), (-1.0, upper)].into_iter().filter(|side| side.1.is_finite())
        {
            let slack = (sign * (x[atom] - bound)).max(gap);
            sides.push(Side { atom, sign, bound, slack, multiplier: unit * unit / slack });
        }
    }
    let mut centring = 0.3;
    for _ in 0..MOST_ITERATIONS {
        let mean =
            sides.iter().map(|side| side.slack * side.multiplier).sum::<f64>() / sides.len() as f64;
        if sides.is_empty() || mean <= REDUCTION * unit * unit || newton.spend_iteration().is_some()
        {
            break;
        }
        let (aim, mut barrier) = (centring * mean, vec![0.0; count]);
        let mut pull = Vec::from_iter(
            newton
                .gradient(&x, true)
                .0
                .iter()
                .enumerate()
                .map(|(j, y)| if is_open(j) { -y } else { 0.0 }),
        );
        for side in &sides {
            barrier[side.atom] += side.multiplier / side.slack;
            pull[side.atom] += side.sign * aim / side.slack;
        }
        if !factor.refactor(|atom| is_open(atom).then(|| barrier[atom])) {
            break;
        }
        let mut step = factor.solve(&pull);
        if let Some((shares, _)) = region.sum {
            let along = factor
                .solve(&Vec::from_iter((0..count).map(|j| shares[j] * f64::from(is_open(j)))));
            let multiplier = (region.excess(&x) + dot(shares, &step)) / dot(shares, &along);
            add(&mut step, -multiplier, &along);
        }
        let changes = |side: &Side| {
            let slack = side.sign * step[side.atom];
            (slack, (aim - side.multiplier * slack) / side.slack - side.multiplier)
        };
        let rates = sides
            .iter()
            .map(|side| (-changes(side).0 / side.slack).max(-changes(side).1 / side.multiplier));
        let length = REACH / rates.fold(REACH, f64::max);
        for side in &mut sides {
            let (slack, multiplier) = changes(side);
            (side.slack, side.multiplier) =
                (side.slack + length * slack, side.multiplier + length * multiplier);
        }
        add(&mut x, length, &step);
        centring = (1.0 - length).powi(2).clamp(0.03, 0.5);
    }
    sides
        .iter()
        .filter(|side| side.slack < side.multiplier)
        .for_each(|side| x[side.atom] = side.bound);
    region.mend(&mut x);
    if !region.sums_up(&x) {
        region.project(&mut x);
    }
    x.iter_mut().enumerate().for_each(|(j, x)| *x = x.max(region.lower[j]).min(region.upper[j]));
    let before = newton.gradient(&newton.x.clone(), true).1;
    if newton.gradient(&x, true).1 < before {
        newton.x = x;
    }
}
