//! A few numbers per column that bound its scores, so that most columns are read only once.
//!
//! Write a column as `|x| (Q z + e)`, where the orthonormal `Q` roughly spans the data and `e ⟂ Q`.
//! The sketch keeps `|x|`, `z` and `|e|`. It decides only which columns are read again, so a poor
//! `Q` costs time and cannot change an answer.

use std::ops::Range;

use nnls_core::kernel::{Correlations, Isa, Kernel, LANES, Panel, Vector, dispatch};
use nnls_core::{Columns, Input};

use crate::Error;
use crate::exchange::{Column, Shortlist};
use crate::projector::{Projector, normalize_scale};

/// With more directions than this, a bound would cost nearly as much as reading the column.
pub(crate) const MOST_DIRECTIONS: usize = 12;
/// Squared norms in this range have lost nothing to overflow or underflow.
const SAFE_ENERGY: Range<f64> = 1e-200..1e200;
/// Leaves room for the bounds, and for the norm of a median, below the largest `f64`.
const LARGEST_NORM: f64 = 1e305;
/// A direction with less of the sample's energy than this is rounding.
const FAINTEST: f64 = 1e-20;

// A record describes `LANES` columns, and has one run of `LANES` values for each of these.
/// `|x|`; zero past the last column.
pub(crate) const NORM: usize = 0;
/// An upper bound on the distance to the latest subspace. As that grows, distances only fall.
pub(crate) const CEILING: usize = LANES;
/// An upper bound on the score for the current request.
pub(crate) const UPPER: usize = 2 * LANES;
/// An upper bound on `|e|`.
const REST: usize = 3 * LANES;
/// `z`, one run per direction.
pub(crate) const COORDINATES: usize = 4 * LANES;

/// The subspace `Q` in which one block's columns are described.
#[derive(Debug)]
pub(crate) struct Sketch {
    subspace: Projector,
    /// The number of values in a record.
    record: usize,
    /// Covers the rounding of any inner product of unit vectors, here or in an exact score.
    pub slack: f64,
}

/// A score as seen from the sketch.
pub(crate) enum Bound {
    /// `|P x|`, through `Qᵀ P Q`. Ceilings are used only if they belong to a part of the subspace.
    Distance { form: Panel, has_ceilings: bool },
    /// `dᵀx`, through `Qᵀd` and the norms of `d` outside `Q` and inside the ceilings' subspace.
    Product { weights: Vec<f64>, outside: f64, leak: f64 },
}

/// Reused from tile to tile.
#[derive(Default)]
pub(crate) struct Workspace {
    scratch: Vec<f64>,
    products: Correlations,
    column: Vec<f64>,
    weights: Vec<f64>,
}

impl Sketch {
    /// Fits `Q` to a `sample`: SPA's picks, freed of most of their noise by one power iteration.
    pub fn fit(rows: usize, sample: &[Column], record: usize) -> Self {
        let mut picks = Projector::new(rows);
        picks.absorb_farthest(sample, (record - COORDINATES) / LANES, FAINTEST);
        let sample = picks.gather(sample);
        let mut products = Correlations::default();
        products.compute(picks.basis(), sample.as_tile());
        let mut subspace = Projector::new(rows);
        for k in 0..picks.dimension() {
            let mut image = vec![0.0; rows];
            for (j, weight) in products.of_atom(k)[..sample.ncols()].iter().enumerate() {
                image.iter_mut().zip(sample.col(j)).for_each(|(sum, x)| *sum += weight * x);
            }
            if !subspace.absorb(&image, 0.0) {
                subspace.absorb(&picks.basis().col(k)[..rows], 0.0);
            }
        }
        Self { subspace, record, slack: 16.0 * (rows + 64) as f64 * f64::EPSILON }
    }

    /// Fills the `records` of some `columns`, in a block that starts at column `first`.
    pub fn describe(
        &self,
        (data, first): (&dyn Columns, usize),
        columns: Range<usize>,
        records: &mut [f64],
        Workspace { scratch, products, column, weights }: &mut Workspace,
    ) -> Result<(), Error> {
        let tile = data.tile(columns.clone(), scratch);
        products.compute(self.subspace.basis(), tile);
        dispatch(Describe { sketch: self, products, records });
        column.resize(self.subspace.basis().stride(), 0.0);
        for (j, energy) in products.energy()[..columns.len()].iter().enumerate() {
            if SAFE_ENERGY.contains(energy) {
                continue;
            }
            tile.copy_column(j, column);
            if *energy == 0.0 && column.iter().all(|&value| value == 0.0) {
                continue;
            }
            if !column.iter().all(|value| value.is_finite()) {
                tile.check_finite(Input::Data, first + columns.start)?;
            }
            let scale = normalize_scale(column);
            let norm = self.subspace.correlate(column, weights).sqrt();
            if norm / scale > LARGEST_NORM {
                return Err(Error::TooLarge { col: first + columns.start + j });
            }
            let record = &mut records[j / LANES * self.record + j % LANES..];
            let mut rest = 1.0 + self.slack;
            for (k, weight) in weights.iter().enumerate() {
                record[COORDINATES + k * LANES] = weight / norm;
                rest -= (weight / norm).powi(2);
            }
            (record[NORM], record[REST]) = (norm / scale, rest.max(0.0).sqrt());
        }
        Ok(())
    }

