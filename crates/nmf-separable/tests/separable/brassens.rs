use nmf_separable::synthetic::{Mixture, SparseSeparable};
use nmf_separable::{Abundances, Shortfall, SparseModel, unmix};

use super::*;

fn brassens(k: usize, tolerance: Option<f64>) -> Method {
    Method::Brassens(SparseModel { k, tolerance })
}

fn draw([bands, samples, rank, k]: [usize; 4], noise: f64, seed: u64) -> Mixture {
    SparseSeparable { bands, samples, rank, k, noise, seed }.generate().unwrap()
}

#[test]
fn every_draw_of_the_published_settings_is_recovered_exactly() {
    for setting @ [_, _, rank, k] in [[3, 25, 5, 2], [4, 30, 6, 3], [5, 35, 7, 4], [6, 40, 8, 5]] {
        for seed in 0..100 {
            let found = run(draw(setting, 0.0, seed).data, Search::default(), brassens(k, None));
            assert_eq!(picks(&found), Vec::from_iter(0..rank), "{setting:?}, seed {seed}");
        }
    }
}

#[test]
fn kssnpa_gives_candidates_that_include_the_vertices() {
    let mut surplus = 0;
    for seed in 0..20 {
        let data = draw([4, 30, 6, 3], 0.0, seed).data;
        let found =
            run(&data, Search::default(), Method::Kssnpa(SparseModel { k: 3, tolerance: None }));
        assert_eq!(picks(&found)[..6], [0, 1, 2, 3, 4, 5]);
        surplus += found.groups.len() - 6;
    }
    assert!(surplus > 20);
}

#[test]
fn scales_duplicates_zeros_and_fixed_vertices_change_no_vertex() {
    let truth = draw([3, 2000, 5, 2], 0.0, 1);
    let size = |j: usize| [1e-150, 3.0, 0.0, 1e150][(j + j / 2000) % 4];
    let data = Mat::from_fn(3, 4000, |i, j| truth.data[(i, j % 2000)] * size(j));
    let found = run(&data, 6, brassens(2, None));
    assert_eq!((found.w.ncols(), found.shortfall), (5, Some(Shortfall::Explained)));
    assert!(worst_angle(&found.w, &truth.w) < 1e-10);
    let search = Search { fixed: Some(truth.w.subcols(4, 1)), ..Search::default() };
    assert_eq!(picks(&run(&truth.data, search, brassens(2, None))), [0, 1, 2, 3]);
}

#[test]
fn unmixing_gives_k_sparse_abundances_that_rebuild_the_data() {
    let (data, settings) =
        (draw([4, 200, 7, 2], 0.0, 2).data, Settings { method: brassens(2, None) });
    let found = unmix::<f64>(
        &data,
        Search::default(),
        &settings,
        &Abundances::default(),
        &Budget::default(),
    )
    .unwrap();
    assert_eq!(found.w.ncols(), 7);
    assert!(nnls_core::assess::nonzeros(found.fit.x()).iter().all(|&count| count <= 2));
    assert!((&found.w * found.fit.x() - data).norm_max() < 1e-12);
}

#[test]
fn a_noisy_scene_gives_its_interior_vertices_too() {
    for seed in 0..4 {
        let truth = draw([3, 100_000, 5, 2], 10_f64.powf(-2.5), seed);
        assert!(
            worst_angle(&run(&truth.data, 5, brassens(2, None)).w, &truth.w) < 2.0,
            "seed {seed}"
        );
    }
}

#[test]
fn the_rank_of_noisy_data_follows_from_its_errors_or_from_a_tolerance() {
    let truth = draw([3, 1000, 5, 2], 1e-3, 2);
    for tolerance in [None, Some(2e-3)] {
        let found = run(&truth.data, Search::default(), brassens(2, tolerance));
        assert_eq!(found.w.ncols(), 5, "{tolerance:?}");
        assert!(worst_angle(&found.w, &truth.w) < 0.5);
    }
    let rounded = map(&draw([4, 30, 6, 3], 0.0, 3).data, |x| x as f32);
    assert_eq!(picks(&run(rounded, Search::default(), brassens(3, None))), [0, 1, 2, 3, 4, 5]);
}
