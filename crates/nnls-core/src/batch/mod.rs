//! What all solvers with a known dictionary share: tiling, validation, units, gaps and output.
//!
//! A [`Solver`] meets only clean [`Batch`]es: finite columns of a safe magnitude, with their
//! products already formed. [`solve_into`] does the rest. This module is for crates that add a
//! solver; others want [`Dictionary`](crate::Dictionary).

mod atoms;
mod deliver;
mod gram;
mod irregular;
mod margins;
mod matrix;

use std::ops::Range;

pub use atoms::Atoms;
pub(crate) use atoms::Limits;
use atoms::SAFE_ENERGY;
use deliver::{Delivery, Tally};
use irregular::Sorter;

pub use crate::nnls::{Relaxation, Snapshot};

use crate::columns::Stored;
use crate::kernel::{self, Correlations, Panel};
use crate::pass::{self, Tiling};
use crate::sparse;
use crate::{Columns, Error, Input, Output, Real, Samples, Status, Summary, Tile, Watch};

/// A difference of squares `|b|² - …` is trusted down to this share of the squares involved, where
/// the residual norm still has nine digits. Smaller residuals are formed explicitly.
pub const TRUSTED_SHARE: f64 = 1e-6;

/// A method for finding the coefficients of a batch of columns.
pub trait Solver: Sync + Sized {
    /// Scratch space for one thread.
    type Workspace: Default;

    /// Columns that cost no more together than one alone.
    const STEP: usize = 1;

    /// The dictionary.
    fn atoms(&self) -> &Atoms;

    /// The vectors whose products with the data the solver needs, if any, for this many columns.
    fn basis(&self, _columns: usize) -> Option<&Panel> {
        Some(self.atoms().panel())
    }

    /// About how many multiply-adds a column takes, its products included.
    fn work(&self) -> usize;

    /// What becomes of the columns that are left when the run stops.
    fn after_stop(&self) -> AfterStop {
        AfterStop::GiveUp
    }

    /// What progress reports call the pass.
    fn stage(&self) -> &'static str {
        "solving"
    }

    /// The same solver for the dictionary with reweighted or missing rows.
    fn with_atoms(&self, atoms: Atoms) -> Self;

    /// Does any set-up that pays for this many columns, before threads share the solver.
    fn prepare(&self, _columns: usize, _watch: &Watch<'_>) {}

    /// Fills in the batch's [`Solution`], and returns the name of the method used.
    fn solve(&self, batch: Batch<'_>, workspace: &mut Self::Workspace) -> &'static str;
}

/// What becomes of the columns that are left when a run stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterStop {
    /// They get a feasible point, without the solver.
    GiveUp,
    /// For a moment they still go to the solver, which has a quick answer.
    Hurry,
    /// They all go to the solver, which only writes out what an earlier pass found.
    Finish,
}

/// Some columns to be solved, in the units of the scaled [`Atoms`].
pub struct Batch<'a> {
    /// The columns.
    pub tile: Tile<'a>,
    /// Their products with [`Solver::basis`].
    pub products: &'a Correlations,
    /// Where the answer goes.
    pub solution: &'a mut Solution,
    /// To be polled during long work.
    pub watch: &'a Watch<'a>,
    pub(crate) limits: &'a Limits,
    /// Whether `solution.x` is 1 on a guessed support and 0 elsewhere.
    pub(crate) warm: bool,
    /// How many columns share this dictionary, as far as is known.
    pub(crate) sharing: usize,
    first: usize,
    places: Option<&'a [usize]>,
    /// The factors by which the columns were multiplied.
    scales: [f64; 2],
}

impl Batch<'_> {
    /// The same columns with other products.
    pub(crate) fn with_products<'b>(&'b mut self, products: &'b Correlations) -> Batch<'b> {
        Batch { products, solution: self.solution, ..*self }
    }

    /// Where a column of the batch lies in the whole matrix.
    #[inline(always)]
    pub fn index(&self, column: usize) -> usize {
        self.first + self.places.map_or(column, |places| places[column])
    }

    /// What a residual norm of 1 is in the user's units.
    pub fn unit(&self) -> f64 {
        self.scales[0].recip() / self.scales[1]
    }

    /// The sum constraint is that [`Atoms::shares`] times the coefficients give this.
    pub fn total(&self) -> f64 {
        self.limits.total
    }
}

