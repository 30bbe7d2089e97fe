//! Totals by which to tell that a file was read correctly.

use nnls_core::{Columns, Element};

use crate::values::with_vector;
use crate::{Dataset, View};

/// Short enough that a plain sum loses nothing that matters; longer runs are summed by halves.
const RUN: usize = 256;

const NOTHING: Statistics =
    Statistics { missing: 0, infinite: 0, negative: 0, sum: 0.0, range: None };

/// A summary of the entries of a [`Dataset`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// Entries that are NaN. The other fields leave them out.
    pub missing: usize,
    /// Entries that are infinite.
    pub infinite: usize,
    /// Entries below zero.
    pub negative: usize,
    /// The sum of the entries.
    pub sum: f64,
    /// The least and the greatest entry, if there is any.
    pub range: Option<(f64, f64)>,
}

impl Dataset {
    /// Counts and sums the entries, in one pass.
    pub fn statistics(&self) -> Statistics {
        let mut found = NOTHING;
        found.sum = with_vector!(self.values(), vector => tally(vector, &mut found));
        let (features, samples) = self.shape();
        if self.values().len() < features.saturating_mul(samples) {
            // One zero stands for all that a sparse matrix leaves out.
            tally(&[0.0], &mut found);
        }
        found
    }
}

impl View {
    /// Counts and sums the entries that are shown, in one pass.
    pub fn statistics(&self) -> Statistics {
        if let Some(data) = self.direct() {
            return data.statistics();
        }
        let (mut found, mut sums) = (NOTHING, Vec::new());
        self.for_each_sample(|_, values| sums.push(tally(values, &mut found)));
        Statistics { sum: sum_by_halves(&sums), ..found }
    }

    /// The feature, the sample and the value of the first entry that is infinite.
    pub fn first_infinite(&self) -> Option<(usize, usize, f64)> {
        let mut first = None;
        self.for_each_sample(|sample, values| {
            let feature = values.iter().position(|value| value.is_infinite());
            first = first.or(feature.map(|feature| (feature, sample, values[feature])));
        });
        first
    }
}

fn sum_by_halves(values: &[f64]) -> f64 {
    if values.len() <= RUN {
        return values.iter().fold(0.0, |sum, value| sum + value);
    }
    let (left, right) = values.split_at(values.len() / 2);
    sum_by_halves(left) + sum_by_halves(right)
}

/// Updates the counts and the range, and returns the sum.
fn tally<E: Element>(values: &[E], found: &mut Statistics) -> f64 {
    if values.len() > RUN {
        let (left, right) = values.split_at(values.len() / 2);
        return tally(left, found) + tally(right, found);
    }
    let mut sum = 0.0;
    for value in values.iter().map(|value| value.to_f64()) {
        if value.is_nan() {
            found.missing += 1;
            continue;
        }
        found.infinite += usize::from(value.is_infinite());
        found.negative += usize::from(value < 0.0);
        let (least, greatest) = found.range.unwrap_or((value, value));
        found.range = Some((least.min(value), greatest.max(value)));
        sum += value;
    }
    sum
}
