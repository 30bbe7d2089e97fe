//! One block's side of a distributed run.

use std::any::Any;
use std::sync::LazyLock;

use faer::{Mat, MatRef};
use nnls_core::{Budget, Dictionary, Samples, Watch};

use super::{Answer, Ask, Question, Told, Update, Whole};
use crate::data::{Data, Detached};
use crate::exchange::{Block, Checked, Float, Held, Prepared, Request};
use crate::settings::check_factor;
use crate::source::Source;
use crate::start::Pair;
use crate::{Error, Loss, Settings, kl};

/// What a source points to while it is kept without its samples.
static NOWHERE: LazyLock<Mat<f64>> = LazyLock::new(Mat::new);

/// What one block remembers between questions. A new one can stand in for it at any time.
#[derive(Default)]
pub struct Part(
    /// A [`Kept`] of either precision.
    Option<Box<dyn Any + Send>>,
);

struct Kept<T> {
    source: Source<'static>,
    data: Detached<T>,
    /// The number of the request that is due, and `H` for it.
    held: (usize, Held<T>),
}

impl Part {
    /// Answers for these `samples`, which must be the same every time. `start` has their columns of
    /// a given `H`. Only the threads of `budget` apply.
    ///
    /// # Errors
    /// For an entry, a weight or a start that the loss cannot take.
    pub fn answer(
        &mut self,
        question: &Question,
        (samples, start): (Samples<'_>, Option<MatRef<'_, f64>>),
        settings: &Settings<'_>,
        budget: &Budget<'_>,
    ) -> Result<Answer, Error> {
        let watch = Watch::start(&Budget {
            threads: budget.threads,
            pool: budget.pool,
            ..Budget::default()
        });
        Ok(Answer(match &question.0 {
            Ask::Survey => {
                let source = Source::new(samples, settings.loss, &watch)?;
                start.iter().try_for_each(|&h| {
                    check_factor("the starting H", h, (h.nrows(), source.shape().1), false)
                })?;
                let seen = || (0..source.shape().1).filter(|&column| !source.is_unseen(1, column));
                Told::Survey(Whole {
                    units: source.units,
                    mass: source.mass,
                    is_weighted: source.is_weighted(),
                    unseen_rows: (0..source.shape().0)
                        .map(|row| source.is_unseen(0, row))
                        .collect(),
                    given: start
                        .iter()
                        .flat_map(|h| {
                            h.row_iter().map(|row| seen().map(|column| row[column]).sum())
                        })
                        .collect(),
                })
            }
            Ask::Single(whole, request) => {
                Told::Single(self.update((whole, request), (samples, start), settings, &watch)?)
            }
            Ask::Double(whole, request) => {
                Told::Double(self.update((whole, request), (samples, start), settings, &watch)?)
            }
        }))
    }

    fn update<T: Float>(
        &mut self,
        (whole, request): (&Whole, &Request<T>),
        (samples, start): (Samples<'_>, Option<MatRef<'_, f64>>),
        settings: &Settings<'_>,
        watch: &Watch<'_>,
    ) -> Result<Update<T>, Error> {
        let (source, data, held) =
            match self.0.take().and_then(|kept| kept.downcast::<Kept<T>>().ok()) {
                Some(kept) => {
                    let weights =
                        samples.given_weights().filter(|_| samples.has_weights_per_entry());
                    (kept.source.moved(samples.values(), weights), Some(kept.data), Some(kept.held))
                }
                None => {
                    let mut source =
                        Checked::new(samples, settings, watch)?.in_units(whole.units).0;
                    // A row that only this block lacks is a gap in it, and no row of zeros.
                    let mut rows = whole.unseen_rows.iter().enumerate();
                    source.has_holes |=
                        rows.any(|(row, &is_unseen)| source.is_unseen(0, row) != is_unseen);
                    (source, None, None)
                }
            };
        let prepared = Prepared(match data {
            Some(data) => Data::attach(data, &source, settings.loss),
            None => Data::new(&source, settings.loss, watch),
        });
        let held = held.filter(|held| held.0 == request.number);
        let origins = [held.is_some(), held.is_none()];
        let mut block = match held {
            Some((_, held)) => Block::resume(&prepared.0, held, settings),
            None => {
                let w = request.w.factor.to_matrix(whole.units.root());
                let ht = match start.filter(|_| !whole.given.is_empty()) {
                    Some(h) => Mat::from_fn(h.ncols(), h.nrows(), |column, k| {
                        h[(k, column)] * whole.given[k]
                    }),
                    None => rebuild(&w, samples, settings, watch.budget())?,
                };
                let mut pair = Pair { w, ht };
                pair.constrain(&source, settings);
                pair.lift(&source, settings);
                Block::new(&prepared, pair.ht.transpose(), settings)
            }
        };
        let reply = block.answer(request, watch).expect("nothing stops this watch");
        let (moments, held) = (block.held.moments.clone(), (request.number + 1, block.held));
        let data = prepared.0.detach();
        self.0 = Some(Box::new(Kept { source: source.moved(&*NOWHERE, None), data, held }));
        Ok(Update { reply, moments, origins })
    }
}

/// The transpose of the best `H` for `w`.
fn rebuild(
    w: &Mat<f64>,
    samples: Samples<'_>,
    settings: &Settings<'_>,
    budget: &Budget<'_>,
) -> Result<Mat<f64>, Error> {
    let penalty = settings.penalty_h;
    let fit = match settings.loss {
        Loss::Kl => kl::solve::<f64>(w, samples, penalty, budget)?.fit,
        Loss::Frobenius => {
            let penalised =
                nnls_core::Settings { l1: penalty.l1, l2: penalty.l2, ..Default::default() };
            Dictionary::from_columns(w, &penalised)?.solve(samples, budget)?
        }
    };
    let h = fit.x();
    // A column with nothing to fit has NaN.
    Ok(Mat::from_fn(h.ncols(), h.nrows(), |column, k| h[(k, column)].max(0.0)))
}
