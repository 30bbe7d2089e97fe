//! One tile of a view: in place if that shows the right values, and otherwise decoded in cache.

use std::ops::Range;

use bytemuck::Pod;
use nnls_core::faer::MatRef;
use nnls_core::kernel::{prefetch, vectorized};
use nnls_core::{Element, Tile};

use super::View;
use crate::Dtype;

/// What is copied of a file at a time, if its values cannot be used where they are.
const COPIED_SAMPLES: usize = 1024;

/// Lines are fetched this many before they are needed. The hardware cannot guess the next band.
pub(super) const AHEAD: usize = 8;

impl View {
    /// Some columns of a dense array, which is stored in the type of `_kind`.
    pub(super) fn dense_tile<'a, E: Element + Pod>(
        &'a self,
        _kind: &[E],
        columns: Range<usize>,
        scratch: &'a mut Vec<f64>,
    ) -> Tile<'a> {
        let (height, width) = (self.features.len(), columns.len());
        if height == 0 || width == 0 {
            return Tile::from_columns(&[], height, width);
        }
        if let Some(tile) = self.in_place::<E>(columns.clone()) {
            return tile;
        }
        scratch.resize(height * width, 0.0);
        let (mut buffer, mut done, mut is_by_sample) = (Vec::<E>::new(), 0, true);
        let sample = |at: usize| self.samples.get(columns.start + at);
        while done < width {
            let end =
                (sample(width - 1) + 1).clamp(sample(done) + 1, sample(done) + COPIED_SAMPLES);
            let (first, block) = self.stored.block(sample(done)..end, &mut buffer);
            let held = first..first + block.ncols();
            let count = (done..width).take_while(|&at| held.contains(&sample(at))).count();
            let (places, part) = (done..done + count, (first, block));
            is_by_sample = self.stored.is_by_sample();
            if is_by_sample {
                let out = &mut scratch[done * height..];
                self.gather_samples(part, columns.start + done..columns.start + places.end, out);
            } else {
                let shown = columns.start + done..columns.start + places.end;
                self.gather_features(part, shown, (&mut scratch[done..], width));
            }
            if let Some(alpha) = self.decoder.alpha {
                for at in places.filter(|&at| block[(alpha, sample(at) - first)].to_f64() == 0.0) {
                    for row in (0..height).filter(|&row| self.features.get(row) != alpha) {
                        scratch[if is_by_sample { at * height + row } else { row * width + at }] =
                            f64::NAN;
                    }
                }
            }
            done += count;
        }
        // The order of storage is kept, so that solvers round as they do for the whole array.
        if is_by_sample {
            return Tile::from_columns(scratch, height, width);
        }
        f64::in_place(MatRef::from_row_major_slice(scratch, height, width))
            .expect("rows are contiguous")
    }

    /// The stored floats themselves, if none of these needs decoding.
    fn in_place<E: Element + Pod>(&self, columns: Range<usize>) -> Option<Tile<'_>> {
        let is_float = matches!(self.stored.dtype(), Dtype::F32 | Dtype::F64);
        let run = self.samples.run(columns).filter(|_| is_float && self.features.is_all())?;
        let (first, block) = self.stored.borrow::<E>(run.start)?;
        let block = (run.end - first <= block.ncols())
            .then(|| block.subcols(run.start - first, run.len()))?;
        let lines = if self.stored.is_by_sample() { block } else { block.transpose() };
        E::in_place(block).filter(|_| self.decoder.keeps(lines))
    }

    /// Decodes the samples at these `positions`, from a block that has one after another.
    fn gather_samples<E: Element>(
        &self,
        (first, block): (usize, MatRef<'_, E>),
        positions: Range<usize>,
        out: &mut [f64],
    ) {
        let (runs, height) = (self.features.runs(0..self.features.len()), self.features.len());
        let scales = self.decoder.scales_of(&self.features);
        vectorized(
            #[inline(always)]
            || {
                for (at, out) in positions.zip(out.chunks_mut(height)) {
                    let sample = line(block, self.samples.get(at) - first);
                    fetch(sample, AHEAD * sample.len(), sample.len());
                    convert(sample, (&runs, 0), out);
                    self.decoder.decode_run(
                        out,
                        #[inline(always)]
                        |row| scales[row],
                    );
                }
            },
        );
    }

    /// Likewise from a block that has one feature after another, into rows that are `stride` apart.
    fn gather_features<E: Element>(
        &self,
        (first, block): (usize, MatRef<'_, E>),
        positions: Range<usize>,
        (out, stride): (&mut [f64], usize),
    ) {
        let (count, runs) = (positions.len(), self.samples.runs(positions));
        let scales = self.decoder.scales_of(&self.features);
        vectorized(
            #[inline(always)]
            || {
                for (row, out) in out.chunks_mut(stride).enumerate() {
                    let (out, later) =
                        (&mut out[..count], self.features.get((row + AHEAD) % scales.len()));
                    fetch(line(block.transpose(), later), runs[0].start - first, count);
                    convert(line(block.transpose(), self.features.get(row)), (&runs, first), out);
                    self.decoder.decode_run(
                        out,
                        #[inline(always)]
                        |_| scales[row],
                    );
                }
            },
        );
    }
}

/// A column of a matrix whose columns are contiguous.
#[inline(always)]
pub(super) fn line<E>(matrix: MatRef<'_, E>, column: usize) -> &[E] {
    matrix.col(column).try_as_col_major().expect("the line is contiguous").as_slice()
}

/// Asks for `count` values from the index `first` on, which may lie past the line.
#[inline(always)]
pub(super) fn fetch<E>(line: &[E], first: usize, count: usize) {
    (first..=first + count)
        .step_by(64 / size_of::<E>())
        .for_each(|at| prefetch(line.as_ptr().wrapping_add(at)));
}

/// Fills `out` with some runs of a line whose indices start at `first`.
#[inline(always)]
fn convert<E: Element>(line: &[E], (runs, first): (&[Range<usize>], usize), mut out: &mut [f64]) {
    for run in runs {
        let own;
        (own, out) = out.split_at_mut(run.len());
        own.iter_mut()
            .zip(&line[run.start - first..])
            .for_each(|(out, value)| *out = value.to_f64());
    }
}
