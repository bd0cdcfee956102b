//! The device `ncs2`: Intel's Neural Compute Stick 2, through the MYRIAD plugin of OpenVINO 2022.

use std::path::Path;

use wattrig_types::{Build, Package, Wheel};

use super::legacy::{self, PreparedModel}; // The backend for OpenVINO 2022.
use super::legacy_api::Error;
use super::library::prepare_worker; // Sets a worker's `LD_LIBRARY_PATH`, before it starts.
use crate::library::{USB_PERMISSION_STEPS, VendorLibrary};
use crate::{Backend, BackendError, OpenRequest, Runtime};

pub(crate) const RUNTIME: Runtime = Runtime { prepare_worker, ..Runtime::new(&[LIBRARY], open) };

const PLUGIN: &str = "MYRIAD";

pub const LIBRARY: VendorLibrary = VendorLibrary {
    title: "OpenVINO 2022 with the MYRIAD plugin",
    config_key: "myriad_library",
    help: "run `wattrig install myriad` on the agent's host, or point the agent's \
           `myriad_library` at the libopenvino_c.so of OpenVINO 2022.2 or 2022.3.2; the plugin \
           also needs the system's libusb-1.0",
    package: Package {
        name: "myriad",
        folder: "myriad",
        library: "libopenvino_c.so",
        builds: &[Build {
            architecture: "x86_64",
            processor_is_supported: || true, // The library runs on every x86-64 processor.
            wheels: &[CORE_WHEEL, PLUGIN_WHEEL],
            // What `LC_ALL=C sha256sum * | sha256sum` prints in the installed folder.
            installed_files_sha256: "c477f130f473a3afb292871869093112a92d7a20e0e3f919a04851e6a1473b22",
        }],
        manual_steps, // Tells the user how to install the library on any other architecture.
    },
};

/// This wheel (a Python package) has OpenVINO's main library, and its readers for ONNX and IR.
const CORE_WHEEL: Wheel = Wheel {
    requirement: "openvino==2022.2.0",
    python_version: "3.9", // With `platform`, it chooses the file. The libraries need no Python.
    platform: "manylinux_2_27_x86_64",
    sha256: "b418a4312cf40a3010f31c09ff360d2a8aa8bc67c5c0b20859c80acafa630833",
    path_prefixes: &["openvino/libs/"], // Only the files whose paths start with this are unpacked.
};

/// This wheel, from the same build of OpenVINO, has the C API, the plugin and the stick's firmware.
const PLUGIN_WHEEL: Wheel = Wheel {
    requirement: "openvino-tensorflow==2.2.0",
    sha256: "a29c185c8daa783b0adf6dcbb686f26fa542669dad35a0cd6a097ae268d61763",
    path_prefixes: &[
        "openvino_tensorflow/libopenvino_c.so",
        "openvino_tensorflow/libopenvino_intel_myriad_plugin.so",
        "openvino_tensorflow/usb-ma2x8x.mvcmd",
    ],
    ..CORE_WHEEL
};

fn manual_steps(folder: &Path, architecture: &str) -> String {
    let archive_suffix = if architecture == "aarch64" { "arm64" } else { "armhf" };
    let subfolder = if architecture == "aarch64" { "aarch64" } else { "armv7l" };
    let name = format!("l_openvino_toolkit_debian9_2022.3.2.9279.e2c7e4d7b4d_{archive_suffix}");
    let folder = folder.display();
    format!(
        "download Intel's archive of OpenVINO 2022.3.2, the last release that supports an NCS2:
    sudo apt install libusb-1.0-0
    curl -fLO https://storage.openvinotoolkit.org/repositories/openvino/packages/2022.3.2/linux/{name}.tgz
    tar -xf {name}.tgz
    mkdir -p '{folder}'
    cp -a {name}/runtime/lib/{subfolder}/. '{folder}'
  {USB_PERMISSION_STEPS}"
    )
}

