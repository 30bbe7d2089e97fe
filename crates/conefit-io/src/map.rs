//! Values that form an image, as a PNG picture on the viridis scale.

use std::io;
use std::path::Path;

use nnls_core::faer::MatRef;
use nnls_core::kernel::vectorized;
use nnls_core::{Columns, Element, unit_scale};

use crate::values::with_vector;
use crate::{Dataset, FileError, Image, Order, write_whole};

/// The palette has one entry more, which is transparent.
const COLOURS: usize = 255;
const MISSING: u8 = COLOURS as u8;
/// The values that are coloured at a time.
const RUN: usize = 512;

/// A picture whose colours run from dark purple to yellow. Missing values are transparent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Map {
    /// Rows of pixels.
    pub height: usize,
    /// Columns of pixels.
    pub width: usize,
    /// The values at the ends of the colour scale.
    pub range: (f64, f64),
    /// Places in the palette, row by row.
    pixels: Vec<u8>,
}

impl Map {
    /// Draws the value of each sample of `image`. Values outside `range` take the colour of its end.
    pub fn new(image: Image, range: (f64, f64), value: impl Fn(usize) -> f64) -> Self {
        let Image { height, width, order } = image;
        let unit = unit_scale(range.0.abs().max(range.1.abs()));
        let (bottom, last) = (range.0 * unit, (COLOURS - 1) as f64);
        let (factor, mut pixels) = (last / (range.1 * unit - bottom), vec![0; height * width]);
        for (run, pixels) in pixels.chunks_mut(RUN).enumerate() {
            let mut values = [0.0; RUN];
            values
                .iter_mut()
                .zip(run * RUN..run * RUN + pixels.len())
                .for_each(|(out, sample)| *out = value(sample));
            vectorized(
                #[inline(always)]
                || {
                    for (pixel, value) in pixels.iter_mut().zip(&values) {
                        // `max` sends the NaN of an empty range to the first colour. The sum rounds.
                        let place =
                            ((value * unit - bottom) * factor).max(0.0).min(last) + 2_f64.powi(52);
                        *pixel = if value.is_nan() { MISSING } else { place.to_bits() as u8 };
                    }
                },
            );
        }
        if order == Order::F {
            let samples =
                (0..height).flat_map(|row| (0..width).map(move |column| image.sample(row, column)));
            pixels = samples.map(|sample| pixels[sample]).collect();
        }
        Self { height, width, range, pixels }
    }

    /// Draws some values over their [range](Self::ranges).
    ///
    /// # Panics
    /// If `image` has more pixels than there are values.
    pub fn of<E: Element>(image: Image, values: &[E]) -> Self {
        let range = ranges(MatRef::from_column_major_slice(values, 1, values.len()))[0];
        Self::new(image, range, |sample| values[sample].to_f64())
    }

    /// Draws one feature of a dense array. `None` if it has no image or no such feature.
    pub fn of_feature(data: &Dataset, feature: usize, range: (f64, f64)) -> Option<Self> {
        let image = data.image().filter(|_| feature < data.shape().0 && data.sparse().is_none())?;
        Some(with_vector!(data.values(), vector => {
            let row = data.view(vector).row(feature);
            Self::new(image, range, |sample| row[sample].to_f64())
        }))
    }

    /// For each feature of a dense array, the least range that holds zero and all its finite values.
    /// A sparse matrix has none.
    pub fn ranges(data: &Dataset) -> Vec<(f64, f64)> {
        match data.sparse() {
            Some(_) => Vec::new(),
            None => with_vector!(data.values(), vector => ranges(data.view(vector))),
        }
    }

    /// The red, green and blue at this share of the colour scale.
    pub fn colour(share: f64) -> [u8; 3] {
        colorous::VIRIDIS.eval_continuous(share).into_array()
    }

    /// A copy with at most this many pixels, each the mean of the known ones in a square.
    #[must_use]
    pub fn shrunk(&self, most_pixels: usize) -> Self {
        let sides = |step: usize| (self.height.div_ceil(step), self.width.div_ceil(step));
        let step =
            (1..).find(|&step| sides(step).0 * sides(step).1 <= most_pixels.max(1)).unwrap_or(1);
        let ((height, width), mut pixels) = (sides(step), Vec::new());
        for rows in self.pixels.chunks((step * self.width).max(1)) {
            let (mut sums, mut counts) = (vec![0_u32; self.width], vec![0_u32; self.width]);
            vectorized(
                #[inline(always)]
                || {
                    for row in rows.chunks(self.width) {
                        for ((sum, count), &place) in sums.iter_mut().zip(&mut counts).zip(row) {
                            *sum += if place == MISSING { 0 } else { u32::from(place) };
                            *count += u32::from(place != MISSING);
                        }
                    }
                },
            );
            pixels.extend(sums.chunks(step).zip(counts.chunks(step)).map(|square| {
                let [sum, count] =
                    [square.0, square.1].map(|it| it.iter().copied().map(u64::from).sum::<u64>());
                (sum + count / 2).checked_div(count).map_or(MISSING, |mean| mean as u8)
            }));
        }
        Self { height, width, range: self.range, pixels }
    }

    /// Writes a PNG file, which appears whole or not at all.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write(&self, path: &Path) -> Result<(), FileError> {
        write_whole(path, |writer| Ok(self.encode(writer)?))
    }

    /// Writes the bytes of a PNG file.
    ///
    /// # Errors
    /// Those of `writer`, and if the picture is empty or too large for the format.
    pub fn encode(&self, writer: &mut dyn io::Write) -> io::Result<()> {
        let side = |length| u32::try_from(length).map_err(io::Error::other);
        let shares = (0..COLOURS).map(|place| place as f64 / (COLOURS - 1) as f64);
        let mut encoder = png::Encoder::new(writer, side(self.width)?, side(self.height)?);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(Vec::from_iter(shares.flat_map(Self::colour).chain([u8::MAX; 3])));
        encoder.set_trns(Vec::from_iter(
            (0..=MISSING).map(|at| if at == MISSING { 0 } else { u8::MAX }),
        ));
        encoder.set_compression(png::Compression::Fast);
        let mut picture = encoder.write_header()?;
        picture.write_image_data(&self.pixels)?;
        Ok(picture.finish()?)
    }
}

fn ranges<E: Element>(values: MatRef<'_, E>) -> Vec<(f64, f64)> {
    let mut ranges = vec![(0.0, 0.0); values.nrows()];
    for column in values.col_iter() {
        for ((bottom, top), value) in ranges.iter_mut().zip(column.iter().map(|it| it.to_f64())) {
            if (value < *bottom || value > *top) && value.is_finite() {
                (*bottom, *top) = (value.min(*bottom), value.max(*top));
            }
        }
    }
    ranges
}
