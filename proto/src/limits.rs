//! The upper limits on what an agent accepts from controllers. `docs/security.md` lists them.

use tonic::{Code, Status};
use wattrig_types::Fault;

use crate::status::status;

/// The size of one message, which can hold a batch of samples or a model's outputs.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// The fields of one message, nested ones too. A field sent as 2 bytes can take 100 once decoded.
pub const MAX_MESSAGE_FIELDS: usize = 1 << 20;
/// The devices or sensors that one request can name.
pub const MAX_NAMES_PER_REQUEST: usize = 1024;
pub const MAX_NAME_BYTES: usize = 256;
/// Open connections. One controller opens about five to each agent.
pub const MAX_CONNECTIONS: usize = 256;
/// gRPC calls in progress. One controller has about five with each agent.
pub const MAX_CALLS: usize = 256;
/// Worker processes. Each open device has one.
pub const MAX_WORKERS: usize = 128;
/// The samples that can wait for an answer from one device. The limit grows by two batches for
/// each inference call that the device can have in flight.
pub const MAX_UNANSWERED_SAMPLES: usize = 1 << 20;
/// The bytes queued for one worker, or for one controller. When a queue is full, its sender waits.
pub const MAX_QUEUE_BYTES: usize = 32 << 20;
/// The uploaded files that an agent keeps. Above this number, or above the agent's setting
/// `cache_size`, the least recently used files are deleted.
pub const MAX_CACHE_FILES: usize = 1 << 21;

/// The error for a request that exceeds a limit: "an agent accepts at most `max` `what`".
pub fn refusal(what: &str, max: impl std::fmt::Display, help: &str) -> Status {
    let fault = Fault::new(format!("an agent accepts at most {max} {what}"), help);
    status(Code::ResourceExhausted, fault)
}

/// Refuses a request that has too many names, or a name that is too long.
pub fn check_names<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> Result<(), Status> {
    if names.len() > MAX_NAMES_PER_REQUEST {
        let help = "name fewer devices or sensors in one request";
        return Err(refusal("names in a request", MAX_NAMES_PER_REQUEST, help));
    }
    if names.map(String::len).any(|length| length > MAX_NAME_BYTES) {
        return Err(refusal("bytes in a name", MAX_NAME_BYTES, "use a shorter name"));
    }
    Ok(())
}
