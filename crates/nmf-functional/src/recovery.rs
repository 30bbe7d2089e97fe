//! How well factors recover known ones.

use faer::linalg::solvers::Solve;
use faer::{Mat, MatRef};
use nnls_core::{Budget, Input, Tile, matching, unit_scale};

use crate::Error;

/// An exact match scores this many decibels.
const MOST_DECIBELS: f64 = 200.0;

/// The measures of Hautecoeur and Glineur (2019).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recovery {
    /// `|W₀H₀ - W H|_F / |W₀H₀|_F`, against the noiseless data. It needs both `H`.
    pub residual: Option<f64>,
    /// After the nonnegative mix `W Q` that is nearest to `W₀`, with `Q⁻¹H`. NMF cannot tell such
    /// mixes apart where the components overlap.
    pub mixed: Sir,
    /// After the best order and scale alone.
    pub strict: Sir,
}

/// Mean signal-to-interference ratios `10 log₁₀(|u₀|² / |u₀ - u|²)` in decibels, up to 200.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sir {
    /// Over the columns of `W`.
    pub w: f64,
    /// Over the rows of `H`, if those are given and the mix can be inverted.
    pub h: Option<f64>,
}

/// Compares `[W, W₀]`, and perhaps `[H, H₀]`, where the second of each pair is the truth. Rows that `W`
/// has NaN for are left out.
///
/// # Errors
/// If the shapes differ, or an entry is not finite.
///
/// ```
/// use nnls_core::faer::mat;
///
/// let (w, truth) = (mat![[2.0], [0.2]], mat![[1.0], [0.0]]);
/// let found = nmf_functional::recovery([w.as_ref(), truth.as_ref()], None)?;
/// assert!((found.strict.w - 20.04).abs() < 0.01);
/// # Ok::<(), nmf_functional::Error>(())
/// ```
pub fn recovery(
    w: [MatRef<'_, f64>; 2],
    h: Option<[MatRef<'_, f64>; 2]>,
) -> Result<Recovery, Error> {
    let rank = w[1].ncols();
    let rows = Vec::from_iter((0..w[0].nrows()).filter(|&row| !w[0].row(row).has_nan()));
    let known = (w[0].shape() == w[1].shape())
        .then(|| w.map(|w| Mat::from_fn(rows.len(), rank, |at, k| w[(rows[at], k)])));
    let w = known.as_ref().map_or(w, |known| known.each_ref().map(Mat::as_ref));
    check(w, w[1].shape(), Input::Dictionary)?;
    h.iter().try_for_each(|&h| check(h, (rank, h[1].ncols()), Input::Coefficients))?;
    let mix = nnls_core::solve(w[0], w[1], &Default::default(), &Budget::default())?.x().to_owned();

    let [found, truth] = w.map(|w| {
        let norms = Vec::from_iter(w.col_iter().map(|it| it.norm_l2().max(f64::MIN_POSITIVE)));
        (Mat::from_fn(w.nrows(), rank, |row, k| w[(row, k)] / norms[k]), norms)
    });
    let (cosines, mut order) = (found.0.transpose() * &truth.0, Mat::zeros(rank, rank));
    let cost =
        Mat::from_fn(rank, rank, |k, l| (1.0 - cosines[(k, l)].max(0.0).powi(2)).max(1e-20).ln());
    for (k, l) in matching::assign(cost.as_ref())? {
        order[(k, l)] = cosines[(k, l)].max(0.0) * truth.1[l] / found.1[k];
    }

    let sir = |mix: Mat<f64>| {
        let is_regular = || mix.singular_values().is_ok_and(|it| it[rank - 1] > 1e-12 * it[0]);
        let unmixed = h.filter(|_| is_regular()).map(|h| (mix.partial_piv_lu().solve(h[0]), h[1]));
        Sir {
            w: decibels((w[0] * &mix).as_ref(), w[1]),
            h: unmixed.map(|(h, truth)| decibels(h.transpose(), truth.transpose())),
        }
    };
    let residual = h.map(|h| {
        let scale = unit_scale(w[1].norm_max() * h[1].norm_max());
        let (mut errors, mut energy) = (0.0, 0.0);
        for first in (0..h[1].ncols()).step_by(256) {
            let [fit, truth] = [0, 1]
                .map(|at| w[at] * h[at].get(.., first..h[1].ncols().min(first + 256)) * scale);
            (errors, energy) =
                (errors + (fit - &truth).squared_norm_l2(), energy + truth.squared_norm_l2());
        }
        if errors > 0.0 { (errors / energy).sqrt() } else { 0.0 }
    });
    Ok(Recovery { residual, mixed: sir(mix), strict: sir(order) })
}

fn check(
    pair: [MatRef<'_, f64>; 2],
    expected: (usize, usize),
    input: Input,
) -> Result<(), nnls_core::Error> {
    for (matrix, input) in pair.into_iter().zip([input, Input::Reference]) {
        if matrix.shape() != expected {
            return Err(nnls_core::Error::Shape { input, found: matrix.shape(), expected });
        }
        Tile::new(matrix, &mut Vec::new()).check_finite(input, 0)?;
    }
    Ok(())
}

fn decibels(found: MatRef<'_, f64>, truth: MatRef<'_, f64>) -> f64 {
    let each = |k| {
        let error = (found.col(k) - truth.col(k)).norm_l2();
        let ratio = if error > 0.0 { truth.col(k).norm_l2() / error } else { f64::INFINITY };
        (20.0 * ratio.log10()).clamp(-MOST_DECIBELS, MOST_DECIBELS)
    };
    (0..truth.ncols()).map(each).sum::<f64>() / truth.ncols() as f64
}
