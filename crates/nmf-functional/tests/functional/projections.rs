//! The projections alone.

use good_lp::{Expression, ProblemVariables, Solution, SolverModel, microlp, variable};
use nmf_functional::{Cone, Error, Projected, Projection};
use nnls_core::Status;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn project(coefficients: &[f64], projection: Projection) -> Projected {
    let cone = Cone::polynomials(coefficients.len() - 1).unwrap();
    cone.projector(projection).unwrap().project(coefficients).unwrap()
}

/// The conditions that define a projection onto a cone: `f` lies in it, and `g - f` is orthogonal to `f`
/// and makes no acute angle with any of the nonnegative `others`.
#[track_caller]
fn check_nearest(
    value: impl Fn(&[f64], f64) -> f64,
    g: &[f64],
    found: &Projected,
    others: &[Vec<f64>],
) {
    let samples =
        |of: &[f64]| Vec::from_iter(quadrature().map(|(t, weight)| weight.sqrt() * value(of, t)));
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (f, g) = (samples(&found.coefficients), samples(g));
    let (rest, energy) = (Vec::from_iter(g.iter().zip(&f).map(|(g, f)| g - f)), dot(&g, &g));
    assert!(f.iter().all(|&value| value >= -1e-15 * energy.sqrt()));
    assert!(dot(&rest, &f).abs() <= 1e-4 * energy);
    assert!((dot(&rest, &rest) - found.distance.powi(2)).abs() <= 1e-4 * energy);
    assert!(found.distance.powi(2) - found.lower_bound.powi(2) <= 1e-8 * energy);
    assert_eq!(found.status, Status::Optimal);
    for other in others.iter().map(|other| samples(other)) {
        assert!(dot(&rest, &other) <= 1e-4 * (energy * dot(&other, &other)).sqrt());
    }
}

#[test]
fn chebyshev_polynomials_have_their_known_projections() {
    let known: [(usize, &[f64], f64, &[f64]); 5] = [
        (1, &[0.25, 0.25], 0.5, &[-1.0]),
        (1, &[0.32623949, 0.46065534, 0.17221010], 0.359563109, &[-0.6687403]),
        (2, &[1.0 / 6.0, 0.0, 1.0 / 6.0], 8.0 / 9.0, &[0.0]),
        (3, &[0.32039182, -0.01905986, -0.01935236, 0.32009932], 0.652850998, &[-1.0, 0.5151143]),
        (
            4,
            &[0.30060076, 0.0, -0.03454755, 0.0, 0.30010363],
            0.716364085,
            &[-0.7172098, 0.7172098],
        ),
    ];
    let are_close = |a: &[f64], b: &[f64]| {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-6)
    };
    for (k, coefficients, squared, contacts) in known {
        let found = project(
            &Vec::from_iter((0..coefficients.len()).map(|at| f64::from(at == k))),
            Projection::Exact,
        );
        assert!(
            are_close(&found.coefficients, coefficients) && are_close(&found.contacts, contacts),
            "{found:?}"
        );
        assert!((found.distance.powi(2) - squared).abs() < 1e-9);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 120, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn the_exact_projection_is_the_nearest_at_any_degree_and_scale(
        (degree, seed, decay, power) in (0..=40_usize, 0..1000_u64, 0..3, -300..300),
    ) {
        let draws = gaussian(degree + 1, 5, seed);
        let draw = |k| Vec::from_iter((0..=degree).map(|at| draws[(at, k)] * [1.0, 0.8, 0.3_f64][decay as usize].powi(at as i32)));
        let all = Vec::from_iter((0..5).map(|k| project(&draw(k), Projection::Exact)));
        let others = Vec::from_iter(all.iter().map(|it| it.coefficients.clone()));
        check_nearest(chebyshev, &draw(0), &all[0], &others);

        let (scale, f) = (10_f64.powi(power), &all[0].coefficients);
        let scaled = project(&Vec::from_iter(draw(0).iter().map(|b| b * scale)), Projection::Exact);
        prop_assert!(scaled.coefficients.iter().zip(f).all(|(a, b)| (a / scale - b).abs() < 1e-4));
        prop_assert!(project(f, Projection::Exact).distance < 1e-12);
        let negative = Vec::from_iter(f.iter().map(|b| -b));
        prop_assert!(project(&negative, Projection::Exact).coefficients.iter().all(|b| b.abs() < 1e-7));
    }

    #[test]
    fn so_it_is_for_splines_cold_or_warm_and_where_they_vanish(
        (count, seed, offset) in (2..120_usize, 0..1000_u64, -1.0..1.0),
    ) {
        let knots = Vec::from_iter((0..count).map(|at| 2.0 * (at as f64 / (count - 1) as f64).powf(1.3) - 1.0));
        let (cone, draws) = (Cone::splines(&knots).unwrap(), gaussian(count + 2, 2, seed));
        let others = Vec::from_iter((0..count + 2).step_by(3).map(|k| Vec::from_iter((0..count + 2).map(|at| f64::from(at == k)))));
        let mut projector = cone.projector(Projection::Exact).unwrap();
        for step in [0.0, 0.01, 1.0] {
            let g = Vec::from_iter((0..count + 2).map(|at| offset + draws[(at, 0)] + step * draws[(at, 1)]));
            let found = projector.project(&g).unwrap();
            check_nearest(|b, t| spline(&knots, b, t), &g, &found, &others);
            let cheap = cone.projector(Projection::Coefficients).unwrap().project(&g).unwrap();
            prop_assert!(cheap.coefficients.iter().all(|&b| b >= -1e-14) && cheap.distance >= found.lower_bound - 1e-9);
        }
    }
}

