//! What Brassens does with its candidates: prunes them, or on noisy data fits vertices instead.

use faer::{ColRef, Mat, MatRef};
use nnls_core::{Fit, Watch, pass};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use crate::block::to_unit_sum;
use crate::extract::{Vertex, side_by_side};
use crate::hull::{Hull, Mixer};
use crate::sample::{Sample, Weighted};
use crate::{Error, SparseModel};

/// The tolerance for noiseless data, relative to the largest norm. A true interior vertex can lie
/// within 3e-10 of a sparse mix of other candidates.
pub(crate) const EXACT: f64 = 1e-12;
/// The same for data whose values all are `f32` numbers, and so may have been rounded to them.
pub(crate) const ROUNDED: f64 = 1e-7;
/// The columns on which noisy vertices are fitted.
pub(crate) const SAMPLE: usize = 1536;

/// Without a rank, data with more exterior vertices than this is taken to be noisy.
const MOST_VERTICES: usize = 64;
/// Likewise for candidates, per vertex and at least.
const MOST_CANDIDATES: (usize, usize) = (4, 128);
/// Columns that are tried as the next vertex, and how many of the best are then moved.
const TRIALS: (usize, usize) = (24, 3);
/// Rounds of moving the vertices: of a trial, and of the answer.
const ROUNDS: (usize, usize) = (12, 200);
/// A true vertex leaves at most this share of the error. Splitting one to fit noise leaves more.
const WORTHWHILE: f64 = 0.8;
/// A swap must leave at most this share, or it has only moved the same vertices further.
const PROGRESS: f64 = 0.98;
/// Attempts to replace two vertices at once.
const SHAKES: usize = 10;
/// A vertex is adrift if it is this many errors from every column, and the nearest in its place
/// would raise the error by less than this factor.
const ADRIFT: (f64, f64) = (6.0, 1.5);
/// The share of the columns that a tolerance must cover.
const COVERED: f64 = 0.99;

pub(crate) fn validate(SparseModel { k, tolerance }: SparseModel) -> Result<(), nnls_core::Error> {
    let refuse =
        |name, value, requirement| Err(nnls_core::Error::Setting { name, value, requirement });
    match tolerance {
        _ if k == 0 => refuse("k", 0.0, "at least 1 for this method"),
        Some(value) if !(value > 0.0 && value < 1.0) => {
            refuse("the tolerance", value, "between 0 and 1")
        }
        _ => Ok(()),
    }
}

/// The number of picks after which the exact search gives up: for the exterior vertices, or with
/// `k` for all candidates.
pub(crate) fn cap(rank: Option<usize>, k: Option<usize>) -> usize {
    match k {
        None => rank.unwrap_or(MOST_VERTICES),
        Some(_) => rank.unwrap_or(0).saturating_mul(MOST_CANDIDATES.0).max(MOST_CANDIDATES.1),
    }
}

/// Drops the candidates that are within `tolerance` of a `k`-sparse mix of the others.
///
/// Exact candidates are all tested against the full set. Under a wider tolerance two noisy copies
/// of a vertex would remove each other, so the nearest goes first and the others are tested again.
pub(crate) fn prune(
    candidates: &mut Vec<Vertex>,
    fixed: usize,
    model: SparseModel,
    tolerance: f64,
    watch: &Watch<'_>,
) {
    let is_exact = tolerance <= EXACT;
    while candidates.len() > fixed.max(1) {
        let w = unit_sums(candidates);
        let distance = |(): &mut (), j: usize| {
            let fit = solve(without(w.as_ref(), j).as_ref(), &w.subcols(j, 1), model.k, watch)?;
            Ok::<f64, Error>(fit.residual_norm[0])
        };
        let Ok(distances) = pass::run(watch, fixed..candidates.len(), || (), distance) else {
            return;
        };
        let nearest = (0..distances.len()).min_by(|&a, &b| distances[a].total_cmp(&distances[b]));
        let is_dropped =
            |at: usize| distances[at] <= tolerance && (is_exact || Some(at) == nearest);
        let dropped: Vec<usize> = (0..distances.len()).filter(|&at| is_dropped(at)).collect();
        dropped.iter().rev().for_each(|at| drop(candidates.remove(fixed + at)));
        if is_exact || dropped.is_empty() || watch.poll().is_some() {
            return;
        }
    }
}

