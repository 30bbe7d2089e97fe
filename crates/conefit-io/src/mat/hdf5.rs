//! Version 7.3, which is HDF5 behind MATLAB's header.
//!
//! A dense variable is a data set with its sides reversed, and a complex number is a compound of
//! `real` and `imag`. A sparse one is a group of `jc`, `ir` and `data`. Attributes give the class.

use std::collections::HashMap;
use std::io::{self, Cursor, Read};

use hdf5_pure::{
    AttrValue, DType, Dataset, Datatype, DatatypeByteOrder, File, Group, Object, ReadSeekSource,
};

use super::old_layout::Upgraded;
use super::{Archive, Listed, NUMERIC, class_name, not_text, rows_of_text};
use crate::geometry::entries;
use crate::limits::{MOST_HEADER_BYTES, check_inflated};
use crate::parts::{Parts, indices};
use crate::raw::{self, Endian};
use crate::{Contents, Dtype, Error, Format, Order, Variable};

/// The library returns bytes, so reading about this many at a time avoids a second whole copy.
const SLAB_BYTES: u64 = 1 << 20;

type Attributes = HashMap<String, AttrValue>;

struct Hdf5 {
    length: u64,
    objects: Vec<Object>,
}

/// The bytes of a data set, fetched a few whole chunks at a time.
struct Slabs<'a> {
    dataset: &'a Dataset,
    next_row: u64,
    rows_at_once: u64,
    slab: Cursor<Vec<u8>>,
}

pub(super) fn open(file: std::fs::File, length: u64) -> Result<Listed, Error> {
    let source = ReadSeekSource::new(file).map_err(|error| fault(error.into()))?;
    let root = File::from_source(Upgraded(source)).map_err(fault)?.root();
    let mut file = Hdf5 { length, objects: Vec::new() };
    let mut variables = Vec::new();
    for (name, dataset) in root.iter_datasets().map_err(fault)? {
        variables.push(file.describe_dataset(name, &dataset)?);
        file.objects.push(Object::Dataset(Box::new(dataset)));
    }
    // The members of cells and the state of objects are in `#refs#` and `#subsystem#`.
    for (name, group) in root.iter_groups().map_err(fault)?.filter(|it| !it.0.starts_with('#')) {
        variables.push(describe_group(name, &group)?);
        file.objects.push(Object::Group(group));
    }
    Ok((Box::new(file), variables))
}

impl Archive for Hdf5 {
    fn array(&mut self, at: usize, variable: &Variable) -> Result<Contents, Error> {
        let empty = || {
            let class = NUMERIC.iter().find(|it| it.class_name == variable.class);
            let real = match class {
                Some(class) => class.dtype.no_values(),
                None if variable.class.ends_with("logical") => Dtype::U8.no_values(),
                None => Dtype::F64.no_values(),
            };
            Parts { real, imaginary: None }
        };
        match &self.objects[at] {
            Object::Dataset(dataset) => {
                let is_empty = variable.shape.contains(&0);
                let parts = if is_empty { empty() } else { self.parts(dataset)? };
                parts.dense(Format::Mat, &variable.shape, Order::F)
            }
            Object::Group(group) => {
                let member = |name| self.parts(&group.dataset(name).map_err(fault)?);
                let starts = indices(member("jc")?.real)?;
                let (rows, parts) = match starts.last() {
                    Some(0) => (Vec::new(), empty()),
                    _ => (indices(member("ir")?.real)?, member("data")?),
                };
                let shape = (variable.shape[0], variable.shape[1]);
                parts.compressed_columns(Format::Mat, shape, starts, rows)
            }
            _ => Err(Error::Damaged(format!("{variable} has no values"))),
        }
    }

