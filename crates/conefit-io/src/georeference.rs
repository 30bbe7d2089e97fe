//! Where an image lies on the Earth.

use std::fmt;

/// A map projection, and the place of an image in it. Results carry that of their data.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Georeference {
    /// From pixel corners to map coordinates, in GDAL's order: `x = t[0] + column * t[1] + row *
    /// t[2]` and `y = t[3] + column * t[4] + row * t[5]`.
    pub transform: Option<[f64; 6]>,
}

impl Georeference {
    /// The coordinate system as `EPSG:CODE` or as well-known text, if either is known.
    pub fn crs(&self) -> Option<String> {
        None
    }
}

/// One line for a summary.
impl fmt::Display for Georeference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}", self.transform)
    }
}
