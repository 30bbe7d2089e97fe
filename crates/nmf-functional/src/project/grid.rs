//! The projections that ask for nonnegativity only on a grid.

use std::sync::OnceLock;

use faer::linalg::solvers::SolveLstsq;
use faer::{Col, Mat};
use good_lp::{
    DualValues, Expression, ProblemVariables, SolutionWithDual, SolverModel, microlp, variable,
};

use super::{dictionary, nnls};
use crate::small::{columns, plus, scaled, times};
use crate::{Cone, Error};
use nnls_core::Dictionary;

/// The points of the grid for each function of the basis.
const DENSITY: usize = 8;
/// What H1 and H2 put in place of a negative value, as a share of the largest: at first, and at most.
const FILL: (f64, f64) = (0.01, 0.1);
const MOST_REFITS: usize = 100;

#[derive(Debug)]
pub(crate) struct Grid {
    normals: Mat<f64>,
    /// The share of the interval that each point stands for.
    weights: Vec<f64>,
    /// The root mean square of a function of norm 1.
    height: f64,
    /// Turns values on the grid into the coordinates of their least-squares fit.
    fit: OnceLock<Mat<f64>>,
    dictionary: OnceLock<Dictionary<f64>>,
}

impl Grid {
    pub fn new(cone: &Cone) -> Self {
        let points = cone.functions.grid(DENSITY);
        let weight = |at: usize| {
            0.25 * (points[(at + 1).min(points.len() - 1)] - points[at.saturating_sub(1)])
        };
        Self {
            normals: columns(&cone.normals(&points), cone.size()).to_owned(),
            weights: (0..points.len()).map(weight).collect(),
            height: cone.height(),
            fit: OnceLock::new(),
            dictionary: OnceLock::new(),
        }
    }

    /// Least squares, by its dual.
    pub fn quadratic(&self, g: &[f64]) -> Vec<f64> {
        let atoms = self.dictionary.get_or_init(|| dictionary(self.normals.as_ref()));
        plus(g, 1.0, &times(self.normals.as_ref(), &nnls(atoms, &scaled(g, -1.0), &[])))
    }

    /// The l1 norm or the max norm. The dual program has one equation per function, where the primal has
    /// three inequalities per point; the change of `g` is its multipliers.
    pub fn linear(&self, g: &[f64], is_max: bool) -> Result<Vec<f64>, Error> {
        let (values, count) =
            (scaled(&self.values(g), self.height.recip()), self.weights.len() as f64);
        let mut variables = ProblemVariables::new();
        let mut balances = vec![Expression::default(); g.len()];
        let (mut cost, mut total) = (Expression::default(), Expression::default());
        for (at, normal) in self.normals.col_iter().enumerate() {
            let (hold, bound) = (variables.add(variable().min(0)), count * self.weights[at]);
            cost.add_mul(values[at], hold);
            let mut terms = vec![(hold, 1.0)];
            if is_max {
                terms.extend([1.0, -1.0].map(|sign| (variables.add(variable().min(0)), sign)));
                terms[1..].iter().for_each(|&(pull, _)| total += pull);
            } else {
                terms.push((variables.add(variable().min(-bound).max(bound)), 1.0));
            }
            for (balance, entry) in balances.iter_mut().zip(normal.iter()) {
                terms
                    .iter()
                    .for_each(|&(term, sign)| balance.add_mul(sign * entry / self.height, term));
            }
        }
        let mut model = variables.minimise(cost).using(microlp);
        let rows = Vec::from_iter(balances.into_iter().map(|it| model.add_constraint(it.eq(0))));
        if is_max {
            model.add_constraint(total.leq(count));
        }
        let mut solution =
            model.solve().map_err(|error| Error::Program { reason: error.to_string() })?;
        let duals = solution.compute_dual();
        let change = Vec::from_iter(rows.into_iter().map(|row| duals.dual(row)));
        match change.iter().all(|value| value.is_finite()) {
            true => Ok(plus(g, -1.0, &change)),
            false => Err(Error::Program { reason: "it has no multipliers".to_owned() }),
        }
    }

    /// H1, or with a `growth` of 2, H2.
    pub fn refitted(&self, g: &[f64], growth: f64) -> Vec<f64> {
        let fit = self.fit.get_or_init(|| {
            let roots = Col::from_iter(self.weights.iter().map(|weight| weight.sqrt()));
            let design = roots.as_diagonal() * self.normals.transpose();
            let qr = design.qr();
            let basis = qr.compute_thin_Q();
            qr.solve_lstsq(&basis) * (basis.transpose() * roots.as_diagonal())
        });
        let (mut c, mut values, mut share) = (g.to_vec(), self.values(g), FILL.0);
        let largest = values.iter().fold(0.0, |most, value| value.abs().max(most));
        for _ in 0..MOST_REFITS {
            if values.iter().all(|&value| value >= 0.0) {
                break;
            }
            values
                .iter_mut()
                .filter(|value| **value < 0.0)
                .for_each(|value| *value = share * largest);
            c = times(fit.as_ref(), &values);
            (values, share) = (self.values(&c), (growth * share).min(FILL.1));
        }
        c
    }

    /// The largest share of a `change`, up to 1, that leaves a nonnegative function so on the grid.
    pub fn reach(&self, from: &[f64], change: &[f64]) -> f64 {
        let (values, changes) = (self.values(from), self.values(change));
        let falling = values.iter().zip(changes.iter()).filter(|pair| *pair.1 < 0.0);
        falling.map(|(value, change)| value.max(0.0) / -change).fold(1.0, f64::min)
    }

    fn values(&self, c: &[f64]) -> Vec<f64> {
        times(self.normals.transpose(), c)
    }
}
