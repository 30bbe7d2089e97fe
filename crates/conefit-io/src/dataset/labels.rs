//! What a file says about the rows and the columns of its array.

use std::fmt;

/// Names and positions, where a file gives them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    /// One name per feature (band, gene, component).
    pub features: Option<Vec<String>>,
    /// One name per sample, or per atom of a dictionary.
    pub samples: Option<Vec<String>>,
    /// Where each feature lies.
    pub axis: Option<Axis>,
}

/// The positions of the features, such as wavelengths.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Axis {
    /// One position per feature.
    pub positions: Vec<f64>,
    /// The unit, as the file spells it.
    pub unit: Option<String>,
    /// The full width at half maximum of each band, in that unit.
    pub widths: Option<Vec<f64>>,
}

impl Axis {
    /// The least and the greatest position.
    pub(crate) fn ends(&self) -> (f64, f64) {
        let positions = || self.positions.iter().copied();
        (positions().fold(f64::INFINITY, f64::min), positions().fold(f64::NEG_INFINITY, f64::max))
    }
}

/// The range, in single precision: `0.38 to 2.5 Micrometers`.
impl fmt::Display for Axis {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (least, greatest) = self.ends();
        write!(formatter, "{} to {}", least as f32, greatest as f32)?;
        self.unit.iter().try_for_each(|unit| write!(formatter, " {}", unit.escape_debug()))
    }
}
