//! Virtual environments under `target`, so that nothing is installed for the user.

use std::path::PathBuf;
use std::process::Command;

use crate::{Result, command, root, run};

pub struct Environment {
    folder: PathBuf,
}

impl Environment {
    /// Creates the environment `name` with the packages that a file lists, unless it has them.
    pub fn prepare(name: &str, requirements: &str) -> Result<Self> {
        let environment = Self { folder: root().join("target").join(format!("{name}-venv")) };
        let (wanted, stamp) =
            (std::fs::read(root().join(requirements))?, environment.folder.join("installed"));
        if std::fs::read(&stamp).ok().as_ref() != Some(&wanted) {
            let python = std::env::var_os("PYTHON")
                .unwrap_or(if cfg!(windows) { "python" } else { "python3" }.into());
            run(command(python).args(["-m", "venv"]).arg(&environment.folder))?;
            run(environment.module("pip").args([
                "install",
                "--quiet",
                "--requirement",
                requirements,
            ]))?;
            std::fs::write(stamp, wanted)?;
        }
        Ok(environment)
    }

    /// Builds the wheel with this Cargo profile and installs it. The environment must already have
    /// maturin and the package's dependencies.
    pub fn install_conefit(&self, profile: &str) -> Result<()> {
        let wheels = self.folder.join("wheels");
        if wheels.exists() {
            std::fs::remove_dir_all(&wheels)?;
        }
        run(self
            .module("maturin")
            .args(["build", "--quiet", "--locked", "--profile", profile, "--out"])
            .arg(&wheels)
            .arg("--interpreter")
            .arg(self.interpreter()))?;
        let wheel = wheels.read_dir()?.next().ok_or("maturin built no wheel")??.path();
        run(self
            .module("pip")
            .args(["install", "--quiet", "--no-deps", "--force-reinstall"])
            .arg(wheel))
    }

    pub fn interpreter(&self) -> PathBuf {
        self.folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" })
    }

    /// `python -m name`.
    pub fn module(&self, name: &str) -> Command {
        let mut command = command(self.interpreter());
        command.args(["-m", name]);
        command
    }
}
