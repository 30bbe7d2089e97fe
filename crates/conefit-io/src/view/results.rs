//! Results for a view, put back in the places of the stored data.

use std::sync::{Arc, OnceLock};

use nnls_core::{Columns, Real};

use super::View;
use crate::dataset::{Recipe, Store};
use crate::{Dataset, Error, Layout, Order, Values};

impl View {
    /// As [`Dataset::per_sample`], from values for the samples that are shown. The others get NaN.
    ///
    /// # Errors
    /// If `values` or `names` has the wrong length.
    pub fn per_sample<T: Real>(
        &self,
        values: Vec<T>,
        rows: usize,
        names: Option<Vec<String>>,
    ) -> Result<Dataset, Error>
    where
        Values: From<Vec<T>>,
    {
        check_length(&values, [rows, self.shape().1])?;
        if self.samples.is_all() {
            return self.stored.per_sample(values, rows, names);
        }
        let mut all = vec![T::from_f64(f64::NAN); rows * self.stored.shape().1];
        for (at, values) in values.chunks(rows.max(1)).enumerate() {
            all[self.samples.get(at) * rows..][..rows].copy_from_slice(values);
        }
        self.stored.per_sample(all, rows, names)
    }

    /// As [`per_sample`](Self::per_sample), where `values` gives those of the sample at a position.
    /// They are computed as they are written to `.npy` or ENVI, and then take no memory.
    pub fn computed_per_sample<const N: usize>(
        &self,
        names: [&str; N],
        values: impl Fn(usize) -> [f64; N] + Send + Sync + 'static,
    ) -> Dataset {
        let places = (!self.samples.is_all()).then(|| self.samples.places());
        let fill = Arc::new(move |first: usize, out: &mut [f64]| {
            for (out, sample) in out.as_chunks_mut().0.iter_mut().zip(first..) {
                *out = places
                    .as_ref()
                    .map_or(Some(sample), |places| places[sample])
                    .map_or([f64::NAN; N], &values);
            }
        });
        let store =
            Store::Computed(Recipe { length: N * self.stored.shape().1, fill }, OnceLock::new());
        self.stored
            .per_sample_from(store, N, Some(names.map(str::to_owned).into()))
            .expect("the lengths agree")
    }

    /// As [`Dataset::components`], from values for the features that are shown. The others get NaN.
    ///
    /// # Errors
    /// If `values` or `names` has the wrong length.
    pub fn components<T: Real>(
        &self,
        values: &[T],
        count: usize,
        names: Option<Vec<String>>,
    ) -> Result<Dataset, Error>
    where
        Values: From<Vec<T>>,
    {
        let (shown, features) = (self.shape().0, self.stored.shape().0);
        check_length(values, [shown, count])?;
        let mut all = vec![T::from_f64(f64::NAN); features * count];
        for (at, &value) in values.iter().enumerate() {
            all[at / shown * features + self.features.get(at % shown)] = value;
        }
        self.stored.components(all, count, names)
    }

    /// A copy of what is shown, in `T`, with its labels. A sparse matrix stays sparse. The layout
    /// stays, but a part of a picture becomes a matrix with one sample per column.
    pub fn to_dataset<T: Real>(&self) -> Dataset
    where
        Values: From<Vec<T>>,
    {
        let (features, samples) = self.shape();
        let copy = match self.direct().filter(|data| data.sparse().is_some()) {
            Some(data) => data.to_components::<T>(None),
            None => {
                let mut all = Vec::with_capacity(features * samples);
                self.for_each_sample(|_, values| {
                    all.extend(values.iter().map(|&it| T::from_f64(it)))
                });
                Dataset::new(all, &[features, samples], Order::F).expect("the values fill it")
            }
        };
        let copy = copy.with_labels(self.labels()).expect("the labels are those of the view");
        match self.stored.layout() {
            _ if self.samples.is_all() => copy.placed_like(&self.stored),
            Layout::Rows => copy.with_layout(Layout::Rows),
            _ => copy,
        }
    }
}

fn check_length<T>(values: &[T], shape: [usize; 2]) -> Result<(), Error> {
    if shape[0].checked_mul(shape[1]) == Some(values.len()) {
        Ok(())
    } else {
        Err(Error::Length { shape: shape.to_vec(), found: values.len() })
    }
}
