//! The one type that every reader returns and every writer takes.

mod labels;
mod raster;
mod results;
mod store;

use std::fmt;
use std::ops::Range;

use nnls_core::faer::{Mat, MatRef};
use nnls_core::{Columns, Element, Real, Tile};

pub use self::labels::{Axis, Labels};
pub(crate) use self::store::{Recipe, Store};
use crate::geometry::{dimensions, entries};
use crate::raw::{self, Endian};
use crate::sparse::Pattern;
use crate::values::with_vector;
use crate::{Dtype, Error, Georeference, Image, Layout, Order, Sparse, Values};

/// Samples in their stored type and order, with what is known about them.
///
/// As [`Columns`] it is a matrix of features x samples, whatever its [`Layout`]. Changing the
/// layout or the image moves no value of a dense array. A sparse matrix is kept sample by sample.
#[derive(Clone, Debug)]
pub struct Dataset {
    store: Store,
    /// Where the values are, if the matrix is sparse.
    pattern: Option<Pattern>,
    features: usize,
    samples: usize,
    /// The order of the values as a matrix of features x samples.
    order: Order,
    layout: Layout,
    /// Always present for a cube.
    image: Option<Image>,
    labels: Labels,
    georeference: Option<Georeference>,
}

impl Dataset {
    /// Takes an array: a vector, a matrix with one sample per column, or a cube.
    ///
    /// # Errors
    /// If `shape` does not have 1 to 3 sides, or `values` does not fill it.
    pub fn new(values: impl Into<Values>, shape: &[usize], order: Order) -> Result<Self, Error> {
        Self::from_store(Store::Memory(values.into()), shape, order)
    }

