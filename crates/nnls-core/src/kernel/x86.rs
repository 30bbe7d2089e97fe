//! AVX2 and AVX-512 forms of the operations that pulp lacks, or reaches through a call.

use pulp::cast;
use pulp::x86::{V3, V4};

use super::{Isa, Vector};
use crate::Real;

impl Isa for V3 {
    #[inline(always)]
    unsafe fn read_first<T: Real>(self, source: *const T, count: usize) -> Vector<Self> {
        let wanted = self.avx._mm256_set1_epi64x(count as i64);
        let narrow = self.sse2._mm_cmpgt_epi32(cast([count as i32; 4]), cast([0_i32, 1, 2, 3]));
        let wide = self.avx2._mm256_cmpgt_epi64(wanted, cast([0_i64, 1, 2, 3]));
        // SAFETY: the caller vouches for the lanes in the mask, and no others are touched.
        Vector(
            self,
            cast(unsafe {
                if size_of::<T>() == size_of::<f64>() {
                    self.avx._mm256_maskload_pd(source.cast(), wide)
                } else {
                    self.avx._mm256_cvtps_pd(self.avx._mm_maskload_ps(source.cast(), narrow))
                }
            }),
        )
    }

    #[inline(always)]
    fn first_true(self, mask: Self::m64s) -> usize {
        (self.avx._mm256_movemask_pd(cast(mask)) | 1 << 4).trailing_zeros() as usize
    }

    #[inline(always)]
    unsafe fn widen(self, source: *const f32) -> Vector<Self> {
        // SAFETY: the caller vouches for four values.
        let narrow = unsafe { source.cast::<[f32; 4]>().read() };
        Vector(self, cast(self.avx._mm256_cvtps_pd(cast(narrow))))
    }

    #[inline(always)]
    fn sum4(self, [a, b, c, d]: [Vector<Self>; 4]) -> [f64; 4] {
        let avx = self.avx;
        let ab = avx._mm256_hadd_pd(cast(a.1), cast(b.1));
        let cd = avx._mm256_hadd_pd(cast(c.1), cast(d.1));
        let crossed = avx._mm256_permute2f128_pd::<0x21>(ab, cd);
        cast(avx._mm256_add_pd(crossed, avx._mm256_blend_pd::<0b1100>(ab, cd)))
    }
}

impl Isa for V4 {
    #[inline(always)]
    unsafe fn read_first<T: Real>(self, source: *const T, count: usize) -> Vector<Self> {
        let (f, mask) = (self.avx512f, !(u8::MAX << count));
        // SAFETY: the caller vouches for the lanes in the mask, and no others are touched.
        Vector(
            self,
            cast(unsafe {
                if size_of::<T>() == size_of::<f64>() {
                    f._mm512_maskz_loadu_pd(mask, source.cast())
                } else {
                    f._mm512_cvtps_pd(f._mm256_maskz_loadu_ps(mask, source.cast()))
                }
            }),
        )
    }

    // pulp's own counts the lanes of a bit mask from the wrong end.
    #[inline(always)]
    fn first_true(self, mask: Self::m64s) -> usize {
        mask.0.trailing_zeros() as usize
    }

    #[inline(always)]
    unsafe fn widen(self, source: *const f32) -> Vector<Self> {
        // SAFETY: the caller vouches for eight values.
        let narrow = unsafe { source.cast::<[f32; 8]>().read() };
        Vector(self, cast(self.avx512f._mm512_cvtps_pd(cast(narrow))))
    }

    #[inline(always)]
    fn sum4(self, [a, b, c, d]: [Vector<Self>; 4]) -> [f64; 4] {
        let f = self.avx512f;
        let (a, b, c, d) = (cast(a.1), cast(b.1), cast(c.1), cast(d.1));
        let ab = f._mm512_add_pd(f._mm512_unpacklo_pd(a, b), f._mm512_unpackhi_pd(a, b));
        let cd = f._mm512_add_pd(f._mm512_unpacklo_pd(c, d), f._mm512_unpackhi_pd(c, d));
        let low = f._mm512_shuffle_f64x2::<0b01_00_01_00>(ab, cd);
        let halves = f._mm512_add_pd(low, f._mm512_shuffle_f64x2::<0b11_10_11_10>(ab, cd));
        let paired = f._mm512_shuffle_f64x2::<0b11_01_10_00>(halves, halves);
        let high = f._mm512_extractf64x4_pd::<1>(paired);
        cast(self.avx._mm256_add_pd(f._mm512_castpd512_pd256(paired), high))
    }
}
