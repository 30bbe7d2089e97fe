//! Reads the rows of data by the plan, and settles the decimal mark.

use super::cells::{Kind, Mark};
use super::plan::{Plan, no_numbers};
use super::rows::{Row, Rows, Text, quoted};
use super::scan::Scanner;
use crate::limits::check_inflated;
use crate::{Error, TableOptions};

/// What a short `String` costs, with its allocation.
const BYTES_PER_LABEL: usize = 56;

/// The data of a table.
pub(super) struct Body {
    /// The columns of numbers, row after row.
    pub(super) values: Vec<f64>,
    pub(super) rows: usize,
    pub(super) texts: Vec<TextColumn>,
    pub(super) mark: Mark,
    pub(super) notes: Vec<String>,
}

pub(super) struct TextColumn {
    pub(super) column: usize,
    pub(super) cells: Vec<String>,
    /// The first cell that is no number, and where its row starts.
    first_text: Option<(String, usize)>,
}

/// One pass over the data under one decimal mark.
struct Pass<'a> {
    text: Text<'a>,
    plan: &'a Plan,
    body: Body,
    /// Whether the mark is given, or some cell is a number under this mark only.
    is_settled: bool,
    /// The first cell that is another number under the other mark, and where its row starts.
    doubt: Option<(String, usize)>,
    has_bare_integer: bool,
    wants_other_mark: bool,
}

impl Body {
    pub(super) fn read(
        text: Text,
        plan: &Plan,
        options: &TableOptions,
        file_bytes: u64,
    ) -> Result<Self, Error> {
        let mark = if options.decimal_comma == Some(true) { Mark::Comma } else { Mark::Point };
        let mut pass = Pass::new(text, plan, mark, options.decimal_comma.is_some());
        let mut outcome = pass.run(file_bytes);
        if pass.wants_other_mark {
            pass = Pass::new(text, plan, mark.other(), true);
            outcome = pass.run(file_bytes);
        }
        outcome?;
        if pass.body.rows == 0 {
            return Err(no_numbers());
        }
        pass.check_mark()?;
        pass.check_texts()?;
        pass.body.values.shrink_to_fit();
        Ok(pass.body)
    }
}

impl TextColumn {
    fn push(&mut self, cell: &str, row_start: usize) {
        if self.first_text.is_none() && Kind::of(cell) == Kind::Text {
            self.first_text = Some((cell.to_owned(), row_start));
        }
        self.cells.push(cell.to_owned());
    }
}

impl<'a> Pass<'a> {
    fn new(text: Text<'a>, plan: &'a Plan, mark: Mark, is_settled: bool) -> Self {
        let columns = (0..plan.is_text.len()).filter(|&column| plan.is_text[column]);
        let texts =
            columns.map(|column| TextColumn { column, cells: Vec::new(), first_text: None });
        let body =
            Body { values: Vec::new(), rows: 0, texts: texts.collect(), mark, notes: Vec::new() };
        Self {
            text,
            plan,
            body,
            is_settled,
            doubt: None,
            has_bare_integer: false,
            wants_other_mark: false,
        }
    }