    pub(crate) fn from_store(store: Store, shape: &[usize], order: Order) -> Result<Self, Error> {
        if entries(shape) != Some(store.len()) {
            return Err(Error::Length { shape: shape.to_vec(), found: store.len() });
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
        let labels = Labels::default();
        Ok(Self {
            store,
            pattern: None,
            features,
            samples,
            order,
            layout,
            image,
            labels,
            georeference: None,
        })
    }

    /// Takes a sparse matrix with one sample per column, as entries in any order, counted from 0.
    ///
    /// Entries at the same position are added up, which turns integers into `f64`.
    ///
    /// # Errors
    /// If the lists differ in length, an entry is outside `shape`, a side is over 100,000,000, or
    /// there are 2³¹ entries or more.
    pub fn from_triplets(
        shape: (usize, usize),
        rows: &[u32],
        columns: &[u32],
        values: impl Into<Values>,
    ) -> Result<Self, Error> {
        let (pattern, values) = Pattern::from_triplets(shape, rows, columns, values.into())?;
        Ok(Self::from_parts(shape, Some(pattern), values))
    }

    /// As [`Dataset::from_triplets`], where column `j` has the entries `starts[j]..starts[j + 1]`.
    /// The arrays are kept as they are if each column's rows ascend.
    ///
    /// # Errors
    /// Likewise, and if `starts` does not rise from 0 to the number of entries.
    pub fn from_compressed_columns(
        shape: (usize, usize),
        starts: Vec<u32>,
        rows: Vec<u32>,
        values: impl Into<Values>,
    ) -> Result<Self, Error> {
        let (pattern, values) = Pattern::from_compressed(shape, starts, rows, values.into())?;
        Ok(Self::from_parts(shape, Some(pattern), values))
    }

    /// Reads a matrix as one sample per row, and forgets any image and axis. A vector stays one
    /// sample.
    ///
    /// # Errors
    /// For a cube.
    pub fn with_samples_in_rows(mut self) -> Result<Self, Error> {
        match self.layout {
            Layout::Vector | Layout::Rows => Ok(self),
            Layout::Cube => Err(Error::CubeLayout),
            Layout::Columns => {
                let Labels { features, samples, .. } = std::mem::take(&mut self.labels);
                let labels = Labels { features: samples, samples: features, axis: None };
                let (features, samples) = (self.samples, self.features);
                let turned = match self.pattern.take() {
                    Some(pattern) => {
                        let (pattern, values) = pattern.transposed(self.into_values())?;
                        Self::from_parts((features, samples), Some(pattern), values)
                    }
                    None => {
                        Self::from_store(self.store, &[features, samples], transposed(self.order))?
                    }
                };
                Ok(Self { layout: Layout::Rows, labels, ..turned })
            }
        }
    }

    /// Arranges an array just read, such as weights, so that its entries meet those of `other`.
    ///
    /// # Errors
    /// If the two arrays differ in shape.
    pub fn arranged_like(self, other: &Self) -> Result<Self, Error> {
        let shape = other.array_shape();
        if self.array_shape() != shape {
            return Err(Error::Shape { found: self.array_shape(), expected: shape });
        }
        match (other.layout, other.image) {
            (Layout::Rows, _) => self.with_samples_in_rows(),
            // The pixels of a cube are numbered in the order of its storage.
            (Layout::Cube, Some(image)) if self.image != other.image => {
                let mut bytes = Vec::new();
                raw::write(&mut bytes, &self, image.order)?;
                let count = self.store.len();
                let values = raw::read(&mut &bytes[..], self.dtype(), count, Endian::NATIVE)?;
                Self::new(values, &shape, image.order)
            }
            _ => Ok(self),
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
        let widths = labels.axis.as_ref().and_then(|axis| axis.widths.as_ref()).map(Vec::len);
        for (what, found, expected) in [
            ("feature names", labels.features.as_ref().map(Vec::len), self.features),
            ("sample names", labels.samples.as_ref().map(Vec::len), self.samples),
            ("axis positions", positions, self.features),
            ("band widths", widths, self.features),
        ] {
            if let Some(found) = found.filter(|&found| found != expected) {
                return Err(Error::LabelCount { what, found, expected });
            }
        }
        Ok(Self { labels, ..self })
    }

    /// Says where the image lies on the Earth.
    #[must_use]
    pub fn with_georeference(self, georeference: Option<Georeference>) -> Self {
        Self { georeference, ..self }
    }

    /// Where the image lies on the Earth, if that is known.
    pub fn georeference(&self) -> Option<&Georeference> {
        self.georeference.as_ref()
    }

    /// The arrays of a sparse matrix, or `None` for a dense array.
    ///
    /// With [`Layout::Rows`], they are also the compressed rows of the array in the file.
    pub fn sparse(&self) -> Option<Sparse<'_>> {
        let pattern = self.pattern.as_ref()?;
        Some(Sparse { starts: pattern.starts(), indices: pattern.rows(), values: self.values() })
    }

    /// The type that the values are stored in.
    pub fn dtype(&self) -> Dtype {
        self.store.dtype()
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

    /// A dense copy as a matrix of features x samples, even of a sparse data set.
    pub fn to_matrix<T: Real>(&self) -> Mat<T> {
        let mut matrix = Mat::from_fn(self.features, self.samples, |_, _| T::from_f64(0.0));
        self.for_each_stored(|feature, sample, value| {
            matrix[(feature, sample)] = T::from_f64(value);
        });
        matrix
    }

    /// The stored values of a dense array, with the stride of each side of its
    /// [`array_shape`](Self::array_shape).
    pub fn into_array(self) -> Option<(Values, Vec<usize>)> {
        let strides = self.sides().into_iter().map(|(_, stride)| stride).collect();
        self.pattern.is_none().then(|| (self.into_values(), strides))
    }

    /// Visits the feature, sample and value of every stored entry, in the order of storage.
    pub(crate) fn for_each_stored(&self, mut visit: impl FnMut(usize, usize, f64)) {
        with_vector!(self.values(), vector => match (&self.pattern, self.order) {
            (Some(pattern), _) => for (sample, ends) in pattern.starts().windows(2).enumerate() {
                for entry in ends[0] as usize..ends[1] as usize {
                    visit(pattern.rows()[entry] as usize, sample, vector[entry].to_f64());
                }
            },
            (None, Order::F) => for (j, run) in vector.chunks(self.features.max(1)).enumerate() {
                run.iter().enumerate().for_each(|(i, value)| visit(i, j, value.to_f64()));
            },
            (None, Order::C) => for (i, run) in vector.chunks(self.samples.max(1)).enumerate() {
                run.iter().enumerate().for_each(|(j, value)| visit(i, j, value.to_f64()));
            },
        });
    }

    /// The pattern and the values of a sparse matrix, with the columns that its file has.
    pub(crate) fn sparse_array(&self) -> Result<Option<(Pattern, Values)>, Error> {
        let array = self.pattern.as_ref().map(|pattern| match self.layout {
            Layout::Rows => pattern.transposed(self.values().clone()),
            _ => Ok((pattern.clone(), self.values().clone())),
        });
        array.transpose()
    }

    pub(crate) fn with_image_if_it_fits(self, image: Option<Image>) -> Self {
        Self { image: self.image.or(image.filter(|image| image.holds(self.samples))), ..self }
    }

    /// Whether a dense array is stored sample after sample.
    pub(crate) fn is_by_sample(&self) -> bool {
        self.order == Order::F || self.samples == 1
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

    /// A matrix with one sample per column, stored sample after sample.
    fn from_parts(shape: (usize, usize), pattern: Option<Pattern>, values: Values) -> Self {
        let ((features, samples), order, layout) = (shape, Order::F, Layout::Columns);
        let labels = Labels::default();
        Self {
            store: Store::Memory(values),
            pattern,
            features,
            samples,
            order,
            layout,
            image: None,
            labels,
            georeference: None,
        }
    }

    /// The `Vec` inside the `values` of a dense array, as features x samples.
    pub(crate) fn view<'a, E>(&self, values: &'a [E]) -> MatRef<'a, E> {
        self.arrangement().view(values)
    }
}

impl Columns for Dataset {
    fn shape(&self) -> (usize, usize) {
        (self.features, self.samples)
    }

    fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
        with_vector!(self.values(), vector => match &self.pattern {
            Some(pattern) => Tile::sparse(pattern.view(vector), columns, scratch),
            None => Tile::new(self.view(vector).subcols(columns.start, columns.len()), scratch),
        })
    }

    fn stored_entries(&self) -> Option<usize> {
        self.pattern.as_ref().map(|_| self.store.len())
    }
}

/// The shape and the type of the array, as in `198 x 4 float64` or `9 x 7 sparse uint8`.
impl fmt::Display for Dataset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let storage = if self.pattern.is_some() { "sparse " } else { "" };
        write!(formatter, "{} {storage}{}", dimensions(&self.array_shape()), self.dtype())
    }
}

fn transposed(order: Order) -> Order {
    match order {
        Order::C => Order::F,
        Order::F => Order::C,
    }
}
