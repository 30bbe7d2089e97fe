//! Public data, which is found through `CONEFIT_DATA`.

use conefit::Columns;
use conefit::faer::{Col, Mat};
use conefit::io::{self, Source, Sparse, Values};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use serde_json::Value;

use crate::public::public_data;
use crate::sandbox::Sandbox;

/// A sandbox with the Jasper Ridge scene and its reference.
fn jasper() -> Option<Sandbox> {
    let (scenes, sandbox) = (public_data()?.join("scenes"), Sandbox::new());
    for name in ["jasperRidge2_R198.mat", "Jasper_GT.mat"] {
        std::fs::copy(scenes.join(name), sandbox.path(name)).unwrap();
    }
    Some(sandbox)
}

fn percent(summary: &Value) -> String {
    format!("{:.4}", 100.0 * summary["relative_error"].as_f64().unwrap())
}

#[test]
fn nnls_on_jasper_reaches_the_known_errors() {
    let Some(sandbox) = jasper() else { return };
    let line = "nnls Jasper_GT.mat:M jasperRidge2_R198.mat:Y --force";
    for (flags, error) in [("", "5.7117"), ("--k 2", "5.9439")] {
        let summary = sandbox.json(&format!("{line} {flags}"));
        assert_eq!(
            (percent(&summary).as_str(), summary["status"].as_str()),
            (error, Some("optimal"))
        );
    }
    sandbox.check_fails("info Jasper_GT.mat", 1, "M (198 x 4 double)\n  A (4 x 10000 double)");
}

#[test]
fn sspa_on_jasper_reaches_the_known_error_and_angle() {
    let Some(sandbox) = jasper() else { return };
    let summary = sandbox.json(
        "unmix jasperRidge2_R198.mat:Y --rank 4 --method sspa --p 1000 --truth Jasper_GT.mat:M",
    );
    assert_eq!(percent(&summary), "7.0241");
    assert_eq!(format!("{:.3}", summary["mean_sad_degrees"].as_f64().unwrap()), "8.748");
    assert_eq!(sandbox.result("coefficients.mat").image(), "100x100:F".parse().ok());

    // The map matched with the trees is a picture of the reference's trees, the right way up.
    let pairs = summary["sad_degrees"].as_array().unwrap();
    let trees = pairs.iter().find(|pair| pair["truth"] == 0).unwrap();
    let (_, pixels) = sandbox.map(trees["component"].as_u64().unwrap() as usize);
    let reference = sandbox.matrix("../Jasper_GT.mat:A");
    let map = Mat::from_fn(100, 100, |row, column| f64::from(pixels[100 * row + column]));
    let expected = Mat::from_fn(100, 100, |row, column| reference[(0, 100 * column + row)]);
    let distance = (&map / map.norm_l2() - &expected / expected.norm_l2()).norm_l2();
    assert!(distance < 0.3, "{distance}");
}

/// The sums are NumPy's, of `a[i] * (i % 7)` over `a = loadmat(file)[name].ravel("F")`, so that
/// they check the order too. Cubes are first turned to put the bands in front.
#[test]
fn public_files_have_the_values_that_scipy_reads() {
    let Some(folder) = public_data() else { return };
    for (name, dtype, expected) in [
        ("scenes/jasperRidge2_R198.mat", "uint16", 7.093221855000e+09),
        ("scenes/samson_1.mat", "float64", 7.038114022825e+05),
        ("scenes/Rcuprite50x90x188.mat", "int16", 9.729786464000e+09),
        ("faces/ORL.mat", "uint8", 1.392687743000e+09),
        ("spectra/als2004dataset.MAT:MATRIX", "float64", 5.851754518199e+03),
        ("formats/mat_scipy/big_endian.mat", "float32", 2.100000000000e+01),
        ("formats/mat_scipy/test3dmatrix_6.1_SOL2.mat", "uint8", 8.020000000000e+02),
        ("formats/mat_matjl/v6/logical.mat", "uint8", 6.000000000000e+00),
        ("leadfield/meg_8192x248.npy", "float32", -1.721716066036e-02),
    ] {
        let data = io::read(&Source::parse(folder.join(name))).unwrap().data;
        let (matrix, (rows, columns)) = (data.to_matrix::<f64>(), data.shape());
        let terms = (0..rows * columns).map(|at| matrix[(at % rows, at / rows)] * (at % 7) as f64);
        let sum: f64 = terms.sum();
        assert_eq!(data.dtype().to_string(), dtype, "{name}");
        assert!((sum / expected - 1.0).abs() < 1e-9, "{name}: {sum}");
    }
}

