//! What is minimised, and how.

use std::mem::discriminant;

use faer::MatRef;

use crate::Error;

/// The largest rank. The Gram matrix of so many components takes 128 MB.
pub const MOST_COMPONENTS: usize = 4096;

/// A factorization problem beside its data and rank. The default suits most data.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Settings<'a> {
    /// How the error is measured.
    pub loss: Loss,
    /// How a factor is updated.
    pub method: Method,
    /// Whether each step goes on in its direction (Ang and Gillis 2019). That is several times
    /// faster, but the error may rise in single iterations. By default it does for [`Method::Auto`]
    /// and [`Method::Hals`].
    pub extrapolate: Option<bool>,
    /// The sweeps of HALS per product with the data. By default they follow from its shape.
    pub sweeps: Option<usize>,
    /// The first start. All others are random.
    pub init: Init<'a>,
    /// The number of starts, of which the best is kept. By default [`Init::Auto`] takes up to 16,
    /// the more the smaller the problem, and any other init takes one.
    pub starts: Option<usize>,
    /// The same seed gives the same result.
    pub seed: u64,
    /// A run has converged when ten iterations lower its error by at most this share of it.
    pub tolerance: f64,
    /// A run also ends once its [error](crate::Record::error) is at most this.
    pub target_error: Option<f64>,
    /// The penalty on `W`.
    pub penalty_w: Penalty,
    /// The penalty on `H`.
    pub penalty_h: Penalty,
    /// Known components. They are the first columns of `W`, and count towards the rank.
    pub fixed: Option<MatRef<'a, f64>>,
    /// The most nonzeros in a column of `H`.
    pub k: Option<usize>,
    /// The most nonzeros in a column of `W`.
    pub k_w: Option<usize>,
    /// The cone that each column of `W` lies in, in place of `W ≥ 0`.
    pub projection: Option<&'a dyn Projection>,
    /// The arithmetic of the iterations.
    pub precision: Precision,
}

/// How the error is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Loss {
    /// `½ Σ (x - wh)²`, for Gaussian noise. The data may have negative entries.
    #[default]
    Frobenius,
    /// The Kullback-Leibler divergence `Σ x log(x / wh) - x + wh`, for counts.
    Kl,
}

/// How one factor is updated while the other stays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// [`Hals`](Self::Hals), or under the KL loss extrapolated
    /// [`Multiplicative`](Self::Multiplicative) updates.
    #[default]
    Auto,
    /// A few sweeps of exact updates of one component at a time (Cichocki et al. 2007; Gillis and
    /// Glineur 2012).
    Hals,
    /// The exact NNLS solution, by this method (Kim and Park 2008, 2011).
    Anls(nnls_core::Method),
    /// Lin's projected gradient (2007), with a step size and a tolerance for each group of columns.
    ProjectedGradient,
    /// Lee and Seung's multiplicative updates (1999, 2001). No entry becomes exactly zero.
    Multiplicative,
}

/// Where the factors start.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub enum Init<'a> {
    /// NNDSVDa. With gaps, weights or fixed components it is random, and with [`Settings::k`] or a
    /// projection it is [`Samples`](Self::Samples).
    #[default]
    Auto,
    /// The positive parts of the singular vectors (Boutsidis and Gallopoulos 2008).
    Nndsvd,
    /// NNDSVD with the mean of the data, scaled to a maximum of 1, in place of zeros.
    Nndsvda,
    /// NNDSVD with random values up to a hundredth of that in place of zeros.
    Nndsvdar,
    /// Uniform random values.
    Random,
    /// Random columns of the data as `W`.
    Samples,
    /// These factors. Their product is rescaled if it is over twice or under half the data's size.
    Given {
        /// Rows x rank.
        w: MatRef<'a, f64>,
        /// Rank x columns.
        h: MatRef<'a, f64>,
    },
}

/// `l1 Σf + ½ l2 Σf²` over the entries of a factor, added to the loss.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Penalty {
    /// The weight of the sum.
    pub l1: f64,
    /// The weight of half the sum of squares.
    pub l2: f64,
}

