//! Angles between components and a reference, under the best one-to-one matching.

use faer::Mat;
use nnls_core::matching::assign;
use nnls_core::{Columns, Input};

use crate::Error;
use crate::projector::normalize_scale;

/// Matches `components` with the columns of `reference`, so that the mean angle is least.
///
/// If their numbers differ, every column of the smaller set gets a partner, and the means are over
/// those pairs. Angles ignore the scale of each column, and keep their digits near zero.
///
/// # Errors
/// If either matrix is empty, is not finite or has a zero column, or their rows differ.
///
/// ```
/// use nnls_core::faer::mat;
///
/// let (found, truth) = (mat![[0.0, 2.0], [3.0, 2.0]], mat![[1.0, 0.0], [0.0, 1.0]]);
/// let sad = nmf_separable::compare(&found, &truth)?.sad_degrees;
/// assert_eq!((sad.pairs[0].reference, sad.pairs[1].reference), (1, 0));
/// assert!((sad.mean - 22.5).abs() < 1e-12);
/// # Ok::<(), nmf_separable::Error>(())
/// ```
pub fn compare(components: impl Columns, reference: impl Columns) -> Result<Comparison, Error> {
    let (found, reference) = read_both(&components, &reference, false)?;
    let sad_degrees = best_matching(&found, &reference, 180.0)?;
    let centred =
        |columns: &[Vec<f64>]| columns.iter().map(|x| centre(x)).collect::<Option<Vec<_>>>();
    let mrsa = centred(&found).zip(centred(&reference));
    let mrsa =
        mrsa.map(|(found, reference)| best_matching(&found, &reference, 100.0)).transpose()?;
    Ok(Comparison { sad_degrees, mrsa })
}

/// For each component, the `count` columns of `library` at the least angle to it, nearest first.
///
/// Angles are in degrees. Several components may share an entry, and zero entries are passed over.
///
/// # Errors
/// As [`compare`].
pub fn nearest(
    components: impl Columns,
    library: impl Columns,
    count: usize,
) -> Result<Vec<Vec<Pair>>, Error> {
    let (found, library) = read_both(&components, &library, true)?;
    let places =
        Vec::from_iter((0..library.len()).filter(|&at| library[at].iter().any(|&x| x != 0.0)));
    let angles = angles(&found, &library, 180.0);
    let of_component = |component| {
        let pair = |&reference: &usize| Pair {
            component,
            reference,
            angle: angles[(component, reference)],
        };
        let mut pairs: Vec<Pair> = places.iter().map(pair).collect();
        pairs.sort_by(|a, b| a.angle.total_cmp(&b.angle));
        pairs.truncate(count);
        pairs
    };
    Ok((0..found.len()).map(of_component).collect())
}

/// How near components are to a reference. Each measure has its own best matching.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The spectral angle distance: the angle between two columns, from 0 to 180.
    pub sad_degrees: Matching,
    /// The mean-removed spectral angle: the angle after each column's mean is subtracted, from 0 to
    /// 100. It is undefined if a column is constant.
    pub mrsa: Option<Matching>,
}

/// The one-to-one matching with the least mean angle.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Matching {
    /// By ascending component.
    pub pairs: Vec<Pair>,
    /// The mean of their angles.
    pub mean: f64,
}

/// A component and its partner in the reference.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pair {
    /// The column among the components.
    pub component: usize,
    /// The column of the reference.
    pub reference: usize,
    /// The angle between them, in the unit of the measure.
    pub angle: f64,
}

type Vectors = Vec<Vec<f64>>;

fn read_both(
    components: &dyn Columns,
    reference: &dyn Columns,
    allows_zero: bool,
) -> Result<(Vectors, Vectors), Error> {
    let both = (
        read(components, Input::Dictionary, false)?,
        read(reference, Input::Reference, allows_zero)?,
    );
    let (found, reference) = (components.shape().0, reference.shape().0);
    if found == reference { Ok(both) } else { Err(Error::ReferenceRows { found, reference }) }
}

/// The columns, each brought near unit size without rounding.
fn read(matrix: &dyn Columns, input: Input, allows_zero: bool) -> Result<Vec<Vec<f64>>, Error> {
    let (rows, cols) = matrix.shape();
    if rows == 0 || cols == 0 {
        return Err(nnls_core::Error::Empty { input, rows, cols }.into());
    }
    let mut scratch = Vec::new();
    let tile = matrix.tile(0..cols, &mut scratch);
    tile.check_finite(input, 0)?;
    let column = |col| {
        let mut values = vec![0.0; rows];
        tile.copy_column(col, &mut values);
        normalize_scale(&mut values);
        let is_usable = allows_zero || values.iter().any(|&value| value != 0.0);
        is_usable.then_some(values).ok_or(Error::ZeroColumn { input, col })
    };
    (0..cols).map(column).collect()
}

fn centre(x: &[f64]) -> Option<Vec<f64>> {
    // Measuring from the first entry keeps a large offset from rounding the mean.
    let mean = x.iter().map(|value| value - x[0]).sum::<f64>() / x.len() as f64;
    let varies = x.iter().any(|&value| value != x[0]);
    varies.then(|| x.iter().map(|value| value - x[0] - mean).collect())
}

/// Angles are in the unit that makes opposite vectors `half_turn` apart.
fn angles(found: &[Vec<f64>], reference: &[Vec<f64>], half_turn: f64) -> Mat<f64> {
    let unit = |x: &Vec<f64>| {
        let length = norm(x.iter().copied());
        x.iter().map(|value| value / length).collect::<Vec<_>>()
    };
    let found: Vec<_> = found.iter().map(unit).collect();
    let reference: Vec<_> = reference.iter().map(unit).collect();
    Mat::from_fn(found.len(), reference.len(), |i, j| {
        // An arccosine would lose half of the digits near 0.
        let entries = || found[i].iter().zip(&reference[j]);
        let half = norm(entries().map(|(a, b)| a - b)).atan2(norm(entries().map(|(a, b)| a + b)));
        half / std::f64::consts::FRAC_PI_2 * half_turn
    })
}

fn best_matching(
    found: &[Vec<f64>],
    reference: &[Vec<f64>],
    half_turn: f64,
) -> Result<Matching, Error> {
    let angles = angles(found, reference, half_turn);
    let pair = |(component, reference)| Pair {
        component,
        reference,
        angle: angles[(component, reference)],
    };
    let pairs: Vec<Pair> = assign(angles.as_ref())?.into_iter().map(pair).collect();
    let mean = pairs.iter().map(|pair| pair.angle).sum::<f64>() / pairs.len() as f64;
    Ok(Matching { pairs, mean })
}

fn norm(values: impl Iterator<Item = f64>) -> f64 {
    values.map(|value| value * value).sum::<f64>().sqrt()
}
