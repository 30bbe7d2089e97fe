//! Which supports are allowed, and what they count for.

use nnls_core::Sum;

use crate::{Error, Settings};

/// The rules for the atoms of a dictionary. Under `sum <= 1` there is one more atom, the slack: it
/// is zero and always allowed, and makes the sum exactly 1.
#[derive(Debug)]
pub(crate) struct Rules {
    pub slack: Option<usize>,
    pub is_summed: bool,
    is_always: Vec<bool>,
    /// The first atom of each atom's group, if some group has several.
    leaders: Option<Vec<usize>>,
}

impl Rules {
    pub fn new(settings: &Settings, atoms: usize) -> Result<Self, Error> {
        let used = [
            (settings.sum != Sum::Free, "a sum constraint"),
            (settings.groups.is_some(), "groups"),
            (!settings.always.is_empty(), "atoms that are always allowed"),
            (settings.node_limit.is_some(), "a node limit"),
        ];
        if let Some(&(_, option)) =
            used.iter().find(|option| option.0 && !settings.method.is_exact())
        {
            return Err(Error::Unsupported { method: settings.method.name(), option });
        }
        let slack = matches!(settings.sum, Sum::AtMostOne | Sum::OneWithShade).then_some(atoms);
        let mut is_always = vec![false; atoms];
        for &atom in &settings.always {
            *is_always.get_mut(atom).ok_or(Error::NoSuchAtom { atom, atoms })? = true;
        }
        is_always.extend(slack.map(|_| true));
        let mut leaders = None;
        if let Some(labels) = &settings.groups {
            if labels.len() != atoms {
                return Err(Error::GroupCount { found: labels.len(), atoms });
            }
            let mut first = std::collections::HashMap::new();
            let all = Vec::from_iter(
                (0..atoms).map(|atom| *first.entry(labels[atom]).or_insert(atom)).chain(slack),
            );
            leaders = (first.len() < atoms).then_some(all);
        }
        Ok(Self { slack, is_summed: settings.sum != Sum::Free, is_always, leaders })
    }

    /// The number of atoms, the slack included.
    pub fn len(&self) -> usize {
        self.is_always.len()
    }

    #[inline]
    pub fn is_always(&self, atom: usize) -> bool {
        self.is_always[atom]
    }

    pub fn always(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&atom| self.is_always[atom])
    }

    pub fn has_groups(&self) -> bool {
        self.leaders.is_some()
    }

    /// The first atom of the group.
    #[inline]
    pub fn group(&self, atom: usize) -> usize {
        self.leaders.as_ref().map_or(atom, |leaders| leaders[atom])
    }

    /// The other atoms of the group.
    pub fn rivals(&self, atom: usize) -> impl Iterator<Item = usize> {
        let (group, end) = (self.group(atom), if self.has_groups() { self.len() } else { 0 });
        (group..end).filter(move |&other| other != atom && self.group(other) == group)
    }

    /// How many nonzeros a support counts for, or `None` if it has two atoms of one group.
    pub fn level(&self, support: &[usize]) -> Option<usize> {
        let clashes = |at: usize| {
            support[..at].iter().any(|&other| self.group(other) == self.group(support[at]))
        };
        let is_allowed = !self.has_groups() || !(0..support.len()).any(clashes);
        is_allowed.then(|| support.iter().filter(|&&atom| !self.is_always[atom]).count())
    }

    /// The lowest level with a feasible support.
    pub fn lowest_level(&self) -> usize {
        usize::from(self.is_summed && self.always().next().is_none())
    }

    /// The highest level that can help, for atoms of this many rows: some optimum has independent
    /// atoms, and a sum is one more row.
    pub fn highest_level(&self, rows: usize) -> usize {
        self.group_sizes().len().min(rows + usize::from(self.is_summed))
    }

    /// About how many supports have this level or less.
    pub fn supports(&self, level: usize) -> f64 {
        let mut counts = vec![0.0; level + 1];
        counts[0] = 1.0;
        for size in self.group_sizes() {
            (1..=level).rev().for_each(|at| counts[at] += counts[at - 1] * size as f64);
        }
        counts.iter().sum::<f64>() * 2_f64.powi(self.always().count() as i32)
    }

    /// The number of counted atoms in each group that has some.
    fn group_sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.len()];
        (0..self.len())
            .filter(|&atom| !self.is_always[atom])
            .for_each(|atom| sizes[self.group(atom)] += 1);
        sizes.retain(|&size| size > 0);
        sizes
    }
}
