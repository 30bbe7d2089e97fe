//! Every method reaches the optimum on every kind of hard problem.

mod support;

use nnls_core::faer::{Mat, MatRef};
use nnls_core::{Bound, Budget, Fit, Method, Real, Samples, Settings, Status, Sum, solve};
use proptest::proptest;
use rand::RngExt;
use support::oracle::Column;
use support::{KINDS, Rng, config, data, dictionary, rng, uniform};

const METHODS: [Method; 4] =
    [Method::Auto, Method::BlockPivoting, Method::GramActiveSet, Method::QrActiveSet];
const SUMS: [Sum; 3] = [Sum::Free, Sum::One, Sum::AtMostOne];

/// Feasibility, true residuals, the optimality conditions and, for few atoms, the optimal value.
#[track_caller]
fn check<T: Real>(a: MatRef<'_, f64>, b: MatRef<'_, f64>, settings: &Settings, fit: &Fit<T>) {
    let rounding = 0.5_f64.powi(T::DIGITS as i32 - 3);
    assert_eq!(fit.summary.status, Status::Optimal);
    for (j, b) in b.col_iter().enumerate() {
        let column = Column { a, b, settings };
        let x: Vec<f64> = fit.x().col(j).iter().map(|x| x.to_f64()).collect();
        let (residual, mass) = (column.residual_norm(&x), column.mass(&x));
        let context = || format!("column {j}, {settings:?}\na = {a:?}\nb = {b:?}\nx = {x:?}");
        assert!(column.is_feasible(&x, rounding.max(2e-14)), "infeasible: {}", context());
        let miss = (fit.residual_norm[j] - residual).abs();
        assert!(
            miss <= 1e-8 * residual + 2.0 * rounding * mass,
            "residual {residual:e} is off by {miss:e}: {}",
            context()
        );
        assert!(column.is_stationary(&x, rounding.max(1e-11)), "not stationary: {}", context());
        if a.ncols() <= 6 {
            let (value, best) = (column.value(&x), column.enumerate(|_| true));
            let tolerance = 1e-11 * column.size().max(best) + rounding * mass;
            assert!(
                value <= best + tolerance && best.is_finite(),
                "{value:e} > {best:e}: {}",
                context()
            );
            assert!(
                mass <= 1e15 * (column.size() + best),
                "rounding was mistaken for a fit: {}",
                context()
            );
        }
    }
}

#[track_caller]
fn solve_and_check(a: &Mat<f64>, b: &Mat<f64>, settings: &Settings) {
    check(
        a.as_ref(),
        b.as_ref(),
        settings,
        &solve(a.as_ref(), b, settings, &Budget::default()).unwrap(),
    );
}

fn problem(rng: &mut Rng, kind: usize, (m, r, n): (usize, usize, usize)) -> (Mat<f64>, Mat<f64>) {
    let a = dictionary(rng, kind, m, r);
    let b = data(rng, &a, n);
    (a, b)
}

