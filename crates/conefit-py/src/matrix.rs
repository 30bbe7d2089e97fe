//! Any array-like argument as columns, in place wherever its storage allows.

use conefit::faer::Mat;
use conefit::io::{self, Dataset, Image, Order, Values};
use conefit::nnls::kernel::Panel;
use conefit::nnls::pass::Tiling;
use conefit::nnls::{Error, Input};
use conefit::{Columns, Real};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::{Refusal, invalid};
use crate::layout::Layout;
use crate::package::Import;
use crate::view::{Samples, View};

static CONVERT: Import = Import::new("conefit._arrays", "convert");
static REPACK: Import = Import::new("conefit._arrays", "repack");

pub(crate) struct Matrix<'py> {
    name: &'static str,
    view: View<'py>,
    pub layout: Layout,
    /// Whether the argument says by itself that its NaNs are missing entries.
    pub declares_gaps: bool,
}

impl<'py> Matrix<'py> {
    /// A vector, a matrix with one sample per column, or a cube.
    pub(crate) fn samples(name: &'static str, object: &Bound<'py, PyAny>) -> PyResult<Self> {
        Self::new(name, object, false, &[Order::C, Order::F])
    }

    /// As [`samples`](Self::samples), where any NaN is known to be a missing entry.
    pub(crate) fn with_gaps(name: &'static str, object: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(Self { declares_gaps: true, ..Self::new(name, object, true, &[Order::C, Order::F])? })
    }

    /// A 2-D argument, such as a dictionary.
    pub(crate) fn plain(name: &'static str, object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let matrix = Self::samples(name, object)?;
        match matrix.layout {
            Layout::Columns(_) => Ok(matrix),
            Layout::Vector => Err(invalid(format!("{name} has 1 dimension, but must have 2"))),
            Layout::Cube(_) => Err(invalid(format!("{name} has 3 dimensions, but must have 2"))),
        }
    }

    /// One known component, or one per column.
    pub(crate) fn atoms(name: &'static str, object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let matrix = Self::samples(name, object)?;
        match matrix.layout {
            Layout::Cube(_) => {
                Err(invalid(format!("{name} has 3 dimensions, but must have 1 or 2")))
            }
            _ => Ok(matrix),
        }
    }

    /// An argument that has a column for each of these samples, or a single one for all.
    pub(crate) fn beside(&self, name: &'static str, object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let order = if let Layout::Cube(image) = self.layout { image.order } else { Order::C };
        let other = Self::new(name, object, false, &[order])?;
        let has_cube = [self, &other].iter().any(|it| matches!(it.layout, Layout::Cube(_)));
        if has_cube && other.layout != self.layout && other.layout != Layout::Vector {
            return Err(invalid(format!("{name} must have the same pixels as {}", self.name)));
        }
        Ok(other)
    }

    pub(crate) fn columns(&self) -> &dyn Columns {
        self.view.columns()
    }

    pub(crate) fn is_single(&self) -> bool {
        self.view.is_single()
    }

    pub(crate) fn has_nan(&self) -> bool {
        let (columns, mut buffers) = (self.columns(), (Vec::new(), Vec::new()));
        let tiling = Tiling::new(columns.shape(), 1);
        tiling.tiles(0..columns.shape().1).any(|range| {
            let (width, tile) = (range.len(), columns.tile(range, &mut buffers.0));
            match tile.stored(0) {
                Some(_) => (0..width)
                    .filter_map(|at| tile.stored(at))
                    .any(|it| it.1.iter().any(|x| x.is_nan())),
                None => tile.to_f64(&mut buffers.1).has_nan(),
            }
        })
    }

    /// A dense copy.
    pub(crate) fn to_matrix(&self) -> Mat<f64> {
        let columns = self.columns();
        columns.tile(0..columns.shape().1, &mut Vec::new()).to_f64(&mut Vec::new()).to_owned()
    }

