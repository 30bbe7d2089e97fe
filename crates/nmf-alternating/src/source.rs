//! The user's data with its gaps and weights: checked once, and then read in the units of the run.

use std::ops::Range;

use nnls_core::kernel::Panel;
use nnls_core::pass::{self, Tiling};
use nnls_core::{Columns, Input, Samples, Tile, Watch};
use serde::{Deserialize, Serialize};

use crate::kernel::{sum_of, vectorized};
use crate::{Error, Loss};

/// Dense data with at most this share of nonzeros is treated as sparse, which is then faster.
const SPARSE_SHARE: f64 = 0.05;
/// Entry `(i, j)` is held out if `i - j` is a multiple of this, which divides the lanes of a panel.
pub(crate) const PERIOD: usize = 8;

/// The largest magnitudes in the data and in its weights. A run divides by them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Units {
    /// Of the entries that are fitted.
    pub data: f64,
    /// Of the weights; 1 if there are none.
    pub weight: f64,
}

/// Which entries a run fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    All,
    Training,
    HeldOut,
}

impl Part {
    pub fn has(self, row: usize, column: usize) -> bool {
        self == Self::All || (row % PERIOD == column % PERIOD) == (self == Self::HeldOut)
    }
}

/// Checked samples.
#[derive(Clone)]
pub(crate) struct Source<'a> {
    pub values: &'a dyn Columns,
    /// One for each entry.
    pub weights: Option<&'a dyn Columns>,
    /// One for each row, in the units of the run.
    pub row_weights: Option<Vec<f64>>,
    pub units: Units,
    pub part: Part,
    pub missing: usize,
    /// The sum of the magnitudes of the entries, in the units of the run.
    pub mass: f64,
    /// Whether some entry is missing although its row and its column have others.
    pub has_holes: bool,
    /// For each row and for each column, whether nothing in it is fitted. Empty if there is none.
    pub unseen: [Vec<bool>; 2],
    /// The entries that the iterations visit, if they take the data as sparse.
    pub stored: Option<usize>,
}

/// Some columns in the units of the run. An entry that is left out has weight and value zero.
#[derive(Default)]
pub(crate) struct Reader {
    pub values: Panel,
    /// Filled only if [`Source::is_plain`] is false.
    pub weights: Panel,
    scratch: [Vec<f64>; 2],
    column: Vec<f64>,
}

#[derive(Default)]
struct Survey {
    units: Units,
    nonzeros: usize,
    /// The sum of the magnitudes, over `units.data`.
    mass: f64,
    missing: usize,
    /// The entries that are left out of each row, and of each column that has any.
    by_row: Vec<usize>,
    by_column: Vec<(usize, usize)>,
}

impl<'a> Source<'a> {
    pub fn new(samples: Samples<'a>, loss: Loss, watch: &Watch<'_>) -> Result<Self, Error> {
        let (values, (rows, cols)) = (samples.values(), samples.values().shape());
        if rows == 0 || rows.max(cols) > u32::MAX as usize {
            let error = nnls_core::Error::Empty { input: Input::Data, rows, cols };
            return Err(
                if rows == 0 { error } else { nnls_core::Error::TooLarge { rows, cols } }.into()
            );
        }
        samples.check_weights()?;
        let (weights, mut row_weights) = (samples.given_weights(), None);
        if let Some(weights) = weights.filter(|_| !samples.has_weights_per_entry()) {
            let column = row_weights.insert(vec![0.0; rows]);
            weights.tile(0..1, &mut Vec::new()).copy_column(0, column);
            (0..rows).try_for_each(|row| check_weight(row, 0, column[row]))?;
        }
        let mut source = Self {
            values,
            weights: weights.filter(|_| row_weights.is_none()),
            row_weights,
            units: Units::default(),
            part: Part::All,
            missing: 0,
            mass: 0.0,
            has_holes: false,
            unseen: Default::default(),
            stored: None,
        };
        watch.begin("reading", cols);
        let tiling = source.tiling();
        let surveys = pass::run(watch, tiling.groups(), Reader::default, |reader, group| {
            let mut survey = Survey::default();
            watch.advance(group.len());
            watch.poll();
            for columns in tiling.tiles(group) {
                source.survey(columns, (samples.omits_missing(), loss), reader, &mut survey)?;
            }
            Ok::<Survey, Error>(survey)
        })?;
        source.conclude(surveys);
        Ok(source)
    }

