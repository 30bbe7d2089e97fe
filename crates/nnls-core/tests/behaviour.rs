//! Layouts, gaps, weights, limits and bad input.

mod support;

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::time::Duration;

use nnls_core::faer::{Mat, MatRef, mat};
use nnls_core::{
    AsSamples, Bound, Budget, Dictionary, Error, Fit, Input, Output, Progress, Samples, Settings,
    Status, Sum, ThreadPoolBuilder, assess, solve,
};
use proptest::proptest;
use rand::RngExt;
use support::oracle::Column;
use support::{config, data, dictionary, rng, uniform};

fn plain(a: &Mat<f64>, b: impl AsSamples) -> Result<Fit<f64>, Error> {
    solve(a.as_ref(), b, &Settings::default(), &Budget::default())
}

/// Every column is feasible, and its residual norm is that of its coefficients.
#[track_caller]
fn check_honest(a: &Mat<f64>, b: &Mat<f64>, settings: &Settings, fit: &Fit<f64>) {
    let (mut error, mut rounding) = (0.0_f64, 0.0);
    for (j, x) in fit.coefficients.chunks(a.ncols()).enumerate() {
        let column = Column { a: a.as_ref(), b: b.col(j), settings };
        assert!(column.is_feasible(x, 1e-14), "column {j}: {x:?}");
        assert!((fit.residual_norm[j] - column.residual_norm(x)).abs() <= 1e-11 * column.mass(x));
        error = error.hypot(column.residual_norm(x));
        rounding += f64::EPSILON * column.mass(x);
    }
    let miss = (fit.summary.relative_error * b.norm_l2() - error).abs();
    assert!(miss <= 1e-11 * (b.norm_l2() + error) + rounding);
    assert_eq!(fit.summary.nonzeros, assess::nonzeros(fit.x()).iter().sum::<usize>());
    assert_eq!(Some(&fit.summary.status), fit.column_status.iter().max());
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn every_type_and_layout_gives_the_same_fit(seed: u64, m in 1..40_usize, r in 1..50_usize, n in 1..300_usize) {
        let rng = &mut rng(seed);
        let a = Mat::from_fn(m, r, |_, _| f64::from(rng.random_range(0..20)));
        let x = Mat::from_fn(r, n, |_, _| f64::from(rng.random_bool(0.2)));
        let b = &a * x + Mat::from_fn(m, n, |_, j| f64::from(j % 3 == 0 && rng.random_bool(0.5)));
        let expected = plain(&a, &b).unwrap();
        let by_rows: Vec<f64> = (0..m * n).map(|at| b[(at / n, at % n)]).collect();
        let narrow: Vec<f32> = by_rows.iter().map(|&value| value as f32).collect();
        let counts: Vec<u16> = by_rows.iter().map(|&value| value as u16).collect();
        let reversed = b.as_ref().reverse_rows_and_cols().to_owned();
        for fit in [
            plain(&a, MatRef::from_row_major_slice(&by_rows, m, n)),
            plain(&a, MatRef::from_row_major_slice(&narrow, m, n)),
            plain(&a, MatRef::from_row_major_slice(&counts, m, n)),
            plain(&a, Mat::from_fn(m, n, |i, j| b[(i, j)] as f32)),
            plain(&a, Mat::from_fn(m, n, |i, j| b[(i, j)] as i32)),
            plain(&a, reversed.as_ref().reverse_rows_and_cols()),
        ] {
            let fit = fit.unwrap();
            assert!((&a * (fit.x() - expected.x())).norm_max() <= 1e-6 * b.norm_max());
            for (j, (ours, known)) in fit.residual_norm.iter().zip(&expected.residual_norm).enumerate() {
                assert!((ours - known).abs() <= 1e-10 * b.col(j).norm_l2());
            }
        }
    }

    #[test]
    fn gaps_and_weights_equal_a_solve_on_the_weighted_rows(
        seed: u64, m in 1..20_usize, r in 1..9_usize, n in 1..60_usize, style in 0..3_usize,
        patterns in 1..20_usize, power in -100..100_i32, summed: bool,
    ) {
        let rng = &mut rng(seed);
        let a = dictionary(rng, 1, m, r);
        let mut b = data(rng, &a, n);
        let gaps = Mat::from_fn(m, patterns, |_, j| rng.random_bool((j % 5) as f64 / 4.0));
        let unit = if style == 0 { 1.0 } else { 10_f64.powi(power) };
        let draw = |_, _| if style == 0 { 1.0 } else { rng.random_range(-0.2..3.0_f64).max(0.0) * unit };
        let weights = Mat::from_fn(m, if style == 2 { n } else { 1 }, draw);
        b = Mat::from_fn(m, n, |i, j| if gaps[(i, j % patterns)] { f64::NAN } else { b[(i, j)] });
        let sum = if summed { Sum::One } else { Sum::Free };
        let settings = &Settings { sum, l1: 0.01 * unit, l2: 0.1 * unit, ..Settings::default() };
        let samples = Samples::new(&b).omit_missing();
        let samples = if style == 0 { samples } else { samples.weights(&weights) };
        let fit = solve(a.as_ref(), samples, settings, &Budget::default()).unwrap();

        let (mut empty, mut error, mut energy) = (0, 0.0, 0.0);
        for (j, x) in fit.coefficients.chunks(r).enumerate() {
            let root = |i| if b[(i, j)].is_nan() { 0.0 } else { weights[(i, j % weights.ncols())].sqrt() };
            if (0..m).all(|i| root(i) == 0.0) {
                assert!(x.iter().all(|x| x.is_nan()) && fit.residual_norm[j] == 0.0);
                empty += 1;
                continue;
            }
            let a = Mat::from_fn(m, r, |i, k| a[(i, k)] * root(i));
            let b = Mat::from_fn(m, 1, |i, _| if root(i) == 0.0 { 0.0 } else { b[(i, j)] * root(i) });
            let column = Column { a: a.as_ref(), b: b.col(0), settings };
            assert!(column.is_feasible(x, 1e-14) && column.is_stationary(x, 1e-11), "column {j}");
            assert!((fit.residual_norm[j] - column.residual_norm(x)).abs() <= 1e-11 * column.mass(x));
            (error, energy) = (error + fit.residual_norm[j].powi(2), energy + b.squared_norm_l2());
        }
        assert_eq!(fit.summary.empty_columns, empty);
        assert_eq!(fit.summary.missing, b.col_iter().flat_map(|b| b.iter()).filter(|b| b.is_nan()).count());
        assert!(energy == 0.0 || (fit.summary.relative_error.powi(2) * energy - error).abs() <= 1e-9 * error);
    }

    #[test]
    fn an_iteration_limit_returns_a_feasible_point_that_improves(
        seed: u64, kind in 0..support::KINDS, r in 1..40_usize, sum in 0..3_usize,
    ) {
        let rng = &mut rng(seed);
        let a = dictionary(rng, kind, 30, r);
        let b = data(rng, &a, 9);
        let settings = Settings { sum: [Sum::Free, Sum::One, Sum::AtMostOne][sum], ..Settings::default() };
        let best = solve(a.as_ref(), &b, &settings, &Budget::default()).unwrap();
        for limit in [0, 1, 3] {
            let budget = Budget { max_iterations: Some(limit), ..Budget::default() };
            let fit = solve(a.as_ref(), &b, &settings, &budget).unwrap();
            check_honest(&a, &b, &settings, &fit);
            for j in 0..9 {
                let is_best = fit.residual_norm[j] <= best.residual_norm[j] + 1e-10 * (b.col(j).norm_l2() + best.residual_norm[j] + 1e-3);
                assert!(is_best || fit.column_status[j] == Status::IterationLimit);
                assert!(sum == 1 || fit.residual_norm[j] <= b.col(j).norm_l2() * (1.0 + 1e-12));
            }
        }
    }
}

