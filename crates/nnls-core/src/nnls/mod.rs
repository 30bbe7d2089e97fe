//! Nonnegative least squares: the entry points, and the choice of method for each column.

mod active_set;
mod from_gram;
mod lanes;
mod large;
mod pivoting;

use std::marker::PhantomData;
use std::sync::OnceLock;

use faer::MatRef;

use self::active_set::{Attempt, Form};
pub use self::active_set::{Relaxation, Snapshot};
pub use self::from_gram::GramDictionary;
use self::lanes::Lanes;
use self::large::Large;
use crate::batch::{self, Atoms, Batch, Solver, TRUSTED_SHARE};
use crate::kernel::{Correlations, Panel};
use crate::{
    AsSamples, Budget, Columns, Error, Fit, Method, Output, Real, Samples, Settings, Summary, Watch,
};

/// The Gram matrix of more atoms than this would take over 32 MB. It is formed all the same
/// if it is no larger than the dictionary.
const MOST_GRAM_ATOMS: usize = 2048;
/// A near-exact fit from the Gram matrix stands if it is provably this close, relative to `|b|`.
const NEAR_TOLERANCE: f64 = 4e-13;

/// Minimises `|A x - b|` over `x >= 0` for every column `b`, or the variant in `settings`.
///
/// `a` is m x r, and its type is the precision of the result. `b` is m x n, in any type and layout.
/// A column whose status is optimal has a residual within `1e-11 |b|` of the least possible, plus
/// the rounding of `A x` in that precision. That holds at any scale and conditioning: columns that
/// the Gram matrix leaves in doubt are redone by QR. Atoms may be dependent, repeated or zero.
///
/// # Errors
/// For an empty dictionary, entries that are not finite, shapes that do not agree, settings that
/// are invalid or infeasible, and coefficients outside the range of `T`.
///
/// ```
/// use nnls_core::{Budget, Settings, Status, faer::mat, solve};
///
/// let a = mat![[1.0, 0.0], [0.0, 2.0], [0.0, 0.0]];
/// let b = mat![[-3.0], [4.0], [4.0]];
/// let fit = solve(a.as_ref(), b.as_ref(), &Settings::default(), &Budget::default())?;
/// assert_eq!(fit.x(), mat![[0.0], [2.0]]);
/// assert_eq!(fit.residual_norm, [5.0]);
/// assert_eq!(fit.summary.status, Status::Optimal);
/// # Ok::<(), nnls_core::Error>(())
/// ```
pub fn solve<T: Real>(
    a: MatRef<'_, T>,
    b: impl AsSamples,
    settings: &Settings,
    budget: &Budget<'_>,
) -> Result<Fit<T>, Error> {
    Dictionary::new(a, settings)?.solve(b, budget)
}

/// A dictionary prepared for any number of calls, from any number of threads. See [`solve`].
#[derive(Debug)]
pub struct Dictionary<T> {
    nnls: Nnls,
    precision: PhantomData<T>,
}

impl<T: Real> Dictionary<T> {
    /// Validates and copies `a`. Whatever else is worth keeping is built by the first call.
    ///
    /// # Errors
    /// If `a` is empty or not finite, or `settings` are invalid or infeasible.
    pub fn new(a: MatRef<'_, T>, settings: &Settings) -> Result<Self, Error> {
        Self::from_columns(a, settings)
    }

    /// As [`new`](Self::new), from any stored type. A large sparse dictionary stays sparse.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn from_columns(a: impl Columns, settings: &Settings) -> Result<Self, Error> {
        Ok(Self { nnls: Nnls::new(Atoms::new(&a, settings)?), precision: PhantomData })
    }

    /// Solves every column of `b`.
    ///
    /// # Errors
    /// As [`solve`].
    pub fn solve(&self, b: impl AsSamples, budget: &Budget<'_>) -> Result<Fit<T>, Error> {
        self.solve_watched(b.as_samples(), &Watch::start(budget))
    }

    fn solve_watched(&self, samples: Samples<'_>, watch: &Watch<'_>) -> Result<Fit<T>, Error> {
        let shape = (self.nnls.atoms.outputs(), samples.values.shape().1);
        Fit::collect(shape, false, |output| batch::solve_into(&self.nnls, samples, output, watch))
    }

    /// Solves into the caller's storage. Other memory does not grow with the number of columns.
    ///
    /// # Errors
    /// As [`solve`], and if `output` has the wrong size. It may then be partly written.
    pub fn solve_into(
        &self,
        b: impl AsSamples,
        output: Output<'_, T>,
        budget: &Budget<'_>,
    ) -> Result<Summary, Error> {
        batch::solve_into(&self.nnls, b.as_samples(), output, &Watch::start(budget))
    }
}

