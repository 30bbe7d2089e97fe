//! The heuristics follow their definitions, and never claim what they have not proved.

mod checks;

use checks::support::{self, KINDS, config};
use checks::{Case, HEURISTICS};
use nnls_core::{Budget, Status, Sum};
use nnls_sparse::Sparsity::{self, PerColumn};
use nnls_sparse::{Error, Method, pareto_front, solve};
use proptest::proptest;

#[test]
fn the_textbook_case_has_its_known_fronts() {
    for (method, known) in [
        (Method::Homotopy, [171.0, 66.96, 3.164384, 1.110236, 0.403487]),
        (Method::Nnomp, [171.0, 18.9, 8.450980, 1.335165, 0.403487]),
        (Method::Nnols, [171.0, 18.9, 6.692308, 1.110236, 0.403487]),
    ] {
        let (a, b) = support::textbook();
        let case = Case::new(a, b, method);
        let front =
            pareto_front(case.a.as_ref(), &case.b, &case.settings, &Budget::default()).unwrap();
        for (k, known) in known.into_iter().enumerate() {
            assert!((front.residual_norm[k].powi(2) - known).abs() < 1e-6, "{method:?} at {k}");
            assert!((case.solve(PerColumn { k }).residual_norm[0].powi(2) - known).abs() < 1e-6);
        }
    }
}

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn answers_are_feasible_and_bounds_are_true(
        seed: u64, kind in 0..KINDS, m in 1..14_usize, r in 1..8_usize, k in 0..8_usize, method in 0..5_usize,
    ) {
        let case = Case::draw(seed, kind, (m, r, 3), HEURISTICS[method]);
        let fit = case.solve(PerColumn { k });
        assert_eq!(fit.summary.status, Status::Heuristic);
        case.check(&fit, k);
        let shared = case.solve(Sparsity::Mean { k: k as f64 / 3.0 });
        assert!((0..3).map(|j| case.check_honest(&shared, j)).sum::<usize>() <= k);
    }

    #[test]
    fn without_a_limit_each_ends_at_the_nnls_solution(seed: u64, kind in 0..2_usize, m in 10..30_usize, r in 1..8_usize, method in 0..5_usize) {
        let case = Case::draw(seed, kind, (m, r, 3), HEURISTICS[method]);
        let fit = case.solve(Sparsity::Any);
        for j in 0..3 {
            let (best, tolerance) = case.optimum(j, r);
            assert!(fit.residual_norm[j] <= best + tolerance);
        }
    }
}

#[test]
fn what_only_the_exact_methods_take_is_refused_by_name() {
    let case = Case::draw(1, 0, (4, 3, 1), Method::Nnomp);
    let mut all = [(); 3].map(|()| case.with(PerColumn { k: 1 }));
    (all[0].sum, all[1].groups, all[2].always) = (Sum::One, Some(vec![0; 3]), vec![1]);
    for (settings, option) in
        all.iter().zip(["a sum constraint", "groups", "atoms that are always allowed"])
    {
        let refusal = solve(case.a.as_ref(), &case.b, settings, &Budget::default());
        assert_eq!(refusal, Err(Error::Unsupported { method: "nnomp", option }));
    }
}
