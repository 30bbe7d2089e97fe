//! Matrix Market files, gzipped if the name ends in `.gz`.
//!
//! A banner and comments come first, then a line of sizes, then one entry per line. The form
//! `coordinate` gives each entry's row and column, from 1. The form `array` gives every value,
//! column by column. A symmetric matrix of any kind lists only its lower triangle.

use std::cmp::Ordering;
use std::path::Path;

use crate::limits::check_inflated;
use crate::lines::Lines;
use crate::parts::{Parts, check_triplets};
use crate::{Contents, Error, Format, Order, Values};

/// Comments and blank lines may outnumber the entries by this many.
const MOST_SPARE_LINES: u64 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Real,
    Integer,
    Complex,
    Pattern,
}

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

struct Header {
    is_sparse: bool,
    field: Field,
    symmetry: Symmetry,
    shape: (usize, usize),
    /// The number of lines of entries.
    count: usize,
}

/// The entries so far. Only a sparse matrix has positions, and only a complex one `imaginary`.
#[derive(Default)]
struct Entries<T> {
    rows: Vec<u32>,
    columns: Vec<u32>,
    real: Vec<T>,
    imaginary: Vec<T>,
}

trait Number: Copy + Default {
    const ONE: Self;
    const NAME: &str;
    fn parse(word: &[u8]) -> Option<Self>;
    fn negated(self) -> Self;
}

/// The words of a line.
struct Words<'a>(&'a [u8]);

pub(crate) fn read(path: &Path) -> Result<Contents, Error> {
    let mut lines = Lines::open(path)?;
    let header = Header::read(&mut lines)?;
    match header.field {
        Field::Integer => Entries::<i64>::read(&mut lines, &header)?.into_contents(&header),
        _ => Entries::<f64>::read(&mut lines, &header)?.into_contents(&header),
    }
}

impl Header {
    fn read(lines: &mut Lines) -> Result<Self, Error> {
        let mut banner = Vec::new();
        while banner.is_empty() && lines.count() < MOST_SPARE_LINES {
            let Some(line) = lines.next()? else { break };
            banner = Words(line).take(6).map(|word| shown(word).to_lowercase()).collect();
        }
        let banner: Vec<&str> = banner.iter().map(String::as_str).collect();
        let ["%%matrixmarket" | "%matrixmarket", "matrix", form, field, symmetry] = banner[..]
        else {
            return Err(Error::Unsupported(
                "a Matrix Market file starts with a line such as \
                 `%%MatrixMarket matrix coordinate real general`"
                    .to_owned(),
            ));
        };
        let unknown = |word, known| lines.fault(format!("{word:?} must be {known}"));
        let is_sparse = match form {
            "coordinate" => true,
            "array" => false,
            _ => return Err(unknown(form, "coordinate or array")),
        };
        let field = match field {
            "real" | "double" => Field::Real,
            "integer" | "unsigned-integer" => Field::Integer,
            "complex" => Field::Complex,
            "pattern" if is_sparse => Field::Pattern,
            _ => {
                return Err(unknown(field, "real, integer, complex or, with coordinates, pattern"));
            }
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            "hermitian" => Symmetry::Hermitian,
            _ => return Err(unknown(symmetry, "general, symmetric, skew-symmetric or hermitian")),
        };

        let sizes = next_content(lines, 0, |mut words| {
            let (rows, columns) =
                (words.size("the number of rows")?, words.size("the number of columns")?);
            let count = match symmetry {
                _ if is_sparse => words.size("the number of entries")?,
                Symmetry::General => rows.saturating_mul(columns),
                Symmetry::Skew => rows.saturating_mul(rows.saturating_sub(1)) / 2,
                _ => rows.saturating_mul(rows.saturating_add(1)) / 2,
            };
            if symmetry != Symmetry::General && rows != columns {
                return Err(format!("a matrix of {rows} x {columns} cannot be symmetric"));
            }
            words.end().map(|()| ((rows, columns), count))
        })?;
        let (shape, count) = sizes.ok_or(Error::Truncated)?;
        let header = Self { is_sparse, field, symmetry, shape, count };
        header.check_size(lines.file_bytes()).map_err(|_| {
            lines.fault(format!(
                "{} x {} with {count} entries is past the limit for a file of {} bytes",
                shape.0,
                shape.1,
                lines.file_bytes()
            ))
        })?;
        Ok(header)
    }

