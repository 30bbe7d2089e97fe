//! Sets the labels, the axis and any totals apart from the data.

use std::collections::HashSet;

use super::body::{Body, TextColumn};
use super::cells::Mark;
use super::names::{self, AxisName};
use super::order;
use super::plan::Plan;
use super::rows::{Text, quoted};
use crate::{Axis, Dataset, Error, Labels, Order, TableOptions};

/// A table whose rows and columns are being given their roles.
pub(super) struct Table<'a> {
    text: Text<'a>,
    plan: &'a Plan,
    options: &'a TableOptions,
    in_rows: bool,
    notes: &'a mut Vec<String>,
    values: Vec<f64>,
    rows: usize,
    /// The column of the file that each column of `values` came from.
    columns: Vec<usize>,
    mark: Mark,
}

impl<'a> Table<'a> {
    pub(super) fn dataset(
        text: Text<'a>,
        plan: &'a Plan,
        body: Body,
        options: &'a TableOptions,
        in_rows: bool,
        notes: &'a mut Vec<String>,
    ) -> Result<Dataset, Error> {
        let Body { values, rows, texts, mark, .. } = body;
        let columns = (0..plan.is_text.len()).filter(|&column| !plan.is_text[column]).collect();
        let mut table = Self { text, plan, options, in_rows, notes, values, rows, columns, mark };
        let mut row_cells = table.row_cells(texts);
        let has_texts = row_cells.is_some();
        table.drop_totals(&mut row_cells);
        let mut down = table.axis_column(has_texts)?;
        table.check_first_row()?;
        table.check_first_column(has_texts || down.is_some())?;
        let row_names = row_cells.and_then(|cells| table.row_names(cells, &mut down));
        let (column_names, across) = table.column_names(row_names.is_some() && down.is_none())?;

        let data = Dataset::new(table.values, &[table.rows, table.columns.len()], Order::C)?;
        if !in_rows {
            return data.with_labels(Labels {
                features: row_names,
                samples: column_names,
                axis: down,
            });
        }
        let positions = down.map(|axis| axis.positions.iter().map(f64::to_string).collect());
        let labels =
            Labels { features: column_names, samples: row_names.or(positions), axis: across };
        data.with_samples_in_rows()?.with_labels(labels)
    }

    /// The first column of text, joined with the next ones until that tells the rows apart. Text
    /// that repeats and stands behind the numbers is a remark, and no label.
    fn row_cells(&mut self, texts: Vec<TextColumn>) -> Option<Vec<String>> {
        let repeats = |cells: &[String]| cells.iter().collect::<HashSet<_>>().len() < cells.len();
        let (mut found, mut unused) = (None::<(usize, usize, Vec<String>)>, Vec::new());
        for TextColumn { column, cells: more, .. } in texts {
            match &mut found {
                None if column < self.columns[0] || !repeats(&more) => {
                    found = Some((column, column, more))
                }
                Some((_, last, cells)) if column == *last + 1 && repeats(cells) => {
                    for (cell, more) in cells.iter_mut().zip(more) {
                        *cell = format!("{} {}", cell.trim(), more.trim());
                    }
                    *last = column;
                }
                _ => unused.push(column),
            }
        }
        self.notes.extend(found.as_ref().map(|&(first, last, _)| match last - first {
            0 => format!("{} labels the rows", self.plan.column(first)),
            _ => format!("columns {} to {} together label the rows", first + 1, last + 1),
        }));
        self.notes.extend(unused.first().map(|&column| match unused.len() - 1 {
            0 => format!("{} is text, and is left out", self.plan.column(column)),
            more => {
                format!("{} and {more} more are text, and are left out", self.plan.column(column))
            }
        }));
        found.map(|(.., cells)| cells)
    }

    /// Drops a last row or column that is called a total and is one.
    fn drop_totals(&mut self, row_cells: &mut Option<Vec<String>>) {
        let width = self.columns.len();
        if let Some(cells) = row_cells
            && self.rows > 2
            && names::is_total(&cells[self.rows - 1])
            && (0..width)
                .all(|index| self.is_named_axis(index) || ends_in_its_sum(&self.column(index)))
        {
            cells.pop();
            self.rows -= 1;
            self.values.truncate(self.rows * width);
            self.notes.push("the last row holds totals, and is left out".to_owned());
        }
        let from = usize::from(self.is_named_axis(0));
        if width > 2
            && names::is_total(self.heading(width - 1))
            && self.values.chunks(width).all(|row| ends_in_its_sum(&row[from..]))
        {
            self.take_column(width - 1);
            self.notes.push("the last column holds totals, and is left out".to_owned());
        }
    }

