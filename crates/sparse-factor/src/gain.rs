//! The best product that can be found for a wanted gain.

use std::cell::Cell;

use faer::{Mat, MatRef, Side};
use nnls_core::{Budget, Watch};

use crate::error::setting;
use crate::product::{by_blocks, gram};
use crate::target::Target;
use crate::transforms::levels;
use crate::{
    Approximation, Constraint, Error, Factor, Fit, Method, Operator, Permutation, Scalar, Set,
    Settings, butterfly, palm,
};

/// The sweeps that each candidate gets, those of the last two, and by default those of the best.
const SWEEPS: (usize, usize, usize) = (12, 48, 200);
/// The most nonzeros that the small factor gets, as a share of all.
const SHARES: [f64; 2] = [0.25, 0.5];
/// A butterfly with this error is not worth trying to beat.
const GOOD_ENOUGH: f64 = 1e-6;

/// A product with few enough nonzeros.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compression<T> {
    /// The product.
    pub approximation: Approximation<T>,
    /// The constraints that were chosen. A butterfly has none.
    pub constraints: Vec<Constraint<T>>,
    /// The rank and the relative error of the truncated SVD with no more entries, if that was needed.
    pub svd: Option<(usize, f64)>,
}

/// Approximates `matrix` by a product with at most its entries over `gain` as nonzeros.
///
/// It tries a butterfly, the largest entries alone, the truncated SVD, and two sparse factors of several
/// inner sides that start from the SVD or from identities. The best goes on for the sweeps of the `settings`, 200 by default.
/// So the result is no worse than the SVD of equal storage, which takes cubic time in the shorter side.
///
/// # Errors
/// If the matrix is empty or not finite, or the gain is under 1 or leaves no nonzero.
pub fn compress<T: Scalar>(
    matrix: MatRef<'_, T>,
    gain: f64,
    settings: &Settings<T>,
    budget: &Budget<'_>,
) -> Result<Compression<T>, Error> {
    let ((rows, columns), watch) = (matrix.shape(), Watch::start(budget));
    let target = Target::new(matrix, &watch)?;
    settings.shapes(matrix.shape(), &[Set::Free.into(), Set::Free.into()])?;
    if !(1.0..=rows as f64 * columns as f64).contains(&gain) {
        return Err(setting("the gain", gain, "from 1 to the number of entries"));
    } else if rows < columns {
        let mut found = compress(matrix.transpose(), gain, settings, budget)?;
        found.approximation.operator = found.approximation.operator.transpose();
        found.constraints.reverse();
        return Ok(found);
    }
    let nonzeros = (rows as f64 * columns as f64 / gain) as usize;
    let stop = Cell::new(None);
    let is_stopped = || {
        stop.set(stop.get().or_else(|| watch.poll()));
        stop.get().is_some()
    };
    let run = |constraints: Vec<Constraint<T>>, start, settings: Settings<T>| {
        let approximation = palm(
            matrix,
            &constraints,
            &Settings { start, inner: None, ..settings },
            &watch.remaining(),
        )?;
        stop.set(stop.get().or(Some(approximation.status).filter(|it| it.is_early())));
        Ok::<_, Error>(Compression { approximation, constraints, svd: None })
    };
    let brief = |sweeps| Settings { sweeps: Some(sweeps), ..Settings::default() };
    let error = |found: &Compression<T>| found.approximation.relative_error;
    let better = |best: Compression<T>, next: Compression<T>| {
        if error(&next) < error(&best) { next } else { best }
    };

    let mut best = run(vec![Set::Total(nonzeros).into()], None, brief(1))?;
    if levels(matrix.shape()).is_ok_and(|count| 2 * rows * count as usize <= nonzeros) {
        let approximation = butterfly(matrix, Permutation::Auto, &watch.remaining())?;
        best = better(best, Compression { approximation, constraints: Vec::new(), svd: None });
    }
    if !is_stopped()
        && (error(&best) > GOOD_ENOUGH || !best.constraints.is_empty() && error(&best) > 0.0)
    {
        let (scaled, rank) = (target.scaled(), nonzeros / (rows + columns));
        let (vectors, energies) = right_vectors(scaled.as_ref(), rank, &watch);
        let from_svd = |inner: usize| {
            let mut scores = Mat::zeros(rows, inner);
            by_blocks(scaled.as_ref(), false, vectors.subcols(0, inner), scores.as_mut(), &watch);
            Operator::new(vec![
                Factor::new(scores),
                Factor::new(vectors.subcols(0, inner).adjoint().to_owned()),
            ])
            .ok()
        };
        let pair = |inner: usize, share: f64| {
            let small = ((share * nonzeros as f64) as usize).min(inner * columns);
            (small > 0).then(|| [Set::Total(nonzeros - small), Set::Total(small)])
        };
        // The inner side of a start from the SVD, and the sets.
        let mut plans = Vec::from_iter((rank > 0).then_some((rank, [Set::Free, Set::Free])));
        for inner in [2, 3, 6].map(|times| (times * rank.max(1)).min(columns)) {
            for sets in SHARES.into_iter().filter_map(|share| pair(inner, share)) {
                plans.extend(Some((inner, sets)).filter(|plan| !plans.contains(plan)));
            }
        }
        for (inner, sets) in plans.into_iter().take_while(|_| !is_stopped()) {
            let trial = brief(if sets[0] == Set::Free { 1 } else { SWEEPS.0 });
            best = better(best, run(sets.map(Into::into).into(), from_svd(inner), trial)?);
        }
        let go_on = |found: Compression<T>, settings: Settings<T>| {
            let is_pair =
                matches!(found.constraints[..], [_, Constraint { set: Set::Total(_), .. }]);
            if !is_pair || is_stopped() {
                return Ok(found);
            }
            let start = Some(found.approximation.operator.clone());
            run(found.constraints.clone(), start, settings).map(|next| better(found, next))
        };
        // A start from identities is slow at first and often wins later, so it gets a longer trial.
        let mut method = settings.method;
        if let Some(sets) = pair(columns, SHARES[0]).filter(|_| !is_stopped()) {
            let pursuit = Method::Bhtp { fit: Fit::None, interval: None };
            let trial = Settings { method: pursuit, ..brief(SWEEPS.1) };
            let rival = run(sets.map(Into::into).into(), None, trial)?;
            best = go_on(best, brief(SWEEPS.1 - SWEEPS.0))?;
            if method == Method::Palm && error(&rival) < error(&best) {
                method = pursuit;
            }
            best = better(best, rival);
        }
        let sweeps = settings.sweeps.or(Some(SWEEPS.2));
        best = go_on(best, Settings { method, sweeps, ..settings.clone() })?;
        best.svd = Some((
            rank,
            (energies[rank..].iter().sum::<f64>() / energies.iter().sum::<f64>()).sqrt(),
        ));
    }
    best.approximation.status = stop.get().unwrap_or(best.approximation.status);
    Ok(best)
}

/// The right singular vectors and the squared singular values, from the strongest on. They are
/// accurate enough for the error at this `rank`.
fn right_vectors<T: Scalar>(
    matrix: MatRef<'_, T>,
    rank: usize,
    watch: &Watch<'_>,
) -> (Mat<T>, Vec<f64>) {
    let gram = gram(matrix, watch);
    let eigen = gram.self_adjoint_eigen(Side::Lower).expect("the matrix is finite");
    let energies =
        Vec::from_iter((0..gram.ncols()).rev().map(|at| eigen.S()[at].parts().0.max(0.0)));
    // The Gram matrix is quicker, but has half the digits.
    if energies[rank..].iter().sum::<f64>() < 1e-10 * energies[0]
        && let Ok(svd) = matrix.thin_svd()
    {
        return (
            svd.V().to_owned(),
            svd.S().column_vector().iter().map(|it| it.energy()).collect(),
        );
    }
    (eigen.U().reverse_cols().to_owned(), energies)
}
