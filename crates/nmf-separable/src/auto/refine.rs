//! Moves vertices to where they explain more, but never away from the data.

use faer::{Col, ColRef, Mat};
use nnls_core::{Fit, Sum, Watch, pass};

use super::reduced::Reduced;
use crate::Method;
use crate::screen::ROUNDING;

/// The largest share of the columns in one group. More would blur a vertex of a real scene.
const LARGEST_GROUP: f64 = 0.03;
/// The smallest share, where materials vary. A vertex would otherwise stay on a few odd columns.
const SMALLEST_GROUP: f64 = 0.0015;
/// A group reaches this many deviations of the noise in each direction, and this many of the
/// variation within materials. With less, a vertex follows the tail of that variation.
const REACH: (f64, f64) = (2.0, 8.0);
/// A swap must leave at most this share of the score.
const PROGRESS: f64 = 0.97;

/// Vertices in the coordinates of the subspace, the fixed ones first.
#[derive(Clone)]
pub(super) struct Candidate {
    pub w: Mat<f64>,
    /// Places in the sample.
    pub groups: Vec<Vec<usize>>,
    pub start: Method,
    pub score: f64,
}

pub(super) struct Refiner<'a> {
    reduced: &'a Reduced<'a>,
    /// By how much a member's squared distance may exceed the nearest column's.
    reach: f64,
    /// Whether materials vary by more than white noise.
    varies: bool,
    watch: &'a Watch<'a>,
}

impl<'a> Refiner<'a> {
    pub fn new(reduced: &'a Reduced<'a>, starts: &[Candidate], watch: &'a Watch<'a>) -> Self {
        let (mut refiner, z, noise) = (
            Self { reduced, reach: 0.0, varies: !reduced.noise.is_white(), watch },
            reduced.z(),
            reduced.noise,
        );
        let mut variance = (REACH.0 * noise.deviation).powi(2) + REACH.1.powi(2) * noise.structure;
        if !noise.is_known {
            // With no direction to spare, noise shows only as columns outside the best cone.
            let errors = starts.iter().map(|start| refiner.error(&start.w, Sum::Free));
            let least = errors.fold(1.0, f64::min) * z.norm_l2();
            variance = (REACH.1 * least).powi(2) / z.ncols() as f64;
            refiner.varies = least > ROUNDING * z.norm_l2();
        }
        refiner.reach = variance * (starts[0].w.ncols() - 1).max(1) as f64;
        refiner
    }

    /// Applies `task` to the candidates in parallel.
    pub fn each(
        &self,
        all: Vec<Candidate>,
        task: impl Fn(Candidate) -> Candidate + Sync,
    ) -> Vec<Candidate> {
        let task = |(): &mut (), candidate| Ok::<_, std::convert::Infallible>(task(candidate));
        let Ok(done) = pass::run(self.watch, all.into_iter(), || (), task);
        done
    }

    /// The relative error within the subspace; infinite if the run has stopped.
    pub fn error(&self, w: &Mat<f64>, sum: Sum) -> f64 {
        self.solve(w, sum).map_or(f64::INFINITY, |fit| fit.summary.relative_error)
    }

    /// Rounds of: NNLS; then for each vertex its least-squares update, replaced by the mean of the
    /// columns near that.
    pub fn refine(&self, mut candidate: Candidate, rounds: usize) -> Candidate {
        let (z, mut distances) = (self.reduced.z(), Vec::new());
        for _ in 0..rounds {
            let Some(fit) = self.solve(&candidate.w, Sum::Free) else { break };
            let (product, gram) = (z * fit.x().transpose(), fit.x() * fit.x().transpose());
            let before = candidate.w.clone();
            for k in self.reduced.fixed.ncols()..before.ncols() {
                let pull = product.col(k) - &candidate.w * gram.col(k);
                let target = candidate.w.col(k) + pull / gram[(k, k)].max(f64::MIN_POSITIVE);
                self.settle(&mut candidate, k, target.as_ref(), &mut distances);
            }
            if candidate.w == before {
                break;
            }
        }
        self.scored(candidate)
    }

