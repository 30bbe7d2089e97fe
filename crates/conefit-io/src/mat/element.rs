//! The elements inside one variable, read in order from a stream.

use std::io::{self, Read, Take};

use super::NUMERIC;
use crate::raw::{self, Endian};
use crate::{Error, Values};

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
        let Tag { kind, length, inline } = self.tag()?;
        let numeric = NUMERIC.iter().find(|numeric| numeric.tag == kind);
        let dtype = numeric
            .ok_or_else(|| Error::Damaged(format!("numbers are stored in unknown type {kind}")))?
            .dtype;
        if count.checked_mul(dtype.size()) != Some(length as usize) {
            let reason = format!("a variable claims {count} {dtype} values in {length} bytes");
            return Err(Error::Damaged(reason));
        }
        let values = match inline {
            Some(inline) => raw::read(&mut &inline[..], dtype, count, self.endian)?,
            None => raw::read(&mut self.reader, dtype, count, self.endian)?,
        };
        // Reading past the padding makes a compressed stream verify its checksum.
        io::copy(&mut self.reader.into_inner().take(8), &mut io::sink())?;
        Ok(values)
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
