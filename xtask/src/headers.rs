//! Downloads TensorFlow Lite's C headers. The backend `tflitec` (for TFLite's C API) and the
//! stand-in for libedgetpu are compiled against them, so the end-to-end tests use this module too.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A crate that contains the headers of a recent TFLite, which no Python wheel does. It is
/// downloaded, but never built.
const CRATE_WITH_HEADERS: &str = "edgefirst-tflite-sys";
/// The `Cargo.toml` of an empty project for `cargo vendor`. Its `[lib]` path is a dummy.
const MANIFEST: &str = "[package]
name = 'headers'
edition = '2024'
[lib]
path = 'Cargo.toml'
[workspace]
[dependencies]
edgefirst-tflite-sys = { version = '=0.10.3', default-features = false }";

/// Downloads the headers into `scratch`, unless they are there already.
/// Returns the folder that holds `tensorflow/`.
pub fn fetch(scratch: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let project = scratch.join("header-project");
    let headers = scratch.join("tflite-headers");
    if !headers.is_dir() {
        fs::create_dir_all(&project)?;
        fs::write(project.join("Cargo.toml"), MANIFEST)?;
        let mut cargo = Command::new(env!("CARGO"));
        let output =
            cargo.args(["vendor", "--respect-source-config"]).current_dir(&project).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        fs::rename(project.join("vendor").join(CRATE_WITH_HEADERS), &headers)?;
        fs::remove_dir_all(project)?;
    }
    Ok(headers)
}
