//! Where a view has missing entries, and what is left without them.

use nnls_core::Columns;

use super::View;
use super::subset::ranges;

impl View {
    /// The number of missing entries in each sample.
    pub fn missing_per_sample(&self) -> Vec<usize> {
        let mut missing = vec![0; self.shape().1];
        self.for_each_gap(|_, sample| missing[sample] += 1);
        missing
    }

    /// The samples in which nothing is missing.
    #[must_use]
    pub fn complete_samples(&self) -> Self {
        if !self.decoder.may_show_gaps() {
            return self.clone();
        }
        let missing = self.missing_per_sample();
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
        let (features, samples) = self.shape();
        if !self.decoder.may_show_gaps() {
            return ((0..features).collect(), 0);
        }
        let (mut by_feature, mut by_sample) = (vec![0_usize; features], vec![0; samples]);
        let mut is_lacked = vec![false; features];
        self.for_each_gap(|feature, sample| {
            by_feature[feature] += 1;
            by_sample[sample] += 1;
            is_lacked[feature] |= needed.binary_search(&sample).is_ok();
        });
        let empty = by_sample.iter().filter(|&&missing| missing == features).count();
        let (kept, gone): (Vec<_>, Vec<_>) = (0..features)
            .partition(|&at| !is_lacked[at] && 2 * (by_feature[at] - empty) <= samples - empty);
        (kept, gone.iter().map(|&at| by_feature[at]).sum())
    }

    fn for_each_gap(&self, mut visit: impl FnMut(usize, usize)) {
        let mut check = |feature, sample, value: f64| {
            if value.is_nan() {
                visit(feature, sample);
            }
        };
        match self.direct() {
            _ if !self.decoder.may_show_gaps() => {}
            Some(data) => data.for_each_stored(check),
            None => self.for_each_sample(|sample, values| {
                values
                    .iter()
                    .enumerate()
                    .for_each(|(feature, &value)| check(feature, sample, value));
            }),
        }
    }
}
