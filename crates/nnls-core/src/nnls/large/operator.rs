//! Products with a large dictionary, shared among threads in pieces that depend on its shape alone.

use std::convert::Infallible;

use super::newton::add;
use super::rough::{Narrow, Rough};
use crate::batch::Atoms;
use crate::kernel::{Isa, Kernel, Panel, dispatch, vector};
use crate::sparse::{self, Sparse, SparseRef};
use crate::{Watch, pass};

/// Stored entries that make a task worth handing to another thread.
const TASK: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Operator<'a> {
    pub atoms: &'a Atoms,
    pub transpose: Option<&'a Sparse>,
    pub watch: &'a Watch<'a>,
    pub rough: Option<&'a Rough>,
}

impl Operator<'_> {
    /// The same without rounding.
    pub fn exact(self) -> Self {
        Self { rough: None, ..self }
    }

    /// Sets `out` to `A x`.
    pub fn times(self, x: &[f64], out: &mut [f64]) {
        if let Some(rows) = self.transpose {
            let piece = self.piece(rows.ncols(), rows.val().len());
            self.share(&mut out[..rows.ncols()], piece, |first, out| {
                gather(rows.as_ref(), first.., x, out)
            });
        } else if let Some(matrix) = self.atoms.sparse() {
            out.fill(0.0);
            x.iter().enumerate().for_each(|(atom, &x)| sparse::add_column(matrix, atom, x, out));
        } else {
            let (panel, length) = (self.atoms.panel(), out.len());
            let terms = Vec::from_iter(x.iter().copied().enumerate().filter(|term| term.1 != 0.0));
            let times = |(): &mut (), terms| {
                Ok::<_, Infallible>(match self.rough {
                    Some(rough) => rough.times(terms, length),
                    None => dispatch(Times { panel, terms }),
                })
            };
            let pieces = terms.chunks(self.piece(terms.len(), terms.len() * length / 4));
            let Ok(parts) = pass::run(self.watch, pieces, || (), times);
            out.fill(0.0);
            parts.iter().for_each(|part| add(out, 1.0, part));
        }
    }

    /// Sets `out[i]` to the inner product of `v` and the atom `wanted[i]`.
    pub fn adjoint(self, v: &[f64], wanted: &[usize], out: &mut [f64]) {
        let (panel, matrix) = (self.atoms.panel(), self.atoms.sparse());
        let per_atom =
            matrix.map_or(panel.nrows(), |matrix| matrix.val().len() / matrix.ncols() + 1);
        let piece = self.piece(wanted.len(), per_atom * wanted.len());
        let rough = self.rough.map(|rough| (rough, Narrow::new(v.iter().copied())));
        self.share(&mut out[..wanted.len()], piece, |first, out| {
            let wanted = &wanted[first..];
            match (matrix, &rough) {
                (Some(matrix), _) => gather(matrix, wanted.iter().copied(), v, out),
                (None, Some((rough, v))) => rough.adjoint(v, wanted, out),
                (None, None) => dispatch(Adjoint { values: panel.values(), v, wanted, out }),
            }
        });
    }

    fn piece(self, length: usize, entries: usize) -> usize {
        length.div_ceil((entries / TASK).clamp(1, 32)).max(1)
    }

    fn share(self, out: &mut [f64], piece: usize, task: impl Fn(usize, &mut [f64]) + Sync) {
        let pieces = out.chunks_mut(piece).enumerate();
        let task = |(): &mut (), (index, out): (usize, &mut [f64])| {
            task(index * piece, out);
            Ok::<(), Infallible>(())
        };
        let Ok(_) = pass::run(self.watch, pieces, || (), task);
    }
}

fn gather(matrix: SparseRef<'_>, columns: impl Iterator<Item = usize>, v: &[f64], out: &mut [f64]) {
    for (out, col) in out.iter_mut().zip(columns) {
        *out = sparse::entries(matrix, col).map(|(row, value)| value * v[row]).sum();
    }
}

/// The inner product, in four running sums so that it need not wait for each addition.
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((blocks, rest), mut sums) = (a.as_chunks::<4>(), [0.0; 4]);
    for (a, b) in blocks.iter().zip(b.as_chunks::<4>().0) {
        (0..4).for_each(|k| sums[k] += a[k] * b[k]);
    }
    sums.iter().sum::<f64>()
        + rest.iter().zip(&b[4 * blocks.len()..]).map(|(a, b)| a * b).sum::<f64>()
}

pub(super) fn norm(a: &[f64]) -> f64 {
    dot(a, a).sqrt()
}

struct Times<'a> {
    panel: &'a Panel,
    terms: &'a [(usize, f64)],
}

impl Kernel for Times<'_> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> Vec<f64> {
        let mut out = vec![0.0; self.panel.stride()];
        vector::combine(
            isa,
            self.terms.iter().map(|&(atom, x)| (x, self.panel.col(atom))),
            &mut out,
        );
        out
    }
}

struct Adjoint<'a> {
    values: &'a [f64],
    v: &'a [f64],
    wanted: &'a [usize],
    out: &'a mut [f64],
}

impl Kernel for Adjoint<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { values, v, wanted, out } = self;
        vector::dots_at(isa, values, |i| wanted[i] * v.len(), v, out);
    }
}
