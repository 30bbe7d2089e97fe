//! The values that `diagnostics.*` holds for each sample.

use conefit::faer::ColRef;
use conefit::io::{Dataset, View};
use conefit::nnls::{Fit, Settings, Sum, assess};
use conefit::{Columns, Real, Status};

use crate::Failure;

pub(crate) const NAMES: [&str; 6] = ["residual", "cosine", "nonzeros", "status", "gap", "missing"];

/// A sample's status is stored as its position in this list.
pub(crate) const STATUSES: [Status; 7] = [
    Status::Optimal,
    Status::Converged,
    Status::Heuristic,
    Status::IterationLimit,
    Status::NodeLimit,
    Status::TimeLimit,
    Status::Cancelled,
];

/// Describes each sample's fit. Without the components there are no `cosines`.
pub(crate) fn describe<T: Real>(
    data: &View,
    cosines: Option<&[f64]>,
    fit: &Fit<T>,
    settings: &Settings,
) -> Result<Dataset, Failure> {
    let (x, samples) = (fit.x(), data.shape().1);
    let missing = (fit.summary.missing > 0).then(|| data.missing_per_sample());
    let nonzeros = assess::nonzeros(x);
    let values = (0..samples).flat_map(|sample| {
        let missing = missing.as_ref().map_or(0.0, |missing| missing[sample] as f64);
        if x[(0, sample)].to_f64().is_nan() {
            // Nothing was left to fit.
            return [f64::NAN, f64::NAN, f64::NAN, f64::NAN, f64::NAN, missing];
        }
        let (residual, status) = (fit.residual_norm[sample], fit.column_status[sample]);
        let cosine = cosines.map_or(f64::NAN, |cosines| cosines[sample]);
        let code = STATUSES.iter().position(|&known| known == status);
        let code = code.expect("every status is listed");
        // Short of a proof of optimality, the only lower bound is zero.
        let is_proved = status == Status::Optimal;
        let gap = if is_proved { 0.0 } else { penalised(residual, x.col(sample), settings) };
        [residual, cosine, nonzeros[sample] as f64, code as f64, gap, missing]
    });
    let names = NAMES.map(str::to_owned).to_vec();
    Ok(data.per_sample::<f64>(values.collect(), names.len(), Some(names))?)
}

/// What the solver minimises, in the units of the residual: `√(residual² + 2 l1 Σx + l2 |x|²)`.
fn penalised<T: Real>(residual: f64, x: ColRef<'_, T>, settings: &Settings) -> f64 {
    let (linear, ridge) = ((2.0 * settings.l1).sqrt(), settings.l2.sqrt());
    let atoms = x.nrows() - usize::from(settings.sum == Sum::OneWithShade);
    let sizes = x.iter().take(atoms).map(|x| x.to_f64().abs()).filter(|&size| size > 0.0);
    sizes.fold(residual, |total, size| total.hypot(linear * size.sqrt()).hypot(ridge * size))
}
