//! Data with very many columns is first factored on a sample of them, where iterations are cheap.
//!
//! A sample of `s` columns fixes `W` to about `rank / s` of the loss, which is near the usual
//! tolerance. The whole data then needs few iterations from there.

use faer::Mat;
use nnls_core::diagnose::{pick_samples, stretches};
use nnls_core::{Budget, Dictionary, Samples, Watch};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::{Factorization, Init, Settings, factorize};

/// The sample has this many values, but at least this many columns.
const SAMPLE: (usize, usize) = (1 << 23, 1 << 14);
/// The data must have this many times as many.
const LEAST_RATIO: usize = 8;

/// The factorization of a sample, without NaN in `W`, and the coefficients of all columns for it.
/// `None` if the data is too small for that or the user chose the start, and if the sample fails.
pub(crate) fn rehearse(
    samples: Samples<'_>,
    rank: Option<usize>,
    settings: &Settings<'_>,
    watch: &Watch<'_>,
) -> Option<(Factorization<f64>, Vec<f64>)> {
    let (values, (rows, columns)) = (samples.values(), samples.values().shape());
    let count = (SAMPLE.0 / rows).max(SAMPLE.1);
    let is_plain = matches!(settings.init, Init::Auto) && !settings.is_penalised();
    if !is_plain || values.stored_entries().is_some() || columns < LEAST_RATIO * count {
        return None;
    }
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(settings.seed);
    let drawn = Vec::from_iter(stretches(columns, count).map(|it| rng.random_range(it)));
    let (data, weights) = pick_samples(samples, &drawn);
    let sample = Samples::new(&data).omit_missing();
    let sample = weights.as_ref().map_or(sample, |weights| sample.weights(weights));
    let mut found = factorize::<f64>(sample, rank, settings, &watch.remaining()).ok()?;
    // The whole data may have more than a sample that needs fewer components.
    if found.explained.contains(&0.0) {
        return None;
    }
    let known = |value: f64| if value.is_nan() { 0.0 } else { value };
    found.w = Mat::from_fn(rows, found.w.ncols(), |row, k| known(found.w[(row, k)]));
    // Without coefficients the sample's factors are of no use, so no limit cuts this short.
    let budget =
        Budget { time_limit: None, max_iterations: None, observer: None, ..*watch.budget() };
    let dictionary =
        Dictionary::<f64>::from_columns(&found.w, &nnls_core::Settings::default()).ok()?;
    let mut h = dictionary.solve(samples, &budget).ok()?.coefficients;
    h.iter_mut().for_each(|value| *value = known(*value));
    Some((found, h))
}