#[test]
fn neither_threads_nor_earlier_calls_change_a_bit() {
    let pool = ThreadPoolBuilder::new().num_threads(5).build().unwrap();
    for (kind, r, n) in [(1, 5, 20_000), (9, 20, 2000), (0, 120, 300)] {
        let a = dictionary(&mut rng(1), kind, 60, r);
        let mut b = data(&mut rng(2), &a, n);
        (0..n / 2).for_each(|j| b[(j % 7, j)] = f64::NAN);
        let prepared = Dictionary::new(a.as_ref(), &Settings::default()).unwrap();
        let samples = Samples::new(&b).omit_missing();
        let fresh = plain(&a, samples).unwrap();
        check_honest(
            &a,
            &b.subcols(n / 2, 1).to_owned(),
            &Settings::default(),
            &prepared.solve(b.subcols(n / 2, 1), &Budget::default()).unwrap(),
        );
        for threads in [1, 2, 5] {
            let budget = Budget {
                threads: NonZeroUsize::new(threads),
                pool: Some(&pool),
                ..Budget::default()
            };
            assert_eq!(prepared.solve(samples, &budget).unwrap(), fresh);
        }
    }
}

#[test]
fn exact_mixtures_get_exact_zeros() {
    let a = uniform(&mut rng(3), 100, 7, 0.0);
    let planted = Mat::from_fn(7, 500, |i, j| f64::from(j >> i & 1 == 1));
    let fit = plain(&a, &a * &planted).unwrap();
    assert!((fit.x() - &planted).norm_max() < 1e-13 && fit.summary.relative_error < 1e-14);
    assert_eq!(fit.summary.nonzeros as f64, planted.sum());
}

