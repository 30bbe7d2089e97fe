//! The best support known at each level, and what is proved about it.

use serde::{Deserialize, Serialize};

use super::problem::Problem;

/// A gap counts as closed when it is at most this share of the residual norm,
const CLOSED_SHARE: f64 = 1e-5;
/// held between these shares of the column's norm.
const CLOSED: (f64, f64) = (1e-12, 2.5e-10);
/// Pads a support that has fewer atoms than its level allows.
const NONE: u16 = u16::MAX;

/// Errors are squared, and never rise with the level. A level stands for at most that many nonzeros.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Incumbents {
    pub lowest: usize,
    levels: Vec<Level>,
    /// The support of each level, in room for that level and the `spare` atoms that do not count.
    atoms: Vec<u16>,
    spare: usize,
    norm: f64,
    /// A residual norm this small is lost in the rounding of the result, and counts as zero.
    negligible: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Level {
    error: f64,
    /// No support of this level has a lower error.
    floor: f64,
    /// Only errors below this are worth finding.
    bar: f64,
}

impl Incumbents {
    /// Starts the levels `lowest..=highest` at the empty support.
    pub fn reset(&mut self, (lowest, highest): (usize, usize), problem: &Problem<'_>) {
        let (spare, energy) = (problem.rules.always().count(), problem.energy);
        self.negligible = problem.spacing * energy.sqrt();
        (self.lowest, self.spare, self.norm) = (lowest, spare, energy.sqrt());
        let empty = Level { error: energy, floor: 0.0, bar: self.closing(energy) };
        self.levels.clear();
        self.levels.resize(highest + 1 - lowest, empty);
        self.atoms.clear();
        self.atoms.resize(self.start(highest + 1), NONE);
    }

    pub fn highest(&self) -> usize {
        self.lowest + self.levels.len() - 1
    }

    pub fn error(&self, level: usize) -> f64 {
        self.at(level).error
    }

    pub fn floor(&self, level: usize) -> f64 {
        self.at(level).floor
    }

    #[inline]
    pub fn bar(&self, level: usize) -> f64 {
        self.at(level).bar
    }

    pub fn is_closed(&self, level: usize) -> bool {
        self.floor(level) >= self.closing(self.error(level))
    }

    pub fn support(&self, level: usize) -> impl Iterator<Item = usize> {
        let level = level.clamp(self.lowest, self.highest());
        let atoms = self.atoms[self.start(level)..self.start(level + 1)].iter();
        atoms.take_while(|&&atom| atom != NONE).map(|&atom| atom.into())
    }

    /// Keeps a feasible support of this `level` wherever it is better.
    pub fn offer(&mut self, level: usize, error: f64, support: &[usize]) {
        let bar = self.closing(error);
        for level in level.max(self.lowest)..=self.highest() {
            let (room, known) =
                (self.start(level)..self.start(level + 1), &mut self.levels[level - self.lowest]);
            if error >= known.error {
                return;
            }
            (known.error, known.bar) = (error, known.bar.min(bar));
            let atoms = support.iter().map(|&atom| atom as u16).chain(std::iter::repeat(NONE));
            self.atoms[room].iter_mut().zip(atoms).for_each(|(slot, atom)| *slot = atom);
        }
    }

    /// Takes what another search of the same column found. Ties stay as they are.
    pub fn merge(&mut self, other: &Self) {
        for level in self.lowest..=self.highest() {
            if other.error(level) < self.error(level) {
                self.offer(level, other.error(level), &Vec::from_iter(other.support(level)));
            }
        }
    }

    /// Asks each level only whether its error is below `ceiling(level)`. Returns those, from the
    /// first to the last, for which that is not yet known.
    pub fn ask(&mut self, ceiling: impl Fn(usize) -> f64) -> Option<(usize, usize)> {
        let mut open = None;
        for level in self.lowest..=self.highest() {
            let bar = self.closing(self.error(level).min(ceiling(level)));
            let is_open = self.floor(level) < bar;
            self.levels[level - self.lowest].bar = if is_open { bar } else { 0.0 };
            open =
                if is_open { Some((open.map_or(level, |(first, _)| first), level)) } else { open };
        }
        open
    }

    /// Notes that no support of a level lies below both its bar and `unexplored(level)`.
    pub fn prove(&mut self, unexplored: impl Fn(usize) -> f64) {
        for (level, known) in (self.lowest..).zip(&mut self.levels) {
            known.floor = known.floor.max(known.bar.min(unexplored(level)));
        }
    }

    /// Notes that a level's support is optimal.
    pub fn close(&mut self, level: usize) {
        self.levels[level - self.lowest].floor = self.error(level);
    }

    /// Forgets the last levels while they are no better than the one before.
    pub fn trim(&mut self) {
        while matches!(self.levels[..], [.., before, last] if last.error >= before.error) {
            self.levels.pop();
        }
        self.atoms.truncate(self.start(self.highest() + 1));
    }

    /// Notes a bound that holds for every level.
    pub fn raise(&mut self, floor: f64) {
        self.levels.iter_mut().for_each(|known| known.floor = known.floor.max(floor));
    }

    #[inline]
    fn at(&self, level: usize) -> &Level {
        &self.levels[level.saturating_sub(self.lowest).min(self.levels.len() - 1)]
    }

    fn start(&self, level: usize) -> usize {
        let before = level - self.lowest;
        before * (self.lowest + self.spare) + before * before.saturating_sub(1) / 2
    }

    /// The bound that closes the gap to `error`.
    fn closing(&self, error: f64) -> f64 {
        let norm = error.max(0.0).sqrt();
        let tolerance = (CLOSED_SHARE * norm).clamp(CLOSED.0 * self.norm, CLOSED.1 * self.norm);
        if norm <= self.negligible { 0.0 } else { (norm - tolerance).max(0.0).powi(2) }
    }
}
