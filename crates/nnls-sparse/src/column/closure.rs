//! The last one or two atoms of a support, tried all at once from the projection.
//!
//! The projection is exact for a Gram matrix that is off by its rounding. So a support whose true
//! error is below the bar passes a test with that much slack, and is then fitted accurately.

use nnls_core::Watch;
use nnls_core::kernel::{Isa, Kernel, LANES, Mask, Vector, dispatch};

use super::problem::Problem;
use super::projection::Step;
use super::state::Tools;

/// Up to this inflation, a coefficient whose sign is wrong by rounding is worth nothing.
const SIGNS_HOLD: f64 = 1e7;
/// The squared norm given to an atom that is not to be tried, which makes its gain nothing.
const BARRED: f64 = 1e200;

#[derive(Default)]
pub(super) struct Closure {
    /// The projected squared norms, or [`BARRED`].
    norms: Vec<f64>,
    /// Atoms one of which every better support has.
    pub needed: Vec<usize>,
    values: Vec<f64>,
    weights: Vec<f64>,
}

/// Whether rounding in the Gram matrix could hide more than the tolerance at this bar.
pub(super) fn needs_care(problem: &Problem<'_>, tools: &Tools, bar: f64) -> bool {
    problem.can_cancel || bar < 2e7 * tools.noise(problem, 0.0)
}

/// Whether a support with this step could be better than all that lack its atom.
pub(super) fn is_worthwhile(
    problem: &Problem<'_>,
    tools: &mut Tools,
    step: Step,
    bar: f64,
) -> bool {
    step.inverse > 0.0
        || needs_care(problem, tools, bar) && {
            set_support(tools, &[step.atom]);
            tools.fitter.are_independent(problem, &mut tools.support)
        }
}

/// Offers the chosen atoms with that of `step`, if they may beat the bar.
pub(super) fn try_step(problem: &Problem<'_>, tools: &mut Tools, step: Step, bar: f64) {
    if step.error - slack(problem, tools, step.inflation) < bar
        && (step.along > 0.0 || step.inflation > SIGNS_HOLD)
    {
        set_support(tools, &[step.atom]);
        tools.offer_support(problem);
    }
}

fn set_support(tools: &mut Tools, more: &[usize]) {
    tools.support.clear();
    tools
        .support
        .extend(tools.projection.steps.iter().map(|step| step.atom).chain(more.iter().copied()));
}

/// How far the projection may overstate the error of a support with this inflation.
fn slack(problem: &Problem<'_>, tools: &Tools, inflation: f64) -> f64 {
    tools.noise(problem, 0.0)
        * if problem.can_cancel || inflation.is_infinite() { 1.0 + inflation } else { 1.0 }
}

impl Closure {
    /// Lists the `open` atoms one of which any support below the `bar` must add to the chosen ones.
    ///
    /// For any `w`, a support whose atoms all have `aᵀ(b - Aw) <= 0` has an error of at least
    /// `|b|² - |Aw|²`. At the relaxation no atom breaks the condition but the bound is too low; at
    /// the fit of the chosen atoms it is the other way round. The first point between the two whose
    /// bound reaches the bar leaves few atoms that break it.
    pub fn list_needed(&mut self, problem: &Problem<'_>, tools: &Tools, open: &[bool], bar: f64) {
        let (projection, relaxation) = (&tools.projection, &tools.relaxation);
        let (slopes, products) = (relaxation.slopes(), projection.left(problem).0);
        self.values.clear();
        self.values.extend(projection.steps.iter().map(|step| step.along));
        projection.to_coefficients(&mut self.values);
        let chosen = || projection.steps.iter().zip(&self.values).map(|(step, z)| (step.atom, z));
        let crossed = problem.energy
            - chosen().map(|(atom, z)| z * (problem.products[atom] + slopes[atom])).sum::<f64>();
        let mass = relaxation
            .mass()
            .max(problem.energy.sqrt() + self.values.iter().map(|z| z.abs()).sum::<f64>());
        let (noise, (end, inflation), start) =
            (relaxation.noise() * mass, projection.standing(problem), relaxation.errors().1);

        // The bound along the way is `start + 2 t rise - t² bend`.
        let (rise, bend, lack) = (
            crossed - start,
            2.0 * crossed - start - end,
            bar + tools.noise(problem, mass) - start,
        );
        let t = (lack.max(0.0) / (rise + (rise * rise - bend * lack).sqrt())) * (1.0 + 1e-9);
        let holds = (0.0..=1.0).contains(&t)
            && inflation <= SIGNS_HOLD
            && chosen().all(|(atom, _)| slopes[atom] >= -noise);
        let threshold = if problem.can_cancel { -noise } else { noise };
        self.needed.resize(open.len(), 0);
        let mut count = 0;
        for (atom, ((&open, product), slope)) in open.iter().zip(products).zip(slopes).enumerate() {
            self.needed[count] = atom;
            count += usize::from(open & (!holds | (t * product - (1.0 - t) * slope > threshold)));
        }
        self.needed.truncate(count);
    }

