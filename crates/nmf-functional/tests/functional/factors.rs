//! Whole factorizations, and their measures.

use nmf_functional::{
    Basis, Error, Functional, Method, Points, Projection, Settings, factorize, recovery,
};
use nnls_core::{AsSamples, Budget, Samples, Status};

use super::*;

fn settings(basis: Basis, change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    settings.basis = basis;
    change(&mut settings);
    settings
}

#[track_caller]
fn run(data: impl AsSamples, points: &[f64], settings: &Settings) -> Functional<f64> {
    factorize(data, Points::At(points), 3, settings, &Budget::default()).unwrap()
}

fn product(found: &Functional<f64>) -> Mat<f64> {
    &found.factors.w * found.factors.fit.x()
}

fn relative(found: &Mat<f64>, truth: &Mat<f64>) -> f64 {
    (found - truth).norm_l2() / truth.norm_l2()
}

/// Uneven points from 400 to 900, and mixtures of three peaks there: clean, and with noise.
fn peaks(rows: usize, columns: usize) -> (Vec<f64>, Mat<f64>, Mat<f64>) {
    let points = Vec::from_iter(
        (0..rows).map(|row| 400.0 + 500.0 * (row as f64 / (rows - 1) as f64).powf(1.2)),
    );
    let w = Mat::from_fn(rows, 3, |row, k| {
        (-((points[row] - 520.0 - 130.0 * k as f64) / 70.0).powi(2)).exp()
    });
    let draws = gaussian(3, columns, 0);
    let clean = w * Mat::from_fn(3, columns, |k, j| draws[(k, j)].max(0.0));
    (points, clean.clone(), clean + gaussian(rows, columns, 1) * 0.03)
}

#[test]
fn every_method_descends_to_nonnegative_functions_near_the_clean_data() {
    let (points, clean, data) = peaks(120, 40);
    let everywhere = Vec::from_iter((0..=2000).map(|at| 400.0 + 0.25 * f64::from(at)));
    let methods =
        Projection::NAMED.map(|named| Method::Hals(named.1)).into_iter().chain([Method::Ls]);
    for (method, basis) in methods.flat_map(|it| {
        [
            (it, Basis::Polynomial(Some(14))),
            (it, Basis::Polynomial(Some(15))),
            (it, Basis::Spline(Some(12))),
        ]
    }) {
        let settings = settings(basis, |it| (it.method, it.extrapolate) = (method, false));
        if settings.check().is_err() {
            continue;
        }
        let budget = Budget { max_iterations: Some(100), ..Budget::default() };
        let found = factorize::<f64>(&data, Points::At(&points), 3, &settings, &budget).unwrap();
        let (history, curves) = (&found.factors.history, &found.curves);
        assert!(history.windows(2).all(|it| it[1].error <= it[0].error + 1e-8), "{settings:?}");
        let error = found.factors.fit.summary.relative_error;
        assert!((error - relative(&product(&found), &data)).abs() < 1e-10);
        assert!(found.floor <= error && error <= history[history.len() - 1].error + 1e-8);
        let limit = if method == Method::Hals(Projection::LpMax) { 0.2 } else { 0.045 };
        assert!(
            relative(&product(&found), &clean) < limit,
            "{} {settings:?}",
            relative(&product(&found), &clean)
        );

        let (values, knots) = (curves.evaluate(&everywhere).unwrap(), curves.knots());
        for (k, coefficients) in curves.coefficients().to_owned().col_iter().enumerate() {
            let b = Vec::from_iter(coefficients.iter().copied());
            for (at, &t) in everywhere.iter().enumerate() {
                let value = knots
                    .as_ref()
                    .map_or_else(|| chebyshev(&b, (t - 650.0) / 250.0), |it| spline(it, &b, t));
                assert!(value >= -1e-15 && (value - values[(at, k)]).abs() < 1e-13, "{settings:?}");
            }
        }
    }
}

#[test]
fn a_chosen_basis_removes_noise_that_plain_nmf_keeps() {
    let (points, clean, data) = peaks(400, 30);
    let plain =
        nmf_alternating::factorize::<f64>(&data, 3, &Default::default(), &Budget::default())
            .unwrap();
    for basis in [Basis::Auto, Basis::Polynomial(None)] {
        let found = run(&data, &points, &settings(basis, |_| ()));
        assert!(
            relative(&product(&found), &clean)
                < 0.5 * relative(&(&plain.w * plain.fit.x()), &clean)
        );
        assert!((8..30).contains(&found.curves.basis().size().unwrap()) && found.tried.len() > 10);
    }
}

