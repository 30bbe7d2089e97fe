//! The default method, on scenes that are hard in one way each.

use nmf_separable::synthetic::{Mixture, Smoothed};

use super::*;

const SAMPLES: usize = 5000;

fn mixed(w: &Mat<f64>, concentration: f64, noise: f64, seed: u64) -> Mixture {
    Smoothed { samples: SAMPLES, concentration, noise, seed }.generate(w.as_ref()).unwrap()
}

/// The noise of a mixture, added to other abundances.
fn remixed(mixture: &Mixture, h: impl Fn(usize, usize) -> f64) -> Mat<f64> {
    &mixture.data + &mixture.w * (Mat::from_fn(mixture.h.nrows(), SAMPLES, h) - &mixture.h)
}

#[track_caller]
fn check(data: &Mat<f64>, truth: &Mat<f64>, degrees: f64) -> nmf_separable::Choice {
    let found = run(data, truth.ncols(), Method::Auto);
    let worst = worst_angle(&found.w, truth);
    assert!(worst < degrees, "{worst}° at rank {}", truth.ncols());
    found.choice.unwrap()
}

#[test]
fn ranks_and_noise_levels_need_no_tuning() {
    for (rank, noise, degrees) in
        [(1, 0.03, 0.5), (2, 0.1, 1.0), (4, 0.1, 2.0), (7, 0.03, 1.0), (10, 0.003, 0.3)]
    {
        let truth = mixed(&spectra(60, rank, 1), 0.1, noise, 2);
        assert!(check(&truth.data, &truth.w, degrees).outliers.is_empty());
    }
}

#[test]
fn outliers_and_dead_stuck_and_saturated_pixels_are_set_aside() {
    let truth = mixed(&spectra(60, 4, 2), 0.2, 0.03, 3);
    let (noise, top) = (uniform(60, SAMPLES, 4), truth.data.norm_max());
    let spoilers: [&dyn Fn(usize, usize) -> f64; 8] = [
        &|i, j| top * noise[(i, j)],
        &|i, j| 10.0 * top * noise[(i, j)],
        &|i, j| 1e30 * noise[(i, j)],
        &|_, _| 3.0 * top,
        &|_, _| -3.4e38,
        &|i, _| top * noise[(i, 0)],
        &|i, j| if i == 17 { 9.0 } else { truth.data[(i, j)] },
        &|i, j| (4.0 * truth.data[(i, j)]).min(1.1 * top),
    ];
    let spoilt = Vec::from_iter((7..SAMPLES).step_by(200));
    for spoil in spoilers {
        let entry = |i, j| match j % 200 {
            7 => spoil(i, j),
            8..20 => 0.0,
            20 => 1e-3 * (noise[(i, j)] - 0.5),
            _ => truth.data[(i, j)],
        };
        assert_eq!(check(&Mat::from_fn(60, SAMPLES, entry), &truth.w, 0.7).outliers, spoilt);
    }
}

#[test]
fn a_dark_material_is_found_under_uneven_light() {
    let mut w = spectra(60, 4, 5);
    w.col_mut(2).iter_mut().for_each(|value| *value *= 0.1);
    let truth = mixed(&w, 0.2, 0.02, 6);
    check(
        &remixed(&truth, |k, j| truth.h[(k, j)] * (0.3 + 1.4 * j as f64 / SAMPLES as f64)),
        &w,
        2.5,
    );
}

#[test]
fn a_material_in_one_sample_of_five_hundred_is_found() {
    for seed in 0..5 {
        let truth = mixed(&spectra(60, 5, seed), 0.3, 0.03, seed);
        let data = remixed(&truth, |k, j| match (j % 500 == 9, k == 4) {
            (false, false) => truth.h[(k, j)] + truth.h[(4, j)] / 4.0,
            (is_rare, is_its) => f64::from(is_rare && is_its),
        });
        check(&data, &truth.w, 1.5);
    }
}

#[test]
fn vertices_are_extended_only_where_no_sample_is_pure() {
    let truth = mixed(&spectra(60, 4, 7), 0.3, 0.01, 8);
    assert!(!check(&truth.data, &truth.w, 0.3).extended);
    // The corners are cut off, and the facets are left.
    let is_pure = |j: usize| truth.h.col(j).norm_max() > 0.8;
    let data = remixed(&truth, |k, j| if is_pure(j) { 0.25 } else { truth.h[(k, j)] });
    assert!(worst_angle(&run(&data, 4, Method::Spa).w, &truth.w) > 4.0);
    assert!(check(&data, &truth.w, 1.0).extended);
}

#[test]
fn single_pure_samples_of_exact_data_are_found_beyond_the_drawn_ones() {
    let truth = Smoothed { samples: 60_000, concentration: 20.0, ..Smoothed::default() };
    let truth = truth.generate(spectra(15, 4, 9).as_ref()).unwrap();
    let found = run(&truth.data, 4, Method::Auto);
    assert_eq!(picks(&found), [0, 1, 2, 3]);
    assert!(worst_angle(&found.w, &truth.w) < 1e-10);
}

#[test]
fn a_few_noisy_bands_do_not_hide_that_no_sample_is_pure() {
    let truth = mixed(&spectra(60, 5, 10), 2.0, 0.01, 11);
    let clean = &truth.w * &truth.h;
    let entry = |i, j| {
        clean[(i, j)] + (truth.data[(i, j)] - clean[(i, j)]) * if i % 12 == 0 { 6.0 } else { 1.0 }
    };
    let data = Mat::from_fn(60, SAMPLES - 5, |i, j| entry(i, j + 5));
    assert!(check(&data, &truth.w, 3.0).extended);
}

#[test]
fn scattered_gaps_are_filled_to_the_noise_unless_most_samples_are_complete() {
    let (truth, chance) = (mixed(&spectra(60, 4, 12), 0.2, 0.01, 13), uniform(60, SAMPLES, 14));
    let fill = |share: f64| {
        let entry =
            |i, j| if chance[(i, j)] < share || j == 9 { f64::NAN } else { truth.data[(i, j)] };
        nmf_separable::fill_gaps(Mat::from_fn(60, SAMPLES, entry), Some(4), &Budget::default())
    };
    let mut filled = fill(0.1).unwrap();
    assert_eq!(filled.col(9).norm_max(), 0.0);
    filled.col_mut(9).copy_from(truth.data.col(9));
    assert!((filled - &truth.data).norm_l2() < 0.005 * truth.data.norm_l2());
    assert!(fill(0.001).is_none());
}
