//! A view of a mapped file shows what a view of the loaded file does.

use std::fs;
use std::path::Path;

use conefit_io::{Dataset, Format, Order, ReadOptions, Source, View};
use nnls_core::Columns;

const SHAPE: [usize; 3] = [283, 1201, 25];

/// A value for each line, pixel and band, with no-data here and there.
fn value(line: usize, pixel: usize, band: usize) -> f32 {
    if (line * 7 + pixel).is_multiple_of(9973) {
        -9999.0
    } else {
        ((line * 31 + pixel * 17 + band * 5) % 1000) as f32
    }
}

#[track_caller]
fn check_same(path: &Path, options: &ReadOptions) {
    let source = Source::parse(path);
    let contents = [conefit_io::open(&source, options), conefit_io::read_with(&source, options)]
        .map(Result::unwrap);
    assert!(format!("{:?}", contents[0].data).contains("in a file"));
    let whole = contents.map(|it| View::new(it.data, &it.encoding));
    let samples = Vec::from_iter((0..3000).filter(|at| at % 7 != 3).chain([339_882, 5000, 9973]));
    let parts =
        whole.clone().map(|it| it.keep_features(&[0, 1, 2, 9, 24, 7]).keep_samples(&samples));
    for [mapped, loaded] in [&whole, &parts] {
        let count = mapped.shape().1;
        for columns in [0..1, 5..300, 1100..2500, count - 70..count] {
            let [found, expected] = [mapped, loaded].map(|view| {
                let (mut scratch, mut converted) = (Vec::new(), Vec::new());
                let tile = view.tile(columns.clone(), &mut scratch).to_f64(&mut converted);
                Vec::from_iter(
                    tile.col_iter().flat_map(|it| it.iter().map(|value| value.to_bits())),
                )
            });
            assert!(found == expected, "{path:?} differs in {columns:?}");
        }
        assert!(mapped.missing_per_sample() == loaded.missing_per_sample());
    }
    assert!(whole[0].stored() == whole[1].stored());
}

#[test]
fn every_interleave_byte_order_and_offset_maps_like_it_reads() {
    let (folder, [lines, pixels, bands]) = (tempfile::tempdir().unwrap(), SHAPE);
    for (interleave, is_big, offset, scale) in [
        ("bil", false, 0, 1),
        ("bil", true, 0, 100),
        ("bsq", false, 3, 1),
        ("bsq", false, 8, 100),
        ("bip", true, 0, 1),
    ] {
        let mut bytes = vec![0; offset];
        for at in 0..lines * pixels * bands {
            let value = match interleave {
                "bil" => value(at / pixels / bands, at % pixels, at / pixels % bands),
                "bsq" => value(at / pixels % lines, at % pixels, at / pixels / lines),
                _ => value(at / bands / pixels, at / bands % pixels, at % bands),
            };
            bytes.extend(if is_big { value.to_be_bytes() } else { value.to_le_bytes() });
        }
        let path = folder.path().join("scene.img");
        fs::write(&path, bytes).unwrap();
        let header = format!(
            "ENVI\nlines = {lines}\nsamples = {pixels}\nbands = {bands}\ndata type = 4\ninterleave = {interleave}\n\
             byte order = {}\nheader offset = {offset}\ndata ignore value = -9999\nreflectance scale factor = {scale}\n",
            u8::from(is_big)
        );
        fs::write(path.with_extension("hdr"), header).unwrap();
        check_same(&path, &ReadOptions::default());
    }
}

#[test]
fn a_lone_marker_in_a_mapped_array_is_missing_too() {
    let (folder, samples) = (tempfile::tempdir().unwrap(), SHAPE[0] * SHAPE[1]);
    let mut values = Vec::from_iter((0..samples * 25).map(|at| (at % 977) as f32));
    values[25 * 1500 + 9] = -1.23e34;
    let path = folder.path().join("rows.npy");
    conefit_io::write(
        &path,
        Format::Npy,
        "x",
        &Dataset::new(values, &[samples, 25], Order::C).unwrap(),
    )
    .unwrap();
    check_same(&path, &ReadOptions { samples_in_rows: true, ..ReadOptions::default() });
}
