//! Finds the fast transform in a dense Hadamard matrix.

use sparse_factor::nnls_core::Budget;
use sparse_factor::{Error, Permutation, butterfly, hadamard};

fn main() -> Result<(), Error> {
    let matrix = hadamard(64)?.to_dense(&Budget::default())?;
    let found = butterfly(matrix.as_ref(), Permutation::Auto, &Budget::default())?;
    assert!(found.relative_error < 1e-12);
    println!("{} nonzeros in place of 4096 entries", found.operator.nonzeros());
    Ok(())
}
