//! The projections.

use faer::mat;
use good_lp::{Expression, ProblemVariables, Solution, SolverModel, microlp, variable};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The most energy that lines of at most `k` entries keep, or exactly `k` on the shorter side.
fn by_linear_program(matrix: &Mat<f64>, k: usize, is_exact: bool) -> f64 {
    let ((rows, columns), mut variables) = (matrix.shape(), ProblemVariables::new());
    let z = variables.add_vector(variable().min(0).max(1), rows * columns);
    let energy: Expression =
        (0..z.len()).map(|at| matrix[(at / columns, at % columns)].powi(2) * z[at]).sum();
    let mut model = variables.maximise(energy.clone()).using(microlp);
    let lines = (0..rows).map(|row| {
        ((0..columns).map(|at| z[row * columns + at]).sum::<Expression>(), rows <= columns)
    });
    let crossing = (0..columns)
        .map(|column| ((0..rows).map(|at| z[at * columns + column]).sum(), rows > columns));
    for (sum, is_short) in lines.chain(crossing) {
        model.add_constraint(if is_exact && is_short {
            sum.eq(k as f64)
        } else {
            sum.leq(k as f64)
        });
    }
    model.solve().unwrap().eval(energy)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn the_regular_projection_keeps_what_the_linear_program_does(
        (rows, columns, k) in (1..16_usize, 1..16_usize, 1..5_usize),
        (seed, kind, is_exact) in (0..1000_u64, 0..4, any::<bool>()),
        scale in prop::sample::select(vec![1.0, 1e-9, 1e-200, 1e200]),
    ) {
        let draws = gaussian::<f64>(rows, columns, seed);
        let matrix = Mat::from_fn(rows, columns, |i, j| match kind {
            0 => draws[(i, j)],
            1 => draws[(i, j)].round(),
            2 => draws[(i, 0)] * draws[(0, j)],
            _ => draws[(i, j)] * if (i + j) % 3 == 0 { 1.0 } else { 1e-9 },
        });
        let (is_exact, scaled) = (is_exact && k <= rows.max(columns), &matrix * scale);
        let kept = project(if is_exact { Set::ExactlyRegular(k) } else { Set::Regular(k) }, &scaled);
        for lines in [kept.as_ref(), kept.transpose()] {
            prop_assert!(lines.col_iter().all(|line| line.iter().filter(|&&it| it != 0.0).count() <= k));
        }
        prop_assert!((0..rows).all(|i| (0..columns).all(|j| [0.0, scaled[(i, j)]].contains(&kept[(i, j)]))));
        let (found, best) = ((&kept / scale).squared_norm_l2(), by_linear_program(&matrix, k, is_exact));
        prop_assert!((found - best).abs() <= 1e-6 * best.max(1.0), "{found} {best}");
        prop_assert_eq!(project(Set::Regular(k), &kept), kept);
    }

    #[test]
    fn the_largest_entries_are_those_of_a_stable_sort(
        (rows, columns, k) in (1..40_usize, 1..40_usize, 1..30_usize),
        (seed, has_ties) in (0..1000_u64, any::<bool>()),
    ) {
        let matrix = gaussian::<c64>(rows, columns, seed).map(|it| if has_ties { c64::new(it.re.round(), 0.0) } else { *it });
        let places = || (0..columns).flat_map(|j| (0..rows).map(move |i| (i, j)));
        let is_kept = |place: (usize, usize), group: fn((usize, usize)) -> usize| {
            let mut rivals = Vec::from_iter(places().filter(|&other| group(other) == group(place)));
            rivals.sort_by(|&a, &b| matrix[b].norm().total_cmp(&matrix[a].norm()));
            rivals.iter().take(k).any(|&it| it == place)
        };
        let found = [Set::Total(k), Set::Rows(k), Set::Columns(k), Set::Union(k)].map(|set| project(set, &matrix));
        for place in places().step_by(7) {
            let [total, by_row, by_column] = [|_| 0, |it: (usize, usize)| it.0, |it: (usize, usize)| it.1].map(|group| is_kept(place, group));
            for (found, is_kept) in found.iter().zip([total, by_row, by_column, by_row || by_column]) {
                prop_assert_eq!(found[place], if is_kept { matrix[place] } else { c64::ZERO });
            }
        }
    }
}

#[test]
fn the_largest_of_many_entries_are_those_that_a_stable_sort_finds() {
    let noise = gaussian::<f64>(93, 310, 0);
    // A regular sample of the last one sees only its large entries.
    let striped = Mat::from_fn(93, 310, |i, j| noise[(i, j)] + f64::from(i % 31 == 0) * 100.0);
    for matrix in [noise.map(|it| it.round()), noise, striped] {
        let mut places = Vec::from_iter((0..310).flat_map(|j| (0..93).map(move |i| (i, j))));
        places.sort_by(|&a, &b| (matrix[b].abs() as f32).total_cmp(&(matrix[a].abs() as f32)));
        for k in [1, 40, 4000, 15_000, places.len() - 1] {
            let mut expected = Mat::zeros(93, 310);
            places[..k].iter().for_each(|&at| expected[at] = matrix[at]);
            assert!(project(Set::Total(k), &matrix) == expected, "k = {k}");
        }
    }
}

#[test]
fn ties_prefer_the_diagonal_and_exactly_k_can_cost_energy() {
    let blocks = Mat::from_fn(6, 6, |i, j| f64::from(i / 2 == j / 2));
    assert_eq!(project(Set::Regular(2), &Mat::<f64>::ones(6, 6)), blocks);
    assert_eq!(project(Set::EvenBlocks(3), &Mat::<f64>::ones(6, 6)), blocks);
    let matrix = mat![[1.0, 1.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    assert_eq!(
        [Set::Regular(2), Set::ExactlyRegular(2)].map(|set| project(set, &matrix).sum()),
        [5.0, 4.0]
    );
}

#[test]
fn structured_sets_have_their_least_squares_members() {
    let matrix = mat![[1.0, -6.0], [2.0, 3.0]];
    let cases = [
        (Set::Toeplitz, mat![[2.0, -6.0], [2.0, 2.0]]),
        (Set::Hankel, mat![[1.0, -2.0], [-2.0, 3.0]]),
        (Set::Circulant, mat![[2.0, -2.0], [-2.0, 2.0]]),
        (Set::Support(mat![[true, false], [true, true]]), mat![[1.0, 0.0], [2.0, 3.0]]),
        (Set::Blocks(vec![(2, 1), (0, 1)]), mat![[1.0, 0.0], [2.0, 0.0]]),
    ];
    for (set, nearest) in cases {
        assert_eq!(project(set.clone(), &matrix), nearest);
        let positive = nearest.map(|it: &f64| it.max(0.0));
        let found = project(Constraint { set, is_nonnegative: true, is_normalized: true }, &matrix);
        assert!(relative(&found, &(&positive / positive.norm_l2())) < 1e-15);
    }
    assert!(
        relative(
            &project(Set::UnitRows, &mat![[3e200, 4e200], [0.0, 0.0]]),
            &mat![[0.6, 0.8], [0.0, 0.0]]
        ) < 1e-15
    );
    assert!(
        Constraint::from(Set::Circulant)
            .project(Mat::<f64>::ones(2, 3).as_ref(), &Budget::default())
            .is_err()
    );
}
