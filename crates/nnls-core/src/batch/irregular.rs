//! Tiles that cannot be solved where they lie: with gaps, weights or extreme magnitudes.
//!
//! Their columns are copied, checked, and sorted into parts that share the rows' weights and a
//! scale. Each part is then an ordinary batch for a reweighted dictionary.

use super::atoms::SAFE_ENERGY;
use super::{Engine, Job, Part, Solver, Tally};
use crate::kernel::{Isa, Kernel, Panel, dispatch, vector};
use crate::{Error, Input, Output, Real, Status, Tile, unit_scale};

/// Reweighted dictionaries kept per thread, for patterns that return in later tiles.
const KEPT: usize = 4;
/// Larger dictionaries are kept one at a time, to bound the memory.
const KEPT_VALUES: usize = 1 << 18;

pub(super) struct Sorter<M> {
    /// The tile, weighted, with zeros in its gaps.
    values: Panel,
    /// The square root of each entry's weight; zero in the gaps.
    roots: Panel,
    keys: Vec<Key>,
    order: Vec<usize>,
    part: Panel,
    /// Most recently used first.
    solvers: Vec<(Vec<f64>, f64, M)>,
    scratch: Vec<f64>,
}

/// What columns of one part have in common, together with their roots.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct Key {
    /// Equal for equal roots, and zero only if all are zero.
    fingerprint: f64,
    weight_scale: f64,
    scale: f64,
}

impl<M> Default for Sorter<M> {
    fn default() -> Self {
        let (values, roots, part) = Default::default();
        let (keys, order, solvers, scratch) = Default::default();
        Self { values, roots, keys, order, part, solvers, scratch }
    }
}

impl<M: Solver> Sorter<M> {
    pub fn solve<T: Real>(
        &mut self,
        engine: &mut Engine<M>,
        job: &Job<'_, M>,
        tile: Tile<'_>,
        output: &mut Output<'_, T>,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let (rows, columns) = tile.shape();
        self.values.assign(tile);
        self.load_roots(job)?;
        tally.missing += dispatch(Weigh { sorter: self, job })?;
        let Self { values, roots, keys, order, part, solvers, .. } = self;
        order.clear();
        order.extend(0..columns);
        order.sort_by(|&a, &b| keys[a].partial_cmp(&keys[b]).expect("keys are finite"));

        for places in
            order.chunk_by(|&a, &b| keys[a] == keys[b] && same(roots.col(a), roots.col(b)))
        {
            let Key { fingerprint, weight_scale, scale } = keys[places[0]];
            if fingerprint == 0.0 {
                leave_empty(places, job.solver.atoms().outputs(), output, tally);
                continue;
            }
            let roots = &roots.col(places[0])[..rows];
            engine.poll(job);
            let is_given_up = engine.stopped.is_some();
            let (solver, sharing) =
                if is_given_up || weight_scale == 1.0 && roots.iter().all(|&root| root == 1.0) {
                    (job.solver, job.samples.values.shape().1)
                } else {
                    let shared = places.len() == columns && columns > 1;
                    let sharing = if shared { job.samples.values.shape().1 } else { places.len() };
                    (reweighted(solvers, job.solver, roots, weight_scale)?, sharing)
                };
            let whole = places.len() == columns;
            if !whole {
                part.reshape(rows, places.len());
                for (column, &place) in places.iter().enumerate() {
                    part.col_mut(column).copy_from_slice(values.col(place));
                }
            }
            let (tile, places) =
                if whole { (values.as_tile(), None) } else { (part.as_tile(), Some(places)) };
            let part = Part {
                solver,
                tile,
                places,
                scale,
                weight_scale,
                sharing,
                roots: is_given_up.then_some(roots),
            };
            engine.correlate(job, &part);
            engine.solve(job, &part, output, tally)?;
        }
        Ok(())
    }

    fn load_roots(&mut self, job: &Job<'_, M>) -> Result<(), Error> {
        let (rows, columns) = (self.values.nrows(), self.values.ncols());
        self.roots.reshape(rows, columns);
        let mut distinct = 1;
        if let Some(weights) = job.samples.weights {
            let range = if weights.shape().1 == 1 { 0..1 } else { job.columns.clone() };
            let tile = weights.tile(range.clone(), &mut self.scratch);
            distinct = range.len();
            for (column, col) in range.enumerate() {
                let roots = &mut self.roots.col_mut(column)[..rows];
                tile.copy_column(column, roots);
                if job.samples.omit_missing && weights.shape().1 == job.samples.values.shape().1 {
                    // A weight derived from a missing entry is itself missing.
                    let gaps = roots
                        .iter_mut()
                        .zip(self.values.col(column))
                        .filter(|entry| entry.0.is_nan() && entry.1.is_nan());
                    gaps.for_each(|(weight, _)| *weight = 0.0);
                }
                if let Some(row) =
                    roots.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight))
                {
                    return Err(Error::Weight { row, col, value: roots[row] });
                }
                roots.iter_mut().for_each(|weight| *weight = weight.sqrt());
            }
        } else {
            self.roots.col_mut(0)[..rows].fill(1.0);
        }
        let stride = self.roots.stride();
        for column in distinct..columns {
            self.roots.values_mut().copy_within(..stride, column * stride);
        }
        Ok(())
    }
}

