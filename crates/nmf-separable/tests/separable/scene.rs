use nmf_separable::{Scene, SceneSettings, compare};

use super::*;

#[test]
fn a_scene_is_its_truth_plus_the_stated_noise_in_coherent_patches() {
    let settings = SceneSettings { height: 70, width: 110, bands: 40, ..SceneSettings::default() };
    let scene = Scene::generate(&settings).unwrap();
    let h = &scene.abundances;
    let clean = &scene.spectra * h;
    let snr = 20.0 * (clean.norm_l2() / (&scene.data - &clean).norm_l2()).log10();
    assert!((snr - settings.snr_db).abs() < 0.1);
    assert!(
        h.col_iter().all(|pixel| (pixel.sum() - 1.0).abs() < 1e-12 && pixel.min().unwrap() >= 0.0)
    );
    let change = |step: usize| (h.subcols(0, 7000) - h.subcols(step, 7000)).norm_l2();
    assert!(change(1).max(change(110)) < 0.3 * change(55));
    assert_eq!(Scene::generate(&settings).unwrap(), scene);
    assert_ne!(Scene::generate(&SceneSettings { seed: 1, ..settings }).unwrap().data, scene.data);
}

#[test]
fn the_default_finds_the_materials_better_than_spa_for_every_seed() {
    for seed in 0..10 {
        let scene = Scene::generate(&SceneSettings { seed, ..SceneSettings::default() }).unwrap();
        let angle = |method| {
            compare(run(&scene.data, 5, method).w, &scene.spectra).unwrap().sad_degrees.mean
        };
        let (default, spa) = (angle(Method::Auto), angle(Method::Spa));
        assert!(default < 1.0 && default < spa / 2.0, "seed {seed}: {default} and {spa}");
    }
}

#[test]
fn impossible_settings_are_refused() {
    let default = SceneSettings::default();
    for settings in [
        SceneSettings { height: 0, ..default },
        SceneSettings { width: usize::MAX, ..default },
        SceneSettings { materials: 0, ..default },
        SceneSettings { bands: 4, ..default },
        SceneSettings { snr_db: f64::NAN, ..default },
    ] {
        assert!(Scene::generate(&settings).is_err(), "{settings:?}");
    }
}
