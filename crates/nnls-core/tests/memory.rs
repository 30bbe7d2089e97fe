//! Beyond input and output, memory does not grow with the number of columns.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use nnls_core::faer::Mat;
use nnls_core::{Budget, Dictionary, Output, Settings, Status};

struct Counting;

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(HELD.fetch_add(layout.size(), SeqCst) + layout.size(), SeqCst);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), SeqCst);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn three_million_columns_need_under_one_megabyte() {
    let n = 3_000_000;
    let a = Mat::from_fn(8, 3, |i, j| ((i + 1) as f32).powf(j as f32 / 2.0));
    let values: Vec<u8> = (0..8 * n).map(|at| (at * at % 251) as u8).collect();
    let b = nnls_core::faer::MatRef::from_row_major_slice(&values, 8, n);
    let (mut x, mut norms, mut status) =
        (vec![0.0; 3 * n], vec![0.0; n], vec![Status::Heuristic; n]);
    let output = Output {
        coefficients: &mut x,
        residual_norm: &mut norms,
        column_status: &mut status,
        lower_bound: &mut [],
        nodes: &mut [],
    };
    let pool = nnls_core::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let budget = Budget { threads: NonZeroUsize::new(2), pool: Some(&pool), ..Budget::default() };
    let before = HELD.load(SeqCst);
    let dictionary = Dictionary::new(a.as_ref(), &Settings::default()).unwrap();
    assert_eq!(dictionary.solve_into(b, output, &budget).unwrap().status, Status::Optimal);
    assert!(PEAK.load(SeqCst) - before < 1 << 20);
}
