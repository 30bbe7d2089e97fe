//! The LS method of Debals, Van Barel and De Lathauwer (2017).
//!
//! A nonnegative polynomial is `p² + (1 - t²) q²`, or for an odd degree `(1 + t) p² + (1 - t) q²`, and a
//! nonnegative coefficient is a square. What remains is least squares without constraints, solved by
//! Levenberg-Marquardt. Each sample's unknowns meet only the polynomials', so they are eliminated and
//! the system has `rank x (degree + 1)` unknowns.

use faer::linalg::solvers::{DenseSolveCore, Solve, SolveLstsq};
use faer::{Col, ColRef, Mat, MatRef, Side};
use nmf_alternating::{Factorization, Init, Record, Settings};
use nnls_core::{Budget, Status, Watch};

use crate::functions::Functions;
use crate::small::columns;
use crate::{Cone, Error};

/// The limits on the rank, and on the unknowns of the system.
const LARGEST: (usize, usize) = (32, 2048);
const MOST_ITERATIONS: usize = 2000;
/// The iterations over which progress is measured.
const WINDOW: usize = 10;
/// A root of zero would stay zero, so squares start at least at this share of their mean.
const START_FLOOR: f64 = 0.05;
/// The samples whose eliminations are summed by one product.
const CHUNK: usize = 256;

/// As [`nmf_alternating::factorize`], which draws the starts and orders the result.
pub(crate) fn factorize(
    cone: &Cone,
    data: MatRef<'_, f64>,
    rank: usize,
    settings: &Settings<'_>,
    budget: &Budget<'_>,
) -> Result<Factorization<f64>, Error> {
    if rank > LARGEST.0 || rank * cone.size() > LARGEST.1 {
        let (name, requirement) =
            ("the rank", "at most 32 for ls, and times degree + 1 at most 2048");
        return Err(nnls_core::Error::Setting { name, value: rank as f64, requirement }.into());
    }
    let (watch, starts) = (Watch::start(budget), settings.starts.unwrap_or(1));
    let steps = |count, settings: &Settings<'_>| {
        let budget =
            Budget { max_iterations: Some(count), time_limit: None, observer: None, ..*budget };
        nmf_alternating::factorize::<f64>(data, rank, settings, &budget)
    };
    let (mut best, mut one) = (None::<Factorization<f64>>, *settings);
    for number in 0..starts {
        (one.starts, one.seed) = (Some(1), settings.seed.wrapping_add(number as u64));
        let start = steps(1, &one)?;
        let mut point = Point::near(cone, data, start.w.as_ref(), start.fit.x());
        let (history, status) = descend(cone, data, &mut point, settings, &watch);
        let mut given = one;
        given.init = Init::Given { w: point.c.as_ref(), h: point.x.as_ref() };
        let mut found = steps(0, &given)?;
        (found.history, found.status) = (history, status);
        let error = |it: &Factorization<f64>| it.fit.summary.relative_error;
        let kept = best.take().filter(|best| error(best) <= error(&found)).unwrap_or(found);
        let kept = best.insert(kept);
        kept.starts = number + 1;
        if status > Status::IterationLimit {
            kept.status = status;
            break;
        }
    }
    Ok(best.expect("there is a start"))
}

fn descend(
    cone: &Cone,
    data: MatRef<'_, f64>,
    point: &mut Point,
    settings: &Settings<'_>,
    watch: &Watch<'_>,
) -> (Vec<Record>, Status) {
    let (limit, energy) =
        (watch.budget().max_iterations.unwrap_or(MOST_ITERATIONS), data.squared_norm_l2());
    let (mut history, mut damping, mut growth) =
        (Vec::<Record>::new(), 1e-3 * point.curvature(), 2.0);
    watch.begin("factoring", limit);
    while history.len() < limit {
        if let Some(status) = watch.poll() {
            return (history, status);
        }
        let trial = point.stepped(cone, data, damping, watch);
        let Some((next, gain)) = trial.filter(|trial| trial.1 > 0.0) else {
            (damping, growth) = (growth * damping, 2.0 * growth);
            // No step is short enough to descend.
            if growth > 1e4 {
                return (history, watch.poll().unwrap_or(Status::Converged));
            }
            continue;
        };
        (*point, growth) = (next, 2.0);
        damping *= (1.0 - (2.0 * gain - 1.0).powi(3)).max(1.0 / 3.0);
        let error = (point.residual.squared_norm_l2() / energy).sqrt();
        history.push(Record { error, seconds: watch.elapsed().as_secs_f64() });
        watch.advance(1);
        let earlier = history.len().checked_sub(WINDOW + 1).map(|at| history[at].error);
        if error <= settings.target_error.unwrap_or(1e-12)
            || earlier.is_some_and(|earlier| earlier - error <= settings.tolerance * error)
        {
            return (history, Status::Converged);
        }
    }
    (history, Status::IterationLimit)
}

