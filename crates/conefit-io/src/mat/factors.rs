//! FAµST's layout of a product of matrices: one cell array with the factors from left to right.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use super::element::Elements;
use super::{HEADER_BYTES, class, level5, write};
use crate::parts::{Parts, indices};
use crate::{Complex, Contents, Error, FileError, Format, write_whole};

const NAME: &str = "faust_factors";

/// Reads the cell array `faust_factors` of a MAT-file of version 5 to 7. Each factor is dense, sparse, or
/// in FAµST's block-sparse form, which becomes sparse.
///
/// # Errors
/// If the file is damaged or of another version, or has no such cell array.
pub fn read_factors(path: &Path) -> Result<Vec<Complex>, FileError> {
    let attempt = || {
        let mut reader = BufReader::new(File::open(path)?);
        let (length, mut header) = (reader.get_ref().metadata()?.len(), Vec::new());
        reader.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut header)?;
        let absent = || {
            Error::Unsupported(format!(
                "this is no operator: a MAT-file up to version 7 with the cell array {NAME}"
            ))
        };
        let Ok((super::VERSION, endian)) = super::read::version(&header) else {
            return Err(absent());
        };
        let factors = level5::cells(reader, length, endian, NAME, |elements| {
            elements.member(|flags, shape, rest| match flags & 0xff {
                class::CELL => blocks(rest, length),
                _ => level5::numeric(flags, shape, rest, length),
            })
        })?;
        let parts = |factor: Contents| Complex { real: factor.data, imaginary: factor.imaginary };
        Ok(factors.ok_or_else(absent)?.into_iter().map(parts).collect())
    };
    attempt().map_err(|cause| FileError { path: path.to_owned(), cause })
}

/// Writes the factors as that cell array, whole or not at all.
///
/// # Errors
/// If the file cannot be written, or would be over 2 GiB.
pub fn write_factors(path: &Path, factors: &[Complex]) -> Result<(), FileError> {
    write_whole(path, |writer| write::cell_of_arrays(writer, NAME, factors))
}

/// The five cells `'bsr'`, the sides with the number of blocks, their columns, the first of each row of
/// blocks, and their values column by column.
fn blocks(cells: &mut Elements<'_>, file_bytes: u64) -> Result<Contents, Error> {
    let damaged =
        || Error::Damaged("a factor is a cell array, but no block-sparse matrix".to_owned());
    (cells.text_in_cell()? == "bsr").then_some(()).ok_or_else(damaged)?;
    let mut next =
        || cells.member(|flags, shape, rest| level5::numeric(flags, shape, rest, file_bytes));
    let mut numbers = || indices(next()?.data.values().clone());
    let (sides, block_columns, starts) = (numbers()?, numbers()?, numbers()?);
    let Contents { data, imaginary, .. } = next()?;
    let (&[rows, columns, count], values) = (&sides[..], data.values().len()) else {
        return Err(damaged());
    };
    let height = rows as usize / starts.len().saturating_sub(1).max(1);
    let width = values / (count as usize * height).max(1);
    let is_whole =
        starts.is_sorted() && starts.first() == Some(&0) && starts.last() == Some(&count);
    if !is_whole
        || block_columns.len() != count as usize
        || count as usize * height * width != values
    {
        return Err(damaged());
    }
    crate::parts::check_triplets(columns as usize, values, imaginary.is_some(), file_bytes)?;
    let (mut in_rows, mut in_columns) = (Vec::new(), Vec::new());
    for (block_row, ends) in starts.windows(2).enumerate() {
        for (&block_column, at) in block_columns[ends[0] as usize..ends[1] as usize]
            .iter()
            .flat_map(|it| (0..height * width).map(move |at| (it, at)))
        {
            in_rows.push((block_row * height + at % height) as u32);
            in_columns.push(
                u32::try_from(block_column as usize * width + at / height)
                    .map_err(|_| damaged())?,
            );
        }
    }
    let parts =
        Parts { real: data.values().clone(), imaginary: imaginary.map(|it| it.values().clone()) };
    parts.triplets(Format::Mat, (rows as usize, columns as usize), &in_rows, &in_columns)
}
