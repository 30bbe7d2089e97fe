//! `conefit.read`.

use std::path::PathBuf;

use conefit::Columns;
use conefit::io::{
    self, Contents, Dataset, Dtype, FileError, ReadOptions, Source, Sparse, TableOptions, Values,
    View,
};
use numpy::ndarray::{Array, IxDyn, ShapeBuilder};
use numpy::{Element, IntoPyArray, PyArray1};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments::{Integer, choice, count};
use crate::errors::invalid;
use crate::package::Import;

static DATASET: Import = Import::new("conefit._results.dataset", "Dataset");
static IMAGE: Import = Import::new("conefit._results.dataset", "Image");
static COMPLEX: Import = Import::new("conefit._arrays", "complex_from");
static CSC_ARRAY: Import = Import::new("scipy.sparse", "csc_array");

/// Read an array as the command line does.
///
/// Parameters
/// ----------
/// path : str or path-like
///     The file or folder, or ``FILE:NAME`` for one of its variables.
/// variable : str, optional
///     The variable. Without a name, the file's only matrix is taken.
/// samples : {"columns", "rows"}, optional
///     Where the file has the samples of a matrix. The result has them in columns.
/// raw : bool
///     Give the values as they are stored: no-data is not made NaN, and nothing is scaled.
/// delimiter : str, optional
///     The character between the cells of a table. A space stands for any run of blanks.
/// decimal : {"point", "comma"}, optional
///     Its decimal mark.
/// skip_lines : int, optional
///     The lines before it and its header.
/// header : bool, optional
///     Whether its first row names the columns.
/// label_columns : int, optional
///     Its leading columns that name the rows.
/// axis : bool, optional
///     Whether each feature's first number is a position, such as a wavelength.
///
/// Returns
/// -------
/// Dataset
///     Any function takes it in place of an array.
///
/// Raises
/// ------
/// OSError
///     If the file cannot be read.
/// ValueError
///     If it is damaged, ambiguous or of an unknown type, or if the variable is absent.
#[pyfunction]
#[pyo3(signature = (
    path, variable=None, *, samples=None, raw=false, delimiter=None, decimal=None, skip_lines=None,
    header=None, label_columns=None, axis=None,
))]
pub(crate) fn read<'py>(
    py: Python<'py>,
    path: PathBuf,
    variable: Option<String>,
    samples: Option<&str>,
    raw: bool,
    delimiter: Option<char>,
    decimal: Option<&str>,
    skip_lines: Option<Integer>,
    header: Option<bool>,
    label_columns: Option<Integer>,
    axis: Option<bool>,
) -> PyResult<Bound<'py, PyAny>> {
    let byte = |it: char| {
        it.is_ascii().then_some(it as u8).ok_or_else(|| invalid("delimiter must be ASCII"))
    };
    let table = TableOptions {
        delimiter: delimiter.map(byte).transpose()?,
        decimal_comma: choice("decimal", decimal, &[("point", false), ("comma", true)])?,
        skip_lines: skip_lines.map(|it| count("skip_lines", it, 0)).transpose()?,
        header,
        label_columns: label_columns.map(|it| count("label_columns", it, 0)).transpose()?,
        axis,
    };
    let samples_in_rows =
        choice("samples", samples, &[("columns", false), ("rows", true)])? == Some(true);
    let source = if variable.is_some() { Source { path, variable } } else { Source::parse(path) };
    let contents = py.detach(|| io::read_with(&source, &ReadOptions { samples_in_rows, table }));
    let Contents { data, imaginary, variable, encoding, mut notes, .. } =
        contents.map_err(raise)?;

    let fields = describe(py, &data)?;
    fields.set_item("bad_bands", encoding.unused_bands())?;
    let data = py.detach(|| {
        if raw {
            return data;
        }
        let view = View::new(data, &encoding);
        notes.extend_from_slice(view.notes());
        decoded(view)
    });
    let real = values(py, data)?;
    let values = match imaginary {
        Some(imaginary) => COMPLEX.call(py, (real, values(py, imaginary)?))?,
        None => real,
    };
    fields.set_item("variable", variable)?;
    fields.set_item("no_data", encoding.no_data)?;
    fields.set_item("notes", notes)?;
    DATASET.get(py)?.call((values,), Some(&fields))
}

