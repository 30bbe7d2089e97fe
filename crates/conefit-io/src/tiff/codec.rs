//! From the bytes of one strip or tile to its values.

use std::io::{self, Read};
use std::num::Wrapping;
use std::ops::Add;

use bytemuck::Pod;
use flate2::{Decompress, FlushDecompress};
use image::{ImageFormat, ImageReader};
use tiff::tags::Tag;

use super::TYPES;
use super::lzw::Lzw;
use super::tags::Tags;
use crate::raw::Endian;
use crate::{Dtype, Error};

/// How one value is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sample {
    /// The smallest type that holds its bits. Half floats are decoded as `uint16`.
    pub(super) dtype: Dtype,
    format: u16,
    bits: usize,
}

pub(super) struct Codec {
    /// What the JPEG streams of all blocks start with.
    pub(super) tables: Vec<u8>,
    compression: Compression,
    predictor: Predictor,
    sample: Sample,
    endian: Endian,
}

#[derive(Clone, Copy, PartialEq)]
enum Compression {
    None,
    Lzw,
    Jpeg,
    Deflate,
    PackBits,
    Zstd,
}

#[derive(Clone, Copy, PartialEq)]
enum Predictor {
    None,
    Differences,
    FloatingPoint,
}

/// What the blocks of a page reuse.
#[derive(Default)]
pub(super) struct Workspace {
    stored: Vec<u8>,
    deflate: Option<Decompress>,
    lzw: Option<Lzw>,
}

impl Sample {
    pub(super) fn of(tags: &mut Tags) -> Result<Self, Error> {
        let mut shared = |tag| match &tags.integers::<u16>(tag)?[..] {
            [] => Ok(1),
            [first, rest @ ..] if rest.iter().all(|it| it == first) => Ok(*first),
            _ => Err(Error::Unsupported("bands of different types are not read".to_owned())),
        };
        let (format, bits) = (shared(Tag::SampleFormat)?, usize::from(shared(Tag::BitsPerSample)?));
        let dtype = match (format, bits) {
            (1, 1..=8) => Some(Dtype::U8),
            (1, 9..=16) | (3, 16) => Some(Dtype::U16),
            _ => TYPES.iter().find(|it| (it.0, it.1.size() * 8) == (format, bits)).map(|it| it.1),
        };
        dtype.map(|dtype| Self { dtype, format, bits }).ok_or_else(|| {
            let kind = if matches!(format, 5 | 6) { "complex values" } else { "values" };
            Error::Unsupported(format!("TIFF {kind} of {bits} bits are not read"))
        })
    }

    pub(super) fn is_half(self) -> bool {
        (self.format, self.bits) == (3, 16)
    }

    /// The length of a row of `count` values. Rows start at whole bytes.
    pub(super) fn stored_bytes(self, count: usize) -> usize {
        count / 8 * self.bits + (count % 8 * self.bits).div_ceil(8)
    }

    fn is_packed(self) -> bool {
        !self.bits.is_multiple_of(8)
    }
}

impl Codec {
    pub(super) fn of(tags: &mut Tags, sample: Sample, endian: Endian) -> Result<Self, Error> {
        const YCBCR: u16 = 6;
        let refuse = |what: String| {
            Err(Error::Unsupported(format!(
                "TIFF with {what} is not read; gdal_translate -co COMPRESS=DEFLATE converts it"
            )))
        };
        let compression = match tags.integer::<u16>(Tag::Compression)?.unwrap_or(1) {
            1 => Compression::None,
            5 => Compression::Lzw,
            7 if sample.bits == 8 => Compression::Jpeg,
            8 | 32946 => Compression::Deflate,
            32773 => Compression::PackBits,
            50000 => Compression::Zstd,
            code => return refuse(format!("compression method {code}")),
        };
        // As in libtiff, the other methods ignore the tag.
        let predicts =
            matches!(compression, Compression::Lzw | Compression::Deflate | Compression::Zstd);
        let predictor = match tags.integer::<u16>(Tag::Predictor)?.filter(|_| predicts) {
            None | Some(1) => Predictor::None,
            Some(2) if !sample.is_packed() => Predictor::Differences,
            Some(3) if sample.format == 3 => Predictor::FloatingPoint,
            Some(code) => return refuse(format!("predictor {code} on such values")),
        };
        let colours = tags.integer(Tag::PhotometricInterpretation)?;
        if colours == Some(YCBCR) && compression != Compression::Jpeg {
            return refuse("YCbCr colours outside JPEG".to_owned());
        }
        if tags.integer(Tag::FillOrder)? == Some(2_u16) {
            return refuse("reversed bits".to_owned());
        }
        Ok(Self { tables: tags.bytes(Tag::JPEGTables)?, compression, predictor, sample, endian })
    }

    pub(super) fn is_compressed(&self) -> bool {
        self.compression != Compression::None
    }

