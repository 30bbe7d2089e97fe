//! The two types that iterations run in.

use std::ops::{Add, AddAssign, Div, Mul, Sub};

use nnls_core::Real;
use nnls_core::kernel::Isa;

/// `f32` or `f64`, with the vector operations that the kernels use.
#[allow(
    missing_docs,
    clippy::missing_safety_doc,
    reason = "the members are no part of the interface"
)]
pub trait Float:
    Real
    + Default
    + serde::Serialize
    + serde::de::DeserializeOwned
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + AddAssign
{
    #[doc(hidden)]
    type Vector<S: Isa>: Copy;
    #[doc(hidden)]
    const ZERO: Self;
    /// Data below this share of its largest entry counts as zero, since products of it would be
    /// subnormal and slow.
    #[doc(hidden)]
    const TINY: f64;

    #[doc(hidden)]
    fn splat<S: Isa>(self, isa: S) -> Self::Vector<S>;
    /// `sum + a b`.
    #[doc(hidden)]
    fn add_product<S: Isa>(
        isa: S,
        sum: Self::Vector<S>,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
    ) -> Self::Vector<S>;
    #[doc(hidden)]
    fn larger<S: Isa>(isa: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    /// `value` in the lanes where `gate` is positive, and zero in the others.
    #[doc(hidden)]
    fn gated<S: Isa>(isa: S, gate: Self::Vector<S>, value: Self::Vector<S>) -> Self::Vector<S>;
    #[doc(hidden)]
    fn total<S: Isa>(isa: S, lanes: Self::Vector<S>) -> Self;
    #[doc(hidden)]
    fn sqrt(self) -> Self;
    /// The logarithm of a normal number, in a form that loops vectorize. It is finite at zero.
    #[doc(hidden)]
    fn ln(self) -> Self;

    #[doc(hidden)]
    #[inline(always)]
    fn at_least(self, floor: Self) -> Self {
        if self > floor { self } else { floor }
    }

    /// The lanes in a vector.
    #[doc(hidden)]
    #[inline(always)]
    fn width<S: Isa>() -> usize {
        size_of::<Self::Vector<S>>() / size_of::<Self>()
    }

    /// A whole vector must be readable at `source`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn read<S: Isa>(source: *const Self) -> Self::Vector<S> {
        // SAFETY: the caller vouches for the values.
        unsafe { source.cast::<Self::Vector<S>>().read_unaligned() }
    }

    /// A whole vector must be writable at `target`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn write<S: Isa>(target: *mut Self, lanes: Self::Vector<S>) {
        // SAFETY: the caller vouches for the room.
        unsafe { target.cast::<Self::Vector<S>>().write_unaligned(lanes) }
    }
}

macro_rules! float {
    ($type:ident, $bits:ident, $tiny:expr, $terms:expr, $vector:ident:
     $splat:ident $mul_add:ident $max:ident $less:ident $select:ident $sum:ident) => {
        impl Float for $type {
            type Vector<S: Isa> = S::$vector;
            const ZERO: Self = 0.0;
            const TINY: f64 = $tiny;

            #[inline(always)]
            fn splat<S: Isa>(self, isa: S) -> S::$vector {
                isa.$splat(self)
            }

            #[inline(always)]
            fn add_product<S: Isa>(
                isa: S,
                sum: S::$vector,
                a: S::$vector,
                b: S::$vector,
            ) -> S::$vector {
                isa.$mul_add(a, b, sum)
            }

            #[inline(always)]
            fn larger<S: Isa>(isa: S, a: S::$vector, b: S::$vector) -> S::$vector {
                isa.$max(a, b)
            }

            #[inline(always)]
            fn gated<S: Isa>(isa: S, gate: S::$vector, value: S::$vector) -> S::$vector {
                isa.$select(isa.$less(isa.$splat(0.0), gate), value, isa.$splat(0.0))
            }

            #[inline(always)]
            fn total<S: Isa>(isa: S, lanes: S::$vector) -> Self {
                isa.$sum(lanes)
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                $type::sqrt(self)
            }

            #[inline(always)]
            fn ln(self) -> Self {
                // self = 2^power · m with m in [√½, √2), and ln m = 2 atanh((m - 1) / (m + 1)).
                let (bits, shift) = (self.to_bits() as $bits, $type::MANTISSA_DIGITS - 1);
                let power = (bits - std::$type::consts::FRAC_1_SQRT_2.to_bits() as $bits) >> shift;
                let m = $type::from_bits((bits - (power << shift)) as _);
                let t = (m - 1.0) / (m + 1.0);
                let mut series = 0.0;
                for term in (0..$terms).rev() {
                    series = series * (t * t) + 2.0 / (2 * term + 1) as $type;
                }
                series * t + power as i32 as $type * std::$type::consts::LN_2
            }
        }
    };
}
float!(f32, i32, 1e-18, 5, f32s: splat_f32s mul_add_e_f32s max_f32s less_than_f32s select_f32s reduce_sum_f32s);
float!(f64, i64, 1e-140, 10, f64s: splat_f64s mul_add_e_f64s max_f64s less_than_f64s select_f64s reduce_sum_f64s);

#[cfg(test)]
mod tests {
    use super::Float;

    #[test]
    fn the_logarithm_is_right_to_rounding() {
        for x in (-3000..3000).map(|step| (f64::from(step) * 0.0137).exp()) {
            assert!((Float::ln(x) - x.ln()).abs() <= 1e-15 * x.ln().abs());
            assert!((Float::ln(x as f32) - (x as f32).ln()).abs() <= 4e-7 * (x as f32).ln().abs());
        }
    }
}
