//! The active set as a state that a search or a greedy method steps from outside.

use super::gram::{GramStorage, GramSystem};
use super::search::{MOST_CORRECTIONS, Search, SearchStorage};
use super::{Edge, System};
use crate::batch::{Atoms, Limits};
use crate::kernel::{Isa, Kernel, Panel, dispatch, vector};
use crate::nnls::gram_noise;
use crate::{Budget, Watch};

/// Plain NNLS for one column on a changing set of allowed atoms, from their Gram matrix.
///
/// Atoms must have norms near 1. Each solve starts from the one before, factor included.
pub struct Relaxation {
    atoms: Atoms,
    limits: Limits,
    watch: Watch<'static>,
    search: SearchStorage,
    system: GramStorage,
    energy: f64,
    /// Atoms that were excluded while passive, and have yet to be taken out.
    leaving: Vec<usize>,
}

/// A saved [`Relaxation`].
#[derive(Debug, Default)]
pub struct Snapshot {
    values: Vec<f64>,
    edges: Vec<Edge>,
    leaving: Vec<usize>,
}

impl Relaxation {
    /// For `count` atoms of `rows` entries.
    pub fn new(rows: usize, count: usize) -> Self {
        let (atoms, mut limits) = (Atoms::of_unit_norm(rows, count), Limits::default());
        limits.set(&atoms, 1.0);
        let (mut search, mut system) = (SearchStorage::default(), GramStorage::default());
        search.fit(count);
        system.fit(&atoms);
        let watch = Watch::start(&Budget::default());
        Self { atoms, limits, watch, search, system, energy: 0.0, leaving: Vec::new() }
    }

    /// The numbers of rows and atoms.
    pub fn shape(&self) -> (usize, usize) {
        self.atoms.shape()
    }

    /// How far rounding moves a slope, relative to [`mass`](Self::mass).
    pub fn noise(&self) -> f64 {
        gram_noise(self.atoms.shape().0)
    }

    /// Starts at zero, for a column with these padded `products` and this squared norm, with all
    /// atoms allowed or none.
    pub fn reset(&mut self, products: &[f64], energy: f64, are_allowed: bool) {
        let [x, y, may_grow] = self.search.vectors.cols_mut();
        x.fill(0.0);
        y.iter_mut().zip(products).for_each(|(y, product)| *y = -product);
        may_grow[..self.atoms.len()].fill(f64::from(are_allowed));
        self.system.target_mut().copy_from_slice(products);
        self.search.edges.clear();
        self.leaving.clear();
        self.energy = energy;
    }

    /// Lets an atom that is not in the support enter at the next solve.
    pub fn allow(&mut self, atom: usize) {
        self.search.vectors.col_mut(2)[atom] = 1.0;
    }

    /// Bars an atom, and says whether it was in the support, so that a new solve is needed.
    pub fn exclude(&mut self, atom: usize) -> bool {
        self.search.vectors.col_mut(2)[atom] = 0.0;
        let is_passive = self.search.edges.iter().any(|edge| edge.atom == atom);
        if is_passive && !self.leaving.contains(&atom) {
            self.leaving.push(atom);
        }
        is_passive
    }

    /// Descends, letting at most `entries` atoms enter, and says whether the point is optimal.
    ///
    /// It also stops short if the support becomes too ill-conditioned. The point is always
    /// feasible, and the slopes are always its own.
    pub fn solve(&mut self, gram: &Panel, entries: usize) -> bool {
        dispatch(Solve { relaxation: self, gram, entries })
    }

    /// The padded coefficients.
    pub fn x(&self) -> &[f64] {
        self.search.vectors.col(0)
    }

    /// The padded `Gx - Aᵀb`, for excluded atoms too.
    pub fn slopes(&self) -> &[f64] {
        self.search.vectors.col(1)
    }

    /// The atoms with positive coefficients.
    pub fn support(&self) -> impl Iterator<Item = usize> + Clone {
        self.search.edges.iter().map(|edge| edge.atom).filter(|&atom| self.x()[atom] > 0.0)
    }

    /// `|b| + |x|₁`, the scale of all rounding errors.
    pub fn mass(&self) -> f64 {
        self.energy.sqrt() + self.support().map(|atom| self.x()[atom]).sum::<f64>()
    }

    /// The squared residual, and `|b|² - |Ax|²`. At an optimum they agree.
    pub fn errors(&self) -> (f64, f64) {
        let (x, y, products) = (self.x(), self.slopes(), self.system.target());
        let terms = self.support().map(|atom| (x[atom] * products[atom], x[atom] * y[atom]));
        let (fit, slack) = terms.fold((0.0, 0.0), |sums, term| (sums.0 + term.0, sums.1 + term.1));
        (self.energy - fit + slack, self.energy - fit - slack)
    }

    /// Saves the state.
    pub fn save(&self, snapshot: &mut Snapshot) {
        snapshot.values.clear();
        snapshot.values.extend_from_slice(&self.search.vectors.values()[..3 * self.x().len()]);
        snapshot.values.extend_from_slice(self.system.factor(self.search.edges.len()));
        snapshot.edges.clone_from(&self.search.edges);
        snapshot.leaving.clone_from(&self.leaving);
    }

    /// Goes back to a state that was saved since the last [`reset`](Self::reset).
    pub fn restore(&mut self, snapshot: &Snapshot) {
        let (vectors, factor) = snapshot.values.split_at(3 * self.x().len());
        self.search.vectors.values_mut()[..vectors.len()].copy_from_slice(vectors);
        self.system.factor_mut()[..factor.len()].copy_from_slice(factor);
        self.search.edges.clone_from(&snapshot.edges);
        self.leaving.clone_from(&snapshot.leaving);
    }
}

struct Solve<'a> {
    relaxation: &'a mut Relaxation,
    gram: &'a Panel,
    entries: usize,
}

impl Kernel for Solve<'_> {
    type Output = bool;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> bool {
        let Relaxation { atoms, limits, watch, search, system, energy, leaving } = self.relaxation;
        let mut system = GramSystem::new(isa, self.gram, atoms, limits, system);
        system.resume(search.edges.len(), *energy);
        let mut search = Search::new(isa, system, atoms, limits, watch, search);
        let mut is_moving = !leaving.is_empty();
        let mut noise =
            gram_noise(atoms.shape().0) * (energy.sqrt() + vector::sum_abs(isa, search.x));
        for atom in leaving.drain(..) {
            let position =
                search.edges.iter().position(|edge| edge.atom == atom).expect("it is passive");
            search.system.remove(position);
            search.edges.remove(position);
            let weight = -std::mem::take(&mut search.x[atom]);
            vector::combine(isa, [(weight, self.gram.col(atom))].into_iter(), search.y);
        }
        if is_moving {
            search.system.needs_correction(search.edges, search.y, 0.0);
        }
        let (mut entries, mut corrections) = (self.entries.min(30 * atoms.len()), 0);
        loop {
            if is_moving {
                search.descend().expect("nothing stops a relaxation");
                noise = search.refresh();
            }
            let drifted = search.system.needs_correction(search.edges, search.y, noise);
            let steepest = search.rank(noise);
            if steepest > 0.0 {
                if entries == 0 || search.enter_best(steepest) != Ok(true) {
                    return false;
                }
                (entries, corrections) = (entries - 1, 0);
            } else if !drifted || corrections == MOST_CORRECTIONS {
                return !drifted;
            } else {
                corrections += 1;
            }
            is_moving = true;
        }
    }
}
