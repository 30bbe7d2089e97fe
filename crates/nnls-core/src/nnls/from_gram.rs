//! NNLS from `AᵀA` and `AᵀB` alone.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, Mat, MatMut, Par};

use super::Dictionary;
use crate::kernel::Panel;
use crate::pass::{self, Tiling};
use crate::{AsSamples, Budget, Columns, Error, Fit, Input, Observer, Real, Settings, Tile, Watch};

/// A dictionary that is known by its Gram matrix `G = AᵀA`.
///
/// `G` is factored as `L Lᵀ`, and `Lᵀ` stands in for `A`. That has the same solutions, as far as
/// `G` holds them: atoms closer than the root of its rounding error cannot be told apart.
///
/// ```
/// use nnls_core::{Budget, GramDictionary, Settings, faer::mat};
///
/// let dictionary = GramDictionary::<f64>::new(mat![[4.0, 0.0], [0.0, 1.0]], &Settings::default())?;
/// let fit = dictionary.solve(mat![[8.0], [-3.0]], Some(&[5.0]), &Budget::default())?;
/// assert_eq!((&*fit.coefficients, &*fit.residual_norm), (&[2.0, 0.0][..], &[3.0][..]));
/// # Ok::<(), nnls_core::Error>(())
/// ```
#[derive(Debug)]
pub struct GramDictionary<T> {
    dictionary: Dictionary<T>,
    /// The factor for atoms of norm 1, with one row per entry of `order`.
    factor: Mat<f64>,
    /// The atoms in the order of their pivots, each with its norm.
    order: Vec<(usize, f64)>,
    /// The share of an atom that may have been lost as rounding error.
    blur: f64,
}

impl<T: Real> GramDictionary<T> {
    /// Factors `gram`, whose entries are taken to have the precision of `T`.
    ///
    /// # Errors
    /// If it is not square, finite, symmetric and positive semidefinite, and for bad `settings`.
    pub fn new(gram: impl Columns, settings: &Settings) -> Result<Self, Error> {
        Self::observed(gram, settings, None)
    }

    /// As [`new`](Self::new), with an observer that can cancel the factorization.
    ///
    /// # Errors
    /// As [`new`](Self::new), and [`Error::Cancelled`].
    pub fn observed(
        gram: impl Columns,
        settings: &Settings,
        observer: Option<Observer<'_>>,
    ) -> Result<Self, Error> {
        let watch = Watch::start(&Budget { observer, ..Budget::default() });
        let (rows, count) = gram.shape();
        if rows != count {
            return Err(Error::Shape {
                input: Input::Gram,
                found: (rows, count),
                expected: (count, count),
            });
        } else if count == 0 {
            return Err(Error::Empty { input: Input::Gram, rows, cols: count });
        }
        let mut gram = Panel::from_tile(gram.tile(0..count, &mut Vec::new()));
        gram.as_tile().check_finite(Input::Gram, 0)?;
        let floor = (4 + count / 4) as f64 * 0.5_f64.powi(T::DIGITS as i32 - 1);
        let norms = to_unit_diagonal(&mut gram, floor.sqrt())?;
        let (factor, order) = pivoted_cholesky(gram, floor, &watch)?;
        // One more row holds the part of each column that lies outside the range.
        let mut atoms = Mat::zeros(factor.ncols() + 1, count);
        for (row, &atom) in order.iter().enumerate() {
            (0..factor.ncols()).for_each(|k| atoms[(k, atom)] = factor[(row, k)] * norms[atom]);
        }
        let order = order.into_iter().map(|atom| (atom, norms[atom])).collect();
        Ok(Self {
            dictionary: Dictionary::from_columns(atoms, settings)?,
            factor,
            order,
            blur: floor.sqrt(),
        })
    }

