//! From a data set to an uncompressed file: the tags, and then the pixels row by row.

use std::io::Cursor;
use std::path::Path;

use nnls_core::Columns;
use tiff::encoder::{TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::{Tag, Type};
use tiff::{Directory, TiffResult};

use super::geo::{DOUBLE_TAGS, GeoTags};
use super::{GDAL_METADATA, TYPES, bands, failure};
use crate::{Dataset, Dtype, Error, FileError, Image, write_whole};

/// A viewer reads a whole strip for any pixel in it.
const STRIP_BYTES: usize = 1 << 16;

/// Writes dense data that has an image, whatever its layout and order, with a band per feature.
/// NaN is no-data.
pub(crate) fn write(path: &Path, data: &Dataset) -> Result<(), FileError> {
    write_whole(path, |writer| {
        let image = data.image().filter(|image| image.height > 0 && image.width > 0);
        let image = image.ok_or_else(|| Error::Unsupported("there are no pixels".to_owned()))?;
        let bytes = data.values().len() * data.dtype().size();
        let mut tags = front::<TiffKindBig>(data, image).map_err(failure)?;
        // More programs read the classic form, whose offsets have 32 bits.
        if u32::try_from(tags.len() + bytes).is_ok() {
            tags = front::<TiffKindStandard>(data, image).map_err(failure)?;
        }
        writer.write_all(&tags)?;
        Ok(data.write_samples(writer)?)
    })
}

/// All that comes before the pixels. Its length does not depend on the offsets that it holds.
fn front<K: TiffKind>(data: &Dataset, image: Image) -> TiffResult<Vec<u8>> {
    let start = encode::<K>(data, image, 0)?.len().next_multiple_of(size_of::<f64>());
    let mut bytes = encode::<K>(data, image, start)?;
    bytes.resize(start, 0);
    Ok(bytes)
}

fn encode<K: TiffKind>(data: &Dataset, image: Image, start: usize) -> TiffResult<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::<_, K>::new_generic(&mut bytes)?;
    let mut page = encoder.image_directory()?;

    let (count, dtype) = (data.shape().0, data.dtype());
    let format = TYPES.iter().find(|it| it.1 == dtype).expect("every type has a code").0;
    page.write_tag(Tag::ImageWidth, u32::try_from(image.width)?)?;
    page.write_tag(Tag::ImageLength, u32::try_from(image.height)?)?;
    page.write_tag(Tag::SamplesPerPixel, u16::try_from(count)?)?;
    page.write_tag(Tag::BitsPerSample, &vec![8 * dtype.size() as u16; count][..])?;
    page.write_tag(Tag::SampleFormat, &vec![format; count][..])?;
    // Not compressed, zero is black, and the bands of a pixel lie together.
    for tag in [Tag::Compression, Tag::PhotometricInterpretation, Tag::PlanarConfiguration] {
        page.write_tag(tag, 1_u16)?;
    }
    if count > 1 {
        page.write_tag(Tag::ExtraSamples, &vec![0_u16; count - 1][..])?;
    }

    let line = image.width * count * dtype.size();
    let rows = (STRIP_BYTES / line).clamp(1, image.height);
    let per_strip = |bytes: &dyn Fn(usize) -> usize| {
        let tops = (0..image.height).step_by(rows);
        tops.map(|top| K::convert_offset(bytes(top) as u64)).collect::<TiffResult<Vec<_>>>()
    };
    let offsets = per_strip(&|top| start + top * line)?;
    let lengths = per_strip(&|top| rows.min(image.height - top) * line)?;
    page.write_tag(Tag::RowsPerStrip, u32::try_from(rows)?)?;
    page.write_tag(Tag::StripOffsets, K::convert_slice(&offsets))?;
    page.write_tag(Tag::StripByteCounts, K::convert_slice(&lengths))?;

    let geo = data.georeference().map(GeoTags::of).unwrap_or_default();
    for (values, tag) in geo.doubles.iter().zip(DOUBLE_TAGS).filter(|it| !it.0.is_empty()) {
        page.write_tag(tag, &values[..])?;
    }
    if !geo.keys.is_empty() {
        page.write_tag(Tag::GeoKeyDirectoryTag, &geo.keys[..])?;
    }
    let no_data = if matches!(dtype, Dtype::F32 | Dtype::F64) { "nan" } else { "" };
    let texts = [
        (Tag::GeoAsciiParamsTag, geo.text),
        (GDAL_METADATA, bands::describe(data.labels()).into_bytes()),
        (Tag::GdalNodata, no_data.into()),
    ];
    for (tag, mut text) in texts.into_iter().filter(|it| !it.1.is_empty()) {
        // As bytes, since names may be UTF-8. What follows must start at an even offset.
        text.push(0);
        let entry = page.write_entry_bytes(Type::ASCII, &text)?;
        page.write_data(&[0_u8][..text.len() % 2])?;
        page.extend_from(&Directory::from_iter([(tag, entry)]));
    }
    page.finish()?;
    Ok(bytes.into_inner())
}
