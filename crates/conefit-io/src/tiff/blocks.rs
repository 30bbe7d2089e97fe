//! Where the strips or tiles of a page are in the file, and where they go in the image.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use tiff::tags::{IfdPointer, Tag};

use super::codec::{Codec, Sample, Workspace};
use super::tags::Tags;
use crate::geometry::entries;
use crate::raw::Endian;
use crate::values::with_vector;
use crate::{Error, Values};

pub(super) struct Page {
    pub(super) pointer: IfdPointer,
    /// Height, width and bands.
    pub(super) shape: [usize; 3],
    pub(super) sample: Sample,
    /// Whether each band has blocks of its own.
    pub(super) planar: bool,
    /// The height and the width of a block, and its bands.
    block: [usize; 3],
    /// The offset and the length of each block: row by row, and then band by band.
    places: Vec<(u64, u64)>,
    /// What a block that is left out of the file holds.
    fill: f64,
    codec: Codec,
}

impl Page {
    pub(super) fn of(tags: &mut Tags, pointer: IfdPointer, endian: Endian) -> Result<Self, Error> {
        let (height, width) = (tags.side(Tag::ImageLength)?, tags.side(Tag::ImageWidth)?);
        let bands = usize::from(tags.integer::<u16>(Tag::SamplesPerPixel)?.unwrap_or(1).max(1));
        let planar = tags.integer(Tag::PlanarConfiguration)? == Some(2_u16);
        let (rows, columns, [offsets, lengths]) = if tags.page.contains(Tag::TileOffsets) {
            let places = [Tag::TileOffsets, Tag::TileByteCounts];
            (tags.side(Tag::TileLength)?, tags.side(Tag::TileWidth)?, places)
        } else {
            let rows = tags.integer(Tag::RowsPerStrip)?.unwrap_or(height).clamp(1, height);
            (rows, width, [Tag::StripOffsets, Tag::StripByteCounts])
        };
        let block = [rows, columns, if planar { 1 } else { bands }];
        let places: Vec<_> =
            tags.integers(offsets)?.into_iter().zip(tags.integers(lengths)?).collect();
        let needed = entries(&[height.div_ceil(rows), width.div_ceil(columns), bands / block[2]]);
        if needed != Some(places.len()) {
            let reason =
                format!("{} strips or tiles do not cover {height} x {width}", places.len());
            return Err(Error::Damaged(reason));
        }
        let sample = Sample::of(tags)?;
        let codec = Codec::of(tags, sample, endian)?;
        let is_sparse = places.iter().any(|&(_, length)| length == 0);
        let no_data = if is_sparse { tags.text(Tag::GdalNodata)? } else { String::new() };
        let fill = no_data.trim().parse().unwrap_or(0.0);
        Ok(Self {
            pointer,
            shape: [height, width, bands],
            sample,
            planar,
            block,
            places,
            fill,
            codec,
        })
    }

    /// How many items of the file's lists this page keeps in memory.
    pub(super) fn listed(&self) -> usize {
        self.places.len() + self.codec.tables.len()
    }

    /// Checks that the file holds every block, and returns the bytes that decoding them takes.
    pub(super) fn check(&self, file_bytes: u64) -> Result<u64, Error> {
        let [rows, columns, bands] = self.block;
        let Some(block_bytes) = entries(&[rows, columns, bands, self.sample.dtype.size()]) else {
            return Ok(u64::MAX);
        };
        let mut total = 0_u64;
        for (index, &(offset, length)) in self.places.iter().enumerate() {
            let rows = self.extent(index).1[0];
            let plain = (rows * self.sample.stored_bytes(columns * bands)) as u64;
            let stored = if self.codec.is_compressed() || length == 0 { length } else { plain };
            let announced = offset.saturating_add(stored);
            if announced > file_bytes {
                return Err(Error::TooShort { announced, found: file_bytes });
            }
            total = total.saturating_add(stored.max((block_bytes / self.block[0] * rows) as u64));
        }
        Ok(total)
    }

    /// Fills `image` pixel by pixel, or band by band if the page is planar.
    pub(super) fn decode(&self, file: &mut File, image: &mut [u8]) -> Result<(), Error> {
        let [_, columns, bands] = self.block;
        let pixel = bands * self.sample.dtype.size();
        let (line, block_line) = (self.shape[1] * pixel, columns * pixel);
        let (mut workspace, mut tile) = (Workspace::default(), Vec::new());
        for (index, &(offset, length)) in self.places.iter().enumerate() {
            let (first, [rows, width]) = self.extent(index);
            let mut decode = |target: &mut [u8]| {
                if length == 0 {
                    self.fill(target);
                    return Ok(());
                }
                file.seek(SeekFrom::Start(offset))?;
                let length = if self.codec.is_compressed() { length } else { u64::MAX };
                self.codec.decode(
                    &mut file.by_ref().take(length),
                    self.block,
                    target,
                    &mut workspace,
                )
            };
            let target = &mut image[first * pixel..];
            if block_line == line {
                decode(&mut target[..rows * line])?;
            } else {
                tile.resize(rows * block_line, 0);
                decode(&mut tile)?;
                for (to, from) in target.chunks_mut(line).zip(tile.chunks_exact(block_line)) {
                    to[..width * pixel].copy_from_slice(&from[..width * pixel]);
                }
            }
        }
        Ok(())
    }

    /// The first pixel of a block, counted through the planes, and its sides within the image.
    fn extent(&self, index: usize) -> (usize, [usize; 2]) {
        let ([height, width, _], [rows, columns, _]) = (self.shape, self.block);
        let (down, across) = (height.div_ceil(rows), width.div_ceil(columns));
        let (plane, top, left) =
            (index / across / down, index / across % down * rows, index % across * columns);
        // Only a page that `check` refuses can saturate.
        let first = (plane * height + top).saturating_mul(width).saturating_add(left);
        (first, [rows.min(height - top), columns.min(width - left)])
    }

    fn fill(&self, target: &mut [u8]) {
        let mut one = self.sample.dtype.no_values();
        with_vector!(&mut one, vector => vector.push(self.fill as _));
        if self.sample.is_half() {
            one = Values::U16(vec![half::f16::from_f64(self.fill).to_bits()]);
        }
        let one = one.bytes_mut();
        target.chunks_exact_mut(one.len()).for_each(|value| value.copy_from_slice(one));
    }
}