    fn texts(&mut self, at: usize, variable: &Variable) -> Result<Vec<String>, Error> {
        let Object::Dataset(dataset) = &self.objects[at] else { return Err(not_text()) };
        // Many members of a cell may refer to one long text, so they share one allowance.
        let mut allowance = MOST_HEADER_BYTES;
        if variable.class != "cell" {
            return self.rows_of_text(dataset, variable, &mut allowance);
        }
        // An opened member takes about a kilobyte.
        check_inflated(self.stored_bytes(dataset)?.saturating_mul(128), self.length)?;
        let text = |member: &Object| {
            let Object::Dataset(member) = member else { return Err(not_text()) };
            let variable = self.describe_dataset(String::new(), member)?;
            let mut rows = self.rows_of_text(member, &variable, &mut allowance)?;
            if rows.len() > 1 { Err(not_text()) } else { Ok(rows.pop().unwrap_or_default()) }
        };
        dataset.dereference().map_err(fault)?.iter().map(text).collect()
    }
}

impl Hdf5 {
    fn describe_dataset(&self, name: String, dataset: &Dataset) -> Result<Variable, Error> {
        let (attributes, stored) =
            (dataset.attrs().map_err(fault)?, dataset.dtype().map_err(fault)?);
        let mut shape = sides(dataset)?;
        shape.reverse();
        if number(&attributes, "MATLAB_empty").is_some_and(|flag| flag != 0) {
            // An empty array holds its shape in place of values.
            if entries(&shape).is_none_or(|count| count > 64) {
                return Err(Error::Damaged(format!("the empty variable {name:?} has no shape")));
            }
            shape = indices(self.parts(dataset)?.real)?.iter().map(|&it| it as usize).collect();
        }
        shape.resize(shape.len().max(2), 1);
        let unmarked = NUMERIC.iter().find(|it| Some(it.dtype) == dtype(&stored));
        let class = class(&attributes).or(unmarked.map(|it| it.class_name)).unwrap_or("object");
        let numeric = class == "logical" || NUMERIC.iter().any(|it| it.class_name == class);
        if attributes.contains_key("MATLAB_object_decode") {
            shape.clear();
        }
        let class = class_name(class, false, matches!(stored, DType::Compound(_)));
        Ok(Variable { name, shape, class, numeric })
    }

    fn rows_of_text(
        &self,
        dataset: &Dataset,
        variable: &Variable,
        allowance: &mut usize,
    ) -> Result<Vec<String>, Error> {
        let (rows, columns) = match (variable.class.as_str(), &variable.shape[..]) {
            (_, [0, _] | [_, 0]) => return Ok(Vec::new()),
            ("char", &[rows, columns]) => (rows, columns),
            _ => return Err(not_text()),
        };
        let bytes =
            rows.saturating_mul(columns.saturating_mul(2).saturating_add(size_of::<String>()));
        let limit = MOST_HEADER_BYTES as u64;
        *allowance = allowance.checked_sub(bytes).ok_or(Error::Inflated { limit })?;
        let codes = indices(self.parts(dataset)?.real).map_err(|_| not_text())?;
        Ok(rows_of_text(rows, &codes))
    }

    /// The size of a data set, once it and its chunks are known to be within the limit. Chunks
    /// that were never written take no room in the file, so its length proves nothing.
    fn stored_bytes(&self, dataset: &Dataset) -> Result<u64, Error> {
        let size = dataset.element_size().map_err(fault)?;
        let bytes = |sides: Vec<u64>| sides.into_iter().fold(size, u64::saturating_mul);
        check_inflated(dataset.chunk_shape().map_err(fault)?.map_or(0, bytes), self.length)?;
        let whole = bytes(dataset.shape().map_err(fault)?);
        check_inflated(whole, self.length).map(|()| whole)
    }

    fn parts(&self, dataset: &Dataset) -> Result<Parts, Error> {
        let (dtype, endian, is_complex) = number_type(dataset)?;
        let bytes = self.stored_bytes(dataset)?;
        let first = |sides: Vec<u64>| sides.first().copied().unwrap_or(1).max(1);
        let row_bytes = bytes / first(dataset.shape().map_err(fault)?);
        let chunk_rows = dataset.chunk_shape().map_err(fault)?.map_or(1, first);
        // Every fetch walks the index of chunks, so a large data set takes large slabs.
        let slab_bytes = SLAB_BYTES.max(bytes / 16);
        let rows_at_once = slab_bytes.div_ceil(row_bytes.max(1)).next_multiple_of(chunk_rows);
        let mut slabs = Slabs { dataset, next_row: 0, rows_at_once, slab: Cursor::default() };
        let count = usize::try_from(bytes / dtype.size() as u64).unwrap_or(usize::MAX);
        Ok(Parts::interleaved(raw::read(&mut slabs, dtype, count, endian)?, is_complex))
    }
}