    fn check_size(&self, file_bytes: u64) -> Result<(), Error> {
        let is_complex = self.field == Field::Complex;
        let mirrored =
            self.count.saturating_mul(1 + usize::from(self.symmetry != Symmetry::General));
        if self.is_sparse {
            return check_triplets(self.shape.1, mirrored, is_complex, file_bytes);
        }
        // An empty array may still claim any number of samples or features.
        let count = mirrored.max(self.shape.0).max(self.shape.1) as u64;
        check_inflated(count.saturating_mul(8 << u8::from(is_complex)), file_bytes)
    }
}

impl<T: Number> Entries<T>
where
    Vec<T>: Into<Values>,
{
    fn read(lines: &mut Lines, header: &Header) -> Result<Self, Error> {
        let (mut entries, count) = (Self::default(), header.count);
        let mut triangle = Ordering::Equal;
        for done in 0..count {
            let entry = |words: Words| entries.push(words, header, &mut triangle);
            if next_content(lines, done, entry)?.is_none() {
                return Err(
                    lines.fault(format!("the file ends after {done} of its {count} entries"))
                );
            }
        }
        let surplus =
            |_: Words| Err::<(), _>(format!("there are more entries than the {count} announced"));
        next_content(lines, count, surplus)?;
        Ok(entries)
    }

    /// `triangle` is the side of the diagonal that the entries have been on.
    fn push(
        &mut self,
        mut words: Words,
        header: &Header,
        triangle: &mut Ordering,
    ) -> Result<(), String> {
        if header.is_sparse {
            let (row, column) =
                (words.index("row", header.shape.0)?, words.index("column", header.shape.1)?);
            if header.symmetry != Symmetry::General && row != column {
                if *triangle == column.cmp(&row) {
                    return Err("a symmetric matrix lists one triangle, but this entry is in the \
                                other; if both are listed, the banner must end in `general`"
                        .to_owned());
                }
                *triangle = row.cmp(&column);
            }
            self.rows.push(row);
            self.columns.push(column);
        }
        self.real.push(if header.field == Field::Pattern { T::ONE } else { words.number()? });
        if header.field == Field::Complex {
            self.imaginary.push(words.number()?);
        }
        words.end()
    }

    fn into_contents(self, header: &Header) -> Result<Contents, Error> {
        let &Header { is_sparse, field, symmetry, shape, .. } = header;
        let Self { mut rows, mut columns, real, imaginary } = self;
        let complete = |mut values: Vec<T>, is_negated: bool| -> Values {
            let mirror = |value: T| if is_negated { value.negated() } else { value };
            match symmetry {
                Symmetry::General => {}
                _ if is_sparse => {
                    for at in (0..rows.len()).filter(|&at| rows[at] != columns[at]) {
                        values.push(mirror(values[at]));
                    }
                }
                _ => values = square(&values, shape.0, symmetry == Symmetry::Skew, mirror),
            }
            values.into()
        };
        let real = complete(real, symmetry == Symmetry::Skew);
        let imaginary =
            (field == Field::Complex).then(|| complete(imaginary, symmetry != Symmetry::Symmetric));
        let parts = Parts { real, imaginary };
        if !is_sparse {
            return parts.dense(Format::Market, &[shape.0, shape.1], Order::F);
        }
        if symmetry != Symmetry::General {
            for at in 0..rows.len() {
                let (row, column) = (rows[at], columns[at]);
                if row != column {
                    rows.push(column);
                    columns.push(row);
                }
            }
        }
        if !columns.is_sorted() {
            return parts.triplets(Format::Market, shape, &rows, &columns);
        }
        // Most files go column by column, and then no entry has to move.
        let mut starts = vec![0_u32; shape.1 + 1];
        columns.iter().for_each(|&column| starts[column as usize + 1] += 1);
        (0..shape.1).for_each(|column| starts[column + 1] += starts[column]);
        parts.compressed_columns(Format::Market, shape, starts, rows)
    }
}

