//! Lawson and Hanson's active set, with bounds and a sum constraint, in a Gram and a QR form.
//!
//! The [`search`] is written once, against a [`System`] that factors the passive atoms.

mod gram;
mod qr;
mod relaxation;
mod search;

use self::gram::{GramStorage, GramSystem};
use self::qr::{QrStorage, QrSystem};
pub use self::relaxation::{Relaxation, Snapshot};
use self::search::{Ending, Search, SearchStorage};
use super::{gram_noise, is_far};
use crate::Status;
use crate::batch::{Atoms, Batch, Limits};
use crate::kernel::{Isa, Kernel, Panel, dispatch};

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    Gram(&'a Panel),
    Qr,
    /// The QR form, for no more than this many steps.
    Trial(usize),
}

/// A column solved from the Gram matrix, with what is needed to judge it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Attempt {
    pub column: usize,
    /// `|b| + |x|₁`, the scale of all rounding errors.
    pub mass: f64,
    /// A bound on how far the squared residual lies above its least value.
    pub doubt: f64,
}

#[derive(Default)]
pub(super) struct Workspace {
    search: SearchStorage,
    gram: GramStorage,
    qr: QrStorage,
}

impl Workspace {
    /// Solves the `open` columns, starting from their nonzeros if the batch is warm.
    ///
    /// The Gram form leaves in `open` the columns that are too ill-conditioned for it, and sets
    /// the others' errors or adds them to `near`. The QR form solves all, a trial leaves the
    /// unfinished ones, and both measure those that they solve.
    pub fn solve(
        &mut self,
        form: Form<'_>,
        atoms: &Atoms,
        batch: &mut Batch<'_>,
        open: &mut Vec<usize>,
        near: &mut Vec<Attempt>,
    ) {
        match form {
            _ if open.is_empty() => {}
            Form::Gram(gram) => {
                dispatch(ByGram { workspace: self, gram, atoms, batch, open, near })
            }
            Form::Qr => dispatch(ByQr { workspace: self, atoms, batch, open, trial: None }),
            Form::Trial(steps) => {
                dispatch(ByQr { workspace: self, atoms, batch, open, trial: Some(steps) })
            }
        }
    }
}

/// A direction in which the search may move: one atom, less `ratio` times the anchor.
///
/// Under a sum constraint one passive atom, the anchor, makes up for every change in the others.
/// Otherwise `ratio` is zero.
#[derive(Clone, Copy, Debug)]
struct Edge {
    atom: usize,
    anchor: usize,
    ratio: f64,
}

/// What became of an edge that was offered to a [`System`].
enum Entry {
    Added,
    /// It depends on the passive edges, or gains nothing but rounding error.
    Refused,
    /// The system cannot tell; a more accurate one must take over.
    Untrusted,
}

/// A factorization of the passive edges, with the Newton step from the current point along them.
trait System<S: Isa> {
    /// Forgets all edges.
    fn clear(&mut self);

    /// Writes the gradient at `x`, which is zero outside `support`, and returns its rounding error.
    fn gradient(&mut self, x: &[f64], support: &[usize], edges: &[Edge], y: &mut [f64]) -> f64;

    /// After [`gradient`](Self::gradient): whether rounding has left a Newton step worth taking.
    fn needs_correction(&mut self, edges: &[Edge], y: &[f64], noise: f64) -> bool;

    /// Offers an edge along which the objective has this `slope`. If `sign` is not zero, the edge is
    /// wanted only if the Newton step along it has that sign.
    fn push(&mut self, edges: &[Edge], edge: Edge, slope: f64, sign: f64) -> Entry;

    fn remove(&mut self, position: usize);

    /// Writes the Newton step, one entry per edge, padded.
    fn step(&mut self, out: &mut [f64]);

    /// The point has moved by this fraction of the Newton step.
    fn advance(&mut self, fraction: f64);
}

struct ByGram<'a, 'b> {
    workspace: &'a mut Workspace,
    gram: &'a Panel,
    atoms: &'a Atoms,
    batch: &'a mut Batch<'b>,
    open: &'a mut Vec<usize>,
    near: &'a mut Vec<Attempt>,
}

impl Kernel for ByGram<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { workspace, gram, atoms, batch, open, near } = self;
        let system = GramSystem::new(isa, gram, atoms, batch.limits, &mut workspace.gram);
        let mut search =
            Search::new(isa, system, atoms, batch.limits, batch.watch, &mut workspace.search);
        // Ten times what a search takes that is not cycling on rounding errors.
        let patience = 30 * atoms.len().min(atoms.shape().0 + 8)
            + 100 * usize::from(batch.limits.boxed) * atoms.len();
        let (mut kept, mut can_cancel) = (0, None);
        for index in 0..open.len() {
            let column = open[index];
            search.system.load(batch.products, column);
            let ending = search.solve(&mut batch.solution.x, column, batch.warm, patience);
            let ((error, mass), margin) = (search.system.error_and_mass(search.x), search.margin());
            let is_far = is_far(error, mass);
            // A slope lost in the noise can still be worth much, along huge terms that cancel.
            let is_blind = is_far
                && margin < 2.0 * gram_noise(atoms.shape().0) * mass
                && *can_cancel.get_or_insert_with(|| terms_can_cancel(gram, batch.limits));
            let status = match ending {
                Ending::Optimal if !is_blind => Status::Optimal,
                Ending::Stopped(status) => status,
                _ => {
                    open[kept] = column;
                    kept += 1;
                    continue;
                }
            };
            (batch.solution.error[column], batch.solution.status[column]) = (error, status);
            if status.is_early() || !is_far {
                near.push(Attempt { column, mass, doubt: search.system.doubt(mass, margin) });
            }
        }
        open.truncate(kept);
    }
}

/// Whether large coefficients can add up to a small `Ax`.
fn terms_can_cancel(gram: &Panel, limits: &Limits) -> bool {
    limits.lower().iter().chain(gram.values()).any(|&value| value < 0.0)
}

struct ByQr<'a, 'b> {
    workspace: &'a mut Workspace,
    atoms: &'a Atoms,
    batch: &'a mut Batch<'b>,
    open: &'a mut Vec<usize>,
    trial: Option<usize>,
}

impl Kernel for ByQr<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { workspace, atoms, batch, open, trial } = self;
        let system = QrSystem::new(isa, atoms, batch.limits, &mut workspace.qr);
        let mut search =
            Search::new(isa, system, atoms, batch.limits, batch.watch, &mut workspace.search);
        let (patience, mut solved) = (trial.unwrap_or(1000 + 100 * atoms.len()), Vec::new());
        for column in std::mem::take(open) {
            search.system.load(batch.tile, column);
            batch.solution.status[column] =
                match search.solve(&mut batch.solution.x, column, batch.warm, patience) {
                    // Corrections that do not shrink are the rounding error of the residual itself.
                    Ending::Optimal | Ending::Unsettled => Status::Optimal,
                    Ending::Stopped(status) => status,
                    _ if trial.is_some() => {
                        open.push(column);
                        continue;
                    }
                    Ending::Untrusted | Ending::OutOfPatience => Status::IterationLimit,
                };
            solved.push(column);
        }
        batch.solution.measure(atoms, batch.tile, &solved);
    }
}