impl Read for Slabs<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.slab.position() == self.slab.get_ref().len() as u64 {
            self.slab = Cursor::default();
            let slab = self.dataset.read_raw_rows(self.next_row, self.rows_at_once);
            *self.slab.get_mut() = slab
                .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error.to_string()))?;
            self.next_row += self.rows_at_once;
        }
        self.slab.read(buffer)
    }
}

fn describe_group(name: String, group: &Group) -> Result<Variable, Error> {
    let attributes = group.attrs().map_err(fault)?;
    let class = class(&attributes).unwrap_or("group");
    let Some(rows) = number(&attributes, "MATLAB_sparse") else {
        return Ok(Variable { name, shape: Vec::new(), class: class.to_owned(), numeric: false });
    };
    let starts = entries(&sides(&group.dataset("jc").map_err(fault)?)?).unwrap_or(usize::MAX);
    let shape = vec![rows.try_into().unwrap_or(usize::MAX), starts.saturating_sub(1)];
    // A matrix of zeros has no `data`.
    let is_complex =
        matches!(group.dataset("data").and_then(|it| it.dtype()), Ok(DType::Compound(_)));
    Ok(Variable { name, shape, class: class_name(class, true, is_complex), numeric: true })
}

/// The type and the byte order of each number or part, and whether the numbers are complex.
fn number_type(dataset: &Dataset) -> Result<(Dtype, Endian, bool), Error> {
    let (stored, whole) = (dataset.dtype().map_err(fault)?, dataset.datatype().map_err(fault)?);
    let refuse = || Error::Unsupported(format!("numbers of HDF5 type {stored} are not read"));
    let (named, part, is_complex) = match (&stored, &whole) {
        (DType::Compound(names), Datatype::Compound { size, members }) => match &members[..] {
            [real, imaginary]
                if (real.name.as_str(), imaginary.name.as_str()) == ("real", "imag")
                    && real.datatype == imaginary.datatype
                    && (real.byte_offset, imaginary.byte_offset) == (0, u64::from(size / 2))
                    && real.datatype.type_size().checked_mul(2) == Some(*size) =>
            {
                (&names[0].1, &real.datatype, true)
            }
            _ => return Err(refuse()),
        },
        _ => (&stored, &whole, false),
    };
    let order = match part {
        Datatype::FixedPoint(integer) => integer.byte_order(),
        Datatype::FloatingPoint(float) => float.byte_order(),
        _ => return Err(refuse()),
    };
    let endian = match order {
        DatatypeByteOrder::LittleEndian => Endian::Little,
        DatatypeByteOrder::BigEndian => Endian::Big,
        _ => return Err(refuse()),
    };
    Ok((dtype(named).ok_or_else(refuse)?, endian, is_complex))
}

fn dtype(stored: &DType) -> Option<Dtype> {
    Some(match stored {
        DType::F32 => Dtype::F32,
        DType::F64 => Dtype::F64,
        DType::I8 => Dtype::I8,
        DType::I16 => Dtype::I16,
        DType::I32 => Dtype::I32,
        DType::I64 => Dtype::I64,
        DType::U8 => Dtype::U8,
        DType::U16 => Dtype::U16,
        DType::U32 => Dtype::U32,
        DType::U64 => Dtype::U64,
        _ => return None,
    })
}

fn sides(dataset: &Dataset) -> Result<Vec<usize>, Error> {
    let sides = dataset.shape().map_err(fault)?.into_iter();
    Ok(sides.map(|side| side.try_into().unwrap_or(usize::MAX)).collect())
}

fn class(attributes: &Attributes) -> Option<&str> {
    attributes.get("MATLAB_class")?.as_str()
}

fn number(attributes: &Attributes, name: &str) -> Option<u64> {
    attributes.get(name)?.as_u64()
}

fn fault(error: hdf5_pure::Error) -> Error {
    match error {
        hdf5_pure::Error::Io(error) => error.into(),
        _ => Error::Damaged(error.to_string()),
    }
}