    fn run(&mut self, file_bytes: u64) -> Result<(), Error> {
        let (text, width) = (self.text, self.plan.is_text.len());
        let (mut rows, mut row) =
            (Rows::new(text, self.plan.body, self.plan.delimiter), Row::default());
        let is_labelled = !self.body.texts.is_empty();
        let has_gap_rows = !self.plan.identifies_rows();
        let (mut gaps, mut follows_blank, mut gap_row) = (0, false, None);
        let (mut footer, mut comment, mut empty_line) = (None::<Row>, None, None);
        while rows.read(&mut row)? {
            if row.is_comment {
                self.check_comment(&row)?;
                comment.get_or_insert(row.start);
                continue;
            }
            if row.is_blank() {
                // Without labels, a row of empty cells between two others is a row of gaps.
                let is_cells = width > 1 || text.0[row.start..].starts_with('"');
                gaps += usize::from(has_gap_rows && is_cells && row.len() >= width);
                follows_blank = true;
                continue;
            }
            let is_apart = std::mem::take(&mut follows_blank) || row.follows_empty_line;
            let may_end = is_apart || footer.is_some() || (!is_labelled && width > 1);
            if may_end && self.body.rows > 0 && is_remark(&row) {
                // Among labelled rows, it is a label without values if it has all of its cells.
                if !is_labelled || row.len() < width {
                    footer.get_or_insert_with(|| row.clone());
                    continue;
                }
            }
            if let Some(footer) = &footer {
                return Err(self.not_a_number(footer, 0));
            }
            if is_apart && width == 1 && self.body.rows > 0 && gaps == 0 {
                empty_line.get_or_insert(row.start);
            }
            if gaps > 0 {
                gap_row.get_or_insert(row.start);
            }
            self.reserve((gaps + 1) * width, file_bytes)?;
            self.body.values.resize(self.body.values.len() + gaps * width, f64::NAN);
            self.body.rows += std::mem::take(&mut gaps);
            self.push(&row)?;
            rows.at = self.push_plain_rows(row.end, file_bytes)?;
        }

        let notes = [
            (comment, "comments are skipped from line", ""),
            (empty_line, "the empty line above line", " is skipped; NA would mark a gap"),
            (gap_row, "the row of empty cells above line", " is a row of missing values"),
            (footer.map(|row| row.start), "the table ends above line", ""),
        ];
        if gaps > 0 {
            self.body.notes.push("the rows of empty cells at the end are skipped".to_owned());
        }
        for (at, before, after) in notes {
            self.body.notes.extend(at.map(|at| format!("{before} {}{after}", text.line(at))));
        }
        Ok(())
    }

    fn reserve(&mut self, more: usize, file_bytes: u64) -> Result<(), Error> {
        let Body { values, texts, rows, .. } = &mut self.body;
        let bytes =
            (values.len() + more) * size_of::<f64>() + *rows * texts.len() * BYTES_PER_LABEL;
        check_inflated(bytes as u64, file_bytes)?;
        values.try_reserve(more).map_err(|_| Error::OutOfMemory { bytes })
    }

    fn push(&mut self, row: &Row) -> Result<(), Error> {
        let (plan, mark) = (self.plan, self.body.mark);
        let width = plan.is_text.len();
        if row.len() < width || (width..row.len()).any(|it| !row.cell(it).trim().is_empty()) {
            let fault = format!(
                "the row that starts with {} has {} cells, but the table has {width} columns; \
                 write NA for a missing value, or give --delimiter if the cells are cut wrongly",
                quoted(row.cell(0)),
                row.len()
            );
            return Err(self.text.fault(row.start, fault));
        }
        for (column, (cell, &is_text)) in row.cells().zip(&plan.is_text).enumerate() {
            if is_text {
                continue;
            }
            let Some(value) = mark.value(cell) else {
                self.wants_other_mark = !self.is_settled && mark.other().value(cell).is_some();
                return Err(self.not_a_number(row, column));
            };
            if !self.is_settled {
                self.weigh(cell, row.start);
            }
            self.body.values.push(value);
        }
        for texts in &mut self.body.texts {
            texts.push(row.cell(texts.column), row.start);
        }
        self.body.rows += 1;
        Ok(())
    }

    /// Takes the rows from byte `at` on that need no judgement, and returns where they end.
    fn push_plain_rows(&mut self, mut at: usize, file_bytes: u64) -> Result<usize, Error> {
        let has_label = match &self.body.texts[..] {
            [] => false,
            [labels] if labels.column == 0 => true,
            _ => return Ok(at),
        };
        let (delimiter, mark) = (self.plan.delimiter, self.body.mark);
        if delimiter.is_ascii_alphanumeric() || b".+-#".contains(&delimiter) {
            return Ok(at);
        }
        let scanner = Scanner { delimiter, mark, takes_fractions: self.is_settled, has_label };
        let mut values = vec![0.0; self.plan.is_text.len() - usize::from(has_label)];
        // The parser leaves the LF of a CRLF behind.
        at += usize::from(self.text.0.as_bytes()[at - 1..].starts_with(b"\r\n"));
        while let Some((label, length)) = scanner.row(&self.text.0[at..], &mut values) {
            self.reserve(values.len(), file_bytes)?;
            self.body.values.extend_from_slice(&values);
            self.body.texts.iter_mut().for_each(|labels| labels.push(label, at));
            self.body.rows += 1;
            self.has_bare_integer |= !self.is_settled;
            at += length;
        }
        Ok(at)
    }

