//! What an agent takes from its controllers. `docs/security.md` lists these.

use tonic::{Code, Status};
use wattrig_types::Fault;

/// The bytes of a message, which holds a batch of samples or a model's outputs.
pub const MESSAGE_BYTES: usize = 256 << 20;
/// The fields of a message, at any depth. Two bytes on the wire can be a hundred in memory.
pub const MESSAGE_FIELDS: usize = 1 << 20;
/// The devices, or the sensors, that one request names.
pub const NAMES: usize = 1024;
pub const NAME_BYTES: usize = 256;
/// A controller has about five to each agent, and as many calls under way.
pub const CONNECTIONS: usize = 256;
pub const CALLS: usize = 256;
pub const WORKERS: usize = 128;
/// The samples that one device owes an answer, beyond two rounds of its batches in flight.
pub const SAMPLES_OWED: usize = 1 << 20;
/// The bytes that wait for one worker, or for one session's controller. Past that the sender waits.
pub const QUEUE_BYTES: usize = 32 << 20;
/// Past this the least recently used go, as they do past `cache_size`.
pub const CACHE_FILES: usize = 1 << 21;

/// The refusal of more than `most` of something.
pub fn refusal(what: &str, most: impl std::fmt::Display, help: &str) -> Status {
    let fault = Fault::new(format!("an agent takes at most {most} {what}"), help);
    crate::status(Code::ResourceExhausted, fault)
}

pub fn check_names<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> Result<(), Status> {
    if names.len() > NAMES {
        return Err(refusal("names in a request", NAMES, "ask for fewer at a time"));
    }
    match names.map(String::len).max() {
        Some(longest) if longest > NAME_BYTES => {
            Err(refusal("bytes in a name", NAME_BYTES, "use a shorter name"))
        }
        _ => Ok(()),
    }
}
