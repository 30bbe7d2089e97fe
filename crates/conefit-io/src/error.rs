//! What can be wrong with a file or a data set.

use std::io;
use std::path::PathBuf;

use crate::geometry::dimensions;
use crate::{Format, Image, Variable};

/// An [`Error`], and the file that it is about.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    /// The file being read or written.
    pub path: PathBuf,
    /// What went wrong.
    pub cause: Error,
}

/// Why a data set cannot be read, arranged or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant and fields")]
pub enum Error {
    #[error(transparent)]
    Io(io::Error),

    #[error(
        "the file type is not known; the name must end in .npy, .npz, .mat, .mtx, .csv, .tsv, .txt, \
         .tif or .hdr, or the file must have an ENVI header beside it"
    )]
    UnknownFormat,

    #[error("the file is truncated: it ends before the data that it announces")]
    Truncated,

    #[error("the file is truncated or damaged: it announces {announced} bytes, but has {found}")]
    TooShort { announced: u64, found: u64 },

    #[error("the file is damaged: {0}")]
    Damaged(String),

    /// A valid file or variable of a kind that is not read.
    #[error("{0}")]
    Unsupported(String),

    /// A table that can be read in several ways. The text names the flag that settles it.
    #[error("{0}")]
    Ambiguous(String),

    /// A fault in a file of text. Lines count from 1.
    #[error("line {line}: {fault}")]
    Line { line: u64, fault: String },

    /// A fault in one file of a folder.
    #[error("{name}: {cause}")]
    Within { name: String, cause: Box<Error> },

    /// A choice of bands, samples or atoms that cannot be made.
    #[error("{0}")]
    Choice(String),

    #[error("each atom has {dictionary} values, but each sample has {data}")]
    RowCount { dictionary: usize, data: usize },

    #[error(
        "the row labels differ: {0}; fit the shared rows with --match intersect, or ignore the \
         labels with --match position"
    )]
    Unmatched(String),

    #[error("the wavelengths cannot be matched: {0}; ignore them with --match position")]
    Incomparable(String),

    #[error("the data inflates past {limit} bytes, the limit for a compressed file of this size")]
    Inflated { limit: u64 },

    #[error("there is not enough memory for {bytes} bytes of values")]
    OutOfMemory { bytes: usize },

    #[error("there is no variable {name:?}; {}", holds(variables))]
    NoSuchVariable { name: String, variables: Vec<Variable> },

    #[error("there is no numeric array; {}", holds(variables))]
    NoMatrix { variables: Vec<Variable> },

    #[error("choose a variable with FILE:NAME; {}", holds(variables))]
    SeveralMatrices { variables: Vec<Variable> },

    #[error("the array has {0} dimensions, but must have 1, 2 or 3")]
    Dimensions(usize),

    #[error("{found} values do not fill an array of {}", dimensions(shape))]
    Length { shape: Vec<usize>, found: usize },

    #[error("the array is {}, but must be {}", dimensions(found), dimensions(expected))]
    Shape { found: Vec<usize>, expected: Vec<usize> },

    #[error("the starts of {columns} sparse columns must rise from 0 to their {entries} entries")]
    ColumnStarts { columns: usize, entries: usize },

    #[error(
        "the entry at row {row}, column {column} (counting from 0) is outside the {} x {} matrix",
        shape.0,
        shape.1
    )]
    Outside { row: usize, column: usize, shape: (usize, usize) },

    #[error("a .{0} file cannot hold a sparse matrix")]
    SparseInDenseFormat(Format),

    #[error("a 3-D array is always height x width x bands")]
    CubeLayout,

    #[error("an image of {} x {} does not hold {samples} samples", image.height, image.width)]
    ImageSize { image: Image, samples: usize },

    #[error("{found} {what} were given, but {expected} are needed")]
    LabelCount { what: &'static str, found: usize, expected: usize },

    #[error("{bytes} bytes of values are too many for a .{format} file, which holds {limit}")]
    TooLarge { format: Format, bytes: usize, limit: usize },
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Truncated,
            // Only decoders report these kinds while a file is open.
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput
                if error.raw_os_error().is_none() =>
            {
                Self::Damaged(error.to_string())
            }
            _ => Self::Io(error),
        }
    }
}

fn holds(variables: &[Variable]) -> String {
    if variables.is_empty() {
        return "the file is empty".to_owned();
    }
    let lines: Vec<_> = variables.iter().map(Variable::to_string).collect();
    format!("the file holds\n  {}", lines.join("\n  "))
}
