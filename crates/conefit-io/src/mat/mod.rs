//! MATLAB's MAT-file, which is three formats under one extension.
//!
//! Each version has a module that lists and reads variables, and `read` does the rest for all of
//! them. Level 5 is what is written.

mod element;
mod factors;
mod hdf5;
mod level4;
mod level5;
mod old_layout;
mod read;
mod write;

pub use factors::{read_factors, write_factors};
pub(crate) use read::read;
pub(crate) use write::write;

use crate::{Contents, Dtype, Error, Variable};

/// MATLAB loads variables of under 2 GiB; this leaves room for flags, dimensions and name.
pub(crate) const MOST_BYTES: usize = (1 << 31) - 256;

const HEADER_BYTES: usize = 128;
const VERSION: u16 = 0x0100;

/// The variables that give the height and the width of an image stored column by column.
const IMAGE_SIDES: [&str; 2] = ["nRow", "nCol"];

/// The variables that label an array.
mod label {
    pub const FEATURES: &str = "feature_names";
    pub const SAMPLES: &str = "sample_names";
    pub const AXIS: &str = "feature_axis";
    pub const UNIT: &str = "feature_unit";
    pub const WIDTHS: &str = "feature_widths";
    /// 1 if the samples of a square matrix are its rows, and 2 if they are its columns.
    pub const SAMPLE_DIMENSION: &str = "sample_dim";
}

/// An open file of some version. Variables are known by their place in its list.
trait Archive {
    /// Reads a numeric variable.
    fn array(&mut self, at: usize, variable: &Variable) -> Result<Contents, Error>;

    /// Reads the rows of a `char` matrix, or a `cell` of single rows.
    fn texts(&mut self, at: usize, variable: &Variable) -> Result<Vec<String>, Error>;
}

type Listed = (Box<dyn Archive>, Vec<Variable>);

/// The word for a kind of variable, given MATLAB's class.
fn class_name(class: &str, is_sparse: bool, is_complex: bool) -> String {
    let kind = match (is_sparse, class) {
        (true, "logical") => "sparse logical",
        (true, _) => "sparse",
        (false, _) => class,
    };
    if is_complex { format!("complex {kind}") } else { kind.to_owned() }
}

/// The rows of a `char` matrix, stored column by column. Spaces pad the short ones. Codes are
/// UTF-16 units from MATLAB, and whole characters from SciPy.
fn rows_of_text(rows: usize, codes: &[u32]) -> Vec<String> {
    let row = |row: usize| {
        let mut units = Vec::new();
        for &code in codes[row..].iter().step_by(rows) {
            match char::from_u32(code) {
                Some(letter) => units.extend_from_slice(letter.encode_utf16(&mut [0; 2])),
                None => units.push(code as u16),
            }
        }
        let text = String::from_utf16_lossy(&units);
        if rows > 1 { text.trim_end_matches(' ').to_owned() } else { text }
    };
    (0..rows.min(codes.len())).map(row).collect()
}

fn not_text() -> Error {
    Error::Unsupported("it holds something other than text".to_owned())
}

/// Flags of a variable, beside its class.
const COMPLEX: u32 = 0x0800;
const LOGICAL: u32 = 0x0200;

/// Types of element.
mod tag {
    pub const INT8: u32 = 1;
    pub const UINT8: u32 = 2;
    pub const INT32: u32 = 5;
    pub const UINT32: u32 = 6;
    pub const DOUBLE: u32 = 9;
    pub const MATRIX: u32 = 14;
    pub const COMPRESSED: u32 = 15;
    pub const UTF8: u32 = 16;
    pub const UTF16: u32 = 17;
    pub const UTF32: u32 = 18;
}

/// Classes of variable, other than the numeric ones.
mod class {
    pub const CELL: u32 = 1;
    pub const STRUCT: u32 = 2;
    pub const CHAR: u32 = 4;
    pub const SPARSE: u32 = 5;
    pub const FUNCTION: u32 = 16;
    /// Strings, tables, dates and the like. They have no dimensions element.
    pub const OPAQUE: u32 = 17;
}

/// A numeric type, as an element stores it and as a variable declares it. The two may differ:
/// MATLAB stores whole numbers of class double in the smallest type that holds them.
struct Numeric {
    dtype: Dtype,
    tag: u32,
    class: u32,
    class_name: &'static str,
}

const NUMERIC: [Numeric; 10] = [
    Numeric { dtype: Dtype::F64, tag: 9, class: 6, class_name: "double" },
    Numeric { dtype: Dtype::F32, tag: 7, class: 7, class_name: "single" },
    Numeric { dtype: Dtype::I8, tag: 1, class: 8, class_name: "int8" },
    Numeric { dtype: Dtype::U8, tag: 2, class: 9, class_name: "uint8" },
    Numeric { dtype: Dtype::I16, tag: 3, class: 10, class_name: "int16" },
    Numeric { dtype: Dtype::U16, tag: 4, class: 11, class_name: "uint16" },
    Numeric { dtype: Dtype::I32, tag: 5, class: 12, class_name: "int32" },
    Numeric { dtype: Dtype::U32, tag: 6, class: 13, class_name: "uint32" },
    Numeric { dtype: Dtype::I64, tag: 12, class: 14, class_name: "int64" },
    Numeric { dtype: Dtype::U64, tag: 13, class: 15, class_name: "uint64" },
];
