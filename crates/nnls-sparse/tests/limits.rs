//! Threads, limits, progress and bad settings.

mod checks;

use std::num::NonZeroUsize;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use checks::support::{KINDS, config, rng, uniform};
use checks::{Case, EXACT};
use nnls_core::faer::Mat;
use nnls_core::{Budget, Columns, Progress, Status, Sum, ThreadPoolBuilder, Tile};
use nnls_sparse::Sparsity::{self, PerColumn};
use nnls_sparse::{Error, Method, Settings, pareto_front, solve};
use proptest::proptest;

/// Columns that need every atom a little, which leaves the bounds weak. Each atom comes twice.
fn hard(rows: usize, atoms: usize, columns: usize, method: Method) -> Case {
    let half = uniform(&mut rng(1), rows, atoms / 2, 0.0);
    let b = &half * uniform(&mut rng(2), atoms / 2, columns, 0.0);
    Case::new(Mat::from_fn(rows, atoms, |i, j| half[(i, j / 2)]), b, method)
}

#[test]
fn the_thread_count_changes_no_bit_even_among_equal_optima() {
    let pool = ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    for (case, sparsity) in [
        (hard(30, 10, 3000, Method::Walk), PerColumn { k: 3 }),
        (hard(40, 60, 2, Method::Arborescent), PerColumn { k: 5 }),
        (hard(40, 30, 9, Method::Arborescent), Sparsity::Mean { k: 3.4 }),
    ] {
        let on = |threads| Budget {
            threads: NonZeroUsize::new(threads),
            pool: Some(&pool),
            ..Budget::default()
        };
        let fits = [1, 4].map(|threads| {
            solve(case.a.as_ref(), &case.b, &case.with(sparsity), &on(threads)).unwrap()
        });
        assert_eq!(fits[0], fits[1]);
    }
}

#[test]
fn a_search_that_is_shared_out_agrees_with_the_walk() {
    let mut case = hard(30, 40, 2, Method::Arborescent);
    let front = |case: &Case| {
        pareto_front(case.a.as_ref(), &case.b, &case.with(PerColumn { k: 6 }), &Budget::default())
            .unwrap()
    };
    let searched = front(&case);
    case.settings.method = Method::Walk;
    assert!(searched.nodes[0] > 2000, "{:?}", searched.nodes);
    assert!(
        searched.residual_norm.iter().zip(front(&case).residual_norm).all(|(ours, known)| (ours
            / known
            - 1.0)
            .abs()
            < 1e-9)
    );
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn a_node_limit_leaves_a_true_gap(seed: u64, kind in 0..KINDS, k in 3..6_usize, limit in 0..12_u64, deletes: bool) {
        let method = if deletes { Method::Deletion } else { Method::Exact };
        let mut case = Case::draw(seed, kind, (12, 8, 2), method).with_rules(seed);
        case.settings.node_limit = Some(limit);
        let fit = case.solve(PerColumn { k });
        assert!(fit.nodes.iter().all(|&nodes| nodes <= limit.max(1)));
        assert!(matches!(fit.summary.status, Status::Optimal | Status::NodeLimit));
        case.check(&fit, k);
    }
}

#[test]
fn a_time_limit_gives_every_column_an_answer_and_a_gap() {
    let budget = Budget { time_limit: Some(Duration::from_millis(5)), ..Budget::default() };
    for (method, sparsity) in [
        (Method::Walk, PerColumn { k: 5 }),
        (Method::Exact, PerColumn { k: 12 }),
        (Method::Deletion, PerColumn { k: 12 }),
        (Method::Exact, Sparsity::Mean { k: 12.0 }),
    ] {
        let case = hard(60, 80, 3, method);
        let fit = solve(case.a.as_ref(), &case.b, &case.with(sparsity), &budget).unwrap();
        assert_eq!(fit.summary.status, Status::TimeLimit);
        assert!((0..3).map(|j| case.check_honest(&fit, j)).sum::<usize>() <= 36);
        assert!(
            fit.summary.relative_error < 0.5
                && (0..3).all(|j| fit.lower_bound[j] < fit.residual_norm[j])
        );
    }
}

