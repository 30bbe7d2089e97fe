//! A block of columns that answers an extraction's requests.
//!
//! The first request reads the block once, into a [sketch](crate::sketch). A ranking then takes
//! three sweeps. The first bounds every score from the sketch, and guesses the best columns; the
//! others stay candidates if their bounds reach those columns' true scores. The second tightens the
//! bounds of tiles that are full of candidates, by streaming them. The third scores each remaining
//! candidate from a copy of it alone, so that a score depends neither on the column's neighbours
//! nor on how it is stored.

mod outside;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use faer::MatRef;
use nnls_core::kernel::{LANES, Panel, padded};
use nnls_core::pass::{self, Tiling};
use nnls_core::{Columns, Input, Status, Watch, svd, unit_scale};

use self::outside::Enclosure;
pub(crate) use self::outside::to_unit_sum;
use crate::Error;
use crate::exchange::{Column, Keep, Reply, Request, Shortlist};
use crate::projector::Projector;
use crate::sketch::{self, Bound, CEILING, NORM, Sketch, UPPER};

/// Enough evenly spaced columns to show the main directions of a block.
const SAMPLE_COLUMNS: usize = 256;
/// Of very long columns fewer are taken, to stay near this many values.
const SAMPLE_VALUES: usize = 1 << 20;
/// Reading one column alone takes about as long as this many in a stream.
const SCATTER_COST: usize = 8;

/// Consecutive columns of the data, with what is remembered about each in `storage`.
#[derive(Debug)]
pub struct Block<C, S = Vec<f64>> {
    data: C,
    storage: S,
    state: State,
}

/// The number of values that a block of this many `columns` keeps in its storage.
pub fn storage_len(columns: usize, rank: usize) -> usize {
    columns.div_ceil(LANES).saturating_mul(record_len(rank))
}

impl<C: Columns> Block<C> {
    /// A block whose first column is column `first` of the whole data, to search for `rank`
    /// vertices. It may have no columns.
    pub fn new(data: C, first: usize, rank: usize) -> Self {
        let storage = vec![0.0; storage_len(data.shape().1, rank)];
        Self { data, storage, state: State::new(first, rank) }
    }
}

impl<C, S> Block<C, S> {
    /// Keeps what is remembered, and takes the same columns from elsewhere.
    pub fn with_data<D>(self, data: D) -> Block<D, S> {
        Block { data, storage: self.storage, state: self.state }
    }
}

impl<C: Columns, S: AsMut<[f64]>> Block<C, S> {
    /// Like [`Block::new`], on the caller's storage, such as a mapped file. It need not be cleared.
    ///
    /// # Errors
    /// If `storage` does not have [`storage_len`] values.
    pub fn with_storage(data: C, first: usize, rank: usize, mut storage: S) -> Result<Self, Error> {
        let (found, expected) = (storage.as_mut().len(), storage_len(data.shape().1, rank));
        if found != expected {
            return Err(nnls_core::Error::OutputLength { name: "scores", found, expected }.into());
        }
        Ok(Self { data, storage, state: State::new(first, rank) })
    }

    /// Answers `request` on the threads of `watch`. One block can serve many extractions.
    ///
    /// # Errors
    /// If an entry is not finite, or the block has other rows than the request.
    pub fn answer(&mut self, request: &Request, watch: &Watch<'_>) -> Result<Reply, Error> {
        let (first, record) = (self.state.first, self.state.record);
        let records = self.storage.as_mut();
        let mut job = Job { data: &self.data, first, record, records, watch };
        match self.state.answer(&mut job, request) {
            Ok(reply) => Ok(reply),
            Err(Halt::Stopped(status)) => {
                Ok(Reply { columns: job.sample(), scatter: None, stopped: Some(status) })
            }
            Err(Halt::Failed(error)) => Err(error),
        }
    }
}

fn record_len(rank: usize) -> usize {
    sketch::COORDINATES + rank.min(sketch::MOST_DIRECTIONS) * LANES
}

enum Halt {
    Stopped(Status),
    Failed(Error),
}

