//! Finds vertices that no column is near: those of the least simplex that holds the data.
//!
//! With `Q = W⁻¹` and `H = Q Z`, it lowers `-log det Q + ½ Σ λₖ min(hₖⱼ, 0)²`. Each `λₖ` is set so
//! that the columns outside facet `k` lie as far out, on average, as noise alone would put them.

use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Col, Mat, MatRef};
use nnls_core::Watch;

use super::reduced::Reduced;
use super::refine::Candidate;

/// How far outside a facet noise puts those columns that it puts outside, in deviations: 0.63 if
/// they fill the simplex evenly, and 0.8 if they all lie on the facet.
const OVERSHOOT: f64 = 0.75;
/// From this overshoot on, the vertices are not pure enough.
const TOO_FAR: f64 = 0.9;
/// Facets can be placed while noise moves an abundance by less than this. The second limit holds
/// where the noise is mostly materials that vary, for which a wider simplex is no cure.
const SHARPEST: (f64, f64) = (0.5, 0.005);
/// Exact data is treated as if it had this much noise in its abundances.
const LEAST_NOISE: f64 = 1e-6;
/// A column holds a material if its abundance is above this.
const PRESENT: f64 = 0.25;
const MOST_ROUNDS: usize = 80;
/// The rounds end with a step that changes no abundance by more than this share of its noise.
const SETTLED: f64 = 0.02;
/// A vertex may become this negative, next to its largest entry, if it was not before.
const MOST_NEGATIVE: f64 = 0.05;

/// Wider vertices than those of `start`, if the data calls for them and can place them.
pub(super) fn extend(
    reduced: &Reduced<'_>,
    start: &Candidate,
    watch: &Watch<'_>,
) -> Option<Mat<f64>> {
    let w = &start.w;
    let (rank, noise) = (w.ncols(), reduced.noise);
    if !noise.is_known || rank < 2 || reduced.z().ncols() < 10 * rank {
        return None;
    }
    let q = w.subrows(0, rank).partial_piv_lu().inverse();
    let h = &q * reduced.z().subrows(0, rank);
    // Abundances are scaled to sum to 1 on average.
    let brightness = h.sum() / h.ncols() as f64;
    let mut simplex = Simplex { h: h / brightness, q, deviation: noise.deviation / brightness };
    let sharpest = if noise.is_white() { SHARPEST.0 } else { SHARPEST.1 };
    let overshoot =
        (0..rank).map(|k| simplex.outside(k).1 / simplex.noise(k)).sum::<f64>() / rank as f64;
    if !(brightness > 0.0 && overshoot > TOO_FAR && (0..rank).all(|k| simplex.noise(k) < sharpest))
    {
        return None;
    }
    for _ in 0..MOST_ROUNDS {
        if watch.poll().is_some() {
            return None;
        } else if !simplex.step() {
            break;
        }
    }
    let wider = simplex.shrunk(start, reduced.fixed.ncols());
    let lowest = |w: &Mat<f64>, k: usize| {
        let spectrum = &reduced.basis * w.col(k);
        spectrum.iter().copied().fold(0.0, f64::min) / spectrum.norm_max()
    };
    let is_plausible = (0..rank).all(|k| lowest(&wider, k) >= lowest(w, k) - MOST_NEGATIVE);
    (is_plausible && wider.is_all_finite() && wider != *w).then_some(wider)
}

struct Simplex {
    q: Mat<f64>,
    h: Mat<f64>,
    deviation: f64,
}

impl Simplex {
    /// The deviation of abundance `k`.
    fn noise(&self, k: usize) -> f64 {
        (self.deviation * self.q.row(k).norm_l2()).max(LEAST_NOISE)
    }

    /// The columns outside facet `k`, and their mean depth.
    fn outside(&self, k: usize) -> (Vec<usize>, f64) {
        let columns = Vec::from_iter((0..self.h.ncols()).filter(|&j| self.h[(k, j)] < 0.0));
        let depth =
            -columns.iter().map(|&j| self.h[(k, j)]).sum::<f64>() / (columns.len() + 1) as f64;
        (columns, depth)
    }

