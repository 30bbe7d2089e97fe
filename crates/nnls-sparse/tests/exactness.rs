//! Every exact method finds what exhaustive search finds.

mod checks;

use checks::support::{self, KINDS, config, rng, uniform};
use checks::{Case, EXACT};
use nnls_core::faer::Mat;
use nnls_core::{Budget, Samples, Status, Sum};
use nnls_sparse::Sparsity::{self, PerColumn};
use nnls_sparse::{Method, pareto_front, solve};
use proptest::proptest;

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn every_kind_reaches_the_enumerated_optimum(
        seed: u64, kind in 0..KINDS, m in 1..14_usize, r in 1..9_usize, k in 0..9_usize, n in 1..6_usize, method in 0..4_usize,
    ) {
        let case = Case::draw(seed, kind, (m, r, n), EXACT[method]);
        let fit = case.solve(PerColumn { k });
        assert_eq!(fit.summary.status, Status::Optimal);
        case.check(&fit, k);
    }

    #[test]
    fn sums_groups_and_free_atoms_reach_the_enumerated_optimum(
        seed: u64, kind in 0..KINDS, m in 1..14_usize, r in 1..8_usize, k in 0..6_usize, method in 0..4_usize,
    ) {
        let case = Case::draw(seed, kind, (m, r, 3), EXACT[method]).with_rules(seed);
        let k = k.max(case.lowest_level());
        let fit = case.solve(PerColumn { k });
        assert_eq!(fit.summary.status, Status::Optimal);
        case.check(&fit, k);
    }

    #[test]
    fn many_atoms_that_do_not_count_reach_the_enumerated_optimum(seed: u64, kind in 0..KINDS, m in 3..14_usize) {
        let mut case = Case::draw(seed, kind, (m, 9, 1), Method::Arborescent).with_rules(seed);
        case.settings.always = vec![0, 2, 3, 5, 8];
        let front = pareto_front(case.a.as_ref(), &case.b, &case.with(PerColumn { k: 2 }), &Budget::default()).unwrap();
        assert_eq!(front.summary.status, Status::Optimal);
        case.check(&front.solution(seed as usize % 3).unwrap(), seed as usize % 3);
        case.check(&case.solve(PerColumn { k: 2 }), 2);
    }

    #[test]
    fn fronts_are_optimal_at_every_level(seed: u64, kind in 0..KINDS, m in 1..12_usize, r in 1..8_usize, method in 0..4_usize) {
        let case = Case::draw(seed, kind, (m, r, 2), EXACT[method]).with_rules(seed);
        let front = pareto_front(case.a.as_ref(), &case.b, &case.with(PerColumn { k: r }), &Budget::default()).unwrap();
        assert_eq!(front.summary.status, Status::Optimal);
        assert_eq!(front.solution(0).is_none(), case.lowest_level() == 1);
        (case.lowest_level()..=r).for_each(|k| case.check(&front.solution(k).unwrap(), k));
    }

    #[test]
    fn a_budget_for_the_matrix_is_shared_out_optimally(
        seed: u64, kind in 0..KINDS, m in 1..12_usize, r in 1..7_usize, n in 1..6_usize, spare in 0..14_usize, method in 0..4_usize,
    ) {
        let case = Case::draw(seed, kind, (m, r, n), EXACT[method]).with_rules(seed);
        let nonzeros = n * case.lowest_level() + spare;
        let (fit, mut least) = (case.solve(Sparsity::Total { nonzeros }), vec![0.0; nonzeros + 1]);
        for j in 0..n {
            let costs = Vec::from_iter((0..=r).map(|k| case.optimum(j, k)).map(|(best, tolerance)| (best + 2.0 * tolerance).powi(2)));
            let best = |budget: usize| (0..=r.min(budget)).map(|k| least[budget - k] + costs[k]).fold(f64::INFINITY, f64::min);
            least = (0..=nonzeros).map(best).collect();
        }
        assert_eq!(fit.summary.status, Status::Optimal);
        assert!((0..n).map(|j| case.check_honest(&fit, j)).sum::<usize>() <= nonzeros);
        let total: f64 = fit.residual_norm.iter().map(|norm| norm * norm).sum();
        assert!(total <= least[nonzeros], "{total:e} > {:e}, {:?}", least[nonzeros], case.settings);
    }

    #[test]
    fn the_search_agrees_with_the_walk_on_larger_dictionaries(
        seed: u64, kind in 0..KINDS, m in 3..40_usize, r in 9..22_usize, k in 1..6_usize, has_rules: bool,
    ) {
        let mut case = Case::draw(seed, kind, (m, r, 4), Method::Walk);
        if has_rules {
            case = case.with_rules(seed);
            case.settings.always.truncate(1);
        }
        let walked = case.solve(PerColumn { k });
        case.settings.method = Method::Arborescent;
        let searched = case.solve(PerColumn { k });
        for j in 0..4 {
            assert!(case.check_honest(&searched, j) <= k);
            let mass: f64 = (0..r).map(|atom| walked.x()[(atom, j)] * case.a.col(atom).norm_l2()).sum();
            let (ours, known) = (searched.residual_norm[j], walked.residual_norm[j]);
            assert!(ours <= known + 1e-9 * known.max(case.b.col(j).norm_l2()) + 1e-13 * (mass + f64::from(case.settings.sum == Sum::One && known == 0.0)), "column {j}: {ours:e} > {known:e}, {:?}", case.settings);
        }
    }

    #[test]
    fn units_gaps_and_weights_equal_a_solve_on_what_is_left(seed: u64, kind in 0..6_usize, power in -280..=280_i32, k in 1..4_usize, method in 0..4_usize) {
        let (mut case, unit) = (Case::draw(seed, kind, (8, 5, 3), EXACT[method]).with_rules(seed), 10_f64.powi(power));
        let (mut b, weights) = (&case.b * unit, Mat::from_fn(8, 1, |i, _| (1 + i) as f64));
        b.row_mut(7).fill(f64::NAN);
        let samples = Samples::new(&b).omit_missing().weights(&weights);
        let mut fit = solve((&case.a * unit).as_ref(), samples, &case.with(PerColumn { k }), &Budget::default()).unwrap();
        fit.residual_norm.iter_mut().chain(&mut fit.lower_bound).for_each(|norm| *norm /= unit);
        let weighted = |matrix: &Mat<f64>| Mat::from_fn(7, matrix.ncols(), |i, j| matrix[(i, j)] * weights[(i, 0)].sqrt());
        (case.a, case.b) = (weighted(&case.a), weighted(&case.b));
        case.check(&fit, k);
    }
}

