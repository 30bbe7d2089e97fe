//! A 10x Genomics folder: a Matrix Market file with its genes and barcodes.

use std::path::Path;

use crate::{Contents, Error};

/// Whether this folder holds a 10x matrix.
pub(crate) fn is_folder(_path: &Path) -> bool {
    false
}

pub(crate) fn read(_path: &Path) -> Result<Contents, Error> {
    Err(Error::Unsupported("this format is not read yet".to_owned()))
}
