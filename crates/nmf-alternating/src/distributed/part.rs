//! One block's side of a distributed run.

use std::any::Any;
use std::sync::LazyLock;

use faer::{Mat, MatRef};
use nnls_core::{Budget, Dictionary, Fit, Real, Samples, Watch};

use super::{Answer, Ask, Ending, Question, Told, Update, Whole};
use crate::data::{Data, Detached};
use crate::exchange::{Block, Checked, Float, Held, Prepared, Request};
use crate::settings::check_factor;
use crate::source::Source;
use crate::start::Pair;
use crate::step::general::NODE_LIMIT;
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
    /// Whether it has been held since the best iteration before the last.
    has_best: bool,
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
        let watch = unlimited(budget);
        Ok(Answer(match &question.0 {
            Ask::Survey => {
                let source = Source::new(samples, settings.loss, &watch)?;
                start.iter().try_for_each(|&h| {
                    check_factor("the starting H", h, (h.nrows(), source.shape().1), false)
                })?;
                let sums = |h: MatRef<'_, f64>| {
                    let mut pair = Pair {
                        w: Mat::zeros(source.shape().0, h.nrows()),
                        ht: h.transpose().to_owned(),
                    };
                    pair.constrain(&source, settings);
                    pair.ht.col_iter().map(|it| it.sum()).collect()
                };
                Told::Survey(Whole {
                    units: source.units,
                    mass: source.mass,
                    is_weighted: source.is_weighted(),
                    unseen_rows: (0..source.shape().0)
                        .map(|row| source.is_unseen(0, row))
                        .collect(),
                    given: start.map(sums).unwrap_or_default(),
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

    /// This block's columns of `H` with their errors, and under the KL loss their divergence.
    ///
    /// # Errors
    /// As [`answer`](Self::answer), and if `T` cannot hold them.
    pub fn finish<T: Real>(
        self,
        ending: &Ending,
        (samples, start): (Samples<'_>, Option<MatRef<'_, f64>>),
        settings: &Settings<'_>,
        budget: &Budget<'_>,
    ) -> Result<(Fit<T>, Option<f64>), Error> {
        let (Ending { whole, w, arrangement, status, next }, watch) = (ending, unlimited(budget));
        let (source, root) = (read(samples, whole, settings, &watch)?, whole.units.root());
        let held = self.0.zip(*next).and_then(|(kept, next)| {
            best::<f32>(&*kept, next).or_else(|| best::<f64>(&*kept, next))
        });
        let ht = held.or_else(|| given(start, &(w * root), whole, &source, settings)).map_or_else(
            || rebuild(&(w * root), samples, settings, watch.budget()).map(|ht| ht / root),
            Ok,
        )?;
        arrangement.coefficients((w, &ht), &source, settings, *status, &watch)
    }

    fn update<T: Float>(
        &mut self,
        (whole, request): (&Whole, &Request<T>),
        (samples, start): (Samples<'_>, Option<MatRef<'_, f64>>),
        settings: &Settings<'_>,
        watch: &Watch<'_>,
    ) -> Result<Update<T>, Error> {
        let mut has_best = false;
        let (source, data, held) =
            match self.0.take().and_then(|kept| kept.downcast::<Kept<T>>().ok()) {
                Some(kept) => {
                    has_best = kept.has_best;
                    let weights =
                        samples.given_weights().filter(|_| samples.has_weights_per_entry());
                    (kept.source.moved(samples.values(), weights), Some(kept.data), Some(kept.held))
                }
                None => (read(samples, whole, settings, watch)?, None, None),
            };
        let prepared = Prepared(match data {
            Some(data) => Data::attach(data, &source, settings.loss),
            None => Data::new(&source, settings.loss, watch),
        });
        let held = held.filter(|held| held.0 == request.number);
        let has_best = held.is_some() && (has_best || request.is_best);
        let origins = [held.is_some(), held.is_none()];
        let mut block = match held {
            Some((_, held)) => Block::resume(&prepared.0, held, settings),
            None => {
                let w = request.w.factor.to_matrix(whole.units.root());
                let mut pair = match given(start, &w, whole, &source, settings) {
                    Some(ht) => Pair { w, ht },
                    None => {
                        let mut pair =
                            Pair { ht: rebuild(&w, samples, settings, watch.budget())?, w };
                        pair.constrain(&source, settings);
                        pair
                    }
                };
                pair.lift(&source, settings);
                Block::new(&prepared, pair.ht.transpose(), settings)
            }
        };
        let reply = block.answer(request, watch).expect("nothing stops this watch");
        let (moments, held) = (block.held.moments.clone(), (request.number + 1, block.held));
        let data = prepared.0.detach();
        self.0 =
            Some(Box::new(Kept { source: source.moved(&*NOWHERE, None), data, held, has_best }));
        Ok(Update { reply, moments, origins })
    }
}

fn unlimited<'a>(budget: &Budget<'a>) -> Watch<'a> {
    Watch::start(&Budget { threads: budget.threads, pool: budget.pool, ..Budget::default() })
}

fn read<'a>(
    samples: Samples<'a>,
    whole: &Whole,
    settings: &Settings<'_>,
    watch: &Watch<'_>,
) -> Result<Source<'a>, Error> {
    let mut source = Checked::new(samples, settings, watch)?.in_units(whole.units).0;
    // A row that only this block lacks is a gap in it, and no row of zeros.
    let mut rows = whole.unseen_rows.iter().enumerate();
    source.has_holes |= rows.any(|(row, &is_unseen)| source.is_unseen(0, row) != is_unseen);
    Ok(source)
}

