//! `conefit.make_scene`, and the other generators.

use conefit::io::{Image, Order};
use conefit::separable::synthetic::{MiddlePoints, Mixture, Smoothed, SparseSeparable};
use conefit::separable::{Error, Scene, SceneSettings};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arguments::{Integer, optional_count};
use crate::errors::Refusal;
use crate::layout::Layout;
use crate::matrix::Matrix;
use crate::package::Import;
use crate::results::{matrix, packed};

static SCENE: Import = Import::new("conefit._results.scene", "Scene");
static MIXTURE: Import = Import::new("conefit._results.scene", "Mixture");

/// Generate a hyperspectral image with a known answer.
///
/// Smooth spectra lie in patches with mixed borders, under white noise. Without arguments
/// this is the scene of ``conefit demo``.
///
/// Parameters
/// ----------
/// height, width, bands : int, optional
///     The shape of the cube.
/// materials : int, optional
///     The number of pure spectra.
/// snr_db : float, optional
///     The signal-to-noise ratio in decibels; infinite for no noise.
/// seed : int, optional
///     The same seed gives the same scene.
///
/// Returns
/// -------
/// Scene
///
/// Examples
/// --------
/// >>> scene = conefit.make_scene(height=4, width=6, bands=30, materials=3)
/// >>> scene.cube.shape, scene.X.shape, scene.W.shape, scene.H.shape
/// ((4, 6, 30), (30, 24), (30, 3), (3, 24))
#[pyfunction]
#[pyo3(signature = (
    *, height=None, width=None, bands=None, materials=None, snr_db=None, seed=None,
))]
pub(crate) fn make_scene(
    py: Python<'_>,
    height: Option<Integer>,
    width: Option<Integer>,
    bands: Option<Integer>,
    materials: Option<Integer>,
    snr_db: Option<f64>,
    seed: Option<Integer>,
) -> PyResult<Bound<'_, PyAny>> {
    let usual = SceneSettings::default();
    let settings = SceneSettings {
        height: optional_count("height", height, 1)?.unwrap_or(usual.height),
        width: optional_count("width", width, 1)?.unwrap_or(usual.width),
        bands: optional_count("bands", bands, 1)?.unwrap_or(usual.bands),
        materials: optional_count("materials", materials, 1)?.unwrap_or(usual.materials),
        snr_db: snr_db.unwrap_or(usual.snr_db),
        seed: optional_count("seed", seed, 0)?.unwrap_or(usual.seed),
    };
    let scene = py.detach(|| Scene::generate(&settings)).map_err(Refusal::raise)?;
    let image = Image { height: settings.height, width: settings.width, order: Order::C };
    let fields = (
        Layout::Cube(image).columns(py, packed::<f64>(scene.data.as_ref()), settings.bands)?,
        matrix::<f64>(py, scene.spectra.as_ref())?,
        matrix::<f64>(py, scene.abundances.as_ref())?,
        scene.wavelengths.into_pyarray(py),
    );
    SCENE.call(py, fields)
}

/// Mix given components under Dirichlet abundances (Nadisic, Gillis and Kervazo 2021).
///
/// Parameters
/// ----------
/// W : array_like, shape (m, r)
///     One component per column. They are also the first ``r`` samples, before the noise.
/// samples : int, optional
///     1000 by default.
/// concentration : float, optional
///     The Dirichlet parameter, 0.05 by default. The smaller it is, the purer the samples.
/// noise : float, optional
///     The Frobenius norm of the Gaussian noise over that of ``W H``; none by default.
/// seed : int, optional
///     The same seed gives the same data.
///
/// Returns
/// -------
/// Mixture
///
/// Examples
/// --------
/// >>> conefit.make_smoothed(np.eye(4, 3), samples=50, noise=0.1).X.shape
/// (4, 50)
#[pyfunction]
#[pyo3(signature = (W, *, samples=None, concentration=None, noise=None, seed=None))]
pub(crate) fn make_smoothed<'py>(
    W: &Bound<'py, PyAny>,
    samples: Option<Integer>,
    concentration: Option<f64>,
    noise: Option<f64>,
    seed: Option<Integer>,
) -> PyResult<Bound<'py, PyAny>> {
    let usual = Smoothed::default();
    let settings = Smoothed {
        samples: optional_count("samples", samples, 1)?.unwrap_or(usual.samples),
        concentration: concentration.unwrap_or(usual.concentration),
        noise: noise.unwrap_or(usual.noise),
        seed: optional_count("seed", seed, 0)?.unwrap_or(usual.seed),
    };
    let w = Matrix::plain("W", W)?.to_matrix();
    mixture(W.py(), || settings.generate(w.as_ref()))
}

