//! Rows of two files meet by what the files say about them, or the doubt is named.

use std::fs;

use conefit_io::{AlignOptions, Dataset, Error, Format, Labels, Match, Order, Source, View, align};
use nnls_core::Columns;

const AXIS: &str = "Wavelength (nm),a\n400,1.5\n410,2.5\n420,3.5\n";
const NAMED: &str = "gene,a\nx,1.5\ny,2.5\nz,3.5\n";

fn table(text: &str) -> Result<View, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("table.csv");
    fs::write(&path, text).unwrap();
    conefit_io::read(&Source::parse(path)).map(|it| it.data.into()).map_err(|it| it.cause)
}

fn column(view: &View) -> Vec<f64> {
    view.to_dataset::<f64>().to_matrix::<f64>().col(0).iter().copied().collect()
}

/// Checks that the data's one sample is twice the dictionary's atom, row for row.
#[track_caller]
fn check_twice(dictionary: &str, data: View, rule: Match, rows: usize) {
    let options = AlignOptions { rule, ..AlignOptions::default() };
    let aligned = align(table(dictionary).unwrap(), &(&data).into(), &options).unwrap();
    let twice: Vec<_> = column(&aligned.dictionary).iter().map(|it| 2.0 * it).collect();
    let data = data.keep_features(&aligned.rows);
    assert_eq!((data.shape(), column(&data)), ((rows, 1), twice));
}

fn refusal(dictionary: &str, data: &str) -> String {
    let attempt = || align(table(dictionary)?, &(&table(data)?).into(), &AlignOptions::default());
    attempt().expect_err(data).to_string()
}

#[test]
fn what_follows_an_index_labels_or_places_the_rows() {
    for (dictionary, data) in [
        (NAMED, ",gene,s\n0,z,7\n1,x,3\n2,y,5\n"),
        (NAMED, "\"\",\"gene\",\"s\"\n\"1\",\"z\",7\n\"2\",\"x\",3\n\"3\",\"y\",5\n"),
        (NAMED, ",gene,s\n40,z,7\n31,x,3\n2,y,5\n"),
        (NAMED, "No,gene,s\n1,z,7\n2,x,3\n3,y,5\n"),
        (NAMED, "rank,gene,s\n1,z,7\n2,x,3\n3,y,5\n"),
        (NAMED, "gene\ts\n1\tz\t7\n2\tx\t3\n3\ty\t5\n"),
        (NAMED, ",Unnamed: 0,gene,s\n0,5,z,7\n1,9,x,3\n2,4,y,5\n"),
        (NAMED, ",s,gene\n0,7,z\n1,3,x\n2,5,y\n"),
        (AXIS, ",wl,s\n0,420,7\n1,400,3\n2,410,5\n"),
        (AXIS, "line,Wavelength,s\n1,420,7\n2,400,3\n3,410,5\n"),
    ] {
        check_twice(dictionary, table(data).unwrap(), Match::Exact, 3);
    }
}

#[test]
fn identifiers_and_shuffled_axes_are_no_samples() {
    let files = |heading: &str| {
        (
            format!("{heading},a\n81,1.5\n7,2.5\n950,3.5\n"),
            format!("{heading},s\n7,5\n950,7\n81,3\n"),
        )
    };
    for heading in ["Entrez", "Entrez_Gene_Id", "Probe", "OTU", "Unnamed: 0", "m/z"] {
        let (dictionary, data) = files(heading);
        check_twice(&dictionary, table(&data).unwrap(), Match::Exact, 3);
    }
    let (dictionary, data) = files("locus");
    assert!(refusal(&dictionary, &data).contains("--label-columns 1 if they are labels"));
}

