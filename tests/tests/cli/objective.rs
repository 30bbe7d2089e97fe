//! Bounds, penalties, weights and Gram input, against closed forms.

use conefit::faer::{Mat, mat};
use conefit::io::{Dataset, Order};
use serde_json::json;

use crate::sandbox::{Sandbox, by_columns, check_close, coefficients, components, data};

/// With the axes as atoms, each coefficient is a problem of its own.
fn with_axes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.put("axes.npy", Mat::identity(2, 2).as_ref());
    sandbox.put("points.npy", mat![[3.0, -2.0], [0.5, 0.25]].as_ref());
    sandbox
}

#[test]
fn bounds_and_penalties_clip_and_shrink() {
    let sandbox = with_axes();
    sandbox.put_vector("low.npy", &[f64::NEG_INFINITY, 0.4]);
    sandbox.put("high.mat", mat![[2.0, f64::INFINITY]].as_ref());
    for (flags, expected) in [
        ("--lower -inf --upper inf", mat![[3.0, -2.0], [0.5, 0.25]]),
        ("--lower -1 --upper 1e0", mat![[1.0, -1.0], [0.5, 0.25]]),
        ("--lower low.npy --upper high.mat", mat![[2.0, -2.0], [0.5, 0.4]]),
        ("--l1 0.3", mat![[2.7, 0.0], [0.2, 0.0]]),
        ("--l2 1", mat![[1.5, 0.0], [0.25, 0.125]]),
        ("--l1 0.3 --l2 1 --upper 1", mat![[1.0, 0.0], [0.1, 0.0]]),
        ("--shade", mat![[1.0, 0.0], [0.0, 0.25], [0.0, 0.75]]),
    ] {
        // The axes are their own Gram matrix.
        for gram in ["", "--gram"] {
            sandbox.succeed(&format!("nnls axes.npy points.npy --force {flags} {gram}"));
            check_close(sandbox.matrix("coefficients.npy").as_ref(), expected.as_ref());
        }
    }
    let summary = sandbox.json("nnls axes.npy points.npy --force --lower low.npy --image 1x2");
    assert_eq!(summary["settings"]["lower"], json!(["-inf", 0.4]));
    let end = |name: &str| summary["maps"][0][name].as_f64().unwrap().round();
    assert_eq!((end("min"), end("max"), sandbox.map(0).1), (-2.0, 3.0, vec![254, 0]));
}

#[test]
fn shade_is_the_last_component_of_every_result() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.json("nnls a.npy b.npy --shade --sum eq --image 2x3")["components"], 3);
    let x = sandbox.matrix("coefficients.npy");
    check_close((sandbox.matrix("components.npy") * &x).as_ref(), data().as_ref());
    check_close(x.subrows(2, 1), mat![[0.0, 0.0, 0.0, 0.5, 1.0, 0.125]].as_ref());
    assert_eq!(sandbox.map(2).1[4], 254);
}

#[test]
fn weights_meet_their_entries_in_every_layout() {
    let sandbox = Sandbox::new();
    let b = Mat::from_fn(3, 6, |i, j| (1 + i * i + j) as f64);
    let each = Mat::from_fn(3, 6, |i, j| ((i + 1) * (j + 2) % 5) as f64 + 0.5);
    let shared = Mat::from_fn(3, 6, |i, _| i as f64);
    // One atom of ones gives the weighted mean.
    let means =
        |w: &Mat<f64>| Mat::from_fn(1, 6, |_, j| w.col(j).transpose() * b.col(j) / w.col(j).sum());
    sandbox.put("ones.npy", Mat::ones(3, 1).as_ref());
    sandbox.put_vector("shared.mat", &[0.0, 1.0, 2.0]);
    let cube = |values, order| Dataset::new(values, &[2, 3, 3], order).unwrap();
    for (name, matrix) in [("y", &b), ("w", &each)] {
        sandbox.put(&format!("{name}.npy"), matrix.as_ref());
        sandbox.put(&format!("{name}t.npy"), matrix.transpose());
        sandbox.put_dataset(&format!("{name}c.npy"), &cube(by_columns(matrix.as_ref()), Order::C));
    }
    // A .mat file holds the cube in the other order.
    sandbox.put_dataset("wc.mat", &cube(by_columns(each.as_ref()), Order::C));
    for (flags, weights) in [
        ("y.npy --weights w.npy", &each),
        ("y.npy --weights shared.mat", &shared),
        ("yt.npy --samples rows --weights wt.npy", &each),
        ("yt.npy --samples rows --weights shared.mat", &shared),
        ("yc.npy --weights wc.npy", &each),
        ("yc.npy --weights wc.mat", &each),
    ] {
        sandbox.succeed(&format!("nnls ones.npy {flags} --force"));
        let x = by_columns(sandbox.matrix("coefficients.npy").as_ref());
        check_close(Mat::from_fn(1, 6, |_, j| x[j]).as_ref(), means(weights).as_ref());
    }
}

#[test]
fn weights_decide_which_atom_k_keeps() {
    let sandbox = with_axes();
    sandbox.put_vector("w.npy", &[1.0, 100.0]);
    sandbox.succeed("nnls axes.npy points.npy --k 1 --weights w.npy");
    check_close(
        sandbox.matrix("coefficients.npy").as_ref(),
        mat![[0.0, 0.0], [0.5, 0.25]].as_ref(),
    );
}

