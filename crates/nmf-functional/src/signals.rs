//! The data as the fit sees it: sorted, weighted, near 1 in size, and with its holes filled.

use std::ops::Range;

use faer::{Mat, MatRef};
use nmf_alternating::exchange::Checked;
use nnls_core::{Columns, Input, Samples, Tile, Watch, unit_scale};

use crate::Error;
use crate::error::{check_finite, conflict};
use crate::functions::Domain;

/// Sampled signals.
pub(crate) struct Signals<'a> {
    values: &'a dyn Columns,
    /// Where every row of the data lies, in the user's units.
    pub positions: Vec<f64>,
    /// From the first to the last row that has data and a weight.
    pub domain: Domain,
    /// Those rows from left to right, their points in `[-1, 1]`, and the roots of their weights.
    pub rows: Vec<usize>,
    pub points: Vec<f64>,
    pub roots: Vec<f64>,
    scale: f64,
    /// By column and then by point.
    holes: Vec<Hole>,
}

/// A missing entry in a row and a column that have others.
struct Hole {
    column: usize,
    /// Its place among the rows that are used.
    at: usize,
    fill: f64,
}

impl<'a> Signals<'a> {
    pub fn new(
        samples: Samples<'a>,
        positions: Vec<f64>,
        watch: &Watch<'_>,
    ) -> Result<Self, Error> {
        let (values, count) = (samples.values(), samples.values().shape().0);
        if positions.len() != count {
            return Err(Error::PointCount { found: positions.len(), rows: count });
        }
        check_finite("sample point", &positions)?;
        if samples.has_weights_per_entry() {
            return Err(conflict("a basis", "a weight for each entry; give one for each row"));
        }
        let checked = Checked::new(samples, &Default::default(), watch)?;
        let mut rows = Vec::from_iter((0..count).filter(|&row| checked.row_weight(row) > 0.0));
        rows.sort_by(|&a, &b| positions[a].total_cmp(&positions[b]));
        let (Some(&first), Some(&last)) = (rows.first(), rows.last()) else {
            return Err(nmf_alternating::Error::NothingToFit.into());
        };
        let domain = Domain(positions[first], positions[last]);
        let mut signals = Self {
            values,
            points: rows.iter().map(|&row| domain.inward(positions[row])).collect(),
            roots: rows.iter().map(|&row| checked.row_weight(row).sqrt()).collect(),
            scale: unit_scale(checked.units().data),
            positions,
            domain,
            rows,
            holes: Vec::new(),
        };
        if checked.has_holes() {
            signals.interpolate();
        }
        Ok(signals)
    }

    pub fn holes(&self) -> usize {
        self.holes.len()
    }

    /// The squared norm of what fills them.
    pub fn filled(&self) -> f64 {
        self.holes.iter().map(|hole| (hole.fill * self.roots[hole.at]).powi(2)).sum()
    }

    /// Fills the holes with the fit `w h` of the user's data.
    pub fn fill(&mut self, w: MatRef<'_, f64>, h: MatRef<'_, f64>) {
        for Hole { column, at, fill } in &mut self.holes {
            *fill = w.row(self.rows[*at]) * h.col(*column) * self.scale;
        }
    }

    /// The user's coefficients on the scale of these signals.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Finds the holes, and fills each from the nearest values on either side.
    fn interpolate(&mut self) {
        let (mut scratch, mut values) = (Vec::new(), vec![0.0; self.positions.len()]);
        let (count, columns) = self.shape();
        for first in (0..columns).step_by(16) {
            let tile = self.values.tile(first..columns.min(first + 16), &mut scratch);
            for column in first..first + tile.shape().1 {
                tile.copy_column(column - first, &mut values);
                let value = |at: usize| self.scale * values[self.rows[at]];
                let mut start = 0;
                while let Some(from) = (start..count).find(|&at| value(at).is_nan()) {
                    start = (from..count).find(|&at| !value(at).is_nan()).unwrap_or(count);
                    let sides = [from.checked_sub(1), Some(start).filter(|&at| at < count)];
                    let (Some(left), Some(right)) = (sides[0].or(sides[1]), sides[1].or(sides[0]))
                    else {
                        break;
                    };
                    let span = self.points[right] - self.points[left];
                    self.holes.extend((from..start).map(|at| {
                        let share = if span > 0.0 {
                            (self.points[at] - self.points[left]) / span
                        } else {
                            0.5
                        };
                        Hole {
                            column,
                            at,
                            fill: value(left) + share * (value(right) - value(left)),
                        }
                    }));
                }
            }
        }
    }
}

impl Columns for Signals<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.rows.len(), self.values.shape().1)
    }

    fn tile<'b>(&'b self, columns: Range<usize>, scratch: &'b mut Vec<f64>) -> Tile<'b> {
        let (count, stored, converted) = (self.rows.len(), &mut Vec::new(), &mut Vec::new());
        let tile = self.values.tile(columns.clone(), stored).to_f64(converted);
        scratch.clear();
        for column in tile.col_iter() {
            let entries = self
                .rows
                .iter()
                .zip(&self.roots)
                .map(|(&row, root)| self.scale * column[row] * root);
            scratch.extend(entries.map(|value| if value.is_nan() { 0.0 } else { value }));
        }
        let first = self.holes.partition_point(|hole| hole.column < columns.start);
        for hole in self.holes[first..].iter().take_while(|hole| hole.column < columns.end) {
            scratch[(hole.column - columns.start) * count + hole.at] =
                hole.fill * self.roots[hole.at];
        }
        Tile::from_columns(scratch, count, columns.len())
    }
}

/// Chebyshev coefficients, and the factor that has brought them near 1.
pub(crate) fn coefficients(samples: Samples<'_>) -> Result<(Mat<f64>, f64), Error> {
    if samples.given_weights().is_some() {
        return Err(conflict("signals that are functions", "weights"));
    }
    let (columns, scratch, converted) =
        (samples.values().shape().1, &mut Vec::new(), &mut Vec::new());
    let tile = samples.values().tile(0..columns, scratch);
    tile.check_finite(Input::Data, 0)?;
    let values = tile.to_f64(converted);
    let scale = unit_scale(values.norm_max());
    Ok((values * scale, scale))
}