#[test]
fn no_time_leaves_every_column_feasible() {
    let a = uniform(&mut rng(4), 20, 6, 0.0);
    let b = data(&mut rng(5), &a, 1000);
    let budget = Budget { time_limit: Some(Duration::ZERO), ..Budget::default() };
    for (sum, lower) in [(Sum::Free, 0.0), (Sum::One, 0.0), (Sum::AtMostOne, 0.1)] {
        let settings = Settings { sum, lower: Bound::All(lower), ..Settings::default() };
        let fit = solve(a.as_ref(), &b, &settings, &budget).unwrap();
        assert!(fit.column_status.iter().all(|&status| status == Status::TimeLimit));
        check_honest(&a, &b, &settings, &fit);
        let weights = Mat::full(20, 1000, 4.0);
        let weighted =
            solve(a.as_ref(), Samples::new(&b).weights(&weights), &settings, &budget).unwrap();
        assert!(
            weighted
                .residual_norm
                .iter()
                .copied()
                .eq(fit.residual_norm.iter().map(|norm| 2.0 * norm))
        );
    }
}

/// Hands out each tile late, so that a run outlasts the first report on any machine.
struct Slow<'a>(&'a Mat<f64>);

impl nnls_core::Columns for Slow<'_> {
    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn tile<'a>(
        &'a self,
        columns: std::ops::Range<usize>,
        scratch: &'a mut Vec<f64>,
    ) -> nnls_core::Tile<'a> {
        std::thread::sleep(Duration::from_millis(10));
        self.0.tile(columns, scratch)
    }
}

#[test]
fn an_observer_hears_progress_on_the_calling_thread_and_can_cancel() {
    let a = uniform(&mut rng(6), 20, 6, 0.0);
    let b = data(&mut rng(7), &a, 10_000);
    let heard = Mutex::new(Vec::new());
    let observer = |progress: Progress| {
        heard.lock().unwrap().push((std::thread::current().id(), progress.total));
        ControlFlow::Break(())
    };
    let budget =
        Budget { observer: Some(&observer), threads: NonZeroUsize::new(2), ..Budget::default() };
    let fit = solve(a.as_ref(), Slow(&b), &Settings::default(), &budget).unwrap();
    assert_eq!(*heard.lock().unwrap(), [(std::thread::current().id(), 10_000)]);
    assert_eq!(fit.summary.status, Status::Cancelled);
    check_honest(&a, &b, &Settings::default(), &fit);
}

