//! The elements inside one variable, read in order from a stream.

use std::io::{self, Read, Take};

use super::NUMERIC;
use crate::raw::{self, Endian};
use crate::{Dataset, Dtype, Error, Values};

/// Flags, dimensions and names are far shorter than this.
const LONGEST_FIELD: u32 = 4096;

/// The body of a variable. Reading past its declared length is an error.
pub(super) struct Elements<'a> {
    reader: Take<Box<dyn Read + 'a>>,
    endian: Endian,
}

/// The start of an element.
struct Tag {
    kind: u32,
    length: u32,
    /// Up to four bytes of data are kept in the tag itself.
    inline: Option<[u8; 4]>,
}

impl Tag {
    fn dtype(&self) -> Result<Dtype, Error> {
        let kind = self.kind;
        let dtype = NUMERIC.iter().find(|numeric| numeric.tag == kind).map(|it| it.dtype);
        dtype.ok_or_else(|| Error::Damaged(format!("numbers are stored in unknown type {kind}")))
    }

    /// The bytes between the data and the next element.
    fn padding(&self) -> usize {
        if self.inline.is_some() { 0 } else { (self.length.wrapping_neg() % 8) as usize }
    }
}

/// Reads the type and the length of a variable's own element.
pub(super) fn read_outer_tag(reader: &mut dyn Read, endian: Endian) -> io::Result<(u32, u32)> {
    let [kind, length] = read_words(reader)?;
    Ok((endian.u32(kind), endian.u32(length)))
}

impl<'a> Elements<'a> {
    pub(super) fn new(reader: Box<dyn Read + 'a>, length: u32, endian: Endian) -> Self {
        Self { reader: reader.take(length.into()), endian }
    }

    /// The bytes of the next element, which must be a short one.
    pub(super) fn bytes(&mut self) -> Result<Vec<u8>, Error> {
        let Tag { length, inline, .. } = self.tag()?;
        if let Some(inline) = inline {
            return Ok(inline[..length as usize].to_vec());
        }
        if length > LONGEST_FIELD {
            return Err(Error::Damaged(format!("a variable's name or shape takes {length} bytes")));
        }
        let mut bytes = vec![0; length.next_multiple_of(8) as usize];
        self.reader.read_exact(&mut bytes)?;
        bytes.truncate(length as usize);
        Ok(bytes)
    }

    /// The next element, a short one, as 32-bit numbers.
    pub(super) fn words(&mut self) -> Result<Vec<u32>, Error> {
        Ok(self.bytes()?.as_chunks().0.iter().map(|&word| self.endian.u32(word)).collect())
    }

    /// The last element, which must hold `count` numbers.
    pub(super) fn numbers(mut self, count: usize) -> Result<Values, Error> {
        let tag = self.tag()?;
        let (dtype, length) = (tag.dtype()?, tag.length);
        if count.checked_mul(dtype.size()) != Some(length as usize) {
            let reason = format!("a variable claims {count} {dtype} values in {length} bytes");
            return Err(Error::Damaged(reason));
        }
        let values = self.values(&tag, dtype)?;
        self.finish()?;
        Ok(values)
    }

    /// The last three elements, which are those of a real sparse matrix.
    pub(super) fn sparse(mut self, shape: (usize, usize), logical: bool) -> Result<Dataset, Error> {
        let (mut rows, starts) = (self.indices()?, self.indices()?);
        let tag = self.tag()?;
        // MATLAB stores logical values in a byte each, yet calls them doubles.
        let is_mislabelled = logical && tag.length as usize <= rows.len();
        let mut values =
            self.values(&tag, if is_mislabelled { Dtype::U8 } else { tag.dtype()? })?;
        self.finish()?;
        if logical {
            let truths = values.to_real::<f64>().into_iter().map(|value| u8::from(value != 0.0));
            values = Values::U8(truths.collect());
        }
        // Both lists may have spare room at the end.
        let count = starts.last().map_or(0, |&count| count as usize);
        rows.truncate(count);
        values.truncate(count);
        Dataset::from_compressed_columns(shape, starts, rows, values)
    }

    /// The next element, as positions. Negative ones come out beyond any matrix.
    fn indices(&mut self) -> Result<Vec<u32>, Error> {
        let tag = self.tag()?;
        let values = self.values(&tag, tag.dtype()?)?;
        self.reader.read_exact(&mut [0; 8][..tag.padding()])?;
        match values {
            Values::I32(indices) => Ok(bytemuck::cast_vec(indices)),
            Values::U32(indices) => Ok(indices),
            Values::U16(indices) => Ok(indices.into_iter().map(u32::from).collect()),
            Values::U8(indices) => Ok(indices.into_iter().map(u32::from).collect()),
            other => Err(Error::Damaged(format!("sparse indices are stored as {}", other.dtype()))),
        }
    }

    fn values(&mut self, tag: &Tag, dtype: Dtype) -> Result<Values, Error> {
        let length = tag.length as usize;
        if !length.is_multiple_of(dtype.size()) {
            return Err(Error::Damaged(format!("{length} bytes cannot be {dtype} values")));
        }
        match tag.inline {
            Some(inline) => raw::read(&mut &inline[..], dtype, length / dtype.size(), self.endian),
            None => raw::read(&mut self.reader, dtype, length / dtype.size(), self.endian),
        }
    }

    /// Reading past the padding makes a compressed stream verify its checksum.
    fn finish(self) -> io::Result<()> {
        io::copy(&mut self.reader.into_inner().take(8), &mut io::sink()).map(drop)
    }

    fn tag(&mut self) -> Result<Tag, Error> {
        let [first, second] = read_words(&mut self.reader)?;
        let first = self.endian.u32(first);
        match first >> 16 {
            0 => Ok(Tag { kind: first, length: self.endian.u32(second), inline: None }),
            length @ 1..=4 => Ok(Tag { kind: first & 0xffff, length, inline: Some(second) }),
            length => Err(Error::Damaged(format!("a 4-byte element claims {length} bytes"))),
        }
    }
}

fn read_words(reader: &mut dyn Read) -> io::Result<[[u8; 4]; 2]> {
    let mut words = [[0; 4]; 2];
    reader.read_exact(words.as_flattened_mut())?;
    Ok(words)
}