    /// What is known of these samples, for the same ones elsewhere in memory.
    pub fn moved<'b>(
        self,
        values: &'b dyn Columns,
        weights: Option<&'b dyn Columns>,
    ) -> Source<'b> {
        let Self { row_weights, units, part, missing, mass, has_holes, unseen, stored, .. } = self;
        Source {
            values,
            weights,
            row_weights,
            units,
            part,
            missing,
            mass,
            has_holes,
            unseen,
            stored,
        }
    }

    pub fn shape(&self) -> (usize, usize) {
        self.values.shape()
    }

    /// Whether every entry counts, and equally.
    pub fn is_plain(&self) -> bool {
        self.missing == 0
            && self.weights.is_none()
            && self.row_weights.is_none()
            && self.part == Part::All
    }

    /// Whether lines differ in their weights. Whole lines that are missing act like zeros.
    pub fn is_weighted(&self) -> bool {
        let are_uneven =
            self.row_weights.iter().flatten().any(|&weight| weight != 0.0 && weight != 1.0);
        self.has_holes || self.weights.is_some() || are_uneven || self.part != Part::All
    }

    pub fn is_unseen(&self, side: usize, line: usize) -> bool {
        self.unseen[side].get(line) == Some(&true)
    }

    pub fn tiling(&self) -> Tiling {
        let (rows, columns) = self.shape();
        let length =
            self.values.stored_entries().map_or(rows, |stored| stored / columns.max(1) + 1);
        let is_dense = self.weights.is_some_and(|weights| weights.stored_entries().is_none());
        // Narrow tiles would read a fraction of each cache line of row-major data.
        let step = if rows <= 1 << 16 { 16 } else { 1 };
        Tiling::new((if is_dense { rows } else { length }, columns), 16 * length).in_steps_of(step)
    }

    pub fn row_weight(&self, row: usize) -> f64 {
        self.row_weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Reads all entries of some columns.
    pub fn read(&self, columns: Range<usize>, reader: &mut Reader) {
        let (Reader { values, weights, scratch, .. }, rows) = (reader, self.shape().0);
        values.assign(self.values.tile(columns.clone(), &mut scratch[0]));
        let unit = self.units.data;
        vectorized(
            #[inline(always)]
            || values.values_mut().iter_mut().for_each(|value| *value /= unit),
        );
        if self.is_plain() {
            return;
        }
        match self.weights {
            Some(given) => weights.assign(given.tile(columns.clone(), &mut scratch[1])),
            None => weights.reshape(rows, columns.len()),
        }
        for (at, column) in columns.enumerate() {
            let entries = values.col_mut(at).iter_mut().zip(&mut weights.col_mut(at)[..rows]);
            for (row, (value, weight)) in entries.enumerate() {
                let given = if self.weights.is_some() {
                    *weight / self.units.weight
                } else {
                    self.row_weight(row)
                };
                let counts = !value.is_nan() && given > 0.0 && self.part.has(row, column);
                (*value, *weight) = if counts { (*value, given) } else { (0.0, 0.0) };
            }
        }
    }

    /// Calls `visit(column, row, value, weight)` in the order of storage, in the units of the run:
    /// for every entry with a weight of its own, or else for those that are not zero. A missing
    /// value is NaN. Entries outside the [`Part`] are passed over.
    #[inline]
    pub fn for_each(
        &self,
        columns: Range<usize>,
        reader: &mut Reader,
        mut visit: impl FnMut(usize, usize, f64, f64),
    ) {
        let Units { data, weight: heaviest } = self.units;
        self.for_each_raw(columns, reader, |column, row, value, weight| {
            let weight =
                if self.weights.is_some() { weight / heaviest } else { self.row_weight(row) };
            if weight > 0.0 && self.part.has(row, column) {
                visit(column, row, value / data, weight);
            }
        });
    }

    #[inline]
    fn for_each_raw(
        &self,
        columns: Range<usize>,
        reader: &mut Reader,
        mut visit: impl FnMut(usize, usize, f64, f64),
    ) {
        let Reader { values, weights, scratch: [first, second], column: dense } = reader;
        let data = by_columns(self.values.tile(columns.clone(), first), values);
        let given =
            self.weights.map(|given| by_columns(given.tile(columns.clone(), second), weights));
        dense.resize(self.shape().0, 0.0);
        for (at, column) in columns.enumerate() {
            let Some(given) = given else {
                nonzeros(data, at, dense, |row, value| visit(column, row, value, 1.0));
                continue;
            };
            let mut lookup = vec![0.0; if data.stored(at).is_some() { 0 } else { dense.len() }];
            if !lookup.is_empty() {
                data.copy_column(at, &mut lookup);
            }
            let value = |row: usize| match data.stored(at) {
                Some((rows, values)) => {
                    rows.binary_search(&(row as u64)).map_or(0.0, |at| values[at])
                }
                None => lookup[row],
            };
            nonzeros(given, at, dense, |row, weight| visit(column, row, value(row), weight));
        }
    }

    fn survey(
        &self,
        columns: Range<usize>,
        (omits, loss): (bool, Loss),
        reader: &mut Reader,
        survey: &mut Survey,
    ) -> Result<(), Error> {
        let rows = self.shape().0;
        if self.weights.is_none() && self.row_weights.is_none() {
            let tile = self.values.tile(columns.clone(), &mut reader.scratch[0]);
            let mut clean = Survey::default();
            let is_clean = if tile.stored(0).is_some() {
                (0..columns.len()).filter_map(|at| tile.stored(at)).all(|it| clean.scan(it.1, loss))
            } else {
                reader.values.assign(tile);
                clean.scan(reader.values.values(), loss)
            };
            if is_clean {
                survey.weigh(clean.units.data, clean.mass);
                survey.nonzeros += clean.nonzeros;
                return Ok(());
            }
        }
        // With weights of their own, entries that count are tallied, and otherwise those that do not.
        let (mut fault, tallies_gaps) = (Ok(()), self.weights.is_none());
        survey.by_row.resize(rows, 0);
        self.for_each_raw(columns, reader, |col, row, value, weight| {
            let weight = weight * self.row_weight(row);
            if fault.is_err() || weight == 0.0 {
                return;
            } else if !(value.is_finite() || value.is_nan() && omits) {
                fault =
                    Err(nnls_core::Error::NotFinite { input: Input::Data, row, col, value }.into());
            } else if loss == Loss::Kl && value < 0.0 {
                fault = Err(Error::NegativeEntry { row, col, value });
            } else {
                fault = check_weight(row, col, weight);
            }
            survey.weigh(value.abs(), 1.0);
            survey.units.weight = survey.units.weight.max(weight);
            survey.nonzeros += 1;
            survey.missing += usize::from(value.is_nan());
            if value.is_nan() == tallies_gaps {
                survey.by_row[row] += 1;
                match survey.by_column.last_mut() {
                    Some((last, count)) if *last == col => *count += 1,
                    _ => survey.by_column.push((col, 1)),
                }
            }
        });
        fault
    }

    fn conclude(&mut self, surveys: Vec<Survey>) {
        let ((rows, columns), mut nonzeros) = (self.shape(), 0);
        let is_tallied = self.weights.is_some()
            || self.row_weights.is_some()
            || surveys.iter().any(|it| it.missing > 0);
        let mut tallies =
            if is_tallied { [vec![0; rows], vec![0; columns]] } else { Default::default() };
        let mut whole = Survey::default();
        for Survey { units, mass, missing, by_row, by_column, nonzeros: count } in surveys {
            whole.weigh(units.data, mass);
            (self.units, self.mass) = (
                Units { data: whole.units.data, weight: self.units.weight.max(units.weight) },
                whole.mass,
            );
            (self.missing, nonzeros) = (self.missing + missing, nonzeros + count);
            tallies[0].iter_mut().zip(by_row).for_each(|(sum, count)| *sum += count);
            by_column.into_iter().for_each(|(column, count)| tallies[1][column] = count);
        }
        if let Some(weights) = &mut self.row_weights {
            self.units.weight = weights.iter().copied().fold(0.0, f64::max);
            weights
                .iter_mut()
                .for_each(|weight| *weight /= self.units.weight.max(f64::MIN_POSITIVE));
        }
        let or_one = |unit: f64| if unit > 0.0 { unit } else { 1.0 };
        self.units = Units { data: or_one(self.units.data), weight: or_one(self.units.weight) };
        if is_tallied {
            let live = (0..rows).filter(|&row| self.row_weight(row) > 0.0).count();
            let none_left = if self.weights.is_some() { [0, 0] } else { [columns, live] };
            self.unseen = [0, 1]
                .map(|side| tallies[side].iter().map(|&count| count == none_left[side]).collect());
            let [gone_rows, gone_columns] =
                self.unseen.each_ref().map(|it| it.iter().filter(|&&is| is).count());
            self.has_holes =
                self.missing + gone_rows * gone_columns > gone_rows * columns + gone_columns * live;
            let weightless = Vec::from_iter((0..rows).filter(|&row| self.row_weight(row) == 0.0));
            weightless.into_iter().for_each(|row| self.unseen[0][row] = true);
        }
        let is_sparse = match self.weights {
            Some(weights) => weights.stored_entries().is_some(),
            None => {
                self.values.stored_entries().is_some()
                    || (nonzeros as f64) < SPARSE_SHARE * rows as f64 * columns as f64
            }
        };
        self.stored = is_sparse.then_some(nonzeros);
    }
}

