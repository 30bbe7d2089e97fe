//! What every method for one column works with.

use nnls_core::batch::{Relaxation, Snapshot, TRUSTED_SHARE};
use nnls_core::kernel::Panel;
use nnls_core::{Budget, Method, Settings};

use super::homotopy::Path;
use super::incumbents::Incumbents;
use super::problem::{Fitter, Problem};
use super::projection::Projection;

/// A coefficient below this share of the mass `|b| + |x|₁` may be only rounding.
pub(super) const NEGLIGIBLE: f64 = 1e-10;

/// One thread's storage, reused from column to column.
pub(super) struct Tools {
    pub relaxation: Relaxation,
    pub projection: Projection,
    pub path: Path,
    pub fitter: Fitter,
    pub snapshots: Vec<Snapshot>,
    pub best: Incumbents,
    /// The support being offered.
    pub support: Vec<usize>,
}

impl Tools {
    /// The tools in `slot`, made anew if they are for another shape.
    pub fn for_problem<'a>(slot: &'a mut Option<Self>, problem: &Problem<'_>) -> &'a mut Self {
        let (rows, count) = problem.shape();
        slot.take_if(|tools| tools.relaxation.shape() != (rows, count));
        slot.get_or_insert_with(|| {
            let (projection, fitter, snapshots, best, support) = Default::default();
            Self {
                path: Path::default(),
                relaxation: Relaxation::new(rows, count),
                projection,
                fitter,
                snapshots,
                best,
                support,
            }
        })
    }

    pub fn reset(&mut self, problem: &Problem<'_>, are_allowed: bool) {
        self.relaxation.reset(problem.products, problem.energy, are_allowed);
        self.projection.steps.clear();
    }

    pub fn save(&mut self, slot: usize) {
        if self.snapshots.len() <= slot {
            self.snapshots.resize_with(slot + 1, Snapshot::default);
        }
        self.relaxation.save(&mut self.snapshots[slot]);
    }

    pub fn restore(&mut self, slot: usize) {
        self.relaxation.restore(&self.snapshots[slot]);
    }

    /// How far rounding in the Gram matrix moves the error of any point with `|b| + |x|₁ <= mass`,
    /// or of any good point whose terms do not cancel.
    pub fn noise(&self, problem: &Problem<'_>, mass: f64) -> f64 {
        let lifted = if problem.rules.is_summed { 2.0 } else { 1.0 };
        2.0 * lifted * self.relaxation.noise() * (mass * mass).max(9.0 * problem.energy)
    }

    /// Solves the relaxation, and returns a bound on the error of any point on its allowed atoms.
    /// There is none if the solve stopped short.
    pub fn relax(&mut self, problem: &Problem<'_>) -> Option<f64> {
        let is_optimal = self.relaxation.solve(problem.gram, usize::MAX);
        is_optimal.then(|| self.relaxation.errors().1 - self.noise(problem, self.relaxation.mass()))
    }

    /// Offers the relaxation's point, if it is feasible. Returns its number of atoms.
    pub fn offer_relaxed(&mut self, problem: &Problem<'_>) -> usize {
        self.support.clear();
        self.support.extend(self.relaxation.support());
        let size = self.support.len();
        if let Some(level) =
            problem.rules.level(&self.support).filter(|&level| level <= self.best.highest())
        {
            let (error, mass) = (self.relaxation.errors().0, self.relaxation.mass());
            if error >= TRUSTED_SHARE * mass * mass {
                self.best.offer(level, error, &self.support);
            } else if error - self.noise(problem, mass) < self.best.error(level) {
                self.offer_support(problem);
            }
        }
        size
    }

    /// For a heuristic: offers the relaxation's point, and also its support without the coefficients
    /// that may be zeros. Rounding, and so the data's units, must not decide a point's level.
    pub fn offer_passed(&mut self, problem: &Problem<'_>) {
        let size = self.offer_relaxed(problem);
        let (x, least) = (self.relaxation.x(), NEGLIGIBLE * self.relaxation.mass());
        self.support.clear();
        self.support.extend(self.relaxation.support().filter(|&atom| x[atom] > least));
        if self.support.len() < size {
            self.offer_support(problem);
        }
    }

    /// Fits `support` accurately, and offers what is left of it.
    pub fn offer_support(&mut self, problem: &Problem<'_>) {
        let error = self.fitter.fit(problem, &mut self.support);
        if let Some(level) = problem.rules.level(&self.support) {
            self.best.offer(level, error, &self.support);
        }
    }

    /// Solves NNLS on all atoms, by QR if the Gram matrix cannot settle it. Leaves its atoms in
    /// `support`, and returns its error and a bound that holds for every support.
    pub fn solve_root(&mut self, problem: &Problem<'_>) -> (f64, f64) {
        self.reset(problem, true);
        let bound = self.relax(problem);
        let (error, mass) = (self.relaxation.errors().0, self.relaxation.mass());
        self.support.clear();
        if let Some(bound) = bound.filter(|_| error >= TRUSTED_SHARE * mass * mass) {
            self.support.extend(self.relaxation.support());
            return (error, bound);
        }
        let (rows, count) = problem.shape();
        let mut all = Panel::zeros(rows, count + 1);
        (0..=count).for_each(|atom| {
            problem.write(Some(atom).filter(|&atom| atom < count), all.col_mut(atom))
        });
        let (a, b) = all.as_ref().split_at_col(count);
        let settings = Settings { method: Method::QrActiveSet, ..Settings::default() };
        let budget = Budget { threads: std::num::NonZeroUsize::new(1), ..Budget::default() };
        let guess = nnls_core::faer::MatRef::from_column_major_slice(
            &self.relaxation.x()[..count],
            count,
            1,
        );
        let fit =
            nnls_core::solve(a, nnls_core::Samples::new(&b).warm_start(&guess), &settings, &budget)
                .ok();
        let fit = fit.filter(|fit| !fit.summary.status.is_early());
        self.support.extend(
            fit.iter().flat_map(|fit| (0..count).filter(|&atom| fit.coefficients[atom] > 0.0)),
        );
        let error = self.fitter.fit(problem, &mut self.support);
        (error, fit.map_or(0.0, |fit| fit.residual_norm[0].powi(2)))
    }
}