/// Bounds that admit a sum of 1, and penalties, each present or not.
fn variant(rng: &mut Rng, atoms: usize, sum: Sum, method: Method) -> Settings {
    let mut settings = Settings { sum, method, ..Settings::default() };
    let mut pick = |values: &[f64]| values[rng.random_range(0..values.len())];
    (settings.l1, settings.l2) = (pick(&[0.0, 0.0, 1e-6, 0.3]), pick(&[0.0, 0.0, 1e-9, 0.5]));
    let share = 1.0 / atoms as f64;
    let lowers = [0.0, 0.0, share / 2.0, -0.5, f64::NEG_INFINITY];
    if pick(&[0.0, 1.0]) > 0.0 {
        let allowed = if settings.l1 > 0.0 { 3 } else { 5 };
        settings.lower = Bound::Each((0..atoms).map(|_| pick(&lowers[..allowed])).collect());
    }
    if pick(&[0.0, 1.0]) > 0.0 {
        settings.upper = Bound::Each(
            (0..atoms).map(|_| pick(&[share, 0.5 + share, 1.0, f64::INFINITY])).collect(),
        );
    }
    settings
}

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn small_problems_reach_the_enumerated_optimum(
        seed: u64, kind in 0..KINDS, m in 1..12_usize, r in 1..7_usize, n in 1..12_usize,
        method in 0..4_usize, sum in 0..3_usize,
    ) {
        let (a, b) = problem(&mut rng(seed), kind, (m, r, n));
        solve_and_check(&a, &b, &Settings { sum: SUMS[sum], method: METHODS[method], ..Settings::default() });
    }

    #[test]
    fn bounds_and_penalties_reach_the_enumerated_optimum(
        seed: u64, kind in 0..KINDS, m in 1..10_usize, r in 1..6_usize, n in 1..7_usize,
        method in 0..4_usize, sum in 0..3_usize,
    ) {
        let rng = &mut rng(seed);
        let (a, b) = problem(rng, kind, (m, r, n));
        solve_and_check(&a, &b, &variant(rng, r, SUMS[sum], METHODS[method]));
    }

    #[test]
    fn larger_problems_satisfy_the_optimality_conditions(
        seed: u64, kind in 0..KINDS, m in 1..70_usize, r in 7..60_usize, n in 1..20_usize,
        method in 0..4_usize, sum in 0..3_usize, plain: bool,
    ) {
        let rng = &mut rng(seed);
        let (a, b) = problem(rng, kind, (m, r, n));
        let (sum, method) = (SUMS[sum], METHODS[method]);
        solve_and_check(&a, &b, &if plain { Settings { sum, method, ..Settings::default() } } else { variant(rng, r, sum, method) });
    }

    #[test]
    fn a_planted_mixture_is_fitted_to_its_noise(
        seed: u64, kind in 0..KINDS, m in 1..70_usize, r in 1..70_usize, digits in 3..18_i32,
    ) {
        let rng = &mut rng(seed);
        let a = dictionary(rng, kind, m, r);
        let planted = Mat::from_fn(r, 5, |_, j| rng.random_range(-(j as f64)..1.0).max(0.0));
        let clean = &a * &planted;
        let b = &clean + uniform(rng, m, 5, -1.0) * (clean.norm_max() * 10_f64.powi(-digits));
        let settings = &Settings::default();
        let fit = solve(a.as_ref(), &b, settings, &Budget::default()).unwrap();
        for j in 0..5 {
            let column = Column { a: a.as_ref(), b: b.col(j), settings };
            let ours = column.residual_norm(&fit.coefficients[j * r..][..r]);
            let known = column.residual_norm(planted.col_as_slice(j));
            assert!(ours <= known + 1e-11 * b.col(j).norm_l2(), "column {j}: {ours:e} > {known:e}");
        }
    }

    #[test]
    fn any_warm_start_reaches_the_optimum(
        seed: u64, kind in 0..KINDS, m in 1..20_usize, r in 1..14_usize, method in 0..4_usize, sum in 0..3_usize,
    ) {
        let rng = &mut rng(seed);
        let (a, b) = problem(rng, kind, (m, r, 5));
        let (settings, guess) = (variant(rng, r, SUMS[sum], METHODS[method]), uniform(rng, r, 5, -1.0));
        let fit = solve(a.as_ref(), Samples::new(&b).warm_start(&guess), &settings, &Budget::default());
        check(a.as_ref(), b.as_ref(), &settings, &fit.unwrap());
    }

    #[test]
    fn single_precision_is_optimal_to_its_rounding(
        seed: u64, kind in 0..KINDS, m in 1..40_usize, r in 1..12_usize, sum in 0..3_usize,
    ) {
        let (a, b) = problem(&mut rng(seed), kind, (m, r, 9));
        let narrow = |matrix: &Mat<f64>| Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)] as f32);
        let widen = |matrix: &Mat<f32>| Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| f64::from(matrix[(i, j)]));
        let (a, b, settings) = (narrow(&a), narrow(&b), Settings { sum: SUMS[sum], ..Settings::default() });
        let fit = solve(a.as_ref(), &b, &settings, &Budget::default()).unwrap();
        check(widen(&a).as_ref(), widen(&b).as_ref(), &settings, &fit);
    }

    #[test]
    fn units_from_1e_minus_290_to_1e290_change_nothing(
        seed: u64, kind in 0..6_usize, m in 1..20_usize, r in 1..12_usize, power in -290..=290_i32, sum in 0..3_usize,
    ) {
        let rng = &mut rng(seed);
        let (a, b) = problem(rng, kind, (m, r, 9));
        let settings = Settings { sum: SUMS[sum], ..Settings::default() };
        // Without a sum constraint each column may have units of its own.
        let mut shift = || if sum == 0 { rng.random_range(-280..=280) } else { 0 };
        let units: Vec<f64> = (0..9).map(|_| 10_f64.powi((power + shift()).clamp(-290, 290))).collect();
        let (unit, scaled) = (10_f64.powi(power), Mat::from_fn(m, 9, |i, j| b[(i, j)] * units[j]));
        let mut fit = solve((&a * unit).as_ref(), &scaled, &settings, &Budget::default()).unwrap();
        for j in 0..9 {
            fit.residual_norm[j] /= units[j];
            fit.coefficients[j * r..][..r].iter_mut().for_each(|x| *x *= unit / units[j]);
        }
        check(a.as_ref(), b.as_ref(), &settings, &fit);
    }
}

