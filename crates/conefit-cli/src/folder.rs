//! The results folder: which files in it are ours, and how they are replaced.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use conefit::io::{Dataset, Format};
use serde_json::Value;
use tempfile::TempDir;

use crate::Failure;
use crate::interrupt::Interrupt;
use crate::litter::Litter;

pub(crate) const COMPONENTS: &str = "components";
pub(crate) const COEFFICIENTS: &str = "coefficients";
pub(crate) const FRACTIONS: &str = "fractions";
pub(crate) const DIAGNOSTICS: &str = "diagnostics";
pub(crate) const FRONT: &str = "front";
pub(crate) const SUPPORTS: &str = "supports.csv";
pub(crate) const FRONT_SUPPORTS: &str = "front_supports.csv";
pub(crate) const OPERATOR: &str = "operator.mat";
pub(crate) const PRODUCT: &str = "product";
pub(crate) const SUMMARY: &str = "summary.json";
pub(crate) const REPORT: &str = "report.html";
pub(crate) const MAPS: &str = "maps";
pub(crate) const BASIS_SHEET: &str = "maps/basis.png";
/// Those of every format that is written.
const EXTENSIONS: [&str; 7] = ["npy", "csv", "mat", "img", "sli", "hdr", "tif"];
const MAP_PREFIX: &str = "component_";
const BASIS_PREFIX: &str = "basis_";
const SUPPORT_PREFIX: &str = "support_";

/// Which earlier results may be replaced.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Replace {
    Nothing,
    /// Only what an earlier `demo` lists as its own.
    Demo,
    Anything,
}

/// A folder that may take this run's results.
pub(crate) struct Folder {
    path: PathBuf,
    replace: Replace,
    /// With links resolved.
    inputs: Vec<PathBuf>,
    /// Folders made for this run, innermost first. They go again if they stay empty.
    made: Vec<PathBuf>,
    litter: Litter,
}

/// New results in a hidden folder, so that a failure to write them leaves the earlier ones alone.
pub(crate) struct Draft<'a> {
    folder: &'a Folder,
    hidden: TempDir,
    names: Vec<String>,
}

/// The label of a component that was found.
pub(crate) fn component_name(component: usize) -> String {
    format!("{MAP_PREFIX}{component}")
}

/// The name of the map of one of `count` components, padded so that the names sort.
pub(crate) fn map_name(component: usize, count: usize) -> String {
    picture_name(MAP_PREFIX, component, count)
}

/// Likewise for the picture of the component itself.
pub(crate) fn basis_name(component: usize, count: usize) -> String {
    picture_name(BASIS_PREFIX, component, count)
}

/// Likewise for the support of a factor.
pub(crate) fn support_name(factor: usize, count: usize) -> String {
    picture_name(SUPPORT_PREFIX, factor, count)
}

fn picture_name(prefix: &str, component: usize, count: usize) -> String {
    let digits = count.saturating_sub(1).to_string().len();
    format!("{MAPS}/{prefix}{component:0digits$}.png")
}

impl Folder {
    /// Refuses a folder whose earlier results may not be replaced. It changes nothing yet.
    pub(crate) fn claim(path: &Path, replace: Replace, inputs: &[&Path]) -> Result<Self, Failure> {
        let inputs = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
        let folder = Self {
            path: path.to_owned(),
            replace,
            inputs,
            made: Vec::new(),
            litter: Litter::default(),
        };
        folder.replaceable()?;
        Ok(folder)
    }

    /// Makes the folder and checks that it can be written, so that no finished work is lost.
    pub(crate) fn prepare(&mut self) -> Result<(), Failure> {
        let absent = self.path.ancestors().take_while(|path| !path.exists());
        self.made = absent.map(Path::to_owned).collect();
        fs::create_dir_all(&self.path).map_err(Failure::at(&self.path))?;
        self.draft().map(drop)
    }

    /// Lets Ctrl-C end the process and leave the folder as it was, until the results are
    /// [kept](Self::keep) or published.
    pub(crate) fn abandon_at(&self, interrupt: &Interrupt) {
        self.litter.abandon_at(interrupt.flag(), self.made.clone());
    }

    pub(crate) fn keep(&self) {
        self.litter.keep();
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn draft(&self) -> Result<Draft<'_>, Failure> {
        let hidden = self.litter.make(|| {
            let hidden = TempDir::with_prefix_in(".conefit-", &self.path)?;
            fs::create_dir(hidden.path().join(MAPS)).map(|()| hidden)
        });
        let hidden = hidden.map_err(Failure::at(&self.path))?;
        Ok(Draft { folder: self, hidden, names: Vec::new() })
    }