/// The transpose of the `H` of the best iteration, in the units of the run, if it was kept.
fn best<T: Float>(kept: &dyn Any, (number, is_best): (usize, bool)) -> Option<Mat<f64>> {
    let Kept { held, has_best, .. } = kept.downcast_ref::<Kept<T>>()?;
    (held.0 == number && (is_best || *has_best)).then(|| held.1.best(is_best).to_matrix(1.0))
}

/// The transpose of a given `H`, in the units of the run, until an iteration has replaced it.
fn given(
    start: Option<MatRef<'_, f64>>,
    w: &Mat<f64>,
    whole: &Whole,
    source: &Source<'_>,
    settings: &Settings<'_>,
) -> Option<Mat<f64>> {
    let h = start.filter(|_| !whole.given.is_empty())?;
    let mut pair = Pair { w: w.clone(), ht: h.transpose().to_owned() };
    pair.constrain(source, settings);
    pair.ht.col_iter_mut().zip(&whole.given).for_each(|(mut row, &factor)| row *= factor);
    Some(pair.ht)
}

/// The transpose of the best `H` for `w`.
fn rebuild(
    w: &Mat<f64>,
    samples: Samples<'_>,
    settings: &Settings<'_>,
    budget: &Budget<'_>,
) -> Result<Mat<f64>, Error> {
    let penalty = settings.penalty_h;
    let fit = match (settings.loss, settings.k) {
        (_, Some(k)) => {
            let mut limited = nnls_sparse::Settings::new(k);
            limited.node_limit = Some(NODE_LIMIT);
            nnls_sparse::solve(w.as_ref(), samples, &limited, budget).map_err(
                |error| match error {
                    nnls_sparse::Error::Input(error) => error,
                    error => unreachable!("the settings are valid: {error}"),
                },
            )?
        }
        (Loss::Kl, _) => kl::solve::<f64>(w, samples, penalty, budget)?.fit,
        (Loss::Frobenius, _) => {
            let penalised =
                nnls_core::Settings { l1: penalty.l1, l2: penalty.l2, ..Default::default() };
            Dictionary::from_columns(w, &penalised)?.solve(samples, budget)?
        }
    };
    let h = fit.x();
    // A column with nothing to fit has NaN.
    Ok(Mat::from_fn(h.ncols(), h.nrows(), |column, k| h[(k, column)].max(0.0)))
}
