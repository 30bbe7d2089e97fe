//! ENVI, TIFF and folders of images. The files are put together here, byte by byte.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use conefit_io::{Axis, Contents, Dataset, Dtype, Format, Image, Labels, Layout, Order, Source};
use nnls_core::Columns;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

const HEIGHT: usize = 5;
const WIDTH: usize = 7;
const BANDS: usize = 4;

/// No two entries of the cube are equal, and each needs both of its bytes.
fn value(row: usize, column: usize, band: usize) -> u16 {
    (1000 * (band + 1) + 31 * row + 3 * (WIDTH + 2 - column)) as u16
}

fn bytes_of(value: u16, big: bool) -> [u8; 2] {
    if big { value.to_be_bytes() } else { value.to_le_bytes() }
}

fn put(folder: &TempDir, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // Some file systems flush a file that is truncated, which is slow.
    let _ = fs::remove_file(&path);
    fs::write(&path, bytes).unwrap();
    path
}

#[track_caller]
fn read(path: &Path) -> Contents {
    conefit_io::read(&Source::parse(path)).unwrap()
}

#[track_caller]
fn check_refused(path: &Path, words: &str) {
    let message = conefit_io::read(&Source::parse(path)).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[track_caller]
fn check_cube(data: &Dataset) {
    assert_eq!(data.array_shape(), [HEIGHT, WIDTH, BANDS]);
    let (matrix, image) = (data.to_matrix::<f64>(), data.image().unwrap());
    for [row, column, band] in indices([HEIGHT, WIDTH, BANDS]) {
        let found = matrix[(band, image.sample(row, column))];
        assert_eq!(found, f64::from(value(row, column, band)), "at {row}, {column}, {band}");
    }
}

fn indices([a, b, c]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..a * b * c).map(move |at| [at / (b * c), at / c % b, at % c])
}

fn envi(folder: &TempDir, interleave: &str, big: bool, fields: &str) -> PathBuf {
    let values: Vec<_> = match interleave {
        "bsq" => indices([BANDS, HEIGHT, WIDTH]).map(|[b, r, c]| value(r, c, b)).collect(),
        "bil" => indices([HEIGHT, BANDS, WIDTH]).map(|[r, b, c]| value(r, c, b)).collect(),
        _ => indices([HEIGHT, WIDTH, BANDS]).map(|[r, c, b]| value(r, c, b)).collect(),
    };
    let bytes = values.into_iter().flat_map(|value| bytes_of(value, big));
    put(folder, "cube.dat", [9; 3].into_iter().chain(bytes).collect::<Vec<_>>());
    let header = format!(
        "ENVI\nsamples = {WIDTH}\nlines   = {HEIGHT}\nbands = {BANDS}\ndata type = 12\n\
         header offset = 3\ninterleave = {interleave}\nbyte order = {}\n{fields}\n",
        u8::from(big)
    );
    put(folder, "cube.hdr", header)
}

const DESCRIBED: &str = "description = {\n bands = 9 }\n; bands = 8\nWavelength Units = nm\n\
    wavelength = {400,\n 500, 600,\n 700,}\nfwhm = {1,2,3,4}\nbbl = {1.0, 0, 1, 0.0}\n\
    band names = {a, b c,\n d, é}\ndata ignore value = -9999\nreflectance scale factor = 1e4\n\
    data gain values = {1, 2, 1, 1}\ndata offset values = {0, 0, 0, 0}\n\
    map info = {UTM, 2, 3, 1000, 9000, 10, 20, 33, South, WGS-84, units=Meters}";

#[test]
fn every_interleave_and_byte_order_gives_the_same_cube_from_either_file() {
    let folder = TempDir::new().unwrap();
    for interleave in ["bsq", "bil", "bip"] {
        for big in [false, true] {
            let header = envi(&folder, interleave, big, "");
            check_cube(&read(&header).data);
            check_cube(&read(&header.with_extension("dat")).data);
        }
    }
}

