//! The list of formats, and the calls that go to the right one.

use std::fmt;
use std::path::Path;

use nnls_core::Columns;

use crate::mapped::Access;
use crate::{
    Complex, Contents, Dataset, Error, FileError, ReadOptions, Source, envi, market, mat, npy, npz,
    pictures, table, tenx, tiff, write_whole,
};

/// A file format. It displays as its [`name`](Format::name).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// NumPy's `.npy`.
    #[default]
    Npy,
    /// A table of text. It is written with commas.
    Csv,
    /// MATLAB's `.mat`.
    Mat,
    /// An ENVI image or spectral library: a header and a binary file.
    Envi,
    /// TIFF and GeoTIFF.
    Tiff,
    /// NumPy's `.npz`, and SciPy's sparse form of it. Only read.
    Npz,
    /// Matrix Market. Only read.
    Market,
    /// A 10x Genomics folder: a Matrix Market file with its labels. Only read.
    Tenx,
    /// A folder of images of one size, each a sample, or one image that is no TIFF. Only read.
    Pictures,
}

/// Reads one array as [`read_with`] does, with the default options.
///
/// # Errors
/// As [`read_with`].
pub fn read(source: &Source) -> Result<Contents, FileError> {
    read_with(source, &ReadOptions::default())
}

/// Reads one array, in the format that the file's extension names.
///
/// # Errors
/// If the file is missing, truncated, damaged, ambiguous or of another format, or if the variable
/// is absent, ambiguous or not a numeric array of 1 to 3 dimensions.
pub fn read_with(source: &Source, options: &ReadOptions) -> Result<Contents, FileError> {
    load(source, options, Access::Read)
}

/// As [`read_with`], but a real `.npy` array or an uncompressed ENVI file of 32 MB or more is only
/// mapped. A [`View`](crate::View) of it reads tile by tile, so it may be larger than memory; to use
/// the values of the [`Dataset`] itself loads them all.
///
/// The file must not change while the data is in use.
///
/// # Errors
/// As [`read_with`].
pub fn open(source: &Source, options: &ReadOptions) -> Result<Contents, FileError> {
    load(source, options, Access::Map)
}

fn load(source: &Source, options: &ReadOptions, access: Access) -> Result<Contents, FileError> {
    let (path, name) = (source.path.as_path(), source.variable.as_deref());
    let attempt = || {
        let contents = match (Format::of(path)?, name) {
            (Format::Npy, _) => npy::read(path, name, access),
            (Format::Npz, _) => npz::read(path, name),
            (Format::Mat, _) => mat::read(path, name, options.samples_in_rows),
            (_, Some(name)) => Err(Error::Unsupported(format!(
                "the file holds one unnamed array, so leave out \":{name}\""
            ))),
            (Format::Csv, None) => table::read(path, &options.table, options.samples_in_rows),
            (Format::Envi, None) => envi::read(path, access),
            (Format::Tiff, None) => tiff::read(path),
            (Format::Market, None) => market::read(path),
            (Format::Tenx, None) => tenx::read(path),
            (Format::Pictures, None) => pictures::read(path),
        }?;
        let contents = contents.with_axis_from_names()?;
        if options.samples_in_rows { contents.with_samples_in_rows() } else { Ok(contents) }
    };
    attempt().map_err(|cause| FileError { path: path.to_owned(), cause })
}

/// Writes `data` in its layout, as the variable `name` if the format has names. The file appears
/// whole or not at all, and replaces any other at `path`. ENVI's header goes beside it.
///
/// # Errors
/// If the format cannot hold the data or the name, or the file cannot be written.
pub fn write(path: &Path, format: Format, name: &str, data: &Dataset) -> Result<(), FileError> {
    let refuse = |cause| Err(FileError { path: path.to_owned(), cause });
    match format {
        _ if data.sparse().is_some() && !format.holds(data) => {
            refuse(Error::SparseInDenseFormat(format))
        }
        Format::Npy => write_whole(path, |writer| npy::write(writer, data, None)),
        Format::Csv => write_whole(path, |writer| table::write(writer, data)),
        Format::Mat => write_whole(path, |writer| mat::write(writer, name, data, None)),
        Format::Envi if format.holds(data) => envi::write(path, data),
        Format::Tiff if format.holds(data) => tiff::write(path, data),
        _ => refuse(Error::Unsupported(format!("{data} cannot be written as {format}"))),
    }
}