/// The answer for a [`Batch`].
#[derive(Debug, Default)]
pub struct Solution {
    /// Entry `(j, i)` is the scaled coefficient of atom `i` in column `j`.
    pub x: Panel,
    /// The squared residual of each column, with room for padding.
    pub error: Vec<f64>,
    /// The status of each column, optimal until set otherwise.
    pub status: Vec<Status>,
    /// For a column that is not optimal, a lower bound on its squared residual; 0 until set.
    pub floor: Vec<f64>,
    /// The subproblems that each column took; 0 until set.
    pub nodes: Vec<u64>,
    digits: u32,
}

impl Solution {
    /// Rounds the ascending `columns` to the precision of the result, and sets their errors from
    /// explicit residuals.
    pub fn measure(&mut self, atoms: &Atoms, tile: Tile<'_>, columns: &[usize]) {
        if columns.is_empty() {
            return;
        }
        if self.digits < f64::MANTISSA_DIGITS {
            // Veltkamp's splitting rounds the significand and leaves the exponent's range alone.
            let splitter = 1.0 + (1_u64 << (f64::MANTISSA_DIGITS - self.digits)) as f64;
            for atom in 0..atoms.len() {
                let x = self.x.col_mut(atom);
                for &column in columns {
                    let spread = x[column] * splitter;
                    x[column] = spread - (spread - x[column]);
                }
            }
        }
        let Some(matrix) = atoms.sparse() else {
            return kernel::residual_energy(atoms.panel(), tile, &self.x, columns, &mut self.error);
        };
        let mut residual = vec![0.0; matrix.nrows()];
        for &column in columns {
            tile.copy_column(column, &mut residual);
            (0..atoms.len()).for_each(|atom| {
                sparse::add_column(matrix, atom, -self.x.col(atom)[column], &mut residual)
            });
            self.error[column] = residual.iter().map(|value| value * value).sum();
        }
    }

    /// The relative spacing of the numbers that the result is stored in.
    pub fn spacing(&self) -> f64 {
        2.0 / (1_u64 << self.digits) as f64
    }

    fn reset_proof(&mut self) {
        self.floor.clear();
        self.floor.resize(self.status.len(), 0.0);
        self.nodes.clear();
        self.nodes.resize(self.status.len(), 0);
    }

    fn reset<T: Real>(&mut self, columns: usize, atoms: usize) {
        self.x.reshape(columns, atoms);
        self.error.resize(kernel::padded(columns), 0.0);
        self.status.clear();
        self.status.resize(columns, Status::Optimal);
        self.digits = T::DIGITS;
    }
}

/// Solves every column of `samples` into `output`.
///
/// Columns that are not reached before a stop get a feasible point and its true residual.
///
/// # Errors
/// For shapes that do not agree, and for the first column with a bad entry or with coefficients
/// that `T` cannot hold. `output` is then partly written.
pub fn solve_into<T: Real, M: Solver>(
    solver: &M,
    samples: Samples<'_>,
    output: Output<'_, T>,
    watch: &Watch<'_>,
) -> Result<Summary, Error> {
    let shape = samples.values.shape();
    let atoms = solver.atoms().outputs();
    samples.validate((solver.atoms().shape().0, atoms))?;
    output.validate(atoms, shape.1)?;
    if samples.weights.is_none() && shape.1 > 0 {
        solver.prepare(shape.1, watch);
    }
    watch.begin(solver.stage(), shape.1);
    // Wider tiles must not make the conversion of tall columns large.
    let step = if shape.0 <= 1 << 14 { M::STEP } else { 1 };
    let tiling =
        Tiling::new((rows_per_column(samples.values), shape.1), solver.work()).in_steps_of(step);
    let basis = solver.basis(shape.1).filter(|_| samples.values.stored_entries().is_some());
    let basis_rows = basis.map(|basis| Panel::from_view(basis.as_ref().transpose()));
    let groups = tiling.groups().zip(output.chunks(atoms, tiling.group_width()));
    let tallies = pass::run(watch, groups, Worker::<M>::default, |worker, (group, output)| {
        let mut tally = Tally::default();
        let outputs = output.chunks(atoms, tiling.tile_width());
        for (columns, mut output) in tiling.tiles(group).zip(outputs) {
            let job = Job {
                solver,
                samples,
                columns: columns.clone(),
                basis_rows: basis_rows.as_ref(),
                watch,
            };
            worker.solve_tile(&job, &mut output, &mut tally)?;
            watch.advance(columns.len());
        }
        Ok(tally)
    })?;
    Ok(tallies.into_iter().fold(Tally::default(), Tally::merge).summary())
}

