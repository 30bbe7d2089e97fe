//! One column as a plain NNLS problem, whatever its sum constraint.
//!
//! On `Σx = 1` the residual is `(A - b1ᵀ) x`. So the plain problem with atoms `(a - b, s)` and
//! target `(0, s)` has the same supports: its error `f` is `e s² / (e + s²)`, which grows with `e`.

use nnls_core::batch::{Atoms, Batch};
use nnls_core::kernel::{Isa, Kernel, Panel, dispatch, padded, vector};
use serde::{Deserialize, Serialize};

use crate::basis::{Basis, ROUNDING};
use crate::rules::Rules;

/// Shared by all the threads that work on the column.
#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    pub rules: &'a Rules,
    pub gram: &'a Panel,
    /// The padded products of the atoms with the target.
    pub products: &'a [f64],
    /// The squared norm of the target.
    pub energy: f64,
    /// The padded diagonal of `gram`.
    pub diagonal: &'a [f64],
    /// Whether large coefficients can add up to a small fit.
    pub can_cancel: bool,
    /// The relative spacing of the numbers in the result.
    pub spacing: f64,
    pub atoms: &'a Atoms,
    column: &'a [f64],
    /// Under a sum, atom `j` is `(kept[j] a - taken[j] b, taken[j] s)`.
    lifting: Option<(&'a [f64], &'a [f64])>,
}

#[derive(Default)]
pub(super) struct Storage {
    gram: Panel,
    vectors: Panel,
    column: Vec<f64>,
}

/// What a [`Problem`] is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Search,
    /// A search among the atoms that do not count.
    LevelZero,
    /// Fitting a known support, which needs no Gram matrix.
    Refit,
}

/// Converts between the errors of a [`Problem`] and those of its column.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Gauge {
    /// `s²`, or infinity without a sum.
    ceiling: f64,
    /// What a residual norm of 1 is in the user's units.
    pub unit: f64,
}

impl Gauge {
    pub fn to_column(self, error: f64) -> f64 {
        error / (1.0 - error / self.ceiling).max(f64::EPSILON)
    }

    /// The residual norm in the user's units.
    pub fn norm(self, error: f64) -> f64 {
        self.to_column(error).sqrt() * self.unit
    }

    pub fn to_problem(self, error: f64) -> f64 {
        if error.is_finite() { error / (1.0 + error.max(0.0) / self.ceiling) } else { error }
    }
}

impl<'a> Problem<'a> {
    /// `gram` is that of `atoms`, with whether it has a negative entry.
    pub fn new(
        (atoms, rules): (&'a Atoms, &'a Rules),
        (gram, can_cancel): (&'a Panel, bool),
        (batch, column): (&Batch<'_>, usize),
        purpose: Purpose,
        storage: &'a mut Storage,
    ) -> (Self, Gauge) {
        let (rows, count) = atoms.shape();
        storage.column.resize(padded(rows + 1), 0.0);
        batch.tile.copy_column(column, &mut storage.column);
        storage.vectors.reshape(rules.len(), 4);
        let [products, diagonal, kept, taken] = storage.vectors.cols_mut();
        for atom in 0..count {
            (products[atom], diagonal[atom]) =
                (batch.products.of_atom(atom)[column], gram.col(atom)[atom]);
        }
        let (mut energy, mut gram, mut lifting) = (batch.products.energy()[column], gram, None);
        let mut gauge = Gauge { ceiling: f64::INFINITY, unit: batch.unit() };
        if rules.is_summed {
            // How long each atom is at a coefficient of 1. A zero column needs only the slack.
            let length = |atom: usize| match rules.slack {
                Some(slack) if atom == slack => 0.0,
                Some(_) if energy == 0.0 => f64::INFINITY,
                _ if diagonal[atom] == 0.0 => 0.0,
                _ => batch.total() / atoms.shares()[atom],
            };
            // `s` bounds the least residual, which keeps `f` from saturating.
            let usable = (0..rules.len())
                .filter(|&atom| purpose != Purpose::LevelZero || rules.is_always(atom));
            let size = energy.sqrt() + usable.map(length).fold(1e140, f64::min);
            let size = if size > 0.0 { size } else { batch.total().clamp(1e-140, 1e140) };
            for atom in 0..rules.len() {
                (kept[atom], taken[atom]) =
                    ((length(atom) / size).min(1.0), length(atom).max(size).recip());
                products[atom] = if atom < count { products[atom] * kept[atom] } else { 0.0 };
            }
            if purpose != Purpose::Refit {
                storage.gram.reshape(rules.len(), rules.len());
                dispatch(Lift {
                    gram,
                    products,
                    kept,
                    taken,
                    both: energy + size * size,
                    out: &mut storage.gram,
                });
                gram = &storage.gram;
                for atom in 0..rules.len() {
                    (products[atom], diagonal[atom]) =
                        (taken[atom] * size * size, gram.col(atom)[atom]);
                }
            }
            (energy, lifting) = (size * size, Some((&*kept, &*taken)));
            gauge.ceiling = energy;
        }
        // The last row bounds the coefficients of atoms that are no longer than `s`.
        let is_long = |kept: &[f64], taken: &[f64]| {
            (0..rules.len()).any(|atom| kept[atom] == 1.0 && taken[atom] * energy.sqrt() < 0.1)
        };
        let can_cancel =
            lifting.map_or(can_cancel, |(kept, taken)| can_cancel && is_long(kept, taken));
        (
            Self {
                rules,
                gram,
                products,
                energy,
                diagonal,
                can_cancel,
                spacing: batch.solution.spacing(),
                atoms,
                column: &storage.column,
                lifting,
            },
            gauge,
        )
    }

    /// The numbers of rows and atoms.
    pub fn shape(&self) -> (usize, usize) {
        (self.atoms.shape().0 + usize::from(self.lifting.is_some()), self.rules.len())
    }

    /// Writes an atom, or with `None` the target, over all of `out`.
    pub fn write(&self, atom: Option<usize>, out: &mut [f64]) {
        let (rows, count) = self.atoms.shape();
        let entries = atom.filter(|&atom| atom < count).map(|atom| self.atoms.panel().col(atom));
        let Some((kept, taken)) = self.lifting else {
            return out.copy_from_slice(&entries.unwrap_or(self.column)[..out.len()]);
        };
        out.fill(0.0);
        out[rows] = atom.map_or(1.0, |atom| taken[atom]) * self.energy.sqrt();
        if let Some(atom) = atom {
            for row in 0..rows {
                out[row] = entries.map_or(0.0, |entries| kept[atom] * entries[row])
                    - taken[atom] * self.column[row];
            }
        }
    }

    /// The dictionary's scaled coefficients for those of this problem. The slack has none.
    pub fn coefficients(&self, support: &[usize], x: &[f64], total: f64) -> Vec<(usize, f64)> {
        let terms = support.iter().copied().zip(x.iter().copied());
        let Some((_, taken)) = self.lifting else { return terms.collect() };
        let sum: f64 = terms.clone().map(|(atom, x)| x * taken[atom]).sum();
        let real = terms.filter(|&(atom, _)| Some(atom) != self.rules.slack);
        real.map(|(atom, x)| (atom, x * taken[atom] / sum * (total / self.atoms.shares()[atom])))
            .collect()
    }
}

struct Lift<'a> {
    gram: &'a Panel,
    /// Already multiplied by `kept`.
    products: &'a [f64],
    kept: &'a [f64],
    taken: &'a [f64],
    /// `|b|² + s²`.
    both: f64,
    out: &'a mut Panel,
}

impl Kernel for Lift<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { gram, products, kept, taken, both, out } = self;
        for atom in 0..out.ncols() {
            let (source, out) = (gram.col(atom.min(gram.nrows() - 1)), out.col_mut(atom));
            let weights = [kept[atom], taken[atom] * both - products[atom], -taken[atom]]
                .map(|weight| isa.splat(weight));
            for at in (0..out.len()).step_by(S::WIDTH) {
                let own = if at < source.len() {
                    isa.load(source, at) * isa.load(kept, at)
                } else {
                    isa.splat(0.0)
                };
                let shared = (weights[1] * isa.load(taken, at))
                    .add_product(weights[2], isa.load(products, at));
                shared.add_product(weights[0], own).store(out, at);
            }
        }
    }
}

