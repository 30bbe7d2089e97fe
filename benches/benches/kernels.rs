//! The kernels that meet the data, and the solvers, on one tile that stays in cache.
#![allow(missing_docs, reason = "criterion's macros make public items")]

use std::num::NonZeroUsize;

use conefit::faer::{Mat, MatRef};
use conefit::nnls::kernel::{Correlations, Panel, residual_energy};
use conefit::nnls::{Dictionary, Method, Settings, Tile};
use conefit::{Budget, sparse};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const ROWS: usize = 200;
const COLUMNS: usize = 256;

/// A dictionary, coefficients of which half are zero, and their noisy product.
fn problem(atoms: usize) -> [Mat<f64>; 3] {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut draw =
        |rows, cols, low: f64| Mat::from_fn(rows, cols, |_, _| rng.random_range(low..1.0).max(0.0));
    let (a, x) = (draw(ROWS, atoms, 0.0), draw(atoms, COLUMNS, -1.0));
    let b = &a * &x + draw(ROWS, COLUMNS, -1.0) * 0.1;
    [a, x, b]
}

fn products(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("product");
    group.throughput(Throughput::Elements(COLUMNS as u64));
    for atoms in [4, 12, 48] {
        let [a, x, b] = problem(atoms);
        let (a, x) = (Panel::from_view(a.as_ref()), Panel::from_view(x.transpose()));
        let (by_rows, all) = (b.transpose().to_owned(), Vec::from_iter(0..COLUMNS));
        let layouts: [(_, MatRef<'_, f64>); 2] =
            [("columns", b.as_ref()), ("rows", by_rows.transpose())];
        for (layout, b) in layouts {
            let (mut scratch, mut products, mut out) =
                (Vec::new(), Correlations::default(), [0.0; COLUMNS]);
            let tile = Tile::new(b, &mut scratch);
            group.bench_function(format!("correlate/{layout}/{atoms}"), |bencher| {
                bencher.iter(|| products.compute(&a, tile))
            });
            group.bench_function(format!("residual/{layout}/{atoms}"), |bencher| {
                bencher.iter(|| residual_energy(&a, tile, &x, &all, &mut out))
            });
        }
    }
}

fn solvers(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("solve");
    group.throughput(Throughput::Elements(COLUMNS as u64));
    let budget = Budget { threads: NonZeroUsize::new(1), ..Budget::default() };
    for atoms in [4, 12, 24, 48] {
        let [a, _, b] = problem(atoms);
        for method in [Method::BlockPivoting, Method::GramActiveSet, Method::QrActiveSet] {
            let dictionary =
                Dictionary::new(a.as_ref(), &Settings { method, ..Settings::default() }).unwrap();
            group.bench_function(format!("{method:?}/{atoms}"), |bencher| {
                bencher.iter(|| dictionary.solve(&b, &budget))
            });
        }
        let two = sparse::Settings::new(2);
        group.bench_function(format!("SharedWalk/{atoms}"), |bencher| {
            bencher.iter(|| sparse::solve(a.as_ref(), &b, &two, &budget))
        });
    }
}

criterion_group!(benches, products, solvers);
criterion_main!(benches);
