//! How well other starts reproduce each component of the best.

use faer::Mat;
use nnls_core::matching::assign;

use crate::start::Pair;

/// For each component of `best`, its mean correlation with its partners in the `others`.
///
/// Partners are matched one to one by the correlation of their columns of `W`, counted as zero
/// where it is negative.
pub(crate) fn stability(best: &Pair, others: &[&Pair]) -> Vec<f64> {
    let (mine, mut sums) = (standardised(&best.w), vec![0.0; best.w.ncols()]);
    for other in others {
        let correlations = mine.transpose() * standardised(&other.w);
        for (k, partner) in assign((-&correlations).as_ref()).unwrap_or_default() {
            sums[k] += correlations[(k, partner)].clamp(0.0, 1.0) / others.len() as f64;
        }
    }
    sums
}

/// Each column less its mean and at unit norm. A constant one keeps its mean.
fn standardised(w: &Mat<f64>) -> Mat<f64> {
    let mut w = w.clone();
    for mut column in w.col_iter_mut() {
        let largest = column.norm_max().max(f64::MIN_POSITIVE);
        column.as_mut().iter_mut().for_each(|value| *value /= largest);
        let mean = column.sum() / column.nrows() as f64;
        if column.as_ref().iter().any(|value| (value - mean).abs() > 1e-6) {
            column.as_mut().iter_mut().for_each(|value| *value -= mean);
        }
        column /= column.norm_l2().max(f64::MIN_POSITIVE);
    }
    w
}