/// As above, with the number of stored entries, and for the samples in columns and in rows.
#[test]
fn public_sparse_files_have_the_entries_that_scipy_reads() {
    let Some(folder) = public_data() else { return };
    for (name, dtype, stored, expected) in [
        ("counts/TDT2.mat:fea", "float64", 1_224_135, 5_172_013.0),
        ("counts/classic.mat:X", "float64", 223_839, 914_045.0),
        ("formats/mat_matjl/v6/sparse.mat:sparse_logical", "uint8", 5, 18.0),
        ("formats/mat_matjl/v7/sparse.mat:sparse_random", "float64", 4, 35.0),
        ("formats/mat_matjl/v7/sparse.mat:sparse_zeros", "float64", 0, 0.0),
        ("formats/mat_scipy/logical_sparse.mat", "uint8", 5, 17.0),
        ("formats/mat_scipy/testsparse_6.1_SOL2.mat", "uint8", 7, 65.0),
        ("formats/mat_scipy/testsparsefloat_7.4_GLNX86.mat", "float64", 3, -10.0),
    ] {
        let data = io::read(&Source::parse(folder.join(name))).unwrap().data;
        let height = data.shape().0;
        assert_eq!(
            (data.dtype().to_string().as_str(), data.stored_entries()),
            (dtype, Some(stored))
        );
        for (data, steps) in
            [(data.clone(), (1, height)), (data.with_samples_in_rows().unwrap(), (height, 1))]
        {
            let data = data.to_components::<f64>(None);
            let Some(Sparse { starts, indices, values: Values::F64(values), .. }) = data.sparse()
            else {
                panic!("{name} is not sparse");
            };
            let mut sum = 0.0;
            for (sample, ends) in starts.windows(2).enumerate() {
                for entry in ends[0] as usize..ends[1] as usize {
                    let at = indices[entry] as usize * steps.0 + sample * steps.1;
                    sum += values[entry] * (at % 7) as f64;
                }
            }
            assert_eq!(sum, expected, "{name}");
        }
    }
}

/// A sandbox with copies of these public files.
fn with_files(names: &[&str]) -> Option<Sandbox> {
    let (folder, sandbox) = (public_data()?, Sandbox::new());
    for path in names.iter().map(|name| folder.join(name)) {
        std::fs::copy(&path, sandbox.path("").join(path.file_name().unwrap())).unwrap();
    }
    Some(sandbox)
}

#[test]
fn signatures_give_one_labelled_table_however_the_samples_are_saved() {
    let files = ["counts/COSMIC_v3.4_SBS_GRCh37.txt", "counts/Samples_SBS.txt"];
    let Some(sandbox) = with_files(&files) else { return };
    let summary = sandbox.json("nnls COSMIC_v3.4_SBS_GRCh37.txt Samples_SBS.txt");
    // SciPy's `nnls`, on the tables that pandas reads.
    assert_eq!(percent(&summary), "5.2142");
    let (x, table) = (sandbox.result("coefficients.csv"), sandbox.tree("conefit-out"));
    let (atoms, samples) =
        (x.labels().features.as_ref().unwrap(), x.labels().samples.as_ref().unwrap());
    assert_eq!((x.shape(), &*atoms[0], &*samples[0]), ((86, 21), "SBS1", "PD4199a"));

    let text = std::fs::read_to_string(sandbox.path("Samples_SBS.txt")).unwrap();
    let mut lines: Vec<_> = text.lines().collect();
    lines[1..].shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(1));
    sandbox.put_text("shuffled.txt", &lines.join("\n"));
    let european = |text: &str| {
        format!(
            "\u{feff}{}",
            text.replace('.', ",").replace('\t', ";").lines().collect::<Vec<_>>().join("\r\n")
        )
    };
    let with_decimals = lines[1..].iter().map(|line| {
        let (label, counts) = line.split_once('\t').unwrap();
        format!("\n{label}\t{}.00", counts.replace('\t', ".00\t"))
    });
    sandbox.put_text(
        "samples.csv",
        &european(&format!("{}{}", lines[0], with_decimals.collect::<String>())),
    );
    let signatures = std::fs::read_to_string(sandbox.path("COSMIC_v3.4_SBS_GRCh37.txt")).unwrap();
    sandbox.put_text("signatures.csv", &european(&signatures));
    for files in ["COSMIC_v3.4_SBS_GRCh37.txt shuffled.txt", "signatures.csv samples.csv"] {
        sandbox.succeed(&format!("nnls {files} --force"));
        assert!(
            sandbox.tree("conefit-out")["coefficients.csv"] == table["coefficients.csv"],
            "{files}"
        );
    }
}

