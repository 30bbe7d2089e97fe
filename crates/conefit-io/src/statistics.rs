//! Totals by which to tell that a file was read correctly.

use nnls_core::{Columns, Element};

use crate::Dataset;
use crate::values::with_vector;

/// Short enough that a plain sum loses nothing that matters; longer runs are summed by halves.
const RUN: usize = 256;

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
        let mut found = Statistics { missing: 0, infinite: 0, negative: 0, sum: 0.0, range: None };
        found.sum = with_vector!(self.values(), vector => tally(vector, &mut found));
        let (features, samples) = self.shape();
        if self.values().len() < features.saturating_mul(samples) {
            // One zero stands for all that a sparse matrix leaves out.
            tally(&[0.0], &mut found);
        }
        found
    }

    /// The number of entries that are NaN, in each sample.
    pub fn missing_per_sample(&self) -> Vec<usize> {
        let mut missing = vec![0; self.shape().1];
        self.for_each_stored(|_, sample, value| missing[sample] += usize::from(value.is_nan()));
        missing
    }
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
