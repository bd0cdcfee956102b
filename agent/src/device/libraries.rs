//! Finds the files that a device's worker process needs: its executable, and the libraries of its
//! runtime. The agent only checks that the files exist. Only the worker loads them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use wattrig_sut::runtimes::{self, coral};
use wattrig_sut::{VendorLibrary, WorkerProgram};
use wattrig_types::{DeviceKind, Fault};

/// The folder in which `wattrig install` makes a folder for each runtime.
pub struct RuntimesFolder(pub PathBuf);

pub(super) struct LibraryFinder {
    pub runtimes_folder: RuntimesFolder,
    /// The paths that the agent's configuration gives, by key, such as `tflite_library`.
    pub configured: BTreeMap<&'static str, PathBuf>,
}

impl LibraryFinder {
    /// Returns the libraries that this kind of device needs, or fails if one is missing.
    pub fn paths_for(&self, kind: DeviceKind) -> Result<Vec<PathBuf>, Fault> {
        let Some(runtime) = runtimes::of_kind(kind) else { return Ok(Vec::new()) };
        // A Coral's two libraries must be for one TFLite version, so prefer a folder with both.
        if kind == DeviceKind::CORAL
            && !self.configured.contains_key(coral::EDGETPU.config_key)
            && let Some(edgetpu_and_tflite) = coral::find_libraries(&self.runtimes_folder.0)
        {
            return Ok(edgetpu_and_tflite.map(absolute).into());
        }
        runtime.libraries.iter().map(|library| self.path_of(library)).collect()
    }

    fn path_of(&self, library: &VendorLibrary) -> Result<PathBuf, Fault> {
        let installed_path = library.installed_path(&self.runtimes_folder.0);
        let path = self.configured.get(library.config_key).cloned().unwrap_or(installed_path);
        library.check_installed(&path)?;
        Ok(absolute(path))
    }
}

/// Returns wattrig's own executable, or a separate one beside it if the runtime needs that.
pub(super) fn worker_program(kind: DeviceKind) -> Result<PathBuf, Fault> {
    let worker = runtimes::of_kind(kind).map(|runtime| &runtime.worker);
    let Some(WorkerProgram::Separate { file_name, help_if_missing }) = worker else {
        return Ok(own_executable());
    };
    let path = std::env::current_exe().unwrap_or_default().with_file_name(file_name);
    if !path.is_file() {
        return Err(Fault::new(format!("there is no {}", path.display()), *help_if_missing));
    }
    Ok(path)
}

/// Returns the path of this executable, or its link in `/proc` if an upgrade has removed the file.
pub fn own_executable() -> PathBuf {
    std::env::current_exe().ok().filter(|own| own.exists()).unwrap_or("/proc/self/exe".into())
}

/// Given a file name without a folder, the dynamic loader would search the system's folders.
fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}
