//! The basis for some signals: the one that was asked for, or the best by generalized cross-validation.
//!
//! The score is that of the whole model: the residual of `r` components in a basis of `K` functions,
//! over the entries that its `r (K + n - r)` parameters leave free. Many signals thus earn a finer basis
//! than one would. Only the data's `r` leading singular vectors need to be fitted for it.

use std::convert::Infallible;

use faer::{Col, Mat};
use nnls_core::{Columns, Watch, pass, svd};

use crate::design::Design;
use crate::functions::Functions;
use crate::signals::Signals;
use crate::{Basis, Error};

/// Each size that is tried is about this much larger than the one before.
const GROWTH: f64 = 1.15;
/// The largest sizes that are tried, for polynomials and for splines.
const LARGEST: (usize, usize) = (129, 258);
/// A basis that is worse conditioned swings between the points, and is not chosen.
const MOST_CONDITION: f64 = 300.0;
/// Squared errors below this share of the data are rounding, and tie.
const ROUNDING: f64 = 1e-13;

/// The design, and the score of every basis that was tried.
pub(crate) fn choose(
    signals: &Signals<'_>,
    basis: Basis,
    rank: usize,
    watch: &Watch<'_>,
) -> Result<(Design, Vec<(Basis, f64)>), Error> {
    let mut distinct = signals.points.clone();
    distinct.dedup_by(|next, kept| *next - *kept <= 1e-14);
    let (is_spline, given) = match basis {
        Basis::Auto => (distinct.len() >= 4, None),
        Basis::Spline(knots) => (true, knots.map(|knots| knots + 2)),
        Basis::Polynomial(degree) => (false, degree.map(|degree| degree + 1)),
    };
    let smallest = given.unwrap_or(if is_spline { 4 } else { 1 });
    if smallest > distinct.len() {
        return Err(Error::TooFewPoints {
            basis: basis.describe(),
            needed: smallest,
            found: distinct.len(),
        });
    }
    let design = |size: usize| {
        let functions =
            if is_spline { splines(&distinct, size - 2) } else { Functions::Chebyshev(size) };
        Design::sampled(functions, &signals.points, &signals.roots)
    };
    let first = design(smallest)?;
    if given.is_some() {
        return Ok((first, Vec::new()));
    }

    let largest = distinct.len().min(if is_spline { LARGEST.1 } else { LARGEST.0 });
    let next = |&size: &usize| {
        (size < largest).then(|| ((GROWTH * size as f64) as usize).clamp(size + 1, largest))
    };
    let sizes = Vec::from_iter(std::iter::successors(Some(smallest), next));
    let ((rows, columns), energy) = (signals.shape(), first.compress(signals, watch).1);
    let rank = rank.min(rows).min(columns);
    watch.begin("choosing the basis", sizes.len());
    // A run that is stopped now has no time for a large basis.
    let Ok(leading) = svd::leading(signals, rank, 1.0, watch) else {
        return Ok((first, Vec::new()));
    };
    let strengths = Col::from_iter(leading.energies.iter().map(|energy| energy.sqrt()));
    let summary = &leading.vectors * strengths.as_diagonal();
    let Ok(scores) = pass::run(
        watch,
        sizes.into_iter(),
        || (),
        |(), size| {
            let is_tame =
                |design: &Design| size == smallest || design.cone.condition() <= MOST_CONDITION;
            let design =
                watch.poll().is_none().then(|| design(size).ok()).flatten().filter(is_tame);
            watch.advance(1);
            Ok::<_, Infallible>(design.map(|design| {
                let (mut fit, used) = (Mat::zeros(size, summary.ncols()), rank.min(size));
                design.fit(summary.as_ref(), fit.as_mut());
                // With fewer functions than components, those can be any in the basis.
                let residual = (1.0 - fit.squared_norm_l2() / energy).max(ROUNDING);
                let free =
                    1.0 - (used * (size + columns - used)) as f64 / (rows as f64 * columns as f64);
                (size, design.cone.functions.basis(), residual.sqrt() / free.max(0.0))
            }))
        },
    );
    let scores = Vec::from_iter(scores.into_iter().flatten());
    let best = scores.iter().min_by(|a, b| a.2.total_cmp(&b.2)).map_or(smallest, |best| best.0);
    Ok((design(best)?, scores.into_iter().map(|(_, basis, score)| (basis, score)).collect()))
}

/// Splines whose knots are even quantiles of the points, so that every piece has data.
fn splines(points: &[f64], count: usize) -> Functions {
    let knot = |at: usize| {
        let place = (at * (points.len() - 1)) as f64 / (count - 1) as f64;
        let before = place as usize;
        points[before] + place.fract() * (points[before + 1] - points[before])
    };
    Functions::splines((0..count - 1).map(knot).chain([1.0]).collect())
}
