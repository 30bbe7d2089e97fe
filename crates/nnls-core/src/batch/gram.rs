//! The Gram matrix `AᵀA` of scaled atoms, with the l2 penalty on its diagonal.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, Par};

use super::Atoms;
use crate::kernel::{Correlations, Panel};
use crate::{Watch, pass};

/// Columns per task. Only the blocks on and below the diagonal are multiplied.
const BLOCK: usize = 96;

impl Atoms {
    /// A panel whose first columns are the Gram matrix, or `None` if the run stopped meanwhile.
    pub fn gram(&self, watch: &Watch<'_>) -> Option<Panel> {
        let mut gram = of_panel(self.panel(), watch)?;
        if self.settings().l2 > 0.0 {
            for atom in 0..self.len() {
                gram.col_mut(atom)[atom] += self.ridge()[atom];
            }
        }
        Some(gram)
    }
}

fn of_panel(atoms: &Panel, watch: &Watch<'_>) -> Option<Panel> {
    let count = atoms.ncols();
    if count <= BLOCK {
        let mut products = Correlations::default();
        products.compute(atoms, atoms.as_tile());
        return Some(products.into_table());
    }
    let mut gram = Panel::zeros(count, count);
    let (stride, a) = (gram.stride(), atoms.as_ref());
    let blocks = gram.values_mut().chunks_mut(BLOCK * stride).enumerate();
    let multiply = |(): &mut (), (block, values): (usize, &mut [f64])| {
        let (first, width) = (block * BLOCK, values.len() / stride);
        let out = MatMut::from_column_major_slice_mut(values, stride, width);
        let (left, right) = (a.subcols(first, count - first), a.subcols(first, width));
        watch.poll().map_or(Ok(()), Err)?;
        matmul(
            out.subrows_mut(first, count - first),
            Accum::Replace,
            left.transpose(),
            right,
            1.0,
            Par::Seq,
        );
        Ok::<(), crate::Status>(())
    };
    pass::run(watch, blocks, || (), multiply).ok()?;
    let values = gram.values_mut();
    for rows in (0..count).step_by(16) {
        for col in rows + 1..count {
            for row in rows..col.min(rows + 16) {
                values[col * stride + row] = values[row * stride + col];
            }
        }
    }
    Some(gram)
}
