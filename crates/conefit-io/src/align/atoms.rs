//! Which atoms of a library take part.

use std::collections::HashSet;

use nnls_core::Columns;

use crate::{Error, View};

/// How USGS's libraries name the entries that hold the uncertainty of another.
const ERROR_BARS: [&str; 2] = ["error bars to preceding", "errorbars_for_"];
/// An entry that is this close to the header's wavelengths or widths, printed ones, repeats them.
const PRINTED: f64 = 1e-3;

/// The atoms that the terms ask for, in their order, each with whether it was named on its own.
///
/// A term is a name, a name with `*` for any text, an index, a range such as `3-7`, or a list of
/// those between commas. Runs of spaces count as one.
pub(super) fn choose(library: &View, terms: &[String]) -> Result<Vec<(usize, bool)>, Error> {
    let count = library.shape().1;
    if terms.is_empty() {
        return Ok((0..count).map(|atom| (atom, false)).collect());
    }
    let names: Vec<_> = library.labels().samples.iter().flatten().map(|name| tidy(name)).collect();
    let named = |test: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..names.len()).filter(|&atom| test(&names[atom])).collect()
    };
    let mut chosen = Vec::new();
    for list in terms.iter().map(|term| tidy(term)) {
        let terms = if names.contains(&list) { vec![&list[..]] } else { list.split(',').collect() };
        for term in terms.into_iter().map(str::trim) {
            let (first, last) = term.split_once('-').unwrap_or((term, term));
            let (atoms, is_single) =
                match (named(&|name| name == term), first.parse(), last.parse()) {
                    (atoms, ..) if !atoms.is_empty() => (atoms, true),
                    (_, Ok(first), Ok(last)) if last < count => {
                        ((first..=last).collect(), first == last)
                    }
                    _ => (named(&|name| fits(term, name)), false),
                };
            if atoms.is_empty() {
                let example = names.last().map(|name| format!(", and have names such as {name:?}"));
                return Err(Error::Choice(format!(
                    "there is no atom {term:?}: the {count} atoms are counted from 0{}",
                    example.unwrap_or_default()
                )));
            }
            chosen.extend(atoms.into_iter().map(|atom| (atom, is_single)));
        }
    }
    let single: HashSet<_> = chosen.iter().filter(|it| it.1).map(|it| it.0).collect();
    let mut seen = HashSet::new();
    chosen.retain(|it| seen.insert(it.0));
    Ok(chosen.into_iter().map(|(atom, _)| (atom, single.contains(&atom))).collect())
}

/// For each entry of a library, whether it is no spectrum: error bars, or a copy of its axis.
pub(super) fn auxiliary(library: &View) -> Vec<bool> {
    let labels = library.labels();
    let mut flags = vec![false; library.shape().1];
    for (flag, name) in flags.iter_mut().zip(labels.samples.iter().flatten()) {
        *flag = ERROR_BARS.iter().any(|start| name.trim_start().starts_with(start));
    }
    // A ramp or a constant can be a true atom, so the name has to agree.
    let is_called = |atom: usize, words: &[&str]| {
        let name = labels.samples.as_ref().map(|names| names[atom].to_lowercase());
        name.is_some_and(|name| words.iter().any(|word| name.contains(word)))
    };
    if let Some(axis) = &labels.axis {
        library.for_each_sample(|atom, values| {
            let repeats = |list: &[f64]| {
                values
                    .iter()
                    .zip(list)
                    .all(|(own, it)| own.is_nan() || (own - it).abs() <= PRINTED * it.abs())
            };
            flags[atom] |= (repeats(&axis.positions) && is_called(atom, &["wave"]))
                || (axis.widths.as_deref().is_some_and(repeats)
                    && is_called(atom, &["resolution", "bandpass", "fwhm"]));
        });
    }
    flags
}

fn tidy(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether `name` is `pattern` with some text in the place of each `*`.
fn fits(pattern: &str, name: &str) -> bool {
    let parts: Vec<_> = pattern.split('*').collect();
    let [first, between @ .., last] = &parts[..] else { return false };
    let inner = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inner
        .and_then(|inner| {
            between.iter().try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}
