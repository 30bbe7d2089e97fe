//! A temporary working folder with a small planted problem in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use conefit::faer::{Mat, MatRef, mat};
use conefit::io::{self, Dataset, Format, Order, Source};
use serde_json::Value;

pub struct Sandbox(tempfile::TempDir);

/// Two components of three features.
pub fn components() -> Mat<f64> {
    mat![[4.0, 0.0], [1.0, 1.0], [0.0, 2.0]]
}

/// Six samples, of which the first two are pure.
pub fn coefficients() -> Mat<f64> {
    mat![[1.0, 0.0, 0.5, 0.25, 0.0, 0.75], [0.0, 1.0, 0.5, 0.25, 0.0, 0.125]]
}

pub fn data() -> Mat<f64> {
    components() * coefficients()
}

pub fn by_columns(matrix: MatRef<'_, f64>) -> Vec<f64> {
    matrix.col_iter().flat_map(|column| column.iter().copied()).collect()
}

#[track_caller]
pub fn check_close(found: MatRef<'_, f64>, expected: MatRef<'_, f64>) {
    assert_eq!(found.shape(), expected.shape());
    assert!((found - expected).norm_l2() < 1e-6, "{found:?} is not {expected:?}");
}

impl Sandbox {
    /// Holds the [`components`] as `a.npy` and the [`data`] as `b.npy`.
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        sandbox.put("a.npy", components().as_ref());
        sandbox.put("b.npy", data().as_ref());
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn put(&self, name: &str, matrix: MatRef<'_, f64>) {
        let shape = [matrix.nrows(), matrix.ncols()];
        self.put_dataset(name, &Dataset::new(by_columns(matrix), &shape, Order::F).unwrap());
    }

    pub fn put_text(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn put_vector(&self, name: &str, values: &[f64]) {
        self.put_dataset(name, &Dataset::new(values.to_vec(), &[values.len()], Order::F).unwrap());
    }

    pub fn put_sparse(&self, name: &str, matrix: MatRef<'_, f64>) {
        let height = matrix.nrows() as u32;
        let entries = by_columns(matrix).into_iter().zip(0..).filter(|&(value, _)| value != 0.0);
        let (rows, columns, values): (Vec<_>, Vec<_>, Vec<_>) =
            entries.map(|(value, at)| (at % height, at / height, value)).collect();
        let data = Dataset::from_triplets(matrix.shape(), &rows, &columns, values);
        self.put_dataset(name, &data.unwrap());
    }

    pub fn put_dataset(&self, name: &str, data: &Dataset) {
        let format = Format::from_extension(name.rsplit('.').next().unwrap()).unwrap();
        io::write(&self.path(name), format, "x", data).unwrap();
    }

    /// An array in the usual results folder.
    pub fn result(&self, name: &str) -> Dataset {
        io::read(&Source::parse(self.path("conefit-out").join(name))).unwrap().data
    }

    pub fn matrix(&self, name: &str) -> Mat<f64> {
        self.result(name).to_matrix()
    }

    /// The cells of a table in the usual results folder.
    pub fn table(&self, name: &str) -> Vec<Vec<String>> {
        let path = self.path("conefit-out").join(name);
        let rows = csv::ReaderBuilder::new().has_headers(false).from_path(path).unwrap();
        rows.into_records().map(|row| row.unwrap().iter().map(str::to_owned).collect()).collect()
    }

    /// The width of a map, and the position of each pixel on the colour scale, row by row.
    pub fn map(&self, component: usize) -> (usize, Vec<u8>) {
        self.decode_map(component, png::Transformations::IDENTITY)
    }

    pub fn map_opacity(&self, component: usize) -> Vec<u8> {
        let (_, colours) = self.decode_map(component, png::Transformations::ALPHA);
        colours.chunks(4).map(|colour| colour[3]).collect()
    }

    fn decode_map(&self, component: usize, how: png::Transformations) -> (usize, Vec<u8>) {
        let file = fs::read(self.path(&format!("conefit-out/maps/component_{component}.png")));
        let mut decoder = png::Decoder::new(std::io::Cursor::new(file.unwrap()));
        decoder.set_transformations(how);
        let mut reader = decoder.read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        (reader.next_frame(&mut pixels).unwrap().width as usize, pixels)
    }

    /// Everything under a folder, by relative path. Folders have no bytes.
    pub fn tree(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let mut tree = BTreeMap::new();
        for entry in fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            if entry.path().is_dir() {
                let inner = self.tree(Path::new(folder).join(&name).to_str().unwrap());
                tree.extend(
                    inner.into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)),
                );
            }
            tree.insert(name, fs::read(entry.path()).unwrap_or_default());
        }
        tree
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_conefit-under-test"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    #[track_caller]
    pub fn succeed(&self, line: &str) -> Output {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        output
    }

    #[track_caller]
    pub fn text(&self, line: &str) -> String {
        String::from_utf8(self.succeed(line).stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_slice(&self.succeed(&format!("{line} --json")).stdout).unwrap()
    }

    /// Checks the exit status and the message, and that no file or folder has changed.
    #[track_caller]
    pub fn check_fails(&self, line: &str, status: i32, words: &str) {
        let before = self.tree("");
        let output = self.command(line).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{line}: {message}");
        assert!(message.contains(words) && output.stdout.is_empty(), "{line}: {message}");
        assert!(self.tree("") == before, "{line} changed some file");
    }
}
