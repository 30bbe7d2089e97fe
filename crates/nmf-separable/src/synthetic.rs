//! The test data of the papers, with its truth. In each, column `k < r` is vertex `k` plus noise.

use faer::{Mat, MatRef};
use nnls_core::{Input, Tile};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::index;
use rand::{RngExt, SeedableRng};
use rand_distr::{Gamma, StandardNormal};

use crate::Error;

/// 2 GiB of `f64`.
pub(crate) const MOST_VALUES: usize = 1 << 28;

/// `X = W H + noise`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mixture {
    /// `X`, with one sample per column.
    pub data: Mat<f64>,
    /// `W`, with one vertex per column.
    pub w: Mat<f64>,
    /// `H`, with columns that sum to 1.
    pub h: Mat<f64>,
}

/// Given spectra under Dirichlet abundances (Nadisic, Gillis and Kervazo 2021), with the paper's
/// values as the default.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Smoothed {
    /// The number of samples.
    pub samples: usize,
    /// The parameter of the Dirichlet distribution. The smaller it is, the purer the samples.
    pub concentration: f64,
    /// `|noise|_F / |W H|_F`.
    pub noise: f64,
    /// The same seed gives the same data.
    pub seed: u64,
}

/// Uniform vertices and the midpoints of all their pairs (Gillis 2014).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MiddlePoints {
    /// Values in a sample.
    pub bands: usize,
    /// The number of vertices.
    pub rank: usize,
    /// Each midpoint moves outwards by this times its offset from the mean of the vertices.
    pub noise: f64,
    /// The same seed gives the same data.
    pub seed: u64,
}

/// One exterior vertex per band, the others inside them, and samples that mix `k` vertices
/// (Nadisic, Vandaele, Cohen and Gillis 2020). The default is the smallest setting of that paper.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SparseSeparable {
    /// Values in a sample.
    pub bands: usize,
    /// The number of samples.
    pub samples: usize,
    /// The number of vertices.
    pub rank: usize,
    /// The vertices in each mixed sample.
    pub k: usize,
    /// `|noise|_F / |W H|_F`.
    pub noise: f64,
    /// The same seed gives the same data.
    pub seed: u64,
}

impl Default for Smoothed {
    fn default() -> Self {
        Self { samples: 1000, concentration: 0.05, noise: 0.0, seed: 0 }
    }
}

impl Default for MiddlePoints {
    fn default() -> Self {
        Self { bands: 50, rank: 10, noise: 0.0, seed: 0 }
    }
}

impl Default for SparseSeparable {
    fn default() -> Self {
        Self { bands: 3, samples: 25, rank: 5, k: 2, noise: 0.0, seed: 0 }
    }
}

impl Smoothed {
    /// Mixes the columns of `w`.
    ///
    /// # Errors
    /// If `w` is empty or not finite, or a setting is out of range.
    pub fn generate(&self, w: MatRef<'_, f64>) -> Result<Mixture, Error> {
        check(w.nrows(), w.ncols(), self.samples, self.noise)?;
        Tile::new(w, &mut Vec::new()).check_finite(Input::Dictionary, 0)?;
        let alpha = self.concentration;
        require((1e-6..=1e6).contains(&alpha), "the concentration", alpha, "from 1e-6 to 1e6")?;
        let gamma = Gamma::new(alpha + 1.0, 1.0).expect("the shape is positive");
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        // Gamma(α) is Gamma(α + 1) U^(1/α), which underflows unless it is taken in logarithms.
        let h = abundances(w.ncols(), self.samples, |weights| {
            weights.fill_with(|| rng.sample(gamma).ln() + (1.0 - rng.random::<f64>()).ln() / alpha);
            let largest = weights.iter().copied().fold(f64::MIN, f64::max);
            weights.iter_mut().for_each(|weight| *weight = (*weight - largest).exp());
        });
        Ok(mix(w.to_owned(), h, self.noise, &mut rng))
    }
}

impl MiddlePoints {
    /// Generates `rank (rank + 1) / 2` samples.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn generate(&self) -> Result<Mixture, Error> {
        let Self { bands, rank, noise, seed } = *self;
        let samples = rank.saturating_mul(rank.saturating_add(1)) / 2;
        check(bands, rank, samples, noise)?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let w = Mat::from_fn(bands, rank, |_, _| rng.random::<f64>());
        let mut pairs = (0..rank).flat_map(|a| (a + 1..rank).map(move |b| [a, b]));
        let h = abundances(rank, samples, |weights| {
            pairs.next().into_iter().flatten().for_each(|k| weights[k] = 1.0);
        });
        let moved = Mat::from_fn(rank, samples, |k, j| {
            h[(k, j)] + if j < rank { 0.0 } else { noise * (h[(k, j)] - 1.0 / rank as f64) }
        });
        Ok(Mixture { data: &w * moved, w, h })
    }
}

impl SparseSeparable {
    /// Generates the samples, whose entries sum to 1 before the noise.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn generate(&self) -> Result<Mixture, Error> {
        let Self { bands, samples, rank, k, noise, seed } = *self;
        check(bands, rank, samples, noise)?;
        require((1..=rank).contains(&k), "k", k as f64, "from 1 to the rank")?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let exterior = bands.min(rank);
        let mut outer = Mat::from_fn(bands, exterior, |_, _| rng.random::<f64>());
        outer.col_iter_mut().for_each(|mut vertex| vertex /= vertex.sum());
        let w = outer * abundances(exterior, rank, |weights| weights.fill_with(|| rng.random()));
        let h = abundances(rank, samples, |weights| {
            for vertex in index::sample(&mut rng, rank, k) {
                weights[vertex] = 1.0 - rng.random::<f64>();
            }
        });
        Ok(mix(w, h, noise, &mut rng))
    }
}

pub(crate) fn require(
    holds: bool,
    name: &'static str,
    value: f64,
    requirement: &'static str,
) -> Result<(), nnls_core::Error> {
    holds.then_some(()).ok_or(nnls_core::Error::Setting { name, value, requirement })
}

fn check(bands: usize, rank: usize, samples: usize, noise: f64) -> Result<(), nnls_core::Error> {
    require(bands > 0, "the number of bands", 0.0, "at least 1")?;
    let range = "from 1 to the number of samples";
    require((1..=samples).contains(&rank), "the number of components", rank as f64, range)?;
    let values = bands.max(rank).saturating_mul(samples);
    require(values <= MOST_VALUES, "the number of values", values as f64, "at most 2^28")?;
    require((0.0..=1e5).contains(&noise), "the noise", noise, "from 0 to 1e5")
}

/// The identity, and then columns that `draw` fills with weights, scaled to sum to 1.
fn abundances(rank: usize, samples: usize, mut draw: impl FnMut(&mut [f64])) -> Mat<f64> {
    let mut h = Mat::<f64>::identity(rank, samples);
    for j in rank..samples {
        draw(h.col_as_slice_mut(j));
        let mut weights = h.col_mut(j);
        weights /= weights.sum();
    }
    h
}

fn mix(w: Mat<f64>, h: Mat<f64>, noise: f64, rng: &mut Xoshiro256PlusPlus) -> Mixture {
    let mut data = &w * &h;
    if noise > 0.0 {
        let draws =
            Mat::from_fn(data.nrows(), data.ncols(), |_, _| rng.sample::<f64, _>(StandardNormal));
        data += &draws * (noise * data.norm_l2() / draws.norm_l2());
    }
    Mixture { data, w, h }
}
