//! The basis, the method and the projection.

use std::fmt;
use std::str::FromStr;

use nmf_alternating::{Init, Precision};

use crate::Error;
use crate::error::conflict;

/// The highest degree of a polynomial.
pub const MOST_DEGREE: usize = 256;
/// The most knots of a spline.
pub const MOST_KNOTS: usize = 2048;
/// The most functions that the linear programs take. Larger ones may run for minutes, and cannot be stopped.
pub(crate) const MOST_FOR_PROGRAMS: usize = 64;

/// A functional factorization beside its data, points and rank. The default suits most data.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The functions that components are made of.
    pub basis: Basis,
    /// How the factors are found.
    pub method: Method,
    /// The number of starts, of which the best is kept. The first is from the purest signals. By default
    /// four random ones follow if it ends clearly above the error of the truncated SVD.
    pub starts: Option<usize>,
    /// The same seed gives the same result.
    pub seed: u64,
    /// A run has converged when ten iterations lower its error by at most this share of it. The part
    /// of the data that lies outside the basis does not count.
    pub tolerance: f64,
    /// A run also ends once its relative error is at most this.
    pub target_error: Option<f64>,
    /// Whether P-HALS carries each step on in its direction. Without that, the error never rises.
    pub extrapolate: bool,
}

/// Where the rows of the data lie.
#[derive(Clone, Copy, Debug, Default)]
pub enum Points<'a> {
    /// At even steps from -1 to 1.
    #[default]
    Even,
    /// At these points, in any units and order. They may repeat.
    At(&'a [f64]),
    /// Nowhere: each column holds the Chebyshev coefficients of a function on `[-1, 1]`, and errors
    /// are integrals.
    Chebyshev,
}

/// The functions that components are made of. Without a size, generalized cross-validation chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// A spline, or a polynomial if there are under four points or the signals are functions.
    Auto,
    /// Cubic splines with this many knots, the ends included, and equally many points between any two.
    /// Knots that are chosen gather where the data needs them.
    Spline(Option<usize>),
    /// Polynomials of this degree.
    Polynomial(Option<usize>),
}

/// How the factors are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// P-HALS: each component in turn becomes this projection of its least-squares update
    /// (Hautecoeur and Glineur 2019, 2020).
    Hals(Projection),
    /// Levenberg-Marquardt on squares, which need no constraint (Debals et al. 2017). Only for
    /// polynomials.
    Ls,
}

/// How a function is made nonnegative. Every result is nonnegative on the whole interval, since
/// whatever dip a method leaves is removed by adding a constant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Projection {
    /// The nearest nonnegative function, with a certificate.
    #[default]
    Exact,
    /// The nearest in the l1 norm that is nonnegative on a grid: a linear program.
    Lp,
    /// Likewise in the max norm. Adding a constant is already optimal there, so this is a poor one.
    LpMax,
    /// The nearest that is nonnegative on a grid.
    Qp,
    /// Moves the last exact projection along with the function, while that stays nonnegative on a grid.
    Proximal,
    /// Sets negative values on a grid to 1% of the largest magnitude and refits, until there are none.
    H1,
    /// Likewise, doubling that share up to 10%.
    H2,
    /// The nearest spline with nonnegative B-spline coefficients.
    Coefficients,
}

impl Default for Settings {
    fn default() -> Self {
        let nmf_alternating::Settings { seed, tolerance, target_error, .. } = Default::default();
        let (basis, method) = (Basis::Auto, Method::Hals(Projection::Exact));
        Self { basis, method, starts: None, seed, tolerance, target_error, extrapolate: true }
    }
}

impl Settings {
    /// Checks what does not depend on the data.
    ///
    /// # Errors
    /// For a setting that is out of range, or two that exclude each other.
    pub fn check(&self) -> Result<(), Error> {
        self.basis.check()?;
        match (self.method, self.basis) {
            (Method::Ls, Basis::Spline(_)) => Err(conflict("the method ls", "splines")),
            (Method::Hals(Projection::Coefficients), Basis::Polynomial(_)) => Err(needs_splines()),
            _ => Ok(self.alternating().check()?),
        }
    }

    pub(crate) fn alternating<'a>(&self) -> nmf_alternating::Settings<'a> {
        let mut settings = nmf_alternating::Settings::default();
        (settings.init, settings.precision) = (Init::Samples, Precision::Double);
        (settings.starts, settings.seed) = (self.starts, self.seed);
        (settings.tolerance, settings.target_error) = (self.tolerance, self.target_error);
        settings.extrapolate = Some(self.extrapolate);
        settings
    }
}

