//! The features or the samples that a view shows.

use std::ops::Range;

/// A summary names this many runs of indices.
const LISTED: usize = 8;

/// Distinct indices below a count, in any order. All of them in order take no memory.
#[derive(Clone, Debug)]
pub(super) struct Subset {
    count: usize,
    kept: Option<Vec<usize>>,
}

impl Subset {
    pub(super) fn all(count: usize) -> Self {
        Self { count, kept: None }
    }

    pub(super) fn is_all(&self) -> bool {
        self.kept.is_none()
    }

    pub(super) fn len(&self) -> usize {
        self.kept.as_ref().map_or(self.count, Vec::len)
    }

    pub(super) fn get(&self, position: usize) -> usize {
        self.kept.as_ref().map_or(position, |kept| kept[position])
    }

    pub(super) fn to_vec(&self) -> Vec<usize> {
        (0..self.len()).map(|at| self.get(at)).collect()
    }

    /// The positions of the indices that pass a test.
    pub(super) fn positions(&self, mut passes: impl FnMut(usize) -> bool) -> Vec<usize> {
        (0..self.len()).filter(|&at| passes(self.get(at))).collect()
    }

    /// The position of each index, if it is kept.
    pub(super) fn places(&self) -> Vec<Option<usize>> {
        let mut places = vec![None; self.count];
        (0..self.len()).for_each(|at| places[self.get(at)] = Some(at));
        places
    }

    /// Keeps the indices at these positions, and tells whether that changes anything.
    pub(super) fn narrow(&mut self, positions: &[usize]) -> bool {
        assert!(positions.iter().all(|&at| at < self.len()), "a position is out of range");
        let changes = !positions.iter().copied().eq(0..self.len());
        if changes {
            self.kept = Some(positions.iter().map(|&at| self.get(at)).collect());
        }
        changes
    }

    pub(super) fn pick<T: Clone>(&self, items: &[T]) -> Vec<T> {
        (0..self.len()).map(|at| items[self.get(at)].clone()).collect()
    }

    /// The indices at these positions, if they follow one another.
    pub(super) fn run(&self, positions: Range<usize>) -> Option<Range<usize>> {
        let Some(kept) = &self.kept else { return Some(positions) };
        let kept = &kept[positions];
        let run = *kept.first()?..kept[0] + kept.len();
        kept.iter().copied().eq(run.clone()).then_some(run)
    }

    /// The indices at these positions, as runs of consecutive ones.
    pub(super) fn runs(&self, positions: Range<usize>) -> Vec<Range<usize>> {
        let Some(kept) = &self.kept else { return Vec::from([positions]) };
        let runs = kept[positions].chunk_by(|before, after| before + 1 == *after);
        runs.map(|run| run[0]..run[0] + run.len()).collect()
    }
}

/// Indices as `--bands` takes them, after their number: `5 (0-2, 7, 9)`.
pub(super) fn ranges(indices: &[usize]) -> String {
    let runs = indices.chunk_by(|before, after| before + 1 == *after);
    let mut words: Vec<_> = (runs.take(LISTED + 1))
        .map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        })
        .collect();
    if let Some(beyond) = words.get_mut(LISTED) {
        "...".clone_into(beyond);
    }
    format!("{} ({})", indices.len(), words.join(", "))
}
