//! The keywords that state an NNLS problem.

use conefit::nnls::{Bound, Method, Settings, Sum};
use pyo3::prelude::*;

use crate::arguments::{Numbers, choice};
use crate::errors::invalid;

const SUMS: &[(&str, Sum)] = &[("eq", Sum::One), ("le", Sum::AtMostOne)];
const METHODS: &[(&str, Method)] = &[
    ("auto", Method::Auto),
    ("block_pivoting", Method::BlockPivoting),
    ("gram_active_set", Method::GramActiveSet),
    ("qr_active_set", Method::QrActiveSet),
];

/// As a Python object, this is the `dict` of those keywords.
#[derive(Clone, Default, IntoPyObject)]
pub(crate) struct Keywords<'a> {
    pub sum: Option<&'a str>,
    pub shade: bool,
    pub lower: Option<Numbers>,
    pub upper: Option<Numbers>,
    pub l1: Option<f64>,
    pub l2: Option<f64>,
    pub method: Option<&'a str>,
}

impl Keywords<'_> {
    pub(crate) fn settings(self) -> PyResult<Settings> {
        let usual = Settings::default();
        Ok(Settings {
            sum: parse_sum(self.sum, self.shade)?,
            lower: self.lower.map_or(usual.lower, Bound::from),
            upper: self.upper.map_or(usual.upper, Bound::from),
            l1: self.l1.unwrap_or(usual.l1),
            l2: self.l2.unwrap_or(usual.l2),
            method: choice("method", self.method, METHODS)?.unwrap_or(usual.method),
        })
    }
}

pub(crate) fn parse_sum(sum: Option<&str>, shade: bool) -> PyResult<Sum> {
    match (choice("sum", sum, SUMS)?, shade) {
        (sum, false) => Ok(sum.unwrap_or_default()),
        (None | Some(Sum::One), true) => Ok(Sum::OneWithShade),
        (Some(_), true) => Err(invalid("shade=True applies only to sum=\"eq\"")),
    }
}

impl From<Numbers> for Bound {
    fn from(numbers: Numbers) -> Self {
        match numbers {
            Numbers::Several(values) => Self::Each(values),
            Numbers::One(value) => Self::All(value),
        }
    }
}
