//! Writes CSV with one header row and one column of labels.

use std::io::{self, Write};

use nnls_core::{Columns, Element};

use super::names;
use crate::values::with_vector;
use crate::{Dataset, Error, Layout};

/// Writes dense data in its layout, with its labels and axis. A cube has one pixel per row.
pub(crate) fn write(writer: &mut dyn Write, data: &Dataset) -> Result<(), Error> {
    let (labels, (features, samples)) = (data.labels(), data.shape());
    let in_rows = matches!(data.layout(), Layout::Rows | Layout::Cube);
    let (row_names, column_names, rows, columns) = match in_rows {
        true => (&labels.samples, &labels.features, samples, features),
        false => (&labels.features, &labels.samples, features, samples),
    };
    let axis = labels.axis.as_ref();
    let (across, down) = if in_rows { (axis, None) } else { (None, axis) };
    let has_labels = row_names.is_some() || down.is_none();

    let mut line = Line::default();
    if column_names.is_some() || across.is_none() {
        if has_labels {
            line.text(names::LABEL);
        }
        down.inspect(|axis| line.text(&names::axis_heading(axis.unit.as_deref())));
        (0..columns).for_each(|column| line.label(column_names.as_deref(), "column", column));
        line.end(writer)?;
    }
    if let Some(axis) = across {
        line.text(&names::axis_heading(axis.unit.as_deref()));
        axis.positions.iter().try_for_each(|&position| line.number(position))?;
        line.end(writer)?;
    }
    for row in 0..rows {
        match data.image().filter(|_| data.layout() == Layout::Cube && row_names.is_none()) {
            Some(image) => {
                let (y, x) = image.pixel(row);
                line.text(&format!("y{y}_x{x}"));
            }
            None if has_labels => line.label(row_names.as_deref(), "row", row),
            None => {}
        }
        down.map_or(Ok(()), |axis| line.number(axis.positions[row]))?;
        with_vector!(data.values(), vector => {
            let matrix = data.view(vector);
            let matrix = if in_rows { matrix.transpose() } else { matrix };
            matrix.row(row).iter().try_for_each(|value| line.number(value.to_f64()))?;
        });
        line.end(writer)?;
    }
    Ok(())
}

/// One row, with a comma after each cell until it ends.
#[derive(Default)]
struct Line(Vec<u8>);

impl Line {
    fn label(&mut self, names: Option<&[String]>, side: &str, index: usize) {
        match names.map(|names| &names[index]) {
            Some(name) => self.text(&names::table_label(name)),
            None => self.text(&names::placeholder(side, index)),
        }
    }

    /// Text is always quoted, so that a program that cuts at semicolons or tabs leaves it whole.
    fn text(&mut self, text: &str) {
        self.0.extend(format!("\"{}\",", text.replace('"', "\"\"")).bytes());
    }

    /// The fewest digits that give the same `f64` back.
    fn number(&mut self, value: f64) -> io::Result<()> {
        match value == 0.0 || (1e-4..1e16).contains(&value.abs()) {
            true => write!(self.0, "{value},"),
            false => write!(self.0, "{value:e},"),
        }
    }

    fn end(&mut self, writer: &mut dyn Write) -> io::Result<()> {
        self.0.pop();
        self.0.push(b'\n');
        writer.write_all(&self.0)?;
        self.0.clear();
        Ok(())
    }
}
