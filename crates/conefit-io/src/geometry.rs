//! How samples lie in an array, and in a picture.

use std::fmt;
use std::str::FromStr;

/// The order of the entries of an array, or of the pixels of an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Row by row: the last index changes fastest.
    #[default]
    C,
    /// Column by column, as in Fortran and MATLAB: the first index changes fastest.
    F,
}

/// Which part of an array is one sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A 1-D array, which is a single sample.
    Vector,
    /// A matrix with one sample per column.
    Columns,
    /// A matrix with one sample per row.
    Rows,
    /// A 3-D array of height x width x bands, with one sample per pixel.
    Cube,
}

/// The picture that the samples form. Its text form is `HxW`, `HxW:C` or `HxW:F`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    /// Rows of pixels.
    pub height: usize,
    /// Columns of pixels.
    pub width: usize,
    /// The order in which the samples fill the picture.
    pub order: Order,
}

impl Layout {
    /// The name used in summaries, such as `"rows"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vector => "vector",
            Self::Columns => "columns",
            Self::Rows => "rows",
            Self::Cube => "cube",
        }
    }
}

impl Image {
    /// The index of the sample at a pixel, counted from the top left.
    pub fn sample(self, row: usize, column: usize) -> usize {
        match self.order {
            Order::C => row * self.width + column,
            Order::F => column * self.height + row,
        }
    }

    /// The row and the column of a sample.
    pub fn pixel(self, sample: usize) -> (usize, usize) {
        let (height, width) = (self.height.max(1), self.width.max(1));
        match self.order {
            Order::C => (sample / width, sample % width),
            Order::F => (sample % height, sample / height),
        }
    }

    pub(crate) fn holds(self, samples: usize) -> bool {
        self.height.checked_mul(self.width) == Some(samples)
    }
}

impl fmt::Display for Image {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}:{:?}", self.height, self.width, self.order)
    }
}

impl FromStr for Image {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected HEIGHTxWIDTH, then :C (row by row) or :F (column by \
                                column) if you like, as in 100x80:F";
        let (size, order) = match text.split_once(':') {
            None => (text, Order::default()),
            Some((size, "C" | "c")) => (size, Order::C),
            Some((size, "F" | "f")) => (size, Order::F),
            Some(_) => return Err(EXPECTED),
        };
        let (height, width) = size.split_once(['x', 'X']).ok_or(EXPECTED)?;
        let side = |text: &str| text.parse().ok().filter(|&side| side > 0).ok_or(EXPECTED);
        Ok(Self { height: side(height)?, width: side(width)?, order })
    }
}

/// A shape as people write it: `198 x 4`.
pub(crate) fn dimensions(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
}

/// The number of entries, unless it or the product of some of the sides overflows.
pub(crate) fn entries(shape: &[usize]) -> Option<usize> {
    let bound = shape.iter().try_fold(1_usize, |product, &side| product.checked_mul(side.max(1)));
    bound.filter(|&bound| isize::try_from(bound).is_ok()).map(|_| shape.iter().product())
}
