//! The factors that runs start from.

use faer::Mat;
use nnls_core::svd::Subspace;
use nnls_core::{Status, Watch};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::index;
use rand::{RngExt, SeedableRng};

use crate::data::{Data, Side};
use crate::factor::Pool;
use crate::kernel::Float;
use crate::source::{Reader, Source};
use crate::step::{FLOOR, keep_largest};
use crate::{Init, Method, Settings};

/// Passes of subspace iteration for the default start. A start gains nothing from more.
const SVD_PASSES: usize = 4;

/// `W` and `Hᵀ`, in the user's units.
#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pub w: Mat<f64>,
    pub ht: Mat<f64>,
}

/// Start `number` of a factorization: the first follows the settings, and the others are random.
pub(crate) fn start<T: Float>(
    data: &Data<'_, T>,
    rank: usize,
    settings: &Settings<'_>,
    number: usize,
    watch: &Watch<'_>,
) -> Pair {
    let source = data.source;
    let ((rows, columns), root) = (source.shape(), source.units.root());
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(settings.seed);
    rng = (0..=number).fold(rng.clone(), |_, _| Xoshiro256PlusPlus::from_rng(&mut rng));
    let is_usual = !source.is_weighted() && settings.fixed.is_none();
    let is_signed = settings.projection.is_some();
    let init = match settings.init {
        Init::Auto | Init::Samples if settings.k.is_some() || is_signed => Init::Samples,
        _ if number > 0 => Init::Random,
        Init::Auto if is_usual => Init::Nndsvda,
        init => init,
    };
    let mean = source.mass / rows as f64 / columns as f64;
    let is_rough = matches!(settings.init, Init::Auto);
    let vectors = matches!(init, Init::Nndsvd | Init::Nndsvda | Init::Nndsvdar)
        .then(|| singular_vectors(data, rank, is_rough, watch));
    let vectors = vectors.and_then(Result::ok).filter(|it| it[0].ncols() > 0);
    let known = vectors.as_ref().map_or(0, |it| it[0].ncols());
    // Beside singular vectors, random components start small.
    let size = if known > 0 { 1e-3 * root } else { root };
    let mut random = |lines| {
        Mat::from_fn(lines, rank, |_, k| if k < known { 0.0 } else { size * rng.random::<f64>() })
    };
    let mut pair = match init {
        Init::Given { w, h } => Pair { w: w.to_owned(), ht: h.transpose().to_owned() },
        _ => Pair { w: random(rows), ht: random(columns) },
    };
    match (init, &vectors) {
        (Init::Nndsvd, Some(vectors)) => nndsvd(vectors, &mut pair, root, || 0.0),
        (Init::Nndsvda, Some(vectors)) => nndsvd(vectors, &mut pair, root, || mean),
        (_, Some(vectors)) => {
            nndsvd(vectors, &mut pair, root, || 0.01 * mean * rng.random::<f64>())
        }
        (Init::Samples, _) => {
            for (k, column) in
                index::sample(&mut rng, columns, rank.min(columns)).into_iter().enumerate()
            {
                // A little of the random start tells equal and zero samples apart.
                let out = pair.w.col_as_slice_mut(k);
                out.iter_mut().for_each(|value| *value *= 1e-3 * mean);
                source.for_each(column..column + 1, &mut Reader::default(), |_, row, value, _| {
                    out[row] += root * if is_signed { value } else { value.max(0.0) }
                });
            }
        }
        _ => {}
    }
    if let Some(fixed) = settings.fixed {
        pair.w.subcols_mut(0, fixed.ncols()).copy_from(fixed);
    }
    pair.settle(source, settings, known > 0);
    pair
}

impl Pair {
    /// Makes the pair feasible, brings its product to the size of the data (only down, if it `is_sized`),
    /// and gives each column of `W` the size of its row of `H` unless a penalty cares.
    pub fn settle(&mut self, source: &Source<'_>, settings: &Settings<'_>, is_sized: bool) {
        self.constrain(source, settings);
        self.rescale(source, settings, is_sized);
        self.lift(source, settings);
    }

    pub fn constrain(&mut self, source: &Source<'_>, settings: &Settings<'_>) {
        let (fixed, rank) = (settings.fixed_count(), self.w.ncols());
        if let Some(mut projector) =
            settings.projection.map(|it| it.projector()).or(settings.k_w.map(keep_largest))
        {
            (fixed..rank).for_each(|k| projector(k, self.w.col_as_slice_mut(k)));
        }
        if let Some(k) = settings.k {
            let (mut projector, mut h) = (keep_largest(k), self.ht.transpose().to_owned());
            (0..h.ncols()).for_each(|column| projector(0, h.col_as_slice_mut(column)));
            self.ht = h.transpose().to_owned();
        }
        for (side, factor) in [&mut self.w, &mut self.ht].into_iter().enumerate() {
            let unseen = (0..source.unseen[side].len()).filter(|&line| source.unseen[side][line]);
            unseen.for_each(|line| factor.row_mut(line).fill(0.0));
        }
    }

