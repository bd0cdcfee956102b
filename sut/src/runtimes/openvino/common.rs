//! What the backends for OpenVINO's old and new C APIs share: device names and error messages.

use wattrig_types::Setup;

use crate::BackendError;

pub const RUNTIME_NAME: &str = "OpenVINO";
/// OpenVINO's name for the host's processor.
pub const CPU: &str = "CPU";

/// Fails unless OpenVINO lists `device`. On a host with several GPUs, `GPU` means `GPU.0`. An
/// unlisted device such as `AUTO` would choose its own hardware, and the results could not name it.
pub fn require_listed(device: &str, listed: Vec<String>) -> Result<(), BackendError> {
    if listed.iter().any(|name| name == device || name.strip_suffix(".0") == Some(device)) {
        return Ok(());
    }
    let wanted = format!("`{device}`");
    Err(BackendError::DeviceNotListed { runtime: RUNTIME_NAME, wanted, listed })
}

/// OpenVINO's streams are the inferences that run side by side. Each needs a thread.
pub fn stream_count(setup: Setup) -> usize {
    setup.in_flight.min(setup.threads)
}

pub fn load_error(error: impl ToString) -> BackendError {
    BackendError::Load { runtime: RUNTIME_NAME, reason: short_message(error) }
}

pub fn invoke_error(error: impl ToString) -> BackendError {
    BackendError::Invoke { runtime: RUNTIME_NAME, reason: short_message(error) }
}

/// Returns an error's message on one line, without the lines that name OpenVINO's source files.
pub fn short_message(error: impl ToString) -> String {
    let message = error.to_string();
    let lines = message.lines().map(str::trim);
    let lines = lines.filter(|line| !line.is_empty() && !line.contains("Exception from "));
    Vec::from_iter(lines).join(" ")
}
