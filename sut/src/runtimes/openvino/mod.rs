//! The device kinds `openvino` and `ncs2`, which use Intel's OpenVINO. The backend `legacy` is for
//! OpenVINO 2022. `current` is for later versions, which have a new C API and cannot drive an NCS2.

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

/// `prepare_worker` adds OpenVINO's folders to the library path of a worker, before it starts.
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
    // Each backend uses its own version of the `openvino` crate, which panics on the other C API.
    if has_symbol(library, legacy_api::UNIQUE_SYMBOL) {
        Ok(Box::new(LegacyBackend::open_on_processor(request, device)?)) // Refuses all but `CPU`.
    } else if has_symbol(library, current::UNIQUE_SYMBOL) {
        Ok(Box::new(CurrentBackend::open(request, device)?))
    } else {
        Err(LIBRARY.unusable_error(path, "it does not have OpenVINO's C API"))
    }
}

/// Returns the name under which the hardware is leased: `GPU` and `GPU.0` share a lease. `None`
/// leases the processor. `AUTO` gets `None` too, but both backends refuse to open it.
fn selected_hardware(selector: &str) -> Option<String> {
    if selector.contains(CPU) || selector.starts_with("AUTO") {
        return None;
    }
    Some(format!("OpenVINO's {}", selector.trim_end_matches(".0")))
}
