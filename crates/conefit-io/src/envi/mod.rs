//! ENVI images and spectral libraries: a text header beside a binary file.

mod header;
mod projection;
mod read;
mod write;

use std::path::{Path, PathBuf};

use crate::{Dtype, Error};

pub(crate) use projection::{holds_grid, holds_system};
pub(crate) use read::read;
pub(crate) use write::write;

/// The codes of `data type`.
const TYPES: [(usize, Dtype); 9] = [
    (1, Dtype::U8),
    (2, Dtype::I16),
    (3, Dtype::I32),
    (4, Dtype::F32),
    (5, Dtype::F64),
    (12, Dtype::U16),
    (13, Dtype::U32),
    (14, Dtype::I64),
    (15, Dtype::U64),
];

const BINARY_EXTENSIONS: [&str; 10] =
    ["img", "dat", "sli", "raw", "bsq", "bil", "bip", "bin", "envi", "hyspex"];

/// The header that describes this binary file, if there is one.
pub(crate) fn header_beside(binary: &Path) -> Option<PathBuf> {
    let added = ["hdr", "HDR"].map(|it| binary.with_added_extension(it));
    let replaced = ["hdr", "HDR"].map(|it| binary.with_extension(it));
    added.into_iter().chain(replaced).find(|path| path.is_file())
}

/// The binary file that this header describes.
fn binary_beside(header: &Path) -> Result<PathBuf, Error> {
    let stem = header.with_extension("");
    if stem.is_file() {
        return Ok(stem);
    }
    let existing = |extension: &&str| {
        let spellings = [extension.to_lowercase(), extension.to_uppercase()];
        spellings.into_iter().map(|it| stem.with_added_extension(it)).find(|it| it.is_file())
    };
    match &BINARY_EXTENSIONS.iter().filter_map(existing).collect::<Vec<_>>()[..] {
        [binary] => Ok(binary.clone()),
        [] => Err(Error::Unsupported(format!(
            "the header's binary file is missing: there is no {}, with no extension or with .{}",
            name(&stem),
            BINARY_EXTENSIONS.join(", .")
        ))),
        [first, second, ..] => Err(Error::Ambiguous(format!(
            "the header may describe {} or {}; name that file instead",
            name(first),
            name(second)
        ))),
    }
}

fn is_header(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("hdr"))
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}
