//! A dense matrix as tiles for either side, kept in memory if they are small enough.

use std::convert::Infallible;
use std::ops::Range;

use nnls_core::kernel::dispatch;
use nnls_core::{Status, Watch, pass};

use super::{Content, Product, Side, Sizes, panels_per_task, poll};
use crate::Loss;
use crate::factor::{Aligned, Factor, rounded};
use crate::kernel::dense::{Multiply, Ratios};
use crate::kernel::transpose::to_panel;
use crate::kernel::{Float, LANES, sum_of, vectorized};
use crate::source::{Reader, Source};

/// The inner lines of a tile, which then stays in the first-level cache; and the columns of a slab.
const INNER: usize = 256;
/// Tiles of more bytes than this are not kept, but made again for every product.
const MOST_KEPT: usize = 1 << 30;
/// The product for `W` is split by columns until it has this many tasks.
const FEWEST_TASKS: usize = 12;

pub(super) struct Dense<T> {
    content: Content,
    /// For `W` and for `H`, the tiles of every panel of columns. Empty if they are not kept.
    kept: [Aligned<T>; 2],
}

#[derive(Default)]
struct Workspace<T> {
    reader: Reader,
    tiles: Aligned<T>,
    ratios: Aligned<T>,
}

impl<T: Float> Dense<T> {
    pub fn new(
        source: &Source<'_>,
        content: Content,
        loss: Loss,
        watch: &Watch<'_>,
    ) -> (Self, Sizes) {
        let (rows, columns) = source.shape();
        let lengths = [Side::W, Side::H].map(|side| slab_length(side, rows, columns));
        let is_kept = (lengths[0] + lengths[1]) * size_of::<T>() <= MOST_KEPT;
        let mut kept = lengths.map(|length| Aligned::new(if is_kept { length } else { 0 }));
        let [for_w, for_h] = &mut kept;
        let mut for_w = for_w.chunks_mut(slab_length(Side::W, rows, INNER));
        let mut for_h = for_h.chunks_mut(slab_length(Side::H, rows, INNER));
        let slabs = (0..columns).step_by(INNER).map(|first| (first, for_w.next(), for_h.next()));
        let Ok(sizes) =
            pass::run(watch, slabs, Workspace::<T>::default, |workspace, (first, for_w, for_h)| {
                let (columns, Workspace { reader, tiles, .. }) =
                    (first..columns.min(first + INNER), workspace);
                tiles.fit(if is_kept { 0 } else { slab_length(Side::H, rows, columns.len()) });
                let for_h = for_h.unwrap_or(tiles);
                let mut sizes = Sizes::default();
                pack(
                    source,
                    content,
                    columns,
                    reader,
                    (for_w, Some(for_h)),
                    Some((&mut sizes, loss)),
                );
                Ok::<_, Infallible>(sizes)
            });
        (Self { content, kept }, sizes.into_iter().fold(Sizes::default(), Sizes::merge))
    }

    pub fn multiply(
        &self,
        source: &Source<'_>,
        product: Product<'_, T>,
        out: &mut Factor<T>,
        watch: &Watch<'_>,
    ) -> Result<f64, Status> {
        let ((rows, columns), size, panels) = (source.shape(), out.size(), out.panels());
        if product.side == Side::H {
            let step = panels_per_task(panels, rows * size);
            let tasks = out.values.chunks_mut(step * size).enumerate();
            pass::run(watch, tasks, Workspace::default, |workspace, (task, out)| {
                out.fill(T::ZERO);
                out.chunks_mut(size).zip(task * step..).try_for_each(|(out, panel)| {
                    let Workspace { reader, tiles, ratios } = workspace;
                    let columns = panel * LANES..columns.min((panel + 1) * LANES);
                    let tiles = self.tiles(source, Side::H, columns, reader, tiles);
                    for (at, tile) in tiles.chunks(INNER * LANES).enumerate() {
                        apply(
                            product,
                            (tile, tile.as_ptr_range().end),
                            (panel, at * INNER),
                            ratios,
                            out,
                        );
                    }
                    poll(watch)
                })
            })?;
            return Ok(0.0);
        }
        // Tiles that are made on the way serve all rows at once.
        let step =
            if self.kept[0].is_empty() { panels } else { panels_per_task(panels, columns * size) };
        let slabs = columns.div_ceil(INNER);
        let least = panels_per_task(1, INNER * size * step);
        let span = slabs.div_ceil(FEWEST_TASKS.div_ceil(panels.div_ceil(step))).max(least);
        let mut others =
            Vec::from_iter((1..slabs.div_ceil(span)).map(|_| Factor::zeros(rows, out.width)));
        let sums = [&mut *out].into_iter().chain(&mut others).enumerate();
        let tasks = sums.flat_map(|(part, sum)| {
            sum.values.chunks_mut(step * size).enumerate().map(move |task| (part, task))
        });
        let losses = pass::run(
            watch,
            Vec::from_iter(tasks).into_iter(),
            Workspace::default,
            |workspace, (part, (task, out))| {
                let (Workspace { reader, tiles, ratios }, mut loss) = (workspace, 0.0);
                out.fill(T::ZERO);
                for first in
                    (part * span * INNER..columns.min((part + 1) * span * INNER)).step_by(INNER)
                {
                    let count = INNER.min(columns - first);
                    let tiles = self.tiles(source, Side::W, first..first + count, reader, tiles);
                    let (tiles, last) =
                        (&tiles[task * step * count * LANES..], task * step + out.len() / size - 1);
                    for ((tile, out), panel) in
                        tiles.chunks(count * LANES).zip(out.chunks_mut(size)).zip(task * step..)
                    {
                        let next_slab =
                            tiles.as_ptr().wrapping_add(slab_length(Side::W, rows, INNER));
                        let next = if panel == last { next_slab } else { tile.as_ptr_range().end };
                        loss += apply(product, (tile, next), (panel, first), ratios, out);
                    }
                    poll(watch)?;
                }
                Ok(loss)
            },
        )?;
        others.iter().for_each(|other| out.add(other));
        Ok(losses.iter().sum())
    }

