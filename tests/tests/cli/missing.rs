//! NaN in the data of `nnls` is left out, counted and marked.

use conefit::faer::{Mat, mat};
use serde_json::json;

use crate::sandbox::{Sandbox, by_columns, check_close, coefficients, data};

#[test]
fn missing_entries_are_left_out_counted_and_marked() {
    let sandbox = Sandbox::new();
    let mut b = data();
    (b[(0, 2)], b[(1, 3)]) = (f64::NAN, f64::NAN);
    b.col_mut(5).fill(f64::NAN);
    sandbox.put("gaps.npy", b.as_ref());
    sandbox.put("rows.npy", b.transpose());
    sandbox.put_sparse("gaps.mat", b.as_ref());
    for input in ["gaps.npy", "gaps.npy --k 2", "rows.npy --samples rows", "gaps.mat --format npy"]
    {
        let summary = sandbox.json(&format!("nnls a.npy {input} --image 2x3 --fractions --force"));
        assert_eq!((&summary["missing"], &summary["empty_samples"]), (&json!(5), &json!(1)));
        assert!(summary["relative_error"].as_f64().unwrap() < 1e-12);
        let [x, fractions, diagnostics] =
            ["coefficients", "fractions", "diagnostics"].map(|name| {
                let matrix = sandbox.matrix(&format!("{name}.npy"));
                if input.starts_with("rows") { matrix.transpose().to_owned() } else { matrix }
            });
        check_close(x.subcols(0, 5), coefficients().subcols(0, 5));
        check_close(diagnostics.submatrix(1, 0, 1, 5), Mat::ones(1, 5).as_ref());
        check_close(diagnostics.subrows(5, 1), mat![[0.0, 0.0, 1.0, 1.0, 0.0, 3.0]].as_ref());
        for empty in [x.subcols(5, 1), fractions.subcols(5, 1), diagnostics.submatrix(0, 5, 5, 1)] {
            assert!(by_columns(empty).iter().all(|value| value.is_nan()), "{input}");
        }
        assert_eq!(sandbox.map_opacity(0), [255, 255, 255, 255, 255, 0]);
    }
    let text = String::from_utf8(sandbox.succeed("nnls a.npy gaps.npy --force").stdout).unwrap();
    assert!(text.contains("entries: 5; samples with nothing left: 1"), "{text}");
}

#[test]
fn the_best_single_atom_ignores_a_missing_entry() {
    let sandbox = Sandbox::new();
    sandbox.put_vector("gap.npy", &[f64::NAN, 3.0, 6.0]);
    assert_eq!(sandbox.json("nnls a.npy gap.npy --k 1")["missing"], 1);
    check_close(sandbox.matrix("coefficients.npy").as_ref(), mat![[0.0], [3.0]].as_ref());
}

#[test]
fn data_with_nothing_to_fit_gives_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.put_vector("gap.npy", &[f64::NAN; 3]);
    let output = sandbox.succeed("nnls a.npy gap.npy --quiet");
    assert!(String::from_utf8_lossy(&output.stderr).contains("nothing was fitted"));
}

#[test]
fn nan_in_a_bare_dictionary_is_an_error() {
    let sandbox = Sandbox::new();
    let mut a = crate::sandbox::components();
    a[(2, 1)] = f64::NAN;
    sandbox.put("holed.npy", a.as_ref());
    sandbox.check_fails("nnls holed.npy b.npy", 1, "holed.npy has NaN at row 2, column 1");
}
