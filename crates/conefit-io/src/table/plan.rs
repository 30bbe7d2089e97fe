//! Decides, from the first rows, where the header and the data are and which columns are text.

use std::collections::BTreeMap;

use super::cells::{Kind, Mark};
use super::dialect::{Probed, STEADY_ROWS};
use super::names::{self, AxisName};
use super::rows::{Row, Rows, Text, quoted};
use crate::{Error, TableOptions, order};

const MOST_TEXT_COLUMNS: usize = 1000;

/// How to read the rows of a table.
pub(super) struct Plan {
    pub(super) delimiter: u8,
    /// For each column, whether it holds text.
    pub(super) is_text: Vec<bool>,
    /// How many leading columns are labels whatever they hold.
    pub(super) sure_labels: usize,
    pub(super) header: Option<Heading>,
    /// A second row of the header: units, or an axis below the names.
    pub(super) second: Option<Heading>,
    /// Where the data starts in the text.
    pub(super) body: usize,
}

/// A row of the header, with a cell for each column.
pub(super) struct Heading {
    pub(super) cells: Vec<String>,
    pub(super) start: usize,
}

/// What most of the first rows look like.
struct Survey<'a> {
    text: Text<'a>,
    delimiter: u8,
    rows: Vec<&'a Probed>,
    /// The later rows of data, which no title or header is among.
    typical: Vec<&'a Probed>,
    width: usize,
    is_text: Vec<bool>,
    /// The columns of numbers, without the first unless it is the only one.
    numeric: Vec<usize>,
}

/// The rows of a header and the first row of data, as indices of the survey's rows.
struct Top {
    header: Option<usize>,
    second: Option<usize>,
    body: usize,
}

impl Plan {
    pub(super) fn new(
        text: Text,
        probed: &[Probed],
        delimiter: u8,
        options: &TableOptions,
        in_rows: bool,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let survey = Survey::new(text, probed, delimiter, options)?;
        let top = survey.top(options, in_rows)?;
        let body = survey.rows.get(top.body).ok_or_else(no_numbers)?.row.start;
        let heading = |index: usize| survey.heading(&survey.rows[index].row);
        let (mut header, second) = (top.header.and_then(heading), top.second.and_then(heading));
        if header.is_none() && options.header != Some(false) {
            header = survey.commented_header(probed, body);
        }

        let first = header.as_ref().map_or(body, |header| header.start.min(body));
        survey.check_titles(first, header.is_some())?;
        if let Some(last) = probed.iter().take_while(|it| it.row.start < first).last() {
            notes.push(match (text.line(probed[0].row.start), text.line(last.row.start)) {
                (from, to) if from == to => format!("line {to} is a title"),
                (from, to) => format!("lines {from} to {to} are titles"),
            });
        }
        notes.push(match (&header, &second) {
            (Some(first), Some(second)) => {
                let lines = (text.line(first.start), text.line(second.start));
                format!("lines {} and {} are the header", lines.0, lines.1)
            }
            (Some(header), None) => format!("line {} is the header", text.line(header.start)),
            _ => "there is no header".to_owned(),
        });

        let has_labels = |header| survey.label_columns(header, options, in_rows);
        let sure_labels = options.label_columns.or(header.as_ref().map(has_labels));
        let sure_labels =
            sure_labels.unwrap_or_else(|| usize::from(survey.has_index_before_text()));
        let mut is_text = survey.is_text;
        is_text.iter_mut().take(sure_labels).for_each(|is_text| *is_text = true);
        if is_text.iter().filter(|&&is_text| is_text).count() > MOST_TEXT_COLUMNS {
            return Err(text.fault(
                body,
                format!("a table may have at most {MOST_TEXT_COLUMNS} columns of text"),
            ));
        }
        if !is_text.contains(&false) {
            return Err(no_numbers());
        }
        // Rows of empty cells below the header belong to the data.
        let body = top.second.or(top.header).map_or(body, |last| survey.rows[last].row.end);
        Ok(Self { delimiter, is_text, sure_labels, header, second, body })
    }

    /// The heading of a column, which is empty without a header.
    pub(super) fn heading(&self, column: usize) -> &str {
        self.header.as_ref().map_or("", |header| &header.cells[column])
    }

    /// Whether something in each row tells which row it is.
    pub(super) fn identifies_rows(&self) -> bool {
        let is_axis = |column| names::axis_name(self.heading(column)).is_some();
        self.is_text.contains(&true) || (0..self.is_text.len()).any(is_axis)
    }

    /// A column in words, as in `column 2 ("Wavelength")`.
    pub(super) fn column(&self, column: usize) -> String {
        match self.heading(column).trim() {
            "" => format!("column {}", column + 1),
            heading => format!("column {} ({})", column + 1, quoted(heading)),
        }
    }
}

