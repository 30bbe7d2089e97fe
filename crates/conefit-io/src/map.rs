//! One feature of an image as a PNG picture.

use std::io;
use std::path::Path;

use nnls_core::Columns;

use crate::{Dataset, Error, FileError, write_whole};

/// The palette has one entry more, which is transparent.
const COLOURS: usize = 255;
const MISSING: u8 = COLOURS as u8;

/// Draws one feature of `data`, a pixel per sample, on the viridis scale from dark purple to yellow
/// over its [`map_range`], whose top is returned. Missing values are transparent.
///
/// The file appears whole or not at all.
///
/// # Errors
/// If `data` has no image or no such feature, or the file cannot be written.
pub fn write_map(path: &Path, data: &Dataset, feature: usize) -> Result<f64, FileError> {
    let mut top = 0.0;
    write_whole(path, |writer| {
        let image = data.image().filter(|_| feature < data.shape().0).ok_or_else(|| {
            Error::Unsupported(format!("the data has no image of feature {feature}"))
        })?;
        let values = data.feature(feature);
        let bottom;
        (bottom, top) = range(&values);

        // Halves cannot overflow. The cast sends the 0 / 0 of an all-zero map to the first colour.
        let share = |value: f64| (value / 2.0 - bottom / 2.0) / (top / 2.0 - bottom / 2.0);
        let colour = |value| (share(value).clamp(0.0, 1.0) * (COLOURS - 1) as f64).round() as u8;
        let pixels: Vec<u8> = (0..image.height)
            .flat_map(|row| (0..image.width).map(move |column| image.sample(row, column)))
            .map(|sample| if values[sample].is_nan() { MISSING } else { colour(values[sample]) })
            .collect();
        Ok(encode(writer, image.width, image.height, &pixels)?)
    })?;
    Ok(top)
}

/// The ends of the colour scale of a feature's map: the least range that holds zero and all its
/// finite values. `None` if there is no such feature.
pub fn map_range(data: &Dataset, feature: usize) -> Option<(f64, f64)> {
    (feature < data.shape().0).then(|| range(&data.feature(feature)))
}

fn range(values: &[f64]) -> (f64, f64) {
    let finite = values.iter().filter(|value| value.is_finite());
    finite.fold((0.0, 0.0), |(bottom, top), value| (value.min(bottom), value.max(top)))
}

fn encode(
    writer: &mut dyn io::Write,
    width: usize,
    height: usize,
    pixels: &[u8],
) -> io::Result<()> {
    let side = |length| u32::try_from(length).map_err(io::Error::other);
    let palette: Vec<u8> = (0..COLOURS)
        .flat_map(|index| colorous::VIRIDIS.eval_rational(index, COLOURS).into_array())
        .chain([u8::MAX; 3])
        .collect();
    let opacity: Vec<u8> =
        (0..=MISSING).map(|at| if at == MISSING { 0 } else { u8::MAX }).collect();
    let mut encoder = png::Encoder::new(writer, side(width)?, side(height)?);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(palette);
    encoder.set_trns(opacity);
    encoder.set_compression(png::Compression::Fast);
    let mut picture = encoder.write_header()?;
    picture.write_image_data(pixels)?;
    Ok(picture.finish()?)
}