#[test]
fn a_header_gives_names_wavelengths_scales_and_the_map_however_it_was_saved() {
    let folder = TempDir::new().unwrap();
    let clean = fs::read_to_string(envi(&folder, "bil", false, DESCRIBED)).unwrap();
    for text in [clean.clone(), clean.replace('\n', "\r\n"), format!("\u{feff}{clean}")] {
        let Contents { data, encoding, .. } = read(&put(&folder, "cube.hdr", text));
        check_cube(&data);
        assert_eq!(data.labels().features.as_ref().unwrap(), &["a", "b c", "d", "é"]);
        let axis = data.labels().axis.as_ref().unwrap();
        assert_eq!(axis.positions, [400.0, 500.0, 600.0, 700.0]);
        assert_eq!((axis.unit.as_deref(), axis.widths.as_ref().unwrap()[3]), (Some("nm"), 4.0));
        assert_eq!((encoding.no_data, encoding.divisor), (Some(-9999.0), Some(1e4)));
        assert_eq!((encoding.gains, encoding.offsets), (Some(vec![1.0, 2.0, 1.0, 1.0]), None));
        assert_eq!(encoding.bad_bands, [1, 3]);
        let place = data.georeference().unwrap();
        assert_eq!(place.crs().unwrap(), "EPSG:32733");
        assert_eq!(place.transform.unwrap(), [990.0, 10.0, 0.0, 9040.0, 0.0, -20.0]);
    }
}

#[test]
fn a_faulty_header_is_refused_with_its_line() {
    let folder = TempDir::new().unwrap();
    for (fields, words) in [
        ("wavelength = {1, 2, 3}", "line 9 of cube.hdr, \"wavelength\" has 3 values for 4 bands"),
        ("bbl = {1, 1, x, 1}", "holds \"x\", not a number"),
        ("wavelength = {1, 2,", "never closed"),
        ("reflectance scale factor = 0", "must be positive"),
        ("interleave = pixel", "bsq, bil or bip"),
        ("lines = 6", "truncated"),
        ("lines = 18446744073709551615", "truncated"),
        ("header offset = 18446744073709551615", "truncated"),
        ("lines = 1000000000\nfile compression = 1", "inflates past"),
        ("data type = 6", "complex"),
        ("map info = {UTM, 1, 1}", "pixel size"),
    ] {
        check_refused(&envi(&folder, "bsq", false, fields), words);
    }
    let header = envi(&folder, "bsq", false, "lines = 4\nband names = {a, b}");
    assert_eq!(read(&header).notes.len(), 2);
    put(&folder, "cube.img", "");
    check_refused(&header, "may describe cube.img or cube.dat");
}

/// A tag, its type (2 for text, 3 for 16 bits, 4 for 32 bits, 12 for doubles) and its values.
type Field = (u16, u16, Vec<f64>);

fn short(tag: u16, values: &[usize]) -> Field {
    (tag, 3, values.iter().map(|&it| it as f64).collect())
}

fn text(tag: u16, text: &str) -> Field {
    (tag, 2, text.bytes().chain([0]).map(f64::from).collect())
}

/// A file of pages, each with its fields and its blocks. Of two fields, the later one counts.
fn tiff(pages: &[(Vec<Field>, Vec<Vec<u8>>)], big: bool) -> Vec<u8> {
    let number = |kind: u16, value: f64| {
        let mut bytes = match kind {
            2 => vec![value as u8],
            3 => (value as u16).to_le_bytes().to_vec(),
            4 => (value as u32).to_le_bytes().to_vec(),
            _ => value.to_le_bytes().to_vec(),
        };
        if big {
            bytes.reverse();
        }
        bytes
    };
    let mut file = if big { b"MM\0*\0\0\0\0" } else { b"II*\0\0\0\0\0" }.to_vec();
    let mut link = 4;
    for (fields, blocks) in pages {
        let (mut offsets, mut lengths) = (Vec::new(), Vec::new());
        for block in blocks {
            offsets.push(file.len() as f64);
            lengths.push(block.len() as f64);
            file.extend(block);
        }
        let tags = if fields.iter().any(|it| it.0 == 322) { [324, 325] } else { [273, 279] };
        let places = [(tags[0], 4, offsets), (tags[1], 4, lengths)];
        let mut entries = std::collections::BTreeMap::new();
        for (tag, kind, values) in places.iter().chain(fields) {
            let mut bytes: Vec<_> = values.iter().flat_map(|&it| number(*kind, it)).collect();
            if bytes.len() > 4 {
                let offset = number(4, file.len() as f64);
                file.extend(std::mem::replace(&mut bytes, offset));
            }
            bytes.resize(4, 0);
            let head = [number(3, f64::from(*tag)), number(3, f64::from(*kind))].concat();
            entries.insert(tag, [head, number(4, values.len() as f64), bytes].concat());
        }
        let start = number(4, file.len() as f64);
        file[link..link + 4].copy_from_slice(&start);
        file.extend(number(3, entries.len() as f64));
        file.extend(entries.into_values().flatten());
        link = file.len();
        file.extend([0; 4]);
    }
    file
}

