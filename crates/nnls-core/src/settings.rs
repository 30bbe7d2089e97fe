//! The constraints, penalties and method of an NNLS problem.

use crate::Error;

/// For each column `b`, minimise `½|Ax - b|² + l1 Σx + ½ l2 |x|²` over `lower <= x <= upper` and
/// the [`Sum`] constraint. The default is plain NNLS.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// A constraint on the sum of each column's coefficients.
    pub sum: Sum,
    /// Lower bounds, 0 by default. They may be negative or `-∞`, unless `l1` is positive.
    pub lower: Bound,
    /// Upper bounds, `∞` by default.
    pub upper: Bound,
    /// The weight of the penalty on `Σx`.
    pub l1: f64,
    /// The weight of the penalty on `½|x|²`.
    pub l2: f64,
    /// The method to begin with. It affects speed only.
    pub method: Method,
}

/// A constraint on the sum of each column's coefficients.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sum {
    /// None.
    #[default]
    Free,
    /// They sum to 1.
    One,
    /// They sum to at most 1.
    AtMostOne,
    /// They sum to 1 together with a shade: an all-zero atom, without upper bound or penalty, whose
    /// coefficient is one more row of the result.
    OneWithShade,
}

/// Bounds on the coefficients, the same for every column.
#[derive(Clone, Debug, PartialEq)]
pub enum Bound {
    /// One value for all atoms.
    All(f64),
    /// One value per atom.
    Each(Vec<f64>),
}

/// How to look for the optimum.
///
/// Whichever is chosen, a column that it cannot settle or that rounding leaves in doubt goes on to
/// the next one in this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// The fastest for the shape and conditioning of the problem.
    #[default]
    Auto,
    /// Block principal pivoting (Kim and Park 2011).
    BlockPivoting,
    /// Lawson and Hanson's active set on `AᵀA` (Bro and de Jong 1997).
    GramActiveSet,
    /// Lawson and Hanson's active set on an updated QR factorization (1974).
    QrActiveSet,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sum: Sum::Free,
            lower: Bound::All(0.0),
            upper: Bound::All(f64::INFINITY),
            l1: 0.0,
            l2: 0.0,
            method: Method::Auto,
        }
    }
}

impl Bound {
    #[inline]
    pub(crate) fn of(&self, atom: usize) -> f64 {
        match self {
            Self::All(value) => *value,
            Self::Each(values) => values[atom],
        }
    }
}

impl Settings {
    /// Whether the bounds are anything but `0 <= x`.
    pub(crate) fn is_boxed(&self) -> bool {
        self.lower != Bound::All(0.0) || self.upper != Bound::All(f64::INFINITY)
    }

    pub(crate) fn validate(&self, atoms: usize) -> Result<(), Error> {
        let require = |holds: bool, name, value, requirement| {
            if holds { Ok(()) } else { Err(Error::Setting { name, value, requirement }) }
        };
        for (name, value) in [("l1", self.l1), ("l2", self.l2)] {
            require((0.0..f64::INFINITY).contains(&value), name, value, "finite and not negative")?;
        }
        if !self.is_boxed() {
            return Ok(());
        }
        for (name, bound) in [("lower", &self.lower), ("upper", &self.upper)] {
            if let Bound::Each(values) = bound
                && values.len() != atoms
            {
                return Err(Error::BoundCount { name, found: values.len(), atoms });
            }
        }
        for atom in 0..atoms {
            let (lower, upper) = (self.lower.of(atom), self.upper.of(atom));
            require(lower < f64::INFINITY, "a lower bound", lower, "finite or -inf")?;
            require(upper > f64::NEG_INFINITY, "an upper bound", upper, "finite or inf")?;
            require(lower >= 0.0 || self.l1 == 0.0, "a lower bound", lower, "at least 0 with l1")?;
            if lower > upper {
                let reason = format!("atom {atom} has lower bound {lower} and upper bound {upper}");
                return Err(Error::Infeasible { reason });
            }
        }
        Ok(())
    }
}