#[test]
fn the_textbook_case_has_its_known_front_and_node_counts() {
    let (a, b) = support::textbook();
    let mut case = Case::new(a, b, Method::Exact);
    for method in EXACT {
        case.settings.method = method;
        for (k, known) in [171.0, 18.9, 3.164384, 1.110236, 0.403487].into_iter().enumerate() {
            assert!(
                (case.solve(PerColumn { k }).residual_norm[0].powi(2) - known).abs() < 1e-6,
                "k = {k}"
            );
        }
        let two = case.solve(PerColumn { k: 2 }).coefficients;
        assert!(
            two.iter()
                .zip([0.0, 1.068493, 0.0, 2.698630])
                .all(|(x, known)| (x - known).abs() < 1e-6)
        );
    }
    assert_eq!([1, 2, 3].map(|k| case.solve(PerColumn { k }).nodes[0]), [15, 10, 5]);
}

#[test]
fn planted_supports_are_recovered_exactly_among_many_atoms_and_columns() {
    // The second plan is too long to keep, and is made in pieces.
    for (atoms, n, method) in
        [(9, 3001, Method::Walk), (40, 70, Method::Walk), (300, 30, Method::Exact)]
    {
        let a = uniform(&mut rng(1), 50, atoms, 0.0);
        let planted = Mat::from_fn(atoms, n, |i, j| {
            f64::from((0..j % 5).any(|s| (j + s * s * 2) % atoms == i))
        });
        let case = Case::new(a.clone(), &a * &planted, method);
        for sparsity in [PerColumn { k: 4 }, Sparsity::Total { nonzeros: planted.sum() as usize }] {
            if atoms != 40 || sparsity == (PerColumn { k: 4 }) {
                let fit = case.solve(sparsity);
                assert!((fit.x() - &planted).norm_max() < 1e-12);
                assert_eq!(fit.summary.nonzeros as f64, planted.sum());
            }
        }
    }
}

#[test]
fn in_single_precision_an_exact_mixture_needs_no_search() {
    let a = uniform(&mut rng(3), 100, 60, 0.0);
    let (planted, narrow) = (Mat::from_fn(60, 5, |i, j| f64::from(i % 20 == j)), |x: &Mat<f64>| {
        Mat::from_fn(x.nrows(), x.ncols(), |i, j| x[(i, j)] as f32)
    });
    let fit = solve(
        narrow(&a).as_ref(),
        narrow(&(&a * &planted)),
        &nnls_sparse::Settings::new(7),
        &Budget::default(),
    )
    .unwrap();
    assert_eq!(
        (fit.summary.status, fit.summary.nonzeros, &*fit.nodes),
        (Status::Optimal, 15, &[1; 5][..])
    );
    assert!((fit.x() - narrow(&planted)).norm_max() < 1e-6);
}

#[test]
fn a_shade_takes_the_rest_and_is_not_counted() {
    for method in EXACT {
        let mut case =
            Case::new(Mat::identity(3, 3), Mat::from_fn(3, 1, |i, _| [0.1, 0.4, 0.2][i]), method);
        case.settings.sum = Sum::OneWithShade;
        let x = case.solve(PerColumn { k: 2 }).coefficients;
        assert!(
            x.iter().zip([0.0, 0.4, 0.2, 0.4]).all(|(x, known)| (x - known).abs() < 1e-15),
            "{x:?}"
        );
    }
}

#[test]
fn of_repeated_atoms_the_walk_takes_the_first() {
    let a = Mat::from_fn(6, 3, |i, j| (1.0 + i as f64).sqrt() * [1.0, 3.0, 1.0][j]);
    let fit =
        Case::new(a, uniform(&mut rng(2), 6, 50, 0.0), Method::Walk).solve(PerColumn { k: 2 });
    assert!(fit.coefficients.chunks(3).all(|x| x[0] > 0.0 && x[1..] == [0.0, 0.0]));
}
