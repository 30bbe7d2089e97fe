//! The headings that give a row or a column its role, and the apostrophe that keeps a label text.

use crate::units;

/// The heading that the writer gives to the labels.
pub(super) const LABEL: &str = "label";

/// Headings of labels, which make labels of whole numbers too.
const LABEL_WORDS: &str = "label labels name names id ids index sample samples sampleid \
    samplename feature features gene genes geneid band bands channel component type pixel \
    spectrum row no nr # entrez entrezid probe otu";

/// A heading that holds one of these names an axis, wherever it stands.
const WAVELENGTH_WORDS: [&str; 4] =
    ["wavelength", "wellenlänge", "longueurdonde", "longituddeonda"];
/// So do these, whose unit goes without saying.
const WAVENUMBER_WORDS: [&str; 3] = ["wavenumber", "wellenzahl", "ramanshift"];

/// Headings that name an axis only above the first column of numbers.
const SHORT_AXIS_WORDS: &str = "wl wvl wave wavelen lambda λ time mz ppm";

const VALUE_UNITS: &str = "- % %t %r a.u. au arb. counts cps abs sec min";

/// How surely a heading names an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AxisName {
    Sure,
    Likely,
}

pub(super) fn is_label_heading(cell: &str) -> bool {
    let last_word = cell.trim().rsplit([' ', '_', '.']).next().unwrap_or_default();
    lists(LABEL_WORDS, &letters(cell)) || (!is_marked(cell) && lists("id ids", last_word))
}

/// Whether a heading is empty, or what pandas makes of an empty one.
pub(super) fn is_unnamed(cell: &str) -> bool {
    cell.trim().is_empty() || cell.trim().starts_with("Unnamed: ")
}

/// The unit that a heading gives its axis, in so many words or by naming wavenumbers.
pub(super) fn axis_unit<'a>(heading: &'a str, below: &'a str) -> Option<&'a str> {
    let (name, unit) = name_and_unit(heading);
    let is_wavenumber = WAVENUMBER_WORDS.iter().any(|word| letters(name).contains(word));
    unit.or(name_and_unit(below).1).or(is_wavenumber.then_some(units::PER_CENTIMETRE[0]))
}

pub(super) fn axis_name(cell: &str) -> Option<AxisName> {
    let (name, unit) = name_and_unit(cell);
    let name = letters(name);
    let is_numbered = name.contains(|letter: char| letter.is_ascii_digit());
    let mut words = WAVELENGTH_WORDS.iter().chain(&WAVENUMBER_WORDS);
    if name == "axis" || (!is_numbered && words.any(|word| name.contains(word))) {
        return Some(AxisName::Sure);
    }
    let is_likely = lists(SHORT_AXIS_WORDS, &name) || unit.is_some_and(units::is_spectral);
    is_likely.then_some(AxisName::Likely)
}

pub(super) fn is_width_heading(cell: &str) -> bool {
    letters(name_and_unit(cell).0) == "fwhm"
}

pub(super) fn is_total(cell: &str) -> bool {
    lists("total totals sum summe grandtotal", &letters(cell))
}

/// Splits `Wavelength (nm)`, `wavelength_nm` or `nm`.
pub(super) fn name_and_unit(cell: &str) -> (&str, Option<&str>) {
    let cell = cell.trim();
    let bracketed =
        cell.strip_suffix([')', ']', '）']).and_then(|it| it.split_once(['(', '[', '（']));
    if let Some((name, unit)) = bracketed {
        return (name, Some(unit.trim()).filter(|unit| !unit.is_empty()));
    }
    match cell.rsplit_once([' ', '_', '/', '.']) {
        _ if units::is_spectral(cell) => ("", Some(cell)),
        Some((name, unit)) if units::is_spectral(unit) => (name, Some(unit)),
        _ => (cell, None),
    }
}

/// Whether a cell can belong to a row of units.
pub(super) fn is_unit(cell: &str) -> bool {
    matches!(name_and_unit(cell), ("", _)) || lists(VALUE_UNITS, cell.trim())
}

/// The heading that the writer gives to an axis.
pub(super) fn axis_heading(unit: Option<&str>) -> String {
    match unit {
        Some(unit) if units::nanometres(unit).is_some() => format!("wavelength ({unit})"),
        Some(unit) => format!("axis ({unit})"),
        None => "axis".to_owned(),
    }
}

/// The name that the writer gives to a `"row"` or a `"column"` that has none.
pub(super) fn placeholder(side: &str, index: usize) -> String {
    format!("{side}_{}", index + 1)
}

/// A label as it is written in a table, so that spreadsheets and this crate read it as text.
pub fn table_label(label: &str) -> String {
    format!("{}{label}", if needs_apostrophe(label) { "'" } else { "" })
}

/// Whether a label is written after an apostrophe: a spreadsheet would take it for a formula, or
/// the reader would trim it or give it a role.
pub(super) fn needs_apostrophe(label: &str) -> bool {
    let label = label.trim_start_matches('\'');
    label.is_empty()
        || label.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || label.trim() != label
        || ["row_1", "column_1"].contains(&label)
        || is_total(label)
        || is_width_heading(label)
        || axis_name(label) == Some(AxisName::Sure)
}

/// Whether the writer marked this cell as a label and nothing more.
pub(super) fn is_marked(cell: &str) -> bool {
    cell.strip_prefix('\'').is_some_and(needs_apostrophe)
}

/// The label in a cell.
pub(super) fn label(cell: &str) -> &str {
    if is_marked(cell) { &cell[1..] } else { cell.trim() }
}

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// A heading in lower case, without what stands between its words. A label after an apostrophe
/// is never a known word.
fn letters(cell: &str) -> String {
    let cell = cell.trim();
    if cell.starts_with('\'') {
        return String::new();
    }
    cell.to_lowercase().replace([' ', '_', '.', '/', '\'', '’'], "")
}
