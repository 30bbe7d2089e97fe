//! The assignment problem, solved exactly by shortest augmenting paths.

use faer::MatRef;

use crate::{Error, unit_scale};

/// Pairs rows with columns, each at most once, so that the sum of their `cost` is least.
///
/// Every line of the shorter side gets a partner. The `(row, column)` pairs come by ascending row.
/// With `s` lines on the shorter side and `l` on the longer, it takes `O(s² l)` steps.
///
/// # Errors
/// If a cost is not finite.
///
/// ```
/// use nnls_core::{faer::mat, matching::assign};
///
/// // Taking the cheapest entry first would cost 10.
/// assert_eq!(assign(mat![[1.0, 2.0], [2.0, 9.0]].as_ref())?, [(0, 1), (1, 0)]);
/// # Ok::<(), nnls_core::Error>(())
/// ```
pub fn assign(cost: MatRef<'_, f64>) -> Result<Vec<(usize, usize)>, Error> {
    let mut largest = 0.0_f64;
    for &value in cost.col_iter().flat_map(|column| column.iter()) {
        if !value.is_finite() {
            return Err(Error::Setting {
                name: "a cost of matching",
                value,
                requirement: "finite",
            });
        }
        largest = largest.max(value.abs());
    }
    let is_tall = cost.nrows() > cost.ncols();
    let owners = owners(if is_tall { cost.transpose() } else { cost }, unit_scale(largest));
    let pair = |(column, owner): (usize, Option<usize>)| {
        owner.map(|row| if is_tall { (column, row) } else { (row, column) })
    };
    let mut pairs: Vec<_> = owners.into_iter().enumerate().filter_map(pair).collect();
    pairs.sort_unstable();
    Ok(pairs)
}

/// The row of each column, for a `cost` that is no taller than wide. `scale` keeps sums finite.
///
/// Rows join one at a time. Prices keep `cost - row price - column price` nonnegative on the rows
/// that have joined and zero on their pairs, so Dijkstra's search finds the cheapest way in.
fn owners(cost: MatRef<'_, f64>, scale: f64) -> Vec<Option<usize>> {
    let (rows, columns) = cost.shape();
    let mut owner: Vec<Option<usize>> = vec![None; columns];
    let (mut row_price, mut column_price) = (vec![0.0; rows], vec![0.0; columns]);
    for joining in 0..rows {
        let mut distance = vec![f64::INFINITY; columns];
        let mut previous = vec![None; columns];
        let mut is_settled = vec![false; columns];
        let (mut row, mut via, mut reach) = (joining, None, 0.0);
        let mut end = loop {
            let mut nearest = (f64::INFINITY, 0);
            for column in (0..columns).filter(|&column| !is_settled[column]) {
                let step = scale * cost[(row, column)] - row_price[row] - column_price[column];
                if reach + step < distance[column] {
                    (distance[column], previous[column]) = (reach + step, via);
                }
                if distance[column] < nearest.0 {
                    nearest = (distance[column], column);
                }
            }
            let column = nearest.1;
            (reach, is_settled[column]) = (nearest.0, true);
            let Some(next) = owner[column] else { break column };
            (row, via) = (next, Some(column));
        };
        row_price[joining] += reach;
        for column in (0..columns).filter(|&column| is_settled[column]) {
            column_price[column] -= reach - distance[column];
            if let Some(row) = owner[column] {
                row_price[row] += reach - distance[column];
            }
        }
        while let Some(before) = previous[end] {
            (owner[end], end) = (owner[before], before);
        }
        owner[end] = Some(joining);
    }
    owner
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use faer::{Mat, mat};
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn enumerated(cost: MatRef<'_, f64>, taken: u32) -> f64 {
        let row = taken.count_ones() as usize;
        if row == cost.nrows() {
            return 0.0;
        }
        let free = (0..cost.ncols()).filter(|column| taken >> column & 1 == 0);
        let totals = free.map(|column| cost[(row, column)] + enumerated(cost, taken | 1 << column));
        totals.fold(f64::INFINITY, f64::min)
    }

    #[test]
    fn every_shape_and_scale_reaches_the_enumerated_optimum() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        for trial in 0..2000 {
            let (rows, columns) = (rng.random_range(0..7), rng.random_range(0..7));
            // Few distinct values make many ties.
            let spread = [2, 1000][trial % 2];
            let cost =
                Mat::from_fn(rows, columns, |_, _| f64::from(rng.random_range(-spread..=spread)));
            let unit = [1.0, 1e-300, 1e305][trial % 3];
            let pairs =
                assign(Mat::from_fn(rows, columns, |i, j| unit * cost[(i, j)]).as_ref()).unwrap();

            assert_eq!(pairs.len(), rows.min(columns));
            assert!(pairs.is_sorted_by(|a, b| a.0 < b.0));
            assert_eq!(pairs.iter().map(|pair| pair.1).collect::<HashSet<_>>().len(), pairs.len());
            let wide = if rows > columns { cost.transpose() } else { cost.as_ref() };
            assert_eq!(pairs.iter().map(|&pair| cost[pair]).sum::<f64>(), enumerated(wide, 0));
        }
    }

    #[test]
    fn costs_that_are_not_finite_are_refused() {
        for value in [f64::NAN, f64::INFINITY] {
            assert!(assign(mat![[1.0, value]].as_ref()).is_err());
        }
    }
}
