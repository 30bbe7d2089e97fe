//! The SIMD loops over records, with one column in each lane.

use nnls_core::kernel::{Correlations, Isa, Kernel, LANES, Mask, Panel, Vector};

use super::{Bound, CEILING, COORDINATES, NORM, REST, SAFE_ENERGY, Sketch, UPPER};
use crate::exchange::{Column, Shortlist};

/// Fills records from the products, and leaves zeros for columns outside [`SAFE_ENERGY`].
pub(super) struct Describe<'a> {
    pub sketch: &'a Sketch,
    pub products: &'a Correlations,
    pub records: &'a mut [f64],
}

impl Kernel for Describe<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { sketch, products, records } = self;
        let zero = isa.splat(0.0);
        for (number, record) in records.chunks_exact_mut(sketch.record).enumerate() {
            for lane in (0..LANES).step_by(S::WIDTH) {
                let column = number * LANES + lane;
                let energy = isa.load(products.energy(), column);
                let is_safe = is_safe(isa, energy);
                let norm = is_safe.select(energy.sqrt(), zero);
                let inverse = isa.splat(1.0) / norm;
                let mut rest = isa.splat(1.0 + sketch.slack);
                for k in 0..sketch.subspace.dimension() {
                    let z = is_safe.select(isa.load(products.of_atom(k), column) * inverse, zero);
                    z.store(record, COORDINATES + k * LANES + lane);
                    rest = rest.sub_product(z, z);
                }
                norm.store(record, NORM + lane);
                isa.splat(f64::INFINITY).store(record, CEILING + lane);
                rest.max(zero).sqrt().store(record, REST + lane);
            }
        }
    }
}

/// Bounds and estimates scores from the records alone.
pub(super) struct Estimate<'a> {
    pub sketch: &'a Sketch,
    pub bound: &'a Bound,
    pub start: usize,
    pub records: &'a mut [f64],
    pub guesses: &'a mut Shortlist,
}

impl Kernel for Estimate<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { sketch, bound, start, records, guesses } = self;
        let slack = isa.splat(sketch.slack);
        // Subnormal norms have lost digits that no relative slack covers.
        let tiny = isa.splat(f64::MIN_POSITIVE);
        for (number, record) in records.chunks_exact_mut(sketch.record).enumerate() {
            for lane in (0..LANES).step_by(S::WIDTH) {
                let (norm, ceiling) =
                    (isa.load(record, NORM + lane), isa.load(record, CEILING + lane));
                let (guess, high) = match bound {
                    Bound::Distance { form, has_ceilings } => {
                        let (guess, high) = estimate_distance(isa, form, &record[lane..], slack);
                        let high = tiny.add_product(high, norm);
                        let high = if *has_ceilings { high.min(ceiling) } else { high };
                        high.store(record, CEILING + lane);
                        (guess, high)
                    }
                    Bound::Product { weights, outside, leak } => {
                        let centre = coordinates_dot(isa, weights, &record[lane..]);
                        let radius =
                            slack.add_product(isa.splat(*outside), isa.load(record, REST + lane));
                        let by_ceiling = ceiling.add_product(isa.splat(*leak) + slack, norm);
                        (centre, ((centre + radius) * norm).min(by_ceiling) + tiny)
                    }
                };
                let (is_nonzero, never) = (isa.splat(0.0).lt(norm), isa.splat(f64::NAN));
                // NaN reaches no floor, which keeps zero columns and padding out of every list.
                is_nonzero.select(high, never).store(record, UPPER + lane);
                let column = start + number * LANES + lane;
                offer(isa, column, is_nonzero.select(guess * norm, never), guesses);
            }
        }
    }
}

/// Bounds scores from the products, except for columns outside [`SAFE_ENERGY`].
pub(super) struct Tighten<'a> {
    pub sketch: &'a Sketch,
    pub bound: &'a Bound,
    pub products: &'a Correlations,
    pub records: &'a mut [f64],
    pub lower: &'a mut Shortlist,
}

impl Kernel for Tighten<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { sketch, bound, products, records, lower } = self;
        let (slack, is_distance) =
            (isa.splat(sketch.slack), matches!(bound, Bound::Distance { .. }));
        for (number, record) in records.chunks_exact_mut(sketch.record).enumerate() {
            for lane in (0..LANES).step_by(S::WIDTH) {
                let column = number * LANES + lane;
                let energy = isa.load(products.energy(), column);
                let (low, high) = if is_distance {
                    let mut left = energy;
                    for k in 0..products.table().ncols() - 1 {
                        let product = isa.load(products.of_atom(k), column);
                        left = left.sub_product(product, product);
                    }
                    let low = left.sub_product(slack, energy).max(isa.splat(0.0));
                    (low.sqrt(), left.add_product(slack, energy).sqrt())
                } else {
                    let product = isa.load(products.of_atom(0), column);
                    let radius = slack * isa.load(record, NORM + lane);
                    (product - radius, product + radius)
                };
                let is_safe = is_safe(isa, energy);
                for field in [UPPER, CEILING].into_iter().take(1 + usize::from(is_distance)) {
                    is_safe
                        .select(high, isa.load(record, field + lane))
                        .store(record, field + lane);
                }
                offer(isa, column, is_safe.select(low, isa.splat(f64::NAN)), lower);
            }
        }
    }
}

#[inline(always)]
fn is_safe<S: Isa>(isa: S, energy: Vector<S>) -> Mask<S> {
    isa.splat(SAFE_ENERGY.start).le(energy) & energy.lt(isa.splat(SAFE_ENERGY.end))
}

/// Offers the `scores` of the columns from `start` on.
#[inline(always)]
fn offer<S: Isa>(isa: S, start: usize, scores: Vector<S>, list: &mut Shortlist) {
    if isa.splat(list.floor).lt(scores).any() {
        let mut lanes = [0.0; LANES];
        scores.store(&mut lanes, 0);
        for (index, &score) in (start..).zip(&lanes[..S::WIDTH]) {
            list.offer(Column { index, score, ..Column::default() });
        }
    }
}

/// An estimate of `|P x| / |x|`, and an upper bound.
///
/// With `y = P Q z`, its square is `|y|² + 2 yᵀe + |P e|²`. Only the part of `y` outside `Q` meets
/// `e`, and the part inside has the coordinates `Qᵀ P Q z`.
#[inline(always)]
fn estimate_distance<S: Isa>(
    isa: S,
    form: &Panel,
    record: &[f64],
    slack: Vector<S>,
) -> (Vector<S>, Vector<S>) {
    let zero = isa.splat(0.0);
    let (mut whole, mut inside) = (zero, zero);
    for k in 0..form.ncols() {
        let coordinate = coordinates_dot(isa, &form.col(k)[..form.nrows()], record);
        whole = whole.add_product(coordinate, isa.load(record, COORDINATES + k * LANES));
        inside = inside.add_product(coordinate, coordinate);
    }
    let rest = isa.load(record, REST);
    let radius = slack.add_product((whole - inside + slack).max(zero).sqrt(), rest + rest);
    let square = whole.max(zero).add_product(rest, rest);
    (square.sqrt(), (square + radius).sqrt())
}

#[inline(always)]
fn coordinates_dot<S: Isa>(isa: S, weights: &[f64], record: &[f64]) -> Vector<S> {
    let mut sum = isa.splat(0.0);
    for (k, &weight) in weights.iter().enumerate() {
        sum = sum.add_product(isa.splat(weight), isa.load(record, COORDINATES + k * LANES));
    }
    sum
}
