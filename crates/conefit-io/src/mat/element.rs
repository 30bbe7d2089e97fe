//! The elements inside one variable, read in order from a stream.

use std::io::{self, Read, Take};

use super::{NUMERIC, class, not_text, rows_of_text, tag};
use crate::parts::{Parts, indices};
use crate::raw::{self, Endian};
use crate::{Contents, Dtype, Error, Format, Values};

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
    fn bytes(&mut self) -> Result<Vec<u8>, Error> {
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
    fn words(&mut self) -> Result<Vec<u32>, Error> {
        Ok(self.bytes()?.as_chunks().0.iter().map(|&word| self.endian.u32(word)).collect())
    }

    /// The flags, the shape and the name that a variable starts with.
    pub(super) fn description(&mut self) -> Result<(u32, Vec<usize>, String), Error> {
        let flags = self.words()?.first().copied().unwrap_or_default();
        let shape = if flags & 0xff == class::OPAQUE { Vec::new() } else { self.words()? };
        let shape = shape.into_iter().map(|side| side as usize).collect();
        Ok((flags, shape, String::from_utf8_lossy(&self.bytes()?).into_owned()))
    }

    /// The rest of a dense variable of `count` numbers.
    pub(super) fn dense(&mut self, count: usize, is_complex: bool) -> Result<Parts, Error> {
        self.parts(is_complex, |tag| {
            let (dtype, length) = (tag.dtype()?, tag.length);
            if count.checked_mul(dtype.size()) != Some(length as usize) {
                let reason = format!("a variable claims {count} {dtype} values in {length} bytes");
                return Err(Error::Damaged(reason));
            }
            Ok(dtype)
        })
    }

    /// The rest of a sparse variable.
    pub(super) fn sparse(
        &mut self,
        shape: (usize, usize),
        is_logical: bool,
        is_complex: bool,
    ) -> Result<Contents, Error> {
        let mut positions = || indices(self.values(Tag::dtype)?);
        let (rows, starts) = (positions()?, positions()?);
        let mut parts = self.parts(is_complex, |tag| {
            // MATLAB stores logical values in a byte each, yet calls them doubles.
            let is_mislabelled = is_logical && tag.length as usize <= rows.len();
            if is_mislabelled { Ok(Dtype::U8) } else { tag.dtype() }
        })?;
        if is_logical {
            parts = parts.map(|values| {
                Values::U8(values.to_real::<f64>().iter().map(|&it| u8::from(it != 0.0)).collect())
            });
        }
        parts.compressed_columns(Format::Mat, shape, starts, rows)
    }

    /// The rest of a `char` variable, as its rows.
    pub(super) fn rows_of_text(&mut self, rows: usize) -> Result<Vec<String>, Error> {
        let mut kind = 0;
        let values = self.values(|tag| {
            kind = tag.kind;
            match kind {
                tag::UTF8 => Ok(Dtype::U8),
                tag::UTF16 => Ok(Dtype::U16),
                tag::UTF32 => Ok(Dtype::U32),
                _ => tag.dtype(),
            }
        })?;
        let codes = match values {
            Values::U8(bytes) if kind == tag::UTF8 => {
                String::from_utf8_lossy(&bytes).chars().map(u32::from).collect()
            }
            other => indices(other).map_err(|_| not_text())?,
        };
        Ok(rows_of_text(rows, &codes))
    }

    /// The next member of a `cell`, which must be one row of text.
    pub(super) fn text_in_cell(&mut self) -> Result<String, Error> {
        self.member(|flags, shape, member| match *shape {
            [0, _] | [_, 0] => Ok(String::new()),
            [1, _] if flags & 0xff == class::CHAR => {
                Ok(member.rows_of_text(1)?.pop().unwrap_or_default())
            }
            _ => Err(not_text()),
        })
    }

    /// Has the next member of a `cell` read, given its flags, its shape and the rest of it.
    pub(super) fn member<T>(
        &mut self,
        read: impl FnOnce(u32, &[usize], &mut Elements<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Tag { kind: tag::MATRIX, length, .. } = self.tag()? else {
            return Err(Error::Damaged("a cell holds no array".to_owned()));
        };
        let mut member = Elements::new(Box::new(&mut self.reader), length, self.endian);
        let (flags, shape, _) =
            if length == 0 { (0, vec![0, 0], String::new()) } else { member.description()? };
        let found = read(flags, &shape, &mut member)?;
        io::copy(&mut member.reader, &mut io::sink())?;
        Ok(found)
    }

    /// The last element, or the last two of a complex variable.
    fn parts(
        &mut self,
        is_complex: bool,
        dtype_of: impl Fn(&Tag) -> Result<Dtype, Error>,
    ) -> Result<Parts, Error> {
        let real = self.values(&dtype_of)?;
        let imaginary = is_complex.then(|| self.values(&dtype_of)).transpose()?;
        Ok(Parts { real, imaginary })
    }

    /// The next element, as values of the type that `dtype_of` finds in its tag.
    fn values(
        &mut self,
        dtype_of: impl FnOnce(&Tag) -> Result<Dtype, Error>,
    ) -> Result<Values, Error> {
        let tag = self.tag()?;
        let (dtype, length) = (dtype_of(&tag)?, tag.length as usize);
        if !length.is_multiple_of(dtype.size()) {
            return Err(Error::Damaged(format!("{length} bytes cannot be {dtype} values")));
        }
        let values = match tag.inline {
            Some(inline) => raw::read(&mut &inline[..], dtype, length / dtype.size(), self.endian),
            None => raw::read(&mut self.reader, dtype, length / dtype.size(), self.endian),
        }?;
        // Some writers leave the last element unpadded.
        io::copy(&mut self.reader.by_ref().take(tag.padding() as u64), &mut io::sink())?;
        Ok(values)
    }

    /// Reading past the padding makes a compressed stream verify its checksum.
    pub(super) fn finish(self) -> io::Result<()> {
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
