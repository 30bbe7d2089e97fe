//! Products of a dense tile with a factor.
//!
//! A tile holds one run of `LANES` values, for the lines of one panel, per *inner* line: per line of
//! the other factor.

use nnls_core::kernel::{Isa, Kernel, prefetch};

use super::{Float, LANES, blocks, most_at_once, sum_of, with_size};

/// Adds `otherᵀ tile` to the panel `out`. `other` holds the panels of the tile's inner lines.
pub(crate) struct Multiply<'a, T> {
    pub tile: &'a [T],
    pub other: &'a [T],
    pub out: &'a mut [T],
    /// The tile that is needed next.
    pub next: *const T,
}

impl<T: Float> Kernel for Multiply<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { tile, other, out, next } = self;
        let (inner, width, step) = (tile.len() / LANES, out.len() / LANES, 2 * T::width::<S>());
        assert!(other.len() >= inner.div_ceil(LANES) * width * LANES);
        // Each block fetches its share of the next tile, so that memory never rests.
        let shares = blocks(width, most_at_once::<S>()).count() * (LANES / step);
        let mut ahead =
            Ahead { address: next.cast(), pace: (LANES * size_of::<T>()).div_ceil(2 * shares) };
        for lane in (0..LANES).step_by(step) {
            for (first, size) in blocks(width, most_at_once::<S>()) {
                // SAFETY: the block lies in `out`, and the assertion covers `other`.
                unsafe {
                    let (tile, other) =
                        (tile.as_ptr().add(lane), other.as_ptr().add(first * LANES));
                    let out = out.as_mut_ptr().add(first * LANES + lane);
                    with_size!(size, multiply(isa, (tile, inner), (other, width), out, &mut ahead));
                }
            }
        }
    }
}

struct Ahead {
    address: *const u8,
    pace: usize,
}

/// # Safety
/// As [`accumulate`], and `out` must have `N` runs with two vectors each.
#[inline(always)]
unsafe fn multiply<T: Float, S: Isa, const N: usize>(
    isa: S,
    tile: (*const T, usize),
    other: (*const T, usize),
    out: *mut T,
    ahead: &mut Ahead,
) {
    let mut sums = [[T::ZERO.splat(isa); 2]; N];
    // SAFETY: the caller vouches for all three.
    unsafe {
        accumulate::<T, S, N>(isa, tile, other, &mut sums, || {
            for _ in 0..2 {
                prefetch(ahead.address);
                ahead.address = ahead.address.wrapping_add(ahead.pace);
            }
        });
        for k in 0..N {
            for half in 0..2 {
                let place = out.add(k * LANES + half * T::width::<S>());
                let one = T::from_f64(1.0).splat(isa);
                T::write::<S>(place, T::add_product(isa, T::read::<S>(place), one, sums[k][half]));
            }
        }
    }
}

/// Adds to `sums` the products of two vectors of lines with `N` components, over `inner` lines.
///
/// # Safety
/// `tile` must have `inner` runs with two vectors each, and `other` must point at the first of `N`
/// components in as many lines of a factor of this `width`.
#[inline(always)]
pub(super) unsafe fn accumulate<T: Float, S: Isa, const N: usize>(
    isa: S,
    (tile, inner): (*const T, usize),
    (other, width): (*const T, usize),
    sums: &mut [[T::Vector<S>; 2]; N],
    mut each_line: impl FnMut(),
) {
    for panel in 0..inner.div_ceil(LANES) {
        for line in 0..LANES.min(inner - panel * LANES) {
            // SAFETY: the line is below `inner`.
            unsafe {
                let run = tile.add((panel * LANES + line) * LANES);
                let x = [T::read::<S>(run), T::read::<S>(run.add(T::width::<S>()))];
                let weights = other.add(panel * width * LANES + line);
                each_line();
                for k in 0..N {
                    let weight = weights.add(k * LANES).read().splat(isa);
                    sums[k][0] = T::add_product(isa, sums[k][0], weight, x[0]);
                    sums[k][1] = T::add_product(isa, sums[k][1], weight, x[1]);
                }
            }
        }
    }
}

/// Sets `ratios` to the tile divided by its fit from the panel `own` and the factor `other`, and
/// returns `Σ x ln(ratio)` if that is wanted.
pub(crate) struct Ratios<'a, T> {
    pub tile: &'a [T],
    pub own: &'a [T],
    pub other: &'a [T],
    /// Room for whole panels of inner lines.
    pub ratios: &'a mut [T],
    pub wants_loss: bool,
}

impl<T: Float> Kernel for Ratios<'_, T> {
    type Output = f64;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> f64 {
        if S::REGISTER_COUNT >= 32 { self.with::<S, 8>(isa) } else { self.with::<S, 4>(isa) }
    }
}

impl<T: Float> Ratios<'_, T> {
    #[inline(always)]
    fn with<S: Isa, const N: usize>(self, isa: S) -> f64 {
        let Self { tile, own, other, ratios, wants_loss } = self;
        let (inner, width, half) = (tile.len() / LANES, own.len() / LANES, T::width::<S>());
        let padded = inner.next_multiple_of(LANES);
        assert!(other.len() >= padded * width && ratios.len() >= padded * LANES);
        for line in (0..inner).step_by(N) {
            for lane in (0..LANES).step_by(2 * half) {
                let mut fits = [[T::ZERO.splat(isa); 2]; N];
                // SAFETY: `N` divides `LANES`, so the lines lie in the panels that were asserted.
                unsafe {
                    let weights = other.as_ptr().add(line / LANES * width * LANES + line % LANES);
                    for k in 0..width {
                        let run = own.as_ptr().add(k * LANES + lane);
                        let own = [T::read::<S>(run), T::read::<S>(run.add(half))];
                        for n in 0..N {
                            let weight = weights.add(k * LANES + n).read().splat(isa);
                            fits[n][0] = T::add_product(isa, fits[n][0], weight, own[0]);
                            fits[n][1] = T::add_product(isa, fits[n][1], weight, own[1]);
                        }
                    }
                    for n in 0..N {
                        let run = ratios.as_mut_ptr().add((line + n) * LANES + lane);
                        T::write::<S>(run, fits[n][0]);
                        T::write::<S>(run.add(half), fits[n][1]);
                    }
                }
            }
        }
        divide(tile, &mut ratios[..tile.len()], wants_loss)
    }
}

/// Replaces `fits` by the `data` over them, and returns `Σ x ln(ratio)` if that is wanted.
#[inline(always)]
pub(super) fn divide<T: Float>(data: &[T], fits: &mut [T], wants_loss: bool) -> f64 {
    for (fit, &x) in fits.iter_mut().zip(data) {
        *fit = x / fit.at_least(T::from_f64(T::TINY));
    }
    if wants_loss {
        sum_of(
            data,
            fits,
            #[inline(always)]
            |x, ratio| x * ratio.ln(),
        )
    } else {
        0.0
    }
}