    /// Records what a number says about the decimal mark.
    #[inline]
    fn weigh(&mut self, cell: &str, at: usize) {
        if !cell.bytes().any(|byte| byte == b'.' || byte == b',') {
            self.has_bare_integer |= cell.ends_with(|last: char| last.is_ascii_digit());
        } else if (self.plan.delimiter == b',' && !cell.contains(','))
            || self.body.mark.other().value(cell).is_none()
        {
            self.is_settled = true;
        } else if self.doubt.is_none() {
            self.doubt = Some((cell.to_owned(), at));
        }
    }

    /// `1,234` alone is always ambiguous. `1.234` is so between semicolons, or beside `567`.
    fn check_mark(&self) -> Result<(), Error> {
        let Some((cell, at)) = self.doubt.as_ref().filter(|_| !self.is_settled) else {
            return Ok(());
        };
        if !(cell.contains(',') || self.plan.delimiter == b';' || self.has_bare_integer) {
            return Ok(());
        }
        let [point, comma] =
            [Mark::Point, Mark::Comma].map(|it| it.value(cell).unwrap_or(f64::NAN));
        let doubt = format!(
            "{} is {point} with --decimal point and {comma} with --decimal comma; give one of them",
            quoted(cell)
        );
        Err(self.text.doubt(*at, &doubt))
    }

    /// Refuses to take numbers with a fault, or with units typed beside them, for text.
    fn check_texts(&self) -> Result<(), Error> {
        for TextColumn { column, cells, first_text } in
            self.body.texts.iter().skip(self.plan.sure_labels)
        {
            let count = |kind| cells.iter().filter(|cell| Kind::of(cell) == kind).count();
            let is_amount = |cell: &String| {
                let cell = cell.trim().trim_start_matches(['$', '€', '£', '(', '-', '<', '>', '~']);
                cell.is_empty() || cell.starts_with(char::is_numeric)
            };
            let is_doubtful = match (column, count(Kind::Number)) {
                (0, numbers) => numbers > 0 && numbers >= count(Kind::Text),
                (_, numbers) => numbers > 0 || cells.iter().all(is_amount),
            };
            if let Some((cell, at)) = first_text.as_ref().filter(|_| is_doubtful) {
                let doubt = format!(
                    "{} in {} is not a number; give --label-columns {} if the numbers start after \
                     that column",
                    quoted(cell),
                    self.plan.column(*column),
                    column + 1
                );
                return Err(self.text.doubt(*at, &doubt));
            }
        }
        Ok(())
    }

    /// `#3,0.5,0.1` among labelled rows may be a row with the label `#3`.
    fn check_comment(&self, row: &Row) -> Result<(), Error> {
        let is_row = self.plan.is_text[0]
            && row.len() == self.plan.is_text.len()
            && Kind::of(row.cell(row.len() - 1)).is_value();
        if !is_row {
            return Ok(());
        }
        let fault = format!(
            "{} may be a label or start a comment; put it in quotes, or remove the line",
            quoted(row.cell(0))
        );
        Err(self.text.fault(row.start, fault))
    }

    fn not_a_number(&self, row: &Row, column: usize) -> Error {
        let (cell, mark) = (row.cell(column), self.body.mark);
        let advice = if mark.other().value(cell).is_some() {
            format!(
                " with a decimal {}; a table must use one mark throughout, which --decimal sets",
                mark.name()
            )
        } else if column == 0 && self.plan.is_text.len() > 1 {
            "; give --label-columns 1 if that column holds labels".to_owned()
        } else {
            "; write NA for a missing value, or give --skip-lines if the table starts further down"
                .to_owned()
        };
        let fault =
            format!("{} in {} is not a number{advice}", quoted(cell), self.plan.column(column));
        self.text.fault(row.start, fault)
    }
}

/// Whether a row is words alone, as a footer is.
fn is_remark(row: &Row) -> bool {
    row.cells().all(|cell| !Kind::of(cell).is_value())
        && Kind::of(row.cell(0)) == Kind::Text
        && !row.cell(0).trim().starts_with(|first: char| first.is_numeric() || first == '#')
}
