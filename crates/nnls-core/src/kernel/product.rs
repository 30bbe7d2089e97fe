//! The two products that meet the data: `AᵀB` with the columns' squared norms, and `|B - AX|²`.
//!
//! With few atoms these are limited by one read of the data, where a general product would first
//! pack it. Results have the data's columns along their vectors, ready for lane-wise solvers.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatRef, Par};

use super::simd::prefetch;
use super::{Isa, Kernel, Panel, dispatch, vector};
use crate::columns::Stored;
use crate::sparse::{self, SparseRef};
use crate::{Real, Tile};

/// From this many atoms and columns on, packing pays and faer's product is faster.
const PACKED_FROM: (usize, usize) = (40, 16);
/// Column-major data is fetched this many columns before it is needed.
const AHEAD: isize = 7;
/// Row-major data is read as this many streams at a time, few enough for the hardware to follow.
const STREAMS: usize = 8;
/// Looking up one entry of an atom takes as long as this many in a stream.
const GATHER_COST: usize = 8;

/// `AᵀB` and the squared column norms of a tile `B`, in storage that is reused from tile to tile.
#[derive(Debug, Default)]
pub struct Correlations {
    /// Entry `(j, i)` is the inner product of atom `i` and column `j`; one more column holds the
    /// squared norms.
    table: Panel,
    scratch: Vec<f64>,
}

impl Correlations {
    /// Multiplies `tile` by the transpose of `atoms`, which may have no columns.
    ///
    /// # Panics
    /// If their numbers of rows differ.
    pub fn compute(&mut self, atoms: &Panel, tile: Tile<'_>) {
        let (rows, columns) = tile.shape();
        assert_eq!(rows, atoms.nrows());
        self.table.reshape(columns, atoms.ncols() + 1);
        if let Stored::Sparse(data) = tile.0
            && data.compute_nnz() * GATHER_COST < rows * columns
        {
            return self.gather(atoms, data);
        }
        let mut direct = atoms.ncols();
        let mut tile = tile;
        if direct >= PACKED_FROM.0 && columns >= PACKED_FROM.1 {
            let data = tile.to_f64(&mut self.scratch);
            let out = self.table.as_mut().subcols_mut(0, direct);
            matmul(out, Accum::Replace, data.transpose(), atoms.as_ref(), 1.0, Par::Seq);
            (direct, tile) = (0, Tile(Stored::F64(data)));
        }
        let table = &mut self.table;
        match tile.0 {
            Stored::F32(data) => dispatch(Correlate { atoms, count: direct, data, table }),
            Stored::F64(data) => dispatch(Correlate { atoms, count: direct, data, table }),
            Stored::Sparse(_) => {
                let mut scratch = Vec::new();
                dispatch(Correlate {
                    atoms,
                    count: direct,
                    data: tile.to_f64(&mut scratch),
                    table,
                });
            }
        }
    }

    fn gather(&mut self, atoms: &Panel, data: SparseRef<'_>) {
        for atom in 0..=atoms.ncols() {
            let values = (atom < atoms.ncols()).then(|| atoms.col(atom));
            let term = |(row, x): (usize, f64)| x * values.map_or(x, |values| values[row]);
            for (column, out) in self.table.col_mut(atom)[..data.ncols()].iter_mut().enumerate() {
                *out = sparse::entries(data, column).map(term).sum();
            }
        }
    }

    /// As [`compute`](Self::compute), and faster on a sparse tile: each column of `rows` is a row of
    /// the atoms.
    pub(crate) fn compute_sparse(&mut self, rows: &Panel, data: SparseRef<'_>) {
        self.table.reshape(data.ncols(), rows.nrows() + 1);
        self.scratch.resize(rows.stride(), 0.0);
        dispatch(CorrelateSparse { rows, data, sums: &mut self.scratch, table: &mut self.table });
    }

    /// The inner products of one atom with every column, padded with zeros.
    #[inline(always)]
    pub fn of_atom(&self, atom: usize) -> &[f64] {
        self.table.col(atom)
    }

    /// The squared norm of every column, padded with zeros. It is not finite if an entry is not.
    #[inline(always)]
    pub fn energy(&self) -> &[f64] {
        self.table.col(self.table.ncols() - 1)
    }

