//! A whole run on blocks of columns that lie in other processes, and may be lost.
//!
//! [`factorize`] holds `W` and asks [`Question`]s. A [`Part`] answers for each block, and holds its
//! columns of `H` in between. One that has lost them, or missed a question, rebuilds them from its
//! data and the current `W`. Messages have the size of `W`, times the rank with gaps or weights.

mod part;

use faer::Mat;
use nnls_core::{Budget, Samples, Status, Watch};
use serde::{Deserialize, Serialize};

pub use self::part::Part;
use crate::arrange::Arrangement;
use crate::exchange::{Float, Reply, Request, Units};
use crate::runs::{self, Run};
use crate::source::Source;
use crate::start::Pair;
use crate::{Error, Init, Loss, Record, Settings};

/// What every [`Part`] is asked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question(Ask);

/// What one or more parts answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer(Told);

/// What a [`Part`] needs to give its coefficients.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    whole: Whole,
    /// In the units of the run.
    #[serde(with = "nnls_core::wire")]
    w: Mat<f64>,
    arrangement: Arrangement,
    status: Status,
    /// The number of the request that would come next, and whether the last iteration was the best.
    next: Option<(usize, bool)>,
}

/// The components of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Components {
    /// As [`Factorization::w`](crate::Factorization::w).
    pub w: Mat<f64>,
    /// Each one's share of the fit. They sum to 1.
    pub shares: Vec<f64>,
    /// The place of each in the start.
    pub order: Vec<usize>,
    /// The iterations.
    pub history: Vec<Record>,
    /// [`Status::Converged`], unless a limit was met.
    pub status: Status,
    /// For [`Part::finish`].
    pub ending: Ending,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Ask {
    Survey,
    Single(Whole, Request<f32>),
    Double(Whole, Request<f64>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Told {
    Survey(Whole),
    Single(Update<f32>),
    Double(Update<f64>),
}

/// What holds for some blocks together.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Whole {
    units: Units,
    /// As in [`Source`].
    mass: f64,
    is_weighted: bool,
    unseen_rows: Vec<bool>,
    /// In an answer, the sum of each row of a given `H`; in the first question, what it is multiplied by.
    given: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "T: Float")]
struct Update<T> {
    reply: Reply<T>,
    /// Of `H`, as [`Arrangement`] takes them.
    #[serde(with = "nnls_core::wire")]
    moments: Mat<f64>,
    /// Whether some part went on from its own `H`, and whether some rebuilt it.
    origins: [bool; 2],
}

/// Minimises the loss over data of this `shape`, given the merged answers of all its parts.
///
/// The `settings` must give the start. Its `H` needs only some typical columns: each part starts from
/// its own, if it has any, and otherwise from the best for that `W`.
///
/// # Errors
/// Those of `ask`, and of [`factorize`](crate::factorize()).
pub fn factorize<E: From<Error>>(
    (rows, columns): (usize, usize),
    settings: &Settings<'_>,
    budget: &Budget<'_>,
    mut ask: impl FnMut(&Question) -> Result<Answer, E>,
) -> Result<Components, E> {
    let (Init::Given { w, h }, watch) = (settings.init, Watch::start(budget)) else {
        return Err(Error::Conflict {
            first: "data in several places",
            second: "a start that is not given",
        }
        .into());
    };
    settings.validate((rows, h.ncols()), w.ncols())?;
    let Told::Survey(mut whole) = ask(&Question(Ask::Survey))?.0 else { panic!("{MISMATCH}") };
    if !whole.unseen_rows.contains(&false) {
        return Err(Error::NothingToFit.into());
    } else if settings.projects_w() && whole.is_weighted {
        return Err(Error::Conflict {
            first: "a limit on the nonzeros of W",
            second: "missing entries or weights",
        }
        .into());
    }
    // It stands for the whole data where only the units and the rows matter.
    let blank = Mat::<f64>::zeros(rows, 1);
    let mut source = Source::new(Samples::new(&blank), settings.loss, &watch)?;
    (source.units, source.mass, source.unseen[0]) =
        (whole.units, whole.mass, whole.unseen_rows.clone());

    let sum = |k: usize| {
        whole.given.get(k).copied().unwrap_or(h.row(k).sum() * (columns as f64 / h.ncols() as f64))
    };
    let mut pair = Pair { w: w.to_owned(), ht: Mat::from_fn(1, w.ncols(), |_, k| sum(k)) };
    settings.fixed.iter().for_each(|fixed| pair.w.subcols_mut(0, fixed.ncols()).copy_from(fixed));
    pair.settle(&source, &Settings { k: None, ..*settings }, false);
    whole
        .given
        .iter_mut()
        .zip(pair.ht.row(0).iter())
        .for_each(|(sum, new)| *sum = if *sum > 0.0 { new / *sum } else { 1.0 });

    let moments = Mat::zeros(w.ncols(), if settings.loss == Loss::Kl { 1 } else { w.ncols() });
    let mut driver =
        Driver { run: Run::new(pair), whole, moments, next: None, settings, watch: &watch, ask };
    watch.begin("factoring", runs::limit(&watch));
    if runs::is_single(settings, rows as f64 * columns as f64 * (w.ncols() + 4) as f64) {
        driver.iterate(Ask::Single, |told| {
            if let Told::Single(update) = told { Some(update) } else { None }
        })?;
    }
    if driver.run.status.is_none() {
        driver.iterate(Ask::Double, |told| {
            if let Told::Double(update) = told { Some(update) } else { None }
        })?;
    }
    let Run { pair, history, status, .. } = driver.run;
    let (w, status) = (pair.w / source.units.root(), status.unwrap_or(Status::Converged));
    let arrangement = Arrangement::new(&w, &driver.moments, &source, settings);
    Ok(Components {
        w: arrangement.components(&w, &source, settings),
        shares: arrangement.order.iter().map(|&k| arrangement.shares[k]).collect(),
        order: arrangement.order.clone(),
        history,
        status,
        ending: Ending { whole: driver.whole, w, arrangement, status, next: driver.next },
    })
}

