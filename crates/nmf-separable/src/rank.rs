//! The number of components that stand out from the noise.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use nnls_core::svd::{self, FAINTEST, Probe};
use nnls_core::{Budget, Columns, Input, Status, Watch};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::exchange::{Block, Request};
use crate::sample::{self, Sample, Weighted, quantile};
use crate::screen::{Verdict, screen};
use crate::{Error, auto};

/// The most rows or columns of the Gram matrix that is decomposed.
const LARGEST_GRAM: usize = 1024;
/// The rank that outliers are screened for.
const SCREENED_RANK: usize = 12;
/// A direction counts if its variance is this many times the greatest that noise reaches.
const MARGIN: f64 = 1.25;
/// A weaker one counts if it is this many usual spacings above the next.
const GAP: f64 = 10.0;
/// With this many directions within this factor above that level, the signal has no edge.
const CROWD: (usize, f64) = (4, 2.5);
/// With more of the energy in the noise, weak directions are to be expected and mean no variation.
const NOISIEST: f64 = 0.02;
/// A row with less noise than this share of the median is a copy or a blend of others.
const DERIVED: f64 = 1e-3;
/// Ranks past the estimate for which the least error is reported.
const BEYOND: usize = 4;

/// Estimates the number of components from a sample of the columns, without its outliers.
///
/// Each row's noise is its residual after regression on the others, as in HySime (Bioucas-Dias and
/// Nascimento 2008). Rows are scaled to equal noise, and a direction counts if it is stronger than
/// any that noise would give by chance. Where the strengths run on into the noise without a gap, as
/// they do when materials vary, only those count that outweigh the noise of all rows together.
///
/// With fewer than twice as many columns as rows, or over 1024 rows, the noise is taken to be equal
/// in all rows, and the threshold is that of Gavish and Donoho (2014). Either way the rank should
/// be below half of the rows.
///
/// # Errors
/// If the data is empty, zero or not finite, or the run is stopped.
///
/// ```
/// use nmf_separable::{Scene, SceneSettings, estimate_rank};
///
/// let scene = Scene::generate(&SceneSettings { materials: 7, ..SceneSettings::default() })?;
/// assert_eq!(estimate_rank(&scene.data, 0, &Default::default())?.rank, 7);
/// # Ok::<(), nmf_separable::Error>(())
/// ```
pub fn estimate_rank(
    data: impl Columns,
    seed: u64,
    budget: &Budget<'_>,
) -> Result<RankEstimate, Error> {
    run(&data, seed, &Watch::start(budget))
}

/// An estimated rank, with what is needed to overrule it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RankEstimate {
    /// The number of components.
    pub rank: usize,
    /// The number of directions above the noise. It exceeds `rank` where materials vary.
    pub directions: usize,
    /// The norm of the noise, as a fraction of the data's.
    pub noise: f64,
    /// For the ranks from 1 to a few past the estimate, the least relative error that any
    /// factorization of the sample could have.
    pub least_errors: Vec<f64>,
    /// From [`unmix`](crate::unmix()), the ranks near the estimate with the relative errors that it
    /// gives at those ranks; otherwise empty.
    pub errors: Vec<(usize, f64)>,
}

pub(crate) fn run(data: &dyn Columns, seed: u64, watch: &Watch<'_>) -> Result<RankEstimate, Error> {
    let (rows, cols) = data.shape();
    if rows == 0 || cols == 0 {
        return Err(nnls_core::Error::Empty { input: Input::Data, rows, cols }.into());
    }
    watch.begin("estimating the rank", 0);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let indices = sample::draw((rows, cols), auto::SAMPLE, [].iter(), &mut rng);
    let reply = Block::new(data, 0, 0).answer(&Request::Fetch { indices }, watch)?;
    let sample = Sample::new(rows, reply.columns);
    let estimate = match reply.stopped {
        Some(status) => Err(status),
        None if sample.columns.is_empty() => {
            return Err(Error::RankDeficient { rank: 1, found: 0 });
        }
        None => estimate(&sample, watch),
    };
    estimate.map_err(|status| Error::NoEstimate { status })
}

fn estimate(sample: &Sample, watch: &Watch<'_>) -> Result<RankEstimate, Status> {
    let verdicts = screen(sample, SCREENED_RANK.min(sample.rows / 2), watch)?;
    let data = sample.scaled(|at| verdicts[at] == Verdict::Sound);
    let is_wide = is_wide(&data);
    let (energies, ratios, noise) =
        if is_wide { by_regression(&data, watch)? } else { by_median(&data, watch)? };
    let sure = ratios.iter().filter(|&&ratio| ratio > 1.0).count().max(1);
    // The strongest directions of noise follow each other at about this relative spacing.
    let (short, long) = (ratios.len() as f64, data.rows.max(data.len()) as f64);
    let spacing = (short / long).sqrt() * short.powf(-2.0 / 3.0);
    let stands_apart = |&count: &usize| {
        is_wide
            && ratios[count - 1] * MARGIN > 1.0
            && ratios[count - 1] > (1.0 + GAP * spacing) * ratios[count]
    };
    let directions = (sure + 1..ratios.len().min(sure + 3)).rfind(stands_apart).unwrap_or(sure);
    let crowd = ratios.iter().filter(|&&ratio| ratio > 1.0 && ratio < CROWD.1).count();
    let strong = energies.iter().filter(|&&energy| energy > noise).count();
    let total: f64 = energies.iter().sum();
    let varies = crowd >= CROWD.0 && noise < NOISIEST * total;
    let rank = if varies { strong.clamp(1, directions) } else { directions };
    let least = |rank: usize| (energies[rank..].iter().sum::<f64>() / total).sqrt();
    let least_errors = (1..=energies.len().min(rank + BEYOND)).map(least).collect();
    Ok(RankEstimate {
        rank,
        directions,
        noise: (noise / total).sqrt().min(1.0),
        least_errors,
        errors: Vec::new(),
    })
}

