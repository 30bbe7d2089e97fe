//! The outer loop, for data that is held as several blocks of columns.
//!
//! An [`Iteration`] holds `W` and emits a [`Request`]. Every [`Block`] updates its own columns of
//! `H` and answers with sums of the size of `W` (times the rank, with gaps or weights). The replies
//! are merged, and the iteration advances. All of them must be given the same [`Units`].
//!
//! ```
//! use nmf_alternating::Settings;
//! use nmf_alternating::exchange::{Block, Checked, Iteration, Prepared};
//! use nnls_core::{Budget, Samples, Watch, faer::mat};
//!
//! let (x, settings) = (mat![[1.0, 2.0], [2.0, 4.0]], Settings::default());
//! let watch = Watch::start(&Budget::default());
//! let checked = Checked::new(Samples::new(&x), &settings, &watch)?;
//! let prepared = Prepared::<f64>::new(&checked, &settings, &watch);
//! let (w, h) = (mat![[1.0], [1.0]], mat![[1.0, 1.0]]);
//! let mut block = Block::new(&prepared, h.as_ref(), &settings);
//! let mut iteration = Iteration::new(w.as_ref(), checked.units(), &settings);
//! while iteration.error() > 1e-6 {
//!     let reply = block.answer(&iteration.request(), &watch).unwrap();
//!     iteration.advance(reply, &watch);
//! }
//! assert!((iteration.best() * block.best(&iteration.request()) - &x).norm_max() < 1e-6);
//! # Ok::<(), nmf_alternating::Error>(())
//! ```

use std::sync::Arc;

use faer::{Mat, MatRef};
use nnls_core::{Samples, Status, Watch};
use serde::{Deserialize, Serialize};

use crate::data::{Data, Moments, Pull, Side};
use crate::factor::{Factor, Pool, Summed};
pub use crate::kernel::Float;
use crate::momentum::Momentum;
use crate::source::Source;
pub use crate::source::Units;
use crate::step::general::Solver;
use crate::step::{Outcome, Step, Update, keep_largest, project, summed};
use crate::{Error, Loss, Method, Penalty, Projector, Settings};

/// With a limit on the nonzeros of `H`, they are chosen anew once in this many iterations.
const CODE_EVERY: usize = 5;
/// The sweeps of HALS: at least, per sweep's worth of time in the product, and at most.
const SWEEPS: (f64, f64, f64) = (3.0, 0.4, 10.0);

/// One block's samples, checked.
pub struct Checked<'a>(pub(crate) Source<'a>);

/// One block's samples, laid out for products in `T`. Several runs can share them.
pub struct Prepared<'a, T>(pub(crate) Data<'a, T>);

/// What every block is asked: to update its columns of `H`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "T: Float")]
pub struct Request<T> {
    /// What `H` is fitted to.
    pub(crate) w: Summed<T>,
    /// Where the next update of `W` starts.
    ahead: Summed<T>,
    beta: f64,
    revival: f64,
    /// What became of the last update.
    is_accepted: bool,
    pub(crate) is_best: bool,
    pub(crate) number: usize,
}

/// What one or more blocks answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "T: Float")]
pub struct Reply<T> {
    pull: Pull<T>,
    loss: Loss,
    /// The parts of the objective that do not depend on the next `W`.
    settled: f64,
    size: f64,
    /// The multiply-adds per row and component that the pull took.
    effort: f64,
}

/// Some columns of the data, with their columns of `H`.
pub struct Block<'a, T> {
    data: &'a Data<'a, T>,
    settings: Settings<'a>,
    pub(crate) held: Held<T>,
}

/// A block's columns of `H`.
pub(crate) struct Held<T> {
    accepted: Arc<Factor<T>>,
    /// The last update, its extrapolation, and the one of them that `W` was then fitted to.
    next: Arc<Factor<T>>,
    ahead: Arc<Factor<T>>,
    fitted: Arc<Factor<T>>,
    /// The Gram matrix of that one, or under the KL loss its sums.
    pub moments: Mat<f64>,
    best: Arc<Factor<T>>,
    pool: Pool<T>,
}

/// `W`, and the state of the extrapolation.
pub struct Iteration<'a, T> {
    settings: Settings<'a>,
    units: Units,
    projector: Option<Projector<'a>>,
    accepted: Summed<T>,
    best: Arc<Factor<T>>,
    request: Request<T>,
    momentum: Momentum,
    /// The objective as a share of the data's size: the last, and the least.
    objectives: (f64, f64),
    pool: Pool<T>,
}

