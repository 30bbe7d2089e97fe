//! A sparse matrix, stored by rows and by columns so that both products only gather.

use std::convert::Infallible;

use nnls_core::kernel::dispatch;
use nnls_core::{Status, Watch, pass};

use super::{Content, Product, Side, Sizes, panels_per_task, poll};
use crate::Loss;
use crate::factor::{Aligned, Factor, rounded, zeros};
use crate::kernel::sparse::{Lines, Multiply, stride};
use crate::kernel::transpose::{to_lines, to_panel};
use crate::kernel::{Float, LANES, vectorized};
use crate::source::{Reader, Source};

/// A stored entry costs about this many times its multiply-adds in a dense product.
const ENTRY_COST: usize = 8;

/// The lines of `W` and of `H`.
pub(super) struct Sparse<T>([Lines<T>; 2]);

impl<T: Float> Sparse<T> {
    pub fn new(
        source: &Source<'_>,
        content: Content,
        loss: Loss,
        watch: &Watch<'_>,
    ) -> (Self, Sizes) {
        let tiling = source.tiling();
        let Ok(parts) = pass::run(watch, tiling.groups(), Reader::default, |reader, group| {
            let (mut counts, mut entries, mut sizes) =
                (vec![0; group.len()], Vec::new(), Sizes::default());
            for columns in tiling.tiles(group.clone()) {
                source.for_each(columns, reader, |column, row, value, weight| {
                    let stored: T = rounded(match (content, value.is_nan(), source.weights) {
                        (Content::WeightedValues, false, _) => value * weight,
                        (Content::Weights, false, Some(_)) => weight,
                        (Content::Weights, true, None) => -weight,
                        _ => 0.0,
                    });
                    if stored != T::ZERO {
                        counts[column - group.start] += 1;
                        entries.push((row as u32, stored));
                        sizes.count(stored.to_f64(), weight, loss);
                    }
                });
            }
            Ok::<_, Infallible>((counts, entries, sizes))
        });
        let mut starts = vec![0];
        parts
            .iter()
            .flat_map(|part| &part.0)
            .for_each(|count| starts.push(starts[starts.len() - 1] + count));
        let (mut places, mut values) =
            (zeros(starts[starts.len() - 1]), zeros(starts[starts.len() - 1]));
        let mut slots = places.iter_mut().zip(&mut values);
        for part in &parts {
            part.1.iter().zip(&mut slots).for_each(|(&entry, slot)| (*slot.0, *slot.1) = entry);
        }
        let sizes = parts.into_iter().map(|part| part.2).fold(Sizes::default(), Sizes::merge);
        let columns = Lines::new(starts, places, values, source.shape().0);
        (Self([columns.transposed(), columns]), sizes)
    }

    pub fn multiply(
        &self,
        Product { side, other, own }: Product<'_, T>,
        copy: &mut Aligned<T>,
        out: &mut Factor<T>,
        watch: &Watch<'_>,
    ) -> Result<f64, Status> {
        let (lines, size, padded) =
            (&self.0[side as usize], out.size(), stride::<T>(out.width) * LANES);
        copy.fit(other.panels() * padded);
        let step = panels_per_task(other.panels(), 32 * padded);
        let tasks = copy.chunks_mut(step * padded).zip(other.values.chunks(step * size));
        let turn = |scratch: &mut Aligned<T>, (out, panels): (&mut [T], &[T])| {
            for (panel, out) in panels.chunks(size).zip(out.chunks_mut(padded)) {
                vectorized(
                    #[inline(always)]
                    || to_lines(panel, out, scratch),
                );
            }
            poll(watch)
        };
        pass::run(watch, tasks, || Aligned::new(padded), turn)?;

        let work = (ENTRY_COST * lines.entries() / out.panels().max(1) + 32 * LANES) * out.width;
        let (step, other) = (panels_per_task(out.panels() / 4, work), &**copy);
        let workspace = || (Aligned::new(padded), Aligned::new(padded), Vec::new());
        let tasks = out.values.chunks_mut(step * size).enumerate();
        let losses = pass::run(watch, tasks, workspace, |(sums, mine, ratios), (task, out)| {
            let mut loss = 0.0;
            for (out, panel) in out.chunks_mut(size).zip(task * step..) {
                own.iter().for_each(|own| {
                    vectorized(
                        #[inline(always)]
                        || to_lines(own.panel(panel), mine, sums),
                    )
                });
                let (own, wants_loss) = (own.map(|_| &**mine), side == Side::W);
                loss +=
                    dispatch(Multiply { lines, panel, other, own, ratios, wants_loss, out: sums });
                vectorized(
                    #[inline(always)]
                    || to_panel(sums, mine),
                );
                out.copy_from_slice(&mine[..size]);
            }
            poll(watch).map(|()| loss)
        })?;
        Ok(losses.iter().sum())
    }
}
