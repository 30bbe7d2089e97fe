//! Finds the delimiter, and the first rows that the rest of the plan is made from.

use super::cells::Kind;
use super::rows::{NO_DELIMITER, Row, Rows, Text, quoted};
use crate::{Error, TableOptions};

/// In order of preference: a comma or a space may well be part of a cell, and a tab hardly is.
const DELIMITERS: [u8; 6] = [b'\t', b';', b',', b'|', b' ', NO_DELIMITER];

/// The plan is made from the rows in this many bytes, or from a few rows if they are long.
const PROBE_BYTES: usize = 1 << 16;
const PROBE_ROWS: usize = 1000;
const FEWEST_PROBE_ROWS: usize = 8;
const MOST_PROBE_BYTES: usize = 1 << 23;

/// This many rows of data in a run show that the titles are over.
pub(super) const STEADY_ROWS: usize = 48;

/// One of the first rows, with the kind of each cell.
pub(super) struct Probed {
    pub(super) row: Row,
    kinds: Vec<Kind>,
}

impl Probed {
    pub(super) fn kind(&self, column: usize) -> Kind {
        self.kinds.get(column).copied().unwrap_or(Kind::Empty)
    }

    pub(super) fn count(&self, is_counted: impl Fn(Kind) -> bool) -> usize {
        self.kinds.iter().filter(|&&kind| is_counted(kind)).count()
    }

    pub(super) fn filled(&self) -> usize {
        self.count(|kind| kind != Kind::Empty)
    }

    /// Whether it is numbers alone, or several after a label, as no setting is.
    fn is_plain_data(&self) -> bool {
        let (texts, values) = (self.count(|kind| kind == Kind::Text), self.count(Kind::is_value));
        texts <= 1 && values > texts && !self.row.is_comment
    }

    /// The length without the empty cells at the end.
    pub(super) fn reach(&self) -> usize {
        self.kinds.iter().rposition(|&kind| kind != Kind::Empty).map_or(0, |last| last + 1)
    }
}

/// The first rows from byte `at` on. A blank row is left out, and counts as an empty line.
pub(super) fn probe(text: Text, at: usize, delimiter: u8) -> Result<Vec<Probed>, Error> {
    let (mut rows, mut row) = (Rows::new(text, at, delimiter), Row::default());
    let (mut probed, mut follows_blank) = (Vec::new(), false);
    while probed.len() < PROBE_ROWS && rows.read(&mut row)? {
        row.follows_empty_line |= follows_blank;
        follows_blank = row.is_blank();
        if !follows_blank {
            probed.push(Probed { kinds: row.cells().map(Kind::of).collect(), row: row.clone() });
        }
        let is_enough = match row.end - at {
            ..PROBE_BYTES => false,
            PROBE_BYTES..MOST_PROBE_BYTES => probed.len() >= FEWEST_PROBE_ROWS,
            _ => probed.len() >= 3 || follows_blank,
        };
        if is_enough || ends_steadily(&probed) {
            break;
        }
    }
    Ok(probed)
}

fn ends_steadily(rows: &[Probed]) -> bool {
    let run = rows.last_chunk::<STEADY_ROWS>();
    run.is_some_and(|run| {
        run.iter().all(|it| it.row.len() == run[0].row.len() && it.is_plain_data())
    })
}

/// The delimiter of the table that starts at byte `at`, and where it starts after a `sep=` line.
pub(super) fn delimiter(
    text: Text,
    at: usize,
    options: &TableOptions,
) -> Result<(u8, usize), Error> {
    let rest = &text.0[at..];
    let (declared, at) = match rest.as_bytes() {
        [b's', b'e', b'p', b'=', byte, b'\r' | b'\n', ..] => (Some(*byte), at + "sep=,".len()),
        _ => (None, at),
    };
    // Whatever follows a quoted cell is a delimiter.
    let after_quotes = rest.strip_prefix('"').and_then(|rest| rest.split_once('"'));
    let after_quotes = after_quotes.and_then(|(_, rest)| rest.bytes().next());
    let after_quotes = after_quotes.filter(|byte| b",;\t".contains(byte));
    match options.delimiter.or(declared).or(after_quotes) {
        Some(byte) if !byte.is_ascii() || b"\"\r\n".contains(&byte) => {
            Err(Error::Unsupported(format!("{:?} cannot be a delimiter", char::from(byte))))
        }
        Some(byte) => Ok((byte, at)),
        None => Ok((most_likely(text, at, options)?, at)),
    }
}