/// What a view shows: the stored values if that is the same, and otherwise floats.
pub(crate) fn decoded(view: View) -> Dataset {
    if !view.is_decoded() && view.is_whole() {
        view.into_stored()
    } else if view.stored().dtype() == Dtype::F32 {
        view.to_dataset::<f32>()
    } else {
        view.to_dataset::<f64>()
    }
}

/// Hands NumPy a dense array without a copy, or SciPy a sparse one. Samples are never in rows.
pub(crate) fn values(py: Python<'_>, data: Dataset) -> PyResult<Bound<'_, PyAny>> {
    macro_rules! by_type {
        ($values:expr, $vector:ident => $body:expr) => {
            by_type!($values, $vector => $body, U8 I8 U16 I16 U32 I32 U64 I64 F32 F64)
        };
        ($values:expr, $vector:ident => $body:expr, $($variant:ident)*) => {
            match $values {
                $(Values::$variant($vector) => $body,)*
                other => Err(invalid(format!("{} values have no NumPy type", other.dtype()))),
            }
        };
    }
    if let Some(parts) = data.sparse() {
        return by_type!(parts.values, vector => compressed(py, data.shape(), parts, vector));
    }
    let (mut shape, is_turned) = (data.array_shape(), data.layout() == io::Layout::Rows);
    let (values, mut strides) = data.into_array().expect("the array is dense");
    if is_turned {
        shape.reverse();
        strides.reverse();
    }
    by_type!(values, vector => dense(py, &shape, &strides, vector))
}

/// The fields of a `conefit.Dataset` that hold labels and geometry.
fn describe<'py>(py: Python<'py>, data: &Dataset) -> PyResult<Bound<'py, PyDict>> {
    let (fields, labels, place) = (PyDict::new(py), data.labels(), data.georeference());
    let (axis, array) = (labels.axis.as_ref(), |list: &Vec<f64>| PyArray1::from_slice(py, list));
    let image = |it: io::Image| IMAGE.call(py, (it.height, it.width, format!("{:?}", it.order)));
    fields.set_item("image", data.image().map(image).transpose()?)?;
    fields.set_item("feature_names", &labels.features)?;
    fields.set_item("sample_names", &labels.samples)?;
    fields.set_item("axis", axis.map(|axis| array(&axis.positions)))?;
    fields.set_item("axis_unit", axis.and_then(|axis| axis.unit.as_ref()))?;
    fields.set_item("band_widths", axis.and_then(|axis| axis.widths.as_ref()).map(array))?;
    let transform = place.and_then(|place| place.transform);
    fields.set_item("transform", transform.map(<(f64, f64, f64, f64, f64, f64)>::from))?;
    fields.set_item("crs", place.and_then(|place| place.crs()))?;
    Ok(fields)
}

fn dense<'py, E: Element>(
    py: Python<'py>,
    shape: &[usize],
    strides: &[usize],
    values: Vec<E>,
) -> PyResult<Bound<'py, PyAny>> {
    let array = if values.is_empty() {
        Array::from_shape_vec(IxDyn(shape), values)
    } else {
        Array::from_shape_vec(IxDyn(shape).strides(IxDyn(strides)), values)
    };
    Ok(array.map_err(invalid)?.into_pyarray(py).into_any())
}

fn compressed<'py, E: Element>(
    py: Python<'py>,
    shape: (usize, usize),
    parts: Sparse<'_>,
    values: &[E],
) -> PyResult<Bound<'py, PyAny>> {
    let signed =
        |indices: &[u32]| PyArray1::from_iter(py, indices.iter().map(|it| it.cast_signed()));
    let arrays = (PyArray1::from_slice(py, values), signed(parts.indices), signed(parts.starts));
    CSC_ARRAY.call(py, (arrays, shape))
}

pub(crate) fn raise(error: FileError) -> PyErr {
    let message = error.to_string();
    match error.cause {
        // The kind picks the subclass of `OSError`.
        io::Error::Io(cause) => std::io::Error::new(cause.kind(), message).into(),
        io::Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        io::Error::Ambiguous(_) => invalid(format!("{message} (here, the keyword of that name)")),
        _ => invalid(message),
    }
}
