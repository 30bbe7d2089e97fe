//! Per-sample figures that describe a fit.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use crate::columns::Stored;
use crate::kernel::{Correlations, Isa, Kernel, Panel, dispatch, vector};
use crate::pass::{self, Tiling};
use crate::{Budget, Columns, Error, Input, Real, Tile, Watch, sparse, unit_scale};

/// The cosine of the angle between each column of `b` and its fit `A x`.
///
/// It is 1 if both are zero and 0 if only one is. Entries of `b` that are NaN are left out, and a
/// column with NaN coefficients gives NaN. No limit of `budget` applies.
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
        Stored::F64(a) if count <= columns.min(rows) => {
            let is_sparse = b.stored_entries().is_some();
            let atoms = Panel::from_view(if is_sparse { a.transpose() } else { a });
            Some(QuickCosines { atoms, is_sparse, gram: a.transpose() * a })
        }
        _ => None,
    };
    let tiling = Tiling::new((rows, columns), rows * (count + 8));
    let mut cosines = vec![0.0; columns];
    let groups = tiling.groups().zip(cosines.chunks_mut(tiling.group_width()));
    let workspace = <(Panel, Panel, Correlations, Vec<f64>, Vec<f64>)>::default;
    let watch = Watch::start(budget);
    watch.begin("measuring", columns);
    pass::run(&watch, groups, workspace, |workspace, (group, out)| {
        let (data, fit, products, scratch, converted) = workspace;
        watch.poll();
        watch.advance(group.len());
        for (range, out) in tiling.tiles(group).zip(out.chunks_mut(tiling.tile_width())) {
            let tile = b.tile(range.clone(), scratch);
            if let Some(quick) = &quick {
                fit.assign(Tile::new(x.subcols(range.start, range.len()).transpose(), converted));
                if quick.cosines(tile, fit, (products, data), out) {
                    continue;
                }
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

/// The atoms, prepared for cosines from one product with the stored entries of the data.
struct QuickCosines {
    /// Transposed, if the data is sparse.
    atoms: Panel,
    is_sparse: bool,
    gram: Mat<f64>,
}

impl QuickCosines {
    /// `x` has a row for each column of the tile. False if a gap, cancellation or the range of the
    /// numbers calls for the explicit fit.
    fn cosines(&self, tile: Tile<'_>, x: &Panel, (products, images): (&mut Correlations, &mut Panel), out: &mut [f64]) -> bool {
        match (tile.0, self.is_sparse) {
            (Stored::Sparse(data), true) => products.compute_sparse(&self.atoms, data),
            (_, false) => products.compute(&self.atoms, tile),
            _ => return false,
        }
        let (columns, count) = (out.len(), x.ncols());
        images.reshape(columns, count);
        matmul(images.as_mut(), Accum::Replace, x.as_ref(), &self.gram, 1.0, Par::Seq);
        // The product of data and fit, the fit's squared norm, and that of its terms apart.
        let mut sums = [(); 3].map(|()| vec![0.0; columns]);
        let [along, squares, apart] = sums.each_mut().map(|it| &mut it[..columns]);
        for k in 0..count {
            let [x, images, products] = [x.col(k), images.col(k), products.of_atom(k)].map(|it| &it[..columns]);
            let size = self.gram[(k, k)];
            for j in 0..columns {
                along[j] += x[j] * products[j];
                squares[j] += x[j] * images[j];
                apart[j] += x[j] * x[j] * size;
            }
        }
        let (energy, is_safe) = (products.energy(), |square: f64| (1e-150..1e150).contains(&square));
        (0..columns).for_each(|j| out[j] = (along[j] / (energy[j] * squares[j]).sqrt()).clamp(-1.0, 1.0));
        let mut values = Vec::new();
        (0..columns).all(|j| {
            if is_safe(energy[j]) && is_safe(squares[j]) && squares[j] >= 1e-6 * apart[j] || x.as_ref().row(j).has_nan() {
                return true;
            }
            let is_zero = |values: &[f64]| values.iter().all(|&value| value == 0.0);
            let has_no_data = energy[j] == 0.0 && tile.stored(j).map_or_else(|| {
                values.resize(tile.shape().0, 0.0);
                tile.copy_column(j, &mut values);
                is_zero(&values)
            }, |stored| is_zero(stored.1));
            out[j] = f64::from(has_no_data);
            (0..count).all(|k| x.col(k)[j] == 0.0) && (has_no_data || is_safe(energy[j]))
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
