//! Level 5, which `save -v6` and `save -v7` write.
//!
//! After a 128-byte header comes one element per variable, compressed or not. Every element is a
//! type, a length and that many bytes. A variable's bytes are elements again: flags, dimensions,
//! name and values. A sparse one has its row indices and column starts before the values.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use flate2::bufread::ZlibDecoder;

use super::element::{Elements, read_outer_tag};
use super::{
    Archive, COMPLEX, HEADER_BYTES, LOGICAL, Listed, NUMERIC, class, class_name, not_text, tag,
};
use crate::geometry::entries;
use crate::limits::{MOST_HEADER_BYTES, check_inflated};
use crate::raw::Endian;
use crate::{Contents, Dtype, Error, Format, Order, Variable};

/// Deflate codes at best 258 bytes in two bits.
const GREATEST_INFLATION: u64 = 1032;

struct Level5 {
    reader: BufReader<File>,
    length: u64,
    endian: Endian,
    offsets: Vec<u64>,
}

/// A variable whose description has been read.
struct Opened<'a> {
    variable: Variable,
    flags: u32,
    rest: Elements<'a>,
    /// Its length once inflated.
    bytes: u32,
    /// Where the next variable starts.
    end: u64,
}

/// Lists the variables from their first bytes.
pub(super) fn open(reader: BufReader<File>, length: u64, endian: Endian) -> Result<Listed, Error> {
    list(reader, length, endian)
        .map(|(file, variables)| (Box::new(file) as Box<dyn Archive>, variables))
}

/// Reads each member of the cell array with this name, if there is one.
pub(super) fn cells<T>(
    reader: BufReader<File>,
    length: u64,
    endian: Endian,
    name: &str,
    mut read: impl FnMut(&mut Elements<'_>) -> Result<T, Error>,
) -> Result<Option<Vec<T>>, Error> {
    let (mut file, variables) = list(reader, length, endian)?;
    let Some(at) = variables.iter().rposition(|it| it.name == name && it.class == "cell") else {
        return Ok(None);
    };
    let Opened { variable, mut rest, bytes, .. } = file.variable(file.offsets[at])?;
    check_inflated(bytes.into(), length)?;
    let members = (0..entries(&variable.shape).unwrap_or(usize::MAX))
        .map(|_| read(&mut rest))
        .collect::<Result<_, _>>()?;
    rest.finish()?;
    Ok(Some(members))
}

fn list(
    reader: BufReader<File>,
    length: u64,
    endian: Endian,
) -> Result<(Level5, Vec<Variable>), Error> {
    let mut file = Level5 { reader, length, endian, offsets: Vec::new() };
    let (mut offset, mut variables) = (HEADER_BYTES as u64, Vec::new());
    while offset < length {
        let Opened { variable, end, .. } = file.variable(offset)?;
        // MATLAB keeps the state of its objects in a variable with no name.
        if !variable.name.is_empty() {
            file.offsets.push(offset);
            variables.push(variable);
        }
        offset = end;
    }
    Ok((file, variables))
}

impl Archive for Level5 {
    fn array(&mut self, at: usize, variable: &Variable) -> Result<Contents, Error> {
        let file_bytes = self.length;
        let Opened { flags, mut rest, bytes, .. } = self.variable(self.offsets[at])?;
        check_inflated(bytes.into(), file_bytes)?;
        let contents = numeric(flags, &variable.shape, &mut rest, file_bytes)?;
        rest.finish()?;
        Ok(contents)
    }

    fn texts(&mut self, at: usize, variable: &Variable) -> Result<Vec<String>, Error> {
        let Opened { flags, mut rest, bytes, .. } = self.variable(self.offsets[at])?;
        if bytes as usize > MOST_HEADER_BYTES {
            return Err(Error::Inflated { limit: MOST_HEADER_BYTES as u64 });
        }
        let texts = match (flags & 0xff, &variable.shape[..]) {
            (class::CHAR, &[rows, _]) => rest.rows_of_text(rows),
            (class::CELL, &[1, count] | &[count, 1]) => {
                (0..count).map(|_| rest.text_in_cell()).collect()
            }
            _ => Err(not_text()),
        }?;
        rest.finish()?;
        Ok(texts)
    }
}

impl Level5 {
    fn variable(&mut self, offset: u64) -> Result<Opened<'_>, Error> {
        self.reader.seek(SeekFrom::Start(offset))?;
        let (mut kind, mut bytes) = read_outer_tag(&mut self.reader, self.endian)?;
        let stored = u64::from(bytes);
        let end = offset + 8 + stored;
        if end > self.length {
            return Err(Error::TooShort { announced: end, found: self.length });
        }
        let body = self.reader.by_ref().take(stored);
        let body: Box<dyn Read> = if kind == tag::COMPRESSED {
            let mut inflated = ZlibDecoder::new(body);
            (kind, bytes) = read_outer_tag(&mut inflated, self.endian)?;
            Box::new(inflated)
        } else {
            Box::new(body)
        };
        if kind != tag::MATRIX {
            return Err(Error::Damaged(format!("no variable starts at byte {offset}")));
        }
        if u64::from(bytes) > stored * GREATEST_INFLATION {
            let reason = format!("{stored} compressed bytes cannot hold the {bytes} they claim");
            return Err(Error::Damaged(reason));
        }
        let mut rest = Elements::new(body, bytes, self.endian);
        let (flags, shape, name) = rest.description()?;
        Ok(Opened { variable: describe(name, shape, flags), flags, rest, bytes, end })
    }
}

