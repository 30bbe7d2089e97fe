//! What a few samples say about why a fit is poor.

use std::ops::Range;

use faer::Mat;

use crate::{Budget, Columns, Dictionary, Fit, Samples, Settings};

/// The most samples that are looked at, and the most multiply-adds for their products.
const SAMPLES: usize = 256;
const WORK: usize = 1 << 26;
const MOST_ATOMS: usize = 1000;
/// A no-data value is at least this many times the size of a usual entry.
const FILL_SIZE: f64 = 10.0;

/// A copy of some samples that are spread evenly over the data, to try other settings on.
#[derive(Clone, Debug)]
pub struct Trial {
    a: Mat<f64>,
    b: Mat<f64>,
    weights: Option<Mat<f64>>,
    worst: Mat<f64>,
}

/// A value that looks like no-data, and where it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    /// In every entry of some sample.
    Samples(f64),
    /// In every sample, at this row.
    Row(usize, f64),
}

impl Trial {
    /// NaN is missing in `b`, and zero in `a`. `residuals` are those of the poor fit. `None` if the
    /// arguments do not form a problem, or one sample alone would take long.
    pub fn new(a: impl Columns, b: Samples<'_>, residuals: &[f64]) -> Option<Self> {
        let ((rows, atoms), columns) = (a.shape(), b.values().shape().1);
        let count = (WORK / rows.saturating_mul(atoms).max(1)).min(SAMPLES).min(columns);
        if count == 0
            || b.values().shape() != (rows, residuals.len())
            || atoms > MOST_ATOMS
            || b.check_weights().is_err()
        {
            return None;
        }
        let mut a = pick(&a, 0..atoms);
        a.col_iter_mut()
            .flat_map(|it| it.iter_mut())
            .filter(|it| it.is_nan())
            .for_each(|it| *it = 0.0);
        // The golden ratio keeps the picks from following the lines of an image.
        let offset = |at: usize| (at as f64 * 0.618_033_988_75).fract() * (columns / count) as f64;
        let (values, weights) = pick_samples(
            b,
            &Vec::from_iter((0..count).map(|at| at * columns / count + offset(at) as usize)),
        );
        let worst = (0..columns).max_by(|&a, &b| residuals[a].total_cmp(&residuals[b]));
        Some(Self { a, b: values, weights, worst: pick(b.values(), worst.into_iter()) })
    }

    /// The relative error with these settings, if they are valid.
    pub fn error(&self, settings: &Settings) -> Option<f64> {
        Some(self.fit(settings)?.summary.relative_error)
    }

    /// The median sum of a sample's coefficients in plain NNLS, among those that are not zero.
    pub fn typical_sum(&self) -> Option<f64> {
        median(self.fit(&Settings::default())?.x().col_iter().map(|x| x.sum()))
    }

    /// Whether nine tenths of the entries are negative or zero, and some are negative.
    pub fn is_negative(&self) -> bool {
        let count = |sign: f64| self.entries().filter(|value| sign * value > 0.0).count();
        count(-1.0) > 9 * count(1.0)
    }

    /// A value that fills the worst sample or a whole row, and is far larger than the other entries.
    pub fn fill(&self) -> Option<Fill> {
        let is_vast = |fill: f64| {
            median(self.entries().filter(|&it| it != fill).map(f64::abs))
                .is_some_and(|usual| fill.abs() > FILL_SIZE * usual)
        };
        let (first, worst) = (self.worst[(0, 0)], self.worst.col(0));
        if worst.nrows() > 2 && worst.iter().all(|&it| it == first) && is_vast(first) {
            return Some(Fill::Samples(first));
        }
        let is_filled =
            |&row: &usize| self.b.ncols() > 2 && self.b.row(row).iter().all(|&it| it == worst[row]);
        let row = (0..worst.nrows())
            .filter(is_filled)
            .max_by(|&a, &b| worst[a].abs().total_cmp(&worst[b].abs()))?;
        is_vast(worst[row]).then_some(Fill::Row(row, worst[row]))
    }

    fn entries(&self) -> impl Iterator<Item = f64> {
        self.b.col_iter().flat_map(|column| column.iter().copied())
    }

    fn fit(&self, settings: &Settings) -> Option<Fit<f64>> {
        let budget = Budget { threads: Some(std::num::NonZeroUsize::MIN), ..Budget::default() };
        let samples = Samples::new(&self.b).omit_missing();
        let samples = self.weights.as_ref().map_or(samples, |weights| samples.weights(weights));
        Dictionary::from_columns(&self.a, settings).ok()?.solve(samples, &budget).ok()
    }
}

/// The columns in `count` stretches of equal length, to draw one at random from each. Even steps
/// could follow the lines of an image.
///
/// ```
/// assert!(nnls_core::diagnose::stretches(10, 3).eq([0..3, 3..6, 6..10]));
/// ```
pub fn stretches(columns: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    let edge = move |at: usize| (at as u64 * columns as u64 / count as u64) as usize;
    (0..count).map(move |at| edge(at)..edge(at + 1))
}

/// A dense copy of some samples, and of any weights that go with them.
pub fn pick_samples(samples: Samples<'_>, columns: &[usize]) -> (Mat<f64>, Option<Mat<f64>>) {
    let own = if samples.has_weights_per_entry() { columns } else { &[0] };
    (
        pick(samples.values(), columns.iter().copied()),
        samples.given_weights().map(|weights| pick(weights, own.iter().copied())),
    )
}

fn pick(data: &dyn Columns, columns: impl ExactSizeIterator<Item = usize>) -> Mat<f64> {
    let (mut copy, mut scratch) = (Mat::zeros(data.shape().0, columns.len()), Vec::new());
    for (at, column) in columns.enumerate() {
        data.tile(column..column + 1, &mut scratch).copy_column(0, copy.col_as_slice_mut(at));
    }
    copy
}

/// Of the positive values.
fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values.filter(|&value| value > 0.0));
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
