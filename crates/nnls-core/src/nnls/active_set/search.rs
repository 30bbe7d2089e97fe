//! The active-set iteration for one column. Every iterate is feasible, and no step goes uphill.

use super::{Edge, Entry, System};
use crate::batch::{Atoms, Limits};
use crate::kernel::{Isa, Panel, padded, vector};
use crate::{Status, Sum, Watch};

/// Corrections in a row, with no atom entering, before they are taken for noise.
pub(super) const MOST_CORRECTIONS: usize = 3;
/// An edge may hold this many times its atom's worth of the anchor. With more, the anchor would
/// drown the atom, and two such edges would look dependent.
const MOST_RATIO: f64 = 8.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Optimal,
    /// No atom wants to enter, but corrections on the passive set do not die down.
    Unsettled,
    Untrusted,
    OutOfPatience,
    Stopped(Status),
}

#[derive(Default)]
pub(super) struct SearchStorage {
    /// `x`, `y`, `may_grow`, and the other vectors of a [`Search`].
    pub vectors: Panel,
    pub edges: Vec<Edge>,
    support: Vec<usize>,
    members: Vec<usize>,
}

impl SearchStorage {
    pub fn fit(&mut self, atoms: usize) {
        self.vectors.reshape(atoms, 6);
    }
}

pub(super) struct Search<'a, S, F> {
    isa: S,
    pub system: F,
    atoms: &'a Atoms,
    limits: &'a Limits,
    watch: &'a Watch<'a>,
    pub x: &'a mut [f64],
    /// The slope along each atom's edge.
    pub y: &'a mut [f64],
    /// The inverse norm of each atom that is held but could grow, or shrink; zero for the others.
    may_grow: &'a mut [f64],
    may_shrink: &'a mut [f64],
    scores: &'a mut [f64],
    step: &'a mut [f64],
    pub edges: &'a mut Vec<Edge>,
    /// The passive atom that keeps the sum fixed, while that constraint is in force.
    anchor: Option<usize>,
    multiplier: f64,
    support: &'a mut Vec<usize>,
    /// Atoms waiting to be made passive by [`Self::rebuild`].
    members: &'a mut Vec<usize>,
    iterations: usize,
}

impl<'a, S: Isa, F: System<S>> Search<'a, S, F> {
    #[inline(always)]
    pub fn new(
        isa: S,
        system: F,
        atoms: &'a Atoms,
        limits: &'a Limits,
        watch: &'a Watch<'a>,
        storage: &'a mut SearchStorage,
    ) -> Self {
        storage.fit(atoms.len());
        let SearchStorage { vectors, edges, support, members } = storage;
        if edges.capacity() == 0 {
            edges.reserve(atoms.len().min(64));
            support.reserve(atoms.len().min(64));
        }
        let [x, y, may_grow, may_shrink, scores, step] = vectors.cols_mut();
        let (anchor, multiplier, iterations) = (None, 0.0, 0);
        Self {
            isa,
            system,
            atoms,
            limits,
            watch,
            x,
            y,
            may_grow,
            may_shrink,
            scores,
            step,
            edges,
            anchor,
            multiplier,
            support,
            members,
            iterations,
        }
    }

    /// Solves the system's column into row `column` of `out`, whose nonzeros are a guess if `warm`.
    #[inline(always)]
    pub fn solve(&mut self, out: &mut Panel, column: usize, warm: bool, patience: usize) -> Ending {
        let count = self.atoms.len();
        self.iterations = 0;
        self.members.clear();
        if warm {
            self.members.extend((0..count).filter(|&atom| out.col(atom)[column] != 0.0));
        }
        // The optimum under `sum <= 1` is the free one if that fits, and otherwise sums to 1.
        let mut summed = self.limits.sum == Sum::One;
        let ending = loop {
            let (Ok(ending) | Err(ending)) = self.search(summed, patience);
            if summed || self.limits.sum == Sum::Free {
                break ending;
            }
            let excess = vector::dot(self.isa, self.x, self.atoms.shares()) - self.limits.total;
            if excess <= 0.0 {
                break ending;
            } else if !matches!(ending, Ending::Optimal | Ending::Unsettled) {
                self.retreat(excess);
                break ending;
            }
            self.members.clear();
            self.members.extend(self.edges.iter().map(|edge| edge.atom));
            summed = true;
        };
        let stride = out.stride();
        for (out, x) in out.values_mut()[column..].iter_mut().step_by(stride).zip(&*self.x) {
            *out = *x;
        }
        ending
    }

