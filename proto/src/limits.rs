//! The upper limits on what an agent accepts from controllers. `docs/security.md` lists them.

use tonic::{Code, Status};
use wattrig_types::Fault;

use crate::status::status;

/// The size of one gRPC message, which can hold many samples or a model's outputs.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// The number of fields in a message, nested ones too. A 2-byte field can need 100 bytes of memory.
pub const MAX_MESSAGE_FIELDS: usize = 1 << 20;
/// The devices or sensors that one request can name.
pub const MAX_NAMES_PER_REQUEST: usize = 1024;
pub const MAX_NAME_BYTES: usize = 256;
/// Open connections. One controller opens about five to each agent.
pub const MAX_CONNECTIONS: usize = 256;
/// gRPC calls in progress. One controller keeps about five open to each agent.
pub const MAX_CALLS: usize = 256;
/// Worker processes. Each open device has one.
pub const MAX_WORKERS: usize = 128;
/// One device's unanswered samples, beyond twice what the device holds (`2 * batch * in_flight`).
pub const MAX_UNANSWERED_SAMPLES: usize = 1 << 20;
/// The bytes that wait to be sent to one worker or controller. A full queue makes its sender wait.
pub const MAX_QUEUE_BYTES: usize = 32 << 20;
/// The uploaded files that an agent keeps. Above this number, or above the agent's setting
/// `cache_size`, the least recently used files are deleted.
pub const MAX_CACHE_FILES: usize = 1 << 21;

/// The error for a request that exceeds the limit `max`. `what` names the things that it counts.
pub fn refusal(what: &str, max: impl std::fmt::Display, help: &str) -> Status {
    let fault = Fault::new(format!("an agent accepts at most {max} {what}"), help);
    status(Code::ResourceExhausted, fault)
}

pub fn check_name_limits<'a>(
    names: impl ExactSizeIterator<Item = &'a String>,
) -> Result<(), Status> {
    if names.len() > MAX_NAMES_PER_REQUEST {
        let help = "name fewer devices or sensors in one request";
        return Err(refusal("names in a request", MAX_NAMES_PER_REQUEST, help));
    }
    if names.map(String::len).any(|length| length > MAX_NAME_BYTES) {
        return Err(refusal("bytes in a name", MAX_NAME_BYTES, "use a shorter name"));
    }
    Ok(())
}