    /// The tiles of one slab for `W`, or of one panel for `H`.
    fn tiles<'a>(
        &'a self,
        source: &Source<'_>,
        side: Side,
        columns: Range<usize>,
        reader: &mut Reader,
        made: &'a mut Aligned<T>,
    ) -> &'a [T] {
        let (kept, length) =
            (&self.kept[side as usize], |count| slab_length(side, source.shape().0, count));
        if !kept.is_empty() {
            return &kept[length(columns.start)..][..length(columns.len())];
        }
        made.fit(length(columns.len()));
        let out =
            if side == Side::W { (Some(&mut **made), None) } else { (None, Some(&mut **made)) };
        pack(source, self.content, columns, reader, out, None);
        made
    }
}

fn slab_length(side: Side, rows: usize, columns: usize) -> usize {
    match side {
        Side::W => rows.next_multiple_of(LANES) * columns,
        Side::H => rows * columns.next_multiple_of(LANES),
    }
}

/// Adds the share of one tile, whose inner lines start at `first`, to a panel of the product.
fn apply<T: Float>(
    Product { side, other, own }: Product<'_, T>,
    (mut tile, next): (&[T], *const T),
    (panel, first): (usize, usize),
    ratios: &mut Aligned<T>,
    out: &mut [T],
) -> f64 {
    let (other, mut loss) = (other.from(first / LANES), 0.0);
    if let Some(own) = own {
        ratios.fit(INNER * LANES);
        loss = dispatch(Ratios {
            tile,
            own: own.panel(panel),
            other,
            ratios,
            wants_loss: side == Side::W,
        });
        tile = &ratios[..tile.len()];
    }
    dispatch(Multiply { tile, other, out, next });
    loss
}

/// Writes the tiles of some columns for either side, and adds up their sizes.
fn pack<T: Float>(
    source: &Source<'_>,
    content: Content,
    columns: Range<usize>,
    reader: &mut Reader,
    (mut for_w, mut for_h): (Option<&mut [T]>, Option<&mut [T]>),
    mut sizes: Option<(&mut Sizes, Loss)>,
) {
    let (rows, mut turned) = (source.shape().0, [T::ZERO; LANES * LANES]);
    for first in columns.clone().step_by(LANES) {
        let (count, offset) = (LANES.min(columns.end - first), first - columns.start);
        source.read(first..first + count, reader);
        let Reader { values, weights, .. } = reader;
        if !source.is_plain() {
            for (value, &weight) in values.values_mut().iter_mut().zip(weights.values()) {
                *value = if content == Content::Weights { weight } else { *value * weight };
                if let Some((sizes, loss)) = &mut sizes {
                    sizes.count(rounded::<T>(*value).to_f64(), weight, *loss);
                }
            }
        }
        vectorized(
            #[inline(always)]
            || {
                for panel in 0..rows.div_ceil(LANES) {
                    let (mut square, height) =
                        ([[T::ZERO; LANES]; LANES], LANES.min(rows - panel * LANES));
                    for (at, run) in square[..count].iter_mut().enumerate() {
                        run.iter_mut()
                            .zip(&values.col(at)[panel * LANES..])
                            .for_each(|(out, &x)| *out = rounded(x));
                    }
                    let flat = square[..count].as_flattened();
                    if let Some(out) = &mut for_w {
                        out[(panel * columns.len() + offset) * LANES..][..flat.len()]
                            .copy_from_slice(flat);
                    }
                    match &mut sizes {
                        Some((sizes, Loss::Kl)) if source.is_plain() => {
                            sizes.size += sum_of(flat, flat, |x, _| x)
                        }
                        Some((sizes, _)) if source.is_plain() => {
                            sizes.size += sum_of(flat, flat, |x, y| x * y)
                        }
                        _ => {}
                    }
                    if let Some(out) = &mut for_h {
                        to_panel(square.as_flattened_mut(), &mut turned);
                        out[offset * rows + panel * LANES * LANES..][..height * LANES]
                            .copy_from_slice(&turned[..height * LANES]);
                    }
                }
            },
        );
    }
}