/// What a column counts for in the size of a tile. A sparse tile may have to be made dense, so it
/// counts for no less than a sixteenth of that.
fn rows_per_column(data: &dyn Columns) -> usize {
    let (rows, columns) = data.shape();
    data.stored_entries().map_or(rows, |entries| (2 * entries / columns.max(1)).max(rows / 16))
}

/// One tile's worth of work.
struct Job<'a, M> {
    solver: &'a M,
    samples: Samples<'a>,
    columns: Range<usize>,
    /// The transpose of the solver's basis, if the data is sparse.
    basis_rows: Option<&'a Panel>,
    watch: &'a Watch<'a>,
}

/// Some of a job's columns that share a dictionary and a scale.
struct Part<'a, M> {
    solver: &'a M,
    tile: Tile<'a>,
    /// Where each column of `tile` lies in the job, unless it is the whole job.
    places: Option<&'a [usize]>,
    /// The power of two by which the columns were multiplied, after weighting.
    scale: f64,
    weight_scale: f64,
    sharing: usize,
    /// For a part that is given up, the roots of the weights that `solver` does not have.
    roots: Option<&'a [f64]>,
}

struct Worker<M: Solver> {
    scratch: Vec<f64>,
    engine: Engine<M>,
    sorter: Option<Box<Sorter<M>>>,
}

/// The storage for solving one [`Part`].
struct Engine<M: Solver> {
    products: Correlations,
    limits: Limits,
    solution: Solution,
    workspace: M::Workspace,
    scratch: Vec<f64>,
    stopped: Option<Status>,
}

impl<M: Solver> Default for Worker<M> {
    fn default() -> Self {
        let engine = Engine {
            products: Correlations::default(),
            limits: Limits::default(),
            solution: Solution::default(),
            workspace: M::Workspace::default(),
            scratch: Vec::new(),
            stopped: None,
        };
        Self { scratch: Vec::new(), engine, sorter: None }
    }
}

impl<M: Solver> Worker<M> {
    /// Clean data is solved where it lies; the products themselves show whether it is clean.
    fn solve_tile<T: Real>(
        &mut self,
        job: &Job<'_, M>,
        output: &mut Output<'_, T>,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let tile = job.samples.values.tile(job.columns.clone(), &mut self.scratch);
        let forced = job.solver.atoms().forced_magnitude;
        if job.samples.weights.is_none() && (forced == 0.0 || SAFE_ENERGY.contains(&forced.powi(2)))
        {
            let sharing = job.samples.values.shape().1;
            let part = Part {
                solver: job.solver,
                tile,
                places: None,
                scale: 1.0,
                weight_scale: 1.0,
                sharing,
                roots: None,
            };
            self.engine.poll(job);
            self.engine.correlate(job, &part);
            if self.engine.is_clean(tile) {
                return self.engine.solve(job, &part, output, tally);
            } else if let Some(runs) = margins::runs(job, tile, self.engine.products.energy()) {
                return margins::solve(&mut self.engine, job, (part, runs), output, tally);
            }
        }
        self.sorter.get_or_insert_default().solve(&mut self.engine, job, tile, output, tally)
    }
}

impl<M: Solver> Engine<M> {
    /// Decides whether the next part is given up.
    fn poll(&mut self, job: &Job<'_, M>) {
        self.stopped = job.watch.poll().filter(|_| match job.solver.after_stop() {
            AfterStop::GiveUp => true,
            AfterStop::Hurry => job.watch.is_overdue(),
            AfterStop::Finish => false,
        });
    }

    fn correlate(&mut self, job: &Job<'_, M>, part: &Part<'_, M>) {
        let rows = part.tile.shape().0;
        let basis = part.solver.basis(part.sharing).filter(|_| self.stopped.is_none());
        match (part.tile.0, basis, job.basis_rows) {
            (Stored::Sparse(data), Some(_), Some(rows)) => self.products.compute_sparse(rows, data),
            (Stored::Sparse(data), None, _) => {
                self.products.compute_sparse(&Panel::zeros(0, rows), data)
            }
            (_, Some(basis), _) => self.products.compute(basis, part.tile),
            (_, None, _) => self.products.compute(&Panel::zeros(rows, 0), part.tile),
        }
    }