pub(crate) fn needs_splines() -> Error {
    conflict("the projection onto nonnegative coefficients", "polynomials")
}

impl Points<'_> {
    /// Where each of this many rows lies, unless they are coefficients.
    pub fn positions(self, rows: usize) -> Option<Vec<f64>> {
        let even = |row: usize| 2.0 * row as f64 / (rows - 1).max(1) as f64 - 1.0;
        match self {
            Self::Even => Some((0..rows).map(even).collect()),
            Self::At(points) => Some(points.to_vec()),
            Self::Chebyshev => None,
        }
    }
}

impl Basis {
    /// The degree or the number of knots, if it is known.
    pub fn size(self) -> Option<usize> {
        if let Self::Spline(size) | Self::Polynomial(size) = self { size } else { None }
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        let (name, value, requirement) = match self {
            Self::Polynomial(Some(degree)) if degree > MOST_DEGREE => {
                ("the degree", degree, "at most 256")
            }
            Self::Spline(Some(knots)) if !(2..=MOST_KNOTS).contains(&knots) => {
                ("the number of knots", knots, "from 2 to 2048")
            }
            _ => return Ok(()),
        };
        Err(nnls_core::Error::Setting { name, value: value as f64, requirement }.into())
    }

    /// The basis in words, for messages.
    pub(crate) fn describe(self) -> String {
        match self {
            Self::Polynomial(Some(degree)) => format!("a polynomial of degree {degree}"),
            Self::Spline(Some(knots)) => format!("a spline with {knots} knots"),
            Self::Spline(None) => "a spline".to_owned(),
            _ => "a polynomial".to_owned(),
        }
    }
}

/// As the command line spells it: `auto`, `poly:12` or `spline:auto`.
impl fmt::Display for Basis {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, size) = match self {
            Self::Auto => return formatter.write_str("auto"),
            Self::Spline(knots) => ("spline", knots),
            Self::Polynomial(degree) => ("poly", degree),
        };
        write!(formatter, "{kind}:{}", size.map_or("auto".to_owned(), |size| size.to_string()))
    }
}

impl FromStr for Basis {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected poly:DEGREE or spline:KNOTS, with a number or auto";
        let (kind, size) = text.split_once(':').unwrap_or((text, "auto"));
        let size = (size != "auto").then(|| size.parse().map_err(|_| EXPECTED)).transpose()?;
        match kind {
            "auto" if size.is_none() => Ok(Self::Auto),
            "poly" => Ok(Self::Polynomial(size)),
            "spline" => Ok(Self::Spline(size)),
            _ => Err(EXPECTED),
        }
    }
}

impl Method {
    /// The name used on the command line, in files and in Python.
    pub fn name(self) -> &'static str {
        if self == Self::Ls { "ls" } else { "hals" }
    }

    /// The projection of P-HALS.
    pub fn projection(self) -> Option<Projection> {
        if let Self::Hals(projection) = self { Some(projection) } else { None }
    }

    /// The method that a choice of LS and of a projection stand for.
    ///
    /// # Errors
    /// If both are chosen.
    pub fn chosen(is_ls: bool, projection: Option<Projection>) -> Result<Self, Error> {
        match (is_ls, projection) {
            (true, Some(_)) => Err(conflict("the method ls", "a projection")),
            (true, None) => Ok(Self::Ls),
            (false, _) => Ok(Self::Hals(projection.unwrap_or_default())),
        }
    }
}

impl Projection {
    /// Every projection, by the names used on the command line, in files and in Python.
    pub const NAMED: [(&str, Self); 8] = [
        ("exact", Self::Exact),
        ("lp", Self::Lp),
        ("lp-max", Self::LpMax),
        ("qp", Self::Qp),
        ("prox", Self::Proximal),
        ("h1", Self::H1),
        ("h2", Self::H2),
        ("coefficients", Self::Coefficients),
    ];

    /// Its name in [`NAMED`](Self::NAMED).
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    /// The most functions that it takes.
    pub(crate) fn most_functions(self) -> usize {
        if let Self::Lp | Self::LpMax = self { MOST_FOR_PROGRAMS } else { usize::MAX }
    }

    /// Removes the negative coefficients that only rounding can have left.
    pub(crate) fn tidy(self, coefficients: &mut [f64]) {
        if self == Self::Coefficients {
            coefficients.iter_mut().for_each(|value| *value = value.max(0.0));
        }
    }
}
