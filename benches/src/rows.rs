//! The rows of the table: each workload with its peer and its target.

use conefit::nnls::Sum;
use conefit::separable::{Aggregate, Method, SparseModel};
use serde_json::{Value, json};

use crate::Result;
use crate::data::{Problem, Sources, gaussian, three_bands};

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
    /// A budget of this many nonzeros per column on average.
    Salmon(f64),
    /// As many vertices as the dictionary has atoms.
    Extract(Method),
    /// The same by default, with abundances.
    Unmix,
}

impl Task {
    /// Our own function in `peers.py`, with its keywords.
    pub fn in_python(self) -> (&'static str, Value) {
        match self {
            Self::Nnls(sum) => {
                ("conefit_nnls", json!({ "sum": (sum == Sum::One).then_some("eq") }))
            }
            Self::Sparse(k) => ("conefit_sparse", json!({ "k": k })),
            Self::Salmon(k) => ("conefit_sparse", json!({ "mean_k": k })),
            Self::Extract(method @ (Method::Sspa { p, .. } | Method::Svca { p, .. })) => {
                ("conefit_extract", json!({ "method": method.name(), "p": p }))
            }
            Self::Extract(Method::Brassens(model)) => {
                ("conefit_extract", json!({ "method": "brassens", "k": model.k }))
            }
            Self::Unmix => ("conefit_unmix", json!({})),
            Self::Extract(method) => ("conefit_extract", json!({ "method": method.name() })),
        }
    }
}

pub struct Peer {
    pub name: &'static str,
    /// Its name in `peers.py`.
    pub function: &'static str,
}

impl Peer {
    /// Its function in `peers.py`, with its keywords.
    pub fn call(&self, task: Task) -> (&'static str, Value) {
        (self.function, if self.function == SCIP.function { task.in_python().1 } else { json!({}) })
    }
}

const SPAMS: Peer = Peer { name: "SPAMS NNLS", function: "spams_nnls" };
const SIMPLEX: Peer = Peer { name: "SPAMS simplex", function: "spams_simplex" };
const SCIPY: Peer = Peer { name: "SciPy NNLS", function: "scipy_nnls" };
const SCIP: Peer = Peer { name: "SCIP, big-M", function: "scip_miqp" };
const ADELIE: Peer = Peer { name: "adelie BVLS", function: "adelie_bvls" };
const NUMPY_SPA: Peer = Peer { name: "NumPy SPA", function: "numpy_spa" };
const ARCHETYPES: Peer = Peer { name: "SPAMS archetypes", function: "spams_archetypes" };

const NNLS: Task = Task::Nnls(Sum::Free);
const SSPA: Method = Method::Sspa { p: Some(200), aggregate: Aggregate::Median };
const SVCA: Method = Method::Svca { p: Some(200), aggregate: Aggregate::Median };
const BRASSENS: Method = Method::Brassens(SparseModel { k: 2, tolerance: None });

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
    row("nnls library", |data| data.minerals("many", 1, 500), NNLS, SPAMS, 3.0),
    row("nnls one 20 x 10", |_| Ok(gaussian(20, 10)), NNLS, SCIPY, 2.0),
    row("nnls one 4000 x 2000", |_| Ok(gaussian(4000, 2000)), NNLS, ADELIE, 2.0),
    row("exact jasper, k = 2", Sources::jasper, Task::Sparse(2), SPAMS, 15.0),
    row("exact jasper, Salmon at 1.8", Sources::jasper, Task::Salmon(1.8), SPAMS, 6.0),
    row("exact cuprite, k = 4", Sources::cuprite, Task::Sparse(4), SPAMS, 2.0),
    row("exact signatures, k = 5", Sources::signatures, Task::Sparse(5), SCIPY, 1.0 / 4.0),
    row("exact signatures, k = 7", Sources::signatures, Task::Sparse(7), SCIPY, 1.0 / 25.0),
    row("exact fifth, k = 4", |data| data.minerals("fifth_k4", 5, 10), Task::Sparse(4), SCIP, 1e4),
    row(
        "exact library, k = 4",
        |data| data.minerals("full_k4", 1, 10),
        Task::Sparse(4),
        SCIPY,
        1.0 / 25.0,
    ),
    row(
        "exact library, k = 5",
        |data| data.minerals("full_k5", 1, 10),
        Task::Sparse(5),
        SCIPY,
        1.0 / 25.0,
    ),
    row("spa urban", Sources::urban, Task::Extract(Method::Spa), NUMPY_SPA, 2.0),
    row("snpa urban", Sources::urban, Task::Extract(Method::Snpa), NUMPY_SPA, 1.0 / 1.5),
    row("sspa urban, p = 200", Sources::urban, Task::Extract(SSPA), NUMPY_SPA, 1.0 / 1.2),
    row("svca urban, p = 200", Sources::urban, Task::Extract(SVCA), NUMPY_SPA, 1.0 / 2.5),
    row("unmix jasper", Sources::jasper, Task::Unmix, ARCHETYPES, 30.0),
    row("brassens, 3 x 100,000 at 50 dB", |_| three_bands(), Task::Extract(BRASSENS), SCIPY, 1.0),
];
