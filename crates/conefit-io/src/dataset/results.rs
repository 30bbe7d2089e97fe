//! Results that keep the layout and the labels of the data that they came from.

use nnls_core::{Element, Real};

use super::Store;
use crate::values::with_vector;
use crate::{Dataset, Error, Labels, Layout, Order, Values};

impl Dataset {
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
        self.per_sample_from(Store::Memory(values.into()), rows, names)
    }

    pub(crate) fn per_sample_from(
        &self,
        store: Store,
        rows: usize,
        names: Option<Vec<String>>,
    ) -> Result<Self, Error> {
        let result = Self::from_store(store, &[rows, self.samples], Order::F)?;
        let labels = Labels { features: names, samples: self.labels.samples.clone(), axis: None };
        result.placed_like(self).with_labels(labels)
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
        let Labels { features, axis, .. } = &self.labels;
        let labels = Labels { features: features.clone(), samples: names, axis: axis.clone() };
        Self { layout: self.component_layout(), ..result }.with_labels(labels)
    }

    /// This dictionary as the components of a result in `T`, followed by an all-zero component if
    /// `zero` names one. A sparse dictionary stays sparse.
    pub fn to_components<T: Real>(&self, zero: Option<&str>) -> Self
    where
        Values: From<Vec<T>>,
    {
        let count = self.samples + usize::from(zero.is_some());
        let values = if self.pattern.is_some() {
            self.values().to_real()
        } else {
            let mut values = Vec::with_capacity(self.features * count);
            with_vector!(self.values(), vector => for atom in self.view(vector).col_iter() {
                values.extend(atom.iter().map(|value| T::from_f64(value.to_f64())));
            });
            values.resize(self.features * count, T::from_f64(0.0));
            values
        };
        let pattern = self.pattern.as_ref().map(|pattern| pattern.widened(count));
        let mut labels = self.labels.clone();
        labels.samples.iter_mut().for_each(|names| names.extend(zero.map(str::to_owned)));
        let result = Self::from_parts((self.features, count), pattern, values.into());
        Self { layout: self.component_layout(), labels, ..result }
    }

    /// Takes the layout, the image and the georeference of data with the same samples.
    pub(crate) fn placed_like(self, other: &Self) -> Self {
        let georeference = other.georeference.clone();
        Self { layout: other.layout, image: other.image, georeference, ..self }
    }

    /// Says on which side of a matrix the samples are to be written.
    pub(crate) fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    fn component_layout(&self) -> Layout {
        if self.layout == Layout::Rows { Layout::Rows } else { Layout::Columns }
    }
}