impl<'a> Survey<'a> {
    fn new(
        text: Text<'a>,
        probed: &'a [Probed],
        delimiter: u8,
        options: &TableOptions,
    ) -> Result<Self, Error> {
        let rows: Vec<_> = probed.iter().filter(|it| !it.row.is_comment).collect();
        let with_values = || rows.iter().copied().filter(|it| it.count(Kind::is_value) > 0);
        // Each row votes for its length, and a row that has more values than another outvotes it.
        let mut votes = BTreeMap::new();
        with_values()
            .for_each(|it| *votes.entry(it.row.len()).or_insert(0) += it.count(Kind::is_value));
        let length = votes.into_iter().max_by_key(|&(_, votes)| votes).ok_or_else(no_numbers)?.0;
        let mut typical: Vec<_> = with_values().filter(|it| it.row.len() == length).collect();
        typical.drain(..typical.len().saturating_sub(STEADY_ROWS).max(typical.len() / 2));
        let reaches = rows.iter().filter(|it| it.row.len() == length).map(|it| it.reach());
        let width = reaches.max().unwrap_or(length);

        let is_text = |column| match options.label_columns {
            Some(labels) => column < labels,
            None => {
                let texts = typical.iter().filter(|it| it.kind(column) == Kind::Text).count();
                texts > typical.iter().filter(|it| it.kind(column) == Kind::Number).count()
            }
        };
        let is_text: Vec<bool> = (0..width).map(is_text).collect();
        let mut numeric: Vec<_> = (1..width).filter(|&column| !is_text[column]).collect();
        if numeric.is_empty() {
            numeric.push(0);
        }
        Ok(Self { text, delimiter, rows, typical, width, is_text, numeric })
    }

    fn top(&self, options: &TableOptions, in_rows: bool) -> Result<Top, Error> {
        let corner = |index: usize| self.rows.get(index).map_or("", |it| it.row.cell(0));
        if options.header != Some(false) && corner(0) == names::LABEL && self.fits(self.rows[0]) {
            let second = (names::axis_name(corner(1)) == Some(AxisName::Sure)).then_some(1);
            return Ok(Top { header: Some(0), second, body: second.unwrap_or(0) + 1 });
        }
        let unit = names::name_and_unit(corner(0)).1;
        let is_quoted = self.text.0[self.rows[0].row.start..].starts_with('"');
        let is_written =
            is_quoted && corner(0) == names::axis_heading(unit) && self.fits(self.rows[0]);
        if options.header != Some(false) && is_written {
            return Ok(Top { header: Some(0), second: None, body: 1 });
        }
        let data = (0..self.rows.len()).find(|&index| self.is_data(index));
        let data = data.unwrap_or(self.rows.len());
        if options.header == Some(false) {
            return Ok(Top { header: None, second: None, body: data });
        }
        if let Some(top) = self.header_above(data)? {
            return Ok(top);
        }
        let is_header = options.header == Some(true)
            || (in_rows && options.axis == Some(true))
            || self.is_header_of_numbers(data)?;
        let header = (is_header && data < self.rows.len()).then_some(data);
        Ok(Top { header, second: None, body: data + usize::from(is_header) })
    }

    fn fits(&self, probed: &Probed) -> bool {
        probed.row.len() >= self.width && probed.reach() <= self.width
    }

    /// How many of the cells that should be numbers are of some kind.
    fn count(&self, probed: &Probed, is_counted: impl Fn(Kind) -> bool) -> usize {
        self.numeric.iter().filter(|&&column| is_counted(probed.kind(column))).count()
    }

    fn is_data(&self, index: usize) -> bool {
        let probed = self.rows[index];
        let texts = |probed| self.count(probed, |kind| kind == Kind::Text);
        if !self.fits(probed) {
            return false;
        }
        if !self.is_text[0] && probed.kind(0) != Kind::Empty {
            // A first cell such as `about 5` is a faulty number, and no heading.
            let corner = probed.row.cell(0);
            let is_faulty = corner.contains(|it: char| it.is_numeric() || it == '!')
                && names::axis_name(corner).is_none()
                && texts(probed) == 0
                && probed.count(Kind::is_value) > 0;
            return probed.kind(0).is_value() || is_faulty;
        }
        // `Year,2020,,` above a full header is a setting.
        let is_setting = probed.filled() == 2
            && self.width > 2
            && self.rows[index..].iter().any(|&later| texts(later) == self.numeric.len());
        !is_setting && self.count(probed, Kind::is_value) >= texts(probed).max(1)
    }

