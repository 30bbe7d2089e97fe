//! The matrix to be approximated, and the result.

use std::convert::Infallible;

use faer::{Mat, MatRef, unzip, zip};
use nnls_core::kernel::vectorized;
use nnls_core::{Input, Status, Watch, pass, unit_scale};

use crate::product::{for_columns, transposed};
use crate::{Error, Factor, Operator, Scalar};

/// A product of factors near a matrix, with its evidence.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Approximation<T> {
    /// The product. Its scale is in the first factor whose constraint allows that, or else in the first.
    pub operator: Operator<T>,
    /// `|A - product|_F / |A|_F`, from the entries.
    pub relative_error: f64,
    /// [`Status::Converged`] if the product is exact to rounding or has met the target error, and
    /// otherwise [`Status::Heuristic`], unless the run was stopped.
    pub status: Status,
    /// The relative error after each sweep or level. The result is the best of them.
    pub history: Vec<f64>,
}

/// A relative error this small is rounding.
pub(crate) const EXACT: f64 = 1e-14;

/// A checked matrix.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a, T> {
    pub matrix: MatRef<'a, T>,
    /// The power of two that brings its largest entry near 1.
    pub scale: f64,
}

impl<'a, T: Scalar> Target<'a, T> {
    pub fn new(matrix: MatRef<'a, T>, watch: &Watch<'_>) -> Result<Self, Error> {
        check_shape(matrix.shape())?;
        let lines = if is_by_rows(matrix) { matrix.transpose() } else { matrix };
        let width = ((1 << 19) / lines.nrows()).max(1);
        let Ok(parts) = pass::run(
            watch,
            (0..lines.ncols()).step_by(width),
            || (),
            |(), first| {
                Ok::<_, Infallible>(largest_bits(
                    lines.get(.., first..lines.ncols().min(first + width)),
                ))
            },
        );
        let most = f64::from_bits(parts.into_iter().max().unwrap_or(0));
        Ok(Self {
            matrix,
            scale: unit_scale(if most.is_finite() { most } else { largest(matrix)? }),
        })
    }

    pub fn scaled(&self) -> Mat<T> {
        zip!(self.matrix).map(|unzip!(value)| value.times(self.scale))
    }

    /// The relative error of `weight` times a chain, which approximates the scaled matrix.
    pub fn error(&self, chain: &[Factor<T>], weight: f64, watch: &Watch<'_>) -> f64 {
        // The product is formed along the shorter side.
        let (rows, columns) = self.matrix.shape();
        let (matrix, chain) = match rows < columns || rows == columns && is_by_rows(self.matrix) {
            true => (self.matrix.transpose(), transposed(chain)),
            false => (self.matrix, chain.to_vec()),
        };
        let by_rows = is_by_rows(matrix);
        let sums = for_columns(&chain, by_rows, watch, |columns, fit| {
            let (part, mut sums, mut copy) = (matrix.get(.., columns), [[0.0; 8]; 2], Vec::new());
            let (part, fit) =
                if by_rows { (part.transpose(), fit.transpose()) } else { (part, fit) };
            for (values, fit) in part.col_iter().zip(fit.col_iter()) {
                let values = values.try_as_col_major().map_or_else(
                    || {
                        copy.clear();
                        copy.extend(values.iter().copied());
                        &copy[..]
                    },
                    |it| it.as_slice(),
                );
                let fit = fit.try_as_col_major().expect("it was laid out so").as_slice();
                add_errors(
                    bytemuck::cast_slice(values),
                    self.scale,
                    bytemuck::cast_slice(fit),
                    weight,
                    &mut sums,
                );
            }
            sums.map(|lanes| lanes.iter().sum::<f64>())
        });
        let [errors, energy] = [0, 1].map(|at| sums.iter().map(|sums| sums[at]).sum::<f64>());
        if errors == 0.0 { 0.0 } else { (errors / energy).sqrt() }
    }

