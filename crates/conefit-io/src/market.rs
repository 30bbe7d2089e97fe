//! Matrix Market files, gzipped if the name ends in `.gz`.

use std::path::Path;

use crate::{Contents, Error};

pub(crate) fn read(_path: &Path) -> Result<Contents, Error> {
    Err(Error::Unsupported("this format is not read yet".to_owned()))
}
