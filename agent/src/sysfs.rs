//! Reads sysfs, the folders under `/sys` in which Linux shows one value in each file.

use std::io;
use std::path::{Path, PathBuf};

use wattrig_types::Fault;

const CONNECTION_HELP: &str = "check the sensor's wiring, and the kernel's log";

/// Returns the file's trimmed text, or `None` if the file cannot be read.
pub(crate) fn read_text(path: impl AsRef<Path>) -> Option<String> {
    std::fs::read_to_string(path).ok().map(|text| text.trim().into())
}

/// Reads the integer in one of a sensor's files, and converts it to a float.
pub(crate) fn number(path: &Path) -> Result<f64, Fault> {
    let text = std::fs::read_to_string(path).map_err(|error| {
        let help = match error.kind() {
            io::ErrorKind::PermissionDenied => "give this user read access: see docs/sensors.md",
            _ => CONNECTION_HELP,
        };
        Fault::with_cause(format!("cannot read {}", path.display()), &error, help)
    })?;
    let number: i64 = text.trim().parse().map_err(|_| {
        let message = format!("{} holds {:?}, which is not a number", path.display(), text.trim());
        Fault::new(message, CONNECTION_HELP)
    })?;
    Ok(number as f64)
}

/// Returns the sorted entries whose names start with `prefix`, or none if the folder is unreadable.
pub(crate) fn entries(folder: impl AsRef<Path>, prefix: &str) -> Vec<PathBuf> {
    let Ok(entries) = folder.as_ref().read_dir() else { return Vec::new() };
    let wanted = entries.flatten().filter(|e| e.file_name().to_string_lossy().starts_with(prefix));
    let mut paths = Vec::from_iter(wanted.map(|entry| entry.path()));
    paths.sort();
    paths
}
