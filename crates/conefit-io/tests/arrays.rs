//! `.npz`, MAT versions 4 and 7.3, Matrix Market and 10x folders, built from their descriptions.

use std::fs;
use std::io::{Cursor, Write};

use conefit_io::{
    Axis, Contents, Dataset, Dtype, Error, Format, Labels, Order, ReadOptions, Source,
};
use flate2::{Compression, write::GzEncoder};
use hdf5_pure::{AttrValue, FileBuilder, UserblockSize};
use nnls_core::faer::{Mat, mat};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use zip::write::{SimpleFileOptions, ZipWriter};

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Contents, Error> {
    let folder = tempfile::tempdir().unwrap();
    let source = Source::parse(folder.path().join(name));
    fs::write(&source.path, bytes).unwrap();
    conefit_io::read(&source).map_err(|error| error.cause)
}

fn read_folder(files: &[(&str, &str)]) -> Result<Contents, Error> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let bytes = if name.ends_with(".gz") { gzip(text) } else { text.as_bytes().to_vec() };
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    conefit_io::read(&Source::parse(folder.path())).map_err(|error| error.cause)
}

#[track_caller]
fn check(contents: Result<Contents, Error>, real: Mat<f64>, imaginary: Option<Mat<f64>>) {
    let contents = contents.unwrap();
    assert_eq!(contents.data.to_matrix::<f64>(), real);
    assert_eq!(contents.imaginary.map(|part| part.to_matrix::<f64>()), imaginary);
}

#[track_caller]
fn check_refused(contents: Result<Contents, Error>, words: &str) {
    let message = contents.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn npy(descr: &str, shape: &str, values: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n");
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), values].concat()
}

fn integers(shape: &str, values: &[i32]) -> Vec<u8> {
    npy("<i4", shape, &values.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>())
}

fn list(values: &[i32]) -> Vec<u8> {
    integers(&format!("({},)", values.len()), values)
}

