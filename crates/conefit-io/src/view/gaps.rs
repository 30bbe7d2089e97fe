//! Where a view has missing entries, and what is left without them.

use std::sync::Arc;

use nnls_core::Columns;
use nnls_core::kernel::vectorized;
use nnls_core::pass::Tiling;

use super::View;
use super::subset::ranges;
use super::tile::line;

/// The missing entries of each feature and of each sample. Both are empty if there is none.
#[derive(Debug, Default)]
pub(super) struct Gaps {
    by_feature: Vec<usize>,
    by_sample: Vec<usize>,
}

impl View {
    /// The number of missing entries in each sample.
    pub fn missing_per_sample(&self) -> Vec<usize> {
        let mut missing = self.gaps().by_sample.clone();
        missing.resize(self.shape().1, 0);
        missing
    }

    /// The samples in which nothing is missing.
    #[must_use]
    pub fn complete_samples(&self) -> Self {
        let missing = &self.gaps().by_sample;
        if missing.is_empty() {
            return self.clone();
        }
        let complete: Vec<_> = (0..missing.len()).filter(|&at| missing[at] == 0).collect();
        self.clone().keep_samples(&complete)
    }

    /// Leaves out the features that more than half of the samples lack, and also returns how many
    /// missing entries went with them. Samples that lack everything do not count.
    #[must_use]
    pub fn without_scarce_features(mut self) -> (Self, usize) {
        let (kept, missing) = self.common_features(&[]);
        if kept.len() < self.shape().0 {
            let is_gone = |at: &usize| kept.binary_search(at).is_err();
            let gone: Vec<_> =
                (0..self.shape().0).filter(is_gone).map(|at| self.features.get(at)).collect();
            self.notes
                .push(format!("bands left out, as most samples lack them: {}", ranges(&gone)));
        }
        (self.keep_features(&kept), missing)
    }

    /// The positions of the features that at least half of the samples have, and all of those at
    /// the ascending positions `needed`; and the missing entries in the other features.
    pub(crate) fn common_features(&self, needed: &[usize]) -> (Vec<usize>, usize) {
        let ((features, samples), Gaps { by_feature, by_sample }) = (self.shape(), self.gaps());
        if by_sample.is_empty() {
            return ((0..features).collect(), 0);
        }
        let (mut is_lacked, mut values) = (vec![false; features], vec![0.0; features]);
        for &sample in needed.iter().filter(|&&sample| by_sample[sample] > 0) {
            self.tile(sample..sample + 1, &mut Vec::new()).copy_column(0, &mut values);
            is_lacked.iter_mut().zip(&values).for_each(|(is, value)| *is |= value.is_nan());
        }
        let empty = by_sample.iter().filter(|&&missing| missing == features).count();
        let (kept, gone): (Vec<_>, Vec<_>) = (0..features)
            .partition(|&at| !is_lacked[at] && 2 * (by_feature[at] - empty) <= samples - empty);
        (kept, gone.iter().map(|&at| by_feature[at]).sum())
    }

    fn gaps(&self) -> &Gaps {
        self.gaps.get_or_init(|| {
            let (mut gaps, shape) = (Gaps::default(), self.shape());
            let mut count = |feature: usize, sample: usize, value: f64| {
                if value.is_nan() {
                    if gaps.by_sample.is_empty() {
                        gaps = Gaps { by_feature: vec![0; shape.0], by_sample: vec![0; shape.1] };
                    }
                    gaps.by_feature[feature] += 1;
                    gaps.by_sample[sample] += 1;
                }
            };
            match self.direct() {
                _ if !self.decoder.may_show_gaps() || shape.0 == 0 => {}
                Some(data) => data.for_each_stored(count),
                None => self.for_each_line_with_gaps(&mut count),
            }
            Arc::new(gaps)
        })
    }

    /// Visits the feature, the sample and the value of entries that include all missing ones.
    fn for_each_line_with_gaps(&self, mut visit: impl FnMut(usize, usize, f64)) {
        let (shape, mut scratch) = (self.shape(), (Vec::new(), Vec::new()));
        for columns in Tiling::new(shape, shape.0).tiles(0..shape.1) {
            let tile = self.tile(columns.clone(), &mut scratch.0).to_f64(&mut scratch.1);
            let is_by_sample = tile.row_stride() == 1;
            let lines = if is_by_sample { tile } else { tile.transpose() };
            let has_nan = |values: &[f64]| {
                vectorized(
                    #[inline(always)]
                    || values.iter().fold(false, |any, value| any | value.is_nan()),
                )
            };
            for at in (0..lines.ncols()).filter(|&at| has_nan(line(lines, at))) {
                for (place, &value) in line(lines, at).iter().enumerate() {
                    let (feature, sample) = if is_by_sample { (place, at) } else { (at, place) };
                    visit(feature, columns.start + sample, value);
                }
            }
        }
    }
}
