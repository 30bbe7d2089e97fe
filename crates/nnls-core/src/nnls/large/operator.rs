//! Products with a large dictionary, shared among threads in pieces that depend on its shape alone.

use std::convert::Infallible;

use crate::batch::Atoms;
use crate::kernel::{Isa, Kernel, Panel, dispatch, padded, vector};
use crate::sparse::{self, Sparse, SparseRef};
use crate::{Watch, pass};

/// Stored entries that make a task worth handing to another thread.
const TASK: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Operator<'a> {
    pub atoms: &'a Atoms,
    pub transpose: Option<&'a Sparse>,
    pub watch: &'a Watch<'a>,
    /// Whether to use threads; with several columns they are busy already.
    pub is_shared: bool,
}

impl Operator<'_> {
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
            // Long runs of each atom, so that memory is read as streams.
            let (panel, piece) =
                (self.atoms.panel(), padded(out.len().div_ceil(2 * out.len().div_ceil(2048))));
            self.share(out, piece, |first, out| dispatch(Times { panel, x, first, out }));
        }
    }

    /// Sets `out[i]` to the inner product of `v` and the atom `wanted[i]`.
    pub fn adjoint(self, v: &[f64], wanted: &[usize], out: &mut [f64]) {
        let (panel, matrix) = (self.atoms.panel(), self.atoms.sparse());
        let per_atom =
            matrix.map_or(panel.nrows(), |matrix| matrix.val().len() / matrix.ncols() + 1);
        let piece = self.piece(wanted.len(), per_atom * wanted.len());
        self.share(&mut out[..wanted.len()], piece, |first, out| match matrix {
            Some(matrix) => gather(matrix, wanted[first..].iter().copied(), v, out),
            None => dispatch(Adjoint { panel, v, wanted: &wanted[first..], out }),
        });
    }

    fn piece(self, length: usize, entries: usize) -> usize {
        length.div_ceil((entries / TASK).clamp(1, 32)).max(1)
    }

    fn share(self, out: &mut [f64], piece: usize, task: impl Fn(usize, &mut [f64]) + Sync) {
        let pieces = out.chunks_mut(piece).enumerate();
        if self.is_shared {
            let task = |(): &mut (), (index, out): (usize, &mut [f64])| {
                task(index * piece, out);
                Ok::<(), Infallible>(())
            };
            let Ok(_) = pass::run(self.watch, pieces, || (), task);
        } else {
            pieces.for_each(|(index, out)| task(index * piece, out));
        }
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
    x: &'a [f64],
    first: usize,
    out: &'a mut [f64],
}

impl Kernel for Times<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { panel, x, first, out } = self;
        out.fill(0.0);
        let used = x.iter().enumerate().filter(|term| *term.1 != 0.0);
        vector::combine(isa, used.map(|(atom, &x)| (x, &panel.col(atom)[first..])), out);
    }
}

struct Adjoint<'a> {
    panel: &'a Panel,
    v: &'a [f64],
    wanted: &'a [usize],
    out: &'a mut [f64],
}

impl Kernel for Adjoint<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { panel, v, wanted, out } = self;
        vector::dots_at(isa, panel.values(), |i| wanted[i] * panel.stride(), v, out);
    }
}
