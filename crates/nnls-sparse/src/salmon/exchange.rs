//! One budget of nonzeros for data that is held as several blocks of columns.
//!
//! Every block keeps its fronts. [`share_out`] agrees with them on a price per nonzero from counts
//! alone, and on the last few places from their cheapest moves. What a block holds depends only on its
//! columns and on the [`Search`]es so far, so a lost one can be made again.

use nnls_core::faer::MatRef;
use std::num::NonZeroUsize;

use nnls_core::{Budget, Fit, Real, Samples, Status, Watch, unit_scale};
use serde::{Deserialize, Serialize};

use super::ceilings;
use super::select::{self, Move, largest};
pub use crate::survey::Found;
use crate::survey::{Setup, Survey};
use crate::{Error, Settings};

/// The price is found this many bits at a time, until so few gains are left that they can be listed.
const BITS: u32 = 11;
const FEW: usize = 4096;

/// All blocks, as [`share_out`] reaches them.
pub trait Blocks {
    /// Why they could not be reached.
    type Error: From<Error>;

    /// Has every block replace what it holds by the result of [`Block::search`].
    ///
    /// # Errors
    /// If one of them fails.
    fn search(&mut self, search: &Search) -> Result<(), Self::Error>;

    /// The [answers](Costs::answer) of all blocks, [merged](Answer::merge) in their order.
    ///
    /// # Errors
    /// If one of them fails.
    fn ask(&mut self, question: &Question) -> Result<Answer, Self::Error>;
}

/// Asks a block to find its fronts, or to prove them at a price.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    budget: usize,
    columns: usize,
    /// The unit, the price and the gap.
    pricing: Option<[f64; 3]>,
}

/// A question about a block's [`Costs`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question(Ask, Terms);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Ask {
    Size,
    /// The gains whose leading `bits` are these.
    Count {
        prefix: u64,
        bits: u32,
    },
    Ties,
    Moves,
}

/// What has been agreed so far, and in the end every column's level.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Terms {
    unit: f64,
    width: usize,
    price: f64,
    /// Blocks that start before this column take all their tied steps, and the one there so many.
    ties: (usize, usize),
    changes: Vec<(usize, i16)>,
    status: Status,
}

/// What one or more blocks answer. What the question does not ask for is zero or empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    largest: f64,
    width: usize,
    status: Status,
    has_improved: bool,
    /// The gains with each value of the next bits, and the gains themselves if they are few.
    counts: Vec<usize>,
    gains: Vec<f64>,
    used: usize,
    /// The first column of each block with tied steps, and their number.
    ties: Vec<(usize, usize)>,
    moves: Vec<Move>,
}

/// The residual norms of a block's columns at every level.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Costs {
    norms: Vec<f64>,
    width: usize,
    status: Status,
    has_improved: bool,
}

/// One block's part of the problem.
#[derive(Clone, Copy)]
pub struct Block<'a, T> {
    /// The dictionary.
    pub a: MatRef<'a, T>,
    /// The block's columns.
    pub b: Samples<'a>,
    /// Those of the whole problem.
    pub settings: &'a Settings,
}

