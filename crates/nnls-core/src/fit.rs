//! Results, owned or written into the caller's storage.

use faer::MatRef;

use crate::{Error, Real, Status};

/// The coefficients `X` of `B ≈ A X`, with their evidence.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit<T> {
    /// `X`, one column after another. [`Fit::x`] views it as a matrix.
    pub coefficients: Vec<T>,
    /// `|Ax - b|` for each column, weighted if the samples are, and without penalties.
    pub residual_norm: Vec<f64>,
    /// How each column ended.
    pub column_status: Vec<Status>,
    /// From a sparse solver, the least that each column's residual norm could be; otherwise empty.
    pub lower_bound: Vec<f64>,
    /// From a sparse solver, the subproblems that each column took; otherwise empty.
    pub nodes: Vec<u64>,
    /// What holds for the whole matrix.
    pub summary: Summary,
    atoms: usize,
}

/// What a solve found out about the whole matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The worst column's status.
    pub status: Status,
    /// The method that the solve began with, such as `"block_pivoting"`.
    pub method: &'static str,
    /// `|B - AX|_F / |B|_F` over the entries that were fitted; 0 if the fit is exact.
    pub relative_error: f64,
    /// `|B|_F` over those entries, so that the errors of several blocks can be joined.
    pub data_norm: f64,
    /// Nonzero coefficients.
    pub nonzeros: usize,
    /// Entries of the data that were missing.
    pub missing: usize,
    /// Columns with no entry to fit, whose coefficients are NaN.
    pub empty_columns: usize,
}

impl Summary {
    /// For crates that add a solver. The last pair counts the missing entries and empty columns.
    pub fn new(
        status: Status,
        method: &'static str,
        relative_error: f64,
        nonzeros: usize,
        (missing, empty_columns): (usize, usize),
    ) -> Self {
        Self { status, method, relative_error, data_norm: 0.0, nonzeros, missing, empty_columns }
    }
}

/// The caller's storage for the per-column fields of a [`Fit`], such as a mapped file.
#[derive(Debug)]
pub struct Output<'a, T> {
    /// Room for `X`, one column after another.
    pub coefficients: &'a mut [T],
    /// Room for one value per column.
    pub residual_norm: &'a mut [f64],
    /// Room for one value per column.
    pub column_status: &'a mut [Status],
    /// Room for one value per column, or empty if it is not wanted.
    pub lower_bound: &'a mut [f64],
    /// As long as `lower_bound`.
    pub nodes: &'a mut [u64],
}

impl<T: Real> Fit<T> {
    /// The coefficients as a matrix with one row per atom and one column per sample.
    pub fn x(&self) -> MatRef<'_, T> {
        MatRef::from_column_major_slice(&self.coefficients, self.atoms, self.residual_norm.len())
    }

    /// Allocates a result of this shape and has `solve` write it, with lower bounds and node counts
    /// if `has_proof`.
    ///
    /// # Errors
    /// Those of `solve`, and [`Error::TooLarge`] if there is not enough memory.
    pub fn collect<E: From<Error>>(
        (atoms, columns): (usize, usize),
        has_proof: bool,
        solve: impl FnOnce(Output<'_, T>) -> Result<Summary, E>,
    ) -> Result<Self, E> {
        let mut coefficients = crate::kernel::zeroed(atoms.saturating_mul(columns))
            .ok_or(Error::TooLarge { rows: atoms, cols: columns })?;
        let mut residual_norm = vec![0.0; columns];
        let mut column_status = vec![Status::Optimal; columns];
        let proved = if has_proof { columns } else { 0 };
        let (mut lower_bound, mut nodes) = (vec![0.0; proved], vec![0; proved]);
        let summary = solve(Output {
            coefficients: &mut coefficients,
            residual_norm: &mut residual_norm,
            column_status: &mut column_status,
            lower_bound: &mut lower_bound,
            nodes: &mut nodes,
        })?;
        Ok(Self { coefficients, residual_norm, column_status, lower_bound, nodes, summary, atoms })
    }
}

impl<'a, T> Output<'a, T> {
    /// The same storage, for one more pass.
    pub fn reborrow(&mut self) -> Output<'_, T> {
        let Self { coefficients, residual_norm, column_status, lower_bound, nodes } = self;
        Output { coefficients, residual_norm, column_status, lower_bound, nodes }
    }

    pub(crate) fn validate(&self, atoms: usize, columns: usize) -> Result<(), Error> {
        [
            ("coefficients", self.coefficients.len(), atoms.saturating_mul(columns)),
            ("residual norms", self.residual_norm.len(), columns),
            ("statuses", self.column_status.len(), columns),
            (
                "lower bounds",
                self.lower_bound.len(),
                if self.lower_bound.is_empty() { 0 } else { columns },
            ),
            ("node counts", self.nodes.len(), self.lower_bound.len()),
        ]
        .into_iter()
        .find(|(_, found, expected)| found != expected)
        .map_or(Ok(()), |(name, found, expected)| {
            Err(Error::OutputLength { name, found, expected })
        })
    }

    /// Cuts the storage into pieces of `width` columns.
    pub(crate) fn chunks(self, atoms: usize, width: usize) -> impl ExactSizeIterator<Item = Self> {
        let per_column =
            self.residual_norm.chunks_mut(width).zip(self.column_status.chunks_mut(width));
        let mut proofs = self.lower_bound.chunks_mut(width).zip(self.nodes.chunks_mut(width));
        self.coefficients.chunks_mut(width * atoms).zip(per_column).map(
            move |(coefficients, (residual_norm, column_status))| {
                let (lower_bound, nodes) = proofs.next().unwrap_or_default();
                Self { coefficients, residual_norm, column_status, lower_bound, nodes }
            },
        )
    }
}
