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

#[test]
fn the_generators_of_the_papers_have_their_stated_structure() {
    use nmf_separable::synthetic::{MiddlePoints, Smoothed, SparseSeparable};

    let smoothed = Smoothed { noise: 0.2, ..Smoothed::default() }
        .generate(uniform(9, 10, 0).as_ref())
        .unwrap();
    let signal = &smoothed.w * &smoothed.h;
    assert!(((&smoothed.data - &signal).norm_l2() / signal.norm_l2() - 0.2).abs() < 1e-12);
    // The mean squared norm of Dirichlet(α) weights is (α + 1) / (r α + 1).
    assert!((smoothed.h.squared_norm_l2() / 1000.0 - 1.05 / 1.5).abs() < 0.03);

    let middle = MiddlePoints { bands: 4, rank: 3, noise: 0.5, seed: 0 }.generate().unwrap();
    let moved = &middle.w * faer::col![7.0, 7.0, -2.0] / 12.0;
    assert!(
        (middle.data.col(3) - moved).norm_max() < 1e-15 && middle.data.subcols(0, 3) == middle.w
    );

    let sparse = SparseSeparable::default().generate().unwrap();
    assert_eq!(
        nnls_core::assess::nonzeros(sparse.h.as_ref()),
        [[1; 5].as_slice(), &[2; 20]].concat()
    );
    assert!(sparse.data.col_iter().all(|column| (column.sum() - 1.0).abs() < 1e-14));
    assert!(SparseSeparable { k: 6, ..SparseSeparable::default() }.generate().is_err());
}
