//! `conefit.read`.

use std::path::PathBuf;

use conefit::Columns;
use conefit::io::{self, Dataset, Dtype, FileError, Source, Sparse, Values};
use conefit::nnls::pass::Tiling;
use numpy::{Element, PyArray1};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::errors::invalid;
use crate::layout::Layout;
use crate::package::Import;

static DATASET: Import = Import::new("conefit._results.dataset", "Dataset");
static IMAGE: Import = Import::new("conefit._results.dataset", "Image");
static CSC_ARRAY: Import = Import::new("scipy.sparse", "csc_array");

/// Read an array as the command line does.
///
/// Parameters
/// ----------
/// path : str or path-like
///     The file, or ``FILE:NAME`` for one of its variables.
/// variable : str, optional
///     The variable. Without a name, the file's only matrix is taken.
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
///     If it is damaged or of an unknown type, or if the variable is absent or ambiguous.
#[pyfunction]
#[pyo3(signature = (path, variable=None))]
pub(crate) fn read(
    py: Python<'_>,
    path: PathBuf,
    variable: Option<String>,
) -> PyResult<Bound<'_, PyAny>> {
    let source = if variable.is_some() { Source { path, variable } } else { Source::parse(path) };
    let contents = py.detach(|| io::read(&source)).map_err(raise)?;
    let (data, labels) = (&contents.data, contents.data.labels());
    let image = |it: io::Image| IMAGE.call(py, (it.height, it.width, format!("{:?}", it.order)));
    let fields = (
        values(py, data)?,
        &contents.variable,
        data.image().map(image).transpose()?,
        &labels.features,
        &labels.samples,
        labels.axis.as_ref().map(|axis| PyArray1::from_slice(py, &axis.positions)),
        labels.axis.as_ref().and_then(|axis| axis.unit.as_ref()),
    );
    DATASET.call(py, fields)
}

fn values<'py>(py: Python<'py>, data: &Dataset) -> PyResult<Bound<'py, PyAny>> {
    macro_rules! by_type {
        ($($variant:ident $type:ty,)*) => {
            match (data.sparse(), data.dtype()) {
                $(
                    (None, Dtype::$variant) => dense(py, data, |value| value as $type),
                    (Some(parts @ Sparse { values: Values::$variant(values), .. }), _) => {
                        compressed(py, data, parts, values)
                    }
                )*
                (_, dtype) => Err(invalid(format!("{dtype} values have no NumPy type"))),
            }
        };
    }
    by_type!(U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64,)
}

/// The values as solvers see them, each `restore`d to its stored type.
fn dense<'py, E: Element>(
    py: Python<'py>,
    data: &Dataset,
    restore: impl Fn(f64) -> E + Sync,
) -> PyResult<Bound<'py, PyAny>> {
    let (features, samples) = data.shape();
    let mut values = Vec::new();
    values
        .try_reserve_exact(features * samples)
        .map_err(|it| PyMemoryError::new_err(it.to_string()))?;
    py.detach(|| {
        let (mut scratch, mut converted) = (Vec::new(), Vec::new());
        let filled = if features == 0 { 0 } else { samples };
        for range in Tiling::new(data.shape(), features).tiles(0..filled) {
            for column in data.tile(range, &mut scratch).to_f64(&mut converted).col_iter() {
                values.extend(column.iter().map(|&value| restore(value)));
            }
        }
    });
    let layout = match (data.layout(), data.image()) {
        (io::Layout::Vector, _) => Layout::Vector,
        (io::Layout::Cube, Some(image)) => Layout::Cube(image),
        _ => Layout::Columns(samples),
    };
    layout.columns(py, values, features)
}

fn compressed<'py, E: Element>(
    py: Python<'py>,
    data: &Dataset,
    parts: Sparse<'_>,
    values: &[E],
) -> PyResult<Bound<'py, PyAny>> {
    let signed =
        |indices: &[u32]| PyArray1::from_iter(py, indices.iter().map(|it| it.cast_signed()));
    let arrays = (PyArray1::from_slice(py, values), signed(parts.indices), signed(parts.starts));
    CSC_ARRAY.call(py, (arrays, data.shape()))
}

fn raise(error: FileError) -> PyErr {
    let message = error.to_string();
    match error.cause {
        // The kind picks the subclass of `OSError`.
        io::Error::Io(cause) => std::io::Error::new(cause.kind(), message).into(),
        io::Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        _ => invalid(message),
    }
}
