//! Products with a large dictionary, shared among threads in pieces that depend on its shape alone.

use std::convert::Infallible;

use super::newton::add;
use crate::batch::Atoms;
use crate::kernel::{Isa, Kernel, Loadable, dispatch, vector, zeroed};
use crate::sparse::{self, Sparse, SparseRef};
use crate::{Watch, pass};

/// Stored entries that make a task worth handing to another thread.
const TASK: usize = 1 << 16;

/// Dense atoms in 16 bits. A quarter of the memory traffic is worth a few more Newton steps.
#[derive(Debug)]
pub(super) struct Rough {
    values: Vec<i16>,
    /// What 1 stands for in each atom.
    steps: Vec<f64>,
}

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

    /// A copy to serve as [`rough`](Self::rough).
    pub fn round(self) -> Option<Rough> {
        const ATOMS: usize = 64;
        let panel = Some(self.atoms.panel()).filter(|panel| panel.ncols() > 0)?;
        let (mut values, mut steps) = (zeroed(panel.values().len())?, vec![0.0; panel.ncols()]);
        let pieces = values
            .chunks_mut(ATOMS * panel.stride())
            .zip(steps.chunks_mut(ATOMS))
            .zip(panel.values().chunks(ATOMS * panel.stride()));
        let round = |(): &mut (), ((out, steps), atoms)| {
            dispatch(Round { atoms, out, steps });
            Ok::<(), Infallible>(())
        };
        let Ok(_) = pass::run(self.watch, pieces, || (), round);
        Some(Rough { values, steps })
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
            let mut terms =
                Vec::from_iter(x.iter().copied().enumerate().filter(|term| term.1 != 0.0));
            if let Some(rough) = self.rough {
                terms.iter_mut().for_each(|(atom, x)| *x *= rough.steps[*atom]);
            }
            let times = |(): &mut (), terms| {
                let mut out = vec![0.0; length];
                match self.rough {
                    Some(rough) => dispatch(Times { values: &rough.values, terms, out: &mut out }),
                    None => dispatch(Times { values: panel.values(), terms, out: &mut out }),
                }
                Ok::<_, Infallible>(out)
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
        self.share(&mut out[..wanted.len()], piece, |first, out| {
            let wanted = &wanted[first..];
            match (matrix, self.rough) {
                (Some(matrix), _) => gather(matrix, wanted.iter().copied(), v, out),
                (None, Some(Rough { values, steps })) => {
                    dispatch(Adjoint { values, v, wanted, out });
                    out.iter_mut().zip(wanted).for_each(|(out, &atom)| *out *= steps[atom]);
                }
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

struct Round<'a> {
    atoms: &'a [f64],
    out: &'a mut [i16],
    steps: &'a mut [f64],
}

impl Kernel for Round<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        /// Adding this leaves the nearest integer in the low bits of a float.
        const SHIFTER: f64 = 1.5 * (1_u64 << 52) as f64;
        let stride = self.atoms.len() / self.steps.len();
        for ((atom, out), step) in
            self.atoms.chunks(stride).zip(self.out.chunks_mut(stride)).zip(self.steps)
        {
            *step = vector::max_abs(isa, atom).max(1e-300) / f64::from(i16::MAX);
            let per_step = step.recip();
            for (out, value) in out.iter_mut().zip(atom) {
                *out = (value * per_step + SHIFTER).to_bits() as i16;
            }
        }
    }
}

struct Times<'a, T> {
    values: &'a [T],
    terms: &'a [(usize, f64)],
    out: &'a mut [f64],
}

impl<T: Loadable> Kernel for Times<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { values, terms, out } = self;
        let stride = out.len();
        vector::combine(isa, terms.iter().map(|&(atom, x)| (x, &values[atom * stride..])), out);
    }
}

struct Adjoint<'a, T> {
    values: &'a [T],
    v: &'a [f64],
    wanted: &'a [usize],
    out: &'a mut [f64],
}

impl<T: Loadable> Kernel for Adjoint<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { values, v, wanted, out } = self;
        vector::dots_at(isa, values, |i| wanted[i] * v.len(), v, out);
    }
}
