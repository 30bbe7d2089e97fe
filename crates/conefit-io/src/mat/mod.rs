//! MATLAB's Level 5 MAT-file, which `save -v6` and `save -v7` write.
//!
//! After a 128-byte header comes one element per variable, compressed or not. Every element is a
//! type, a length and that many bytes. A variable's bytes are elements again: flags, dimensions,
//! name and values. A sparse one has its row indices and column starts before the values.

mod element;
mod read;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;

use crate::Dtype;

/// MATLAB loads variables of under 2 GiB; this leaves room for flags, dimensions and name.
pub(crate) const MOST_BYTES: usize = (1 << 31) - 256;

const HEADER_BYTES: usize = 128;
const VERSION: u16 = 0x0100;

/// The variables that give the height and the width of an image stored column by column.
const IMAGE_SIDES: [&str; 2] = ["nRow", "nCol"];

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
    pub const UTF16: u32 = 17;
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
