//! From the columns at the ends of a direction to one vertex.

use std::collections::HashSet;

use faer::{Col, Mat};

use crate::exchange::{Column, by_score};
use crate::{Aggregate, Method};

/// The group, given the columns that reach farthest along a direction and along its opposite.
pub(crate) fn of_ends(near: Vec<Column>, far: Vec<Column>, method: Method) -> Vec<Column> {
    if let Method::Alls { .. } = method {
        let (count, mut seen, mut both) = (near.len(), HashSet::new(), [near, far].concat());
        both.sort_by(by_score);
        return both.into_iter().filter(|column| seen.insert(column.index)).take(count).collect();
    }
    let reach = |end: &[Column]| {
        Aggregate::Median.of(&mut Vec::from_iter(end.iter().map(|column| column.score))).abs()
    };
    if reach(&near) > reach(&far) { near } else { far }
}

/// The vertex of a group. VCA and SVCA aggregate its coordinates in the `leading` subspace.
pub(crate) fn aggregate(
    columns: &[Column],
    rows: usize,
    method: Method,
    leading: Option<&Mat<f64>>,
) -> Vec<f64> {
    let aggregate = method.aggregate().unwrap_or_default();
    let mut entries = Vec::with_capacity(columns.len());
    let mut of = |entry: &dyn Fn(&Column) -> f64| {
        entries.clear();
        entries.extend(columns.iter().map(entry));
        aggregate.of(&mut entries)
    };
    if let Some(leading) = leading.filter(|_| !matches!(method, Method::Alls { .. })) {
        let coordinate = |k| of(&|column| column.dot(leading.col_as_slice(k)));
        return (leading * Col::from_fn(leading.ncols(), coordinate)).iter().copied().collect();
    }
    if columns.iter().all(|column| column.rows.is_none()) {
        return (0..rows).map(|row| of(&|column| column.values[row])).collect();
    }
    let mut by_row = vec![Vec::new(); rows];
    columns.iter().for_each(|column| column.for_each(|row, value| by_row[row].push(value)));
    let of_row = |mut stored: Vec<f64>| {
        stored.resize(if stored.is_empty() { 1 } else { columns.len() }, 0.0);
        aggregate.of(&mut stored)
    };
    by_row.into_iter().map(of_row).collect()
}
