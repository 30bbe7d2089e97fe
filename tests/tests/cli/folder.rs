//! What may be replaced in the results folder, and what never is.

use std::fs;

use crate::sandbox::Sandbox;

fn names(sandbox: &Sandbox) -> String {
    sandbox.tree("conefit-out").into_keys().collect::<Vec<_>>().join(" ")
}

#[test]
fn earlier_results_are_refused_before_the_data_is_read() {
    let sandbox = Sandbox::new();
    sandbox.succeed("nnls a.npy b.npy");
    sandbox.check_fails("nnls a.npy absent.npy", 1, "--force");
    fs::remove_file(sandbox.path("conefit-out/summary.json")).unwrap();
    sandbox.check_fails("unmix b.npy --rank 2 --format mat", 1, "--force");
}

#[test]
fn force_removes_stale_results_and_nothing_else() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("conefit-out/maps")).unwrap();
    for name in ["components.npy.old", "maps/component_sketch.png"] {
        fs::write(sandbox.path("conefit-out").join(name), "mine").unwrap();
    }
    sandbox.succeed("nnls a.npy b.npy --fractions --image 2x3 --format mat");
    assert!(
        names(&sandbox).contains("fractions.mat maps maps/component_0.png maps/component_1.png")
    );
    sandbox.succeed("unmix b.npy --rank 1 --image 2x3 --force");
    assert_eq!(
        names(&sandbox),
        "coefficients.npy components.npy components.npy.old diagnostics.npy maps \
         maps/component_0.png maps/component_sketch.png report.html summary.json"
    );
}

#[test]
fn a_forced_run_that_fails_keeps_the_earlier_results() {
    let sandbox = Sandbox::new();
    sandbox.succeed("nnls a.npy b.npy");
    sandbox.check_fails("unmix b.npy --rank 9 --force", 1, "rank");
}

#[test]
fn an_input_is_never_replaced() {
    let sandbox = Sandbox::new();
    sandbox.succeed("unmix b.npy --rank 2");
    for line in [
        "nnls conefit-out/components.npy b.npy --force",
        "nnls conefit-out/components.npy b.npy --force --format mat -o conefit-out/../conefit-out",
        "unmix b.npy --rank 2 --truth ./conefit-out/components.npy --force",
    ] {
        sandbox.check_fails(line, 1, "an input of this run");
    }
    sandbox.succeed("nnls conefit-out/components.npy b.npy -o .");
}

#[test]
fn the_demo_replaces_only_its_own_results() {
    let sandbox = Sandbox::new();
    sandbox.succeed("demo --format mat -o conefit-out");
    sandbox.succeed("demo -o conefit-out");
    assert!(!names(&sandbox).contains(".mat"));
    fs::write(sandbox.path("conefit-out/fractions.npy"), "mine").unwrap();
    sandbox.check_fails("demo -o conefit-out", 1, "fractions.npy");
    sandbox.succeed("nnls a.npy b.npy -o conefit-demo");
    sandbox.check_fails("demo", 1, "--force");
}

#[test]
fn a_file_in_place_of_the_folder_is_refused() {
    Sandbox::new().check_fails("nnls a.npy b.npy --force -o b.npy", 1, "b.npy: ");
}
