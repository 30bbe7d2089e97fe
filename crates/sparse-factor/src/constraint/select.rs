//! The largest entries of a matrix or of its lines.

use faer::{Mat, MatMut};
use nnls_core::Watch;
use nnls_core::kernel::{Isa, Kernel, Vector, dispatch, vectorized};

use crate::Scalar;
use crate::product::{self, gather, scatter, task_width};

/// The lines that are searched at once, one in each lane.
const LANES: usize = 8;
/// Up to this many entries are found by insertion, and more by bisection on their size.
const FEW: usize = 4;

/// Orders like the modulus, and is equal for values that only rounding tells apart.
#[inline(always)]
fn key<T: Scalar>(value: T) -> f64 {
    const BLUR: u32 = 21;
    let size = if T::IS_COMPLEX { value.energy() } else { value.parts().0.abs() };
    f64::from_bits((size.to_bits().min(1e300_f64.to_bits()) + (1 << (BLUR - 1))) >> BLUR << BLUR)
}

pub(super) fn in_total<T: Scalar>(matrix: &mut Mat<T>, k: usize) {
    let (rows, size) = (matrix.nrows(), matrix.nrows() * matrix.ncols());
    if k >= size {
        return;
    }
    let mut keys = vec![0; size];
    vectorized(
        #[inline(always)]
        || {
            for (column, keys) in keys.chunks_exact_mut(rows).enumerate() {
                keys.iter_mut()
                    .zip(matrix.col_as_slice(column))
                    .for_each(|(out, &value)| *out = key(value).to_bits());
            }
        },
    );
    let (least, mut ties) = ranked(&keys, k);
    // Ties go to the first entries.
    let end = keys.iter().position(|&key| {
        ties -= usize::from(key == least);
        ties == 0
    });
    vectorized(
        #[inline(always)]
        || {
            for (column, keys) in keys.chunks_exact(rows).enumerate() {
                for (row, (value, &key)) in
                    matrix.col_as_slice_mut(column).iter_mut().zip(keys).enumerate()
                {
                    let is_early = column * rows + row <= end.unwrap_or(size);
                    *value = if key + u64::from(is_early) > least { *value } else { T::ZERO };
                }
            }
        },
    );
}

/// The `k`-th largest of the `keys`, and how many of the `k` largest equal it.
fn ranked(keys: &[u64], k: usize) -> (u64, usize) {
    const STRIDE: usize = 31;
    // A sample nearly always brackets it, and then few keys are left to search.
    let mut sample = Vec::from_iter(keys.iter().step_by(STRIDE).copied());
    let (middle, margin) = (k / STRIDE, 4 * (k / STRIDE).isqrt() + 8);
    let mut at = |place: usize| {
        (place < sample.len()).then(|| *sample.select_nth_unstable_by_key(place, |&key| !key).1)
    };
    let guess = (
        at(middle + margin).unwrap_or(0),
        middle.checked_sub(margin).and_then(at).unwrap_or(u64::MAX),
    );
    let within = |(low, high): (u64, u64)| {
        let place = k.checked_sub(
            1 + vectorized(
                #[inline(always)]
                || keys.iter().filter(|&&key| key > high).count(),
            ),
        )?;
        let mut near =
            Vec::from_iter(keys.iter().copied().filter(|key| key.wrapping_sub(low) <= high - low));
        let (above, &mut least, _) =
            (place < near.len()).then(|| near.select_nth_unstable_by_key(place, |&key| !key))?;
        Some((least, 1 + above.iter().filter(|&&key| key == least).count()))
    };
    within(guess).or_else(|| within((0, u64::MAX))).expect("k is from 1 to the number of keys")
}

