//! The state that all the gRPC calls of a device agent share, and helpers for answering the calls.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use tonic::{Code, Status};
use wattrig_proto::{Clock, WireError, status};
use wattrig_types::{AgentClock, Fault};

use super::cache::Cache;
use super::catalog::DeviceCatalog;

pub(super) struct Agent {
    pub catalog: DeviceCatalog,
    pub cache: Cache,
    /// The bytes received so far for all the uploads in progress.
    pub uploading_bytes: AtomicU64,
    pub clock: Clock<AgentClock>,
    /// The folder that holds `sys`, `proc` and `dev`. It is `/`, except in tests and containers.
    pub system_root: PathBuf,
    /// Held while a stick is being opened, so that only one loads its firmware at a time.
    pub stick_boot_lock: tokio::sync::Mutex<()>,
}

/// Runs slow work, such as hashing or writing a file, on another thread. The agent's own thread
/// must stay free to carry queries and to answer clock probes.
pub(super) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Status> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Status::internal(error.to_string()))
}

/// The status for a request that breaks the protocol.
pub(super) fn invalid_argument(error: WireError) -> Status {
    status(Code::InvalidArgument, error)
}

/// The status for a valid request that the agent cannot carry out.
pub(super) fn failed_precondition(fault: impl Into<Fault>) -> Status {
    status(Code::FailedPrecondition, fault)
}