    /// Takes the column that a heading or `--axis yes` makes an axis, with its widths and copies.
    fn axis_column(&mut self, has_texts: bool) -> Result<Option<Axis>, Error> {
        let is_sure =
            |table: &Self, index| names::axis_name(table.heading(index)) == Some(AxisName::Sure);
        let is_likely = names::axis_name(self.heading(0)).is_some()
            && !(has_texts && (self.in_rows || self.plan.heading(0) == names::LABEL))
            && order::is_ordered(&self.column(0));
        let index = match self.options.axis {
            Some(false) => None,
            Some(true) if !self.in_rows => Some(0),
            _ => (0..self.columns.len()).find(|&it| is_sure(self, it)).or(is_likely.then_some(0)),
        };
        // A lone column of wavelengths is the data of its file.
        let Some(index) = index.filter(|_| self.columns.len() > 1) else { return Ok(None) };
        let column = self.columns[index];
        let below = self.plan.second.as_ref().map_or("", |units| &units.cells[column]);
        let unit = names::name_and_unit(self.heading(index)).1.or(names::name_and_unit(below).1);
        let positions = self.take_column(index);
        let place = self.plan.column(column);
        if let Some(row) = positions.iter().position(|it| !it.is_finite()) {
            return Err(Error::Ambiguous(format!(
                "the axis in {place} has no position in row {} of the data; fill it in, or give \
                 --axis no if that column is data",
                row + 1
            )));
        }
        self.notes.push(match self.in_rows {
            true => format!("{place} places the samples, and is not data"),
            false => format!("{place} is the axis"),
        });

        let mut widths = None;
        for index in (0..self.columns.len()).rev() {
            let other = self.plan.column(self.columns[index]);
            if self.columns.len() == 1 {
                break;
            } else if names::is_width_heading(self.heading(index)) {
                let its_unit = names::name_and_unit(self.heading(index)).1;
                let usable = |it: &Vec<f64>| {
                    it.iter().all(|width| *width > 0.0) && its_unit.or(unit) == unit
                };
                widths = Some(self.take_column(index)).filter(usable);
                self.notes.push(match widths {
                    Some(_) => format!("{other} gives the widths of the bands"),
                    None => format!("{other} has gaps or another unit, and is left out"),
                });
            } else if is_sure(self, index) {
                if self.take_column(index) != positions {
                    return Err(Error::Ambiguous(format!(
                        "{place} and {other} are different axes; keep one of them, or give --axis \
                         no if both are data"
                    )));
                }
                self.notes.push(format!("{other} repeats the axis"));
            }
        }
        Ok(Some(Axis { positions, unit: unit.map(str::to_owned), widths }))
    }

    /// Refuses to take for data a first row that may be a header of wavelengths.
    fn check_first_row(&self) -> Result<(), Error> {
        let is_settled = self.plan.header.is_some()
            || self.options.header.is_some()
            || (self.in_rows && self.options.axis.is_some());
        let mut rows = self.values.chunks(self.columns.len());
        let (Some(first), Some(next), false) = (rows.next(), rows.next(), is_settled) else {
            return Ok(());
        };
        if !order::looks_like_an_axis(first, next) {
            return Ok(());
        }
        let doubt = format!(
            "the first row ({}) may be a header of wavelengths or the like; give --header yes if \
             it is, or --header no if it is data",
            sketch(first)
        );
        Err(self.text.doubt(self.plan.body, &doubt))
    }

    /// Refuses to take for data a first column that may be an axis.
    fn check_first_column(&self, has_role: bool) -> Result<(), Error> {
        let (flag, is_given) = match self.in_rows {
            true => {
                (["--label-columns 1", "--label-columns 0"], self.options.label_columns.is_some())
            }
            false => (["--axis yes", "--axis no"], self.options.axis.is_some()),
        };
        if has_role || is_given || self.columns.len() < 2 {
            return Ok(());
        }
        // `s1` beside `s2` is a sample like its neighbour.
        let stem =
            |index| self.heading(index).trim().trim_end_matches(|it: char| it.is_ascii_digit());
        let first = self.column(0);
        let is_in_a_series = self.plan.header.is_some() && stem(0) == stem(1);
        if is_in_a_series || !order::looks_like_an_axis(&first, &self.column(1)) {
            return Ok(());
        }
        let doubt = format!(
            "{} ({}) may be an axis, such as wavelengths; give {} if it is, or {} if it is data",
            self.plan.column(self.columns[0]),
            sketch(&first),
            flag[0],
            flag[1]
        );
        Err(self.text.doubt(self.plan.body, &doubt))
    }

    /// The names of the rows, unless the labels only count them or are the axis.
    fn row_names(&mut self, cells: Vec<String>, axis: &mut Option<Axis>) -> Option<Vec<String>> {
        let corner = self.plan.heading(0).trim();
        let is_unnamed = corner.is_empty() && self.options.label_columns.is_none();
        let Some(found) = self.axis_in(&cells) else { return labels(cells, "row") };
        if found.unit.is_none() && is_unnamed && order::counts(&found.positions) {
            self.notes.push("those labels only count the rows".to_owned());
            return None;
        }
        let may_be_axis = !self.in_rows && axis.is_none() && self.options.axis != Some(false);
        let is_said = (found.unit.is_some() && corner != names::LABEL) || is_unnamed;
        if may_be_axis && is_said && order::is_ordered(&found.positions) {
            self.notes.push("those labels are the axis".to_owned());
            *axis = Some(found);
            return None;
        }
        labels(cells, "row")
    }

