//! NumPy's `.npz`, and SciPy's sparse matrices in it.

use std::path::Path;

use crate::{Contents, Error};

pub(crate) fn read(_path: &Path, _name: Option<&str>) -> Result<Contents, Error> {
    Err(Error::Unsupported("this format is not read yet".to_owned()))
}
