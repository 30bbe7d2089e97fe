//! The supports along the path of `½|Ax - b|² + λ Σx`, as `λ` falls to zero.

use super::problem::Problem;
use super::projection::LEAST_PIVOT;
use super::state::{NEGLIGIBLE, Tools};

/// Offers the NNLS solution on each support of the path, until one has `most` atoms.
pub(super) fn follow(problem: &Problem<'_>, tools: &mut Tools, most: usize) {
    let (count, mut path, mut last) = (problem.shape().1, std::mem::take(&mut tools.path), None);
    tools.reset(problem, false);
    path.support.clear();
    path.left.clear();
    path.left.extend(&problem.atoms.shares()[..count]);
    path.extend(problem, tools, 0);
    for _ in 0..10 * count {
        let Some(atom) = path.breakpoint(problem, tools, last) else { break };
        last = Some(atom);
        let position = path.support.iter().position(|&member| member == atom);
        match position {
            Some(position) => _ = tools.relaxation.exclude(path.support.remove(position)),
            None if path.support.len() >= most => break,
            None => {
                path.support.push(atom);
                tools.relaxation.allow(atom);
            }
        }
        path.extend(problem, tools, position.unwrap_or_else(|| path.support.len() - 1));
        // A positive least-squares solution is the NNLS solution, and of no use if it has too many atoms.
        let is_too_large =
            problem.rules.level(&path.support).is_none_or(|level| level > tools.best.highest());
        let least =
            NEGLIGIBLE * path.x.iter().fold(problem.energy.sqrt(), |mass, x| mass + x.abs());
        if !(is_too_large && path.x.iter().all(|&x| x > least)) {
            tools.relaxation.solve(problem.gram, usize::MAX);
            tools.offer_passed(problem);
        }
    }
    tools.path = path;
}

/// One stretch of the path, on which the solution is `x - λ rates`.
#[derive(Default)]
pub(super) struct Path {
    support: Vec<usize>,
    /// The penalty's weights, projected as the target is: for all atoms, before the first step and after each.
    left: Vec<f64>,
    coordinates: Vec<f64>,
    x: Vec<f64>,
    rates: Vec<f64>,
}

impl Path {
    /// Takes in the support, whose first `kept` atoms are as they were.
    fn extend(&mut self, problem: &Problem<'_>, tools: &mut Tools, kept: usize) {
        let (count, projection) = (problem.shape().1, &mut tools.projection);
        projection.steps.truncate(kept);
        self.coordinates.truncate(kept);
        self.left.truncate((kept + 1) * count);
        for (at, &atom) in self.support.iter().enumerate().skip(kept) {
            let step = projection.step(problem, atom);
            projection.push(problem, step);
            self.left.extend_from_within(at * count..);
            let left = &mut self.left[(at + 1) * count..];
            let coordinate = left[atom] * step.inverse;
            left.iter_mut()
                .zip(projection.row(at))
                .for_each(|(left, entry)| *left -= coordinate * entry);
            self.coordinates.push(coordinate);
        }
        self.x.clear();
        self.x.extend(projection.steps.iter().map(|step| step.along));
        self.rates.clone_from(&self.coordinates);
        projection.to_coefficients(&mut self.x);
        projection.to_coefficients(&mut self.rates);
    }

    /// The next atom to enter or leave, other than the one that just did.
    fn breakpoint(
        &self,
        problem: &Problem<'_>,
        tools: &Tools,
        last: Option<usize>,
    ) -> Option<usize> {
        let (products, norms) = tools.projection.left(problem);
        let noise = tools.relaxation.noise() * problem.energy.sqrt();
        let mut best = (0.0, None);
        let mut consider = |atom: usize, is_event: bool, penalty: f64| {
            let is_next = is_event & (penalty > best.0) & (Some(atom) != last);
            best = std::hint::select_unpredictable(is_next, (penalty, Some(atom)), best);
        };
        for ((&atom, x), &rate) in self.support.iter().zip(&self.x).zip(&self.rates) {
            consider(atom, rate < 0.0, x / rate);
        }
        let left = &self.left[self.support.len() * problem.shape().1..];
        for (atom, ((&left, &product), &norm)) in left.iter().zip(products).zip(norms).enumerate() {
            consider(atom, (left > 0.0) & (product > noise) & (norm > LEAST_PIVOT), product / left);
        }
        best.1
    }
}
