//! One feature of an image as a PNG picture.

use std::io;
use std::path::Path;

use nnls_core::Element;

use crate::values::with_vector;
use crate::{Dataset, Error, FileError, write_whole};

const COLOURS: usize = 256;

/// Draws one feature of `data`, a pixel per sample, on the viridis scale: dark purple at zero and
/// below, yellow at the feature's greatest finite value, which is returned.
///
/// The file appears whole or not at all.
///
/// # Errors
/// If `data` has no image or no such feature, or the file cannot be written.
pub fn write_map(path: &Path, data: &Dataset, feature: usize) -> Result<f64, FileError> {
    let mut top = 0.0;
    write_whole(path, |writer| {
        let (features, _) = nnls_core::Columns::shape(data);
        let image = data.image().filter(|_| feature < features).ok_or_else(|| {
            Error::Unsupported(format!("the data has no image of feature {feature}"))
        })?;
        let values: Vec<f64> = with_vector!(data.values(), vector => {
            data.view(vector).row(feature).iter().map(|value| value.to_f64()).collect()
        });
        top = values.iter().copied().filter(|value| value.is_finite()).fold(0.0, f64::max);

        // The cast saturates, and sends the 0 / 0 of an all-zero map to the first colour.
        let colour = |value: f64| (value / top * (COLOURS - 1) as f64).round() as u8;
        let pixels: Vec<u8> = (0..image.height)
            .flat_map(|row| (0..image.width).map(move |column| image.sample(row, column)))
            .map(|sample| colour(values[sample]))
            .collect();
        Ok(encode(writer, image.width, image.height, &pixels)?)
    })?;
    Ok(top)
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
        .collect();
    let mut encoder = png::Encoder::new(writer, side(width)?, side(height)?);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(palette);
    encoder.set_compression(png::Compression::Fast);
    let mut picture = encoder.write_header()?;
    picture.write_image_data(pixels)?;
    Ok(picture.finish()?)
}