fn npz(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(format!("{name}.npy"), SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// The members of [`scattered`] in each of SciPy's forms.
fn scipy_forms() -> Vec<Vec<(&'static str, Vec<u8>)>> {
    let compressed = |starts, indices, data| {
        vec![("indptr", list(starts)), ("indices", list(indices)), ("data", data)]
    };
    let diagonals = integers("(3, 4)", &[1, 0, 9, 9, 9, 0, 3, 9, 9, 9, 9, 2]);
    let forms = [
        (b"csr", compressed(&[0, 2, 3], &[3, 0, 2], list(&[2, 1, 3]))),
        (b"csc", compressed(&[0, 1, 1, 2, 3], &[0, 1, 0], list(&[1, 3, 2]))),
        (b"bsr", compressed(&[0, 2], &[0, 1], integers("(2, 2, 2)", &[1, 0, 0, 0, 0, 2, 3, 0]))),
        (
            b"coo",
            vec![("row", list(&[1, 0, 0])), ("col", list(&[2, 3, 0])), ("data", list(&[3, 2, 1]))],
        ),
        (b"dia", vec![("offsets", list(&[0, 1, 3])), ("data", diagonals)]),
    ];
    let whole = |(form, members): (&[u8; 3], Vec<_>)| {
        [members, vec![("format", npy("|S3", "()", form)), ("shape", list(&[2, 4]))]].concat()
    };
    forms.map(whole).into()
}

fn scattered() -> Mat<f64> {
    mat![[1.0, 0.0, 0.0, 2.0], [0.0, 0.0, 3.0, 0.0]]
}

/// A level 4 variable of doubles. `kind` is 0 for a full matrix, 1 for text and 2 for sparse.
fn level4(
    is_big: bool,
    name: &str,
    [kind, rows, columns, complex]: [u32; 4],
    values: &[f64],
) -> Vec<u8> {
    let words = [kind + 1000 * u32::from(is_big), rows, columns, complex, name.len() as u32 + 1];
    let words = words.map(|it| if is_big { it.to_be_bytes() } else { it.to_le_bytes() });
    let values =
        values.iter().flat_map(|it| if is_big { it.to_be_bytes() } else { it.to_le_bytes() });
    [words.as_flattened(), name.as_bytes(), &[0], &values.collect::<Vec<_>>()].concat()
}

fn level4_file(is_big: bool) -> Vec<u8> {
    let triplets = [1., 2., 1., 2., 1., 3., 4., 4., 1., 3., 2., 0.];
    [
        level4(is_big, "z", [0, 2, 1, 1], &[1.0, 2.0, 3.0, 4.0]),
        level4(is_big, "sample_names", [1, 1, 2, 0], &[104.0, 105.0]),
        level4(is_big, "s", [2, 4, 3, 0], &triplets),
    ]
    .concat()
}

fn hdf5_file() -> Vec<u8> {
    let class = |name: &str| AttrValue::AsciiString(name.to_owned());
    let mut file = FileBuilder::new();
    file.with_userblock(UserblockSize::try_from(512).unwrap());
    file.with_userblock_content(format!("{:124}\0\x02IM", "MATLAB 7.3").as_bytes());
    file.create_dataset("x")
        .with_u16_data(&[1, 0, 0, 0, 0, 3, 2, 0])
        .with_shape(&[4, 2])
        .with_chunks(&[3, 1])
        .set_attr("MATLAB_class", class("uint16"));
    file.create_dataset("z")
        .with_complex64_data(&[(1.0, 3.0), (2.0, 4.0)])
        .with_shape(&[1, 2])
        .set_attr("MATLAB_class", class("double"));
    file.create_dataset("feature_names")
        .with_u16_data(&b"abc ".map(u16::from))
        .with_shape(&[2, 2])
        .set_attr("MATLAB_class", class("char"));
    let mut sparse = file.create_group("s");
    sparse.set_attr("MATLAB_class", class("double"));
    sparse.set_attr("MATLAB_sparse", AttrValue::U64(2));
    sparse.create_dataset("jc").with_u64_data(&[0, 1, 1, 2, 3]);
    sparse.create_dataset("ir").with_u64_data(&[0, 1, 0]);
    sparse.create_dataset("data").with_f64_data(&[1.0, 3.0, 2.0]);
    file.add_group(sparse.finish());
    let mut settings = file.create_group("settings");
    settings.set_attr("MATLAB_class", class("struct"));
    file.add_group(settings.finish());
    file.finish().unwrap()
}

fn market(kind: &str, body: &str) -> Result<Contents, Error> {
    read("a.mtx", format!("%%MatrixMarket matrix {kind}\n{body}"))
}

const COUNTS: &str =
    "%%MatrixMarket matrix coordinate integer general\n% note\n2 4 3\n1 1 1\n2 3 3\n1 4 2\n";

#[test]
fn npz_members_are_listed_chosen_and_refused_by_name() {
    let pairs = [1.0_f32, 3.0, 2.0, 4.0].map(f32::to_be_bytes);
    let file = npz(&[
        ("x", integers("(2, 4)", &[1, 0, 0, 2, 0, 0, 3, 0])),
        ("z", npy(">c8", "(2,)", pairs.as_flattened())),
        ("title", npy("<U1", "(1,)", b"a\0\0\0")),
        ("seed", integers("()", &[7])),
    ]);
    check(read("a.npz", &file), scattered(), None);
    check(read("a.npz:z", &file), mat![[1.0], [2.0]], Some(mat![[3.0], [4.0]]));
    check(read("a.npz:seed", &file), mat![[7.0]], None);
    check_refused(read("a.npz:title", &file), "title (1 str) is not an array of numbers");
    check_refused(read("a.npz:y", &file), "x (2 x 4 int32)\n  z (2 complex64)");
    check_refused(read("a.npz", &file[..file.len() - 30]), "not a whole zip archive");
    let lying = npz(&[("x", integers("(50000, 50000)", &[1]))]);
    check_refused(read("a.npz", lying), "announces 100000000");
}

#[test]
fn every_sparse_form_of_scipy_gives_the_same_matrix() {
    for members in scipy_forms() {
        let contents = read("a.npz", npz(&members));
        assert!(contents.as_ref().unwrap().data.sparse().is_some());
        check(contents, scattered(), None);
    }
    let mut members = scipy_forms().remove(0);
    members[0].1 = list(&[0, 4, 3]);
    check_refused(read("a.npz", npz(&members)), "indptr must divide 3 entries");
}

#[test]
fn level_4_is_read_in_either_byte_order() {
    for file in [false, true].map(level4_file) {
        check(read("a.mat", &file), scattered(), None);
        let complex = read("a.mat:z", &file);
        assert_eq!(complex.as_ref().unwrap().data.labels().samples.as_deref().unwrap(), ["hi"]);
        check(complex, mat![[1.0], [2.0]], Some(mat![[3.0], [4.0]]));
        check_refused(read("a.mat:sample_names", &file), "sample_names (1 x 2 char) is not");
    }
    let lying = level4(false, "x", [0, 50_000, 50_000, 0], &[]);
    check_refused(read("a.mat", lying), "announces 20000000022 bytes");
}

#[test]
fn version_7_3_has_its_sides_reversed() {
    let file = hdf5_file();
    let dense = read("a.mat:x", &file).unwrap();
    assert_eq!(dense.data.dtype(), Dtype::U16);
    assert_eq!(dense.data.labels().features.as_deref().unwrap(), ["ac", "b"]);
    check(Ok(dense), scattered(), None);
    check(read("a.mat:s", &file), scattered(), None);
    check(read("a.mat:z", &file), mat![[1.0], [2.0]], Some(mat![[3.0], [4.0]]));
    check_refused(read("a.mat", &file), "s (2 x 4 sparse)");
    check_refused(read("a.mat:settings", &file), "settings (struct) is not");
}

#[test]
fn version_7_3_from_2007_is_read() {
    let data = std::env::var_os("CONEFIT_DATA")
        .unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data").into());
    let path = std::path::Path::new(&data).join("formats/mat_scipy/testhdf5_7.4_GLNX86.mat");
    let Ok(file) = fs::read(path) else { return eprintln!("skipped: CONEFIT_DATA is absent") };
    let angles = Mat::from_fn(1, 9, |_, step| step as f64 * std::f64::consts::FRAC_PI_4);
    check(read("a.mat", file), angles, None);
}

#[test]
fn written_labels_come_back_on_their_side_of_the_matrix() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.mat");
    let names = |all: [&str; 3], count| Some(all.map(String::from)[..count].to_vec());
    for (shape, in_rows) in
        [[2, 3], [3, 3], [3, 1], [1, 1]].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let mut data = Dataset::new(vec![0.5; shape[0] * shape[1]], &shape, Order::F).unwrap();
        let [mut features, mut samples] = shape;
        if in_rows {
            (data, features, samples) = (data.with_samples_in_rows().unwrap(), samples, features);
        }
        let positions = [400.0, 410.0, 420.0][..features].to_vec();
        let axis =
            Axis { positions, unit: Some("µm".to_owned()), widths: Some(vec![9.0; features]) };
        let labels = Labels {
            features: names(["=1+1 ", "", "𝛼 helix"], features),
            samples: names(["<b>", "日本", "c"], samples),
            axis: Some(axis),
        };
        let data = data.with_labels(labels.clone()).unwrap();
        conefit_io::write(&path, Format::Mat, "x", &data).unwrap();
        let labels_with = |samples_in_rows| {
            let options = ReadOptions { samples_in_rows, ..ReadOptions::default() };
            conefit_io::read_with(&Source::parse(&path), &options).unwrap().data.labels().clone()
        };
        assert_eq!(labels_with(in_rows), labels);
        let turned = Labels { features: labels.samples, samples: labels.features, axis: None };
        assert_eq!(labels_with(!in_rows), turned);
    }
}

