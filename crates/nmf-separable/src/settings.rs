//! What is looked for, and by which method.

use faer::MatRef;

/// The default group is this fraction of an even share of the samples. A median still lands on a
/// material that fills half of its group.
const GROUPS_PER_SHARE: usize = 20;
/// A median of this many samples has a twenty-fifth of their noise; more would only blur it.
const LARGEST_DEFAULT_GROUP: usize = 1000;

/// Which vertices are looked for. A number converts to a search for that many.
#[derive(Clone, Copy, Debug, Default)]
pub struct Search<'a> {
    /// The number of vertices, the fixed ones included. Without one it is
    /// [estimated](crate::estimate_rank), or found by [`Method::Brassens`] or [`Method::Kssnpa`].
    pub rank: Option<usize>,
    /// Known vertices, in any units. They come first in the result, unchanged.
    pub fixed: Option<MatRef<'a, f64>>,
    /// The same seed gives the same result. SPA, SNPA, SSPA and kSSNPA draw nothing.
    pub seed: u64,
}

impl From<usize> for Search<'_> {
    fn from(rank: usize) -> Self {
        Self { rank: Some(rank), ..Self::default() }
    }
}

impl Search<'_> {
    /// The number of fixed vertices.
    pub fn fixed_count(&self) -> usize {
        self.fixed.map_or(0, |fixed| fixed.ncols())
    }
}

/// How vertices are extracted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    /// The algorithm.
    pub method: Method,
}

/// An algorithm that finds vertices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Sets outliers aside, refines the best of many runs of SPA and SVCA, and reaches beyond the
    /// samples where they prove that none is pure. [`Choice`](crate::Choice) says what it did.
    #[default]
    Auto,
    /// The successive projection algorithm (Araújo et al. 2001; Gillis and Vavasis 2014): each
    /// vertex is the column farthest from the span of the earlier ones.
    ///
    /// Squared distances within a relative 1e-6 are tied; the larger norm wins, then the lower
    /// index. A single outlier becomes a vertex.
    Spa,
    /// The successive nonnegative projection algorithm (Gillis 2014): as SPA, with the distance to
    /// the convex hull of the earlier vertices and the origin, which is solved exactly. There may
    /// be more vertices than rows.
    Snpa,
    /// Vertex component analysis (Nascimento and Bioucas-Dias 2005), in the form of
    /// [`Svca`](Self::Svca) with `p = 1`.
    Vca,
    /// The latent simplex algorithm (Bhattacharyya and Kannan 2020): each vertex is the aggregate
    /// of the `p` columns that reach farthest, either way, along a random leading direction.
    Alls {
        /// Columns per vertex, with the default of [`Sspa`](Self::Sspa).
        p: Option<usize>,
        /// How they become one vertex. The published method takes the mean.
        aggregate: Aggregate,
    },
    /// Smoothed SPA (Nadisic, Gillis and Kervazo 2021): each vertex is the aggregate of the `p`
    /// columns that reach farthest in the direction that SPA would take.
    Sspa {
        /// Columns per vertex. The default is `columns / (20 rank)`, kept within `1..=1000`.
        p: Option<usize>,
        /// How they become one vertex.
        aggregate: Aggregate,
    },
    /// Smoothed VCA (the same): each vertex is the aggregate, within the leading subspace, of the
    /// `p` columns at the farther end of a random direction. It may have negative entries.
    Svca {
        /// Columns per vertex, with the default of [`Sspa`](Self::Sspa).
        p: Option<usize>,
        /// How they become one vertex.
        aggregate: Aggregate,
    },
    /// The candidates of [`Brassens`](Self::Brassens), before those that are mixtures are dropped.
    Kssnpa(SparseModel),
    /// Sparse separable NMF (Nadisic, Vandaele, Cohen and Gillis 2020): every column is a mix of at
    /// most `k` vertices, which may lie inside the hull of the others and outnumber the rows.
    ///
    /// Where no exact factorization exists, vertices are added and moved to lower the `k`-sparse
    /// error. That is an extension of the published method.
    Brassens(SparseModel),
}

/// Every column is a mix of a few vertices.
#[derive(Clone, Copy, Debug)]
pub struct SparseModel {
    /// The most vertices in one column.
    pub k: usize,
    /// A column is explained if its residual norm is at most this times the sum of its magnitudes.
    /// The default is 1e-12 times the largest norm of a column so scaled, or 1e-7 for `f32` values.
    pub tolerance: Option<f64>,
}

impl PartialEq for SparseModel {
    fn eq(&self, other: &Self) -> bool {
        (self.k, self.tolerance.map(f64::to_bits)) == (other.k, other.tolerance.map(f64::to_bits))
    }
}

impl Eq for SparseModel {}

/// How a group of columns becomes one vertex, row by row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Aggregate {
    /// Withstands outliers, and a `p` that is too large.
    #[default]
    Median,
    /// Removes more Gaussian noise when `p` is known to be safe.
    Mean,
}

/// The parameters that a user may give beside the name of a method.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parameters {
    /// Columns per vertex.
    pub p: Option<usize>,
    /// How they become one vertex.
    pub aggregate: Option<Aggregate>,
    /// The most vertices in one column. Methods without a [`SparseModel`] ignore it.
    pub k: Option<usize>,
    /// As [`SparseModel::tolerance`].
    pub tolerance: Option<f64>,
}

