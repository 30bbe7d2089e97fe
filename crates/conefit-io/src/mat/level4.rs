//! Level 4, which `save -v4` writes.
//!
//! The file has no header. Each variable is five 32-bit numbers (type, rows, columns, whether it is
//! complex, length of the name), the name and the values. The decimal digits of the type give the
//! byte order, a zero, the type of number and the kind of matrix.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use super::{Archive, Listed, class_name, not_text, rows_of_text};
use crate::limits::MOST_HEADER_BYTES;
use crate::parts::{Parts, check_triplets, indices};
use crate::raw::{self, Endian};
use crate::{Contents, Dtype, Error, Format, Order, Values, Variable};

const DTYPES: [Dtype; 6] = [Dtype::F64, Dtype::F32, Dtype::I32, Dtype::I16, Dtype::U16, Dtype::U8];
const LONGEST_NAME: usize = 4096;

struct Level4 {
    reader: BufReader<File>,
    length: u64,
    matrices: Vec<Matrix>,
}

/// A variable as it is stored.
#[derive(Clone, Copy)]
struct Matrix {
    kind: Kind,
    dtype: Dtype,
    endian: Endian,
    rows: usize,
    columns: usize,
    is_complex: bool,
    /// Where its values start.
    offset: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Dense,
    Text,
    /// Columns of row, column, real part and perhaps imaginary part. The last row is the shape.
    Sparse,
}

pub(super) fn open(reader: BufReader<File>, length: u64) -> Result<Listed, Error> {
    let mut file = Level4 { reader, length, matrices: Vec::new() };
    let (mut offset, mut variables) = (0, Vec::new());
    while offset < length {
        let (name, matrix, end) = file.matrix(offset)?;
        let shape = match matrix.kind {
            Kind::Sparse => vec![file.side(matrix, 0)?, file.side(matrix, 1)?],
            _ => vec![matrix.rows, matrix.columns],
        };
        let numeric = matrix.kind != Kind::Text;
        let class = if numeric { "double" } else { "char" };
        let class = class_name(class, matrix.kind == Kind::Sparse, matrix.is_complex);
        variables.push(Variable { name, shape, class, numeric });
        file.matrices.push(matrix);
        offset = end;
    }
    Ok((Box::new(file), variables))
}

impl Archive for Level4 {
    fn array(&mut self, at: usize, variable: &Variable) -> Result<Contents, Error> {
        let matrix @ Matrix { rows, is_complex, .. } = self.matrices[at];
        if matrix.kind == Kind::Dense {
            let count = rows * matrix.columns;
            let real = self.values(matrix, 0, count)?;
            let imaginary = is_complex.then(|| self.values(matrix, count, count)).transpose()?;
            return Parts { real, imaginary }.dense(Format::Mat, &variable.shape, Order::F);
        }
        let shape = (variable.shape[0], variable.shape[1]);
        check_triplets(shape.1, rows, is_complex, self.length)?;
        let mut column = |column: usize| self.values(matrix, column * rows, rows - 1);
        let (rows, columns) = (from_zero(column(0)?)?, from_zero(column(1)?)?);
        let (real, imaginary) = (column(2)?, is_complex.then(|| column(3)).transpose()?);
        Parts { real, imaginary }.triplets(Format::Mat, shape, &rows, &columns)
    }

    fn texts(&mut self, at: usize, _: &Variable) -> Result<Vec<String>, Error> {
        let matrix = self.matrices[at];
        let count = matrix.rows * matrix.columns;
        if matrix.kind != Kind::Text || count > MOST_HEADER_BYTES / size_of::<f64>() {
            return Err(not_text());
        }
        let codes = indices(self.values(matrix, 0, count)?).map_err(|_| not_text())?;
        Ok(rows_of_text(matrix.rows, &codes))
    }
}

impl Level4 {
    /// The name and the storage of the variable at `offset`, and where it ends.
    fn matrix(&mut self, offset: u64) -> Result<(String, Matrix, u64), Error> {
        let mut words = [[0; 4]; 5];
        self.reader.seek(SeekFrom::Start(offset))?;
        self.reader.read_exact(words.as_flattened_mut())?;
        let endian = if u32::from_le_bytes(words[0]) < 5000 { Endian::Little } else { Endian::Big };
        let [code, rows, columns, complex, name_length] = words.map(|it| endian.u32(it) as usize);
        let no_variable = || match offset {
            0 => Error::Unsupported("this is not a MAT-file".to_owned()),
            _ => Error::Damaged(format!("no variable starts at byte {offset}")),
        };
        if (2000..5000).contains(&code) {
            return Err(Error::Unsupported("VAX and Cray numbers are not read".to_owned()));
        }
        let dtype = *DTYPES.get(code % 1000 / 10).ok_or_else(no_variable)?;
        let kind =
            *[Kind::Dense, Kind::Text, Kind::Sparse].get(code % 10).ok_or_else(no_variable)?;
        let is_sparse = kind == Kind::Sparse;
        if code >= 2000
            || complex > 1
            || !(1..=LONGEST_NAME).contains(&name_length)
            || is_sparse && (rows == 0 || !(3..=4).contains(&columns))
        {
            return Err(no_variable());
        }
        let mut name = vec![0; name_length];
        self.reader.read_exact(&mut name)?;
        let name = String::from_utf8_lossy(&name).trim_end_matches('\0').to_owned();

        let offset = offset + (size_of_val(&words) + name_length) as u64;
        let size = dtype.size() as u64 * if is_sparse { 1 } else { 1 + complex as u64 };
        let end = (rows as u64 * columns as u64).saturating_mul(size).saturating_add(offset);
        if end > self.length {
            return Err(Error::TooShort { announced: end, found: self.length });
        }
        let is_complex = if is_sparse { columns == 4 } else { complex == 1 };
        Ok((name, Matrix { kind, dtype, endian, rows, columns, is_complex, offset }, end))
    }

    fn side(&mut self, sparse: Matrix, side: usize) -> Result<usize, Error> {
        let last = (side + 1) * sparse.rows - 1;
        Ok(indices(self.values(sparse, last, 1)?)?[0] as usize)
    }

    fn values(&mut self, matrix: Matrix, first: usize, count: usize) -> Result<Values, Error> {
        let offset = matrix.offset + first as u64 * matrix.dtype.size() as u64;
        self.reader.seek(SeekFrom::Start(offset))?;
        raw::read(&mut self.reader, matrix.dtype, count, matrix.endian)
    }
}

fn from_zero(values: Values) -> Result<Vec<u32>, Error> {
    let lowered = indices(values)?.into_iter().map(|index| index.checked_sub(1));
    lowered
        .collect::<Option<_>>()
        .ok_or_else(|| Error::Damaged("a sparse matrix has the index 0".to_owned()))
}
