//! Per-sample figures that describe a fit.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use crate::columns::Stored;
use crate::kernel::{Correlations, Isa, Kernel, Panel, dispatch, vector};
use crate::pass::{self, Tiling};
use crate::sparse::SparseRef;
use crate::{Budget, Columns, Error, Input, Real, Tile, Watch, sparse, unit_scale};

/// The cosine of the angle between each column of `b` and its fit `A x`.
///
/// It is 1 if both are zero and 0 if only one is. Entries of `b` that are NaN are left out, and a
/// column with NaN coefficients gives NaN. Only the threads of `budget` apply.
///
/// # Errors
/// If the shapes do not agree.
pub fn cosines<T: Real>(
    a: impl Columns,
    b: impl Columns,
    x: MatRef<'_, T>,
    budget: &Budget<'_>,
) -> Result<Vec<f64>, Error> {
    let ((rows, columns), (height, count)) = (b.shape(), a.shape());
    if rows != height {
        return Err(Error::RowMismatch { dictionary: height, data: rows });
    } else if x.shape() != (count, columns) {
        let (found, expected) = (x.shape(), (count, columns));
        return Err(Error::Shape { input: Input::Coefficients, found, expected });
    }
    let mut buffers = (Vec::new(), Vec::new());
    let atoms = match a.tile(0..count, &mut buffers.0) {
        tile @ Tile(Stored::Sparse(_)) => tile,
        tile => Tile(Stored::F64(tile.to_f64(&mut buffers.1))),
    };
    let quick = match atoms.0 {
        Stored::F64(a) if b.stored_entries().is_some() && count <= columns.min(rows) => {
            Some(SparseCosines { rows: Panel::from_view(a.transpose()), gram: a.transpose() * a })
        }
        _ => None,
    };
    let tiling = Tiling::new((rows, columns), rows * (count + 8));
    let mut cosines = vec![0.0; columns];
    let groups = tiling.groups().zip(cosines.chunks_mut(tiling.group_width()));
    let workspace = <(Panel, Panel, Vec<f64>, Vec<f64>)>::default;
    pass::run(&Watch::start(budget), groups, workspace, |workspace, (group, out)| {
        let (data, fit, scratch, converted) = workspace;
        for (range, out) in tiling.tiles(group).zip(out.chunks_mut(tiling.tile_width())) {
            let tile = b.tile(range.clone(), scratch);
            if let (Some(quick), Stored::Sparse(data)) = (&quick, tile.0)
                && quick.cosines(data, x.tile(range.clone(), &mut Vec::new()), out)
            {
                continue;
            }
            data.assign(tile);
            fit.reshape(rows, range.len());
            let x = x.tile(range, scratch).to_f64(converted);
            if let Stored::Sparse(atoms) = atoms.0 {
                for (column, x) in x.col_iter().enumerate() {
                    fit.col_mut(column).fill(0.0);
                    x.iter().enumerate().for_each(|(atom, &x)| {
                        sparse::add_column(atoms, atom, x, fit.col_mut(column))
                    });
                }
            } else {
                matmul(
                    fit.as_mut(),
                    Accum::Replace,
                    atoms.to_f64(&mut Vec::new()),
                    x,
                    1.0,
                    Par::Seq,
                );
            }
            dispatch(Cosines { data, fit, out });
            let unfitted = x.col_iter().map(|x| x.has_nan());
            out.iter_mut().zip(unfitted).filter(|pair| pair.1).for_each(|pair| *pair.0 = f64::NAN);
        }
        Ok::<(), Error>(())
    })?;
    Ok(cosines)
}

/// The number of nonzero coefficients in each column. NaN does not count.
pub fn nonzeros<T: Real>(x: MatRef<'_, T>) -> Vec<usize> {
    x.col_iter().map(|column| column.iter().filter(|x| x.to_f64().abs() > 0.0).count()).collect()
}

/// Each column divided by its sum, one column after another. A column that sums to zero gives zeros.
pub fn fractions<T: Real>(x: MatRef<'_, T>) -> Vec<T> {
    let mut fractions = Vec::with_capacity(x.nrows() * x.ncols());
    for column in x.col_iter() {
        let values = || column.iter().map(|x| x.to_f64());
        let scale = unit_scale(values().map(f64::abs).fold(0.0, f64::max));
        let sum: f64 = values().map(|x| x * scale).sum();
        fractions
            .extend(values().map(|x| T::from_f64(if sum == 0.0 { 0.0 } else { x * scale / sum })));
    }
    fractions
}

/// The atoms, prepared for cosines in time proportional to the stored entries of the data.
struct SparseCosines {
    rows: Panel,
    gram: Mat<f64>,
}

impl SparseCosines {
    /// False if a gap, cancellation or the range of the numbers calls for the dense way.
    fn cosines(&self, data: SparseRef<'_>, x: Tile<'_>, out: &mut [f64]) -> bool {
        let (mut products, x) = (Correlations::default(), Panel::from_tile(x));
        products.compute_sparse(&self.rows, data);
        let (x, table) = (x.as_ref(), products.table().as_ref());
        let images = &self.gram * x;
        out.iter_mut().enumerate().all(|(j, out)| {
            let squares = [products.energy()[j], x.col(j).transpose() * images.col(j)];
            let are_zero =
                [data.val_of_col(j).iter().all(|&b| b == 0.0), x.col(j).iter().all(|&x| x == 0.0)];
            let apart: f64 = (0..x.nrows()).map(|k| x[(k, j)].powi(2) * self.gram[(k, k)]).sum();
            let cosine = table.row(j).subcols(0, x.nrows()) * x.col(j)
                / squares[0].sqrt()
                / squares[1].sqrt();
            *out = if are_zero.contains(&true) {
                f64::from(are_zero == [true; 2])
            } else {
                cosine.clamp(-1.0, 1.0)
            };
            (0..2).all(|at| are_zero[at] || (1e-200..1e200).contains(&squares[at]))
                && squares[1] >= 1e-6 * apart
        })
    }
}

struct Cosines<'a> {
    data: &'a mut Panel,
    fit: &'a mut Panel,
    out: &'a mut [f64],
}

impl Kernel for Cosines<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        for (column, out) in self.out.iter_mut().enumerate() {
            let (data, fit) = (self.data.col_mut(column), self.fit.col_mut(column));
            for (data, fit) in data.iter_mut().zip(&mut *fit) {
                (*data, *fit) = if data.is_nan() { (0.0, 0.0) } else { (*data, *fit) };
            }
            let sizes = (vector::max_abs(isa, data), vector::max_abs(isa, fit));
            *out = if sizes.0 == 0.0 || sizes.1 == 0.0 {
                f64::from(sizes.0 == sizes.1)
            } else {
                vector::scale(isa, data, unit_scale(sizes.0));
                vector::scale(isa, fit, unit_scale(sizes.1));
                let norms = (vector::dot(isa, data, data) * vector::dot(isa, fit, fit)).sqrt();
                (vector::dot(isa, data, fit) / norms).clamp(-1.0, 1.0)
            };
        }
    }
}
