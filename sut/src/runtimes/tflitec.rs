//! The device `tflitec`: a worker that was linked to TFLite's C library at build time. The worker
//! is a separate executable, whose source is `src/bin/wattrig-tflitec.rs`.

use std::io;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::tflite;
use crate::library::prepend_library_path;
use crate::{Runtime, WorkerProgram};

pub const RUNTIME: Runtime = Runtime {
    prepare_worker: symlink_library,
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

/// Makes the worker load `library`, through a symlink with the name that the worker was linked to.
fn symlink_library(worker: &mut Command, library: &Path) -> io::Result<Option<TempDir>> {
    let folder = tempfile::tempdir()?;
    std::os::unix::fs::symlink(library, folder.path().join("libtensorflowlite_c.so"))?;
    prepend_library_path(worker, &[folder.path()])?;
    Ok(Some(folder)) // The caller keeps the folder until the worker ends.
}
