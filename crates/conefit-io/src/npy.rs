//! NumPy's `.npy`. npyz reads and writes the header; the values go in bulk.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use npyz::{Endianness, NpyHeader, TypeChar, TypeStr, WriteOptions, WriterBuilder};

use crate::geometry::entries;
use crate::mapped::Access;
use crate::parts::Parts;
use crate::raw::{self, Endian};
use crate::{Contents, Dataset, Dtype, Error, Format, Order, Values};

/// NumPy's own limit. The header of a numeric array takes about a hundred bytes.
const LONGEST_HEADER: u32 = 10_000;

const TYPES: [(TypeChar, Dtype); 10] = [
    (TypeChar::Uint, Dtype::U8),
    (TypeChar::Uint, Dtype::U16),
    (TypeChar::Uint, Dtype::U32),
    (TypeChar::Uint, Dtype::U64),
    (TypeChar::Int, Dtype::I8),
    (TypeChar::Int, Dtype::I16),
    (TypeChar::Int, Dtype::I32),
    (TypeChar::Int, Dtype::I64),
    (TypeChar::Float, Dtype::F32),
    (TypeChar::Float, Dtype::F64),
];

/// What the start of an array says about it.
pub(crate) struct Header {
    pub(crate) shape: Vec<usize>,
    pub(crate) order: Order,
    code: TypeStr,
    /// Its own length.
    bytes: u64,
}

pub(crate) fn read(path: &Path, name: Option<&str>, access: Access) -> Result<Contents, Error> {
    let mut file = File::open(path)?;
    if let Some(name) = name {
        let reason = format!("a .npy file holds one unnamed array, so leave out \":{name}\"");
        return Err(Error::Unsupported(reason));
    }
    let (header, length) = (Header::read(&mut file)?, file.metadata()?.len());
    if !(1..=3).contains(&header.shape.len()) {
        return Err(Error::Dimensions(header.shape.len()));
    }
    let (count, storage) = header.storage(length)?;
    let is_plain = TYPES.iter().any(|it| (it.0, it.1) == (header.code.type_char(), storage.0));
    if is_plain && let Some(mapped) = access.map((&file, header.bytes), count, storage)? {
        let data = Dataset::from_store(mapped.into(), &header.shape, header.order)?;
        return Ok(Contents::new(data, Format::Npy));
    }
    header.values(&mut file, length)?.dense(Format::Npy, &header.shape, header.order)
}

pub(crate) fn write(
    writer: &mut dyn Write,
    data: &Dataset,
    imaginary: Option<&Dataset>,
) -> Result<(), Error> {
    let dtype = data.dtype();
    let kind = TYPES.iter().find(|it| it.1 == dtype).expect("every type has a code").0;
    let (kind, size) =
        if imaginary.is_some() { (TypeChar::Complex, 16) } else { (kind, dtype.size()) };
    let code = format!("{}{}{size}", Endianness::of_machine().to_str(), kind.to_str());
    let (order, header_order) = if raw::is_stored_in(data, Order::F) {
        (Order::F, npyz::Order::Fortran)
    } else {
        (Order::C, npyz::Order::C)
    };
    let shape: Vec<_> = data.array_shape().into_iter().map(|side| side as u64).collect();
    let writer = WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(code.parse().expect("the code is well formed")))
        .shape(&shape)
        .order(header_order)
        .writer(writer)
        .write_header_only()?;
    let Some(imaginary) = imaginary else { return Ok(raw::write(writer, data, order)?) };
    if imaginary.sides() != data.sides() {
        return Err(Error::Shape { found: imaginary.array_shape(), expected: data.array_shape() });
    }
    let [real, imaginary] = [data, imaginary].map(|part| part.values().to_real::<f64>());
    let pairs = Dataset::new(
        Vec::from_iter(real.into_iter().zip(imaginary).flat_map(<[f64; 2]>::from)),
        &[2 * data.values().len()],
        Order::F,
    )?;
    Ok(raw::write(writer, &pairs, order)?)
}

impl Header {
    pub(crate) fn read(reader: &mut dyn Read) -> Result<Self, Error> {
        let (header, bytes) = read_header(reader)?;
        let npyz::DType::Plain(code) = header.dtype() else { return Err(not_plain()) };
        let sides = header.shape().iter();
        let shape = sides.map(|&side| side.try_into().unwrap_or(usize::MAX)).collect();
        let order = if header.order() == npyz::Order::C { Order::C } else { Order::F };
        Ok(Self { shape, order, code, bytes })
    }

