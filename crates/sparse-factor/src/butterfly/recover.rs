//! A butterfly whose rows and columns are in an unknown order.
//!
//! The columns of a butterfly fall into two halves, on each of which the rows are parallel in pairs.
//! Those pairs give the first factor and leave two butterflies of half the size.

use std::convert::Infallible;

use faer::{Mat, MatRef};
use nnls_core::svd::scrambled;
use nnls_core::{Status, Watch, pass};

use super::rank_one::rank_one;
use crate::product::by_blocks;
use crate::scalar::{energy, rescale};
use crate::target::Target;
use crate::{Factor, Scalar};

/// Long rows are compared through random sums of their entries: this many for each half.
const SKETCH: usize = 64;

/// A square block on the diagonal of what is left, row by row, and the columns of the matrix that it has.
struct Block<T> {
    values: Vec<T>,
    columns: Vec<usize>,
}

/// The rows and values in each column of a factor.
type Columns<T> = Vec<[(usize, T); 2]>;

pub(super) fn factors<T: Scalar>(
    target: &Target<'_, T>,
    watch: &Watch<'_>,
) -> Result<Vec<Factor<T>>, Status> {
    let size = target.matrix.nrows();
    let values =
        target.matrix.row_iter().flat_map(|row| row.iter().map(|value| value.times(target.scale)));
    let (mut blocks, mut factors) =
        (vec![Block { values: values.collect(), columns: (0..size).collect() }], Vec::new());
    while blocks.len() < size / 2 {
        let side = size / blocks.len();
        let parts = pass::run(
            watch,
            blocks.into_iter(),
            || (),
            |(), block| watch.poll().map_or_else(|| Ok(block.peel(watch)), Err),
        )?;
        let columns = parts.iter().enumerate().flat_map(|(at, part)| {
            part.0.iter().map(move |it| it.map(|(row, value)| (at * side + row, value)))
        });
        factors.push(Factor::of_entries(size, columns));
        blocks = parts.into_iter().flat_map(|part| part.1).collect();
    }
    let row = |row: usize| {
        [0, 1].map(|at| (blocks[row / 2].columns[at], blocks[row / 2].values[row % 2 * 2 + at]))
    };
    factors.push(Factor::of_entries(size, (0..size).map(row)).transpose());
    Ok(factors)
}

impl<T: Scalar> Block<T> {
    fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.columns.len()..][..self.columns.len()]
    }

    /// The first factor, and the two blocks that it leaves.
    fn peel(&self, watch: &Watch<'_>) -> (Columns<T>, [Self; 2]) {
        let (order, half) = (self.halves(watch), self.columns.len() / 2);
        let (pairs, mut factor, mut rows) = (self.pairs(&order, watch), Vec::new(), Vec::new());
        let blocks = [&order[..half], &order[half..]].map(|columns| {
            let mut values = vec![T::ZERO; half * half];
            for (pair, right) in pairs.iter().zip(values.chunks_mut(half)) {
                rows.clear();
                pair.iter().for_each(|&row| {
                    rows.extend(columns.iter().map(|&column| self.row(row)[column]))
                });
                let mut left = [T::ZERO; 2];
                rank_one(&rows, &mut left, right);
                // With columns of norm 1 in the factor, later errors count as they will in the product.
                let norm = energy(&left).sqrt();
                rescale(&mut left, if norm > 0.0 { norm.recip() } else { 0.0 });
                rescale(right, norm);
                factor.push([(pair[0], left[0]), (pair[1], left[1])]);
            }
            Self { values, columns: columns.iter().map(|&column| self.columns[column]).collect() }
        });
        (factor, blocks)
    }

    /// The columns, half after half, as the strongest row and its best partner split them.
    fn halves(&self, watch: &Watch<'_>) -> Vec<usize> {
        let size = self.columns.len();
        let strongest = (0..size)
            .map(|row| (energy(self.row(row)), row))
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map_or(0, |it| it.1);
        let (partners, step) =
            (Vec::from_iter((0..size).filter(|&row| row != strongest)), ((1 << 15) / size).max(1));
        let Ok(best) = pass::run(watch, partners.chunks(step), Vec::new, |keys, partners| {
            let scores = partners
                .iter()
                .map(|&row| (split([self.row(strongest), self.row(row)], keys), row));
            Ok::<_, Infallible>(scores.min_by(|a, b| a.0.total_cmp(&b.0)))
        });
        let (partner, mut keys) =
            (best.into_iter().flatten().min_by(|a, b| a.0.total_cmp(&b.0)), Vec::new());
        split([self.row(strongest), self.row(partner.map_or(0, |it| it.1))], &mut keys);
        let mut order = Vec::from_iter(keys.iter().map(|key| key.1));
        order.chunks_mut(size / 2).for_each(<[usize]>::sort_unstable);
        order
    }

    /// Pairs the rows, the most nearly parallel on both halves first.
    fn pairs(&self, order: &[usize], watch: &Watch<'_>) -> Vec<[usize; 2]> {
        let (size, width) = (order.len(), SKETCH.min(order.len() / 2));
        let weights = Vec::from_iter(
            (0..size).map(|at| if size / 2 > SKETCH { scrambled(at).signum() } else { 1.0 }),
        );
        let mut sketches = Mat::<T>::zeros(2 * width, size);
        for row in 0..size {
            let sketch = sketches.col_as_slice_mut(row);
            for (at, &column) in order.iter().enumerate() {
                sketch[at / (size / 2) * width + at % width] +=
                    self.row(row)[column].times(weights[at]);
            }
            sketch
                .chunks_mut(width)
                .for_each(|half| rescale(half, energy(half).sqrt().max(1e-150).recip()));
        }
        // Rows that are each other's best are paired, which a greedy choice would do too.
        let (mut open, mut pairs) = (Vec::from_iter(0..size), Vec::new());
        while !open.is_empty() {
            let left = Mat::from_fn(2 * width, open.len(), |at, row| sketches[(at, open[row])]);
            let (best, mut is_paired) =
                (best_partners(left.as_ref(), watch), vec![false; open.len()]);
            let mut ranked = Vec::from_iter(best.iter().enumerate());
            ranked.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
            for (row, &(_, partner)) in ranked {
                if !is_paired[row] && !is_paired[partner] {
                    (is_paired[row], is_paired[partner]) = (true, true);
                    pairs.push([open[row.min(partner)], open[row.max(partner)]]);
                }
            }
            open = (0..open.len()).filter(|&row| !is_paired[row]).map(|row| open[row]).collect();
        }
        pairs.sort_unstable();
        pairs
    }
}

