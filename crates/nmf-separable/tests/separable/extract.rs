use faer::mat;
use nmf_separable::{Error, Shortfall, extract};

use super::*;

/// SSPA with every residual held explicitly, and no bounds. Without ties, `p = 1` is SPA.
fn textbook(
    data: &Mat<f64>,
    rank: usize,
    p: usize,
    aggregate: Aggregate,
) -> (Mat<f64>, Vec<Vec<usize>>) {
    let (rows, columns) = data.shape();
    let mut projector = Mat::<f64>::identity(rows, rows);
    let (mut w, mut groups) = (Mat::zeros(rows, rank), Vec::new());
    for k in 0..rank {
        let residuals = &projector * data;
        let distance = |j: &usize| residuals.col(*j).norm_l2();
        let leader = (0..columns).max_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap();
        let reach = data.transpose() * residuals.col(leader);
        let mut group: Vec<usize> = (0..columns).collect();
        group.sort_by(|&a, &b| reach[b].total_cmp(&reach[a]));
        group.truncate(p);
        for i in 0..rows {
            let mut values: Vec<f64> = group.iter().map(|&j| data[(i, j)]).collect();
            values.sort_by(f64::total_cmp);
            w[(i, k)] = match aggregate {
                Aggregate::Median => (values[(p - 1) / 2] + values[p / 2]) / 2.0,
                Aggregate::Mean => values.iter().sum::<f64>() / p as f64,
            };
        }
        let v = &projector * w.subcols(k, 1);
        projector -= &v * v.transpose() / v.squared_norm_l2();
        groups.push(group);
    }
    (w, groups)
}

#[test]
fn bounds_never_change_what_the_textbook_loop_picks() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for seed in 0..120 {
        let (rows, columns) = (rng.random_range(2..45), rng.random_range(60..2500));
        let rank = rng.random_range(1..=rows.min(17));
        let mut data = match seed % 4 {
            0 => map(&uniform(rows, columns, seed), |x| x - 0.5),
            1 => planted(rows, columns, rank, 1e-3, seed),
            2 => planted(rows, columns, rank.div_ceil(2), 0.2, seed),
            _ => planted(rows, columns, rows.min(2 * rank), 0.02, seed),
        };
        if seed % 3 == 0 {
            data.col_mut(columns - 2).copy_from(uniform(rows, 1, seed + 9).col(0) * 2.0);
        }
        // The two columns of a pair are equally far from their mean, which rounding would decide.
        let p = rng.random_range(3..12);
        for (p, aggregate) in [(1, Aggregate::Mean), (p, Aggregate::Median), (p, Aggregate::Mean)] {
            let found = run(&data, rank, if p == 1 { Method::Spa } else { sspa(p, aggregate) });
            let (w, groups) = textbook(&data, rank, p, aggregate);
            let count = found.groups.len();
            assert_eq!(found.groups, groups[..count], "seed {seed}, p {p}");
            assert!((&found.w - w.subcols(0, count)).norm_max() < 1e-14);
            if count < rank {
                let spread = w.subcols(0, count + 1).singular_values().unwrap();
                assert!(spread[count] < 1e-5 * spread[0], "seed {seed} stopped too soon");
            }
        }
    }
}

#[test]
fn spa_recovers_planted_vertices_among_duplicate_and_zero_columns() {
    let clean = planted(20, 300, 6, 0.0, 3);
    let data = Mat::from_fn(20, 900, |i, j| if j < 300 { 0.0 } else { clean[(i, j % 300)] });
    let mut picks = run(&data, 6, Method::Spa).groups.concat();
    picks.sort_unstable();
    assert_eq!(picks, [301, 304, 307, 310, 313, 316]);
}

#[test]
fn spa_gives_a_near_tie_to_the_larger_norm() {
    let data = |second: f64| mat![[3.0, 0.0, 1.0, 1.0], [0.0, 1.0, second, second]];
    assert_eq!(run(data(1.0 - 4e-7), 2, Method::Spa).groups, [[0], [2]]);
    assert_eq!(run(data(1.0 - 6e-7), 2, Method::Spa).groups, [[0], [1]]);
    assert_eq!(run(data(1.0 - 4e-7), 2, sspa(1, Aggregate::Median)).groups, [[0], [1]]);
}

#[test]
fn zero_columns_join_no_group() {
    let data = mat![[0.0, 0.0, 0.0, 4.0, 2.0], [0.0, 0.0, 0.0, 1.0, 3.0]];
    let found = run(data, 1, sspa(5, Aggregate::Median));
    assert_eq!((found.groups, found.w), (vec![vec![3, 4]], mat![[3.0], [2.0]]));
}

