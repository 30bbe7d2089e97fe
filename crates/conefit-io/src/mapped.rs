//! Large arrays that stay in their file, and are paged in as they are used.
#![allow(unsafe_code)]

use std::fmt;
use std::fs::File;
use std::ops::Range;

use bytemuck::Pod;
use memmap2::{Mmap, MmapOptions};
use nnls_core::faer::MatRef;
use nnls_core::kernel::vectorized;

use crate::raw::Endian;
use crate::{Dtype, Error, Order};

/// A smaller array is read, which takes no longer.
const MAPPED_FROM: usize = 1 << 25;

/// Whether a large array is read at once.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Map,
}

/// The values of a dense array.
pub(crate) struct Mapped {
    bytes: Mmap,
    pub dtype: Dtype,
    endian: Endian,
    /// For an image whose lines each hold one band after another, the pixels in a line.
    pub line: Option<usize>,
}

/// Consecutive samples as a matrix of features x samples, and the index of the first.
pub(crate) type Block<'a, E> = (usize, MatRef<'a, E>);

impl Access {
    /// Maps `count` values from `offset` on, if that is wanted and pays. The file must have them.
    pub fn map(
        self,
        (file, offset): (&File, u64),
        count: usize,
        (dtype, endian): (Dtype, Endian),
    ) -> Result<Option<Mapped>, Error> {
        let length = count * dtype.size();
        if self == Self::Read || length < MAPPED_FROM {
            return Ok(None);
        }
        // SAFETY: any bits are valid numbers, and `open` asks its caller to leave the file alone.
        let bytes = unsafe { MmapOptions::new().offset(offset).len(length).map(file)? };
        Ok(Some(Mapped { bytes, dtype, endian, line: None }))
    }
}

impl Mapped {
    pub fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    /// The samples that lie together with `sample`, if they can be used where they are.
    pub fn borrow<E: Pod>(&self, shape: Shape, sample: usize) -> Option<Block<'_, E>> {
        let values = bytemuck::try_cast_slice(&self.bytes).ok().filter(|_| self.is_native())?;
        let (part, features) = (self.part(shape, sample), shape.features);
        let values = &values[part.start * features..part.end * features];
        Some((part.start, Shape { samples: part.len(), ..shape }.view(values)))
    }

    /// A copy of as many of the `wanted` samples as lie together with the first.
    pub fn copy<'a, E: Pod>(
        &self,
        shape: Shape,
        wanted: Range<usize>,
        buffer: &'a mut Vec<E>,
    ) -> Block<'a, E> {
        let (part, features) = (self.part(shape, wanted.start), shape.features);
        let samples = wanted.end.min(part.end) - wanted.start;
        buffer.resize(features * samples, E::zeroed());
        if shape.order == Order::F {
            self.read(wanted.start * features, buffer);
        } else {
            let first = part.start * features + wanted.start - part.start;
            let rows = buffer.chunks_mut(samples).enumerate();
            rows.for_each(|(feature, out)| self.read(first + feature * part.len(), out));
        }
        (wanted.start, Shape { samples, ..shape }.view(buffer))
    }

    /// All values, with the lines of an image sorted band after band.
    pub fn load<E: Pod>(&self, (features, samples): (usize, usize), out: &mut [E]) {
        let Some(line) = self.line else { return self.read(0, out) };
        for (at, first) in (0..self.len()).step_by(line).enumerate() {
            self.read(first, &mut out[at % features * samples + at / features * line..][..line]);
        }
    }

    /// Fills `out` with the values from the index `first` on, in the order of the file.
    pub fn read<E: Pod>(&self, first: usize, out: &mut [E]) {
        let source = &self.bytes[first * size_of::<E>()..][..size_of_val(out)];
        if self.is_native() {
            return bytemuck::cast_slice_mut(out).copy_from_slice(source);
        }
        vectorized(
            #[inline(always)]
            || {
                for (out, bytes) in out.iter_mut().zip(source.chunks_exact(size_of::<E>())) {
                    *out = bytemuck::pod_read_unaligned(bytes);
                    bytemuck::bytes_of_mut(out).reverse();
                }
            },
        );
    }

    fn is_native(&self) -> bool {
        self.endian == Endian::NATIVE || self.dtype.size() == 1
    }

    /// The samples that form one matrix in the file with `sample`.
    fn part(&self, shape: Shape, sample: usize) -> Range<usize> {
        let length = self.line.unwrap_or(shape.samples);
        sample / length * length..(sample / length + 1) * length
    }
}

impl fmt::Debug for Mapped {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} values in a file", self.len(), self.dtype)
    }
}

/// How values form a matrix of features x samples.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub features: usize,
    pub samples: usize,
    pub order: Order,
}

impl Shape {
    pub fn view<E>(self, values: &[E]) -> MatRef<'_, E> {
        match self.order {
            Order::F => MatRef::from_column_major_slice(values, self.features, self.samples),
            Order::C => MatRef::from_row_major_slice(values, self.features, self.samples),
        }
    }
}
