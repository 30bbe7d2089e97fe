//! A library's spectra at the bands of other data.
//!
//! A band of full width `w` sees a Gaussian mean of the true spectrum. The library has already been
//! through its own bands of width `v`, so what is left to apply has the width `√(w² - v²)`. That
//! Gaussian weighs the straight lines between the library's points. Without a width, or where the
//! data's bands are hardly wider than the library's, this is linear interpolation.

use std::collections::BTreeMap;

use nnls_core::Columns;

use crate::units::Unit;
use crate::{Axis, Dataset, Error, Labels, Order, View};

/// The full width at half maximum of a Gaussian, in standard deviations.
const WIDTH: f64 = 2.354_820_045_030_949;
/// The Gaussian is cut off at this many standard deviations, where 0.006% of it is left.
const REACH: f64 = 4.0;
/// The fewest points on each side of the centre at which the Gaussian is evaluated.
const STEPS: usize = 32;
/// Bands up to this many times as wide as the library's count as the same.
const ALIKE: f64 = 1.25;
/// A step this many times as long as its neighbours and the median is a hole, not to be bridged.
const HOLE: f64 = 3.0;
/// Positions this close, as a share of the median step, are the same one printed differently.
const SAME: f64 = 1e-3;
/// A resampled value is missing if more than this share of its weight falls on missing ones.
const MOST_MISSING: f64 = 0.05;

/// The stored rows of the library that make up one band of the data, with weights that sum to 1.
pub(super) type Taps = Vec<(usize, f64)>;

/// The library's axis in the data's unit, sorted.
struct Grid {
    /// The position, the width and the stored row of each band.
    bands: Vec<(f64, Option<f64>, usize)>,
    step: f64,
}

/// The taps of each of the data's stored bands, which are empty outside the library's range; and a
/// note if a unit had to be guessed.
pub(super) fn weigh(library: &Axis, data: &Axis) -> Result<(Vec<Taps>, Option<String>), Error> {
    if let Some(bad) = library.positions.iter().chain(&data.positions).find(|it| !it.is_finite()) {
        return Err(Error::Incomparable(format!("one of them is {bad}")));
    }
    let (factor, note) = conversion(library, data)?;
    let grid = Grid::new(library, factor);
    let mut pairs = library.positions.iter().zip(&data.positions);
    let is_same = library.positions.len() == data.positions.len()
        && pairs.all(|(own, other)| grid.is_same(own * factor, *other));
    let taps = data.positions.iter().enumerate().map(|(band, &centre)| {
        let width = data.widths.as_ref().map(|widths| widths[band]);
        if is_same { vec![(band, 1.0)] } else { grid.taps(centre, width) }
    });
    let taps: Vec<_> = taps.collect();
    if taps.iter().all(Vec::is_empty) {
        return Err(apart(library, data));
    }
    Ok((taps, note))
}

/// The library with a row for each of these taps.
pub(super) fn resample(library: &View, taps: &[&Taps]) -> Result<Dataset, Error> {
    if let Some((row, atom, value)) = library.first_infinite() {
        let place = library.locate(row, atom);
        return Err(Error::Choice(format!(
            "the dictionary has {value} at {place} (counting from 0)"
        )));
    }
    let mut rows = vec![None; library.stored().shape().0];
    library.features().into_iter().enumerate().for_each(|(at, row)| rows[row] = Some(at));
    let mut values = Vec::new();
    library.for_each_sample(|_, spectrum| {
        values.extend(taps.iter().map(|taps| {
            let known =
                taps.iter().filter_map(|&(row, weight)| Some((spectrum[rows[row]?], weight)));
            let (sum, weight) = (known.filter(|(value, _)| !value.is_nan()))
                .fold((0.0, 0.0), |(sum, total), (value, weight)| {
                    (sum + value * weight, total + weight)
                });
            if weight < 1.0 - MOST_MISSING { f64::NAN } else { sum / weight }
        }));
    });
    let labels = Labels { samples: library.labels().samples, ..Labels::default() };
    Dataset::new(values, &[taps.len(), library.shape().1], Order::F)?.with_labels(labels)
}

