//! The keywords that state a sparse problem.

use conefit::sparse::{Method, Settings, Sparsity};
use pyo3::prelude::*;

use crate::arguments::{Integer, choice, optional_count};
use crate::errors::invalid;
use crate::nnls::settings::parse_sum;
use crate::package::Import;

static NUMBERED: Import = Import::new("conefit._atoms", "numbered");

#[derive(Clone, Copy)]
pub(crate) struct Keywords<'a, 'py> {
    pub method: Option<&'a str>,
    pub sum: Option<&'a str>,
    pub shade: bool,
    pub groups: Option<&'a Bound<'py, PyAny>>,
    pub always: Option<&'a Bound<'py, PyAny>>,
    pub node_limit: Option<Integer>,
}

/// The atoms that `groups` and `always` speak of.
#[derive(Clone, Copy)]
pub(crate) struct Library<'a, 'py> {
    /// The argument that may have their names.
    pub source: Option<&'a Bound<'py, PyAny>>,
    pub total: usize,
    /// Those that reach the solver, if it may not be all.
    pub kept: Option<&'a [usize]>,
}

impl Keywords<'_, '_> {
    pub(crate) fn settings(
        self,
        py: Python<'_>,
        sparsity: Sparsity,
        Library { source, total, kept }: Library<'_, '_>,
    ) -> PyResult<Settings> {
        let methods = Method::ALL.map(|method| (method.name(), method));
        let mut settings = Settings::with_sparsity(sparsity);
        settings.method = choice("method", self.method, &methods)?.unwrap_or(settings.method);
        settings.sum = parse_sum(self.sum, self.shade)?;
        settings.node_limit = optional_count("node_limit", self.node_limit, 0)?;
        if self.groups.is_some() || self.always.is_some() {
            (settings.groups, settings.always) =
                NUMBERED.call(py, (self.groups, self.always, source, total, kept))?.extract()?;
        }
        Ok(settings)
    }

    /// The limit on the nonzeros, if these keywords or `groups` set one.
    pub(crate) fn sparsity(
        self,
        k: Option<Integer>,
        nonzeros: Option<Integer>,
        mean_k: Option<f64>,
    ) -> PyResult<Option<Sparsity>> {
        match (optional_count("k", k, 0)?, optional_count("nonzeros", nonzeros, 0)?, mean_k) {
            (None, None, None) => Ok(self.groups.map(|_| Sparsity::Any)),
            (Some(k), None, None) => Ok(Some(Sparsity::PerColumn { k })),
            (None, Some(nonzeros), None) => Ok(Some(Sparsity::Total { nonzeros })),
            (None, None, Some(k)) => Ok(Some(Sparsity::Mean { k })),
            _ => Err(invalid("k, nonzeros and mean_k exclude each other")),
        }
    }
}
