//! Images with no-data, bad bands and scale factors, and the user's choice of bands and pixels.

use std::fs;

use conefit::faer::{Mat, MatRef, mat};
use conefit::io::{Dataset, Order};
use serde_json::json;

use crate::sandbox::{Sandbox, by_columns, check_close, coefficients, components, data};

/// Writes the planted data as a 2 x 3 ENVI scene of scaled counts. Band 1 is bad, pixel 4 is
/// no-data, and pixel 5 lacks one band.
fn scene() -> Sandbox {
    let (sandbox, b) = (Sandbox::new(), data());
    let count = |band: usize, pixel: usize| match (band, pixel) {
        (_, 4) | (2, 5) => -9999,
        (1, _) => 30_000 - 5000 * pixel as i16,
        _ => (1000.0 * b[(band.saturating_sub(1), pixel)]) as i16,
    };
    let bytes: Vec<u8> = (0..24).flat_map(|at| count(at / 6, at % 6).to_le_bytes()).collect();
    fs::write(sandbox.path("scene.img"), bytes).unwrap();
    sandbox.put_text(
        "scene.hdr",
        "ENVI\nsamples = 3\nlines = 2\nbands = 4\ndata type = 2\ninterleave = bsq\nbyte order = 0\n\
         data ignore value = -9999\nreflectance scale factor = 1000\nbbl = {1, 0, 1, 1}\n\
         wavelength units = nm\nwavelength = {500, 600, 700, 800}\n\
         map info = {UTM, 1, 1, 500000, 4000000, 30, 30, 12, North, WGS-84}\n",
    );
    sandbox
}

/// Checks that these samples have NaN, and that the others have the expected values.
#[track_caller]
fn check_marked(found: MatRef<'_, f64>, expected: MatRef<'_, f64>, marked: &[usize]) {
    for (sample, values) in found.col_iter().enumerate() {
        if marked.contains(&sample) {
            assert!(values.iter().all(|value| value.is_nan()), "{found:?}");
        } else {
            check_close(values.as_mat(), expected.subcols(sample, 1));
        }
    }
}

#[test]
fn no_data_is_missing_and_the_scale_factor_is_applied_and_reported() {
    let sandbox = scene();
    let info = sandbox.json("info scene.hdr");
    assert_eq!(
        (&info["missing"], &info["max"], &info["bad_bands"]),
        (&json!(5), &json!(30.0), &json!([1]))
    );
    assert!(sandbox.text("info scene.img").contains("divided by the scale factor 1000"));
    assert_eq!(sandbox.json("info scene.hdr --scale 1")["max"], 30_000.0);

    // The dictionary has only the good bands.
    assert_eq!(sandbox.json("nnls a.npy scene.hdr")["empty_samples"], 1);
    check_marked(sandbox.matrix("coefficients.img").as_ref(), coefficients().as_ref(), &[4]);
    sandbox.succeed("nnls a.npy scene.hdr --scale 0.002 --force");
    check_marked(
        sandbox.matrix("coefficients.img").as_ref(),
        (2.0 * coefficients()).as_ref(),
        &[4],
    );
}

#[test]
fn unmix_leaves_out_bad_bands_and_gaps_and_marks_them() {
    let sandbox = scene();
    for (format, maps, spectra) in [("envi", "img", "sli"), ("tif", "tif", "csv")] {
        let summary = sandbox
            .json(&format!("unmix scene.hdr --rank 2 --truth a.npy --format {format} --force"));
        assert_eq!((&summary["missing"], &summary["empty_samples"]), (&json!(4), &json!(1)));
        assert!(summary["mean_sad_degrees"].as_f64().unwrap() < 1e-5);
        let (h, w) = (
            sandbox.result(&format!("coefficients.{maps}")),
            sandbox.result(&format!("components.{spectra}")),
        );
        check_marked(h.to_matrix().as_ref(), coefficients().as_ref(), &[4]);
        let expected = mat![[4.0, 0.0, 1.0, 0.0], [0.0, 0.0, 1.0, 2.0]];
        check_marked(w.to_matrix().transpose(), expected.as_ref(), &[1]);
        assert_eq!(w.labels().axis.as_ref().unwrap().positions, [500.0, 600.0, 700.0, 800.0]);
        assert_eq!(json!(h.labels().features), json!(["component_0", "component_1"]));
        assert_eq!(h.georeference().unwrap().transform, Some([5e5, 30.0, 0.0, 4e6, 0.0, -30.0]));
        assert_eq!(sandbox.map_opacity(0), [255, 255, 255, 255, 0, 255]);
    }
    assert!(!sandbox.path("conefit-out/coefficients.hdr").exists());
}

#[test]
fn bands_are_chosen_by_index_or_wavelength() {
    let sandbox = scene();
    for bands in ["0-1,3-", "400-650nm,0.8um"] {
        let summary = sandbox.json(&format!("unmix scene.hdr --rank 2 --bands {bands} --force"));
        assert_eq!(summary["inputs"]["data"]["bands_used"], json!([0, 3]));
    }
    sandbox.check_fails("unmix scene.hdr --rank 1 --bands 1 --force", 1, "no good band");
    sandbox.check_fails("unmix b.npy --rank 1 --bands 1-3 --force", 1, "there is no band 3");
    sandbox.check_fails("unmix b.npy --rank 1 --bands 1-3nm --force", 1, "gives no wavelengths");
    sandbox.check_fails("unmix b.npy --rank 1 --bands 2-1", 2, "rising ranges");
}

