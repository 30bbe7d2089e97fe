//! Tables as people save them give the clean file's result, or a message that settles the doubt.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use conefit_io::{
    Axis, Contents, Dataset, Format, Labels, Layout, Order, ReadOptions, Source, TableOptions,
};
use nnls_core::Columns;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const NAN: f64 = f64::NAN;
const CLEAN: &str = "type,a,b\nx,1.5,2000\ny,0.25,-4\nz,7,6e-3\n";

fn read_named(name: &str, bytes: &[u8], options: &ReadOptions) -> Result<Contents, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, bytes).unwrap();
    conefit_io::read_with(&Source::parse(&path), options).map_err(|error| error.cause.to_string())
}

fn read(text: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Contents, String> {
    read_named("table.csv", text.as_ref(), options)
}

fn with(change: impl FnOnce(&mut TableOptions)) -> ReadOptions {
    let mut options = ReadOptions::default();
    change(&mut options.table);
    options
}

fn plain() -> ReadOptions {
    ReadOptions::default()
}

fn in_rows() -> ReadOptions {
    ReadOptions { samples_in_rows: true, ..plain() }
}

/// Each feature's values, as text that tells every `f64` apart and makes NaN equal to itself.
fn values(data: &Dataset) -> String {
    let matrix = data.to_matrix::<f64>();
    format!("{:?}", matrix.row_iter().map(|row| row.iter().collect::<Vec<_>>()).collect::<Vec<_>>())
}

fn names(features: &str, samples: &str) -> Labels {
    let list =
        |names: &str| (!names.is_empty()).then(|| names.split('|').map(Into::into).collect());
    Labels { features: list(features), samples: list(samples), axis: None }
}

fn axis(positions: &[f64], unit: Option<&str>, samples: &str) -> Labels {
    let axis = Axis { positions: positions.to_vec(), unit: unit.map(Into::into), widths: None };
    Labels { axis: Some(axis), ..names("", samples) }
}

#[track_caller]
fn check(text: &str, options: &ReadOptions, expected: &[&[f64]], labels: &Labels) -> Vec<String> {
    let contents = read(text, options).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    assert_eq!(values(&contents.data), format!("{expected:?}"), "{text:?}");
    assert_eq!(contents.data.labels(), labels, "{text:?}");
    contents.notes
}

#[track_caller]
fn refused(text: impl AsRef<[u8]>, options: &ReadOptions, parts: &[&str]) {
    let shown = String::from_utf8_lossy(text.as_ref()).into_owned();
    let message = read(text, options).expect_err(&shown);
    assert!(parts.iter().all(|part| message.contains(part)), "{shown:?}: {message}");
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_data() {
    let european = CLEAN.replace(',', ";").replace('.', ",");
    for text in [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace(',', "   "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace("type", ""),
        CLEAN.replace("type,", ""),
        CLEAN.replace("type", "#OTU ID"),
        CLEAN.replace("type", "Mutation Types").replace(',', " "),
        CLEAN.replace("-4", "−4").replace("e-3", "D-03").replace("2000", "\"2,000.0\""),
        CLEAN.replace("b\n", "b\n,(mg),%\n"),
        CLEAN.replace("y,", "# a remark\ny,"),
        format!("\u{feff}{CLEAN}"),
        format!("Counts, week 12\n\n{CLEAN}"),
        format!("Report,,\n,,\nYear,2020,\n{CLEAN},,\n,,\n"),
        format!("# made: today\n# by: me\n{CLEAN}\nSource: the lab\n"),
        format!(",Values,\n{CLEAN}"),
        format!("{CLEAN}Total,8.75,1996.006\n"),
        format!("sep=;\n{european}"),
        european.replace("2000", "2.000"),
        european.replace("2000", "2\u{a0}000,0"),
        european.replace(';', "\t"),
        european.replace(';', " "),
        european,
        "\"type\", \"a\", \"b\"\n\"x\", \"1,5\", 2000\n\"y\", \"0,25\", -4\n\"z\", 7, 6e-3\n"
            .replace(" \"1", "\"1")
            .replace(" \"0", "\"0"),
        "\"a\" \"b\"\n\"x\" 1.5 2000\n\"y\" 0.25\t-4\n\"z\" 7 6e-3\n".to_owned(),
        "a,b,type,remark\n1.5,2000,x,ok\n0.25,-4,y,\n7,6e-3,z,ok\n".to_owned(),
        "type,a,b,Sum\nx,1.5,2000,2001.5\ny,0.25,-4,-3.75\nz,7,6e-3,7.006\n".to_owned(),
    ] {
        check(
            &text,
            &plain(),
            &[&[1.5, 2000.0], &[0.25, -4.0], &[7.0, 0.006]],
            &names("x|y|z", "a|b"),
        );
    }
}

#[test]
fn utf16_and_gzip_are_read_and_other_encodings_are_refused() {
    let clean = read(CLEAN, &plain()).unwrap().data;
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let text: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect();
        assert_eq!(read(text, &plain()).unwrap().data, clean);
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    assert_eq!(read_named("table.tsv.gz", &gzip, &plain()).unwrap().data, clean);
    assert!(read_named("table.tsv.gz", &gzip[..gzip.len() - 9], &plain()).is_err());
    refused(b"type,a\n\xe4,1\n", &plain(), &["line 2", "UTF-8"]);
}

#[test]
fn the_notes_say_what_was_taken_for_what() {
    let text = "Scan 7\n\nband;Wavelength [nm];s\nblue;450,5;0,1\nred;650;0,2\n";
    let labels = Labels {
        features: names("blue|red", "").features,
        ..axis(&[450.5, 650.0], Some("nm"), "s")
    };
    let expected = [
        "cells are separated by semicolons",
        "line 1 is a title",
        "line 3 is the header",
        "numbers have a decimal comma",
        "column 1 (\"band\") labels the rows",
        "column 2 (\"Wavelength [nm]\") is the axis",
    ];
    assert_eq!(check(text, &plain(), &[&[0.1], &[0.2]], &labels), expected);
}

#[test]
fn empty_and_na_cells_are_missing_and_keep_their_rows() {
    let gaps: &[&[f64]] = &[&[NAN, NAN], &[1.0, NAN], &[NAN, 2.0]];
    check(",Na,K\nx,,\ny,1,NA\nz,#N/A,2\n", &plain(), gaps, &names("x|y|z", "Na|K"));
    check("NaN nan\n1 NA\nNA 2\n", &plain(), gaps, &names("", ""));
    check("a,b\n,\n1,\n,2\n", &plain(), gaps, &names("", "a|b"));
    check(",5\n,\n3,1\n,\n", &plain(), &[&[NAN, 5.0], &[NAN, NAN], &[3.0, 1.0]], &names("", ""));
    check("s\n1\n\"\"\n2\n", &plain(), &[&[1.0], &[NAN], &[2.0]], &names("", "s"));
}

#[test]
fn bare_numbers_are_all_data() {
    check("1,2\n3,4\n5,6\n", &plain(), &[&[1.0, 2.0], &[3.0, 4.0], &[5.0, 6.0]], &names("", ""));
    check("\t1.0e+00  2\n\t3 4\n", &plain(), &[&[1.0, 2.0], &[3.0, 4.0]], &names("", ""));
    check("1,2,3", &plain(), &[&[1.0, 2.0, 3.0]], &names("", ""));
    check("x,1,2\ny,3,4\n", &plain(), &[&[1.0, 2.0], &[3.0, 4.0]], &names("x|y", ""));
    check(",0,1\n0,5,2\n1,3,4\n", &plain(), &[&[5.0, 2.0], &[3.0, 4.0]], &names("", ""));
    check("# a b\n5 2\n3 4\n", &plain(), &[&[5.0, 2.0], &[3.0, 4.0]], &names("", "a|b"));
    let title = "lib Record=2: Olivine 60 um";
    let text = format!(" {title}\r\n-1.2300000e+034\r\n 4.5e-001\r\n");
    check(&text, &plain(), &[&[-1.23e34], &[0.45]], &names("", title));
}

#[test]
fn labels_may_be_numbers_or_span_columns() {
    let data: &[&[f64]] = &[&[5.0, 2.0], &[3.0, 4.0]];
    check("id,101,102\n007,5,2\n3,3,4\n", &plain(), data, &names("007|3", "101|102"));
    check(
        "kind,context,a,b\nC>A,ACA,5,2\nC>A,ACC,3,4\n",
        &plain(),
        data,
        &names("C>A ACA|C>A ACC", "a|b"),
    );
    let text = "chromosome,a,b\nX,5,2\n1,3,4\n";
    refused(text, &plain(), &["line 2", "\"X\"", "--label-columns 1"]);
    check(text, &with(|it| it.label_columns = Some(1)), data, &names("X|1", "a|b"));
}

#[test]
fn a_wavelength_axis_is_never_a_sample() {
    let data: &[&[f64]] = &[&[0.3, 0.2], &[0.1, 0.4], &[0.5, 0.1]];
    let positions = [400.0, 410.0, 430.0];
    let rows = "400,0.3,0.2\n410,0.1,0.4\n430,0.5,0.1\n";
    for (text, unit) in [
        (format!("Wavelength (nm),a,b\n{rows}"), Some("nm")),
        (format!("Wavelength (nm),a,b\n{rows}").replace(',', " "), Some("nm")),
        (format!("wavelength_um,a,b\n{rows}"), Some("um")),
        (format!("nm,a,b\n{rows}"), Some("nm")),
        (format!("nm,a,b\n{rows}").replace('\n', ",checked\n"), Some("nm")),
        (format!("wl,a,b\nnm,%,%\n{rows}"), Some("nm")),
        (format!("Laser,532\nDate,today\n>>>Begin<<<\nlambda,a,b\n{rows}>>>End<<<\n"), None),
        (format!(",a,b\n{rows}"), None),
        (format!("band,a,b\n{rows}").replace("0,0", "0 nm,0"), Some("nm")),
        ("a,b,wavelength\n0.3,0.2,400\n0.1,0.4,410\n0.5,0.1,430\n".to_owned(), None),
        (
            "Wavelength,a,Wavelength,b\n400,0.3,400,0.2\n410,0.1,410,0.4\n430,0.5,430,0.1\n"
                .to_owned(),
            None,
        ),
    ] {
        check(&text, &plain(), data, &axis(&positions, unit, "a|b"));
    }
    check(&format!("wavelength,1,2\n{rows}"), &plain(), data, &axis(&positions, None, "1|2"));

    refused(rows, &plain(), &["line 1", "400, 410, 430", "--axis yes", "--axis no"]);
    refused(format!("centre,a,b\n{rows}"), &plain(), &["line 2", "\"centre\"", "--axis yes"]);
    check(rows, &with(|it| it.axis = Some(true)), data, &axis(&positions, None, ""));
    assert_eq!(read(rows, &with(|it| it.axis = Some(false))).unwrap().data.shape(), (3, 3));
    let microns: String =
        (0..9).map(|at| format!("{} 0.{}\n", 0.4 + 0.01 * f64::from(at * at), at % 3)).collect();
    refused(microns, &plain(), &["--axis yes"]);

    let twice = "Wavelength (nm),Energy (eV),a\n400,3.1,1\n410,3.02,2\n420,2.95,1\n430,2.88,5\n440,2.82,3\n";
    assert_eq!(read(twice, &plain()).unwrap().data.shape(), (5, 1));

    let widths = read("wavelength,fwhm,a\n400,9,1\n410,8,2\n", &plain()).unwrap().data;
    assert_eq!(widths.shape(), (2, 1));
    assert_eq!(widths.labels().axis.as_ref().unwrap().widths, Some(vec![9.0, 8.0]));
}

#[test]
fn samples_in_rows_take_their_axis_from_the_header() {
    let data: &[&[f64]] = &[&[0.3, 0.2], &[0.1, 0.4], &[0.5, 0.1]];
    let (positions, rows) = ([400.0, 410.0, 430.0], "a,0.3,0.1,0.5\nb,0.2,0.4,0.1\n");
    check(&format!("sample,400,410,430\n{rows}"), &in_rows(), data, &axis(&positions, None, "a|b"));
    for header in [",400nm,410nm,430nm", "Wavelength (nm),400,410,430"] {
        let text = format!("{header}\n{rows}");
        check(&text, &in_rows(), data, &axis(&positions, Some("nm"), "a|b"));
        refused(text, &plain(), &["line 1", "--samples rows"]);
    }
    let bare = "400,410,430\n0.3,0.1,0.5\n0.2,0.4,0.1\n";
    refused("0,1,2\n0.3,0.1,0.5\n", &plain(), &["line 1", "0, 1, 2", "--header yes"]);
    refused(bare, &in_rows(), &["line 1", "400, 410, 430", "--header yes"]);
    refused(format!("mineral,400,410,430\n{rows}"), &plain(), &["line 1", "--header yes"]);
    for options in [with(|it| it.header = Some(true)), with(|it| it.axis = Some(true))] {
        let options = ReadOptions { samples_in_rows: true, ..options };
        check(bare, &options, data, &axis(&positions, None, ""));
    }
}

#[test]
fn a_doubtful_decimal_mark_is_asked_for() {
    let (point, comma) =
        (with(|it| it.decimal_comma = Some(false)), with(|it| it.decimal_comma = Some(true)));
    for (text, cell, with_point, with_comma) in [
        ("a;b\n7;1,234\n", "\"1,234\"", 1234.0, 1.234),
        ("a;b\n7;1.234\n", "\"1.234\"", 1.234, 1234.0),
        ("a\tb\n7\t1.234\n", "\"1.234\"", 1.234, 1234.0),
        ("a,b\n7,\"1,234\"\n", "\"1,234\"", 1234.0, 1.234),
    ] {
        refused(text, &plain(), &["line 2", cell, "--decimal point", "--decimal comma"]);
        check(text, &point, &[&[7.0, with_point]], &names("", "a|b"));
        check(text, &comma, &[&[7.0, with_comma]], &names("", "a|b"));
    }
    refused("0,5\n1,05\n", &plain(), &["line 1", "\"0,5\"", "--decimal comma"]);
    check("0,5\n1,05\n", &comma, &[&[0.5], &[1.05]], &names("", ""));
    check("0,5\n1,05\n", &point, &[&[0.0, 5.0], &[1.0, 5.0]], &names("", ""));
    check("s\n4,5e-001\n-1,5e+002\n", &comma, &[&[0.45], &[-150.0]], &names("", "s"));
    refused("a;b\n0.5;1\n2;0,5\n", &plain(), &["line 3", "\"0,5\"", "--decimal"]);

    // The cell that settles the mark lies far beyond the rows that the plan is made from.
    let late = format!("a;b\n{}3;0,5\n", "1,234;2\n".repeat(5000));
    assert_eq!(read(late, &plain()).unwrap().data.to_matrix::<f64>()[(0, 0)], 1.234);
}

#[test]
fn a_fault_is_named_with_its_line_and_no_row_is_dropped() {
    for (text, parts) in [
        (CLEAN.replace("1.5", "about 1.5"), ["line 2", "\"about 1.5\""]),
        (CLEAN.replace("-4", "#DIV/0!").replace('\n', "\r\n"), ["line 3", "column 3 (\"b\")"]),
        (CLEAN.replace("6e-3", "6e999").replace('\n', "\r"), ["line 4", "\"6e999\""]),
        (CLEAN.replace(",2000", ""), ["line 2", "2 cells"]),
        (CLEAN.replace(",6e-3", ""), ["line 4", "2 cells"]),
        (CLEAN.replace("-4", "-4,1"), ["line 3", "4 cells"]),
        (CLEAN.replace("y", "\"y").replace("t\"y", "ty"), ["line 3", "quote"]),
        (CLEAN.replace("y,", "#2,"), ["line 3", "\"#2\""]),
        (format!("{CLEAN}w"), ["line 5", "1 cell"]),
        ("type,a\nx,oops\ny,1\nz,2\n".to_owned(), ["line 2", "\"oops\""]),
        ("a,b\nabout 1,2\n3,4\n5,6\n".to_owned(), ["line 2", "\"about 1\""]),
        ("a,b\noops,2\n3,4\n5,6\n".to_owned(), ["line 2", "\"oops\""]),
        ("type,a,b\nx,5%,1\ny,6%,2\n".to_owned(), ["line 2", "\"5%\""]),
        ("1,2\n3,4,5\n6,7,8\n".to_owned(), ["line 1", "--skip-lines 1"]),
        ("a,b\n3,4,5\n6,7,8\n".to_owned(), ["line 1", "2 cells"]),
        ("５,2\n3,4\n5,6\n".to_owned(), ["line 1", "\"５\""]),
        ("1\n2\noops\n3\n".to_owned(), ["line 3", "\"oops\""]),
        ("type,a,b\n".to_owned(), ["no table", "numbers"]),
        ("a,".repeat(1001) + "0", ["line 1", "1000 columns of text"]),
        ("0,".repeat(1 << 22), ["line 1", "2097152 cells"]),
        (String::new(), ["no table", "numbers"]),
    ] {
        refused(text, &plain(), &parts);
    }
    let skipped = with(|it| it.skip_lines = Some(1));
    check("1,2\n3,4,5\n", &skipped, &[&[3.0, 4.0, 5.0]], &names("", ""));
}

#[test]
fn long_tables_under_long_preambles_are_rounded_correctly() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    let mut cell = || {
        let (value, digits) = (rng.random_range(-1e3..1e3), rng.random_range(0..18));
        if rng.random_bool(0.2) {
            format!("{value:.digits$e}")
        } else {
            format!("{value:.digits$}")
        }
    };
    let cells: Vec<[String; 2]> = (0..2000).map(|_| [cell(), cell()]).collect();
    let rows: Vec<_> =
        cells.iter().map(|row| row.each_ref().map(|it| it.parse().unwrap())).collect();
    let rows: Vec<&[f64]> = rows.iter().map(<[f64; 2]>::as_slice).collect();
    for (delimiter, mark, end) in
        [(",", ".", "\n"), (";", ",", "\r\n"), ("  ", ",", " \r"), ("\t", ".", "\n")]
    {
        let mut text =
            format!("setting{delimiter}7{end}").repeat(150) + &format!("a{delimiter}b{end}");
        text.extend(cells.iter().map(|row| row.join(delimiter).replace('.', mark) + end));
        check(&text, &plain(), &rows, &names("", "a|b"));
        refused(format!("{text}1{delimiter}2x{end}"), &plain(), &["line 2152", "\"2x\""]);
    }
}

fn written(data: &Dataset) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("result.csv");
    conefit_io::write(&path, Format::Csv, "result", data).unwrap();
    fs::read_to_string(path).unwrap()
}

#[test]
fn no_written_label_is_a_formula() {
    let data = Dataset::new(vec![1.0, 0.1, NAN, 2.5e-7], &[2, 2], Order::C).unwrap();
    let data = data.with_labels(names("=1+1|<b>\"", "@a|-1;=2")).unwrap();
    let expected = "\"label\",\"'@a\",\"'-1;=2\"\n\"'=1+1\",1,0.1\n\"<b>\"\"\",NaN,2.5e-7\n";
    assert_eq!(written(&data), expected);
}

#[test]
fn a_cube_is_written_pixel_by_pixel() {
    let cube = Dataset::new(vec![1_u8, 2, 3, 4], &[1, 2, 2], Order::F).unwrap();
    assert_eq!(
        written(&cube),
        "\"label\",\"column_1\",\"column_2\"\n\"y0_x0\",1,3\n\"y0_x1\",2,4\n"
    );
}

#[test]
fn written_tables_read_back_exactly() {
    const LABELS: [&str; 36] = [
        "a",
        "=1+1",
        "'=1+1",
        "'",
        "'tis",
        "+x",
        "-1",
        "@b",
        "\tc",
        "",
        " d ",
        "1",
        "2",
        "007",
        "1,5",
        "400 nm",
        "410 nm",
        "NA",
        "a,b",
        "a;1;2",
        "q\"q",
        " \"q\"",
        "x\ny",
        "\r",
        "#3",
        "label",
        "id",
        "wavelength",
        "axis (s)",
        "nm",
        "time",
        "fwhm",
        "Total",
        "row_1",
        "column_1",
        "é🙂",
    ];
    const VALUES: [f64; 9] =
        [NAN, 0.0, -0.0, 1.234, 400.0, 5e-324, f64::MAX, f64::NEG_INFINITY, 1e16];
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..4000 {
        let (rows, columns) = (rng.random_range(1..5), rng.random_range(1..5));
        let style = rng.random_range(0..3);
        let value = |at: usize| match style {
            0 => *VALUES.choose(&mut rng).unwrap(),
            1 => rng.random(),
            _ => (at * 500) as f64,
        };
        let numbers: Vec<f64> = (0..rows * columns).map(value).collect();
        let mut data = Dataset::new(numbers, &[rows, columns], Order::F).unwrap();
        if rng.random() {
            data = data.with_samples_in_rows().unwrap();
        }
        let (features, samples) = data.shape();
        let mut list = |count| {
            let names = (0..count).map(|_| LABELS.choose(&mut rng).unwrap().to_string()).collect();
            rng.random_bool(0.6).then_some(names)
        };
        let mut labels = Labels { features: list(features), samples: list(samples), axis: None };
        if rng.random() {
            let positions =
                (0..features).map(|_| f64::from(rng.random_range(0..9_u8)) / 2.0).collect();
            let unit =
                [None, Some("nm"), Some("Micrometers"), Some("1/cm"), Some("s")].choose(&mut rng);
            labels.axis =
                Some(Axis { positions, unit: unit.unwrap().map(Into::into), widths: None });
        }
        let data = data.with_labels(labels).unwrap();
        let text = written(&data);
        let options = ReadOptions { samples_in_rows: data.layout() == Layout::Rows, ..plain() };
        let back = read(&text, &options).unwrap_or_else(|error| panic!("{text}{error}")).data;
        assert_eq!((values(&back), back.labels()), (values(&data), data.labels()), "{text}");
    }
}

#[test]
fn damaged_tables_never_panic() {
    const PIECES: [&str; 24] = [
        "",
        ",",
        ";",
        "\t",
        " ",
        "\n",
        "\r",
        "\"",
        "#",
        "'",
        "é",
        "\u{feff}",
        "0",
        "1,234",
        "-",
        "e",
        "NA",
        "label",
        "Total",
        "fwhm",
        "wavelength",
        "(nm)",
        "sep=",
        "\n\n",
    ];
    let seeds = [
        CLEAN,
        "T\n\nwl;a;b\n400;0,1;2\n410;;3\n",
        " t\n1\n2\n",
        ",1,2\n0,1,2\n1,3,4\n",
        "1 2\n3 4",
    ];
    let rounds = std::env::var("CONEFIT_FUZZ_ROUNDS").map_or(4000, |it| it.parse().unwrap());
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    let mut accepted = 0;
    for _ in 0..rounds {
        let mut letters: Vec<char> = seeds.choose(&mut rng).unwrap().chars().collect();
        for _ in 0..rng.random_range(1..6) {
            let from = rng.random_range(0..=letters.len());
            let to = letters.len().min(from + rng.random_range(0..5));
            letters.splice(from..to, PIECES.choose(&mut rng).unwrap().chars());
        }
        let mut options = ReadOptions { samples_in_rows: rng.random(), ..plain() };
        for _ in 0..2 {
            match rng.random_range(0..14) {
                0 => options.table.axis = Some(rng.random()),
                1 => options.table.header = Some(rng.random()),
                2 => options.table.decimal_comma = Some(rng.random()),
                3 => options.table.label_columns = Some(rng.random_range(0..4)),
                4 => options.table.skip_lines = Some(rng.random_range(0..4)),
                5 => options.table.delimiter = Some(rng.random()),
                _ => {}
            }
        }
        let text = String::from_iter(letters);
        if let Ok(contents) = read(&text, &options) {
            let (features, samples) = contents.data.shape();
            assert!(features > 0 && samples > 0, "{text:?} {options:?}");
            accepted += 1;
        }
    }
    assert!(accepted > rounds / 10, "only {accepted} tables got through the whole reader");
}

#[test]
fn public_tables_have_the_values_of_a_plain_split() {
    let beside = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
    let folder = std::env::var_os("CONEFIT_DATA").map_or_else(beside, PathBuf::from);
    let Ok(minerals) = fs::read_dir(folder.join("spectra/minerals")) else {
        return eprintln!("skipped: there is no public data in {}", folder.display());
    };
    let counts =
        ["COSMIC_v3.4_SBS_GRCh37.txt", "Samples_SBS.txt"].map(|it| folder.join("counts").join(it));
    for path in minerals.map(|entry| entry.unwrap().path()).chain(counts) {
        let text = fs::read_to_string(&path).unwrap();
        let cells: Vec<Vec<_>> = text.lines().map(|it| it.trim().split('\t').collect()).collect();
        let from = usize::from(cells[0].len() > 1);
        let parse = |row: &Vec<&str>| row[from..].iter().map(|it| it.parse().unwrap()).collect();
        let rows: Vec<Vec<f64>> = cells[1..].iter().map(parse).collect();
        let rows: Vec<&[f64]> = rows.iter().map(Vec::as_slice).collect();
        let features: Vec<_> = cells[1..].iter().flat_map(|row| row[..from].to_vec()).collect();
        let labels = names(&features.join("|"), &cells[0][from..].join("|"));
        check(&text, &plain(), &rows, &labels);
        if from == 1 {
            let european = format!("\u{feff}{}", text.replace('\t', ";").replace('.', ","));
            check(&european, &plain(), &rows, &labels);
        }
    }
}