const MISMATCH: &str = "the answer is not to this question";

struct Driver<'a, F> {
    run: Run,
    whole: Whole,
    /// Those of the best iteration.
    moments: Mat<f64>,
    next: Option<(usize, bool)>,
    settings: &'a Settings<'a>,
    watch: &'a Watch<'a>,
    ask: F,
}

impl<E, F: FnMut(&Question) -> Result<Answer, E>> Driver<'_, F> {
    fn iterate<T: Float>(
        &mut self,
        question: fn(Whole, Request<T>) -> Ask,
        update: fn(Told) -> Option<Update<T>>,
    ) -> Result<(), E> {
        let (mut latest, mut failure) = (self.moments.clone(), None);
        let last =
            self.run.iterate::<T>(self.whole.units, self.settings, self.watch, |iteration| {
                self.watch.poll().map_or(Ok(()), Err)?;
                let request = iteration.request();
                if request.is_best {
                    self.moments.clone_from(&latest);
                }
                let answer = (self.ask)(&Question(question(self.whole.clone(), request))).map_err(
                    |error| {
                        failure = Some(error);
                        Status::Cancelled
                    },
                )?;
                let Update { reply, moments, origins } = update(answer.0).expect(MISMATCH);
                // Parts that all rebuild `H` every time still agree with each other.
                if origins == [true; 2] {
                    iteration.restart();
                }
                (latest, self.whole.given) = (moments, Vec::new());
                Ok(reply)
            });
        self.next = last.as_ref().map(|request| (request.number, request.is_best)).or(self.next);
        if last.is_some_and(|request| request.is_best) {
            self.moments = latest;
        }
        failure.map_or(Ok(()), Err)
    }
}

impl Answer {
    /// Joins the answers of different parts. Their order changes only the rounding.
    ///
    /// # Panics
    /// If they answer different questions.
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        Self(match (self.0, other.0) {
            (Told::Survey(a), Told::Survey(b)) => Told::Survey(a.merge(b)),
            (Told::Single(a), Told::Single(b)) => Told::Single(a.merge(b)),
            (Told::Double(a), Told::Double(b)) => Told::Double(a.merge(b)),
            _ => panic!("{MISMATCH}"),
        })
    }
}

impl Whole {
    fn merge(mut self, other: Self) -> Self {
        let mut units = self.units.max(other.units);
        // Zeros have no unit of their own.
        if self.mass == 0.0 || other.mass == 0.0 {
            units.data = if self.mass == 0.0 { other.units.data } else { self.units.data };
        }
        let mass =
            |it: &Self| if it.mass == 0.0 { 0.0 } else { it.mass * (it.units.data / units.data) };
        (self.mass, self.units) = (mass(&self) + mass(&other), units);
        let are_seen = [&self, &other].iter().all(|it| it.unseen_rows.contains(&false));
        self.is_weighted |= other.is_weighted || are_seen && self.unseen_rows != other.unseen_rows;
        self.unseen_rows.iter_mut().zip(other.unseen_rows).for_each(|(is, other)| *is &= other);
        self.given.iter_mut().zip(other.given).for_each(|(sum, more)| *sum += more);
        self
    }
}

impl<T: Float> Update<T> {
    fn merge(self, other: Self) -> Self {
        let origins = [0, 1].map(|at| self.origins[at] | other.origins[at]);
        Self {
            reply: self.reply.merge(other.reply),
            moments: self.moments + other.moments,
            origins,
        }
    }
}