struct Point {
    /// For each component, the coefficients of `p` and then those of `q`.
    theta: Mat<f64>,
    /// The roots of `x`.
    roots: Mat<f64>,
    /// The derivatives of each component's coordinates, side by side.
    slopes: Mat<f64>,
    c: Mat<f64>,
    x: Mat<f64>,
    /// `c x` less the data.
    residual: Mat<f64>,
}

impl Point {
    fn new(cone: &Cone, data: MatRef<'_, f64>, theta: Mat<f64>, roots: Mat<f64>) -> Self {
        let (size, rank) = theta.shape();
        let mut slopes = Mat::zeros(size, size * rank);
        for k in 0..rank {
            let (p, q) = theta.col_as_slice(k).split_at(size.div_ceil(2));
            let weights: [&[f64]; 2] = if size % 2 == 1 {
                [&[1.0], &[0.5, 0.0, -0.5]]
            } else {
                [&[1.0, 1.0], &[1.0, -1.0]]
            };
            for (root, weight, first) in [(p, weights[0], 0), (q, weights[1], p.len())] {
                let mut weighted = vec![0.0; root.len() + weight.len() - 1];
                weight
                    .iter()
                    .enumerate()
                    .for_each(|(j, &term)| add_product(root, (j, 2.0 * term), &mut weighted));
                (0..root.len()).for_each(|j| {
                    add_product(&weighted, (j, 1.0), slopes.col_as_slice_mut(k * size + first + j))
                });
            }
        }
        let (slopes, mut c) = (cone.factor.transpose() * slopes, Mat::zeros(size, rank));
        (0..rank).for_each(|k| {
            c.col_mut(k).copy_from(slopes.subcols(k * size, size) * theta.col(k) * 0.5)
        });
        let x = Mat::from_fn(rank, roots.ncols(), |k, j| roots[(k, j)].powi(2));
        Self { residual: &c * &x - data, theta, roots, slopes, c, x }
    }

