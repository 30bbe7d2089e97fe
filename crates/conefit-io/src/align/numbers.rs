//! Rows that one side knows by an axis, and the other by labels that are numbers.

use std::collections::HashSet;

use crate::{Error, Labels, order};

/// Positions this close, as a share of their size, are the same one.
const NEAR: f64 = 1e-5;

/// The rows of both sides as names that are equal where their numbers are, if both have numbers.
///
/// Numbers that only count bands, as in `B2`, `B3`, `B8`, say nothing about wavelengths.
pub(super) fn as_names(own: &Labels, other: &Labels) -> Option<[Vec<String>; 2]> {
    let (ours, theirs) = (numbers(own)?, numbers(other)?);
    let names = |numbers: &[f64], factor: f64| -> Vec<String> {
        numbers.iter().map(|it| name(it * factor)).collect()
    };
    let wanted = names(&theirs, 1.0);
    let known: HashSet<_> = wanted.iter().collect();
    let shared = |names: &Vec<String>| names.iter().filter(|it| known.contains(it)).count();
    // Either side may be in nm or in µm. The last factor wins a tie.
    let found = [1e-3, 1e3, 1.0].map(|it| names(&ours, it)).into_iter().max_by_key(shared)?;
    let is_same_set = shared(&found) == ours.len() && ours.len() == theirs.len();
    let counts = |labels: &Labels, numbers| labels.axis.is_none() && counts_bands(numbers);
    (is_same_set || !(counts(own, &ours) || counts(other, &theirs))).then_some([found, wanted])
}

/// Refuses to match by position the rows of a side that are numbered in another order.
pub(super) fn check_numbering(labels: &Labels, side: &str) -> Result<(), Error> {
    let is_bare = |names: &Vec<String>| names.iter().all(|it| it.parse::<f64>().is_ok());
    let is_shuffled = |it: &Vec<f64>| !order::counts(it) && order::counts(&order::sorted(it));
    match numbers(labels).filter(is_shuffled) {
        Some(numbers) if labels.features.as_ref().is_none_or(is_bare) => {
            Err(Error::Choice(format!(
                "the rows of the {side} are numbered out of order ({}, {}, ...); if the other file \
                 numbers its rows too, match by those numbers with --label-columns 1 \
                 --label-columns dictionary=1, or else keep the order with --match position",
                numbers[0], numbers[1]
            )))
        }
        _ => Ok(()),
    }
}

/// Refuses a list that goes with the data row by row, if its positions say otherwise.
pub(crate) fn check_positions(list: &Labels, data: &Labels) -> Result<(), Error> {
    let has_axis = list.axis.is_some() || data.axis.is_some();
    let Some([found, wanted]) = has_axis.then(|| as_names(list, data)).flatten() else {
        return Ok(());
    };
    // Headers print wavelengths with few digits.
    let is_near = |pair: &(&String, &String)| match (pair.0.parse::<f64>(), pair.1.parse::<f64>()) {
        (Ok(own), Ok(other)) => {
            [1.0, 1e3, 1e-3].iter().any(|it| (own * it - other).abs() <= NEAR * other.abs())
        }
        _ => false,
    };
    found.iter().zip(&wanted).find(|pair| !is_near(pair)).map_or(Ok(()), |(found, wanted)| {
        Err(Error::Choice(format!(
            "it has the position {found} in the place of {wanted}; give the data's axis in the \
             same order"
        )))
    })
}

/// The positions, or the numbers in labels that differ in nothing else, such as R's `X400`.
fn numbers(labels: &Labels) -> Option<Vec<f64>> {
    if let Some(axis) = &labels.axis {
        return Some(axis.positions.clone());
    }
    let (names, is_text) = (labels.features.as_ref()?, |it: char| !it.is_ascii_digit());
    let first = names.first()?;
    let prefix = &first[..first.len() - first.trim_start_matches(is_text).len()];
    let suffix = &first[first.trim_end_matches(is_text).len()..];
    let number = |name: &String| {
        let digits = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
        digits.replace(',', ".").parse().ok().filter(|it: &f64| it.is_finite())
    };
    names.iter().map(number).collect()
}

/// Whether the numbers are a count from which some bands may have been dropped.
fn counts_bands(numbers: &[f64]) -> bool {
    let most = (2 * numbers.len() + 10) as f64;
    order::are_whole(numbers) && numbers.is_sorted() && numbers.iter().all(|&it| it <= most)
}

/// Twelve digits, which drops the rounding of a change of unit.
fn name(number: f64) -> String {
    format!("{number:.11e}").parse().unwrap_or(number).to_string()
}
