//! Numbers, counts and words. A refusal names the keyword.

use pyo3::prelude::*;

use crate::errors::invalid;

/// A Python integer that may be out of range. As a `usize` it would raise `OverflowError`.
pub(crate) type Integer = i128;

/// A number, or a sequence of them.
#[derive(Clone, FromPyObject, IntoPyObject)]
pub(crate) enum Numbers {
    // First, because an array of one entry also converts to a float.
    #[pyo3(annotation = "Sequence[float]")]
    Several(Vec<f64>),
    #[pyo3(annotation = "float")]
    One(f64),
}

impl Numbers {
    pub(crate) fn as_slice(&self) -> &[f64] {
        match self {
            Self::Several(values) => values,
            Self::One(value) => std::slice::from_ref(value),
        }
    }
}

pub(crate) fn count<T: TryFrom<Integer>>(name: &str, value: Integer, least: u8) -> PyResult<T> {
    if value < least.into() {
        return Err(invalid(format!("{name} is {value}, but must be at least {least}")));
    }
    value.try_into().map_err(|_| invalid(format!("{name} is {value}, which is too large")))
}

pub(crate) fn optional_count<T: TryFrom<Integer>>(
    name: &str,
    value: Option<Integer>,
    least: u8,
) -> PyResult<Option<T>> {
    value.map(|value| count(name, value, least)).transpose()
}

/// What `word` stands for, if one was given.
pub(crate) fn choice<T: Copy>(
    name: &str,
    word: Option<&str>,
    choices: &[(&str, T)],
) -> PyResult<Option<T>> {
    let Some(word) = word else { return Ok(None) };
    let found = choices.iter().find(|choice| choice.0 == word);
    found.map(|choice| Some(choice.1)).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|choice| format!("{:?}", choice.0)).collect();
        invalid(format!("{name} is {word:?}, but must be {}", words.join(" or ")))
    })
}

/// Whether the keyword `missing` says to leave NaN out.
pub(crate) fn omits_missing(missing: Option<&str>) -> PyResult<bool> {
    Ok(choice("missing", missing, &[("raise", false), ("omit", true)])?.unwrap_or_default())
}

/// A number of components, or `None` for "auto".
pub(crate) fn rank(rank: &Bound<'_, PyAny>) -> PyResult<Option<usize>> {
    count_or_auto("rank", rank, 1)
}

pub(crate) fn count_or_auto(
    name: &str,
    value: &Bound<'_, PyAny>,
    least: u8,
) -> PyResult<Option<usize>> {
    match value.extract::<&str>() {
        Ok("auto") => Ok(None),
        Ok(word) => Err(invalid(format!("{name} is {word:?}, but must be a number or \"auto\""))),
        Err(_) => count(name, value.extract()?, least).map(Some),
    }
}
