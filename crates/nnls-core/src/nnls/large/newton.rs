//! Projected Newton steps, each found by conjugate gradients on the atoms that are free to move.

use super::cholesky::Factor;
use super::operator::{Operator, dot, norm};
use super::region::Region;
use crate::batch::Limits;
use crate::kernel::padded;
use crate::{Status, Tile};

/// A step is taken if it gains this share of what its slope promises.
const ARMIJO: f64 = 0.01;
/// Gradients from rounded atoms serve until they are this small, relative to the problem.
const ROUGH: f64 = 3e-5;
const MOST_HALVINGS: i32 = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// The optimality conditions hold to rounding error.
    Stationary,
    Stalled,
    Stopped(Status),
}

/// Bold steps are fast, but their clipping can jam. The other two are Moré and Toraldo's (1991),
/// and always make progress.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    /// A Newton step on the free atoms and on all that pull away from their bounds.
    Bold,
    /// A projected gradient step.
    Gradient,
    /// A Newton step on the free atoms alone.
    Face,
}

pub(super) struct Newton<'a> {
    pub operator: Operator<'a>,
    /// Always feasible.
    pub x: Vec<f64>,
    linear: &'a [f64],
    b: Vec<f64>,
    /// Scratch for a vector as long as `b`.
    image: Vec<f64>,
    all: Vec<usize>,
    iterations: usize,
    /// At a stationary point, whether some held atom's slope is lost in the tolerance.
    pub has_faint_slope: bool,
}

impl<'a> Newton<'a> {
    pub fn new(operator: Operator<'a>, limits: &'a Limits, tile: Tile<'_>, column: usize) -> Self {
        let (rows, count) = operator.atoms.shape();
        let (image, mut b) = (vec![0.0; padded(rows)], vec![0.0; padded(rows)]);
        tile.copy_column(column, &mut b);
        let (x, all) = (limits.start()[..count].to_vec(), (0..count).collect());
        Self {
            operator,
            x,
            linear: &limits.linear()[..count],
            b,
            image,
            all,
            iterations: 0,
            has_faint_slope: false,
        }
    }

    /// The size of the problem's numbers.
    pub fn size(&self) -> f64 {
        norm(&self.b) + norm(&self.x)
    }

    /// Counts an outer iteration, and says why the run must stop if it must.
    pub fn spend_iteration(&mut self) -> Option<Status> {
        let watch = self.operator.watch;
        self.iterations += 1;
        let spent = watch.budget().max_iterations.is_some_and(|most| self.iterations > most);
        watch.poll().or(spent.then_some(Status::IterationLimit))
    }

    /// The gradient at `x`, and the root of twice the objective.
    pub fn gradient(&mut self, x: &[f64], is_exact: bool) -> (Vec<f64>, f64) {
        let operator = if is_exact { self.operator.exact() } else { self.operator };
        operator.times(x, &mut self.image);
        self.image.iter_mut().zip(&self.b).for_each(|(fit, b)| *fit -= b);
        let (mut y, mut value) = (vec![0.0; x.len()], dot(&self.image, &self.image));
        operator.adjoint(&self.image, &self.all, &mut y);
        for (j, ridge) in self.operator.atoms.ridge()[..x.len()].iter().enumerate() {
            y[j] += ridge * x[j] + self.linear[j];
            value += x[j] * (ridge * x[j] + 2.0 * self.linear[j]);
        }
        (y, value.sqrt())
    }

    /// Iterates from `x` for about this many conjugate-gradient `steps`.
    pub fn run(
        &mut self,
        region: Region<'_>,
        mut factor: Option<&mut Factor<'_>>,
        mut steps: usize,
    ) -> Ending {
        let (mut was_moving, mut turn) = (vec![false; self.x.len()], Turn::Bold);
        let mut is_exact = self.operator.rough.is_none();
        loop {
            let (mut y, value) = self.gradient(&self.x.clone(), is_exact);
            let steepest = region.steepest(&self.x, &mut y);
            let worst = largest(&steepest);
            let tolerance = (1e-10 * value).max(8e-15 * self.size()).min(1e-13 * self.size());
            if !is_exact && worst <= ROUGH * self.size() {
                is_exact = true;
                continue;
            } else if worst <= tolerance {
                let is_faint = |j: usize| {
                    !region.is_free(&self.x, j) && y[j] != 0.0 && y[j].abs() <= 2.0 * tolerance
                };
                self.has_faint_slope = (0..y.len()).any(is_faint);
                return Ending::Stationary;
            } else if let Some(status) = self.spend_iteration() {
                return Ending::Stopped(status);
            } else if steps == 0 {
                return Ending::Stalled;
            }

            steps = steps.saturating_sub(2);
            if turn == Turn::Gradient {
                let downhill = Vec::from_iter(y.iter().map(|y| -y));
                if self.search(region, &y, &downhill).is_none() {
                    return self.operator.watch.poll().map_or(Ending::Stalled, Ending::Stopped);
                }
                turn = Turn::Face;
                continue;
            }
            let may_leave = |j: usize| turn == Turn::Bold && steepest[j].abs() > tolerance / 2.0;
            let is_moving =
                Vec::from_iter((0..y.len()).map(|j| region.is_free(&self.x, j) || may_leave(j)));
            let moving = Vec::from_iter((0..y.len()).filter(|&j| is_moving[j]));
            // The step is worth as much accuracy as the set of moving atoms has stability.
            let finest = if self.operator.rough.is_some() { ROUGH } else { 1e-6 };
            let changed = is_moving.iter().zip(&was_moving).filter(|(a, b)| a != b).count();
            let goal = (worst * (changed as f64 / moving.len() as f64).clamp(finest, 0.2))
                .max(tolerance / 4.0);
            is_exact |= goal <= ROUGH * self.size();
            let factor = factor.as_deref_mut().and_then(|factor| {
                factor.refactor(|j| is_moving[j].then_some(0.0)).then_some(&mut *factor)
            });
            let direction = self.direction(region, &y, &moving, goal, factor, &mut steps);
            let (lower, upper) = region.pinned(&self.x, |j| is_moving[j]);
            let halvings =
                self.search(Region { lower: &lower, upper: &upper, ..region }, &y, &direction);
            turn = if halvings.is_some_and(|halvings| halvings <= 2) {
                Turn::Bold
            } else {
                Turn::Gradient
            };
            was_moving = is_moving;
        }
    }

