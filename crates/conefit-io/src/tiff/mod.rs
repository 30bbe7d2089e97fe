//! TIFF and GeoTIFF.
//!
//! The `tiff` crate reads and writes the tags. The strips and tiles are decoded here, because it
//! drops the bands after red, green and blue, inverts some grey images, refuses palettes, and
//! misplaces the bottom tiles of planar images.

mod bands;
mod blocks;
mod codec;
mod geo;
mod lzw;
mod read;
mod tags;
mod write;

use tiff::TiffError;
use tiff::tags::Tag;

use crate::{Dtype, Error};

pub(crate) use geo::GeoTags;
pub(crate) use read::read;
pub(crate) use write::write;

/// GDAL's XML, with the names, scales and wavelengths of the bands.
const GDAL_METADATA: Tag = Tag::Unknown(42112);

/// The codes of `SampleFormat`.
const TYPES: [(u16, Dtype); 10] = [
    (1, Dtype::U8),
    (1, Dtype::U16),
    (1, Dtype::U32),
    (1, Dtype::U64),
    (2, Dtype::I8),
    (2, Dtype::I16),
    (2, Dtype::I32),
    (2, Dtype::I64),
    (3, Dtype::F32),
    (3, Dtype::F64),
];

fn failure(error: TiffError) -> Error {
    match error {
        TiffError::IoError(error) => error.into(),
        TiffError::UnsupportedError(reason) => {
            Error::Unsupported(format!("this kind of TIFF is not read: {reason}"))
        }
        TiffError::LimitsExceeded => Error::Damaged("a tag claims an impossible size".to_owned()),
        TiffError::FormatError(reason) => Error::Damaged(reason.to_string()),
        other => Error::Damaged(other.to_string()),
    }
}
