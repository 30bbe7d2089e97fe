//! Per-sample figures that describe a fit.

use faer::MatRef;

pub use crate::cosines::{Norms, cosines};
use crate::{Real, unit_scale};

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
