use std::ops::{ControlFlow, Range};
use std::time::Duration;

use nmf_separable::{Abundances, Error, Unmixing, unmix};
use nnls_core::{Real, Status, Sum, Tile};

use super::*;

fn plain<T: Real>(data: impl Columns, rank: usize, method: Method) -> Result<Unmixing<T>, Error> {
    unmix(data, rank, &Settings { method }, &Abundances::default(), &Budget::default())
}

/// Checks that `H` is feasible and the reported error true, and returns that error.
#[track_caller]
fn checked_error(data: &Mat<f64>, found: &Unmixing<f64>) -> f64 {
    assert!(found.fit.coefficients.iter().all(|&value| value >= 0.0));
    let error = (data - &found.w * found.fit.x()).norm_l2() / data.norm_l2();
    assert!((error - found.fit.summary.relative_error).abs() < 1e-10);
    error
}

#[test]
fn separable_data_is_rebuilt_at_any_scale_and_precision() {
    let data = planted(25, 600, 5, 0.0, 20);
    for unit in [1e-290, 1.0, 1e290] {
        let found = plain::<f64>(map(&data, |x| x * unit), 5, Method::Spa).unwrap();
        assert!((map(&found.w, |x| x / unit) * found.fit.x() - &data).norm_max() < 1e-11);
        assert_eq!(found.status, Status::Heuristic);
    }
    let found = plain::<f32>(map(&data, |x| x as f32), 5, Method::Spa).unwrap();
    assert!((&found.w * found.fit.x() - map(&data, |x| x as f32)).norm_max() < 1e-5);
    for unit in [1e-60, 1e60] {
        let error = plain::<f32>(map(&data, |x| x * unit), 5, Method::Spa).unwrap_err();
        assert_eq!(error, Error::OutOfRange { component: 0, bits: 32 });
    }
}

#[test]
fn constraints_on_the_abundances_hold_and_cost_accuracy() {
    let data = planted(25, 600, 5, 0.05, 21);
    let with = |abundances| {
        unmix::<f64>(&data, 5, &Settings::default(), &abundances, &Budget::default()).unwrap()
    };
    let free = with(Abundances::default());
    let convex =
        with(Abundances::Nnls(nnls_core::Settings { sum: Sum::One, ..Default::default() }));
    let sparse = with(Abundances::Sparse(nnls_sparse::Settings::new(2)));
    assert!(convex.fit.x().col_iter().all(|h| (h.sum() - 1.0).abs() < 1e-12));
    assert!(sparse.fit.x().col_iter().all(|h| h.iter().filter(|&&x| x != 0.0).count() <= 2));
    for constrained in [convex, sparse] {
        assert_eq!(constrained.w, free.w);
        assert!(checked_error(&data, &constrained) > checked_error(&data, &free));
    }
}

#[test]
fn too_few_directions_are_an_error_that_tells_the_data_from_p() {
    let data = planted(25, 600, 3, 0.0, 22);
    for method in METHODS {
        let error = plain::<f64>(&data, 4, method).unwrap_err();
        assert_eq!(error, Error::RankDeficient { rank: 4, found: 3 });
    }
    let error = plain::<f64>(&data, 3, sspa(600, Aggregate::Median)).unwrap_err();
    assert_eq!(error, Error::GroupsOverlap { rank: 3, found: 1, p: 600 });
    let error = plain::<f64>(Mat::<f64>::zeros(4, 9), 2, Method::Auto).unwrap_err();
    assert!(error.to_string().contains("every sample is zero"));
}

#[test]
fn an_expired_limit_gives_a_feasible_result_of_full_rank() {
    let data = planted(25, 5000, 4, 0.01, 23);
    let budget = Budget { time_limit: Some(Duration::ZERO), ..Budget::default() };
    let found = unmix(&data, 4, &Settings::default(), &Abundances::default(), &budget).unwrap();
    assert_eq!((found.status, found.w.ncols()), (Status::TimeLimit, 4));
    assert!(checked_error(&data, &found) <= 1.0 + 1e-12);
}

#[test]
fn a_cancellation_is_reported_as_one() {
    /// Makes the run last until its first progress report is due.
    struct Slow<'a>(&'a Mat<f64>, std::sync::Once);
    impl Columns for Slow<'_> {
        fn shape(&self) -> (usize, usize) {
            self.0.shape()
        }
        fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
            self.1.call_once(|| std::thread::sleep(Duration::from_millis(60)));
            self.0.tile(columns, scratch)
        }
    }
    let data = planted(25, 600, 4, 0.01, 24);
    let budget = Budget { observer: Some(&|_| ControlFlow::Break(())), ..Budget::default() };
    let slow = Slow(&data, std::sync::Once::new());
    let found = unmix(slow, 4, &Settings::default(), &Abundances::default(), &budget).unwrap();
    assert_eq!((found.status, found.w.ncols()), (Status::Cancelled, 4));
    assert!(checked_error(&data, &found) <= 1.0 + 1e-12);
}
