//! Chooses a level for each column so that the total cost is least: a multiple-choice knapsack.
//!
//! The greedy of Nadisic et al. (2022) takes moves in order of gain per nonzero. Until one does not
//! fit, that minimises `cost + price * level` in every column, so a threshold on the gain finds the
//! same levels without sorting. Fewer places are then left than a front has levels, and some
//! optimum differs in at most twice that many columns: a dynamic programme finds it.

use std::convert::Infallible;

use nnls_core::{Watch, pass, unit_scale};

/// The columns in one thread's piece of a pass.
const PIECE: usize = 1024;

/// The chosen levels, with the price that proves them nearly optimal.
#[derive(Debug)]
pub(crate) struct Selection {
    pub levels: Vec<u16>,
    /// What one more nonzero would gain.
    pub price: f64,
    /// By how much the total cost exceeds the bound that the price gives.
    pub gap: f64,
}

/// A change of one column's level, and what it adds to `cost + price * level`.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Move {
    pub column: usize,
    change: isize,
    loss: f64,
}

/// `costs` has `width` entries per column that never rise. Only the first may be infinite, in no
/// more columns than the `budget`.
pub(crate) fn select(costs: &[f64], width: usize, budget: usize, watch: &Watch<'_>) -> Selection {
    let (mut levels, price) = threshold(costs, width, budget, watch);
    let unused = budget - levels.iter().map(|&level| usize::from(level)).sum::<usize>();
    if price == 0.0 || unused == 0 {
        return Selection { levels, price, gap: 0.0 };
    }
    let moves = shortlist((costs, width), &levels, price, price * unused as f64, watch);
    let (changes, gap) = finish(&moves, 2 * (width - 1), unused, price);
    changes
        .into_iter()
        .for_each(|(column, change)| levels[column] = levels[column].wrapping_add_signed(change));
    Selection { levels, price, gap }
}

/// The norms times a unit that keeps them in range, squared; and that unit.
pub(super) fn square(norms: &mut [f64], watch: &Watch<'_>) -> f64 {
    let unit = unit_scale(largest(&each(watch, norms.chunks(8 * PIECE), largest)));
    each(watch, norms.chunks_mut(8 * PIECE), |norms| {
        norms.iter_mut().for_each(|norm| *norm = (*norm * unit).powi(2))
    });
    unit
}

pub(super) fn largest(norms: &[f64]) -> f64 {
    // The bits of positive numbers order as they do, and compare faster.
    let finite = norms.iter().map(|norm| norm.to_bits()).filter(|&it| it < f64::INFINITY.to_bits());
    f64::from_bits(finite.max().unwrap_or(0))
}

fn each<I: ExactSizeIterator + Send, R: Send>(
    watch: &Watch<'_>,
    pieces: I,
    task: impl Fn(I::Item) -> R + Sync,
) -> Vec<R> {
    let Ok(results) = pass::run(watch, pieces, || (), |(), it| Ok::<_, Infallible>(task(it)));
    results
}

fn threshold(costs: &[f64], width: usize, budget: usize, watch: &Watch<'_>) -> (Vec<u16>, f64) {
    if width == 1 {
        return (vec![0; costs.len()], 0.0);
    }
    let gains = gains(costs, width, watch);
    let price = if budget < gains.len() { next_largest(&gains, budget, watch) } else { 0.0 };
    (levels_at(&gains, width - 1, price, |used| budget - used, watch), price)
}

/// The gains of the `width - 1` steps of every column.
pub(super) fn gains(costs: &[f64], width: usize, watch: &Watch<'_>) -> Vec<f64> {
    let (steps, mut gains) = (width - 1, vec![0.0; costs.len() / width * (width - 1)]);
    each(
        watch,
        costs.chunks(PIECE * width).zip(gains.chunks_mut(PIECE * steps)),
        |(costs, gains)| {
            let columns = costs.chunks_exact(width).zip(gains.chunks_exact_mut(steps));
            columns.for_each(|(costs, gains)| hull(costs, gains))
        },
    );
    gains
}

