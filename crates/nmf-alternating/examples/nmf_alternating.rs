//! Factors a matrix of nonnegative rank two.

use nmf_alternating::nnls_core::{Budget, faer::mat};
use nmf_alternating::{Error, Settings, factorize};

fn main() -> Result<(), Error> {
    let data = mat![[1.0, 0.0, 2.0], [0.0, 3.0, 3.0], [1.0, 3.0, 5.0]];
    let found = factorize::<f64>(&data, 2, &Settings::default(), &Budget::default())?;
    assert!((&found.w * found.fit.x() - &data).norm_max() < 1e-6);
    println!("{} after {} iterations", found.status, found.history.len());
    Ok(())
}
