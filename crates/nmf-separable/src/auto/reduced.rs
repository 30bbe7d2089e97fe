//! The sound columns of a sample in their leading subspace, and the way back.

use faer::{ColRef, Mat, MatRef};
use nnls_core::svd::{self, Spectrum};
use nnls_core::{Status, Watch};

use crate::extract::Vertex;
use crate::projector::Projector;
use crate::sample::{Sample, Weighted, quantile};
use crate::screen::{ROUNDING, Verdict, distances};

/// Directions past the rank that are looked at, to tell white noise from structure.
const LOOKAHEAD: usize = 8;
/// A column that was set aside returns if its residual is at most this times a usual one.
const EXPLAINED: f64 = 1.5;
/// The strongest direction of noise may have this many times the variance of the weak ones.
const NEARLY_WHITE: f64 = 1.5;
/// Noise counts as white while structure is at most this share of its variance.
const MOSTLY_WHITE: f64 = 0.7;
/// Where materials vary, this many more directions are kept, since one of them may tell two apart.
const SPARE: usize = 4;
/// There, too, columns are dimmed to this share of the brightness of the brightest tenth. Shading
/// then cannot favour one end of a material's variation, and dark materials stay apart.
const LEVEL: f64 = 0.8;
/// A fixed vertex is scaled like this share of the columns, those at the least angle to it.
const ALIKE: f64 = 0.01;

pub(super) struct Reduced<'a> {
    pub data: Weighted<'a>,
    /// The leading directions, and then what the fixed vertices have outside them.
    pub basis: Mat<f64>,
    /// The coordinates, with one row per column, and then the squared norms.
    table: Mat<f64>,
    /// The coordinates of the fixed vertices, brought to the size of the data.
    pub fixed: Mat<f64>,
    pub noise: Noise,
    /// The places in the whole data of the columns that are left out.
    pub outliers: Vec<usize>,
    /// Whether every entry of the data is at least 0.
    is_nonnegative: bool,
}

/// What the rank leaves unexplained, per column and direction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Noise {
    /// Whether any direction is left to measure it in.
    pub is_known: bool,
    /// The deviation along the strongest direction that is left out; 0 for exact data.
    pub deviation: f64,
    /// The part of its variance that is not white noise, but materials that vary.
    pub structure: f64,
}

impl<'a> Reduced<'a> {
    pub fn new(
        sample: &'a Sample,
        verdicts: &[Verdict],
        fixed: &[Vertex],
        rank: usize,
        watch: &Watch<'_>,
    ) -> Result<Self, Status> {
        let mut data = sample.scaled(|at| verdicts[at] == Verdict::Sound);
        let mut spectrum = svd::leading(&data, rank + LOOKAHEAD, 1.0, watch)?;
        let noise = Noise::new(&data, &spectrum, rank);
        let outliers =
            readmit(&mut data, (sample, verdicts), &leading(spectrum.clone(), rank), noise, watch)?;
        let mut count = rank;
        if !noise.is_white() {
            let level = LEVEL * quantile((0..data.len()).map(|at| data.norm(at)), 0.9);
            (0..data.len()).for_each(|at| data.members[at].1 *= (level / data.norm(at)).min(1.0));
            (spectrum, count) = (svd::leading(&data, rank + LOOKAHEAD, 1.0, watch)?, rank + SPARE);
        }
        let spectrum = leading(spectrum, count);

        let mut span = Projector::off(spectrum.vectors.as_ref());
        fixed.iter().for_each(|vertex| _ = span.absorb(&vertex.values, 0.0));
        let basis = span.basis().as_ref().to_owned();
        let table = svd::coordinates(&data, basis.as_ref(), watch)?;
        let is_nonnegative =
            data.members.iter().all(|it| it.0.values.iter().fold(true, |all, &x| all & (x >= 0.0)));
        let known = Mat::zeros(basis.ncols(), 0);
        let mut reduced =
            Self { data, basis, table, fixed: known, noise, outliers, is_nonnegative };
        fixed.iter().for_each(|vertex| reduced.fix(ColRef::from_slice(&vertex.values)));
        Ok(reduced)
    }