pub(super) fn name(delimiter: u8) -> String {
    match delimiter {
        b'\t' => "tabs".to_owned(),
        b';' => "semicolons".to_owned(),
        b',' => "commas".to_owned(),
        b' ' => "spaces".to_owned(),
        byte => format!("{:?}", char::from(byte)),
    }
}

/// The first delimiter that finds numbers in more than half as many rows as the best one does.
fn most_likely(text: Text, at: usize, options: &TableOptions) -> Result<u8, Error> {
    let head = &text.0.as_bytes()[at..];
    let head = &head[..head.len().min(PROBE_BYTES)];
    let mut scored = Vec::new();
    for delimiter in DELIMITERS {
        if delimiter != NO_DELIMITER && !head.contains(&delimiter) {
            continue;
        }
        // A fault under the delimiter that is chosen shows when the plan is made.
        let mut rows = probe(text, at, delimiter).unwrap_or_default();
        rows.retain(|it| !it.row.is_comment);
        let all = rows.len();
        let is_decimal = delimiter == b',' && options.decimal_comma == Some(true);
        let is_out = is_decimal && !rows.iter().any(|it| it.row.cells().any(|it| it.contains(',')));
        let score = if is_out { 0 } else { rows.iter().filter(|it| splits(it, delimiter)).count() };
        let doubt = (delimiter == b',' && options.decimal_comma.is_none())
            .then(|| one_column_of_decimals(text, &rows))
            .flatten();
        if score >= STEADY_ROWS && ends_steadily(&rows) {
            return doubt.map_or(Ok(delimiter), Err);
        }
        scored.push((delimiter, score, doubt));
        if 2 * score > all {
            break;
        }
    }
    let best = scored.iter().map(|&(_, score, _)| score).max().unwrap_or(0);
    let first = scored[0].0;
    match scored.into_iter().find(|&(_, score, _)| 2 * score > best) {
        Some((_, _, Some(doubt))) => Err(doubt),
        Some((delimiter, ..)) => Ok(delimiter),
        None => Ok(first),
    }
}

/// Whether the delimiter cuts numbers out of this row.
fn splits(probed: &Probed, delimiter: u8) -> bool {
    // `1,5 2,5` cut at its commas leaves `5 2`.
    let is_two_numbers = |(column, cell): (usize, &str)| {
        (probed.kind(column) == Kind::Text || delimiter == b',')
            && cell.trim().contains(' ')
            && cell.split_whitespace().all(|word| Kind::of(word) == Kind::Number)
    };
    let cells =
        if delimiter == b',' || delimiter == b';' { probed.row.len() } else { probed.filled() };
    (cells > 1 || delimiter == NO_DELIMITER)
        && probed.count(Kind::is_value) > 0
        && !probed.row.cells().enumerate().any(is_two_numbers)
}

/// `0,25` may be two integers or one number. They are two, unless something suggests otherwise.
fn one_column_of_decimals(text: Text, rows: &[Probed]) -> Option<Error> {
    let first = rows.iter().position(|it| it.kind(0) == Kind::Number)?;
    let (above, pairs) = rows.split_at(first);
    let line = |it: &Probed| text.0[it.row.start..it.row.end].trim();
    if !pairs.iter().all(|it| Kind::of(line(it)).is_value() && !line(it).contains('.')) {
        return None;
    }
    let is_fraction =
        |cell: &str| (cell.len() > 1 && cell.starts_with('0')) || cell.contains(['e', 'E']);
    let is_doubtful = match above.last() {
        Some(header) => header.row.len() == 1,
        None => {
            pairs.iter().any(|it| it.row.len() == 1 || is_fraction(it.row.cell(1)))
                || pairs.iter().all(|it| it.row.cell(0).trim() == "0")
        }
    };
    let pair = pairs.iter().find(|it| it.row.len() == 2).filter(|_| is_doubtful)?;
    let doubt = format!(
        "{} may be one number or two; give --decimal comma for one, or --decimal point for two",
        quoted(line(pair))
    );
    Some(text.doubt(pair.row.start, &doubt))
}
