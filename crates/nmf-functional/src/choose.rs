//! The basis for some signals: the one that was asked for, or the best by generalized cross-validation.
//!
//! The score is that of the whole model: the residual of `r` components in a basis of `K` functions,
//! over the entries that its `r (K + n - r)` parameters leave free. Many signals thus earn a finer basis
//! than one would. Only the data's `r` leading singular vectors need to be fitted for it.
//!
//! Polynomials are tried at rising degrees. Splines are refined: each round halves the pieces that fit
//! worst, so that knots gather at sharp features.

use faer::{Col, Mat};
use nnls_core::{Columns, Watch, svd};

use crate::design::Design;
use crate::functions::Functions;
use crate::signals::Signals;
use crate::{Basis, Error, MOST_KNOTS, Method};

/// Each size that is tried is about this much larger than the one before.
const GROWTH: f64 = 1.15;
/// The largest sizes that are tried, for polynomials and for splines. Splines that still gain go on.
const LARGEST: (usize, usize) = (129, 258);
/// A basis that is worse conditioned swings between the points, and is not chosen.
const MOST_CONDITION: f64 = 300.0;
/// The finest spline is refused if its expected error is over this, and this many times that of plain NMF.
const TOO_ROUGH: (f64, f64) = (0.01, 1.5);
/// A knot that was placed to fit the data counts as this many parameters more.
const KNOT_COST: usize = 2;
/// Squared errors below this share of the data are rounding, and tie.
const ROUNDING: f64 = 1e-13;

/// The design, and the score of every basis that was tried.
pub(crate) fn choose(
    signals: &Signals<'_>,
    (basis, method): (Basis, Method),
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
    let design = |functions| Design::sampled(functions, &signals.points, &signals.roots);
    let first = design(if is_spline {
        splines(&distinct, smallest - 2)
    } else {
        Functions::Chebyshev(smallest)
    })?;
    if given.is_some() {
        return Ok((first, Vec::new()));
    }

    let most = distinct.len().min(method.projection().map_or(usize::MAX, |it| it.most_functions()));
    let largest = most.min(if is_spline { MOST_KNOTS + 2 } else { LARGEST.0 });
    let (rows, (coarse, energy)) = (signals.shape().0, first.compress(signals, watch));
    // Signals that are missing or zero tell nothing of the noise.
    let columns = coarse.col_iter().filter(|column| column.norm_max() > 0.0).count().max(1);
    let entries = (rows as f64 * columns as f64 - signals.holes() as f64).max(1.0);
    let rank = rank.min(rows).min(columns);
    watch.begin("choosing the basis", largest);
    let Ok(leading) = svd::leading(signals, rank, 1.0, watch) else {
        return Ok((first, Vec::new()));
    };
    let strengths = Col::from_iter(leading.energies.iter().map(|energy| energy.sqrt()));
    let summary = &leading.vectors * strengths.as_diagonal();
    let free = |size: usize, placed: usize| {
        // With fewer functions than components, those can be any in the basis.
        let used = rank.min(size);
        1.0 - (used * (size + columns - used) + placed) as f64 / entries
    };
    let (mut next, mut best, mut scores) = (Some(first), None::<(Design, f64)>, Vec::new());
    while let Some(tried) = next.take() {
        let size = tried.cone.size();
        let mut fit = Mat::zeros(size, summary.ncols());
        tried.fit(summary.as_ref(), fit.as_mut());
        let free = free(size, if is_spline { KNOT_COST * (size - smallest) } else { 0 });
        let residual = (1.0 - fit.squared_norm_l2() / energy).max(0.0);
        let score = residual.max(ROUNDING).sqrt() / free.max(0.0);
        scores.push((tried.cone.functions.basis(), score));

        let more = (((GROWTH - 1.0) * size as f64) as usize).max(1).min(largest - size);
        let gains =
            best.as_ref().is_none_or(|best| score < best.1 || 2 * size < 3 * best.0.cone.size());
        if more > 0
            && (size < LARGEST.1 || gains && score > TOO_ROUGH.0 / 100.0)
            && residual > ROUNDING
            && watch.poll().is_none()
        {
            let finer = match &tried.cone.functions {
                Functions::Chebyshev(_) => Some(Functions::Chebyshev(size + more)),
                Functions::Splines { knots, .. } => {
                    let errors = tried.errors(summary.as_ref(), fit.as_ref());
                    refined(knots, more, &distinct, (&signals.points, &errors))
                }
            };
            next = finer.and_then(|it| design(it).ok()).filter(|it| {
                it.cone.condition() <= MOST_CONDITION.max(20.0 * (size as f64).sqrt())
            });
            watch.advance(more);
        }
        if best.as_ref().is_none_or(|best| score < best.1 || residual <= ROUNDING && free > 0.0) {
            best = Some((tried, score));
        }
    }
    let (best, score) = best.expect("the first was tried");
    let plain = (1.0 - summary.squared_norm_l2() / energy).max(0.0).sqrt() / free(rows, 0).max(0.0);
    if best.cone.size() == MOST_KNOTS + 2 && score > TOO_ROUGH.0.max(TOO_ROUGH.1 * plain) {
        return Err(Error::TooRough);
    }
    Ok((best, scores))
}

/// Splines with up to `more` knots more, in the pieces whose points have the most error above the mean.
fn refined(
    knots: &[f64],
    more: usize,
    distinct: &[f64],
    (points, errors): (&[f64], &[f64]),
) -> Option<Functions> {
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    let mut splits = Vec::from_iter(knots.windows(2).filter_map(|ends| {
        let within = |points: &[f64]| {
            points.partition_point(|&t| t < ends[0])..points.partition_point(|&t| t <= ends[1])
        };
        // Knots at the points next to the ends would leave more functions than points.
        let inside = within(distinct);
        let middle = distinct[((inside.start + inside.end - 1) / 2).max(2).min(distinct.len() - 3)];
        let excess: f64 = errors[within(points)].iter().map(|error| error - mean).sum();
        (ends[0] < middle && middle < ends[1]).then_some((excess, middle))
    }));
    splits.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut finer =
        Vec::from_iter(splits.iter().take(more).map(|split| split.1).chain(knots.iter().copied()));
    finer.sort_by(f64::total_cmp);
    (!splits.is_empty()).then(|| Functions::splines(finer))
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