    /// Gives the worst-fitted column a vertex, in place of the least useful one, while that helps.
    pub fn swap(&self, mut best: Candidate, rounds: usize) -> Candidate {
        let free = self.reduced.fixed.ncols()..best.w.ncols();
        for _ in free.clone() {
            let Some(fit) = self.solve(&best.w, Sum::Free) else { break };
            let residuals = fit.residual_norm.iter().enumerate();
            let Some((worst, _)) = residuals.max_by(|a, b| a.1.total_cmp(b.1)) else { break };
            let replacing = |k| {
                let mut other = best.clone();
                self.settle(&mut other, k, self.reduced.z().col(worst), &mut Vec::new());
                other
            };
            let mut others = self.each(free.clone().map(replacing).collect(), |it| self.scored(it));
            others.sort_by(|a, b| a.score.total_cmp(&b.score));
            others.truncate(2);
            let others = self.each(others, |other| self.refine(other, rounds));
            match others.into_iter().min_by(|a, b| a.score.total_cmp(&b.score)) {
                Some(other) if other.score < PROGRESS * best.score => best = other,
                _ => break,
            }
        }
        best
    }

    /// Plain NNLS alone would drop a dark material for a wider cone, and sum-to-one alone would
    /// spend vertices on shade.
    fn scored(&self, candidate: Candidate) -> Candidate {
        let [free, convex] =
            [Sum::Free, Sum::One].map(|sum| self.error(&candidate.w, sum).max(1e-10));
        // Two vertices that have met make no factorization of this rank.
        let spread = candidate.w.singular_values().unwrap_or_default();
        let is_whole = spread.last().is_some_and(|&least| least > 1e-9 * spread[0]);
        let score = if is_whole { (free * convex * convex).cbrt() } else { f64::INFINITY };
        // Runs that have reached the same vertices are tied, so that the earliest wins.
        Candidate { score: f64::from(score as f32), ..candidate }
    }

    /// Makes vertex `k` the mean of the columns near `target`.
    fn settle(
        &self,
        candidate: &mut Candidate,
        k: usize,
        target: ColRef<'_, f64>,
        distances: &mut Vec<f64>,
    ) {
        let (dimension, columns) = self.reduced.z().shape();
        distances.clear();
        distances.resize(columns, 0.0);
        for i in 0..dimension {
            let (centre, values) = (target[i], self.reduced.coordinate(i));
            distances
                .iter_mut()
                .zip(values)
                .for_each(|(sum, z)| *sum += (z - centre) * (z - centre));
        }
        let limit =
            distances.iter().fold(f64::MAX, |least, &it| if it < least { it } else { least })
                + self.reach;
        // Squares are ordered like their bits.
        let within = |limit: f64| -> Vec<(u64, usize)> {
            let near = distances.iter().zip(0..).filter(|near| *near.0 <= limit);
            near.map(|(distance, at)| (distance.to_bits(), at)).collect()
        };
        let share = |share: f64| ((share * columns as f64) as usize).max(1);
        let (mut near, mut most) = (within(limit), share(LARGEST_GROUP));
        if self.varies && near.len() < share(SMALLEST_GROUP) {
            (near, most) = (within(f64::INFINITY), share(SMALLEST_GROUP));
        }
        if near.len() > most {
            near.select_nth_unstable(most);
            near.truncate(most);
        }
        near.sort_unstable();
        if !near.is_empty() {
            let sum = |i| near.iter().map(|near| self.reduced.coordinate(i)[near.1]).sum::<f64>();
            candidate
                .w
                .col_mut(k)
                .copy_from(Col::from_fn(dimension, |i| sum(i) / near.len() as f64));
            candidate.groups[k] = near.into_iter().map(|near| near.1).collect();
        }
    }

    fn solve(&self, w: &Mat<f64>, sum: Sum) -> Option<Fit<f64>> {
        let settings = nnls_core::Settings { sum, ..Default::default() };
        let solve =
            || nnls_core::solve(w.as_ref(), self.reduced.z(), &settings, &self.watch.alone());
        self.watch.poll().is_none().then(solve)?.ok().filter(|fit| !fit.summary.status.is_early())
    }
}
