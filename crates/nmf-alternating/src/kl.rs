//! Coefficients of a known dictionary under the KL loss.

use std::convert::Infallible;

use faer::{Col, Mat, MatRef, unzip, zip};
use nnls_core::{
    AsSamples, Budget, Columns, Fit, Input, Method, Real, Status, Summary, Watch, pass,
};

use crate::measure::measure;
use crate::settings::check_factor;
use crate::source::{Reader, Source};
use crate::step::general::Solver;
use crate::{Error, Loss, Penalty};

/// A column is optimal when no slope, and no slope times its coefficient, is off by more than this
/// share. Its divergence is then within about this times its sum of the least.
const TOLERANCE: f64 = 1e-9;
/// Multiplicative updates before the first Newton step, which would overshoot from afar.
const WARM_UP: usize = 6;
/// The default for [`Budget::max_iterations`].
const MOST_STEPS: usize = 200;

/// Coefficients, with the divergence that they leave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution<T> {
    /// The coefficients. Its residuals and relative error are Euclidean, as for any fit.
    pub fit: Fit<T>,
    /// The divergence over all columns. It is infinite if the data is positive where every atom is
    /// zero; such entries have no say in the coefficients.
    pub divergence: f64,
}

/// Minimises `Σ b log(b / Ax) - b + Ax`, plus the `penalty`, over `x ≥ 0` for every column `b`.
///
/// This is the Poisson likelihood of counts. The problem is convex, and is solved by Newton steps
/// whose subproblems are exact NNLS, so unused atoms get exact zeros. A step takes about `atoms²`
/// multiply-adds per nonzero of the column. Gaps and weights are as for [`nnls_core::solve`].
///
/// # Errors
/// If `a` or `b` is negative or not finite, or their rows differ.
///
/// ```
/// use nnls_core::{Budget, faer::mat};
///
/// let (a, b) = (mat![[1.0], [3.0]], mat![[5.0], [3.0]]);
/// let found = nmf_alternating::kl::solve::<f64>(&a, &b, Default::default(), &Budget::default())?;
/// assert!((found.fit.coefficients[0] - 2.0).abs() < 1e-12);
/// # Ok::<(), nmf_alternating::Error>(())
/// ```
pub fn solve<T: Real>(
    a: impl Columns,
    b: impl AsSamples,
    penalty: Penalty,
    budget: &Budget<'_>,
) -> Result<Solution<T>, Error> {
    let (watch, samples, (rows, count)) = (Watch::start(budget), b.as_samples(), a.shape());
    if rows == 0 || count == 0 {
        return Err(nnls_core::Error::Empty { input: Input::Dictionary, rows, cols: count }.into());
    } else if rows != samples.values().shape().0 {
        return Err(nnls_core::Error::RowMismatch {
            dictionary: rows,
            data: samples.values().shape().0,
        }
        .into());
    }
    penalty.validate()?;
    let mut atoms = a.tile(0..count, &mut Vec::new()).to_f64(&mut Vec::new()).to_owned();
    check_factor("the dictionary", atoms.as_ref(), (rows, count), false)?;
    let source = Source::new(samples, Loss::Kl, &watch)?;
    // Atoms are scaled to a largest entry of 1, so a coefficient of the run is `units` of the user's.
    let largest = Vec::from_iter(
        atoms.col_iter().map(|atom| atom.norm_max()).map(|it| if it > 0.0 { it } else { 1.0 }),
    );
    atoms
        .col_iter_mut()
        .zip(&largest)
        .for_each(|(atom, largest)| atom.iter_mut().for_each(|value| *value /= largest));
    let units = Col::from_fn(count, |k| source.units.data / largest[k]);
    let dictionary = Dictionary::new(atoms.as_ref(), &source, penalty, &largest);

    let mass = atoms.sum().max(1.0);
    let (tiling, columns) = (source.tiling(), source.shape().1);
    watch.begin("solving", columns);
    let width = tiling.tile_width().min(columns.div_ceil(64)).max(1);
    let (mut x, mut statuses) = (vec![0.0; count * columns], vec![Status::Optimal; columns]);
    let tasks = x.chunks_mut(count * width).zip(statuses.chunks_mut(width)).enumerate();
    let Ok(_) = pass::run(&watch, tasks, Reader::default, |reader, (task, (x, statuses))| {
        let (first, mut entries) = (task * width, vec![Vec::new(); statuses.len()]);
        source.for_each(first..first + statuses.len(), reader, |column, row, value, weight| {
            entries[column - first].push((row, value, weight))
        });
        for ((entries, x), status) in entries.iter().zip(x.chunks_mut(count)).zip(statuses) {
            *status = match watch.poll() {
                None => dictionary.column(entries).solve(x, &watch),
                // Equal coefficients with the data's total are feasible, and take no time.
                Some(stop) => {
                    x.fill(entries.iter().map(|it| it.1.max(0.0)).sum::<f64>() / mass);
                    stop
                }
            };
            watch.advance(1);
        }
        Ok::<(), Infallible>(())
    });

    let x = MatRef::from_column_major_slice(&x, count, columns);
    let errors = measure(&source, (atoms.as_ref(), x), Loss::Kl, &watch);
    let fit = Fit::collect((count, columns), false, |output| {
        for (at, out) in output.coefficients.iter_mut().enumerate() {
            let (atom, col) = (at % count, at / count);
            let value = if x[(atom, col)] > 0.0 { x[(atom, col)] * units[atom] } else { 0.0 };
            if value > T::LARGEST {
                return Err(nnls_core::Error::OutOfRange { atom, col, bits: 8 * size_of::<T>() });
            }
            *out = T::from_f64(if source.is_unseen(1, col) { f64::NAN } else { value });
        }
        output.residual_norm.copy_from_slice(&errors.residual_norm);
        output.column_status.copy_from_slice(&statuses);
        let nonzeros = output.coefficients.iter().filter(|x| x.to_f64() > 0.0).count();
        let gaps = (source.missing, (0..columns).filter(|&col| source.is_unseen(1, col)).count());
        let status = statuses.iter().copied().max().unwrap_or_default();
        let mut summary = Summary::new(status, "kl_newton", errors.relative_error, nonzeros, gaps);
        summary.data_norm = errors.data_norm;
        Ok(summary)
    })?;
    Ok(Solution { fit, divergence: errors.divergence.unwrap_or_default() })
}

