//! The updates other than HALS. Each lowers `½ xᵀGx - cᵀx` over `x ≥ 0`, for every column `x`.

use faer::{Col, Mat, MatMut, MatRef, Par, Side, zip};
use nnls_core::{Samples, Watch};

use super::FLOOR;
use crate::Penalty;

/// The exact solvers stay this near their start, relative to the diagonal, which makes any Gram
/// matrix definite.
const PROXIMITY: f64 = 1e-12;
/// The subproblems that one column's sparse search may take. It rarely improves after that.
pub(crate) const NODE_LIMIT: u64 = 200;
/// Projected gradient ends after this many steps, or when its gradient has fallen to this share.
const GRADIENT_STEPS: (usize, f64) = (50, 0.1);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Solver {
    Exact(nnls_core::Method),
    /// With at most this many nonzeros.
    Sparse(usize),
    ProjectedGradient,
    Multiplicative,
}

impl Solver {
    /// Updates all but the first `fixed` rows of `x`.
    pub fn solve(
        self,
        (gram, products): (MatRef<'_, f64>, MatRef<'_, f64>),
        x: MatMut<'_, f64>,
        (penalty, fixed): (Penalty, usize),
        watch: &Watch<'_>,
    ) {
        let (known, mut x) = x.split_at_row_mut(fixed);
        // As `x` is stored: row by row.
        let mut targets =
            zip!(products.get(fixed.., ..).transpose()).map(|faer::unzip!(it)| *it - penalty.l1);
        if fixed > 0 {
            targets -= known.as_ref().transpose() * gram.get(..fixed, fixed..);
        }
        let gram =
            gram.get(fixed.., fixed..) + Mat::<f64>::identity(x.nrows(), x.nrows()) * penalty.l2;
        let (gram, targets) = (gram.as_ref(), targets.transpose());
        match self {
            _ if x.nrows() == 0 => {}
            Self::ProjectedGradient => {
                // One step size must suit all components, whatever their scales.
                let norms = Col::from_fn(x.nrows(), |k| {
                    if gram[(k, k)] > 0.0 { gram[(k, k)].sqrt() } else { 1.0 }
                });
                let inverses = Col::from_fn(x.nrows(), |k| norms[k].recip());
                let (inverse, mut scaled) =
                    (inverses.as_diagonal(), x.as_ref().transpose() * norms.as_diagonal());
                descend(
                    (inverse * gram * inverse).as_ref(),
                    (targets.transpose() * inverse).as_ref(),
                    scaled.as_mut(),
                );
                x.transpose_mut().copy_from(scaled * inverse);
            }
            Self::Multiplicative => {
                let fits = x.as_ref().transpose() * gram;
                for k in 0..x.nrows() {
                    let floor = FLOOR / gram[(k, k)].sqrt().max(1.0);
                    zip!(x.as_mut().row_mut(k), targets.row(k), fits.col(k).transpose()).for_each(
                        |faer::unzip!(x, target, fit)| {
                            *x = if *fit > 0.0 { *x * *target / *fit } else { *x }.max(floor);
                        },
                    );
                }
            }
            Self::Exact(_) | Self::Sparse(_) => _ = self.minimise(gram, targets, x, watch),
        }
    }

