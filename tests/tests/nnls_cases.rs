//! The hard NNLS problems in `cases/nnls`, alone and as one column among many.

use std::path::Path;

use conefit::faer::Mat;
use conefit::nnls::{self, Method, Settings};
use conefit::{Budget, Status, io};

fn matrix(path: &Path) -> Mat<f64> {
    io::read(&io::Source::parse(path)).unwrap().data.to_matrix()
}

#[test]
fn every_case_reaches_its_known_optimum() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("cases/nnls").read_dir().unwrap();
    let cases: Vec<_> = cases.map(|entry| entry.unwrap().path()).collect();
    assert_eq!(cases.len(), 14);
    for case in cases {
        let (a, b) = (matrix(&case.join("A.npy")), matrix(&case.join("b.npy")));
        let text = std::fs::read_to_string(case.join("expected.json")).unwrap();
        let expected: serde_json::Value = serde_json::from_str(&text).unwrap();
        let [optimum, norm, tolerance] = ["optimal_residual_norm", "norm_b", "tolerance"]
            .map(|key| expected[key].as_f64().unwrap());
        let unit = nnls::unit_scale(b.norm_max());
        for method in
            [Method::Auto, Method::BlockPivoting, Method::GramActiveSet, Method::QrActiveSet]
        {
            for (columns, place) in [(1, 0), (600, 301)] {
                let other =
                    |i: usize, j: usize| b[((i + j) % b.nrows(), 0)] + a[(i, j % a.ncols())];
                let many = Mat::from_fn(b.nrows(), columns, |i, j| {
                    if j == place { b[(i, 0)] } else { other(i, j) }
                });
                let settings = Settings { method, ..Settings::default() };
                let fit = nnls::solve(a.as_ref(), &many, &settings, &Budget::default()).unwrap();
                let x = fit.x().subcols(place, 1);
                let residual = ((&a * unit) * x - &b * unit).norm_l2() / unit;
                let context =
                    format!("{} by {method:?} among {columns}: {residual:e}", case.display());
                assert_eq!(fit.summary.status, Status::Optimal, "{context}");
                assert!(x.col(0).iter().all(|x| (0.0..f64::INFINITY).contains(x)), "{context}");
                assert!(residual <= optimum + tolerance.min(1e-11) * norm, "{context}");
                assert!((fit.residual_norm[place] - residual).abs() <= 1e-11 * norm, "{context}");
            }
        }
    }
}
