//! NumPy's `.npz`, a zip archive of `.npy` files, and the sparse matrices of SciPy's `save_npz`.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use nnls_core::Element;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::geometry::entries;
use crate::limits::check_inflated;
use crate::npy::Header;
use crate::parts::{Parts, check_triplets, indices};
use crate::source::{check_readable, choose};
use crate::values::with_vector;
use crate::{Contents, Error, Format, Order, Values, Variable};

struct Archive {
    zip: ZipArchive<BufReader<File>>,
    length: u64,
    /// One for each member, in the same order.
    variables: Vec<Variable>,
}

pub(crate) fn read(path: &Path, name: Option<&str>) -> Result<Contents, Error> {
    let mut archive = Archive::open(path)?;
    if name.is_none() && archive.is_sparse() {
        return archive.sparse();
    }
    let chosen = choose(&archive.variables, name)?;
    check_readable(&archive.variables[chosen])?;
    let (header, parts) = archive.array(chosen)?;
    let shape = if header.shape.is_empty() { &[1][..] } else { &header.shape };
    let contents = parts.dense(Format::Npz, shape, header.order)?;
    let variable = Some(archive.variables[chosen].name.clone());
    Ok(Contents { variable, variables: archive.variables, ..contents })
}

impl Archive {
    fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        let mut zip = ZipArchive::new(BufReader::new(file)).map_err(fault)?;
        let mut variables = Vec::new();
        for at in 0..zip.len() {
            let mut member = zip.by_index(at).map_err(fault)?;
            let name = member.name().map_err(fault)?;
            let name = name.strip_suffix(".npy").unwrap_or(&name).to_owned();
            let (shape, class, numeric) = match Header::read(&mut member) {
                Ok(header) => (header.shape.clone(), header.class(), header.dtype().is_some()),
                Err(Error::Unsupported(_)) => (Vec::new(), "not a plain array".to_owned(), false),
                Err(Error::Truncated) if member.size() < 12 => (vec![], "empty".to_owned(), false),
                Err(error) => return Err(error),
            };
            variables.push(Variable { name, shape, class, numeric });
        }
        Ok(Self { zip, length, variables })
    }

    fn array(&mut self, at: usize) -> Result<(Header, Parts), Error> {
        let mut member = self.zip.by_index(at).map_err(fault)?;
        let size = member.size();
        check_inflated(size, self.length)?;
        let header = Header::read(&mut member)?;
        let parts = header.values(&mut member, size)?;
        // Reading past the end verifies the checksum.
        io::copy(&mut member.take(1), &mut io::sink())?;
        Ok((header, parts))
    }

    fn position(&self, name: &str) -> Result<usize, Error> {
        choose(&self.variables, Some(name))
    }

    fn is_sparse(&self) -> bool {
        let is_text = |at: usize| matches!(self.variables[at].class.as_str(), "bytes" | "str");
        self.position("format").is_ok_and(is_text)
            && self.position("shape").is_ok()
            && self.position("data").is_ok()
    }

    /// A list that describes a sparse matrix, as stored.
    fn list(&mut self, name: &str) -> Result<(Header, Values), Error> {
        let at = self.position(name)?;
        check_triplets(
            0,
            entries(&self.variables[at].shape).unwrap_or(usize::MAX),
            false,
            self.length,
        )?;
        self.array(at).map(|(header, parts)| (header, parts.real))
    }

    fn indices(&mut self, name: &str) -> Result<Vec<u32>, Error> {
        indices(self.list(name)?.1)
    }

    /// The three letters that name the form, stored as bytes or as 32-bit characters.
    fn form(&mut self) -> Result<String, Error> {
        let mut member = self.zip.by_index(self.position("format")?).map_err(fault)?;
        Header::read(&mut member)?;
        let mut letters = Vec::new();
        member.take(64).read_to_end(&mut letters)?;
        Ok(letters.into_iter().filter(|&letter| letter != 0).map(char::from).collect())
    }

    fn sparse(mut self) -> Result<Contents, Error> {
        let (form, sides) = (self.form()?, self.indices("shape")?);
        let shape = match sides[..] {
            [rows] => (rows as usize, 1),
            [rows, columns] => (rows as usize, columns as usize),
            _ => {
                let reason = format!("the sparse array has {} dimensions, not 1 or 2", sides.len());
                return Err(Error::Unsupported(reason));
            }
        };
        let at = self.position("data")?;
        let Variable { shape: stored, class, .. } = &self.variables[at];
        let count = entries(stored).unwrap_or(usize::MAX);
        check_triplets(shape.1, count, class.starts_with("complex"), self.length)?;
        let (header, mut parts) = self.array(at)?;

        let (rows, columns) = match (form.as_str(), sides.len(), &header.shape[..]) {
            ("csc", 2, [_]) | ("csr", 1, [_]) => {
                let (starts, rows) = (self.indices("indptr")?, self.indices("indices")?);
                return parts.compressed_columns(Format::Npz, shape, starts, rows);
            }
            ("csr", 2, [_]) => self.block_rows(shape.0, [count, 1, 1], Order::C)?,
            ("bsr", 2, &[blocks, height, width]) if height > 0 && width > 0 => {
                self.block_rows(shape.0, [blocks, height, width], header.order)?
            }
            ("coo", 1, [_]) => (self.indices("coords")?, vec![0; count]),
            ("coo", 2, [_]) => (self.indices("row")?, self.indices("col")?),
            ("dia", 2, &[diagonals, length]) => {
                let offsets = self.list("offsets")?.1.to_real::<f64>();
                if offsets.len() != diagonals {
                    let (what, found) = ("offsets", offsets.len());
                    return Err(Error::LabelCount { what, found, expected: diagonals });
                }
                let (rows, columns, kept) =
                    on_diagonals(&parts, shape, &offsets, length, header.order);
                parts = parts.map(|values| {
                    with_vector!(values, all => kept.iter().map(|&at| all[at]).collect::<Vec<_>>().into())
                });
                (rows, columns)
            }
            _ => {
                let data = &self.variables[at];
                return Err(Error::Damaged(format!("SciPy has no form {form:?} with {data}")));
            }
        };
        parts.triplets(Format::Npz, shape, &rows, &columns)
    }

    /// The row and the column of each value, where `indptr` divides the blocks into rows.
    fn block_rows(
        &mut self,
        rows: usize,
        [blocks, height, width]: [usize; 3],
        order: Order,
    ) -> Result<(Vec<u32>, Vec<u32>), Error> {
        let (starts, lefts) = (self.indices("indptr")?, self.indices("indices")?);
        let is_partition = rows.is_multiple_of(height)
            && starts.len() == rows / height + 1
            && (starts[0], starts[rows / height] as usize, lefts.len()) == (0, blocks, blocks)
            && starts.is_sorted();
        if !is_partition {
            let reason = format!("indptr must divide {blocks} entries among {rows} rows");
            return Err(Error::Damaged(reason));
        }
        let count = blocks * height * width;
        let (mut rows, mut columns) = (vec![0; count], vec![0; count]);
        for (top, ends) in starts.windows(2).enumerate() {
            for block in ends[0] as usize..ends[1] as usize {
                for (i, j) in (0..height).flat_map(|i| (0..width).map(move |j| (i, j))) {
                    let at = match order {
                        Order::C => (block * height + i) * width + j,
                        Order::F => (j * height + i) * blocks + block,
                    };
                    rows[at] = (top * height + i) as u32;
                    columns[at] =
                        (lefts[block] as usize * width + j).try_into().unwrap_or(u32::MAX);
                }
            }
        }
        Ok((rows, columns))
    }
}

