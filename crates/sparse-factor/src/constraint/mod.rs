//! The sets that factors lie in, and the projections onto them.

mod regular;
mod select;

use std::fmt;

use faer::{Mat, MatMut, MatRef, unzip, zip};
use nnls_core::{Budget, Watch, unit_scale};

use crate::scalar::real;
use crate::{Error, Scalar};

/// What a factor may be.
///
/// ```
/// use nnls_core::faer::mat;
/// use sparse_factor::{Constraint, Set};
///
/// let matrix = mat![[3.0, 2.9], [2.9, 0.1]];
/// let nearest = Constraint::from(Set::Regular(1)).project(matrix.as_ref(), &Default::default())?;
/// assert_eq!(nearest, mat![[0.0, 2.9], [2.9, 0.0]]);
/// # Ok::<(), sparse_factor::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Constraint<T> {
    /// Its structure.
    pub set: Set<T>,
    /// Whether its entries are real and not negative.
    pub is_nonnegative: bool,
    /// Whether its Frobenius norm is 1.
    pub is_normalized: bool,
}

/// The structure of a factor. Entries are chosen by modulus, and among those that agree to nine digits,
/// by the lowest index.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Set<T> {
    /// Any matrix.
    Free,
    /// At most this many nonzeros.
    Total(usize),
    /// At most this many in each row.
    Rows(usize),
    /// At most this many in each column.
    Columns(usize),
    /// Those that `Rows` or `Columns` would keep. A line may get more, so this is no true projection.
    Union(usize),
    /// At most this many in each row and in each column, by the Generalized Hungarian Method. Among
    /// equal choices it takes that nearest to the diagonal.
    Regular(usize),
    /// Likewise, with exactly this many places in each line of the shorter side.
    ExactlyRegular(usize),
    /// Nonzeros only where this is true.
    Support(Mat<bool>),
    /// Blocks of these shapes along the diagonal.
    Blocks(Vec<(usize, usize)>),
    /// This many blocks along the diagonal, as even as they can be.
    EvenBlocks(usize),
    /// This matrix.
    Constant(Mat<T>),
    /// Rows of norm 1. Those that are zero stay so.
    UnitRows,
    /// Likewise for columns.
    UnitColumns,
    /// Constant along each diagonal.
    Toeplitz,
    /// Constant along each antidiagonal.
    Hankel,
    /// Square, and constant along each diagonal that wraps around.
    Circulant,
}

impl<T> From<Set<T>> for Constraint<T> {
    fn from(set: Set<T>) -> Self {
        Self { set, is_nonnegative: false, is_normalized: false }
    }
}

impl<T> Set<T> {
    /// The set with this name on the command line and in Python, and this number if it takes one.
    pub fn named(name: &str, number: Option<usize>) -> Option<Self> {
        let all = match number {
            Some(k) => vec![
                Self::Total(k),
                Self::Rows(k),
                Self::Columns(k),
                Self::Union(k),
                Self::Regular(k),
                Self::ExactlyRegular(k),
                Self::EvenBlocks(k),
            ],
            None => vec![
                Self::Free,
                Self::UnitRows,
                Self::UnitColumns,
                Self::Toeplitz,
                Self::Hankel,
                Self::Circulant,
            ],
        };
        all.into_iter().find(|set| set.name().0 == name)
    }

    fn name(&self) -> (&'static str, Option<usize>) {
        match *self {
            Self::Free => ("free", None),
            Self::Total(k) => ("total", Some(k)),
            Self::Rows(k) => ("rows", Some(k)),
            Self::Columns(k) => ("columns", Some(k)),
            Self::Union(k) => ("union", Some(k)),
            Self::Regular(k) => ("regular", Some(k)),
            Self::ExactlyRegular(k) => ("exactly-regular", Some(k)),
            Self::EvenBlocks(count) => ("blocks", Some(count)),
            Self::Blocks(_) => ("blocks", None),
            Self::Support(_) => ("support", None),
            Self::Constant(_) => ("constant", None),
            Self::UnitRows => ("unit-rows", None),
            Self::UnitColumns => ("unit-columns", None),
            Self::Toeplitz => ("toeplitz", None),
            Self::Hankel => ("hankel", None),
            Self::Circulant => ("circulant", None),
        }
    }

    /// The shape of its members, if they have only one.
    pub(crate) fn shape(&self) -> Option<(usize, usize)> {
        match self {
            Self::Support(support) => Some(support.shape()),
            Self::Constant(matrix) => Some(matrix.shape()),
            Self::Blocks(blocks) => Some(blocks.iter().fold((0, 0), |sum: (usize, usize), it| {
                (sum.0.saturating_add(it.0), sum.1.saturating_add(it.1))
            })),
            _ => None,
        }
    }

    /// Whether the set holds every multiple of its members.
    pub(crate) fn is_cone(&self) -> bool {
        !matches!(self, Self::Constant(_) | Self::UnitRows | Self::UnitColumns)
    }
}

/// As the command line spells it, such as `rows:25+nonnegative`.
impl<T> fmt::Display for Constraint<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, number) = self.set.name();
        formatter.write_str(name)?;
        number.iter().try_for_each(|number| write!(formatter, ":{number}"))?;
        let options = [(self.is_nonnegative, "+nonnegative"), (self.is_normalized, "+normalized")];
        options.iter().filter(|it| it.0).try_for_each(|it| formatter.write_str(it.1))
    }
}

