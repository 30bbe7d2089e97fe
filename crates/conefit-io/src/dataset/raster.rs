//! Cubes in the orders that image files keep them in.

use std::io::{self, Write};

use super::Store;
use crate::raw;
use crate::values::with_vector;
use crate::{Dataset, Dtype, Error, Image, Layout, Order, Values};

impl Dataset {
    /// Takes a cube of height x width x bands that is stored band after band, each row by row.
    pub(crate) fn from_planes(store: impl Into<Store>, shape: [usize; 3]) -> Result<Self, Error> {
        Ok(Self { order: Order::C, ..Self::from_store(store.into(), &shape, Order::C)? })
    }

    /// Writes a dense array sample after sample, and the pixels of an image row by row.
    pub(crate) fn write_samples(&self, writer: &mut dyn Write) -> io::Result<()> {
        match self.image {
            Some(image @ Image { order: Order::F, .. }) => with_vector!(self.values(), vector => {
                let (matrix, mut line) = (self.view(vector), Vec::new());
                (0..image.height).try_for_each(|row| {
                    line.clear();
                    for column in 0..image.width {
                        line.extend(matrix.col(image.sample(row, column)).iter().copied());
                    }
                    writer.write_all(bytemuck::cast_slice(&line))
                })
            }),
            _ if matches!(self.layout, Layout::Rows | Layout::Cube) => {
                raw::write(writer, self, Order::C)
            }
            _ => raw::write(writer, self, Order::F),
        }
    }

    /// A copy as `int16` if the values are `int8`.
    pub(crate) fn without_signed_bytes(&self) -> Option<Self> {
        let Some(Values::I8(values)) = (self.dtype() == Dtype::I8).then(|| self.values()) else {
            return None;
        };
        let values = Values::I16(values.iter().copied().map(i16::from).collect());
        Some(Self { store: values.into(), ..self.clone() })
    }

    /// Whether each feature of a dense array is a number in some sample.
    pub(crate) fn measured_features(&self) -> Vec<bool> {
        let mut found = vec![false; self.features];
        let visit = |values: &[f64]| {
            values
                .iter()
                .zip((0..found.len()).cycle())
                .for_each(|(value, at)| found[at] |= !value.is_nan());
            if found.contains(&false) { Ok(()) } else { Err(()) }
        };
        if self.try_computed(visit).is_some() {
            return found;
        }
        with_vector!(self.values(), vector => {
            let is_number = |value| !f64::is_nan(nnls_core::Element::to_f64(value));
            self.view(vector).row_iter().map(|row| row.iter().copied().any(is_number)).collect()
        })
    }
}

impl Values {
    /// Zeros, which cost no memory until they are overwritten.
    pub(crate) fn zeros(dtype: Dtype, count: usize) -> Result<Self, Error> {
        let mut values = dtype.no_values();
        with_vector!(&mut values, vector => bytemuck::try_zeroed_vec(count).map(|it| *vector = it))
            .map_err(|()| Error::OutOfMemory { bytes: count.saturating_mul(dtype.size()) })?;
        Ok(values)
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        with_vector!(self, vector => bytemuck::cast_slice_mut(vector))
    }

    pub(crate) fn swap_bytes(&mut self) {
        with_vector!(self, vector => for value in vector {
            bytemuck::bytes_of_mut(value).reverse();
        });
    }
}
