//! Tables of `True` and `False`, as a mask is saved.

const BETWEEN: [char; 7] = [',', ';', '\t', '|', ' ', '\r', '\n'];

/// The text with 1 and 0 for those words, if its last row has nothing else behind its label. Beside
/// numbers they are remarks, and stay text.
pub(super) fn as_numbers(text: &str) -> Option<String> {
    let last = text.trim_end().rsplit(['\r', '\n']).next()?;
    let mut cells = last.split(BETWEEN).filter(|cell| !cell.is_empty());
    let is_measured = cells.next()?.parse::<f64>().is_ok_and(|it| it.fract() != 0.0);
    let ends_in_truth = last.rsplit(BETWEEN).next().and_then(digit).is_some();
    if is_measured || !ends_in_truth || !cells.all(|cell| digit(cell).is_some()) {
        return None;
    }
    let parts = text.split_inclusive(BETWEEN).flat_map(|part| {
        let cell = part.trim_end_matches(BETWEEN);
        [digit(cell).unwrap_or(cell), &part[cell.len()..]]
    });
    Some(parts.collect())
}

fn digit(cell: &str) -> Option<&'static str> {
    match cell {
        "True" | "TRUE" | "true" => Some("1"),
        "False" | "FALSE" | "false" => Some("0"),
        _ => None,
    }
}