/// Takes every step that gains more than the `price`. Those that gain just that much get the places
/// that are `spare` after so many.
pub(super) fn levels_at(
    gains: &[f64],
    steps: usize,
    price: f64,
    spare: impl FnOnce(usize) -> usize,
    watch: &Watch<'_>,
) -> Vec<u16> {
    let above = |gains: &[f64]| gains.iter().filter(|&&gain| gain > price).count() as u16;
    let own = |gains: &[f64]| Vec::from_iter(gains.chunks_exact(steps).map(above));
    let mut levels = each(watch, gains.chunks(PIECE * steps), own).concat();
    let mut unused = spare(levels.iter().map(|&level| usize::from(level)).sum());
    for (level, gains) in
        levels.iter_mut().zip(gains.chunks_exact(steps)).take_while(|_| price > 0.0)
    {
        if unused == 0 {
            break;
        }
        let tied = gains.iter().filter(|&&gain| gain == price).count();
        if tied <= unused {
            (*level, unused) = (*level + tied as u16, unused - tied);
        }
    }
    levels
}

/// The value that follows the `skipped` largest. A sample brackets it, so that few are copied.
fn next_largest(values: &[f64], skipped: usize, watch: &Watch<'_>) -> f64 {
    let step = 61.max(values.len() >> 15) | 1;
    let mut sample = Vec::from_iter(values.iter().copied().step_by(step));
    sample.sort_unstable_by(|a, b| b.total_cmp(a));
    let (place, spread) = (skipped / step, 2 * sample.len().isqrt());
    let high = place.checked_sub(spread).map_or(f64::INFINITY, |place| sample[place]);
    let low = sample.get(place + spread).copied().unwrap_or(0.0);
    let parts = each(watch, values.chunks(4 * PIECE), |values| {
        // Without a branch, which could not be predicted.
        let (mut between, mut count) = ([0.0; 4 * PIECE], 0);
        for &value in values {
            between[count] = value;
            count += usize::from((low <= value) & (value <= high));
        }
        (values.iter().filter(|&&value| value > high).count(), between[..count].to_vec())
    });
    let above: usize = parts.iter().map(|part| part.0).sum();
    let mut between = Vec::from_iter(parts.into_iter().flat_map(|part| part.1));
    let place =
        skipped.checked_sub(above).filter(|&place| place < between.len()).unwrap_or_else(|| {
            between = values.to_vec();
            skipped
        });
    *between.select_nth_unstable_by(place, |a, b| b.total_cmp(a)).1
}

/// The gain of each step along the lower convex hull of a front.
fn hull(costs: &[f64], gains: &mut [f64]) {
    for end in 1..costs.len() {
        let (mut start, mut gain) = (end - 1, (costs[end - 1] - costs[end]).abs());
        while start > 0 && gain > gains[start - 1] {
            let joined = gains[start - 1];
            start = gains[..start]
                .iter()
                .rposition(|&gain| gain != joined)
                .map_or(0, |before| before + 1);
            gain = (costs[start] - costs[end]) / (end - start) as f64;
        }
        gains[start..end].fill(gain);
    }
}

/// For each change of level, the columns that lose least by it, in the order of the columns.
pub(super) fn shortlist(
    (costs, width): (&[f64], usize),
    levels: &[u16],
    price: f64,
    worth: f64,
    watch: &Watch<'_>,
) -> Vec<Move> {
    let pieces = costs.chunks(4 * PIECE * width).zip(levels.chunks(4 * PIECE)).enumerate();
    let lists = each(watch, pieces, |(piece, (costs, levels))| {
        let (mut best, first) = (Cheapest::new(width, worth), piece * 4 * PIECE);
        for (column, (costs, &level)) in (first..).zip(costs.chunks_exact(width).zip(levels)) {
            for (other, cost) in costs.iter().enumerate() {
                let change = other as isize - level as isize;
                let loss = cost - costs[usize::from(level)] + price * change as f64;
                best.offer(Move { column, change, loss });
            }
        }
        best.into_moves()
    });
    join(lists.into_iter().flatten(), width)
}

