//! The errors of a finished fit, from the user's data in `f64`.

use std::convert::Infallible;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use nnls_core::kernel::{Isa, Kernel, Panel, dispatch, vector};
use nnls_core::{Watch, pass};

use crate::Loss;
use crate::kernel::{sum_of, vectorized};
use crate::source::{Reader, Source};

/// Weighted errors, in the user's units.
pub(crate) struct Errors {
    /// For each column.
    pub residual_norm: Vec<f64>,
    pub relative_error: f64,
    pub data_norm: f64,
    /// Only under the KL loss.
    pub divergence: Option<f64>,
}

/// Sums in the units of the run.
#[derive(Clone, Copy, Default)]
struct Sums {
    residual: f64,
    energy: f64,
    divergence: f64,
}

impl Sums {
    #[inline(always)]
    fn count(&mut self, value: f64, fit: f64, weight: f64, loss: Loss) {
        self.residual += weight * (value - fit).powi(2);
        self.energy += weight * value * value;
        if loss == Loss::Kl {
            self.divergence +=
                weight * (if value > 0.0 { value * (value / fit).ln() } else { 0.0 } - value + fit);
        }
    }
}

/// The errors of `w` times `h`, whose product must be in the units of the run.
pub(crate) fn measure(
    source: &Source<'_>,
    (w, h): (MatRef<'_, f64>, MatRef<'_, f64>),
    loss: Loss,
    watch: &Watch<'_>,
) -> Errors {
    let (tiling, rows) = (source.tiling(), source.shape().0);
    let sparse = source.stored.map(|_| Unstored::new(source, w));
    watch.begin("measuring", source.shape().1);
    let mut all = vec![Sums::default(); source.shape().1];
    let Ok(_) = pass::run(
        watch,
        tiling.groups().zip(all.chunks_mut(tiling.group_width())),
        <(Reader, Panel, _)>::default,
        |(reader, fits, entries), (group, all)| {
            watch.advance(group.len());
            watch.poll();
            for columns in tiling.tiles(group.clone()) {
                let (sums, h) = (
                    &mut all[columns.start - group.start..][..columns.len()],
                    h.subcols(columns.start, columns.len()),
                );
                if let Some(unstored) = &sparse {
                    fits.assign(nnls_core::Tile::new(h, &mut Vec::new()));
                    dispatch(Stored {
                        source,
                        unstored,
                        columns,
                        h: fits,
                        reader,
                        entries,
                        sums,
                        loss,
                    });
                    continue;
                }
                source.read(columns.clone(), reader);
                fits.reshape(rows, columns.len());
                matmul(fits.as_mut(), Accum::Replace, w, h, 1.0, Par::Seq);
                for (at, sums) in sums.iter_mut().enumerate() {
                    let (values, fits) = (reader.values.col(at), fits.col(at));
                    if source.is_plain() && loss == Loss::Frobenius {
                        vectorized(
                            #[inline(always)]
                            || {
                                sums.residual =
                                    sum_of(values, fits, |x, fit| (x - fit) * (x - fit));
                                sums.energy = sum_of(values, values, |x, y| x * y);
                            },
                        );
                    } else {
                        let weight =
                            |row| if source.is_plain() { 1.0 } else { reader.weights.col(at)[row] };
                        (0..rows)
                            .for_each(|row| sums.count(values[row], fits[row], weight(row), loss));
                    }
                }
            }
            Ok::<_, Infallible>(())
        },
    );
    let units = source.units;
    let total = |of: fn(&Sums) -> f64| all.iter().map(of).map(|sum| sum.max(0.0)).sum::<f64>();
    let residual = total(|sums| sums.residual);
    Errors {
        residual_norm: all
            .iter()
            .map(|sums| sums.residual.max(0.0).sqrt() * units.weight.sqrt() * units.data)
            .collect(),
        relative_error: if residual == 0.0 {
            0.0
        } else {
            (residual / total(|sums| sums.energy).max(f64::MIN_POSITIVE)).sqrt()
        },
        data_norm: total(|sums| sums.energy).sqrt() * units.weight.sqrt() * units.data,
        divergence: (loss == Loss::Kl)
            .then(|| total(|sums| sums.divergence) * units.weight * units.data),
    }
}

/// What gives the error on the zeros of a sparse column: first as if all its entries were zero.
struct Unstored {
    /// One row of `W` per column.
    rows: Panel,
    gram: Mat<f64>,
    sums: Mat<f64>,
}

impl Unstored {
    fn new(source: &Source<'_>, w: MatRef<'_, f64>) -> Self {
        let weights = Mat::from_fn(w.nrows(), 1, |row, _| source.row_weight(row));
        let gram = match source.row_weights {
            Some(_) => w.transpose() * (weights.col(0).as_diagonal() * w),
            None => w.transpose() * w,
        };
        Self { rows: Panel::from_view(w.transpose()), gram, sums: w.transpose() * weights }
    }
}

struct Stored<'a> {
    source: &'a Source<'a>,
    unstored: &'a Unstored,
    columns: std::ops::Range<usize>,
    h: &'a Panel,
    reader: &'a mut Reader,
    /// Room for the column, row, value and weight of each entry.
    entries: &'a mut Vec<(u32, u32, f64, f64)>,
    sums: &'a mut [Sums],
    loss: Loss,
}

impl Kernel for Stored<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { source, unstored, columns, h, reader, entries, sums, loss } = self;
        // With weights of their own, the entries that are visited are all that count.
        let has_zeros = source.weights.is_none();
        entries.clear();
        source.for_each(columns.clone(), reader, |column, row, value, weight| {
            entries.push(((column - columns.start) as u32, row as u32, value, weight))
        });
        let mut pull = Panel::zeros(unstored.gram.nrows(), 1);
        for entries in entries.chunk_by(|a, b| a.0 == b.0) {
            let (at, mut own) = (entries[0].0 as usize, Sums::default());
            let row = |row: u32| unstored.rows.col(row as usize);
            if source.is_plain() && loss == Loss::Frobenius {
                pull.values_mut().fill(0.0);
                vector::combine(isa, entries.iter().map(|it| (it.2, row(it.1))), pull.col_mut(0));
                own.energy = entries.iter().map(|it| it.2 * it.2).sum();
                own.residual = own.energy - 2.0 * vector::dot(isa, pull.col(0), h.col(at));
            } else {
                for &(_, place, value, weight) in entries {
                    let fit = vector::dot(isa, row(place), h.col(at));
                    if has_zeros {
                        own.count(0.0, fit, -weight, loss);
                    }
                    if !value.is_nan() {
                        own.count(value, fit, weight, loss);
                    }
                }
            }
            sums[at] = own;
        }
        if has_zeros {
            let (squares, masses) =
                (&unstored.gram * h.as_ref(), unstored.sums.transpose() * h.as_ref());
            for (at, sums) in sums.iter_mut().enumerate() {
                sums.residual += h.as_ref().col(at).transpose() * squares.col(at);
                sums.divergence += masses[(0, at)];
            }
        }
    }
}
