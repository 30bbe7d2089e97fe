//! What is asked for, and how it is to be found.

use nnls_core::Sum;

/// A sparse problem.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// How many coefficients may be nonzero.
    pub sparsity: Sparsity,
    /// Exact by default.
    pub method: Method,
    /// A constraint on the sum of each column. A shade does not count as a nonzero.
    pub sum: Sum,
    /// A label for each atom. A column uses at most one atom with each label.
    pub groups: Option<Vec<usize>>,
    /// Atoms that do not count as nonzeros.
    pub always: Vec<usize>,
    /// The most subproblems that a search may visit for one column.
    pub node_limit: Option<u64>,
}

/// A limit on the nonzero coefficients.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sparsity {
    /// None, other than what the groups impose.
    #[default]
    Any,
    /// At most `k` in each column.
    PerColumn {
        /// The limit.
        k: usize,
    },
    /// At most this many in the whole matrix, shared out by Salmon (Nadisic et al. 2022).
    Total {
        /// The limit.
        nonzeros: usize,
    },
    /// A total of `k` times the number of columns, rounded to the nearest whole number.
    Mean {
        /// The limit.
        k: f64,
    },
}

/// How supports are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// [`Walk`](Self::Walk) or [`Arborescent`](Self::Arborescent), by expected cost.
    #[default]
    Exact,
    /// Exact: every support, once for all columns.
    Walk,
    /// Exact: branch and bound on whether an atom is in or out.
    Arborescent,
    /// Exact: branch and bound that deletes one atom per level, as Nadisic et al. (2020) published
    /// it. It stalls beyond a few dozen atoms.
    Deletion,
    /// The supports along the path of the l1 penalty, each refitted by NNLS.
    Homotopy,
    /// Adds the atom most correlated with the residual (Nguyen et al. 2019).
    Nnomp,
    /// Adds the atom that lowers the residual most (Nguyen et al. 2019).
    Nnols,
    /// Halts Lawson and Hanson's method at k nonzeros: sNNLS (Peharz and Pernkopf 2012).
    Forward,
    /// Drops the smallest coefficient of the NNLS solution until k are left: rsNNLS (the same).
    Reverse,
}

impl Settings {
    /// At most `k` nonzeros per column.
    pub fn new(k: usize) -> Self {
        Self::with_sparsity(Sparsity::PerColumn { k })
    }

    /// The defaults, with this limit.
    pub fn with_sparsity(sparsity: Sparsity) -> Self {
        Self { sparsity, ..Self::default() }
    }
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 9] = [
        Self::Exact,
        Self::Walk,
        Self::Arborescent,
        Self::Deletion,
        Self::Homotopy,
        Self::Nnomp,
        Self::Nnols,
        Self::Forward,
        Self::Reverse,
    ];

    /// The name in every interface, such as `"nnomp"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Walk => "walk",
            Self::Arborescent => "arborescent",
            Self::Deletion => "deletion",
            Self::Homotopy => "homotopy",
            Self::Nnomp => "nnomp",
            Self::Nnols => "nnols",
            Self::Forward => "forward",
            Self::Reverse => "reverse",
        }
    }

    /// Whether it proves its answer optimal.
    pub fn is_exact(self) -> bool {
        matches!(self, Self::Exact | Self::Walk | Self::Arborescent | Self::Deletion)
    }
}

impl Sparsity {
    /// The nonzeros that this many columns share, if they share any.
    pub(crate) fn budget(self, columns: usize) -> Result<Option<usize>, crate::Error> {
        match self {
            Self::Total { nonzeros } => Ok(Some(nonzeros)),
            Self::Mean { k } if (0.0..f64::INFINITY).contains(&k) => {
                Ok(Some((k * columns as f64).round() as usize))
            }
            Self::Mean { k } => Err(crate::Error::Mean { k }),
            _ => Ok(None),
        }
    }
}
