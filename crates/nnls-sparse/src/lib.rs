//! Nonnegative least squares with few nonzeros: per column, along a whole front, or per matrix.
//!
//! This crate owns the choice of supports, exact and heuristic. Tiling, validation, units and
//! output come from [`nnls_core::batch`]. It knows nothing of files, terminals or Python.

mod basis;
mod column;
mod error;
mod front;
mod rules;
mod salmon;
mod settings;
mod survey;
mod walk;

use nnls_core::faer::MatRef;
use nnls_core::{AsSamples, Budget, Fit, Output, Real, Sum, Summary, Watch};

pub use crate::error::Error;
pub use crate::front::{Front, pareto_front};
pub use crate::salmon::exchange;
pub use crate::settings::{Method, Settings, Sparsity};
use crate::survey::Setup;
pub use nnls_core;

/// The most atoms; their Gram matrix takes 512 MB.
pub const MOST_ATOMS: usize = 8192;
/// The most supports that [`Method::Walk`] takes on.
pub const MOST_SUPPORTS: f64 = 1e8;

/// Minimises `|A X - B|` over `X >= 0` with the sparsity of `settings`.
///
/// With an exact method, a column whose status is optimal has a residual within `1e-9 |b|` of the
/// least possible. A run that meets a limit returns the best supports found, and
/// [`Fit::lower_bound`] tells how far from optimal each can be. Under a limit for the whole matrix,
/// that bound is for the number of nonzeros that the column was given.
///
/// # Errors
/// Those of [`nnls_core::solve`]; settings that do not fit the dictionary, the method or each
/// other; and more than [`MOST_ATOMS`].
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
    let rows = a.ncols() + usize::from(settings.sum == Sum::OneWithShade);
    Fit::collect((rows, samples.values().shape().1), true, |output| {
        solve_into(a, samples, output, settings, budget)
    })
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
    let watch = Watch::start(budget);
    let setup = Setup::new(&a, b.as_samples(), settings, &watch)?;
    if let Some(nonzeros) = settings.sparsity.budget(setup.columns())? {
        setup.require(nonzeros, setup.columns())?;
        return salmon::solve(&setup, nonzeros, output);
    }
    match settings.sparsity {
        Sparsity::PerColumn { k } if k < a.ncols() => {
            setup.require(k, 1).and_then(|()| setup.solve(k, output))
        }
        _ if settings.method == Method::Exact && !setup.rules.has_groups() => {
            let settings = nnls_core::Settings { sum: settings.sum, ..Default::default() };
            Ok(nnls_core::Dictionary::new(a, &settings)?.solve_into(
                setup.samples,
                output,
                budget,
            )?)
        }
        _ => setup.solve(a.ncols(), output),
    }
}