/// The squared singular values, the strength of each direction over the threshold, and the squared
/// norm of the noise.
type Strengths = (Vec<f64>, Vec<f64>, f64);

/// The deviation of the noise in each row, if the data has no more than `rank` directions above
/// the noise once the rows are divided by it.
pub(crate) fn uneven_noise(
    data: &Weighted<'_>,
    rank: usize,
    watch: &Watch<'_>,
) -> Result<Option<Vec<f64>>, Status> {
    if !is_wide(data) || data.rows < 4 * rank {
        return Ok(None);
    }
    let Regression { live, noise, ratios, .. } = regress(data, watch)?;
    let usual = quantile(noise.iter().copied(), 0.5);
    let mut deviations = vec![1.0; data.rows];
    live.iter().zip(noise).for_each(|(&row, noise)| deviations[row] = (noise / usual).sqrt());
    Ok(ratios.get(rank).is_some_and(|&ratio| ratio < 1.0).then_some(deviations))
}

fn is_wide(data: &Weighted<'_>) -> bool {
    data.rows <= LARGEST_GRAM && data.len() >= 2 * data.rows
}

/// The regression of each row that is not zero on the others.
struct Regression {
    live: Vec<usize>,
    gram: Mat<f64>,
    /// The squared norm of the noise in each.
    noise: Vec<f64>,
    ratios: Vec<f64>,
}

fn by_regression(data: &Weighted<'_>, watch: &Watch<'_>) -> Result<Strengths, Status> {
    let Regression { gram, noise, ratios, .. } = regress(data, watch)?;
    Ok((eigenvalues(&gram), ratios, noise.iter().sum()))
}

fn regress(data: &Weighted<'_>, watch: &Watch<'_>) -> Result<Regression, Status> {
    let gram = svd::scatter(data, &Probe { scale: 1.0, basis: None }, watch)?;
    let live = Vec::from_iter((0..data.rows).filter(|&row| gram[(row, row)] > 0.0));
    let (rows, columns) = (live.len(), data.len() as f64);
    let gram = Mat::from_fn(rows, rows, |i, j| gram[(live[i.max(j)], live[i.min(j)])]);
    let ridge = FAINTEST * gram.diagonal().column_vector().sum();
    let inverse = (&gram + Mat::<f64>::identity(rows, rows) * ridge).partial_piv_lu().inverse();
    let unbiased = columns / (columns - rows as f64 + 1.0);
    let mut noise = Vec::from_iter((0..rows).map(|i| (unbiased / inverse[(i, i)]).max(ridge)));
    let median = quantile(noise.iter().copied(), 0.5);
    noise.iter_mut().filter(|noise| **noise < DERIVED * median).for_each(|noise| *noise = median);

    let edge = MARGIN * (1.0 + (rows as f64 / columns).sqrt()).powi(2);
    let whitened =
        Mat::from_fn(rows, rows, |i, j| gram[(i, j)] / (noise[i] * noise[j]).sqrt() / edge);
    Ok(Regression { live, gram, noise, ratios: eigenvalues(&whitened) })
}

fn by_median(data: &Weighted<'_>, watch: &Watch<'_>) -> Result<Strengths, Status> {
    let count = data.len().min(LARGEST_GRAM / 2);
    let place = |k: usize| k * data.len() / count;
    let few =
        Weighted { rows: data.rows, members: (0..count).map(|k| data.members[place(k)]).collect() };
    let mut gram = Mat::zeros(count, count);
    for first in (0..count).step_by(32) {
        let dense = Vec::from_iter((first..count.min(first + 32)).map(|at| few.dense(at)));
        let part = Mat::from_fn(data.rows, dense.len(), |i, j| dense[j][i]);
        let products = svd::coordinates(&few, part.as_ref(), watch)?;
        gram.subcols_mut(first, dense.len()).copy_from(products.subcols(0, dense.len()));
    }
    let mut energies = eigenvalues(&gram);
    energies.truncate(data.rows);
    let aspect = energies.len() as f64 / count.max(data.rows) as f64;
    let factor = 1.43 + aspect * (1.82 + aspect * (0.56 * aspect - 0.95));
    let median = energies[energies.len() / 2];
    // Data of exactly low rank has no noise, however many of its directions are in use.
    let nulls = energies.iter().filter(|&&energy| energy <= FAINTEST * energies[0]).count();
    let is_exact = 4 * nulls >= energies.len();
    let threshold = if is_exact { FAINTEST * energies[0] } else { factor * factor * median };
    let ratios = energies.iter().map(|energy| energy / threshold).collect();
    let noise = energies
        .iter()
        .map(|&energy| if energy > threshold { median.min(threshold) } else { energy })
        .sum();
    Ok((energies, ratios, noise))
}

/// From the largest on.
fn eigenvalues(symmetric: &Mat<f64>) -> Vec<f64> {
    let values = symmetric.self_adjoint_eigenvalues(Side::Lower).expect("the matrix is finite");
    values.into_iter().rev().map(|value| value.max(0.0)).collect()
}