#[test]
fn a_mask_picks_the_same_pixels_in_every_layout() {
    let sandbox = Sandbox::new();
    let mut b = data();
    b.col_mut(2).fill(1e6);
    b[(0, 3)] = f64::INFINITY;
    sandbox.put_dataset(
        "cube.npy",
        &Dataset::new(by_columns(b.as_ref()), &[2, 3, 3], Order::C).unwrap(),
    );
    sandbox.put_sparse("sparse.mat", b.as_ref());
    sandbox.put("mask.npy", mat![[1.0, 2.0, 0.0], [f64::NAN, 1.0, 1.0]].as_ref());
    sandbox.put_vector("list.npy", &[1.0, 1.0, 0.0, 0.0, 1.0, 1.0]);
    for command in ["nnls a.npy", "unmix --rank 2"] {
        for data in [
            "cube.npy --mask mask.npy",
            "sparse.mat --image 2x3 --mask mask.npy",
            "sparse.mat --mask list.npy",
        ] {
            assert_eq!(
                sandbox.json(&format!("{command} {data} --format npy --force"))["masked_samples"],
                2
            );
            check_marked(
                sandbox.matrix("coefficients.npy").as_ref(),
                coefficients().as_ref(),
                &[2, 3],
            );
        }
    }
    sandbox.put("turned.npy", Mat::ones(3, 2).as_ref());
    sandbox.check_fails("nnls a.npy cube.npy --mask turned.npy --force", 1, "a picture of 2 x 3");
    sandbox.put("late.npy", mat![[0.0, 0.0, 1.0], [1.0, 1.0, 1.0]].as_ref());
    sandbox.check_fails(
        "unmix cube.npy --rank 2 --mask late.npy --force",
        1,
        "inf at row 1, column 0, band 0",
    );
}

#[test]
fn wide_bands_see_a_gaussian_mean_of_a_fine_library() {
    // A Gaussian band of variance v turns (t - c)² into (t - c)² + v.
    let sandbox = Sandbox::new();
    let rows = (400..=900).map(|nm| format!("{},{}\n", f64::from(nm) / 1e3, (nm - 650_i32).pow(2)));
    sandbox.put_text("library.csv", &format!("wavelength (um),bowl\n{}", rows.collect::<String>()));
    fs::write(sandbox.path("pixel.img"), [1, 1, 1]).unwrap();
    sandbox.put_text(
        "pixel.hdr",
        "ENVI\nsamples = 1\nlines = 1\nbands = 3\ndata type = 1\ninterleave = bip\nbyte order = 0\n\
         wavelength units = Nanometers\nwavelength = {600, 650, 700.5}\nfwhm = {20, 50, 30}\n",
    );
    assert!(sandbox.text("nnls library.csv pixel.hdr --format npy").contains("by the widths"));
    let found = sandbox.matrix("components.npy");
    for (band, (centre, width)) in
        [(600.0_f64, 20.0_f64), (650.0, 50.0), (700.5, 30.0)].into_iter().enumerate()
    {
        let expected = (centre - 650.0).powi(2) + width.powi(2) / (8.0 * 2.0_f64.ln());
        assert!((found[(band, 0)] / expected - 1.0).abs() < 2e-3, "{found:?}");
    }
}

#[test]
fn unmix_drops_a_band_that_most_samples_lack_and_needs_complete_samples() {
    let (sandbox, b) = (Sandbox::new(), data());
    let torn =
        Mat::from_fn(
            3,
            6,
            |band, sample| if band == 1 && sample < 4 { f64::NAN } else { b[(band, sample)] },
        );
    sandbox.put("torn.npy", torn.as_ref());
    assert_eq!(sandbox.json("unmix torn.npy --rank 2")["missing"], 4);
    check_marked(sandbox.matrix("components.npy").transpose(), components().transpose(), &[1]);
    let holes = Mat::from_fn(3, 6, |band, sample| if band == sample % 3 { f64::NAN } else { 1.0 });
    sandbox.put("holes.npy", holes.as_ref());
    sandbox.check_fails("unmix holes.npy --rank 2 --force", 1, "in which nothing is missing");
}

#[test]
fn a_tiff_needs_a_picture() {
    Sandbox::new().check_fails("nnls a.npy b.npy --format tif", 1, "--image");
}

/// A limit on the size of files stands for a full disk, or ends the process if its signal is left on.
#[cfg(unix)]
#[test]
fn a_full_disk_or_a_kill_leaves_the_earlier_results_alone() {
    let sandbox = Sandbox::new();
    sandbox.put("many.npy", Mat::from_fn(3, 10_000, |i, j| ((i + 1) * j % 97) as f64).as_ref());
    sandbox.succeed("nnls a.npy b.npy");
    let before = sandbox.tree("conefit-out");
    let run = |setup: &str, format: &str| {
        let script = format!(
            "{setup} ulimit -c 0; ulimit -f 16; exec \"$0\" nnls a.npy many.npy --image 100x100 --force --format {format}"
        );
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_conefit-under-test")]);
        shell.current_dir(sandbox.path("")).output().unwrap()
    };
    for format in ["npy", "csv", "mat", "envi", "tif"] {
        let output = run("trap '' XFSZ;", format);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{format}: {message}");
        assert!(
            message.contains("conefit-out/diagnostics.") && message.contains("no result"),
            "{message}"
        );
        assert!(sandbox.tree("conefit-out") == before, "{format}");
    }
    assert!(!run("", "csv").status.success());
    let mut after = sandbox.tree("conefit-out");
    after.retain(|name, _| !name.starts_with(".conefit-"));
    assert!(after == before);
}
