//! What can be wrong with the input.

use nnls_core::Status;

/// Bad input. Rows and columns are counted from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant and fields")]
pub enum Error {
    #[error(transparent)]
    Input(#[from] nnls_core::Error),

    #[error(transparent)]
    Sparse(#[from] nnls_sparse::Error),

    #[error(
        "the rank is {rank}, but must be from 1 to {} for data with {rows} rows and {cols} columns",
        rows.min(cols)
    )]
    Rank { rank: usize, rows: usize, cols: usize },

    #[error("the rank is {rank}, but must be from 1 to the number of samples, {cols}")]
    HullRank { rank: usize, cols: usize },

    #[error("this method needs a rank when it is stepped from outside")]
    NoRank,

    #[error("the run stopped ({status}) before the rank was estimated")]
    NoEstimate { status: Status },

    #[error("the rank is {rank}, but it counts the fixed components, of which there are {fixed}")]
    TooManyFixed { rank: usize, fixed: usize },

    #[error("the fixed components have {found} rows, but the data has {rows}")]
    FixedRows { found: usize, rows: usize },

    #[error("fixed component {col} (counting from 0) is zero, or a combination of those before it")]
    FixedDependent { col: usize },

    #[error("the rank is {rank}, but {found} of the samples already explain all others")]
    Explained { rank: usize, found: usize },

    #[error("p is {p}, but must be from 1 to the number of samples, {cols}")]
    GroupSize { p: usize, cols: usize },

    #[error("the norm of column {col} (counting from 0) is above 1e305; scale the data down")]
    TooLarge { col: usize },

    #[error("the rank is {rank}, but {}", directions(*found))]
    RankDeficient { rank: usize, found: usize },

    #[error(
        "with p = {p}, the groups of samples give only {found} of {rank} independent components; \
         lower p or the rank"
    )]
    GroupsOverlap { rank: usize, found: usize, p: usize },

    #[error("the run stopped ({status}) before it had met a sample that is not zero")]
    NothingFound { status: Status },

    #[error("component {component} is too large or too small for f{bits}; rescale the data")]
    OutOfRange { component: usize, bits: usize },

    #[error("the components have {found} rows, but the reference has {reference}")]
    ReferenceRows { found: usize, reference: usize },

    #[error("column {col} (counting from 0) of the {input} is zero, so it has no angle")]
    ZeroColumn { input: nnls_core::Input, col: usize },
}

fn directions(found: usize) -> String {
    let count = match found {
        0 => return "every sample is zero".to_owned(),
        1 => "1 independent direction".to_owned(),
        _ => format!("{found} independent directions"),
    };
    format!("the data has only {count}; any other is negligible next to its largest sample")
}
