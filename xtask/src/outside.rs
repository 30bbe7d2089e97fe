//! The crates as their users meet them: each as the only dependency of a project outside the workspace.

use std::fmt::Write;
use std::fs;

use crate::{Result, cargo, root, run};

const SOLVERS: [&str; 6] = [
    "nnls-core",
    "nnls-sparse",
    "nmf-separable",
    "nmf-alternating",
    "nmf-functional",
    "sparse-factor",
];
const FEATURES: [&str; 7] = ["", "factor", "functional", "io", "nmf", "separable", "sparse"];

/// What the manual's Rust examples take for granted.
const GIVEN: &str = "
    use conefit::{Budget, faer::Mat};
    let wavelengths = Vec::from_iter((0..120).map(|at| 1.0 + at as f64 / 100.0));
    let a = Mat::from_fn(120, 8, |i, k| (wavelengths[i] * (k + 1) as f64).sin().powi(2));
    let b = &a * Mat::from_fn(8, 120, |k, j| ((k * j) % 5) as f64);
    let (m, x, y, budget) = (b.clone(), b.clone(), b.clone(), Budget::default());
";

/// Runs each solver's example and the manual's, and checks the umbrella with each feature alone.
pub fn check() -> Result<()> {
    let folder = root().join("target/outside");
    let mut projects =
        vec![("manual", Vec::from_iter(SOLVERS.into_iter().chain(["conefit"])), manual()?)];
    for name in SOLVERS {
        projects.push((
            name,
            vec![name],
            fs::read_to_string(
                root()
                    .join("crates")
                    .join(name)
                    .join("examples")
                    .join(name.replace('-', "_"))
                    .with_extension("rs"),
            )?,
        ));
    }
    for (name, dependencies, source) in &projects {
        let mut manifest =
            format!("[package]\nname = \"use-{name}\"\nedition = \"2024\"\n[dependencies]\n");
        for dependency in dependencies {
            let features = if *dependency == "conefit" {
                ", default-features = false, features = [\"sparse\"]"
            } else {
                ""
            };
            writeln!(
                manifest,
                "{dependency} = {{ path = \"../../../crates/{dependency}\"{features} }}"
            )?;
        }
        fs::create_dir_all(folder.join(name).join("src"))?;
        fs::write(folder.join(name).join("Cargo.toml"), manifest)?;
        fs::write(folder.join(name).join("src/main.rs"), source)?;
    }
    let members = Vec::from_iter(projects.iter().map(|project| project.0));
    fs::write(
        folder.join("Cargo.toml"),
        format!(
            "[workspace]\nresolver = \"3\"\nmembers = {members:?}\n[profile.dev]\ndebug = false\n"
        ),
    )?;
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    for name in members {
        run(cargo().current_dir(&folder).args([
            "run",
            "--quiet",
            "--package",
            &format!("use-{name}"),
        ]))?;
    }
    FEATURES.into_iter().try_for_each(|feature| {
        run(cargo().args([
            "check",
            "--quiet",
            "--locked",
            "--package",
            "conefit",
            "--no-default-features",
            "--features",
            feature,
        ]))
    })
}

/// A program with every block of Rust in the README and the manual.
fn manual() -> Result<String> {
    let mut source =
        format!("#![allow(unused)]\nfn main() -> Result<(), Box<dyn std::error::Error>> {{{GIVEN}");
    let mut pages = vec![root().join("README.md")];
    for entry in root().join("docs").read_dir()? {
        pages.extend(
            Some(entry?.path()).filter(|path| path.extension().is_some_and(|it| it == "md")),
        );
    }
    for page in pages {
        for block in fs::read_to_string(page)?
            .split("```")
            .skip(1)
            .step_by(2)
            .filter_map(|it| it.strip_prefix("rust"))
        {
            writeln!(source, "{{{block}}}")?;
        }
    }
    Ok(source + "Ok(())\n}\n")
}
