//! Every atom projected off a few chosen ones: the rows of a Cholesky factor, carried across the
//! whole Gram matrix. What any further atom would gain can then be read off in constant time.

use nnls_core::kernel::{Isa, Kernel, Panel, dispatch, vector};

use super::problem::Problem;

#[derive(Default)]
pub(super) struct Projection {
    pub steps: Vec<Step>,
    /// For each step, its row of the factor, and then the products and squared norms left after it.
    vectors: Vec<Panel>,
}

/// One chosen atom.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub atom: usize,
    /// One over its distance from the atoms before; zero if rounding has swallowed that.
    pub inverse: f64,
    /// The target's coordinate along its new direction.
    pub along: f64,
    /// The least-squares error on the atoms so far, whatever the signs.
    pub error: f64,
    /// The sum of the inverse pivots so far.
    pub inflation: f64,
}

/// A pivot this small is mostly rounding error.
pub(super) const LEAST_PIVOT: f64 = 1e-13;

impl Projection {
    #[inline]
    pub fn row(&self, step: usize) -> &[f64] {
        self.vectors[step].col(0)
    }

    /// The products of the projected atoms with the target, and their squared norms.
    #[inline]
    pub fn left<'a>(&'a self, problem: &Problem<'a>) -> (&'a [f64], &'a [f64]) {
        match self.steps.len().checked_sub(1) {
            Some(last) => (self.vectors[last].col(1), self.vectors[last].col(2)),
            None => (problem.products, problem.diagonal),
        }
    }

    /// The error and the inflation of the chosen atoms.
    #[inline]
    pub fn standing(&self, problem: &Problem<'_>) -> (f64, f64) {
        self.steps.last().map_or((problem.energy, 0.0), |step| (step.error, step.inflation))
    }

    /// The step that would choose `atom` next.
    #[inline]
    pub fn step(&self, problem: &Problem<'_>, atom: usize) -> Step {
        let ((products, norms), (error, inflation)) = (self.left(problem), self.standing(problem));
        if norms[atom] <= LEAST_PIVOT {
            return Step { atom, inverse: 0.0, along: 0.0, error, inflation: f64::INFINITY };
        }
        let inverse = norms[atom].sqrt().recip();
        let along = products[atom] * inverse;
        Step {
            atom,
            inverse,
            along,
            error: error - along * along,
            inflation: inflation + inverse * inverse,
        }
    }

    pub fn push(&mut self, problem: &Problem<'_>, step: Step) {
        let depth = self.steps.len();
        if self.vectors.len() == depth {
            self.vectors.push(Panel::default());
        }
        let mut vectors = std::mem::take(&mut self.vectors[depth]);
        vectors.reshape(problem.shape().1, 3);
        dispatch(Push { projection: self, problem, step, out: &mut vectors });
        self.vectors[depth] = vectors;
        self.steps.push(step);
    }

    /// Turns coordinates along the chosen directions into coefficients of the chosen atoms.
    pub fn to_coefficients(&self, values: &mut [f64]) {
        for i in (0..self.steps.len()).rev() {
            let later =
                (i + 1..self.steps.len()).map(|j| self.row(i)[self.steps[j].atom] * values[j]);
            values[i] = (values[i] - later.sum::<f64>()) * self.steps[i].inverse;
        }
    }
}

struct Push<'a, 'b> {
    projection: &'a Projection,
    problem: &'a Problem<'b>,
    step: Step,
    out: &'a mut Panel,
}

impl Kernel for Push<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { projection, problem, step, out } = self;
        let ([row, products, norms], before) = (out.cols_mut(), projection.left(problem));
        row.copy_from_slice(problem.gram.col(step.atom));
        let earlier = (0..projection.steps.len()).map(|i| projection.row(i));
        vector::combine(isa, earlier.map(|earlier| (-earlier[step.atom], earlier)), row);
        for at in (0..row.len()).step_by(S::WIDTH) {
            let entry = isa.load(row, at) * isa.splat(step.inverse);
            entry.store(row, at);
            isa.load(before.0, at).sub_product(entry, isa.splat(step.along)).store(products, at);
            isa.load(before.1, at).sub_product(entry, entry).store(norms, at);
        }
    }
}