    /// A Newton step `Q ← (I + E) Q`, in which the rows of `E` sum to zero so that the vertices stay
    /// in their plane. Says whether another is worth taking.
    fn step(&mut self) -> bool {
        let rank = self.q.nrows();
        let identity = Mat::<f64>::identity(rank, rank);
        let (mut weights, mut facets) = (Vec::new(), Vec::new());
        let (mut sum, mut pulls) = (Mat::<f64>::zeros(rank, rank), Col::<f64>::zeros(rank));
        let mut is_near = true;
        for k in 0..rank {
            let (columns, depth) = self.outside(k);
            // At most halving the depth each round keeps the set of columns outside meaningful.
            let wanted = (OVERSHOOT * self.noise(k)).max(depth / 2.0);
            is_near &= wanted > depth / 2.0;
            let weight = (rank - 1) as f64 / ((columns.len() + 1) as f64 * wanted);
            let h = Mat::from_fn(rank, columns.len(), |i, j| self.h[(i, columns[j])]);
            let curvature = &h * h.transpose() * weight;
            let descent = identity.col(k) - curvature.col(k);
            let inverse = (curvature + &identity).partial_piv_lu().inverse();
            (sum, pulls) = (sum + &inverse, pulls + &inverse * &descent);
            weights.push(weight);
            facets.push((inverse, descent));
        }
        let multiplier = sum.partial_piv_lu().solve(&pulls);
        let rows = Vec::from_iter(
            facets.iter().map(|(inverse, descent)| inverse * (descent - &multiplier)),
        );
        let change = Mat::from_fn(rank, rank, |k, i| rows[k][i]);

        let before = penalty(self.h.as_ref(), &weights);
        for length in (0..14).map(|halvings| 0.5_f64.powi(halvings)) {
            let map = &identity + &change * length;
            let h = &map * &self.h;
            if penalty(h.as_ref(), &weights) - map.determinant().ln() < before {
                (self.h, self.q) = (h, &map * &self.q);
                let moves = |k| length * change.row(k).norm_max() > SETTLED * self.noise(k);
                return !is_near || (0..rank).any(moves);
            }
        }
        false
    }

    /// The vertices, each moved from its place in `w` only as far as the move stands out from the
    /// uncertainty of the facets that meet there.
    fn shrunk(&self, Candidate { w, groups, .. }: &Candidate, fixed: usize) -> Mat<f64> {
        let (rank, corners, mut wider) = (w.ncols(), self.q.partial_piv_lu().inverse(), w.clone());
        // A material that mixes with no other leaves no trace of its facets.
        let mixes = |&k: &usize| {
            self.h.row(k).iter().filter(|&&share| share > PRESENT).count() > 2 * groups[k].len()
        };
        for k in (fixed..rank).filter(mixes) {
            let unit = corners.col(k) / corners.col(k).norm_l2();
            let across =
                |x: faer::ColRef<'_, f64>| (x - &unit * (unit.transpose() * x)).squared_norm_l2();
            let doubt: f64 = (0..rank)
                .map(|j| across(corners.col(j)) * (OVERSHOOT * self.noise(j)).powi(2))
                .sum();
            let start = w.col(k).subrows(0, rank);
            let share = (1.0 - doubt / across(start)).max(0.0);
            wider
                .col_mut(k)
                .subrows_mut(0, rank)
                .copy_from(start + (corners.col(k) - start) * share);
        }
        wider
    }
}

fn penalty(h: MatRef<'_, f64>, weights: &[f64]) -> f64 {
    let of_column = |h: faer::ColRef<'_, f64>| -> f64 {
        h.iter().zip(weights).map(|(h, weight)| weight * h.min(0.0).powi(2)).sum()
    };
    0.5 * h.col_iter().map(of_column).sum::<f64>()
}
