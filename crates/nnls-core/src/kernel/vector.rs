//! Operations along single vectors. Every slice has a [`padded`](super::padded) length.

use super::{Isa, Panel, Vector};
use crate::Real;

/// The inner product of `a` and the start of `b`.
#[inline(always)]
pub fn dot<S: Isa>(isa: S, a: &[f64], b: &[f64]) -> f64 {
    let mut sum = isa.splat(0.0);
    let b = &b[..a.len()];
    for step in 0..a.len() / S::WIDTH {
        sum = sum.add_product(isa.load(a, step * S::WIDTH), isa.load(b, step * S::WIDTH));
    }
    sum.sum()
}

/// Sets `out[i]` to the inner product of `v` and the vector that starts at `vectors[i * stride]`.
#[inline(always)]
pub fn dots<S: Isa>(isa: S, vectors: &[f64], stride: usize, v: &[f64], out: &mut [f64]) {
    dots_at(isa, vectors, |i| i * stride, v, out);
}

/// As [`dots`], for vectors that start at `start(i)`.
#[inline(always)]
pub fn dots_at<S: Isa, T: Real>(
    isa: S,
    vectors: &[T],
    start: impl Fn(usize) -> usize,
    v: &[f64],
    out: &mut [f64],
) {
    let Some(last) = out.len().checked_sub(1) else { return };
    assert!(v.len() <= vectors.len() && v.len().is_multiple_of(S::WIDTH));
    for (block, out) in out.chunks_mut(4).enumerate() {
        let mut starts = [0; 4];
        for k in 0..4 {
            starts[k] = start((4 * block + k).min(last));
            assert!(starts[k] <= vectors.len() - v.len());
        }
        let mut sums = [isa.splat(0.0); 4];
        for (step, v) in v.chunks_exact(S::WIDTH).enumerate() {
            for k in 0..4 {
                // SAFETY: the assertions cover `v.len()` values from every start.
                let a = unsafe { isa.read(vectors.as_ptr().add(starts[k] + step * S::WIDTH)) };
                sums[k] = sums[k].add_product(a, isa.load(v, 0));
            }
        }
        let sums = isa.sum4(sums);
        if let Some(out) = out.first_chunk_mut() {
            *out = sums;
        } else {
            for k in 0..3 {
                if let Some(out) = out.get_mut(k) {
                    *out = sums[k];
                }
            }
        }
    }
}

/// Adds `weight * vector` to `out` for every term. Vectors may be longer than `out`.
#[inline(always)]
pub fn combine<'a, S: Isa, T: Real>(
    isa: S,
    mut terms: impl Iterator<Item = (f64, &'a [T])>,
    out: &mut [f64],
) {
    while let Some(a) = terms.next() {
        let Some(b) = terms.next() else { return add_terms(isa, [a], out) };
        let Some(c) = terms.next() else { return add_terms(isa, [a, b], out) };
        let Some(d) = terms.next() else { return add_terms(isa, [a, b, c], out) };
        add_terms(isa, [a, b, c, d], out);
    }
}

#[inline(always)]
fn add_terms<S: Isa, T: Real, const N: usize>(isa: S, terms: [(f64, &[T]); N], out: &mut [f64]) {
    let mut weights: [Vector<S>; N] = [isa.splat(0.0); N];
    for k in 0..N {
        assert!(terms[k].1.len() >= out.len());
        weights[k] = isa.splat(terms[k].0);
    }
    for (step, out) in out.chunks_exact_mut(S::WIDTH).enumerate() {
        let mut sum = isa.load(out, 0);
        for k in 0..N {
            // SAFETY: every vector is at least as long as `out`.
            let value = unsafe { isa.read(terms[k].1.as_ptr().add(step * S::WIDTH)) };
            sum = sum.add_product(weights[k], value);
        }
        sum.store(out, 0);
    }
}

/// Multiplies `values` by `factor`.
#[inline(always)]
pub fn scale<S: Isa>(isa: S, values: &mut [f64], factor: f64) {
    for values in values.chunks_exact_mut(S::WIDTH) {
        (isa.load(values, 0) * isa.splat(factor)).store(values, 0);
    }
}

/// Replaces `a` by `cos a + sin b`, and `b` by `cos b - sin a`, over the length of the shorter.
#[inline(always)]
pub fn rotate<S: Isa>(isa: S, a: &mut [f64], b: &mut [f64], cos: f64, sin: f64) {
    let (cos, sin) = (isa.splat(cos), isa.splat(sin));
    for step in 0..a.len().min(b.len()) / S::WIDTH {
        let (a, b) = (&mut a[step * S::WIDTH..], &mut b[step * S::WIDTH..]);
        let (first, second) = (isa.load(a, 0), isa.load(b, 0));
        (cos * first).add_product(sin, second).store(a, 0);
        (cos * second).sub_product(sin, first).store(b, 0);
    }
}

/// The sum of the magnitudes.
#[inline(always)]
pub fn sum_abs<S: Isa>(isa: S, values: &[f64]) -> f64 {
    let mut sum = isa.splat(0.0);
    for values in values.chunks_exact(S::WIDTH) {
        sum = sum + isa.load(values, 0).abs();
    }
    sum.sum()
}

/// The largest magnitude, or NaN if an entry is not finite.
#[inline(always)]
pub fn max_abs<S: Isa>(isa: S, values: &[f64]) -> f64 {
    let zero = isa.splat(0.0);
    let (mut largest, mut poison) = (zero, zero);
    for values in values.chunks_exact(S::WIDTH) {
        let value = isa.load(values, 0);
        largest = largest.max(value.abs());
        poison = poison.add_product(value, zero);
    }
    largest.largest() + poison.sum()
}

/// Removes from `v` its projection on the first `coordinates.len()` vectors of `basis`, which are
/// orthonormal and as long as `v`, and writes its coordinates along them.
///
/// A second pass of Gram-Schmidt makes the remainder orthogonal to rounding, however small it is.
#[inline(always)]
pub fn project_off<S: Isa>(
    isa: S,
    basis: &[f64],
    v: &mut [f64],
    coordinates: &mut [f64],
    scratch: &mut [f64],
) {
    let (length, share) = (v.len(), &mut scratch[..coordinates.len()]);
    coordinates.fill(0.0);
    for _ in 0..2 {
        dots(isa, basis, length, v, share);
        combine(isa, share.iter().map(|share| -share).zip(basis.chunks_exact(length)), v);
        coordinates.iter_mut().zip(&*share).for_each(|(coordinate, share)| *coordinate += share);
    }
}

/// Solves `R z = values` in place, for the leading block of the upper triangular `R`.
#[inline(always)]
pub fn back_substitute(r: &Panel, values: &mut [f64]) {
    for k in (0..values.len()).rev() {
        let (column, (above, rest)) = (r.col(k), values.split_at_mut(k));
        let value = rest[0] / column[k];
        rest[0] = value;
        above.iter_mut().zip(column).for_each(|(above, r)| *above -= value * r);
    }
}
