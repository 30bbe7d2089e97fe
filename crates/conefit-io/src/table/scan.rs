//! Reads a row of plain numbers straight from the text, without first cutting it into cells.
//!
//! This is only a shortcut: it gives up on quotes, gaps and faults, which `body` then handles.

use super::cells::Mark;

/// Up to this many digits make an integer that `f64` holds exactly, as it does these powers of
/// ten. One division then rounds correctly (Clinger, 1990).
const EXACT_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; EXACT_DIGITS + 1] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// The shape of the rows to expect.
#[derive(Clone, Copy)]
pub(super) struct Scanner {
    pub(super) delimiter: u8,
    pub(super) mark: Mark,
    /// Whether a number with a decimal mark may be taken, or only an integer.
    pub(super) takes_fractions: bool,
    pub(super) has_label: bool,
}

impl Scanner {
    /// Fills `values` from the row that `text` starts with. Returns its label and its length.
    pub(super) fn row<'a>(self, text: &'a str, values: &mut [f64]) -> Option<(&'a str, usize)> {
        let bytes = text.as_bytes();
        let (mut label, mut at) = ("", 0);
        if self.has_label {
            let start = if self.delimiter == b' ' { skip_spaces(bytes, 0) } else { 0 };
            at = self.cell_end(bytes, start);
            label = &text[start..at];
            if label.contains(['"', '#']) {
                return None;
            }
        }
        for (index, value) in values.iter_mut().enumerate() {
            if index > 0 || self.has_label {
                if bytes.get(at) != Some(&self.delimiter) {
                    return None;
                }
                at += 1;
            }
            (*value, at) = self.number(text, skip_spaces(bytes, at))?;
        }
        match bytes[skip_spaces(bytes, at)..] {
            [b'\r', b'\n', ref rest @ ..] | [b'\r' | b'\n', ref rest @ ..] => {
                Some((label, bytes.len() - rest.len()))
            }
            _ => None,
        }
    }

    /// The number at `start`, and where it ends.
    #[inline]
    fn number(self, text: &str, start: usize) -> Option<(f64, usize)> {
        let bytes = text.as_bytes();
        let is_negative = bytes.get(start) == Some(&b'-');
        let first = start + usize::from(is_negative);
        let (whole, at) = digits(bytes, first, 0);
        let mark = if self.mark == Mark::Point { b'.' } else { b',' };
        let is_fraction =
            self.takes_fractions && mark != self.delimiter && bytes.get(at) == Some(&mark);
        let (all, end) = if is_fraction { digits(bytes, at + 1, whole) } else { (whole, at) };
        let decimals = end - at - usize::from(is_fraction);
        let is_short = (1..=EXACT_DIGITS).contains(&(at - first + decimals));
        if is_short && !matches!(bytes.get(end), Some(b'e' | b'E')) {
            let size = all as f64 / POWERS_OF_TEN[decimals];
            return Some((if is_negative { -size } else { size }, end));
        }
        let end = self.cell_end(bytes, end);
        let value = self.mark.plain(&text[start..end]);
        value.filter(|value| self.takes_fractions && value.is_finite()).map(|value| (value, end))
    }

    fn cell_end(self, bytes: &[u8], from: usize) -> usize {
        let is_end = |&byte: &u8| byte == self.delimiter || byte == b'\r' || byte == b'\n';
        bytes[from..].iter().position(is_end).map_or(bytes.len(), |length| from + length)
    }
}

/// Appends the digits from `at` on to an integer, which is of no use if they are too many.
#[inline]
fn digits(bytes: &[u8], mut at: usize, mut integer: i64) -> (i64, usize) {
    while let Some(digit @ b'0'..=b'9') = bytes.get(at) {
        integer = integer.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
        at += 1;
    }
    (integer, at)
}

#[inline]
fn skip_spaces(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at) == Some(&b' ') {
        at += 1;
    }
    at
}
