//! The units of an axis, and positions that are written with one.

use crate::{Axis, order};

/// The spellings of the unit of wavenumbers, the usual one first.
pub(crate) const PER_CENTIMETRE: [&str; 4] = ["cm-1", "cm^-1", "cm⁻¹", "1/cm"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unit {
    /// This many nanometres.
    Length(f64),
    /// Anything else, in lower case.
    Other(String),
    Unknown,
}

impl Unit {
    pub(crate) fn of(axis: &Axis) -> Self {
        let name = axis.unit.as_deref().unwrap_or_default().trim().to_lowercase();
        match name.as_str() {
            "" | "unknown" | "<unspecified>" => Self::Unknown,
            name if name.starts_with("wavenumber") || PER_CENTIMETRE.contains(&name) => {
                Self::Other(PER_CENTIMETRE[0].to_owned())
            }
            _ => nanometres(&name).map_or(Self::Other(name), Self::Length),
        }
    }
}

/// The length of a unit, by any of its usual names.
pub(crate) fn nanometres(unit: &str) -> Option<f64> {
    let name = unit.to_lowercase().replace("metre", "meter");
    Some(match name.strip_suffix('s').filter(|stem| stem.len() > 3).unwrap_or(&name) {
        "å" | "angstrom" => 0.1,
        "nm" | "nanometer" => 1.0,
        // The micro sign and the Greek letter look alike.
        "um" | "\u{b5}m" | "\u{3bc}m" | "micron" | "micrometer" => 1e3,
        "mm" | "millimeter" => 1e6,
        "cm" | "centimeter" => 1e7,
        "m" | "meter" => 1e9,
        _ => return None,
    })
}

/// Whether a word is a unit of spectra. Other lengths, such as `m`, are too often plain names.
pub(crate) fn is_spectral(word: &str) -> bool {
    nanometres(word).is_some_and(|length| length == 1.0 || length == 1e3)
        || PER_CENTIMETRE.iter().any(|unit| unit.eq_ignore_ascii_case(word))
}

/// Cuts `400`, `4e2nm` or `0.4-0.7 µm` where the unit starts.
pub(crate) fn split(text: &str) -> (&str, Option<&str>) {
    let text = text.trim();
    match text.find(|it: char| it.is_alphabetic() && !"eE".contains(it)) {
        Some(at) => (text[..at].trim_end(), Some(&text[at..])),
        None => (text, None),
    }
}

/// The texts as an axis, if all are a `number`, either bare or in one unit of spectra.
pub(crate) fn axis_in<'a>(
    texts: impl Iterator<Item = &'a str>,
    number: impl Fn(&str) -> Option<f64>,
) -> Option<Axis> {
    let mut parts = texts.map(split).peekable();
    let unit = parts.peek()?.1;
    if !unit.is_none_or(is_spectral) {
        return None;
    }
    let position = |(digits, own)| number(digits).filter(|it| it.is_finite() && own == unit);
    let positions = parts.map(position).collect::<Option<_>>()?;
    Some(Axis { positions, unit: unit.map(str::to_owned), widths: None })
}

/// The axis in band names such as `690 nm` or `Band 1 (346.29 Nanometers)`.
pub(crate) fn axis_in_names(names: &[String]) -> Option<Axis> {
    let texts = names.iter().map(|name| {
        let bracketed = name.trim_end().strip_suffix(')').and_then(|it| it.rsplit_once('('));
        bracketed.map_or(name.as_str(), |parts| parts.1)
    });
    let axis = axis_in(texts, |digits| digits.parse().ok())?;
    (axis.unit.is_some() && order::are_distinct(&axis.positions)).then_some(axis)
}
