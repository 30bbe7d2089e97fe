//! The `conefit` command, for `conefit.__main__`.

use std::ffi::OsString;
use std::io::Write;

use pyo3::prelude::*;

#[global_allocator]
static HEAP: conefit_cli::Heap = conefit_cli::Heap;

/// Run the command line, and return its exit status.
#[pyfunction]
pub(crate) fn main(py: Python<'_>, argv: Vec<OsString>) -> u8 {
    py.detach(|| {
        let status = conefit_cli::run(argv);
        // Rust flushes at the end of its own `main` only. A closed stream costs no result.
        let _ = std::io::stdout().flush();
        status
    })
}
