//! Finds the materials of a generated scene.

use nmf_separable::nnls_core::Budget;
use nmf_separable::{Abundances, Error, Scene, SceneSettings, Settings, compare, unmix};

fn main() -> Result<(), Error> {
    let scene = Scene::generate(&SceneSettings {
        height: 20,
        width: 20,
        bands: 20,
        materials: 3,
        ..SceneSettings::default()
    })?;
    let found = unmix::<f64>(
        &scene.data,
        3,
        &Settings::default(),
        &Abundances::default(),
        &Budget::default(),
    )?;
    let degrees = compare(&found.w, &scene.spectra)?.sad_degrees.mean;
    assert!(degrees < 2.0);
    println!("the spectra are {degrees:.2}° from the truth");
    Ok(())
}
