//! A chain of factors times dense vectors.
//!
//! Consecutive sparse factors take a tile of vectors through all of them while it is in cache. A dense
//! factor is one general product. The cuts depend on the shapes alone.

use std::convert::Infallible;
use std::ops::Range;

use faer::linalg::matmul::matmul_with_conj;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Conj, Mat, MatMut, MatRef, Par};
use nnls_core::kernel::{Panel, vectorized};
use nnls_core::{Watch, pass};

use crate::kernel::PIECE;
use crate::scalar::real;
use crate::{Factor, Scalar};

/// Multiply-adds that are worth waking a thread for.
const GRAIN: f64 = 4e5;
/// Tiles are wide while they stay in the second-level cache, with at most this many rows.
const WIDE: (usize, usize) = (32, 1024);
const NARROW: usize = 8;
/// Fewer vectors than this are multiplied one by one.
const FEWEST: usize = 3;

pub(crate) fn cost<T: Scalar>(chain: &[Factor<T>]) -> f64 {
    chain.iter().map(Factor::cost).sum()
}

pub(crate) fn transposed<T: Scalar>(chain: &[Factor<T>]) -> Vec<Factor<T>> {
    chain.iter().rev().map(Factor::transpose).collect()
}

pub(crate) fn adjoint<T: Scalar>(chain: &[Factor<T>]) -> Vec<Factor<T>> {
    chain.iter().rev().map(Factor::adjoint).collect()
}

/// `chain` times `input`. The chain may be empty.
pub(crate) fn left<T: Scalar>(
    chain: &[Factor<T>],
    input: MatRef<'_, T>,
    watch: &Watch<'_>,
) -> Mat<T> {
    let mut out =
        Mat::zeros(chain.first().map_or(input.nrows(), |first| first.shape().0), input.ncols());
    apply(chain, input, out.as_mut(), watch);
    out
}

/// `input` times `chain`.
pub(crate) fn right<T: Scalar>(
    input: MatRef<'_, T>,
    chain: &[Factor<T>],
    watch: &Watch<'_>,
) -> Mat<T> {
    let mut out =
        Mat::zeros(input.nrows(), chain.last().map_or(input.ncols(), |last| last.shape().1));
    apply(&transposed(chain), input.transpose(), out.as_mut().transpose_mut(), watch);
    out
}

/// Writes `chain` times `input`.
pub(crate) fn apply<T: Scalar>(
    chain: &[Factor<T>],
    input: MatRef<'_, T>,
    mut out: MatMut<'_, T>,
    watch: &Watch<'_>,
) {
    let Some(last) = chain.last() else { return out.copy_from(input) };
    if input.ncols() < FEWEST {
        for (input, mut out) in input.col_iter().zip(out.col_iter_mut()) {
            let mut vectors = Vectors::new(chain);
            vectors
                .values(input.nrows())
                .iter_mut()
                .zip(input.iter())
                .for_each(|(out, &value)| *out = value);
            out.copy_from(faer::ColRef::from_slice(vectors.multiply(chain, true)));
        }
        return;
    }
    let sparse = chain.iter().rev().take_while(|factor| factor.dense().is_none()).count();
    let (rest, stage) = chain.split_at(chain.len() - sparse.max(1));
    if !rest.is_empty() {
        let mut between = Mat::zeros(input.ncols(), stage[0].shape().0);
        apply(stage, input, between.as_mut().transpose_mut(), watch);
        apply(rest, between.transpose(), out, watch);
    } else if let Some(dense) = last.dense() {
        by_blocks(dense, last.is_conjugated, input, out, watch);
    } else if longest(stage) * size_of::<T>() <= WIDE.1 * size_of::<f64>()
        && input.ncols() >= 2 * WIDE.0
    {
        by_tiles::<T, { WIDE.0 }>(stage, input, out, watch);
    } else {
        by_tiles::<T, NARROW>(stage, input, out, watch);
    }
}