    /// Tries each needed atom, alone and if `in_pairs` with every other open one, against the bar of
    /// `level`. Returns the work done in vectors, or `None` if the run stopped first.
    pub fn close(
        &mut self,
        problem: &Problem<'_>,
        tools: &mut Tools,
        open: &[bool],
        (level, in_pairs): (usize, bool),
        watch: &Watch<'_>,
    ) -> Option<usize> {
        let norms = tools.projection.left(problem).1;
        self.norms.clear();
        self.norms
            .extend(norms.iter().zip(open).map(|(&norm, &open)| if open { norm } else { BARRED }));
        self.norms.resize(norms.len(), BARRED);
        let work = dispatch(Close { closure: self, problem, tools, level, in_pairs, watch })?;
        Some(work + self.needed.len() * if in_pairs { 10 + self.norms.len() / LANES } else { 4 })
    }
}

struct Close<'a, 'b> {
    closure: &'a mut Closure,
    problem: &'a Problem<'b>,
    tools: &'a mut Tools,
    level: usize,
    in_pairs: bool,
    watch: &'a Watch<'b>,
}

impl Kernel for Close<'_, '_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> Option<usize> {
        /// About what an accurate fit costs.
        const FIT: usize = 500;
        let Self {
            closure: Closure { norms, needed, values, weights },
            problem,
            tools,
            level,
            in_pairs,
            watch,
        } = self;
        let mut work = 0;
        for (index, &first) in needed.iter().enumerate() {
            if index % 64 == 63 {
                watch.poll().map_or(Some(()), |_| None)?;
            }
            let step = tools.projection.step(problem, first);
            norms[first] = BARRED;
            if !is_worthwhile(problem, tools, step, tools.best.bar(level)) {
                continue;
            }
            try_step(problem, tools, step, tools.best.bar(level));
            weights.clear();
            weights.extend(
                (0..tools.projection.steps.len())
                    .map(|i| tools.projection.row(i)[first] * step.inverse),
            );
            let mut from = if in_pairs { 0 } else { norms.len() };
            while let Some(second) =
                (Scan { problem, tools, norms, weights, step, bar: tools.best.bar(level) })
                    .next(isa, from, values)
            {
                set_support(tools, &[first, second]);
                tools.offer_support(problem);
                (from, work) = (second + 1, work + FIT);
                watch.poll().map_or(Some(()), |_| None)?;
            }
        }
        Some(work)
    }
}

/// A pass over the atoms that could follow the one of `step`.
#[derive(Clone, Copy)]
struct Scan<'a, 'b> {
    problem: &'a Problem<'b>,
    tools: &'a Tools,
    norms: &'a [f64],
    /// The first atom's entries in the earlier rows, divided by its distance.
    weights: &'a [f64],
    step: Step,
    bar: f64,
}

impl Scan<'_, '_> {
    /// The first atom from `from` on that is worth an accurate fit.
    #[inline(always)]
    fn next<S: Isa>(self, isa: S, from: usize, scratch: &mut Vec<f64>) -> Option<usize> {
        macro_rules! by_depth {
            ($($depth:literal)*) => {
                match self.weights.len() {
                    $($depth => self.run::<S, $depth>(isa, from, scratch),)*
                    _ => self.run::<S, 6>(isa, from, scratch),
                }
            };
        }
        by_depth!(0 1 2 3 4 5)
    }

