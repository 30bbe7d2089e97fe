//! Writes uncompressed variables in the machine's byte order.

use std::io::Write;

use super::{HEADER_BYTES, IMAGE_SIDES, LOGICAL, NUMERIC, VERSION, class, label, tag};
use crate::sparse::Pattern;
use crate::{Dataset, Error, Format, Labels, Layout, Order, Values, raw};

/// MATLAB's `namelengthmax`.
const LONGEST_NAME: usize = 63;

/// Writes `data` as `name`, then its image and labels as variables of their own.
pub(crate) fn write(writer: &mut dyn Write, name: &str, data: &Dataset) -> Result<(), Error> {
    let is_name = name.len() <= LONGEST_NAME
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if !is_name {
        return Err(Error::Unsupported(format!("{name:?} cannot name a MATLAB variable")));
    }
    write!(writer, "{:116}", "MATLAB 5.0 MAT-file, written by conefit")?;
    writer.write_all(&[0; HEADER_BYTES - 116 - 4])?;
    writer.write_all(bytemuck::cast_slice(&[VERSION, u16::from_be_bytes(*b"MI")]))?;
    match data.sparse_array()? {
        Some((pattern, values)) => sparse(writer, name, &data.array_shape(), &pattern, values),
        None => numbers(writer, name, data),
    }?;

    let doubles = |values: Vec<f64>| Dataset::new(values.clone(), &[values.len()], Order::F);
    // A cube shows its own geometry, and `nRow` and `nCol` cannot describe pixels row by row.
    let image = data.image().filter(|it| it.order == Order::F && data.layout() != Layout::Cube);
    if let Some(image) = image {
        for (name, side) in IMAGE_SIDES.into_iter().zip([image.height, image.width]) {
            numbers(writer, name, &doubles(vec![side as f64])?)?;
        }
    }
    let labels = data.labels();
    if let Some(axis) = &labels.axis {
        numbers(writer, label::AXIS, &doubles(axis.positions.clone())?)?;
        if let Some(widths) = &axis.widths {
            numbers(writer, label::WIDTHS, &doubles(widths.clone())?)?;
        }
        if let Some(unit) = &axis.unit {
            text(writer, label::UNIT, unit)?;
        }
    }
    for (name, texts) in [(label::FEATURES, &labels.features), (label::SAMPLES, &labels.samples)] {
        if let Some(texts) = texts {
            cell_of_texts(writer, name, texts)?;
        }
    }
    // Only in a square matrix do the lengths of the labels not show which side they are for.
    let is_square = matches!(data.array_shape()[..], [rows, columns] if rows == columns);
    if is_square && *labels != Labels::default() {
        let dimension = if data.layout() == Layout::Rows { 1.0 } else { 2.0 };
        numbers(writer, label::SAMPLE_DIMENSION, &doubles(vec![dimension])?)?;
    }
    Ok(())
}

fn numbers(writer: &mut dyn Write, name: &str, data: &Dataset) -> Result<(), Error> {
    let dtype = data.dtype();
    let numeric = NUMERIC.iter().find(|it| it.dtype == dtype).expect("every type has a class");
    let mut shape = data.array_shape();
    if shape.len() == 1 {
        shape.push(1);
    }
    let bytes = data.values().len() * dtype.size();
    begin_variable(writer, name, [numeric.class, 0], &shape, element_size(bytes))?;
    begin_element(writer, numeric.tag, bytes)?;
    raw::write(writer, data, Order::F)?;
    pad(writer, bytes)
}

/// Sparse variables are logical or double, and bytes that are all 0 or 1 count as logical.
fn sparse(
    writer: &mut dyn Write,
    name: &str,
    shape: &[usize],
    pattern: &Pattern,
    values: Values,
) -> Result<(), Error> {
    let doubles;
    let (logical, kind, bytes) = match &values {
        Values::U8(bytes) if bytes.iter().all(|&byte| byte <= 1) => {
            (LOGICAL, tag::UINT8, &bytes[..])
        }
        _ => {
            doubles = values.to_real::<f64>();
            (0, tag::DOUBLE, bytemuck::cast_slice(&doubles))
        }
    };
    let elements = [
        (tag::INT32, bytemuck::cast_slice(pattern.rows())),
        (tag::INT32, bytemuck::cast_slice(pattern.starts())),
        (kind, bytes),
    ];
    // The second word is the room for entries, which MATLAB never has at zero.
    let flags = [class::SPARSE | logical, values.len().max(1) as u32];
    let size = elements.iter().map(|(_, bytes)| element_size(bytes.len())).sum();
    begin_variable(writer, name, flags, shape, size)?;
    elements.into_iter().try_for_each(|(kind, bytes)| element(writer, kind, bytes))
}

fn cell_of_texts(writer: &mut dyn Write, name: &str, texts: &[String]) -> Result<(), Error> {
    let mut cells = Vec::new();
    texts.iter().try_for_each(|member| text(&mut cells, "", member))?;
    begin_variable(writer, name, [class::CELL, 0], &[texts.len(), 1], cells.len())?;
    Ok(writer.write_all(&cells)?)
}

/// SciPy takes a `char` to be a whole character, so it cannot read surrogate pairs.
fn text(writer: &mut dyn Write, name: &str, text: &str) -> Result<(), Error> {
    let (units, codes): (Vec<u16>, Vec<char>) =
        (text.encode_utf16().collect(), text.chars().collect());
    let (kind, bytes) = if units.len() == codes.len() {
        (tag::UTF16, bytemuck::cast_slice(&units))
    } else {
        (tag::UTF32, bytemuck::cast_slice(&codes))
    };
    begin_variable(writer, name, [class::CHAR, 0], &[1, codes.len()], element_size(bytes.len()))?;
    element(writer, kind, bytes)
}

/// Writes all of a variable but its last `rest` bytes.
fn begin_variable(
    writer: &mut dyn Write,
    name: &str,
    flags: [u32; 2],
    shape: &[usize],
    rest: usize,
) -> Result<(), Error> {
    Format::Mat.check_size(shape.iter().copied().fold(rest, usize::max))?;
    let sides: Vec<i32> = shape.iter().map(|&side| side as i32).collect();
    let mut description = Vec::new();
    element(&mut description, tag::UINT32, bytemuck::cast_slice(&flags))?;
    element(&mut description, tag::INT32, bytemuck::cast_slice(&sides))?;
    element(&mut description, tag::INT8, name.as_bytes())?;
    begin_element(writer, tag::MATRIX, description.len() + rest)?;
    Ok(writer.write_all(&description)?)
}

fn element(writer: &mut dyn Write, kind: u32, bytes: &[u8]) -> Result<(), Error> {
    begin_element(writer, kind, bytes.len())?;
    writer.write_all(bytes)?;
    pad(writer, bytes.len())
}

fn begin_element(writer: &mut dyn Write, kind: u32, length: usize) -> Result<(), Error> {
    Ok(writer.write_all(bytemuck::cast_slice(&[kind, length as u32]))?)
}

fn pad(writer: &mut dyn Write, length: usize) -> Result<(), Error> {
    Ok(writer.write_all(&[0; 8][..length.next_multiple_of(8) - length])?)
}

fn element_size(length: usize) -> usize {
    8 + length.next_multiple_of(8)
}
