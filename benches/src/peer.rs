//! Runs `peers.py` on the same arrays, each time in a process of its own.

use std::path::Path;
use std::process::{Command, Stdio};

use conefit::faer::Mat;
use conefit::io::{self, Dataset, Format, Order};
use serde_json::Value;
use tempfile::TempDir;

use crate::data::{self, Problem};
use crate::{Result, TURN};

pub struct Session {
    folder: TempDir,
}

impl Session {
    pub fn new(problem: &Problem) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        for (name, matrix) in [("a", &problem.a), ("b", &problem.b)] {
            let data = Dataset::new(
                matrix.values.clone(),
                &<[usize; 2]>::from(matrix.view().shape()),
                Order::F,
            )?;
            io::write(&folder.path().join(format!("{name}.npy")), Format::Npy, name, &data)?;
        }
        Ok(Self { folder })
    }

    /// The seconds that each call took, over one turn.
    pub fn time(&self, python: &Path, (function, keywords): &(&str, Value)) -> Result<Vec<f64>> {
        let output = Command::new(python)
            .arg(data::root().join("benches/peers.py"))
            .arg(self.folder.path())
            .args([
                *function,
                &keywords.to_string(),
                &TURN.0.as_secs_f64().to_string(),
                &TURN.1.to_string(),
            ])
            .stderr(Stdio::inherit())
            .output()?;
        if !output.status.success() {
            return Err(format!("{function} failed").into());
        }
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// What the function timed last returned.
    pub fn answer(&self) -> Result<Mat<f64>> {
        data::read(&self.folder.path().join("answer.npy"))
    }
}
