//! The declaration of a runtime, which is a library that runs models: the files that it needs, and
//! how a worker (the process that runs one device) opens it.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use wattrig_types::Setup;

use crate::{Backend, BackendError, ModelFiles, VendorLibrary};

pub type OpenBackend = fn(&OpenRequest) -> Result<Box<dyn Backend>, BackendError>;

/// Each module of `runtimes` has a constant `RUNTIME` of this type. Most use [`Runtime::new`].
pub struct Runtime {
    /// The libraries that the worker loads. It is empty for a runtime that is built into wattrig.
    pub libraries: &'static [VendorLibrary],
    pub worker: WorkerProgram,
    /// Sets up the worker's environment before it starts, given the path of the first library. A
    /// folder that it returns is kept until the worker ends.
    pub prepare_worker: fn(&mut Command, library: &Path) -> io::Result<Option<TempDir>>,
    /// The help for a user whose worker has died. `None` gives the general help.
    pub crash_help: Option<&'static str>,
    /// Returns the name under which the selected hardware is leased, so that `GPU` and `GPU.0`
    /// share one lease. If it returns `None`, the host's processor is leased.
    pub selected_hardware: fn(selector: &str) -> Option<String>,
}

pub enum WorkerProgram {
    /// The worker is `wattrig` itself, and it calls the given function to open the backend.
    Wattrig(OpenBackend),
    /// Another executable, in the same folder as `wattrig`. Only some builds of wattrig include it.
    Separate { file_name: &'static str, help_if_missing: &'static str },
}

pub struct OpenRequest<'a> {
    /// The path of each of [`Runtime::libraries`], in the same order.
    pub library_paths: &'a [PathBuf],
    /// Chooses a device: a name such as `GPU`, an NCS2's port, or a Coral's path in /sys or /dev.
    pub selector: Option<&'a str>,
    pub model: &'a ModelFiles,
    pub setup: Setup,
}

impl Runtime {
    pub const fn new(libraries: &'static [VendorLibrary], open: OpenBackend) -> Self {
        Self::with_worker(libraries, WorkerProgram::Wattrig(open))
    }

    pub const fn with_worker(libraries: &'static [VendorLibrary], worker: WorkerProgram) -> Self {
        Self {
            libraries,
            worker,
            prepare_worker: |_, _| Ok(None),
            crash_help: None,
            selected_hardware: |_| None,
        }
    }
}