/// Generate uniform components and the midpoints of all their pairs (Gillis 2014).
///
/// Parameters
/// ----------
/// bands, rank : int, optional
///     The shape of ``W``, 50 x 10 by default. The components are the first samples.
/// noise : float, optional
///     Each midpoint moves outwards by this times its offset from the mean of the components.
/// seed : int, optional
///     The same seed gives the same data.
///
/// Returns
/// -------
/// Mixture
///
/// Examples
/// --------
/// >>> conefit.make_middle_points(bands=8, rank=4).X.shape
/// (8, 10)
#[pyfunction]
#[pyo3(signature = (*, bands=None, rank=None, noise=None, seed=None))]
pub(crate) fn make_middle_points(
    py: Python<'_>,
    bands: Option<Integer>,
    rank: Option<Integer>,
    noise: Option<f64>,
    seed: Option<Integer>,
) -> PyResult<Bound<'_, PyAny>> {
    let usual = MiddlePoints::default();
    let settings = MiddlePoints {
        bands: optional_count("bands", bands, 1)?.unwrap_or(usual.bands),
        rank: optional_count("rank", rank, 1)?.unwrap_or(usual.rank),
        noise: noise.unwrap_or(usual.noise),
        seed: optional_count("seed", seed, 0)?.unwrap_or(usual.seed),
    };
    mixture(py, || settings.generate())
}

/// Generate data for Brassens (Nadisic, Vandaele, Cohen and Gillis 2020).
///
/// There is one exterior component per band, and the others lie inside them. The first
/// samples are the components, and each of the others mixes `k` of them.
///
/// Parameters
/// ----------
/// bands, samples, rank, k : int, optional
///     3, 25, 5 and 2 by default.
/// noise, seed
///     As in `make_smoothed`.
///
/// Returns
/// -------
/// Mixture
///
/// Examples
/// --------
/// >>> X = conefit.make_sparse_separable().X
/// >>> sorted(conefit.extract(X, method="brassens", k=2).indices.tolist())
/// [0, 1, 2, 3, 4]
#[pyfunction]
#[pyo3(signature = (*, bands=None, samples=None, rank=None, k=None, noise=None, seed=None))]
pub(crate) fn make_sparse_separable(
    py: Python<'_>,
    bands: Option<Integer>,
    samples: Option<Integer>,
    rank: Option<Integer>,
    k: Option<Integer>,
    noise: Option<f64>,
    seed: Option<Integer>,
) -> PyResult<Bound<'_, PyAny>> {
    let mut settings = SparseSeparable::default();
    for (name, given, field) in [
        ("bands", bands, &mut settings.bands),
        ("samples", samples, &mut settings.samples),
        ("rank", rank, &mut settings.rank),
        ("k", k, &mut settings.k),
    ] {
        *field = optional_count(name, given, 1)?.unwrap_or(*field);
    }
    settings.noise = noise.unwrap_or(settings.noise);
    settings.seed = optional_count("seed", seed, 0)?.unwrap_or(settings.seed);
    mixture(py, || settings.generate())
}

fn mixture(
    py: Python<'_>,
    generate: impl FnOnce() -> Result<Mixture, Error> + Send,
) -> PyResult<Bound<'_, PyAny>> {
    let Mixture { data, w, h, .. } = py.detach(generate).map_err(Refusal::raise)?;
    let [x, w, h] = [data, w, h].map(|it| matrix::<f64>(py, it.as_ref()));
    MIXTURE.call(py, (x?, w?, h?))
}
