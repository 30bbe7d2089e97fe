//! Between a panel and its lines, by shuffles that the compiler vectorizes.
//!
//! Interleaving the two halves of an array doubles each index, modulo its last. Doing that five
//! times transposes `LANES` rows of any length.

use super::{Float, LANES};

const _: () = assert!(LANES == 1 << 5);

/// Turns the `LANES` lines in `lines` into the runs in `panel`, which is as long. `lines` is spoilt.
#[inline(always)]
pub(crate) fn to_panel<T: Float>(lines: &mut [T], panel: &mut [T]) {
    #[inline(always)]
    fn interleave<T: Float>(from: &[T], to: &mut [T]) {
        let (low, high) = from.split_at(from.len() / 2);
        for ((pair, &low), &high) in to.as_chunks_mut::<2>().0.iter_mut().zip(low).zip(high) {
            *pair = [low, high];
        }
    }
    for _ in 0..2 {
        interleave(lines, panel);
        interleave(panel, lines);
    }
    interleave(lines, panel);
}

/// The inverse, from a `panel` that may have fewer runs than a line is long; the rest is zero.
/// `scratch` has the length of `lines`.
#[inline(always)]
pub(crate) fn to_lines<T: Float>(panel: &[T], lines: &mut [T], scratch: &mut [T]) {
    #[inline(always)]
    fn deal<T: Float>(from: &[T], to: &mut [T]) {
        let (low, high) = to.split_at_mut(to.len() / 2);
        for ((pair, low), high) in from.as_chunks::<2>().0.iter().zip(&mut *low).zip(&mut *high) {
            [*low, *high] = *pair;
        }
        low[from.len() / 2..].fill(T::ZERO);
        high[from.len() / 2..].fill(T::ZERO);
    }
    deal(panel, lines);
    for _ in 0..2 {
        deal(lines, scratch);
        deal(scratch, lines);
    }
}