    /// A point near these factors that has no zero, and whose two sets of unknowns are of one size.
    fn near(cone: &Cone, data: MatRef<'_, f64>, c: MatRef<'_, f64>, x: MatRef<'_, f64>) -> Self {
        let ((size, rank), grid) = (c.shape(), cone.functions.grid(2));
        let values = columns(&cone.normals(&grid), size).transpose() * c;
        let (mut theta, mut roots) = (Mat::zeros(size, rank), Mat::zeros(rank, x.ncols()));
        for k in 0..rank {
            let tilt = (x.row(k).norm_l2() / c.col(k).norm_l2()).sqrt();
            let tilt = if tilt.is_normal() { tilt } else { 1.0 };
            let rooted = |values: ColRef<'_, f64>, scale: f64| {
                let floor =
                    (START_FLOOR * scale * values.norm_l1() / values.nrows() as f64).max(1e-6);
                Col::from_iter(values.iter().map(|value| (scale * value).max(floor).sqrt()))
            };
            roots.row_mut(k).copy_from(rooted(x.row(k).transpose(), tilt.recip()).transpose());
            // With q a multiple of p, their derivatives would be dependent.
            let (heights, count) = (rooted(values.col(k), tilt), size.div_ceil(2));
            let p = columns(&Functions::Chebyshev(count).table(&grid), count)
                .transpose()
                .qr()
                .solve_lstsq(&heights);
            let share = if size % 2 == 1 { 1.0 } else { 0.5_f64.sqrt() };
            for j in 0..size {
                theta[(j, k)] = match j.checked_sub(count) {
                    None => share * p[j],
                    Some(j) if size % 2 == 0 => share * p[j] + 0.1 * p[0] / (j + 2) as f64,
                    Some(j) => 0.1 * p[0] / (j + 1) as f64,
                };
            }
        }
        Self::new(cone, data, theta, roots)
    }

    /// About the largest diagonal entry of the system.
    fn curvature(&self) -> f64 {
        (self.slopes.norm_max() * self.x.norm_l2()).powi(2) / self.x.nrows() as f64
    }

    /// The point after a step, and the ratio of its gain to the predicted one.
    fn stepped(
        &self,
        cone: &Cone,
        data: MatRef<'_, f64>,
        damping: f64,
        watch: &Watch<'_>,
    ) -> Option<(Self, f64)> {
        let Self { theta, roots, slopes, c, x, residual } = self;
        let ((size, rank), count) = (c.shape(), x.ncols());
        let (gram, pulls) = (c.transpose() * c, c.transpose() * residual);
        // For each sample, the inverse of its block. `answers` holds it between the derivatives of x.
        let (mut inverses, mut settled) =
            (Mat::zeros(rank * rank, count), Mat::<f64>::zeros(rank, count));
        let mut couplings = Mat::<f64>::zeros(rank * rank, rank * rank);
        for first in (0..count).step_by(CHUNK) {
            watch.poll().map_or(Some(()), |_| None)?;
            let width = CHUNK.min(count - first);
            let mut answers = Mat::zeros(rank * rank, width);
            for j in first..first + width {
                let twice = |k: usize| 2.0 * roots[(k, j)];
                let block = Mat::from_fn(rank, rank, |k, l| {
                    twice(k) * gram[(k, l)] * twice(l) + if k == l { damping } else { 0.0 }
                });
                let inverse = block.llt(Side::Lower).ok()?.inverse();
                for (k, l) in (0..rank * rank).map(|at| (at % rank, at / rank)) {
                    inverses[(k + rank * l, j)] = inverse[(k, l)] * twice(l);
                    answers[(k + rank * l, j - first)] = twice(k) * inverse[(k, l)] * twice(l);
                    settled[(k, j)] += answers[(k + rank * l, j - first)] * pulls[(l, j)];
                }
            }
            let pairs = Mat::from_fn(rank * rank, width, |at, j| {
                x[(at % rank, first + j)] * x[(at / rank, first + j)]
            });
            couplings += answers * pairs.transpose();
        }

        let (squares, slope) = (x * x.transpose(), |k: usize| slopes.subcols(k * size, size));
        let (inner, along) = (slopes.transpose() * slopes, slopes.transpose() * c);
        let mut system = Mat::<f64>::identity(size * rank, size * rank) * damping;
        for (k, l) in (0..rank).flat_map(|k| (0..=k).map(move |l| (k, l))) {
            let coupling =
                MatRef::from_column_major_slice(couplings.col_as_slice(k + rank * l), rank, rank);
            let mut block = system.submatrix_mut(k * size, l * size, size, size);
            block += inner.submatrix(k * size, l * size, size, size) * squares[(k, l)]
                - along.subrows(k * size, size)
                    * coupling
                    * along.subrows(l * size, size).transpose();
        }
        let gradient = |of: Mat<f64>| {
            Col::from_fn(size * rank, |at| slopes.col(at).transpose() * of.col(at / size))
        };
        let whole = residual * x.transpose();
        let step =
            system.llt(Side::Lower).ok()?.solve(-gradient(&whole - c * (settled * x.transpose())));

        let mut change = Mat::zeros(size, rank);
        (0..rank)
            .for_each(|k| change.col_mut(k).copy_from(slope(k) * step.subrows(k * size, size)));
        let after = &pulls + c.transpose() * change * x;
        let moves = Mat::from_fn(rank, count, |k, j| {
            -(0..rank).map(|l| inverses[(k + rank * l, j)] * after[(l, j)]).sum::<f64>()
        });
        let descent = faer::zip!(&moves, roots, &pulls)
            .map(|faer::unzip!(step, root, pull)| 2.0 * step * root * pull)
            .sum()
            + step.transpose() * gradient(whole);
        let predicted = damping * (step.squared_norm_l2() + moves.squared_norm_l2()) - descent;
        let theta = Mat::from_fn(size, rank, |j, k| theta[(j, k)] + step[k * size + j]);
        let next = Self::new(cone, data, theta, roots + moves);
        let gain = (residual.squared_norm_l2() - next.residual.squared_norm_l2()) / predicted;
        Some((next, if predicted > 0.0 { gain } else { 0.0 }))
    }
}

/// Adds the product of a Chebyshev series and `factor` times the polynomial of one `degree`.
fn add_product(series: &[f64], (degree, factor): (usize, f64), sum: &mut [f64]) {
    for (j, term) in series.iter().enumerate() {
        sum[j + degree] += 0.5 * factor * term;
        sum[j.abs_diff(degree)] += 0.5 * factor * term;
    }
}
