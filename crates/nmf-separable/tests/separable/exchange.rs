use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use nmf_separable::exchange::{Block, Extraction, Reply, storage_len};
use nmf_separable::extract;
use nnls_core::{Status, ThreadPoolBuilder, Tile, Watch};

use super::*;

const EXPIRED: Budget<'_> = Budget {
    threads: None,
    pool: None,
    time_limit: Some(Duration::ZERO),
    max_iterations: None,
    observer: None,
};

/// Steps an extraction over `blocks`, after `before` has had its way with them at each step.
fn step<C: Columns, S: AsMut<[f64]>>(
    mut extraction: Extraction,
    blocks: &mut [Block<C, S>],
    mut before: impl FnMut(usize, &mut [Block<C, S>]) -> Budget<'static>,
) -> Vertices {
    let mut steps = 0..;
    while let Some(request) = extraction.request() {
        let watch = Watch::start(&before(steps.next().unwrap(), blocks));
        let replies = blocks.iter_mut().map(|block| block.answer(request, &watch).unwrap());
        let merged = replies.fold(Reply::default(), |merged, reply| request.merge(merged, reply));
        extraction.advance(merged);
    }
    extraction.finish()
}

/// Every column occurs three times, so that all scores are tied across blocks.
fn repeated() -> Mat<f64> {
    let data = planted(19, 500, 5, 0.03, 11);
    Mat::from_fn(19, 1500, |i, j| data[(i, j % 500)])
}

#[test]
fn uneven_empty_reordered_and_replaced_blocks_give_the_single_block_result() {
    let data = repeated();
    let edges = [0, 0, 1, 4, 611, 611, 1499, 1500, 1500];
    let block = |k: usize| {
        let (first, width) = (edges[k], edges[k + 1] - edges[k]);
        let storage = vec![f64::NAN; storage_len(width, 5)].into_boxed_slice();
        Block::with_storage(data.subcols(first, width), first, 5, storage).unwrap()
    };
    // The same blocks serve every method in turn.
    let mut blocks: Vec<_> = (0..8).map(block).collect();
    for method in [Method::Vca, svca(6)] {
        let (expected, start) =
            (run(&data, 5, method), Extraction::new(data.shape(), 5, &Settings { method }));
        let found = step(start.unwrap(), &mut blocks, |_, _| Budget::default());
        assert!(found.groups == expected.groups && (found.w - expected.w).norm_max() < 1e-11);
    }
    for method in [Method::Snpa, Method::Auto].into_iter().chain(METHODS) {
        let expected = run(&data, 5, method);
        let start = Extraction::new(data.shape(), 5, &Settings { method }).unwrap();
        assert_eq!(step(start.clone(), &mut blocks, |_, _| Budget::default()), expected);
        let mut reversed: Vec<_> = (0..8).rev().map(block).collect();
        let found = step(start, &mut reversed, |step, blocks| {
            blocks[7 - step % 8] = block(step % 8);
            Budget::default()
        });
        assert_eq!(found, expected);
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let data = planted(60, 40_000, 6, 0.3, 12);
    let pool = ThreadPoolBuilder::new().num_threads(5).build().unwrap();
    for method in METHODS.into_iter().chain(OTHERS) {
        let on = |threads| {
            let budget = Budget {
                threads: NonZeroUsize::new(threads),
                pool: Some(&pool),
                ..Budget::default()
            };
            extract(&data, 8, &Settings { method }, &budget).unwrap()
        };
        let expected = on(1);
        assert!(on(2) == expected && on(5) == expected, "{method:?}");
    }
}

#[test]
fn a_stopped_run_keeps_its_vertices_and_completes_them() {
    let data = repeated();
    for method in METHODS {
        let expected = run(&data, 5, method);
        let mut kept = 0;
        for last in 0..20 {
            let mut blocks = [
                Block::new(data.subcols(0, 700), 0, 5),
                Block::new(data.subcols(700, 800), 700, 5),
            ];
            let start = Extraction::new(data.shape(), 5, &Settings { method }).unwrap();
            let found =
                step(
                    start,
                    &mut blocks,
                    |step, _| if step < last { Budget::default() } else { EXPIRED },
                );
            if found.status == Status::Heuristic {
                assert!(found == expected && kept >= 4);
                break;
            }
            assert_eq!((found.status, found.shortfall), (Status::TimeLimit, None));
            assert!(found.w.singular_values().unwrap()[4] > 0.01);
            kept = found.groups.iter().zip(&expected.groups).take_while(|(a, b)| a == b).count();
            assert!(kept >= last / 4);
            for k in kept..5 {
                assert_eq!(found.w.col(k), data.col(found.groups[k][0]));
            }
        }
    }
}

#[test]
fn every_method_stopped_at_any_step_has_independent_vertices() {
    let data = repeated();
    for method in OTHERS {
        for last in 0..30 {
            let start = Extraction::new(data.shape(), 5, &Settings { method }).unwrap();
            let budget = |step, _: &mut [_]| if step < last { Budget::default() } else { EXPIRED };
            let found = step(start, &mut [Block::new(&data, 0, 5)], budget);
            assert!(found.w.singular_values().unwrap()[4] > 0.01, "{method:?} at {last}");
            assert!(last > 4 || found.status == Status::TimeLimit);
        }
    }
}

#[test]
fn data_near_a_subspace_is_read_little_more_than_once() {
    struct Counted<'a>(&'a Mat<f64>, AtomicUsize);
    impl Columns for Counted<'_> {
        fn shape(&self) -> (usize, usize) {
            self.0.shape()
        }
        fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
            self.1.fetch_add(columns.len(), Relaxed);
            self.0.tile(columns, scratch)
        }
    }
    let data = planted(80, 30_000, 6, 0.05, 13);
    for method in METHODS {
        let counted = Counted(&data, AtomicUsize::new(0));
        run(&counted, 6, method);
        assert!(counted.1.into_inner() < 39_000, "{method:?}");
    }
}

#[test]
fn a_block_refuses_wrong_storage_and_rows_and_names_places_in_the_whole() {
    let mut data = uniform(4, 10, 14);
    assert!(Block::with_storage(&data, 0, 2, [0.0; 3]).is_err());
    data[(2, 5)] = f64::NAN;
    let message = |rows| {
        let extraction = Extraction::new((rows, 110), 2, &Settings::default()).unwrap();
        let watch = Watch::start(&Budget::default());
        let reply = Block::new(&data, 100, 2).answer(extraction.request().unwrap(), &watch);
        reply.unwrap_err().to_string()
    };
    assert!(message(4).contains("row 2, column 105"));
    assert!(message(3).contains("is 4 x 10, but must be 3 x 10"));
}
