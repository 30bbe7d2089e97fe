//! Tells the columns of a sample that are no measurement of a material from those of a rare one.
//!
//! Stuck and saturated columns show in their values. Others are suspect if they are far brighter
//! than most, or far from most within or off the leading subspace. A suspect that has others close
//! by belongs to a rare material; a lone one is an outlier.

use nnls_core::svd::{self, Spectrum};
use nnls_core::{Status, Watch};

use crate::exchange::Column;
use crate::sample::{Sample, Weighted, quantile};

/// With fewer columns than this, nothing can be called unusual.
const FEWEST_COLUMNS: usize = 40;
/// The share of the columns that is assumed to be sound.
const SOUND: f64 = 0.9;
/// A suspect is this many times as far out as any of those.
const FAR: f64 = 4.0;
/// Where more than this share of the columns touch the largest value, the data is made that way.
const MOST_CLIPPED: f64 = 0.25;
/// Columns that repeat a value count as stuck from this share on; fewer are caught as suspects.
/// Where together they exceed the second share, the data is made that way.
const REPEATED: (f64, f64) = (0.002, 0.1);
/// Suspects are close within this many usual residuals, or this share of their norm (3°).
const CLOSE: (f64, f64) = (3.0, 0.05);
/// From this many rows on, two outliers are never close by chance, so a pair is a rare material.
/// With fewer it takes three.
const ROWS_FOR_PAIRS: usize = 16;
/// A suspect whose values span less than this share of their size is stuck, but for its noise.
const NEARLY_FLAT: f64 = 0.01;
/// Residuals below this share of the norm are rounding, since they come from squares.
pub(crate) const ROUNDING: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Sound,
    /// Constant, repeated, or at the largest value in several rows.
    Clipped,
    /// Lone, and far brighter than the others.
    Bright,
    Lone,
}

/// A verdict for each column, for data with about `rank` materials.
pub(crate) fn screen(
    sample: &Sample,
    rank: usize,
    watch: &Watch<'_>,
) -> Result<Vec<Verdict>, Status> {
    if sample.columns.len() < FEWEST_COLUMNS {
        return Ok(vec![Verdict::Sound; sample.columns.len()]);
    }
    let mut verdicts = clipped(sample, rank);
    repeated(sample).into_iter().for_each(|at| verdicts[at] = Verdict::Clipped);
    let places = Vec::from_iter((0..verdicts.len()).filter(|&at| verdicts[at] == Verdict::Sound));
    let norms = || places.iter().map(|&at| sample.columns[at].norm);
    let (median, bright) = (quantile(norms(), 0.5), FAR * quantile(norms(), SOUND));
    // No column may weigh more than a usual one, or an outlier would become a leading direction.
    let weight = |column: &Column| column.norm.max(median).max(f64::MIN_POSITIVE).recip();
    let data =
        sample.weighted(|at, column| (verdicts[at] == Verdict::Sound).then(|| weight(column)));
    let spectrum = svd::leading(&data, rank + 8, 1.0, watch)?;
    let (within, off) = distances(&data, &spectrum, watch)?;
    let [usual_within, usual_off] = [&within, &off].map(|all| quantile(all.iter().copied(), SOUND));
    let usual_off = usual_off.max(ROUNDING);

    let is_bright = |at: usize| data.members[at].0.norm > bright;
    let is_far = |at: usize| within[at] > FAR * usual_within || off[at] > FAR * usual_off;
    let suspects = Vec::from_iter((0..data.len()).filter(|&at| is_bright(at) || is_far(at)));
    let peaks = Vec::from_iter(suspects.iter().map(|&at| peak(data.members[at].0)));
    for (place, &at) in suspects.iter().enumerate() {
        watch.poll().map_or(Ok(()), Err)?;
        let (values, norm) = (data.dense(at), data.norm(at));
        let reach = (CLOSE.0 * usual_off).max(CLOSE.1 * norm).powi(2);
        let gap = |other| norm.powi(2) + data.norm(other).powi(2) - 2.0 * data.dot(other, &values);
        // Columns that agree exactly at their peak are copies, or have one stuck detector.
        let (peak, size) = peaks[place];
        let is_neighbour =
            |&(&other, its): &(&usize, &(usize, f64))| *its != (peak, size) && gap(other) <= reach;
        let is_flat = values
            .iter()
            .all(|value| (value - values[peak]).abs() < NEARLY_FLAT * values[peak].abs());
        let others = usize::from(data.rows < ROWS_FOR_PAIRS);
        if is_flat || suspects.iter().zip(&peaks).filter(is_neighbour).nth(others).is_none() {
            verdicts[places[at]] = if is_bright(at) { Verdict::Bright } else { Verdict::Lone };
        }
    }
    Ok(verdicts)
}

