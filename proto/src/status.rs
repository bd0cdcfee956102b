//! Carries a [`Fault`] (an error with `help` for the user) in a gRPC status, and gets it back.

use tonic::metadata::MetadataValue;
use tonic::{Code, Status};
use wattrig_types::Fault;

// The names of the gRPC trailers (headers that end a response) for `Fault::help` and `Fault::code`.
const HELP_TRAILER: &str = "wattrig-help-bin";
const CODE_TRAILER: &str = "wattrig-code-bin"; // Names a fault that a program must recognise.

/// Makes the status with which an agent reports that a gRPC request has failed.
pub fn status(code: Code, fault: impl Into<Fault>) -> Status {
    let fault = fault.into();
    let mut status = Status::new(code, fault.message);
    let trailers = status.metadata_mut();
    trailers.insert_bin(HELP_TRAILER, MetadataValue::from_bytes(fault.help.as_bytes()));
    if let Some(fault_code) = fault.code {
        trailers.insert_bin(CODE_TRAILER, MetadataValue::from_bytes(fault_code.as_bytes()));
    }
    status
}

/// Returns the fault that an agent sent with [`status`], or `None` if gRPC itself made the status.
pub fn fault_from_status(status: &Status) -> Option<Fault> {
    Some(Fault {
        message: status.message().into(),
        help: trailer_text(status, HELP_TRAILER)?,
        code: trailer_text(status, CODE_TRAILER),
    })
}

fn trailer_text(status: &Status, trailer: &str) -> Option<String> {
    let bytes = status.metadata().get_bin(trailer)?.to_bytes().ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