impl Survey {
    /// Adds entries with this `largest` magnitude, and a sum of `mass` times that.
    fn weigh(&mut self, largest: f64, mass: f64) {
        if largest > self.units.data {
            (self.mass, self.units.data) =
                (self.mass * (self.units.data / largest) + mass, largest);
        } else if largest > 0.0 {
            self.mass += mass * (largest / self.units.data);
        }
    }

    /// Counts `values`, and says whether they all suit the loss.
    fn scan(&mut self, values: &[f64], loss: Loss) -> bool {
        // Magnitudes are ordered like their bits, with NaN and infinity on top.
        let (largest, nonzeros, negatives) = vectorized(
            #[inline(always)]
            || {
                let add = |(largest, nonzeros, negatives): (u64, u64, u64), &value: &f64| {
                    (
                        largest.max(value.abs().to_bits()),
                        nonzeros + u64::from(value != 0.0),
                        negatives + u64::from(value < 0.0),
                    )
                };
                values.iter().fold((0, 0, 0), add)
            },
        );
        let (largest, scale) =
            (f64::from_bits(largest), nnls_core::unit_scale(f64::from_bits(largest)));
        let mass = vectorized(
            #[inline(always)]
            || sum_of(values, values, |x, _| scale * x.abs()),
        );
        self.weigh(largest, mass / (scale * largest));
        self.nonzeros += nonzeros as usize;
        largest.is_finite() && (loss == Loss::Frobenius || negatives == 0)
    }
}

fn check_weight(row: usize, col: usize, value: f64) -> Result<(), Error> {
    let is_valid = (0.0..f64::INFINITY).contains(&value);
    is_valid.then_some(()).ok_or(nnls_core::Error::Weight { row, col, value }.into())
}

/// The tile, copied if that makes its columns quicker to read.
fn by_columns<'a>(tile: Tile<'a>, copy: &'a mut Panel) -> Tile<'a> {
    if tile.stored(0).is_some() {
        return tile;
    }
    copy.assign(tile);
    copy.as_tile()
}

#[inline(always)]
fn nonzeros(tile: Tile<'_>, column: usize, dense: &mut [f64], mut visit: impl FnMut(usize, f64)) {
    if let Some((rows, values)) = tile.stored(column) {
        rows.iter()
            .zip(values)
            .filter(|entry| *entry.1 != 0.0)
            .for_each(|(&row, &value)| visit(row as usize, value));
    } else {
        tile.copy_column(column, dense);
        dense
            .iter()
            .enumerate()
            .filter(|entry| *entry.1 != 0.0)
            .for_each(|(row, &value)| visit(row, value));
    }
}
