//! Descent, stationarity, and the problems whose optimum is known.

use nmf_alternating::{Init, Penalty, Precision, Projection, Projector};
use nnls_core::{Columns, Samples};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn without_extrapolation_the_error_never_rises(
        (rows, columns, rank) in (1..50_usize, 1..50_usize, 1..15_usize),
        (seed, l1, is_weighted, limit) in (0..1000_u64, 0..2, any::<bool>(), 0..3),
    ) {
        let (data, weights) = (thinned(rows, columns, 0.7, seed), uniform(rows, columns, seed + 1));
        for (loss, method) in every_method() {
            let mut settings = settings(|it| (it.loss, it.method, it.extrapolate) = (loss, method, Some(false)));
            (settings.starts, settings.tolerance) = (Some(1), 0.0);
            settings.penalty_h = Penalty { l1: 0.05 * f64::from(l1), l2: 0.1 * f64::from(l1) };
            settings.penalty_w = settings.penalty_h;
            if method == Method::Hals {
                (settings.k, settings.k_w) = ((limit == 1).then_some(2), (limit == 2 && !is_weighted).then_some(3));
            }
            let samples = if is_weighted { Samples::new(&data).weights(&weights) } else { Samples::new(&data) };
            let found = factorize::<f64>(samples, rank, &settings, &limited(12)).unwrap();
            let power = if loss == Loss::Kl { 1 } else { 2 };
            let falls = |pair: &[nmf_alternating::Record]| pair[1].error.powi(power) <= pair[0].error.powi(power) + 1e-8;
            prop_assert!(found.history.windows(2).all(falls), "{loss:?} {method:?} {:?}", found.history);
        }
    }
}

/// Checks the signs of the slopes, that they vanish where a factor does not, and the reported errors.
#[track_caller]
fn check_stationary(
    data: &Mat<f64>,
    weights: &Mat<f64>,
    settings: &Settings<'_>,
    found: &Factorization<f64>,
) {
    let (w, h) = (found.w.as_ref(), found.fit.x());
    let (loss, slopes) = loss_and_slopes(data, &product(found), weights, settings.loss);
    let fixed = settings.fixed.map_or(0, |fixed| fixed.ncols());
    let sides = [
        (
            w.get(.., fixed..),
            (&slopes * h.transpose()).get(.., fixed..).to_owned(),
            settings.penalty_w,
        ),
        (h.transpose(), slopes.transpose() * w, settings.penalty_h),
    ];
    for (factor, slopes, Penalty { l1, l2 }) in sides {
        for (values, slopes) in factor.col_iter().zip(slopes.col_iter()) {
            for (&value, slope) in values.iter().zip(slopes.iter()) {
                let slope = (slope + l1 + l2 * value) * values.norm_max();
                let slack = 2e-3 * loss;
                // Plain multiplicative updates take very long to raise an entry that is nearly zero.
                let slope = if settings.method == Method::Multiplicative {
                    slope * value / values.norm_max()
                } else {
                    slope
                };
                assert!(
                    value >= 0.0 && slope >= -slack && slope * value <= slack * values.norm_max(),
                    "{slope} at {value} for {:?}, {:?} after {}",
                    settings.loss,
                    settings.method,
                    found.history.len()
                );
            }
        }
    }
    let squares = |fit: &Mat<f64>| loss_and_slopes(data, fit, weights, Loss::Frobenius).0;
    let error = (squares(&product(found)) / squares(&map(data, |_| 0.0))).sqrt();
    assert!((found.fit.summary.relative_error - error).abs() < 1e-10);
    assert!(found.divergence.is_none_or(|divergence| (divergence / loss - 1.0).abs() < 1e-9));
}

#[test]
fn every_method_reaches_a_stationary_point_under_gaps_weights_penalties_and_fixed_components() {
    let whole = counts(&(planted(37, 45, 4, 1) * 10.0), 2);
    let chance = uniform(37, 45, 3);
    let torn =
        Mat::from_fn(37, 45, |i, j| if chance[(i, j)] < 0.2 { f64::NAN } else { whole[(i, j)] });
    let (ones, by_row, by_entry) =
        (Mat::ones(37, 1), uniform(37, 1, 4) * 3.0, thinned(37, 45, 0.8, 5) * 7.0);
    let (known, sparse_weights) = (uniform(37, 1, 6) * 1e3, Compressed::new(&by_entry));
    let weights: [(&Mat<f64>, Option<&dyn Columns>); 4] = [
        (&ones, None),
        (&by_row, Some(&by_row)),
        (&by_entry, Some(&by_entry)),
        (&by_entry, Some(&sparse_weights.view())),
    ];
    for (number, (loss, method)) in every_method().enumerate() {
        for (case, (weights, given)) in weights.into_iter().enumerate() {
            for (variant, data) in [&whole, &torn, &whole, &torn].into_iter().enumerate() {
                let mut settings = settings(|it| {
                    (it.loss, it.method, it.tolerance, it.starts) = (loss, method, 1e-8, Some(1))
                });
                if (number + case + variant) % 3 == 0 {
                    (settings.penalty_w, settings.penalty_h) =
                        (Penalty { l1: 0.3, l2: 0.5 }, Penalty { l1: 0.2, l2: 0.1 });
                }
                settings.fixed = ((case + variant) % 2 == 1).then_some(known.as_ref());
                let sparse = Compressed::new(data);
                let stored: &dyn Columns = if variant < 2 { data } else { &sparse.view() };
                let samples = Samples::new(stored).omit_missing();
                let found =
                    run(given.map_or(samples, |given| samples.weights(given)), 3, &settings);
                check_stationary(data, weights, &settings, &found);
                assert!(settings.fixed.is_none_or(|known| found.w.subcols(0, 1) == known));
            }
        }
    }
}