    /// The products of all atoms and then the squared norms, as the columns of one panel.
    #[inline(always)]
    pub fn table(&self) -> &Panel {
        &self.table
    }

    /// Gives up the [`table`](Self::table).
    pub fn into_table(self) -> Panel {
        self.table
    }
}

/// Sets `out[j]` to `|b_j - A x_j|²`, from the explicit residual, for the ascending `columns`.
///
/// Row `j` of `x` holds `x_j`.
///
/// # Panics
/// If the shapes do not agree.
pub fn residual_energy(
    atoms: &Panel,
    tile: Tile<'_>,
    x: &Panel,
    columns: &[usize],
    out: &mut [f64],
) {
    assert_eq!(tile.shape(), (atoms.nrows(), x.nrows()));
    assert!(atoms.ncols() <= x.ncols());
    match tile.0 {
        Stored::F32(data) => dispatch(Residual { atoms, data, x, columns, out }),
        _ => dispatch(Residual { atoms, data: tile.to_f64(&mut Vec::new()), x, columns, out }),
    }
}

struct CorrelateSparse<'a> {
    rows: &'a Panel,
    data: SparseRef<'a>,
    sums: &'a mut [f64],
    table: &'a mut Panel,
}

impl Kernel for CorrelateSparse<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { rows, data, sums, table } = self;
        for column in 0..data.ncols() {
            sums.fill(0.0);
            vector::combine(
                isa,
                sparse::entries(data, column).map(|(row, value)| (value, rows.col(row))),
                sums,
            );
            (0..rows.nrows()).for_each(|atom| table.col_mut(atom)[column] = sums[atom]);
            table.col_mut(rows.nrows())[column] =
                data.val_of_col(column).iter().map(|value| value * value).sum();
        }
    }
}

struct Correlate<'a, T> {
    atoms: &'a Panel,
    /// How many of the atoms to multiply by.
    count: usize,
    data: MatRef<'a, T>,
    table: &'a mut Panel,
}

/// Calls `$method::<S, ATOMS, ENERGY>` on blocks of atoms that fill the registers. The first block
/// also takes the squared norms.
macro_rules! for_atom_blocks {
    ($self:ident, $most:expr, $method:ident($($argument:expr),*)) => {{
        let mut first = 0;
        for block in (1..=$self.count.div_ceil($most).max(1)).rev() {
            let size = ($self.count - first).div_ceil(block);
            for_atom_blocks!(@sizes $self, $most, size, first, $method($($argument),*), 0 1 2 3 4 5);
            first += size;
        }
    }};
    (@sizes $self:ident, $most:expr, $size:ident, $first:ident, $method:ident $arguments:tt, $($n:literal)*) => {
        match $size {
            $($n if const { $n < $most + 1 } && $first == 0 => $self.$method::<S, $n, true>($first, $arguments),
              $n if const { $n < $most + 1 && 2 * $n + 1 > $most } => $self.$method::<S, $n, false>($first, $arguments),)*
            _ => unreachable!("blocks are at least half full"),
        }
    };
}

impl<T: Real> Kernel for Correlate<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(mut self, isa: S) {
        let (rows, columns) = self.data.shape();
        if self.data.row_stride() == 1 || rows == 1 && self.data.col_stride() != 1 {
            for column in (0..columns).step_by(4) {
                for_atom_blocks!(self, atoms_at_once::<S>(), down_columns(isa, column));
            }
        } else {
            assert_eq!(self.data.col_stride(), 1);
            for atom in (0..self.count).chain([self.table.ncols() - 1]) {
                self.table.col_mut(atom).fill(0.0);
            }
            for row in (0..rows).step_by(STREAMS) {
                let band = row..rows.min(row + STREAMS);
                for_atom_blocks!(self, atoms_at_once::<S>(), along_rows(isa, band.clone()));
            }
        }
    }
}

/// With four vectors of data, this many atoms keep all sums in registers.
const fn atoms_at_once<S: Isa>() -> usize {
    if S::REGISTER_COUNT >= 32 { 5 } else { 2 }
}