    /// The least slope by which a constraint holds the point, after [`Self::solve`]. An edge's
    /// slope is divided by its length, to which its noise is proportional.
    #[inline(always)]
    pub fn margin(&self) -> f64 {
        let (isa, zero, none) = (self.isa, self.isa.splat(0.0), self.isa.splat(f64::INFINITY));
        let share = self.anchor.map(|anchor| self.atoms.shares()[anchor]);
        let slack = share.filter(|_| self.limits.sum == Sum::AtMostOne);
        let mut least = isa.splat(slack.map_or(f64::INFINITY, |share| -self.multiplier * share));
        for at in (0..self.y.len()).step_by(S::WIDTH) {
            let mut y = isa.load(self.y, at);
            if let Some(share) = share {
                y = y / (isa.splat(1.0) + isa.load(self.atoms.shares(), at) / isa.splat(share));
            }
            least = least.min(zero.lt(isa.load(self.may_grow, at)).select(y, none));
            least = least.min(zero.lt(isa.load(self.may_shrink, at)).select(-y, none));
        }
        -(-least).largest()
    }

    #[inline(always)]
    fn search(&mut self, summed: bool, patience: usize) -> Result<Ending, Ending> {
        self.begin(summed);
        let mut corrections = 0;
        loop {
            self.descend()?;
            let noise = self.refresh();
            let drifted = self.system.needs_correction(self.edges, self.y, noise);
            let steepest = self.rank(noise);
            if steepest > 0.0 {
                self.spend_iteration(patience)?;
            }
            if self.enter_best(steepest)? {
                corrections = 0;
            } else if !drifted {
                return Ok(Ending::Optimal);
            } else if corrections == MOST_CORRECTIONS {
                return Ok(Ending::Unsettled);
            } else {
                corrections += 1;
            }
        }
    }

    #[inline(always)]
    fn begin(&mut self, summed: bool) {
        self.x.copy_from_slice(if summed { self.limits.vertex() } else { self.limits.start() });
        self.edges.clear();
        self.system.clear();
        self.anchor = None;
        if self.limits.boxed {
            (0..self.atoms.len()).for_each(|atom| self.hold(atom));
        } else {
            self.may_grow.copy_from_slice(self.atoms.inverse_norms());
            self.may_shrink.fill(0.0);
        }
        if summed {
            let atoms = 0..self.atoms.len();
            let loaded =
                atoms.max_by(|&a, &b| self.slack(a).total_cmp(&self.slack(b))).unwrap_or(0);
            self.members.retain(|&atom| atom != loaded);
            self.members.push(loaded);
            self.anchor = Some(loaded);
        }
    }

    #[inline(always)]
    fn spend_iteration(&mut self, patience: usize) -> Result<(), Ending> {
        if self.watch.budget().max_iterations.is_some_and(|most| self.iterations >= most) {
            return Err(Ending::Stopped(Status::IterationLimit));
        } else if self.iterations >= patience {
            return Err(Ending::OutOfPatience);
        }
        self.iterations += 1;
        self.poll(self.iterations)
    }

    /// Reads the clock now and then; for small problems it would cost as much as a step.
    #[inline(always)]
    fn poll(&self, count: usize) -> Result<(), Ending> {
        let due = count.is_multiple_of(8) || self.atoms.len() > 256;
        due.then(|| self.watch.poll())
            .flatten()
            .map_or(Ok(()), |status| Err(Ending::Stopped(status)))
    }

