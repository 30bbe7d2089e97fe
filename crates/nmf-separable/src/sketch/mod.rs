//! A few numbers per column that bound its scores, so that most columns are read only once.
//!
//! Write a column as `|x| (Q z + e)`, where the orthonormal `Q` roughly spans the data and `e ⟂ Q`.
//! The sketch keeps `|x|`, `z` and `|e|`. It decides only which columns are read again, so a poor
//! `Q` costs time and cannot change an answer.

mod kernels;

use std::ops::Range;

use nnls_core::kernel::{Correlations, LANES, Panel, dispatch};
use nnls_core::{Columns, Input};

use self::kernels::{Describe, Estimate, Tighten};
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
        Self::new(subspace, record)
    }

    pub fn new(subspace: Projector, record: usize) -> Self {
        Self { slack: 16.0 * (subspace.rows() + 64) as f64 * f64::EPSILON, subspace, record }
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

    /// Writes upper bounds into the `records` from column `start` on, and offers estimated scores.
    pub fn bound(&self, bound: &Bound, start: usize, records: &mut [f64], guesses: &mut Shortlist) {
        dispatch(Estimate { sketch: self, bound, start, records, guesses });
    }

    /// Tightens those bounds to within rounding by reading the data, and offers `lower` bounds.
    pub fn tighten(
        &self,
        (data, columns): (&dyn Columns, Range<usize>),
        (bound, subspace): (&Bound, &Projector),
        records: &mut [f64],
        lower: &mut Shortlist,
        Workspace { scratch, products, .. }: &mut Workspace,
    ) {
        products.compute(subspace.basis(), data.tile(columns, scratch));
        dispatch(Tighten { sketch: self, bound, products, records, lower });
    }
}
