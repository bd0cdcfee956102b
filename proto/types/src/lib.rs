//! The basic types that wattrig's crates share: timestamps, units, tensors, hashes and errors.
//!
//! Internal to wattrig: this API may change in any release.

mod calibration;
mod device;
pub mod escape; // Makes text safe to show in a terminal or a spreadsheet.
mod fault;
pub mod files;
mod gain; // A power sensor's gain errors.
mod hash;
mod link; // An accelerator's USB or PCI Express connection.
mod model;
pub mod number;
mod package; // What `wattrig install` downloads for a runtime.
mod sensor;
mod setup;
mod stamp; // Timestamps.
mod tensor;
pub mod text;
mod units;
pub mod user_cache; // Finds the folder for downloaded runtimes, models and other cached files.

pub use calibration::{AmpsErrorLimits, Calibration};
pub use device::{DeviceKind, DeviceName, RuntimeSpec, SimStick, Stick};
pub use fault::{ErrorWithHelp, Fault};
pub use gain::{GainCause, GainLimit};
pub use hash::Sha256;
pub use link::Link;
pub use model::{ModelFormat, Work}; // `Work` counts a model's multiply-adds and weights.
pub use package::{Build, Package, Wheel}; // A `Build` is for one processor architecture.
pub use sensor::{PowerRange, Scope, SensorSpec};
pub use setup::{CoralClock, Setting, Setup};
pub use stamp::{AgentClock, ControllerClock, Stamp, nanos};
pub use tensor::{ElementType, Quantization, Tensor, TensorError, TensorSpec};
pub use units::{Amps, ByteSize, Joules, Ohms, TimeSpan, Volts, Watts};

/// The release that this build belongs to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
