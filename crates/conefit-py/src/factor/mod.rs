//! Multilayer factorization. The functions that users call are in the Python half, which prepares arrays.

pub(crate) mod operator;

use conefit::factor::{
    self as solver, Approximation, Constraint, Fit, Method, Order, Permutation, Plan, Set, Settings,
};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use self::operator::{Entry, Factors, Numbers, array, view};
use crate::arguments::{Integer, choice, count, optional_count};
use crate::errors::{Refusal, invalid};
use crate::run::{Run, warn_if_early};

type Object<'py> = Bound<'py, PyAny>;

/// A `conefit.constraints.Constraint`, whose `data` has the type of the matrix unless it is a support.
#[derive(FromPyObject)]
pub(crate) struct Given<'py> {
    name: String,
    k: Option<Integer>,
    data: Object<'py>,
    nonnegative: bool,
    normalized: bool,
}

/// The keywords of all methods.
#[derive(FromPyObject)]
pub(crate) struct Keywords<'py> {
    method: String,
    constraints: Option<Vec<Given<'py>>>,
    residuals: Option<Vec<Given<'py>>>,
    preset: Option<String>,
    sizes: [Option<Integer>; 3],
    side: Option<String>,
    gain: Option<f64>,
    permutation: Option<String>,
    orders: Option<[Vec<usize>; 2]>,
    sweeps: Option<Integer>,
    order: Option<String>,
    target_error: Option<f64>,
    inner: Option<Vec<Integer>>,
    init: Option<Bound<'py, Factors>>,
    fit: Option<String>,
    interval: Option<Integer>,
    threads: Option<Integer>,
    time_limit: Option<f64>,
    progress: Option<Object<'py>>,
}

/// The factors, the error, the status and the history.
type Found<'py> = (Factors, f64, &'static str, Bound<'py, PyArray1<f64>>);

#[pyfunction]
pub(crate) fn factor<'py>(
    py: Python<'py>,
    matrix: Numbers<'py>,
    keywords: Keywords<'py>,
) -> PyResult<Found<'py>> {
    match matrix {
        Numbers::Real(matrix) => keywords.solve(py, &matrix),
        Numbers::Complex(matrix) => keywords.solve(py, &matrix),
    }
}

#[pyfunction]
pub(crate) fn project_matrix<'py>(
    py: Python<'py>,
    matrix: Numbers<'py>,
    constraint: Given<'py>,
) -> PyResult<Object<'py>> {
    match matrix {
        Numbers::Real(matrix) => constraint.project(py, &matrix),
        Numbers::Complex(matrix) => constraint.project(py, &matrix),
    }
}

impl Given<'_> {
    fn typed<T: Entry>(&self) -> PyResult<Constraint<T>> {
        let set = match (self.name.as_str(), optional_count("k", self.k, 1)?) {
            ("support", _) => Set::Support(view::<bool>(&self.data.extract()?)?.cloned()),
            ("constant", _) => Set::Constant(view::<T>(&self.data.extract()?)?.to_owned()),
            ("blocks", None) => Set::Blocks(self.data.extract()?),
            (name, k) => Set::named(name, k)
                .ok_or_else(|| invalid(format!("there is no constraint {name:?}")))?,
        };
        Ok(Constraint { set, is_nonnegative: self.nonnegative, is_normalized: self.normalized })
    }

    fn project<'py, T: Entry>(
        &self,
        py: Python<'py>,
        matrix: &PyReadonlyArrayDyn<'py, T>,
    ) -> PyResult<Object<'py>> {
        let (constraint, matrix) = (self.typed()?, view(matrix)?);
        array(
            py,
            Run::on(None)
                .solve(py, |budget| constraint.project(matrix, budget))?
                .map_err(Refusal::raise)?
                .as_ref(),
        )
    }
}