    /// Moves to the minimum over the passive atoms, dropping each that meets a bound on the way.
    #[inline(always)]
    pub fn descend(&mut self) -> Result<(), Ending> {
        loop {
            if !self.members.is_empty() {
                self.rebuild()?;
            }
            let size = self.edges.len();
            self.system.step(&mut self.step[..padded(size)]);
            let mut blocker = Blocker { fraction: 1.0, change: 0.0, position: None };
            let mut anchor_change = 0.0;
            for (position, (edge, &change)) in self.edges.iter().zip(&*self.step).enumerate() {
                blocker.consider(self.limits, edge.atom, self.x[edge.atom], change, position);
                anchor_change -= edge.ratio * change;
            }
            if let Some(anchor) = self.anchor {
                blocker.consider(self.limits, anchor, self.x[anchor], anchor_change, size);
                self.shift(anchor, blocker.fraction * anchor_change);
            }
            for position in 0..size {
                self.shift(self.edges[position].atom, blocker.fraction * self.step[position]);
            }
            self.system.advance(blocker.fraction);

            let Some(position) = blocker.position else { return Ok(()) };
            let atom = if position < size {
                self.system.remove(position);
                self.edges.remove(position).atom
            } else {
                self.members.extend(self.edges.iter().map(|edge| edge.atom));
                self.anchor.expect("only an anchor lies past the edges")
            };
            let bounds =
                if blocker.change < 0.0 { self.limits.lower() } else { self.limits.upper() };
            self.x[atom] = bounds[atom];
            self.hold(atom);
            self.poll(1)?;
        }
    }

    #[inline(always)]
    fn shift(&mut self, atom: usize, change: f64) {
        let (lower, upper, x) =
            (self.limits.lower()[atom], self.limits.upper()[atom], self.x[atom] + change);
        self.x[atom] = if x < lower {
            lower
        } else if x > upper {
            upper
        } else {
            x
        };
    }

    /// Factors the waiting members afresh, around a new anchor if the sum is fixed.
    #[inline(always)]
    fn rebuild(&mut self) -> Result<(), Ending> {
        self.edges.clear();
        self.system.clear();
        if self.anchor.is_some() {
            let shares = self.atoms.shares();
            let largest = self.members.iter().map(|&atom| shares[atom]).fold(0.0, f64::max);
            let fit =
                self.members.iter().copied().filter(|&atom| shares[atom] * MOST_RATIO >= largest);
            self.anchor = fit.max_by(|&a, &b| self.slack(a).total_cmp(&self.slack(b)));
        }
        self.refresh();
        for index in 0..self.members.len() {
            let atom = self.members[index];
            if Some(atom) == self.anchor {
                (self.may_grow[atom], self.may_shrink[atom]) = (0.0, 0.0);
            } else if !self.enter(atom, 0.0)? {
                self.hold(atom);
            }
            self.poll(index + 1)?;
        }
        self.members.clear();
        Ok(())
    }

    /// How much of the sum an atom could take or give before it meets a bound.
    fn slack(&self, atom: usize) -> f64 {
        let room = (self.x[atom] - self.limits.lower()[atom])
            .min(self.limits.upper()[atom] - self.x[atom]);
        room * self.atoms.shares()[atom]
    }

    /// Marks an atom as not passive.
    #[inline(always)]
    fn hold(&mut self, atom: usize) {
        let (x, weight) = (self.x[atom], self.atoms.inverse_norms()[atom]);
        self.may_grow[atom] = if x < self.limits.upper()[atom] { weight } else { 0.0 };
        self.may_shrink[atom] = if x > self.limits.lower()[atom] { weight } else { 0.0 };
    }

    /// Recomputes the slopes, and returns their rounding error.
    #[inline(always)]
    pub fn refresh(&mut self) -> f64 {
        if let Some(anchor) = self.anchor {
            self.restore_sum(anchor);
        }
        self.support.clear();
        if self.limits.boxed || self.limits.sum != Sum::Free {
            self.support.extend((0..self.atoms.len()).filter(|&atom| self.x[atom] != 0.0));
        } else {
            self.support.extend(self.edges.iter().map(|edge| edge.atom));
        }
        let noise = self.system.gradient(self.x, self.support, self.edges, self.y);
        if let Some(anchor) = self.anchor {
            let shares = self.atoms.shares();
            self.multiplier = self.y[anchor] / shares[anchor];
            vector::combine(self.isa, [(-self.multiplier, shares)].into_iter(), self.y);
        }
        noise
    }

    /// Steps keep the sum only to their own rounding, which must not build up or outlive them.
    #[inline(always)]
    fn restore_sum(&mut self, anchor: usize) {
        let shares = self.atoms.shares();
        for index in 0..=self.edges.len() {
            let excess = vector::dot(self.isa, self.x, shares) - self.limits.total;
            let terms = self.x.iter().zip(shares).map(|(x, share)| x.abs() * share);
            let size = if self.limits.boxed { terms.sum() } else { self.limits.total };
            if excess.abs() <= 2.0 * f64::EPSILON * size && !(index == 0 && self.edges.is_empty()) {
                return;
            }
            let atom = index.checked_sub(1).map_or(anchor, |position| self.edges[position].atom);
            self.shift(atom, -excess / shares[atom]);
        }
    }

