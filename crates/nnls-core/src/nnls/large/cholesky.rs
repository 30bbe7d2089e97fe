//! A sparse Cholesky factor of the Gram matrix, for dictionaries whose structure allows one.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::cholesky::{LltRef, SymbolicCholesky, factorize_symbolic_cholesky};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMat};
use faer::{Conj, MatMut, Par, Side};

use crate::Watch;
use crate::sparse::{Sparse, SparseRef, entries};

/// The most entries of the Gram matrix or its factor: 64 MB, and under a second to factor.
const MOST_ENTRIES: usize = 1 << 23;
/// The most multiply-adds for forming the Gram matrix.
const MOST_WORK: usize = 1 << 30;
/// Added to the diagonal, so that dependent atoms do not stop the factorization.
const JITTERS: [f64; 3] = [1e-14, 1e-11, 1e-8];

/// The lower triangle of `AᵀA`, and the structure of its factor.
#[derive(Debug)]
pub(super) struct Pattern {
    gram: Sparse,
    symbolic: SymbolicCholesky<u64>,
}

impl Pattern {
    /// `None` if either would be too large.
    pub fn new(matrix: SparseRef<'_>, transpose: SparseRef<'_>) -> Option<Self> {
        let count = matrix.ncols();
        let work =
            (0..transpose.ncols()).map(|row| transpose.val_of_col(row).len().saturating_pow(2));
        if work.fold(0, usize::saturating_add) > MOST_WORK {
            return None;
        }
        let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
        let (mut sums, mut seen) = (vec![0.0; count], vec![usize::MAX; count]);
        for atom in 0..count {
            let start = rows.len();
            rows.push(atom as u64);
            seen[atom] = atom;
            for (row, value) in entries(matrix, atom) {
                for (other, entry) in entries(transpose, row).filter(|entry| entry.0 >= atom) {
                    if std::mem::replace(&mut seen[other], atom) != atom {
                        rows.push(other as u64);
                    }
                    sums[other] += value * entry;
                }
            }
            rows[start..].sort_unstable();
            values.extend(
                rows[start..].iter().map(|&other| std::mem::take(&mut sums[other as usize])),
            );
            starts.push(Some(rows.len()).filter(|&size| size <= MOST_ENTRIES)? as u64);
        }
        let gram = Sparse::new(
            SymbolicSparseColMat::new_checked(count, count, starts, None, rows),
            values,
        );
        let symbolic = factorize_symbolic_cholesky(
            gram.symbolic(),
            Side::Lower,
            Default::default(),
            Default::default(),
        )
        .ok()?;
        (symbolic.len_val() <= MOST_ENTRIES).then_some(Self { gram, symbolic })
    }

    /// Whether so much of the factor is filled in that sparsity gains little.
    pub fn is_crowded(&self) -> bool {
        self.symbolic.len_val() > self.gram.ncols().pow(2) / 10
    }
}

pub(super) struct Factor<'a> {
    pattern: &'a Pattern,
    ridge: &'a [f64],
    watch: &'a Watch<'a>,
    matrix: Vec<f64>,
    values: Vec<f64>,
    memory: MemBuffer,
}

impl<'a> Factor<'a> {
    pub fn new(pattern: &'a Pattern, ridge: &'a [f64], watch: &'a Watch<'a>) -> Self {
        let symbolic = &pattern.symbolic;
        let scratch = symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default());
        let memory =
            MemBuffer::new(scratch.or(symbolic.solve_in_place_scratch::<f64>(1, Par::Seq)));
        Self {
            pattern,
            ridge,
            watch,
            matrix: Vec::new(),
            values: vec![0.0; symbolic.len_val()],
            memory,
        }
    }

    /// Factors the Gram matrix with `extra(j)` added to its diagonal. An atom for which that is
    /// `None` is cut off from the others. False if that fails or the run has stopped.
    pub fn refactor(&mut self, extra: impl Fn(usize) -> Option<f64>) -> bool {
        let Pattern { gram, symbolic } = self.pattern;
        JITTERS.into_iter().take_while(|_| self.watch.poll().is_none()).any(|jitter| {
            self.matrix.clear();
            for atom in 0..gram.ncols() {
                let own = extra(atom);
                self.matrix.extend(entries(gram.as_ref(), atom).map(|(other, value)| match own {
                    _ if other == atom => {
                        own.map_or(1.0, |own| value + own + self.ridge[atom] + jitter)
                    }
                    Some(_) if extra(other).is_some() => value,
                    _ => 0.0,
                }));
            }
            let (matrix, stack) = (
                SparseColMatRef::new(gram.symbolic(), &self.matrix),
                MemStack::new(&mut self.memory),
            );
            let (regularization, parameters) = Default::default();
            symbolic
                .factorize_numeric_llt(
                    &mut self.values,
                    matrix,
                    Side::Lower,
                    regularization,
                    Par::Seq,
                    stack,
                    parameters,
                )
                .is_ok()
        })
    }

    pub fn solve(&mut self, v: &[f64]) -> Vec<f64> {
        let mut solution = v.to_vec();
        let column = MatMut::from_column_major_slice_mut(&mut solution, v.len(), 1);
        let stack = MemStack::new(&mut self.memory);
        LltRef::new(&self.pattern.symbolic, &self.values).solve_in_place_with_conj(
            Conj::No,
            column,
            Par::Seq,
            stack,
        );
        solution
    }
}
