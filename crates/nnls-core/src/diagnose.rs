//! What a few samples say about why a fit is poor.

use faer::Mat;

use crate::{Budget, Columns, Dictionary, Samples, Settings};

/// The most samples that are looked at, and the most multiply-adds for their products.
const SAMPLES: usize = 256;
const WORK: usize = 1 << 26;

/// Evidence from samples that are spread evenly over the data.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The relative error of NNLS with no other constraint, penalty or weight.
    pub plain_error: f64,
    /// The median sum of a sample's coefficients in that fit, among those that are not zero.
    pub typical_sum: f64,
    /// The share of the data's squared norm that lies in negative entries.
    pub negative_share: f64,
    /// A negative number that some samples have in every row, as no-data values do.
    pub fill_value: Option<f64>,
}

/// Fits some columns of `b` by plain NNLS. Entries that are NaN are left out of `b`, and are zero in
/// `a`. `None` if the two do not form a problem, or one sample alone would take long.
pub fn diagnose(a: impl Columns, b: impl Columns) -> Option<Diagnosis> {
    let ((rows, atoms), columns) = (a.shape(), b.shape().1);
    let count = (WORK / rows.saturating_mul(atoms).max(1)).min(SAMPLES).min(columns);
    if count == 0 || b.shape().0 != rows || atoms > 1000 {
        return None;
    }
    let mut a = pick(&a, 0..atoms);
    a.col_iter_mut().flat_map(|it| it.iter_mut()).filter(|it| it.is_nan()).for_each(|it| *it = 0.0);
    // The golden ratio keeps the picks from following the lines of an image.
    let offset = |at: usize| (at as f64 * 0.618_033_988_75).fract() * (columns / count) as f64;
    let b = pick(&b, (0..count).map(|at| at * columns / count + offset(at) as usize));
    let budget = Budget { threads: Some(std::num::NonZeroUsize::MIN), ..Budget::default() };
    let dictionary = Dictionary::<f64>::from_columns(&a, &Settings::default()).ok()?;
    let fit = dictionary.solve(Samples::new(&b).omit_missing(), &budget).ok()?;
    let mut sums = Vec::from_iter(fit.x().col_iter().map(|x| x.sum()).filter(|&sum| sum > 0.0));
    sums.sort_by(f64::total_cmp);
    let norm =
        |part: fn(f64) -> f64| Mat::from_fn(rows, count, |row, at| part(b[(row, at)])).norm_l2();
    let (negative, positive) = (norm(|value| value.min(0.0)), norm(|value| value.max(0.0)));
    let filled =
        b.col_iter().find(|it| rows > 2 && it[0] < 0.0 && it.iter().all(|&value| value == it[0]));
    Some(Diagnosis {
        plain_error: fit.summary.relative_error,
        typical_sum: sums.get(sums.len() / 2).copied().unwrap_or(0.0),
        negative_share: (negative / negative.hypot(positive).max(f64::MIN_POSITIVE)).powi(2),
        fill_value: filled.map(|it| it[0]),
    })
}

/// A copy of some columns.
pub fn pick(data: &dyn Columns, columns: impl ExactSizeIterator<Item = usize>) -> Mat<f64> {
    let (mut copy, mut scratch) = (Mat::zeros(data.shape().0, columns.len()), Vec::new());
    for (at, column) in columns.enumerate() {
        data.tile(column..column + 1, &mut scratch).copy_column(0, copy.col_as_slice_mut(at));
    }
    copy
}