    /// Scores each held atom by how far its slope exceeds the noise, and returns the best score.
    #[inline(always)]
    pub fn rank(&mut self, noise: f64) -> f64 {
        let isa = self.isa;
        let per_share = self.anchor.map(|anchor| isa.splat(noise / self.atoms.shares()[anchor]));
        let mut best = isa.splat(0.0);
        for at in (0..self.y.len()).step_by(S::WIDTH) {
            let (y, mut noise) = (isa.load(self.y, at), isa.splat(noise));
            if let Some(per_share) = per_share {
                noise = noise.add_product(per_share, isa.load(self.atoms.shares(), at));
            }
            let mut score = (-y - noise) * isa.load(self.may_grow, at);
            if self.limits.boxed || per_share.is_some() {
                score = score.max((y - noise) * isa.load(self.may_shrink, at));
            }
            score.store(self.scores, at);
            best = best.max(score);
        }
        best.largest()
    }

    /// Makes the best-scoring atom that the system accepts passive. Ties go to the first.
    #[inline(always)]
    pub fn enter_best(&mut self, mut best: f64) -> Result<bool, Ending> {
        let isa = self.isa;
        while best > 0.0 {
            let mut atom = 0;
            while !isa.splat(best).le(isa.load(self.scores, atom)).any() {
                atom += S::WIDTH;
            }
            atom += isa.splat(best).le(isa.load(self.scores, atom)).first();
            if self.enter(atom, -self.y[atom].signum())? {
                let edge = self.edges[self.edges.len() - 1];
                if edge.ratio > MOST_RATIO {
                    self.members.extend(self.edges.iter().map(|edge| edge.atom).chain(self.anchor));
                }
                return Ok(true);
            }
            self.scores[atom] = 0.0;
            let mut next = isa.splat(0.0);
            for scores in self.scores.chunks_exact(S::WIDTH) {
                next = next.max(isa.load(scores, 0));
            }
            best = next.largest();
            self.poll(1)?;
        }
        Ok(false)
    }

    #[inline(always)]
    fn enter(&mut self, atom: usize, sign: f64) -> Result<bool, Ending> {
        let shares = self.atoms.shares();
        let edge = match self.anchor {
            Some(anchor) => Edge { atom, anchor, ratio: shares[atom] / shares[anchor] },
            None => Edge { atom, anchor: atom, ratio: 0.0 },
        };
        match self.system.push(self.edges, edge, self.y[atom], sign) {
            Entry::Added => {
                self.edges.push(edge);
                (self.may_grow[atom], self.may_shrink[atom]) = (0.0, 0.0);
                Ok(true)
            }
            Entry::Refused => Ok(false),
            Entry::Untrusted => Err(Ending::Untrusted),
        }
    }

    /// Goes back towards the start until the sum no longer exceeds its limit.
    fn retreat(&mut self, excess: f64) {
        let start = self.limits.start();
        let at_start: f64 = start.iter().zip(self.atoms.shares()).map(|(x, share)| x * share).sum();
        let room = (self.limits.total - at_start).max(0.0);
        for (x, start) in self.x.iter_mut().zip(start) {
            *x = start + (*x - start) * (room / (room + excess));
        }
    }
}

/// The first bound that a step meets.
struct Blocker {
    fraction: f64,
    change: f64,
    position: Option<usize>,
}

impl Blocker {
    /// Among bounds met together, as at a warm start, the largest change goes first.
    #[inline(always)]
    fn consider(&mut self, limits: &Limits, atom: usize, x: f64, change: f64, position: usize) {
        let (lower, upper) = (limits.lower()[atom], limits.upper()[atom]);
        if (x + change < lower) | (x + change > upper) {
            let fraction =
                ((if change < 0.0 { lower } else { upper } - x) / change).clamp(0.0, 1.0);
            if fraction < self.fraction
                || fraction == self.fraction && change.abs() > self.change.abs()
            {
                *self = Self { fraction, change, position: Some(position) };
            }
        }
    }
}
