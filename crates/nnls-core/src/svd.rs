//! The leading left singular vectors of a block of columns.
//!
//! [`leading`] does it in one call. For data in several blocks, a [`Subspace`] is stepped from
//! outside: every block answers its [`Probe`] by [`scatter`], and the answers are added up.
//!
//! Data with few rows is read once, into `X Xᵀ`. Otherwise subspace iteration reads it a few times,
//! in `O(rows x count)` memory. Both square the data, so singular values below about 1e-7 of the
//! largest are rounding.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatRef, Par, Side};
use serde::{Deserialize, Serialize};

use crate::columns::Stored;
use crate::kernel::{Correlations, Isa, Kernel, Panel, dispatch, vector};
use crate::pass::{self, Tiling};
use crate::sparse::{self, SparseRef};
use crate::{Columns, Status, Watch};

/// A squared singular value below this share of the largest is rounding.
pub const FAINTEST: f64 = 1e-13;

/// Extra directions, which speed up the last of the wanted ones.
const OVERSAMPLING: usize = 8;
/// `X Xᵀ` is formed up to this many rows per direction, where it costs as much as the iterations.
const ROWS_PER_DIRECTION: usize = 24;
/// Iteration ends when a pass adds less than this share of the weakest wanted direction's energy.
const TOLERANCE: f64 = 1e-3;
/// Directions that have not settled by then are nearly tied, and any mix of them serves as well.
const MOST_PASSES: usize = 12;
/// Bounds the memory of the partial sums.
const MOST_GROUPS: usize = 16;

/// The first `count` left singular vectors of `scale` times `data`, or the status that stopped the
/// run. The data must be finite, and `scale` must bring its largest column near norm 1.
///
/// # Errors
/// The status of a stopped `watch`.
///
/// ```
/// use nnls_core::{Budget, Watch, faer::mat, svd};
///
/// let data = mat![[0.0, 0.0], [3.0, 4.0]];
/// let found = svd::leading(&data, 1, 1.0, &Watch::start(&Budget::default())).unwrap();
/// assert_eq!((found.vectors, found.energies), (mat![[0.0], [1.0]], vec![25.0]));
/// ```
pub fn leading(
    data: &dyn Columns,
    count: usize,
    scale: f64,
    watch: &Watch<'_>,
) -> Result<Spectrum, Status> {
    let mut subspace = Subspace::new(data.shape().0, count, scale);
    loop {
        if let Some(found) = subspace.advance(scatter(data, subspace.probe(), watch)?.as_ref()) {
            return Ok(found);
        }
    }
}

/// Singular vectors, from the strongest on.
#[derive(Clone, Debug)]
pub struct Spectrum {
    /// Orthonormal columns. The entry of largest magnitude in each is positive.
    pub vectors: Mat<f64>,
    /// The squared singular values.
    pub energies: Vec<f64>,
}

impl Spectrum {
    /// The first `count` eigenpairs of a symmetric matrix, given by its lower triangle.
    pub fn of_symmetric(matrix: MatRef<'_, f64>, count: usize) -> Self {
        let (size, count) = (matrix.nrows(), count.min(matrix.nrows()));
        let eigen = matrix.self_adjoint_eigen(Side::Lower).expect("the matrix is finite");
        let vectors = eigen.U().reverse_cols().subcols(0, count).to_owned();
        let energies = (1..=count).map(|k| eigen.S()[size - k].max(0.0)).collect();
        Self { vectors, energies }.oriented()
    }

    /// The number of directions that are more than rounding.
    pub fn rank(&self) -> usize {
        self.energies.iter().filter(|&&energy| energy > FAINTEST * self.energies[0]).count()
    }

    fn oriented(mut self) -> Self {
        for mut vector in self.vectors.col_iter_mut() {
            let larger = |a: f64, &b: &f64| if b.abs() > a.abs() { b } else { a };
            vector *= vector.as_ref().iter().fold(0.0, larger).signum();
        }
        self
    }
}