pub(super) fn in_columns<T: Scalar>(matrix: MatMut<'_, T>, k: usize, watch: &Watch<'_>) {
    let rows = matrix.nrows();
    if k >= rows {
        return;
    }
    let workspace = || (vec![[T::ZERO; LANES]; rows], vec![0.0; rows * LANES]);
    product::in_columns(
        matrix,
        task_width(16.0 * rows as f64, LANES),
        watch,
        workspace,
        |(tile, keys), _, mut part| {
            for first in (0..part.ncols()).step_by(LANES) {
                let width = LANES.min(part.ncols() - first);
                vectorized(
                    #[inline(always)]
                    || {
                        gather(part.as_ref().subcols(first, width), tile);
                        keys.iter_mut()
                            .zip(tile.as_flattened())
                            .for_each(|(out, &value)| *out = key(value));
                    },
                );
                dispatch(Mark { keys: keys.as_chunks_mut().0, k });
                vectorized(
                    #[inline(always)]
                    || {
                        let entries = tile.as_flattened_mut().iter_mut().zip(&*keys);
                        entries.for_each(|(value, &mark)| {
                            *value = if mark > 0.0 { *value } else { T::ZERO }
                        });
                        scatter(tile, part.as_mut().subcols_mut(first, width));
                    },
                );
            }
        },
    );
}

/// Replaces the `k` largest keys of each lane by 1, and the others by 0.
struct Mark<'a> {
    keys: &'a mut [[f64; LANES]],
    k: usize,
}

impl Kernel for Mark<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let (Self { keys, k }, zero, one) = (self, isa.splat(0.0), isa.splat(1.0));
        for at in (0..LANES).step_by(S::WIDTH) {
            let least =
                if k <= FEW { inserted(isa, keys, at)[k - 1] } else { bisected(isa, keys, at, k) };
            let mut ties = isa.splat(k as f64);
            for keys in &*keys {
                ties = ties - least.lt(isa.load(keys, at)).select(one, zero);
            }
            for keys in &mut *keys {
                let key = isa.load(keys, at);
                let is_tie = least.le(key) & key.le(least);
                (least.lt(key) | is_tie & zero.lt(ties)).select(one, zero).store(keys, at);
                ties = ties - is_tie.select(one, zero);
            }
        }
    }
}

/// The few largest keys of each lane, falling.
#[inline(always)]
fn inserted<S: Isa>(isa: S, keys: &[[f64; LANES]], at: usize) -> [Vector<S>; FEW] {
    let mut largest = [isa.splat(0.0); FEW];
    for keys in keys {
        let mut key = isa.load(keys, at);
        for kept in &mut largest {
            (*kept, key) = (kept.max(key), kept.min(key));
        }
    }
    largest
}

/// For each lane, a key that at least `k` reach and at most `k` exceed.
#[inline(always)]
fn bisected<S: Isa>(isa: S, keys: &[[f64; LANES]], at: usize, k: usize) -> Vector<S> {
    let (zero, one, wanted) = (isa.splat(0.0), isa.splat(1.0), isa.splat(k as f64));
    let (mut low, mut high) = (isa.splat(f64::MAX), zero);
    for keys in keys {
        (low, high) = (low.min(isa.load(keys, at)), high.max(isa.load(keys, at)));
    }
    let mut is_geometric = false;
    while low.lt(high).any() {
        // Means of either kind in turn suit keys that are spread evenly or over many scales.
        let middle =
            if is_geometric { low.sqrt() * high.sqrt() } else { isa.splat(0.5) * (low + high) };
        let (middle, mut count, mut below, mut above) = (middle.max(low), zero, low, high);
        for keys in keys {
            let key = isa.load(keys, at);
            let is_above = middle.lt(key);
            count = count + is_above.select(one, zero);
            (above, below) =
                (above.min(is_above.select(key, high)), below.max(is_above.select(low, key)));
        }
        // The nearest keys on either side take the place of the middle, which settles ties at once.
        low = wanted.le(count).select(above, low);
        high = wanted.lt(count).select(high, wanted.le(count).select(above, below.min(high)));
        is_geometric = !is_geometric;
    }
    low
}
