//! The default method, on a sample of the columns.
//!
//! It [screens](crate::screen) the sample, [reduces](reduced) it to its leading subspace, runs SPA
//! and SVCA there, and [refines](refine) the best of them. If the noise cannot explain how far
//! columns lie outside the result, no column is pure, and the vertices are [extended](extend).

mod extend;
mod reduced;
mod refine;

use faer::Mat;
use nnls_core::{Columns, Status, Sum, Watch, pass};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use self::reduced::Reduced;
use self::refine::{Candidate, Refiner};
use crate::exchange::{Block, Extraction};
use crate::extract::{Vertex, drive};
use crate::rank::uneven_noise;
use crate::sample::{Sample, quantile};
use crate::screen::{Verdict, screen};
use crate::{Aggregate, Method, Search, Settings};

/// The columns that are drawn. A material that is pure in 0.1% of a scene has sixteen of them.
pub(crate) const SAMPLE: usize = 16_384;
/// Runs of SVCA, and the least and the greatest share of the sample in their groups.
const RUNS: (usize, f64, f64) = (24, 0.001, 0.1);
/// How many candidates enter each stage of refinement, and its rounds.
const STAGES: [(usize, usize); 2] = [(14, 5), (6, 12)];

/// What [`Method::Auto`] did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// The run that gave the best vertices after refinement.
    pub start: Method,
    /// The number of runs that were compared.
    pub candidates: usize,
    /// The number of columns that it looked at, without zero ones.
    pub sampled: usize,
    /// Those of them that it set aside, by their place in the data.
    pub outliers: Vec<usize>,
    /// Whether the vertices lie beyond their groups, because no column is pure.
    pub extended: bool,
}

/// The vertices beside the `fixed` ones: fewer than `rank` in all if the sample has no more.
pub(crate) fn find(
    sample: Sample,
    fixed: &[Vertex],
    rank: usize,
    rng: &mut Xoshiro256PlusPlus,
    watch: &Watch<'_>,
) -> Result<(Vec<Vertex>, Option<Choice>), Status> {
    if sample.columns.is_empty() || fixed.len() == rank {
        return Ok((Vec::new(), None));
    }
    watch.begin("screening", 0);
    let verdicts = screen(&sample, rank, watch)?;
    let reduced = Reduced::new(&sample, &verdicts, fixed, rank, watch)?;
    let uneven =
        if reduced.noise.is_even() { None } else { uneven_noise(&reduced.data, rank, watch)? };
    let Some(deviations) = uneven else {
        return search(&sample, reduced, (fixed, rank), rng, watch);
    };

    // What looked like structure is noise that differs between the rows, so they are made equal.
    drop(reduced);
    let (mut sample, mut fixed) = (sample, fixed.to_vec());
    sample.columns.iter_mut().for_each(|column| column.divide_rows(&deviations));
    fixed
        .iter_mut()
        .flat_map(|it| it.values.iter_mut().zip(&deviations))
        .for_each(|(x, deviation)| *x /= deviation);
    let reduced = Reduced::new(&sample, &verdicts, &fixed, rank, watch)?;
    let (mut found, choice) = search(&sample, reduced, (&fixed, rank), rng, watch)?;
    found
        .iter_mut()
        .flat_map(|it| it.values.iter_mut().zip(&deviations))
        .for_each(|(x, deviation)| *x *= deviation);
    Ok((found, choice))
}

fn search<'a>(
    sample: &'a Sample,
    mut reduced: Reduced<'a>,
    (fixed, rank): (&[Vertex], usize),
    rng: &mut Xoshiro256PlusPlus,
    watch: &Watch<'_>,
) -> Result<(Vec<Vertex>, Option<Choice>), Status> {
    let mut first = spa(&reduced, rank, watch)?;
    if first.w.ncols() < rank && !reduced.outliers.is_empty() {
        // What was set aside is all that the data has left to offer.
        reduced =
            Reduced::new(sample, &vec![Verdict::Sound; sample.columns.len()], fixed, rank, watch)?;
        first = spa(&reduced, rank, watch)?;
    }
    let rank = first.w.ncols();
    if rank == fixed.len() {
        return Ok((Vec::new(), None));
    }
    watch.begin("refining", RUNS.0);
    let mut candidates = Vec::from_iter([first].into_iter().chain(by_angle(&reduced, rank, watch)));
    let sure = candidates.len();
    candidates.extend(svca(&reduced, rank, rng, watch));
    let count = candidates.len();
    let refiner = Refiner::new(&reduced, &candidates, watch);

    // Plain NNLS would favour wide starts that no column is near.
    candidates =
        refiner.each(candidates, |it| Candidate { score: refiner.error(&it.w, Sum::One), ..it });
    candidates[sure..].sort_by(|a, b| a.score.total_cmp(&b.score));
    for (entrants, rounds) in STAGES {
        candidates.truncate(entrants);
        candidates = refiner.each(candidates, |candidate| refiner.refine(candidate, rounds));
        candidates.sort_by(|a, b| a.score.total_cmp(&b.score));
    }
    let best = refiner.swap(candidates.swap_remove(0), STAGES[1].1);

    let wider = extend::extend(&reduced, &best, watch);
    let choice = Choice {
        start: best.start,
        candidates: count,
        sampled: sample.columns.len(),
        outliers: reduced.outliers.clone(),
        extended: wider.is_some(),
    };
    let w = wider.unwrap_or(best.w);
    // From the brightest on, so that the order does not depend on which run won.
    let mut vertices = Vec::from_iter(
        (fixed.len()..rank).map(|k| reduced.lift(w.col(k), &best.groups[k], choice.extended)),
    );
    let size = |vertex: &Vertex| faer::ColRef::from_slice(&vertex.values).norm_l2();
    vertices.sort_by(|a, b| size(b).total_cmp(&size(a)));
    Ok((vertices, Some(choice)))
}