impl<T: Real> Correlate<'_, T> {
    /// `N` atoms against the four contiguous columns from `column` on.
    #[inline(always)]
    fn down_columns<S: Isa, const N: usize, const ENERGY: bool>(
        &mut self,
        first: usize,
        (isa, column): (S, usize),
    ) {
        let (rows, columns) = self.data.shape();
        let stride = self.atoms.stride();
        let atoms = self.atoms.values()[first * stride..][..N * stride].as_ptr();
        let mut sources = [self.data.as_ptr(); 4];
        for k in 0..4 {
            sources[k] = self.data.ptr_at(0, (column + k).min(columns - 1));
        }
        // In the order of addresses, which four interleaved streams would hide from the hardware,
        // and shared out among the blocks of atoms, so that memory never rests.
        let share = self.share(first, N, 4 * rows);
        let mut ahead =
            sources[0].wrapping_offset(AHEAD * self.data.col_stride()).wrapping_add(share.start);
        let pace = self.share(0, N, S::WIDTH * size_of::<T>()).end + 1;
        let mut sums = [[isa.splat(0.0); 4]; N];
        let mut energy = [isa.splat(0.0); 4];
        macro_rules! accumulate {
            ($row:ident, $read:ident($($count:expr)?)) => {
                for k in 0..4 {
                    // SAFETY: the column has these rows, and the atoms are padded to whole vectors.
                    unsafe {
                        prefetch(ahead);
                        ahead = ahead.wrapping_byte_add(pace);
                        let b = isa.$read(sources[k].add($row) $(, $count)?);
                        if ENERGY {
                            energy[k] = energy[k].add_product(b, b);
                        }
                        for i in 0..N {
                            sums[i][k] = sums[i][k].add_product(isa.read(atoms.add(i * stride + $row)), b);
                        }
                    }
                }
            };
        }
        let mut row = 0;
        while row + S::WIDTH <= rows {
            accumulate!(row, read());
            row += S::WIDTH;
        }
        if row < rows {
            accumulate!(row, read_first(rows - row));
        }
        let last = self.table.ncols() - 1;
        for i in 0..N {
            self.put(first + i, column, isa.sum4(sums[i]));
        }
        if ENERGY {
            self.put(last, column, isa.sum4(energy));
        }
    }

    /// The part of `total` that falls to `size` atoms from `first` on.
    #[inline(always)]
    fn share(&self, first: usize, size: usize, total: usize) -> Range<usize> {
        let each = total as f32 / self.count as f32;
        if size == self.count {
            0..total
        } else {
            (first as f32 * each) as usize..((first + size) as f32 * each + 0.01) as usize
        }
    }

    #[inline(always)]
    fn put(&mut self, atom: usize, column: usize, sums: [f64; 4]) {
        let out = &mut self.table.col_mut(atom)[column..column + 4];
        out.copy_from_slice(&sums);
        if column + 4 > self.data.ncols() {
            for k in 1..4 {
                out[k] = if column + k < self.data.ncols() { sums[k] } else { 0.0 };
            }
        }
    }

    /// Adds the share of some contiguous rows to the sums of `N` atoms.
    #[inline(always)]
    fn along_rows<S: Isa, const N: usize, const ENERGY: bool>(
        &mut self,
        first: usize,
        (isa, band): (S, Range<usize>),
    ) {
        let columns = self.data.ncols();
        let mut column = 0;
        while column + 3 * S::WIDTH <= columns {
            self.patch::<S, N, ENERGY, 3>(isa, first, band.clone(), column);
            column += 3 * S::WIDTH;
        }
        while column < columns {
            self.patch::<S, N, ENERGY, 1>(isa, first, band.clone(), column);
            column += S::WIDTH;
        }
    }

    /// `V` vectors of columns. Only a single one may reach past the last column.
    #[inline(always)]
    fn patch<S: Isa, const N: usize, const ENERGY: bool, const V: usize>(
        &mut self,
        isa: S,
        first: usize,
        band: Range<usize>,
        column: usize,
    ) {
        let (stride, width) = (self.atoms.stride(), self.table.stride());
        let atoms = self.atoms.values()[first * stride..][..N * stride].as_ptr();
        let left = self.data.ncols() - column;
        // The next band, or after the last one the first band of the next tile.
        let ahead = if band.end < self.data.nrows() {
            STREAMS as isize * self.data.row_stride()
        } else {
            self.data.ncols() as isize - band.start as isize * self.data.row_stride()
        };
        let corner = self.data.ptr_at(band.start, column).wrapping_offset(ahead);
        for row in self.share(first, N, STREAMS) {
            for v in (0..V * S::WIDTH).step_by(64 / size_of::<T>()) {
                prefetch(
                    corner.wrapping_offset(row as isize * self.data.row_stride()).wrapping_add(v),
                );
            }
        }
        let last = self.table.ncols() - 1;
        let table = self.table.values_mut()[column..].as_mut_ptr();
        let mut sums = [[isa.splat(0.0); V]; N];
        let mut energy = [isa.splat(0.0); V];
        // SAFETY: the band lies in the data, no more than `left` columns of it are read, and the
        // table has a column per atom, padded to whole vectors.
        unsafe {
            for row in band {
                let source = self.data.ptr_at(row, column);
                let mut b = [isa.splat(0.0); V];
                for v in 0..V {
                    let source = source.add(v * S::WIDTH);
                    b[v] = if V > 1 || left >= S::WIDTH {
                        isa.read(source)
                    } else {
                        isa.read_first(source, left)
                    };
                    if ENERGY {
                        energy[v] = energy[v].add_product(b[v], b[v]);
                    }
                }
                for i in 0..N {
                    let a = isa.splat(*atoms.add(i * stride + row));
                    for v in 0..V {
                        sums[i][v] = sums[i][v].add_product(a, b[v]);
                    }
                }
            }
            for v in 0..V {
                for i in 0..N {
                    let target = table.add((first + i) * width + v * S::WIDTH);
                    (isa.read(target) + sums[i][v]).write(target);
                }
                if ENERGY {
                    let target = table.add(last * width + v * S::WIDTH);
                    (isa.read(target) + energy[v]).write(target);
                }
            }
        }
    }
}

