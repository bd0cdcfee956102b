//! Declares OpenVINO's library, how `wattrig install openvino` gets it, and how a worker finds it.

use std::io;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use wattrig_types::{Build, Package, Wheel};

use crate::library::{VendorLibrary, prepend_library_path};

pub const LIBRARY: VendorLibrary = VendorLibrary {
    title: "OpenVINO",
    config_key: "openvino_library",
    help: "run `wattrig install openvino` on the agent's host, or point the agent's \
           `openvino_library` at the libopenvino_c.so of OpenVINO 2025.1 or later",
    package: Package {
        name: "openvino",
        folder: "openvino-2026.5.1",
        library: "libopenvino_c.so.2651",
        // The files of a build are unpacked from Python wheels into `folder`. A worker loads
        // `library`. `sha256` is a wheel's hash, and `installed_files_sha256` is that of `folder`.
        builds: &[
            Build {
                architecture: "x86_64",
                processor_is_supported: || true,
                wheels: &[X86_WHEEL],
                installed_files_sha256: "691e5668159fe6b44583abfc72b7a719b42999fc82d42f5388f9aa7ec0a90e19",
            },
            Build {
                architecture: "aarch64",
                processor_is_supported: || true,
                wheels: &[Wheel {
                    platform: "manylinux_2_35_aarch64",
                    sha256: "089ae7a6e2a0b934056e2ac89f447b667e07a328e9ba72a7671425794bbc9b4e",
                    ..X86_WHEEL
                }],
                installed_files_sha256: "ca3634982ea1f984224ffaee6e3e4c88c989c5f477c59347277eb7b12e70e057",
            },
        ],
        manual_steps: Package::build_it_yourself, // The advice if no build fits the host.
    },
};

const X86_WHEEL: Wheel = Wheel {
    requirement: "openvino==2026.5.1",
    python_version: "3.11", // Only for pip to choose a wheel. The libraries need no Python.
    platform: "manylinux_2_28_x86_64",
    sha256: "edbdf0c106b3bd6c303efb890994cb3c9e5d603c0b694aa4b5e18f7205ac99e6",
    path_prefixes: &["openvino/libs/"], // Only these files of the wheel are unpacked.
};

/// Adds the folder of `library` to a worker's `LD_LIBRARY_PATH`. OpenVINO 2022, which the NCS2
/// needs, can be found in no other way. Returns `None`, as the worker needs no temporary folder.
pub fn prepare_worker(worker: &mut Command, library: &Path) -> io::Result<Option<TempDir>> {
    // The `openvino` crate would search the folders in these variables before `LD_LIBRARY_PATH`.
    for variable in ["OPENVINO_BUILD_DIR", "OPENVINO_INSTALL_DIR", "INTEL_OPENVINO_DIR"] {
        worker.env_remove(variable);
    }
    let folder = library.parent().unwrap_or(library);
    // Intel's own downloads of OpenVINO keep the threading library, TBB, in a separate folder.
    prepend_library_path(worker, &[folder, &folder.join("../../3rdparty/tbb/lib")])?;
    Ok(None)
}