/// The row, the column and the place in storage of each nonzero. Diagonals are padded to one
/// length, and value `j` of each lies in column `j`.
fn on_diagonals(
    parts: &Parts,
    shape: (usize, usize),
    offsets: &[f64],
    length: usize,
    order: Order,
) -> (Vec<u32>, Vec<u32>, Vec<usize>) {
    let (mut rows, mut columns, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    for (diagonal, offset) in offsets.iter().enumerate() {
        for column in 0..length.min(shape.1) {
            let row = column as f64 - offset;
            let at = match order {
                Order::C => diagonal * length + column,
                Order::F => column * offsets.len() + diagonal,
            };
            let is_nonzero = |values: &Values| with_vector!(values, all => all[at].to_f64() != 0.0);
            if (0.0..shape.0 as f64).contains(&row)
                && (is_nonzero(&parts.real) || parts.imaginary.as_ref().is_some_and(is_nonzero))
            {
                rows.push(row as u32);
                columns.push(column as u32);
                kept.push(at);
            }
        }
    }
    (rows, columns, kept)
}

fn fault(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => error.into(),
        ZipError::InvalidArchive(_) => {
            Error::Damaged(format!("it is not a whole zip archive, as a .npz file is ({error})"))
        }
        _ => Error::Unsupported(error.to_string()),
    }
}