#[test]
fn the_callers_storage_is_filled_and_checked() {
    let a = uniform(&mut rng(8), 9, 3, 0.0);
    let b = data(&mut rng(9), &a, 10);
    let prepared = Dictionary::new(a.as_ref(), &Settings::default()).unwrap();
    let (mut x, mut norms, mut status) = ([7.0; 30], [7.0; 10], [Status::Heuristic; 10]);
    let mut solve_into = |coefficients: &mut [f64]| {
        let output = Output {
            coefficients,
            residual_norm: &mut norms,
            column_status: &mut status,
            lower_bound: &mut [],
            nodes: &mut [],
        };
        prepared.solve_into(&b, output, &Budget::default())
    };
    let short = Error::OutputLength { name: "coefficients", found: 29, expected: 30 };
    assert_eq!(solve_into(&mut x[1..]), Err(short));
    let (summary, fit) = (solve_into(&mut x).unwrap(), plain(&a, &b).unwrap());
    assert_eq!(
        (&x[..], &norms[..], &status[..]),
        (&*fit.coefficients, &*fit.residual_norm, &*fit.column_status)
    );
    assert_eq!(summary, fit.summary);
}

#[test]
fn the_first_bad_entry_is_named() {
    let mut a = uniform(&mut rng(10), 21, 4, 0.0);
    let mut b = uniform(&mut rng(11), 21, 9000, 0.0);
    (b[(9, 4100)], b[(18, 5000)], b[(2, 8999)]) = (f64::NAN, f64::NEG_INFINITY, f64::NAN);
    assert_eq!(
        plain(&a, &b).unwrap_err().to_string(),
        "the data has NaN at row 9, column 4100 (counting from 0)"
    );
    let infinite =
        Error::NotFinite { input: Input::Data, row: 18, col: 5000, value: f64::NEG_INFINITY };
    assert_eq!(plain(&a, Samples::new(&b).omit_missing()), Err(infinite));
    let weights = Mat::from_fn(21, 1, |i, _| 3.0 - i as f64);
    assert_eq!(
        plain(&a, Samples::new(&b).weights(&weights)),
        Err(Error::Weight { row: 4, col: 0, value: -1.0 })
    );
    a[(20, 3)] = f64::INFINITY;
    assert_eq!(
        plain(&a, &b),
        Err(Error::NotFinite { input: Input::Dictionary, row: 20, col: 3, value: f64::INFINITY })
    );
}

#[test]
fn gaps_may_carry_over_into_weights_and_a_warm_start() {
    let (a, b) = (Mat::<f64>::ones(3, 1), mat![[2.0], [f64::NAN], [6.0]]);
    let (weights, earlier) = (mat![[3.0], [f64::NAN], [1.0]], mat![[f64::NAN]]);
    let samples = Samples::new(&b).omit_missing().weights(&weights).warm_start(&earlier);
    assert!((plain(&a, samples).unwrap().coefficients[0] - 3.0).abs() < 1e-14);
}

