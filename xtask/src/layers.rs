//! The layer rule: which crate may depend on which. Tests may use more.

use std::path::Path;

use serde_json::Value;

use crate::{Result, cargo, root};

/// Each crate under `crates/` with those directly below it. It may also use whatever they lead to.
const BELOW: &[(&str, &[&str])] = &[
    ("nnls-core", &[]),
    ("nnls-sparse", &["nnls-core"]),
    ("nmf-separable", &["nnls-sparse"]),
    ("nmf-alternating", &["nnls-sparse"]),
    ("nmf-functional", &["nmf-alternating"]),
    ("sparse-factor", &["nnls-core"]),
    ("conefit-io", &["nnls-core"]),
    ("conefit", &["nmf-separable", "nmf-functional", "sparse-factor", "conefit-io"]),
    ("conefit-cli", &["conefit"]),
    ("conefit-py", &["conefit-cli"]),
];

/// Outside libraries that would drag a file format, an LP solver, a terminal or Python into a crate, by owner.
const OWNERS: &[(&str, &[&str])] = &[
    (
        "conefit-io",
        &["csv-core", "flate2", "hdf5-pure", "image", "npyz", "png", "quick-xml", "tiff", "zip"],
    ),
    ("nmf-functional", &["good_lp"]),
    ("conefit-cli", &["clap", "indicatif", "signal-hook"]),
    ("conefit-py", &["numpy", "pyo3"]),
];

pub fn check() -> Result<()> {
    let output = cargo().args(["metadata", "--no-deps", "--format-version", "1"]).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let metadata: Value = serde_json::from_slice(&output.stdout)?;
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    for package in items(&metadata["packages"]) {
        let name = package["name"].as_str().unwrap_or_default();
        let manifest = Path::new(package["manifest_path"].as_str().unwrap_or_default());
        if !manifest.starts_with(root().join("crates")) {
            continue;
        }
        for dependency in
            items(&package["dependencies"]).iter().filter(|entry| entry["kind"] != "dev")
        {
            allow(
                name,
                dependency["name"].as_str().unwrap_or_default(),
                dependency.get("path").is_some(),
            )?;
        }
    }
    Ok(())
}

fn allow(name: &str, dependency: &str, is_ours: bool) -> Result<()> {
    if !BELOW.iter().any(|layer| layer.0 == name) {
        return Err(format!("{name} has no place in the layers of xtask/src/layers.rs").into());
    }
    let owner = OWNERS.iter().find(|owner| owner.1.contains(&dependency)).map(|owner| owner.0);
    let allowed =
        if is_ours { leads_to(name, dependency) } else { owner.is_none_or(|owner| owner == name) };
    if allowed { Ok(()) } else { Err(format!("{name} must not depend on {dependency}").into()) }
}

fn leads_to(from: &str, to: &str) -> bool {
    let mut below = BELOW.iter().filter(|layer| layer.0 == from).flat_map(|layer| layer.1);
    below.any(|&next| next == to || leads_to(next, to))
}

#[cfg(test)]
mod tests {
    use super::allow;

    #[test]
    fn only_downward_dependencies_are_allowed() {
        assert!(allow("conefit-cli", "nnls-core", true).is_ok());
        assert!(allow("nnls-core", "rayon", false).is_ok());
        assert!(allow("nnls-core", "nnls-sparse", true).is_err());
        assert!(allow("nmf-separable", "conefit-io", true).is_err());
        assert!(allow("nnls-sparse", "clap", false).is_err());
        assert!(allow("conefit-cli", "pyo3", false).is_err());
        assert!(allow("newcomer", "rayon", false).is_err());
    }
}
