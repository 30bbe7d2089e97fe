//! Extraction on the scenes of Zhu (2017), against recomputed values and his reference spectra.

mod public;

use conefit::faer::Mat;
use conefit::separable::{
    Abundances, Aggregate, Method, Search, Settings, compare, extract, unmix,
};
use conefit::{Budget, io};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// The data and the reference of Jasper Ridge and of Samson.
fn scenes() -> Option<[[Mat<f64>; 2]; 2]> {
    let folder = public::public_data()?.join("scenes");
    let read = |name| io::read(&io::Source::parse(folder.join(name))).unwrap().data.to_matrix();
    Some([
        ["jasperRidge2_R198.mat:Y", "Jasper_GT.mat:M"].map(read),
        ["samson_1.mat:V", "Samson_GT.mat:M"].map(read),
    ])
}

#[test]
fn spa_and_snpa_make_the_known_picks() {
    let Some([[jasper, _], [samson, _]]) = scenes() else { return };
    let picks = |data: &Mat<f64>, rank: usize, method| {
        extract(data, rank, &Settings { method }, &Budget::default()).unwrap().groups.concat()
    };
    assert_eq!(picks(&jasper, 4, Method::Spa), [5245, 8931, 6864, 5452]);
    assert_eq!(picks(&jasper, 4, Method::Snpa), [5245, 8931, 6864, 7105]);
    assert_eq!(picks(&samson, 3, Method::Spa), [3944, 2824, 3704]);
    assert_eq!(picks(&samson, 3, Method::Snpa), [3944, 2824, 67]);
}

#[test]
fn errors_and_angles_are_the_known_ones() {
    let Some(scenes) = scenes() else { return };
    let sspa = |p, aggregate| Method::Sspa { p: Some(p), aggregate };
    // The error in percent, MRSA and SAD, for each scene.
    let table = [
        (Method::Spa, [[8.6869, 21.423, 18.502], [6.4914, 25.190, 21.995]]),
        (Method::Snpa, [[8.4038, 22.267, 18.003], [3.9927, 2.784, 3.368]]),
        (sspa(100, Aggregate::Median), [[8.7773, 14.920, 14.957], [5.9184, 24.625, 21.701]]),
        (sspa(100, Aggregate::Mean), [[9.0924, 15.438, 15.224], [5.9908, 24.595, 21.870]]),
        (sspa(1000, Aggregate::Median), [[7.0241, 7.034, 8.748], [6.1582, 24.767, 22.697]]),
    ];
    for (method, rows) in table {
        for ([data, truth], [error, mrsa, sad]) in scenes.iter().zip(rows) {
            let found = unmix::<f64>(
                data,
                truth.ncols(),
                &Settings { method },
                &Abundances::default(),
                &Budget::default(),
            )
            .unwrap();
            let angles = compare(&found.w, truth).unwrap();
            assert!((100.0 * found.fit.summary.relative_error - error).abs() < 1e-4, "{method:?}");
            assert!((angles.mrsa.unwrap().mean - mrsa).abs() < 1e-3, "{method:?}");
            assert!((angles.sad_degrees.mean - sad).abs() < 1e-3, "{method:?}");
        }
    }
    for ([data, truth], least) in scenes.iter().zip([3.7825, 2.5093]) {
        let watch = conefit::nnls::Watch::start(&Budget::default());
        let kept: f64 = conefit::nnls::svd::leading(data, truth.ncols(), 1.0, &watch)
            .unwrap()
            .energies
            .iter()
            .sum();
        assert!((100.0 * (1.0 - kept / data.squared_norm_l2()).sqrt() - least).abs() < 1e-4);
    }
}

#[test]
fn the_default_finds_the_materials_with_any_seed_and_among_outliers() {
    let Some(scenes) = scenes() else { return };
    for [data, truth] in &scenes {
        let angle = |data: &Mat<f64>, seed| {
            let search = Search { seed, ..truth.ncols().into() };
            let found = extract(data, search, &Settings::default(), &Budget::default()).unwrap();
            compare(found.w, truth).unwrap().sad_degrees.mean
        };
        let clean = Vec::from_iter((0..10).map(|seed| angle(data, seed)));
        assert!(clean.iter().all(|&angle| angle <= 2.5), "{clean:?}");
        let count = data.ncols();
        let lights: [&dyn Fn(usize) -> usize; 3] = [&|j| j, &|j| count - j, &|j| j * 7919 % count];
        for light in lights {
            let lit = Mat::from_fn(data.nrows(), count, |i, j| {
                data[(i, j)] * (0.5 + light(j) as f64 / count as f64)
            });
            assert!(angle(&lit, 0) <= 3.0);
        }
        for (seed, factor) in (0..).zip([1.0, 3.0, 10.0]) {
            let (mut rng, mut spoilt, top) =
                (Xoshiro256PlusPlus::seed_from_u64(seed), data.clone(), factor * data.norm_max());
            for _ in 0..data.ncols().div_ceil(1000) {
                spoilt
                    .col_as_slice_mut(rng.random_range(0..data.ncols()))
                    .fill_with(|| rng.random_range(0.0..top));
            }
            assert!(angle(&spoilt, seed) <= clean[seed as usize] + 0.5);
        }
    }
}
