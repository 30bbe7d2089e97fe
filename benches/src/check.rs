//! A time counts only with an answer that is right, and at least as good as the peer's.

use conefit::faer::{Mat, MatRef};
use conefit::nnls::{self, Fit, Sum};
use conefit::separable::{Method, Vertices, compare};
use conefit::{Budget, Status, sparse};

use crate::Result;
use crate::data::Problem;
use crate::rows::Task;

/// Relative to each column's norm.
const TOLERANCE: f64 = 1e-9;

pub enum Answer {
    Fit(Fit<f64>),
    Vertices(Vertices),
    Components(Mat<f64>),
}

/// What can be checked without a peer: constraints, residuals and optimality.
pub fn alone(task: Task, problem: &Problem, answer: &Answer) -> Result<()> {
    let (a, b) = (problem.a.view(), problem.b.view());
    let fit = match answer {
        Answer::Fit(fit) => fit,
        Answer::Vertices(found) => {
            let pairs = compare(&found.w, a)?.sad_degrees.pairs;
            let is_near =
                found.method.sparse_model().is_none() || pairs.iter().all(|pair| pair.angle <= 2.0);
            return require(pairs.len() == a.ncols() && is_near, "vertices are missing");
        }
        Answer::Components(w) => {
            return require(compare(w, a)?.sad_degrees.mean <= 2.5, "the mean angle is over 2.5°");
        }
    };
    require(fit.summary.status == Status::Optimal, "the status is not optimal")?;
    require(fit.coefficients.iter().all(|&x| x >= 0.0), "a coefficient is negative")?;
    let norms = residual_norms(a, b, fit.x());
    require(
        at_most(b, &norms, &fit.residual_norm) && at_most(b, &fit.residual_norm, &norms),
        "a residual norm is wrong",
    )?;
    match task {
        Task::Sparse(k) => {
            require(
                nnls::assess::nonzeros(fit.x()).iter().all(|&count| count <= k),
                "too many nonzeros",
            )?;
            for other in rivals(a, b, k)? {
                require(at_most(b, &norms, &other), "another support is better")?;
            }
            Ok(())
        }
        Task::Salmon(k) => {
            let mut settings = sparse::Settings::with_sparsity(sparse::Sparsity::Mean { k });
            settings.method = sparse::Method::Arborescent;
            let other = sparse::solve(a, b, &settings, &Budget::default())?.summary;
            require(
                fit.summary.nonzeros as f64 <= (k * b.ncols() as f64).round(),
                "too many nonzeros",
            )?;
            require(
                fit.summary.relative_error <= other.relative_error + TOLERANCE,
                "the search is better",
            )
        }
        _ => require(
            is_stationary(a, b, fit.x(), matches!(task, Task::Nnls(Sum::One))),
            "not optimal",
        ),
    }
}

/// The residual norms of every support of a small dictionary, or else of every heuristic.
fn rivals(a: MatRef<'_, f64>, b: MatRef<'_, f64>, k: usize) -> Result<Vec<Vec<f64>>> {
    let budget = &Budget::default();
    if a.ncols() > 12 {
        let heuristics = sparse::Method::ALL.into_iter().filter(|method| !method.is_exact());
        let solve = |method| {
            let mut settings = sparse::Settings::new(k);
            settings.method = method;
            Ok(sparse::solve(a, b, &settings, budget)?.residual_norm)
        };
        return heuristics.map(solve).collect();
    }
    let solve = |support: u32| {
        let some =
            Mat::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)] * f64::from(support >> j & 1));
        Ok(nnls::solve(some.as_ref(), b, &nnls::Settings::default(), budget)?.residual_norm)
    };
    (0_u32..1 << a.ncols())
        .filter(|support| support.count_ones() as usize == k)
        .map(solve)
        .collect()
}

/// Whether the Python package gave the same coefficients or vertices.
pub fn same(_: Task, _: &Problem, answer: &Answer, python: &Mat<f64>) -> Result<()> {
    let rust = match answer {
        Answer::Fit(fit) => fit.x(),
        Answer::Vertices(found) => found.w.as_ref(),
        Answer::Components(w) => w.as_ref(),
    };
    require(rust == *python, "Python's answer differs from Rust's")
}

/// `theirs` is the peer's coefficients, or its picks.
pub fn beside(task: Task, problem: &Problem, answer: &Answer, theirs: &Mat<f64>) -> Result<()> {
    let (a, b) = (problem.a.view(), problem.b.view());
    match (task, answer) {
        (Task::Nnls(_), Answer::Fit(fit)) => require(
            at_most(b, &fit.residual_norm, &residual_norms(a, b, theirs.as_ref())),
            "the peer is better",
        ),
        (Task::Sparse(k), Answer::Fit(fit)) => {
            let (counts, norms) =
                (nnls::assess::nonzeros(theirs.as_ref()), residual_norms(a, b, theirs.as_ref()));
            let feasible = Vec::from_iter(
                (0..norms.len()).map(|j| if counts[j] <= k { norms[j] } else { f64::INFINITY }),
            );
            require(at_most(b, &fit.residual_norm, &feasible), "the peer is better")
        }
        (Task::Extract(Method::Spa), Answer::Vertices(found)) => {
            let picks = found.groups.iter().map(|group| group[0] as f64);
            require(picks.eq(theirs.col(0).iter().copied()), "the picks differ from the peer's")
        }
        (Task::Unmix, Answer::Components(w)) => require(
            compare(w, a)?.sad_degrees.mean <= compare(theirs, a)?.sad_degrees.mean,
            "the peer is better",
        ),
        // The peer solves an easier problem, and only sets the scale of time.
        _ => Ok(()),
    }
}

fn is_stationary(a: MatRef<'_, f64>, b: MatRef<'_, f64>, x: MatRef<'_, f64>, summed: bool) -> bool {
    let gradient = a.transpose() * (a * x - b);
    (0..b.ncols()).all(|j| {
        let least = gradient.col(j).iter().copied().fold(f64::INFINITY, f64::min);
        let (multiplier, size) = (if summed { least } else { 0.0 }, TOLERANCE * b.col(j).norm_l2());
        (!summed || (x.col(j).sum() - 1.0).abs() < 1e-13)
            && (0..a.ncols()).all(|i| {
                let (slope, slack) = (gradient[(i, j)] - multiplier, size * a.col(i).norm_l2());
                slope >= -slack && (x[(i, j)] == 0.0 || slope <= slack)
            })
    })
}

fn residual_norms(a: MatRef<'_, f64>, b: MatRef<'_, f64>, x: MatRef<'_, f64>) -> Vec<f64> {
    (a * x - b).col_iter().map(|column| column.norm_l2()).collect()
}

fn at_most(b: MatRef<'_, f64>, ours: &[f64], other: &[f64]) -> bool {
    (0..b.ncols()).all(|j| ours[j] <= other[j] + TOLERANCE * b.col(j).norm_l2())
}

fn require(holds: bool, complaint: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(complaint.into()) }
}