    fn is_clean(&mut self, tile: Tile<'_>) -> bool {
        let (rows, columns) = tile.shape();
        let energy = &self.products.energy()[..columns];
        let is_safe =
            |energy: f64| (energy >= *SAFE_ENERGY.start()) & (energy <= *SAFE_ENERGY.end());
        energy.iter().fold(true, |all, &energy| all & is_safe(energy))
            || (0..columns).filter(|&column| !is_safe(energy[column])).all(|column| {
                // A squared norm of zero may be a column of zeros, or an underflow.
                self.scratch.resize(rows, 0.0);
                tile.copy_column(column, &mut self.scratch);
                self.scratch.iter().fold(true, |all, &value| all & (value == 0.0))
            })
    }

    /// Solves a part whose products have been formed.
    fn solve<T: Real>(
        &mut self,
        job: &Job<'_, M>,
        part: &Part<'_, M>,
        output: &mut Output<'_, T>,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let atoms = part.solver.atoms();
        self.limits.set(atoms, part.scale);
        self.solution.reset::<T>(part.tile.shape().1, atoms.outputs());
        if !output.nodes.is_empty() || part.solver.after_stop() != AfterStop::GiveUp {
            self.solution.reset_proof();
        }
        if let Some(status) = self.stopped {
            self.give_up(part, status);
        } else {
            let batch = Batch {
                warm: self.load_guess(job, part)?,
                tile: part.tile,
                products: &self.products,
                solution: &mut self.solution,
                watch: job.watch,
                limits: &self.limits,
                sharing: part.sharing,
                first: job.columns.start,
                places: part.places,
                scales: [part.scale, part.weight_scale],
            };
            let method = part.solver.solve(batch, &mut self.workspace);
            tally.method.get_or_insert(method);
        }
        let is_as_given =
            std::ptr::eq(part.solver, job.solver) && part.scale == 1.0 && part.roots.is_none();
        if let Some(norms) = job.samples.norms.filter(|_| is_as_given) {
            norms.note(
                job.columns.start,
                part.places,
                &self.products.energy()[..part.tile.shape().1],
            );
        }
        kernel::dispatch(Delivery {
            atoms,
            solution: &mut self.solution,
            energy: self.products.energy(),
            scale: part.scale,
            weight_scale: part.weight_scale,
            first: job.columns.start,
            places: part.places,
            output,
            tally,
        })
    }

    fn give_up(&mut self, part: &Part<'_, M>, status: Status) {
        let (atoms, columns) = (part.solver.atoms(), part.tile.shape().1);
        self.solution.status.fill(status);
        self.solution.error.copy_from_slice(self.products.energy());
        for atom in 0..atoms.len() {
            self.solution.x.col_mut(atom).fill(self.limits.start()[atom]);
        }
        if atoms.forced_magnitude > 0.0 {
            let mut fit = atoms.times(self.limits.start());
            fit.iter_mut().zip(part.roots.unwrap_or_default()).for_each(|(fit, root)| *fit *= root);
            self.scratch.resize(fit.len(), 0.0);
            for column in 0..columns {
                part.tile.copy_column(column, &mut self.scratch);
                self.solution.error[column] =
                    self.scratch.iter().zip(&fit).map(|(b, fit)| (b - fit).powi(2)).sum();
            }
        }
    }

    fn load_guess(&mut self, job: &Job<'_, M>, part: &Part<'_, M>) -> Result<bool, Error> {
        let Some(start) = job.samples.warm_start else { return Ok(false) };
        let (settings, mut converted) = (job.solver.atoms().settings(), Vec::new());
        let start = start.tile(job.columns.clone(), &mut self.scratch).to_f64(&mut converted);
        for row in 0..job.solver.atoms().len() {
            let inside = (settings.lower.of(row), settings.upper.of(row));
            for (column, guess) in
                self.solution.x.col_mut(row)[..part.tile.shape().1].iter_mut().enumerate()
            {
                let place = part.places.map_or(column, |places| places[column]);
                let value = start[(row, place)];
                if value.is_infinite() {
                    let col = job.columns.start + place;
                    return Err(Error::NotFinite { input: Input::WarmStart, row, col, value });
                }
                *guess = f64::from(inside.0 < value && value < inside.1);
            }
        }
        Ok(true)
    }
}
