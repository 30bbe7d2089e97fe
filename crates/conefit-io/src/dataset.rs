//! The one type that every reader returns and every writer takes.

use std::fmt;
use std::ops::Range;

use nnls_core::faer::{Mat, MatRef};
use nnls_core::{Columns, Element, Real, Tile};

use crate::geometry::{dimensions, entries};
use crate::values::with_vector;
use crate::{Dtype, Error, Image, Layout, Order, Values};

/// Samples in their stored type and order, with what is known about them.
///
/// As [`Columns`] it is a matrix of features x samples, whatever its [`Layout`]. Changing the
/// layout or the image moves no value.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    values: Values,
    features: usize,
    samples: usize,
    /// The order of `values` as a matrix of features x samples.
    order: Order,
    layout: Layout,
    /// Always present for a cube.
    image: Option<Image>,
    labels: Labels,
}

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
}

impl Dataset {
    /// Takes an array: a vector, a matrix with one sample per column, or a cube.
    ///
    /// # Errors
    /// If `shape` does not have 1 to 3 sides, or `values` does not fill it.
    pub fn new(values: impl Into<Values>, shape: &[usize], order: Order) -> Result<Self, Error> {
        let values = values.into();
        if entries(shape) != Some(values.len()) {
            return Err(Error::Length { shape: shape.to_vec(), found: values.len() });
        }
        let (features, samples, order, layout, image) = match *shape {
            [features] => (features, 1, Order::F, Layout::Vector, None),
            [features, samples] => (features, samples, order, Layout::Columns, None),
            [height, width, bands] => {
                let image = Image { height, width, order };
                (bands, height * width, transposed(order), Layout::Cube, Some(image))
            }
            _ => return Err(Error::Dimensions(shape.len())),
        };
        Ok(Self { values, features, samples, order, layout, image, labels: Labels::default() })
    }

    /// Reads a matrix as one sample per row, and forgets any image and axis. A vector stays one
    /// sample.
    ///
    /// # Errors
    /// For a cube.
    pub fn with_samples_in_rows(self) -> Result<Self, Error> {
        match self.layout {
            Layout::Vector | Layout::Rows => Ok(self),
            Layout::Cube => Err(Error::CubeLayout),
            Layout::Columns => Ok(Self {
                values: self.values,
                features: self.samples,
                samples: self.features,
                order: transposed(self.order),
                layout: Layout::Rows,
                image: None,
                labels: Labels {
                    features: self.labels.samples,
                    samples: self.labels.features,
                    axis: None,
                },
            }),
        }
    }

    /// Lays the samples of a matrix out as a picture.
    ///
    /// # Errors
    /// For a cube, and for an image with another number of pixels.
    pub fn with_image(self, image: Image) -> Result<Self, Error> {
        if self.layout == Layout::Cube {
            return Err(Error::CubeLayout);
        }
        if !image.holds(self.samples) {
            return Err(Error::ImageSize { image, samples: self.samples });
        }
        Ok(Self { image: Some(image), ..self })
    }

    /// Replaces the labels.
    ///
    /// # Errors
    /// If some list has the wrong length.
    pub fn with_labels(self, labels: Labels) -> Result<Self, Error> {
        let positions = labels.axis.as_ref().map(|axis| axis.positions.len());
        for (what, found, expected) in [
            ("feature names", labels.features.as_ref().map(Vec::len), self.features),
            ("sample names", labels.samples.as_ref().map(Vec::len), self.samples),
            ("axis positions", positions, self.features),
        ] {
            if let Some(found) = found.filter(|&found| found != expected) {
                return Err(Error::LabelCount { what, found, expected });
            }
        }
        Ok(Self { labels, ..self })
    }

    /// A result with `rows` values for each of these samples, given sample after sample. It keeps
    /// their layout, image and names.
    ///
    /// # Errors
    /// If `values` or `names` has the wrong length.
    pub fn per_sample(
        &self,
        values: impl Into<Values>,
        rows: usize,
        names: Option<Vec<String>>,
    ) -> Result<Self, Error> {
        let result = Self::new(values, &[rows, self.samples], Order::F)?;
        let labels = Labels { features: names, samples: self.labels.samples.clone(), axis: None };
        Self { layout: self.layout, image: self.image, ..result }.with_labels(labels)
    }

