//! The device `coral`: Google's Coral stick or card, whose chip is the Edge TPU. TFLite runs the
//! model, and the library libedgetpu supplies the delegate (TFLite's plug-in) that uses the chip.

mod clock; // Sets the chip's clock speed. Only libedgetpu's log shows which speed was really set.
mod edgetpu;
mod libraries;

use std::path::Path;

use edgetpu::{Device, EdgeTpu, Logging};
pub use libraries::{EDGETPU, EDGETPU_TFLITE, find_libraries};
use wattrig_types::Sha256;

use super::tflite::Tflite;
use super::tflite::api::Api;
use crate::{Backend, BackendError, OpenRequest, Runtime, VendorLibrary, facts};

pub(super) const RUNTIME: Runtime = Runtime {
    crash_help: Some(
        "libedgetpu aborts when a USB transfer fails: try another cable, or a powered hub. If it \
         crashes at the start of every run, it was built for another TFLite version: \
         `wattrig install coral` gives the steps to build matching versions of both",
    ),
    ..Runtime::new(&[EDGETPU, EDGETPU_TFLITE], open)
};

fn open(request: &OpenRequest) -> Result<Box<dyn Backend>, BackendError> {
    // If the model is not compiled for the Edge TPU, it would silently run on the host's processor.
    if !request.model.parse()?.graph.is_for_edge_tpu() {
        return Err(BackendError::NotForEdgeTpu);
    }
    let edgetpu_path = &request.library_paths[0]; // In the order of the list in `RUNTIME`.
    let tflite_path = &request.library_paths[1];
    let tflite_api = EDGETPU_TFLITE.load_functions(tflite_path, Api::look_up)?;
    let edgetpu = EDGETPU.load_functions(edgetpu_path, EdgeTpu::look_up)?;
    let logging = EDGETPU.load_functions(edgetpu_path, Logging::look_up).ok(); // May be missing.

    let device_path = request.selector.unwrap_or_default(); // Here it is a path in /sys or /dev.
    let device = find_device(&edgetpu, device_path)?;
    let clock_option = request.setup.clock.map(clock::delegate_option);
    let delegate = clock::with_logging(logging, || edgetpu.open(&device, clock_option.as_slice()))
        .ok_or_else(|| BackendError::EdgeTpuOpen { path: device_path.into() })?;

    let mut facts = facts([
        ("delegate", "libedgetpu"),
        ("edgetpu_version", &edgetpu.version()),
        ("edgetpu_sha256", &sha256_of(&EDGETPU, edgetpu_path)?),
        ("tflite_sha256", &sha256_of(&EDGETPU_TFLITE, tflite_path)?),
        ("path", device_path),
    ]);
    facts.extend(clock::facts_from_log(request.setup.clock)?); // Fails if the clock was lowered.
    let model_bytes = request.model.graph.clone();
    match Tflite::new(tflite_api, delegate, model_bytes, facts) {
        Ok(backend) => Ok(Box::new(backend)),
        Err(reason) => Err(BackendError::EdgeTpuLoad { version: edgetpu.version(), reason }),
    }
}

/// Finds a device by its path. Its index in libedgetpu's list can change when a stick boots.
fn find_device(edgetpu: &EdgeTpu, path: &str) -> Result<Device, BackendError> {
    let mut listed = Vec::new();
    for device in edgetpu.devices() {
        if device.path.as_bytes() == path.as_bytes() {
            return Ok(device);
        }
        listed.push(device.path.to_string_lossy().into());
    }
    Err(BackendError::DeviceNotListed { runtime: "libedgetpu", wanted: path.into(), listed })
}

fn sha256_of(library: &VendorLibrary, path: &Path) -> Result<String, BackendError> {
    let content = std::fs::read(path).map_err(|error| library.unusable_error(path, error))?;
    Ok(Sha256::of(&content).to_string())
}
