//! Rows that are matched by their names.

use std::collections::{HashMap, HashSet};

use super::{Features, Match};
use crate::Error;

/// Pairs of a dictionary's and the data's stored rows that have one name, and a note on them.
///
/// They come in the dictionary's order, so that the order of the data's rows cannot even change
/// the rounding.
pub(super) fn pair(
    dictionary: &[String],
    data: (&[String], &Features<'_>),
    rule: Match,
) -> Result<(Vec<(usize, usize)>, String), Error> {
    let (names, features) = data;
    if dictionary == names {
        let note = "rows are matched by label, and have the same order".to_owned();
        return Ok(((0..names.len()).map(|row| (row, row)).collect(), note));
    }
    let (ours, theirs) = (index(dictionary), index(names));
    let only_dictionary: Vec<_> =
        dictionary.iter().filter(|it| !theirs.contains_key(it.as_str())).collect();
    let used = features.used.iter().map(|&row| &names[row]);
    let only_data: Vec<_> = used.filter(|it| !ours.contains_key(it.as_str())).collect();
    let unmatched = [(&only_dictionary, "dictionary"), (&only_data, "data")];
    let unmatched: Vec<_> = (unmatched.iter().filter(|(names, _)| !names.is_empty()))
        .map(|(names, side)| format!("{} only in the {side}, such as {:?}", names.len(), names[0]))
        .collect();
    if only_dictionary.len() == dictionary.len() {
        return Err(Error::Choice(format!(
            "the row labels differ: none is shared, with {}; ignore them with --match position",
            unmatched.join(", and ")
        )));
    } else if rule == Match::Exact && !unmatched.is_empty() {
        return Err(Error::Unmatched(unmatched.join(", and ")));
    }

    let (mut pairs, used) = (Vec::new(), features.used.iter().collect::<HashSet<_>>());
    for name in dictionary.iter().map(String::as_str) {
        let Some(rows) = theirs.get(name) else { continue };
        let rows: Vec<_> = rows.iter().filter(|row| used.contains(row)).collect();
        match (&ours[name][..], &rows[..]) {
            (_, []) => {}
            (&[own], &[&row]) => pairs.push((own, row)),
            (own, _) => {
                let side = if own.len() > 1 { "dictionary" } else { "data" };
                return Err(Error::Choice(format!(
                    "the {side} has several rows called {name:?}, so rows cannot be matched by label"
                )));
            }
        }
    }
    let left = unmatched.iter().map(|part| format!("; left out: {part}")).collect::<String>();
    let note = format!("{} rows are matched by label{left}", pairs.len());
    Ok((pairs, note))
}

fn index(names: &[String]) -> HashMap<&str, Vec<usize>> {
    let mut rows = HashMap::<_, Vec<_>>::new();
    names
        .iter()
        .enumerate()
        .for_each(|(row, name)| rows.entry(name.as_str()).or_default().push(row));
    rows
}
