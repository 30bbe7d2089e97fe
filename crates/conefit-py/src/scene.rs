//! `conefit.make_scene`.

use conefit::io::{Image, Order};
use conefit::separable::{Scene, SceneSettings};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arguments::{Integer, optional_count};
use crate::errors::Refusal;
use crate::layout::Layout;
use crate::package::Import;
use crate::results::{matrix, packed};

static SCENE: Import = Import::new("conefit._results.scene", "Scene");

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