/// Boots the stick whose USB port is the selector, and loads the model on it.
fn open(request: &OpenRequest) -> Result<Box<dyn Backend>, BackendError> {
    let OpenRequest { model: files, setup, .. } = *request;
    let path = &request.library_paths[0];
    let core = legacy::start_core(&LIBRARY, path)?; // `Core` is the main object of OpenVINO.
    let listed = core.devices_of(PLUGIN).map_err(|_| {
        LIBRARY.unusable_error(path, "its MYRIAD plugin is missing, or cannot be loaded")
    })?;
    let port = request.selector.unwrap_or_default();
    // The plugin names a stick by its port and its chip: the port `2-1.4` gives `2.1.4-ma2480`.
    let name = format!("{}-ma2480", port.replace('-', "."));
    // Asked for a stick that is not there, the plugin searches for 5 s and then gives no reason.
    if !listed.contains(&name) {
        let wanted = format!("the stick at {port} ({name})");
        return Err(BackendError::DeviceNotListed { runtime: "the MYRIAD plugin", wanted, listed });
    }
    let model = PreparedModel::new(&core, files, setup.batch)?;
    // `LATENCY` gives the whole chip to one call. `THROUGHPUT` divides it among several calls.
    let hint = if setup.in_flight > 1 { "THROUGHPUT" } else { "LATENCY" };
    let loaded = load_or_diagnose(setup.batch, &name, |batch, mode| {
        let mode_setting = match mode {
            LoadMode::OntoStick => ("DEVICE_ID", name.as_str()),
            LoadMode::CompileOnly => ("MYRIAD_ENABLE_MX_BOOT", "NO"),
        };
        let settings = [("PERFORMANCE_HINT", hint), mode_setting];
        if batch == setup.batch {
            return core.load_network(&model.network, PLUGIN, &settings);
        }
        let resized = PreparedModel::new(&core, files, batch).map_err(|_| Error::GeneralError)?;
        core.load_network(&resized.network, PLUGIN, &settings)
    })?;
    Ok(Box::new(model.into_backend(core, loaded, &format!("{PLUGIN}.{name}"), setup)?))
}

#[derive(Clone, Copy, PartialEq)]
enum LoadMode {
    CompileOnly,
    OntoStick,
}

/// Loads the model with `try_load`, which takes a batch size. The plugin gives the same error
/// whether the batch, the model or the stick is the cause, so more loads are tried to find which.
fn load_or_diagnose<T>(
    batch: usize,
    stick_name: &str,
    mut try_load: impl FnMut(usize, LoadMode) -> Result<T, Error>,
) -> Result<T, BackendError> {
    let reason = match try_load(batch, LoadMode::OntoStick) {
        Ok(loaded) => return Ok(loaded),
        Err(error) => error.to_string(),
    };
    if try_load(batch, LoadMode::CompileOnly).is_err() {
        if batch > 1 && try_load(1, LoadMode::CompileOnly).is_ok() {
            return Err(BackendError::BatchRefused { batch });
        }
        return Err(BackendError::MyriadCompile(reason));
    }
    if batch == 1 || try_load(1, LoadMode::OntoStick).is_err() {
        return Err(BackendError::MyriadStart { name: stick_name.into(), reason });
    }
    // The stick works. The first load may have failed only because the stick did not boot.
    try_load(batch, LoadMode::OntoStick).map_err(|_| BackendError::BatchRefused { batch })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_names_the_batch_only_if_the_same_stick_accepts_a_batch_of_one() {
        // (largest batch that compiles, largest that loads, failed first boots, batch 8's outcome)
        let cases = [
            (8, 8, 0, "loaded 8"),
            (8, 8, 1, "loaded 8"),
            (8, 4, 0, "refuses a `batch` of 8"),
            (8, 4, 1, "refuses a `batch` of 8"),
            (4, 4, 0, "refuses a `batch` of 8"),
            (8, 8, 9, "cannot start it on the stick"),
            (0, 0, 0, "cannot compile"),
        ];
        for (max_compiled, max_loaded, failed_boots, want) in cases {
            let mut boots = 0..;
            let outcome = load_or_diagnose(8, "1.2", |batch, mode| {
                let loads = mode == LoadMode::CompileOnly
                    || (boots.next() >= Some(failed_boots) && batch <= max_loaded);
                if batch <= max_compiled && loads { Ok(batch) } else { Err(Error::GeneralError) }
            });
            let got =
                outcome.map_or_else(|error| error.to_string(), |batch| format!("loaded {batch}"));
            assert!(got.contains(want), "{max_compiled} {max_loaded} {failed_boots}: {got}");
        }
    }
}