fn compress(method: usize, bytes: &[u8]) -> Vec<u8> {
    match method {
        5 => {
            let mut encoder =
                weezl::encode::Encoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
            encoder.encode(bytes).unwrap()
        }
        8 => {
            let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
            encoder.write_all(bytes).unwrap();
            encoder.finish().unwrap()
        }
        32773 => bytes.chunks(5).flat_map(|run| [&[run.len() as u8 - 1], run].concat()).collect(),
        50000 => {
            ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest)
        }
        _ => bytes.to_vec(),
    }
}

/// The cube as red, green, blue and one more band, in strips of 2 rows or in tiles of 2 x 3.
fn cube_page(tiled: bool, planar: bool, method: usize, big: bool) -> (Vec<Field>, Vec<Vec<u8>>) {
    let (columns, bands) = (if tiled { 3 } else { WIDTH }, if planar { 1 } else { BANDS });
    let differences = method == 8;
    let block = |[plane, down, across]: [usize; 3]| {
        let rows = if tiled { 2 } else { 2.min(HEIGHT - 2 * down) };
        let values = indices([rows, columns, bands]).map(|[row, column, band]| {
            let at = |column| value(2 * down + row, across * columns + column, plane + band);
            at(column).wrapping_sub(if differences && column > 0 { at(column - 1) } else { 0 })
        });
        compress(method, &values.flat_map(|it| bytes_of(it, big)).collect::<Vec<_>>())
    };
    let mut fields = vec![
        short(256, &[WIDTH]),
        short(257, &[HEIGHT]),
        short(258, &[16; BANDS]),
        short(259, &[method]),
        short(262, &[2]),
        short(277, &[BANDS]),
        short(284, &[1 + usize::from(planar)]),
        short(317, &[1 + usize::from(differences)]),
        short(338, &[0]),
    ];
    fields.extend(if tiled {
        vec![short(322, &[3]), short(323, &[2])]
    } else {
        vec![short(278, &[2])]
    });
    (fields, indices([BANDS / bands, 3, WIDTH.div_ceil(columns)]).map(block).collect())
}

fn cube_tiff(fields: &[Field]) -> Vec<u8> {
    let mut page = cube_page(true, true, 8, false);
    page.0.extend_from_slice(fields);
    tiff(&[page], false)
}

fn grey_page([height, width]: [usize; 2], bits: usize, bytes: &[u8]) -> (Vec<Field>, Vec<Vec<u8>>) {
    let sides = [(256, 4, vec![width as f64]), (257, 4, vec![height as f64])];
    (
        sides.into_iter().chain([short(258, &[bits]), short(262, &[0])]).collect(),
        vec![bytes.to_vec()],
    )
}

fn placed(code: usize, matrix: [f64; 4]) -> Vec<Field> {
    let [a, b, c, d] = matrix;
    let rows = [[a, b, 0.0, 500.0], [c, d, 0.0, 800.0], [0.0; 4], [0.0, 0.0, 0.0, 1.0]];
    let keys = [1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 2, 3072, 0, 1, code];
    vec![(34264, 12, rows.concat()), short(34735, &keys)]
}

const XML: &str = "<GDALMetadata><Item name=\"SCALE\">7</Item>\
    <Item name=\"DESCRIPTION\" sample=\"0\" role=\"description\">a &amp;lt; b</Item>\
    <Item name=\"SCALE\" sample=\"1\" role=\"scale\">0.5</Item>\
    <Item name=\"COLORINTERP\" sample=\"3\" role=\"colorinterp\">Alpha</Item></GDALMetadata>";

#[test]
fn strips_tiles_planes_and_compression_all_give_the_same_cube() {
    let folder = TempDir::new().unwrap();
    for method in [1, 5, 8, 32773, 50000] {
        for [tiled, planar, big] in indices([2; 3]).map(|it| it.map(|it| it == 1)) {
            let file = tiff(&[cube_page(tiled, planar, method, big)], big);
            check_cube(&read(&put(&folder, "cube.tif", file)).data);
        }
    }
}

#[test]
fn lzw_survives_every_code_width_and_long_runs() {
    let (folder, mut random) = (TempDir::new().unwrap(), Xoshiro256PlusPlus::seed_from_u64(2));
    for most in [0, 1, 7, 255] {
        let bytes: Vec<u8> = (0..100_000).map(|_| random.random_range(0..=most)).collect();
        let mut page = grey_page([1, bytes.len()], 8, &compress(5, &bytes));
        page.0.push(short(259, &[5]));
        let matrix = read(&put(&folder, "a.tif", tiff(&[page], false))).data.to_matrix::<f64>();
        assert!(bytes.iter().enumerate().all(|(at, &byte)| matrix[(0, at)] == f64::from(byte)));
    }
}

