//! `conefit nmf`, and `nnls --loss kl`.

use conefit::faer::{Mat, mat};
use serde_json::json;

use crate::sandbox::{Sandbox, check_close, components, data};

#[test]
fn every_method_rebuilds_planted_data_from_its_files() {
    let sandbox = Sandbox::new();
    for flags in [
        "",
        "--method anls",
        "--method pg --init random",
        "--k 2 --k-w 2",
        "--starts 3 --fixed a.npy --atoms 0",
    ] {
        let summary = sandbox.json(&format!("nmf b.npy --rank 2 --truth a.npy --force {flags}"));
        check_close(
            (sandbox.matrix("components.npy") * sandbox.matrix("coefficients.npy")).as_ref(),
            data().as_ref(),
        );
        assert_eq!(summary["status"], "converged");
        assert_eq!(summary["history"]["error"].as_array().unwrap().len(), summary["iterations"]);
        assert!(summary["mean_sad_degrees"].as_f64().unwrap() < 1e-3, "{flags}");
    }
    assert!(
        sandbox.json("nmf b.npy --rank 2 --loss kl --force")["divergence"].as_f64().unwrap() < 1e-6
    );
}

#[test]
fn a_run_goes_on_from_the_files_of_an_earlier_one() {
    let sandbox = Sandbox::new();
    sandbox.succeed("generate scene --height 9 --width 8 --bands 20 --rank 3");
    let first = sandbox.json("nmf conefit-data/data.npy --rank 3 --max-iter 4 -o first");
    let start = "--start-w first/components.npy --start-h first/coefficients.npy";
    let second = sandbox.json(&format!("nmf conefit-data/data.npy --rank 3 --max-iter 0 {start}"));
    assert_eq!(first["status"], "iteration_limit");
    assert!(
        (first["relative_error"].as_f64().unwrap() - second["relative_error"].as_f64().unwrap())
            .abs()
            < 1e-12
    );
    let chosen = sandbox.json("nmf conefit-data/data.npy --rank auto --force");
    assert_eq!((&chosen["components"], &chosen["rank_curve"][2]["rank"]), (&json!(3), &json!(3)));
}

#[test]
fn gaps_and_weightless_entries_are_left_out() {
    let (sandbox, whole) = (Sandbox::new(), mat![[1.0], [2.0], [3.0]] * mat![[1.0, 2.0, 4.0]]);
    sandbox.put_text("torn.csv", "1,2,4\n2,,8\n3,6,99\n");
    sandbox.put("weights.npy", Mat::from_fn(3, 3, |i, j| f64::from(i + j < 4)).as_ref());
    assert_eq!(
        sandbox.json("nmf torn.csv --rank 1 --weights weights.npy --format npy --axis no")["missing"],
        1
    );
    assert!(
        (sandbox.matrix("components.npy") * sandbox.matrix("coefficients.npy") - whole).norm_max()
            < 1e-4
    );
}

#[test]
fn components_are_drawn_as_pictures_that_a_later_run_replaces() {
    let sandbox = Sandbox::new();
    sandbox.succeed("nmf b.npy --rank 2 --feature-image 3x1");
    let pictures = Vec::from_iter(sandbox.tree("conefit-out/maps").into_keys());
    assert_eq!(pictures, ["basis.png", "basis_0.png", "basis_1.png"]);
    sandbox.succeed("nmf b.npy --rank 1 --force");
    assert!(!sandbox.path("conefit-out/maps").exists());
    sandbox.check_fails("nmf b.npy --rank 2 --feature-image 2x2 --force", 1, "has 3 values");
}

#[test]
fn the_kl_loss_fits_known_components_and_refuses_what_it_cannot_do() {
    let sandbox = Sandbox::new();
    sandbox.put("one.npy", components().subcols(0, 1));
    // With one atom, the optimum matches the sum of the entries that it can explain.
    let summary = sandbox.json("nnls one.npy b.npy --loss kl");
    check_close(
        sandbox.matrix("coefficients.npy").as_ref(),
        (mat![[0.2, 0.2, 0.0]] * data()).as_ref(),
    );
    assert_eq!((&summary["status"], &summary["divergence"]), (&json!("optimal"), &json!(null)));
    sandbox.put("signed.npy", mat![[1.0, 2.0], [0.0, -3.0], [1.0, 1.0]].as_ref());
    for command in ["nnls a.npy", "nmf --rank 1"] {
        sandbox.check_fails(
            &format!("{command} signed.npy --loss kl --force"),
            1,
            "signed.npy has -3 at row 1, column 1",
        );
        sandbox.check_fails(
            &format!("{command} b.npy --loss kl --k 1"),
            2,
            "limit on the nonzeros",
        );
    }
}

#[test]
fn a_labelled_run_with_an_empty_sample_is_resumed_but_not_in_another_order() {
    let sandbox = Sandbox::new();
    sandbox.put_text("l.csv", "id,a,b,c\nx,1,2,3\ny,,,\nz,2,4,6.1\n");
    sandbox.put_text("turned.csv", "id,a,b,c\nz,2,4,6.1\ny,,,\nx,1,2,3\n");
    let first = sandbox.json("nmf l.csv --rank 1 --samples rows -o first");
    let flags =
        "--rank 1 --samples rows --start-w first/components.csv --start-h first/coefficients.csv";
    let second = sandbox.json(&format!("nmf l.csv {flags} --max-iter 0"));
    let [first, second] = [first, second].map(|it| it["relative_error"].as_f64().unwrap());
    assert!((first - second).abs() < 1e-9);
    sandbox.check_fails(
        &format!("nmf turned.csv {flags} --force"),
        1,
        "has the sample \"x\" where",
    );
}

#[test]
fn smooth_components_follow_the_axis_of_the_file_or_given_points() {
    let sandbox = Sandbox::new();
    let points = [400.0, 410.0, 450.0, 530.0, 600.0, 700.0];
    let line = |t: f64| format!("{t},{},{}\n", (t - 500.0).powi(2), 2.0 * (t - 500.0).powi(2));
    sandbox.put_text("s.csv", &format!("wavelength,a,b\n{}", points.map(line).concat()));
    sandbox.put("s.npy", Mat::from_fn(6, 2, |row, _| (points[row] - 500.0).powi(2)).as_ref());
    sandbox.put_vector("t.npy", &points);
    for flags in ["s.csv --basis poly:auto", "s.npy --points t.npy --basis poly:2 --method ls"] {
        let summary = sandbox.json(&format!("nmf {flags} --rank 1 --force"));
        assert_eq!(
            (&summary["basis"], &summary["curves"]["domain"]),
            (&json!("poly:2"), &json!([400.0, 700.0]))
        );
        // (t - 500)² is (3x + 1)² up to scale, which is 5.5 + 6 T₁ + 4.5 T₂.
        let coefficient = |k: usize| summary["curves"]["coefficients"][0][k].as_f64().unwrap();
        assert!((coefficient(1) / coefficient(2) - 6.0 / 4.5).abs() < 1e-4, "{flags}");
    }
    sandbox.check_fails(
        "nmf s.csv --rank 1 --basis spline:9 --force",
        1,
        "needs 11 distinct sample points",
    );
    sandbox.check_fails("nmf s.csv --rank 1 --basis poly:2 --loss kl", 2, "--loss kl");
}
