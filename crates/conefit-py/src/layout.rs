//! Where the samples lie in an array. Results are laid out like their data.

use conefit::io::{Image, Order};
use numpy::ndarray::{Array, ShapeBuilder};
use numpy::{Element, IntoPyArray};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::errors::invalid;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// One sample.
    Vector,
    /// This many samples, one per column.
    Columns(usize),
    /// Height x width x bands. The order is that in which the solver meets the pixels.
    Cube(Image),
}

impl Layout {
    /// Hands NumPy `rows` values for each sample, given sample after sample, without a copy.
    pub(crate) fn columns<T: Element>(
        self,
        py: Python<'_>,
        values: Vec<T>,
        rows: usize,
    ) -> PyResult<Bound<'_, PyAny>> {
        match self {
            Self::Vector => Ok(values.into_pyarray(py).into_any()),
            Self::Columns(samples) => {
                let array = Array::from_shape_vec((rows, samples).f(), values).map_err(invalid)?;
                Ok(array.into_pyarray(py).into_any())
            }
            Self::Cube(Image { height, width, order }) => {
                let (shape, axes) = match order {
                    Order::C => ((height, width, rows), (0, 1, 2)),
                    Order::F => ((width, height, rows), (1, 0, 2)),
                };
                let array = Array::from_shape_vec(shape, values).map_err(invalid)?;
                Ok(array.permuted_axes(axes).into_pyarray(py).into_any())
            }
        }
    }

    /// As [`columns`](Self::columns), with each sample's values along the first axis of a cube too.
    pub(crate) fn levels(
        self,
        py: Python<'_>,
        values: Vec<f64>,
        levels: usize,
    ) -> PyResult<Bound<'_, PyAny>> {
        let array = self.columns(py, values, levels)?;
        match self {
            Self::Cube(_) => array.call_method1("transpose", (2, 0, 1)),
            _ => Ok(array),
        }
    }

    /// Hands NumPy one value for each sample. That of a vector is a Python number.
    pub(crate) fn scalars<'py, T: Element + Copy + IntoPyObject<'py>>(
        self,
        py: Python<'py>,
        values: Vec<T>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match self {
            Self::Vector => values[0].into_bound_py_any(py),
            Self::Columns(_) => Ok(values.into_pyarray(py).into_any()),
            Self::Cube(Image { height, width, order }) => {
                let shape = (height, width).set_f(order == Order::F);
                let array = Array::from_shape_vec(shape, values).map_err(invalid)?;
                Ok(array.into_pyarray(py).into_any())
            }
        }
    }

    /// The number that users know a sample by: pixels count row by row, however they are stored.
    pub(crate) fn index(self, sample: usize) -> usize {
        match self {
            Self::Cube(Image { height, width, order: Order::F }) => {
                sample % height * width + sample / height
            }
            _ => sample,
        }
    }

    /// The subscript of an entry in the user's array, such as `[3, 0]`.
    pub(crate) fn subscript(self, feature: usize, sample: usize) -> String {
        match self {
            Self::Vector => format!("[{feature}]"),
            Self::Columns(_) => format!("[{feature}, {sample}]"),
            Self::Cube(Image { width, .. }) => {
                let pixel = self.index(sample);
                format!("[{}, {}, {feature}]", pixel / width, pixel % width)
            }
        }
    }
}
