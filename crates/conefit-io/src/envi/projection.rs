//! `map info` and its companions. Rotations are taken as GDAL takes them, so that a result lies on
//! its input in QGIS whichever format it has.

use std::ops::RangeInclusive;

use super::header::Header;
use crate::georeference::{Spelling, System};
use crate::{Error, Georeference};

const MAP: &str = "map info";
const TEXT: &str = "coordinate system string";
const CONTROL: [&str; 2] = ["geo points", "rpc info"];
const OTHERS: [&str; 4] = ["projection info", "pixel size", "x start", "y start"];

/// A grid counts as rotated, not sheared, if that is off by under this many pixels per pixel.
const MOST_SHEAR: f64 = 1e-9;

/// A datum whose UTM zones and whose latitudes and longitudes are known by their EPSG codes.
struct Datum {
    /// In `map info`.
    name: &'static str,
    /// In Esri's well-known text: the system, the datum and the spheroid.
    esri: [&'static str; 3],
    geographic: u16,
    /// A zone's code is this number plus the zone, if the zone is in the range.
    zones: &'static [(&'static str, u16, RangeInclusive<u16>)],
}

const GRS_80: &str = "\"GRS_1980\",6378137.0,298.257222101";

static DATUMS: [Datum; 7] = [
    Datum {
        name: "WGS-84",
        esri: ["GCS_WGS_1984", "D_WGS_1984", "\"WGS_1984\",6378137.0,298.257223563"],
        geographic: 4326,
        zones: &[("North", 32600, 1..=60), ("South", 32700, 1..=60)],
    },
    Datum {
        name: "North America 1983",
        esri: ["GCS_North_American_1983", "D_North_American_1983", GRS_80],
        geographic: 4269,
        zones: &[("North", 26900, 1..=23)],
    },
    Datum {
        name: "North America 1927",
        esri: [
            "GCS_North_American_1927",
            "D_North_American_1927",
            "\"Clarke_1866\",6378206.4,294.978698213898",
        ],
        geographic: 4267,
        zones: &[("North", 26700, 1..=22)],
    },
    Datum {
        name: "ETRS-89",
        esri: ["GCS_ETRS_1989", "D_ETRS_1989", GRS_80],
        geographic: 4258,
        zones: &[("North", 25800, 28..=37)],
    },
    Datum {
        name: "SIRGAS-2000",
        esri: ["GCS_SIRGAS_2000", "D_SIRGAS_2000", GRS_80],
        geographic: 4674,
        zones: &[("North", 31954, 11..=22), ("South", 31960, 17..=25)],
    },
    Datum {
        name: "Geocentric Datum of Australia 1994",
        esri: ["GCS_GDA_1994", "D_GDA_1994", GRS_80],
        geographic: 4283,
        zones: &[("South", 28300, 48..=58)],
    },
    Datum {
        name: "GDA2020",
        esri: ["GDA2020", "GDA2020", GRS_80],
        geographic: 7844,
        zones: &[("South", 7800, 46..=59)],
    },
];

pub(super) fn read(header: &Header) -> Result<Option<Georeference>, Error> {
    let control_points = CONTROL.iter().any(|key| header.text(key).is_some());
    let text = header.text(TEXT).map(|text| text.replace("\n ", ""));
    let items: Vec<_> = header.list(MAP).into_iter().flatten().take(32).collect();
    if items.is_empty() && text.is_none() && !control_points {
        return Ok(None);
    }
    let transform = (!items.is_empty()).then(|| transform(header, &items)).transpose()?;
    let system = known_system(&items, text.as_deref())
        .or_else(|| text.as_deref().map(System::from_text))
        .or_else(|| {
            let name = items.first().filter(|name| !name.eq_ignore_ascii_case("arbitrary"))?;
            Some(System::Other((*name).to_owned()))
        });
    let keys = [MAP, TEXT].into_iter().chain(CONTROL).chain(OTHERS);
    let fields = keys.filter_map(|key| Some((key, header.verbatim(key)?.to_owned()))).collect();
    Ok(Some(Georeference { transform, system, control_points, spelling: Spelling::Envi(fields) }))
}

/// The fields of a header for this place. They leave out what [`Georeference::lost_in`] names.
pub(super) fn fields(place: &Georeference) -> Vec<(&'static str, String)> {
    if let Spelling::Envi(fields) = &place.spelling {
        return fields.clone();
    }
    let Some((grid, degrees)) = place.transform.and_then(grid) else { return Vec::new() };
    let spelled = place.system.as_ref().and_then(spell);
    let (name, details) = spelled.as_ref().map_or(("Arbitrary", ""), |it| (it.0, &it.1));
    let [x, y, across, down] = grid;
    let rotation = if degrees == 0.0 { String::new() } else { format!(", rotation={degrees}") };
    let map = format!("{{{name}, 1, 1, {x}, {y}, {across}, {down}{details}{rotation}}}");
    [(MAP, map)].into_iter().chain(spelled.map(|it| (TEXT, format!("{{{}}}", it.2)))).collect()
}

pub(crate) fn holds_grid(place: &Georeference) -> bool {
    place.transform.is_none_or(|transform| grid(transform).is_some())
}

