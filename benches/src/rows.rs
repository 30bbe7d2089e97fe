//! The rows of the table: each workload with its peer and its target.

use conefit::nnls::Sum;
use conefit::separable::{Aggregate, Method};

use crate::Result;
use crate::data::{Problem, Sources};

pub struct Row {
    pub name: &'static str,
    pub problem: fn(&Sources) -> Result<Problem>,
    pub task: Task,
    pub peer: Peer,
    /// The peer's time over ours that is aimed for.
    pub target: f64,
}

#[derive(Clone, Copy)]
pub enum Task {
    Nnls(Sum),
    Sparse(usize),
    /// As many vertices as the dictionary has atoms.
    Extract(Method),
}

pub struct Peer {
    pub name: &'static str,
    /// Its name in `peers.py`.
    pub function: &'static str,
}

const SPAMS: Peer = Peer { name: "SPAMS NNLS", function: "spams_nnls" };
const SIMPLEX: Peer = Peer { name: "SPAMS simplex", function: "spams_simplex" };
const NUMPY_SPA: Peer = Peer { name: "NumPy SPA", function: "numpy_spa" };

const NNLS: Task = Task::Nnls(Sum::Free);
const SSPA: Method = Method::Sspa { p: Some(200), aggregate: Aggregate::Median };

const fn row(
    name: &'static str,
    problem: fn(&Sources) -> Result<Problem>,
    task: Task,
    peer: Peer,
    target: f64,
) -> Row {
    Row { name, problem, task, peer, target }
}

pub const ROWS: &[Row] = &[
    row("nnls jasper", Sources::jasper, NNLS, SPAMS, 20.0),
    row("nnls urban", Sources::urban, NNLS, SPAMS, 20.0),
    row("nnls urban, sum to 1", Sources::urban, Task::Nnls(Sum::One), SIMPLEX, 25.0),
    row("nnls cuprite", Sources::cuprite, NNLS, SPAMS, 8.0),
    row("nnls faces", Sources::faces, NNLS, SPAMS, 3.0),
    row("exact jasper, k = 2", Sources::jasper, Task::Sparse(2), SPAMS, 15.0),
    row("exact cuprite, k = 4", Sources::cuprite, Task::Sparse(4), SPAMS, 2.0),
    row("spa urban", Sources::urban, Task::Extract(Method::Spa), NUMPY_SPA, 2.0),
    row("sspa urban, p = 200", Sources::urban, Task::Extract(SSPA), NUMPY_SPA, 1.0 / 1.2),
];
