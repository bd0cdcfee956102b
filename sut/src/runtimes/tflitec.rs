//! The device `tflitec`: TFLite in a worker that was linked to it at build time. The worker is an
//! executable of its own, whose source is `src/bin/wattrig-tflitec.rs`.

use std::io;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::tflite;
use crate::library::prepend_library_path;
use crate::{Runtime, WorkerProgram};

pub const RUNTIME: Runtime = Runtime {
    prepare_worker: link_library,
    crash_help: Some(
        "check that the model is intact, and that the agent's `tflite_library` is the one that the \
         worker was linked to",
    ),
    ..Runtime::with_worker(&[tflite::LIBRARY], WORKER)
};

const WORKER: WorkerProgram = WorkerProgram::Separate {
    file_name: "wattrig-tflitec",
    help_if_missing: "build wattrig with the cargo feature `tflitec` (docs/devices.md), or use -d \
                      tflite",
};

/// Adds a folder to the worker's library path. In it, a link gives `library` the expected name.
fn link_library(worker: &mut Command, library: &Path) -> io::Result<Option<TempDir>> {
    let folder = tempfile::tempdir()?;
    std::os::unix::fs::symlink(library, folder.path().join("libtensorflowlite_c.so"))?;
    prepend_library_path(worker, &[folder.path()])?;
    Ok(Some(folder))
}
