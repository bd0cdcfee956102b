//! The two servers on a lab's hosts. The device agent runs models, through worker processes, and
//! the power agent reads sensors. Both send raw data to the controller, which does all analysis.
//!
//! Internal to wattrig: this API may change in any release.

pub mod device;
mod layers; // Merges the settings from the flags, the environment and the agent's file.
mod listener;
pub mod power;
mod sysfs;
pub mod worker;

pub use layers::Flags;
pub use listener::Listener;
