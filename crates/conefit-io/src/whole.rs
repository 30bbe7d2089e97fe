//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use crate::{Error, FileError};

/// Lets `fill` write a temporary file beside `path`, and renames it to `path` once it is complete.
///
/// # Errors
/// That of `fill` or of the file system. Whatever was at `path` is then still there.
pub fn write_whole(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<(), Error>,
) -> Result<(), FileError> {
    let attempt = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        // `make_in` keeps the user's usual permissions; `tempfile_in` would make the file private.
        let mut file = tempfile::Builder::new()
            .prefix(".conefit-")
            .make_in(folder, |path| File::create_new(path))?;
        let mut writer = BufWriter::new(file.as_file_mut());
        fill(&mut writer)?;
        writer.into_inner().map_err(|failure| failure.into_error())?;
        file.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    };
    attempt().map_err(|cause| FileError { path: path.to_owned(), cause })
}