#[derive(Debug)]
struct Nnls {
    atoms: Atoms,
    gram: OnceLock<Panel>,
    /// `None` inside if the atoms are too nearly dependent.
    lanes: OnceLock<Option<Lanes>>,
    large: Large,
    /// A sparse dictionary made dense, for the columns that iteration could not settle.
    dense: OnceLock<Box<Self>>,
}

#[derive(Default)]
struct Workspace {
    lanes: lanes::Workspace,
    active_set: active_set::Workspace,
    /// Columns that are not solved yet.
    open: Vec<usize>,
    /// Solved columns whose residual is too small to be read off the Gram matrix.
    near: Vec<Attempt>,
    measured: Vec<usize>,
}

impl Nnls {
    fn new(atoms: Atoms) -> Self {
        Self {
            atoms,
            gram: OnceLock::new(),
            lanes: OnceLock::new(),
            large: Large::default(),
            dense: OnceLock::new(),
        }
    }

    /// The Gram matrix, if it pays for this many columns. Without it each step reads all atoms.
    fn gram(&self, columns: usize, watch: &Watch<'_>) -> Option<&Panel> {
        let (rows, count) = self.atoms.shape();
        let wanted = match self.atoms.settings().method {
            Method::Auto => {
                count <= MOST_GRAM_ATOMS.max(rows) && count <= (2 * rows).saturating_mul(columns)
            }
            Method::QrActiveSet => false,
            Method::BlockPivoting | Method::GramActiveSet => count <= MOST_GRAM_ATOMS.max(rows),
        };
        if wanted && self.gram.get().is_none() {
            // Built outside the cell: a thread of the pool must not block on work that it shares.
            let built = self.atoms.gram(watch)?;
            self.gram.get_or_init(|| built);
        }
        self.gram.get().filter(|_| wanted)
    }

    /// The QR steps to try on each of a few columns first, in case they need no Gram matrix. They
    /// cost about as much as it does.
    fn trial(&self, columns: usize) -> Option<usize> {
        let (rows, count) = self.atoms.shape();
        // Each step reads all atoms, which is several times faster while they stay in cache.
        let steps = count / if rows * count <= 1 << 17 { 4 } else { 24 } / columns.max(1);
        let is_worthwhile = count >= 96 && steps >= 16.min(count / 24);
        (is_worthwhile && self.atoms.settings().method == Method::Auto).then_some(steps)
    }

    /// Solves the open columns by the active set: on the Gram matrix if that pays, and then by QR.
    fn finish(&self, batch: &mut Batch<'_>, workspace: &mut Workspace) {
        if let Some(gram) =
            (!workspace.open.is_empty()).then(|| self.gram(batch.sharing, batch.watch)).flatten()
        {
            let Workspace { active_set, open, near, .. } = workspace;
            active_set.solve(Form::Gram(gram), &self.atoms, batch, open, near);
            batch.warm = true;
        }
        if !workspace.near.is_empty() {
            self.certify(batch, workspace);
        }
        let Workspace { active_set, open, near, .. } = workspace;
        open.sort_unstable();
        active_set.solve(Form::Qr, &self.atoms, batch, open, near);
    }

    fn solve_large(&self, batch: &mut Batch<'_>, workspace: &mut Workspace) {
        let handovers = self.large.solve(&self.atoms, batch);
        if handovers.is_empty() {
            return;
        }
        workspace.open.extend(handovers.iter().map(|handover| handover.column));
        batch.warm = true;
        let make_dense = || Box::new(Self::new(self.atoms.to_dense()));
        let dense =
            if self.atoms.sparse().is_some() { self.dense.get_or_init(make_dense) } else { self };
        let mut products = Correlations::default();
        products.compute(dense.atoms.panel(), batch.tile);
        dense.finish(&mut batch.with_products(&products), workspace);
        handovers.into_iter().for_each(|handover| handover.reclaim(&self.atoms, batch));
    }