    /// NumPy's name for the type, such as `float32` or `str`.
    pub(crate) fn class(&self) -> String {
        let kind = match self.code.type_char() {
            TypeChar::Int => "int",
            TypeChar::Uint => "uint",
            TypeChar::Float => "float",
            TypeChar::Complex => "complex",
            TypeChar::Bool => return "bool".to_owned(),
            TypeChar::ByteStr => return "bytes".to_owned(),
            TypeChar::UnicodeStr => return "str".to_owned(),
            TypeChar::Object => return "object".to_owned(),
            _ => return self.code.to_string(),
        };
        format!("{kind}{}", self.code.size_field().saturating_mul(8))
    }

    /// The type that each number, or each part of one, is stored in.
    pub(crate) fn dtype(&self) -> Option<Dtype> {
        match (self.code.type_char(), self.code.size_field()) {
            (TypeChar::Bool, 1) => Some(Dtype::U8),
            (TypeChar::Float, 2) => Some(Dtype::U16),
            (TypeChar::Complex, 8) => Some(Dtype::F32),
            (TypeChar::Complex, 16) => Some(Dtype::F64),
            code => TYPES.iter().find(|it| (it.0, it.1.size() as u64) == code).map(|it| it.1),
        }
    }

    /// Reads the values that follow the header, in a file of `found` bytes.
    pub(crate) fn values(&self, reader: &mut dyn Read, found: u64) -> Result<Parts, Error> {
        let ((count, (dtype, endian)), kind) = (self.storage(found)?, self.code.type_char());
        let is_complex = kind == TypeChar::Complex;
        let count = count.saturating_mul(1 + usize::from(is_complex));
        let values = match raw::read(reader, dtype, count, endian)? {
            Values::U16(bits) if kind == TypeChar::Float => {
                Values::F32(bits.into_iter().map(|it| half::f16::from_bits(it).into()).collect())
            }
            values => values,
        };
        Ok(Parts::interleaved(values, is_complex))
    }

    /// The number of entries and how they are stored, if a file of `found` bytes has them all.
    fn storage(&self, found: u64) -> Result<(usize, (Dtype, Endian)), Error> {
        let code = &self.code;
        let dtype = self.dtype().ok_or_else(|| {
            Error::Unsupported(format!(
                "the array has dtype '{code}', but must hold integers or floats of up to 64 bits"
            ))
        })?;
        let count = entries(&self.shape).ok_or_else(impossible_size)?;
        let announced = (count as u64).saturating_mul(code.size_field()).saturating_add(self.bytes);
        if announced > found {
            return Err(Error::TooShort { announced, found });
        }
        let is_big = code.endianness() == Endianness::Big;
        Ok((count, (dtype, if is_big { Endian::Big } else { Endian::Little })))
    }
}

/// npyz allocates the length that a header claims, recurses into its brackets and multiplies its
/// numbers unchecked, so all three are bounded before it sees them.
fn read_header(reader: &mut dyn Read) -> Result<(NpyHeader, u64), Error> {
    let mut bytes = vec![0; 12];
    reader.read_exact(&mut bytes)?;
    let (start, length) = match bytes[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => (10, [a, b, 0, 0]),
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d] => (12, [a, b, c, d]),
        _ => return Err(Error::Unsupported("this is not a .npy file".to_owned())),
    };
    let length = u32::from_le_bytes(length);
    if !(2..=LONGEST_HEADER).contains(&length) {
        return Err(Error::Damaged(format!("its header claims to be {length} bytes long")));
    }
    bytes.resize(start + length as usize, 0);
    reader.read_exact(&mut bytes[12..])?;

    let text = String::from_utf8_lossy(&bytes[start..]);
    if text.matches(['{', '(', '[']).count() > 2 {
        return Err(not_plain());
    }
    text.split(|letter: char| !letter.is_ascii_digit())
        .filter(|digits| !digits.is_empty())
        .try_fold(1_u64, |product, digits| product.checked_mul(digits.parse::<u64>().ok()?.max(1)))
        .ok_or_else(impossible_size)?;
    Ok((NpyHeader::from_reader(&bytes[..])?, bytes.len() as u64))
}

fn not_plain() -> Error {
    Error::Unsupported("the array is structured, but must hold plain numbers".to_owned())
}

fn impossible_size() -> Error {
    Error::Damaged("its header claims an array larger than any file".to_owned())
}