    /// Conjugate gradients on the `moving` atoms, until no slope among them exceeds `goal`.
    fn direction(
        &mut self,
        region: Region<'_>,
        y: &[f64],
        moving: &[usize],
        goal: f64,
        mut factor: Option<&mut Factor<'_>>,
        steps: &mut usize,
    ) -> Vec<f64> {
        let (count, ridge) = (y.len(), self.operator.atoms.ridge());
        let inverse_norms = self.operator.atoms.inverse_norms();
        let mut precondition = |v: &[f64]| match &mut factor {
            Some(factor) => factor.solve(v),
            None => v.iter().zip(inverse_norms).map(|(v, inverse)| v * inverse * inverse).collect(),
        };
        let spread = |values: &[f64], sign: f64| {
            let mut spread = vec![0.0; count];
            moving.iter().for_each(|&j| spread[j] = sign * values[j]);
            spread
        };
        let normal = region.sum.map(|(shares, _)| spread(shares, 1.0));
        let normal = normal.map(|shares| (precondition(&shares), shares));
        let (mut residual, mut direction, mut path) =
            (spread(y, -1.0), vec![0.0; count], vec![0.0; count]);
        let (mut products, mut energy) = (vec![0.0; moving.len()], f64::INFINITY);
        let reach = 1e3 * self.size();
        loop {
            let mut scaled = precondition(&residual);
            if let Some((along, shares)) = &normal {
                let multiplier = dot(along, &residual) / dot(along, shares);
                add(&mut scaled, -multiplier, along);
                add(&mut residual, -multiplier, shares);
            }
            if largest(&residual) <= goal || *steps == 0 || self.operator.watch.poll().is_some() {
                return direction;
            }
            *steps -= 1;
            let previous = std::mem::replace(&mut energy, dot(&scaled, &residual));
            path.iter_mut()
                .zip(&scaled)
                .for_each(|(path, scaled)| *path = scaled + *path * (energy / previous));
            let curvature = self.curvature(&path);
            // Dependent atoms can leave a direction with no curvature; the bounds must end that.
            let (length, longest) = (energy / curvature, reach / largest(&path));
            if !(length > 0.0 && length < longest) {
                add(
                    &mut direction,
                    if length >= longest && longest.is_finite() { longest } else { 0.0 },
                    &path,
                );
                return direction;
            }
            add(&mut direction, length, &path);
            self.operator.adjoint(&self.image, moving, &mut products);
            for (&j, product) in moving.iter().zip(&products) {
                residual[j] -= length * (product + ridge[j] * path[j]);
            }
        }
    }

    /// The second derivative along `step`. Leaves `A step` in `image`.
    fn curvature(&mut self, step: &[f64]) -> f64 {
        self.operator.times(step, &mut self.image);
        let ridge =
            step.iter().zip(self.operator.atoms.ridge()).map(|(step, ridge)| ridge * step * step);
        dot(&self.image, &self.image) + ridge.sum::<f64>()
    }

    /// Backtracks along the projection of a ray, and counts the halvings if `x` moved. The gain
    /// comes from the step, since a difference of objectives would be lost in their rounding.
    fn search(&mut self, region: Region<'_>, y: &[f64], direction: &[f64]) -> Option<i32> {
        for halvings in 0..MOST_HALVINGS {
            let mut trial = self.x.clone();
            add(&mut trial, 0.5_f64.powi(halvings), direction);
            region.project(&mut trial);
            let step = Vec::from_iter(trial.iter().zip(&self.x).map(|(trial, x)| trial - x));
            let slope = dot(y, &step);
            if slope < 0.0 && slope + self.curvature(&step) / 2.0 <= ARMIJO * slope {
                self.x = trial;
                return Some(halvings);
            } else if self.operator.watch.poll().is_some() {
                break;
            }
        }
        None
    }
}

pub(super) fn add(to: &mut [f64], weight: f64, v: &[f64]) {
    to.iter_mut().zip(v).for_each(|(to, v)| *to += weight * v);
}

fn largest(values: &[f64]) -> f64 {
    // The bits of magnitudes order as the magnitudes do, with NaN above all.
    f64::from_bits(values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0))
}