    /// The first `N` earlier rows have their weights in registers.
    #[inline(always)]
    fn run<S: Isa, const N: usize>(
        self,
        isa: S,
        from: usize,
        scratch: &mut Vec<f64>,
    ) -> Option<usize> {
        let Self { problem, tools, norms, weights, step, bar } = self;
        let (projection, length) = (&tools.projection, norms.len());
        let (column, products) =
            (&problem.gram.col(step.atom)[..length], &projection.left(problem).0[..length]);
        let (mut rows, mut factors) = ([column; N], [isa.splat(0.0); N]);
        for i in 0..N {
            (rows[i], factors[i]) = (&projection.row(i)[..length], isa.splat(weights[i]));
        }
        let lacking = isa.splat(
            (step.error - slack(problem, tools, step.inflation) - bar).max(1e-150 * problem.energy),
        );
        let blur = isa.splat(if problem.can_cancel { tools.noise(problem, 0.0) } else { 0.0 });
        let is_blind = step.error - slack(problem, tools, step.inflation) <= bar;
        let (mut at, mut lanes) = (from / S::WIDTH * S::WIDTH, [0.0; LANES]);
        while at < length && S::WIDTH <= length - at {
            let mut entry = isa.load(column, at) * isa.splat(step.inverse);
            for i in 0..N {
                entry = entry.sub_product(factors[i], isa.load(rows[i], at));
            }
            if N == 6 {
                for i in N..weights.len() {
                    entry =
                        entry.sub_product(isa.splat(weights[i]), isa.load(projection.row(i), at));
                }
            }
            let product = isa.load(products, at).sub_product(entry, isa.splat(step.along));
            let norm = isa.load(norms, at).sub_product(entry, entry);
            let gains = (lacking * norm).le(blur.add_product(product, product));
            if is_blind || gains.any() {
                let passes = if is_blind { norm.lt(isa.splat(BARRED / 2.0)) } else { gains };
                let found = passes & self.may_be_positive(isa, at, [entry, product, norm], scratch);
                found.select(isa.splat(1.0), isa.splat(0.0)).store(&mut lanes, 0);
                let is_rival = |atom| problem.rules.group(atom) == problem.rules.group(step.atom);
                if found.any()
                    && let Some(atom) = (at.max(from)..at + S::WIDTH).find(|&atom| {
                        lanes[atom - at] > 0.0 && norms[atom] < BARRED && !is_rival(atom)
                    })
                {
                    return Some(atom);
                }
            }
            at += S::WIDTH;
        }
        None
    }

    /// The lanes whose least-squares coefficients are all positive, or too uncertain to tell.
    #[inline(always)]
    fn may_be_positive<S: Isa>(
        self,
        isa: S,
        at: usize,
        [entry, product, norm]: [Vector<S>; 3],
        x: &mut Vec<f64>,
    ) -> Mask<S> {
        let (projection, step, zero) = (&self.tools.projection, self.step, isa.splat(0.0));
        let last = product / norm;
        let first = isa.splat(step.along).sub_product(entry, last) * isa.splat(step.inverse);
        let mut positive = zero.lt(norm) & zero.lt(last) & zero.lt(first);
        if positive.any() {
            x.resize(projection.steps.len() * LANES, 0.0);
            for (i, earlier) in projection.steps.iter().enumerate().rev() {
                let row = projection.row(i);
                let mut value = isa.splat(earlier.along).sub_product(isa.load(row, at), last);
                value = value.sub_product(isa.splat(row[step.atom]), first);
                for (j, later) in projection.steps.iter().enumerate().skip(i + 1) {
                    value = value.sub_product(isa.splat(row[later.atom]), isa.load(x, j * LANES));
                }
                (value * isa.splat(earlier.inverse)).store(x, i * LANES);
                positive = positive & zero.lt(value);
            }
        }
        if !needs_care(self.problem, self.tools, self.bar) {
            return positive;
        }
        positive
            | norm.lt(isa.splat(if step.inflation > SIGNS_HOLD {
                f64::INFINITY
            } else {
                SIGNS_HOLD.recip()
            }))
    }
}