#[test]
fn shapes_and_settings_are_checked() {
    let (a, none) = (Mat::<f64>::ones(3, 2), Mat::<f64>::zeros(3, 0));
    assert_eq!(
        plain(&a, Mat::<f64>::ones(4, 1)),
        Err(Error::RowMismatch { dictionary: 3, data: 4 })
    );
    assert_eq!(plain(&none, &a), Err(Error::Empty { input: Input::Dictionary, rows: 3, cols: 0 }));
    assert_eq!(plain(&a, &none).unwrap().x().shape(), (2, 0));
    assert!(matches!(plain(&a, Samples::new(&a).warm_start(&a)), Err(Error::Shape { .. })));
    let base = Settings::default;
    for (settings, message) in [
        (Settings { l1: f64::NAN, ..base() }, "l1 is NaN"),
        (Settings { lower: Bound::Each(vec![0.0]), ..base() }, "there are 1 lower bounds"),
        (Settings { upper: Bound::All(-1.0), ..base() }, "lower bound 0 and upper bound -1"),
        (Settings { upper: Bound::All(0.25), sum: Sum::One, ..base() }, "upper bounds sum to 0.5"),
        (
            Settings { lower: Bound::All(0.75), sum: Sum::AtMostOne, ..base() },
            "lower bounds sum to 1.5",
        ),
    ] {
        let error = Dictionary::new(a.as_ref(), &settings).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn coefficients_that_the_type_cannot_hold_are_an_error() {
    for (a, b) in [(1e-290, 1e290), (1e290, 1e-290)] {
        assert_eq!(
            plain(&mat![[a]], mat![[b]]),
            Err(Error::OutOfRange { atom: 0, col: 0, bits: 64 })
        );
    }
    let narrow = solve(
        mat![[1e-30_f32]].as_ref(),
        mat![[1e30_f32]],
        &Settings::default(),
        &Budget::default(),
    );
    assert_eq!(narrow, Err(Error::OutOfRange { atom: 0, col: 0, bits: 32 }));
    for value in [5e-324, f64::MAX] {
        assert!(
            (plain(&mat![[value]], mat![[value]]).unwrap().coefficients[0] - 1.0).abs() < 1e-15
        );
    }
}

#[test]
fn cosines_and_fractions_follow_their_definitions() {
    let a = mat![[1e200, 0.0], [0.0, 1e200], [0.0, 0.0]];
    let b = mat![[3e200, 0.0, -1e200, 1e200], [0.0, 0.0, 0.0, 3e200], [4e200, 0.0, 0.0, f64::NAN]];
    let fit = plain(&a, Samples::new(&b).omit_missing()).unwrap();
    let cosines = assess::cosines(a.as_ref(), &b, fit.x(), &Budget::default()).unwrap();
    let close =
        |ours: &[f64], known: &[f64]| ours.iter().zip(known).all(|(a, b)| (a - b).abs() < 1e-15);
    assert!(close(&cosines, &[0.6, 1.0, 0.0, 1.0]), "{cosines:?}");
    assert!(close(&assess::fractions(fit.x()), &[1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.25, 0.75]));
}

#[test]
fn cosines_from_noted_norms_are_those_of_the_explicit_fit() {
    let a = Mat::from_fn(9, 3, |i, k| ((i * (k + 2)) % 7) as f64);
    let mut b = Mat::from_fn(9, 2000, |i, j| ((i * i + j * (i + 3)) % 11) as f64 - 2.0);
    b.col_mut(5).fill(0.0);
    b.col_mut(6).fill(-1.0);
    b.col_mut(300).fill(f64::NAN);
    b[(2, 900)] = f64::NAN;
    b.col_mut(1500).iter_mut().for_each(|value| *value *= 1e-200);
    b.col_mut(1900).iter_mut().for_each(|value| *value *= 1e9);
    for sum in [Sum::Free, Sum::One] {
        let (norms, budget) = (assess::Norms::new(2000), Budget::default());
        let samples = Samples::new(&b).omit_missing().noting(&norms);
        let fit =
            solve(a.as_ref(), samples, &Settings { sum, ..Settings::default() }, &budget).unwrap();
        let (found, fitted) = (norms.into_cosines(&a, &b, &fit, &budget).unwrap(), &a * fit.x());
        assert!(found[300].is_nan());
        for j in (0..2000).filter(|&j| j != 300) {
            let [data, fit] = [&b, &fitted].map(|it| {
                faer::Col::from_fn(9, |i| if b[(i, j)].is_nan() { 0.0 } else { it[(i, j)] })
            });
            let norms = (data.norm_l2(), fit.norm_l2());
            let expected = if norms.0.min(norms.1) == 0.0 {
                f64::from(norms.0 == norms.1)
            } else {
                (data / norms.0).transpose() * (fit / norms.1)
            };
            assert!((found[j] - expected).abs() < 1e-10, "{j}: {} is not {expected}", found[j]);
        }
    }
}