fn same(a: &[f64], b: &[f64]) -> bool {
    bytemuck::cast_slice::<f64, u8>(a) == bytemuck::cast_slice::<f64, u8>(b)
}

fn reweighted<'s, M: Solver>(
    kept: &'s mut Vec<(Vec<f64>, f64, M)>,
    base: &M,
    roots: &[f64],
    weight_scale: f64,
) -> Result<&'s M, Error> {
    if let Some(found) =
        kept.iter().position(|entry| entry.1 == weight_scale && same(&entry.0, roots))
    {
        kept[..=found].rotate_right(1);
    } else {
        let (rows, atoms) = base.atoms().shape();
        kept.truncate(if (rows + atoms) * atoms > KEPT_VALUES { 0 } else { KEPT - 1 });
        let solver = base.with_atoms(base.atoms().reweighted(roots, weight_scale)?);
        kept.insert(0, (roots.to_vec(), weight_scale, solver));
    }
    Ok(&kept[0].2)
}

pub(super) fn leave_empty<T: Real>(
    places: &[usize],
    atoms: usize,
    output: &mut Output<'_, T>,
    tally: &mut Tally,
) {
    for &place in places {
        output.coefficients[place * atoms..][..atoms].fill(T::from_f64(f64::NAN));
        (output.residual_norm[place], output.column_status[place]) = (0.0, Status::Optimal);
        if !output.lower_bound.is_empty() {
            (output.lower_bound[place], output.nodes[place]) = (0.0, 0);
        }
    }
    tally.empty_columns += places.len();
}

/// Checks, weights and scales each column, finds its key, and counts the missing entries.
struct Weigh<'a, M> {
    sorter: &'a mut Sorter<M>,
    job: &'a Job<'a, M>,
}

impl<M: Solver> Kernel for Weigh<'_, M> {
    type Output = Result<usize, Error>;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> Self::Output {
        let Sorter { values, roots, keys, scratch: mixer, .. } = self.sorter;
        mixer.clear();
        mixer.extend((0..values.stride()).map(|row| ((row + 2) as f64).sqrt()));
        let forced = self.job.solver.atoms().forced_magnitude;
        let (zero, one, limit) = (isa.splat(0.0), isa.splat(1.0), isa.splat(f64::MAX));
        let mut missing = zero;
        keys.clear();
        for (column, col) in self.job.columns.clone().enumerate() {
            let (values, roots) = (values.col_mut(column), roots.col_mut(column));
            let mut weight_scale = 1.0;
            if self.job.samples.weights.is_some() {
                // Roots of at most 1 cannot make the data or the dictionary overflow.
                let largest = vector::max_abs(isa, roots);
                weight_scale =
                    if (0.5..=1.0).contains(&largest) { 1.0 } else { unit_scale(largest) / 2.0 };
            }
            let (mut largest, mut fingerprint) = (zero, zero);
            for at in (0..values.len()).step_by(S::WIDTH) {
                let value = isa.load(values, at);
                let present = value.abs().le(limit);
                let bad =
                    if self.job.samples.omit_missing { limit.lt(value.abs()) } else { !present };
                if bad.any() {
                    let row = at + bad.first();
                    return Err(Error::NotFinite {
                        input: Input::Data,
                        row,
                        col,
                        value: values[row],
                    });
                }
                missing = missing + present.select(zero, one);
                let root = present.select(isa.load(roots, at) * isa.splat(weight_scale), zero);
                let value = present.select(value * root, zero);
                largest = largest.max(value.abs());
                fingerprint = fingerprint.add_product(root, isa.load(mixer, at));
                root.store(roots, at);
                value.store(values, at);
            }
            let scale = coarse_scale(largest.largest().max(forced));
            if scale != 1.0 {
                vector::scale(isa, values, scale);
            }
            keys.push(Key { fingerprint: fingerprint.sum(), weight_scale, scale });
        }
        Ok(missing.sum() as usize)
    }
}

/// One of a few powers of two that make `magnitude` safe, so that similar columns stay together.
fn coarse_scale(magnitude: f64) -> f64 {
    const STEP: i32 = 256;
    if magnitude == 0.0 || SAFE_ENERGY.contains(&magnitude.powi(2)) {
        return 1.0;
    }
    let steps = (-magnitude.log2() / f64::from(STEP)).round() as i32;
    2_f64.powi((steps * STEP).clamp(-1000, 1000))
}
