//! What the commands write, against planted factors.

use conefit::faer::{Mat, mat};
use conefit::io::{Dataset, Dtype, Order};
use serde_json::json;

use crate::sandbox::{Sandbox, by_columns, check_close, coefficients, components, data};

#[test]
fn nnls_recovers_planted_coefficients_and_prints_its_summary_file() {
    let sandbox = Sandbox::new();
    let output = sandbox.succeed("nnls a.npy b.npy --json");
    assert_eq!(output.stdout, sandbox.tree("conefit-out")["summary.json"]);
    check_close(sandbox.matrix("coefficients.npy").as_ref(), coefficients().as_ref());
    check_close(sandbox.matrix("components.npy").as_ref(), components().as_ref());
}

#[test]
fn diagnostics_and_fractions_describe_each_sample() {
    let sandbox = Sandbox::new();
    sandbox.put("axes.npy", Mat::identity(3, 2).as_ref());
    sandbox.put("point.npy", mat![[3.0], [4.0], [12.0]].as_ref());
    let summary = sandbox.json("nnls axes.npy point.npy --fractions");
    assert_eq!((&summary["status"], &summary["nonzeros"]), (&json!("optimal"), &json!(2)));
    assert!((summary["relative_error"].as_f64().unwrap() - 12.0 / 13.0).abs() < 1e-12);
    let expected = mat![[12.0], [5.0 / 13.0], [2.0], [0.0], [0.0], [0.0], [0.0]];
    check_close(sandbox.matrix("diagnostics.npy").as_ref(), expected.as_ref());
    check_close(sandbox.matrix("fractions.npy").as_ref(), mat![[3.0 / 7.0], [4.0 / 7.0]].as_ref());
}

#[test]
fn constraints_reach_the_solver() {
    let sandbox = Sandbox::new();
    sandbox.put("axes.npy", Mat::identity(2, 2).as_ref());
    sandbox.put("points.npy", mat![[0.9, 0.1], [0.5, 0.3]].as_ref());
    for (flag, expected) in [
        ("--sum eq", mat![[0.7, 0.4], [0.3, 0.6]]),
        ("--sum le", mat![[0.7, 0.1], [0.3, 0.3]]),
        ("--k 1", mat![[0.9, 0.0], [0.0, 0.3]]),
    ] {
        sandbox.succeed(&format!("nnls axes.npy points.npy --force {flag}"));
        check_close(sandbox.matrix("coefficients.npy").as_ref(), expected.as_ref());
    }
    assert_eq!(sandbox.json("unmix b.npy --rank 2 --k 1 --force")["nonzeros"], 5);
    sandbox.succeed("unmix b.npy --rank 2 --sum eq --force");
    let sums = Mat::<f64>::ones(1, 2) * sandbox.matrix("coefficients.npy");
    check_close(sums.as_ref(), Mat::ones(1, 6).as_ref());
}

#[test]
fn results_keep_the_format_and_the_orientation_of_the_data() {
    let sandbox = Sandbox::new();
    sandbox.put("at.npy", components().transpose());
    sandbox.put("bt.mat", data().transpose());
    for line in ["nnls at.npy bt.mat", "unmix bt.mat --rank 2 --method spa --truth at.npy"] {
        sandbox.succeed(&format!("{line} --samples rows --atoms-in rows --force"));
        check_close(sandbox.matrix("coefficients.mat").as_ref(), coefficients().transpose());
        check_close(sandbox.matrix("components.mat").as_ref(), components().transpose());
        let diagnostics = sandbox.matrix("diagnostics.mat");
        check_close(diagnostics.subcols(1, 1), Mat::ones(6, 1).as_ref());
    }
}

#[test]
fn results_are_single_only_if_every_input_is() {
    let sandbox = Sandbox::new();
    for (name, matrix) in [("a32.npy", components()), ("b32.npy", data())] {
        let values: Vec<f32> = by_columns(matrix.as_ref()).iter().map(|&it| it as f32).collect();
        sandbox.put_dataset(name, &Dataset::new(values, &[3, matrix.ncols()], Order::F).unwrap());
    }
    for (line, dtype) in [
        ("nnls a32.npy b32.npy", Dtype::F32),
        ("nnls a.npy b32.npy", Dtype::F64),
        ("nnls a32.npy b.npy", Dtype::F64),
        ("unmix b32.npy --rank 2", Dtype::F32),
    ] {
        sandbox.succeed(&format!("{line} --force"));
        assert_eq!(sandbox.result("coefficients.npy").dtype(), dtype, "{line}");
        check_close(sandbox.matrix("coefficients.npy").as_ref(), coefficients().as_ref());
    }
}

#[test]
fn maps_put_each_sample_at_its_pixel() {
    let sandbox = Sandbox::new();
    let cube = |values, order| Dataset::new(values, &[2, 3, 3], order).unwrap();
    sandbox.put_dataset("c.npy", &cube(by_columns(data().as_ref()), Order::C));
    sandbox.put_dataset("f.npy", &cube(by_columns(data().transpose()), Order::F));
    let (by_row, by_column) = ([255, 0, 128, 64, 0, 191], [255, 128, 0, 0, 64, 191]);
    for (input, pixels, shape) in [
        ("b.npy --image 2x3", by_row, &[2, 6][..]),
        ("b.npy --image 2x3:F", by_column, &[2, 6]),
        ("c.npy", by_row, &[2, 3, 2]),
        ("f.npy", by_column, &[2, 3, 2]),
    ] {
        sandbox.succeed(&format!("nnls a.npy {input} --force"));
        let (width, found) = sandbox.map(0);
        let is_near = found.iter().zip(pixels).all(|(found, pixel)| found.abs_diff(pixel) <= 1);
        assert!(width == 3 && found.len() == 6 && is_near, "{input}: {found:?}");
        assert_eq!(sandbox.result("coefficients.npy").array_shape(), shape);
    }
}

#[test]
fn a_vector_is_one_sample() {
    let sandbox = Sandbox::new();
    sandbox.put_dataset("v.npy", &Dataset::new(vec![8_u8, 5, 6], &[3], Order::C).unwrap());
    sandbox.succeed("nnls a.npy v.npy");
    assert_eq!(sandbox.result("coefficients.npy").array_shape(), [2]);
    check_close(sandbox.matrix("coefficients.npy").as_ref(), mat![[2.0], [3.0]].as_ref());
}

#[test]
fn info_counts_missing_entries_and_sums_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.put("gaps.npy", mat![[1.5, f64::NAN, -4.0], [f64::NAN, 2.0, 0.25]].as_ref());
    let info = sandbox.json("info gaps.npy");
    let found = ["shape", "dtype", "missing", "sum"].map(|key| info[key].clone());
    assert_eq!(found, [json!([2, 3]), json!("float64"), json!(2), json!(-0.25)]);
}

#[test]
fn the_demo_finds_its_truth_whatever_the_threads() {
    let sandbox = Sandbox::new();
    let run = |flags: &str| {
        let summary = sandbox.json(&format!("demo {flags}"));
        assert!(summary["mean_sad_degrees"].as_f64().unwrap() < 3.0, "{summary}");
        sandbox.tree("conefit-demo").remove("coefficients.npy").unwrap()
    };
    let first = run("--threads 1");
    assert!(first == run("--threads 3") && first != run("--seed 1"));
}