#[derive(Debug)]
struct State {
    first: usize,
    record: usize,
    /// Set once every record is filled.
    sketch: Option<Sketch>,
    /// The subspace that every ceiling holds for, if there is one.
    latest: Option<Projector>,
    /// Or the hull that they hold for.
    enclosure: Option<Enclosure>,
}

impl State {
    fn new(first: usize, rank: usize) -> Self {
        Self { first, record: record_len(rank), sketch: None, latest: None, enclosure: None }
    }

    fn answer(&mut self, job: &mut Job<'_>, request: &Request) -> Result<Reply, Halt> {
        if job.data.shape().1 == 0 {
            return Ok(Reply::default());
        }
        let mut columns = match request {
            Request::Farthest { basis, at_least, keep } => {
                let sketch = job.sketched(&mut self.sketch, basis.nrows())?;
                let projector = Projector::off(basis.as_ref());
                let has_ceilings = self.latest.take().is_some_and(|latest| {
                    projector.basis().values().starts_with(latest.basis().values())
                });
                self.enclosure = None;
                let bound = sketch.distance(&projector, has_ceilings);
                let columns = job.rank(sketch, &bound, &projector, *keep, *at_least)?;
                self.latest = Some(projector);
                columns
            }
            Request::Outside { vertices, hull, at_least, keep } => {
                job.sketched(&mut self.sketch, vertices.nrows())?;
                self.latest = None;
                let now = (*hull, vertices.clone());
                let columns = job.outside(&now, self.enclosure.take(), *keep, *at_least)?;
                self.enclosure = Some(now);
                columns
            }
            Request::Along { direction, count } => {
                let sketch = job.sketched(&mut self.sketch, direction.len())?;
                let bound = sketch.product(direction, self.latest.as_ref());
                let line =
                    Projector::off(MatRef::from_column_major_slice(direction, direction.len(), 1));
                job.rank(sketch, &bound, &line, Keep::Top(*count), f64::NEG_INFINITY)?
            }
            Request::Scatter(probe) => {
                let sum = svd::scatter(job.data, probe, job.watch).map_err(Halt::Stopped)?;
                return Ok(Reply { scatter: Some(sum), ..Reply::default() });
            }
            Request::Focus { basis } => {
                if basis.ncols() * LANES <= self.record - sketch::COORDINATES
                    && basis.nrows() == job.data.shape().0
                {
                    (self.sketch, self.latest, self.enclosure) = (None, None, None);
                    self.sketch = Some(
                        job.describe(Sketch::new(Projector::off(basis.as_ref()), self.record))?,
                    );
                }
                Vec::new()
            }
            Request::Fetch { indices } => job.fetch(indices)?,
        };
        if let Request::Farthest { .. } | Request::Outside { .. } = request {
            columns.iter_mut().for_each(|column| column.values = job.values(column.index));
        }
        Ok(Reply { columns, ..Reply::default() })
    }
}

/// The highest floor of any task. It holds for all, so sharing it spares reads and changes no answer.
struct SharedFloor(AtomicU64);

impl SharedFloor {
    fn new(floor: f64) -> Self {
        Self(AtomicU64::new(floor.to_bits()))
    }

    /// Raises the lower of this floor and the list's to the other.
    fn exchange(&self, list: &mut Shortlist) {
        let raise = |bits| (list.floor > f64::from_bits(bits)).then_some(list.floor.to_bits());
        if let Err(higher) = self.0.try_update(Relaxed, Relaxed, raise) {
            list.floor = f64::from_bits(higher);
        }
    }
}

/// What one answer works on.
struct Job<'a> {
    data: &'a dyn Columns,
    first: usize,
    record: usize,
    records: &'a mut [f64],
    watch: &'a Watch<'a>,
}

