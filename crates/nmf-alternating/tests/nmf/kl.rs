use nmf_alternating::{Penalty, kl};
use nnls_core::{Columns, Samples, Status};

use super::*;

#[test]
fn coefficients_meet_the_optimality_conditions_of_the_divergence() {
    for seed in 0..60 {
        let (rows, atoms) = (3 + seed as usize, 1 + (7 * seed as usize) % 40);
        let mut a = map(&thinned(rows, atoms, 0.7, seed), |x| x.powi(4))
            + uniform(rows, atoms, seed + 1) * 1e-6;
        let mut b =
            counts(&(&a * thinned(atoms, 9, 0.3, seed + 2) * [2.0, 1e4][seed as usize % 2]), seed);
        if atoms > 3 {
            a.col_mut(1).fill(0.0);
            (0..rows).for_each(|row| a[(row, 2)] = 1e30 * a[(row, 3)]);
        }
        b[(1, 4)] = f64::NAN;
        let weights = [Mat::ones(rows, 1), uniform(rows, 1, 3), thinned(rows, 9, 0.9, 4)]
            [seed as usize % 3]
            .clone();
        let penalty =
            if seed % 5 == 0 { Penalty { l1: 0.1, l2: 0.01 } } else { Penalty::default() };
        for stored in [&b as &dyn Columns, &Compressed::new(&b).view()] {
            let samples = Samples::new(stored).omit_missing().weights(&weights);
            let found = kl::solve::<f64>(&a, samples, penalty, &Budget::default()).unwrap();
            let x = map(&found.fit.x().to_owned(), |x| if x.is_nan() { 0.0 } else { x });
            let (divergence, slopes) = loss_and_slopes(&b, &(&a * &x), &weights, Loss::Kl);
            assert_eq!(found.fit.summary.status, Status::Optimal, "seed {seed}");
            assert!((found.divergence - divergence).abs() < 1e-7 * (1.0 + divergence));
            let (slopes, sums) =
                (a.transpose() * slopes, a.transpose() * Mat::<f64>::ones(rows, 1));
            for (k, j) in (0..atoms).flat_map(|k| (0..9).map(move |j| (k, j))) {
                let slope = slopes[(k, j)] + penalty.l1 + penalty.l2 * x[(k, j)];
                let total = 1.0 + (&a * x.col(j)).sum();
                assert!(
                    x[(k, j)] >= 0.0
                        && slope >= -1e-7 * (1.0 + sums[(k, 0)])
                        && slope * x[(k, j)] <= 1e-7 * total,
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn counts_that_no_atom_can_explain_make_the_divergence_infinite_and_nothing_else() {
    let (a, b) = (faer::mat![[1.0, 0.0], [0.0, 2.0], [0.0, 0.0]], faer::mat![[3.0], [0.0], [5.0]]);
    let found = kl::solve::<f64>(&a, &b, Penalty::default(), &Budget::default()).unwrap();
    assert!(
        (found.fit.x() - faer::mat![[3.0], [0.0]]).norm_max() < 1e-12
            && found.divergence == f64::INFINITY
    );
    let refusal = kl::solve::<f64>(-&a, &b, Penalty::default(), &Budget::default()).unwrap_err();
    assert!(refusal.to_string().starts_with("the dictionary has -1 at row 0, column 0"));
}