/// What brings the library's positions to the data's unit.
fn conversion(library: &Axis, data: &Axis) -> Result<(f64, Option<String>), Error> {
    match (Unit::of(library), Unit::of(data)) {
        (Unit::Length(own), Unit::Length(other)) => Ok((own / other, None)),
        (Unit::Other(_), Unit::Unknown) | (Unit::Unknown, Unit::Other(_)) => Ok((1.0, None)),
        (Unit::Unknown, _) | (_, Unit::Unknown) => {
            let (own, other) = (library.ends(), data.ends());
            let meets = |factor: f64| own.0 * factor <= other.1 && other.0 <= own.1 * factor;
            let guess = |own, other| {
                Some(format!(
                    "a unit is not given: the dictionary is taken for {own}, the data for {other}"
                ))
            };
            Ok(match [1.0, 1e3, 1e-3].map(meets) {
                [false, true, _] => (1e3, guess("µm", "nm")),
                [false, _, true] => (1e-3, guess("nm", "µm")),
                _ => (1.0, None),
            })
        }
        (own, other) if own == other => Ok((1.0, None)),
        _ => Err(apart(library, data)),
    }
}

fn apart(library: &Axis, data: &Axis) -> Error {
    Error::Incomparable(format!("the dictionary has {library}, and the data {data}"))
}

impl Grid {
    fn new(axis: &Axis, factor: f64) -> Self {
        let width = |row: usize| axis.widths.as_ref().map(|widths| widths[row] * factor);
        let band = |(row, position): (usize, &f64)| {
            (position * factor, width(row).filter(|&it| it > 0.0), row)
        };
        let mut bands: Vec<_> = axis.positions.iter().enumerate().map(band).collect();
        bands.sort_by(|left, right| left.0.total_cmp(&right.0));
        let mut steps: Vec<_> = bands.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        steps.sort_by(f64::total_cmp);
        Self { step: steps.get(steps.len().saturating_sub(1) / 2).copied().unwrap_or(0.0), bands }
    }

    fn is_same(&self, position: f64, other: f64) -> bool {
        (position - other).abs() <= (SAME * self.step).max(f64::from(f32::EPSILON) * other.abs())
    }

    /// The one or two sorted bands that give the value at `position`, and their weights.
    fn interpolate(&self, position: f64) -> Option<[(usize, f64); 2]> {
        let above = self.bands.partition_point(|band| band.0 < position);
        let mut near = above.saturating_sub(1)..(above + 1).min(self.bands.len());
        if let Some(at) = near.find(|&at| self.is_same(self.bands[at].0, position)) {
            return Some([(at, 1.0), (at, 0.0)]);
        }
        let step = |end: usize| Some(self.bands.get(end)?.0 - self.bands[end.checked_sub(1)?].0);
        let length = step(above)?;
        let usual = [above - 1, above + 1].into_iter().filter_map(step).fold(self.step, f64::max);
        let share = (position - self.bands[above - 1].0) / length;
        (length <= HOLE * usual).then_some([(above - 1, 1.0 - share), (above, share)])
    }

    fn taps(&self, centre: f64, width: Option<f64>) -> Taps {
        let Some(nearest) = self.interpolate(centre) else { return Vec::new() };
        let own = self.bands[nearest[0].0].1.unwrap_or(self.step);
        let mut weights = BTreeMap::new();
        let mut add = |parts: [(usize, f64); 2], weight: f64| {
            for (at, share) in parts.into_iter().filter(|part| part.1 > 0.0) {
                *weights.entry(self.bands[at].2).or_insert(0.0) += share * weight;
            }
        };
        match width.filter(|&width| width.is_finite() && width > ALIKE * own) {
            None => add(nearest, 1.0),
            Some(width) => {
                let deviation = width * (1.0 - (own / width).powi(2)).sqrt() / WIDTH;
                let before = |offset: f64| {
                    self.bands.partition_point(|it| it.0 < centre + offset * deviation)
                };
                let steps = STEPS.max(2 * (before(REACH) - before(-REACH))) as isize;
                for offset in (-steps..=steps).map(|step| REACH * step as f64 / steps as f64) {
                    if let Some(parts) = self.interpolate(centre + offset * deviation) {
                        add(parts, (-offset * offset / 2.0).exp());
                    }
                }
            }
        }
        let total: f64 = weights.values().sum();
        weights.into_iter().map(|(row, weight)| (row, weight / total)).collect()
    }
}