/// A whole matrix from its lower triangle, which may leave out a diagonal of zeros.
fn square<T: Number>(lower: &[T], side: usize, is_strict: bool, mirror: impl Fn(T) -> T) -> Vec<T> {
    let mut whole = vec![T::default(); side * side];
    let below = |column| (column + usize::from(is_strict)..side).map(move |row| (row, column));
    for ((row, column), &value) in (0..side).flat_map(below).zip(lower) {
        whole[row * side + column] = mirror(value);
        whole[column * side + row] = value;
    }
    whole
}

/// Parses the next line that is neither blank nor a comment, after `done` entries.
fn next_content<T>(
    lines: &mut Lines,
    done: usize,
    parse: impl FnOnce(Words) -> Result<T, String>,
) -> Result<Option<T>, Error> {
    while let Some(line) = lines.next()? {
        if let line @ [first, ..] = line.trim_ascii_start()
            && *first != b'%'
        {
            return parse(Words(line)).map(Some).map_err(|fault| lines.fault(fault));
        }
        if lines.count() > MOST_SPARE_LINES + 2 * done as u64 {
            return Err(lines.fault(format!("over {MOST_SPARE_LINES} lines are blank or comments")));
        }
    }
    Ok(None)
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = self.0.trim_ascii_start();
        let word;
        (word, self.0) =
            rest.split_at(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()));
        (!word.is_empty()).then_some(word)
    }
}

impl Words<'_> {
    fn size(&mut self, what: &str) -> Result<usize, String> {
        let word = self.next().ok_or_else(|| format!("{what} is missing"))?;
        let size = i64::parse(word).and_then(|size| size.try_into().ok());
        size.ok_or_else(|| format!("{:?} cannot be {what}", shown(word)))
    }

    fn index(&mut self, what: &str, side: usize) -> Result<u32, String> {
        let word = self.next().ok_or_else(|| format!("the {what} is missing"))?;
        let index = i64::parse(word).and_then(|index| u32::try_from(index - 1).ok());
        let index = index.filter(|&index| (index as usize) < side);
        index
            .ok_or_else(|| format!("the {what} is {:?}, but must be from 1 to {side}", shown(word)))
    }

    fn number<T: Number>(&mut self) -> Result<T, String> {
        let word = self.next().ok_or("a value is missing")?;
        T::parse(word).ok_or_else(|| format!("{:?} is not {}", shown(word), T::NAME))
    }

    fn end(mut self) -> Result<(), String> {
        self.next().map_or(Ok(()), |word| Err(format!("{:?} is one word too many", shown(word))))
    }
}

impl Number for f64 {
    const ONE: Self = 1.0;
    const NAME: &str = "a number with a decimal point";

    fn parse(word: &[u8]) -> Option<Self> {
        str::from_utf8(word).ok()?.parse().ok()
    }

    fn negated(self) -> Self {
        -self
    }
}

impl Number for i64 {
    const ONE: Self = 1;
    const NAME: &str = "an integer of up to 64 bits";

    /// Never returns `i64::MIN`, which cannot be negated.
    #[inline]
    fn parse(word: &[u8]) -> Option<Self> {
        if word.len() <= 18 && word.iter().all(u8::is_ascii_digit) {
            return Some(word.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')));
        }
        let exact = str::from_utf8(word).ok()?.parse().ok().filter(|&it| it != Self::MIN);
        // Programs that keep counts as floats write 100000 as 1e+05.
        let is_whole = |value: &f64| value.fract() == 0.0 && value.abs() < 2_f64.powi(53);
        exact.or_else(|| f64::parse(word).filter(is_whole).map(|value| value as Self))
    }

    fn negated(self) -> Self {
        -self
    }
}

/// The start of a word, for a message.
fn shown(word: &[u8]) -> String {
    String::from_utf8_lossy(&word[..word.len().min(40)]).into_owned()
}
