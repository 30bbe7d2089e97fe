//! Where the entries of a sparse matrix are, in compressed columns.

use nnls_core::faer::sparse::{SparseColMatRef, SymbolicSparseColMat};

use crate::values::with_vector;
use crate::{Dtype, Error, Values};

/// A side costs memory however few entries there are, so a small file must not claim any length.
const LONGEST_SIDE: usize = 100_000_000;
/// MAT-files, faer and SciPy all take 32-bit indices to be signed.
const MOST_ENTRIES: usize = i32::MAX as usize;

/// The arrays of a sparse [`Dataset`](crate::Dataset), as compressed columns of features x samples.
///
/// They are the `indptr`, `indices` and `data` of SciPy's `csc_array`, and every index fits `i32`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sparse<'a> {
    /// Sample `j` has the entries `starts[j]..starts[j + 1]`.
    pub starts: &'a [u32],
    /// The feature of each entry, strictly ascending within a sample.
    pub indices: &'a [u32],
    /// The value of each entry, which may be zero.
    pub values: &'a Values,
}

/// Sorted positions without duplicates, checked once so that a view costs nothing.
#[derive(Clone, Debug)]
pub(crate) struct Pattern(SymbolicSparseColMat<u32>);

impl Pattern {
    /// Takes compressed columns, whose rows may be unsorted or repeated.
    pub(crate) fn from_compressed(
        shape: (usize, usize),
        starts: Vec<u32>,
        rows: Vec<u32>,
        values: Values,
    ) -> Result<(Self, Values), Error> {
        check_size(shape, rows.len(), values.len())?;
        let is_partition = starts.len() == shape.1 + 1
            && (starts[0], starts[shape.1] as usize) == (0, rows.len())
            && starts.is_sorted();
        if !is_partition {
            return Err(Error::ColumnStarts { columns: shape.1, entries: rows.len() });
        }
        let mut is_canonical = true;
        for (column, ends) in starts.windows(2).enumerate() {
            let rows = &rows[ends[0] as usize..ends[1] as usize];
            if let Some(&row) = rows.iter().find(|&&row| row as usize >= shape.0) {
                return Err(Error::Outside { row: row as usize, column, shape });
            }
            is_canonical &= rows.is_sorted_by(|above, below| above < below);
        }
        if is_canonical {
            Ok((Self::new(shape, starts, rows), values))
        } else {
            Self::from_triplets(shape, &rows, &columns_of(&starts), values)
        }
    }

    /// Takes entries in any order, and adds up those at one position.
    pub(crate) fn from_triplets(
        shape: (usize, usize),
        rows: &[u32],
        columns: &[u32],
        values: Values,
    ) -> Result<(Self, Values), Error> {
        check_size(shape, rows.len(), values.len())?;
        check_size(shape, columns.len(), values.len())?;
        let mut starts = vec![0_u32; shape.1 + 1];
        for (&row, &column) in rows.iter().zip(columns) {
            let (row, column) = (row as usize, column as usize);
            if row >= shape.0 || column >= shape.1 {
                return Err(Error::Outside { row, column, shape });
            }
            starts[column] += 1;
        }
        let mut end = 0;
        for count in &mut starts {
            end += *count;
            *count = end;
        }
        // Filling each column from its end keeps the entries in order, and leaves its start behind.
        let mut order = vec![0_u32; rows.len()];
        for (entry, &column) in columns.iter().enumerate().rev() {
            starts[column as usize] -= 1;
            order[starts[column as usize] as usize] = entry as u32;
        }
        let row_of = |entry: &u32| rows[*entry as usize];
        let mut has_repeats = false;
        for ends in starts.windows(2) {
            let entries = &mut order[ends[0] as usize..ends[1] as usize];
            entries.sort_by_key(row_of);
            has_repeats |= entries.windows(2).any(|pair| row_of(&pair[0]) == row_of(&pair[1]));
        }
        let mut rows: Vec<u32> = order.iter().map(row_of).collect();
        let mut values: Values = with_vector!(values, vector => {
            order.iter().map(|&entry| vector[entry as usize]).collect::<Vec<_>>().into()
        });
        if has_repeats {
            values = add_repeats(&mut starts, &mut rows, &values);
        }
        Ok((Self::new(shape, starts, rows), values))
    }

    pub(crate) fn transposed(&self, values: Values) -> Result<(Self, Values), Error> {
        let (rows, columns) = self.0.shape();
        Self::from_triplets((columns, rows), &columns_of(self.starts()), self.rows(), values)
    }

    /// The same entries, with empty columns after the last.
    pub(crate) fn widened(&self, columns: usize) -> Self {
        let mut starts = self.starts().to_vec();
        starts.resize(columns + 1, self.rows().len() as u32);
        Self::new((self.0.nrows(), columns), starts, self.rows().to_vec())
    }

    pub(crate) fn view<'a, E>(&'a self, values: &'a [E]) -> SparseColMatRef<'a, u32, E> {
        SparseColMatRef::new(self.0.as_ref(), values)
    }

    pub(crate) fn starts(&self) -> &[u32] {
        self.0.col_ptr()
    }

    pub(crate) fn rows(&self) -> &[u32] {
        self.0.row_idx()
    }

    fn new(shape: (usize, usize), starts: Vec<u32>, rows: Vec<u32>) -> Self {
        Self(SymbolicSparseColMat::new_checked(shape.0, shape.1, starts, None, rows))
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.parts() == other.0.parts()
    }
}

fn check_size(shape: (usize, usize), indices: usize, values: usize) -> Result<(), Error> {
    if shape.0.max(shape.1) > LONGEST_SIDE || values > MOST_ENTRIES {
        return Err(Error::Unsupported(format!(
            "the sparse matrix is {} x {} with {values} entries, but may have at most \
             {LONGEST_SIDE} rows or columns and {MOST_ENTRIES} entries",
            shape.0, shape.1
        )));
    }
    if indices != values {
        return Err(Error::LabelCount { what: "indices", found: indices, expected: values });
    }
    Ok(())
}

/// The column of each entry.
fn columns_of(starts: &[u32]) -> Vec<u32> {
    let runs = starts.windows(2).zip(0..);
    runs.flat_map(|(ends, column)| (ends[0]..ends[1]).map(move |_| column)).collect()
}

/// Merges neighbours in the same row. Integers become `f64`, where their sum cannot wrap.
fn add_repeats(starts: &mut [u32], rows: &mut Vec<u32>, values: &Values) -> Values {
    let mut sums = values.to_real::<f64>();
    let (mut kept, mut begin) = (0, 0);
    for end in &mut starts[1..] {
        let first = kept;
        for entry in begin..*end as usize {
            if kept > first && rows[kept - 1] == rows[entry] {
                sums[kept - 1] += sums[entry];
            } else {
                (rows[kept], sums[kept]) = (rows[entry], sums[entry]);
                kept += 1;
            }
        }
        (begin, *end) = (*end as usize, kept as u32);
    }
    rows.truncate(kept);
    sums.truncate(kept);
    let sums = Values::F64(sums);
    if values.dtype() == Dtype::F32 { sums.to_real::<f32>().into() } else { sums }
}
