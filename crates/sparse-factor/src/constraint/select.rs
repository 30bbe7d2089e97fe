//! The largest entries of a matrix or of its lines.

use faer::{Mat, MatMut};
use nnls_core::Watch;
use nnls_core::kernel::vectorized;

use crate::Scalar;
use crate::product::{self, gather, scatter, task_width};

/// The lines that are searched at once, one in each lane.
const LANES: usize = 8;
/// Up to this many entries are found by insertion, and more by bisection on their size.
const FEW: usize = 4;

/// Orders like the modulus, and is equal for values that only rounding tells apart.
#[inline(always)]
fn key<T: Scalar>(value: T) -> i64 {
    const BLUR: u32 = 21;
    let size = if T::IS_COMPLEX { value.energy() } else { value.parts().0.abs() };
    (size.to_bits() as i64).wrapping_add(1 << (BLUR - 1)) >> BLUR
}

pub(super) fn in_total<T: Scalar>(matrix: &mut Mat<T>, k: usize) {
    let mut keys = Vec::with_capacity(matrix.nrows() * matrix.ncols());
    (0..matrix.ncols()).for_each(|column| {
        keys.extend(matrix.col_as_slice(column).iter().map(|&value| key(value)))
    });
    let Some(at) = keys.len().checked_sub(k) else { return };
    let (_, &mut least, above) = keys.select_nth_unstable(at);
    let mut ties = 1 + above.iter().filter(|&&key| key == least).count();
    for column in 0..matrix.ncols() {
        for value in matrix.col_as_slice_mut(column) {
            let is_tie = key(*value) == least && ties > 0;
            ties -= usize::from(is_tie);
            *value = if key(*value) > least || is_tie { *value } else { T::ZERO };
        }
    }
}

pub(super) fn in_columns<T: Scalar>(matrix: MatMut<'_, T>, k: usize, watch: &Watch<'_>) {
    let rows = matrix.nrows();
    if k >= rows {
        return;
    }
    let workspace = || (vec![[T::ZERO; LANES]; rows], vec![[0; LANES]; rows]);
    product::in_columns(
        matrix,
        task_width(32.0 * rows as f64, LANES),
        watch,
        workspace,
        |(tile, keys), _, mut part| {
            for first in (0..part.ncols()).step_by(LANES) {
                let width = LANES.min(part.ncols() - first);
                vectorized(
                    #[inline(always)]
                    || {
                        gather(part.as_ref().subcols(first, width), tile);
                        keep_largest(tile, keys, k);
                        scatter(tile, part.as_mut().subcols_mut(first, width));
                    },
                );
            }
        },
    );
}

#[inline(always)]
fn keep_largest<T: Scalar>(tile: &mut [[T; LANES]], keys: &mut [[i64; LANES]], k: usize) {
    for (keys, values) in keys.iter_mut().zip(&*tile) {
        (0..LANES).for_each(|lane| keys[lane] = key(values[lane]));
    }
    let least = if k <= FEW { inserted(keys)[k - 1] } else { bisected(keys, k as i64) };
    let mut ties = count_above(keys, least).map(|above| k as i64 - above);
    for (keys, values) in keys.iter().zip(tile) {
        for lane in 0..LANES {
            let is_tie = (keys[lane] == least[lane]) & (ties[lane] > 0);
            ties[lane] -= i64::from(is_tie);
            values[lane] = if (keys[lane] > least[lane]) | is_tie { values[lane] } else { T::ZERO };
        }
    }
}

/// The few largest keys of each lane, falling.
#[inline(always)]
fn inserted(keys: &[[i64; LANES]]) -> [[i64; LANES]; FEW] {
    let mut largest = [[-1; LANES]; FEW];
    for &(mut keys) in keys {
        for kept in &mut largest {
            for lane in 0..LANES {
                (kept[lane], keys[lane]) = (kept[lane].max(keys[lane]), kept[lane].min(keys[lane]));
            }
        }
    }
    largest
}

/// For each lane, a key that at least `k` reach and at most `k` exceed.
#[inline(always)]
fn bisected(keys: &[[i64; LANES]], k: i64) -> [i64; LANES] {
    let (mut low, mut high) = ([i64::MAX; LANES], [0; LANES]);
    for keys in keys {
        (0..LANES).for_each(|lane| {
            (low[lane], high[lane]) = (low[lane].min(keys[lane]), high[lane].max(keys[lane]))
        });
    }
    while (0..LANES).any(|lane| low[lane] < high[lane]) {
        let middle: [i64; LANES] = std::array::from_fn(|lane| (low[lane] + high[lane]) >> 1);
        // The nearest keys on either side take the place of the middle, which settles ties at once.
        let (mut counts, mut below, mut above) = ([0; LANES], low, high);
        for keys in keys {
            for lane in 0..LANES {
                let (key, is_above) = (keys[lane], keys[lane] > middle[lane]);
                counts[lane] += i64::from(is_above);
                above[lane] = above[lane].min(if is_above { key } else { i64::MAX });
                below[lane] = below[lane].max(if is_above { 0 } else { key });
            }
        }
        for lane in 0..LANES {
            low[lane] = if counts[lane] >= k { above[lane] } else { low[lane] };
            high[lane] = if counts[lane] > k {
                high[lane]
            } else if counts[lane] == k {
                above[lane]
            } else {
                below[lane]
            };
        }
    }
    low
}

#[inline(always)]
fn count_above(keys: &[[i64; LANES]], least: [i64; LANES]) -> [i64; LANES] {
    let mut counts = [0; LANES];
    for keys in keys {
        (0..LANES).for_each(|lane| counts[lane] += i64::from(keys[lane] > least[lane]));
    }
    counts
}
