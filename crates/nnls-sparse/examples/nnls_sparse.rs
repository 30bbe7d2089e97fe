//! Proves which two of three atoms explain a sample best.

use nnls_sparse::nnls_core::{Budget, faer::Mat, faer::mat};
use nnls_sparse::{Error, Settings, solve};

fn main() -> Result<(), Error> {
    let (atoms, sample) = (Mat::<f64>::identity(3, 3), mat![[3.0], [4.0], [12.0]]);
    let fit = solve(atoms.as_ref(), &sample, &Settings::new(2), &Budget::default())?;
    assert_eq!(fit.coefficients, [0.0, 4.0, 12.0]);
    println!("{}: no pair leaves less than {}", fit.summary.status, fit.lower_bound[0]);
    Ok(())
}