    /// Fills `target` with the first rows of a block, in the machine's byte order.
    pub(super) fn decode(
        &self,
        source: &mut dyn Read,
        block: [usize; 3],
        target: &mut [u8],
        workspace: &mut Workspace,
    ) -> Result<(), Error> {
        let ([_, columns, bands], size) = (block, self.sample.dtype.size());
        let line = columns * bands * size;
        if self.sample.is_packed() {
            let stored_line = self.sample.stored_bytes(columns * bands);
            let mut packed = vec![0; target.len() / line * stored_line];
            self.expand(source, block, &mut packed, workspace)?;
            for (to, from) in target.chunks_exact_mut(line).zip(packed.chunks_exact(stored_line)) {
                unpack(from, self.sample, to);
            }
            return Ok(());
        }
        self.expand(source, block, target, workspace)?;
        if self.endian != Endian::NATIVE && self.predictor != Predictor::FloatingPoint {
            target.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        for row in target.chunks_exact_mut(line) {
            match (self.predictor, size) {
                (Predictor::None, _) => break,
                (Predictor::Differences, 1) => accumulate::<u8>(row, bands),
                (Predictor::Differences, 2) => accumulate::<u16>(row, bands),
                (Predictor::Differences, 4) => accumulate::<u32>(row, bands),
                (Predictor::Differences, _) => accumulate::<u64>(row, bands),
                (Predictor::FloatingPoint, _) => {
                    accumulate::<u8>(row, bands);
                    interleave(row, size, &mut workspace.stored);
                }
            }
        }
        Ok(())
    }

    /// Undoes the compression. Nothing past the end of `target` is ever inflated.
    fn expand(
        &self,
        source: &mut dyn Read,
        block: [usize; 3],
        target: &mut [u8],
        Workspace { stored, deflate, lzw }: &mut Workspace,
    ) -> Result<(), Error> {
        if self.is_compressed() {
            stored.clear();
            source.read_to_end(stored)?;
        }
        let filled = match self.compression {
            Compression::None => return Ok(source.read_exact(target)?),
            Compression::Deflate => {
                let decoder = deflate.get_or_insert_with(|| Decompress::new(true));
                decoder.reset(true);
                decoder.decompress(stored, target, FlushDecompress::Finish).map_err(damaged)?;
                decoder.total_out() as usize
            }
            Compression::Lzw => {
                lzw.get_or_insert_with(Lzw::new).decode(stored, target.len()).read(target)?
            }
            Compression::PackBits => expand_runs(stored, target),
            Compression::Zstd => {
                let mut decoder =
                    ruzstd::decoding::StreamingDecoder::new(&stored[..]).map_err(damaged)?;
                decoder.read_exact(target).map_err(damaged)?;
                target.len()
            }
            Compression::Jpeg => expand_jpeg(&self.tables, stored, block, target)?,
        };
        if filled < target.len() { Err(damaged("it ends early")) } else { Ok(()) }
    }
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    Error::Damaged(format!("a strip or tile cannot be decompressed: {reason}"))
}

/// PackBits: a count, and then that many bytes or one byte to repeat.
fn expand_runs(mut stored: &[u8], target: &mut [u8]) -> usize {
    let mut filled = 0;
    while let [count, rest @ ..] = stored {
        let room = &mut target[filled..];
        let (taken, length) = match (usize::from(*count), rest) {
            (count @ ..=127, _) => {
                let length = (count + 1).min(rest.len()).min(room.len());
                room[..length].copy_from_slice(&rest[..length]);
                (length, length)
            }
            (count @ 129.., [byte, ..]) => {
                let length = (257 - count).min(room.len());
                room[..length].fill(*byte);
                (1, length)
            }
            _ => (0, 0),
        };
        (stored, filled) = (&rest[taken..], filled + length);
    }
    filled
}

fn expand_jpeg(
    tables: &[u8],
    stored: &[u8],
    [rows, columns, bands]: [usize; 3],
    target: &mut [u8],
) -> Result<usize, Error> {
    // The tables lose their closing marker, and the block its opening one.
    let stream = match (tables, stored) {
        ([tables @ .., _, _], [_, _, rest @ ..]) => [tables, rest].concat(),
        _ => stored.to_vec(),
    };
    let mut reader = ImageReader::with_format(io::Cursor::new(stream), ImageFormat::Jpeg);
    let mut limits = image::Limits::default();
    (limits.max_image_height, limits.max_image_width) = (Some(rows as u32), Some(columns as u32));
    reader.limits(limits);
    let picture = reader.decode().map_err(damaged)?;
    if (picture.width() as usize, usize::from(picture.color().channel_count())) != (columns, bands)
    {
        return Err(Error::Unsupported(
            "JPEG in TIFF is only read if it is grey or RGB".to_owned(),
        ));
    }
    Ok(picture.as_bytes().read(target)?)
}

/// Values of a few bits each, the highest bit first.
fn unpack(mut packed: &[u8], sample: Sample, row: &mut [u8]) {
    let (mut window, mut held) = (0_u32, 0);
    for value in row.chunks_exact_mut(sample.dtype.size()) {
        while let (true, [byte, rest @ ..]) = (held < sample.bits, packed) {
            (window, held, packed) = (window << 8 | u32::from(*byte), held + 8, rest);
        }
        held -= sample.bits;
        let number = (window >> held & ((1 << sample.bits) - 1)) as u16;
        match value {
            [byte] => *byte = number as u8,
            _ => value.copy_from_slice(&number.to_ne_bytes()),
        }
    }
}

/// Adds to each value that of the same band in the pixel before it.
fn accumulate<T: Pod>(row: &mut [u8], bands: usize)
where
    Wrapping<T>: Add<Output = Wrapping<T>>,
{
    let size = size_of::<T>();
    let at = |row: &[u8], start| Wrapping(bytemuck::pod_read_unaligned(&row[start..start + size]));
    for start in (bands * size..row.len()).step_by(size) {
        let sum = at(row, start) + at(row, start - bands * size);
        row[start..start + size].copy_from_slice(bytemuck::bytes_of(&sum.0));
    }
}

/// The floating-point predictor stores the highest bytes of a row first, then the next, and so on.
fn interleave(row: &mut [u8], size: usize, scratch: &mut Vec<u8>) {
    row.clone_into(scratch);
    for (rank, run) in scratch.chunks_exact(row.len() / size).enumerate() {
        let place = if Endian::NATIVE == Endian::Big { rank } else { size - 1 - rank };
        row.chunks_exact_mut(size).zip(run).for_each(|(value, &byte)| value[place] = byte);
    }
}