    /// A result of `count` components over these features, given one after another. It keeps their
    /// names and axis, and has a component per row if these samples are in rows.
    ///
    /// # Errors
    /// If `values` or `names` has the wrong length.
    pub fn components(
        &self,
        values: impl Into<Values>,
        count: usize,
        names: Option<Vec<String>>,
    ) -> Result<Self, Error> {
        let result = Self::new(values, &[self.features, count], Order::F)?;
        let layout = if self.layout == Layout::Rows { Layout::Rows } else { Layout::Columns };
        let Labels { features, axis, .. } = &self.labels;
        let labels = Labels { features: features.clone(), samples: names, axis: axis.clone() };
        Self { layout, ..result }.with_labels(labels)
    }

    /// The type that the values are stored in.
    pub fn dtype(&self) -> Dtype {
        self.values.dtype()
    }

    /// Which part of the array is one sample.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The picture that the samples form, if that is known.
    pub fn image(&self) -> Option<Image> {
        self.image
    }

    /// Names and positions, where they are known.
    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    /// The shape of the array in a file. [`Columns::shape`] is features x samples instead.
    pub fn array_shape(&self) -> Vec<usize> {
        self.sides().into_iter().map(|(length, _)| length).collect()
    }

    /// Where an entry is in the array, in words such as `row 3, column 0`, counting from 0.
    pub fn locate(&self, feature: usize, sample: usize) -> String {
        match (self.layout, self.image) {
            (Layout::Vector, _) => format!("entry {feature}"),
            (Layout::Rows, _) => format!("row {sample}, column {feature}"),
            (Layout::Cube, Some(image)) => {
                let (row, column) = image.pixel(sample);
                format!("row {row}, column {column}, band {feature}")
            }
            _ => format!("row {feature}, column {sample}"),
        }
    }

    /// A copy as a matrix of features x samples. Solvers need this only of a dictionary.
    pub fn to_matrix<T: Real>(&self) -> Mat<T> {
        with_vector!(&self.values, vector => {
            let view = self.view(vector);
            Mat::from_fn(self.features, self.samples, |i, j| T::from_f64(view[(i, j)].to_f64()))
        })
    }

    pub(crate) fn with_image_if_it_fits(self, image: Option<Image>) -> Self {
        Self { image: self.image.or(image.filter(|image| image.holds(self.samples))), ..self }
    }

    pub(crate) fn values(&self) -> &Values {
        &self.values
    }

    /// The length and the stride of each side of the array.
    pub(crate) fn sides(&self) -> Vec<(usize, usize)> {
        let (features, samples) = match self.order {
            Order::F => ((self.features, 1), (self.samples, self.features)),
            Order::C => ((self.features, self.samples), (self.samples, 1)),
        };
        match (self.layout, self.image) {
            (Layout::Vector, _) => vec![features],
            (Layout::Rows, _) => vec![samples, features],
            (Layout::Cube, Some(image)) => vec![
                (image.height, image.sample(1, 0) * samples.1),
                (image.width, image.sample(0, 1) * samples.1),
                features,
            ],
            _ => vec![features, samples],
        }
    }

    /// The `Vec` inside `values`, as features x samples.
    pub(crate) fn view<'a, E>(&self, values: &'a [E]) -> MatRef<'a, E> {
        match self.order {
            Order::F => MatRef::from_column_major_slice(values, self.features, self.samples),
            Order::C => MatRef::from_row_major_slice(values, self.features, self.samples),
        }
    }
}

impl Columns for Dataset {
    fn shape(&self) -> (usize, usize) {
        (self.features, self.samples)
    }

    fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
        with_vector!(&self.values, vector => {
            Tile::new(self.view(vector).subcols(columns.start, columns.len()), scratch)
        })
    }
}

/// The shape and the type of the array, as in `198 x 4 float64`.
impl fmt::Display for Dataset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", dimensions(&self.array_shape()), self.dtype())
    }
}

fn transposed(order: Order) -> Order {
    match order {
        Order::C => Order::F,
        Order::F => Order::C,
    }
}
