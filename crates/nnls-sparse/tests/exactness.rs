//! The k-sparse answer is the one that exhaustive search finds.

#[path = "../../nnls-core/tests/support/mod.rs"]
mod support;

use std::num::NonZeroUsize;
use std::time::Duration;

use nnls_core::faer::Mat;
use nnls_core::{Budget, Fit, Status};
use nnls_sparse::{Error, Settings, solve};
use proptest::proptest;
use support::oracle::Column;
use support::{KINDS, config, data, dictionary, rng, uniform};

fn sparse(a: &Mat<f64>, b: &Mat<f64>, k: usize) -> Fit<f64> {
    solve(a.as_ref(), b, &Settings::new(k), &Budget::default()).unwrap()
}

/// Feasibility, true residuals and, if the run claims it, the enumerated optimum.
#[track_caller]
fn check(a: &Mat<f64>, b: &Mat<f64>, k: usize, fit: &Fit<f64>) {
    let settings = &nnls_core::Settings::default();
    for (j, x) in fit.coefficients.chunks(a.ncols()).enumerate() {
        let column = Column { a: a.as_ref(), b: b.col(j), settings };
        let (residual, rounding) = (column.residual_norm(x), 8.0 * f64::EPSILON * column.mass(x));
        assert!(
            column.is_feasible(x, 0.0) && x.iter().filter(|&&x| x != 0.0).count() <= k,
            "{x:?}"
        );
        assert!(
            (fit.residual_norm[j] - residual).abs() <= 1e-8 * residual + rounding,
            "column {j}"
        );
        if fit.column_status[j] == Status::Optimal {
            let best = column.enumerate(k);
            assert!(
                residual <= best + 1e-11 * b.col(j).norm_l2(),
                "column {j}: {residual:e} > {best:e}, {x:?}"
            );
        }
    }
}

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn every_kind_reaches_the_enumerated_optimum(
        seed: u64, kind in 0..KINDS, m in 1..14_usize, r in 1..8_usize, k in 0..8_usize, n in 1..10_usize,
    ) {
        let rng = &mut rng(seed);
        let a = dictionary(rng, kind, m, r);
        let b = data(rng, &a, n);
        let fit = sparse(&a, &b, k);
        assert_eq!(fit.summary.status, Status::Optimal);
        check(&a, &b, k, &fit);
    }

    #[test]
    fn units_change_nothing(seed: u64, kind in 0..6_usize, power in -290..=290_i32, k in 1..4_usize) {
        let (rng, unit) = (&mut rng(seed), 10_f64.powi(power));
        let a = dictionary(rng, kind, 7, 5);
        let b = data(rng, &a, 3);
        let mut fit = sparse(&(&a * unit), &(&b * unit), k);
        fit.residual_norm.iter_mut().for_each(|norm| *norm /= unit);
        check(&a, &b, k, &fit);
    }
}

#[test]
fn the_textbook_case_has_its_known_front() {
    let (a, b) = support::textbook();
    for (k, known) in [171.0, 18.9, 3.164384, 1.110236, 0.403487].into_iter().enumerate() {
        assert!((sparse(&a, &b, k).residual_norm[0].powi(2) - known).abs() < 1e-6, "k = {k}");
    }
}

#[test]
fn planted_supports_are_recovered_exactly_among_many_atoms_and_columns() {
    // The second plan is too long to keep, and is made in pieces.
    for (atoms, n) in [(9, 3001), (40, 70)] {
        let a = uniform(&mut rng(1), 50, atoms, 0.0);
        let planted = Mat::from_fn(atoms, n, |i, j| {
            f64::from((0..j % 5).any(|s| (j + s * s * 2) % atoms == i))
        });
        let fit = sparse(&a, &(&a * &planted), 4);
        assert!((fit.x() - &planted).norm_max() < 1e-12);
        assert_eq!(fit.summary.nonzeros as f64, planted.sum());
    }
}

#[test]
fn of_repeated_atoms_the_first_is_taken() {
    let a = Mat::from_fn(6, 3, |i, j| (1.0 + i as f64).sqrt() * [1.0, 3.0, 1.0][j]);
    let fit = sparse(&a, &uniform(&mut rng(2), 6, 50, 0.0), 2);
    assert!(fit.coefficients.chunks(3).all(|x| x[0] > 0.0 && x[1..] == [0.0, 0.0]));
}

#[test]
fn the_thread_count_changes_no_bit() {
    let a = dictionary(&mut rng(3), 1, 30, 9);
    let b = data(&mut rng(4), &a, 5000);
    let on = |threads| Budget { threads: NonZeroUsize::new(threads), ..Budget::default() };
    let fits =
        [1, 3].map(|threads| solve(a.as_ref(), &b, &Settings::new(3), &on(threads)).unwrap());
    assert_eq!(fits[0], fits[1]);
}

#[test]
fn a_time_limit_returns_a_feasible_point() {
    let (a, b) = (uniform(&mut rng(5), 60, 60, 0.0), uniform(&mut rng(6), 60, 3, 0.0));
    let budget = Budget { time_limit: Some(Duration::from_millis(5)), ..Budget::default() };
    let fit = solve(a.as_ref(), &b, &Settings::new(6), &budget).unwrap();
    assert_eq!(fit.summary.status, Status::TimeLimit);
    check(&a, &b, 6, &fit);
}

#[test]
fn too_many_supports_are_refused() {
    let a = uniform(&mut rng(7), 50, 500, 0.0);
    let error = solve(a.as_ref(), &a, &Settings::new(6), &Budget::default()).unwrap_err();
    assert_eq!(error, Error::TooManySupports { atoms: 500, k: 6 });
}