#[test]
fn gram_input_says_what_its_errors_cover() {
    let sandbox = Sandbox::new();
    // This direction is at right angles to both components.
    let outside = mat![[1.0], [-4.0], [2.0]] * Mat::<f64>::ones(1, 6);
    let (a, b) = (components(), data() + &outside);
    sandbox.put("g.npy", (a.transpose() * &a).as_ref());
    sandbox.put("c.npy", (a.transpose() * &b).as_ref());
    sandbox.put_vector("norms.npy", &b.col_iter().map(|it| it.norm_l2()).collect::<Vec<_>>());
    for (flag, covers, error) in
        [("", "range", 0.0), ("--norms norms.npy", "samples", outside.norm_l2() / b.norm_l2())]
    {
        let line = format!("nnls g.npy c.npy --gram --force {flag}");
        let summary = sandbox.json(&line);
        check_close(sandbox.matrix("coefficients.npy").as_ref(), coefficients().as_ref());
        assert_eq!(summary["error_covers"], covers);
        assert!((summary["relative_error"].as_f64().unwrap() - error).abs() < 1e-7);
        let text = String::from_utf8(sandbox.succeed(&line).stdout).unwrap();
        assert_eq!(text.contains("range of A"), flag.is_empty(), "{text}");
    }
    assert!(!sandbox.path("conefit-out/components.npy").exists());
}

#[test]
fn the_gap_of_a_stopped_sample_bounds_what_it_could_still_gain() {
    let sandbox = Sandbox::new();
    // The lower bounds fit exactly, so only the penalty shows that they are not the optimum.
    sandbox.put("axis.npy", mat![[1.0]].as_ref());
    sandbox.put("point.npy", mat![[-4.0]].as_ref());
    sandbox.put("twins.npy", mat![[1.0, 3.0]].as_ref());
    sandbox.put("one.npy", mat![[2.0]].as_ref());
    for (problem, l1, l2) in [
        ("twins.npy one.npy --sum eq", 0.0, 50.0),
        ("twins.npy one.npy --lower 0.5", 7.0, 2.0),
        ("axis.npy point.npy --lower -9 --upper -1", 0.0, 0.0),
    ] {
        let line = format!("nnls {problem} --l1 {l1} --l2 {l2} --force");
        let run = |limit: &str| {
            sandbox.succeed(&format!("{line} {limit}"));
            let (x, found) =
                (sandbox.matrix("coefficients.npy"), sandbox.matrix("diagnostics.npy"));
            let squared = found[(0, 0)].powi(2) + 2.0 * l1 * x.sum() + l2 * x.squared_norm_l2();
            (squared.sqrt(), found[(4, 0)])
        };
        let ((stopped, gap), (best, closed)) = (run("--time-limit 0"), run(""));
        assert!((gap - stopped).abs() < 1e-12 && gap >= stopped - best && closed == 0.0, "{line}");
    }
}

#[test]
fn an_iteration_limit_gives_a_feasible_result() {
    let sandbox = Sandbox::new();
    let a = Mat::from_fn(30, 20, |i, j| (-((i as f64 - 1.5 * j as f64) / 3.0).powi(2)).exp());
    sandbox.put("peaks.npy", a.as_ref());
    sandbox.put("y.npy", Mat::from_fn(30, 1, |i, _| (i * i % 11) as f64).as_ref());
    let summary = sandbox.json("nnls peaks.npy y.npy --max-iter 1");
    assert_eq!(summary["status"], "iteration_limit");
    assert!(by_columns(sandbox.matrix("coefficients.npy").as_ref()).iter().all(|&x| x >= 0.0));
}

#[test]
fn bad_bounds_weights_and_gram_input_are_named() {
    let sandbox = with_axes();
    sandbox.put_vector("gap.npy", &[1.0, f64::NAN]);
    let mut weights = Mat::ones(6, 3);
    weights[(4, 1)] = -1.0;
    sandbox.put("wt.npy", weights.as_ref());
    sandbox.put("bt.npy", data().transpose());
    for (line, words) in [
        ("a.npy b.npy --lower b.npy", "--lower needs 2 values, one per atom, not b.npy"),
        ("a.npy b.npy --upper gap.npy", "gap.npy has NaN for atom 1"),
        ("a.npy b.npy --lower 2 --upper 1", "lower bound 2 and upper bound 1"),
        ("a.npy b.npy --upper 0.1 --sum eq", "no coefficients satisfy"),
        ("a.npy b.npy --lower -1 --l1 1", "at least 0 with l1"),
        ("a.npy b.npy --weights wt.npy", "--weights needs 3 values"),
        ("a.npy bt.npy --samples rows --weights wt.npy", "wt.npy has -1 at row 4, column 1"),
        ("axes.npy points.npy --weights gap.npy", "gap.npy has NaN at entry 1"),
        ("a.npy b.npy --gram", "--gram needs a square"),
        ("axes.npy gap.npy --gram", "gap.npy has NaN at entry 1"),
    ] {
        sandbox.check_fails(&format!("nnls {line}"), 1, words);
    }
    sandbox.succeed("nnls axes.npy points.npy");
    for flag in ["--weights", "--lower"] {
        let line = format!("nnls axes.npy points.npy --force {flag} conefit-out/coefficients.npy");
        sandbox.check_fails(&line, 1, "an input of this run");
    }
}

#[test]
fn flags_that_cannot_be_combined_are_named() {
    let sandbox = Sandbox::new();
    let refuse = |flags: &str, words| {
        sandbox.check_fails(&format!("nnls a.npy b.npy {flags}"), 2, words);
    };
    for flag in ["--lower 1", "--upper 1", "--l1 1", "--l2 1", "--gram", "--max-iter 1"] {
        refuse(&format!("--k 1 {flag}"), flag.split(' ').next().unwrap());
    }
    refuse("--shade --sum le", "--sum le");
    refuse("--gram --weights b.npy", "--weights");
    refuse("--norms b.npy", "--gram");
    refuse("--lower nan", "--lower");
    refuse("--upper --quiet", "--upper");
    refuse("--l1 -1", "not negative");
    refuse("--l2 inf", "--l2");
}