fn spa(reduced: &Reduced<'_>, rank: usize, watch: &Watch<'_>) -> Result<Candidate, Status> {
    let z = reduced.z();
    let found = start(reduced, &mut Block::new(&z, 0, rank), rank, (Method::Spa, 0), watch);
    found.ok_or_else(|| watch.poll().unwrap_or(Status::Cancelled))
}

/// SPA and SSPA on columns of equal brightness, which find dark materials and ignore shading.
fn by_angle(reduced: &Reduced<'_>, rank: usize, watch: &Watch<'_>) -> Vec<Candidate> {
    /// Columns within this many deviations of zero have no direction to speak of, though a group
    /// of them has. And the share of the sample in such a group.
    const DARK: (f64, f64, f64) = (30.0, 3.0, 0.01);
    let z = reduced.z();
    let smoothed = Method::Sspa {
        p: Some(((DARK.2 * z.ncols() as f64) as usize).max(1)),
        aggregate: Aggregate::Median,
    };
    let run = |(method, dark): (Method, f64)| {
        let size = |j| z[(0, j)].max(0.1 * z.col(j).norm_l2()).max(dark * reduced.noise.deviation);
        let sizes = Vec::from_iter((0..z.ncols()).map(|j| size(j).max(f64::MIN_POSITIVE)));
        let level = Mat::from_fn(z.nrows(), z.ncols(), |i, j| z[(i, j)] / sizes[j]);
        let mut found = start(reduced, &mut Block::new(&level, 0, rank), rank, (method, 0), watch)?;
        for k in reduced.fixed.ncols()..found.w.ncols() {
            let size = quantile(found.groups[k].iter().map(|&j| sizes[j]), 0.5);
            found.w.col_as_slice_mut(k).iter_mut().for_each(|value| *value *= size);
        }
        (found.w.ncols() == rank).then_some(found)
    };
    [(Method::Spa, DARK.0), (smoothed, DARK.1)].into_iter().filter_map(run).collect()
}

fn svca(
    reduced: &Reduced<'_>,
    rank: usize,
    rng: &mut Xoshiro256PlusPlus,
    watch: &Watch<'_>,
) -> Vec<Candidate> {
    let ((runs, least, most), z) = (RUNS, reduced.z());
    let settings = Vec::from_iter((0..runs).map(|run| {
        let share = most * (least / most).powf(run as f64 / (runs - 1) as f64);
        let p = Some(((share * z.ncols() as f64) as usize).max(1));
        (Method::Svca { p, aggregate: Aggregate::Median }, rng.random())
    }));
    let block = || Block::new(&z as &dyn Columns, 0, rank);
    let Ok(found) = pass::run(watch, settings.into_iter(), block, |block, settings| {
        watch.advance(1);
        let found = watch.poll().is_none().then(|| start(reduced, block, rank, settings, watch));
        Ok::<_, std::convert::Infallible>(found.flatten())
    });
    found.into_iter().flatten().filter(|found| found.w.ncols() == rank).collect()
}

/// One run on this thread, unless it is stopped.
fn start(
    reduced: &Reduced<'_>,
    block: &mut Block<&dyn Columns>,
    rank: usize,
    (method, seed): (Method, u64),
    watch: &Watch<'_>,
) -> Option<Candidate> {
    let (shape, fixed) = (reduced.z().shape(), reduced.fixed.as_ref());
    let rank = rank.min(shape.0).min(shape.1 + fixed.ncols());
    let search = Search { rank: Some(rank), fixed: Some(fixed), seed };
    let extraction = Extraction::new(shape, search, &Settings { method }).ok()?;
    let found = drive(extraction, block, &Watch::start(&watch.alone()), drop).ok()?;
    let candidate = Candidate { w: found.w, groups: found.groups, start: method, score: 0.0 };
    (!found.status.is_early()).then_some(candidate)
}
