//! The workspace's own commands.

mod layers;
mod outside;
mod python;

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, ExitCode};

use crate::python::Environment;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage:
  cargo xtask test                      formatting, lints, the layer rule and every test
  cargo xtask test python               only those of the Python package
  cargo xtask test outside              only the examples, as projects outside the workspace
  cargo xtask reproduce [FILTER]        rerun the papers' experiments into docs/papers.md
  cargo xtask bench wide [FILTER] [--write]
                                        every algorithm and interface, on three sizes
  cargo xtask bench [FILTER] [--write]  time the workloads whose names contain FILTER beside
                                        their peers; --write updates docs/performance.md
  cargo xtask bench nmf [--write]       time NMF beside scikit-learn
  cargo xtask bench functional [--write]
                                        smooth NMF and its projections, beside an SDP
  cargo xtask bench factor [--write]    time multilayer factorization beside pyfaust
  cargo xtask bench scale [--write]     time the command on 4 GB scenes, with its heap capped
  cargo xtask bench dask [--write]      time two Dask workers beside the local call
  cargo xtask bench sweep [--write]     time NNLS from Python over many shapes
  cargo xtask bench reading [--write]   time the readers beside Python's usual ones
  cargo xtask bench sparse-study [--write]
                                        heuristics against the optimum, and the search's reach
  cargo xtask bench separable-study [--write]
                                        accuracy of unmixing, Brassens and the rank estimate";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.split_first() {
        Some((command, [])) if command == "test" => test(),
        Some((command, [part])) if command == "test" && part == "python" => test_python(),
        Some((command, [part])) if command == "test" && part == "outside" => outside::check(),
        Some((command, rest)) if command == "bench" => bench(rest),
        Some((command, rest)) if command == "reproduce" => reproduce(rest),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(error) = &outcome {
        eprintln!("error: {error}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

fn test() -> Result<()> {
    layers::check()?;
    run(cargo().args(["fmt", "--all", "--check"]))?;
    run(cargo().args([
        "clippy",
        "--workspace",
        "--all-targets",
        "--locked",
        "--",
        "-D",
        "warnings",
    ]))?;
    run(cargo()
        .args(["doc", "--workspace", "--no-deps", "--locked"])
        .env("RUSTDOCFLAGS", "-D warnings"))?;
    run(cargo().args(["test", "--workspace", "--locked"]))?;
    let solvers = ["nnls-core", "nnls-sparse", "nmf-separable", "nmf-alternating", "sparse-factor"];
    run(cargo()
        .args(["test", "--tests", "--locked", "--features", "nnls-core/test-avx2"])
        .args(solvers.iter().flat_map(|name| ["-p", name])))?;
    outside::check()?;
    test_python()
}

/// Lints both halves of the Python package, and tests its wheel as installed.
fn test_python() -> Result<()> {
    let python = Environment::prepare("test", "xtask/requirements.txt")?;
    run(python.module("ruff").args(["check", "."]))?;
    run(python.module("ruff").args(["format", "--check", "."]))?;
    run(&mut python.module("mypy"))?;
    run(cargo()
        .args(["clippy", "--package", "conefit-py", "--features", "python", "--locked"])
        .args(["--", "-D", "warnings"])
        .env("PYO3_PYTHON", python.interpreter()))?;
    python.install_conefit("dev")?;
    let settings = ["--mypy-config-file", "pyproject.toml"];
    run(python.module("mypy.stubtest").arg("conefit._conefit").args(settings))?;
    run(python.module("pytest").arg("--quiet"))
}

/// An environment with the peers and our release wheel.
fn with_peers() -> Result<Environment> {
    let python = Environment::prepare("bench", "benches/requirements.txt")?;
    python.install_conefit("release").map(|()| python)
}

fn reproduce(arguments: &[String]) -> Result<()> {
    run(command(with_peers()?.interpreter()).arg("benches/reproduce.py").args(arguments))
}

fn bench(arguments: &[String]) -> Result<()> {
    let python = with_peers();
    let script = match arguments.first().map(String::as_str) {
        Some("nmf") => Some("benches/nmf_study.py"),
        Some("functional") => Some("benches/functional_study.py"),
        Some("factor") => Some("benches/factor_study.py"),
        Some("scale") => Some("benches/scale_study.py"),
        Some("wide") => {
            run(cargo().args(["build", "--release", "--locked", "--package", "conefit-cli"]))?;
            Some("benches/wide.py")
        }
        Some("dask") => Some("benches/dask_study.py"),
        Some("reading") => Some("benches/reading.py"),
        Some("sweep") => Some("benches/sweep.py"),
        Some("sparse-study") => Some("benches/sparse_study.py"),
        Some("separable-study") => Some("benches/separable_study.py"),
        _ => None,
    };
    if let Some(script) = script {
        return run(command(python?.interpreter()).arg(script).args(&arguments[1..]));
    }
    let mut command = cargo();
    command.args(["run", "--release", "--package", "conefit-benches", "--"]).args(arguments);
    let adelie = || Environment::prepare("adelie", "benches/requirements-adelie.txt");
    for (flag, python) in [("--python", python), ("--adelie", adelie())] {
        match python {
            Ok(python) => drop(command.arg(flag).arg(python.interpreter())),
            Err(error) => eprintln!("Some peers could not be installed: {error}"),
        }
    }
    run(&mut command)
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

/// A command that runs at the root of the workspace.
fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    command
}

fn cargo() -> Command {
    command(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

fn run(command: &mut Command) -> Result<()> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    eprintln!("$ {line}");
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{line}` ended with {status}").into()),
        Err(error) => Err(format!("`{line}` could not start: {error}").into()),
    }
}
