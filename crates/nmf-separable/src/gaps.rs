//! Fills scattered gaps, so that a search is not left with the few complete columns.

use faer::{ColRef, Mat, MatRef};
use nnls_core::pass::{self, Tiling};
use nnls_core::{Budget, Columns, Watch, svd, unit_scale};

use crate::sample::quantile;

/// Directions beyond the rank, for what the components do not explain.
const SPARE: usize = 4;
/// The rank that is assumed if there is none.
const USUAL_RANK: usize = 10;
const FEWEST_COLUMNS: usize = 40;
/// Rounds of fitting the subspace, and of moving each gap to its projection within one round.
const ROUNDS: (usize, usize) = (4, 6);

/// A copy of `data` whose NaN entries are predicted from its leading subspace, to search in.
///
/// A column that lacks over half of its entries becomes zero, and so is never picked. It is `None`
/// if the complete columns are the better choice: where they are at least half of those that have
/// anything, and for sparse, small or infinite data. Only the threads of `budget` apply.
pub fn fill_gaps(data: impl Columns, rank: Option<usize>, budget: &Budget<'_>) -> Option<Mat<f64>> {
    let ((rows, columns), mut scratch) = (data.shape(), Vec::new());
    let count = (rank.unwrap_or(USUAL_RANK) + SPARE).min(rows / 2);
    if data.stored_entries().is_some() || columns < FEWEST_COLUMNS || count < rank.unwrap_or(1) {
        return None;
    }
    let (tiling, mut filled) =
        (Tiling::new((rows, columns), rows * count * ROUNDS.1), Mat::zeros(rows, columns));
    for range in tiling.tiles(0..columns) {
        let tile = data.tile(range.clone(), &mut scratch);
        range
            .enumerate()
            .for_each(|(at, column)| tile.copy_column(at, filled.col_as_slice_mut(column)));
    }
    let gaps_of =
        |column: ColRef<'_, f64>| Vec::from_iter((0..rows).filter(|&row| column[row].is_nan()));
    let mut gaps = Vec::from_iter(filled.col_iter().map(gaps_of));
    let having = |test: &dyn Fn(usize) -> bool| gaps.iter().filter(|gaps| test(gaps.len())).count();
    if 2 * having(&|gaps| gaps == 0) >= having(&|gaps| gaps < rows)
        || having(&|gaps| 2 * gaps <= rows) < FEWEST_COLUMNS
    {
        return None;
    }
    for (mut column, gaps) in filled.col_iter_mut().zip(&mut gaps) {
        gaps.iter().for_each(|&row| column[row] = 0.0);
        if 2 * gaps.len() > rows {
            column.fill(0.0);
            gaps.clear();
        }
    }
    // Outliers must not become leading directions, so no column counts for more than a usual one.
    let norms = Vec::from_iter(filled.col_iter().map(|column| column.norm_l2()));
    let usual = quantile(norms.iter().copied().filter(|&norm| norm > 0.0), 0.5);
    let scales = Vec::from_iter(norms.iter().map(|norm| unit_scale(norm.max(usual))));
    if !norms.iter().all(|norm| norm.is_finite()) {
        return None;
    }
    filled.col_iter_mut().zip(&scales).for_each(|(mut column, &scale)| column *= scale);
    let watch = Watch::start(&Budget { time_limit: None, observer: None, ..*budget });
    // The first rounds have fewer directions, which could otherwise learn the gaps themselves.
    for count in [1, count.div_ceil(2)].into_iter().chain([count; ROUNDS.0]) {
        let basis = svd::leading(&filled, count, 1.0, &watch).ok()?.vectors;
        let groups = filled.col_iter_mut().zip(&gaps).collect::<Vec<_>>();
        let mut groups = groups.into_iter();
        let tasks = tiling.groups().map(|group| Vec::from_iter(groups.by_ref().take(group.len())));
        let Ok(_) = pass::run(
            &watch,
            tasks,
            || (),
            |(), group| {
                group.into_iter().for_each(|(column, gaps)| project(column, gaps, basis.as_ref()));
                Ok::<(), std::convert::Infallible>(())
            },
        );
    }
    filled.col_iter_mut().zip(&scales).for_each(|(mut column, &scale)| column /= scale);
    Some(filled)
}

fn project(mut column: faer::ColMut<'_, f64>, gaps: &[usize], basis: MatRef<'_, f64>) {
    let mut coordinates = basis.transpose() * column.as_ref();
    for &row in (0..ROUNDS.1).flat_map(|_| gaps) {
        let change =
            (0..basis.ncols()).map(|k| basis[(row, k)] * coordinates[k]).sum::<f64>() - column[row];
        column[row] += change;
        (0..basis.ncols()).for_each(|k| coordinates[k] += change * basis[(row, k)]);
    }
}