    /// The earlier results, the summary first, if they may all be replaced.
    fn replaceable(&self) -> Result<Vec<String>, Failure> {
        let earlier = self.earlier()?;
        for path in earlier.iter().map(|name| self.path.join(name)) {
            let is_input = path.canonicalize().is_ok_and(|real| self.inputs.contains(&real));
            if is_input || path.is_dir() {
                let what = if is_input { "an input of this run" } else { "a folder" };
                return Err(Failure::Refused(format!(
                    "{} is {what}, and the results would replace it; choose another folder with -o",
                    path.display()
                )));
            }
        }
        let own = if self.replace == Replace::Demo { self.demo_files() } else { None };
        let own = own.unwrap_or_default();
        match earlier.iter().find(|name| !own.contains(name)) {
            Some(name) if self.replace != Replace::Anything => Err(Failure::Refused(format!(
                "{} holds earlier results, such as {name}; replace them with --force, or choose \
                 another folder with -o",
                self.path.display()
            ))),
            _ => Ok(earlier),
        }
    }

    /// Every entry with a name that some run writes.
    fn earlier(&self) -> Result<Vec<String>, Failure> {
        let mut names = list(&self.path)?;
        names.retain(|name| {
            [SUMMARY, REPORT, SUPPORTS, FRONT_SUPPORTS, OPERATOR].contains(&name.as_str())
                || is_array(name)
        });
        names.sort_by_key(|name| (name != SUMMARY, name.clone()));
        let maps = list(&self.path.join(MAPS))?.into_iter().filter(|name| is_map(name));
        names.extend(maps.map(|name| format!("{MAPS}/{name}")));
        Ok(names)
    }

    fn demo_files(&self) -> Option<Vec<String>> {
        let text = fs::read(self.path.join(SUMMARY)).ok()?;
        let summary: Value = serde_json::from_slice(&text).ok()?;
        let files = summary.get("files").filter(|_| summary["command"] == "demo")?;
        serde_json::from_value(files.clone()).ok()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.keep();
        for path in &self.made {
            // This fails, as it should, on a folder that has anything in it.
            let _ = fs::remove_dir(path);
        }
    }
}

impl Draft<'_> {
    /// Where to write the result `name`. The summary must be added last.
    pub(crate) fn add(&mut self, name: &str) -> PathBuf {
        self.names.push(name.to_owned());
        self.hidden.path().join(name)
    }

    /// Likewise for an array, which may take several files.
    pub(crate) fn add_array(&mut self, stem: &str, format: Format, array: &Dataset) -> PathBuf {
        let names =
            format.extensions(array).into_iter().map(|extension| format!("{stem}.{extension}"));
        Vec::from_iter(names.map(|name| self.add(&name))).swap_remove(0)
    }

    /// Names a file that could not be written by the place that it was meant for.
    pub(crate) fn explain(&self, failure: Failure) -> Failure {
        let Failure::File(mut error) = failure else { return failure };
        if let Ok(name) = error.path.strip_prefix(self.hidden.path()) {
            error.path = self.folder.path.join(name);
        }
        Failure::Refused(format!("{error}; no result was written"))
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    /// Swaps the results. The summary leaves first and arrives last, so a folder that has one is
    /// complete, and files of two runs are never side by side.
    pub(crate) fn publish(self) -> Result<(), Failure> {
        self.folder.keep();
        let has_maps = |names: &[String]| names.iter().any(|name| name.starts_with(MAPS));
        let (root, earlier) = (&self.folder.path, self.folder.replaceable()?);
        let maps = root.join(MAPS);
        if has_maps(&self.names) {
            fs::create_dir_all(&maps).map_err(Failure::at(&maps))?;
        }
        for path in earlier.iter().map(|name| root.join(name)) {
            fs::remove_file(&path).map_err(Failure::at(&path))?;
        }
        for name in &self.names {
            let path = root.join(name);
            fs::rename(self.hidden.path().join(name), &path).map_err(Failure::at(&path))?;
        }
        if has_maps(&earlier) {
            // This fails, as it should, if new maps or the user's files are in there.
            let _ = fs::remove_dir(maps);
        }
        Ok(())
    }
}

/// The names in a folder, which need not exist.
fn list(folder: &Path) -> Result<Vec<String>, Failure> {
    let names = fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    });
    match names {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        names => names.map_err(Failure::at(folder)),
    }
}

fn is_array(name: &str) -> bool {
    name.split_once('.').is_some_and(|(stem, extension)| {
        [COMPONENTS, COEFFICIENTS, FRACTIONS, DIAGNOSTICS, FRONT, PRODUCT].contains(&stem)
            && EXTENSIONS.contains(&extension)
    })
}

fn is_map(name: &str) -> bool {
    let number = |prefix| name.strip_prefix(prefix)?.strip_suffix(".png")?.parse::<usize>().ok();
    [MAP_PREFIX, BASIS_PREFIX, SUPPORT_PREFIX].into_iter().find_map(number).is_some()
        || format!("{MAPS}/{name}") == BASIS_SHEET
}
