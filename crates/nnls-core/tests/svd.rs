//! The leading singular vectors, against a full decomposition.

use nnls_core::faer::Mat;
use nnls_core::{Budget, Columns, Watch, sparse_view, svd};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

#[test]
fn both_paths_agree_with_a_full_decomposition_on_dense_and_sparse_data() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for rows in [7, 60, 500] {
        let mut draw = |rows, cols| Mat::from_fn(rows, cols, |_, _| rng.random::<f64>() - 0.5);
        let data = draw(rows, 4) * draw(4, 300) + draw(rows, 300) * 0.02;
        let full = data.thin_svd().unwrap();
        let (starts, places) = (
            Vec::from_iter((0..=300).map(|j| j * rows)),
            Vec::from_iter((0..300 * rows).map(|at| at % rows)),
        );
        let values = Vec::from_iter(data.col_iter().flat_map(|column| column.iter().copied()));
        let sparse = sparse_view(data.shape(), &starts, &places, &values).unwrap();
        for stored in [&data as &dyn Columns, &sparse] {
            let found = svd::leading(stored, 4, 0.5, &Watch::start(&Budget::default())).unwrap();
            for k in 0..4 {
                assert!((2.0 * found.energies[k].sqrt() / full.S()[k] - 1.0).abs() < 1e-9);
                assert!((found.vectors.col(k).transpose() * full.U().col(k)).abs() > 1.0 - 1e-9);
            }
        }
    }
}