impl<T: Scalar> Constraint<T> {
    /// The nearest matrix that meets the constraint. A zero matrix is not normalised.
    ///
    /// # Errors
    /// If the matrix is empty or not finite, or the constraint does not fit it.
    pub fn project(&self, matrix: MatRef<'_, T>, budget: &Budget<'_>) -> Result<Mat<T>, Error> {
        let scale = unit_scale(crate::target::largest(matrix)?);
        self.check(matrix.shape())?;
        let mut nearest = zip!(matrix).map(|unzip!(value)| value.times(scale));
        self.apply(&mut nearest, &Watch::start(budget));
        if self.set.is_cone() && !self.is_normalized {
            zip!(&mut nearest).for_each(|unzip!(value)| *value = value.times(scale.recip()));
        }
        Ok(nearest)
    }

    pub(crate) fn check(&self, (rows, columns): (usize, usize)) -> Result<(), Error> {
        let reason = match (&self.set, self.set.name().1) {
            (_, Some(0)) => "its number must be at least 1",
            (set, _) if set.shape().is_some_and(|shape| shape != (rows, columns)) => {
                "it has another shape"
            }
            (Set::Circulant, _) if rows != columns => "it needs a square one",
            (Set::ExactlyRegular(_), Some(k)) if k > rows.max(columns) => "its lines are too short",
            (Set::EvenBlocks(_), Some(count)) if count > rows.min(columns) => {
                "it has too many blocks"
            }
            (Set::Constant(matrix), _) if crate::target::largest(matrix.as_ref()).is_err() => {
                "it is not finite"
            }
            (Set::Constant(_), _) if self.is_nonnegative => "a constant cannot be made nonnegative",
            (set, _) if self.is_normalized && !set.is_cone() => {
                "it has a scale of its own, and cannot be normalized"
            }
            _ => return Ok(()),
        };
        Err(Error::Constraint { constraint: self.to_string(), rows, columns, reason })
    }

    /// Projects a matrix whose squares are in range.
    pub(crate) fn apply(&self, matrix: &mut Mat<T>, watch: &Watch<'_>) {
        self.apply_set(matrix, watch);
        if self.is_normalized {
            normalize(matrix.as_mut());
        }
    }

    /// Likewise, without the normalisation.
    pub(crate) fn apply_set(&self, matrix: &mut Mat<T>, watch: &Watch<'_>) {
        let (rows, columns) = matrix.shape();
        match self.set {
            Set::Toeplitz => average(matrix, |row, column| row + columns - column),
            Set::Hankel => average(matrix, |row, column| row + column),
            Set::Circulant => average(matrix, |row, column| (row + columns - column) % rows),
            _ => {}
        }
        if self.is_nonnegative {
            zip!(&mut *matrix).for_each(|unzip!(value)| *value = real(value.parts().0.max(0.0)));
        }
        match &self.set {
            Set::Free | Set::Toeplitz | Set::Hankel | Set::Circulant => {}
            &Set::Total(k) => select::in_total(matrix, k),
            &Set::Rows(k) => select::in_columns(matrix.as_mut().transpose_mut(), k, watch),
            &Set::Columns(k) => select::in_columns(matrix.as_mut(), k, watch),
            &Set::Union(k) => {
                let mut by_rows = matrix.clone();
                select::in_columns(by_rows.as_mut().transpose_mut(), k, watch);
                select::in_columns(matrix.as_mut(), k, watch);
                zip!(matrix, &by_rows).for_each(|unzip!(own, other)| {
                    *own = if *own == T::ZERO { *other } else { *own }
                });
            }
            &Set::Regular(k) => regular::project(matrix.as_mut(), k, false),
            &Set::ExactlyRegular(k) => regular::project(matrix.as_mut(), k, true),
            Set::Support(support) => zip!(matrix, support)
                .for_each(|unzip!(value, is)| *value = if *is { *value } else { T::ZERO }),
            Set::Blocks(blocks) => keep_blocks(matrix, blocks.iter().copied()),
            &Set::EvenBlocks(count) => {
                let side =
                    |length: usize, at: usize| (at + 1) * length / count - at * length / count;
                keep_blocks(matrix, (0..count).map(|at| (side(rows, at), side(columns, at))));
            }
            Set::Constant(constant) => matrix.copy_from(constant),
            Set::UnitRows => matrix.row_iter_mut().for_each(|row| normalize(row.as_mat_mut())),
            Set::UnitColumns => {
                matrix.col_iter_mut().for_each(|column| normalize(column.as_mat_mut()))
            }
        }
    }
}

fn normalize<T: Scalar>(matrix: MatMut<'_, T>) {
    let norm = matrix.norm_l2();
    if norm >= f64::MIN_POSITIVE {
        zip!(matrix).for_each(|unzip!(value)| *value = value.times(norm.recip()));
    }
}

/// Replaces each entry by the mean of its `group`, which is at most the sum of the sides.
fn average<T: Scalar>(matrix: &mut Mat<T>, group: impl Fn(usize, usize) -> usize) {
    let (rows, columns) = matrix.shape();
    let (mut sums, places) = (
        vec![(T::ZERO, 0.0_f64); rows + columns],
        (0..columns).flat_map(|j| (0..rows).map(move |i| (i, j))),
    );
    for (row, column) in places.clone() {
        let (sum, count) = &mut sums[group(row, column)];
        (*sum, *count) = (*sum + matrix[(row, column)], *count + 1.0);
    }
    sums.iter_mut().for_each(|(sum, count)| *sum = sum.times(count.recip()));
    places.for_each(|(row, column)| matrix[(row, column)] = sums[group(row, column)].0);
}

fn keep_blocks<T: Scalar>(matrix: &mut Mat<T>, blocks: impl Iterator<Item = (usize, usize)>) {
    let (mut row, mut column) = (0, 0);
    for (height, width) in blocks {
        matrix.get_mut(..row, column..column + width).fill(T::ZERO);
        matrix.get_mut(row + height.., column..column + width).fill(T::ZERO);
        (row, column) = (row + height, column + width);
    }
}
