//! The state that all the gRPC calls of a device agent share.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use wattrig_proto::Clock;
use wattrig_types::AgentClock;

use super::cache::Cache;
use super::registry::DeviceRegistry;

pub(super) struct Agent {
    pub devices: DeviceRegistry,
    pub cache: Cache, // Models and samples, kept on disk.
    /// The bytes received so far by all the uploads that are in progress.
    pub uploading_bytes: AtomicU64,
    pub clock: Clock<AgentClock>,
    /// The folder that holds `sys`, `proc` and `dev`. It is `/`, except in tests and containers.
    pub system_root: PathBuf,
    /// Locked while a stick is being opened, so that only one loads its firmware at a time.
    pub stick_boot_lock: tokio::sync::Mutex<()>,
}