#[test]
fn matrix_market_mirrors_its_triangle() {
    let symmetric = || mat![[1.0, 2.0], [2.0, 3.0]];
    let skew = || mat![[0.0, -5.0], [5.0, 0.0]];
    check(market("array real general", "2 2\n1\n2\n3\n4"), mat![[1.0, 3.0], [2.0, 4.0]], None);
    check(market("array integer symmetric", "2 2\n1\n2\n3\n"), symmetric(), None);
    check(market("array real skew-symmetric", "2 2\n5\n"), skew(), None);
    check(market("array complex hermitian", "2 2\n1 0\n2 5\n3 0\n"), symmetric(), Some(skew()));
    check(market("coordinate real skew-symmetric", "2 2 1\n2 1 5\n"), skew(), None);
    check(market("coordinate pattern symmetric", "2 2 1\n2 1\n"), mat![[0., 1.], [1., 0.]], None);
    let entries = "2 2 3\n2 2 3 0\n2 1 2 5\n1 1 1 0\n";
    check(market("coordinate complex hermitian", entries), symmetric(), Some(skew()));
    check(
        market("coordinate integer general", "1 1 2\n1 1 1e+05\n1 1 -1\n"),
        mat![[99_999.]],
        None,
    );
}

#[test]
fn matrix_market_is_the_same_however_it_was_saved() {
    check(read("a.MTX.GZ", gzip(COUNTS)), scattered(), None);
    check(read("a.mtx.gz", [gzip(&COUNTS[..60]), gzip(&COUNTS[60..])].concat()), scattered(), None);
    let utf16: Vec<u8> =
        format!("\u{feff}{COUNTS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    check(read("a.mtx", utf16), scattered(), None);
    for text in [
        format!("\u{feff}{}", COUNTS.replace('\n', "\r\n")),
        COUNTS.replace('\n', "\r").to_uppercase(),
        COUNTS.replace(' ', " \t").replace('\n', " \n\n  "),
    ] {
        check(read("a.mtx", text), scattered(), None);
    }
    // Lines straddle the blocks that the file is read in.
    let values: String = (0..40_000).map(|value| format!("{value}.5\r\n")).collect();
    let long = market("array real general", &format!("40000 1\n{values}"));
    check(long, Mat::from_fn(40_000, 1, |row, _| row as f64 + 0.5), None);
}

#[test]
fn faults_in_matrix_market_name_their_line() {
    for (body, words) in [
        ("2 2 1\n0 1 5\n", "line 3: the row is \"0\", but must be from 1 to 2"),
        ("2 2 1\n1 3 5\n", "line 3: the column is \"3\""),
        ("2 2 1\n1 1 5,5\n", "line 3: \"5,5\" is not a number"),
        ("2 2 1\n1 1\n", "line 3: a value is missing"),
        ("2 2 1\n1 1 5 6\n", "line 3: \"6\" is one word too many"),
        ("2 2 2\n1 1 5\n", "ends after 1 of its 2 entries"),
        ("2 2 1\n1 1 5\n\n2 2 5\n", "line 5: there are more entries"),
        ("2 2 2\n1 2 5\n2 1 5\n", "line 4: a symmetric matrix lists one triangle"),
        ("2 3 0\n", "line 2: a matrix of 2 x 3 cannot be symmetric"),
        ("2 2 2000000000\n", "line 2: 2 x 2 with 2000000000 entries is past the limit"),
        ("99999999 99999999 0\n", "past the limit"),
    ] {
        check_refused(market("coordinate real symmetric", body), words);
    }
    check_refused(market("array integer general", "1 1\n1.5\n"), "not an integer");
    check_refused(read("a.mtx", "1 1 1\n"), "starts with a line such as");
    let mut spoilt = gzip(COUNTS);
    *spoilt.iter_mut().nth_back(5).unwrap() ^= 1;
    check_refused(read("a.mtx.gz", spoilt), "damaged");
}

#[test]
fn a_10x_folder_labels_genes_and_barcodes() {
    let (genes, barcodes) =
        ("E1\tXkr4\tGene Expression\nE2\tXkr4\tGene Expression\n", "A\n\"C\"\nG\nT\n");
    for names in [
        ["matrix.mtx.gz", "features.tsv.gz", "barcodes.tsv.gz"],
        ["GSM1_matrix.mtx", "GSM1_genes.tsv", "GSM1_barcodes.tsv.gz"],
    ] {
        let contents = read_folder(&[(names[0], COUNTS), (names[1], genes), (names[2], barcodes)]);
        let labels = contents.as_ref().unwrap().data.labels();
        assert_eq!(labels.features.as_deref().unwrap(), ["Xkr4", "Xkr4-1"]);
        assert_eq!(labels.samples.as_deref().unwrap(), ["A", "C", "G", "T"]);
        check(contents, scattered(), None);
    }
    for (last, words) in [
        (("barcodes.tsv", "A\nC\nG\n"), "it has 3 names, but the matrix has 4 columns"),
        (("barcodes.tsv", "barcode\nA\nC\nG\nT\n"), "barcodes.tsv: line 5: there are more names"),
        (("barcodes.tsv", "1,A\n2,C\n3,G\n4,T\n"), "divided by tabs"),
        (("cells.tsv", barcodes), "has no barcodes.tsv"),
        (("b_matrix.mtx", COUNTS), "several matrices (matrix.mtx, b_matrix.mtx)"),
    ] {
        check_refused(read_folder(&[("matrix.mtx", COUNTS), ("genes.tsv", genes), last]), words);
    }
}

#[test]
fn mutated_files_are_refused_or_give_a_whole_array() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(4);
    let mut mutated = |bytes: &[u8]| {
        let mut bytes = bytes.to_vec();
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..bytes.len());
            bytes[at] = [0, 1, 2, b'9', b'\n', 0xff, random.random()][random.random_range(0..7)];
        }
        bytes
    };
    let (forms, hdf5) = (scipy_forms(), hdf5_file());
    let mut accepted = 0;
    for round in 0..300 {
        // Members change before they are zipped, or the checksum would catch everything.
        let mut members = forms[round % forms.len()].clone();
        let member = &mut members[round / forms.len() % 4].1;
        *member = mutated(member);
        for (name, file) in [
            ("a.npz", npz(&members)),
            ("a.mat", mutated(&level4_file(round % 2 == 0))),
            (["a.mat:x", "a.mat:s", "a.mat:z"][round % 3], mutated(&hdf5)),
            ("a.mtx", mutated(COUNTS.as_bytes())),
        ] {
            if let Ok(Contents { data, imaginary, .. }) = read(name, file) {
                assert!(imaginary.is_none_or(|part| part.array_shape() == data.array_shape()));
                accepted += 1;
            }
        }
    }
    assert!((1..1200).contains(&accepted), "{accepted}");
}