#[test]
fn order_units_threads_and_repeats_change_nothing() {
    let ((points, _, data), settings) =
        (peaks(90, 700), settings(Basis::Spline(Some(10)), |it| it.tolerance = 1e-9));
    let found = run(&data, &points, &settings);
    let alone = Budget { threads: Some(1.try_into().unwrap()), ..Budget::default() };
    assert_eq!(
        factorize::<f64>(&data, Points::At(&points), 3, &settings, &alone).unwrap().factors.w,
        found.factors.w
    );
    for (scale, copies) in [(1e-200, 1), (1e200, 2)] {
        let source = |row: usize| row * 7 % 90;
        let moved = Vec::from_iter((0..90 * copies).map(|row| (points[source(row)] - 1e3) * scale));
        let other = product(&run(
            Mat::from_fn(moved.len(), 700, |i, j| data[(source(i), j)] * scale),
            &moved,
            &settings,
        ));
        let expected = product(&found);
        assert!(
            relative(
                &(other / scale),
                &Mat::from_fn(moved.len(), 700, |i, j| expected[(source(i), j)])
            ) < 1e-5
        );
    }
}

#[test]
fn a_weight_of_two_is_a_repeated_row() {
    let ((points, _, data), settings) =
        (peaks(60, 30), settings(Basis::Polynomial(Some(8)), |it| it.tolerance = 1e-10));
    let weights = Mat::from_fn(60, 1, |row, _| if row < 20 { 2.0 } else { 1.0 });
    let weighted = run(Samples::new(&data).weights(&weights), &points, &settings);
    let longer = Vec::from_iter((0..80).map(|row| points[row % 60]));
    let repeated = run(Mat::from_fn(80, 30, |i, j| data[(i % 60, j)]), &longer, &settings);
    assert!(relative(&product(&weighted), &product(&repeated).subrows(0, 60).to_owned()) < 1e-4);
}

#[test]
fn missing_rows_and_holes_are_predicted() {
    let (points, clean, mut data) = peaks(150, 60);
    let chance = gaussian(150, 60, 2);
    for (i, j) in (0..150).flat_map(|i| (0..60).map(move |j| (i, j))) {
        // The second sample lacks a whole peak, which no interpolation would guess.
        if i == 0
            || (70..74).contains(&i)
            || j == 0
            || j == 1 && (25..60).contains(&i)
            || chance[(i, j)] > 0.8
        {
            data[(i, j)] = f64::NAN;
        }
    }
    let found = run(Samples::new(&data).omit_missing(), &points, &Settings::default());
    let fit = product(&found);
    assert!(fit.row(0).iter().chain(fit.col(0).iter()).all(|value| value.is_nan()));
    assert!(relative(&fit.get(1.., 1..).to_owned(), &clean.get(1.., 1..).to_owned()) < 0.025);
    let last = found.factors.history[found.factors.history.len() - 1].error;
    assert!((last / found.factors.fit.summary.relative_error - 1.0).abs() < 1e-3);
    assert_eq!((found.curves.domain().0, found.factors.status), (points[1], Status::Converged));
}

#[test]
fn signals_that_are_functions_fit_as_their_samples_do_under_quadrature() {
    let mut coefficients = gaussian(9, 25, 3) * 0.2;
    coefficients.row_mut(0).fill(0.5);
    let settings = settings(Basis::Polynomial(Some(5)), |it| it.tolerance = 1e-10);
    let found =
        factorize::<f64>(&coefficients, Points::Chebyshev, 1, &settings, &Budget::default())
            .unwrap();
    let (points, weights): (Vec<_>, Vec<_>) = quadrature().unzip();
    let sampled = |of: &Mat<f64>| {
        Mat::from_fn(points.len(), 25, |i, j| chebyshev(of.col_as_slice(j), points[i]))
    };
    let (data, weights) =
        (sampled(&coefficients), Mat::from_fn(points.len(), 1, |row, _| weights[row]));
    let samples = Samples::new(&data).weights(&weights);
    let other =
        factorize::<f64>(samples, Points::At(&points), 1, &settings, &Budget::default()).unwrap();
    assert!(relative(&sampled(&product(&found)), &product(&other)) < 1e-4);
    assert!((found.floor - other.floor).abs() < 1e-5);
}

