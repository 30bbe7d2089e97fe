//! TIFF and GeoTIFF.

use std::path::Path;

use crate::{Contents, Dataset, Error, FileError};

pub(crate) fn read(_path: &Path) -> Result<Contents, Error> {
    Err(Error::Unsupported("this format is not read yet".to_owned()))
}

/// Writes dense data that has an image, whatever its layout and order, with a band per feature.
/// NaN is no-data.
pub(crate) fn write(path: &Path, _data: &Dataset) -> Result<(), FileError> {
    Err(FileError {
        path: path.to_owned(),
        cause: Error::Unsupported("this format is not written yet".to_owned()),
    })
}
