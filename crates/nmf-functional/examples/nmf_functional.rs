//! Resolves two overlapping peaks into smooth components.

use nmf_functional::nnls_core::{Budget, faer::Mat};
use nmf_functional::{Basis, Error, Points, Settings, factorize};

fn main() -> Result<(), Error> {
    let t = Vec::from_iter((0..60).map(f64::from));
    let peaks = Mat::from_fn(60, 2, |i, k| (-((t[i] - 20.0 * (k + 1) as f64) / 9.0).powi(2)).exp());
    let signals = peaks * Mat::from_fn(2, 12, |k, j| (if k == 0 { j } else { 11 - j }) as f64);
    let mut settings = Settings::default();
    settings.basis = "spline:12".parse::<Basis>().expect("it names a basis");
    let found = factorize::<f64>(&signals, Points::At(&t), 2, &settings, &Budget::default())?;
    assert!(found.factors.fit.summary.relative_error < 0.02);
    println!("between two points, the components are {:?}", found.curves.evaluate(&[20.5])?);
    Ok(())
}