    fn lanes(&self, gram: &Panel, columns: usize) -> Option<&Lanes> {
        let lanes = || self.lanes.get_or_init(|| Lanes::new(&self.atoms, gram)).as_ref();
        let count = self.atoms.len();
        match self.atoms.settings().method {
            Method::Auto if Lanes::may_pay(count, columns) => {
                lanes().filter(|lanes| lanes.is_fastest(count))
            }
            Method::BlockPivoting => lanes(),
            _ => None,
        }
    }

    /// Measures the near-exact fits, and reopens those that rounding may have spoilt.
    fn certify(&self, batch: &mut Batch<'_>, workspace: &mut Workspace) {
        let Workspace { open, near, measured, .. } = workspace;
        near.sort_unstable_by_key(|attempt| attempt.column);
        measured.clear();
        measured.extend(near.iter().map(|attempt| attempt.column));
        batch.solution.measure(&self.atoms, batch.tile, measured);
        for Attempt { column, mass, doubt } in near.drain(..) {
            let value = (batch.solution.error[column] + penalty(&self.atoms, batch, column)).sqrt();
            let norm = batch.products.energy()[column].sqrt();
            let tolerance = (NEAR_TOLERANCE * norm).max(batch.solution.spacing() * mass);
            let certain = value <= tolerance || doubt <= tolerance * value;
            if !certain && !batch.solution.status[column].is_early() {
                open.push(column);
            }
        }
    }
}

impl Solver for Nnls {
    type Workspace = Workspace;

    fn atoms(&self) -> &Atoms {
        &self.atoms
    }

    fn basis(&self, columns: usize) -> Option<&Panel> {
        (!Large::is_fastest(&self.atoms, columns)).then(|| self.atoms.panel())
    }

    fn work(&self) -> usize {
        let (rows, count) = self.atoms.shape();
        count * (rows + 8 * count.min(rows).min(200) + 32)
    }

    fn with_atoms(&self, atoms: Atoms) -> Self {
        Self::new(atoms)
    }

    fn prepare(&self, columns: usize, watch: &Watch<'_>) {
        if !Large::is_fastest(&self.atoms, columns) && self.trial(columns).is_none() {
            self.gram(columns, watch);
        }
    }

    fn solve(&self, mut batch: Batch<'_>, workspace: &mut Workspace) -> &'static str {
        let columns = batch.tile.shape().1;
        workspace.open.clear();
        if Large::is_fastest(&self.atoms, batch.sharing) {
            self.solve_large(&mut batch, workspace);
            return "projected_newton";
        }
        let Workspace { lanes: scratch, active_set, open, near, .. } = workspace;
        open.extend(0..columns);
        if let Some(steps) = self.trial(batch.sharing) {
            active_set.solve(Form::Trial(steps), &self.atoms, &mut batch, open, near);
            batch.warm = true;
        }
        let gram = (!open.is_empty()).then(|| self.gram(batch.sharing, batch.watch)).flatten();
        let mut method = if gram.is_some() { "gram_active_set" } else { "qr_active_set" };
        if let Some(lanes) = gram.and_then(|gram| self.lanes(gram, columns)) {
            open.clear();
            lanes.solve(&self.atoms, &mut batch, scratch, open, near);
            (method, batch.warm) = ("block_pivoting", true);
        } else if let Some(gram) =
            gram.filter(|_| self.atoms.settings().method == Method::BlockPivoting)
        {
            pivoting::guess_supports(gram, &mut batch);
            (method, batch.warm) = ("block_pivoting", true);
        }
        self.finish(&mut batch, workspace);
        method
    }
}

/// Twice the penalties of a column, on the scale of its squared residual.
fn penalty(atoms: &Atoms, batch: &Batch<'_>, column: usize) -> f64 {
    if !batch.limits.has_linear && atoms.settings().l2 == 0.0 {
        return 0.0;
    }
    let terms = (0..atoms.len()).map(|atom| {
        let x = batch.solution.x.col(atom)[column];
        x * (2.0 * batch.limits.linear()[atom] + atoms.ridge()[atom] * x)
    });
    terms.sum()
}

/// How far rounding moves an entry of `Gx - c`, relative to `|b| + |x|₁`, for atoms of `rows` rows.
fn gram_noise(rows: usize) -> f64 {
    f64::EPSILON * (4.0 + 0.5 * (rows as f64).sqrt())
}

/// Whether a squared residual from the Gram matrix is accurate, given `mass = |b| + |x|₁`.
#[inline(always)]
fn is_far(error: f64, mass: f64) -> bool {
    error >= TRUSTED_SHARE * mass * mass
}