    /// The result, with `weight` and the units put into the factor at `carrier`.
    pub fn finish(
        &self,
        mut chain: Vec<Factor<T>>,
        (weight, carrier): (f64, usize),
        (relative_error, history): (f64, Vec<f64>),
        status: Status,
    ) -> Result<Approximation<T>, Error> {
        let is_finite = std::cell::Cell::new(true);
        chain[carrier] = chain[carrier].map(|value| {
            let value = value.times(weight).times(self.scale.recip());
            is_finite.set(is_finite.get() && check_entry(0, 0, value).is_ok());
            value
        });
        (is_finite.get() && relative_error.is_finite()).then_some(()).ok_or(Error::OutOfRange)?;
        let status = if relative_error <= 100.0 * EXACT { Status::Converged } else { status };
        Ok(Approximation { operator: Operator::new(chain)?, relative_error, status, history })
    }
}

/// Adds the squares of `scale * values - weight * fit`, and of the first term.
fn add_errors(
    values: &[f64],
    scale: f64,
    fit: &[f64],
    weight: f64,
    [errors, energy]: &mut [[f64; 8]; 2],
) {
    vectorized(
        #[inline(always)]
        || {
            let ((runs, rest), (fit_runs, fit_rest)) =
                (values.as_chunks::<8>(), fit.as_chunks::<8>());
            let (mut own_errors, mut own_energy) = (*errors, *energy);
            for (values, fit) in runs.iter().zip(fit_runs) {
                for lane in 0..8 {
                    own_errors[lane] += (scale * values[lane] - weight * fit[lane]).powi(2);
                    own_energy[lane] += (scale * values[lane]).powi(2);
                }
            }
            (*errors, *energy) = (own_errors, own_energy);
            for (value, fit) in rest.iter().zip(fit_rest) {
                errors[0] += (scale * value - weight * fit).powi(2);
                energy[0] += (scale * value).powi(2);
            }
        },
    );
}

pub(crate) fn is_by_rows<T>(matrix: MatRef<'_, T>) -> bool {
    matrix.col_stride().abs() < matrix.row_stride().abs()
}

/// The largest magnitude of a real or an imaginary part.
pub(crate) fn largest<T: Scalar>(matrix: MatRef<'_, T>) -> Result<f64, Error> {
    check_shape(matrix.shape())?;
    let most =
        f64::from_bits(largest_bits(if is_by_rows(matrix) { matrix.transpose() } else { matrix }));
    for (col, column) in matrix.col_iter().enumerate().take_while(|_| !most.is_finite()) {
        column.iter().enumerate().try_for_each(|(row, &value)| check_entry(row, col, value))?;
    }
    Ok(most)
}

/// Magnitudes are ordered like their bits, with infinity and NaN on top.
fn largest_bits<T: Scalar>(matrix: MatRef<'_, T>) -> u64 {
    let bits = |value: &T| value.parts().0.abs().to_bits().max(value.parts().1.abs().to_bits());
    let of_column = |column: faer::ColRef<'_, T>| match column.try_as_col_major() {
        Some(column) => vectorized(
            #[inline(always)]
            || column.as_slice().iter().fold(0, |most, value| bits(value).max(most)),
        ),
        None => column.iter().fold(0, |most, value| bits(value).max(most)),
    };
    matrix.col_iter().map(of_column).max().unwrap_or(0)
}

pub(crate) fn check_shape((rows, cols): (usize, usize)) -> Result<(), Error> {
    if rows == 0 || cols == 0 {
        Err(nnls_core::Error::Empty { input: Input::Data, rows, cols }.into())
    } else if rows.max(cols) > i32::MAX as usize {
        Err(nnls_core::Error::TooLarge { rows, cols }.into())
    } else {
        Ok(())
    }
}

pub(crate) fn check_entry<T: Scalar>(row: usize, col: usize, value: T) -> Result<(), Error> {
    let fault = [value.parts().0, value.parts().1].into_iter().find(|part| !part.is_finite());
    fault.map_or(Ok(()), |value| {
        Err(nnls_core::Error::NotFinite { input: Input::Data, row, col, value }.into())
    })
}