impl<'a> Checked<'a> {
    /// Reads the samples once.
    ///
    /// # Errors
    /// For an entry or a weight that the loss cannot take.
    pub fn new(
        samples: Samples<'a>,
        settings: &Settings<'_>,
        watch: &Watch<'_>,
    ) -> Result<Self, Error> {
        Source::new(samples, settings.loss, watch).map(Self)
    }

    /// The units of this block alone. Those of the whole data are the largest of all blocks'.
    pub fn units(&self) -> Units {
        self.0.units
    }

    /// The weight of a row as a share of the largest, or 0 if nothing in it is fitted.
    pub fn row_weight(&self, row: usize) -> f64 {
        if self.0.is_unseen(0, row) { 0.0 } else { self.0.row_weight(row) }
    }

    /// Whether some entry is missing although its row and its column have others.
    pub fn has_holes(&self) -> bool {
        self.0.has_holes
    }

    /// Takes the units of the whole data.
    #[must_use]
    pub fn in_units(mut self, units: Units) -> Self {
        let change = self.0.units.weight / units.weight;
        self.0.row_weights.iter_mut().flatten().for_each(|weight| *weight *= change);
        self.0.units = units;
        self
    }
}

impl<'a, T: Float> Prepared<'a, T> {
    /// Copies the samples, unless they are dense and would take over 1 GB.
    pub fn new(checked: &'a Checked<'a>, settings: &Settings<'_>, watch: &Watch<'_>) -> Self {
        Self(Data::new(&checked.0, settings.loss, watch))
    }
}

impl Units {
    /// The units of two blocks together.
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self { data: self.data.max(other.data), weight: self.weight.max(other.weight) }
    }

    /// A run sees both factors divided by this.
    pub(crate) fn root(self) -> f64 {
        self.data.sqrt()
    }

    /// The penalty that has the same effect on a run as `penalty` has on the user's problem.
    pub(crate) fn penalty(self, Penalty { l1, l2 }: Penalty, loss: Loss) -> Penalty {
        /// Far more than it takes to make a factor zero.
        const MOST: f64 = 1e15;
        let divisor = if loss == Loss::Kl { 1.0 } else { self.data };
        let [l1, l2] = [l1 / self.root(), l2].map(|it| (it / divisor / self.weight).min(MOST));
        Penalty { l1, l2 }
    }
}

impl<'a, T: Float> Block<'a, T> {
    /// Starts from these columns of `H`, which must be nonnegative.
    ///
    /// # Panics
    /// If `h` has other columns than the block.
    pub fn new(prepared: &'a Prepared<'a, T>, h: MatRef<'_, f64>, settings: &Settings<'a>) -> Self {
        let (data, source) = (&prepared.0, prepared.0.source);
        assert_eq!(h.ncols(), source.shape().1);
        let h = Arc::new(Factor::new(h.transpose(), source.units.root().recip()));
        let [accepted, next, ahead, fitted, best] = [(); 5].map(|()| h.clone());
        Self::resume(
            data,
            Held {
                accepted,
                next,
                ahead,
                fitted,
                moments: Mat::new(),
                best,
                pool: Pool::default(),
            },
            settings,
        )
    }

    pub(crate) fn resume(data: &'a Data<'a, T>, held: Held<T>, settings: &Settings<'a>) -> Self {
        Self { data, settings: *settings, held }
    }

    /// Updates `H`.
    ///
    /// # Errors
    /// The status of a stopped `watch`. The block is then as before, and can be asked again.
    pub fn answer(&mut self, request: &Request<T>, watch: &Watch<'_>) -> Result<Reply<T>, Status> {
        let (data, settings, pool) = (self.data, &self.settings, &mut self.held.pool);
        if request.is_best {
            self.held.best = self.held.fitted.clone();
        }
        if request.is_accepted {
            self.held.accepted = self.held.next.clone();
        } else {
            self.held.ahead = self.held.accepted.clone();
        }
        let ((rows, columns), rank) = (data.source.shape(), self.held.ahead.width);
        let entries =
            data.source.stored.map_or(rows as f64 * columns as f64, |stored| 8.0 * stored as f64);
        let entries = entries * if data.source.is_weighted() { 0.25 } else { 1.0 };
        let update = match settings.k.filter(|&k| k < rank) {
            Some(k) if request.number.is_multiple_of(CODE_EVERY) => {
                Update::General(Solver::Sparse(k))
            }
            k => update(settings, entries / columns.max(1) as f64 / rank as f64, k.is_some()),
        };
        let pull = data.pull(Side::H, (&self.held.ahead, &request.w), pool, watch)?;
        let step = Step {
            side: Side::H,
            loss: data.loss,
            update,
            penalty: data.source.units.penalty(settings.penalty_h, data.loss),
            fixed: 0,
            pull: &pull,
            start: &self.held.ahead,
            accepted: &self.held.accepted,
            beta: request.beta,
            revival: request.revival,
            is_multiplicative: settings.chosen_method() == Method::Multiplicative,
        };
        let (Outcome { next, ahead, .. }, is_multiplicative) =
            (step.run(pool, watch), step.is_multiplicative);
        drop(pull);
        let fitted = if is_multiplicative { &next } else { &ahead };
        let reply = self.reply(&request.ahead, fitted, entries / rows as f64, watch)?;
        self.held.moments = fitted.totals.moments();
        (self.held.fitted, self.held.next, self.held.ahead) =
            (fitted.factor.clone(), next.factor, ahead.factor);
        Ok(reply)
    }

