//! Nonnegative least squares with at most k nonzeros per column, solved exactly.
//!
//! This crate owns the search over supports. Tiling, validation, units and output come from
//! [`nnls_core::batch`]. It knows nothing of files, terminals or Python.

mod walk;

use nnls_core::batch::{self, Atoms};
use nnls_core::faer::MatRef;
use nnls_core::{AsSamples, Budget, Fit, Output, Real, Summary, Watch};

use crate::walk::Walk;

/// The most supports, `Σ C(r, j)` over `j <= k`, that a problem may have.
pub const MOST_SUPPORTS: f64 = 1e8;

/// The sparsity to ask for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The most nonzero coefficients in a column.
    pub k: usize,
}

impl Settings {
    /// At most `k` nonzeros per column.
    pub fn new(k: usize) -> Self {
        Self { k }
    }
}

/// Bad input.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The dictionary or the data is at fault.
    #[error(transparent)]
    Input(#[from] nnls_core::Error),

    /// There are more than [`MOST_SUPPORTS`].
    #[error(
        "there are over {MOST_SUPPORTS:e} ways to choose up to {k} of {atoms} atoms, too many for \
         the exact search; use a smaller k or fewer atoms"
    )]
    TooManySupports {
        /// Atoms in the dictionary.
        atoms: usize,
        /// The limit asked for.
        k: usize,
    },
}

/// Minimises `|A x - b|` over `x >= 0` with at most `k` nonzeros, for every column `b`.
///
/// The optimum is the best support whose plain least-squares solution is positive, and every
/// support is tried, so the answer is exact to the tolerance of [`nnls_core::solve`]. Among equally
/// good supports the first in lexicographic order wins. The cost per column is about `min(m, r)`
/// multiply-adds per support. A stopped run returns the best support found so far.
///
/// # Errors
/// Those of [`nnls_core::solve`], and if `k < r` leaves more than [`MOST_SUPPORTS`].
///
/// ```
/// use nnls_core::{Budget, faer::mat};
/// use nnls_sparse::{Settings, solve};
///
/// let a = mat![[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
/// let b = mat![[3.0], [1.0], [2.0]];
/// let fit = solve(a.as_ref(), b.as_ref(), &Settings::new(2), &Budget::default())?;
/// assert_eq!(fit.x(), mat![[3.0], [0.0], [2.0]]);
/// # Ok::<(), nnls_sparse::Error>(())
/// ```
pub fn solve<T: Real>(
    a: MatRef<'_, T>,
    b: impl AsSamples,
    settings: &Settings,
    budget: &Budget<'_>,
) -> Result<Fit<T>, Error> {
    let samples = b.as_samples();
    let shape = (a.ncols(), samples.values().shape().1);
    Fit::collect(shape, |output| solve_into(a, samples, output, settings, budget))
}

/// As [`solve`], into the caller's storage.
///
/// # Errors
/// As [`solve`], and if `output` has the wrong size. It may then be partly written.
pub fn solve_into<T: Real>(
    a: MatRef<'_, T>,
    b: impl AsSamples,
    output: Output<'_, T>,
    settings: &Settings,
    budget: &Budget<'_>,
) -> Result<Summary, Error> {
    let (k, plain) = (settings.k, nnls_core::Settings::default());
    if k >= a.ncols() {
        return Ok(nnls_core::Dictionary::new(a, &plain)?.solve_into(b, output, budget)?);
    }
    let watch = Watch::start(budget);
    let atoms = Atoms::new(&a, &plain)?;
    if walk::supports(a.ncols(), k.min(a.nrows())) > MOST_SUPPORTS {
        return Err(Error::TooManySupports { atoms: a.ncols(), k });
    }
    Ok(batch::solve_into(&Walk::new(atoms, k), b.as_samples(), output, &watch)?)
}
