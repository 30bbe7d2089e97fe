//! Prediction, the choice of the rank, and what is said of each component.

use nmf_alternating::choose_rank;
use nnls_core::Samples;

use super::*;

#[test]
fn missing_entries_are_predicted_to_the_noise_level() {
    let (data, chance) = (noisy(&planted(80, 200, 5, 0), 0.01, 1), uniform(80, 200, 2));
    let torn =
        Mat::from_fn(80, 200, |i, j| if chance[(i, j)] < 0.3 { f64::NAN } else { data[(i, j)] });
    let found = run(Samples::new(&torn).omit_missing(), 5, &Settings::default());
    let hidden = loss_and_slopes(
        &data,
        &product(&found),
        &map(&torn, |x| f64::from(x.is_nan())),
        Loss::Frobenius,
    );
    assert!((2.0 * hidden.0 / found.fit.summary.missing as f64).sqrt() < 0.011);
}

#[test]
fn planted_ranks_are_found_in_dense_data_and_in_sparse_counts() {
    for rank in 3..=10 {
        let dense = noisy(&planted(50, 120, rank, rank as u64), 0.02, 3);
        assert_eq!(run(dense, None, &Settings::default()).w.ncols(), rank);
        let means = thinned(300, rank, 0.1, 4) * thinned(rank, 200, 0.3, 5) * 8.0;
        let sparse = Compressed::new(&counts(&means, 6));
        let curve =
            choose_rank(sparse.view(), &settings(|it| it.loss = Loss::Kl), &Budget::default())
                .unwrap();
        assert_eq!(curve.rank, rank, "{curve:?}");
    }
}

#[test]
fn the_held_out_error_at_the_true_rank_is_the_noise_even_past_twelve_and_with_gaps() {
    let (clean, chance) = (planted(90, 200, 14, 7), uniform(90, 200, 8));
    let data = noisy(&clean, 0.02, 9);
    let torn =
        Mat::from_fn(90, 200, |i, j| if chance[(i, j)] < 0.1 { f64::NAN } else { data[(i, j)] });
    let curve =
        choose_rank(Samples::new(&torn).omit_missing(), &Settings::default(), &Budget::default())
            .unwrap();
    let noise = (&data - clean).norm_l2() / data.norm_l2();
    assert_eq!(curve.rank, 14, "{curve:?}");
    assert!(
        curve
            .held_out
            .iter()
            .any(|&(rank, error)| rank == 14 && (1.0..1.3).contains(&(error / noise)))
    );
}

#[test]
fn planted_components_are_stable_and_surplus_ones_are_not() {
    let data = noisy(&planted(100, 300, 5, 10), 0.02, 11);
    let found = run(&data, 6, &settings(|it| it.starts = Some(8)));
    let stability = found.stability.unwrap();
    assert!(stability[..5].iter().all(|&score| score > 0.9) && stability[5] < 0.7, "{stability:?}");
    assert_eq!(found.starts, 8);
}

#[test]
fn default_starts_end_after_four_only_if_those_agree() {
    let easy = noisy(&planted(60, 80, 3, 14), 0.05, 15);
    let [usual, all] =
        [None, Some(16)].map(|starts| run(&easy, 3, &settings(|it| it.starts = starts)));
    assert_eq!((usual.starts, all.starts), (4, 16));
    assert!(usual.fit.summary.relative_error <= 1.001 * all.fit.summary.relative_error);
    // Sparse noise has many stationary points.
    assert_eq!(run(thinned(60, 80, 0.1, 16), 12, &Settings::default()).starts, 16);
}

#[test]
fn components_sum_to_one_and_come_by_the_share_that_they_explain() {
    let data = noisy(&planted(40, 60, 4, 12), 0.05, 13);
    let found = run(&data, 4, &settings(|it| it.tolerance = 1e-10));
    assert!(found.explained.is_sorted_by(|a, b| a >= b));
    for (k, share) in found.explained.iter().enumerate() {
        let along = found.w.col(k).transpose() * (&data * found.fit.x().row(k).transpose());
        assert!(
            (share - along / data.squared_norm_l2()).abs() < 1e-6
                && (found.w.col(k).sum() - 1.0).abs() < 1e-12
        );
    }
}

#[test]
fn high_counts_do_not_hide_the_last_component() {
    let data = counts(&(uniform(100, 10, 14) * uniform(10, 300, 15) * 100.0), 16);
    let curve = choose_rank(&data, &settings(|it| it.loss = Loss::Kl), &Budget::default());
    assert_eq!(curve.unwrap().rank, 10);
}

#[test]
fn very_many_samples_start_from_a_few_and_reach_the_noise() {
    let (w, h) = (crate::thinned(512, 3, 0.5, 1), crate::thinned(3, 1 << 17, 0.5, 2));
    // Rounding to bytes is the noise.
    let exact = |i: usize, j: usize| 80.0 * (0..3).map(|k| w[(i, k)] * h[(k, j)]).sum::<f64>();
    let bytes = Vec::from_iter((0..512 << 17).map(|at| (exact(at % 512, at / 512) + 0.5) as u8));
    let found =
        run(faer::MatRef::from_column_major_slice(&bytes, 512, 1 << 17), 3, &Settings::default());
    assert!(found.history.len() < 10 && found.status == nnls_core::Status::Converged);
    let some = (0..1 << 17).step_by(101);
    let noise: f64 = some
        .clone()
        .flat_map(|j| (0..512).map(move |i| (i, j)))
        .map(|(i, j)| (exact(i, j) - f64::from(bytes[j * 512 + i])).powi(2))
        .sum();
    assert!(some.map(|j| found.fit.residual_norm[j].powi(2)).sum::<f64>() < noise);
}
