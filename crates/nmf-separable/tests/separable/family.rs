//! SNPA and the random methods, sparse data, and fixed vertices.

use nmf_separable::synthetic::{MiddlePoints, Smoothed};
use nmf_separable::{Error, Shortfall, compare, extract};
use nnls_core::{Sum, sparse_view};

use super::*;

#[test]
fn snpa_picks_what_solving_every_column_again_would() {
    for seed in 0..20 {
        let (rows, rank) = (3 + seed as usize, 8);
        let data = planted(rows, 1500, rank, 0.05, seed);
        let longest =
            (0..1500).max_by(|&a, &b| data.col(a).norm_l2().total_cmp(&data.col(b).norm_l2()));
        let mut expected = Vec::from_iter(longest);
        while expected.len() < rank {
            let w = Mat::from_fn(rows, expected.len(), |i, k| data[(i, expected[k])]);
            let settings = nnls_core::Settings { sum: Sum::AtMostOne, ..Default::default() };
            let left = nnls_core::solve(w.as_ref(), &data, &settings, &Budget::default())
                .unwrap()
                .residual_norm;
            expected.extend((0..1500).max_by(|&a, &b| left[a].total_cmp(&left[b])));
        }
        assert_eq!(run(&data, rank, Method::Snpa).groups.concat(), expected, "seed {seed}");
    }
}

#[test]
fn snpa_finds_more_vertices_than_rows_and_no_more_than_there_are() {
    let arc = Mat::from_fn(2, 5, |i, k| (0.1 + 0.3 * k as f64 - i as f64 * 1.57).cos());
    let data =
        Smoothed { concentration: 1.0, ..Smoothed::default() }.generate(arc.as_ref()).unwrap().data;
    let found = run(&data, 7, Method::Snpa);
    assert_eq!((picks(&found), found.shortfall), (vec![0, 1, 2, 3, 4], Some(Shortfall::Explained)));
}

#[test]
fn every_one_point_method_recovers_noiseless_vertices() {
    for seed in 0..10 {
        // The second shape is tall enough for subspace iteration.
        for bands in [20, 600] {
            let truth = MiddlePoints { bands, rank: 6, noise: 0.0, seed }.generate().unwrap();
            assert_eq!(truth.data.ncols(), 21);
            for method in [Method::Spa, Method::Snpa, Method::Vca, Method::Auto, svca(1)] {
                let found = run(&truth.data, Search { seed, ..6.into() }, method);
                assert_eq!(picks(&found), [0, 1, 2, 3, 4, 5], "{method:?}");
                assert!(worst_angle(&found.w, &truth.w) < 1e-8);
            }
        }
    }
}

#[test]
fn smoothed_vertices_are_the_aggregates_of_their_groups() {
    let data = planted(12, 400, 4, 0.05, 2);
    let leading = data.thin_svd().unwrap().U().subcols(0, 4).to_owned();
    let mean = Aggregate::Mean;
    for method in
        [Method::Alls { p: Some(9), aggregate: mean }, Method::Svca { p: Some(9), aggregate: mean }]
    {
        let found = run(&data, 4, method);
        let mut means =
            Mat::from_fn(12, 4, |i, k| found.groups[k].iter().map(|&j| data[(i, j)] / 9.0).sum());
        if method.name() == "svca" {
            means = &leading * (leading.transpose() * means);
        }
        assert!((means - &found.w).norm_max() < 1e-12);
        assert_ne!(run(&data, Search { seed: 1, ..4.into() }, method).groups, found.groups);
    }
}

#[test]
fn svca_and_sspa_beat_the_others_as_noise_grows() {
    let alls = Method::Alls { p: Some(30), aggregate: Aggregate::Mean };
    let methods = [svca(30), sspa(30, Aggregate::Median), Method::Vca, Method::Spa, alls];
    let mut errors = [0.0; 5];
    for seed in 0..10 {
        let truth = Smoothed { noise: 0.3, seed, ..Smoothed::default() }
            .generate(spectra(100, 10, seed).as_ref())
            .unwrap();
        for (error, method) in errors.iter_mut().zip(methods) {
            *error += compare(run(&truth.data, 10, method).w, &truth.w).unwrap().mrsa.unwrap().mean;
        }
    }
    assert!(errors[2..].iter().all(|&other| errors[0].max(errors[1]) < other), "{errors:?}");
}

#[test]
fn sparse_data_gives_what_its_dense_copy_does() {
    for rows in [40, 900] {
        let w = map(&uniform(rows, 4, 1), |x| (x - 0.9).max(0.0));
        let pure = Smoothed { samples: 300, concentration: 0.2, ..Smoothed::default() }
            .generate(w.as_ref())
            .unwrap();
        let jitter = uniform(rows, 300, 2);
        let data = Mat::from_fn(rows, 300, |i, j| {
            (pure.data[(i, j)] * (1.0 + 0.1 * jitter[(i, j)]) - 0.002).max(0.0)
        });
        let (mut starts, mut places, mut values) = (vec![0], Vec::new(), Vec::new());
        for column in data.col_iter() {
            for (row, &value) in column.iter().enumerate().filter(|entry| *entry.1 != 0.0) {
                places.push(row);
                values.push(value);
            }
            starts.push(values.len());
        }
        let sparse = sparse_view(data.shape(), &starts, &places, &values).unwrap();
        for method in METHODS.into_iter().chain(OTHERS) {
            let (found, expected) = (run(sparse, 4, method), run(&data, 4, method));
            assert!(worst_angle(&found.w, &expected.w) < 1e-6, "{method:?}");
            assert_eq!(picks(&found), picks(&expected), "{method:?}");
        }
    }
}

#[test]
fn fixed_vertices_in_other_units_stay_and_the_others_are_found() {
    let truth = Smoothed { noise: 0.01, concentration: 0.1, ..Smoothed::default() };
    let truth = truth.generate(spectra(40, 5, 3).as_ref()).unwrap();
    let fixed = map(&truth.w.subcols(1, 2).to_owned(), |x| 1e-4 * x);
    for method in METHODS.into_iter().chain([Method::Auto, Method::Snpa, Method::Vca, svca(5)]) {
        let found = run(&truth.data, Search { fixed: Some(fixed.as_ref()), ..5.into() }, method);
        assert_eq!(found.w.subcols(0, 2), fixed);
        assert!(found.groups[1].is_empty() && worst_angle(&found.w, &truth.w) < 1.5, "{method:?}");
        let only = run(&truth.data, Search { fixed: Some(fixed.as_ref()), ..2.into() }, method);
        assert_eq!(only.w, fixed);
    }
    let refusal = |fixed: Mat<f64>, rank: usize| {
        let search = Search { fixed: Some(fixed.as_ref()), ..rank.into() };
        extract(&truth.data, search, &Settings::default(), &Budget::default()).unwrap_err()
    };
    assert_eq!(refusal(fixed, 1), Error::TooManyFixed { rank: 1, fixed: 2 });
    assert_eq!(refusal(Mat::ones(39, 1), 3), Error::FixedRows { found: 39, rows: 40 });
    assert_eq!(refusal(Mat::ones(40, 2), 3), Error::FixedDependent { col: 1 });
}