struct Residual<'a, T> {
    atoms: &'a Panel,
    data: MatRef<'a, T>,
    x: &'a Panel,
    columns: &'a [usize],
    out: &'a mut [f64],
}

impl<T: Real> Kernel for Residual<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { atoms, data, x, columns, out } = self;
        if data.col_stride() == 1
            && data.row_stride() != 1
            && 4 * columns.len() > data.ncols().max(S::WIDTH)
        {
            let mut energy = [0.0; super::LANES];
            for run in columns.chunk_by(|a, b| a / S::WIDTH == b / S::WIDTH) {
                let start = run[0] / S::WIDTH * S::WIDTH;
                across_columns(isa, atoms, data, x, start).store(&mut energy, 0);
                run.iter().for_each(|&column| out[column] = energy[column - start]);
            }
            return;
        }
        let mut residual = vec![0.0; atoms.stride()];
        for &column in columns {
            crate::columns::copy_column(data, column, &mut residual);
            let terms = (0..atoms.ncols()).map(|i| (-x.col(i)[column], atoms.col(i)));
            vector::combine(isa, terms.filter(|term| term.0 != 0.0), &mut residual);
            out[column] = vector::dot(isa, &residual, &residual);
        }
    }
}

/// The squared residuals of one vector of columns of row-major data.
#[inline(always)]
fn across_columns<S: Isa, T: Real>(
    isa: S,
    atoms: &Panel,
    data: MatRef<'_, T>,
    x: &Panel,
    start: usize,
) -> super::Vector<S> {
    use super::LANES;
    let left = data.ncols() - start;
    let mut energy = isa.splat(0.0);
    for band in (0..data.nrows()).step_by(LANES) {
        let mut residual = [isa.splat(0.0); LANES];
        for k in 0..LANES {
            if band + k < data.nrows() {
                let source = data.ptr_at(band + k, start);
                // SAFETY: the row is contiguous and has `left` entries from here on.
                residual[k] = unsafe {
                    if left >= S::WIDTH { isa.read(source) } else { isa.read_first(source, left) }
                };
            }
        }
        for i in 0..atoms.ncols() {
            let (atom, weight) = (&atoms.col(i)[band..band + LANES], isa.load(x.col(i), start));
            for k in 0..LANES {
                residual[k] = residual[k].sub_product(isa.splat(atom[k]), weight);
            }
        }
        let mut sum = isa.splat(0.0);
        for k in 0..LANES {
            sum = sum.add_product(residual[k], residual[k]);
        }
        energy = energy + sum;
    }
    energy
}