#[test]
fn unusual_values_are_read_as_stored() {
    let folder = TempDir::new().unwrap();
    for (bits, fields, bytes, expected) in [
        (1, vec![], &[0b1010_0000][..], [1.0, 0.0, 1.0]),
        (12, vec![], &[0x12, 0x34, 0x56, 0xff, 0xf0], [291.0, 1110.0, 4095.0]),
        (16, vec![short(339, &[3])], &[0, 0x3c, 0, 0xc0, 0, 0x38], [1.0, -2.0, 0.5]),
        (8, vec![short(259, &[32773])], &[128, 254, 7], [7.0; 3]),
        (16, vec![short(339, &[2]), text(42113, "-5")], &[], [-5.0; 3]),
        (
            32,
            vec![short(339, &[3]), short(259, &[5]), short(317, &[3])],
            &compress(5, &[0x3f, 1, 0x80, 0xc0, 0x80, 0x80, 0x80, 0, 0, 0, 0, 0]),
            [1.0, 2.0, -4.0],
        ),
    ] {
        let mut page = grey_page([1, 3], bits, bytes);
        page.0.extend(fields);
        let matrix = read(&put(&folder, "a.tif", tiff(&[page], false))).data.to_matrix::<f64>();
        assert_eq!([0, 1, 2].map(|at| matrix[(0, at)]), expected, "{bits} bits");
    }
}

#[test]
fn equal_pages_are_bands_and_overviews_are_not() {
    let folder = TempDir::new().unwrap();
    let band = |band| {
        let values = indices([HEIGHT, WIDTH, 1]).map(|[row, column, _]| value(row, column, band));
        grey_page([HEIGHT, WIDTH], 16, &values.flat_map(u16::to_le_bytes).collect::<Vec<_>>())
    };
    let mut pages: Vec<_> = (0..BANDS).map(band).collect();
    pages.insert(1, grey_page([1, 1], 8, &[0]));
    pages[1].0.push(short(254, &[1]));
    check_cube(&read(&put(&folder, "stack.tif", tiff(&pages, false))).data);
}

#[test]
fn a_geotiff_gives_names_scales_opacity_and_the_map() {
    let folder = TempDir::new().unwrap();
    let mut fields = placed(25832, [10.0, 0.0, 0.0, -10.0]);
    fields.extend([text(42112, XML), text(42113, "65535")]);
    let Contents { data, encoding, .. } = read(&put(&folder, "a.tif", cube_tiff(&fields)));
    assert_eq!(data.labels().features.as_ref().unwrap()[..2], ["a < b", "band 2"]);
    assert_eq!(encoding.gains.unwrap(), [1.0, 0.5, 1.0, 1.0]);
    assert_eq!((encoding.no_data, encoding.alpha), (Some(65535.0), Some(3)));
    let place = data.georeference().unwrap();
    assert_eq!(place.crs().unwrap(), "EPSG:25832");
    // The keys say that the coordinates are those of the pixel's centre.
    assert_eq!(place.transform.unwrap(), [495.0, 10.0, 0.0, 805.0, 0.0, -10.0]);
}

#[test]
fn a_tiff_that_claims_too_much_is_refused_before_memory_is_spent() {
    let folder = TempDir::new().unwrap();
    let refused = |file: Vec<u8>, words| check_refused(&put(&folder, "a.tif", file), words);
    let mut page = grey_page([1 << 20, 1 << 20], 8, &[0; 9]);
    refused(tiff(&[page.clone()], false), "truncated");
    page.0.push(short(259, &[8]));
    refused(tiff(&[page], false), "inflates past");
    refused(tiff(&[grey_page([1 << 20, 1 << 20], 8, &[])], false), "inflates past");

    let mut page = grey_page([1, 1], 8, &compress(8, &[1]));
    page.0.extend([short(259, &[8]), (322, 4, vec![4e9]), (323, 4, vec![4e9])]);
    refused(tiff(&[page], false), "inflates past");
    refused(cube_tiff(&[short(258, &[32; BANDS])]), "ends early");

    let mut looped = tiff(&[grey_page([1, 1], 8, &[0]), grey_page([1, 1], 8, &[0])], false);
    let end = looped.len();
    looped.copy_within(4..8, end - 4);
    refused(looped, "loop");
}