/// Shares the budget of the `settings` out among so many `columns`, as [`solve`](crate::solve) does.
/// Among equally good ways, it may choose another. `None` if the settings have no budget for all columns.
///
/// # Errors
/// Those of the `blocks`, and if the budget is no number or is too small.
pub fn share_out<B: Blocks>(
    blocks: &mut B,
    settings: &Settings,
    columns: usize,
) -> Result<Option<Terms>, B::Error> {
    let Some(budget) = settings.sparsity.budget(columns)? else { return Ok(None) };
    let (mut search, mut terms) = (Search { budget, columns, pricing: None }, Terms::default());
    loop {
        blocks.search(&search)?;
        let mut ask = |ask, terms: &Terms| blocks.ask(&Question(ask, terms.clone()));
        let Answer { largest, width, status, has_improved, .. } = ask(Ask::Size, &terms)?;
        if !has_improved {
            return Ok(Some(Terms { status, ..terms }));
        }
        terms =
            Terms { unit: unit_scale(largest), width: width.max(2), status, ..Terms::default() };
        terms.price = price(budget, |question| ask(question, &terms))?;
        let mut gap = 0.0;
        if terms.price > 0.0 {
            let Answer { used, ties, .. } = ask(Ask::Ties, &terms)?;
            let mut spare = budget - used;
            let cut = ties
                .into_iter()
                .find(|&(_, tied)| spare.checked_sub(tied).map(|left| spare = left).is_none());
            terms.ties = (cut.map_or(usize::MAX, |cut| cut.0), spare);
            let Answer { used, moves, .. } = ask(Ask::Moves, &terms)?;
            if used < budget {
                (terms.changes, gap) =
                    select::finish(&moves, 2 * (terms.width - 1), budget - used, terms.price);
            }
        }
        search.pricing = Some([terms.unit, terms.price, gap]);
    }
}

/// The gain that follows the `skipped` largest, or 0 if there is none. Gains are ordered like their bits.
fn price<E>(mut skipped: usize, mut ask: impl FnMut(Ask) -> Result<Answer, E>) -> Result<f64, E> {
    let (mut prefix, mut bits) = (0, 0);
    while bits < u64::BITS {
        let Answer { counts, mut gains, .. } = ask(Ask::Count { prefix, bits })?;
        if counts.iter().sum::<usize>() <= skipped {
            return Ok(0.0);
        } else if !gains.is_empty() {
            return Ok(*gains.select_nth_unstable_by(skipped, |a, b| b.total_cmp(a)).1);
        }
        let digit = counts
            .iter()
            .rposition(|&count| skipped.checked_sub(count).map(|left| skipped = left).is_none());
        prefix |= ((digit.unwrap_or(0) as u64) << (u64::BITS - BITS)) >> bits;
        bits += BITS;
    }
    Ok(f64::from_bits(prefix))
}

impl<T: Real> Block<'_, T> {
    /// Finds the block's fronts, or improves the `earlier` ones.
    ///
    /// # Errors
    /// Those of [`solve`](crate::solve).
    pub fn search(
        self,
        search: &Search,
        earlier: Option<(Costs, Found)>,
        budget: &Budget<'_>,
    ) -> Result<(Costs, Found), Error> {
        let watch = Watch::start(budget);
        let setup = Setup::new(&self.a, self.b, self.settings, &watch)?;
        setup.require(search.budget, search.columns)?;
        let mut outcome = None;
        Fit::<T>::collect((setup.atoms.outputs(), setup.columns()), true, |output| {
            let (mut survey, costs, has_improved) = match earlier.zip(search.pricing) {
                Some(((costs, found), pricing)) => {
                    let mut survey = Survey { setup: &setup, found };
                    let has_improved = survey.improve(&|norms| ceilings(norms, pricing), output)?;
                    (survey, (!has_improved).then_some(costs), has_improved)
                }
                None => (
                    Survey::new(&setup, setup.highest_level().min(search.budget), false, output)?,
                    None,
                    true,
                ),
            };
            let (norms, width) =
                costs.map_or_else(|| survey.take_norms(), |it| (it.norms, it.width));
            outcome =
                Some((Costs { norms, width, status: survey.status(), has_improved }, survey.found));
            Ok::<_, Error>(nnls_core::Summary::new(Status::Optimal, "", 0.0, 0, (0, 0)))
        })?;
        Ok(outcome.expect("the search has run"))
    }

    /// The coefficients of the block that starts at column `first`.
    ///
    /// # Errors
    /// Those of [`solve`](crate::solve).
    pub fn deliver(
        self,
        terms: &Terms,
        first: usize,
        (costs, found): (Costs, Found),
        budget: &Budget<'_>,
    ) -> Result<Fit<T>, Error> {
        let watch = Watch::start(budget);
        let setup = Setup::new(&self.a, self.b, self.settings, &watch)?;
        let mut levels = terms.levels(
            &select::gains(&costs.in_terms(terms), terms.width, &watch),
            first,
            &watch,
        );
        for &(column, change) in &terms.changes {
            let level = column.checked_sub(first).and_then(|at| levels.get_mut(at));
            level.into_iter().for_each(|level| *level = level.wrapping_add_signed(change));
        }
        levels.iter_mut().for_each(|level| *level = (*level).min(costs.width as u16 - 1));
        let survey = Survey { setup: &setup, found };
        Fit::collect((setup.atoms.outputs(), setup.columns()), true, |output| {
            super::deliver(&survey, &levels, terms.status, output)
        })
    }
}

