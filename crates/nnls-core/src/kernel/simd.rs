//! pulp's vectors of `f64` with operators, and the few operations that pulp lacks.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use crate::Real;

/// Lanes in the widest vector. Buffers are padded to a multiple of this.
pub const LANES: usize = 8;

/// A computation that is compiled once per instruction set.
pub trait Kernel {
    /// What it returns.
    type Output;

    /// The computation. Implementations must be `#[inline(always)]`.
    fn run<S: Isa>(self, isa: S) -> Self::Output;
}

/// Runs `kernel` on the best instruction set that the processor has.
#[inline]
pub fn dispatch<K: Kernel>(kernel: K) -> K::Output {
    match pulp::Arch::new() {
        #[cfg(all(target_arch = "x86_64", not(feature = "test-avx2")))]
        pulp::Arch::V4(isa) => isa.call(kernel),
        #[cfg(all(target_arch = "x86_64", feature = "test-avx2"))]
        pulp::Arch::V4(isa) => (*isa).call(kernel),
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V3(isa) => isa.call(kernel),
        #[cfg(target_arch = "aarch64")]
        pulp::Arch::Neon(isa) => isa.call(kernel),
        _ => pulp::Scalar.call(kernel),
    }
}

/// Runs plain loops compiled for the best instruction set. `work` must be `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    struct Plain<F>(F);
    impl<R, F: FnOnce() -> R> Kernel for Plain<F> {
        type Output = R;

        #[inline(always)]
        fn run<S: Isa>(self, _: S) -> R {
            self.0()
        }
    }
    dispatch(Plain(work))
}

/// An instruction set. Holding one proves that the processor has it.
pub trait Isa: pulp::Simd {
    /// Lanes in one vector; a divisor of [`LANES`].
    const WIDTH: usize = Self::F64_LANES;

    /// Runs `kernel` on this instruction set, as a function of its own.
    #[inline]
    fn call<K: Kernel>(self, kernel: K) -> K::Output {
        struct Call<S, K>(S, K);
        impl<S: Isa, K: Kernel> pulp::WithSimd for Call<S, K> {
            type Output = K::Output;
            #[inline(always)]
            fn with_simd<T: pulp::Simd>(self, _: T) -> K::Output {
                self.1.run(self.0)
            }
        }
        self.vectorize(Call(self, kernel))
    }

    /// `value` in every lane.
    #[inline(always)]
    fn splat(self, value: f64) -> Vector<Self> {
        Vector(self, self.splat_f64s(value))
    }

    /// The values from `at` on.
    #[inline(always)]
    fn load(self, values: &[f64], at: usize) -> Vector<Self> {
        Vector(
            self,
            bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[at..][..Self::WIDTH])),
        )
    }

    /// Reads and widens one vector.
    ///
    /// # Safety
    /// `WIDTH` values must be readable at `source`.
    #[inline(always)]
    unsafe fn read<T: Real>(self, source: *const T) -> Vector<Self> {
        // SAFETY: the caller vouches for the values, and the size tells the type.
        unsafe {
            if size_of::<T>() == size_of::<f64>() {
                Vector(self, source.cast::<Self::f64s>().read_unaligned())
            } else {
                self.widen(source.cast())
            }
        }
    }

    /// Reads and widens the first `count < WIDTH` lanes; the others are zero.
    ///
    /// # Safety
    /// `count` values must be readable at `source`.
    #[inline(always)]
    unsafe fn read_first<T: Real>(self, source: *const T, count: usize) -> Vector<Self> {
        // SAFETY: the caller vouches for the values. A vector of f32 holds more than `WIDTH`.
        unsafe {
            if size_of::<T>() == size_of::<f64>() {
                Vector(
                    self,
                    self.partial_load_f64s(std::slice::from_raw_parts(source.cast(), count)),
                )
            } else {
                let narrow =
                    self.partial_load_f32s(std::slice::from_raw_parts(source.cast(), count));
                self.widen((&raw const narrow).cast())
            }
        }
    }

    /// # Safety
    /// `WIDTH` values must be readable at `source`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn widen(self, source: *const f32) -> Vector<Self> {
        let mut wide = [0.0; LANES];
        for lane in 0..Self::WIDTH {
            // SAFETY: the caller vouches for the values.
            wide[lane] = f64::from(unsafe { source.add(lane).read() });
        }
        self.load(&wide, 0)
    }

    /// The sum of the lanes of each of four vectors.
    #[inline(always)]
    fn sum4(self, [a, b, c, d]: [Vector<Self>; 4]) -> [f64; 4] {
        [a.sum(), b.sum(), c.sum(), d.sum()]
    }

    #[doc(hidden)]
    #[inline(always)]
    fn first_true(self, mask: Self::m64s) -> usize {
        self.first_true_m64s(mask)
    }
}

impl Isa for pulp::Scalar {}

#[cfg(target_arch = "aarch64")]
impl Isa for pulp::aarch64::Neon {}

/// One SIMD vector of `f64`.
#[derive(Clone, Copy, Debug)]
pub struct Vector<S: Isa>(pub(super) S, pub(super) S::f64s);

