//! Products of sparse lines with a factor whose own lines are contiguous and padded.

use nnls_core::kernel::{Isa, Kernel};

use super::dense::divide;
use super::{Float, LANES};
use crate::factor::zeros;

/// The length of a padded line: whole cache lines, and so whole vectors.
pub(crate) fn stride<T>(width: usize) -> usize {
    width.next_multiple_of(64 / size_of::<T>())
}

/// Lines of entries. Every place is below `inner`.
pub(crate) struct Lines<T> {
    starts: Vec<usize>,
    places: Vec<u32>,
    values: Vec<T>,
    inner: usize,
}

impl<T: Float> Lines<T> {
    /// Line `j` has the entries `starts[j]..starts[j + 1]`.
    pub fn new(starts: Vec<usize>, places: Vec<u32>, values: Vec<T>, inner: usize) -> Self {
        assert!(places.iter().max().is_none_or(|&most| (most as usize) < inner));
        Self { starts, places, values, inner }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn entries(&self) -> usize {
        self.values.len()
    }

    pub fn transposed(&self) -> Self {
        let mut starts = vec![0; self.inner + 2];
        self.places.iter().for_each(|&place| starts[place as usize + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let (mut places, mut values) = (zeros(self.entries()), zeros(self.entries()));
        for (line, ends) in self.starts.windows(2).enumerate() {
            for (&place, &value) in
                self.places[ends[0]..ends[1]].iter().zip(&self.values[ends[0]..ends[1]])
            {
                let next = &mut starts[place as usize + 1];
                (places[*next], values[*next]) = (line as u32, value);
                *next += 1;
            }
        }
        starts.pop();
        Self { starts, places, values, inner: self.len() }
    }
}

/// Sets the padded lines `out` to the product of one panel's lines with `other`. With `own`, the
/// entries are first divided by their fit, and `Σ x ln(ratio)` is returned if that is wanted.
pub(crate) struct Multiply<'a, T> {
    pub lines: &'a Lines<T>,
    pub panel: usize,
    pub other: &'a [T],
    pub own: Option<&'a [T]>,
    pub ratios: &'a mut Vec<T>,
    pub wants_loss: bool,
    pub out: &'a mut [T],
}

impl<T: Float> Kernel for Multiply<'_, T> {
    type Output = f64;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> f64 {
        let Self { lines, panel, other, own, ratios, wants_loss, out } = self;
        let (stride, width) = (out.len() / LANES, T::width::<S>());
        assert!(other.len() >= lines.inner * stride && stride.is_multiple_of(width));
        let starts = &lines.starts[panel * LANES..lines.starts.len().min((panel + 1) * LANES + 1)];
        let entries = starts[0]..starts[starts.len() - 1];
        let (places, mut values, mut loss) =
            (&lines.places[entries.clone()], &lines.values[entries.clone()], 0.0);
        let ranges =
            || starts.windows(2).map(|ends| ends[0] - entries.start..ends[1] - entries.start);
        if let Some(own) = own {
            ratios.resize(values.len(), T::ZERO);
            for (range, own) in ranges().zip(own.chunks_exact(stride)) {
                let (places, fits) = (&places[range.clone()], &mut ratios[range]);
                // SAFETY: places are below `inner`, for which `other` was asserted.
                unsafe {
                    match stride / width {
                        1 => fit::<T, S>(isa, places, other, &own[..width], fits),
                        2 => fit::<T, S>(isa, places, other, &own[..2 * width], fits),
                        3 => fit::<T, S>(isa, places, other, &own[..3 * width], fits),
                        4 => fit::<T, S>(isa, places, other, &own[..4 * width], fits),
                        _ => fit::<T, S>(isa, places, other, own, fits),
                    }
                }
            }
            loss = divide(values, ratios, wants_loss);
            values = ratios;
        }
        for first in (0..stride).step_by(8 * width) {
            macro_rules! lines {
                ($($n:literal)*) => {
                    match ((stride - first) / width).min(8) {
                        $($n => for (range, out) in ranges().zip(out.chunks_exact_mut(stride)) {
                            let entries = (&places[range.clone()], &values[range]);
                            // SAFETY: as above, and the vectors lie within the stride.
                            unsafe { combine::<T, S, $n>(isa, entries, (other.as_ptr().add(first), stride), out.as_mut_ptr().add(first)) }
                        })*
                        _ => unreachable!("a stride has whole vectors"),
                    }
                };
            }
            lines!(1 2 3 4 5 6 7 8);
        }
        out[(starts.len() - 1) * stride..].fill(T::ZERO);
        loss
    }
}

/// # Safety
/// `other` must have a line as long as `own` at every place, and that length whole vectors.
#[inline(always)]
unsafe fn fit<T: Float, S: Isa>(isa: S, places: &[u32], other: &[T], own: &[T], fits: &mut [T]) {
    for (fit, &place) in fits.iter_mut().zip(places) {
        let mut sum = T::ZERO.splat(isa);
        for at in (0..own.len()).step_by(T::width::<S>()) {
            // SAFETY: the caller vouches for both lines.
            let (a, b) = unsafe {
                (
                    T::read::<S>(own.as_ptr().add(at)),
                    T::read::<S>(other.as_ptr().add(place as usize * own.len() + at)),
                )
            };
            sum = T::add_product(isa, sum, a, b);
        }
        *fit = T::total(isa, sum);
    }
}

/// # Safety
/// `N` vectors must be readable in the line of `other` at every place, and writable at `out`.
#[inline(always)]
unsafe fn combine<T: Float, S: Isa, const N: usize>(
    isa: S,
    (places, values): (&[u32], &[T]),
    (other, stride): (*const T, usize),
    out: *mut T,
) {
    // Two sets of sums, since one would wait for each addition to finish.
    let (mut sums, count) = ([[T::ZERO.splat(isa); N]; 2], places.len().min(values.len()));
    let sets = if N <= 4 { 2 } else { 1 };
    // SAFETY: the caller vouches for the lines.
    unsafe {
        macro_rules! add {
            ($set:expr, $entry:expr) => {
                let line = other.add(*places.get_unchecked($entry) as usize * stride);
                let weight = values.get_unchecked($entry).splat(isa);
                for n in 0..N {
                    sums[$set][n] = T::add_product(
                        isa,
                        sums[$set][n],
                        weight,
                        T::read::<S>(line.add(n * T::width::<S>())),
                    );
                }
            };
        }
        for round in 0..count / sets {
            for set in 0..sets {
                add!(set, round * sets + set);
            }
        }
        if count % sets == 1 {
            add!(0, count - 1);
        }
        for n in 0..N {
            T::write::<S>(
                out.add(n * T::width::<S>()),
                T::add_product(isa, sums[0][n], T::from_f64(1.0).splat(isa), sums[1][n]),
            );
        }
    }
}
