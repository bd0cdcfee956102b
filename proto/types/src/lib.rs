//! The words that every wattrig crate shares: clock stamps, units, tensors, hashes and faults.
//!
//! Internal to wattrig: this API may change in any release.

mod device;
mod fault;
mod hash;
mod model;
mod sensor;
mod stamp;
mod tensor;
pub mod text;
mod units;

pub use device::{DeviceKind, SimStick};
pub use fault::{Fault, Remedy};
pub use hash::Sha256;
pub use model::ModelFormat;
pub use sensor::{PowerRange, SensorSpec};
pub use stamp::{AgentClock, ControllerClock, Stamp, nanos};
pub use tensor::{ElementType, Quantization, Tensor, TensorError, TensorSpec};
pub use units::{Amps, ByteSize, Joules, Ohms, TimeSpan, Watts};

/// The release that this build belongs to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
