use nmf_separable::synthetic::Smoothed;
use nmf_separable::{Abundances, estimate_rank, unmix};

use super::*;

fn rank_of(data: &Mat<f64>) -> usize {
    estimate_rank(data, 0, &Budget::default()).unwrap().rank
}

#[test]
fn nine_scenes_in_ten_get_their_rank_at_30_db() {
    let is_right = |seed: &u64| {
        let materials = 3 + *seed as usize % 8;
        let settings =
            SceneSettings { height: 50, width: 50, materials, seed: *seed, ..Default::default() };
        rank_of(&Scene::generate(&settings).unwrap().data) == materials
    };
    assert!((0..40).filter(is_right).count() >= 36);
}

#[test]
fn shape_outliers_dead_bands_and_uneven_noise_do_not_mislead() {
    for (bands, samples, noise) in
        [(50, 3000, 0.03), (50, 3000, 0.0), (1500, 60, 0.03), (80, 30, 0.0)]
    {
        let truth = Smoothed { samples, noise, concentration: 0.3, seed: 1 };
        let truth = truth.generate(spectra(bands, 5, 1).as_ref()).unwrap();
        assert_eq!(rank_of(&map(&truth.data, |x| x * 1e200)), 5, "{bands} x {samples} at {noise}");
        let found = estimate_rank(&truth.data, 0, &Budget::default()).unwrap();
        assert!(
            (found.noise - noise).abs() < 0.005 && (found.least_errors[4] - noise).abs() < 0.005
        );
    }
    let truth = Smoothed { samples: 3000, noise: 0.02, concentration: 0.3, seed: 2 };
    let truth = truth.generate(spectra(50, 5, 2).as_ref()).unwrap();
    let (clean, wild) = (&truth.w * &truth.h, uniform(50, 3000, 3));
    let entry = |i: usize, j: usize| match (i, j % 500) {
        (10..13, _) => 0.0,
        (_, 7) => 5.0 * wild[(i, j)],
        _ => clean[(i, j)] + (truth.data[(i, j)] - clean[(i, j)]) * (0.3 + (i % 7) as f64 / 2.0),
    };
    assert_eq!(rank_of(&Mat::from_fn(50, 3000, entry)), 5);
}

#[test]
fn unmix_reports_the_errors_that_nearby_ranks_give() {
    let settings =
        SceneSettings { height: 30, width: 30, bands: 40, materials: 4, ..Default::default() };
    let data = Scene::generate(&settings).unwrap().data;
    let at = |rank| {
        let search = Search { rank, ..Search::default() };
        unmix::<f64>(
            &data,
            search,
            &Settings::default(),
            &Abundances::default(),
            &Budget::default(),
        )
        .unwrap()
    };
    let estimate = at(None).estimate.unwrap();
    assert_eq!(
        estimate.errors,
        Vec::from_iter((2..=6).map(|rank| (rank, at(Some(rank)).fit.summary.relative_error)))
    );
    assert!(estimate.errors.iter().all(|&(rank, error)| estimate.least_errors[rank - 1] <= error));
}
