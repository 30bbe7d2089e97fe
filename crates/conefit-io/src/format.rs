//! The list of formats, and the calls that go to the right one.

use std::fmt;
use std::path::Path;

use crate::{Dataset, Error, FileError, Image, Source, Variable, mat, npy, write_whole};

/// A file format. It displays as its extension.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// NumPy's `.npy`.
    #[default]
    Npy,
    /// MATLAB's `.mat`, versions 5 to 7.
    Mat,
}

/// What [`read`] found in a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Contents {
    /// The array that was asked for.
    pub data: Dataset,
    /// The format of the file.
    pub format: Format,
    /// The name of that array, in a format that has names.
    pub variable: Option<String>,
    /// Every variable of the file, in such a format.
    pub variables: Vec<Variable>,
    /// The picture that the file describes, whichever of its arrays that fits.
    pub(crate) image: Option<Image>,
}

/// Reads one array, in the format that the file's extension names.
///
/// # Errors
/// If the file is missing, truncated, damaged or of another format, or if the variable is absent,
/// ambiguous or not a real array of 1 to 3 dimensions.
pub fn read(source: &Source) -> Result<Contents, FileError> {
    let (path, name) = (source.path.as_path(), source.variable.as_deref());
    let extension = path.extension().and_then(|extension| extension.to_str());
    let contents = match extension.and_then(Format::from_extension) {
        Some(Format::Npy) => npy::read(path, name),
        Some(Format::Mat) => mat::read(path, name),
        None => path.metadata().map_err(Error::Io).and(Err(Error::UnknownFormat)),
    };
    contents.map_err(|cause| FileError { path: path.to_owned(), cause })
}

/// Writes `data` in its layout, as the variable `name` if the format has names. The file appears
/// whole or not at all, and replaces any other at `path`.
///
/// # Errors
/// If the format cannot hold the data or the name, or the file cannot be written.
pub fn write(path: &Path, format: Format, name: &str, data: &Dataset) -> Result<(), FileError> {
    write_whole(path, |writer| match format {
        _ if data.sparse().is_some() && !format.holds_sparse() => {
            Err(Error::SparseInDenseFormat(format))
        }
        Format::Npy => npy::write(writer, data),
        Format::Mat => mat::write(writer, name, data),
    })
}

impl Format {
    /// Every format that is read and written.
    pub const ALL: &[Self] = &[Self::Npy, Self::Mat];

    /// The extension of its files, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Npy => "npy",
            Self::Mat => "mat",
        }
    }

    /// The format with this extension, in either case.
    pub fn from_extension(extension: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|format| format.extension().eq_ignore_ascii_case(extension))
    }

    /// Whether its files can hold a sparse matrix. No writer makes one dense.
    pub fn holds_sparse(self) -> bool {
        match self {
            Self::Npy => false,
            Self::Mat => true,
        }
    }

    /// Checks, before the values are computed, that one file can hold this many bytes of them.
    ///
    /// # Errors
    /// [`Error::TooLarge`] if it cannot.
    pub fn check_size(self, bytes: usize) -> Result<(), Error> {
        match self {
            Self::Mat if bytes > mat::MOST_BYTES => {
                Err(Error::TooLarge { format: self, bytes, limit: mat::MOST_BYTES })
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.extension())
    }
}

impl Contents {
    /// The contents of a file that holds one unnamed array.
    pub(crate) fn new(data: Dataset, format: Format) -> Self {
        Self { data, format, variable: None, variables: Vec::new(), image: None }
    }

    /// Reads the matrix as one sample per row. The file's own picture applies if it fits the rows.
    ///
    /// # Errors
    /// For a cube.
    pub fn with_samples_in_rows(self) -> Result<Self, Error> {
        let data = self.data.with_samples_in_rows()?.with_image_if_it_fits(self.image);
        Ok(Self { data, ..self })
    }
}
