//! Files built here byte by byte from the formats' descriptions, whole and damaged.

use std::fs;
use std::io::Write;

use conefit_io::{Contents, Dataset, Dtype, Error, Format, Image, Order, Source};
use flate2::{Compression, write::ZlibEncoder};
use nnls_core::Columns;

fn read(name: &str, bytes: &[u8]) -> Result<Contents, Error> {
    let folder = tempfile::tempdir().unwrap();
    let source = Source::parse(folder.path().join(name));
    fs::write(&source.path, bytes).unwrap();
    conefit_io::read(&source).map_err(|error| error.cause)
}

fn written(format: Format, data: &Dataset) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    conefit_io::write(&path, format, "x", data).unwrap();
    fs::read(path).unwrap()
}

/// The samples, as a solver meets them.
fn samples(data: &Dataset) -> Vec<Vec<f64>> {
    let (rows, columns) = data.shape();
    let column = |at| {
        let mut values = vec![0.0; rows];
        data.tile(at..at + 1, &mut Vec::new()).copy_column(0, &mut values);
        values
    };
    (0..columns).map(column).collect()
}

fn npy(descr: &str, fortran: &str, shape: &str, values: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), values].concat()
}

/// Builds MAT-files in either byte order, compressed or not.
#[derive(Clone, Copy)]
struct Mat {
    big: bool,
    compressed: bool,
}

const PLAIN: Mat = Mat { big: false, compressed: false };
const PACKED: Mat = Mat { big: false, compressed: true };
const SPARSE: u32 = 5;
const DOUBLE: u32 = 6;

impl Mat {
    fn words(self, words: &[u32]) -> Vec<u8> {
        words
            .iter()
            .flat_map(|it| if self.big { it.to_be_bytes() } else { it.to_le_bytes() })
            .collect()
    }

    fn element(self, kind: u32, bytes: &[u8]) -> Vec<u8> {
        let length = bytes.len() as u32;
        let tag =
            if (1..=4).contains(&length) { vec![length << 16 | kind] } else { vec![kind, length] };
        let mut element = [&self.words(&tag), bytes].concat();
        element.resize(element.len().next_multiple_of(8), 0);
        element
    }

    /// A variable whose values are stored as `uint32`.
    fn variable(self, name: &str, flags: u32, shape: &[u32], values: &[u32]) -> Vec<u8> {
        self.wrap(name, flags, shape, &self.element(6, &self.words(values)))
    }

    /// A 3 x 3 variable, given the element of its values.
    fn sparse(
        self,
        name: &str,
        flags: u32,
        rows: &[u32],
        starts: &[u32],
        values: &[u8],
    ) -> Vec<u8> {
        let [rows, starts] = [rows, starts].map(|indices| self.element(5, &self.words(indices)));
        self.wrap(name, flags, &[3, 3], &[&rows, &starts, values].concat())
    }

    fn wrap(self, name: &str, flags: u32, shape: &[u32], values: &[u8]) -> Vec<u8> {
        let flags = self.element(6, &self.words(&[flags, 0]));
        let shape = self.element(5, &self.words(shape));
        let body = [&flags, &shape, &self.element(1, name.as_bytes()), values].concat();
        let variable = self.element(14, &body);
        if !self.compressed {
            return variable;
        }
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&variable).unwrap();
        let packed = encoder.finish().unwrap();
        [self.words(&[15, packed.len() as u32]), packed].concat()
    }

    fn file(self, variables: &[Vec<u8>]) -> Vec<u8> {
        let end = if self.big { b"\x01\x00MI" } else { b"\x00\x01IM" };
        [format!("{:124}", "MATLAB 5.0").as_bytes(), end, &variables.concat()].concat()
    }
}

