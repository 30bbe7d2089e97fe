//! What one cell holds: a number as some country writes it, a gap, or text.

/// What spreadsheets, R and pandas write for a missing value. Case matters: `Na` is sodium.
const MISSING: [&str; 14] = [
    "NA", "na", "N/A", "n/a", "#N/A", "#NV", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None",
    "missing",
];

/// What stands between groups of thousands whatever the decimal mark is.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// What a cell holds, under either decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Empty,
    Missing,
    Number,
    Text,
}

/// The decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Point,
    Comma,
}

impl Kind {
    pub(super) fn of(cell: &str) -> Self {
        match cell.trim() {
            "" => Self::Empty,
            cell if MISSING.contains(&cell) => Self::Missing,
            cell if Mark::Point.either(cell).is_some() => Self::Number,
            _ => Self::Text,
        }
    }

    pub(super) fn is_value(self) -> bool {
        matches!(self, Self::Number | Self::Missing)
    }
}

impl Mark {
    pub(super) fn other(self) -> Self {
        match self {
            Self::Point => Self::Comma,
            Self::Comma => Self::Point,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Point => "point",
            Self::Comma => "comma",
        }
    }

    /// The number in a cell under this mark, or else under the other.
    pub(super) fn either(self, cell: &str) -> Option<f64> {
        self.value(cell).or_else(|| self.other().value(cell))
    }

    /// The number in a cell, correctly rounded, or NaN for a missing value.
    #[inline]
    pub(super) fn value(self, cell: &str) -> Option<f64> {
        self.plain(cell).filter(|value| value.is_finite()).or_else(|| self.unusual(cell.trim()))
    }

    /// Nearly every cell takes this path, which does not allocate.
    #[inline]
    pub(super) fn plain(self, cell: &str) -> Option<f64> {
        let cell = cell.trim_ascii();
        if self == Self::Point {
            return cell.parse().ok();
        }
        let mut buffer = [0; 32];
        let buffer = buffer.get_mut(..cell.len())?;
        for (to, byte) in buffer.iter_mut().zip(cell.bytes()) {
            *to = match byte {
                b',' => b'.',
                b'.' => return None,
                _ => byte,
            };
        }
        str::from_utf8(buffer).ok()?.parse().ok()
    }

    /// Gaps, infinities, grouped thousands, the typographic minus and Fortran's `1.5D+03`.
    #[cold]
    fn unusual(self, cell: &str) -> Option<f64> {
        if cell.is_empty() || MISSING.contains(&cell) {
            return Some(f64::NAN);
        }
        if !cell.bytes().any(|byte| byte.is_ascii_digit()) {
            return cell.parse().ok().filter(|value: &f64| value.is_infinite() || cell == "-nan");
        }
        let (decimal, group) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (sign, rest) = match cell.strip_prefix(['-', '−']) {
            Some(rest) => ("-", rest),
            None => ("", cell.strip_prefix('+').unwrap_or(cell)),
        };
        let is_group = |letter| letter == group || GROUP_MARKS.contains(&letter);
        let end = rest.find(|letter: char| !letter.is_ascii_digit() && !is_group(letter));
        let (whole, tail) = rest.split_at(end.unwrap_or(rest.len()));
        if let Some((first, others)) = whole.split_once(is_group) {
            let is_grouped = (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && others.split(is_group).all(|digits| digits.len() == 3)
                && (tail.is_empty() || tail.starts_with(decimal));
            if !is_grouped {
                return None;
            }
        }
        if tail.contains(group) || tail.starts_with(['+', '-', '−']) {
            return None;
        }
        let tail = tail.replace(decimal, ".").replace('−', "-");
        let tail = tail.replace("D+", "e").replace("D-", "e-");
        let plain = format!("{sign}{}{tail}", whole.replace(is_group, ""));
        plain.parse().ok().filter(|value: &f64| value.is_finite())
    }
}