    /// Solves for every column of `products`, which is `AᵀB`.
    ///
    /// With the `norms` of the columns of `B`, residuals are those of `B`, to about half the digits.
    /// Without them, they are those of its projection on the range of `A`.
    ///
    /// # Errors
    /// If the shapes do not agree, an entry is not finite, or no `B` has these products and norms.
    pub fn solve(
        &self,
        products: impl Columns,
        norms: Option<&[f64]>,
        budget: &Budget<'_>,
    ) -> Result<Fit<T>, Error> {
        let (rows, columns) = products.shape();
        if rows != self.order.len() {
            return Err(Error::RowMismatch { dictionary: self.order.len(), data: rows });
        } else if let Some(norms) = norms.filter(|norms| norms.len() != columns) {
            return Err(Error::Shape {
                input: Input::Norms,
                found: (1, norms.len()),
                expected: (1, columns),
            });
        }
        let (data, watch) =
            (Reduced { gram: self, products: &products, norms }, Watch::start(budget));
        let tiling = Tiling::new((rows, columns), rows * rows);
        pass::run(&watch, tiling.groups(), Vec::new, |scratch, group| {
            tiling.tiles(group).try_for_each(|columns| data.check(columns, scratch))
        })?;
        self.dictionary.solve_watched(data.as_samples(), &watch)
    }
}

/// Divides by the norms on both sides, and returns them.
fn to_unit_diagonal(gram: &mut Panel, tolerance: f64) -> Result<Vec<f64>, Error> {
    let mut gram = gram.as_mut();
    let norms = Vec::from_iter((0..gram.ncols()).map(|atom| gram[(atom, atom)].sqrt()));
    for col in 0..norms.len() {
        for row in 0..=col {
            let unit =
                |value: f64| if value == 0.0 { 0.0 } else { value / norms[row] / norms[col] };
            let (above, below) = (unit(gram[(row, col)]), unit(gram[(col, row)]));
            if (above - below).abs() > tolerance {
                let reason = format!("its entries ({row}, {col}) and ({col}, {row}) differ");
                return Err(Error::NotGram { reason });
            } else if !above.is_finite() {
                return Err(indefinite(col));
            }
            (gram[(row, col)], gram[(col, row)]) = (above.midpoint(below), above.midpoint(below));
        }
    }
    Ok(norms)
}

fn indefinite(atom: usize) -> Error {
    Error::NotGram { reason: format!("it is not positive semidefinite at atom {atom}") }
}

/// Takes the largest remaining pivot until all are below `floor`. Rows come in the order returned.
fn pivoted_cholesky(
    mut rest: Panel,
    floor: f64,
    watch: &Watch<'_>,
) -> Result<(Mat<f64>, Vec<usize>), Error> {
    /// Pivots between two updates of the remaining matrix.
    const BLOCK: usize = 64;
    let count = rest.ncols();
    let (mut factor, mut order) = (Mat::<f64>::zeros(count, count), Vec::new());
    let mut left = Vec::from_iter((0..count).map(|atom| rest.col(atom)[atom]));
    let mut open = Vec::from_iter(0..count);
    watch.begin("factoring", count);
    loop {
        let first = order.len();
        while order.len() < first + BLOCK
            && let Some(best) = (0..open.len())
                .filter(|&at| left[open[at]] > floor)
                .reduce(|a, b| if left[open[b]] > left[open[a]] { b } else { a })
        {
            let (atom, (done, next)) =
                (open.remove(best), factor.as_mut().split_at_col_mut(order.len()));
            let (done, mut column, root) =
                (done.as_ref().get(.., first..), next.subcols_mut(0, 1), left[atom].sqrt());
            (0..count).for_each(|row| column[(row, 0)] = rest.col(atom)[row] / root);
            matmul(
                column.as_mut(),
                Accum::Add,
                done,
                done.subrows(atom, 1).transpose(),
                -root.recip(),
                Par::Seq,
            );
            order.iter().for_each(|&earlier| column[(earlier, 0)] = 0.0);
            column[(atom, 0)] = root;
            (0..count).for_each(|row| left[row] -= column[(row, 0)].powi(2));
            order.push(atom);
        }
        if order.len() == first {
            break;
        }
        let block = factor.get(.., first..order.len());
        matmul(rest.as_mut(), Accum::Add, block, block.transpose(), -1.0, Par::Seq);
        watch.advance(block.ncols());
        watch.poll().map_or(Ok(()), |_| Err(Error::Cancelled))?;
    }
    // What is left must be rounding error, off the diagonal too.
    if let Some(&atom) = open
        .iter()
        .find(|&&atom| open.iter().any(|&other| rest.col(atom)[other].abs() > floor.sqrt()))
    {
        return Err(indefinite(atom));
    }
    let rank = order.len();
    order.extend(open);
    Ok((Mat::from_fn(count, rank, |row, col| factor[(order[row], col)]), order))
}