struct Dictionary {
    /// One row of the atoms per column.
    rows: Mat<f64>,
    /// The weighted sum of each atom, unless entries have weights of their own.
    sums: Option<Col<f64>>,
    l1: Col<f64>,
    l2: Col<f64>,
}

/// Minimises `costsᵀx + ½ Σ l2 x² - Σ counts log(rows x)`.
struct Column<'a> {
    rows: Mat<f64>,
    counts: Col<f64>,
    costs: Col<f64>,
    l2: &'a Col<f64>,
}

impl Dictionary {
    fn new(atoms: MatRef<'_, f64>, source: &Source<'_>, penalty: Penalty, largest: &[f64]) -> Self {
        let (weights, units) =
            (Col::from_fn(atoms.nrows(), |row| source.row_weight(row)), source.units);
        let each = |of: &dyn Fn(f64) -> f64| {
            Col::from_fn(largest.len(), |k| (of(largest[k]) / units.weight).min(1e100))
        };
        Self {
            rows: atoms.transpose().to_owned(),
            sums: source.weights.is_none().then(|| atoms.transpose() * weights),
            l1: each(&|largest| penalty.l1 / largest),
            l2: each(&|largest| penalty.l2 / largest * units.data / largest),
        }
    }

    /// The problem of a column with these rows, values and weights.
    fn column(&self, entries: &[(usize, f64, f64)]) -> Column<'_> {
        let mut costs = self.sums.clone().unwrap_or_else(|| Col::zeros(self.l1.nrows()));
        for &(row, value, weight) in entries {
            if value.is_nan() == self.sums.is_some() {
                costs += self.rows.col(row) * if value.is_nan() { -weight } else { weight };
            }
        }
        let used = Vec::from_iter(entries.iter().filter(|it| {
            it.1 * it.2 > 0.0 && self.rows.col_as_slice(it.0).iter().any(|&value| value > 0.0)
        }));
        let rows = Mat::from_fn(used.len(), self.rows.nrows(), |at, k| self.rows[(k, used[at].0)]);
        // Rounding must not leave an atom cheaper than its entries that are in use.
        let least = rows.transpose() * Col::from_fn(used.len(), |at| used[at].2);
        let costs = Col::from_fn(costs.nrows(), |k| costs[k].max(least[k]) + self.l1[k]);
        Column {
            rows,
            counts: Col::from_fn(used.len(), |at| used[at].1 * used[at].2),
            costs,
            l2: &self.l2,
        }
    }
}