    /// The columns of `H` that go with [`Iteration::best`], given the next `request`.
    pub fn best(&self, request: &Request<T>) -> Mat<f64> {
        self.best_transposed(request).transpose().to_owned()
    }

    pub(crate) fn best_transposed(&self, request: &Request<T>) -> Mat<f64> {
        self.held.best(request.is_best).to_matrix(self.data.source.units.root())
    }

    /// The objective of `w` and the block's starting `H`, as a share of the data's size.
    pub(crate) fn objective(
        mut self,
        w: MatRef<'_, f64>,
        watch: &Watch<'_>,
    ) -> Result<f64, Status> {
        let mut iteration = Iteration::new(w, self.data.source.units, &self.settings);
        let h = summed(Factor::clone(&self.held.ahead), self.data.loss, Default::default());
        let (w, reply) =
            (iteration.accepted.clone(), self.reply(&iteration.accepted, &h, 0.0, watch)?);
        Ok(iteration.step(&reply, Update::To(&w.factor), watch).1)
    }

    fn reply(
        &mut self,
        w: &Summed<T>,
        h: &Summed<T>,
        effort: f64,
        watch: &Watch<'_>,
    ) -> Result<Reply<T>, Status> {
        let (data, pull) =
            (self.data, self.data.pull(Side::W, (&w.factor, h), &mut self.held.pool, watch)?);
        let settled = data.constant + pull.logarithms + h.totals.penalty;
        Ok(Reply { pull, loss: data.loss, settled, size: data.size, effort })
    }
}

impl<T> Held<T> {
    /// What goes with the best `W`, given whether that is the last.
    pub fn best(&self, is_last: bool) -> &Factor<T> {
        if is_last { &self.fitted } else { &self.best }
    }
}

impl<T: Float> Reply<T> {
    /// Joins the replies of different blocks. Their order changes only the rounding.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        Arc::make_mut(&mut self.pull.products).add(&other.pull.products);
        let moments =
            self.pull.moments.merge(other.pull.moments, (other.pull.products.lines, self.loss));
        Self {
            pull: Pull { moments, ..self.pull },
            loss: self.loss,
            settled: self.settled + other.settled,
            size: self.size + other.size,
            effort: self.effort + other.effort,
        }
    }
}

impl<'a, T: Float> Iteration<'a, T> {
    /// Starts from `w`, whose first columns are any fixed ones. Each should be about as large as
    /// its row of `H`. Of the `settings`, those that choose starts and end a run do not apply.
    pub fn new(w: MatRef<'_, f64>, units: Units, settings: &Settings<'a>) -> Self {
        let penalty = units.penalty(settings.penalty_w, settings.loss);
        let w = summed(
            Factor::new(w, units.root().recip()),
            settings.loss,
            (penalty, settings.fixed_count()),
        );
        let momentum = Momentum::new(settings);
        Self {
            settings: *settings,
            units,
            projector: settings
                .projection
                .map(|it| it.projector())
                .or(settings.k_w.map(keep_largest)),
            accepted: w.clone(),
            best: w.factor.clone(),
            request: Request {
                ahead: w.clone(),
                w,
                beta: momentum.beta,
                revival: momentum.revival,
                is_accepted: true,
                is_best: true,
                number: 0,
            },
            momentum,
            objectives: (f64::INFINITY, f64::INFINITY),
            pool: Pool::default(),
        }
    }

    /// What to ask every block next.
    pub fn request(&self) -> Request<T> {
        self.request.clone()
    }

