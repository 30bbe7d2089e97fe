//! Rows are matched by label and by wavelength, and a library loses its gaps.

use std::fmt::Write;

use conefit::faer::{Mat, mat};
use serde_json::json;

use crate::sandbox::{Sandbox, check_close};

const SIGNATURES: &str = "type,first,second\na,4,0\nb,1,1\nc,0,2\n";

/// A table of spectra on this axis.
fn spectra(heading: &str, axis: &[f64], columns: &[&dyn Fn(f64) -> f64]) -> String {
    let mut text = heading.to_owned();
    for &position in axis {
        write!(text, "\n{position}").unwrap();
        columns.iter().for_each(|column| write!(text, ",{}", column(position)).unwrap());
    }
    text
}

#[test]
fn rows_in_another_order_give_the_same_labelled_table() {
    let sandbox = Sandbox::new();
    sandbox.put_text("a.csv", SIGNATURES);
    sandbox.put_text("b.csv", "type,x,y\na,8,4\nb,5,1\nc,6,0\n");
    sandbox.put_text("shuffled.csv", "type,x,y\nc,6,0\na,8,4\nb,5,1\n");
    sandbox.succeed("nnls a.csv b.csv -o first");
    assert!(sandbox.text("nnls a.csv shuffled.csv").contains("3 rows are matched by label"));
    assert_eq!(
        sandbox.tree("first")["coefficients.csv"],
        sandbox.tree("conefit-out")["coefficients.csv"]
    );
    let x = sandbox.result("coefficients.csv");
    check_close(x.to_matrix().as_ref(), mat![[2.0, 1.0], [3.0, 0.0]].as_ref());
    assert_eq!(
        json!([x.labels().features, x.labels().samples]),
        json!([["first", "second"], ["x", "y"]])
    );

    let summary = sandbox.json("nnls a.csv shuffled.csv --match position --force");
    assert!(summary["relative_error"].as_f64().unwrap() > 0.1);
}

#[test]
fn labels_that_differ_need_intersect_and_repeated_ones_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.put_text("a.csv", SIGNATURES);
    sandbox.put_text("b.csv", "type,x\nd,100\nc,6\na,8\n");
    sandbox.put_text("twice.csv", "type,x\nc,1\nc,6\na,8\nb,5\n");
    sandbox.put_text("other.csv", "type,x\nA,8\nB,5\nC,6\n");
    sandbox.check_fails("nnls a.csv b.csv", 1, "1 only in the data, such as \"d\"");
    sandbox.check_fails("nnls a.csv b.csv", 1, "--match intersect");
    sandbox.check_fails("nnls a.csv twice.csv", 1, "several rows called \"c\"");
    sandbox.check_fails("nnls a.csv other.csv --match intersect", 1, "none is shared");
    let summary = sandbox.json("nnls a.csv b.csv --match intersect");
    assert_eq!(summary["inputs"]["data"]["bands_used"], json!([2, 1]));
    check_close(sandbox.matrix("coefficients.csv").as_ref(), mat![[2.0], [3.0]].as_ref());
}

#[test]
fn weights_and_bounds_follow_the_rows_and_atoms_that_are_fitted() {
    let sandbox = Sandbox::new();
    sandbox.put_text("a.csv", SIGNATURES);
    sandbox.put_text("b.csv", "type,x\nb,99\nc,6\na,8\n");
    sandbox.put_vector("weights.npy", &[0.0, 1.0, 1.0]);
    sandbox.put_vector("upper.npy", &[1.5, 9.0]);
    sandbox
        .succeed("nnls a.csv b.csv --weights weights.npy --upper upper.npy --atoms second,first");
    check_close(sandbox.matrix("coefficients.csv").as_ref(), mat![[3.0], [1.5]].as_ref());
    sandbox.put_text("weights.csv", "type,w\na,1\nb,0\nc,1\n");
    sandbox.check_fails("nnls a.csv b.csv --weights weights.csv --force", 1, "in the same order");
}

#[test]
fn weights_on_another_axis_are_refused_and_unused_atoms_get_no_map() {
    let sandbox = Sandbox::new();
    sandbox.put_text("a.csv", "nm,unused,used\n400,1,0\n410,0,1\n420,0,2\n");
    sandbox.put_text("b.csv", "nm,x,y\n400,-1,-1\n410,1,2\n420,2,4\n");
    sandbox.put_text("weights.csv", "nm,w\n420,0\n410,1\n400,1\n");
    sandbox.check_fails("nnls a.csv b.csv --weights weights.csv", 1, "420 in the place of 400");
    let maps = &sandbox.json("nnls a.csv b.csv --image 1x2")["maps"];
    assert_eq!((maps.as_array().unwrap().len(), &maps[0]["component"]), (1, &json!(1)));
}

