//! Each column's error against its number of nonzeros.

use nnls_core::faer::MatRef;
use nnls_core::{AsSamples, Budget, Fit, Output, Real, Status, Summary, Watch};

use crate::survey::{Setup, Survey};
use crate::{Error, Settings, Sparsity};

/// The best solution of every column at every level, where level `k` means at most `k` nonzeros.
#[derive(Clone, Debug, PartialEq)]
pub struct Front<T> {
    /// The residual norm of each level from 0 to [`max_k`](Self::max_k), column after column. It
    /// is infinite at a level that no coefficients can meet.
    pub residual_norm: Vec<f64>,
    /// The least that each of those could be.
    pub lower_bound: Vec<f64>,
    /// How each column ended.
    pub column_status: Vec<Status>,
    /// The subproblems that each column took.
    pub nodes: Vec<u64>,
    /// That of the highest level, with the worst status of all.
    pub summary: Summary,
    max_k: usize,
    rows: usize,
    /// The levels that differ, from the lowest feasible one on.
    solutions: Vec<Level<T>>,
    lowest: usize,
}

#[derive(Clone, Debug, PartialEq)]
struct Level<T> {
    /// The place in the dense solution and the value of each nonzero.
    entries: Vec<(usize, T)>,
    summary: Summary,
}

/// Finds the fronts up to the `k` of `settings`, or with [`Sparsity::Any`] as far as they can fall.
///
/// One search per column serves all levels. It costs little more than the hardest level alone.
///
/// # Errors
/// As [`solve`](crate::solve), and for a limit on the whole matrix.
///
/// ```
/// use nnls_core::{Budget, faer::mat};
/// use nnls_sparse::{Settings, pareto_front};
///
/// let (a, b) = (mat![[1.0, 0.0], [0.0, 1.0]], mat![[3.0_f64], [4.0]]);
/// let front = pareto_front(a.as_ref(), &b, &Settings::default(), &Budget::default())?;
/// assert!(front.residual_norm.iter().zip([5.0, 3.0, 0.0]).all(|(a, b)| (a - b).abs() < 1e-14));
/// assert_eq!(front.solution(1).unwrap().coefficients, [0.0, 4.0]);
/// # Ok::<(), nnls_sparse::Error>(())
/// ```
pub fn pareto_front<T: Real>(
    a: MatRef<'_, T>,
    b: impl AsSamples,
    settings: &Settings,
    budget: &Budget<'_>,
) -> Result<Front<T>, Error> {
    let watch = Watch::start(budget);
    let setup = Setup::new(&a, b.as_samples(), settings, &watch)?;
    let max_k = match settings.sparsity {
        Sparsity::Any => setup.highest_level(),
        Sparsity::PerColumn { k } => k.min(a.ncols()),
        Sparsity::Total { .. } | Sparsity::Mean { .. } => return Err(Error::FrontOfTotal),
    };
    setup.require(max_k, 1)?;
    let (rows, columns, lowest) =
        (setup.atoms.outputs(), setup.columns(), setup.rules.lowest_level());
    let mut norms = [(); 2].map(|()| vec![f64::INFINITY; (max_k + 1) * columns]);
    let (mut solutions, mut statuses) = (Vec::new(), vec![Status::Optimal; columns]);
    let last = Fit::collect((rows, columns), true, |mut output: Output<'_, T>| {
        let mut survey =
            Survey::new(&setup, max_k.min(setup.highest_level()), true, output.reborrow())?;
        let highest = (survey.take_norms().1 - 1).max(lowest);
        for level in lowest..=highest {
            let summary = survey.deliver(&vec![level as u16; columns], output.reborrow())?;
            let entries = output
                .coefficients
                .iter()
                .copied()
                .enumerate()
                .filter(|entry| entry.1.to_f64() != 0.0);
            solutions.push(Level { entries: entries.collect(), summary });
            for (all, own) in norms.iter_mut().zip([&*output.residual_norm, &*output.lower_bound]) {
                let fronts = all.chunks_exact_mut(max_k + 1).zip(own);
                fronts.for_each(|(front, &norm)| {
                    front[level..=if level == highest { max_k } else { level }].fill(norm)
                });
            }
            statuses
                .iter_mut()
                .zip(&*output.column_status)
                .for_each(|(worst, &status)| *worst = status.max(*worst));
        }
        Ok::<_, Error>(solutions[solutions.len() - 1].summary)
    })?;
    let (mut summary, [residual_norm, lower_bound]) = (last.summary, norms);
    summary.status = statuses.iter().copied().fold(summary.status, Status::max);
    Ok(Front {
        residual_norm,
        lower_bound,
        column_status: statuses,
        nodes: last.nodes,
        summary,
        max_k,
        rows,
        solutions,
        lowest,
    })
}

impl<T: Real> Front<T> {
    /// The highest level: the one asked for, but no more than there are atoms.
    pub fn max_k(&self) -> usize {
        self.max_k
    }

    /// The nonzeros of a level, each with its place in the dense solution, column after column.
    /// `None` for a level that is infeasible or past [`max_k`](Self::max_k).
    pub fn entries(&self, k: usize) -> Option<&[(usize, T)]> {
        self.level(k).map(|level| &*level.entries)
    }

    /// The solution at a level, as [`entries`](Self::entries) has it. `None` also if there is not
    /// enough memory.
    pub fn solution(&self, k: usize) -> Option<Fit<T>> {
        let level = self.level(k)?;
        let fit = Fit::collect((self.rows, self.nodes.len()), true, |output| {
            level.entries.iter().for_each(|&(place, value)| output.coefficients[place] = value);
            for (own, all) in [
                (output.residual_norm, &self.residual_norm),
                (output.lower_bound, &self.lower_bound),
            ] {
                own.iter_mut()
                    .zip(all.chunks_exact(self.max_k + 1))
                    .for_each(|(own, front)| *own = front[k]);
            }
            output.column_status.copy_from_slice(&self.column_status);
            output.nodes.copy_from_slice(&self.nodes);
            let mut summary = level.summary;
            summary.status = self.summary.status;
            Ok::<_, nnls_core::Error>(summary)
        });
        fit.ok()
    }

    fn level(&self, k: usize) -> Option<&Level<T>> {
        let place = k.checked_sub(self.lowest).filter(|_| k <= self.max_k)?;
        self.solutions.get(place).or(self.solutions.last())
    }
}