    /// The header that ends above the first row of data.
    fn header_above(&self, data: usize) -> Result<Option<Top>, Error> {
        let is_bare_label = |it: &Probed| self.is_text[0] && self.fits(it) && it.reach() == 1;
        // Numbers right below a row of names are data, however faulty the row is.
        let is_faulty = |&index: &usize| {
            let (above, probed) = (self.rows[index - 1], self.rows[index]);
            probed.count(Kind::is_value) >= probed.count(|kind| kind == Kind::Text).max(1)
                && !is_known_heading(probed.row.cell(0))
                && above.count(Kind::is_value) == 0
                && above.filled() + 1 >= self.width
                && self.fits(above)
                && self.is_names(index - 1)
        };
        let data = data.checked_sub(1).filter(|&last| last > 0).filter(is_faulty).unwrap_or(data);
        let body = data - self.rows[..data].iter().rev().take_while(|it| is_bare_label(it)).count();
        let Some(last) = body.checked_sub(1).filter(|&last| self.is_names(last)) else {
            return Ok(None);
        };
        let above = |index: usize| {
            let is_near = !self.rows[index].row.follows_empty_line;
            index.checked_sub(1).filter(|&above| is_near && self.is_names(above))
        };
        let is_units = self.rows[last].row.cells().all(names::is_unit);
        let (header, second) = match above(last) {
            Some(names) if is_units => (names, Some(last)),
            _ => (last, None),
        };
        let row = &self.rows[header].row;
        let is_full = |&above: &usize| {
            self.count(self.rows[above], |kind| kind != Kind::Empty) == self.numeric.len()
                && self.fits(self.rows[above])
        };
        if above(header).filter(is_full).is_some() && !is_known_heading(row.cell(0)) {
            let doubt = format!(
                "{} is not a number, and the line above looks like a header too; give \
                 --skip-lines {} if this line is the header",
                quoted(row.cell(self.numeric[0])),
                self.text.line(row.start) - 1
            );
            return Err(self.text.doubt(row.start, &doubt));
        }
        Ok(Some(Top { header: Some(header), second, body }))
    }

    /// Whether a row that is not data can name the columns.
    fn is_names(&self, index: usize) -> bool {
        let probed = self.rows[index];
        let is_setting = self.width == 2
            && probed.kind(1) == Kind::Number
            && !is_known_heading(probed.row.cell(0));
        self.heading(&probed.row).is_some()
            && !is_setting
            && (probed.filled() > 1 || self.width == 1 || probed.kind(0) == Kind::Empty)
    }

    /// Whether the first row that looks like data is a header, by what its first cell says.
    fn is_header_of_numbers(&self, data: usize) -> Result<bool, Error> {
        let [first, _, ..] = self.rows[data..] else { return Ok(false) };
        let corner = first.row.cell(0);
        if first.kind(0) != Kind::Empty {
            return Ok(
                names::is_label_heading(corner) || names::axis_name(corner) == Some(AxisName::Sure)
            );
        }
        let value = |cell| Mark::Point.either(cell).unwrap_or(f64::NAN);
        let across: Vec<_> = first.row.cells().take(self.width).skip(1).map(value).collect();
        let down: Vec<_> = self.rows[data + 1..].iter().map(|it| value(it.row.cell(0))).collect();
        let is_index = |line: &[f64]| line.len() > 1 && order::counts(line);
        if self.is_text[0] || (is_index(&down) && order::is_ordered(&across)) {
            return Ok(true);
        }
        if is_index(&down) || (order::is_ordered(&across) && order::is_ordered(&down)) {
            let doubt = format!(
                "the row that starts with an empty cell and {} may be a header or data; give \
                 --header yes or --header no",
                quoted(first.row.cell(1))
            );
            return Err(self.text.doubt(first.row.start, &doubt));
        }
        Ok(false)
    }

    /// A row as a header, if it has a cell for each column.
    fn heading(&self, row: &Row) -> Option<Heading> {
        let mut cells: Vec<String> = Vec::new();
        for cell in row.cells() {
            match cells.last_mut() {
                // Spaces cut `Wavelength (nm)` in two.
                Some(name)
                    if self.delimiter == b' ' && row.len() > self.width && names::is_unit(cell) =>
                {
                    *name = format!("{name} {cell}");
                }
                _ => cells.push(cell.to_owned()),
            }
        }
        while cells.len() > self.width && cells.last().is_some_and(|it| it.trim().is_empty()) {
            cells.pop();
        }
        if cells.len() == self.width + 1 && self.delimiter == b' ' && self.is_text[0] {
            let first = cells.remove(0);
            cells[0] = format!("{first} {}", cells[0]);
        }
        // R gives the column of row names no heading, and quotes them even if they are numbers.
        let is_quoted = self.text.0[self.typical[0].row.start..].starts_with('"');
        let is_short_data = cells.len() > 1
            && Kind::of(&cells[0]) == Kind::Text
            && cells[1..].iter().all(|cell| Kind::of(cell).is_value());
        let has_row_names = self.is_text[0] || is_quoted || self.has_index_before_text();
        if cells.len() + 1 == self.width && has_row_names && !is_short_data {
            cells.insert(0, String::new());
        }
        (cells.len() == self.width).then_some(Heading { cells, start: row.start })
    }

