//! The gRPC contract between wattrig's controller and its agents, `wattrig.v1`.
//!
//! The `.proto` files are the contract, and later releases stay compatible with it. This crate is
//! internal to wattrig: its Rust API may change in any release.

mod clock;
mod codec;
mod convert;
mod cpufreq;
mod host;
pub mod limits;
mod sensor;
mod status;
pub mod tls;
mod transport;

pub use clock::Clock;
pub use convert::{WireError, hash_from_wire, hash_to_wire};
pub use status::{fault_from_status, status};
pub use transport::{ConnectError, DEAD_PEER_TIMEOUT, connect, server};

/// This build's revision of `wattrig.v1`. A controller and an agent each require a minimum revision
/// of the other. Raise it when the protocol gains something that the other side may need to know.
pub const REVISION: u32 = 2;

/// The messages and services. `cargo xtask proto` writes this code from the `.proto` files.
pub mod v1 {
    include!("generated/wattrig.v1.rs");

    /// The `.proto` files in compiled form. gRPC's reflection service gives them to clients.
    pub const DESCRIPTORS: &[u8] = include_bytes!("generated/wattrig.v1.bin");
}

/// The TCP ports on which agents listen by default.
pub const DEVICE_AGENT_PORT: u16 = 7447;
pub const POWER_AGENT_PORT: u16 = 7448;