    /// Hands the problem to the NNLS solvers as `|Lᵀx - L⁻¹c|`, where `G = L Lᵀ`. A column changes
    /// only if its answer is better, or if it has too many nonzeros.
    fn minimise(
        self,
        gram: MatRef<'_, f64>,
        targets: MatRef<'_, f64>,
        mut x: MatMut<'_, f64>,
        watch: &Watch<'_>,
    ) -> Option<()> {
        let (rank, largest) = (gram.ncols(), gram.norm_max().max(f64::MIN_POSITIVE.sqrt()));
        let (factor, pulls) = [PROXIMITY, 1e-8, 1e-4].into_iter().find_map(|proximity| {
            let pulls = Vec::from_iter(
                (0..rank).map(|k| proximity * gram[(k, k)].max(f64::EPSILON * largest)),
            );
            let definite =
                Mat::from_fn(rank, rank, |k, l| gram[(k, l)] + if k == l { pulls[k] } else { 0.0 });
            Some((definite.llt(Side::Lower).ok()?, pulls))
        })?;
        let mut b = Mat::from_fn(rank, x.ncols(), |k, j| targets[(k, j)] + pulls[k] * x[(k, j)]);
        faer::linalg::triangular_solve::solve_lower_triangular_in_place(
            factor.L(),
            b.as_mut(),
            Par::Seq,
        );
        let (a, budget) = (factor.L().transpose(), watch.alone());
        // For one column, trying least squares costs far less than preparing a dictionary.
        if let (Self::Exact(_), 1) = (self, x.ncols()) {
            let mut free = b.clone();
            faer::linalg::triangular_solve::solve_upper_triangular_in_place(
                a,
                free.as_mut(),
                Par::Seq,
            );
            if free.col(0).iter().all(|&value| value >= 0.0) {
                x.copy_from(free);
                return Some(());
            }
        }
        let start = x.as_ref();
        let (fit, most) = match self {
            Self::Sparse(k) => {
                let mut settings = nnls_sparse::Settings::new(k);
                settings.node_limit = Some(NODE_LIMIT);
                // The start of a run may have too many nonzeros, so this solve must not be cut short.
                let budget = nnls_core::Budget { time_limit: None, ..budget };
                (nnls_sparse::solve(a, &b, &settings, &budget).ok()?, k)
            }
            Self::Exact(method) => {
                let settings = nnls_core::Settings { method, ..Default::default() };
                (
                    nnls_core::solve(a, Samples::new(&b).warm_start(&start), &settings, &budget)
                        .ok()?,
                    rank,
                )
            }
            _ => return None,
        };
        for (j, mut old) in x.as_mut().col_iter_mut().enumerate() {
            let is_feasible = || {
                old.as_ref().iter().all(|&x| x >= 0.0)
                    && old.as_ref().iter().filter(|&&x| x > 0.0).count() <= most
            };
            let is_doubtful = fit.column_status[j].is_early();
            if !(is_doubtful
                && is_feasible()
                && (a * old.as_ref() - b.col(j)).norm_l2() <= fit.residual_norm[j])
            {
                old.copy_from(fit.x().col(j));
            }
        }
        Some(())
    }
}

/// Lin's projected gradient, whose step grows or shrinks tenfold until it just passes Armijo's test.
/// The problems are the rows.
fn descend(gram: MatRef<'_, f64>, targets: MatRef<'_, f64>, mut x: MatMut<'_, f64>) {
    let dot = |a: &Mat<f64>, b: &Mat<f64>| {
        (0..a.ncols()).map(|j| a.col(j).transpose() * b.col(j)).sum::<f64>()
    };
    zip!(&mut x).for_each(|faer::unzip!(x)| *x = x.max(0.0));
    let (mut length, mut enough) = (1.0, None);
    for _ in 0..GRADIENT_STEPS.0 {
        let gradient = x.as_ref() * gram - targets;
        let free = zip!(&gradient, x.as_ref())
            .map(|faer::unzip!(d, x)| if *x > 0.0 { *d } else { d.min(0.0) })
            .norm_l2();
        if free <= *enough.get_or_insert(GRADIENT_STEPS.1 * free) {
            return;
        }
        let trial = |length: f64| {
            let step =
                zip!(x.as_ref(), &gradient).map(|faer::unzip!(x, d)| (-length * *d).max(-*x));
            (0.99 * dot(&gradient, &step) + 0.5 * dot(&step, &(&step * gram)) < 0.0).then_some(step)
        };
        let mut best = trial(length);
        let grows = best.is_some();
        for _ in 1..20 {
            let other = if grows { 10.0 * length } else { 0.1 * length };
            match trial(other) {
                step if grows && (step.is_none() || step == best) => break,
                step => (length, best) = (other, step),
            }
            if !grows && best.is_some() {
                break;
            }
        }
        let Some(step) = best else { return };
        x += step;
    }
}
