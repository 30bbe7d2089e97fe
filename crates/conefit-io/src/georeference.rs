//! Where an image lies on the Earth.

use std::fmt;

use crate::{Format, envi, tiff};

/// A map projection, and the place of an image in it. Results carry that of their data.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Georeference {
    /// From pixel corners to map coordinates, in GDAL's order: `x = t[0] + column * t[1] + row *
    /// t[2]` and `y = t[3] + column * t[4] + row * t[5]`.
    pub transform: Option<[f64; 6]>,
    pub(crate) system: Option<System>,
    /// Whether the file ties pixels to the ground by control points or by a sensor model.
    pub(crate) control_points: bool,
    pub(crate) spelling: Spelling,
}

/// A coordinate system.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum System {
    /// The EPSG code of a map projection.
    Projected(u16),
    /// The EPSG code of a system of latitudes and longitudes.
    Geographic(u16),
    /// Well-known text.
    Text(String),
    /// One that only its own format can spell, by its name.
    Other(String),
}

/// The fields of the file that was read. A file of the same format gets them unchanged.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Spelling {
    #[default]
    None,
    Envi(Vec<(&'static str, String)>),
    Tiff(Box<tiff::GeoTags>),
}

impl Georeference {
    /// The coordinate system as `EPSG:CODE` or as well-known text, if either is known.
    pub fn crs(&self) -> Option<String> {
        match self.system.as_ref()? {
            System::Projected(code) | System::Geographic(code) => Some(format!("EPSG:{code}")),
            System::Text(text) => Some(text.clone()),
            System::Other(_) => None,
        }
    }

    /// A sentence on what an ENVI or TIFF file would leave out, if it would leave out anything.
    pub fn lost_in(&self, format: Format) -> Option<String> {
        let (keeps_grid, keeps_system, own) = match (format, &self.spelling) {
            (Format::Envi, Spelling::Tiff(_)) => {
                (envi::holds_grid(self), envi::holds_system(self), Format::Tiff)
            }
            (Format::Tiff, Spelling::Envi(_)) => {
                (true, !matches!(self.system, Some(System::Other(_))), Format::Envi)
            }
            _ => return None,
        };
        let lost = [
            (!keeps_grid).then(|| "the sheared pixel grid".to_owned()),
            self.system.as_ref().filter(|_| !keeps_system).map(|it| format!("the projection {it}")),
            self.control_points.then(|| "the control points".to_owned()),
        ];
        let lost = lost.into_iter().flatten().collect::<Vec<_>>().join(" and ");
        (!lost.is_empty())
            .then(|| format!("{lost} cannot be carried over to {format}; --format {own} keeps all"))
    }
}

impl System {
    /// By the EPSG code that ends the text, if it has one.
    pub(crate) fn from_text(text: &str) -> Self {
        let code = || {
            let (_, last) = text.rsplit_once("AUTHORITY[\"EPSG\",")?;
            last.strip_suffix("]]")?.trim_matches([' ', '"']).parse().ok().filter(is_epsg)
        };
        match code() {
            Some(code) if text.starts_with("PROJCS") => Self::Projected(code),
            Some(code) if text.starts_with("GEOGCS") => Self::Geographic(code),
            _ => Self::Text(text.to_owned()),
        }
    }
}

/// GeoTIFF keeps the numbers outside this range for itself and for private use.
pub(crate) fn is_epsg(code: &u16) -> bool {
    (1024..32767).contains(code)
}

impl fmt::Display for System {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Projected(code) | Self::Geographic(code) => write!(formatter, "EPSG:{code}"),
            Self::Text(text) => write!(formatter, "{:?}", text.split('"').nth(1).unwrap_or("")),
            Self::Other(name) => write!(formatter, "{name:?}"),
        }
    }
}

/// One line for a summary.
impl fmt::Display for Georeference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.system {
            Some(system) => write!(formatter, "{system}")?,
            None => formatter.write_str("no projection")?,
        }
        if let Some([x, a, b, y, c, d]) = self.transform {
            // Seven digits are enough to recognize a place.
            let [x, y, across, down] = [x, y, a.hypot(c), b.hypot(d)].map(|it| it as f32);
            write!(formatter, ", pixels of {across} x {down} from ({x}, {y})")?;
            if b != 0.0 || c != 0.0 {
                formatter.write_str(", rotated")?;
            }
        }
        formatter.write_str(if self.control_points { ", control points" } else { "" })
    }
}