/// Asks for `Y Yᵀ N`, where `Y` is `scale` times the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// A power of two.
    pub scale: f64,
    /// `N`. Without it, the answer is the lower triangle of `Y Yᵀ`.
    #[serde(with = "crate::wire::optional")]
    pub basis: Option<Mat<f64>>,
}

/// The search for the leading directions, between two passes over the data.
#[derive(Clone, Debug)]
pub struct Subspace {
    count: usize,
    probe: Probe,
    passes: usize,
    most_passes: usize,
    /// The energy in the wanted directions after the last pass.
    captured: f64,
}

impl Subspace {
    /// Begins the search for `count` directions. See [`leading`] for `scale`.
    pub fn new(rows: usize, count: usize, scale: f64) -> Self {
        if rows > ROWS_PER_DIRECTION * (count + OVERSAMPLING) {
            return Self::rough(rows, count, scale, MOST_PASSES);
        }
        Self {
            count,
            probe: Probe { scale, basis: None },
            passes: 0,
            most_passes: 1,
            captured: 0.0,
        }
    }

    /// As [`new`](Self::new), by at most this many passes of iteration, and at least two.
    pub fn rough(rows: usize, count: usize, scale: f64, most_passes: usize) -> Self {
        let width = (count + OVERSAMPLING).min(rows);
        let basis = Some(Mat::from_fn(rows, width, |i, k| scrambled(i * width + k)));
        Self { count, probe: Probe { scale, basis }, passes: 0, most_passes, captured: 0.0 }
    }

    /// What to ask every block next.
    pub fn probe(&self) -> &Probe {
        &self.probe
    }

    /// Takes the sum of the blocks' answers, and returns the result once there is one.
    pub fn advance(&mut self, image: MatRef<'_, f64>) -> Option<Spectrum> {
        let Some(basis) = &mut self.probe.basis else {
            return Some(Spectrum::of_symmetric(image, self.count));
        };
        self.passes += 1;
        // The start is not orthonormal, and says nothing about the data.
        if self.passes > 1 {
            let small = Spectrum::of_symmetric((basis.transpose() * image).as_ref(), self.count);
            let captured: f64 = small.energies.iter().sum();
            let weakest = small.energies.last().map_or(0.0, |&last| last.max(FAINTEST * captured));
            if captured - self.captured <= TOLERANCE * weakest || self.passes >= self.most_passes {
                return Some(Spectrum { vectors: &*basis * &small.vectors, ..small }.oriented());
            }
            self.captured = captured;
        }
        *basis = image.qr().compute_thin_Q();
        None
    }
}

/// One block's answer to `probe`. No bit of it depends on threads, or on how dense data is stored.
///
/// # Errors
/// The status of a stopped `watch`.
pub fn scatter(data: &dyn Columns, probe: &Probe, watch: &Watch<'_>) -> Result<Mat<f64>, Status> {
    let ((rows, columns), stored) = (data.shape(), data.stored_entries());
    let width = probe.basis.as_ref().map_or(rows, Mat::ncols);
    let basis_rows = (probe.basis.as_ref().filter(|_| stored.is_some()))
        .map(|basis| Panel::from_view(basis.transpose()));
    // A group must be worth more than clearing and adding its own sum.
    let worth = stored.unwrap_or(rows * columns) / (16 * rows.max(1)).max((1 << 20) / width.max(1));
    let group = columns.div_ceil(worth.clamp(1, MOST_GROUPS)).max(1);
    let tile = ((1 << 16) / rows.max(1)).clamp(32, 256);
    let workspace = <(Vec<f64>, Panel, Panel)>::default;
    let sums = pass::run(watch, (0..columns).step_by(group), workspace, |workspace, first| {
        let ((scratch, copy, inner), end) = (workspace, columns.min(first + group));
        // Transposed, so that a sparse entry adds to one contiguous column.
        let mut sum = Panel::zeros(width, rows);
        for start in (first..end).step_by(tile) {
            watch.poll().map_or(Ok(()), Err)?;
            let tile = data.tile(start..end.min(start + tile), scratch);
            if let (Stored::Sparse(data), Some(basis)) = (tile.0, &basis_rows) {
                dispatch(SparseScatter { data, basis, scale: probe.scale, sum: &mut sum });
                continue;
            }
            let x = match tile.0 {
                Stored::F64(x) if x.row_stride() == 1 && probe.scale == 1.0 => x,
                _ => {
                    copy.assign(tile);
                    dispatch(Scale(copy, probe.scale));
                    copy.as_ref()
                }
            };
            let out = sum.as_mut();
            if let Some(basis) = &probe.basis {
                inner.reshape(width, x.ncols());
                matmul(inner.as_mut(), Accum::Replace, basis.transpose(), x, 1.0, Par::Seq);
                matmul(out, Accum::Add, inner.as_ref(), x.transpose(), 1.0, Par::Seq);
            } else {
                let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
                triangular::matmul(
                    out,
                    lower,
                    Accum::Add,
                    x,
                    full,
                    x.transpose(),
                    full,
                    1.0,
                    Par::Seq,
                );
            }
        }
        Ok::<Panel, Status>(sum)
    })?;
    let total = sums.iter().fold(Mat::zeros(width, rows), |mut total, sum| {
        total += sum.as_ref();
        total
    });
    Ok(if probe.basis.is_some() { total.transpose().to_owned() } else { total })
}