/// Why a name and its parameters make no method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// The name is not in [`Method::NAMES`].
    Name,
    /// `p` or `aggregate` was given to a method without groups.
    Groups,
    /// A tolerance was given to a method without a [`SparseModel`].
    Tolerance,
    /// The method needs `k`.
    NoK,
}

impl Method {
    /// Every [`name`](Self::name).
    pub const NAMES: [&str; 9] =
        ["auto", "spa", "snpa", "vca", "alls", "sspa", "svca", "kssnpa", "brassens"];

    /// The method of this name. Without a name it is SSPA if `p` or `aggregate` is given, and
    /// otherwise the default.
    ///
    /// # Errors
    /// If there is no such method, or it does not take these parameters.
    pub fn named(name: Option<&str>, parameters: Parameters) -> Result<Self, Mismatch> {
        let Parameters { p, aggregate, k, tolerance } = parameters;
        let wants_groups = p.is_some() || aggregate.is_some();
        let model = k.map(|k| SparseModel { k, tolerance }).ok_or(Mismatch::NoK);
        let method = match name.unwrap_or(if wants_groups { "sspa" } else { "auto" }) {
            "auto" => Self::Auto,
            "spa" => Self::Spa,
            "snpa" => Self::Snpa,
            "vca" => Self::Vca,
            "alls" => Self::Alls { p, aggregate: aggregate.unwrap_or(Aggregate::Mean) },
            "sspa" => Self::Sspa { p, aggregate: aggregate.unwrap_or_default() },
            "svca" => Self::Svca { p, aggregate: aggregate.unwrap_or_default() },
            "kssnpa" => Self::Kssnpa(model?),
            "brassens" => Self::Brassens(model?),
            _ => return Err(Mismatch::Name),
        };
        if wants_groups && method.aggregate().is_none() {
            Err(Mismatch::Groups)
        } else if tolerance.is_some() && method.sparse_model().is_none() {
            Err(Mismatch::Tolerance)
        } else {
            Ok(method)
        }
    }

    /// The name used on the command line, in files and in Python, such as `"sspa"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Spa => "spa",
            Self::Snpa => "snpa",
            Self::Vca => "vca",
            Self::Alls { .. } => "alls",
            Self::Sspa { .. } => "sspa",
            Self::Svca { .. } => "svca",
            Self::Kssnpa(_) => "kssnpa",
            Self::Brassens(_) => "brassens",
        }
    }

    /// The number of columns per vertex, on data with this many `columns`. It is 1 for a method
    /// without `p`.
    pub fn group_size(self, columns: usize, rank: usize) -> usize {
        let usual = (columns / rank.max(1) / GROUPS_PER_SHARE).clamp(1, LARGEST_DEFAULT_GROUP);
        match self {
            Self::Alls { p, .. } | Self::Sspa { p, .. } | Self::Svca { p, .. } => {
                p.unwrap_or(usual)
            }
            _ => 1,
        }
    }

    /// How groups become vertices, for a method with `p`.
    pub fn aggregate(self) -> Option<Aggregate> {
        match self {
            Self::Alls { aggregate, .. }
            | Self::Sspa { aggregate, .. }
            | Self::Svca { aggregate, .. } => Some(aggregate),
            _ => None,
        }
    }

    /// The model of Brassens or kSSNPA.
    pub fn sparse_model(self) -> Option<SparseModel> {
        if let Self::Kssnpa(model) | Self::Brassens(model) = self { Some(model) } else { None }
    }

    /// Whether distances are to a hull or a cone, so that vertices may be dependent.
    pub(crate) fn uses_hull(self) -> bool {
        self == Self::Snpa || self.sparse_model().is_some()
    }

    /// Whether vertices are sought along random directions in the leading subspace.
    pub(crate) fn draws_directions(self) -> bool {
        matches!(self, Self::Vca | Self::Alls { .. } | Self::Svca { .. })
    }

    pub(crate) fn with_group_size(mut self, size: usize) -> Self {
        if let Self::Alls { p, .. } | Self::Sspa { p, .. } | Self::Svca { p, .. } = &mut self {
            *p = Some(size);
        }
        self
    }
}

impl Aggregate {
    /// Both of them.
    pub const ALL: [Self; 2] = [Self::Median, Self::Mean];

    /// The name used on the command line, in files and in Python, such as `"median"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Median => "median",
            Self::Mean => "mean",
        }
    }

    /// Aggregates `values`, which must not be empty, and may reorder them.
    pub(crate) fn of(self, values: &mut [f64]) -> f64 {
        let count = values.len();
        match self {
            Self::Median => {
                let (below, &mut middle, _) =
                    values.select_nth_unstable_by(count / 2, f64::total_cmp);
                if count % 2 == 1 {
                    return middle;
                }
                middle.midpoint(below.iter().copied().fold(f64::NEG_INFINITY, f64::max))
            }
            Self::Mean => {
                let scale = crate::projector::normalize_scale(values);
                values.iter().sum::<f64>() / count as f64 / scale
            }
        }
    }
}