/// The shortlist of several blocks together.
pub(super) fn join(moves: impl Iterator<Item = Move>, width: usize) -> Vec<Move> {
    let mut best = Cheapest::new(width, f64::INFINITY);
    moves.for_each(|choice| best.offer(choice));
    best.into_moves()
}

/// For each change of level, some moves and the loss that another must stay below.
struct Cheapest(Vec<(Vec<Move>, f64)>);

impl Cheapest {
    fn new(width: usize, worth: f64) -> Self {
        Self(vec![(Vec::new(), worth); 2 * width])
    }

    #[inline(always)]
    fn offer(&mut self, choice: Move) {
        let (width, kept) = (self.0.len() / 2, self.0.len() - 2);
        let list = &mut self.0[width.wrapping_add_signed(choice.change)];
        if (choice.loss < list.1) & (choice.change != 0) {
            list.0.push(Move { loss: choice.loss.max(0.0), ..choice });
            if list.0.len() > 2 * kept {
                Self::prune(list, kept);
            }
        }
    }

    fn prune((list, bar): &mut (Vec<Move>, f64), kept: usize) {
        list.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        *bar = list.get(kept).map_or(*bar, |first_out| first_out.loss);
        list.truncate(kept);
    }

    fn into_moves(mut self) -> Vec<Move> {
        let kept = self.0.len() - 2;
        self.0.iter_mut().for_each(|list| Self::prune(list, kept));
        let mut moves = Vec::from_iter(self.0.into_iter().flat_map(|list| list.0));
        moves.sort_by_key(|choice| choice.column);
        moves
    }
}

/// The best set of `moves`, one per column at most, as columns with their changes; and the gap that is left.
pub(super) fn finish(
    moves: &[Move],
    most_columns: usize,
    unused: usize,
    price: f64,
) -> (Vec<(usize, i16)>, f64) {
    let reach = |sign: isize| {
        let sizes = moves.iter().map(|choice| (sign * choice.change).max(0) as usize);
        sizes.clone().sum::<usize>().min(sizes.max().unwrap_or(0) * most_columns)
    };
    let (zero, columns) = (reach(-1), Vec::from_iter(moves.chunk_by(|a, b| a.column == b.column)));
    // The least loss for each total change, and for each column the change that led to it.
    let mut losses = vec![f64::INFINITY; zero + 1 + reach(1)];
    losses[zero] = 0.0;
    let mut made = vec![0_i16; columns.len() * losses.len()];
    for (choices, made) in columns.iter().zip(made.chunks_exact_mut(losses.len())) {
        let before = losses.clone();
        for choice in *choices {
            for (from, loss) in before.iter().enumerate() {
                let to = from.wrapping_add_signed(choice.change);
                if losses.get(to).is_some_and(|&known| loss + choice.loss < known) {
                    (losses[to], made[to]) = (loss + choice.loss, choice.change as i16);
                }
            }
        }
    }
    let gap = |total: usize| losses[total] + price * (zero + unused - total) as f64;
    let best = (0..losses.len().min(zero + unused + 1))
        .min_by(|&a, &b| gap(a).total_cmp(&gap(b)))
        .unwrap_or(zero);
    let (mut total, mut changes) = (best, Vec::new());
    for (choices, made) in columns.iter().zip(made.chunks_exact(losses.len())).rev() {
        changes.extend((made[total] != 0).then_some((choices[0].column, made[total])));
        total = total.wrapping_add_signed(-isize::from(made[total]));
    }
    (changes, gap(best))
}

#[cfg(test)]
mod tests {
    use good_lp::{Expression, ProblemVariables, Solution, SolverModel, microlp, variable};
    use nnls_core::{Budget, Watch};
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::{Selection, next_largest};

    fn select(costs: &[f64], width: usize, budget: usize) -> Selection {
        super::select(costs, width, budget, &Watch::start(&Budget::default()))
    }

    fn total(costs: &[f64], width: usize, budget: usize) -> f64 {
        let levels = select(costs, width, budget).levels;
        assert!(levels.iter().map(|&level| usize::from(level)).sum::<usize>() <= budget);
        costs.chunks(width).zip(levels).map(|(costs, level)| costs[usize::from(level)]).sum()
    }

