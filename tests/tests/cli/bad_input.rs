//! Bad data exits with 1 and bad usage with 2, each with its cause, and neither leaves a file.

use std::fs;

use conefit::faer::Mat;
use conefit::io::{Dataset, Order};

use crate::sandbox::{Sandbox, components, data};

#[test]
fn infinite_entries_are_located_in_their_file() {
    let sandbox = Sandbox::new();
    for value in [f64::INFINITY, f64::NEG_INFINITY] {
        let (mut a, mut b) = (components(), data());
        (a[(2, 1)], b[(1, 4)]) = (value, value);
        sandbox.put("bad_a.npy", a.as_ref());
        sandbox.put("bad_b.npy", b.as_ref());
        sandbox.put("bad_rows.npy", b.transpose());
        for (line, file, place) in [
            ("nnls bad_a.npy b.npy", "bad_a", "row 2, column 1"),
            ("nnls bad_a.npy b.npy --k 1", "bad_a", "row 2, column 1"),
            ("nnls a.npy bad_b.npy", "bad_b", "row 1, column 4"),
            ("nnls a.npy bad_b.npy --k 1", "bad_b", "row 1, column 4"),
            ("nnls a.npy bad_rows.npy --samples rows", "bad_rows", "row 4, column 1"),
            ("unmix bad_b.npy --rank 2 -o new/folder", "bad_b", "row 1, column 4"),
            ("unmix b.npy --rank 2 --truth bad_a.npy", "bad_a", "row 2, column 1"),
        ] {
            sandbox.check_fails(line, 1, &format!("{file}.npy has {value} at {place}"));
        }
    }
}

#[test]
fn mismatched_shapes_name_the_flag_that_would_fit() {
    let sandbox = Sandbox::new();
    sandbox.put("at.npy", components().transpose());
    sandbox.put("bt.npy", data().transpose());
    sandbox.put_dataset("cube.npy", &Dataset::new(vec![1_u8; 18], &[2, 3, 3], Order::C).unwrap());
    sandbox.check_fails("nnls at.npy b.npy", 1, "has 3; check --atoms-in\n");
    sandbox.check_fails("nnls a.npy bt.npy", 1, "has 6; check --samples\n");
    sandbox.check_fails("unmix b.npy --rank 2 --truth at.npy", 1, "--atoms-in");
    sandbox.check_fails("nnls a.npy b.npy --image 2x2", 1, "2 x 2 does not hold 6 samples");
    sandbox.check_fails("nnls a.npy cube.npy --samples rows", 1, "height x width x bands");
}

#[test]
fn empty_matrices_are_refused() {
    let sandbox = Sandbox::new();
    for shape in [[3, 0], [0, 2], [0, 1 << 30]] {
        sandbox.put_dataset("e.npy", &Dataset::new(Vec::<f64>::new(), &shape, Order::C).unwrap());
        for line in ["nnls e.npy b.npy", "nnls a.npy e.npy", "unmix e.npy --rank 1"] {
            sandbox.check_fails(line, 1, "float64) is empty");
        }
    }
}

#[test]
fn impossible_ranks_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.put("zero.npy", Mat::zeros(3, 6).as_ref());
    sandbox.check_fails("unmix b.npy --rank 4", 1, "from 1 to 3");
    sandbox.check_fails("unmix b.npy --rank 4000000000 --format mat", 1, "from 1 to 3");
    sandbox.check_fails("unmix b.npy --rank 3", 1, "only 2 independent");
    sandbox.check_fails("unmix zero.npy --rank 1", 1, "every sample is zero");
    sandbox.check_fails("unmix b.npy --rank 2 --p 7", 1, "p is 7");
}

#[test]
fn unreadable_files_are_named() {
    let sandbox = Sandbox::new();
    sandbox.put("b.mat", data().as_ref());
    for extension in ["npy", "mat"] {
        let whole = fs::read(sandbox.path(&format!("b.{extension}"))).unwrap();
        let name = format!("cut.{extension}");
        for length in [0, 20, whole.len() - 1] {
            fs::write(sandbox.path(&name), &whole[..length]).unwrap();
            let words = format!("{name}: the file is truncated");
            sandbox.check_fails(&format!("nnls a.npy {name}"), 1, &words);
        }
    }
    fs::write(sandbox.path("notes.doc"), "1 2 3").unwrap();
    sandbox.check_fails("info notes.doc", 1, "must end in .npy");
    sandbox.check_fails("info absent.npy", 1, "absent.npy: ");
    sandbox.check_fails("info b.mat:y", 1, "x (3 x 6 double)");
}

#[test]
fn bad_usage_names_the_flag() {
    let sandbox = Sandbox::new();
    for (line, words) in [
        ("", "Usage"),
        ("unmix b.npy", "--rank"),
        ("unmix b.npy --rank 0", "--rank"),
        ("unmix b.npy --rank 2 --method spa --p 3", "--p"),
        ("nnls a.npy b.npy --k -1", "--k"),
        ("nnls a.npy b.npy --threads 0", "--threads"),
        ("nnls a.npy b.npy --time-limit nan", "--time-limit"),
        ("nnls a.npy b.npy --time-limit=-1", "--time-limit"),
        ("nnls a.npy b.npy --image 2by3", "--image"),
        ("nnls a.npy b.npy --format doc", "--format"),
    ] {
        sandbox.check_fails(line, 2, words);
    }
}
