//! HALS sweeps over one panel.

use faer::MatRef;
use nnls_core::kernel::{Isa, Kernel};

use super::dense::accumulate;
use super::{Float, LANES, blocks, most_at_once, pair, with_size};
use crate::Penalty;

/// What a sweep needs of a Gram matrix that all lines share.
///
/// Component `k` becomes `max(0, inverse[k] c[k] + offset[k] + Σ weight(l, k) f[l])`. For a block of
/// components that sum is one product, but for the terms that need the block's own new values.
pub(crate) struct Sweeper<T> {
    /// `weight(l, k)` as a factor with a line for each `l`, without those terms.
    weights: Vec<T>,
    /// `weight(l, k)` at `l * rank + k`.
    all: Vec<T>,
    inverse: Vec<T>,
    offset: Vec<T>,
}

impl<T: Float> Sweeper<T> {
    /// The first `fixed` components stay as they are. So does one that has no effect on the fit,
    /// so that the other factor's step can revive it.
    pub fn new(gram: MatRef<'_, f64>, penalty: Penalty, fixed: usize) -> Self {
        struct Most;
        impl Kernel for Most {
            type Output = usize;

            fn run<S: Isa>(self, _: S) -> usize {
                most_at_once::<S>()
            }
        }
        let (rank, zeros) = (gram.ncols(), |count| vec![T::ZERO; count]);
        let (weights, all) = (zeros(rank.next_multiple_of(LANES) * rank), zeros(rank * rank));
        let mut sweeper = Self { weights, all, inverse: zeros(rank), offset: zeros(rank) };
        for (first, size) in blocks(rank, nnls_core::kernel::dispatch(Most)) {
            for k in first..first + size {
                let curvature = gram[(k, k)] + penalty.l2;
                let place = |l: usize| (l / LANES * rank + k) * LANES + l % LANES;
                if k < fixed || curvature <= T::TINY {
                    sweeper.weights[place(k)] =
                        T::from_f64(f64::from(k < fixed || penalty.l1 == 0.0));
                    continue;
                }
                let inverse = curvature.recip();
                (sweeper.inverse[k], sweeper.offset[k]) =
                    (T::from_f64(inverse), T::from_f64(-penalty.l1 * inverse));
                for l in 0..rank {
                    let weight = T::from_f64(-gram[(l, k)] * inverse);
                    sweeper.all[l * rank + k] = weight;
                    sweeper.weights[place(l)] =
                        if (first..=k).contains(&l) { T::ZERO } else { weight };
                }
            }
        }
        sweeper
    }
}

/// Sweeps over the panel `own`, whose lines share a Gram matrix.
pub(crate) struct Sweep<'a, T> {
    pub sweeper: &'a Sweeper<T>,
    pub products: &'a [T],
    pub own: &'a mut [T],
    pub sweeps: usize,
    /// If set, only the entries that are positive there may be.
    pub pattern: Option<&'a [T]>,
}

impl<T: Float> Kernel for Sweep<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(mut self, isa: S) {
        let rank = self.sweeper.inverse.len();
        assert!(
            [self.products, self.own]
                .into_iter()
                .chain(self.pattern)
                .all(|it| it.len() == rank * LANES)
        );
        for lane in (0..LANES).step_by(2 * T::width::<S>()) {
            for _ in 0..self.sweeps {
                for (first, size) in blocks(rank, most_at_once::<S>()) {
                    with_size!(size, sweep_block(isa, &mut self, first, lane));
                }
            }
        }
    }
}

#[inline(always)]
fn sweep_block<T: Float, S: Isa, const N: usize>(
    isa: S,
    sweep: &mut Sweep<'_, T>,
    first: usize,
    lane: usize,
) {
    let Sweeper { weights, all, inverse, offset } = sweep.sweeper;
    let (rank, zero, own) = (inverse.len(), T::ZERO.splat(isa), sweep.own.as_mut_ptr());
    let (inverse, offset) = (&inverse[first..first + N], &offset[first..first + N]);
    let place = |k: usize, half: usize| (first + k) * LANES + lane + half * T::width::<S>();
    let mut sums = [[zero; 2]; N];
    // SAFETY: the block lies within the rank, which the panels and the weights were made for.
    unsafe {
        for k in 0..N {
            for half in 0..2 {
                let product = T::read::<S>(sweep.products.as_ptr().add(place(k, half)));
                sums[k][half] =
                    T::add_product(isa, offset[k].splat(isa), inverse[k].splat(isa), product);
            }
        }
        accumulate::<T, S, N>(
            isa,
            (own.add(lane), rank),
            (weights.as_ptr().add(first * LANES), rank),
            &mut sums,
            || (),
        );
        macro_rules! settle {
            ($($k:literal)*) => {$(if $k < N {
                let later = all.as_ptr().add((first + $k) * rank + first);
                for half in 0..2 {
                    let mut value = T::larger(isa, sums[$k % N][half], zero);
                    if let Some(pattern) = sweep.pattern {
                        value = T::gated(isa, T::read::<S>(pattern.as_ptr().add(place($k, half))), value);
                    }
                    T::write::<S>(own.add(place($k, half)), value);
                    for l in $k + 1..N {
                        sums[l][half] = T::add_product(isa, sums[l][half], later.add(l).read().splat(isa), value);
                    }
                }
            })*};
        }
        settle!(0 1 2 3 4 5 6 7 8 9 10 11);
    }
}

/// `Σ G[k, l] f[l]` over `l`, for lines that have a Gram matrix each, as a run per [`pair`].
#[inline(always)]
pub(crate) fn gram_times<T: Float>(grams: &[T], own: &[T], k: usize) -> [T; LANES] {
    let (grams, mut sums) = (grams.as_chunks::<LANES>().0, [T::ZERO; LANES]);
    for (l, own) in own.as_chunks::<LANES>().0.iter().enumerate() {
        let gram = &grams[pair(k, l)];
        for lane in 0..LANES {
            sums[lane] += gram[lane] * own[lane];
        }
    }
    sums
}

/// One sweep from component `first` on, for lines that have a Gram matrix each.
#[inline(always)]
pub(crate) fn sweep_lanes<T: Float>(
    (grams, products): (&[T], &[T]),
    own: &mut [T],
    penalty: Penalty,
    first: usize,
    pattern: Option<&[T]>,
) {
    let [l1, l2, tiny] = [penalty.l1, penalty.l2, T::TINY].map(T::from_f64);
    for k in first..own.len() / LANES {
        let sums = gram_times(grams, own, k);
        let (diagonal, product) =
            (&grams[pair(k, k) * LANES..][..LANES], &products[k * LANES..][..LANES]);
        let own = &mut own[k * LANES..][..LANES];
        for lane in 0..LANES {
            let (pull, curvature) =
                (product[lane] - sums[lane] - l1 - l2 * own[lane], diagonal[lane] + l2);
            let step = if curvature > tiny || pull < T::ZERO {
                pull / curvature.at_least(tiny)
            } else {
                T::ZERO
            };
            own[lane] = (own[lane] + step).at_least(T::ZERO);
        }
        for (own, &gate) in own.iter_mut().zip(pattern.map_or(&[][..], |it| &it[k * LANES..])) {
            *own = if gate > T::ZERO { *own } else { T::ZERO };
        }
    }
}