/// For each column, the other one with the greatest sum of squared cosines over the two halves. Ties go to
/// a neighbour, so that equal columns pair up at once.
fn best_partners<T: Scalar>(sketches: MatRef<'_, T>, watch: &Watch<'_>) -> Vec<(f64, usize)> {
    const STEP: usize = 128;
    let (width, count) = (sketches.nrows() / 2, sketches.ncols());
    let Ok(parts) = pass::run(
        watch,
        (0..count).step_by(STEP),
        || (),
        |(), first| {
            let cosines = [0, width].map(|start| {
                let (half, mut out) =
                    (sketches.subrows(start, width), Mat::zeros(count, STEP.min(count - first)));
                by_blocks(
                    half.transpose(),
                    true,
                    half.subcols(first, out.ncols()),
                    out.as_mut(),
                    watch,
                );
                out
            });
            let best = |at: usize| {
                let ([a, b], own) = (cosines.each_ref().map(|it| it.col_as_slice(at)), first + at);
                let scored = |other: usize| (a[other].energy() + b[other].energy(), other);
                (0..count).map(scored).fold(scored(own ^ 1), |best, next| {
                    if next.0 > best.0 + 1e-12 && next.1 != own { next } else { best }
                })
            };
            Ok::<_, Infallible>(Vec::from_iter((0..cosines[0].ncols()).map(best)))
        },
    );
    parts.concat()
}

/// Orders the columns of two rows so that the half most parallel to the longest comes first, and returns
/// the share of their energy that is then left beside rank one on each half.
fn split<T: Scalar>([a, b]: [&[T]; 2], keys: &mut Vec<(f64, usize)>) -> f64 {
    let length = |at: usize| a[at].energy() + b[at].energy();
    let longest =
        (0..a.len()).fold(0, |best, at| if length(at) > length(best) { at } else { best });
    let sine = |at: usize| {
        (a[longest] * b[at] - b[longest] * a[at]).energy() / length(at).max(f64::MIN_POSITIVE)
    };
    keys.clear();
    keys.extend((0..a.len()).map(|at| (sine(at), at)));
    keys.select_nth_unstable_by(a.len() / 2, |x, y| x.0.total_cmp(&y.0).then(x.1.cmp(&y.1)));
    let (mut left, mut total) = (0.0, f64::MIN_POSITIVE);
    for half in keys.chunks(a.len() / 2) {
        let add = |(p, q, r): (f64, T, f64), &(_, at): &(f64, usize)| {
            (p + a[at].energy(), q + a[at].conjugate() * b[at], r + b[at].energy())
        };
        let (p, q, r) = half.iter().fold((0.0, T::ZERO, 0.0), add);
        (left, total) =
            (left + 0.5 * (p + r) - (0.25 * (p - r).powi(2) + q.energy()).sqrt(), total + p + r);
    }
    left / total
}
