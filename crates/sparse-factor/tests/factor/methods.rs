//! The factorizations.

use nnls_core::Status;
use rand::seq::SliceRandom;
use sparse_factor::{
    Approximation, Error, Fit, Method, Order, Permutation, Plan, Settings, butterfly, compress,
    hierarchical, palm,
};

use super::*;

fn settings<T>(change: impl FnOnce(&mut Settings<T>)) -> Settings<T> {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

/// The product, once its reported error is confirmed.
#[track_caller]
fn product<T: Scalar>(found: &Approximation<T>, matrix: &Mat<T>) -> Mat<T> {
    let dense = found
        .operator
        .factors()
        .iter()
        .map(|factor| factor.to_dense())
        .reduce(|a, b| a * b)
        .unwrap();
    assert!((relative(&dense, matrix) - found.relative_error).abs() < 1e-12);
    dense
}

#[track_caller]
fn check_fast_transform<T: Scalar>(found: Result<Approximation<T>, Error>, matrix: &Mat<T>) {
    let (found, size) = (found.unwrap(), matrix.nrows());
    assert!(
        relative(&found.operator.to_dense(&Budget::default()).unwrap(), matrix) < 1e-10,
        "at {size}"
    );
    assert_eq!(
        (found.operator.nonzeros(), found.status),
        (2 * size * size.ilog2() as usize, Status::Converged)
    );
}

fn shuffled(size: usize, seed: u64) -> Vec<usize> {
    let mut order = Vec::from_iter(0..size);
    order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
    order
}

/// A kernel between points on a line, which has no exact sparse factors.
fn smooth(rows: usize, columns: usize) -> Mat<f64> {
    let points = gaussian::<f64>(rows, 1, 0);
    Mat::from_fn(rows, columns, |i, j| {
        (0.05 + (points[(i, 0)] - 4.0 * j as f64 / columns as f64 + 2.0).powi(2)).recip()
    })
}

#[test]
fn hadamard_matrices_become_fast_transforms() {
    for size in (3..=8).map(|levels| 1 << levels) {
        let (matrix, budget, plan) =
            (hadamard(size), Budget::default(), Plan::square((size, size)).unwrap());
        check_fast_transform(
            hierarchical(matrix.as_ref(), &plan, &Settings::default(), &budget),
            &matrix,
        );
        let regular = vec![Set::Regular(2).into(); plan.factors.len()];
        check_fast_transform(
            palm(matrix.as_ref(), &regular, &settings(|it| it.sweeps = Some(30)), &budget),
            &matrix,
        );
    }
}

#[test]
fn butterflies_are_found_in_any_order_and_under_noise() {
    fn check<T: Scalar>(plain: Mat<T>, named: Permutation<'_>) {
        let (size, budget) = (plain.nrows(), Budget::default());
        check_fast_transform(butterfly(plain.as_ref(), named, &budget), &plain);
        let (rows, columns) = (shuffled(size, 1), shuffled(size, 2));
        let matrix = Mat::from_fn(size, size, |i, j| plain[(rows[i], columns[j])]);
        check_fast_transform(butterfly(matrix.as_ref(), Permutation::Auto, &budget), &matrix);
        if size >= 256 {
            let noise = gaussian::<T>(size, size, 3);
            let noisy = &matrix + &noise * (0.01 * size as f64 / noise.norm_l2());
            let found = butterfly(noisy.as_ref(), Permutation::Auto, &budget).unwrap();
            assert!(
                found.relative_error < 0.0105
                    && relative(&found.operator.to_dense(&budget).unwrap(), &matrix) < 0.003
            );
        }
    }
    for size in [2, 4, 8, 32, 256, 1024] {
        check(hadamard(size), Permutation::None);
        check(fourier(size), Permutation::BitReversal);
    }
}

#[test]
fn a_random_butterfly_is_recovered_from_its_given_order_in_either_layout() {
    let factor =
        |level: u64| {
            let draws = gaussian::<c64>(32, 32, level);
            Mat::from_fn(32, 32, |i, j| {
                if (i ^ j) & !(16 >> level) == 0 { draws[(i, j)] } else { c64::ZERO }
            })
        };
    let (plain, rows, columns) =
        ((0..5).map(factor).reduce(|a, b| a * b).unwrap(), shuffled(32, 4), shuffled(32, 5));
    let mut matrix = Mat::zeros(32, 32);
    (0..32 * 32)
        .for_each(|at| matrix[(rows[at / 32], columns[at % 32])] = plain[(at / 32, at % 32)]);
    let (turned, budget) = (matrix.transpose().to_owned(), Budget::default());
    for view in [matrix.as_ref(), turned.transpose()] {
        check_fast_transform(
            butterfly(view, Permutation::Given { rows: &rows, columns: &columns }, &budget),
            &matrix,
        );
    }
    assert!(
        butterfly(matrix.as_ref(), Permutation::Given { rows: &rows, columns: &[0; 32] }, &budget)
            .is_err()
    );
}

#[test]
fn a_sweep_is_the_textbook_one_and_the_error_never_rises() {
    let chain = || vec![Set::Rows(5), Set::Regular(3), Set::Total(100)];
    // In the last two, a sparse factor meets the dense Gram matrix of the other.
    // They are long enough to use every inner index, so that no second run starts.
    for (rows, columns, sets) in [
        (40, 12, chain()),
        (12, 40, chain()),
        (500, 96, vec![Set::Rows(2), Set::Free]),
        (96, 500, vec![Set::Free, Set::Columns(2)]),
    ] {
        let (matrix, budget) = (gaussian::<c64>(rows, columns, 6), Budget::default());
        let sets = Vec::from_iter(sets.into_iter().map(Constraint::from));
        let (inner, last) = (rows.min(columns), sets.len() - 1);
        let mut factors = vec![Mat::<c64>::identity(inner, inner); sets.len()];
        (factors[0], factors[last]) = (Mat::zeros(rows, inner), Mat::identity(inner, columns));
        let (mut weight, norm) = (1.0, |it: &Mat<c64>| it.singular_values().unwrap()[0]);
        for at in (0..=last).chain(0..=last) {
            let left = factors[..at].iter().fold(Mat::identity(rows, rows), |all, it| all * it);
            let right =
                factors[at + 1..].iter().rfold(Mat::identity(columns, columns), |all, it| it * all);
            let slope = left.adjoint()
                * (&left * &factors[at] * &right * weight - &matrix)
                * right.adjoint();
            factors[at] = project(
                sets[at].clone(),
                &(&factors[at] - slope / (1.001 * weight * (norm(&left) * norm(&right)).powi(2))),
            );
            let whole = left * &factors[at] * right;
            let along: f64 =
                (0..columns).map(|j| (whole.col(j).adjoint() * matrix.col(j)).re).sum();
            weight = if at == last { along / whole.squared_norm_l2() } else { weight };
        }
        let found = palm(
            matrix.as_ref(),
            &sets,
            &settings(|it| (it.sweeps, it.order) = (Some(2), Some(Order::FromLeft))),
            &budget,
        )
        .unwrap();
        assert!(
            relative(
                &product(&found, &matrix),
                &(factors.into_iter().reduce(|a, b| a * b).unwrap() * weight)
            ) < 1e-3
        );
        for order in [Order::FromLeft, Order::FromRight] {
            let found = palm(
                matrix.as_ref(),
                &sets,
                &settings(|it| (it.sweeps, it.order) = (Some(60), Some(order))),
                &budget,
            )
            .unwrap();
            assert!(found.history.windows(2).all(|it| it[1] <= it[0] + 1e-9));
        }
    }
}

#[test]
fn restarts_keep_the_constraints_and_end_near_plain_sweeps() {
    let (matrix, sets) = (smooth(200, 30), [Set::Rows(6), Set::Columns(12)].map(Constraint::from));
    let error = |method| {
        let found =
            palm(matrix.as_ref(), &sets, &settings(|it| it.method = method), &Budget::default())
                .unwrap();
        product(&found, &matrix);
        for (factor, set) in found.operator.factors().iter().zip(&sets) {
            assert_eq!(project(set.clone(), &factor.to_dense()), factor.to_dense());
        }
        found.relative_error
    };
    let [gradient, exact, plain] =
        Fit::NAMED.map(|(_, fit)| error(Method::Bhtp { fit, interval: None }));
    assert!(
        gradient.max(plain).max(exact) < 2.0 * error(Method::Palm),
        "{gradient} {exact} {plain}"
    );
}

#[test]
fn units_and_threads_change_nothing() {
    let (matrix, sets) =
        (smooth(700, 90), [Set::Rows(30), Set::UnitColumns, Set::Rows(5)].map(Constraint::from));
    let run = |scale: f64, threads: usize| {
        let budget = Budget { threads: threads.try_into().ok(), ..Budget::default() };
        palm((&matrix * scale).as_ref(), &sets, &settings(|it| it.sweeps = Some(10)), &budget)
            .unwrap()
    };
    let usual = run(1.0, 2);
    assert_eq!(run(1.0, 1).history, usual.history);
    assert!(
        [1e-250, 3.0, 1e250]
            .into_iter()
            .all(|scale| (run(scale, 2).relative_error - usual.relative_error).abs() < 1e-6)
    );
}

#[test]
fn a_wanted_gain_is_met_and_beats_the_svd_for_tall_and_wide_matrices() {
    let tall = smooth(300, 60);
    let values = tall.singular_values().unwrap();
    for matrix in [tall.transpose().to_owned(), tall] {
        let found =
            compress(matrix.as_ref(), 6.0, &Settings::default(), &Budget::default()).unwrap();
        let svd = values[8..].iter().map(|it| it * it).sum::<f64>().sqrt() / matrix.norm_l2();
        assert!(found.svd.is_some_and(|(rank, error)| rank == 8 && (error - svd).abs() < 1e-9));
        assert!(
            found.approximation.operator.gain() >= 6.0
                && relative(&product(&found.approximation, &matrix), &matrix) < 0.5 * svd
        );
        let plan = Plan::tall(matrix.shape(), [Some(3), Some(8), None]);
        let found =
            hierarchical(matrix.as_ref(), &plan, &Settings::default(), &Budget::default()).unwrap();
        assert!(relative(&product(&found, &matrix), &matrix) < svd && found.history.len() == 2);
    }
    let found = compress(fourier(64).as_ref(), 5.0, &Settings::default(), &Budget::default());
    check_fast_transform(found.map(|it| it.approximation), &fourier(64));
}

#[test]
fn zeros_expired_limits_and_bad_entries_have_defined_outcomes() {
    let (zeros, mut matrix, budget) = (Mat::<f64>::zeros(8, 8), smooth(16, 16), Budget::default());
    let (plan, usual) =
        (Plan::new(vec![Set::Rows(2).into(); 3], Order::FromRight), Settings::default());
    let expired = Budget { time_limit: Some(std::time::Duration::ZERO), ..budget };
    let all = |matrix: &Mat<f64>, budget| {
        [
            palm(matrix.as_ref(), &plan.factors, &usual, budget),
            hierarchical(matrix.as_ref(), &plan, &usual, budget),
            butterfly(matrix.as_ref(), Permutation::Auto, budget),
            compress(matrix.as_ref(), 2.0, &usual, budget).map(|it| it.approximation),
        ]
    };
    assert!(all(&zeros, &budget).into_iter().all(|it| it.unwrap().relative_error == 0.0));
    for found in all(&matrix, &expired).map(Result::unwrap) {
        assert!(found.status == Status::TimeLimit && found.operator.nonzeros() <= 128);
        product(&found, &matrix);
    }
    matrix[(3, 5)] = f64::NAN;
    assert!(
        all(&matrix, &budget)
            .into_iter()
            .all(|it| it.unwrap_err().to_string().contains("row 3, column 5"))
    );
}
