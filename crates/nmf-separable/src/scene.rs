//! A generated hyperspectral scene, with its truth.

use std::f64::consts::TAU;

use faer::Mat;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::Error;
use crate::synthetic::{MOST_VALUES, require};

/// The range of an airborne imaging spectrometer, in nanometres.
const WAVELENGTHS: (f64, f64) = (400.0, 2500.0);
/// Broad features that every spectrum has, beside the peak that sets it apart.
const FEATURES: usize = 4;
/// Plane waves that make up the landscape of one material.
const WAVES: usize = 12;
/// How quickly one material gives way to the next. This leaves pure cores and wide mixed borders.
const SHARPNESS: f64 = 4.0;

/// What to generate. The default is 160 x 160 pixels of 120 bands, with 5 materials at 30 dB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SceneSettings {
    /// Rows of pixels.
    pub height: usize,
    /// Pixels in a row.
    pub width: usize,
    /// Values in a spectrum.
    pub bands: usize,
    /// The number of pure spectra.
    pub materials: usize,
    /// `20 log10(|W H|_F / |noise|_F)` in expectation; infinite for no noise.
    pub snr_db: f64,
    /// The same seed gives the same scene.
    pub seed: u64,
}

impl Default for SceneSettings {
    fn default() -> Self {
        Self { height: 160, width: 160, bands: 120, materials: 5, snr_db: 30.0, seed: 0 }
    }
}

/// An image `X = W H + noise` of smooth spectra that lie in patches with mixed borders.
///
/// Pixels are columns, one row of the image after another.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scene {
    /// `X`: bands x pixels, with white Gaussian noise.
    pub data: Mat<f64>,
    /// `W`: bands x materials, reflectances between 0 and 1.
    pub spectra: Mat<f64>,
    /// `H`: materials x pixels, nonnegative, with columns that sum to 1.
    pub abundances: Mat<f64>,
    /// The centre of each band, in nanometres.
    pub wavelengths: Vec<f64>,
}

impl Scene {
    /// Generates the scene of these `settings`.
    ///
    /// # Errors
    /// If a size is zero, there are more materials than bands or pixels, the data would exceed 2²⁸
    /// values, or the signal-to-noise ratio is below -100 dB.
    pub fn generate(settings: &SceneSettings) -> Result<Self, Error> {
        let pixels = settings.checked_pixels()?;
        let SceneSettings { bands, materials, .. } = *settings;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(settings.seed);
        let positions: Vec<f64> =
            (0..bands).map(|i| i as f64 / (bands - 1).max(1) as f64).collect();
        let spectra = spectra(&positions, materials, &mut rng);
        let abundances = abundances(settings, &mut rng);

        let mut data = Mat::from_fn(bands, pixels, |i, j| {
            (0..materials).map(|k| spectra[(i, k)] * abundances[(k, j)]).sum::<f64>()
        });
        let level = data.norm_l2() / ((bands * pixels) as f64).sqrt();
        let deviation = level * 10_f64.powf(-settings.snr_db / 20.0);
        for value in data.col_iter_mut().flat_map(|column| column.iter_mut()) {
            *value += deviation * rng.sample::<f64, _>(StandardNormal);
        }
        let (shortest, longest) = WAVELENGTHS;
        let wavelengths = positions.iter().map(|t| shortest + t * (longest - shortest)).collect();
        Ok(Self { data, spectra, abundances, wavelengths })
    }
}

impl SceneSettings {
    fn checked_pixels(&self) -> Result<usize, nnls_core::Error> {
        let pixels = self.height.saturating_mul(self.width);
        let values = pixels.saturating_mul(self.bands);
        let fits = (1..=MOST_VALUES).contains(&values);
        require(fits, "height x width x bands", values as f64, "from 1 to 2^28")?;
        let fits = (1..=self.bands.min(pixels)).contains(&self.materials);
        let range = "at least 1, and at most the number of bands and of pixels";
        require(fits, "the number of materials", self.materials as f64, range)?;
        require(
            self.snr_db >= -100.0,
            "the signal-to-noise ratio",
            self.snr_db,
            "at least -100 dB",
        )?;
        Ok(pixels)
    }
}

/// Sums of Gaussian bumps. Each material has a peak in its own part of the range, which keeps the
/// spectra independent.
fn spectra(positions: &[f64], materials: usize, rng: &mut Xoshiro256PlusPlus) -> Mat<f64> {
    let mut spectra = Mat::zeros(positions.len(), materials);
    for k in 0..materials {
        let own = (k as f64 + rng.random_range(0.3..0.7)) / materials as f64;
        let mut bumps = vec![(1.0, own, 0.4 / materials as f64)];
        bumps.extend((0..FEATURES).map(|_| {
            (rng.random_range(0.1..0.5), rng.random_range(0.0..1.0), rng.random_range(0.03..0.25))
        }));
        let curve = |t: &f64| {
            let bump = |&(height, centre, width): &(f64, f64, f64)| {
                height * (-0.5 * ((t - centre) / width).powi(2)).exp()
            };
            0.15 + bumps.iter().map(bump).sum::<f64>()
        };
        let curve: Vec<f64> = positions.iter().map(curve).collect();
        let gain = rng.random_range(0.5..0.9) / curve.iter().copied().fold(0.0, f64::max);
        curve.iter().enumerate().for_each(|(i, value)| spectra[(i, k)] = gain * value);
    }
    spectra
}

/// The softmax of one smooth random landscape per material.
fn abundances(settings: &SceneSettings, rng: &mut Xoshiro256PlusPlus) -> Mat<f64> {
    let SceneSettings { height, width, materials, .. } = *settings;
    let mut abundances = Mat::<f64>::zeros(materials, height * width);
    let side = height.max(width) as f64;
    for k in 0..materials {
        for _ in 0..WAVES {
            let cycles: f64 = rng.random_range(1.5..6.0);
            let (sin, cos) = rng.random_range(0.0..TAU).sin_cos();
            let phase = rng.random_range(0.0..TAU);
            // Amplitudes fall as 1 / cycles, as in natural images, and give a variance near 1.
            let amplitude = 3.0 / cycles * (2.0 / WAVES as f64).sqrt();
            for pixel in 0..height * width {
                let along = ((pixel / width) as f64 * sin + (pixel % width) as f64 * cos) / side;
                abundances[(k, pixel)] += amplitude * (TAU * cycles * along + phase).cos();
            }
        }
    }
    for mut pixel in abundances.col_iter_mut() {
        pixel.as_mut().iter_mut().for_each(|value| *value = (SHARPNESS * *value).exp());
        let sum = pixel.sum();
        pixel.iter_mut().for_each(|value| *value /= sum);
    }
    abundances
}