    /// The bound on distances to the subspace that `projector` removes.
    pub fn distance(&self, projector: &Projector, has_ceilings: bool) -> Bound {
        let count = self.subspace.dimension();
        let (mut form, mut weights) = (Panel::zeros(count, count), Vec::new());
        for k in 0..count {
            let mut image = self.subspace.basis().col(k).to_vec();
            projector.apply(&mut image, &mut weights);
            self.subspace.correlate(&mut image, &mut weights);
            form.col_mut(k)[..count].copy_from_slice(&weights);
        }
        Bound::Distance { form, has_ceilings }
    }

    /// The bound on products with a unit `direction`, where the ceilings belong to `latest`.
    pub fn product(&self, direction: &[f64], latest: Option<&Projector>) -> Bound {
        let mut weights = Vec::new();
        let leak = latest.map_or(1.0, |latest| {
            latest.correlate(&mut latest.pad(direction), &mut weights);
            weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt()
        });
        let outside = self.subspace.apply(&mut self.subspace.pad(direction), &mut weights).1.sqrt();
        Bound::Product { weights, outside, leak }
    }

    /// Writes upper bounds into the `records`, and offers lower bounds to `lower`.
    pub fn bound(&self, bound: &Bound, records: &mut [f64], lower: &mut Shortlist) {
        dispatch(Bracket { sketch: self, bound, records, lower });
    }
}

/// Fills records from the products, and leaves zeros for columns outside [`SAFE_ENERGY`].
struct Describe<'a> {
    sketch: &'a Sketch,
    products: &'a Correlations,
    records: &'a mut [f64],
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
                let is_safe =
                    isa.splat(SAFE_ENERGY.start).le(energy) & energy.lt(isa.splat(SAFE_ENERGY.end));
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

struct Bracket<'a> {
    sketch: &'a Sketch,
    bound: &'a Bound,
    records: &'a mut [f64],
    lower: &'a mut Shortlist,
}

impl Kernel for Bracket<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { sketch, bound, records, lower } = self;
        let slack = isa.splat(sketch.slack);
        // Subnormal norms have lost digits that no relative slack covers.
        let tiny = isa.splat(f64::MIN_POSITIVE);
        for record in records.chunks_exact_mut(sketch.record) {
            for lane in (0..LANES).step_by(S::WIDTH) {
                let (norm, ceiling) =
                    (isa.load(record, NORM + lane), isa.load(record, CEILING + lane));
                let (low, high) = match bound {
                    Bound::Distance { form, has_ceilings } => {
                        let (low, high) = distance_range(isa, form, &record[lane..], slack);
                        let high = tiny.add_product(high, norm);
                        let high = if *has_ceilings { high.min(ceiling) } else { high };
                        high.store(record, CEILING + lane);
                        (low, high)
                    }
                    Bound::Product { weights, outside, leak } => {
                        let centre = coordinates_dot(isa, weights, &record[lane..]);
                        let radius =
                            slack.add_product(isa.splat(*outside), isa.load(record, REST + lane));
                        let by_ceiling = ceiling.add_product(isa.splat(*leak) + slack, norm);
                        (centre - radius, ((centre + radius) * norm).min(by_ceiling) + tiny)
                    }
                };
                let (is_nonzero, never) = (isa.splat(0.0).lt(norm), isa.splat(f64::NAN));
                // NaN reaches no floor, which keeps zero columns and padding out of every list.
                is_nonzero.select(high, never).store(record, UPPER + lane);
                let low = is_nonzero.select(low * norm - tiny, never);
                if isa.splat(lower.floor).lt(low).any() {
                    let mut scores = [0.0; LANES];
                    low.store(&mut scores, 0);
                    for &score in &scores[..S::WIDTH] {
                        lower.offer(Column { score, ..Column::default() });
                    }
                }
            }
        }
    }
}

/// Brackets `|P x| / |x|`.
///
/// With `y = P Q z`, its square is `|y|² + 2 yᵀe + |P e|²`. Only the part of `y` outside `Q` meets
/// `e`, and the part inside has the coordinates `Qᵀ P Q z`.
#[inline(always)]
fn distance_range<S: Isa>(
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
    ((whole - radius).max(zero).sqrt(), (whole + radius).add_product(rest, rest).sqrt())
}

#[inline(always)]
fn coordinates_dot<S: Isa>(isa: S, weights: &[f64], record: &[f64]) -> Vector<S> {
    let mut sum = isa.splat(0.0);
    for (k, &weight) in weights.iter().enumerate() {
        sum = sum.add_product(isa.splat(weight), isa.load(record, COORDINATES + k * LANES));
    }
    sum
}
