//! The factors behind a `conefit.Operator`. Arrays arrive contiguous, as float64 or complex128.

use std::path::PathBuf;
use std::sync::OnceLock;

use conefit::factor::{self, Factor, Norm, Operator, Scalar, c64};
use conefit::faer::{MatMut, MatRef};
use conefit::nnls::kernel::zeroed;
use conefit::stored::{self, AnyOperator};
use numpy::ndarray::{Array, ShapeBuilder};
use numpy::{
    Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::{Integer, choice, count};
use crate::errors::{Refusal, invalid};
use crate::read::raise;
use crate::run::Run;

type Object<'py> = Bound<'py, PyAny>;

/// Runs `$body` on the operator of either type.
macro_rules! either {
    ($any:expr, $operator:ident => $body:expr) => {
        match $any {
            AnyOperator::Real($operator) => $body,
            AnyOperator::Complex($operator) => $body,
        }
    };
}

/// A scalar that NumPy has.
pub(super) trait Entry: Scalar + Element {
    fn wrap(operator: Operator<Self>) -> AnyOperator;
    /// The operator in this type, which must not be narrower than its own.
    fn unwrap(factors: &Factors) -> PyResult<&Operator<Self>>;
}

impl Entry for f64 {
    fn wrap(operator: Operator<Self>) -> AnyOperator {
        AnyOperator::Real(operator)
    }

    fn unwrap(factors: &Factors) -> PyResult<&Operator<Self>> {
        if let AnyOperator::Real(operator) = &factors.0 {
            Ok(operator)
        } else {
            Err(invalid("the operator is complex"))
        }
    }
}

impl Entry for c64 {
    fn wrap(operator: Operator<Self>) -> AnyOperator {
        AnyOperator::Complex(operator)
    }

    fn unwrap(factors: &Factors) -> PyResult<&Operator<Self>> {
        Ok(match &factors.0 {
            AnyOperator::Real(operator) => factors.1.get_or_init(|| operator.to_complex()),
            AnyOperator::Complex(operator) => operator,
        })
    }
}

#[derive(FromPyObject)]
pub(crate) enum Numbers<'py> {
    Real(PyReadonlyArrayDyn<'py, f64>),
    Complex(PyReadonlyArrayDyn<'py, c64>),
}

/// An operator, and its complex form once that is needed.
#[pyclass(frozen, module = "conefit._conefit")]
pub(crate) struct Factors(AnyOperator, OnceLock<Operator<c64>>);

impl<T: Entry> From<Operator<T>> for Factors {
    fn from(operator: Operator<T>) -> Self {
        Self(T::wrap(operator), OnceLock::new())
    }
}

#[pymethods]
impl Factors {
    /// Each factor is an array, or its shape, values, row indices and column starts.
    #[new]
    fn new(factors: Vec<Object<'_>>, is_complex: bool) -> PyResult<Self> {
        if is_complex { collect::<c64>(&factors) } else { collect::<f64>(&factors) }
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        Ok(Self(py.detach(|| stored::load_operator(&path)).map_err(raise)?, OnceLock::new()))
    }

    #[staticmethod]
    fn transform(size: Integer, is_fourier: bool) -> PyResult<Self> {
        let size = count("n", size, 0)?;
        if is_fourier {
            factor::dft(size).map(Self::from)
        } else {
            factor::hadamard(size).map(Self::from)
        }
        .map_err(Refusal::raise)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| either!(&self.0, it => stored::save_operator(&path, it))).map_err(raise)
    }

    /// The shape, whether it is complex, the nonzeros and the gain.
    fn describe(&self) -> ((usize, usize), bool, usize, f64) {
        let is_complex = matches!(self.0, AnyOperator::Complex(_));
        either!(&self.0, it => (it.shape(), is_complex, it.nonzeros(), it.gain()))
    }

    /// The factors, as the constructor takes them.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        either!(&self.0, it => it.factors().iter().map(|factor| part(py, factor)).collect())
    }

    fn transpose(&self, is_conjugated: bool) -> Self {
        either!(&self.0, it => if is_conjugated { it.adjoint() } else { it.transpose() }.into())
    }

    fn compose(&self, other: &Self) -> PyResult<Self> {
        match (&self.0, &other.0) {
            (AnyOperator::Real(left), AnyOperator::Real(right)) => {
                left.compose(right).map(Self::from)
            }
            _ => c64::unwrap(self)?.compose(c64::unwrap(other)?).map(Self::from),
        }
        .map_err(Refusal::raise)
    }

    fn apply<'py>(
        &self,
        py: Python<'py>,
        vectors: Numbers<'py>,
        threads: Option<Integer>,
    ) -> PyResult<Object<'py>> {
        match vectors {
            Numbers::Real(vectors) => apply(py, f64::unwrap(self)?, &vectors, threads),
            Numbers::Complex(vectors) => apply(py, c64::unwrap(self)?, &vectors, threads),
        }
    }

    fn to_dense<'py>(&self, py: Python<'py>, threads: Option<Integer>) -> PyResult<Object<'py>> {
        either!(&self.0, it => array(py, Run::on(threads).solve(py, |budget| it.to_dense(budget))?.map_err(Refusal::raise)?.as_ref()))
    }

    fn norm(&self, py: Python<'_>, kind: &str, threads: Option<Integer>) -> PyResult<f64> {
        let norms = [
            ("fro", Norm::Frobenius),
            ("2", Norm::Spectral),
            ("1", Norm::One),
            ("inf", Norm::Infinity),
        ];
        let norm = choice("ord", Some(kind), &norms)?.unwrap_or(Norm::Frobenius);
        Run::on(threads).solve(py, |budget| either!(&self.0, it => it.norm(norm, budget)))
    }
}

