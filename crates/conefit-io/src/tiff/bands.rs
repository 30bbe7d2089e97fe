//! What GDAL's XML says about each band: `<Item name="SCALE" sample="0" role="scale">2</Item>`.

use std::collections::HashMap;
use std::fmt::Write;

use quick_xml::Reader;
use quick_xml::escape::{escape, partial_escape, unescape};
use quick_xml::events::Event;

use crate::{Axis, Encoding, Error, Labels};

const KEYS: [&str; 9] = [
    "description",
    "scale",
    "offset",
    "colorinterp",
    "wavelength",
    "wavelength_units",
    "fwhm",
    "central_wavelength_um",
    "fwhm_um",
];

/// The text of each item, by its role or name and its band.
type Items = HashMap<(&'static str, usize), String>;

pub(super) fn parse(xml: &str, bands: usize) -> Result<(Labels, Encoding), Error> {
    let items = items(xml, bands)
        .map_err(|reason| Error::Damaged(format!("its GDAL metadata is not XML: {reason}")))?;
    let texts = |key| (0..bands).map(|band| items.get(&(key, band))).collect::<Vec<_>>();
    let factors = |key, neutral: f64| {
        let factor = |text: Option<&String>| match text.map_or(Ok(neutral), |it| number(key, it))? {
            factor if factor.is_finite() => Ok(factor),
            factor => Err(Error::Damaged(format!("the {key} of a band is {factor}"))),
        };
        let list = texts(key).into_iter().map(factor).collect::<Result<Vec<_>, _>>();
        list.map(|list| Some(list).filter(|list| list.iter().any(|&it| it != neutral)))
    };
    // These are free text to GDAL, so they only count if every band has a number.
    let complete = |key| {
        let finite = |text: Option<&String>| text?.parse().ok().filter(|it: &f64| it.is_finite());
        texts(key).into_iter().map(finite).collect::<Option<Vec<_>>>()
    };
    let axis = |positions, widths, unit: Option<&str>| {
        let unit = unit.map(str::to_owned);
        Some(Axis { positions: complete(positions)?, widths: complete(widths), unit })
    };
    let unit = items.get(&("wavelength_units", 0)).map(String::as_str);
    let axis = axis("wavelength", "fwhm", unit)
        .or_else(|| axis("central_wavelength_um", "fwhm_um", Some("Micrometers")));

    let names = texts("description");
    let name = |band: usize| names[band].cloned().unwrap_or_else(|| format!("band {}", band + 1));
    let features = names.iter().any(Option::is_some).then(|| (0..bands).map(name).collect());
    let is_alpha = |text: &Option<&String>| text.is_some_and(|it| it.eq_ignore_ascii_case("alpha"));
    let encoding = Encoding {
        gains: factors("scale", 1.0)?,
        offsets: factors("offset", 0.0)?,
        alpha: texts("colorinterp").iter().position(is_alpha),
        ..Encoding::default()
    };
    Ok((Labels { features, axis, ..Labels::default() }, encoding))
}

/// The XML for these names and wavelengths, which is empty if there are none.
pub(super) fn describe(labels: &Labels) -> String {
    let mut xml = String::new();
    let mut item = |name: &str, band: usize, role: &str, text: &str| {
        // GDAL escapes the text, and then the XML that holds it.
        let text = partial_escape(escape(text.replace(char::is_control, " ")));
        let text = text.replace("&amp;apos;", "'");
        let _ = writeln!(xml, "<Item name=\"{name}\" sample=\"{band}\"{role}>{text}</Item>");
    };
    for (band, name) in labels.features.iter().flatten().enumerate() {
        item("DESCRIPTION", band, " role=\"description\"", name);
    }
    if let Some(Axis { positions, unit, widths }) = &labels.axis {
        for (band, position) in positions.iter().enumerate() {
            item("wavelength", band, "", &position.to_string());
            unit.iter().for_each(|unit| item("wavelength_units", band, "", unit));
            widths.iter().for_each(|widths| item("fwhm", band, "", &widths[band].to_string()));
        }
    }
    if xml.is_empty() { xml } else { format!("<GDALMetadata>\n{xml}</GDALMetadata>") }
}

pub(super) fn number(what: &str, text: &str) -> Result<f64, Error> {
    let fault = |_| format!("its {what} is {:?}, not a number", format!("{text:.40}"));
    text.parse().map_err(fault).map_err(Error::Damaged)
}

fn items(xml: &str, bands: usize) -> Result<Items, quick_xml::Error> {
    let (mut reader, mut items) = (Reader::from_str(xml), Items::new());
    loop {
        let item = match reader.read_event()? {
            Event::Start(item) if item.name().as_ref() == "Item" => item,
            Event::Eof => return Ok(items),
            _ => continue,
        };
        let attribute = |name| Some(item.try_get_attribute(name).ok()??.value);
        let band = attribute("sample").and_then(|it| it.parse().ok()).filter(|&it| it < bands);
        let (role, name) = (attribute("role"), attribute("name"));
        // The first four keys are roles; an item that is merely named so is the user's own.
        let (keys, key) = if role.is_some() { (&KEYS[..4], role) } else { (&KEYS[4..], name) };
        let key = key.and_then(|key| keys.iter().find(|it| it.eq_ignore_ascii_case(&key)));
        let span = reader.read_to_end(item.name())?;
        if let (Some(band), Some(key)) = (band, key) {
            let once = unescape(xml.get(span.start as usize..span.end as usize).unwrap_or(""))?;
            let twice = unescape(&once).unwrap_or_else(|_| once.clone());
            items.insert((key, band), twice.trim().to_owned());
        }
    }
}