#[test]
fn rank_one_is_the_leading_singular_triplet_or_the_product_of_the_margins() {
    let data = uniform(20, 30, 7);
    let least = (1.0 - data.singular_values().unwrap()[0].powi(2) / data.squared_norm_l2()).sqrt();
    assert!((run(&data, 1, &Settings::default()).fit.summary.relative_error - least).abs() < 1e-9);
    let margins = &data * Mat::<f64>::ones(30, 20) * &data / data.sum();
    let found = run(&data, 1, &settings(|it| it.loss = Loss::Kl));
    assert!((product(&found) - margins).norm_max() < 1e-8);
}

#[test]
fn a_nonnegative_matrix_of_rank_two_is_factored_exactly() {
    for seed in 0..10 {
        let found = run(uniform(15, 2, seed) * uniform(2, 40, seed + 50), 2, &Settings::default());
        assert!(found.fit.summary.relative_error < 1e-6);
    }
}

#[test]
fn the_kernels_match_the_textbook_updates_at_every_size() {
    for (rows, columns, rank) in
        [(1, 1, 1), (33, 31, 7), (300, 70, 13), (40, 530, 37), (70, 65, 70)]
    {
        let data = thinned(rows, columns, if rank == 1 { 1.0 } else { 0.4 }, 8);
        let size = (data.sum() / (rows * columns * rank) as f64).sqrt() * 2.0;
        let (w, h) = (uniform(rows, rank, 9) * size, uniform(rank, columns, 10) * size);
        for loss in [Loss::Frobenius, Loss::Kl] {
            let update = |x: &Mat<f64>, w: &Mat<f64>, mut h: Mat<f64>| {
                if loss == Loss::Kl {
                    let pulls = w.transpose()
                        * Mat::from_fn(x.nrows(), x.ncols(), |i, j| {
                            x[(i, j)] / (w.row(i) * h.col(j))
                        });
                    return Mat::from_fn(rank, x.ncols(), |k, j| {
                        h[(k, j)] * pulls[(k, j)] / w.col(k).sum()
                    });
                }
                let (gram, products) = (w.transpose() * w, w.transpose() * x);
                for (k, j) in (0..2 * rank)
                    .flat_map(|k| (0..x.ncols()).map(move |j| (k % rank, j)))
                    .filter(|at| gram[(at.0, at.0)] > 0.0)
                {
                    h[(k, j)] = (h[(k, j)]
                        + (products[(k, j)] - gram.row(k) * h.col(j)) / gram[(k, k)])
                        .max(0.0);
                }
                h
            };
            let next = update(&data, &w, h.clone());
            let turned = [&data, &next, &w].map(|it| it.transpose().to_owned());
            let expected = update(&turned[0], &turned[1], turned[2].clone()).transpose() * next;
            let mut settings = settings(|it| (it.loss, it.extrapolate) = (loss, Some(false)));
            (settings.init, settings.precision) =
                (Init::Given { w: w.as_ref(), h: h.as_ref() }, Precision::Double);
            settings.sweeps = (loss == Loss::Frobenius).then_some(2);
            for stored in [&data as &dyn Columns, &Compressed::new(&data).view()] {
                let found = factorize::<f64>(stored, rank, &settings, &limited(1)).unwrap();
                assert!((product(&found) - &expected).norm_max() < 1e-6, "{loss:?} at rank {rank}");
            }
        }
    }
}

