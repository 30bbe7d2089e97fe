use faer::mat;
use nmf_separable::{Matching, compare};

use super::*;

fn rays(degrees: &[f64], length: f64) -> Mat<f64> {
    Mat::from_fn(2, degrees.len(), |i, j| {
        length * if i == 0 { degrees[j].to_radians().cos() } else { degrees[j].to_radians().sin() }
    })
}

#[track_caller]
fn check(matching: &Matching, pairs: &[(usize, usize)], mean: f64) {
    let found: Vec<_> =
        matching.pairs.iter().map(|pair| (pair.component, pair.reference)).collect();
    assert_eq!(found, pairs);
    assert!((matching.mean - mean).abs() <= 1e-12 * mean, "{} is not {mean}", matching.mean);
}

#[test]
fn matching_is_optimal_where_greedy_is_not_at_any_scale() {
    for length in [1e-290, 1.0, 1e290] {
        let found =
            compare(rays(&[10.0, 30.0], length), rays(&[22.0, 50.0], 1.0 / length)).unwrap();
        check(&found.sad_degrees, &[(0, 0), (1, 1)], 16.0);
    }
}

#[test]
fn the_smaller_set_is_matched_in_full() {
    let (few, many) = (rays(&[80.0, 5.0], 1.0), rays(&[0.0, 40.0, 83.0], 1.0));
    check(&compare(&few, &many).unwrap().sad_degrees, &[(0, 2), (1, 0)], 4.0);
    check(&compare(&many, &few).unwrap().sad_degrees, &[(0, 1), (2, 0)], 4.0);
}

#[test]
fn tiny_angles_keep_their_digits() {
    let found = compare(rays(&[1e-10], 3.0), rays(&[0.0], 1.0)).unwrap();
    check(&found.sad_degrees, &[(0, 0)], 1e-10);
}

#[test]
fn mrsa_ignores_offsets_has_its_own_matching_and_is_undefined_for_constants() {
    let found = mat![[101.0, 3.0], [102.0, 0.0], [103.0, 3.0]];
    let reference = mat![[103.0, 1.0], [102.0, 2.0], [101.0, 3.0]];
    let comparison = compare(&found, &reference).unwrap();
    assert_eq!(comparison.sad_degrees.pairs[0].reference, 0);
    check(&comparison.mrsa.unwrap(), &[(0, 1), (1, 0)], 25.0);
    assert_eq!(compare(&found, mat![[0.1], [0.1], [0.1]]).unwrap().mrsa, None);
}

#[test]
fn bad_input_is_named() {
    let message =
        |reference: Mat<f64>| compare(mat![[1.0], [2.0]], reference).unwrap_err().to_string();
    assert!(message(mat![[1.0]]).contains("2 rows, but the reference has 1"));
    assert!(message(mat![[1.0, 0.0], [1.0, 0.0]]).contains("column 1"));
    assert!(message(mat![[1.0], [f64::NAN]]).contains("reference has NaN at row 1"));
    assert!(message(Mat::zeros(2, 0)).contains("empty"));
}

#[test]
fn the_nearest_entries_of_a_library_come_in_order_without_its_zero_ones() {
    let (found, library) =
        (faer::mat![[2.0, 0.0], [0.0, 5.0]], faer::mat![[1.0, 0.0, 3.0], [1.0, 0.0, 0.0]]);
    let nearest = nmf_separable::nearest(found, library, 5).unwrap();
    let listed =
        |k: usize| Vec::from_iter(nearest[k].iter().map(|it| (it.reference, it.angle.round())));
    assert_eq!([listed(0), listed(1)], [[(2, 0.0), (0, 45.0)], [(0, 45.0), (2, 90.0)]]);
}