/// The arithmetic of the iterations. It does not depend on the type of the data or of the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// On large problems, `f32` for as long as that can measure the progress, and then `f64`.
    #[default]
    Mixed,
    /// Always `f64`.
    Double,
}

/// A cone for the columns of `W`, which may then have negative entries.
pub trait Projection: Sync + std::fmt::Debug {
    /// The projector for one run. It may remember earlier calls, to start from their answers.
    fn projector(&self) -> Projector<'_>;
}

/// Replaces a column of `W`, given with its index, by the nearest point of a cone.
pub type Projector<'a> = Box<dyn FnMut(usize, &mut [f64]) + Send + 'a>;

impl Default for Settings<'_> {
    fn default() -> Self {
        Self {
            loss: Loss::default(),
            method: Method::default(),
            extrapolate: None,
            sweeps: None,
            init: Init::default(),
            starts: None,
            seed: 0,
            tolerance: 1e-4,
            target_error: None,
            penalty_w: Penalty::default(),
            penalty_h: Penalty::default(),
            fixed: None,
            k: None,
            k_w: None,
            projection: None,
            precision: Precision::default(),
        }
    }
}

impl Loss {
    /// Both of them, by the names used on the command line, in files and in Python.
    pub const NAMED: [(&str, Self); 2] = [("frobenius", Self::Frobenius), ("kl", Self::Kl)];

    /// Its name in [`NAMED`](Self::NAMED).
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}

impl Method {
    /// Every method, by the names used on the command line, in files and in Python.
    pub const NAMED: [(&str, Self); 7] = [
        ("auto", Self::Auto),
        ("hals", Self::Hals),
        ("anls", Self::Anls(nnls_core::Method::Auto)),
        ("anls-active-set", Self::Anls(nnls_core::Method::GramActiveSet)),
        ("anls-pivoting", Self::Anls(nnls_core::Method::BlockPivoting)),
        ("pg", Self::ProjectedGradient),
        ("mu", Self::Multiplicative),
    ];

    /// Its name in [`NAMED`](Self::NAMED).
    pub fn name(self) -> &'static str {
        Self::NAMED.iter().find(|named| named.1 == self).map_or("anls", |named| named.0)
    }
}

impl Init<'_> {
    /// Every start but given factors, by the names used on the command line and in Python.
    pub const NAMED: [(&'static str, Init<'static>); 6] = [
        ("auto", Init::Auto),
        ("nndsvd", Init::Nndsvd),
        ("nndsvda", Init::Nndsvda),
        ("nndsvdar", Init::Nndsvdar),
        ("random", Init::Random),
        ("samples", Init::Samples),
    ];

    /// Its name in [`NAMED`](Self::NAMED), or `"given"`.
    pub fn name(&self) -> &'static str {
        let is_same = |named: &&(_, Init<'_>)| discriminant(&named.1) == discriminant(self);
        Self::NAMED.iter().find(is_same).map_or("given", |named| named.0)
    }
}

impl Precision {
    /// Both of them, by the names used on the command line and in Python.
    pub const NAMED: [(&str, Self); 2] = [("mixed", Self::Mixed), ("double", Self::Double)];

    /// Its name in [`NAMED`](Self::NAMED).
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}

impl Penalty {
    pub(crate) fn is_zero(self) -> bool {
        self == Self::default()
    }

    pub(crate) fn validate(self) -> Result<(), nnls_core::Error> {
        [("l1", self.l1), ("l2", self.l2)]
            .into_iter()
            .try_for_each(|(name, value)| not_negative(name, value))
    }
}

