//! The types that data is stored in, and the two that results come in.

use std::fmt::Debug;

use faer::MatRef;

use crate::Tile;

/// A type that data may be stored in. Tiles are converted in cache, so the whole is never copied.
pub trait Element: Copy + Debug + Send + Sync + 'static {
    /// The value as the nearest `f64`.
    fn to_f64(self) -> f64;

    /// The matrix as a tile, if the kernels read this type and layout in place.
    #[doc(hidden)]
    fn in_place(_matrix: MatRef<'_, Self>) -> Option<Tile<'_>> {
        None
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

/// The precision of a result: `f32` or `f64`.
pub trait Real: Element + bytemuck::Pod + PartialOrd + Send + Sync + sealed::Sealed {
    /// Bits in the significand.
    const DIGITS: u32;
    /// The largest finite value.
    const LARGEST: f64;
    /// The smallest positive value that has all its digits.
    const SMALLEST: f64;

    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Element for $type {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
integers!(u8 i8 u16 i16 u32 i32 u64 i64);

macro_rules! float {
    ($type:ty, $variant:ident) => {
        impl Element for $type {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            fn in_place(matrix: MatRef<'_, Self>) -> Option<Tile<'_>> {
                let contiguous = matrix.row_stride() == 1 || matrix.col_stride() == 1;
                contiguous.then_some(Tile(crate::columns::Stored::$variant(matrix)))
            }
        }

        impl Real for $type {
            const DIGITS: u32 = <$type>::MANTISSA_DIGITS;
            const LARGEST: f64 = <$type>::MAX as f64;
            const SMALLEST: f64 = <$type>::MIN_POSITIVE as f64;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $type
            }
        }
    };
}
float!(f32, F32);
float!(f64, F64);

/// The power of two that brings a finite `magnitude` into `[1, 2)`, or 1 for zero.
///
/// Multiplying by it rounds nothing, and keeps squares from overflowing or vanishing. It is always
/// a normal number, so magnitudes at the very ends of the range only come near `[1, 2)`.
pub fn unit_scale(magnitude: f64) -> f64 {
    if magnitude == 0.0 {
        return 1.0;
    }
    let biased = (magnitude.to_bits() >> 52 & 0x7ff).clamp(1, 2045);
    f64::from_bits((2046 - biased) << 52)
}

/// The exponent of a normal power of two.
#[inline(always)]
pub(crate) fn power_of(scale: f64) -> i32 {
    (scale.to_bits() >> 52) as i32 - 1023
}

/// `value * 2^power`, where that power of two alone might overflow or vanish.
#[inline(always)]
pub(crate) fn times_power(mut value: f64, mut power: i32) -> f64 {
    loop {
        let step = power.clamp(-1022, 1023);
        value *= f64::from_bits(((step + 1023) as u64) << 52);
        power -= step;
        if power == 0 {
            return value;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::unit_scale;

    #[test]
    fn unit_scale_is_finite_and_invertible_over_the_whole_range() {
        for magnitude in [1e-290, 0.3, 1.0, 7.0, 1e290] {
            assert!((1.0..2.0).contains(&(magnitude * unit_scale(magnitude))));
        }
        for magnitude in [0.0, 5e-324, f64::MAX] {
            assert!(unit_scale(magnitude).is_normal() && unit_scale(magnitude).recip().is_normal());
        }
    }
}