/// Least squares on a support, by QR on the atoms themselves.
#[derive(Default)]
pub(super) struct Fitter {
    basis: Basis,
    residual: Vec<f64>,
    scratch: Vec<f64>,
    /// The coefficients of the last fit.
    pub x: Vec<f64>,
}

impl Fitter {
    /// Drops atoms that are dependent or whose coefficients are not clearly positive, and returns
    /// the squared residual of the rest, charged for the rounding that large coefficients bring.
    pub fn fit(&mut self, problem: &Problem<'_>, support: &mut Vec<usize>) -> f64 {
        dispatch(Fit { fitter: self, problem, support, only_factor: false })
    }

    pub fn are_independent(&mut self, problem: &Problem<'_>, support: &mut Vec<usize>) -> bool {
        let size = support.len();
        dispatch(Fit { fitter: self, problem, support, only_factor: true });
        support.len() == size
    }
}

struct Fit<'a, 'b> {
    fitter: &'a mut Fitter,
    problem: &'a Problem<'b>,
    support: &'a mut Vec<usize>,
    only_factor: bool,
}

impl Kernel for Fit<'_, '_> {
    type Output = f64;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> f64 {
        let Self { fitter: Fitter { basis, residual, scratch, x }, problem, support, only_factor } =
            self;
        basis.fit(problem.shape().0, support.len());
        residual.resize(padded(problem.shape().0), 0.0);
        scratch.resize(support.len(), 0.0);
        let (mut depth, noise) = (0, ROUNDING * problem.energy.sqrt());
        loop {
            while depth < support.len() {
                problem.write(Some(support[depth]), basis.q.col_mut(depth));
                if basis.push(isa, depth, None) {
                    depth += 1;
                } else {
                    support.remove(depth);
                }
            }
            if only_factor {
                return 0.0;
            }
            problem.write(None, residual);
            x.resize(depth, 0.0);
            vector::project_off(isa, basis.q.values(), residual, x, scratch);
            vector::back_substitute(&basis.triangle, x);
            let worth = |at: usize| x[at] / basis.inflation.col(depth - 1)[at].sqrt();
            match (0..depth)
                .min_by(|&a, &b| worth(a).total_cmp(&worth(b)))
                .filter(|&at| worth(at) <= noise)
            {
                Some(weakest) => (_, depth) = (support.remove(weakest), weakest),
                None => break,
            }
        }
        (vector::dot(isa, residual, residual).sqrt() + f64::EPSILON * x.iter().sum::<f64>()).powi(2)
    }
}