#[test]
fn a_budget_that_is_stopped_at_once_leaves_true_bounds() {
    let case = hard(20, 16, 6, Method::Arborescent);
    let budget = Budget { time_limit: Some(Duration::ZERO), ..Budget::default() };
    let fit =
        solve(case.a.as_ref(), &case.b, &case.with(Sparsity::Mean { k: 3.0 }), &budget).unwrap();
    for j in 0..6 {
        let best = case.solve(PerColumn { k: case.check_honest(&fit, j) }).residual_norm[j];
        assert!(fit.lower_bound[j] < best && best <= fit.residual_norm[j] * (1.0 + 1e-12));
    }
}

#[test]
fn many_atoms_that_do_not_count_need_few_nodes() {
    let mut case = Case::new(
        uniform(&mut rng(3), 80, 60, 0.0),
        uniform(&mut rng(4), 80, 1, 0.0),
        Method::Exact,
    );
    case.settings.always = (0..40).collect();
    assert_eq!(case.solve(PerColumn { k: 0 }).nodes, [1]);
    assert!(case.solve(PerColumn { k: 2 }).nodes[0] < 500);
}

/// Columns that take long to read once they have all been read before.
struct SlowSecondPass<'a>(&'a Mat<f64>, AtomicUsize);

impl Columns for SlowSecondPass<'_> {
    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
        if self.1.fetch_add(columns.len(), Relaxed) >= self.0.ncols() {
            std::thread::sleep(Duration::from_micros(200) * columns.len() as u32);
        }
        self.0.tile(columns, scratch)
    }
}

#[test]
fn a_stop_after_the_search_loses_nothing() {
    let observer = |progress: Progress| {
        if progress.stage == "solving" { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let budget =
        Budget { observer: Some(&observer), threads: NonZeroUsize::new(1), ..Budget::default() };
    for method in [Method::Walk, Method::Nnomp] {
        let (case, sparsity) = (hard(10, 6, 3000, method), Sparsity::Mean { k: 2.0 });
        let fit = solve(
            case.a.as_ref(),
            SlowSecondPass(&case.b, AtomicUsize::new(0)),
            &case.with(sparsity),
            &budget,
        );
        assert_eq!(fit.unwrap(), case.solve(sparsity));
    }
}

#[test]
fn progress_shows_the_gap_and_can_cancel() {
    let case = hard(60, 80, 1, Method::Exact);
    let observer = |progress: Progress| {
        if progress.gap > Some(0.0) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let budget = Budget {
        observer: Some(&observer),
        time_limit: Some(Duration::from_secs(60)),
        ..Budget::default()
    };
    let fit = solve(case.a.as_ref(), &case.b, &case.with(PerColumn { k: 15 }), &budget).unwrap();
    assert_eq!((fit.summary.status, case.check_honest(&fit, 0)), (Status::Cancelled, 15));
}

#[test]
fn empty_columns_stay_marked_under_a_budget() {
    for method in EXACT {
        let mut case = hard(6, 4, 3, method);
        case.b.col_mut(1).fill(f64::NAN);
        let samples = nnls_core::Samples::new(&case.b).omit_missing();
        let fit = solve(
            case.a.as_ref(),
            samples,
            &case.with(Sparsity::Total { nonzeros: 3 }),
            &Budget::default(),
        )
        .unwrap();
        assert_eq!((fit.summary.nonzeros, fit.summary.empty_columns), (3, 1));
        assert!(fit.x().col(1).iter().all(|x| x.is_nan()));
    }
}

#[test]
fn settings_that_cannot_be_met_are_refused() {
    let a = uniform(&mut rng(7), 50, 500, 0.0);
    let refusal = |k, change: fn(&mut Settings)| {
        let mut settings = Settings::new(k);
        change(&mut settings);
        solve(a.as_ref(), &a, &settings, &Budget::default()).unwrap_err()
    };
    assert!(matches!(
        refusal(6, |settings| settings.method = Method::Walk),
        Error::TooManySupports { .. }
    ));
    assert_eq!(
        refusal(0, |settings| settings.sum = Sum::One),
        Error::TooFewNonzeros { needed: 1, allowed: 0 }
    );
    assert_eq!(
        refusal(1, |settings| settings.always = vec![500]),
        Error::NoSuchAtom { atom: 500, atoms: 500 }
    );
    assert_eq!(
        refusal(1, |settings| settings.groups = Some(vec![0])),
        Error::GroupCount { found: 1, atoms: 500 }
    );
    assert_eq!(
        refusal(1, |settings| settings.sparsity = Sparsity::Mean { k: -1.0 }),
        Error::Mean { k: -1.0 }
    );
}