    /// Updates `W` from the merged replies of all blocks.
    ///
    /// # Panics
    /// If `W` has a projection and the data has gaps or weights.
    pub fn advance(&mut self, reply: Reply<T>, watch: &Watch<'_>) {
        let (start, settings) = (&*self.request.ahead.factor, &self.settings);
        let projected;
        let mut update = update(settings, reply.effort / start.width as f64, false);
        if let (Some(projector), Update::Hals(..)) = (&mut self.projector, update) {
            let Moments::Shared(gram) = &reply.pull.moments else {
                panic!("a projection needs equal weights")
            };
            let penalty = self.units.penalty(settings.penalty_w, settings.loss);
            let rules = (penalty, settings.fixed_count(), settings.sweeps.unwrap_or(1));
            projected = project((gram.as_ref(), &reply.pull.products), start, rules, projector);
            update = Update::To(&projected);
        }
        let (Outcome { next, ahead, .. }, objective) = self.step(&reply, update, watch);

        let request = &mut self.request;
        request.is_accepted = self.momentum.judge(objective <= self.objectives.0);
        request.is_best = objective <= self.objectives.1;
        if request.is_best {
            (self.best, self.objectives.1) = (next.factor.clone(), objective);
        }
        (self.accepted, request.ahead) = if request.is_accepted {
            (next, ahead)
        } else {
            (self.accepted.clone(), self.accepted.clone())
        };
        let is_multiplicative = self.settings.chosen_method() == Method::Multiplicative;
        request.w = if is_multiplicative { &self.accepted } else { &request.ahead }.clone();
        (request.beta, request.revival) = (self.momentum.beta, self.momentum.revival);
        (request.number, self.objectives.0) = (request.number + 1, objective);
    }

    /// Takes the next step without extrapolation, and builds that up anew.
    pub fn restart(&mut self) {
        (self.request.beta, self.momentum) = (0.0, Momentum::new(&self.settings));
    }

    /// The [error](crate::Record::error) of the last iteration; infinite before the first.
    pub fn error(&self) -> f64 {
        error_of(self.objectives.0, self.settings.loss)
    }

    /// The `W` of the least error so far.
    pub fn best(&self) -> Mat<f64> {
        self.best.to_matrix(self.units.root())
    }

    /// The last and the least objective, as shares of the data's size.
    pub(crate) fn objectives(&self) -> (f64, f64) {
        self.objectives
    }

    fn step(
        &mut self,
        reply: &Reply<T>,
        update: Update<'_, T>,
        watch: &Watch<'_>,
    ) -> (Outcome<T>, f64) {
        let (settings, start) = (&self.settings, &self.request.ahead);
        let step = Step {
            side: Side::W,
            loss: settings.loss,
            update,
            penalty: self.units.penalty(settings.penalty_w, settings.loss),
            fixed: settings.fixed_count(),
            pull: &reply.pull,
            start: &start.factor,
            accepted: &self.accepted.factor,
            beta: self.request.beta,
            revival: self.request.revival,
            is_multiplicative: settings.chosen_method() == Method::Multiplicative,
        };
        let outcome = step.run(&mut self.pool, watch);
        let objective = match settings.loss {
            Loss::Frobenius => 2.0 * (reply.settled + outcome.loss + outcome.next.totals.penalty),
            Loss::Kl => reply.settled + outcome.loss + start.totals.penalty,
        };
        // A step that has overflowed counts as the worst.
        let share = if objective.is_nan() { f64::INFINITY } else { objective.max(0.0) };
        (outcome, if reply.size > 0.0 { share / reply.size } else { share })
    }
}

pub(crate) fn error_of(objective: f64, loss: Loss) -> f64 {
    if loss == Loss::Kl { objective } else { objective.sqrt() }
}

/// The update of a factor whose product with the data costs as much as this many sweeps.
fn update<'a, T>(settings: &Settings<'_>, product: f64, keeps_zeros: bool) -> Update<'a, T> {
    match (settings.loss, settings.chosen_method()) {
        (Loss::Kl, _) => Update::Kl,
        (_, Method::Anls(method)) => Update::General(Solver::Exact(method)),
        (_, Method::ProjectedGradient) => Update::General(Solver::ProjectedGradient),
        (_, Method::Multiplicative) => Update::General(Solver::Multiplicative),
        _ => {
            let sweeps = (SWEEPS.0 + SWEEPS.1 * product).min(SWEEPS.2) as usize;
            Update::Hals(settings.sweeps.unwrap_or(sweeps), keeps_zeros)
        }
    }
}
