//! Data that is not held in memory.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::process::{Command, Stdio};

use conefit::faer::Mat;
use conefit::io::{Dataset, Order};

use crate::sandbox::{Sandbox, components};

#[test]
fn results_larger_than_the_heap_are_the_same() {
    let (sandbox, side) = (Sandbox::new(), 1700);
    let a = components();
    let mix = |at: usize| {
        (a[(at % 3, 0)] * (at / 3 % 101) as f64 + a[(at % 3, 1)] * (at / 3 % 89) as f64) as f32
    };
    let cube = Vec::from_iter((0..3 * side * side).map(mix));
    sandbox.put_dataset("cube.npy", &Dataset::new(cube, &[side, side, 3], Order::C).unwrap());
    sandbox.succeed("nnls a.npy cube.npy --threads 1 -o free");
    // The data, the coefficients and the residuals alone are 104 MB.
    let program = sandbox.command("").get_program().to_str().unwrap().to_owned();
    let line = "ulimit -d 100000; exec \"$0\" nnls a.npy cube.npy --threads 1 --quiet";
    assert!(
        Command::new("sh")
            .args(["-c", line, &program])
            .current_dir(sandbox.path(""))
            .status()
            .unwrap()
            .success()
    );
    for name in ["coefficients.npy", "diagnostics.npy", "maps/component_1.png"] {
        let [free, capped] =
            ["free", "conefit-out"].map(|it| fs::read(sandbox.path(it).join(name)).unwrap());
        assert!(free == capped, "{name}");
    }
    let x = sandbox.matrix("coefficients.npy");
    assert!((0..side * side).step_by(9999).all(|at| (x[(1, at)] - (at % 89) as f64).abs() < 1e-9));
}

#[test]
fn ctrl_c_on_a_large_scene_leaves_nothing() {
    let sandbox = Sandbox::new();
    // A file of zeros that takes no room, and far longer to solve than to interrupt.
    File::create(sandbox.path("scene.img")).unwrap().set_len(1 << 34).unwrap();
    sandbox.put_text(
        "scene.hdr",
        "ENVI\nlines = 2048\nsamples = 2048\nbands = 4096\ndata type = 1\ninterleave = bip\n",
    );
    sandbox.put("flat.npy", Mat::ones(4096, 1).as_ref());
    let mut command = sandbox.command("nnls flat.npy scene.hdr -o deep/out --threads 1");
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    while !sandbox.path("deep/out").exists() {
        assert!(child.try_wait().unwrap().is_none());
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(!sandbox.path("deep").exists());
}