fn collect<T: Entry>(factors: &[Object<'_>]) -> PyResult<Factors> {
    let factor = |(at, given): (usize, &Object<'_>)| {
        let factor = if given.is_instance_of::<PyTuple>() {
            let (shape, values, rows, starts): (
                _,
                PyReadonlyArray1<'_, T>,
                PyReadonlyArray1<'_, u32>,
                PyReadonlyArray1<'_, u32>,
            ) = given.extract()?;
            let view = conefit::nnls::sparse_view(
                shape,
                starts.as_slice()?,
                rows.as_slice()?,
                values.as_slice()?,
            );
            Factor::from_sparse(view.map_err(Refusal::raise)?)
        } else {
            Factor::from_dense(view(&given.extract()?)?)
        };
        factor.map_err(|error| invalid(format!("in factor {at}, {error}")))
    };
    let factors = factors.iter().enumerate().map(factor).collect::<PyResult<_>>()?;
    Operator::new(factors).map(Factors::from).map_err(Refusal::raise)
}

fn part<'py, T: Entry>(py: Python<'py>, factor: &Factor<T>) -> PyResult<Object<'py>> {
    if factor.is_dense() {
        return array(py, factor.to_dense().as_ref());
    }
    let sparse = factor.to_sparse();
    let [rows, starts] = [sparse.symbolic().row_idx(), sparse.symbolic().col_ptr()]
        .map(|it| PyArray1::from_slice(py, it));
    Ok((factor.shape(), PyArray1::from_slice(py, sparse.val()), rows, starts)
        .into_pyobject(py)?
        .into_any())
}

/// The product, in the order and with the dimensions of `vectors`.
fn apply<'py, T: Entry>(
    py: Python<'py>,
    operator: &Operator<T>,
    vectors: &PyReadonlyArrayDyn<'py, T>,
    threads: Option<Integer>,
) -> PyResult<Object<'py>> {
    let (input, rows, by_columns) =
        (view(vectors)?, operator.shape().0, vectors.is_fortran_contiguous());
    let mut values = zeroed::<T>(rows.saturating_mul(input.ncols()))
        .ok_or_else(|| PyMemoryError::new_err("the product is too large"))?;
    let out = match by_columns {
        true => MatMut::from_column_major_slice_mut(&mut values, rows, input.ncols()),
        false => MatMut::from_row_major_slice_mut(&mut values, rows, input.ncols()),
    };
    Run::on(threads)
        .solve(py, |budget| operator.apply_into(input, out, budget))?
        .map_err(Refusal::raise)?;
    let shape = [rows, input.ncols()][..vectors.ndim()].to_vec();
    Ok(Array::from_shape_vec(shape.set_f(by_columns), values)
        .map_err(invalid)?
        .into_pyarray(py)
        .into_any())
}

/// A vector as one column, or a matrix.
pub(super) fn view<'a, T: Element>(
    array: &'a PyReadonlyArrayDyn<'_, T>,
) -> PyResult<MatRef<'a, T>> {
    match *array.shape() {
        [rows] => Ok(MatRef::from_column_major_slice(array.as_slice()?, rows, 1)),
        [rows, columns] if array.is_fortran_contiguous() => {
            Ok(MatRef::from_column_major_slice(array.as_slice()?, rows, columns))
        }
        [rows, columns] => Ok(MatRef::from_row_major_slice(array.as_slice()?, rows, columns)),
        _ => {
            Err(invalid(format!("the array has {} dimensions, but must have 1 or 2", array.ndim())))
        }
    }
}

pub(super) fn array<'py, T: Entry>(
    py: Python<'py>,
    matrix: MatRef<'_, T>,
) -> PyResult<Object<'py>> {
    let mut values = Vec::with_capacity(matrix.nrows() * matrix.ncols());
    matrix.col_iter().for_each(|column| values.extend(column.iter().copied()));
    crate::layout::Layout::Columns(matrix.ncols()).columns(py, values, matrix.nrows())
}
