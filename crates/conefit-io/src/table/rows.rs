//! Splits text into rows of cells.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use crate::Error;
use crate::limits::MOST_HEADER_BYTES;

/// The delimiter of a table with one column: a byte that text does not hold.
pub(super) const NO_DELIMITER: u8 = 0x1f;

const MOST_CELLS_IN_A_ROW: usize = 1 << 21;

/// The text of a file, which turns positions into the lines that messages name.
#[derive(Clone, Copy)]
pub(super) struct Text<'a>(pub(super) &'a str);

/// The cells of one row, without their quotes.
#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    cells: String,
    ends: Vec<usize>,
    /// Where the row starts in the text.
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) follows_empty_line: bool,
    pub(super) is_comment: bool,
}

pub(super) struct Rows<'a> {
    text: Text<'a>,
    /// Where the next row starts.
    pub(super) at: usize,
    delimiter: u8,
    reader: Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Text<'_> {
    /// The line that holds a byte, counted from 1. It takes a pass over the text.
    pub(super) fn line(self, at: usize) -> u64 {
        1 + self.line_starts().take_while(|&start| start <= at).count() as u64
    }

    /// Where each line after the first starts. Lines end in LF, CRLF or CR.
    pub(super) fn line_starts(self) -> impl Iterator<Item = usize> {
        let bytes = self.0.as_bytes();
        (1..=bytes.len()).filter(move |&at| match bytes[at - 1] {
            b'\r' => bytes.get(at) != Some(&b'\n'),
            byte => byte == b'\n',
        })
    }

    pub(super) fn fault(self, at: usize, fault: impl Into<String>) -> Error {
        Error::Line { line: self.line(at), fault: fault.into() }
    }

    /// A doubt about the first row at or after a byte.
    pub(super) fn doubt(self, at: usize, doubt: &str) -> Error {
        let at = self.0.len() - self.0[at..].trim_start_matches(['\r', '\n']).len();
        Error::Ambiguous(format!("line {}: {doubt}", self.line(at)))
    }
}

impl Row {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// A cell, which is empty beyond the end of the row.
    pub(super) fn cell(&self, column: usize) -> &str {
        let Some(&end) = self.ends.get(column) else { return "" };
        unquoted(&self.cells[column.checked_sub(1).map_or(0, |before| self.ends[before])..end])
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        self.ends
            .iter()
            .map(move |&end| unquoted(&self.cells[std::mem::replace(&mut start, end)..end]))
    }

    pub(super) fn is_blank(&self) -> bool {
        self.cells.trim_start().is_empty()
    }
}

impl<'a> Rows<'a> {
    /// The rows from byte `at` on. The delimiter is ASCII, and a space stands for a run of them.
    pub(super) fn new(text: Text<'a>, at: usize, delimiter: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(delimiter).build();
        Self { text, at, delimiter, reader, bytes: vec![0; 1024], ends: vec![0; 64] }
    }

    /// Puts the next row that is not an empty line into `row`, or returns `false` at the end.
    pub(super) fn read(&mut self, row: &mut Row) -> Result<bool, Error> {
        let all = self.text.0;
        let rest = all[self.at..].trim_start_matches(['\r', '\n']);
        if rest.is_empty() {
            return Ok(false);
        }
        row.start = all.len() - rest.len();
        row.follows_empty_line =
            ["\n\n", "\r\r", "\n\r\n"].iter().any(|it| all[..row.start].ends_with(it));
        let indented = rest.trim_start_matches(' ');
        row.is_comment = indented.starts_with('#')
            && !["#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?"]
                .iter()
                .any(|value| indented.starts_with(value));
        self.at = row.start;

        let (bytes, cells) = self.split(row.start)?;
        row.end = self.at;
        row.cells.clear();
        let unquoted = str::from_utf8(&self.bytes[..bytes]);
        row.cells.push_str(unquoted.expect("removing ASCII bytes from UTF-8 leaves UTF-8"));
        row.ends.clear();
        row.ends.extend_from_slice(&self.ends[..cells]);
        if self.delimiter == b' ' {
            row.ends.dedup();
            row.ends.retain(|&end| end > 0);
        }
        Ok(true)
    }

    /// Fills the buffers with one record, and returns how much of each it takes.
    fn split(&mut self, start: usize) -> Result<(usize, usize), Error> {
        let (mut bytes, mut cells) = (0, 0);
        loop {
            // One more line end closes the last record, unless a quote is still open.
            let rest = &self.text.0.as_bytes()[self.at..];
            let input = if rest.is_empty() { b"\n" } else { rest };
            let (result, read, written, ended) =
                self.reader.read_record(input, &mut self.bytes[bytes..], &mut self.ends[cells..]);
            self.at += read.min(rest.len());
            (bytes, cells) = (bytes + written, cells + ended);
            let fault = match result {
                ReadRecordResult::Record | ReadRecordResult::End => return Ok((bytes, cells)),
                ReadRecordResult::InputEmpty if rest.is_empty() => "a quote is never closed".into(),
                ReadRecordResult::InputEmpty => continue,
                ReadRecordResult::OutputFull if bytes < MOST_HEADER_BYTES => {
                    self.bytes.resize(2 * self.bytes.len(), 0);
                    continue;
                }
                ReadRecordResult::OutputEndsFull if cells < MOST_CELLS_IN_A_ROW => {
                    self.ends.resize(2 * self.ends.len(), 0);
                    continue;
                }
                _ => format!(
                    "a row may have at most {MOST_CELLS_IN_A_ROW} cells and {MOST_HEADER_BYTES} bytes"
                ),
            };
            return Err(self.text.fault(start, fault));
        }
    }
}

/// A cell as a message shows it.
pub(super) fn quoted(cell: &str) -> String {
    const LONGEST: usize = 60;
    let cell = cell.trim();
    match cell.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}...", &cell[..end]),
        None => format!("{cell:?}"),
    }
}

/// The parser leaves the quotes of a cell that has a space before them, as in `a, "b"`.
#[inline]
fn unquoted(cell: &str) -> &str {
    if !(cell.ends_with('"') && cell.starts_with(' ')) {
        return cell;
    }
    cell[..cell.len() - 1].trim_start().strip_prefix('"').unwrap_or(cell)
}