#[test]
fn five_signatures_are_named_for_each_tumour() {
    let files = ["counts/COSMIC_v3.4_SBS_GRCh37.txt", "counts/Samples_SBS.txt"];
    let Some(sandbox) = with_files(&files) else { return };
    let text = sandbox.text("nnls COSMIC_v3.4_SBS_GRCh37.txt Samples_SBS.txt --k 5");
    let (a, b) = (sandbox.result("components.csv"), sandbox.result("../Samples_SBS.txt"));
    let (names, tumours) =
        (a.labels().samples.clone().unwrap(), b.labels().samples.clone().unwrap());
    assert_eq!(a.labels().features, b.labels().features);
    let (a, b) = (a.to_matrix::<f64>(), b.to_matrix::<f64>());

    let (rows, mut total) = (sandbox.table("supports.csv"), 0.0);
    assert_eq!((rows.len(), rows[0].len()), (1 + 21, 5 + 2 * 5));
    for ((row, tumour), b) in rows[1..].iter().zip(&tumours).zip(b.col_iter()) {
        let mut fit = Col::<f64>::zeros(96);
        for pair in row[5..].chunks(2) {
            let atom = names.iter().position(|name| *name == pair[0]).unwrap();
            fit += a.col(atom) * pair[1].parse::<f64>().unwrap();
        }
        let cosine = fit.transpose() * b / (fit.norm_l2() * b.norm_l2());
        assert_eq!((&row[0], &*row[1]), (tumour, "optimal"));
        assert!((row[2].parse::<f64>().unwrap() - cosine).abs() < 1e-12);
        total += (fit - b).norm_l2() / b.norm_l2();
    }
    assert_eq!(format!("{:.6}", 100.0 * total / 21.0), "19.186516");
    let first = text.lines().find(|line| line.starts_with("PD4199a")).unwrap();
    assert!(first.contains("optimal") && rows[1][5..].chunks(2).all(|it| first.contains(&it[0])));
    assert!(text.ends_with("and 11 more in supports.csv\n"), "{text}");
}

#[test]
fn a_landsat_scene_gives_a_geotiff_that_lies_on_it() {
    let Some(sandbox) = with_files(&["formats/geotiff/L7_ETMs.tif"]) else { return };
    sandbox.succeed("unmix L7_ETMs.tif --rank 4");
    let (input, result) = (sandbox.result("../L7_ETMs.tif"), sandbox.result("coefficients.tif"));
    assert_eq!(result.array_shape(), [352, 349, 4]);
    let place = result.georeference().unwrap();
    assert_eq!(Some(place), input.georeference());
    // As rasterio reads the input.
    let corner = place.transform.unwrap().map(|term| (term * 100.0).round() / 100.0);
    assert_eq!(corner, [288_776.25, 28.5, 0.0, 9_120_760.75, 0.0, -28.5]);
    let (x, fit) =
        (input.to_matrix::<f64>(), sandbox.matrix("components.csv") * result.to_matrix::<f64>());
    assert!((&x - fit).norm_l2() < 0.1 * x.norm_l2());
}

#[test]
fn an_aviris_ng_scene_is_fitted_by_the_usgs_library_on_shared_wavelengths() {
    let scene = "ang20150422t163638_corr_v1e_img_4000-4010_550-560";
    let [header, binary] =
        ["hdr", "img"].map(|extension| format!("formats/envi/{scene}.{extension}"));
    let files = ["spectra/s07_AV95_envi.sli", "spectra/s07_AV95_envi.hdr", &header, &binary];
    let Some(sandbox) = with_files(&files) else { return };
    let summary = sandbox.json(&format!("nnls s07_AV95_envi.sli {scene}.hdr"));
    // SciPy's `nnls`, on the library interpolated by NumPy.
    assert_eq!(
        (percent(&summary).as_str(), summary["status"].as_str()),
        ("3.1137", Some("optimal"))
    );
    let (atoms, x) = (sandbox.result("components.sli"), sandbox.result("coefficients.img"));
    assert_eq!((atoms.shape(), atoms.statistics().missing), ((370, 1543), 0));
    let positions = &atoms.labels().axis.as_ref().unwrap().positions;
    assert!(positions.iter().all(|nm| (383.0..2510.0).contains(nm)));
    let names = x.labels().features.as_ref().unwrap();
    assert!(
        names[0].starts_with("Acmite") && !names.iter().any(|name| name.contains("error bars"))
    );
}
