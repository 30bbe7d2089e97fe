//! Ranks a block's columns by their distance to a hull.
//!
//! Another vertex only lowers distances, so each column's last distance is a ceiling. A column is
//! solved again only if its ceiling reaches the best distance that is known.

use std::ops::Range;

use faer::{ColRef, Mat, MatRef};
use nnls_core::kernel::{LANES, Panel};
use nnls_core::{Columns, Tile};

use super::{Halt, Job, SharedFloor, poll};
use crate::exchange::{Column, Hull, Keep, Shortlist};
use crate::hull::Mixer;
use crate::sketch::{CEILING, NORM};

/// More than the solvers' error in a distance, relative to the norm.
const SLACK: f64 = 1e-9;

/// The hull that the ceilings hold for.
pub(super) type Enclosure = (Hull, Mat<f64>);

#[derive(Default)]
struct Workspace {
    open: Vec<usize>,
    scratch: Vec<f64>,
    copy: Panel,
}

impl Job<'_> {
    /// The best columns by their distance to `now`, given ceilings for `before`.
    pub(super) fn outside(
        &mut self,
        now: &Enclosure,
        before: Option<Enclosure>,
        keep: Keep,
        floor: f64,
    ) -> Result<Vec<Column>, Halt> {
        let (data, first, record, watch) = (self.data, self.first, self.record, self.watch);
        let (hull, vertices) = (now.0, now.1.as_ref());
        let has_ceilings = before.is_some_and(|(old, fewer)| {
            let count = fewer.ncols();
            old == hull && count <= vertices.ncols() && vertices.subcols(0, count) == fewer
        });
        let mixer = (vertices.ncols() > 0).then(|| Mixer::new(vertices, hull));
        let mixer = mixer.transpose().map_err(Halt::Failed)?;
        let (shared, start) = (SharedFloor::new(floor), || Shortlist::new(keep, floor));
        let visit = |workspace: &mut Workspace,
                     list: &mut Shortlist,
                     columns: Range<usize>,
                     records: &mut [f64]| {
            let Workspace { open, scratch, copy } = workspace;
            let place = |j: usize| j / LANES * record + j % LANES;
            shared.exchange(list);
            open.clear();
            open.extend((0..columns.len()).filter(|&j| {
                let (norm, ceiling) = (records[place(j) + NORM], records[place(j) + CEILING]);
                norm > 0.0 && !(has_ceilings && ceiling < list.floor)
            }));
            if open.is_empty() {
                return Ok(());
            }
            // Solving a few columns in vain costs less than copying the others.
            let is_whole = hull == Hull::Convex && 2 * open.len() > columns.len();
            let whole = Window(data, columns.clone());
            if !is_whole {
                gather(data.tile(columns.clone(), scratch), open, hull, copy);
            }
            let part: &dyn Columns = if is_whole { &whole } else { &copy.as_ref() };
            let fit = mixer.as_ref().map(|mixer| mixer.solve(part, watch));
            let fit = fit.transpose().map_err(Halt::Failed)?;
            poll(watch)?;
            for (at, &j) in open.iter().enumerate() {
                let norm = match hull {
                    Hull::Convex => records[place(j) + NORM],
                    _ => ColRef::from_slice(copy.col(at)).norm_l2(),
                };
                let score = fit
                    .as_ref()
                    .map_or(norm, |fit| fit.residual_norm[if is_whole { j } else { at }]);
                // A column that is explained stays so, however small the tolerance.
                records[place(j) + CEILING] =
                    if score < floor { score } else { score + SLACK * norm };
                if score >= list.floor {
                    list.offer(Column {
                        index: first + columns.start + j,
                        score,
                        norm,
                        ..Column::default()
                    });
                }
            }
            shared.exchange(list);
            Ok(())
        };
        let lists = self.sweep(vertices.nrows() * (vertices.ncols() + 64), start, visit)?;
        Ok(Shortlist::join(keep, floor, lists).into_sorted())
    }
}

/// Copies the `open` columns, scaled as `hull` measures them.
fn gather(tile: Tile<'_>, open: &[usize], hull: Hull, copy: &mut Panel) {
    copy.reshape(tile.shape().0, open.len());
    for (at, &column) in open.iter().enumerate() {
        let values = copy.col_mut(at);
        tile.copy_column(column, values);
        if hull != Hull::Convex {
            to_unit_sum(values);
        }
    }
}

/// Divides a column that is not zero by the sum of its magnitudes.
pub(crate) fn to_unit_sum(values: &mut [f64]) {
    crate::projector::normalize_scale(values);
    let sum = MatRef::from_column_major_slice(values, values.len(), 1).norm_l1();
    values.iter_mut().for_each(|value| *value /= sum);
}

/// Some consecutive columns.
struct Window<'a>(&'a dyn Columns, Range<usize>);

impl Columns for Window<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.0.shape().0, self.1.len())
    }

    fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
        self.0.tile(self.1.start + columns.start..self.1.start + columns.end, scratch)
    }
}