    /// A copy with one sample per column. It keeps single precision, and stays sparse.
    pub(crate) fn to_dataset(&self) -> PyResult<Dataset> {
        if self.is_single() { self.copy::<f32>() } else { self.copy::<f64>() }.map_err(invalid)
    }

    fn copy<T: Real>(&self) -> Result<Dataset, io::Error>
    where
        Values: From<Vec<T>>,
    {
        let (columns, mut scratch) = (self.columns(), Vec::new());
        let ((height, width), is_sparse) = (columns.shape(), columns.stored_entries().is_some());
        let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
        let mut panel = Panel::default();
        for range in Tiling::new(columns.shape(), 1).tiles(0..width) {
            let (count, tile) = (range.len(), columns.tile(range, &mut scratch));
            if !is_sparse {
                panel.assign(tile);
            }
            for column in 0..count {
                let (places, entries) =
                    tile.stored(column).unwrap_or_else(|| (&[], &panel.col(column)[..height]));
                rows.extend(places.iter().map(|&row| row as u32));
                values.extend(entries.iter().map(|&value| T::from_f64(value)));
                starts.push(rows.len() as u32);
            }
        }
        if is_sparse {
            Dataset::from_compressed_columns((height, width), starts, rows, values)
        } else {
            Dataset::new(values, &[height, width], Order::F)
        }
    }

    /// Raises a solver's error about this data, with `advice` if it is about a NaN.
    pub(crate) fn explain(&self, error: impl Refusal, advice: &str) -> PyErr {
        let Some(&Error::NotFinite { input: Input::Data, row, col, value }) = error.core() else {
            return error.raise();
        };
        let fact = format!("{}{} is {value}", self.name, self.layout.subscript(row, col));
        invalid(if value.is_nan() { format!("{fact}; {advice}") } else { fact })
    }

    /// `orders` are those in which a cube's pixels may be taken, the one for a copy first.
    fn new(
        name: &'static str,
        object: &Bound<'py, PyAny>,
        omit: bool,
        orders: &[Order],
    ) -> PyResult<Self> {
        let py = object.py();
        // A subclass may hold more than its values, as a masked array does.
        let is_plain = object.get_type().is(py.get_type::<PyUntypedArray>());
        if is_plain && let Some((view, layout)) = dense(name, object.cast()?, orders)? {
            return Ok(Self { name, view, layout, declares_gaps: false });
        }
        let (values, declares_gaps): (Bound<'py, PyAny>, bool) =
            CONVERT.call(py, (object, name, omit))?.extract()?;
        let (view, layout) = if values.is_instance_of::<PyTuple>() {
            let (shape, is_vector, parts): ((usize, usize), bool, _) = values.extract()?;
            let layout = if is_vector { Layout::Vector } else { Layout::Columns(shape.1) };
            (View::sparse(shape, parts)?, layout)
        } else if let Some(found) = dense(name, values.cast()?, orders)? {
            found
        } else {
            let copy = REPACK.call(py, (values, orders[0] == Order::F))?;
            let found = dense(name, copy.cast()?, orders)?;
            found.ok_or_else(|| invalid(format!("{name} cannot be read as numbers")))?
        };
        Ok(Self { name, view, layout, declares_gaps })
    }
}

fn dense<'py>(
    name: &str,
    array: &Bound<'py, PyUntypedArray>,
    orders: &[Order],
) -> PyResult<Option<(View<'py>, Layout)>> {
    let view = |samples, layout| Some((View::dense(array, samples)?, layout));
    match *array.shape() {
        [_] => Ok(view(Samples::One, Layout::Vector)),
        [_, columns] => Ok(view(Samples::Columns, Layout::Columns(columns))),
        [height, width, _] => Ok(orders.iter().find_map(|&order| {
            let inner = usize::from(order == Order::C);
            view(Samples::Pixels { inner }, Layout::Cube(Image { height, width, order }))
        })),
        _ => Err(invalid(format!("{name} has {} dimensions, but must have 1 to 3", array.ndim()))),
    }
}
