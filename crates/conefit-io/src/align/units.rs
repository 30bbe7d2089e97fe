//! The units of an axis.

use crate::Axis;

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
            "wavenumber" | "wavenumbers" | "cm-1" | "cm^-1" | "cm⁻¹" | "1/cm" => {
                Self::Other("cm-1".to_owned())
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
