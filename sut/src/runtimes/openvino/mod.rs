//! The devices `openvino` and `ncs2`, which use Intel's OpenVINO. The releases after 2022 have a
//! new C API, and cannot drive the NCS2 stick. So there are two backends: `legacy` and `current`.

mod common;
mod current;
mod legacy;
mod legacy_api;
mod library;
pub mod ncs2;

use common::CPU;
use current::CurrentBackend;
use legacy::LegacyBackend;
use library::{LIBRARY, prepare_worker};

use crate::library::has_symbol;
use crate::{Backend, BackendError, OpenRequest, Runtime};

pub const RUNTIME: Runtime =
    Runtime { prepare_worker, selected_hardware, ..Runtime::new(&[LIBRARY], open) };

/// `request.selector` names one of OpenVINO's devices, such as `GPU`. The default is the processor.
fn open(request: &OpenRequest) -> Result<Box<dyn Backend>, BackendError> {
    let path = &request.library_paths[0];
    let library = LIBRARY.load(path)?;
    let device = request.selector.unwrap_or(CPU);
    if request.setup.threads > 1 && device != CPU {
        return Err(BackendError::Threads { asked: request.setup.threads, max: 1 });
    }
    // Each backend's version of the `openvino` crate panics on a library with the other C API.
    if has_symbol(library, legacy_api::UNIQUE_SYMBOL) {
        Ok(Box::new(LegacyBackend::open_on_processor(request, device)?))
    } else if has_symbol(library, current::UNIQUE_SYMBOL) {
        Ok(Box::new(CurrentBackend::open(request, device)?))
    } else {
        Err(LIBRARY.unusable(path, "it does not have OpenVINO's C API"))
    }
}

/// Names the hardware of a selector, so that two controllers do not use it at once. `GPU` equals
/// `GPU.0`. Returns `None` for the processor, and for `AUTO`, with which OpenVINO chooses a device.
fn selected_hardware(selector: &str) -> Option<String> {
    if selector.contains(CPU) || selector.starts_with("AUTO") {
        return None;
    }
    Some(format!("OpenVINO's {}", selector.trim_end_matches(".0")))
}