fn rewritten(folder: &TempDir, format: Format, data: &Dataset) -> Contents {
    let path = folder.path().join("out").with_extension(format.extensions(data)[0]);
    conefit_io::write(&path, format, "out", data).unwrap();
    read(&path)
}

#[test]
fn an_image_is_written_row_by_row_whatever_its_layout() {
    let folder = TempDir::new().unwrap();
    let by_columns: Vec<_> =
        indices([BANDS, WIDTH, HEIGHT]).map(|[b, c, r]| value(r, c, b)).collect();
    let by_bands: Vec<_> =
        indices([BANDS, HEIGHT, WIDTH]).map(|[b, r, c]| value(r, c, b)).collect();
    let image = |order| Image { height: HEIGHT, width: WIDTH, order };
    let rows = Dataset::new(by_bands.clone(), &[HEIGHT * WIDTH, BANDS], Order::F).unwrap();
    for data in [
        Dataset::new(by_columns, &[HEIGHT, WIDTH, BANDS], Order::F),
        Dataset::new(by_bands, &[BANDS, HEIGHT * WIDTH], Order::C)
            .unwrap()
            .with_image(image(Order::C)),
        rows.with_samples_in_rows().unwrap().with_image(image(Order::C)),
        Ok(read(&envi(&folder, "bil", true, "")).data),
    ] {
        for format in [Format::Envi, Format::Tiff] {
            check_cube(&rewritten(&folder, format, data.as_ref().unwrap()).data);
        }
    }
}

#[test]
fn the_map_crosses_between_formats_or_the_loss_is_named() {
    let folder = TempDir::new().unwrap();
    let source = |code, matrix| read(&put(&folder, "a.tif", cube_tiff(&placed(code, matrix)))).data;
    for (code, matrix) in [(31985, [8.0, 6.0, 6.0, -8.0]), (26912, [2.0, 0.0, 0.0, 3.0])] {
        let mut data = source(code, matrix);
        let expected = data.georeference().unwrap().transform.unwrap();
        for format in [Format::Tiff, Format::Envi, Format::Envi, Format::Tiff] {
            assert_eq!(data.georeference().unwrap().lost_in(format), None);
            data = rewritten(&folder, format, &data).data;
            let place = data.georeference().unwrap();
            assert_eq!(place.crs().unwrap(), format!("EPSG:{code}"));
            let found = place.transform.unwrap();
            assert!((0..6).all(|at| (found[at] - expected[at]).abs() < 1e-12), "{found:?}");
        }
    }
    for (code, shear, words) in [(3035, 0.0, "EPSG:3035"), (32612, 0.5, "sheared")] {
        let data = source(code, [1.0, shear, 0.0, -1.0]);
        assert!(data.georeference().unwrap().lost_in(Format::Envi).unwrap().contains(words));
        let written = rewritten(&folder, Format::Envi, &data).data;
        assert_eq!(written.georeference().and_then(|place| place.crs()), None);
    }
}

#[test]
fn names_stay_text_and_gaps_stay_gaps() {
    let folder = TempDir::new().unwrap();
    let names = Some(["=1+1", "<b>&amp;'é", "a,b}\nlines = 9"].map(String::from).to_vec());
    let widths = Some(vec![0.01; 3]);
    let axis = Some(Axis { positions: vec![0.4, 0.5, 0.6], unit: Some("µm".into()), widths });
    let values: Vec<_> = (0..9).map(|at| if at % 3 == 1 { f32::NAN } else { at as f32 }).collect();
    let in_header = ["=1+1", "<b>&amp;'é", "a;b) lines = 9"];

    let labels = Labels { samples: names.clone(), axis: axis.clone(), features: None };
    let library = Dataset::new(values.clone(), &[3, 3], Order::F).unwrap().with_labels(labels);
    let Contents { data, encoding, .. } = rewritten(&folder, Format::Envi, &library.unwrap());
    assert_eq!((data.layout(), data.to_matrix::<f64>()[(2, 1)]), (Layout::Rows, 5.0));
    assert_eq!(data.labels().samples.as_ref().unwrap(), &in_header);
    assert_eq!((&data.labels().axis, encoding.bad_bands), (&axis, vec![1]));

    let labels = Labels { features: names, axis: axis.clone(), samples: None };
    let cube = Dataset::new(values, &[1, 3, 3], Order::C).unwrap().with_labels(labels).unwrap();
    let in_tags = ["=1+1", "<b>&amp;'é", "a,b} lines = 9"];
    for (format, expected) in [(Format::Envi, in_header), (Format::Tiff, in_tags)] {
        let Contents { data, encoding, .. } = rewritten(&folder, format, &cube);
        assert_eq!(data.labels().features.as_ref().unwrap(), &expected);
        assert_eq!(data.labels().axis, axis);
        assert!(encoding.no_data.unwrap().is_nan());
    }
}

