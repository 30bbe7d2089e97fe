//! Sparse data, large dictionaries, Gram-only input and the shade.

mod support;

use std::num::NonZeroUsize;

use nnls_core::faer::sparse::{SparseColMat, Triplet};
use nnls_core::faer::{Mat, mat};
use nnls_core::{
    Bound, Budget, Dictionary, Error, Fit, GramDictionary, Samples, Settings, Status, Sum, assess,
    solve, sparse_view,
};
use proptest::proptest;
use rand::RngExt;
use support::oracle::Column;
use support::{Rng, config, data, dictionary, rng, uniform};

type Sparse = SparseColMat<u32, f64>;

fn from_entries(
    shape: (usize, usize),
    entries: impl Iterator<Item = (usize, usize, f64)>,
) -> Sparse {
    let triplets: Vec<_> =
        entries.map(|(i, j, value)| Triplet::new(i as u32, j as u32, value)).collect();
    Sparse::try_new_from_triplets(shape.0, shape.1, &triplets).unwrap()
}

fn compress(dense: &Mat<f64>) -> Sparse {
    let (m, n) = dense.shape();
    from_entries(
        (m, n),
        (0..m * n)
            .map(|at| (at % m, at / m, dense[(at % m, at / m)]))
            .filter(|entry| entry.2 != 0.0),
    )
}

fn scattered(rng: &mut Rng, (m, r): (usize, usize), each: usize, low: f64) -> Sparse {
    from_entries(
        (m, r),
        (0..r * each).map(|at| (rng.random_range(0..m), at / each, rng.random_range(low..1.0))),
    )
}

/// A Gaussian blur, whose condition number is far beyond conjugate gradients.
fn blur(size: usize, width: f64) -> Sparse {
    let reach = (5.0 * width) as usize;
    let column = |j: usize| {
        (j.saturating_sub(reach)..size.min(j + reach + 1))
            .map(move |i| (i, j, (-((i as f64 - j as f64) / width).powi(2) / 2.0).exp()))
    };
    from_entries((size, size), (0..size).flat_map(column))
}

fn mixture(rng: &mut Rng, a: &Mat<f64>, density: f64, noise: f64) -> Mat<f64> {
    let x = Mat::from_fn(a.ncols(), 1, |_, _| {
        rng.random::<f64>() * f64::from(rng.random_bool(density))
    });
    a * x + uniform(rng, a.nrows(), 1, -1.0) * noise
}

fn variants() -> Vec<Settings> {
    let base = Settings::default;
    vec![
        base(),
        Settings { l1: 0.05, ..base() },
        Settings { l2: 0.01, lower: Bound::All(-0.1), upper: Bound::All(0.3), ..base() },
        Settings { sum: Sum::One, ..base() },
        Settings { sum: Sum::AtMostOne, upper: Bound::All(0.02), ..base() },
    ]
}

#[track_caller]
fn check(a: &Mat<f64>, b: &Mat<f64>, settings: &Settings, fit: &Fit<f64>) {
    assert_eq!(fit.summary.status, Status::Optimal, "{settings:?}");
    for (j, x) in fit.coefficients.chunks(a.ncols()).enumerate() {
        let column = Column { a: a.as_ref(), b: b.col(j), settings };
        assert!(
            column.is_feasible(x, 1e-13) && column.is_stationary(x, 1e-12),
            "column {j}, {settings:?}"
        );
        assert!((fit.residual_norm[j] - column.residual_norm(x)).abs() <= 1e-11 * column.mass(x));
    }
}

#[test]
fn large_sparse_dictionaries_are_solved_in_every_variant() {
    let rng = &mut rng(1);
    for (name, a, density, noise) in [
        ("tall", scattered(rng, (1500, 600), 12, -1.0), 0.5, 0.3),
        ("exact", scattered(rng, (1500, 600), 12, 0.0), 0.3, 0.0),
        ("wide", scattered(rng, (550, 900), 6, 0.0), 0.2, 0.3),
        ("thin, with zero atoms", scattered(rng, (600, 600), 1, -1.0), 0.5, 0.3),
        ("blur", blur(700, 4.0), 0.03, 0.02),
    ] {
        let dense = a.to_dense();
        let b = mixture(rng, &dense, density, noise);
        for settings in variants() {
            println!("{name}");
            let fit = Dictionary::from_columns(a.as_ref(), &settings)
                .unwrap()
                .solve(&b, &Budget::default())
                .unwrap();
            assert_eq!(fit.summary.method, "projected_newton");
            check(&dense, &b, &settings, &fit);
        }
    }
}

