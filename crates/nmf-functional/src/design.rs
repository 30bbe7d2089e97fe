//! The basis at the rows of the data, and the compression of the data into it.

use std::convert::Infallible;
use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use nnls_core::pass::{self, Tiling};
use nnls_core::{Columns, Watch};

use crate::functions::Functions;
use crate::{Cone, Error};

/// A matrix `V` with a row for each row of the data and a column for each function, without its zeros.
pub(crate) struct Design {
    /// For each row, a column with the functions that are not zero there.
    values: Mat<f64>,
    /// Rows that share their first function, with its index.
    runs: Vec<(Range<usize>, usize)>,
    /// With the metric `VᵀV`.
    pub cone: Cone,
}

impl Design {
    /// At rising `points`, each times the root of its weight.
    pub fn sampled(functions: Functions, points: &[f64], roots: &[f64]) -> Result<Self, Error> {
        let (mut values, mut runs) = (Mat::zeros(functions.width(), points.len()), Vec::new());
        for (row, (&t, root)) in points.iter().zip(roots).enumerate() {
            let (first, column) = (functions.first(t), values.col_as_slice_mut(row));
            functions.for_each(t, |index, jet| column[index - first] = root * jet[0]);
            match runs.last_mut() {
                Some((Range { end, .. }, last)) if *last == first => *end += 1,
                _ => runs.push((row..row + 1, first)),
            }
        }
        Self::new(functions, values, runs)
    }

    /// For data in the coordinates of polynomials, whose `cone` may have more than `size` of them.
    pub fn within(cone: &Cone, size: usize) -> Result<Self, Error> {
        let values = cone.factor.subrows(0, size).to_owned();
        Self::new(Functions::Chebyshev(size), values, vec![(0..cone.size(), 0)])
    }

    fn new(
        functions: Functions,
        values: Mat<f64>,
        runs: Vec<(Range<usize>, usize)>,
    ) -> Result<Self, Error> {
        let (mut metric, width) = (Mat::zeros(functions.size(), functions.size()), values.nrows());
        for (rows, first) in &runs {
            let (block, run) =
                (metric.submatrix_mut(*first, *first, width, width), values.get(.., rows.clone()));
            matmul(block, Accum::Add, run, run.transpose(), 1.0, Par::Seq);
        }
        Ok(Self { cone: Cone::new(functions, metric.as_ref())?, values, runs })
    }

    /// Writes the coordinates of the least-squares fit of each column of `data`.
    pub fn fit(&self, data: MatRef<'_, f64>, out: MatMut<'_, f64>) {
        let mut products = Mat::zeros(self.cone.size(), data.ncols());
        for (rows, first) in &self.runs {
            let (part, run) = (
                products.subrows_mut(*first, self.values.nrows()),
                self.values.get(.., rows.clone()),
            );
            matmul(part, Accum::Add, run, data.get(rows.clone(), ..), 1.0, Par::Seq);
        }
        matmul(out, Accum::Replace, &self.cone.inverse, products, 1.0, Par::Seq);
    }

    /// The squared error of each row of `data`, given that `fit`.
    pub fn errors(&self, data: MatRef<'_, f64>, fit: MatRef<'_, f64>) -> Vec<f64> {
        let (coefficients, mut rest) = (self.cone.inverse.transpose() * fit, data.to_owned());
        for (rows, first) in &self.runs {
            let (run, local) = (
                self.values.get(.., rows.clone()),
                coefficients.subrows(*first, self.values.nrows()),
            );
            matmul(
                rest.get_mut(rows.clone(), ..),
                Accum::Add,
                run.transpose(),
                local,
                -1.0,
                Par::Seq,
            );
        }
        rest.row_iter().map(|row| row.iter().map(|value| value * value).sum()).collect()
    }

    /// The coordinates of the fit for all the data, and its squared norm.
    pub fn compress(&self, data: &dyn Columns, watch: &Watch<'_>) -> (Mat<f64>, f64) {
        let ((rows, columns), size) = (data.shape(), self.cone.size());
        let tiling = Tiling::new((rows, columns), rows * (self.values.nrows() + 8) + size * size)
            .in_steps_of(16);
        let mut compressed = Mat::zeros(size, columns);
        let mut rest = Some(compressed.as_mut());
        let tasks = Vec::from_iter(tiling.groups().filter_map(|group| {
            let (part, after) = rest.take()?.split_at_col_mut(group.len());
            rest = Some(after);
            Some((group, part))
        }));
        watch.begin("compressing", columns);
        let Ok(energies) = pass::run(
            watch,
            tasks.into_iter(),
            <[Vec<f64>; 2]>::default,
            |[first, second], (group, mut out)| {
                let mut energy = 0.0;
                for columns in tiling.tiles(group.clone()) {
                    let tile = data.tile(columns.clone(), first).to_f64(second);
                    self.fit(
                        tile,
                        out.as_mut().subcols_mut(columns.start - group.start, columns.len()),
                    );
                    energy += tile.squared_norm_l2();
                }
                watch.advance(group.len());
                watch.poll();
                Ok::<_, Infallible>(energy)
            },
        );
        (compressed, energies.iter().sum())
    }
}
