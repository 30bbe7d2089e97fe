//! The entries of a dictionary, dense or sparse, and their scaling to norms near 1.

use std::f64::consts::SQRT_2;

use super::atoms::SAFE_ENERGY;
use crate::columns::Stored;
use crate::kernel::{Isa, Kernel, Panel, dispatch, padded, vector};
use crate::scalar::{power_of, times_power};
use crate::sparse::{self, Sparse};
use crate::{Columns, Error, Tile, unit_scale};

/// A sparse dictionary is made dense, for the exact methods, if its shorter side and its number of
/// entries are within these; or later, if iteration fails, by its entries alone.
const MADE_DENSE: (usize, usize) = (512, 1 << 25);

#[derive(Clone, Debug)]
pub(super) struct Matrix {
    /// Has no columns if the dictionary is sparse.
    pub panel: Panel,
    pub sparse: Option<Box<Sparse>>,
}

/// How one atom was scaled.
pub(super) struct Scaled {
    pub power: i32,
    pub inverse_norm: f64,
    /// Its entry of the l2 penalty.
    pub ridge: f64,
}

impl Matrix {
    pub fn new(dictionary: &dyn Columns) -> Result<Self, Error> {
        let ((rows, cols), mut scratch) = (dictionary.shape(), Vec::new());
        let stays_sparse =
            rows.min(cols) > MADE_DENSE.0 || rows.saturating_mul(cols) > MADE_DENSE.1;
        Ok(match dictionary.tile(0..cols, &mut scratch) {
            Tile(Stored::Sparse(matrix)) if stays_sparse => Self {
                panel: Panel::zeros(rows, 0),
                sparse: Some(Box::new(sparse::copy(matrix, false)?)),
            },
            tile => Self { panel: Panel::from_tile(tile), sparse: None },
        })
    }

    pub fn shape(&self) -> (usize, usize) {
        (
            self.panel.nrows(),
            self.sparse.as_ref().map_or(self.panel.ncols(), |matrix| matrix.ncols()),
        )
    }

    pub fn as_tile(&self) -> Tile<'_> {
        self.sparse
            .as_deref()
            .map_or(self.panel.as_tile(), |matrix| Tile(Stored::Sparse(matrix.as_ref())))
    }

    pub fn fits_densely(&self) -> bool {
        self.shape().0.saturating_mul(self.shape().1) <= MADE_DENSE.1
    }

    /// Multiplies one atom by `2^power`, and then entry by entry by `roots`.
    pub fn weigh(&mut self, atom: usize, power: i32, roots: &[f64]) {
        let (first, second) = (times_power(1.0, power / 2), times_power(1.0, power - power / 2));
        let weigh = |(value, root): (&mut f64, f64)| *value = *value * first * second * root;
        if let Some(matrix) = &mut self.sparse {
            let (structure, values) = matrix.parts_mut();
            let roots = structure.row_idx_of_col(atom).map(|row| roots[row]);
            values[structure.col_range(atom)].iter_mut().zip(roots).for_each(weigh);
        } else {
            self.panel.col_mut(atom).iter_mut().zip(roots.iter().copied()).for_each(weigh);
        }
    }

    /// Scales each atom, counting `ridge_root` as one more entry, and reports those that are not
    /// zero. False if an entry is not finite.
    pub fn normalize(&mut self, ridge_root: f64, report: impl FnMut(usize, Scaled)) -> bool {
        dispatch(Normalize { matrix: self, ridge_root, report })
    }
}

struct Normalize<'a, F> {
    matrix: &'a mut Matrix,
    ridge_root: f64,
    report: F,
}

impl<F: FnMut(usize, Scaled)> Kernel for Normalize<'_, F> {
    type Output = bool;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> bool {
        let Self { matrix, ridge_root, mut report } = self;
        let mut entries = Vec::new();
        for atom in 0..matrix.shape().1 {
            let values = if let Some(matrix) = &matrix.sparse {
                entries.clear();
                entries.extend_from_slice(matrix.val_of_col(atom));
                entries.resize(padded(entries.len()), 0.0);
                &mut entries
            } else {
                matrix.panel.col_mut(atom)
            };
            let mut energy = vector::dot(isa, values, values) + ridge_root.powi(2);
            let mut scale = 1.0;
            if !SAFE_ENERGY.contains(&energy) {
                let largest = vector::max_abs(isa, values) + ridge_root;
                if !largest.is_finite() {
                    return false;
                } else if largest == 0.0 {
                    continue;
                }
                scale = unit_scale(largest);
                vector::scale(isa, values, scale);
                energy = vector::dot(isa, values, values) + (ridge_root * scale).powi(2);
            }
            let norm = energy.sqrt();
            let factor = unit_scale(norm * SQRT_2);
            vector::scale(isa, values, factor);
            if let Some(matrix) = &mut matrix.sparse {
                let (structure, values) = matrix.parts_mut();
                let range = structure.col_range(atom);
                values[range.clone()].copy_from_slice(&entries[..range.len()]);
            }
            let (power, ridge) =
                (power_of(scale) + power_of(factor), (ridge_root * scale * factor).powi(2));
            report(atom, Scaled { power, inverse_norm: (norm * factor).recip(), ridge });
        }
        true
    }
}
