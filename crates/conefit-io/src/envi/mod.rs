//! ENVI images and spectral libraries.

use std::path::{Path, PathBuf};

use crate::{Contents, Dataset, Error, FileError};

/// The header that describes this binary file, if there is one.
pub(crate) fn header_beside(_binary: &Path) -> Option<PathBuf> {
    None
}

/// Reads from the header or the binary file. A library has one spectrum per row (`Layout::Rows`).
pub(crate) fn read(_path: &Path) -> Result<Contents, Error> {
    Err(Error::Unsupported("this format is not read yet".to_owned()))
}

/// Writes the binary file at `path` and its header at `path.with_extension("hdr")`: an image if
/// `data.image()` is known, whatever its layout and order, and otherwise a spectral library. NaN is
/// no-data, and a feature that is NaN in every sample is a bad band.
pub(crate) fn write(path: &Path, _data: &Dataset) -> Result<(), FileError> {
    Err(FileError {
        path: path.to_owned(),
        cause: Error::Unsupported("this format is not written yet".to_owned()),
    })
}