/// One truth value per lane. Comparisons with NaN are false.
#[derive(Clone, Copy, Debug)]
pub struct Mask<S: Isa>(S, S::m64s);

macro_rules! lanewise {
    ($result:ident: $($(#[$doc:meta])* $name:ident = $pulp:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self, other: Self) -> $result<S> {
            $result(self.0, self.0.$pulp(self.1, other.1))
        }
    )*};
}

impl<S: Isa> Vector<S> {
    lanewise! { Vector:
        /// The larger in each lane; unspecified for NaN.
        max = max_f64s;
        /// The smaller in each lane; unspecified for NaN.
        min = min_f64s;
    }
    lanewise! { Mask:
        /// `self < other`.
        lt = less_than_f64s;
        /// `self <= other`.
        le = less_than_or_equal_f64s;
    }

    /// `self + a b`, fused where the processor can.
    #[inline(always)]
    pub fn add_product(self, a: Self, b: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f64s(a.1, b.1, self.1))
    }

    /// `self - a b`, fused where the processor can.
    #[inline(always)]
    pub fn sub_product(self, a: Self, b: Self) -> Self {
        Self(self.0, self.0.negate_mul_add_e_f64s(a.1, b.1, self.1))
    }

    /// The magnitude of each lane.
    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0, self.0.abs_f64s(self.1))
    }

    /// The square root of each lane.
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f64s(self.1))
    }

    /// The sum of the lanes.
    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.0.reduce_sum_f64s(self.1)
    }

    /// The largest lane.
    #[inline(always)]
    pub fn largest(self) -> f64 {
        self.0.reduce_max_f64s(self.1)
    }

    /// Writes the lanes from `at` on.
    #[inline(always)]
    pub fn store(self, values: &mut [f64], at: usize) {
        values[at..][..S::WIDTH].copy_from_slice(bytemuck::cast_slice(&[self.1]));
    }

    /// # Safety
    /// `WIDTH` values must be writable at `target`.
    #[inline(always)]
    pub(crate) unsafe fn write(self, target: *mut f64) {
        // SAFETY: the caller vouches for the room.
        unsafe { target.cast::<S::f64s>().write_unaligned(self.1) }
    }
}

impl<S: Isa> Mask<S> {
    /// `yes` in the lanes that are true, `no` in the others.
    #[inline(always)]
    pub fn select(self, yes: Vector<S>, no: Vector<S>) -> Vector<S> {
        Vector(self.0, self.0.select_f64s(self.1, yes.1, no.1))
    }

    /// The first true lane, or `WIDTH` if there is none.
    #[inline(always)]
    pub fn first(self) -> usize {
        self.0.first_true(self.1)
    }

    /// Whether some lane is true.
    #[inline(always)]
    pub fn any(self) -> bool {
        self.first() < S::WIDTH
    }
}

macro_rules! operators {
    ($($type:ident: $trait:ident::$name:ident($($other:ident)?) = $pulp:ident;)*) => {$(
        impl<S: Isa> $trait for $type<S> {
            type Output = Self;
            #[inline(always)]
            fn $name(self $(, $other: Self)?) -> Self {
                Self(self.0, self.0.$pulp(self.1 $(, $other.1)?))
            }
        }
    )*};
}
operators! {
    Vector: Add::add(other) = add_f64s;
    Vector: Sub::sub(other) = sub_f64s;
    Vector: Mul::mul(other) = mul_f64s;
    Vector: Div::div(other) = div_f64s;
    Vector: Neg::neg() = neg_f64s;
    Mask: BitAnd::bitand(other) = and_m64s;
    Mask: BitOr::bitor(other) = or_m64s;
    Mask: Not::not() = not_m64s;
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault, and every x86-64 has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

#[cfg(test)]
mod tests {
    use super::{Isa, Kernel, dispatch};

    struct Check;

    impl Kernel for Check {
        type Output = ();

        #[inline(always)]
        fn run<S: Isa>(self, isa: S) {
            let values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
            let ramp = isa.load(&values, 0);
            for lane in 0..=S::WIDTH {
                assert_eq!(isa.splat(lane as f64).lt(ramp).first(), lane);
            }
            let sum = values[..S::WIDTH].iter().sum::<f64>();
            let sums = isa.sum4([ramp, isa.splat(1.0), -ramp, ramp + ramp]);
            assert_eq!(sums, [sum, S::WIDTH as f64, -sum, 2.0 * sum]);
            let narrow = values.map(|value| value as f32);
            for count in 0..S::WIDTH {
                // SAFETY: both arrays have a whole vector of values.
                let (a, b) = unsafe {
                    (isa.read_first(values.as_ptr(), count), isa.read_first(narrow.as_ptr(), count))
                };
                assert_eq!([a.sum(), b.sum()], [values[..count].iter().sum::<f64>(); 2]);
            }
        }
    }

    #[test]
    fn the_added_operations_agree_with_scalar_arithmetic() {
        dispatch(Check);
        pulp::Scalar.call(Check);
    }
}
