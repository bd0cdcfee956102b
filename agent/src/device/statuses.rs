//! Turns a device agent's errors into a gRPC `Status`, and runs slow work for its gRPC calls.

use tonic::{Code, Status};
use wattrig_proto::{WireError, status};
use wattrig_types::Fault;

/// Runs slow work, such as hashing or writing a file, on another thread. The agent's own thread
/// must stay free to forward tasks to the workers and to answer clock probes.
pub(super) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Status> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Status::internal(error.to_string()))
}

pub(super) fn invalid_argument(error: WireError) -> Status {
    status(Code::InvalidArgument, error)
}

pub(super) fn failed_precondition(fault: impl Into<Fault>) -> Status {
    status(Code::FailedPrecondition, fault)
}
