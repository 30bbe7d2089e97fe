//! Sparse data sets, against dense tables of the same entries.

use conefit_io::{Dataset, Dtype, Error, Format, Layout, Source, Values};
use nnls_core::Columns;
use nnls_core::faer::Mat;

/// Scattered entries of a 7 x 5 matrix whose last column is empty, and their dense sum. Positions
/// repeat after 28 entries.
fn scattered(count: u32) -> (Dataset, Mat<f64>) {
    let (rows, columns): (Vec<u32>, Vec<u32>) = (0..count).map(|k| (k * 5 % 7, k * 3 % 4)).unzip();
    let values: Vec<u8> = (0..count).map(|k| 200 + k as u8).collect();
    let mut dense = Mat::zeros(7, 5);
    for k in 0..values.len() {
        dense[(rows[k] as usize, columns[k] as usize)] += f64::from(values[k]);
    }
    (Dataset::from_triplets((7, 5), &rows, &columns, values).unwrap(), dense)
}

#[track_caller]
fn check_same(data: &Dataset, dense: &Mat<f64>) {
    assert_eq!(&data.to_matrix::<f64>(), dense);
    let (columns, mut scratch, mut converted) = (dense.ncols(), Vec::new(), Vec::new());
    let tile = data.tile(1..columns, &mut scratch).to_f64(&mut converted);
    assert_eq!(tile, dense.subcols(1, columns - 1));
    let nonzeros = dense.col_iter().flat_map(|it| it.iter()).filter(|&&it| it != 0.0).count();
    assert_eq!(data.stored_entries(), Some(nonzeros));
}

#[test]
fn triplets_in_any_order_add_up_without_wrapping() {
    for (count, dtype) in [(0, Dtype::U8), (12, Dtype::U8), (40, Dtype::F64)] {
        let (data, dense) = scattered(count);
        check_same(&data, &dense);
        assert_eq!(data.dtype(), dtype);
        let statistics = data.statistics();
        assert_eq!(
            (statistics.sum, statistics.range),
            (dense.sum(), dense.as_ref().max().map(|m| (0.0, m)))
        );
        check_same(&data.with_samples_in_rows().unwrap(), &dense.transpose().to_owned());
    }
}

#[test]
fn the_arrays_are_compressed_samples_in_either_layout() {
    let data = Dataset::from_triplets((2, 3), &[1, 0, 1], &[2, 2, 0], vec![4_i8, 5, 6]).unwrap();
    let arrays = |data: &Dataset| {
        let sparse = data.sparse().unwrap();
        (sparse.starts.to_vec(), sparse.indices.to_vec(), sparse.values.clone())
    };
    assert_eq!(arrays(&data), (vec![0, 1, 1, 3], vec![1, 0, 1], Values::I8(vec![6, 5, 4])));
    let rows = data.with_samples_in_rows().unwrap();
    assert_eq!(arrays(&rows), (vec![0, 1, 3], vec![2, 0, 2], Values::I8(vec![5, 6, 4])));
}

#[test]
fn a_written_matrix_stays_sparse_and_keeps_its_orientation() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.mat");
    let round_trip = |data: &Dataset| {
        conefit_io::write(&path, Format::Mat, "x", data).unwrap();
        conefit_io::read(&Source::parse(&path)).unwrap()
    };
    for (data, dense) in [0, 1, 12].map(scattered) {
        check_same(&round_trip(&data).data, &dense);
        let refusal = conefit_io::write(&path, Format::Npy, "x", &data).unwrap_err().cause;
        assert!(matches!(refusal, Error::SparseInDenseFormat(Format::Npy)));
        let back = round_trip(&data.with_samples_in_rows().unwrap()).data;
        assert_eq!(back.layout(), Layout::Columns);
        check_same(&back, &dense);
    }
    let truths = Dataset::from_triplets((2, 2), &[1], &[0], vec![1_u8]).unwrap();
    let back = round_trip(&truths);
    assert_eq!((back.data, back.variables[0].class.as_str()), (truths, "sparse logical"));
}

#[test]
fn bad_triplets_are_refused() {
    for (shape, rows, columns, words) in [
        ((2, 2), &[2][..], &[0][..], "row 2, column 0"),
        ((2, 2), &[0], &[2], "outside the 2 x 2 matrix"),
        ((2, 2), &[0], &[0, 1], "2 indices were given, but 1"),
        ((2, usize::MAX), &[0], &[0], "at most 100000000 rows or columns"),
    ] {
        let error = Dataset::from_triplets(shape, rows, columns, vec![1.0]).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
