//! Products with a large dictionary, shared among threads in pieces that depend on its shape alone.

use std::convert::Infallible;

use crate::batch::Atoms;
use crate::kernel::{Isa, Kernel, dispatch, padded, vector, zeroed};
use crate::sparse::{self, Sparse, SparseRef};
use crate::{Real, Watch, pass};

/// Stored entries that make a task worth handing to another thread.
const TASK: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Operator<'a> {
    pub atoms: &'a Atoms,
    pub transpose: Option<&'a Sparse>,
    pub watch: &'a Watch<'a>,
    /// The dense atoms in single precision, where half the memory traffic is worth their rounding.
    pub rough: Option<&'a [f32]>,
}

impl Operator<'_> {
    /// The same without rounding.
    pub fn exact(self) -> Self {
        Self { rough: None, ..self }
    }

    /// A copy to serve as [`rough`](Self::rough).
    pub fn round(self) -> Option<Vec<f32>> {
        let values = self.atoms.panel().values();
        let mut rough = zeroed(values.len()).filter(|_| !values.is_empty())?;
        self.share(&mut rough, 1 << 19, |first, out| {
            out.iter_mut().zip(&values[first..]).for_each(|(out, &value)| *out = value as f32);
        });
        Some(rough)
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
            // Long runs of each atom, so that memory is read as streams.
            let (panel, piece) =
                (self.atoms.panel(), padded(out.len().div_ceil(2 * out.len().div_ceil(2048))));
            let stride = panel.stride();
            self.share(out, piece, |first, out| match self.rough {
                Some(values) => dispatch(Times { values: &values[first..], stride, x, out }),
                None => dispatch(Times { values: &panel.values()[first..], stride, x, out }),
            });
        }
    }

    /// Sets `out[i]` to the inner product of `v` and the atom `wanted[i]`.
    pub fn adjoint(self, v: &[f64], wanted: &[usize], out: &mut [f64]) {
        let (panel, matrix) = (self.atoms.panel(), self.atoms.sparse());
        let per_atom =
            matrix.map_or(panel.nrows(), |matrix| matrix.val().len() / matrix.ncols() + 1);
        let piece = self.piece(wanted.len(), per_atom * wanted.len());
        self.share(&mut out[..wanted.len()], piece, |first, out| {
            let wanted = &wanted[first..];
            match (matrix, self.rough) {
                (Some(matrix), _) => gather(matrix, wanted.iter().copied(), v, out),
                (None, Some(values)) => dispatch(Adjoint { values, v, wanted, out }),
                (None, None) => dispatch(Adjoint { values: panel.values(), v, wanted, out }),
            }
        });
    }

    fn piece(self, length: usize, entries: usize) -> usize {
        length.div_ceil((entries / TASK).clamp(1, 32)).max(1)
    }

    fn share<T: Send>(self, out: &mut [T], piece: usize, task: impl Fn(usize, &mut [T]) + Sync) {
        let pieces = out.chunks_mut(piece).enumerate();
        let task = |(): &mut (), (index, out): (usize, &mut [T])| {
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

struct Times<'a, T> {
    values: &'a [T],
    stride: usize,
    x: &'a [f64],
    out: &'a mut [f64],
}

impl<T: Real> Kernel for Times<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { values, stride, x, out } = self;
        out.fill(0.0);
        let used = x.iter().enumerate().filter(|term| *term.1 != 0.0);
        vector::combine(isa, used.map(|(atom, &x)| (x, &values[atom * stride..])), out);
    }
}

struct Adjoint<'a, T> {
    values: &'a [T],
    v: &'a [f64],
    wanted: &'a [usize],
    out: &'a mut [f64],
}

impl<T: Real> Kernel for Adjoint<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { values, v, wanted, out } = self;
        vector::dots_at(isa, values, |i| wanted[i] * v.len(), v, out);
    }
}
