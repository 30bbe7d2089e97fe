//! Lists the variables from their first bytes, then reads only the one that is wanted.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::bufread::ZlibDecoder;

use super::element::{Elements, read_outer_tag};
use super::{COMPLEX, HEADER_BYTES, IMAGE_SIDES, LOGICAL, NUMERIC, VERSION, class, tag};
use crate::geometry::entries;
use crate::raw::Endian;
use crate::source::choose;
use crate::{Contents, Dataset, Dtype, Error, Format, Image, Order, Variable};

const HDF5_VERSION: u16 = 0x0200;
/// Deflate codes at best 258 bytes in two bits.
const GREATEST_INFLATION: u64 = 1032;

pub(crate) fn read(path: &Path, name: Option<&str>) -> Result<Contents, Error> {
    let mut file = MatFile::open(path)?;
    let (offsets, variables) = file.list()?;
    let chosen = choose(&variables, name)?;
    let (name, data) = (&variables[chosen].name, file.array(offsets[chosen])?);

    let mut side = |name| {
        let at = variables.iter().rposition(|it| it.name == name && it.shape == [1, 1])?;
        let side = file.array(offsets[at]).ok()?.feature(0)[0];
        (side >= 1.0 && side.fract() == 0.0).then_some(side as usize)
    };
    let [height, width] = IMAGE_SIDES.map(&mut side);
    let image = height.zip(width).map(|(height, width)| Image { height, width, order: Order::F });

    let (data, variable) = (data.with_image_if_it_fits(image), Some(name.clone()));
    Ok(Contents { variable, variables, image, ..Contents::new(data, Format::Mat) })
}

struct MatFile {
    reader: BufReader<File>,
    length: u64,
    endian: Endian,
}

/// A variable whose description has been read.
struct Opened<'a> {
    variable: Variable,
    /// `None` unless the variable holds real numbers.
    storage: Option<Storage>,
    rest: Elements<'a>,
    /// Where the next variable starts.
    end: u64,
}

enum Storage {
    /// With the declared type.
    Dense(Dtype),
    Sparse {
        logical: bool,
    },
}

impl MatFile {
    fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        let mut reader = BufReader::new(file);
        let mut header = Vec::new();
        reader.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut header)?;

        let refuse = |kind| {
            let advice = "MAT-files of versions 5 to 7 are read, such as `save -v7` writes";
            Err(Error::Unsupported(format!("this is {kind}; {advice}")))
        };
        // Version 4 has no header, and starts with a small 32-bit number.
        if header.iter().take(4).any(|&byte| byte == 0) {
            return refuse("a version 4 MAT-file, or none at all");
        }
        let (version, endian) = match *header.get(124..HEADER_BYTES).ok_or(Error::Truncated)? {
            [a, b, b'I', b'M'] => (u16::from_le_bytes([a, b]), Endian::Little),
            [a, b, b'M', b'I'] => (u16::from_be_bytes([a, b]), Endian::Big),
            _ => return refuse("not a MAT-file"),
        };
        match version {
            VERSION => Ok(Self { reader, length, endian }),
            HDF5_VERSION => refuse("a version 7.3 MAT-file"),
            _ => refuse("a MAT-file of unknown version"),
        }
    }

    /// Every variable, and where each starts.
    fn list(&mut self) -> Result<(Vec<u64>, Vec<Variable>), Error> {
        let (mut offsets, mut variables) = (Vec::new(), Vec::new());
        let mut offset = HEADER_BYTES as u64;
        while offset < self.length {
            let Opened { variable, end, .. } = self.variable(offset)?;
            // MATLAB keeps the state of its objects in a variable with no name.
            if !variable.name.is_empty() {
                offsets.push(offset);
                variables.push(variable);
            }
            offset = end;
        }
        Ok((offsets, variables))
    }

    fn array(&mut self, offset: u64) -> Result<Dataset, Error> {
        let Opened { variable, storage, rest, .. } = self.variable(offset)?;
        let declared = match (storage, &variable.shape[..]) {
            (_, shape @ [_, _, _, _, ..]) => return Err(Error::Dimensions(shape.len())),
            (Some(Storage::Dense(declared)), _) => declared,
            (Some(Storage::Sparse { logical }), &[rows, columns]) => {
                return rest.sparse((rows, columns), logical);
            }
            _ => {
                let reason = format!("{variable} is not an array of real numbers");
                return Err(Error::Unsupported(reason));
            }
        };
        let count = entries(&variable.shape)
            .ok_or_else(|| Error::Damaged(format!("{variable} is larger than any file")))?;
        let values = rest.numbers(count)?;
        // The class decides whether results are in single precision, however it was stored.
        let values = match (declared == Dtype::F32, values.dtype() == Dtype::F32) {
            (true, false) => values.to_real::<f32>().into(),
            (false, true) => values.to_real::<f64>().into(),
            _ => values,
        };
        Dataset::new(values, &variable.shape, Order::F)
    }

    fn variable(&mut self, offset: u64) -> Result<Opened<'_>, Error> {
        self.reader.seek(SeekFrom::Start(offset))?;
        let (mut kind, mut length) = read_outer_tag(&mut self.reader, self.endian)?;
        let stored = u64::from(length);
        let end = offset + 8 + stored;
        if end > self.length {
            return Err(Error::TooShort { announced: end, found: self.length });
        }
        let body = self.reader.by_ref().take(stored);
        let body: Box<dyn Read> = if kind == tag::COMPRESSED {
            let mut inflated = ZlibDecoder::new(body);
            (kind, length) = read_outer_tag(&mut inflated, self.endian)?;
            Box::new(inflated)
        } else {
            Box::new(body)
        };
        if kind != tag::MATRIX {
            return Err(Error::Damaged(format!("no variable starts at byte {offset}")));
        }
        if u64::from(length) > stored * GREATEST_INFLATION {
            let reason = format!("{stored} compressed bytes cannot hold the {length} they claim");
            return Err(Error::Damaged(reason));
        }

        let mut rest = Elements::new(body, length, self.endian);
        let flags = rest.words()?.first().copied().unwrap_or_default();
        let shape = if flags & 0xff == class::OPAQUE { Vec::new() } else { rest.words()? };
        let shape = shape.into_iter().map(|side| side as usize).collect();
        let name = String::from_utf8_lossy(&rest.bytes()?).into_owned();
        let (variable, storage) = describe(name, shape, flags);
        Ok(Opened { variable, storage, rest, end })
    }
}

fn describe(name: String, shape: Vec<usize>, flags: u32) -> (Variable, Option<Storage>) {
    let (code, is_complex) = (flags & 0xff, flags & COMPLEX != 0);
    let logical = flags & LOGICAL != 0;
    let dense = NUMERIC.iter().find(|numeric| numeric.class == code);
    let kind = match (dense, code) {
        (Some(_), _) if logical => "logical",
        (Some(numeric), _) => numeric.class_name,
        (None, class::CELL) => "cell",
        (None, class::STRUCT) => "struct",
        (None, class::CHAR) => "char",
        (None, class::SPARSE) if logical => "sparse logical",
        (None, class::SPARSE) => "sparse",
        (None, class::FUNCTION) => "function",
        (None, _) => "object",
    };
    let class = if is_complex { format!("complex {kind}") } else { kind.to_owned() };
    let sparse = (code == class::SPARSE).then_some(Storage::Sparse { logical });
    let storage = dense.map(|numeric| Storage::Dense(numeric.dtype)).or(sparse);
    (Variable { name, shape, class, numeric: storage.is_some() }, storage.filter(|_| !is_complex))
}
