//! NumPy's memory as faer views.
//!
//! The `numpy` crate's borrow tracking is not used: it costs as much as a small solve, and cannot
//! see writes from Python. As with NumPy's own functions, not writing to an array while another
//! thread computes with it is the caller's duty.

#![allow(unsafe_code)]

use conefit::Columns;
use conefit::faer::MatRef;
use conefit::faer::traits::Index;
use conefit::nnls::{Element, sparse_view};
use numpy::{
    PyArray1, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::errors::Refusal;

/// The length of an axis, and its stride in bytes.
pub(crate) type Axis = (usize, isize);

/// Columns in the memory of Python objects, which it keeps alive.
pub(crate) struct View<'py> {
    columns: Box<dyn Columns + 'py>,
    is_single: bool,
    _owners: [Option<Bound<'py, PyAny>>; 3],
}

/// Which axes of an array run along the columns of its view.
#[derive(Clone, Copy)]
pub(crate) enum Samples {
    /// None, in a 1-D array.
    One,
    /// The second of two.
    Columns,
    /// The first two of three, with this one changing fastest.
    Pixels { inner: usize },
}

impl<'py> View<'py> {
    /// `None` if the type, byte order, alignment or strides of `array` do not allow a view.
    pub(crate) fn dense(array: &Bound<'py, PyUntypedArray>, samples: Samples) -> Option<Self> {
        let axis = |index: usize| (array.shape()[index], array.strides()[index]);
        let axes = match (samples, array.ndim()) {
            (Samples::One, 1) => [axis(0), (1, 0)],
            (Samples::Columns, 2) => [axis(0), axis(1)],
            (Samples::Pixels { inner }, 3) => [axis(2), merge(axis(1 - inner), axis(inner))?],
            _ => return None,
        };
        let dtype = array.dtype();
        if dtype.is_native_byteorder() == Some(false) {
            return None;
        }
        let kind = (dtype.kind(), dtype.itemsize());
        // SAFETY: each type is the dtype's, and `axes` reach exactly the entries of `array`.
        let columns = unsafe {
            match kind {
                (b'f', 8) => strided::<f64>(array, axes),
                (b'f', 4) => strided::<f32>(array, axes),
                (b'i', 8) => strided::<i64>(array, axes),
                (b'i', 4) => strided::<i32>(array, axes),
                (b'i', 2) => strided::<i16>(array, axes),
                (b'i', 1) => strided::<i8>(array, axes),
                (b'u', 8) => strided::<u64>(array, axes),
                (b'u', 4) => strided::<u32>(array, axes),
                (b'u', 2) => strided::<u16>(array, axes),
                (b'u' | b'b', 1) => strided::<u8>(array, axes),
                _ => None,
            }
        }?;
        let _owners = [Some(array.clone().into_any()), None, None];
        Some(Self { columns, is_single: kind == (b'f', 4), _owners })
    }

    /// A matrix in compressed sparse columns, with `u32` or `usize` indices and float values.
    pub(crate) fn sparse(shape: (usize, usize), parts: [Bound<'py, PyAny>; 3]) -> PyResult<Self> {
        let is_narrow = parts[0].is_instance_of::<PyArray1<u32>>();
        let is_single = parts[2].is_instance_of::<PyArray1<f32>>();
        // SAFETY: the view keeps `parts`, and lends its columns for no longer than it lives.
        let columns = unsafe {
            match (is_narrow, is_single) {
                (true, true) => compressed::<u32, f32>(shape, &parts),
                (true, false) => compressed::<u32, f64>(shape, &parts),
                (false, true) => compressed::<usize, f32>(shape, &parts),
                (false, false) => compressed::<usize, f64>(shape, &parts),
            }
        }?;
        Ok(Self { columns, is_single, _owners: parts.map(Some) })
    }

    pub(crate) fn columns(&self) -> &dyn Columns {
        &*self.columns
    }

    /// Whether the values are `float32`.
    pub(crate) fn is_single(&self) -> bool {
        self.is_single
    }
}

/// Two axes as one, if their entries are evenly spaced.
fn merge(outer: Axis, inner: Axis) -> Option<Axis> {
    let length = outer.0 * inner.0;
    if inner.0 == 1 {
        return Some(outer);
    }
    let is_even = outer.0 == 1 || length == 0 || outer.1 == inner.1 * inner.0 as isize;
    is_even.then_some((length, inner.1))
}

/// # Safety
/// `array` holds `E`s at every place that the axes reach, and outlives the result.
unsafe fn strided<'py, E: Element + numpy::Element>(
    array: &Bound<'py, PyUntypedArray>,
    [rows, columns]: [Axis; 2],
) -> Option<Box<dyn Columns + 'py>> {
    if rows.0 == 0 || columns.0 == 0 {
        return Some(Box::new(MatRef::<E>::from_column_major_slice(&[], rows.0, columns.0)));
    }
    // NumPy leaves the stride of an axis of length 1 arbitrary.
    let size = size_of::<E>() as isize;
    let stride = |(length, bytes): Axis, packed: usize| match length {
        1 => Some(packed as isize),
        _ => (bytes % size == 0).then_some(bytes / size),
    };
    let (down, across) = (stride(rows, 1)?, stride(columns, rows.0)?);
    // SAFETY: the caller has checked the type.
    let start = unsafe { array.cast_unchecked::<PyArrayDyn<E>>() }.data().cast_const();
    if !start.is_aligned() {
        return None;
    }
    // SAFETY: every entry is aligned, as just checked, and the caller vouches for the rest.
    Some(Box::new(unsafe { MatRef::from_raw_parts(start, rows.0, columns.0, down, across) }))
}

/// # Safety
/// `parts` outlive the result.
unsafe fn compressed<'py, I: Index + numpy::Element, E: Element + numpy::Element>(
    shape: (usize, usize),
    [starts, rows, values]: &[Bound<'py, PyAny>; 3],
) -> PyResult<Box<dyn Columns + 'py>> {
    // SAFETY: the caller keeps the arrays alive.
    let parts = unsafe { (slice::<I>(starts)?, slice::<I>(rows)?, slice::<E>(values)?) };
    Ok(Box::new(sparse_view(shape, parts.0, parts.1, parts.2).map_err(Refusal::raise)?))
}

/// # Safety
/// `array` outlives the result.
unsafe fn slice<'py, T: numpy::Element>(array: &Bound<'py, PyAny>) -> PyResult<&'py [T]> {
    // SAFETY: `as_slice` checks contiguity and alignment, and the caller keeps the memory alive.
    Ok(unsafe { &*std::ptr::from_ref(array.cast::<PyArray1<T>>()?.as_slice()?) })
}
