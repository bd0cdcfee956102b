//! Downloads a Python wheel, which is a zip file, and unpacks a runtime's libraries from it.

use std::fs::{self, File};
use std::io::{self, Cursor};
use std::path::Path;
use std::process::{Command, Stdio};

use wattrig_types::{Fault, Sha256, Wheel};

const PIP_HELP: &str =
    "check that python3 and pip are installed, and that `pip download` works here";

/// Returns the wheel's content, after checking its hash. pip does the download, because it knows
/// the user's package index, proxy and certificates.
pub fn download(wheel: &Wheel, scratch_folder: &Path) -> Result<Vec<u8>, Fault> {
    // pip's `requirement` has the form `NAME==VERSION`.
    let Wheel { requirement, python_version, platform, sha256, .. } = *wheel;
    let folder = scratch_folder.join(sha256);
    let help = "free some space on the disk that has wattrig's cache folder";
    fs::create_dir(&folder)
        .map_err(|error| Fault::with_cause("cannot make a folder for pip", &error, help))?;
    let output = Command::new("python3")
        .args(["-m", "pip", "download", "--quiet", "--no-input"])
        .args(["--no-deps", "--only-binary=:all:"])
        // Otherwise pip checks for a newer pip, and keeps a second copy of the wheel.
        .args(["--disable-pip-version-check", "--no-cache-dir"])
        .args(["--python-version", python_version, "--platform", platform, requirement, "--dest"])
        .arg(&folder)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| Fault::with_cause("cannot run python3", &error, PIP_HELP))?;
    if !output.status.success() {
        let printed = String::from_utf8_lossy(&output.stderr);
        let reason = printed.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        let message = format!("pip could not download {requirement}: {reason}");
        return Err(Fault::new(message, PIP_HELP));
    }
    let content = read_saved_file(&folder)
        .map_err(|error| Fault::with_cause("cannot read what pip saved", &error, PIP_HELP))?;
    let hash = Sha256::of(&content).to_string();
    if hash != sha256 {
        let message = format!("the wheel that pip gave has the SHA-256 {hash}, not {sha256}");
        let help = "nothing was installed; check which index or mirror pip is set up to use";
        return Err(Fault::new(message, help));
    }
    Ok(content)
}

/// Copies the files that match `wheel.path_prefixes` directly into `folder`, without subfolders.
pub fn unpack(wheel: &Wheel, content: &[u8], folder: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(content))?;
    for index in 0..archive.len() {
        let mut zip_entry = archive.by_index(index)?;
        let Some(path) = zip_entry.enclosed_name() else { continue };
        let is_wanted =
            wheel.path_prefixes.iter().any(|prefix| path.to_string_lossy().starts_with(prefix));
        if is_wanted && zip_entry.is_file() {
            let mut file = File::create(folder.join(path.file_name().unwrap_or_default()))?;
            io::copy(&mut zip_entry, &mut file)?;
            file.sync_all()?;
        }
    }
    Ok(())
}

fn read_saved_file(folder: &Path) -> io::Result<Vec<u8>> {
    let entry = folder.read_dir()?.next().ok_or_else(|| io::Error::other("pip saved nothing"))?;
    fs::read(entry?.path())
}
