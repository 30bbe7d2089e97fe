//! Sets the labels, the axis and any totals apart from the data.

use std::collections::HashSet;
use std::hash::Hash;

use super::body::{Body, TextColumn};
use super::cells::Mark;
use super::names::{self, AxisName};
use super::plan::Plan;
use super::rows::{Text, quoted};
use crate::{Axis, Dataset, Error, Labels, Order, TableOptions, order, units};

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
        let (label_column, mut row_cells) = table.row_cells(texts).unzip();
        let has_texts = row_cells.is_some();
        table.drop_totals(&mut row_cells);
        let mut down = table.axis_column(has_texts)?;
        table.check_first_row()?;
        table.check_first_column(has_texts || down.is_some())?;
        let corner = plan.heading(label_column.unwrap_or(0)).trim();
        let row_names = row_cells.and_then(|cells| table.row_names(corner, cells, &mut down));
        if label_column.is_none_or(|_| names::is_unnamed(corner) && row_names.is_none())
            && down.is_none()
        {
            table.check_identifiers()?;
        }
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
    fn row_cells(&mut self, mut texts: Vec<TextColumn>) -> Option<(usize, Vec<String>)> {
        while self.starts_with_an_index(&texts) {
            let place = self.plan.column(texts.remove(0).column);
            self.notes.push(format!("{place} numbers the rows, and is left out"));
        }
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
        found.map(|(first, _, cells)| (first, cells))
    }

    /// Whether the first of these columns is whole numbers, and the next ones are better labels.
    fn starts_with_an_index(&self, texts: &[TextColumn]) -> bool {
        let [index, next, ..] = texts else { return false };
        let is_whole = |cell: &String| cell.trim().parse::<u64>().is_ok();
        if !index.cells.iter().all(is_whole) || repeats(&index.cells) {
            return false;
        }
        let is_unnamed = names::is_unnamed(self.plan.heading(index.column));
        let before = || texts[1..].iter().take_while(|it| it.column < self.columns[0]);
        if before().next().is_none() {
            return is_unnamed && !repeats(&next.cells);
        }
        let joined = |row: usize| before().map(|it| &it.cells[row]).collect::<Vec<_>>();
        (is_unnamed && !self.in_rows) || !repeats(&(0..self.rows).map(joined).collect::<Vec<_>>())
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
            && (order::is_ordered(&self.column(0)) || self.is_shuffled_axis());
        let index = match self.options.axis {
            Some(false) => None,
            Some(true) if !self.in_rows => Some(0),
            _ => (0..self.columns.len()).find(|&it| is_sure(self, it)).or(is_likely.then_some(0)),
        };
        // A lone column of wavelengths is the data of its file.
        let Some(index) = index.filter(|_| self.columns.len() > 1) else { return Ok(None) };
        let column = self.columns[index];
        let below = self.plan.second.as_ref().map_or("", |units| &units.cells[column]);
        let unit = names::axis_unit(self.heading(index), below);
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
            } else if names::name_and_unit(self.heading(index)).1.is_some()
                && is_reciprocal(&self.column(index), &positions)
            {
                self.take_column(index);
                self.notes.push(format!("{other} is the axis in other units, and is left out"));
            }
        }
        Ok(Some(Axis { positions, unit: unit.map(str::to_owned), widths }))
    }

    /// Whether a first column whose heading may name an axis is one, though it is in no order.
    /// `Gold 20 nm`, or `depth (nm)` beside `width (nm)`, is a sample.
    fn is_shuffled_axis(&self) -> bool {
        self.columns.len() > 1
            && !self.is_named_axis(1)
            && !names::name_and_unit(self.heading(0)).0.contains(|it: char| it.is_ascii_digit())
            && order::are_distinct(&self.column(0))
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
        let first = self.column(0);
        if self.starts_a_series() || !order::looks_like_an_axis(&first, &self.column(1)) {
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

    /// Refuses to take for data a first column of distinct whole numbers beside fractions.
    fn check_identifiers(&self) -> Result<(), Error> {
        let is_given =
            self.options.label_columns.is_some() || (!self.in_rows && self.options.axis.is_some());
        let fewest = if self.plan.header.is_some() { 3 } else { 5 };
        if is_given || self.rows < fewest || self.columns.len() < 2 || self.starts_a_series() {
            return Ok(());
        }
        let (first, column) = (self.column(0), self.columns[0]);
        let has_fractions = || self.values.iter().any(|it| it.fract().abs() > 0.0);
        if !(order::are_whole(&first) && order::are_distinct(&first) && has_fractions()) {
            return Ok(());
        }
        let doubt = format!(
            "{} ({}) has distinct whole numbers beside fractions; give --label-columns {} if they \
             are labels, or --label-columns {column} if they are data",
            self.plan.column(column),
            sketch(&first),
            column + 1
        );
        Err(self.text.doubt(self.plan.body, &doubt))
    }

    /// `s1` beside `s2` is a sample like its neighbour.
    fn starts_a_series(&self) -> bool {
        let stem =
            |index| self.heading(index).trim().trim_end_matches(|it: char| it.is_ascii_digit());
        self.plan.header.is_some() && stem(0) == stem(1)
    }

    /// The names of the rows, unless the labels only count them or are the axis.
    fn row_names(
        &mut self,
        corner: &str,
        cells: Vec<String>,
        axis: &mut Option<Axis>,
    ) -> Option<Vec<String>> {
        let is_unnamed = names::is_unnamed(corner) && self.options.label_columns.is_none();
        let Some(found) = self.axis_in(&cells) else { return labels(cells, "row") };
        if found.unit.is_none() && is_unnamed && order::counts(&found.positions) {
            self.notes.push("those labels only count the rows".to_owned());
            return None;
        }
        let may_be_axis = !self.in_rows && axis.is_none() && self.options.axis != Some(false);
        let is_axis = match found.unit {
            Some(_) => {
                corner != names::LABEL
                    && (order::is_ordered(&found.positions)
                        || order::are_distinct(&found.positions))
            }
            None => is_unnamed && is_unnamed_axis(&found.positions),
        };
        if may_be_axis && is_axis {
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
                let cell = cells.iter().find(|it| self.axis_in(std::slice::from_ref(it)).is_none());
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
        let has_order = match axis.unit {
            Some(_) => order::is_ordered(&axis.positions),
            None => is_unnamed_axis(&axis.positions),
        };
        let is_ordered = corner != names::LABEL && !is_counted && has_order;
        let is_axis = match self.options.axis {
            Some(is_axis) if self.in_rows || !is_axis => is_axis,
            _ => is_named || is_ordered,
        };
        let line = self.text.line(row.start);
        if is_axis && self.in_rows {
            self.notes.push(format!("line {line} is the axis"));
            axis.unit = axis.unit.or(names::axis_unit(corner, "").map(str::to_owned));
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
        units::axis_in(cells.iter().map(String::as_str), |digits| self.mark.either(digits))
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

fn repeats<T: Eq + Hash>(cells: &[T]) -> bool {
    cells.iter().collect::<HashSet<_>>().len() < cells.len()
}

/// Whether numbers that have neither a heading nor a unit are an axis.
fn is_unnamed_axis(line: &[f64]) -> bool {
    order::is_ordered(line) && !order::looks_like_identifiers(line)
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

/// Whether `values` are a constant over `positions`, as energies are over wavelengths.
fn is_reciprocal(values: &[f64], positions: &[f64]) -> bool {
    let products = || values.iter().zip(positions).map(|(value, position)| value * position);
    let agree = |first: f64| products().all(|product| (product / first - 1.0).abs() < 5e-3);
    values.len() >= 5 && products().next().is_some_and(agree) && order::is_ordered(values)
}