impl<'py> Keywords<'py> {
    fn solve<T: Entry>(
        &self,
        py: Python<'py>,
        matrix: &PyReadonlyArrayDyn<'py, T>,
    ) -> PyResult<Found<'py>> {
        let (matrix, settings) = (view(matrix)?, self.settings()?);
        let constraints = typed(&self.constraints)?.unwrap_or_default();
        let run = Run {
            maxiter: None,
            threads: self.threads,
            time_limit: self.time_limit,
            progress: self.progress.as_ref(),
        };
        let found = match (self.method.as_str(), self.gain) {
            (_, Some(gain)) => run
                .solve(py, |budget| solver::compress(matrix, gain, &settings, budget))?
                .map(|it| it.approximation),
            ("butterfly", _) => {
                let given = self
                    .orders
                    .as_ref()
                    .map(|[rows, columns]| Permutation::Given { rows, columns });
                let named =
                    choice("permutation", self.permutation.as_deref(), &Permutation::NAMED)?;
                run.solve(py, |budget| {
                    solver::butterfly(matrix, given.or(named).unwrap_or_default(), budget)
                })?
            }
            ("hierarchical", _) => {
                let plan = self.plan(matrix.shape(), constraints)?;
                run.solve(py, |budget| solver::hierarchical(matrix, &plan, &settings, budget))?
            }
            _ => run.solve(py, |budget| solver::palm(matrix, &constraints, &settings, budget))?,
        };
        let Approximation { operator, relative_error, status, history, .. } =
            found.map_err(Refusal::raise)?;
        warn_if_early(py, status)?;
        Ok((operator.into(), relative_error, status.name(), history.into_pyarray(py)))
    }

    fn settings<T: Entry>(&self) -> PyResult<Settings<T>> {
        let (mut settings, fit) =
            (Settings::default(), choice("fit", self.fit.as_deref(), &Fit::NAMED)?);
        if self.method == "bhtp" || fit.is_some() {
            settings.method = Method::Bhtp {
                fit: fit.unwrap_or_default(),
                interval: optional_count("interval", self.interval, 1)?,
            };
        }
        (settings.sweeps, settings.target_error) =
            (optional_count("sweeps", self.sweeps, 1)?, self.target_error);
        settings.order = choice("order", self.order.as_deref(), &Order::NAMED)?;
        settings.inner = self
            .inner
            .as_ref()
            .map(|sides| sides.iter().map(|&side| count("inner", side, 1)).collect())
            .transpose()?;
        settings.start = self.init.as_ref().map(|it| T::unwrap(it.get()).cloned()).transpose()?;
        Ok(settings)
    }

    fn plan<T: Entry>(
        &self,
        shape: (usize, usize),
        constraints: Vec<Constraint<T>>,
    ) -> PyResult<Plan<T>> {
        let [factors, k, s] = [("factors", 0), ("k", 1), ("s", 2)]
            .map(|(name, at)| optional_count(name, self.sizes[at], 1));
        let (sizes, side) =
            ([factors?, k?, s?], choice("side", self.side.as_deref(), &Order::NAMED)?);
        let is_square =
            choice("constraints", self.preset.as_deref(), &[("square", true), ("tall", false)])?;
        let mut plan = match (self.constraints.is_some(), is_square, sizes == [None; 3]) {
            (true, _, true) => Plan::new(constraints, side.unwrap_or_default()),
            (true, ..) | (_, Some(true), false) => {
                return Err(invalid("factors, k and s apply only to the preset \"tall\""));
            }
            _ if side.is_some() => {
                return Err(invalid("side applies only to a list of constraints"));
            }
            (_, Some(true), _) => Plan::square(shape).map_err(Refusal::raise)?,
            (_, None, true) => Plan::usual(shape),
            _ => Plan::tall(shape, sizes),
        };
        plan.residuals = typed(&self.residuals)?.unwrap_or(plan.residuals);
        Ok(plan)
    }
}

fn typed<T: Entry>(given: &Option<Vec<Given<'_>>>) -> PyResult<Option<Vec<Constraint<T>>>> {
    given.as_ref().map(|all| all.iter().map(Given::typed).collect()).transpose()
}
