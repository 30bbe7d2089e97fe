//! The factors that a run holds, and those that it starts from.

use faer::MatRef;
use nnls_core::Watch;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::cache::{Cache, with_dense};
use super::{Order, best_weight};
use crate::scalar::real;
use crate::target::Target;
use crate::{Constraint, Factor, Operator, Scalar};

/// `weight` times the product of `factors`.
#[derive(Clone)]
pub(crate) struct State<T> {
    pub factors: Vec<Factor<T>>,
    pub weight: f64,
}

impl<T: Scalar> State<T> {
    pub fn usual(matrix: MatRef<'_, T>, shapes: &[(usize, usize)], order: Order) -> Self {
        let first = if order == Order::FromLeft { 0 } else { shapes.len() - 1 };
        let factors = shapes
            .iter()
            .enumerate()
            .map(|(at, &shape)| Factor::diagonal(shape, real(f64::from(at != first))));
        // With factors of a fixed scale, the first steps depend on the weight, so it follows the units.
        let largest = matrix.norm_max();
        Self { factors: factors.collect(), weight: if largest > 0.0 { largest } else { 1.0 } }
    }

    /// Adds noise to the factors that are not zero, and makes them feasible.
    pub(super) fn perturbed(mut self, constraints: &[Constraint<T>], watch: &Watch<'_>) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        for (factor, constraint) in
            self.factors.iter_mut().zip(constraints).filter(|it| it.0.nonzeros() > 0)
        {
            let (mut dense, (rows, columns)) = (factor.to_dense(), factor.shape());
            let size = (rows.max(columns) as f64).sqrt().recip();
            for value in dense.col_iter_mut().flat_map(|column| column.iter_mut()) {
                *value += real::<T>(size * rng.random_range(-1.0..1.0));
            }
            constraint.apply(&mut dense, watch);
            *factor = Factor::new(dense);
        }
        self
    }

    /// Whether a line of zeros lies where two factors meet.
    pub(super) fn has_unused_index(&self) -> bool {
        let has_zero_column = |factor: &Factor<T>| {
            factor.to_sparse().symbolic().col_ptr().windows(2).any(|ends| ends[0] == ends[1])
        };
        self.factors
            .windows(2)
            .any(|pair| has_zero_column(&pair[0]) || has_zero_column(&pair[1].transpose()))
    }

    /// The user's factors, each brought near 1 unless its constraint has a scale, and their best weight.
    pub(super) fn given(
        start: &Operator<T>,
        constraints: &[Constraint<T>],
        target: &Target<'_, T>,
        watch: &Watch<'_>,
    ) -> Self {
        let rescaled = |(factor, constraint): (&Factor<T>, &Constraint<T>)| {
            let norm = with_dense(factor, |dense| dense.norm_l2());
            factor.map(|value| {
                if constraint.set.is_cone() && norm >= f64::MIN_POSITIVE {
                    value.times(norm.recip())
                } else {
                    value
                }
            })
        };
        let (factors, matrix) = (
            Vec::from_iter(start.factors().iter().zip(constraints).map(rescaled)),
            target.scaled(),
        );
        let error = Cache::new(matrix.as_ref(), factors.clone()).around(0, watch);
        Self { weight: best_weight(&error, &factors[0], watch).map_or(1.0, |it| it.0), factors }
    }
}
