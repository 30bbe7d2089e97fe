//! The values that `diagnostics.*` holds for each sample.

use std::mem::take;

use conefit::faer::ColRef;
use conefit::io::{Dataset, View};
use conefit::nnls::{Fit, Settings, Sum};
use conefit::sparse::Front;
use conefit::{Columns, Real, Status};

pub(crate) const NAMES: [&str; 7] =
    ["residual", "cosine", "nonzeros", "status", "gap", "missing", "nodes"];

/// Describes each sample's fit, and takes what it needs out of `fit`, but not the coefficients.
/// Without the components there are no `cosines`.
pub(crate) fn describe<T: Real>(
    data: &View,
    cosines: Option<Vec<f64>>,
    fit: &mut Fit<T>,
    (settings, is_weighted): (&Settings, bool),
) -> Dataset {
    /// Stands for the nonzeros of a sample with nothing to fit.
    const EMPTY: u32 = u32::MAX;
    let ((features, samples), summary) = (data.shape(), fit.summary);
    // Counting takes another read of the data, which whole samples without data do not need.
    let is_whole =
        summary.missing == 0 || summary.missing == summary.empty_columns * features && !is_weighted;
    let missing = (!is_whole).then(|| data.missing_per_sample());
    let count = |x: &[T]| {
        if x[0].to_f64().is_nan() {
            EMPTY
        } else {
            x.iter().map(|x| u32::from(x.to_f64() != 0.0)).sum()
        }
    };
    let nonzeros = Vec::from_iter(fit.coefficients.chunks(fit.x().nrows()).map(count));
    let gaps = (summary.status > Status::Converged)
        .then(|| Vec::from_iter((0..samples).map(|at| sample_gap(fit, at, settings).1)));
    let (residuals, statuses, nodes) =
        (take(&mut fit.residual_norm), take(&mut fit.column_status), take(&mut fit.nodes));
    data.computed_per_sample(NAMES, move |sample| {
        let is_empty = nonzeros[sample] == EMPTY;
        let whole = if is_empty && summary.missing > 0 { features } else { 0 };
        let missing = missing.as_ref().map_or(whole, |missing| missing[sample]) as f64;
        if is_empty {
            return [f64::NAN, f64::NAN, f64::NAN, f64::NAN, f64::NAN, missing, f64::NAN];
        }
        let cosine = cosines.as_ref().map_or(f64::NAN, |cosines| cosines[sample]);
        let gap = gaps.as_ref().map_or(0.0, |gaps| gaps[sample]);
        let nodes = nodes.get(sample).map_or(0.0, |&nodes| nodes as f64);
        [
            residuals[sample],
            cosine,
            nonzeros[sample].into(),
            f64::from(statuses[sample] as u8),
            gap,
            missing,
            nodes,
        ]
    })
}

/// The greatest gap of any sample and level, and the greatest as a share of what it is a gap in.
pub(crate) fn worst_gaps<T: Real>(
    fit: &Fit<T>,
    front: Option<&Front<T>>,
    settings: &Settings,
) -> (f64, f64) {
    let open = if fit.summary.status > Status::Converged { fit.residual_norm.len() } else { 0 };
    let samples = (0..open).map(|sample| sample_gap(fit, sample, settings));
    let levels = front
        .into_iter()
        .flat_map(|front| (0..front.residual_norm.len()).map(move |at| front_gap(front, at)));
    let open = samples.chain(levels).filter(|&(_, gap)| gap > 0.0);
    open.fold((0.0, 0.0), |worst, (value, gap)| (gap.max(worst.0), (gap / value).max(worst.1)))
}

/// The residual at a place in the front, and its gap.
pub(crate) fn front_gap<T: Real>(front: &Front<T>, at: usize) -> (f64, f64) {
    let (residual, sample) = (front.residual_norm[at], at / (front.max_k() + 1));
    let is_proved = front.column_status[sample] == Status::Optimal;
    (residual, if is_proved { 0.0 } else { (residual - front.lower_bound[at]).max(0.0) })
}

/// Whether nothing of the sample was left to fit.
pub(crate) fn is_empty<T: Real>(fit: &Fit<T>, sample: usize) -> bool {
    fit.x()[(0, sample)].to_f64().is_nan()
}

/// What was minimised, and its gap. Only a sparse solver has a better lower bound than zero.
pub(crate) fn sample_gap<T: Real>(fit: &Fit<T>, sample: usize, settings: &Settings) -> (f64, f64) {
    let (status, residual) = (fit.column_status[sample], fit.residual_norm[sample]);
    if status <= Status::Converged {
        return (residual, 0.0);
    }
    let value = penalised(residual, fit.x().col(sample), settings);
    (value, (value - fit.lower_bound.get(sample).unwrap_or(&0.0)).max(0.0))
}

/// What the solver minimises, in the units of the residual: `√(residual² + 2 l1 Σx + l2 |x|²)`.
fn penalised<T: Real>(residual: f64, x: ColRef<'_, T>, settings: &Settings) -> f64 {
    let (linear, ridge) = ((2.0 * settings.l1).sqrt(), settings.l2.sqrt());
    let atoms = x.nrows() - usize::from(settings.sum == Sum::OneWithShade);
    let sizes = x.iter().take(atoms).map(|x| x.to_f64().abs()).filter(|&size| size > 0.0);
    sizes.fold(residual, |total, size| total.hypot(linear * size.sqrt()).hypot(ridge * size))
}