/// Each column's Mahalanobis distance within the subspace, and its distance to the subspace.
pub(crate) fn distances(
    data: &Weighted<'_>,
    spectrum: &Spectrum,
    watch: &Watch<'_>,
) -> Result<(Vec<f64>, Vec<f64>), Status> {
    let count = spectrum.rank();
    let table = svd::coordinates(data, spectrum.vectors.subcols(0, count), watch)?;
    let (mut within, mut off) = (vec![0.0; data.len()], table.col_as_slice(count).to_vec());
    for k in 0..count {
        let inverse = spectrum.energies[k].recip();
        for ((within, off), z) in within.iter_mut().zip(&mut off).zip(table.col_as_slice(k)) {
            (*within, *off) = (*within + z * z * inverse, *off - z * z);
        }
    }
    within.iter_mut().chain(&mut off).for_each(|square| *square = square.max(0.0).sqrt());
    Ok((within, off))
}

/// The row and the value of a column's largest magnitude.
fn peak(column: &Column) -> (usize, f64) {
    let mut peak = (0, 0.0_f64);
    column.for_each(|row, x| peak = if x.abs() > peak.1.abs() { (row, x) } else { peak });
    peak
}

/// The dense columns that share their peak exactly with many others, where they are copies of each
/// other or that value is far out for its row.
fn repeated(sample: &Sample) -> Vec<usize> {
    let (columns, mut stuck) = (&sample.columns, Vec::new());
    let key = |at: usize| (peak(&columns[at]), columns[at].norm, at);
    let mut keys =
        Vec::from_iter((0..columns.len()).filter(|&at| columns[at].rows.is_none()).map(key));
    keys.sort_by(|a, b| a.partial_cmp(b).expect("the values are finite"));
    let fewest = ((REPEATED.0 * columns.len() as f64) as usize).max(3);
    for group in keys.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() >= fewest) {
        let (row, value) = group[0].0;
        let usual = quantile(keys.iter().map(|key| columns[key.2].values[row].abs()), SOUND);
        let is_far = usual > 0.0 && value.abs() > FAR * usual;
        let runs = group.chunk_by(|a, b| is_far || a.1 == b.1).filter(|run| run.len() >= fewest);
        stuck.extend(runs.flatten().map(|key| key.2));
    }
    if stuck.len() as f64 <= REPEATED.1 * columns.len() as f64 { stuck } else { Vec::new() }
}

fn clipped(sample: &Sample, rank: usize) -> Vec<Verdict> {
    let rows = sample.rows;
    let is_flat = |column: &Column| {
        rows > 2
            && column.values.len() == rows
            && column.values.iter().all(|&x| x == column.values[0])
    };
    // A pixel that is stuck or filled may lie far above the level at which others saturate.
    let peak = |column: &Column| {
        let larger = |peak: f64, &value: &f64| if value > peak { value } else { peak };
        let peak = column.values.iter().fold(f64::MIN, larger);
        (!is_flat(column)).then_some(peak)
    };
    let peaks: Vec<Option<f64>> = sample.columns.iter().map(peak).collect();
    let high = quantile(peaks.iter().flatten().copied(), SOUND);
    let has_plateau = |at: usize, peak: f64| {
        peak >= high && sample.columns[at].values.iter().filter(|&&x| x == peak).nth(1).is_some()
    };
    // Outliers may exceed that level too, so it is the highest that has a plateau and no column
    // of the usual kind above it.
    let plateaus =
        (0..peaks.len()).filter_map(|at| peaks[at].filter(|&peak| has_plateau(at, peak)));
    let top = plateaus.fold(f64::MIN, f64::max);
    let above = peaks.iter().flatten().filter(|&&peak| peak > top).count();
    let is_saturated = |at: usize| {
        rows > rank && above * 100 <= peaks.len() && peaks[at] == Some(top) && has_plateau(at, top)
    };
    let is_rare = |test: &dyn Fn(usize) -> bool, most: f64| {
        (0..peaks.len()).filter(|&at| test(at)).count() as f64 <= most * peaks.len() as f64
    };
    let drops_saturated = is_rare(&is_saturated, MOST_CLIPPED);
    let drops_flat = is_rare(&|at| peaks[at].is_none(), SOUND);
    let is_clipped =
        |at: usize| drops_flat && peaks[at].is_none() || drops_saturated && is_saturated(at);
    (0..peaks.len())
        .map(|at| if is_clipped(at) { Verdict::Clipped } else { Verdict::Sound })
        .collect()
}
