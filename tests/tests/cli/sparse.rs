//! Sparse dictionaries and sparse data.

use conefit::Columns;
use conefit::faer::Mat;
use conefit::io::{Dataset, Order};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::sandbox::{Sandbox, by_columns, check_close, components, data};

#[test]
fn sparse_files_give_the_results_of_dense_ones() {
    let sandbox = Sandbox::new();
    let b = data() + Mat::<f64>::identity(3, 6);
    sandbox.put("y.npy", b.as_ref());
    sandbox.put_sparse("a.mat", components().as_ref());
    sandbox.put_sparse("y.mat", b.as_ref());
    sandbox.put_sparse("at.mat", components().transpose());
    sandbox.put_sparse("yt.mat", b.transpose());
    for flags in ["", "--k 1", "--shade", "--upper 0.6 --l2 0.1"] {
        let run = |inputs: &str, components: &str| {
            sandbox.succeed(&format!("nnls {inputs} {flags} --format npy --force"));
            assert_eq!(sandbox.result(components).sparse().is_some(), components.ends_with("mat"));
            ["coefficients.npy", "diagnostics.npy", components].map(|name| sandbox.matrix(name))
        };
        let dense = run("a.npy y.npy", "components.npy");
        let rows = run("at.mat yt.mat --atoms-in rows --samples rows", "components.mat");
        for found in [
            run("a.mat y.npy", "components.mat"),
            run("a.npy y.mat", "components.npy"),
            rows.map(|matrix| matrix.transpose().to_owned()),
        ] {
            found.iter().zip(&dense).for_each(|(a, b)| check_close(a.as_ref(), b.as_ref()));
        }
    }
    let info = sandbox.json("info a.mat");
    let found = ["sparse", "stored_entries", "sum", "min"].map(|key| info[key].clone());
    assert_eq!(found, [json!(true), json!(4), json!(8.0), json!(0.0)]);
}

/// A dense copy would take 16 GB.
#[test]
fn a_vast_sparse_dictionary_stays_sparse() {
    let (sandbox, (m, n)) = (Sandbox::new(), (100_000, 20_000));
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let planted = Mat::from_fn(n, 1, |atom, _| (atom % 3) as f64);
    let columns: Vec<u32> = (0..10 * n as u32).map(|entry| entry / 10).collect();
    let rows: Vec<u32> = columns.iter().map(|_| random.random_range(0..m as u32)).collect();
    let values: Vec<f64> = columns.iter().map(|_| 1.0 + random.random::<f64>()).collect();
    let mut b = Mat::<f64>::zeros(m, 1);
    for ((&row, &column), value) in rows.iter().zip(&columns).zip(&values) {
        b[(row as usize, 0)] += value * planted[(column as usize, 0)];
    }
    let a = Dataset::from_triplets((m, n), &rows, &columns, values).unwrap();
    sandbox.put_dataset("vast.mat", &a);
    sandbox.put_dataset("y.mat", &Dataset::new(by_columns(b.as_ref()), &[m], Order::F).unwrap());

    sandbox.check_fails("nnls vast.mat y.mat --k 1", 1, "--k works on a dense copy");
    sandbox.succeed("nnls vast.mat y.mat");
    check_close(sandbox.matrix("coefficients.mat").as_ref(), planted.as_ref());
    assert!((sandbox.matrix("diagnostics.mat")[(1, 0)] - 1.0).abs() < 1e-12);
    assert_eq!(sandbox.result("components.mat").stored_entries(), a.stored_entries());
}
