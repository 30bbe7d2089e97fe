//! Finds the public data, through `CONEFIT_DATA`.

use std::io::Write;
use std::path::{Path, PathBuf};

/// The folder of public data. Without one, says that the calling test is skipped.
pub fn public_data() -> Option<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folder = root.join(std::env::var_os("CONEFIT_DATA").unwrap_or("../shared/data".into()));
    if !folder.is_dir() {
        // The test harness would hide `eprintln!`.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = writeln!(std::io::stderr(), "skipped {test}: set CONEFIT_DATA to the public data");
    }
    folder.is_dir().then_some(folder)
}