#[test]
fn a_library_in_micrometres_is_interpolated_over_the_shared_range() {
    let sandbox = Sandbox::new();
    // Unsorted, as where two detectors overlap.
    let library = [0.4, 0.5, 0.7, 0.6, 0.8];
    sandbox.put_text(
        "a.csv",
        &spectra("wavelength (um),flat,slope", &library, &[&|_| 1.0, &|um| 1.0 - um]),
    );
    let mixture = |nm: f64| if nm > 800.0 { 99.0 } else { 2.0 + 3.0 * (1.0 - nm / 1e3) };
    sandbox.put_text(
        "b.csv",
        &spectra("wavelength (nm),x", &[430.0, 555.0, 680.0, 800.0, 900.0], &[&mixture]),
    );
    let text = sandbox.text("nnls a.csv b.csv");
    assert!(text.contains("4 of the data's 5 bands") && text.contains("interpolation"), "{text}");
    check_close(sandbox.matrix("coefficients.csv").as_ref(), mat![[2.0], [3.0]].as_ref());

    sandbox
        .put_text("far.csv", &spectra("wavelength (nm),x", &[1500.0, 1600.0, 1700.0], &[&|_| 1.0]));
    sandbox.check_fails("nnls a.csv far.csv --force", 1, "the wavelengths cannot be matched");
}

#[test]
fn a_library_loses_the_bands_that_most_atoms_lack_and_then_the_atoms_with_gaps() {
    let sandbox = Sandbox::new();
    let (gap, smeared) = (-1.23e34, -4.2e29);
    let a = mat![[gap, gap, 1.0], [1.0, 0.0, smeared], [0.0, 1.0, 1.0], [1.0, 1.0, 0.0]];
    sandbox.put("library.npy", a.as_ref());
    sandbox.put_vector("x.npy", &[77.0, 2.0, 3.0, 5.0]);
    let output = sandbox.succeed("nnls library.npy x.npy --json");
    assert!(String::from_utf8_lossy(&output.stderr).contains("leaves out 1 band and 1 atom"));
    let summary: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let found = ["bands_with_gaps", "atoms_with_gaps", "atoms_used"]
        .map(|key| &summary["inputs"]["dictionary"][key]);
    assert_eq!(json!(found), json!([[0], [2], [0, 1]]));
    check_close(sandbox.matrix("coefficients.npy").as_ref(), mat![[2.0], [3.0]].as_ref());

    // An atom that is named stays, and its gaps cost bands instead.
    let summary = sandbox.json("nnls library.npy x.npy --atoms 0-1,2 --force");
    assert_eq!(
        (&summary["components"], &summary["inputs"]["data"]["bands_used"]),
        (&json!(3), &json!([2, 3]))
    );
    sandbox.put("holes.npy", Mat::from_fn(4, 4, |i, j| if i == j { gap } else { 1.0 }).as_ref());
    sandbox.check_fails("nnls holes.npy x.npy --force", 1, "no atom is left");
}

#[test]
fn atoms_are_chosen_by_name_pattern_and_index() {
    let sandbox = Sandbox::new();
    sandbox.put_text(
        "a.csv",
        "type,SBS1,SBS10a,SBS10b,\"clay,  wet\"\na,1,0,0,1\nb,0,1,0,1\nc,0,0,1,1\n",
    );
    for (terms, used) in
        [("SBS1", json!([0])), ("SBS10*,0", json!([1, 2, 0])), ("*0*b,3,2-3", json!([2, 3]))]
    {
        let summary = sandbox.json(&format!("nnls a.csv b.npy --force --atoms {terms}"));
        assert_eq!(summary["inputs"]["dictionary"]["atoms_used"], used);
    }
    let mut command = sandbox.command("nnls a.csv b.npy --force --atoms");
    let output = command.arg("clay, wet").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(", 1 component\n"));
    for term in ["SBS2", "4", "x*"] {
        sandbox.check_fails(
            &format!("nnls a.csv b.npy --force --atoms {term}"),
            1,
            "there is no atom",
        );
    }
}

#[test]
fn a_table_flag_is_for_the_data_unless_it_names_the_dictionary() {
    let sandbox = Sandbox::new();
    sandbox.put_text("a.csv", SIGNATURES);
    sandbox.put_text("long.csv", &format!("type,p,q\nz,1,1\n{SIGNATURES}"));
    sandbox.put_text("b.csv", "type;x\na;2,0\nb;1,25\nc;1,5\n");
    for line in ["a.csv b.csv", "long.csv b.csv --skip-lines dictionary=2"] {
        sandbox.succeed(&format!("nnls {line} --delimiter semicolon --decimal comma --force"));
        check_close(sandbox.matrix("coefficients.csv").as_ref(), mat![[0.5], [0.75]].as_ref());
    }
    sandbox.check_fails("info b.csv --header maybe", 2, "expected yes or no");
}

#[test]
fn labels_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.put_text("a.csv", "type,=1+1,<b>}\u{1b}\na,4,0\nb,1,1\nc,0,2\n");
    assert!(!sandbox.text("info a.csv").contains('\u{1b}'));
    sandbox.succeed("nnls a.csv b.npy --format csv");
    let table = String::from_utf8(sandbox.tree("conefit-out")["coefficients.csv"].clone()).unwrap();
    let is_formula = |cell: &str| cell.trim_start_matches('"').starts_with('=');
    assert!(table.contains("=1+1") && !table.split([',', '\n']).any(is_formula), "{table}");
    for (format, file) in [("envi", "coefficients.hdr"), ("tif", "coefficients.tif")] {
        sandbox.succeed(&format!("nnls a.csv b.npy --image 2x3 --format {format} --force"));
        let names = sandbox.result(file).labels().features.clone().unwrap();
        assert!(names.len() == 2 && names[0] == "=1+1" && names[1].starts_with("<b>"), "{names:?}");
    }
}