#[test]
fn large_dense_dictionaries_are_solved_whether_or_not_iteration_suits_them() {
    let rng = &mut rng(2);
    for (a, density, noise) in [
        (uniform(rng, 1700, 810, -1.0), 0.5, 3.0),
        (uniform(rng, 1700, 810, 0.0), 0.1, 1e-7),
        (blur(810, 6.0).to_dense(), 0.02, 0.01),
    ] {
        let b = mixture(rng, &a, density, noise);
        for settings in variants() {
            let on = |threads| Budget { threads: NonZeroUsize::new(threads), ..Budget::default() };
            let fit = solve(a.as_ref(), &b, &settings, &on(2)).unwrap();
            check(&a, &b, &settings, &fit);
            assert_eq!(fit, solve(a.as_ref(), &b, &settings, &on(1)).unwrap());
        }
    }
}

#[test]
fn a_limit_keeps_the_best_point_when_one_method_hands_over_to_another() {
    let a = blur(810, 6.0).to_dense();
    let b = mixture(&mut rng(4), &a, 1.0, 0.01);
    let error = |limit| {
        solve(
            a.as_ref(),
            &b,
            &Settings::default(),
            &Budget { max_iterations: Some(limit), ..Budget::default() },
        )
        .unwrap()
        .summary
        .relative_error
    };
    let errors = [1, 2, 3, 5, 20, 100].map(error);
    assert!(errors.is_sorted_by(|more, less| more >= less) && errors[5] < 0.01, "{errors:?}");
}

#[test]
fn nearly_opposite_atoms_in_a_large_dictionary_are_used() {
    let rng = &mut rng(5);
    let (mut a, hidden) =
        (scattered(rng, (900, 600), 20, -1.0).to_dense(), uniform(rng, 900, 1, -1.0));
    let b = &hidden + uniform(rng, 900, 1, -1.0);
    for gap in [1e-6, 1e-8, 1e-13] {
        (0..900).for_each(|i| a[(i, 1)] = gap * hidden[(i, 0)] - a[(i, 0)]);
        let (settings, budget) = (&Settings::default(), &Budget::default());
        let fit = Dictionary::<f64>::from_columns(compress(&a).as_ref(), settings)
            .unwrap()
            .solve(&b, budget)
            .unwrap();
        let known = solve(a.as_ref(), &b, settings, budget).unwrap().residual_norm[0];
        assert!(
            known < 0.65 * b.norm_l2() && (fit.residual_norm[0] / known - 1.0).abs() < 1e-16 / gap,
            "{gap:e}"
        );
    }
}