/// As [`write()`]. Only `.npy` and `.mat` hold an imaginary part.
///
/// # Errors
/// As [`write()`], and if the format or the parts do not suit a complex array.
pub fn write_complex(
    path: &Path,
    format: Format,
    name: &str,
    data: &Complex,
) -> Result<(), FileError> {
    let Complex { real, imaginary: Some(imaginary) } = data else {
        return write(path, format, name, &data.real);
    };
    write_whole(path, |writer| match format {
        Format::Npy if real.sparse().is_none() => npy::write(writer, real, Some(imaginary)),
        Format::Mat => mat::write(writer, name, real, Some(imaginary)),
        _ => {
            Err(Error::Unsupported(format!("a complex {real} array cannot be written as {format}")))
        }
    })
}

impl Format {
    /// Every format that is written.
    pub const WRITTEN: &[Self] = &[Self::Npy, Self::Csv, Self::Mat, Self::Envi, Self::Tiff];

    /// The word for it in flags and summaries.
    pub fn name(self) -> &'static str {
        match self {
            Self::Npy => "npy",
            Self::Csv => "csv",
            Self::Mat => "mat",
            Self::Envi => "envi",
            Self::Tiff => "tif",
            Self::Npz => "npz",
            Self::Market => "mtx",
            Self::Tenx => "10x",
            Self::Pictures => "images",
        }
    }

    /// The format with this extension, in either case.
    pub fn from_extension(extension: &str) -> Option<Self> {
        Some(match extension.to_ascii_lowercase().as_str() {
            "npy" => Self::Npy,
            "csv" | "tsv" | "tab" | "txt" | "asc" | "prn" | "dat" => Self::Csv,
            "mat" => Self::Mat,
            "hdr" | "sli" | "img" | "bsq" | "bil" | "bip" => Self::Envi,
            "tif" | "tiff" => Self::Tiff,
            "npz" => Self::Npz,
            "mtx" => Self::Market,
            _ => return None,
        })
    }

    /// The extensions of the files that [`write()`] makes of `data`. Its path takes the first.
    pub fn extensions(self, data: &Dataset) -> Vec<&'static str> {
        match self {
            Self::Envi if data.image().is_some() => vec!["img", "hdr"],
            Self::Envi => vec!["sli", "hdr"],
            _ => vec![self.name()],
        }
    }

    /// Whether `data` can be written in this format. No writer makes a sparse matrix dense.
    pub fn holds(self, data: &Dataset) -> bool {
        let (features, samples) = data.shape();
        match self {
            Self::Mat => true,
            _ if data.sparse().is_some() => false,
            Self::Npy | Self::Csv => true,
            Self::Envi => features > 0 && samples > 0,
            Self::Tiff => data.image().is_some() && (1..=usize::from(u16::MAX)).contains(&features),
            Self::Npz | Self::Market | Self::Tenx | Self::Pictures => false,
        }
    }

    /// The format for the results of data in this one: itself if it is written, and otherwise one
    /// that keeps what it has.
    pub fn for_results(self) -> Self {
        match self {
            Self::Npz | Self::Market => Self::Npy,
            Self::Tenx | Self::Pictures => Self::Csv,
            _ => self,
        }
    }

    /// This format if it [`holds`](Self::holds) `data`, and otherwise one that does, with labels.
    pub fn or_fitting(self, data: &Dataset) -> Self {
        [self, Self::Csv].into_iter().find(|format| format.holds(data)).unwrap_or(Self::Mat)
    }

    /// Whether the programs that open its files show a name for each column or band.
    pub fn shows_names(self) -> bool {
        matches!(self, Self::Csv | Self::Envi | Self::Tiff)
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

    /// The format of a file or a folder that exists.
    fn of(path: &Path) -> Result<Self, Error> {
        if path.metadata().map_err(Error::Io)?.is_dir() {
            return Ok(if tenx::is_folder(path) { Self::Tenx } else { Self::Pictures });
        }
        let has = |wanted| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(wanted));
        let named = |path: &Path| Self::from_extension(path.extension()?.to_str()?);
        if has("gz") {
            let inner = named(&path.with_extension(""));
            return inner
                .filter(|it| matches!(it, Self::Csv | Self::Market))
                .ok_or(Error::UnknownFormat);
        }
        // The binary file of an ENVI image may have any extension, and often has `.dat`.
        match named(path) {
            Some(format) if !has("dat") => Ok(format),
            _ if envi::header_beside(path).is_some() => Ok(Self::Envi),
            None if pictures::is_picture(path) => Ok(Self::Pictures),
            format => format.ok_or(Error::UnknownFormat),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