    /// The coordinates, with one column per column. Each row is contiguous.
    pub fn z(&self) -> MatRef<'_, f64> {
        self.table.subcols(0, self.basis.ncols()).transpose()
    }

    /// One coordinate of every column.
    pub fn coordinate(&self, k: usize) -> &[f64] {
        self.table.col_as_slice(k)
    }

    /// The vertex with these `coordinates`, in the rows and units of the data.
    ///
    /// Its group's mean also has a part outside the subspace. That is kept as far as it stands out
    /// from the spread of the group (James and Stein's shrinkage).
    pub fn lift(&self, coordinates: ColRef<'_, f64>, group: &[usize], is_extended: bool) -> Vertex {
        let (count, mut mean) = (group.len() as f64, vec![0.0; self.data.rows]);
        group.iter().for_each(|&at| self.data.add(at, count.recip(), &mut mean));
        if is_extended || self.noise.deviation > 0.0 {
            let whole = ColRef::from_slice(&mean);
            let outside = whole - &self.basis * (self.basis.transpose() * whole);
            let left =
                |&at: &usize| self.data.norm(at).powi(2) - self.z().col(at).squared_norm_l2();
            let (strength, total) =
                (outside.squared_norm_l2(), group.iter().map(left).sum::<f64>());
            let blur = (total / count - strength) / (count - 1.0);
            let kept = if count > 1.0 && strength > 0.0 {
                (1.0 - blur / strength).clamp(0.0, 1.0)
            } else {
                0.0
            };
            mean = (&self.basis * coordinates + outside * kept).iter().copied().collect();
        }
        let least = if self.is_nonnegative { 0.0 } else { f64::MIN };
        let scale: f64 = group.iter().map(|&at| self.data.members[at].1 / count).sum();
        Vertex {
            values: mean.iter().map(|value| value.max(least) / scale).collect(),
            group: group.iter().map(|&at| self.data.members[at].0.index).collect(),
        }
    }

    fn fix(&mut self, vertex: ColRef<'_, f64>) {
        let norm = vertex.norm_l2();
        let unit =
            self.basis.transpose() * faer::Col::from_fn(vertex.nrows(), |i| vertex[i] / norm);
        let along = self.z().transpose() * &unit;
        let cosine = |at: usize| along[at] / self.data.norm(at);
        let least = quantile((0..along.nrows()).map(cosine), 1.0 - ALIKE);
        let alike = (0..along.nrows()).filter(|&at| cosine(at) >= least);
        let size = quantile(alike.map(|at| self.data.norm(at)), 0.5);
        self.fixed.push_col((unit * size).as_ref());
    }
}

impl Noise {
    /// Whether no direction stands out from white noise at all.
    pub fn is_even(self) -> bool {
        self.structure == 0.0
    }

    pub fn is_white(self) -> bool {
        self.structure <= MOSTLY_WHITE * self.deviation.powi(2)
    }

    fn new(data: &Weighted<'_>, spectrum: &Spectrum, rank: usize) -> Self {
        let (rows, columns, seen) = (data.rows, data.len(), spectrum.energies.len());
        let is_known = rank < rows.min(columns);
        if spectrum.rank() <= rank {
            return Self { is_known, deviation: 0.0, structure: 0.0 };
        }
        // White noise of variance 1 has a largest singular value of √rows + √columns.
        let variance =
            spectrum.energies[rank] / ((rows as f64).sqrt() + (columns as f64).sqrt()).powi(2);
        let total: f64 = (0..columns).map(|at| data.norm(at).powi(2)).sum();
        let entries = rows.saturating_sub(seen) * columns.saturating_sub(seen);
        let rest = total - spectrum.energies.iter().sum::<f64>();
        let white = if entries > 0 { rest / entries as f64 } else { 0.0 };
        let structure = (variance - NEARLY_WHITE * white).max(0.0);
        Self { is_known, deviation: variance.sqrt(), structure }
    }
}

/// The first `count` directions, or all that are more than rounding.
fn leading(mut spectrum: Spectrum, count: usize) -> Spectrum {
    let count = count.min(spectrum.rank());
    spectrum.energies.truncate(count);
    spectrum.vectors.truncate(spectrum.vectors.nrows(), count);
    spectrum
}

/// Returns to `data` the columns that its subspace explains, such as the only pure one of a
/// material, and gives the places of the others.
fn readmit<'a>(
    data: &mut Weighted<'a>,
    (sample, verdicts): (&'a Sample, &[Verdict]),
    spectrum: &Spectrum,
    noise: Noise,
    watch: &Watch<'_>,
) -> Result<Vec<usize>, Status> {
    let is_exact = noise.is_known && noise.deviation == 0.0;
    let may_return = |verdict| match verdict {
        Verdict::Lone => is_exact || sample.rows >= spectrum.energies.len() + LOOKAHEAD,
        _ => is_exact && verdict != Verdict::Sound,
    };
    let mut outliers = Vec::from_iter(
        (0..verdicts.len())
            .filter(|&at| verdicts[at] != Verdict::Sound)
            .map(|at| sample.columns[at].index),
    );
    let scale = data.members[0].1;
    let doubtful = sample.weighted(|at, _| may_return(verdicts[at]).then_some(scale));
    if doubtful.len() > 0 {
        let usual = quantile(distances(data, spectrum, watch)?.1.into_iter(), 0.9);
        for (at, off) in distances(&doubtful, spectrum, watch)?.1.into_iter().enumerate() {
            let size = doubtful.norm(at);
            if size < ROUNDING.recip() && off <= (EXPLAINED * usual).max(ROUNDING * size) {
                data.members.push(doubtful.members[at]);
                outliers.retain(|&index| index != doubtful.members[at].0.index);
            }
        }
    }
    Ok(outliers)
}
