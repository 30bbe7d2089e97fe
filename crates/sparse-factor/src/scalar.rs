//! Real and complex entries.

use std::ops::{Add, AddAssign, Mul, Sub};

use faer::c64;
use faer::traits::ComplexField;

/// `f64` or [`c64`].
pub trait Scalar:
    ComplexField<Real = f64>
    + bytemuck::Pod
    + PartialEq
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + AddAssign
{
    /// Zero.
    const ZERO: Self;
    /// Whether it has an imaginary part.
    const IS_COMPLEX: bool;

    /// The number with these parts. A real one has only the first.
    fn from_parts(real: f64, imaginary: f64) -> Self;

    /// The real and the imaginary part.
    fn parts(self) -> (f64, f64);

    /// The complex conjugate.
    #[inline(always)]
    fn conjugate(self) -> Self {
        Self::from_parts(self.parts().0, -self.parts().1)
    }

    /// The product with a real number.
    #[inline(always)]
    fn times(self, factor: f64) -> Self {
        Self::from_parts(self.parts().0 * factor, self.parts().1 * factor)
    }

    /// The square of the modulus.
    #[inline(always)]
    fn energy(self) -> f64 {
        let (real, imaginary) = self.parts();
        if Self::IS_COMPLEX { real * real + imaginary * imaginary } else { real * real }
    }

    /// The modulus, at any scale.
    #[inline(always)]
    fn modulus(self) -> f64 {
        let (real, imaginary) = self.parts();
        if Self::IS_COMPLEX { real.hypot(imaginary) } else { real.abs() }
    }
}

impl Scalar for f64 {
    const ZERO: Self = 0.0;
    const IS_COMPLEX: bool = false;

    #[inline(always)]
    fn from_parts(real: f64, _: f64) -> Self {
        real
    }

    #[inline(always)]
    fn parts(self) -> (f64, f64) {
        (self, 0.0)
    }
}

impl Scalar for c64 {
    const ZERO: Self = Self::new(0.0, 0.0);
    const IS_COMPLEX: bool = true;

    #[inline(always)]
    fn from_parts(real: f64, imaginary: f64) -> Self {
        Self::new(real, imaginary)
    }

    #[inline(always)]
    fn parts(self) -> (f64, f64) {
        (self.re, self.im)
    }
}

#[inline(always)]
pub(crate) fn real<T: Scalar>(value: f64) -> T {
    T::from_parts(value, 0.0)
}

/// `aᴴ b`, summed in lanes.
#[inline(always)]
pub(crate) fn inner<T: Scalar>(a: &[T], b: &[T]) -> T {
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [T::ZERO; 8];
    for (a, b) in a_runs.iter().zip(b_runs) {
        for lane in 0..8 {
            sums[lane] += a[lane].conjugate() * b[lane];
        }
    }
    let total =
        ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
    a_rest.iter().zip(b_rest).fold(total, |total, (&a, &b)| total + a.conjugate() * b)
}

#[inline(always)]
pub(crate) fn energy<T: Scalar>(values: &[T]) -> f64 {
    let parts: &[f64] = bytemuck::cast_slice(values);
    inner(parts, parts)
}

/// Adds `factor` times `terms`.
#[inline(always)]
pub(crate) fn add_scaled<T: Scalar>(sums: &mut [T], factor: T, terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += factor * term);
}

#[inline(always)]
pub(crate) fn rescale<T: Scalar>(values: &mut [T], factor: f64) {
    values.iter_mut().for_each(|value| *value = value.times(factor));
}
