//! Writes uncompressed variables in the machine's byte order.

use std::io::Write;

use super::{COMPLEX, HEADER_BYTES, IMAGE_SIDES, LOGICAL, NUMERIC, VERSION, class, label, tag};
use crate::sparse::Pattern;
use crate::{Complex, Dataset, Error, Format, Labels, Layout, Order, Values, raw};

/// MATLAB's `namelengthmax`.
const LONGEST_NAME: usize = 63;

/// Writes `data` as `name`, then its image and labels as variables of their own.
pub(crate) fn write(
    writer: &mut dyn Write,
    name: &str,
    data: &Dataset,
    imaginary: Option<&Dataset>,
) -> Result<(), Error> {
    let is_name = name.len() <= LONGEST_NAME
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if !is_name {
        return Err(Error::Unsupported(format!("{name:?} cannot name a MATLAB variable")));
    }
    header(writer)?;
    array(writer, name, data, imaginary)?;

    let doubles = |values: Vec<f64>| Dataset::new(values.clone(), &[values.len()], Order::F);
    // A cube shows its own geometry, and `nRow` and `nCol` cannot describe pixels row by row.
    let image = data.image().filter(|it| it.order == Order::F && data.layout() != Layout::Cube);
    if let Some(image) = image {
        for (name, side) in IMAGE_SIDES.into_iter().zip([image.height, image.width]) {
            array(writer, name, &doubles(vec![side as f64])?, None)?;
        }
    }
    let labels = data.labels();
    if let Some(axis) = &labels.axis {
        array(writer, label::AXIS, &doubles(axis.positions.clone())?, None)?;
        if let Some(widths) = &axis.widths {
            array(writer, label::WIDTHS, &doubles(widths.clone())?, None)?;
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
        array(writer, label::SAMPLE_DIMENSION, &doubles(vec![dimension])?, None)?;
    }
    Ok(())
}

/// A file with one row of cells.
pub(super) fn cell_of_arrays(
    writer: &mut dyn Write,
    name: &str,
    arrays: &[Complex],
) -> Result<(), Error> {
    let mut cells = Vec::new();
    arrays.iter().try_for_each(|it| array(&mut cells, "", &it.real, it.imaginary.as_ref()))?;
    header(writer)?;
    begin_variable(writer, name, [class::CELL, 0], &[1, arrays.len()], cells.len())?;
    Ok(writer.write_all(&cells)?)
}

fn header(writer: &mut dyn Write) -> Result<(), Error> {
    write!(writer, "{:116}", "MATLAB 5.0 MAT-file, written by conefit")?;
    writer.write_all(&[0; HEADER_BYTES - 116 - 4])?;
    Ok(writer.write_all(bytemuck::cast_slice(&[VERSION, u16::from_be_bytes(*b"MI")]))?)
}

fn array(
    writer: &mut dyn Write,
    name: &str,
    data: &Dataset,
    imaginary: Option<&Dataset>,
) -> Result<(), Error> {
    let (dtype, mut shape) = (data.dtype(), data.array_shape());
    if let Some(other) = imaginary.filter(|it| {
        (it.dtype(), it.array_shape(), it.values().len())
            != (dtype, data.array_shape(), data.values().len())
    }) {
        return Err(Error::Shape { found: other.array_shape(), expected: shape });
    } else if let Some((pattern, values)) = data.sparse_array()? {
        let imaginary = imaginary.map(Dataset::sparse_array).transpose()?.flatten();
        return sparse(
            writer,
            name,
            &shape,
            &pattern,
            (values, imaginary.map(|it| it.1.to_real())),
        );
    }
    let numeric = NUMERIC.iter().find(|it| it.dtype == dtype).expect("every type has a class");
    if shape.len() == 1 {
        shape.push(1);
    }
    let (bytes, parts) =
        (data.values().len() * dtype.size(), Vec::from_iter([data].into_iter().chain(imaginary)));
    let flags = [numeric.class | imaginary.map_or(0, |_| COMPLEX), 0];
    begin_variable(writer, name, flags, &shape, parts.len() * element_size(bytes))?;
    parts.into_iter().try_for_each(|part| {
        begin_element(writer, numeric.tag, bytes)?;
        raw::write(writer, part, Order::F)?;
        pad(writer, bytes)
    })
}

/// Sparse variables are logical or double, and bytes that are all 0 or 1 count as logical.
fn sparse(
    writer: &mut dyn Write,
    name: &str,
    shape: &[usize],
    pattern: &Pattern,
    (values, imaginary): (Values, Option<Vec<f64>>),
) -> Result<(), Error> {
    let doubles;
    let (flag, kind, bytes) = match (&values, &imaginary) {
        (Values::U8(bytes), None) if bytes.iter().all(|&byte| byte <= 1) => {
            (LOGICAL, tag::UINT8, &bytes[..])
        }
        _ => {
            doubles = values.to_real::<f64>();
            (imaginary.as_ref().map_or(0, |_| COMPLEX), tag::DOUBLE, bytemuck::cast_slice(&doubles))
        }
    };
    let mut elements = vec![
        (tag::INT32, bytemuck::cast_slice(pattern.rows())),
        (tag::INT32, bytemuck::cast_slice(pattern.starts())),
        (kind, bytes),
    ];
    elements.extend(imaginary.as_deref().map(|values| (kind, bytemuck::cast_slice(values))));
    // The second word is the room for entries, which MATLAB never has at zero.
    let flags = [class::SPARSE | flag, values.len().max(1) as u32];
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
