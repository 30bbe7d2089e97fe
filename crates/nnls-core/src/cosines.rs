//! The angle between each sample and its fit.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use crate::columns::Stored;
use crate::kernel::{Correlations, Isa, Kernel, Panel, dispatch, vector, vectorized};
use crate::pass::{self, Tiling};
use crate::{Budget, Columns, Error, Fit, Input, Real, Tile, Watch, sparse, unit_scale};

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
    measure((&a, &b, x), vec![0.0; b.shape().1], &[], budget)
}

/// The squared norms that a solver has [noted](crate::Samples::noting) of unweighted columns without gaps.
pub struct Norms(
    /// The bits of each, with the sign set. Zero where none was noted.
    Vec<AtomicU64>,
);

impl Norms {
    /// Room for this many columns.
    pub fn new(columns: usize) -> Self {
        let zeros = crate::kernel::zeroed::<u64>(columns).unwrap_or_default();
        Self(zeros.into_iter().map(AtomicU64::new).collect())
    }

    /// As [`cosines`], for the `fit` that noted these norms. It reads `b` only where one is lacking.
    ///
    /// # Errors
    /// If the shapes do not agree.
    pub fn into_cosines<T: Real>(
        self,
        a: impl Columns,
        b: impl Columns,
        fit: &Fit<T>,
        budget: &Budget<'_>,
    ) -> Result<Vec<f64>, Error> {
        let mut norms: Vec<_> =
            self.0.into_iter().map(|bits| f64::from_bits(bits.into_inner())).collect();
        norms.resize(b.shape().1, 0.0);
        measure((&a, &b, fit.x()), norms, &fit.residual_norm, budget)
    }

    pub(crate) fn note(&self, first: usize, places: Option<&[usize]>, energy: &[f64]) {
        for (column, energy) in energy.iter().enumerate() {
            let slot = self.0.get(first + places.map_or(column, |places| places[column]));
            slot.iter().for_each(|slot| slot.store((-energy).to_bits(), Relaxed));
        }
    }
}

/// Turns the `noted` norms into cosines. They count only if there are `residuals`.
fn measure<T: Real>(
    (a, b, x): (&dyn Columns, &dyn Columns, MatRef<'_, T>),
    mut noted: Vec<f64>,
    residuals: &[f64],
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
            Some(Quick { atoms, is_sparse, gram: a.transpose() * a })
        }
        _ => None,
    };
    let (tiling, watch) = (Tiling::new((rows, columns), rows * (count + 8)), Watch::start(budget));
    watch.begin("measuring", columns);
    let groups = tiling.groups().zip(noted.chunks_mut(tiling.group_width()));
    let workspace = <(Sums, [Panel; 2], [Vec<f64>; 2])>::default;
    pass::run(
        &watch,
        groups,
        workspace,
        |(sums, [data, fit], [scratch, converted]), (group, out)| {
            watch.poll();
            watch.advance(group.len());
            for (range, out) in tiling.tiles(group).zip(out.chunks_mut(tiling.tile_width())) {
                if let Some(quick) = &quick {
                    sums.x.assign(Tile::new(
                        x.subcols(range.start, range.len()).transpose(),
                        converted,
                    ));
                    quick.square_fits(sums);
                    if residuals
                        .get(range.clone())
                        .is_some_and(|residuals| sums.use_residuals(residuals, out))
                    {
                        continue;
                    }
                }
                let tile = b.tile(range.clone(), scratch);
                if quick.as_ref().is_some_and(|quick| quick.use_products(tile, sums, out)) {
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
                out.iter_mut()
                    .zip(unfitted)
                    .filter(|pair| pair.1)
                    .for_each(|pair| *pair.0 = f64::NAN);
            }
            Ok::<(), Error>(())
        },
    )?;
    Ok(noted)
}

/// The atoms, prepared for cosines without the explicit fit.
struct Quick {
    /// Transposed, if the data is sparse.
    atoms: Panel,
    is_sparse: bool,
    gram: Mat<f64>,
}

/// What is known of the columns of one tile.
#[derive(Default)]
struct Sums {
    /// A row for each column, and that times the Gram matrix.
    x: Panel,
    images: Panel,
    products: Correlations,
    /// The squared norms of the data and of the fit, their inner product, and the sum of the squared
    /// norms of the fit's terms.
    energy: Vec<f64>,
    squares: Vec<f64>,
    along: Vec<f64>,
    apart: Vec<f64>,
}

