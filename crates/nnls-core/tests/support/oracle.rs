//! Objective values, optimality conditions and exhaustive search, in 32-digit arithmetic.

use nnls_core::faer::{ColRef, MatRef, fx128};
use nnls_core::{Bound, Settings, Sum};

fn wide(value: f64) -> fx128 {
    fx128::from_f64(value)
}

/// The sum of wide numbers; the plain operator trades digits for speed when terms cancel.
fn total(terms: impl Iterator<Item = fx128>) -> fx128 {
    terms.fold(wide(0.0), fx128::add_accurate)
}

pub fn bound(bound: &Bound, atom: usize) -> f64 {
    match bound {
        Bound::All(value) => *value,
        Bound::Each(values) => values[atom],
    }
}

/// One column of a problem.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub a: MatRef<'a, f64>,
    pub b: ColRef<'a, f64>,
    pub settings: &'a Settings,
}

impl Column<'_> {
    fn residual(self, x: &[f64]) -> Vec<f64> {
        let row = |i| {
            total((0..x.len()).map(|j| wide(self.a[(i, j)]) * wide(x[j])).chain([wide(-self.b[i])]))
                .0
        };
        (0..self.b.nrows()).map(row).collect()
    }

    pub fn residual_norm(self, x: &[f64]) -> f64 {
        self.residual(x).into_iter().fold(0.0, f64::hypot)
    }

    /// The root of twice the objective, which without penalties is the residual norm.
    pub fn value(self, x: &[f64]) -> f64 {
        let penalty: f64 =
            x.iter().map(|x| x * (2.0 * self.settings.l1 + self.settings.l2 * x)).sum();
        self.residual_norm(x).hypot(penalty.sqrt())
    }

    /// `|b|`, and under `sum = 1` also the norm of the smallest atom that can take the sum.
    pub fn size(self) -> f64 {
        let is_boxed = self.settings.upper != Bound::All(f64::INFINITY);
        let norms =
            (0..self.a.ncols()).map(|j| self.norm(j)).filter(|&norm| norm > 0.0 || !is_boxed);
        let forced = norms.reduce(f64::min).filter(|_| self.settings.sum == Sum::One);
        self.b.norm_l2() + forced.unwrap_or(0.0)
    }

    /// `|b| + Σ |x_j| |a_j|`, to which the rounding of `Ax - b` is proportional.
    pub fn mass(self, x: &[f64]) -> f64 {
        self.size() + (0..x.len()).map(|j| x[j].abs() * self.norm(j)).sum::<f64>()
    }

    fn norm(self, atom: usize) -> f64 {
        self.a.col(atom).norm_l2().hypot(self.settings.l2.sqrt())
    }

    pub fn is_feasible(self, x: &[f64], tolerance: f64) -> bool {
        let Settings { lower, upper, sum, .. } = self.settings;
        let excess =
            (x.iter().sum::<f64>() - 1.0) / x.iter().map(|x| x.abs()).sum::<f64>().max(1.0);
        let within = (0..x.len())
            .all(|j| x[j].is_finite() && (bound(lower, j)..=bound(upper, j)).contains(&x[j]));
        within
            && (*sum == Sum::Free || excess <= tolerance)
            && (*sum != Sum::One || excess >= -tolerance)
    }

    /// Whether some multiplier of the sum leaves no downhill slope above `tolerance |a_j| mass`.
    pub fn is_stationary(self, x: &[f64], tolerance: f64) -> bool {
        let (residual, settings, mass) = (self.residual(x), self.settings, self.mass(x));
        let binding =
            x.iter().sum::<f64>() > 1.0 - tolerance * x.iter().map(|x| x.abs()).sum::<f64>();
        let (mut least, mut most) = match settings.sum {
            Sum::One => (f64::NEG_INFINITY, f64::INFINITY),
            Sum::AtMostOne if binding => (f64::NEG_INFINITY, 0.0),
            _ => (0.0, 0.0),
        };
        for j in 0..x.len() {
            let fit: f64 = residual.iter().enumerate().map(|(i, r)| self.a[(i, j)] * r).sum();
            let slope = fit + settings.l1 + settings.l2 * x[j];
            let slack = tolerance * (self.norm(j) * mass + settings.l1);
            if x[j] < bound(&settings.upper, j) {
                most = most.min(slope + slack);
            }
            if x[j] > bound(&settings.lower, j) {
                least = least.max(slope - slack);
            }
        }
        least <= most
    }

    /// The least value over every choice of free and bound atoms whose free ones are `allowed`.
    ///
    /// Each candidate is charged for its rounding, so that it is one a solver could be asked for.
    pub fn enumerate(self, allowed: impl Fn(&[usize]) -> bool) -> f64 {
        let r = self.a.ncols();
        let Settings { lower, upper, sum, .. } = self.settings;
        let states: usize = if (0..r).any(|j| bound(upper, j).is_finite()) { 3 } else { 2 };
        let mut best = f64::INFINITY;
        for code in 0..states.pow(r as u32) {
            let state = |j: usize| code / states.pow(j as u32) % states;
            let free: Vec<usize> = (0..r).filter(|&j| state(j) == 1).collect();
            let held: Vec<f64> = (0..r)
                .map(|j| [bound(lower, j), 0.0, bound(upper, j)][state(j)])
                .map(|x| if x.is_finite() { x } else { 0.0 })
                .collect();
            if !allowed(&free) {
                continue;
            }
            for summed in [false, true].into_iter().filter(|&summed| !summed || *sum != Sum::Free) {
                let x = self.minimise_on(&free, held.clone(), summed);
                if self.is_feasible(&x, 4.0 * f64::EPSILON) {
                    best = best.min(self.value(&x) + 100.0 * f64::EPSILON * self.mass(&x));
                }
            }
        }
        best
    }

    /// Gauss-Jordan on the normal equations. A singular system gives some useless point.
    fn minimise_on(self, free: &[usize], mut x: Vec<f64>, summed: bool) -> Vec<f64> {
        let dot = |u: ColRef<'_, f64>, v: ColRef<'_, f64>| {
            total(u.iter().zip(v.iter()).map(|(&u, &v)| wide(u) * wide(v)))
        };
        let gram = |i: usize, j: usize| {
            dot(self.a.col(i), self.a.col(j)) + wide(self.settings.l2 * f64::from(i == j))
        };
        let mut rows: Vec<Vec<fx128>> = Vec::new();
        for &i in free {
            let held =
                total((0..x.len()).filter(|&j| x[j] != 0.0).map(|j| gram(i, j) * wide(x[j])));
            let target =
                total([dot(self.a.col(i), self.b), -held, wide(-self.settings.l1)].into_iter());
            rows.push(
                free.iter()
                    .map(|&j| gram(i, j))
                    .chain(summed.then_some(wide(1.0)))
                    .chain([target])
                    .collect(),
            );
        }
        if summed {
            let room = wide(1.0 - x.iter().sum::<f64>());
            rows.push(free.iter().map(|_| wide(1.0)).chain([wide(0.0), room]).collect());
        }
        for k in 0..rows.len() {
            let pivot =
                (k..rows.len()).max_by(|&a, &b| rows[a][k].0.abs().total_cmp(&rows[b][k].0.abs()));
            rows.swap(k, pivot.unwrap());
            let unit: Vec<fx128> = rows[k].iter().map(|&value| value / rows[k][k]).collect();
            for row in &mut rows {
                let factor = row[k];
                row.iter_mut()
                    .zip(&unit)
                    .for_each(|(value, &unit)| *value = value.sub_accurate(factor * unit));
            }
            rows[k] = unit;
        }
        free.iter().zip(&rows).for_each(|(&j, row)| x[j] = row[row.len() - 1].0);
        x
    }
}