    /// Fronts with ties, flat stretches and late drops.
    fn fronts(rng: &mut Xoshiro256PlusPlus, columns: usize, width: usize) -> Vec<f64> {
        let (largest, mut costs) = (rng.random_range(2..40), Vec::new());
        for _ in 0..columns {
            let drops = Vec::from_iter(
                (0..width).map(|_| f64::from(rng.random_range(-largest..largest).max(0))),
            );
            costs.extend((0..width).map(|level| drops[level..].iter().sum::<f64>()));
        }
        costs
    }

    /// The full dynamic programme, for each of so many `budgets`.
    fn least_totals(costs: &[f64], width: usize, budgets: usize) -> Vec<f64> {
        costs.chunks(width).fold(vec![0.0; budgets], |least, costs| {
            let best = |budget: usize| {
                (0..width.min(budget + 1))
                    .map(|level| least[budget - level] + costs[level])
                    .fold(f64::INFINITY, f64::min)
            };
            (0..budgets).map(best).collect()
        })
    }

    #[test]
    fn the_best_exchange_is_found_in_any_piece() {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(3);
        let front = |_| {
            let drops = [0.9, 1.0, 1.5].map(|it: f64| (it * rng.random_range(0.0..1e6)).round());
            [0, 1, 2, 3].map(|level| drops[level..].iter().sum::<f64>())
        };
        let costs = Vec::from_iter((0..9 * super::PIECE + 7).flat_map(front));
        for (budget, least) in least_totals(&costs, 4, 40).into_iter().enumerate() {
            assert_eq!(total(&costs, 4, budget), least);
        }
    }

    #[test]
    fn a_misleading_sample_still_gives_the_right_threshold() {
        for period in [61, 1009] {
            let values = Vec::from_iter((0..20_000).map(|at| f64::from(at * 7 % period)));
            let mut sorted = values.clone();
            sorted.sort_by(|a, b| b.total_cmp(a));
            (0..20_000).step_by(1999).for_each(|skipped| {
                assert_eq!(
                    next_largest(&values, skipped, &Watch::start(&Budget::default())),
                    sorted[skipped]
                )
            });
        }
    }

    #[test]
    fn the_case_where_the_greedy_gives_13_gives_10() {
        assert_eq!(select(&[10.0, 9.0, 0.0, 10.0, 4.0, 4.0], 3, 2).levels, [2, 0]);
    }

    #[test]
    fn the_total_is_that_of_a_mixed_integer_programme() {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
        for _ in 0..60 {
            let (columns, width) = (rng.random_range(1..9), rng.random_range(1..6));
            let (costs, budget) =
                (fronts(rng, columns, width), rng.random_range(0..columns * width));
            let mut variables = ProblemVariables::new();
            let chosen = variables.add_vector(variable().binary(), costs.len());
            let cost: Expression =
                chosen.iter().zip(&costs).map(|(&chosen, &cost)| cost * chosen).sum();
            let used: Expression =
                chosen.iter().enumerate().map(|(at, &chosen)| (at % width) as f64 * chosen).sum();
            let one_each =
                chosen.chunks(width).map(|levels| levels.iter().sum::<Expression>().eq(1));
            let model = variables
                .minimise(&cost)
                .using(microlp)
                .with(used.leq(budget as f64))
                .with_all(one_each);
            assert!(
                (total(&costs, width, budget) - model.solve().unwrap().eval(&cost)).abs() < 1e-6
            );
        }
    }

    #[test]
    fn the_total_is_that_of_the_full_dynamic_programme_at_every_budget() {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(2);
        for _ in 0..150 {
            let (columns, width) = (rng.random_range(1..60), rng.random_range(2..9));
            let mut costs = fronts(rng, columns, width);
            let forced = rng.random_range(0..=columns) / 2;
            (0..forced).for_each(|column| costs[column * width] = f64::INFINITY);
            let least = least_totals(&costs, width, columns * width);
            (forced..least.len())
                .for_each(|budget| assert_eq!(total(&costs, width, budget), least[budget]));
        }
    }
}
