//! NumPy's `.npy`. npyz reads and writes the header; the values go in bulk.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;

use npyz::{Endianness, NpyHeader, TypeChar, WriteOptions, WriterBuilder};

use crate::geometry::entries;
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

pub(crate) fn read(path: &Path, name: Option<&str>) -> Result<Contents, Error> {
    let mut file = File::open(path)?;
    if let Some(name) = name {
        let reason = format!("a .npy file holds one unnamed array, so leave out \":{name}\"");
        return Err(Error::Unsupported(reason));
    }
    let header = read_header(&mut file)?;
    let npyz::DType::Plain(code) = header.dtype() else { return Err(not_plain()) };
    let (kind, size) = (code.type_char(), code.size_field());
    let dtype = match (kind, size) {
        (TypeChar::Bool, 1) => Some(Dtype::U8),
        (TypeChar::Float, 2) => Some(Dtype::U16),
        _ => TYPES.iter().find(|it| (it.0, it.1.size() as u64) == (kind, size)).map(|it| it.1),
    };
    let dtype = dtype.ok_or_else(|| {
        Error::Unsupported(format!(
            "the array has dtype '{code}', but must hold integers or real floats of up to 64 bits"
        ))
    })?;

    let shape: Vec<_> =
        header.shape().iter().map(|&side| side.try_into().unwrap_or(usize::MAX)).collect();
    if !(1..=3).contains(&shape.len()) {
        return Err(Error::Dimensions(shape.len()));
    }
    let count = entries(&shape).ok_or_else(impossible_size)?;
    let announced = (count as u64).saturating_mul(size).saturating_add(file.stream_position()?);
    let found = file.metadata()?.len();
    if announced > found {
        return Err(Error::TooShort { announced, found });
    }

    let endian = if code.endianness() == Endianness::Big { Endian::Big } else { Endian::Little };
    let values = match raw::read(&mut file, dtype, count, endian)? {
        Values::U16(bits) if kind == TypeChar::Float => {
            Values::F32(bits.into_iter().map(|bits| half::f16::from_bits(bits).into()).collect())
        }
        values => values,
    };
    let order = if header.order() == npyz::Order::C { Order::C } else { Order::F };
    Ok(Contents::new(Dataset::new(values, &shape, order)?, Format::Npy))
}

pub(crate) fn write(writer: &mut dyn Write, data: &Dataset) -> Result<(), Error> {
    let dtype = data.dtype();
    let kind = TYPES.iter().find(|it| it.1 == dtype).expect("every type has a code").0;
    let code = format!("{}{}{}", Endianness::of_machine().to_str(), kind.to_str(), dtype.size());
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
    Ok(raw::write(writer, data, order)?)
}

/// npyz allocates the length that a header claims, recurses into its brackets and multiplies its
/// numbers unchecked, so all three are bounded before it sees them.
fn read_header(reader: &mut dyn Read) -> Result<NpyHeader, Error> {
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
    Ok(NpyHeader::from_reader(&bytes[..])?)
}

fn not_plain() -> Error {
    Error::Unsupported("the array is structured, but must hold plain numbers".to_owned())
}

fn impossible_size() -> Error {
    Error::Damaged("its header claims an array larger than any file".to_owned())
}