#[track_caller]
fn check_refused(name: &str, bytes: &[u8], words: &str) {
    let message = read(name, bytes).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn npy_values_keep_their_type_in_either_byte_order() {
    for (descr, bytes, dtype, value) in [
        ("'|b1'", &[1][..], Dtype::U8, 1.0),
        ("'|i1'", &[0xff], Dtype::I8, -1.0),
        ("'<u2'", &[1, 2], Dtype::U16, 513.0),
        ("'>i2'", &[0xff, 0xfe], Dtype::I16, -2.0),
        ("'>f2'", &[0x3e, 0], Dtype::F32, 1.5),
        ("'>f4'", &0.25_f32.to_be_bytes(), Dtype::F32, 0.25),
        ("'<f8'", &0.1_f64.to_le_bytes(), Dtype::F64, 0.1),
        ("'>i8'", &(-7_i64).to_be_bytes(), Dtype::I64, -7.0),
    ] {
        let data = read("a.npy", &npy(descr, "False", "(1,)", bytes)).unwrap().data;
        assert_eq!((data.dtype(), samples(&data)), (dtype, vec![vec![value]]), "{descr}");
    }
}

#[test]
fn samples_follow_the_order_and_the_layout() {
    let values: Vec<u8> = (0..12).collect();
    let load = |fortran, shape| read("a.npy", &npy("'|u1'", fortran, shape, &values)).unwrap().data;
    assert_eq!(samples(&load("False", "(3, 4)"))[1], [1.0, 5.0, 9.0]);
    assert_eq!(samples(&load("True", "(3, 4)"))[1], [3.0, 4.0, 5.0]);
    let rows = load("False", "(3, 4)").with_samples_in_rows().unwrap();
    assert_eq!(samples(&rows)[1], [4.0, 5.0, 6.0, 7.0]);
    for (fortran, pixel) in [("False", [6.0, 7.0]), ("True", [1.0, 7.0])] {
        let cube = load(fortran, "(2, 3, 2)");
        assert_eq!(samples(&cube)[cube.image().unwrap().sample(1, 0)], pixel);
        assert!(matches!(cube.with_samples_in_rows(), Err(Error::CubeLayout)));
    }
}

#[test]
fn results_for_a_cube_come_back_at_the_same_pixels() {
    for order in [Order::C, Order::F] {
        let cube = Dataset::new(vec![0_u8; 2 * 3 * 5], &[2, 3, 5], order).unwrap();
        let result = cube.per_sample((0..24).map(f64::from).collect::<Vec<_>>(), 4, None).unwrap();
        for format in [Format::Npy, Format::Mat] {
            let back = read(&format!("a.{format}"), &written(format, &result)).unwrap().data;
            assert_eq!(back.array_shape(), [2, 3, 4]);
            for (row, column) in (0..6).map(|pixel| (pixel / 3, pixel % 3)) {
                let at = |data: &Dataset| {
                    samples(data)[data.image().unwrap().sample(row, column)].clone()
                };
                assert_eq!(at(&back), at(&result));
            }
        }
    }
}

#[test]
fn mat_doubles_stored_as_integers_stay_small_in_every_encoding() {
    for (big, compressed) in [(false, false), (false, true), (true, false), (true, true)] {
        let mat = Mat { big, compressed };
        let file = mat.file(&[
            mat.variable("nRow", DOUBLE, &[1, 1], &[1]),
            mat.variable("spectra", DOUBLE, &[2, 3], &[1, 2, 3, 4, 5, 70_000]),
            mat.variable("bands", DOUBLE, &[2, 1], &[8, 9]),
            mat.variable("nCol", DOUBLE, &[1, 1], &[3]),
        ]);
        let Contents { data, variable, variables, .. } = read("a.MAT", &file).unwrap();
        assert_eq!((variable.as_deref(), variables.len()), (Some("spectra"), 4));
        assert_eq!(data.dtype(), Dtype::U32);
        assert_eq!(samples(&data), [[1.0, 2.0], [3.0, 4.0], [5.0, 70_000.0]]);
        assert_eq!(data.image(), Some(Image { height: 1, width: 3, order: Order::F }));
        assert_eq!(read("a.mat:bands", &file).unwrap().data.image(), None);
    }
}

#[test]
fn sparse_mat_variables_are_read_in_every_encoding() {
    for (big, compressed) in [(false, false), (false, true), (true, false), (true, true)] {
        let mat = Mat { big, compressed };
        let numbers = mat.element(6, &mat.words(&[7, 8, 9, 0]));
        // MATLAB's own spelling of logical values: bytes, tagged as doubles.
        let truths = mat.element(9, &[1, 1, 1]);
        let file = mat.file(&[
            mat.sparse("spare", SPARSE, &[0, 2, 1, 0], &[0, 2, 2, 3], &numbers),
            mat.sparse("unsorted", SPARSE, &[2, 0, 1], &[0, 2, 2, 3], &numbers),
            mat.sparse("logical", SPARSE | 0x200, &[0, 2, 1], &[0, 2, 2, 3], &truths),
        ]);
        for (name, [a, b, c]) in
            [("spare", [7.0, 8.0, 9.0]), ("unsorted", [8.0, 7.0, 9.0]), ("logical", [1.0; 3])]
        {
            let data = read(&format!("a.mat:{name}"), &file).unwrap().data;
            assert_eq!(samples(&data), [[a, 0.0, b], [0.0; 3], [0.0, c, 0.0]], "{name}");
            assert_eq!(data.stored_entries(), Some(3));
        }
    }
}

#[test]
fn complex_mat_variables_have_two_parts_in_every_encoding() {
    for (big, compressed) in [(false, false), (false, true), (true, false), (true, true)] {
        let mat = Mat { big, compressed };
        // The first part needs padding, and the second is stored in another type.
        let parts =
            [mat.element(6, &mat.words(&[7, 8, 9])), mat.element(1, &[1, 0xff, 3])].concat();
        let file = mat.file(&[
            mat.wrap("dense", DOUBLE | 0x800, &[3, 1], &parts),
            mat.sparse("sparse", SPARSE | 0x800, &[0, 1, 2], &[0, 3, 3, 3], &parts),
        ]);
        for name in ["a.mat:dense", "a.mat:sparse"] {
            let Contents { data, imaginary, .. } = read(name, &file).unwrap();
            assert_eq!(samples(&data)[0], [7.0, 8.0, 9.0]);
            assert_eq!(samples(&imaginary.unwrap())[0], [1.0, -1.0, 3.0]);
        }
    }
}

#[test]
fn a_char_matrix_names_the_samples_and_a_list_that_does_not_fit_is_noted() {
    let file = PACKED.file(&[
        PACKED.variable("x", DOUBLE, &[3, 2], &[0; 6]),
        PACKED.wrap("sample_names", 4, &[2, 4], &PACKED.element(16, "sécaiul ".as_bytes())),
        PACKED.variable("feature_axis", DOUBLE, &[1, 4], &[1, 2, 3, 4]),
    ]);
    let Contents { data, notes, .. } = read("a.mat", &file).unwrap();
    assert_eq!(data.labels().samples.as_deref().unwrap(), ["scil", "éau"]);
    assert_eq!(data.labels().axis, None);
    assert!(notes[0].contains("feature_axis (1 x 4 double) is not used"), "{notes:?}");
}

#[test]
fn sparse_mat_variables_with_bad_indices_are_refused() {
    let values = PLAIN.element(6, &PLAIN.words(&[7, 8, 9]));
    for (rows, starts, words) in [
        (&[0, 3, 1][..], &[0, 2, 2, 3][..], "row 3, column 0"),
        (&[0, 2, u32::MAX], &[0, 2, 2, 3], "the index -1"),
        (&[0, 2, 1], &[0, 2, 1, 3], "must rise"),
        (&[0, 2, 1], &[0, 2, 2, 4], "must rise"),
        (&[0, 2, 1], &[1, 2, 2, 3], "must rise"),
        (&[0, 2, 1], &[0, 3], "must rise"),
        (&[0, 2, 1, 2], &[0, 2, 2, 4], "4 indices"),
    ] {
        let file = PLAIN.file(&[PLAIN.sparse("x", SPARSE, rows, starts, &values)]);
        check_refused("a.mat", &file, words);
    }
}

#[test]
fn the_image_of_a_mat_file_follows_the_samples_into_rows() {
    let side = |name, side| PLAIN.variable(name, DOUBLE, &[1, 1], &[side]);
    let matrix = PLAIN.variable("x", DOUBLE, &[6, 2], &[0; 12]);
    let contents = read("a.mat", &PLAIN.file(&[side("nRow", 2), side("nCol", 3), matrix])).unwrap();
    assert_eq!(contents.data.image(), None);
    assert_eq!(contents.with_samples_in_rows().unwrap().data.image(), "2x3:F".parse().ok());
}

#[test]
fn variables_that_cannot_be_taken_are_named() {
    let file = PACKED.file(&[
        PACKED.variable("a", DOUBLE, &[2, 2], &[0; 4]),
        PACKED.variable("z", DOUBLE | 0x800, &[2, 3], &[0; 6]),
        PACKED.wrap("notes", 1, &[4, 1], &[]),
    ]);
    check_refused("a.mat", &file, "a (2 x 2 double)\n  z (2 x 3 complex double)");
    check_refused("a.mat:notes", &file, "notes (4 x 1 cell) is not");
    check_refused("a.mat:z", &file, "truncated");
    check_refused("a.mat:b", &file, "no variable \"b\"");
    check_refused("a.npy", &npy("'<U4'", "False", "(1,)", &[0; 16]), "'<U4'");
    check_refused("a.npy", &npy("[('a', '<f8')]", "False", "(1,)", &[0; 8]), "structured");
    check_refused("a.npy", &npy("'|u1'", "False", "(1, 1, 1, 1)", &[0]), "4 dimensions");
}

#[test]
fn a_bad_checksum_spoils_only_its_own_variable() {
    let values: Vec<u32> = (0..99_999).collect();
    let mut spoilt = PACKED.variable("a", DOUBLE, &[3, 33_333], &values);
    *spoilt.last_mut().unwrap() ^= 1;
    let file = PACKED.file(&[spoilt, PACKED.variable("b", DOUBLE, &[1, 2], &[5, 6])]);
    check_refused("a.mat:a", &file, "damaged");
    assert_eq!(samples(&read("a.mat:b", &file).unwrap().data), [[5.0], [6.0]]);
}

#[test]
fn headers_that_claim_too_much_are_refused() {
    check_refused("a.npy", &npy("'<f8'", "False", "(1000000, 1000000)", &[0; 8]), "announces 8000");
    check_refused("a.npy", &npy("'<f8'", "False", "(4294967296, 4294967296)", &[]), "larger");
    check_refused("a.npy", &npy("'<f8'", "False", &"(".repeat(5000), &[]), "plain numbers");
    check_refused("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "4294967295 bytes");
    for mat in [PLAIN, PACKED] {
        let huge = |shape, tag| mat.file(&[mat.wrap("x", DOUBLE, shape, &mat.words(tag))]);
        check_refused("a.mat", &huge(&[20_000, 20_000], &[9, 3_200_000_000]), "truncated");
        check_refused("a.mat", &huge(&[20_000, 20_000], &[9, 0]), "400000000 float64");
        check_refused("a.mat", &huge(&[u32::MAX; 3], &[9, 0]), "larger than any file");
    }
}

#[test]
fn every_truncation_is_an_error_and_no_changed_byte_panics() {
    let mat = |mat: Mat| mat.file(&[mat.variable("x", DOUBLE, &[2, 3], &[1, 2, 3, 4, 5, 6])]);
    let array = npy("'<u2'", "False", "(2, 3)", &[1; 12]);
    let values = PLAIN.element(6, &PLAIN.words(&[7, 8, 9]));
    let sparse = PLAIN.file(&[PLAIN.sparse("x", SPARSE, &[0, 2, 1], &[0, 2, 2, 3], &values)]);
    for (name, file) in
        [("a.npy", array), ("a.mat", mat(PLAIN)), ("a.mat", mat(PACKED)), ("a.mat", sparse)]
    {
        assert!(read(name, &file).is_ok());
        for at in 0..file.len() {
            assert!(read(name, &file[..at]).is_err(), "{name} cut to {at} bytes");
            for byte in [0, 1, b'9', 0xff] {
                let mut changed = file.clone();
                changed[at] = byte;
                if let Ok(Contents { data, .. }) = read(name, &changed) {
                    assert!(
                        data.stored_entries().unwrap_or_else(|| samples(&data).concat().len()) <= 6
                    );
                }
            }
        }
    }
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.npy");
    fs::write(&path, "old").unwrap();
    let outcome = conefit_io::write_whole(&path, |writer| {
        writer.write_all(&[0; 100_000])?;
        Err(Error::Truncated)
    });
    assert!(outcome.is_err());
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_colon_names_a_variable_only_after_a_known_extension() {
    for (text, path, variable) in [
        ("runs/a.b.mat:Y", "runs/a.b.mat", Some("Y")),
        ("12:30/a.npy", "12:30/a.npy", None),
        ("scan.12:30.mat", "scan.12:30.mat", None),
    ] {
        let source = Source::parse(text);
        assert_eq!((source.path.to_str(), source.variable.as_deref()), (Some(path), variable));
    }
}
