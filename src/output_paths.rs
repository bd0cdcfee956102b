//! Chooses the folder for a command's results, and saves a text as a file.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use wattrig_records::Folder;
use wattrig_types::{Fault, files};

const RESULTS_ROOT: &str = "wattrig-results";

/// A new folder named after the time in UTC, such as `wattrig-results/2026-01-31_14-05-09`. It is
/// made before it is needed, so that no other command takes the name. If empty, `drop` removes it.
pub struct ReservedFolder {
    path: PathBuf,
    has_made_root: bool, // Whether this command made `wattrig-results` too.
}

/// Returns the folder that the user chose, or else a new folder and its [`ReservedFolder`].
pub fn chosen_or_new(chosen: Option<PathBuf>) -> (PathBuf, Option<ReservedFolder>) {
    if let Some(path) = chosen {
        return (path, None);
    }
    let reserved = ReservedFolder::reserve();
    (reserved.path.clone(), Some(reserved))
}

impl ReservedFolder {
    fn reserve() -> Self {
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let name = now.trim_end_matches('Z').replace('T', "_").replace(':', "-");
        let has_made_root = fs::create_dir(RESULTS_ROOT).is_ok();
        let mut path = Path::new(RESULTS_ROOT).join(&name);
        let mut number = 1;
        // An error other than `AlreadyExists` is reported later, by the first write to the folder.
        while fs::create_dir(&path).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
            number += 1;
            path.set_file_name(format!("{name}_{number}"));
        }
        Self { path, has_made_root }
    }
}

impl Drop for ReservedFolder {
    fn drop(&mut self) {
        if fs::remove_dir(&self.path).is_ok() && self.has_made_root {
            let _ = fs::remove_dir(RESULTS_ROOT);
        }
    }
}

/// Returns a study's newest folder in `wattrig-results`. `study_name` is the study file's stem.
pub fn newest_of_study(study_name: &str) -> Option<PathBuf> {
    let paths = Path::new(RESULTS_ROOT).read_dir().ok()?.flatten().map(|entry| entry.path());
    let study_folders = paths.filter(|path| {
        let record = Folder::open(path).and_then(|folder| folder.study());
        record.is_ok_and(|record| record.name.as_deref() == Some(study_name))
    });
    study_folders.max()
}

/// Writes a file, and makes its folder if needed. A partly written file is removed.
pub fn save(path: &Path, text: &str) -> Result<(), Fault> {
    let written = fs::create_dir_all(path.with_file_name("")).and_then(|()| {
        let mut file = fs::File::create(path)?;
        file.write_all(text.as_bytes()).or_else(|error| files::clean_up_failed_write(path, error))
    });
    written.map_err(|error| {
        let help = "name a file that you can write to, on a disk with free space";
        let message = format!("cannot write {}", path.display());
        Fault::with_cause(message, &error, help).with_code(Fault::UNWRITABLE)
    })
}