#[test]
fn envi_widens_signed_bytes_and_a_failed_write_leaves_no_header() {
    let folder = TempDir::new().unwrap();
    let data = Dataset::new(vec![-3_i8], &[1, 1, 1], Order::C).unwrap();
    let blocked = folder.path().join("blocked.img");
    fs::create_dir(&blocked).unwrap();
    conefit_io::write(&blocked, Format::Envi, "blocked", &data).unwrap_err();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);

    let written = rewritten(&folder, Format::Envi, &data).data;
    assert_eq!((written.dtype(), written.to_matrix::<f64>()[(0, 0)]), (Dtype::I16, -3.0));
}

#[test]
fn a_folder_has_a_column_per_image_in_the_order_of_their_numbers() {
    let folder = TempDir::new().unwrap();
    put(&folder, "notes.txt", "");
    check_refused(folder.path(), "no image");
    put(&folder, "s10/1.pgm", "P2 2 2 255 9 10 11 12");
    put(&folder, "s2/10.PGM", b"P5 2 2 255\n\x05\x06\x07\x08");
    put(&folder, "s2/9.tif", tiff(&[grey_page([2, 2], 8, &[1, 2, 3, 4])], true));
    put(&folder, "s2/._9.tif", "");
    let data = read(folder.path()).data;
    assert_eq!(data.labels().samples.as_ref().unwrap(), &["s2/9.tif", "s2/10.PGM", "s10/1.pgm"]);
    assert_eq!(data.shape(), (4, 3));
    let matrix = data.to_matrix::<f64>();
    assert!((0..12).all(|at| matrix[(at % 4, at / 4)] == (at + 1) as f64));

    put(&folder, "t.pgm", "P2 4 1 255 1 2 3 4");
    check_refused(folder.path(), "s2/9.tif is 2 x 2 uint8 and t.pgm is 1 x 4 uint8");
    put(&folder, "t.pgm", "P5 60000 60000 255\n");
    check_refused(folder.path(), "t.pgm: the data inflates past");
}

#[test]
fn colour_is_kept_unless_every_image_is_grey() {
    let folder = TempDir::new().unwrap();
    put(&folder, "a.ppm", "P3 2 1 255 1 1 1 2 2 2");
    assert_eq!(read(folder.path()).data.shape(), (2, 1));
    put(&folder, "b.ppm", "P3 2 1 255 1 1 1 2 2 3");
    let data = read(folder.path()).data;
    assert_eq!((data.shape(), data.to_matrix::<f64>()[(5, 1)]), ((6, 2), 3.0));
}

#[test]
fn damaged_files_are_refused_or_read_whole_but_never_panic() {
    let folder = TempDir::new().unwrap();
    let mut fields = placed(32612, [8.0, 6.0, 6.0, -8.0]);
    fields.extend([text(42112, XML), text(42113, "0")]);
    let mut samples = vec![
        ("cube.hdr", fs::read(envi(&folder, "bil", true, DESCRIBED)).unwrap()),
        ("a.tif", cube_tiff(&fields)),
    ];
    for method in [1, 5, 32773, 50000] {
        samples.push(("a.tif", tiff(&[cube_page(method == 5, false, method, true)], true)));
    }
    let (mut random, mut refused) = (Xoshiro256PlusPlus::seed_from_u64(1), 0);
    for (name, sample) in samples.iter().cycle().take(3000) {
        let mut bytes = sample.clone();
        for _ in 0..random.random_range(1..4) {
            let choices = [0, 255, b'9', b'{', b',', random.random()];
            bytes[random.random_range(0..sample.len())] = choices[random.random_range(0..6)];
        }
        match conefit_io::read(&Source::parse(put(&folder, name, bytes))) {
            Ok(Contents { data, .. }) => {
                let (bands, pixels) = data.shape();
                assert_eq!(data.array_shape().iter().product::<usize>(), bands * pixels);
            }
            Err(_) => refused += 1,
        }
    }
    assert!((300..2700).contains(&refused), "{refused}");
}
