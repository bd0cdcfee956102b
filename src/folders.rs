//! Where results go when the command line does not say.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use wattrig_results::Folder;

const ROOT: &str = "wattrig-results";

/// `wattrig-results/2026-01-31_14-05-09`, in UTC.
pub fn fresh() -> PathBuf {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let name = now.trim_end_matches('Z').replace('T', "_").replace(':', "-");
    let names = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}_{number}")));
    let mut paths = names.map(|name| Path::new(ROOT).join(name));
    paths.find(|path| !path.exists()).expect("the names never end")
}

/// The last that was begun for a study file of this name.
pub fn newest(study: &str) -> Option<PathBuf> {
    let is_its = |path: &PathBuf| {
        let record = Folder::open(path).and_then(|folder| folder.study());
        record.is_ok_and(|record| record.name.as_deref() == Some(study))
    };
    Path::new(ROOT).read_dir().ok()?.flatten().map(|entry| entry.path()).filter(is_its).max()
}