/// The vertices beside the `fixed` ones that give a noisy `sample` a low `k`-sparse error.
///
/// Without a `rank`, there are at `most` so many. They are added one at a time. After each, every vertex is taken out and put back at the best
/// place, since an early one settles between two true ones.
pub(crate) fn fit(
    sample: Sample,
    fixed: &[Vertex],
    (rank, most): (Option<usize>, Option<usize>),
    model: SparseModel,
    rng: &mut Xoshiro256PlusPlus,
    watch: &Watch<'_>,
) -> Vec<Vertex> {
    let data = sample.scaled(|_| true);
    let fitter = Fitter { data: &data, fixed: fixed.len(), k: model.k, watch };
    let start = if fixed.is_empty() { Mat::zeros(sample.rows, 0) } else { unit_sums(fixed) };
    let mut state = fitter.polish(start, 0);
    let mut chosen = state.clone();
    let most = most.unwrap_or(MOST_VERTICES).min(fixed.len() + data.len());
    watch.begin("fitting", most);
    while state.w.ncols() < most && state.error > EXACT {
        let mut grown = fitter.settle(fitter.grow(&state, rng), rng);
        if rank.is_none_or(|rank| rank == grown.w.ncols()) {
            grown = fitter.shake(grown, rng);
        }
        let is_needed = rank.is_some() || model.tolerance.is_some() || state.w.ncols() == 0;
        // Among few columns, any new vertex explains a fair share of them by chance.
        let chance = 2.0 * grown.w.ncols() as f64 / data.len() as f64;
        if is_needed || grown.error <= WORTHWHILE * (1.0 - chance).max(0.1) * state.error {
            chosen = grown.clone();
        }
        state = grown;
        watch.advance(1);
        let is_enough = match model.tolerance {
            Some(tolerance) => fitter.is_covered(&state, tolerance),
            None => state.w.ncols() >= chosen.w.ncols().max(model.k) + 2,
        };
        if rank.is_none() && is_enough || watch.poll().is_some() {
            break;
        }
    }
    let w = fitter.anchor(fitter.polish(chosen.w, ROUNDS.1));
    let vertex = |k| {
        let (column, length) =
            (data.members[fitter.nearest(w.col_as_slice(k))].0, w.col(k).norm_l2());
        let values = w.col(k).iter().map(|value| value / length * column.norm).collect();
        Vertex { values, group: vec![column.index] }
    };
    (fixed.len()..w.ncols()).map(vertex).collect()
}

struct Fitter<'a> {
    data: &'a Weighted<'a>,
    fixed: usize,
    k: usize,
    watch: &'a Watch<'a>,
}

#[derive(Clone)]
struct State {
    w: Mat<f64>,
    residuals: Vec<f64>,
    /// Relative to the norm of the data.
    error: f64,
}