impl Column<'_> {
    fn solve(&self, out: &mut [f64], watch: &Watch<'_>) -> Status {
        let (count, total) = (out.len(), self.counts.sum());
        if total == 0.0 {
            return Status::Optimal;
        }
        let mut x = Col::<f64>::ones(count);
        (0..WARM_UP).for_each(|_| x = self.multiplied(&x));
        let mut status = Status::IterationLimit;
        for _ in 0..watch.budget().max_iterations.unwrap_or(MOST_STEPS) {
            let fits = &self.rows * &x;
            let pulls = self.pulls(&fits);
            let cost = |k: usize| self.costs[k] + self.l2[k] * x[k];
            let slopes = Col::from_fn(count, |k| cost(k) - pulls[k]);
            let slack: f64 = (0..count).map(|k| x[k] * slopes[k].abs()).sum();
            if slack <= TOLERANCE * total && (0..count).all(|k| slopes[k] >= -TOLERANCE * cost(k)) {
                status = Status::Optimal;
                break;
            } else if let Some(stop) = watch.poll() {
                status = stop;
                break;
            }
            // The multiplicative update repairs an entry that the step has left far too small.
            x = self.multiplied(&self.stepped(&x, &fits, &slopes, watch));
        }
        out.iter_mut().zip(x.iter()).for_each(|(out, &x)| *out = x);
        status
    }

    fn pulls(&self, fits: &Col<f64>) -> Col<f64> {
        self.rows.transpose()
            * Col::from_fn(fits.nrows(), |at| {
                self.counts[at] / fits[at].max(f64::MIN_POSITIVE.sqrt())
            })
    }

    fn multiplied(&self, x: &Col<f64>) -> Col<f64> {
        let pulls = self.pulls(&(&self.rows * x));
        Col::from_fn(x.nrows(), |k| {
            let (mass, half) = (x[k] * pulls[k], 0.5 * self.costs[k]);
            if mass > 0.0 { mass / (half + (half * half + self.l2[k] * mass).sqrt()) } else { 0.0 }
        })
    }

    /// A Newton step on the atoms that are in use or want to be, shortened until it descends.
    fn stepped(
        &self,
        x: &Col<f64>,
        fits: &Col<f64>,
        slopes: &Col<f64>,
        watch: &Watch<'_>,
    ) -> Col<f64> {
        let free = Vec::from_iter((0..x.nrows()).filter(|&k| x[k] > 0.0 || slopes[k] < 0.0));
        let roots = Col::from_fn(fits.nrows(), |at| self.counts[at].sqrt() / fits[at].max(1e-100));
        let mut scaled = Mat::zeros(fits.nrows(), free.len());
        for (out, &k) in scaled.col_iter_mut().zip(&free) {
            zip!(out, self.rows.col(k), &roots)
                .for_each(|unzip!(out, row, root)| *out = row * root);
        }
        let mut hessian = scaled.transpose() * &scaled;
        free.iter()
            .enumerate()
            .for_each(|(at, &k)| hessian[(at, at)] = hessian[(at, at)] * (1.0 + 1e-9) + self.l2[k]);
        let mut goal = Mat::from_fn(free.len(), 1, |at, _| x[free[at]]);
        let targets = &hessian * &goal - Mat::from_fn(free.len(), 1, |at, _| slopes[free[at]]);
        Solver::Exact(Method::Auto).solve(
            (hessian.as_ref(), targets.as_ref()),
            goal.as_mut(),
            Default::default(),
            watch,
        );

        let mut step = Col::zeros(x.nrows());
        free.iter().enumerate().for_each(|(at, &k)| step[k] = goal[(at, 0)] - x[k]);
        let (moves, descent) = (&self.rows * &step, slopes.transpose() * &step);
        // The change is summed directly, since the objective itself has too few digits near the end.
        let change = |length: f64| {
            let curve = |at: usize| {
                let relative = length * moves[at] / fits[at];
                if relative > -0.99 {
                    self.counts[at] * (relative - relative.ln_1p())
                } else {
                    f64::INFINITY
                }
            };
            let ridge: f64 =
                (0..x.nrows()).map(|k| 0.5 * self.l2[k] * (length * step[k]).powi(2)).sum();
            length * descent + ridge + (0..fits.nrows()).map(curve).sum::<f64>()
        };
        let length = (0..40)
            .map(|halvings| 0.5_f64.powi(halvings))
            .find(|&length| change(length) <= 0.01 * length * descent);
        x + step * length.unwrap_or_default()
    }
}
