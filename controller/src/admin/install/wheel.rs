//! A wheel is a zip file. The libraries in these need no Python.

use std::fs::{self, File};
use std::io::{self, Cursor};
use std::path::Path;
use std::process::{Command, Stdio};

use wattrig_types::{Fault, Sha256};

pub struct Wheel {
    pub requirement: &'static str,
    pub python: &'static str,
    pub platform: &'static str,
    pub sha256: &'static str,
    /// The files to take are those whose paths start with one of these.
    pub members: &'static [&'static str],
}

impl Wheel {
    /// Through pip, which knows the user's index, proxy and certificates.
    pub fn download(&self, scratch: &Path) -> Result<Vec<u8>, Fault> {
        let Self { requirement, python, platform, sha256, .. } = *self;
        let (into, help) = (
            scratch.join(sha256),
            "check that python3 and pip are installed, and that `pip download` works here",
        );
        fs::create_dir(&into).map_err(|error| {
            Fault::caused("cannot make a folder for pip", &error, "free some space in the cache")
        })?;
        let output = Command::new("python3")
            .args([
                "-m",
                "pip",
                "download",
                "--quiet",
                "--no-input",
                "--no-deps",
                "--only-binary=:all:",
            ])
            // Otherwise pip asks for its own newest version, and keeps a second copy of the wheel.
            .args(["--disable-pip-version-check", "--no-cache-dir"])
            .args(["--python-version", python, "--platform", platform, requirement, "--dest"])
            .arg(&into)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| Fault::caused("cannot run python3", &error, help))?;
        if !output.status.success() {
            let printed = String::from_utf8_lossy(&output.stderr);
            let reason = printed.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
            return Err(Fault::new(
                format!("pip could not download {requirement}: {reason}"),
                help,
            ));
        }
        let wheel = only_file(&into)
            .map_err(|error| Fault::caused("cannot read what pip saved", &error, help))?;
        match Sha256::of(&wheel).to_string() {
            hash if hash == sha256 => Ok(wheel),
            hash => Err(Fault::new(
                format!("the wheel that pip gave has the SHA-256 {hash}, not {sha256}"),
                "nothing was installed; check which index or mirror pip is set up to use",
            )),
        }
    }

    /// Each file goes straight into `folder`.
    pub fn unpack(&self, wheel: &[u8], folder: &Path) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(Cursor::new(wheel))?;
        for index in 0..archive.len() {
            let mut member = archive.by_index(index)?;
            let Some(path) = member.enclosed_name().filter(|_| member.is_file()) else { continue };
            if self.members.iter().any(|start| path.to_string_lossy().starts_with(start)) {
                let mut file = File::create(folder.join(path.file_name().unwrap_or_default()))?;
                io::copy(&mut member, &mut file)?;
                file.sync_all()?;
            }
        }
        Ok(())
    }
}

fn only_file(folder: &Path) -> io::Result<Vec<u8>> {
    let entry = folder.read_dir()?.next().ok_or_else(|| io::Error::other("pip saved nothing"));
    fs::read(entry??.path())
}