pub(crate) fn holds_system(place: &Georeference) -> bool {
    place.transform.and_then(grid).is_some() && place.system.as_ref().and_then(spell).is_some()
}

fn setting<'a>(items: &[&'a str], name: &str) -> Option<&'a str> {
    let mut pairs = items.iter().filter_map(|item| item.split_once('='));
    pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
}

fn transform(header: &Header, items: &[&str]) -> Result<[f64; 6], Error> {
    let numbers = items.iter().skip(1).take(6).map(|item| header.finite(MAP, item));
    let [column, row, x, y, across, down] = numbers.collect::<Result<Vec<_>, _>>()?[..] else {
        return Err(header.fault(MAP, "must give a name, a pixel, its place and the pixel size"));
    };
    let degrees = setting(items, "rotation").map_or(Ok(0.0), |it| header.finite(MAP, it))?;
    let (x, y) = (x - (column - 1.0) * across, y + (row - 1.0) * down);
    // GDAL marks an image whose first row is its southernmost by half a turn.
    if degrees.abs() == 180.0 {
        return Ok([x, across, 0.0, y, 0.0, down]);
    }
    let (sin, cos) = degrees.to_radians().sin_cos();
    Ok([x, cos * across, sin * across, y, sin * down, -cos * down])
}

/// The corner, the pixel size and the rotation in degrees, unless the grid is sheared.
fn grid([x, a, b, y, c, d]: [f64; 6]) -> Option<([f64; 4], f64)> {
    let angle = if b == 0.0 { 0.0 } else { b.atan2(a) };
    let (sin, cos) = angle.sin_cos();
    let (across, down) = (a * cos + b * sin, c * sin - d * cos);
    let upright = (c * cos + d * sin).abs() <= MOST_SHEAR * down.abs();
    (upright && angle.to_degrees().abs() != 180.0)
        .then_some(([x, y, across, down], angle.to_degrees()))
}

fn known_system(items: &[&str], text: Option<&str>) -> Option<System> {
    // The text outranks `map info`, which has no name for most datums.
    let datum = |place: usize| {
        DATUMS.iter().find(|datum| match text {
            Some(text) => text.contains(&format!("DATUM[\"{}\"", datum.esri[1])),
            None => items.get(place).is_some_and(|it| it.eq_ignore_ascii_case(datum.name)),
        })
    };
    let has = |start, unit: &str, esri| {
        setting(items, "units").is_none_or(|it| it.eq_ignore_ascii_case(unit))
            && text.is_none_or(|text| text.starts_with(start) && text.contains(esri))
    };
    match items.first()?.to_lowercase().as_str() {
        "geographic lat/lon" if has("GEOGCS", "degrees", "UNIT[\"Degree\"") => {
            Some(System::Geographic(datum(7)?.geographic))
        }
        "utm" if has("PROJCS", "meters", "UNIT[\"Meter\"") => {
            let (zone, side) = (items.get(7)?.parse().ok()?, items.get(8)?);
            let (_, base, zones) =
                datum(9)?.zones.iter().find(|it| it.0.eq_ignore_ascii_case(side))?;
            zones.contains(&zone).then(|| System::Projected(base + zone))
        }
        _ => None,
    }
}

/// The name that starts `map info`, the items that end it, and the well-known text.
fn spell(system: &System) -> Option<(&'static str, String, String)> {
    let geographic = |Datum { esri: [system, datum, spheroid], .. }: &Datum| {
        format!(
            "GEOGCS[\"{system}\",DATUM[\"{datum}\",SPHEROID[{spheroid}]],\
             PRIMEM[\"Greenwich\",0.0],UNIT[\"Degree\",0.0174532925199433]]"
        )
    };
    match *system {
        System::Geographic(code) => {
            let datum = DATUMS.iter().find(|datum| datum.geographic == code)?;
            let details = format!(", {}, units=Degrees", datum.name);
            Some(("Geographic Lat/Lon", details, geographic(datum)))
        }
        System::Projected(code) => DATUMS.iter().find_map(|datum| {
            let &(side, base, _) =
                datum.zones.iter().find(|it| it.2.contains(&code.wrapping_sub(it.1)))?;
            let zone = i32::from(code - base);
            let text = format!(
                "PROJCS[\"{}_UTM_Zone_{zone}{}\",{},PROJECTION[\"Transverse_Mercator\"],\
                 PARAMETER[\"False_Easting\",500000.0],PARAMETER[\"False_Northing\",{}.0],\
                 PARAMETER[\"Central_Meridian\",{}.0],PARAMETER[\"Scale_Factor\",0.9996],\
                 PARAMETER[\"Latitude_Of_Origin\",0.0],UNIT[\"Meter\",1.0]]",
                datum.esri[0].trim_start_matches("GCS_"),
                &side[..1],
                geographic(datum),
                if side == "South" { 10_000_000 } else { 0 },
                6 * zone - 183,
            );
            Some(("UTM", format!(", {zone}, {side}, {}, units=Meters", datum.name), text))
        }),
        System::Text(ref text) if !text.contains(['{', '}', '\n', '\r']) => {
            Some(("Custom", String::new(), text.clone()))
        }
        System::Text(_) | System::Other(_) => None,
    }
}