#[test]
fn numbers_in_labels_are_compared_with_an_axis() {
    for data in [
        "band,s\n420,7\n400,3\n410,5\n",
        "band,s\nX420,7\nX400,3\nX410,5\n",
        "band,s\nR_0.42,7\nR_0.4,3\nR_0.41,5\n",
        "band,s\n420 nm,7\n400 nm,3\n410 nm,5\n",
        "band,s\nB2,3\nB3,5\nB8,7\n",
    ] {
        check_twice(AXIS, table(data).unwrap(), Match::Exact, 3);
    }
    assert!(refusal(AXIS, "band,s\n430,7\n400,3\n410,5\n").contains("--match intersect"));
    let disjoint = refusal(NAMED, "gene,s\np,7\nq,3\nr,5\n");
    assert!(disjoint.contains("--match position") && !disjoint.contains("intersect"));
    let shuffled = refusal(",a\n0,1.5\n1,2.5\n2,3.5\n", ",s\n2,7\n0,3\n1,5\n");
    assert!(shuffled.contains("out of order (2, 0, ...)"), "{shuffled}");
}

#[test]
fn sorted_identifiers_are_not_interpolated() {
    let (dictionary, data) =
        (",a\n58,1.5\n845,2.5\n851,3.5\n9000,1\n", ",s\n58,3\n700,99\n851,7\n9000,2\n");
    assert!(refusal(dictionary, data).contains("--match intersect"));
    check_twice(dictionary, table(data).unwrap(), Match::Intersect, 3);
}

#[test]
fn wavenumbers_are_not_nanometres() {
    assert!(refusal(AXIS, "Wavenumber,s\n420,7\n410,5\n400,3\n").contains("400 to 420 cm-1"));
}

#[test]
fn band_names_give_an_axis_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    for names in [
        ["0.42 Micrometers", "0.4 Micrometers", "0.41 Micrometers"],
        ["c (420 nm)", "a (400 nm)", "b (410 nm)"],
    ] {
        let labels = Labels { features: Some(names.map(String::from).into()), ..Labels::default() };
        let cube = Dataset::new(vec![7.0, 3.0, 5.0], &[1, 1, 3], Order::C).unwrap();
        let cube = cube.with_labels(labels).unwrap();
        for (format, name) in [(Format::Envi, "x.img"), (Format::Tiff, "y.tif")] {
            let path = folder.path().join(name);
            conefit_io::write(&path, format, "x", &cube).unwrap();
            let data = conefit_io::read(&Source::parse(path)).unwrap().data;
            assert!(data.labels().axis.is_some());
            check_twice(AXIS, data.into(), Match::Exact, 3);
        }
    }
}

#[test]
fn weights_must_have_the_axis_of_the_data() {
    let weigh = |data: &str, weights: &str| table(weights)?.arranged_like(&table(data)?);
    for data in [AXIS, "nm,a,b\n400,1,2\n410,3,4\n420,5,6\n"] {
        assert_eq!(column(&weigh(data, "um,w\n0.4,1\n0.41,0\n0.42,2\n").unwrap()), [1.0, 0.0, 2.0]);
        let error = weigh(data, "nm,w\n420,2\n410,0\n400,1\n").unwrap_err().to_string();
        assert!(error.contains("420 in the place of 400"), "{error}");
    }
}

#[test]
fn bands_are_chosen_by_wavelengths_without_a_unit() {
    for text in ["wavelength,a\n400,1\n410,2\n420,3\n", "wavelength,a\n0.4,1\n0.41,2\n0.42,3\n"] {
        let view = table(text).unwrap().keep_bands(&"405-420nm".parse().unwrap()).unwrap();
        assert_eq!(view.features(), [1, 2]);
    }
}

#[test]
fn a_mask_may_be_a_png_or_true_and_false() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mask.png");
    image::GrayImage::from_raw(3, 2, vec![0, 255, 0, 255, 255, 0]).unwrap().save(&path).unwrap();
    let picture = conefit_io::read(&Source::parse(path)).unwrap().data.into();
    let words = table(",0,1,2\n0,False,True,False\n1,True,True,False\n").unwrap();
    for mask in [picture, words] {
        let cube = View::from(Dataset::new(vec![1.0; 12], &[2, 3, 2], Order::C).unwrap());
        assert_eq!(cube.keep_where(&mask).unwrap().samples(), [1, 3, 4]);
    }
    assert_eq!(table("gene,a,ok\nx,1,True\ny,2,True\n").unwrap().shape(), (2, 1));
}