#[test]
fn a_million_nonzeros_are_solved_and_a_limit_leaves_a_feasible_point() {
    let rng = &mut rng(3);
    let (a, mut b) = (scattered(rng, (100_000, 20_000), 50, 0.0), uniform(rng, 100_000, 1, -0.8));
    b[(5, 0)] = f64::NAN;
    let dictionary = Dictionary::<f64>::from_columns(a.as_ref(), &Settings::default()).unwrap();
    for (max_iterations, status) in [(None, Status::Optimal), (Some(1), Status::IterationLimit)] {
        let fit = dictionary
            .solve(Samples::new(&b).omit_missing(), &Budget { max_iterations, ..Budget::default() })
            .unwrap();
        let mut residual = &a * fit.x() - &b;
        residual[(5, 0)] = 0.0;
        let gradient = a.transpose() * &residual;
        let violations =
            fit.coefficients.iter().zip(gradient.col(0).iter()).map(|(x, y)| x.min(*y).abs());
        assert_eq!((fit.summary.status, fit.summary.missing), (status, 1));
        assert_eq!(violations.fold(0.0, f64::max) < 1e-9, status == Status::Optimal);
        assert!(fit.coefficients.iter().all(|&x| x >= 0.0));
        assert!((fit.residual_norm[0] / residual.norm_l2() - 1.0).abs() < 1e-12);
        let cosine = assess::cosines(a.as_ref(), &b, fit.x(), &Budget::default()).unwrap()[0];
        assert!(
            status != Status::Optimal
                || (cosine.hypot(fit.summary.relative_error) - 1.0).abs() < 1e-10
        );
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn sparse_storage_gives_the_dense_answer(seed: u64, kind in 0..6_usize, m in 1..40_usize, r in 1..45_usize, n in 1..40_usize, power in -1..2_i32) {
        let rng = &mut rng(seed);
        let a = dictionary(rng, kind, m, r);
        let b = Mat::from_fn(m, n, |_, _| rng.random_range(-3.0..1.0_f64).max(0.0));
        let (settings, unit) = (Settings::default(), 2_f64.powi(900 * power));
        let dictionary = Dictionary::from_columns(compress(&(&a * unit)).as_ref(), &settings).unwrap();
        let mut fit = dictionary.solve(compress(&(&b * unit)).as_ref(), &Budget::default()).unwrap();
        fit.residual_norm.iter_mut().for_each(|norm| *norm /= unit);
        check(&a, &b, &settings, &fit);
    }

    #[test]
    fn the_gram_matrix_alone_gives_the_same_fit(seed: u64, kind in 0..5_usize, m in 1..30_usize, r in 1..20_usize, variant in 0..4_usize) {
        let rng = &mut rng(seed);
        let a = dictionary(rng, kind, m, r);
        let (b, settings) = (data(rng, &a, 7), &variants()[variant]);
        let norms = Vec::from_iter(b.col_iter().map(|b| b.norm_l2()));
        let dictionary = GramDictionary::<f64>::new(a.transpose() * &a, settings).unwrap();
        let fit = dictionary.solve(a.transpose() * &b, Some(&norms), &Budget::default()).unwrap();
        for (j, x) in fit.coefficients.chunks(r).enumerate() {
            let column = Column { a: a.as_ref(), b: b.col(j), settings };
            assert!(column.is_feasible(x, 1e-13) && column.is_stationary(x, 1e-7), "column {j}");
            assert!((fit.residual_norm[j] - column.residual_norm(x)).abs() <= 1e-4 * column.mass(x));
        }
    }

    #[test]
    fn a_shade_is_a_zero_atom_in_a_sum_of_one(seed: u64, kind in 0..6_usize, m in 1..20_usize, r in 1..12_usize) {
        let rng = &mut rng(seed);
        let a = dictionary(rng, kind, m, r);
        let b = data(rng, &a, 9) * 0.5;
        let fit = solve(a.as_ref(), &b, &Settings { sum: Sum::OneWithShade, ..Settings::default() }, &Budget::default()).unwrap();
        let shaded = Mat::from_fn(m, r + 1, |i, j| if j < r { a[(i, j)] } else { 0.0 });
        check(&shaded, &b, &Settings { sum: Sum::One, ..Settings::default() }, &fit);
        assert_eq!(fit.summary.nonzeros, assess::nonzeros(fit.x()).iter().sum::<usize>());
    }
}

#[test]
fn what_is_no_gram_matrix_is_refused() {
    let new = |gram: Mat<f64>| GramDictionary::<f64>::new(gram, &Settings::default());
    for (gram, message) in [
        (mat![[1.0, 0.5], [0.0, 1.0]], "(0, 1) and (1, 0) differ"),
        (mat![[1.0, 2.0], [2.0, 1.0]], "not positive semidefinite"),
        (mat![[1.0, 0.0], [0.0, -1.0]], "not positive semidefinite at atom 1"),
        (mat![[0.0, 1.0], [1.0, 0.0]], "not positive semidefinite"),
        (mat![[1.0, 0.0]], "is 1 x 2"),
        (mat![[f64::NAN]], "Gram matrix has NaN"),
    ] {
        let error = new(gram).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let (twins, budget) = (new(Mat::ones(2, 2)).unwrap(), &Budget::default());
    assert_eq!(
        twins.solve(mat![[1.0, 1.0], [1.0, 2.0]], None, budget),
        Err(Error::Inconsistent { col: 1 })
    );
    assert_eq!(
        twins.solve(mat![[1.0], [1.0]], Some(&[0.9]), budget),
        Err(Error::Inconsistent { col: 0 })
    );
    assert_eq!(
        new(Mat::zeros(2, 2))
            .unwrap()
            .solve(Mat::<f64>::zeros(2, 1), None, budget)
            .unwrap()
            .coefficients,
        [0.0; 2]
    );
}

#[test]
fn malformed_sparse_arrays_are_refused() {
    let values = [1.0, 2.0];
    assert!(sparse_view((2, 2), &[0_u32, 1, 2], &[1, 0], &values).is_ok());
    for (starts, rows) in [
        (&[0_u32, 1][..], [0, 1]),
        (&[0, 2, 2], [1, 1]),
        (&[0, 1, 2], [0, 2]),
        (&[0, 3, 2], [0, 1]),
        (&[0, 1, 3], [0, 1]),
    ] {
        assert!(matches!(
            sparse_view((2, 2), starts, &rows, &values),
            Err(Error::SparseStructure { .. })
        ));
    }
}