/// The rest of a numeric array.
pub(super) fn numeric(
    flags: u32,
    shape: &[usize],
    rest: &mut Elements<'_>,
    file_bytes: u64,
) -> Result<Contents, Error> {
    let variable = describe("an array".to_owned(), shape.into(), flags);
    if !variable.numeric {
        return Err(Error::Unsupported(format!("{variable} holds no numbers")));
    }
    let is_complex = flags & COMPLEX != 0;
    if flags & 0xff == class::SPARSE {
        let [rows, columns] = variable.shape[..] else {
            return Err(Error::Damaged(format!("{variable} is not a matrix")));
        };
        return rest.sparse((rows, columns), flags & LOGICAL != 0, is_complex);
    }
    let count = entries(&variable.shape)
        .ok_or_else(|| Error::Damaged(format!("{variable} is larger than any file")))?;
    let is_single = NUMERIC.iter().any(|it| (it.class, it.dtype) == (flags & 0xff, Dtype::F32));
    if is_single {
        check_inflated((count as u64).saturating_mul(4 << u8::from(is_complex)), file_bytes)?;
    }
    // The class decides whether results are in single precision, however it was stored.
    let parts = rest.dense(count, is_complex)?.map(|values| {
        match (is_single, values.dtype() == Dtype::F32) {
            (true, false) => values.to_real::<f32>().into(),
            (false, true) => values.to_real::<f64>().into(),
            _ => values,
        }
    });
    parts.dense(Format::Mat, &variable.shape, Order::F)
}

fn describe(name: String, shape: Vec<usize>, flags: u32) -> Variable {
    let code = flags & 0xff;
    let (dense, is_sparse) = (NUMERIC.iter().find(|it| it.class == code), code == class::SPARSE);
    let numeric = dense.is_some() || is_sparse;
    let class = match (dense, code) {
        _ if numeric && flags & LOGICAL != 0 => "logical",
        (Some(dense), _) => dense.class_name,
        (None, class::SPARSE) => "double",
        (None, class::CELL) => "cell",
        (None, class::STRUCT) => "struct",
        (None, class::CHAR) => "char",
        (None, class::FUNCTION) => "function",
        (None, _) => "object",
    };
    Variable { name, shape, class: class_name(class, is_sparse, flags & COMPLEX != 0), numeric }
}
