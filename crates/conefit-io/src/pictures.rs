//! A folder of images of one size, each a sample.

use std::path::Path;

use crate::{Contents, Error};

pub(crate) fn read(_path: &Path) -> Result<Contents, Error> {
    Err(Error::Unsupported("this format is not read yet".to_owned()))
}
