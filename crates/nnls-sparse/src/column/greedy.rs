//! Heuristics that add or drop one atom at a time. Each offers every point that it passes.

use super::problem::Problem;
use super::projection::LEAST_PIVOT;
use super::state::Tools;

/// How the next atom is chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Choice {
    /// By its slope per unit of norm, followed by NNLS: NNOMP.
    Correlation,
    /// By the NNLS error that it leads to: NNOLS.
    Error,
    /// By its slope in the user's units, followed by one inner loop of the active set: sNNLS.
    Slope,
}

/// Grows a support from nothing until it has the level `last` or no atom helps. Atoms that do not
/// count go first.
pub(super) fn grow(problem: &Problem<'_>, tools: &mut Tools, choice: Choice, last: usize) {
    let (rules, count) = (problem.rules, problem.shape().1);
    tools.reset(problem, false);
    let (mut support, mut groups, mut candidates) = (Vec::new(), vec![false; count], Vec::new());
    // Atoms also leave, so steps can outnumber the level.
    for _ in 0..10 * count {
        if tools.best.error(tools.best.highest()) <= problem.spacing.powi(2) * problem.energy
            && tools.best.lowest == tools.best.highest()
        {
            return;
        }
        let is_full = rules.level(&support).is_none_or(|level| level >= last);
        let (slopes, noise) =
            (tools.relaxation.slopes(), tools.relaxation.noise() * tools.relaxation.mass());
        candidates.clear();
        let helpful =
            (0..count).filter(|&atom| slopes[atom] < -noise && !groups[rules.group(atom)]);
        candidates.extend(helpful.filter(|&atom| !is_full || rules.is_always(atom)).map(|atom| {
            let scale = if choice == Choice::Slope {
                problem.atoms.shares()[atom].powi(2)
            } else {
                problem.diagonal[atom]
            };
            (slopes[atom].powi(2) / scale, atom)
        }));
        if candidates.iter().any(|candidate| rules.is_always(candidate.1)) {
            candidates.retain(|candidate| rules.is_always(candidate.1));
        }
        if choice == Choice::Error {
            rank_by_error(problem, tools, &support, &mut candidates);
        }
        let Some(&(_, atom)) =
            candidates.iter().reduce(|best, next| if next.0 > best.0 { next } else { best })
        else {
            return;
        };
        tools.relaxation.allow(atom);
        tools.relaxation.solve(problem.gram, if choice == Choice::Slope { 1 } else { usize::MAX });
        tools.offer_passed(problem);
        if tools.relaxation.x()[atom] == 0.0 {
            return;
        }
        support.push(atom);
        support.retain(|&atom| {
            let stays = tools.relaxation.x()[atom] > 0.0;
            groups[rules.group(atom)] = stays;
            if !stays {
                tools.relaxation.exclude(atom);
            }
            stays
        });
    }
}

/// Scores the candidates by their NNLS gain. Least squares bounds it, so few need a solve.
fn rank_by_error(
    problem: &Problem<'_>,
    tools: &mut Tools,
    support: &[usize],
    candidates: &mut Vec<(f64, usize)>,
) {
    let projection = &mut tools.projection;
    let same =
        projection.steps.iter().zip(support).take_while(|(step, atom)| step.atom == **atom).count();
    projection.steps.truncate(same);
    support[same..]
        .iter()
        .for_each(|&atom| projection.push(problem, projection.step(problem, atom)));
    let (products, norms) = projection.left(problem);
    candidates
        .iter_mut()
        .for_each(|(gain, atom)| *gain = products[*atom].powi(2) / norms[*atom].max(LEAST_PIVOT));

    let (before, mut best) = (tools.relaxation.errors().0, None::<(f64, usize)>);
    tools.save(0);
    while let Some(at) = (0..candidates.len())
        .reduce(|top, at| if candidates[at].0 > candidates[top].0 { at } else { top })
        && best.is_none_or(|best| candidates[at].0 > best.0)
    {
        let atom = candidates.remove(at).1;
        tools.relaxation.allow(atom);
        tools.relaxation.solve(problem.gram, usize::MAX);
        let gain = before - tools.relaxation.errors().0;
        best = best.filter(|best| best.0 >= gain).or(Some((gain, atom)));
        tools.restore(0);
    }
    candidates.clear();
    candidates.extend(best);
}

/// From the relaxation's point, drops the smallest coefficient in the user's units until the lowest
/// level is reached: rsNNLS.
pub(super) fn shrink(problem: &Problem<'_>, tools: &mut Tools) {
    let (rules, shares) = (problem.rules, problem.atoms.shares());
    loop {
        tools.offer_relaxed(problem);
        let x = tools.relaxation.x();
        let size = |atom: usize| {
            if rules.is_summed { x[atom] * problem.products[atom] } else { x[atom] * shares[atom] }
        };
        let counted = || tools.relaxation.support().filter(|&atom| !rules.is_always(atom));
        match counted().min_by(|&a, &b| size(a).total_cmp(&size(b))) {
            Some(smallest) if counted().count() > tools.best.lowest => {
                tools.relaxation.exclude(smallest)
            }
            _ => return,
        };
        tools.relaxation.solve(problem.gram, 0);
    }
}
