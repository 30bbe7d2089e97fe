//! What can be wrong with a sparse problem.

/// Bad input. Atoms are counted from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant and fields")]
pub enum Error {
    /// The dictionary or the data is at fault.
    #[error(transparent)]
    Input(#[from] nnls_core::Error),

    #[error("the method {method} does not take {option}; the method exact does")]
    Unsupported { method: &'static str, option: &'static str },

    #[error("there are {found} group labels, but the dictionary has {atoms} atoms")]
    GroupCount { found: usize, atoms: usize },

    #[error("atom {atom} is to be always allowed, but the dictionary has {atoms} atoms")]
    NoSuchAtom { atom: usize, atoms: usize },

    #[error("the mean number of nonzeros is {k}, but must be finite and not negative")]
    Mean { k: f64 },

    #[error(
        "coefficients that sum to 1 need a nonzero in every column: {needed} in all, not {allowed}"
    )]
    TooFewNonzeros { needed: usize, allowed: usize },

    #[error("a front has a limit per column, not one for the whole matrix")]
    FrontOfTotal,

    #[error(
        "there are over {limit:e} ways to choose up to {k} of {atoms} atoms, too many for the walk; \
         use the method exact"
    )]
    TooManySupports { atoms: usize, k: usize, limit: f64 },

    #[error("the dictionary has {atoms} atoms, but the sparse solvers take at most {limit}")]
    TooManyAtoms { atoms: usize, limit: usize },
}