#[test]
fn units_change_nothing() {
    let data = planted(23, 700, 5, 0.05, 5);
    for method in METHODS.into_iter().chain(OTHERS) {
        let expected = run(&data, 5, method);
        for unit in [1e-290, 1e-160, 1e-101, 1e-30, 3e99, 1e154, 1e290] {
            let found = run(map(&data, |x| x * unit), 5, method);
            assert_eq!(found.groups, expected.groups, "{method:?} at {unit}");
            assert!((map(&found.w, |x| x / unit) - &expected.w).norm_max() < 1e-11);
        }
        assert_eq!(run(map(&data, |x| x * 1e-312), 5, method).groups, expected.groups);
    }
}

#[test]
fn columns_of_very_different_sizes_are_ranked_together() {
    let data = planted(9, 400, 3, 0.0, 6);
    let data = Mat::from_fn(9, 400, |i, j| data[(i, j)] * [1e-290, 1e290, 1.0][j % 3]);
    let mut picks = run(&data, 3, Method::Spa).groups.concat();
    picks.sort_unstable();
    assert_eq!(picks, [1, 4, 7]);
}

#[test]
fn stored_type_and_layout_change_no_bit() {
    let data = map(&planted(37, 1001, 4, 0.05, 7), |x| (1000.0 * x + 100.0).round());
    let by_rows = data.transpose().to_owned();
    let reversed = data.reverse_rows_and_cols().to_owned();
    for method in METHODS.into_iter().chain(OTHERS) {
        let expected = run(&data, 4, method);
        assert_eq!(run(by_rows.transpose(), 4, method), expected);
        assert_eq!(run(reversed.reverse_rows_and_cols(), 4, method), expected);
        assert_eq!(run(map(&data, |x| x as f32), 4, method), expected);
        assert_eq!(run(map(&by_rows, |x| x as f32).transpose(), 4, method), expected);
        assert_eq!(run(map(&data, |x| x as u16), 4, method), expected);
        assert_eq!(run(map(&by_rows, |x| x as i32).transpose(), 4, method), expected);
    }
}

#[test]
fn rank_deficient_data_gives_as_many_vertices_as_it_has_directions() {
    for directions in 1..6 {
        let data = planted(30, 800, directions, 0.0, 8);
        for method in [sspa(10, Aggregate::Median), Method::Spa, Method::Auto, Method::Vca, svca(3)]
        {
            for found in [run(&data, 7, method), run(map(&data, |x| x as f32), 7, method)] {
                assert_eq!(found.w.ncols(), directions, "{method:?}");
                assert_eq!(found.shortfall, Some(Shortfall::RankDeficient));
            }
        }
    }
    assert_eq!(run(Mat::<f64>::zeros(3, 20), 2, Method::Auto).w.shape(), (3, 0));
}

#[test]
fn a_material_in_one_sample_escapes_a_median_but_not_the_default() {
    let data = Mat::from_fn(2, 200, |i, j| f64::from((i == 1) == (j == 77)));
    let stuck = run(&data, 2, Method::Sspa { p: None, aggregate: Aggregate::Median });
    assert_eq!((stuck.w.ncols(), stuck.shortfall), (1, Some(Shortfall::GroupsOverlap)));
    let found = run(&data, 2, Method::Auto);
    assert!(found.groups.contains(&vec![77]));
    assert!(worst_angle(&found.w, &Mat::identity(2, 2)) < 1e-12);
}

#[test]
fn bad_input_is_named() {
    let message = |data: &Mat<f64>, rank, method| {
        let error: Error =
            extract(data, rank, &Settings { method }, &Budget::default()).unwrap_err();
        error.to_string()
    };
    let data = uniform(5, 30_000, 9);
    assert!(message(&Mat::zeros(5, 0), 1, Method::Auto).contains("empty"));
    assert!(message(&Mat::zeros(0, 5), 1, Method::Auto).contains("empty"));
    for rank in [0, 6, usize::MAX] {
        assert!(message(&data, rank, Method::Auto).contains("must be from 1 to 5"));
    }
    for p in [0, 30_001] {
        assert!(message(&data, 2, sspa(p, Aggregate::Mean)).starts_with(&format!("p is {p},")));
    }
    for (value, column) in [(f64::NAN, 0), (f64::INFINITY, 15_000), (f64::NEG_INFINITY, 777)] {
        let mut data = data.clone();
        (data[(3, column)], data[(1, 29_999)]) = (value, value);
        let expected = format!("{value} at row 3, column {column} ");
        for method in OTHERS.into_iter().chain([Method::Spa]) {
            assert!(message(&data, 2, method).contains(&expected), "{method:?}");
        }
    }
    assert!(message(&map(&data, |_| f64::MAX), 1, Method::Spa).contains("scale the data down"));
}
