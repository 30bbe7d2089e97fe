//! The tags of GeoTIFF.

use tiff::tags::Tag;

use super::tags::Tags;
use crate::georeference::{Spelling, System, is_epsg};
use crate::{Error, Georeference};

const MODEL_TYPE: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
const CITATION: u16 = 1026;
const GEOGRAPHIC_CODE: u16 = 2048;
const PROJECTED_CODE: u16 = 3072;
const PROJECTED_CITATION: u16 = 3073;

const PROJECTED: u16 = 1;
const GEOGRAPHIC: u16 = 2;
const USER_DEFINED: u16 = 32767;
const PIXEL_IS_AREA: u16 = 1;
const PIXEL_IS_POINT: u16 = 2;

/// How Esri and GDAL put well-known text into a citation.
const TEXT_MARK: &str = "ESRI PE String = ";

/// The tags of [`GeoTags::doubles`]. The last is a sensor model of rational polynomials.
pub(super) const DOUBLE_TAGS: [Tag; 5] = [
    Tag::ModelPixelScaleTag,
    Tag::ModelTiepointTag,
    Tag::ModelTransformationTag,
    Tag::GeoDoubleParamsTag,
    Tag::Unknown(50844),
];

/// The tags as they are in a file. An empty one is absent.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct GeoTags {
    pub(super) doubles: [Vec<f64>; 5],
    /// A version and a count, then for each key: its number, the tag that holds its value (0 for
    /// this one), the length, and the value or its offset.
    pub(super) keys: Vec<u16>,
    pub(super) text: Vec<u8>,
}

pub(super) fn read(tags: &mut Tags) -> Result<Option<Georeference>, Error> {
    let mut geo = GeoTags::default();
    for (values, tag) in geo.doubles.iter_mut().zip(DOUBLE_TAGS) {
        *values = tags.doubles(tag)?;
    }
    geo.keys = tags.integers(Tag::GeoKeyDirectoryTag)?;
    geo.text = tags.bytes(Tag::GeoAsciiParamsTag)?;
    geo.text.truncate(geo.text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    if geo == GeoTags::default() {
        return Ok(None);
    }
    let (transform, system) = (geo.transform(), geo.system());
    let [_, ties, _, _, sensor] = &geo.doubles;
    let control_points = (transform.is_none() && !ties.is_empty()) || !sensor.is_empty();
    let spelling = Spelling::Tiff(Box::new(geo));
    Ok(Some(Georeference { transform, system, control_points, spelling }))
}

impl GeoTags {
    /// The tags for this place. They leave out what [`Georeference::lost_in`] names.
    pub(super) fn of(place: &Georeference) -> Self {
        if let Spelling::Tiff(tags) = &place.spelling {
            return (**tags).clone();
        }
        let mut geo = Self::default();
        let [scale, ties, matrix, ..] = &mut geo.doubles;
        match place.transform {
            Some([x, a, b, y, c, d]) if b == 0.0 && c == 0.0 && a > 0.0 && d < 0.0 => {
                (*scale, *ties) = (vec![a, -d, 0.0], vec![0.0, 0.0, 0.0, x, y, 0.0]);
            }
            Some([x, a, b, y, c, d]) => {
                *matrix = [[a, b, 0.0, x], [c, d, 0.0, y], [0.0; 4], [0.0, 0.0, 0.0, 1.0]].concat();
            }
            None => {}
        }
        let (model, key) = match &place.system {
            Some(System::Projected(code)) => (PROJECTED, [PROJECTED_CODE, 0, 1, *code]),
            Some(System::Geographic(code)) => (GEOGRAPHIC, [GEOGRAPHIC_CODE, 0, 1, *code]),
            Some(System::Text(text)) => {
                geo.text = format!("{TEXT_MARK}{text}|").into_bytes();
                let length = geo.text.len().try_into().unwrap_or(u16::MAX);
                (USER_DEFINED, [PROJECTED_CITATION, Tag::GeoAsciiParamsTag.to_u16(), length, 0])
            }
            Some(System::Other(_)) | None => return geo,
        };
        let (model, raster) = ([MODEL_TYPE, 0, 1, model], [RASTER_TYPE, 0, 1, PIXEL_IS_AREA]);
        geo.keys = [[1, 1, 0, 3], model, raster, key].concat();
        geo
    }

    fn entry(&self, key: u16) -> Option<[u16; 4]> {
        self.keys.as_chunks().0.iter().skip(1).copied().find(|entry| entry[0] == key)
    }

    fn number(&self, key: u16) -> Option<u16> {
        self.entry(key).filter(|entry| entry[1] == 0).map(|entry| entry[3])
    }

    fn citation(&self, key: u16) -> Option<String> {
        let [_, _, length, start] = self.entry(key)?.map(usize::from);
        let text = String::from_utf8_lossy(self.text.get(start..start + length)?);
        Some(text.trim_end_matches('|').to_owned())
    }

    fn transform(&self) -> Option<[f64; 6]> {
        let [scale, ties, matrix, ..] = &self.doubles;
        let [x, a, b, y, c, d] = match (&scale[..], &ties[..], &matrix[..]) {
            // GDAL takes north to be up whatever the sign of the scale.
            (&[across, down, ..], &[column, row, _, x, y, ..], _) => {
                [x - column * across, across, 0.0, y + row * down.abs(), 0.0, -down.abs()]
            }
            (_, _, &[a, b, _, x, c, d, _, y, ..]) => [x, a, b, y, c, d],
            _ => return None,
        };
        let shift = if self.number(RASTER_TYPE) == Some(PIXEL_IS_POINT) { 0.5 } else { 0.0 };
        let transform = [x - shift * (a + b), a, b, y - shift * (c + d), c, d];
        transform.iter().all(|it| it.is_finite()).then_some(transform)
    }

    fn system(&self) -> Option<System> {
        let model = self.number(MODEL_TYPE);
        let code = |key| self.number(key).filter(is_epsg);
        let citation = self.citation(PROJECTED_CITATION).or_else(|| self.citation(CITATION));
        let text = citation.as_deref().and_then(|it| it.strip_prefix(TEXT_MARK));
        match (model, code(PROJECTED_CODE), code(GEOGRAPHIC_CODE), text) {
            (Some(GEOGRAPHIC), _, Some(code), _) => Some(System::Geographic(code)),
            (Some(PROJECTED) | None, Some(code), ..) => Some(System::Projected(code)),
            (.., Some(text)) => Some(System::from_text(text)),
            _ => model.map(|_| System::Other(citation.unwrap_or_else(|| "user-defined".into()))),
        }
    }
}
