//! Units, layouts, threads, limits and bad input.

use std::num::NonZeroUsize;
use std::time::Duration;

use nmf_alternating::{Error, Init};
use nnls_core::{Samples, Status, ThreadPoolBuilder};

use super::*;

#[test]
fn units_and_sparse_storage_change_only_the_rounding() {
    let data = counts(&(planted(30, 50, 3, 0) * 5.0), 1);
    for (loss, method) in every_method() {
        let settings = settings(|it| (it.loss, it.method, it.starts) = (loss, method, Some(1)));
        let expected = run(&data, 3, &settings);
        let sparse = run(Compressed::new(&data).view(), 3, &settings);
        assert!(
            (&sparse.w - &expected.w).norm_max() < 1e-3
                && (sparse.fit.summary.relative_error / expected.fit.summary.relative_error - 1.0)
                    .abs()
                    < 1e-4
        );
        for unit in [1e-290, 1e-9, 1e9, 1e290] {
            let found = run(&data * unit, 3, &settings);
            assert!((&found.w - &expected.w).norm_max() < 1e-7, "{method:?} at {unit}");
            assert!((found.fit.x() / unit - expected.fit.x()).norm_max() < 1e-5);
        }
    }
}

#[test]
fn threads_layout_and_stored_type_change_no_bit() {
    let data = counts(&(planted(200, 1500, 12, 2) * 3.0), 3);
    let (by_rows, pool) = (
        map(&data.transpose().to_owned(), |x| x as u8),
        ThreadPoolBuilder::new().num_threads(3).build().unwrap(),
    );
    for loss in [Loss::Frobenius, Loss::Kl] {
        let settings = settings(|it| (it.loss, it.starts) = (loss, Some(2)));
        let on = |data: &dyn nnls_core::Columns, threads| {
            let budget =
                Budget { threads: NonZeroUsize::new(threads), pool: Some(&pool), ..limited(8) };
            let found = factorize::<f32>(data, 12, &settings, &budget).unwrap();
            (found.w, found.fit.coefficients)
        };
        assert!(on(&data, 1) == on(&by_rows.transpose(), 4));
        let sparse = Compressed::new(&data);
        assert!(on(&sparse.view(), 1) == on(&sparse.view(), 4));
    }
}

#[test]
fn rows_and_columns_with_nothing_to_fit_get_nan_and_change_nothing_else() {
    let data = noisy(&planted(20, 30, 3, 4), 0.01, 5);
    let torn = Mat::from_fn(22, 31, |i, j| {
        if i == 20 || j == 30 {
            f64::NAN
        } else if i == 21 {
            1e9
        } else {
            data[(i, j)]
        }
    });
    let weights = Mat::from_fn(22, 1, |i, _| f64::from(i != 21));
    let found = run(Samples::new(&torn).omit_missing().weights(&weights), 3, &Settings::default());
    let (fit, expected) = (product(&found), product(&run(&data, 3, &Settings::default())));
    assert!((fit.submatrix(0, 0, 20, 30) - expected).norm_max() < 1e-3);
    assert!(
        found.w[(20, 0)].is_nan() && found.w[(21, 2)].is_nan() && found.fit.x()[(1, 30)].is_nan()
    );
    assert_eq!((found.fit.summary.missing, found.fit.summary.empty_columns), (51, 1));
}

#[test]
fn degenerate_data_gives_finite_factors_with_every_method_and_start() {
    let shapes = [
        Mat::zeros(4, 5),
        Mat::ones(1, 1),
        Mat::ones(6, 1),
        Mat::identity(2, 40),
        -uniform(5, 6, 6),
    ];
    for (data, (loss, method)) in
        shapes.iter().flat_map(|data| every_method().map(move |it| (data, it)))
    {
        for (_, init) in
            Init::NAMED.into_iter().filter(|_| loss == Loss::Frobenius || data.sum() >= 0.0)
        {
            let found =
                run(data, 3, &settings(|it| (it.loss, it.method, it.init) = (loss, method, init)));
            assert!(
                product(&found).is_all_finite()
                    && found.explained.iter().all(|share| share.is_finite())
            );
            assert!(
                (product(&found) - map(data, |x| x.max(0.0))).norm_max() < 1e-2,
                "{loss:?} {method:?} {init:?} {data:?}"
            );
        }
    }
}

#[test]
fn limits_and_targets_end_a_run_with_its_true_error() {
    let data = uniform(60, 80, 7);
    let expired = Budget { time_limit: Some(Duration::ZERO), ..Budget::default() };
    for (budget, status) in [(limited(3), Status::IterationLimit), (expired, Status::TimeLimit)] {
        let found = factorize::<f64>(&data, 9, &Settings::default(), &budget).unwrap();
        let error = (product(&found) - &data).norm_l2() / data.norm_l2();
        assert!(
            found.status == status
                && (error - found.fit.summary.relative_error).abs() < 1e-12
                && error < 1.0
        );
    }
    let found = run(&data, 9, &settings(|it| it.target_error = Some(0.45)));
    assert!(
        found.fit.summary.relative_error <= 0.45
            && found.history[found.history.len() - 2].error > 0.45
    );
}

#[test]
fn bad_input_is_named() {
    let mut data = uniform(5, 700, 8);
    let message = |data: &Mat<f64>, rank, settings: Settings<'_>| {
        let error: Error = factorize::<f64>(data, rank, &settings, &Budget::default()).unwrap_err();
        error.to_string()
    };
    assert!(message(&data, 0, Settings::default()).contains("the rank is 0"));
    assert!(message(&Mat::zeros(0, 3), 1, Settings::default()).contains("empty"));
    assert!(
        message(&data, 2, settings(|it| (it.loss, it.k) = (Loss::Kl, Some(1))))
            .contains("cannot be combined")
    );
    let (w, h) = (uniform(5, 2, 9), -uniform(2, 700, 10));
    assert!(
        message(&data, 1, settings(|it| it.fixed = Some(w.as_ref()))).contains("counts the fixed")
    );
    let given = settings(|it| it.init = Init::Given { w: w.as_ref(), h: h.as_ref() });
    assert!(message(&data, 2, given).starts_with("the starting H has -"));
    assert!(message(&data, 3, given).contains("is 5 x 2, but must be 5 x 3"));
    data[(3, 600)] = -1.0;
    assert!(
        message(&data, 2, settings(|it| it.loss = Loss::Kl)).contains("-1 at row 3, column 600")
    );
    data[(2, 500)] = f64::NAN;
    assert!(message(&data, 2, Settings::default()).contains("NaN at row 2, column 500"));
    let gaps = Mat::full(3, 3, f64::NAN);
    let error = factorize::<f64>(
        Samples::new(&gaps).omit_missing(),
        1,
        &Settings::default(),
        &Budget::default(),
    );
    assert_eq!(error.unwrap_err(), Error::NothingToFit);
}