impl Costs {
    /// Answers for the block that starts at column `first`.
    pub fn answer(&self, Question(ask, terms): &Question, first: usize) -> Answer {
        let (mut answer, width, price) = (Answer::default(), terms.width, terms.price);
        if let Ask::Size = ask {
            let Self { width, status, has_improved, .. } = *self;
            return Answer { largest: largest(&self.norms), width, status, has_improved, ..answer };
        }
        let costs = self.in_terms(terms);
        // Other blocks have the other cores.
        let watch = &Watch::start(&Budget { threads: NonZeroUsize::new(1), ..Budget::default() });
        let mut gains = select::gains(&costs, width, watch);
        if let Ask::Count { prefix, bits } = *ask {
            gains.retain(|&gain| gain > 0.0 && (gain.to_bits() ^ prefix).leading_zeros() >= bits);
            answer.counts = vec![0; 1 << BITS];
            gains.iter().for_each(|gain| {
                answer.counts[((gain.to_bits() << bits) >> (u64::BITS - BITS)) as usize] += 1
            });
            answer.gains = if gains.len() <= FEW { gains } else { Vec::new() };
        } else if let Ask::Ties = ask {
            answer.used = gains.iter().filter(|&&gain| gain > price).count();
            answer.ties.extend(
                Some((first, gains.iter().filter(|&&gain| gain == price).count()))
                    .filter(|it| it.1 > 0),
            );
        } else {
            let levels = terms.levels(&gains, first, watch);
            (answer.width, answer.used) =
                (width, levels.iter().map(|&level| usize::from(level)).sum());
            answer.moves =
                select::shortlist((&costs, width), &levels, price, price * width as f64, watch);
            answer.moves.iter_mut().for_each(|choice| choice.column += first);
        }
        answer
    }

    /// The squares in the agreed unit, with every front as long as the longest of any block.
    fn in_terms(&self, &Terms { unit, width, .. }: &Terms) -> Vec<f64> {
        let mut costs = Vec::with_capacity(self.norms.len() / self.width * width);
        for front in self.norms.chunks_exact(self.width) {
            costs.extend((0..width).map(|level| (front[level.min(self.width - 1)] * unit).powi(2)));
        }
        costs
    }
}

impl Terms {
    fn levels(&self, gains: &[f64], first: usize, watch: &Watch<'_>) -> Vec<u16> {
        let spare = match first.cmp(&self.ties.0) {
            std::cmp::Ordering::Less => usize::MAX,
            std::cmp::Ordering::Equal => self.ties.1,
            std::cmp::Ordering::Greater => 0,
        };
        select::levels_at(gains, self.width - 1, self.price, |_| spare, watch)
    }
}

impl Answer {
    /// Joins this with the answer of later blocks.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        (self.largest, self.width) = (self.largest.max(other.largest), self.width.max(other.width));
        (self.status, self.has_improved) =
            (self.status.max(other.status), self.has_improved | other.has_improved);
        self.counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
        self.gains.extend(other.gains);
        if self.counts.iter().sum::<usize>() > FEW {
            self.gains.clear();
        }
        self.used += other.used;
        self.ties.extend(other.ties);
        if !other.moves.is_empty() {
            self.moves = select::join(self.moves.into_iter().chain(other.moves), self.width);
        }
        self
    }
}
