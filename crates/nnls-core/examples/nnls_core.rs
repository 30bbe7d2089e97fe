//! Fits two known spectra to a sample.

use nnls_core::{Budget, Error, Settings, faer::mat, solve};

fn main() -> Result<(), Error> {
    let spectra = mat![[1.0_f64, 0.0], [0.0, 2.0], [0.0, 0.0]];
    let fit = solve(
        spectra.as_ref(),
        &mat![[-3.0], [4.0], [4.0]],
        &Settings::default(),
        &Budget::default(),
    )?;
    assert_eq!(fit.coefficients, [0.0, 2.0]);
    println!("{}, with a residual of {}", fit.summary.status, fit.residual_norm[0]);
    Ok(())
}