impl Job<'_> {
    /// The block's sketch, which is made now if there is none, for a request with this many `rows`.
    fn sketched<'s>(
        &mut self,
        slot: &'s mut Option<Sketch>,
        rows: usize,
    ) -> Result<&'s Sketch, Halt> {
        let found = self.data.shape();
        if found.0 != rows {
            let error =
                nnls_core::Error::Shape { input: Input::Data, found, expected: (rows, found.1) };
            return Err(Halt::Failed(error.into()));
        }
        if let Some(sketch) = slot {
            return Ok(sketch);
        }
        Ok(slot.insert(self.describe(Sketch::fit(rows, &self.sample(), self.record))?))
    }

    /// Reads the block into the records of `sketch`.
    fn describe(&mut self, sketch: Sketch) -> Result<Sketch, Halt> {
        let (data, first, watch, (rows, columns)) =
            (self.data, self.first, self.watch, self.data.shape());
        watch.begin("reading", columns);
        let work = rows * self.record / LANES;
        self.sweep(
            work,
            || (),
            |workspace, (), columns, records| {
                watch.advance(columns.len());
                sketch.describe((data, first), columns, records, workspace).map_err(Halt::Failed)
            },
        )?;
        Ok(sketch)
    }

    /// The best columns by their distance from `subspace`, or their product with its one direction.
    fn rank(
        &mut self,
        sketch: &Sketch,
        bound: &Bound,
        subspace: &Projector,
        keep: Keep,
        floor: f64,
    ) -> Result<Vec<Column>, Halt> {
        let (data, first, record) = (self.data, self.first, self.record);
        let start = || Shortlist::new(keep, floor);
        let guesses =
            self.sweep((record / LANES).pow(2), start, |(), guesses, columns, records| {
                sketch.bound(bound, columns.start, records, guesses);
                Ok(())
            })?;
        let (mut reader, mut scored) = (Reader::default(), start());
        for Column { index, .. } in Shortlist::join(keep, floor, guesses).into_sorted() {
            poll(self.watch)?;
            let size = self.records[index / LANES * record + NORM + index % LANES];
            scored.offer(reader.score(data, index, size, bound, subspace));
        }
        let floor = Shortlist::join(keep, floor, vec![scored]).floor;

        let start = || Shortlist::new(keep, floor);
        let lower = self.sweep(subspace.rows(), start, |workspace, lower, columns, records| {
            let uppers = records.chunks_exact(record).flat_map(|record| &record[UPPER..][..LANES]);
            if uppers.filter(|&&upper| upper >= floor).count() * SCATTER_COST > columns.len() {
                sketch.tighten((data, columns), (bound, subspace), records, lower, workspace);
            }
            Ok(())
        })?;
        let floor = Shortlist::join(keep, floor, lower).floor;

        let shared = SharedFloor::new(floor);
        let start = || Shortlist::new(keep, floor);
        let lists =
            self.sweep(subspace.rows(), start, |reader: &mut Reader, list, columns, records| {
                shared.exchange(list);
                for (start, record) in columns.step_by(LANES).zip(records.chunks_exact_mut(record))
                {
                    for lane in 0..LANES {
                        if record[UPPER + lane] >= list.floor {
                            let column = reader.score(
                                data,
                                start + lane,
                                record[NORM + lane],
                                bound,
                                subspace,
                            );
                            if let Bound::Distance { .. } = bound {
                                let slack = sketch.slack * column.norm + f64::MIN_POSITIVE;
                                record[CEILING + lane] = column.score + slack;
                            }
                            list.offer(Column { index: first + start + lane, ..column });
                        }
                    }
                }
                shared.exchange(list);
                Ok(())
            })?;
        Ok(Shortlist::join(keep, floor, lists).into_sorted())
    }

    /// Calls `visit` on the columns and the records of every tile, at about `work` per column.
    /// Each group of tiles adds to one result, which begins as `start()`.
    fn sweep<W: Default, R: Send>(
        &mut self,
        work: usize,
        start: impl Fn() -> R + Sync,
        visit: impl Fn(&mut W, &mut R, Range<usize>, &mut [f64]) -> Result<(), Halt> + Sync,
    ) -> Result<Vec<R>, Halt> {
        let ((rows, columns), record, watch) = (self.data.shape(), self.record, self.watch);
        // Whole records are cut, as if each were one long column.
        let tiling = Tiling::new((rows * LANES, columns.div_ceil(LANES)), work * LANES);
        let groups = tiling.groups().zip(self.records.chunks_mut(tiling.group_width() * record));
        pass::run(watch, groups, W::default, |workspace, (group, records)| {
            let mut result = start();
            for tile in tiling.tiles(group.clone()) {
                poll(watch)?;
                let records =
                    &mut records[(tile.start - group.start) * record..][..tile.len() * record];
                visit(
                    workspace,
                    &mut result,
                    tile.start * LANES..columns.min(tile.end * LANES),
                    records,
                )?;
            }
            Ok(result)
        })
    }

    /// Copies those of the columns at the ascending `indices` that the block holds.
    fn fetch(&self, indices: &[usize]) -> Result<Vec<Column>, Halt> {
        let (data, first, watch, (rows, columns)) =
            (self.data, self.first, self.watch, self.data.shape());
        let held = &indices[indices.partition_point(|&index| index < first)..];
        let held = &held[..held.partition_point(|&index| index < first + columns)];
        let tiling = Tiling::new((rows, held.len()), 8 * rows);
        let workspace = <(Vec<f64>, Panel)>::default;
        let groups = pass::run(watch, tiling.groups(), workspace, |(scratch, copy), group| {
            let mut fetched = Vec::with_capacity(group.len());
            for run in tiling.tiles(group).map(|tile| &held[tile]) {
                poll(watch)?;
                // Columns that lie close together are read as one tile, whatever its layout.
                let is_close = run[run.len() - 1] - run[0] < 2 * run.len();
                for part in run.chunks(if is_close { run.len() } else { 1 }) {
                    let mut tile =
                        data.tile(part[0] - first..part[part.len() - 1] + 1 - first, scratch);
                    if part.len() > 1 && tile.stored(0).is_none() {
                        copy.assign(tile);
                        tile = copy.as_tile();
                    }
                    for &index in part {
                        let column = Column::of_tile(tile, index - part[0], index);
                        if !column.norm.is_finite() {
                            tile.check_finite(Input::Data, part[0])
                                .map_err(|error| Halt::Failed(error.into()))?;
                            return Err(Halt::Failed(Error::TooLarge { col: index }));
                        }
                        fetched.push(column);
                    }
                }
            }
            Ok(fetched)
        })?;
        Ok(groups.into_iter().flatten().collect())
    }

    /// A few evenly spaced columns, without those that the sketch will refuse as not finite.
    fn sample(&self) -> Vec<Column> {
        let (rows, columns) = self.data.shape();
        let count = (SAMPLE_VALUES / rows.max(1))
            .min(columns / 8)
            .clamp(LANES, SAMPLE_COLUMNS)
            .min(columns);
        let place = |k: usize| (k as u64 * columns as u64 / count as u64) as usize;
        let sample = (0..count).map(|k| self.column(self.first + place(k)));
        sample.filter(|column| column.values.iter().all(|value| value.is_finite())).collect()
    }

    fn column(&self, index: usize) -> Column {
        Column { index, values: self.values(index), ..Column::default() }
    }

    fn values(&self, index: usize) -> Vec<f64> {
        let (column, mut values) = (index - self.first, vec![0.0; self.data.shape().0]);
        self.data.tile(column..column + 1, &mut Vec::new()).copy_column(0, &mut values);
        values
    }
}

fn poll(watch: &Watch<'_>) -> Result<(), Halt> {
    watch.poll().map_or(Ok(()), |status| Err(Halt::Stopped(status)))
}

/// Scores single columns exactly.
#[derive(Default)]
struct Reader {
    scratch: Vec<f64>,
    column: Vec<f64>,
    weights: Vec<f64>,
}

impl Reader {
    /// The score of a column whose norm is about `size`.
    fn score(
        &mut self,
        data: &dyn Columns,
        column: usize,
        size: f64,
        bound: &Bound,
        subspace: &Projector,
    ) -> Column {
        let (x, scale) = (&mut self.column, unit_scale(size));
        x.resize(padded(subspace.rows()), 0.0);
        data.tile(column..column + 1, &mut self.scratch).copy_column(0, x);
        x.iter_mut().for_each(|value| *value *= scale);
        let (score, norm) = match bound {
            Bound::Distance { .. } => {
                let (energy, residual) = subspace.apply(x, &mut self.weights);
                (residual.sqrt(), energy.sqrt())
            }
            Bound::Product { .. } => {
                subspace.correlate(x, &mut self.weights);
                (self.weights[0], 0.0)
            }
        };
        Column { score: score / scale, norm: norm / scale, ..Column::default() }
    }
}