/// The columns that stand in for `B`.
struct Reduced<'a, T> {
    gram: &'a GramDictionary<T>,
    products: &'a dyn Columns,
    norms: Option<&'a [f64]>,
}

impl<T> Reduced<'_, T> {
    /// The coordinates of each column in the range; below them, what is unexplained in the products
    /// of the dependent atoms; and a spare row.
    fn reduce<'s>(&self, columns: Range<usize>, scratch: &'s mut Vec<f64>) -> MatMut<'s, f64> {
        let GramDictionary { factor, order, .. } = self.gram;
        let (rank, count, mut buffers) = (factor.ncols(), order.len(), (Vec::new(), Vec::new()));
        let products = self.products.tile(columns.clone(), &mut buffers.0).to_f64(&mut buffers.1);
        scratch.clear();
        for product in products.col_iter() {
            let unit = |&(atom, norm): &(usize, f64)| {
                if product[atom] == 0.0 { 0.0 } else { product[atom] / norm }
            };
            scratch.extend(order.iter().map(unit).chain([0.0]));
        }
        let mut all = MatMut::from_column_major_slice_mut(scratch, count + 1, columns.len());
        let (mut top, bottom) = all.as_mut().subrows_mut(0, count).split_at_row_mut(rank);
        solve_lower_triangular_in_place(factor.subrows(0, rank), top.as_mut(), Par::Seq);
        matmul(
            bottom,
            Accum::Add,
            factor.subrows(rank, count - rank),
            top.as_ref(),
            -1.0,
            Par::Seq,
        );
        all
    }

    fn check(&self, columns: Range<usize>, scratch: &mut Vec<f64>) -> Result<(), Error> {
        self.products.tile(columns.clone(), scratch).check_finite(Input::Data, columns.start)?;
        let (rank, slack) = (self.gram.factor.ncols(), 30.0 * self.gram.blur);
        // The weakest pivot leaves the coordinates this uncertain.
        let weakest = rank.checked_sub(1).map_or(1.0, |last| self.gram.factor[(last, last)]);
        let stretch = (1.0 + 1e-5 + (slack / weakest).powi(2)).min(2.0);
        if rank == self.gram.order.len() && self.norms.is_none() {
            return Ok(());
        }
        for (col, reduced) in columns.clone().zip(self.reduce(columns, scratch).as_ref().col_iter())
        {
            let (inside, unexplained) = reduced.split_at_row(rank);
            let norm = self.norms.map_or(inside.norm_l2(), |norms| norms[col]);
            let fits = inside.norm_l2() <= stretch * norm && unexplained.norm_max() <= slack * norm;
            if !(fits && norm.is_finite() && unexplained.is_all_finite()) {
                return Err(Error::Inconsistent { col });
            }
        }
        Ok(())
    }
}

impl<T: Real> Columns for Reduced<'_, T> {
    fn shape(&self) -> (usize, usize) {
        (self.gram.factor.ncols() + 1, self.products.shape().1)
    }

    fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
        let rank = self.gram.factor.ncols();
        let mut reduced = self.reduce(columns.clone(), scratch).subrows_mut(0, rank + 1);
        for (col, mut column) in columns.zip(reduced.as_mut().col_iter_mut()) {
            column[rank] =
                self.norms.map(|norms| norms[col]).filter(|&norm| norm > 0.0).map_or(0.0, |norm| {
                    norm * (1.0 - (column.as_ref().subrows(0, rank).norm_l2() / norm).powi(2))
                        .max(0.0)
                        .sqrt()
                });
        }
        Tile(crate::columns::Stored::F64(faer::reborrow::IntoConst::into_const(reduced)))
    }
}