impl Quick {
    fn square_fits(&self, Sums { x, images, squares, apart, .. }: &mut Sums) {
        let columns = x.nrows();
        images.reshape(columns, x.ncols());
        matmul(images.as_mut(), Accum::Replace, x.as_ref(), &self.gram, 1.0, Par::Seq);
        add_products(squares, x, |k| (images.col(k), 1.0));
        add_products(apart, x, |k| (x.col(k), self.gram[(k, k)]));
    }

    /// From one product with the stored entries of the data.
    fn use_products(&self, tile: Tile<'_>, sums: &mut Sums, out: &mut [f64]) -> bool {
        let Sums { x, products, energy, along, .. } = sums;
        match (tile.0, self.is_sparse) {
            (Stored::Sparse(data), true) => products.compute_sparse(&self.atoms, data),
            (_, false) => products.compute(&self.atoms, tile),
            _ => return false,
        }
        add_products(along, x, |k| (products.of_atom(k), 1.0));
        products.energy().clone_into(energy);
        let is_zero = |values: &[f64]| values.iter().all(|&value| value == 0.0);
        sums.conclude(out, |column| {
            tile.stored(column).map(|stored| is_zero(stored.1)).unwrap_or_else(|| {
                let mut values = vec![0.0; tile.shape().0];
                tile.copy_column(column, &mut values);
                is_zero(&values)
            })
        })
    }
}

impl Sums {
    /// By the law of cosines, from the noted norms that `out` holds.
    fn use_residuals(&mut self, residuals: &[f64], out: &mut [f64]) -> bool {
        self.energy.clear();
        self.energy.extend(
            out.iter().map(|noted| if noted.is_sign_negative() { -noted } else { f64::NAN }),
        );
        let sides = self.energy.iter().zip(&self.squares).zip(residuals);
        self.along.clear();
        // A side that is far shorter than the other would be lost in its rounding.
        self.along.extend(sides.map(|((&data, &fit), residual)| {
            if data.min(fit) >= 1e-6 * data.max(fit) {
                0.5 * (data + fit - residual * residual)
            } else {
                f64::NAN
            }
        }));
        self.conclude(out, |_| true)
    }

    /// False if a gap, cancellation or the range of the numbers calls for another way. `is_zero` tells
    /// a column of zeros from one whose squares vanish.
    fn conclude(&self, out: &mut [f64], is_zero: impl Fn(usize) -> bool) -> bool {
        let [energy, squares, along, apart] =
            [&self.energy, &self.squares, &self.along, &self.apart].map(|it| &it[..out.len()]);
        let is_safe = |square: f64| (1e-150 < square) & (square < 1e150);
        vectorized(
            #[inline(always)]
            || {
                for j in 0..out.len() {
                    let is_sound =
                        is_safe(energy[j]) & is_safe(squares[j]) & (squares[j] >= 1e-6 * apart[j]);
                    let cosine = (along[j] / (energy[j] * squares[j]).sqrt()).clamp(-1.0, 1.0);
                    out[j] = if is_sound { cosine } else { f64::NAN };
                }
            },
        );
        out.iter_mut().enumerate().filter(|it| it.1.is_nan()).all(|(j, out)| {
            let x = || (0..self.x.ncols()).map(|k| self.x.col(k)[j]);
            x().any(f64::is_nan) || {
                let has_no_data = energy[j] == 0.0 && is_zero(j);
                *out = f64::from(has_no_data);
                x().all(|x| x == 0.0) && (has_no_data || is_safe(energy[j]))
            }
        })
    }
}

/// For each row of `x`, the sum over its columns of the entry times a term's entry and its factor.
fn add_products<'a>(sums: &mut Vec<f64>, x: &Panel, term: impl Fn(usize) -> (&'a [f64], f64)) {
    sums.clear();
    sums.resize(x.nrows(), 0.0);
    vectorized(
        #[inline(always)]
        || {
            for k in 0..x.ncols() {
                let (others, factor) = term(k);
                sums.iter_mut()
                    .zip(x.col(k))
                    .zip(others)
                    .for_each(|((sum, x), other)| *sum += x * other * factor);
            }
        },
    );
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
