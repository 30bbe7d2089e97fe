//! The SIMD loops, each written once for `f32` and `f64`.
//!
//! Both factors are kept as *panels*: [`LANES`] consecutive lines (rows of `W`, columns of `H`),
//! with one run of `LANES` values per component. Lanes then do independent work in every kernel, and
//! the rank needs no padding. The rules of [`nnls_core::kernel`] apply.
#![allow(unsafe_code)]

pub(crate) mod dense;
mod float;
pub(crate) mod sparse;
pub(crate) mod sweep;
pub(crate) mod totals;
pub(crate) mod transpose;

pub use float::Float;
use nnls_core::kernel::Isa;
pub(crate) use nnls_core::kernel::vectorized;

/// The lines in a panel: two of the widest vectors of `f32`.
pub(crate) const LANES: usize = 32;

/// The sum of `term(a, b)` over two slices of one length, with short runs added in `T`.
#[inline(always)]
pub(crate) fn sum_of<T: Float>(a: &[T], b: &[T], term: impl Fn(T, T) -> T) -> f64 {
    let mut totals = [0.0; LANES];
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    for (a, b) in a_runs.chunks(16).zip(b_runs.chunks(16)) {
        let mut sums = [T::ZERO; LANES];
        for (a, b) in a.iter().zip(b) {
            for lane in 0..LANES {
                sums[lane] += term(a[lane], b[lane]);
            }
        }
        for lane in 0..LANES {
            totals[lane] += sums[lane].to_f64();
        }
    }
    for (lane, (&a, &b)) in a_rest.iter().zip(b_rest).enumerate() {
        totals[lane] += term(a, b).to_f64();
    }
    totals.iter().sum()
}

/// The place of the pair of components `k` and `l` among all pairs.
#[inline(always)]
pub(crate) fn pair(k: usize, l: usize) -> usize {
    let (low, high) = (k.min(l), k.max(l));
    high * (high + 1) / 2 + low
}

/// The first component and the size of each of the even blocks that fill the registers.
#[inline(always)]
fn blocks(width: usize, most: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    let count = width.div_ceil(most);
    let (size, larger) = (width / count.max(1), width % count.max(1));
    (0..count)
        .map(move |block| (block * size + block.min(larger), size + usize::from(block < larger)))
}

/// With two vectors of lines, this many components keep all sums in registers.
const fn most_at_once<S: Isa>() -> usize {
    if S::REGISTER_COUNT >= 32 { 12 } else { 6 }
}

/// Calls `$function::<T, S, N>` with `N = $size`, which is at most [`most_at_once`].
macro_rules! with_size {
    ($size:expr, $function:ident $arguments:tt) => {
        with_size!(@each $size, $function $arguments, 1 2 3 4 5 6 7 8 9 10 11 12)
    };
    (@each $size:expr, $function:ident $arguments:tt, $($n:literal)*) => {
        match $size {
            $($n if const { $n <= super::most_at_once::<S>() } => $function::<T, S, $n> $arguments,)*
            _ => unreachable!("blocks fit in the registers"),
        }
    };
}
use with_size;
