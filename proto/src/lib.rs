//! The gRPC contract between wattrig's controller and its agents, `wattrig.v1`.
//!
//! The `.proto` files are the contract, and later releases keep it. This crate is internal to
//! wattrig: its Rust API may change in any release.

mod clock;
mod codec;
mod convert;
mod cpufreq;
mod host;
pub mod limits;
mod sensor;
pub mod tls;
mod transport;

pub use clock::Clock;
pub use convert::{WireError, hash_from_wire, hash_to_wire};
pub use transport::{ConnectError, SILENCE, connect, fault_from_status, server, status};

/// Rises when `wattrig.v1` gains something that a peer may need to know of. `host.proto` lists them.
pub const REVISION: u32 = 2;

/// The messages and services. `cargo xtask proto` writes this code from the `.proto` files.
pub mod v1 {
    include!("generated/wattrig.v1.rs");

    /// The `.proto` files, compiled, for gRPC's reflection.
    pub const DESCRIPTORS: &[u8] = include_bytes!("generated/wattrig.v1.bin");
}

/// Where agents listen unless they are told otherwise.
pub const DEVICE_AGENT_PORT: u16 = 7447;
pub const POWER_AGENT_PORT: u16 = 7448;