    fn rescale(&mut self, source: &Source<'_>, settings: &Settings<'_>, is_sized: bool) {
        let (fixed, root, rank) = (settings.fixed_count(), source.units.root(), self.w.ncols());
        // In logarithms, since factors and data may be in any units.
        let sizes = |factor: &Mat<f64>| {
            Vec::from_iter(factor.col_iter().map(|it| it.norm_l1().ln() - root.ln()))
        };
        let (of_w, mut of_h) = (sizes(&self.w), sizes(&self.ht));
        let mut shifts = vec![[0.0; 2]; rank];
        // A fixed component gets an even share, whatever its units.
        let share = (source.mass.max(f64::MIN_POSITIVE) / rank as f64).ln();
        if !matches!(settings.init, Init::Given { .. }) {
            (0..fixed)
                .filter(|&k| (of_w[k] + of_h[k]).is_finite())
                .for_each(|k| shifts[k][1] = share - of_w[k] - of_h[k]);
        }
        of_h.iter_mut().zip(&shifts).for_each(|(size, shift)| *size += shift[1]);
        let terms = || (fixed..rank).map(|k| of_w[k] + of_h[k]);
        let largest = terms().fold(f64::MIN, f64::max);
        let total = largest + terms().map(|term| (term - largest).exp()).sum::<f64>().ln();
        let excess = total - share - ((rank - fixed) as f64).ln();
        let is_off =
            excess.is_finite() && if is_sized { excess } else { excess.abs() } > 2_f64.ln();
        let excess = if is_off { excess } else { 0.0 };
        for k in 0..rank {
            let (tilt, excess) =
                (0.5 * (of_w[k] - of_h[k]), if k < fixed { 0.0 } else { 0.5 * excess });
            let tilt = if tilt.is_finite() && !settings.is_penalised() { tilt } else { 0.0 };
            scale(self.w.col_as_slice_mut(k), -tilt - excess);
            scale(self.ht.col_as_slice_mut(k), shifts[k][1] + tilt - excess);
        }
    }

    /// Multiplicative updates cannot leave zero.
    pub fn lift(&mut self, source: &Source<'_>, settings: &Settings<'_>) {
        let (fixed, root) = (settings.fixed_count(), source.units.root());
        if settings.chosen_method() == Method::Multiplicative {
            let free = self.w.col_iter_mut().skip(fixed).chain(self.ht.col_iter_mut());
            for column in free {
                let size = column.norm_max();
                let floor = FLOOR * if size > 0.0 { size.min(root) } else { root };
                column.iter_mut().for_each(|value| *value = value.max(floor));
            }
        }
    }
}

/// Multiplies by `e^power`, which may itself be out of range.
fn scale(values: &mut [f64], power: f64) {
    let half = (0.5 * power).exp();
    if power != 0.0 {
        values.iter_mut().for_each(|value| *value = *value * half * half);
    }
}

/// The left and right singular vectors that are more than rounding. One side has the singular
/// values in it.
fn singular_vectors<T: Float>(
    data: &Data<'_, T>,
    rank: usize,
    is_rough: bool,
    watch: &Watch<'_>,
) -> Result<[Mat<f64>; 2], Status> {
    /// The columns of the identity that are multiplied at a time.
    const WIDTH: usize = 64;
    let (rows, columns) = data.source.shape();
    let (side, length, pool) =
        (if rows <= columns { Side::W } else { Side::H }, rows.min(columns), &mut Pool::default());
    let mut subspace = if is_rough {
        Subspace::rough(length, rank, 1.0, SVD_PASSES)
    } else {
        Subspace::new(length, rank, 1.0)
    };
    let spectrum = loop {
        let image = if let Some(basis) = &subspace.probe().basis {
            data.scatter(side, basis.as_ref(), pool, watch)?
        } else {
            let mut image = Mat::identity(length, length);
            for first in (0..length).step_by(WIDTH) {
                let mut part = image.subcols_mut(first, WIDTH.min(length - first));
                part.copy_from(data.scatter(side, part.as_ref(), pool, watch)?);
            }
            image
        };
        if let Some(spectrum) = subspace.advance(image.as_ref()) {
            break spectrum;
        }
    };
    let short = spectrum.vectors.subcols(0, spectrum.rank()).to_owned();
    let long = if short.ncols() > 0 {
        data.times(side.other(), short.as_ref(), watch)?
    } else {
        Mat::new()
    };
    Ok(if side == Side::W { [short, long] } else { [long, short] })
}

/// Writes a component for each pair of singular vectors, with `filler` for its zeros.
fn nndsvd(
    [left, right]: &[Mat<f64>; 2],
    pair: &mut Pair,
    root: f64,
    mut filler: impl FnMut() -> f64,
) {
    for k in 0..left.ncols() {
        let outs = [pair.w.col_as_slice_mut(k), pair.ht.col_as_slice_mut(k)];
        let vectors = [left.col_as_slice(k), right.col_as_slice(k)];
        let part =
            |sign: f64, value: f64| if k == 0 { value.abs() } else { (sign * value).max(0.0) };
        let norms =
            |sign| vectors.map(|it| it.iter().map(|&x| part(sign, x).powi(2)).sum::<f64>().sqrt());
        let (up, down) = (norms(1.0), norms(-1.0));
        let (sign, norms) =
            if up[0] * up[1] >= down[0] * down[1] { (1.0, up) } else { (-1.0, down) };
        for ((out, vector), norm) in outs.into_iter().zip(vectors).zip(norms) {
            let size = (norms[0] * norms[1]).sqrt() / norm.max(f64::MIN_POSITIVE);
            for (out, &value) in out.iter_mut().zip(vector) {
                // Rounding decides the sign of an entry that should be zero.
                let value = part(sign, value);
                *out = root * if value > 1e-10 * norm { size * value } else { filler() };
            }
        }
    }
}