/// `dataᵀ basis`, with one row per column of the data, and then the columns' squared norms.
///
/// # Errors
/// The status of a stopped `watch`.
pub fn coordinates(
    data: &dyn Columns,
    basis: MatRef<'_, f64>,
    watch: &Watch<'_>,
) -> Result<Mat<f64>, Status> {
    let (basis, (rows, columns)) = (Panel::from_view(basis), data.shape());
    let tiling = Tiling::new((rows, columns), rows * (basis.ncols() + 1));
    let mut table = Mat::zeros(columns, basis.ncols() + 1);
    let mut rest = table.as_mut();
    let groups = Vec::from_iter(tiling.groups().map(|group| {
        let empty = faer::MatMut::from_column_major_slice_mut(&mut [], 0, 0);
        let (part, after) = std::mem::replace(&mut rest, empty).split_at_row_mut(group.len());
        rest = after;
        (group, part)
    }));
    let workspace = <(Vec<f64>, Correlations)>::default;
    pass::run(watch, groups.into_iter(), workspace, |(scratch, products), (group, mut out)| {
        tiling.tiles(group.clone()).try_for_each(|tile| {
            products.compute(&basis, data.tile(tile.clone(), scratch));
            let mut out = out.as_mut().subrows_mut(tile.start - group.start, tile.len());
            out.copy_from(products.table().as_ref());
            watch.poll().map_or(Ok(()), Err)
        })
    })?;
    Ok(table)
}

/// A fixed stand-in for a random number in `[-1, 1)`, by SplitMix64's mixing.
pub fn scrambled(index: usize) -> f64 {
    let mut bits = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits ^ bits >> 31) as i64 as f64 / i64::MAX as f64
}

struct Scale<'a>(&'a mut Panel, f64);

impl Kernel for Scale<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        vector::scale(isa, self.0.values_mut(), self.1);
    }
}

/// Each column of `basis` and of `sum` belongs to one row of the data.
struct SparseScatter<'a> {
    data: SparseRef<'a>,
    basis: &'a Panel,
    scale: f64,
    sum: &'a mut Panel,
}

impl Kernel for SparseScatter<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { data, basis, scale, sum } = self;
        let mut inner = vec![0.0; basis.stride()];
        for column in 0..data.ncols() {
            let entries = sparse::entries(data, column).map(|(row, value)| (row, scale * value));
            inner.fill(0.0);
            vector::combine(isa, entries.clone().map(|(row, x)| (x, basis.col(row))), &mut inner);
            for (row, value) in entries {
                vector::combine(isa, [(value, &inner[..])].into_iter(), sum.col_mut(row));
            }
        }
    }
}