#[test]
fn single_precision_hands_over_before_it_costs_accuracy() {
    let exact = planted(300, 700, 16, 11);
    assert!(run(&exact, 16, &Settings::default()).fit.summary.relative_error < 1e-6);
    for (loss, data) in [(Loss::Frobenius, noisy(&exact, 0.1, 12)), (Loss::Kl, counts(&exact, 13))]
    {
        for stored in [&data as &dyn Columns, &Compressed::new(&data).view()] {
            let [mixed, double] = Precision::NAMED.map(|(_, precision)| {
                let settings =
                    settings(|it| (it.loss, it.precision, it.starts) = (loss, precision, Some(1)));
                let found = factorize::<f64>(stored, 16, &settings, &limited(30)).unwrap();
                found.divergence.unwrap_or(found.fit.summary.relative_error)
            });
            assert!(mixed != double && (mixed / double - 1.0).abs() < 1e-3, "{mixed} {double}");
        }
    }
}

#[test]
fn extrapolation_beats_three_times_as_many_plain_multiplicative_updates() {
    let data = counts(&(uniform(80, 8, 14) * thinned(8, 120, 0.6, 15) * 100.0), 16);
    let after = |method, iterations| {
        let from = |seed| {
            let settings = settings(|it| {
                (it.loss, it.method, it.init, it.seed) = (Loss::Kl, method, Init::Random, seed)
            });
            factorize::<f64>(&data, 8, &settings, &limited(iterations)).unwrap().divergence.unwrap()
        };
        (0..5).map(from).sum::<f64>()
    };
    assert!(after(Method::Auto, 60) < after(Method::Multiplicative, 180));
}

#[test]
fn limits_on_the_nonzeros_hold_and_find_planted_sparse_factors() {
    let codes = Mat::from_fn(6, 200, |k, j| {
        f64::from(k == j % 6 || k == j / 7 % 6) * (1.0 + ((j * (k + 3)) % 5) as f64)
    });
    let data = noisy(&(thinned(30, 6, 0.6, 17) * codes), 1e-3, 18);
    let found = run(&data, 6, &settings(|it| it.k = Some(2)));
    assert!(nnls_core::assess::nonzeros(found.fit.x()).iter().all(|&count| count <= 2));
    assert!(found.fit.summary.relative_error < 2e-3);

    let parts = Mat::from_fn(30, 5, |i, k| f64::from((i + 30 - 6 * k) % 30 < 8));
    let found = run(
        noisy(&(parts * thinned(5, 200, 0.6, 19)), 1e-3, 20),
        5,
        &settings(|it| it.k_w = Some(8)),
    );
    assert_eq!(nnls_core::assess::nonzeros(found.w.as_ref()), [8; 5]);
    assert!(found.fit.summary.relative_error < 5e-3);
}

#[test]
fn a_projection_lets_components_be_signed() {
    #[derive(Debug)]
    struct FirstIsPositive;
    impl Projection for FirstIsPositive {
        fn projector(&self) -> Projector<'_> {
            Box::new(|_, column| column[0] = column[0].max(0.0))
        }
    }
    let w = Mat::from_fn(8, 3, |i, k| if i == 0 { 1.0 } else { ((i * (k + 1)) as f64).sin() });
    let found = run(
        w * thinned(3, 100, 0.6, 21),
        3,
        &settings(|it| it.projection = Some(&FirstIsPositive)),
    );
    assert!(found.fit.summary.relative_error < 1e-5);
    assert!(found.w.row(0).iter().all(|&x| x >= 0.0) && found.w.col(0).iter().any(|&x| x < -0.01));
}

#[test]
fn one_huge_count_does_not_derail_extrapolation() {
    let mut data = counts(&(planted(96, 200, 5, 22) * 20.0), 23);
    data[(0, 0)] = 1e7;
    let [plain, default] = [Some(false), None].map(|extrapolate| {
        let settings = settings(|it| (it.loss, it.extrapolate) = (Loss::Kl, extrapolate));
        run(&data, 6, &settings).divergence.unwrap()
    });
    assert!(default < 1.001 * plain, "{default} {plain}");
}

#[test]
fn a_tiny_penalty_leaves_fixed_components_in_large_units_usable() {
    let w = uniform(60, 4, 24);
    let (data, fixed) = (&w * uniform(4, 200, 25), w.subcols(0, 2) * 1e6);
    for loss in [Loss::Frobenius, Loss::Kl] {
        let mut settings = settings(|it| (it.loss, it.fixed) = (loss, Some(fixed.as_ref())));
        (settings.penalty_w.l2, settings.penalty_h.l2) = (1e-9, 1e-9);
        assert!(run(&data, 4, &settings).fit.summary.relative_error < 1e-3, "{loss:?}");
    }
}

#[test]
fn neither_a_start_nor_zero_data_is_fitted_worse_than_by_zeros() {
    let start = factorize::<f64>(uniform(200, 200, 26), 50, &Settings::default(), &limited(0));
    assert!(start.unwrap().fit.summary.relative_error < 1.0);
    let found = run(Mat::<f64>::zeros(4, 6), 2, &settings(|it| it.loss = Loss::Kl));
    assert_eq!((found.fit.summary.relative_error, found.divergence), (0.0, Some(0.0)));
}
