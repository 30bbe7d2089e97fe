//! Seeded sparse problems, and their answers by enumeration.
#![allow(dead_code, reason = "each test file uses a part")]

#[path = "../../../nnls-core/tests/support/mod.rs"]
pub mod support;

use nnls_core::faer::Mat;
use nnls_core::{Budget, Fit, Status, Sum};
use nnls_sparse::{Method, Settings, Sparsity};
use rand::RngExt;
use support::oracle::Column;

pub const EXACT: [Method; 4] = [Method::Exact, Method::Walk, Method::Arborescent, Method::Deletion];
pub const HEURISTICS: [Method; 5] =
    [Method::Homotopy, Method::Nnomp, Method::Nnols, Method::Forward, Method::Reverse];

pub struct Case {
    pub a: Mat<f64>,
    pub b: Mat<f64>,
    pub settings: Settings,
}

impl Case {
    pub fn new(a: Mat<f64>, b: Mat<f64>, method: Method) -> Self {
        let mut settings = Settings::default();
        settings.method = method;
        Self { a, b, settings }
    }

    pub fn draw(seed: u64, kind: usize, (m, r, n): (usize, usize, usize), method: Method) -> Self {
        let rng = &mut support::rng(seed);
        let a = support::dictionary(rng, kind, m, r);
        let b = support::data(rng, &a, n);
        Self::new(a, b, method)
    }

    /// Adds a sum, groups and atoms that are always allowed, each or not.
    pub fn with_rules(mut self, seed: u64) -> Self {
        let (rng, r) = (&mut support::rng(!seed), self.a.ncols());
        self.settings.sum = [Sum::Free, Sum::One, Sum::AtMostOne][rng.random_range(0..3)];
        self.settings.groups =
            rng.random_bool(0.4).then(|| (0..r).map(|_| 7 * rng.random_range(0..r)).collect());
        let share = if rng.random_bool(0.4) { 0.25 } else { 0.0 };
        self.settings.always = (0..r).filter(|_| rng.random_bool(share)).collect();
        self
    }

    pub fn with(&self, sparsity: Sparsity) -> Settings {
        let mut settings = self.settings.clone();
        settings.sparsity = sparsity;
        settings
    }

    pub fn solve(&self, sparsity: Sparsity) -> Fit<f64> {
        nnls_sparse::solve(self.a.as_ref(), &self.b, &self.with(sparsity), &Budget::default())
            .unwrap()
    }

    pub fn lowest_level(&self) -> usize {
        usize::from(self.settings.sum == Sum::One && self.settings.always.is_empty())
    }

    /// What a support counts for, or more than any limit if it has two atoms of a group.
    pub fn level(&self, support: &[usize]) -> usize {
        let clash = |groups: &Vec<usize>| {
            support.iter().any(|&i| support.iter().any(|&j| i < j && groups[i] == groups[j]))
        };
        let count = support.iter().filter(|atom| !self.settings.always.contains(atom)).count();
        if self.settings.groups.as_ref().is_some_and(clash) { usize::MAX } else { count }
    }

    fn on_column<R>(&self, j: usize, ask: impl Fn(Column<'_>) -> R) -> R {
        let settings = &nnls_core::Settings { sum: self.settings.sum, ..Default::default() };
        ask(Column { a: self.a.as_ref(), b: self.b.col(j), settings })
    }

    /// The least residual norm of a column at a level, and the tolerance on it.
    pub fn optimum(&self, j: usize, k: usize) -> (f64, f64) {
        self.on_column(j, |column| {
            let best = column.enumerate(|support| self.level(support) <= k);
            let is_forced = self.settings.sum == Sum::One && column.size() == 0.0;
            (
                best,
                1e-9 * column.size().max(best)
                    + if is_forced { 1e-14 * self.a.norm_max() } else { 0.0 },
            )
        })
    }

    /// Checks that a column is feasible and its residual true, and returns its level.
    #[track_caller]
    pub fn check_honest(&self, fit: &Fit<f64>, j: usize) -> usize {
        let x = Vec::from_iter(fit.x().col(j).iter().copied());
        let (feasible, residual, mass) = self.on_column(j, |column| {
            (column.is_feasible(&x, 1e-12), column.residual_norm(&x), column.mass(&x))
        });
        assert!(feasible, "column {j} is infeasible: {x:?}");
        assert!(
            (fit.residual_norm[j] - residual).abs() <= 1e-8 * residual + 4e-15 * mass,
            "column {j}: {:e} is not {residual:e}",
            fit.residual_norm[j]
        );
        assert!(fit.lower_bound[j] <= fit.residual_norm[j]);
        self.level(&Vec::from_iter((0..x.len()).filter(|&atom| x[atom] != 0.0)))
    }

    /// Also that each column has at most `k` nonzeros, a true lower bound, and the optimum if claimed.
    #[track_caller]
    pub fn check(&self, fit: &Fit<f64>, k: usize) {
        for j in 0..self.b.ncols() {
            assert!(self.check_honest(fit, j) <= k, "column {j} has too many nonzeros");
            let ((best, tolerance), x) = (self.optimum(j, k), fit.x().col(j));
            assert!(
                fit.lower_bound[j] <= best + tolerance,
                "column {j}: bound {:e} > {best:e}, {:?}, {x:?}",
                fit.lower_bound[j],
                self.settings
            );
            assert!(
                fit.column_status[j] != Status::Optimal
                    || fit.lower_bound[j] == fit.residual_norm[j]
            );
        }
    }
}