    /// A header behind `#` in the line above the data, as NumPy and QIIME write it.
    fn commented_header(&self, probed: &[Probed], body: usize) -> Option<Heading> {
        let above = &probed.iter().take_while(|it| it.row.start < body).last()?.row;
        let line = Text(self.text.0[above.start..above.end].trim_start().strip_prefix('#')?);
        let mut row = Row::default();
        let is_read = Rows::new(line, 0, self.delimiter).read(&mut row).ok()?;
        let is_names = row.cells().any(|cell| Kind::of(cell) == Kind::Text);
        let header =
            self.heading(&row).filter(|_| is_read && is_names && !line.0.contains([':', '=']))?;
        Some(Heading { start: above.start, ..header })
    }

    /// Refuses to skip, as a title, a row that looks like data or a header of the wrong length.
    fn check_titles(&self, first: usize, has_header: bool) -> Result<(), Error> {
        let titles = &self.rows[..self.rows.partition_point(|it| it.row.start < first)];
        for (index, probed) in titles.iter().enumerate() {
            let (values, filled) = (probed.count(Kind::is_value), probed.filled());
            let is_last = !has_header && index + 1 == titles.len();
            let is_data = values == filled || (is_last && self.is_text[0] && 2 * values >= filled);
            let is_header = is_last && self.delimiter != b' ' && filled > 1 && !self.fits(probed);
            if is_data || is_header {
                let (row, line) = (&probed.row, self.text.line(first) - 1);
                let doubt = format!(
                    "the row that starts with {} has {} cells, but the table has {} columns; give \
                     --skip-lines {line} if the table starts below it",
                    quoted(row.cell(0)),
                    row.len(),
                    self.width
                );
                return Err(self.text.doubt(row.start, &doubt));
            }
        }
        Ok(())
    }

    /// Whether a column holds whole numbers, as an index does.
    fn is_whole(&self, column: usize) -> bool {
        let is_digits = |cell: &str| cell.bytes().all(|it| it.is_ascii_digit());
        self.typical.iter().all(|it| is_digits(it.row.cell(column).trim()))
    }

    /// Whether whole numbers and then text stand before the data.
    fn has_index_before_text(&self) -> bool {
        matches!(&self.is_text[..], [false, true, rest @ ..] if rest.contains(&false))
            && self.is_whole(0)
    }

    /// How many leading columns are labels by the header, even if they hold numbers.
    fn label_columns(&self, header: &Heading, options: &TableOptions, in_rows: bool) -> usize {
        let heading = |column: usize| header.cells[column].as_str();
        let is_before_axis = self.width > 2
            && options.axis.is_none()
            && names::axis_name(heading(0)).is_none()
            && names::axis_name(heading(1)) == Some(AxisName::Sure)
            && self.is_whole(0);
        if !self.announces_labels(header, options, in_rows) {
            return usize::from(is_before_axis || self.has_index_before_text());
        }
        // Each trip through pandas can put another index in front.
        let follows_index = |&column: &usize| {
            names::is_unnamed(heading(column - 1))
                && !heading(column).trim().is_empty()
                && (names::is_unnamed(heading(column)) || names::is_label_heading(heading(column)))
                && self.is_whole(column - 1)
                && self.is_whole(column)
        };
        1 + (1..self.width - 1).take_while(follows_index).count()
    }

    /// Whether the header makes labels of the first column, even if it holds numbers.
    fn announces_labels(&self, header: &Heading, options: &TableOptions, in_rows: bool) -> bool {
        let corner = header.cells[0].trim();
        if self.width == 1 || (!in_rows && options.axis == Some(true) && !self.is_text[0]) {
            return false;
        }
        let is_axis_row = in_rows
            && names::axis_name(corner).is_some()
            && header.cells[1..].iter().all(|cell| Kind::of(cell) == Kind::Number);
        names::is_unnamed(corner)
            || corner == names::LABEL
            || is_axis_row
            || (names::is_label_heading(corner) && (self.is_text[0] || self.is_whole(0)))
    }
}

fn is_known_heading(cell: &str) -> bool {
    names::is_label_heading(cell) || names::axis_name(cell).is_some()
}

pub(super) fn no_numbers() -> Error {
    Error::Unsupported(
        "no table of numbers was found; --delimiter and --skip-lines say where one is".to_owned(),
    )
}