impl Settings<'_> {
    /// The method that runs: never [`Method::Auto`].
    pub fn chosen_method(&self) -> Method {
        match (self.method, self.loss) {
            (Method::Auto, Loss::Frobenius) => Method::Hals,
            (Method::Auto, Loss::Kl) => Method::Multiplicative,
            (method, _) => method,
        }
    }

    /// Whether the run extrapolates.
    pub fn extrapolates(&self) -> bool {
        self.extrapolate.unwrap_or(matches!(self.method, Method::Auto | Method::Hals))
    }

    pub(crate) fn is_penalised(&self) -> bool {
        !(self.penalty_w.is_zero() && self.penalty_h.is_zero())
    }

    pub(crate) fn projects_w(&self) -> bool {
        self.k_w.is_some() || self.projection.is_some()
    }

    pub(crate) fn fixed_count(&self) -> usize {
        self.fixed.map_or(0, |fixed| fixed.ncols())
    }

    /// Checks what does not depend on the data.
    ///
    /// # Errors
    /// For a setting that is out of range, or two that exclude each other.
    pub fn check(&self) -> Result<(), Error> {
        let counts = [
            ("the number of starts", self.starts, 1000, "from 1 to 1000"),
            ("the number of sweeps", self.sweeps, 1000, "from 1 to 1000"),
            ("k", self.k, usize::MAX, "at least 1"),
            ("k_w", self.k_w, usize::MAX, "at least 1"),
        ];
        for (name, count, most, requirement) in counts {
            if let Some(value) = count.filter(|count| !(1..=most).contains(count)) {
                return Err(
                    nnls_core::Error::Setting { name, value: value as f64, requirement }.into()
                );
            }
        }
        not_negative("the tolerance", self.tolerance)?;
        not_negative("the target error", self.target_error.unwrap_or_default())?;
        self.penalty_w.validate()?;
        self.penalty_h.validate()?;

        let (method, is_kl) = (self.chosen_method(), self.loss == Loss::Kl);
        let is_limited = self.k.is_some() || self.projects_w();
        let conflicts = [
            (is_kl && method != Method::Multiplicative, "the KL loss", "a method other than mu"),
            (is_kl && is_limited, "the KL loss", "a limit on the nonzeros"),
            (
                is_limited && method != Method::Hals,
                "a limit on the nonzeros",
                "a method other than hals",
            ),
            (
                self.sweeps.is_some() && method != Method::Hals,
                "a number of sweeps",
                "a method other than hals",
            ),
            (self.k_w.is_some() && self.projection.is_some(), "k_w", "a projection"),
        ];
        let conflict = conflicts.into_iter().find(|conflict| conflict.0);
        conflict.map_or(Ok(()), |(_, first, second)| Err(Error::Conflict { first, second }))
    }

    pub(crate) fn validate(
        &self,
        (rows, columns): (usize, usize),
        rank: usize,
    ) -> Result<(), Error> {
        self.check()?;
        if !(1..=MOST_COMPONENTS).contains(&rank) {
            let (name, requirement) = ("the rank", "from 1 to 4096");
            return Err(nnls_core::Error::Setting { name, value: rank as f64, requirement }.into());
        } else if self.fixed_count() > rank {
            return Err(Error::TooManyFixed { rank, fixed: self.fixed_count() });
        }
        let is_signed = self.projection.is_some();
        if let Some(fixed) = self.fixed {
            check_factor(
                "the matrix of fixed components",
                fixed,
                (rows, fixed.ncols()),
                is_signed,
            )?;
        }
        if let Init::Given { w, h } = self.init {
            check_factor("the starting W", w, (rows, rank), is_signed)?;
            check_factor("the starting H", h, (rank, columns), false)?;
        }
        Ok(())
    }
}

fn not_negative(name: &'static str, value: f64) -> Result<(), nnls_core::Error> {
    let error = nnls_core::Error::Setting { name, value, requirement: "finite and not negative" };
    (0.0..f64::INFINITY).contains(&value).then_some(()).ok_or(error)
}

pub(crate) fn check_factor(
    name: &'static str,
    factor: MatRef<'_, f64>,
    expected: (usize, usize),
    is_signed: bool,
) -> Result<(), Error> {
    if factor.shape() != expected {
        return Err(Error::FactorShape { name, found: factor.shape(), expected });
    }
    let allowed = if is_signed { f64::MIN } else { 0.0 }..=f64::MAX;
    for (col, column) in factor.col_iter().enumerate() {
        if let Some(row) = column.iter().position(|value| !allowed.contains(value)) {
            return Err(Error::BadFactor { name, row, col, value: column[row] });
        }
    }
    Ok(())
}