/// Visits blocks of the chain's product with their columns, in parallel, and returns the results in order.
pub(crate) fn for_columns<T: Scalar, R: Send>(
    chain: &[Factor<T>],
    by_rows: bool,
    watch: &Watch<'_>,
    visit: impl Fn(Range<usize>, MatRef<'_, T>) -> R + Sync,
) -> Vec<R> {
    let (last, rest) = chain.split_last().expect("a chain has a factor");
    let (rows, (inner, count)) = (chain[0].shape().0, last.shape());
    let is_sparse = rest.iter().all(|factor| factor.dense().is_none());
    let width = if is_sparse && longest(chain) > WIDE.1 { 2 * NARROW } else { 2 * WIDE.0 };
    let Ok(results) = pass::run(
        watch,
        (0..count).step_by(width),
        <[Vec<T>; 2]>::default,
        |[input, out], first| {
            let columns = first..count.min(first + width);
            input.clear();
            input.resize(inner * columns.len(), T::ZERO);
            out.resize(rows * columns.len(), T::ZERO);
            let mut input = MatMut::from_row_major_slice_mut(input, inner, columns.len());
            let mut out = match by_rows {
                true => MatMut::from_row_major_slice_mut(out, rows, columns.len()),
                false => MatMut::from_column_major_slice_mut(out, rows, columns.len()),
            };
            last.write_columns(columns.clone(), input.as_mut());
            apply(rest, input.as_ref(), out.as_mut(), watch);
            Ok::<_, Infallible>(visit(columns, out.as_ref()))
        },
    );
    results
}

fn longest<T: Scalar>(chain: &[Factor<T>]) -> usize {
    chain.iter().map(|factor| factor.shape().0.max(factor.shape().1)).max().unwrap_or(0)
}

/// Cuts the columns of `out` into tasks of this `width`, and runs them.
pub(crate) fn in_columns<T: Scalar, W>(
    out: MatMut<'_, T>,
    width: usize,
    watch: &Watch<'_>,
    workspace: impl Fn() -> W + Sync,
    task: impl Fn(&mut W, usize, MatMut<'_, T>) + Sync,
) {
    let (count, mut rest) = (out.ncols(), Some(out));
    let parts = Vec::from_iter((0..count).step_by(width).filter_map(|first| {
        let (part, after) = rest.take()?.split_at_col_mut(width.min(count - first));
        rest = Some(after);
        Some((first, part))
    }));
    let Ok(_) = pass::run(watch, parts.into_iter(), workspace, |workspace, (first, part)| {
        task(workspace, first, part);
        Ok::<_, Infallible>(())
    });
}

/// The width of a task, in multiples of `step`, whose columns take this many multiply-adds each.
pub(crate) fn task_width(work: f64, step: usize) -> usize {
    ((GRAIN / work.max(1.0)) as usize).max(1).next_multiple_of(step)
}

/// A general product, cut along the longer side of the result.
pub(crate) fn by_blocks<T: Scalar>(
    a: MatRef<'_, T>,
    is_conjugated: bool,
    b: MatRef<'_, T>,
    out: MatMut<'_, T>,
    watch: &Watch<'_>,
) {
    let conj = if is_conjugated { Conj::Yes } else { Conj::No };
    let (a, b, out) = match out.nrows() > out.ncols() {
        true => ((b.transpose(), Conj::No), (a.transpose(), conj), out.transpose_mut()),
        false => ((a, conj), (b, Conj::No), out),
    };
    let width = task_width(crate::factor::dense_cost(a.0.shape()), 1)
        .max(out.ncols().div_ceil(16))
        .max(128);
    in_columns(
        out,
        width.next_multiple_of(32),
        watch,
        || (),
        |(), first, out| {
            let part = b.0.subcols(first, out.ncols());
            matmul_with_conj(out, Accum::Replace, a.0, a.1, part, b.1, real(1.0), Par::Seq);
        },
    );
}

/// `AᴴA`, of which only one triangle is computed.
pub(crate) fn gram<T: Scalar>(a: MatRef<'_, T>, watch: &Watch<'_>) -> Mat<T> {
    let (rows, side) = a.shape();
    let height =
        task_width(crate::factor::dense_cost((side, side)), 1).max(rows.div_ceil(8)).max(side);
    let Ok(parts) = pass::run(
        watch,
        (0..rows).step_by(height),
        || (),
        |(), first| {
            let (part, mut sums) =
                (a.subrows(first, height.min(rows - first)), Mat::zeros(side, side));
            let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            triangular::matmul_with_conj(
                sums.as_mut(),
                lower,
                Accum::Replace,
                part.transpose(),
                full,
                Conj::Yes,
                part,
                full,
                Conj::No,
                real(1.0),
                Par::Seq,
            );
            Ok::<_, Infallible>(sums)
        },
    );
    let lower = parts.into_iter().reduce(|sum, part| sum + part).expect("a factor has rows");
    Mat::from_fn(side, side, |i, j| if i >= j { lower[(i, j)] } else { lower[(j, i)].conjugate() })
}

fn by_tiles<T: Scalar, const W: usize>(
    chain: &[Factor<T>],
    input: MatRef<'_, T>,
    out: MatMut<'_, T>,
    watch: &Watch<'_>,
) {
    let room = || Panel::zeros(W * size_of::<T>() / size_of::<f64>(), longest(chain));
    in_columns(
        out,
        task_width(cost(chain), W),
        watch,
        || [room(), room()],
        |rooms, start, mut out| {
            let [mut from, mut to] = rooms
                .each_mut()
                .map(|it| bytemuck::cast_slice_mut(it.values_mut()).as_chunks_mut::<W>().0);
            for first in (0..out.ncols()).step_by(W) {
                let width = W.min(out.ncols() - first);
                let (input, out) =
                    (input.subcols(start + first, width), out.as_mut().subcols_mut(first, width));
                vectorized(
                    #[inline(always)]
                    || {
                        gather(input, from);
                        for factor in chain.iter().rev() {
                            factor.rows().multiply(factor.is_conjugated, from, to);
                            std::mem::swap(&mut from, &mut to);
                        }
                        scatter(from, out);
                    },
                );
            }
        },
    );
}

/// Copies at most `W` columns into lanes.
#[inline(always)]
pub(crate) fn gather<T: Scalar, const W: usize>(input: MatRef<'_, T>, tile: &mut [[T; W]]) {
    let (rows, width) = input.shape();
    match (input.try_as_row_major(), input.try_as_col_major()) {
        (Some(input), _) if width == W => {
            (0..rows).for_each(|row| tile[row].copy_from_slice(&input.row(row).as_slice()[..W]));
        }
        (_, Some(input)) if width == W => {
            for first in (0..W).step_by(NARROW) {
                let columns: [&[T]; NARROW] =
                    std::array::from_fn(|lane| &input.col(first + lane).as_slice()[..rows]);
                for (row, lanes) in tile[..rows].iter_mut().enumerate() {
                    (0..NARROW).for_each(|lane| lanes[first + lane] = columns[lane][row]);
                }
            }
        }
        _ => (0..rows).for_each(|row| {
            tile[row] =
                std::array::from_fn(|lane| if lane < width { input[(row, lane)] } else { T::ZERO })
        }),
    }
}

#[inline(always)]
pub(crate) fn scatter<T: Scalar, const W: usize>(tile: &[[T; W]], mut out: MatMut<'_, T>) {
    /// These rows of a tile stay in the first-level cache while each lane is read.
    const RUN: usize = 64;
    let (rows, width) = out.shape();
    if let Some(mut out) = out.as_mut().try_as_row_major_mut().filter(|_| width == W) {
        return (0..rows).for_each(|row| {
            out.as_mut().row_mut(row).as_slice_mut()[..W].copy_from_slice(&tile[row])
        });
    }
    for (run, first) in tile[..rows].chunks(RUN).zip((0..rows).step_by(RUN)) {
        for lane in 0..width.min(W) {
            let column = out.as_mut().col_mut(lane).subrows_mut(first, run.len());
            column.iter_mut().zip(run).for_each(|(out, lanes)| *out = lanes[lane]);
        }
    }
}

/// Room to take one vector through a chain.
pub(crate) struct Vectors<T>([Panel; 2], std::marker::PhantomData<T>);

impl<T: Scalar> Vectors<T> {
    pub fn new(chain: &[Factor<T>]) -> Self {
        let length = (longest(chain) + 3 * PIECE) * size_of::<T>() / size_of::<f64>();
        Self([(); 2].map(|()| Panel::zeros(length, 1)), std::marker::PhantomData)
    }

    /// Where the vector goes.
    pub fn values(&mut self, length: usize) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(self.0[0].values_mut())[PIECE..][..length]
    }

    /// The product. For factors that are `reused`, it pays to lay them out by diagonals.
    pub fn multiply(&mut self, chain: &[Factor<T>], reused: bool) -> &mut [T] {
        for factor in chain.iter().rev() {
            let ([input, out], (rows, columns)) = (&mut self.0, factor.shape());
            let input: &[T] = bytemuck::cast_slice(input.values());
            let out: &mut [T] = &mut bytemuck::cast_slice_mut(out.values_mut())[PIECE..];
            let (own, is_conjugated) = (&input[PIECE..][..columns], factor.is_conjugated);
            if let Some(dense) = factor.dense() {
                let (out, conj) = (
                    MatMut::from_column_major_slice_mut(&mut out[..rows], rows, 1),
                    if is_conjugated { Conj::Yes } else { Conj::No },
                );
                matmul_with_conj(
                    out,
                    Accum::Replace,
                    dense,
                    conj,
                    MatRef::from_column_major_slice(own, columns, 1),
                    Conj::No,
                    real(1.0),
                    Par::Seq,
                );
            } else if let Some(diagonals) = reused.then(|| factor.diagonals()).flatten() {
                vectorized(
                    #[inline(always)]
                    || diagonals.multiply(is_conjugated, input, out),
                );
            } else {
                factor.rows().multiply::<1>(
                    is_conjugated,
                    own.as_chunks().0,
                    out.as_chunks_mut().0,
                );
            }
            self.0.swap(0, 1);
        }
        self.values(chain[0].shape().0)
    }
}