#[test]
fn every_approximation_is_nonnegative_and_as_near_as_documented() {
    let limits = [1.0 + 1e-8, 1.1, 6.0, 1.01, 1.05, 1.1, 1.15];
    for degree in [0, 1, 7, 12, 20] {
        let (cone, draws) = (Cone::polynomials(degree).unwrap(), gaussian(degree + 1, 7, 1));
        for ((name, projection), limit) in Projection::NAMED.into_iter().zip(limits) {
            let (mut projector, mut ratio) = (cone.projector(projection).unwrap(), 0.0);
            for at in 0..12 {
                // Every second one is near the one before, which the proximal method follows.
                let g = draws.col(at / 2) + draws.col(6) * (0.002 * (at % 2) as f64);
                let g = Vec::from_iter(g.iter().copied());
                let (found, least) =
                    (projector.project(&g).unwrap(), project(&g, Projection::Exact).distance);
                assert!(
                    quadrature().all(|(t, _)| chebyshev(&found.coefficients, t) >= -1e-14),
                    "{name}"
                );
                assert!(
                    found.lower_bound <= least + 1e-9 && least <= found.distance + 1e-9,
                    "{name}"
                );
                ratio += (found.distance + 1e-12) / (least + 1e-12) / 12.0;
            }
            assert!(
                degree < 12 || ratio <= limit,
                "{name} is {ratio} times as far at degree {degree}"
            );
        }
    }
}

#[test]
fn the_l1_projection_reaches_the_optimum_of_the_primal_program() {
    let (g, steps) = (gaussian(6, 1, 2), 8 * 6 - 1);
    let (g, point) =
        (g.col_as_slice(0), |at: usize| -(PI * at.min(steps) as f64 / steps as f64).cos());
    let weight = |at: usize| point(at + 1) - point(at.saturating_sub(1));
    let mut variables = ProblemVariables::new();
    let (f, errors) =
        (variables.add_vector(variable(), 6), variables.add_vector(variable().min(0), steps + 1));
    let cost: Expression = (0..=steps).map(|at| weight(at) * errors[at]).sum();
    let mut model = variables.minimise(cost).using(microlp);
    for at in 0..=steps {
        let value: Expression = (0..6).map(|k| (k as f64 * point(at).acos()).cos() * f[k]).sum();
        let change = value.clone() - chebyshev(g, point(at));
        model = model
            .with(value.geq(0))
            .with(change.clone().leq(errors[at]))
            .with((-change).leq(errors[at]));
    }
    let (solution, found) = (model.solve().unwrap(), project(g, Projection::Lp).coefficients);
    // The lift changes only the constant.
    assert!((1..6).all(|k| (found[k] - solution.value(f[k])).abs() < 1e-6));
    assert!((0.0..0.02).contains(&(found[0] - solution.value(f[0]))));
}

#[test]
fn narrow_double_wells_and_flat_zeros_are_not_missed() {
    // (t² - e)² - e²/2 is positive at 0, and negative only within about √(2e) of it.
    for e in [1e-2, 1e-4, 1e-6] {
        let mut g = vec![0.0; 13];
        (g[0], g[2], g[4]) = (0.375 - e + 0.5 * e * e, 0.5 - e, 0.125);
        assert!(chebyshev(&g, e.sqrt()) < 0.0);
        for (name, projection) in &Projection::NAMED[..7] {
            assert!(
                chebyshev(&project(&g, *projection).coefficients, e.sqrt()) >= -1e-15,
                "{name}"
            );
        }
    }
    // ((1 + t) / 2)^40 less a little.
    let binomial =
        |k: usize| (1..=40 - k).map(|at| (40 + k + at) as f64 / at as f64).product::<f64>();
    let mut g = Vec::from_iter(
        (0..=40).map(|k| binomial(k) * if k == 0 { 1.0 } else { 2.0 } / 4_f64.powi(40)),
    );
    assert!(project(&g, Projection::Exact).distance < 1e-14);
    g[0] -= 1e-4;
    check_nearest(chebyshev, &g, &project(&g, Projection::Exact), &[vec![1.0]]);
}

#[test]
fn bad_coefficients_and_knots_are_named() {
    let cone = Cone::polynomials(1).unwrap();
    let mut projector = cone.projector(Projection::Exact).unwrap();
    assert!(matches!(projector.project(&[1.0, f64::NAN]), Err(Error::NotFinite { index: 1, .. })));
    assert_eq!(projector.project(&[1.0]), Err(Error::CoefficientCount { found: 1, expected: 2 }));
    assert_eq!(projector.project(&[0.0, 0.0]).unwrap().coefficients, [0.0, 0.0]);
    assert!(matches!(Cone::splines(&[0.0, 2.0, 2.0, 3.0]), Err(Error::KnotOrder { index: 2, .. })));
    assert!(cone.projector(Projection::Coefficients).is_err() && Cone::polynomials(257).is_err());
}
