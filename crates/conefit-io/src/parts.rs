//! Real or complex values on their way to a dense or a sparse array.

use crate::limits::check_inflated;
use crate::values::with_vector;
use crate::{Contents, Dataset, Error, Format, Order, Values};

/// What one real entry of a sparse matrix may cost while it is put in its place.
const BYTES_PER_TRIPLET: u64 = 32;

/// The real parts of some numbers and, if they are complex, their imaginary parts.
pub(crate) struct Parts {
    pub(crate) real: Values,
    pub(crate) imaginary: Option<Values>,
}

impl Parts {
    /// Takes real values or, if `is_complex`, pairs of a real and an imaginary part.
    pub(crate) fn interleaved(values: Values, is_complex: bool) -> Self {
        if !is_complex {
            return Self { real: values, imaginary: None };
        }
        let part = |part: usize| {
            with_vector!(&values, vector => {
                vector.as_chunks::<2>().0.iter().map(|pair| pair[part]).collect::<Vec<_>>().into()
            })
        };
        Self { real: part(0), imaginary: Some(part(1)) }
    }

    pub(crate) fn map(self, change: impl Fn(Values) -> Values) -> Self {
        Self { real: change(self.real), imaginary: self.imaginary.map(change) }
    }

    pub(crate) fn dense(
        self,
        format: Format,
        shape: &[usize],
        order: Order,
    ) -> Result<Contents, Error> {
        self.arrange(format, |values| Dataset::new(values, shape, order))
    }

    pub(crate) fn triplets(
        self,
        format: Format,
        shape: (usize, usize),
        rows: &[u32],
        columns: &[u32],
    ) -> Result<Contents, Error> {
        self.arrange(format, |values| Dataset::from_triplets(shape, rows, columns, values))
    }

    /// Both lists of entries may have spare room at the end.
    pub(crate) fn compressed_columns(
        self,
        format: Format,
        shape: (usize, usize),
        starts: Vec<u32>,
        mut rows: Vec<u32>,
    ) -> Result<Contents, Error> {
        let count = starts.last().map_or(0, |&count| count as usize);
        rows.truncate(count);
        let make = |starts, rows, mut values: Values| {
            values.truncate(count);
            Dataset::from_compressed_columns(shape, starts, rows, values)
        };
        let imaginary = self.imaginary.map(|values| make(starts.clone(), rows.clone(), values));
        let imaginary = imaginary.transpose()?;
        Ok(Contents { imaginary, ..Contents::new(make(starts, rows, self.real)?, format) })
    }

    fn arrange(
        self,
        format: Format,
        make: impl Fn(Values) -> Result<Dataset, Error>,
    ) -> Result<Contents, Error> {
        let imaginary = self.imaginary.map(&make).transpose()?;
        Ok(Contents { imaginary, ..Contents::new(make(self.real)?, format) })
    }
}

/// Checks the memory that a list of entries will take, which the length of its file does not
/// bound: every column has a start, even if it is empty.
pub(crate) fn check_triplets(
    columns: usize,
    entries: usize,
    is_complex: bool,
    file_bytes: u64,
) -> Result<(), Error> {
    let starts = (columns as u64).saturating_mul(size_of::<u32>() as u64);
    let bytes = (entries as u64).saturating_mul(BYTES_PER_TRIPLET).saturating_add(starts);
    check_inflated(bytes.saturating_mul(1 + u64::from(is_complex)), file_bytes)
}

/// Stored numbers as positions in a sparse matrix.
pub(crate) fn indices(values: Values) -> Result<Vec<u32>, Error> {
    use nnls_core::Element;
    let refuse = |value: f64| Error::Damaged(format!("a sparse matrix has the index {value}"));
    let is_index = |value: f64| f64::from(value as u32) == value;
    with_vector!(&values, vector => {
        if let Some(value) = vector.iter().map(|it| it.to_f64()).find(|&it| !is_index(it)) {
            return Err(refuse(value));
        }
    });
    Ok(match values {
        Values::I32(indices) => bytemuck::cast_vec(indices),
        other => {
            with_vector!(other, vector => vector.iter().map(|it| it.to_f64() as u32).collect())
        }
    })
}