#[test]
fn the_textbook_case_has_its_known_coefficients() {
    let (a, b) = support::textbook();
    let fit = solve(a.as_ref(), &b, &Settings::default(), &Budget::default()).unwrap();
    for (x, known) in fit.coefficients.iter().zip([0.579078, 0.459527, 1.565380, 1.788294]) {
        assert!((x - known).abs() < 1e-6);
    }
    assert!((fit.residual_norm[0].powi(2) - 0.403487).abs() < 1e-6);
}

#[test]
fn a_zero_atom_takes_up_the_sum_for_data_of_any_size() {
    let a = Mat::from_fn(2, 3, |i, j| f64::from(i == j));
    let b = Mat::from_fn(2, 40, |i, j| [3.0, 7.0][i] * 10_f64.powi(-7 * j as i32));
    for method in METHODS {
        solve_and_check(&a, &b, &Settings { sum: Sum::One, method, ..Settings::default() });
    }
}

#[test]
fn a_hundred_thousand_small_problems_satisfy_the_optimality_conditions() {
    let (rng, settings) = (&mut rng(8), &Settings::default());
    // 0/1, small integers, rank-deficient, repeated atoms and badly scaled, in turn.
    for kind in (2..7).cycle().take(100_000) {
        let shape = (rng.random_range(1..10), rng.random_range(1..10), 1);
        let (a, b) = problem(rng, kind, shape);
        let fit = solve(a.as_ref(), &b, settings, &Budget::default()).unwrap();
        let (column, x) = (Column { a: a.as_ref(), b: b.col(0), settings }, &fit.coefficients);
        assert_eq!(fit.summary.status, Status::Optimal, "{a:?} {b:?}");
        assert!(column.is_feasible(x, 0.0) && column.is_stationary(x, 1e-12), "{a:?} {b:?} {x:?}");
    }
}

#[test]
fn hundreds_of_atoms_satisfy_the_optimality_conditions() {
    for (kind, shape) in
        [(0, (300, 130, 40)), (1, (40, 250, 20)), (9, (90, 200, 3)), (1, (8, 2100, 2))]
    {
        let (a, b) = problem(&mut rng(7), kind, shape);
        for method in METHODS {
            solve_and_check(&a, &b, &Settings { method, ..Settings::default() });
        }
    }
}
