//! The extension module of the `conefit` Python package.
//!
//! This crate owns the passage of arguments, arrays, results, errors and signals between Python
//! and the solvers. It holds no arithmetic, and takes every default from the crate that implements
//! the method. The functions that users call are defined here, so that a small problem pays for no
//! Python frame, and their doc comments are their docstrings.

#![cfg(feature = "python")]
#![allow(
    non_snake_case,
    clippy::too_many_arguments,
    reason = "the parameters are Python's keywords"
)]

mod align;
mod arguments;
mod chunks;
mod command;
mod compare;
mod errors;
mod factor;
mod functional;
mod layout;
mod matrix;
mod nmf;
mod nnls;
mod package;
mod read;
mod results;
mod run;
mod samples;
mod scene;
mod separable;
mod sparse;
mod threads;
mod view;

#[pyo3::pymodule(gil_used = true)]
mod _conefit {
    #[pymodule_export]
    use crate::{
        align::align,
        chunks::{Memory, answer_costs, merge_answers},
        command::main,
        compare::compare,
        factor::{factor, operator::Factors, project_matrix},
        functional::{evaluate_curves, functional_nmf, project_nonnegative, recovery},
        nmf::nmf,
        nnls::{dictionary::Dictionary, gram::nnls_gram, nnls},
        read::read,
        scene::{make_middle_points, make_scene, make_smoothed, make_sparse_separable},
        separable::{extract, unmix},
        sparse::{front::pareto_front, sparse_nnls},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const STATUSES: crate::results::StatusNames = crate::results::StatusNames;
}
