//! A view shows what decoding and selecting a plain copy would give, in every kind of storage.

use conefit_io::{Dataset, Encoding, Order, View};
use nnls_core::Columns;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

fn missing(values: Vec<f32>, no_data: Option<f64>) -> usize {
    let mut encoding = Encoding::default();
    encoding.no_data = no_data;
    let stored = Dataset::new(values.clone(), &[values.len()], Order::F).unwrap();
    View::new(stored, &encoding).statistics().missing
}

#[test]
fn a_view_agrees_with_a_decoded_and_selected_copy() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(4);
    for case in 0..300 {
        let (height, width) = (random.random_range(1..7), random.random_range(1..400_usize));
        let values: Vec<i16> = (0..height * width).map(|_| random.random_range(-1..4)).collect();
        let (order, is_sparse) = (if case % 2 == 0 { Order::C } else { Order::F }, case % 3 == 0);
        let entry = |row: usize, column: usize| match order {
            Order::C => f64::from(values[row * width + column]),
            Order::F => f64::from(values[column * height + row]),
        };
        let stored = if is_sparse {
            let all = (0..height * width).map(|at| (at % height, at / height));
            let (rows, columns, values): (Vec<_>, Vec<_>, Vec<_>) = all
                .filter(|&(row, column)| entry(row, column) != 0.0)
                .map(|(row, column)| (row as u32, column as u32, entry(row, column)))
                .collect();
            Dataset::from_triplets((height, width), &rows, &columns, values)
        } else {
            Dataset::new(values.clone(), &[height, width], order)
        };
        let mut encoding = Encoding::default();
        encoding.no_data = random.random_bool(0.5).then_some(-1.0);
        encoding.gains =
            random.random_bool(0.5).then(|| (2..).take(height).map(f64::from).collect());
        encoding.alpha = (!is_sparse && random.random_bool(0.3)).then_some(height - 1);
        let mut choose = |count: usize| {
            let mut kept: Vec<_> = (0..count).collect();
            if random.random_bool(0.5) {
                kept.shuffle(&mut random);
            }
            kept.split_off(random.random_range(0..count))
        };
        let (rows, columns) = (choose(height), choose(width));

        let view =
            View::new(stored.unwrap(), &encoding).keep_features(&rows).keep_samples(&columns);
        let (shown, mut gaps) =
            (view.to_dataset::<f64>().to_matrix::<f64>(), vec![0; columns.len()]);
        assert_eq!(view.stored_entries().is_some(), is_sparse);
        for (j, &column) in columns.iter().enumerate() {
            for (i, &row) in rows.iter().enumerate() {
                let is_clear =
                    encoding.alpha.is_some_and(|at| at != row && entry(at, column) == 0.0);
                if is_clear || encoding.no_data == Some(entry(row, column)) {
                    gaps[j] += 1;
                    assert!(shown[(i, j)].is_nan(), "case {case}");
                } else {
                    let gain = encoding.gains.as_ref().map_or(1.0, |gains| gains[row]);
                    assert_eq!(shown[(i, j)], entry(row, column) * gain, "case {case}");
                }
            }
        }
        assert_eq!(view.missing_per_sample(), gaps, "case {case}");
    }
}

#[test]
fn no_data_is_compared_in_the_stored_precision() {
    assert_eq!(missing(vec![-999.9, -999.91], Some(-999.9)), 1);
    assert_eq!(missing(vec![f32::MIN, -3e38], Some(-3.40282e38)), 1);
}

#[test]
fn vast_values_are_missing_only_beside_the_usgs_marker() {
    assert_eq!(missing(vec![-1.23e34, -1.7e25, -5.0, 0.4], None), 2);
    assert_eq!(missing(vec![-1.7e25, 0.4], None), 0);
    assert_eq!(missing(vec![-1.23e34, -1.7e25, 2e34], None), 0);
}
