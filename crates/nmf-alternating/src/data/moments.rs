//! The weighted sums over the other factor that the update of each line needs.

use std::sync::Arc;

use faer::Mat;
use nnls_core::{Status, Watch};
use serde::{Deserialize, Serialize};

use super::{Data, Product, Side};
use crate::Loss;
use crate::factor::{Factor, Pool, RUN, Summed, add};
use crate::kernel::{Float, LANES, pair, vectorized};

/// For each line a Gram matrix, or under the KL loss a sum per component.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "T: Float")]
pub(crate) enum Moments<T> {
    /// The same for all lines: a symmetric matrix, or one column.
    Shared(#[serde(with = "nnls_core::wire")] Mat<f64>),
    /// A run per [`pair`] or component: `base`, times each line's `scale`, plus `each`.
    Lanes { base: Vec<T>, scale: Option<Arc<Factor<T>>>, each: Option<Arc<Factor<T>>> },
}

impl<T: Float> Moments<T> {
    /// The moments of one panel as runs. Shared ones must be a column.
    pub fn of_panel<'a>(&'a self, panel: usize, scratch: &'a mut Vec<T>) -> &'a [T] {
        scratch.clear();
        match self {
            Self::Shared(sums) => {
                scratch.extend(sums.col(0).iter().flat_map(|&sum| [T::from_f64(sum); LANES]))
            }
            Self::Lanes { base, scale: None, each: None } => return base,
            Self::Lanes { base, each: Some(each), .. } if base.is_empty() => {
                return each.panel(panel);
            }
            Self::Lanes { base, scale, each } => {
                scratch.extend_from_slice(base);
                for (run, scale) in scratch.chunks_mut(LANES).zip(scale.iter().cycle()) {
                    run.iter_mut()
                        .zip(scale.panel(panel))
                        .for_each(|(sum, &scale)| *sum = *sum * scale);
                }
                each.iter().for_each(|each| add(scratch, each.panel(panel)));
            }
        }
        scratch
    }

    /// Adds the moments of the same rows over another block of columns.
    pub fn merge(self, other: Self, (rows, loss): (usize, Loss)) -> Self {
        if let (Self::Shared(a), Self::Shared(b)) = (&self, &other) {
            return Self::Shared(a + b);
        }
        let [mut sum, term] = [self, other].map(|moments| moments.spelled_out(rows, loss));
        sum.add(&term);
        Self::Lanes { base: Vec::new(), scale: None, each: Some(Arc::new(sum)) }
    }

    fn spelled_out(self, lines: usize, loss: Loss) -> Factor<T> {
        let moments = match self {
            Self::Shared(gram) if loss == Loss::Frobenius => {
                let pairs = (0..gram.ncols()).flat_map(|k| (0..=k).map(move |l| (k, l)));
                let base = pairs.flat_map(|at| [T::from_f64(gram[at]); LANES]).collect();
                Self::Lanes { base, scale: None, each: None }
            }
            moments => moments,
        };
        let scratch = &mut Vec::new();
        let size = moments.of_panel(0, scratch).len();
        let mut all = Factor::zeros(lines, size / LANES);
        for (panel, out) in all.values.chunks_mut(size).enumerate() {
            out.copy_from_slice(moments.of_panel(panel, scratch));
        }
        all
    }
}

impl<T: Float> Data<'_, T> {
    pub(super) fn moments(
        &self,
        side: Side,
        other: &Summed<T>,
        pool: &mut Pool<T>,
        watch: &Watch<'_>,
    ) -> Result<Moments<T>, Status> {
        if !self.source.is_weighted() {
            return Ok(Moments::Shared(other.totals.moments()));
        }
        let (other, rank) = (&*other.factor, other.factor.width);
        let width = if self.loss == Loss::Kl { rank } else { pair(rank, 0) };
        let mut each = None;
        if let Some(weights) = &self.weights {
            let mut terms = pool.take(other.lines, width);
            for (panel, out) in terms.values.chunks_mut(width * LANES).enumerate() {
                self.terms(other.panel(panel), out);
            }
            let other = &*pool.share(terms);
            each = Some(self.multiply(weights, Product { side, other, own: None }, pool, watch)?.0);
        }
        if !self.has_base() {
            return Ok(Moments::Lanes { base: Vec::new(), scale: None, each });
        }
        let rows = self.source.row_weights.as_ref();
        let rows = rows
            .map(|weights| Arc::new(Factor::new(faer::ColRef::from_slice(weights).as_mat(), 1.0)));
        let (inner, scale) = if side == Side::H { (rows, None) } else { (None, rows) };
        Ok(Moments::Lanes { base: self.base(other, width, inner.as_deref()), scale, each })
    }

    /// For each lane, the sums over the lines of `other` that its part of the data has.
    fn base(&self, other: &Factor<T>, width: usize, weights: Option<&Factor<T>>) -> Vec<T> {
        let (mut totals, mut terms) = (vec![0.0; width * LANES], vec![T::ZERO; width * LANES]);
        for first in (0..other.panels()).step_by(RUN) {
            let mut sums = vec![T::ZERO; width * LANES];
            for panel in first..other.panels().min(first + RUN) {
                self.terms(other.panel(panel), &mut terms);
                let ones = [T::from_f64(1.0); LANES];
                let weights = weights.map_or(&ones[..], |it| it.panel(panel));
                let weights = weights.first_chunk::<LANES>().expect("a panel has a run");
                vectorized(
                    #[inline(always)]
                    || {
                        for (sums, terms) in sums
                            .as_chunks_mut::<LANES>()
                            .0
                            .iter_mut()
                            .zip(terms.as_chunks::<LANES>().0)
                        {
                            (0..LANES).for_each(|lane| sums[lane] += weights[lane] * terms[lane]);
                        }
                    },
                );
            }
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum.to_f64());
        }
        let of_run = |totals: &[f64]| {
            let of_lane = |own| {
                (0..LANES)
                    .filter(|&lane| self.source.part.has(own, lane))
                    .map(|lane| totals[lane])
                    .sum()
            };
            let period: [f64; crate::source::PERIOD] = std::array::from_fn(of_lane);
            (0..LANES).map(move |lane| T::from_f64(period[lane % period.len()]))
        };
        totals.chunks(LANES).flat_map(of_run).collect()
    }

    /// What is summed of one panel: the products of its pairs, or under the KL loss itself.
    fn terms(&self, panel: &[T], out: &mut [T]) {
        if self.loss == Loss::Kl {
            return out.copy_from_slice(panel);
        }
        let (runs, out) = (panel.as_chunks::<LANES>().0, out.as_chunks_mut::<LANES>().0);
        vectorized(
            #[inline(always)]
            || {
                for (k, a) in runs.iter().enumerate() {
                    for (b, out) in runs[..=k].iter().zip(&mut out[pair(k, 0)..]) {
                        (0..LANES).for_each(|lane| out[lane] = a[lane] * b[lane]);
                    }
                }
            },
        );
    }
}