#[test]
fn what_the_points_cannot_support_is_refused() {
    let (points, _, data) = peaks(50, 5);
    let fails = |points: &[f64], basis| {
        factorize::<f64>(&data, Points::At(points), 2, &settings(basis, |_| ()), &Budget::default())
            .unwrap_err()
    };
    assert!(matches!(fails(&points, Basis::Polynomial(Some(45))), Error::Undetermined { .. }));
    let repeated = Vec::from_iter((0..50).map(|row| f64::from(row % 5)));
    assert!(matches!(
        fails(&repeated, Basis::Spline(Some(4))),
        Error::TooFewPoints { needed: 6, found: 5, .. }
    ));
    assert_eq!(fails(&points[1..], Basis::Auto), Error::PointCount { found: 49, rows: 50 });
    let curves = run(&data, &points, &Settings::default()).curves;
    assert!(matches!(curves.evaluate(&[500.0, 901.0]), Err(Error::OutOfDomain { index: 1, .. })));
    assert!(curves.evaluate(&[f64::NAN]).is_err());
}

#[test]
fn tiny_zero_and_negative_data_and_expired_limits_give_finite_factors() {
    let expired = Budget { time_limit: Some(std::time::Duration::ZERO), ..Budget::default() };
    for (rows, columns, level) in
        [(1, 1, 1.0), (2, 7, 1.0), (5, 1, 1.0), (30, 4, 0.0), (30, 4, -1.0)]
    {
        for (method, budget) in [Method::Ls, Method::Hals(Projection::Exact)]
            .into_iter()
            .flat_map(|it| [(it, Budget::default()), (it, expired)])
        {
            let (data, settings) = (
                Mat::<f64>::full(rows, columns, level),
                settings(Basis::Auto, |it| it.method = method),
            );
            let found = factorize::<f64>(&data, Points::Even, 2, &settings, &budget).unwrap();
            let error =
                (product(&found) - Mat::<f64>::full(rows, columns, level.max(0.0))).norm_max();
            assert!(
                error < if found.factors.status.is_early() { 1.01 } else { 1e-6 },
                "{rows} x {columns} {method:?}"
            );
        }
    }
}

#[test]
fn a_mix_of_the_truth_scores_perfectly_unless_the_measure_is_strict() {
    let (w, h) = (gaussian(30, 2, 4), gaussian(2, 20, 5));
    let (mix, inverse) = (faer::mat![[0.5, 2.0], [1.0, 0.0]], faer::mat![[0.0, 1.0], [0.5, -0.25]]);
    let (found, codes) = (&w * inverse, mix * &h * 1.1);
    let measured =
        recovery([found.as_ref(), w.as_ref()], Some([codes.as_ref(), h.as_ref()])).unwrap();
    assert!(
        (measured.residual.unwrap() - 0.1).abs() < 1e-12
            && (measured.mixed.h.unwrap() - 20.0).abs() < 1e-9
    );
    assert!(measured.mixed.w == 200.0 && (100.0..110.0).contains(&measured.strict.w));
}

#[test]
fn a_faint_component_is_found_from_any_seed() {
    let peak = |row: usize, k: usize| {
        (-((row as f64 / 299.0 - 0.2 - 0.3 * k as f64) / 0.05).powi(2)).exp()
    };
    let points = Vec::from_iter((0..300).map(f64::from));
    for seed in 0..8 {
        let h = gaussian(3, 100, seed).map(|value| value.abs());
        let clean = Mat::from_fn(300, 3, |row, k| peak(row, k) * [1.0, 1.0, 0.03][k]) * h;
        let found = run(
            &clean + gaussian(300, 100, 9) * 1e-3,
            &points,
            &settings(Basis::Auto, |it| it.seed = seed),
        );
        assert!(relative(&product(&found), &clean) < 2e-3);
    }
}

#[test]
fn empty_signals_change_neither_the_basis_nor_the_errors() {
    let (points, _, data) = peaks(200, 10);
    let padded =
        Mat::from_fn(200, 100, |i, j| if j < 10 { data[(i, j)] } else { [0.0, f64::NAN][j % 2] });
    let [plain, padded] = [&data, &padded]
        .map(|it| run(Samples::new(it).omit_missing(), &points, &Settings::default()));
    assert_eq!(plain.curves.knots(), padded.curves.knots());
    assert!((plain.floor - padded.floor).abs() < 1e-12);
}

#[test]
fn many_narrow_lines_get_the_knots_that_they_need() {
    let (centres, points) = (gaussian(20, 3, 10), Vec::from_iter((0..2000).map(f64::from)));
    let line = |row: usize, centre: &f64| {
        (1.0 + ((row as f64 - 1000.0 - 450.0 * centre) / 2.0).powi(2)).recip()
    };
    let w = Mat::from_fn(2000, 3, |row, k| {
        centres.col(k).iter().map(|centre| line(row, centre)).sum::<f64>()
    });
    let clean = w * gaussian(3, 40, 11).map(|value| value.max(0.0));
    let found = run(&clean + gaussian(2000, 40, 12) * 0.01, &points, &Settings::default());
    assert!(relative(&product(&found), &clean) < 0.012);
}