impl Fitter<'_> {
    /// Adds the best of some columns, which are drawn by their squared residuals.
    fn grow(&self, state: &State, rng: &mut Xoshiro256PlusPlus) -> State {
        let sums = state.residuals.iter().scan(0.0, |sum, residual| {
            *sum += residual * residual;
            Some(*sum)
        });
        let sums: Vec<f64> = sums.collect();
        let with_one_more = |_| {
            let level = rng.random::<f64>() * sums[sums.len() - 1];
            let mut values = self.data.dense(sums.partition_point(|&sum| sum < level));
            to_unit_sum(&mut values);
            let mut w = state.w.clone();
            w.push_col(ColRef::from_slice(&values));
            w
        };
        let tried = self.best(Vec::from_iter((0..TRIALS.0).map(with_one_more)), 0, TRIALS.1);
        self.best(tried.into_iter().map(|state| state.w).collect(), ROUNDS.0, 1).remove(0)
    }

    fn settle(&self, mut state: State, rng: &mut Xoshiro256PlusPlus) -> State {
        let free = state.w.ncols() - self.fixed;
        let (mut failures, mut turn) = (0, 0);
        while failures < free
            && state.w.ncols() > self.k
            && state.error > EXACT
            && self.watch.poll().is_none()
        {
            let fewer = self.polish(without(state.w.as_ref(), self.fixed + turn), 0);
            let other = self.grow(&fewer, rng);
            failures = if other.error < PROGRESS * state.error { 0 } else { failures + 1 };
            // The new vertex comes last, so after a swap the next one has this turn's place.
            if other.error < state.error {
                state = other;
            } else {
                turn = (turn + 1) % free;
            }
        }
        self.polish(state.w, 3 * ROUNDS.0)
    }

    /// Takes two vertices out at a time: a pair can be wrong in a way that neither can leave alone.
    fn shake(&self, mut state: State, rng: &mut Xoshiro256PlusPlus) -> State {
        let free = self.fixed..state.w.ncols();
        for _ in 0..SHAKES {
            if free.len() < 2 || state.error <= EXACT || self.watch.poll().is_some() {
                break;
            }
            let fewer = without(state.w.as_ref(), rng.random_range(free.clone()));
            let fewer = without(fewer.as_ref(), rng.random_range(free.start..free.end - 1));
            let other = self.grow(&self.grow(&self.polish(fewer, 0), rng), rng);
            let other = self.polish(other.w, 2 * ROUNDS.0);
            if other.error < PROGRESS * state.error {
                state = self.settle(other, rng);
            }
        }
        state
    }

    /// Brings back the vertices that have drifted far from every column to little purpose.
    fn anchor(&self, state: State) -> Mat<f64> {
        let mut w = state.w;
        for k in self.fixed..w.ncols() {
            let (at, mut moved) = (self.nearest(w.col_as_slice(k)), w.clone());
            let cosine =
                self.data.dot(at, w.col_as_slice(k)) / self.data.norm(at) / w.col(k).norm_l2();
            moved.col_as_slice_mut(k).copy_from_slice(&self.data.dense(at));
            if (1.0 - cosine * cosine).sqrt() > ADRIFT.0 * state.error
                && self.polish(moved.clone(), 0).error < ADRIFT.1 * state.error
            {
                w = moved;
            }
        }
        w
    }

    /// The column at the least angle to `vertex`.
    fn nearest(&self, vertex: &[f64]) -> usize {
        let along =
            (0..self.data.len()).map(|at| (self.data.dot(at, vertex) / self.data.norm(at), at));
        along.fold((f64::MIN, 0), |best, next| if next.0 > best.0 { next } else { best }).1
    }

    /// The `count` best of the `starts`, after these `rounds` on each.
    fn best(&self, starts: Vec<Mat<f64>>, rounds: usize, count: usize) -> Vec<State> {
        let polish = |(): &mut (), w| Ok::<_, std::convert::Infallible>(self.polish(w, rounds));
        let Ok(mut states) = pass::run(self.watch, starts.into_iter(), || (), polish);
        states.sort_by(|a, b| a.error.total_cmp(&b.error));
        states.truncate(count);
        states
    }

    /// Alternates exact coefficients and a least-squares step for each vertex.
    fn polish(&self, mut w: Mat<f64>, rounds: usize) -> State {
        let norms = || (0..self.data.len()).map(|at| self.data.norm(at)).collect();
        let mut best = None::<State>;
        for round in 0..=rounds {
            let Ok(fit) = solve(w.as_ref(), self.data, self.k, self.watch) else { break };
            let error = fit.summary.relative_error;
            if best.as_ref().is_some_and(|best| error >= best.error) {
                break;
            }
            let before = w.clone();
            if round < rounds {
                self.step(&mut w, &fit);
            }
            best = Some(State { w: before, residuals: fit.residual_norm, error });
        }
        best.unwrap_or_else(|| State { w, residuals: norms(), error: 1.0 })
    }

    fn step(&self, w: &mut Mat<f64>, fit: &Fit<f64>) {
        let (product, gram) = (self.data.times_transposed(fit.x()), fit.x() * fit.x().transpose());
        for k in (self.fixed..w.ncols()).filter(|&k| gram[(k, k)] > 0.0) {
            let change = (product.col(k) - &*w * gram.col(k)) / gram[(k, k)];
            let mut vertex = w.col_mut(k);
            vertex += change;
        }
    }

    fn is_covered(&self, state: &State, tolerance: f64) -> bool {
        let size = |at: usize| {
            let (column, weight) = self.data.members[at];
            column.values.iter().map(|value| weight * value.abs()).sum::<f64>()
        };
        let beyond = (0..self.data.len()).filter(|&at| state.residuals[at] > tolerance * size(at));
        beyond.count() as f64 <= (1.0 - COVERED) * self.data.len() as f64
    }
}

fn solve(
    w: MatRef<'_, f64>,
    data: &dyn nnls_core::Columns,
    k: usize,
    watch: &Watch<'_>,
) -> Result<Fit<f64>, Error> {
    Mixer::new(w, Hull::Cone { k: Some(k) })?.solve(data, watch)
}

fn without(w: MatRef<'_, f64>, gone: usize) -> Mat<f64> {
    Mat::from_fn(w.nrows(), w.ncols() - 1, |i, k| w[(i, k + usize::from(k >= gone))])
}

fn unit_sums(vertices: &[Vertex]) -> Mat<f64> {
    let mut w = side_by_side(vertices[0].values.len(), vertices);
    (0..w.ncols()).for_each(|k| to_unit_sum(w.col_as_slice_mut(k)));
    w
}
