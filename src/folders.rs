//! Where a command's output goes.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use wattrig_records::Folder;
use wattrig_types::{Fault, files};

const ROOT: &str = "wattrig-results";

/// A folder such as `wattrig-results/2026-01-31_14-05-09`, in UTC. It is made at once, so that
/// another command of the same second takes another, and is removed if it stays empty.
pub struct Fresh {
    path: PathBuf,
    has_made_root: bool,
}

/// The `chosen` folder; or a fresh one, with its reservation.
pub fn or_fresh(chosen: Option<PathBuf>) -> (PathBuf, Option<Fresh>) {
    match chosen {
        Some(path) => (path, None),
        None => {
            let fresh = Fresh::reserve();
            (fresh.path.clone(), Some(fresh))
        }
    }
}

impl Fresh {
    fn reserve() -> Self {
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let name = now.trim_end_matches('Z').replace('T', "_").replace(':', "-");
        let names =
            std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}_{number}")));
        let mut paths = names.map(|name| Path::new(ROOT).join(name));
        let has_made_root = fs::create_dir(ROOT).is_ok();
        // Any other error is reported by what first writes there.
        let is_ours = |path: &PathBuf| {
            !fs::create_dir(path).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
        };
        Self { path: paths.find(is_ours).expect("the names never end"), has_made_root }
    }
}

impl Drop for Fresh {
    fn drop(&mut self) {
        if fs::remove_dir(&self.path).is_ok() && self.has_made_root {
            let _ = fs::remove_dir(ROOT);
        }
    }
}

/// The last that was begun for a study file of this name.
pub fn newest(study: &str) -> Option<PathBuf> {
    let is_its = |path: &PathBuf| {
        let record = Folder::open(path).and_then(|folder| folder.study());
        record.is_ok_and(|record| record.name.as_deref() == Some(study))
    };
    Path::new(ROOT).read_dir().ok()?.flatten().map(|entry| entry.path()).filter(is_its).max()
}

/// Makes the file's folder too. A file that cannot be written whole is removed.
pub fn save(path: &Path, text: &str) -> Result<(), Fault> {
    let write = || {
        fs::create_dir_all(path.with_file_name(""))?;
        let mut file = fs::File::create(path)?;
        file.write_all(text.as_bytes()).or_else(|error| files::give_up_writing(path, error))
    };
    write().map_err(|error| {
        let help = "name a file that you can write to, on a disk with room";
        Fault::caused(format!("cannot write {}", path.display()), &error, help)
            .coded(Fault::UNWRITABLE)
    })
}
