//! The supports along the path of `½|Ax - b|² + λ Σx`, as `λ` falls to zero.

use super::problem::Problem;
use super::projection::LEAST_PIVOT;
use super::state::Tools;

/// Offers the NNLS solution on each support of the path, until one has `most` atoms.
pub(super) fn follow(problem: &Problem<'_>, tools: &mut Tools, most: usize) {
    let (count, weights) = (problem.shape().1, problem.atoms.shares());
    tools.reset(problem, false);
    let mut path = Path { left: weights[..count].to_vec(), coordinates: Vec::new() };
    let (mut support, mut last) = (Vec::new(), None);
    for _ in 0..10 * count {
        let Some((_, atom)) = path.breakpoint(problem, tools, last) else { return };
        last = Some(atom);
        if let Some(position) = support.iter().position(|&member| member == atom) {
            support.remove(position);
            tools.relaxation.exclude(atom);
            tools.projection.steps.clear();
            path = Path { left: weights[..count].to_vec(), coordinates: Vec::new() };
        } else if support.len() >= most {
            return;
        } else {
            support.push(atom);
            tools.relaxation.allow(atom);
        }
        support[path.coordinates.len()..].iter().for_each(|&atom| path.push(problem, tools, atom));
        tools.relaxation.solve(problem.gram, usize::MAX);
        tools.offer_relaxed(problem);
    }
}

/// The penalty's weights, projected as the target is.
struct Path {
    left: Vec<f64>,
    coordinates: Vec<f64>,
}

impl Path {
    fn push(&mut self, problem: &Problem<'_>, tools: &mut Tools, atom: usize) {
        let step = tools.projection.step(problem, atom);
        tools.projection.push(problem, step);
        let (coordinate, row) =
            (self.left[atom] * step.inverse, tools.projection.row(self.coordinates.len()));
        self.left.iter_mut().zip(row).for_each(|(left, entry)| *left -= coordinate * entry);
        self.coordinates.push(coordinate);
    }

    /// The next penalty at which an atom enters or leaves, other than the one that just did.
    fn breakpoint(
        &self,
        problem: &Problem<'_>,
        tools: &Tools,
        last: Option<usize>,
    ) -> Option<(f64, usize)> {
        let projection = &tools.projection;
        let (mut x, mut rates) = (
            Vec::from_iter(projection.steps.iter().map(|step| step.along)),
            self.coordinates.clone(),
        );
        projection.to_coefficients(&mut x);
        projection.to_coefficients(&mut rates);
        let ((products, norms), noise) =
            (projection.left(problem), tools.relaxation.noise() * problem.energy.sqrt());
        let leaving = (0..x.len())
            .filter(|&at| rates[at] < 0.0)
            .map(|at| (x[at] / rates[at], projection.steps[at].atom));
        let can_enter = |&atom: &usize| {
            self.left[atom] > 0.0 && products[atom] > noise && norms[atom] > LEAST_PIVOT
        };
        let entering = (0..self.left.len())
            .filter(can_enter)
            .map(|atom| (products[atom] / self.left[atom], atom));
        let events = leaving.chain(entering).filter(|event| event.0 > 0.0 && Some(event.1) != last);
        events.reduce(|best, next| if next.0 > best.0 { next } else { best })
    }
}
