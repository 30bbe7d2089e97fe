//! Tables of text: CSV, TSV and columns between spaces.

use std::io::Write;
use std::path::Path;

use crate::{Contents, Dataset, Error, TableOptions};

/// Reads a table, gzipped if its name ends in `.gz`. With `samples_in_rows` the result has
/// `Layout::Rows`, so that it can have an axis from the header.
pub(crate) fn read(
    _path: &Path,
    _options: &TableOptions,
    _samples_in_rows: bool,
) -> Result<Contents, Error> {
    Err(Error::Unsupported("this format is not read yet".to_owned()))
}

/// Writes dense data in its layout, with its labels and axis. A cube has one pixel per row.
pub(crate) fn write(_writer: &mut dyn Write, _data: &Dataset) -> Result<(), Error> {
    Err(Error::Unsupported("this format is not written yet".to_owned()))
}
