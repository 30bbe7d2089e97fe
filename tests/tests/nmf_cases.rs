//! Hard inputs, and public data with recomputed check values.

mod public;

use std::fs;
use std::path::Path;

use conefit::faer::Mat;
use conefit::nmf::{Factorization, Init, Precision, Settings, factorize};
use conefit::{Budget, io};

fn read(path: &Path) -> Mat<f64> {
    io::read(&io::Source::parse(path)).unwrap().data.to_matrix()
}

fn by_default(data: &Mat<f64>, rank: usize) -> Factorization<f64> {
    factorize(data, rank, &Settings::default(), &Budget::default()).unwrap()
}

#[test]
fn every_case_passes_with_defaults() {
    let cases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cases/nmf")).unwrap();
    let cases = Vec::from_iter(cases.map(|case| case.unwrap().path()));
    assert_eq!(cases.len(), 7);
    for case in cases {
        let expected: serde_json::Value =
            serde_json::from_slice(&fs::read(case.join("expected.json")).unwrap()).unwrap();
        let data = read(&case.join("X.npy"));
        let found = by_default(&data, expected["rank"].as_u64().unwrap() as usize);
        let entries =
            found.w.col_iter().flat_map(|column| column.iter()).chain(&found.fit.coefficients);
        assert!(entries.into_iter().all(|value| (0.0..f64::INFINITY).contains(value)), "{case:?}");
        let error = (&found.w * found.fit.x() - &data).norm_l2() / data.norm_l2();
        assert!(error <= expected["max_relative_error"].as_f64().unwrap(), "{case:?}: {error}");
    }
}

#[test]
fn the_faces_have_their_known_errors_from_nndsvd() {
    let Some(folder) = public::public_data() else { return };
    let data = read(&folder.join("faces/CBCL.mat"));
    let percent = |iterations, is_plain: bool| {
        let mut settings = Settings::default();
        (settings.init, settings.tolerance) = (Init::Nndsvd, 0.0);
        if is_plain {
            (settings.sweeps, settings.extrapolate, settings.precision) =
                (Some(1), Some(false), Precision::Double);
        }
        let budget = Budget { max_iterations: Some(iterations), ..Budget::default() };
        100.0 * factorize::<f64>(&data, 49, &settings, &budget).unwrap().fit.summary.relative_error
    };
    for (iterations, expected) in [(0, 31.2645), (1, 18.1720), (10, 10.5905), (100, 8.5689)] {
        assert!((percent(iterations, true) - expected).abs() < 1e-4, "{iterations}");
    }
    // No factorization can beat the truncated SVD.
    assert!((7.4280..=8.2).contains(&percent(150, false)));
}

#[test]
fn each_limb_of_the_swimmer_gets_a_component_of_its_own() {
    let Some(folder) = public::public_data() else { return };
    let data = read(&folder.join("faces/Swimmer.mat"));
    let moving =
        Vec::from_iter((0..data.nrows()).filter(|&row| data.row(row).iter().any(|&x| x == 0.0)));
    assert_eq!(data.nrows() - moving.len(), 14);
    // A limb is a set of pixels that are lit in the same images.
    let is_first = |&&row: &&usize| {
        data.row(row).sum() > 0.0 && (0..row).all(|other| data.row(other) != data.row(row))
    };
    let leaders = Vec::from_iter(moving.iter().filter(is_first));
    let limbs = Mat::from_fn(moving.len(), leaders.len(), |i, k| {
        f64::from(data.row(moving[i]) == data.row(*leaders[k]))
    });
    for rank in [16, 17] {
        let found = by_default(&data, rank);
        // The torso's component is zero here, which would have no angle.
        let w = Mat::from_fn(moving.len(), rank, |i, k| found.w[(moving[i], k)] + 1e-12);
        let pairs = conefit::separable::compare(w, &limbs).unwrap().sad_degrees.pairs;
        assert!(found.fit.summary.relative_error < 1e-4 && pairs.len() == 16);
        assert!(pairs.iter().all(|pair| pair.angle.to_radians().cos() >= 0.99));
    }
}