    /// The names of the columns, and the axis that the header gives to samples in rows.
    fn column_names(
        &mut self,
        has_row_names: bool,
    ) -> Result<(Option<Vec<String>>, Option<Axis>), Error> {
        let Some(header) = &self.plan.header else { return Ok((None, None)) };
        let pick =
            |cells: &[String]| self.columns.iter().map(|&it| cells[it].clone()).collect::<Vec<_>>();
        let cells = pick(&header.cells);
        let axis_below = self.plan.second.as_ref().and_then(|it| self.axis_in(&pick(&it.cells)));
        let below = self.plan.second.as_ref().filter(|_| axis_below.is_some());
        let row = below.unwrap_or(header);
        let Some(mut axis) = axis_below.or_else(|| self.axis_in(&cells)) else {
            if self.in_rows && self.options.axis == Some(true) {
                let cell = cells.iter().find(|it| names::position(it, self.mark).is_none());
                let cell = quoted(cell.unwrap_or(&cells[0]));
                let fault =
                    format!("{cell} is not a position like the others, as --axis yes needs");
                return Err(self.text.fault(row.start, fault));
            }
            return Ok((labels(cells, "column"), None));
        };

        let corner = if self.columns[0] > 0 { row.cells[0].trim() } else { "" };
        let is_named = names::axis_name(corner) == Some(AxisName::Sure);
        let is_counted = axis.unit.is_none() && corner.is_empty() && order::counts(&axis.positions);
        let is_ordered =
            corner != names::LABEL && !is_counted && order::is_ordered(&axis.positions);
        let is_axis = match self.options.axis {
            Some(is_axis) if self.in_rows || !is_axis => is_axis,
            _ => is_named || is_ordered,
        };
        let line = self.text.line(row.start);
        if is_axis && self.in_rows {
            self.notes.push(format!("line {line} is the axis"));
            axis.unit = axis.unit.or(names::name_and_unit(corner).1.map(str::to_owned));
            return Ok((below.and_then(|_| labels(cells, "column")), Some(axis)));
        }
        if is_axis && has_row_names && (is_named || axis.unit.is_some()) {
            let doubt = format!(
                "the header is an axis ({}), so a column is no sample; give --samples rows \
                 (--atoms-in rows for a dictionary), or --axis no if these are the samples' names",
                sketch(&axis.positions)
            );
            return Err(self.text.doubt(row.start, &doubt));
        }
        if is_axis && has_row_names {
            self.notes.push(format!(
                "line {line} names the samples; --samples rows would make it the axis"
            ));
        }
        Ok((if is_counted { None } else { labels(cells, "column") }, None))
    }

    /// The cells as an axis, if they are all numbers in one unit.
    fn axis_in(&self, cells: &[String]) -> Option<Axis> {
        let unit = names::position(cells.first()?, self.mark)?.1;
        let position = |cell: &String| {
            names::position(cell, self.mark).filter(|it| it.1 == unit).map(|it| it.0)
        };
        let positions = cells.iter().map(position).collect::<Option<_>>()?;
        Some(Axis { positions, unit: unit.map(str::to_owned), widths: None })
    }

    fn is_named_axis(&self, index: usize) -> bool {
        names::axis_name(self.heading(index)).is_some()
    }

    fn heading(&self, index: usize) -> &'a str {
        self.plan.heading(self.columns[index])
    }

    fn column(&self, index: usize) -> Vec<f64> {
        self.values[index..].iter().step_by(self.columns.len()).copied().collect()
    }

    fn take_column(&mut self, index: usize) -> Vec<f64> {
        let (taken, width) = (self.column(index), self.columns.len());
        for row in 0..self.rows {
            let from = row * width + index + 1;
            let end = (from + width - 1).min(self.values.len());
            self.values.copy_within(from..end, from - row - 1);
        }
        self.values.truncate(self.rows * (width - 1));
        self.columns.remove(index);
        taken
    }
}

/// The labels in some cells, unless they are what the writer puts where there are none.
fn labels(cells: Vec<String>, side: &str) -> Option<Vec<String>> {
    if cells.iter().enumerate().all(|(index, cell)| *cell == names::placeholder(side, index)) {
        return None;
    }
    let label = |cell: String| match names::label(&cell) {
        label if label.len() == cell.len() => cell,
        label => label.to_owned(),
    };
    Some(cells.into_iter().map(label).collect())
}

/// Whether the last number is missing or the sum of the others, as rounded for display.
fn ends_in_its_sum(line: &[f64]) -> bool {
    let Some((last, others)) = line.split_last() else { return false };
    let others = || others.iter().filter(|it| !it.is_nan());
    last.is_nan()
        || (others().sum::<f64>() - last).abs() <= 0.01 * others().map(|it| it.abs()).sum::<f64>()
}

fn sketch(line: &[f64]) -> String {
    match line {
        [first, second, _, .., last] => format!("{first}, {second}, ..., {last}"),
        _ => line.iter().map(f64::to_string).collect::<Vec<_>>().join(", "),
    }
}
