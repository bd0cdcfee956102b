//! A software model of an INA219 chip in the supply line of a simulated device.

mod chip;
mod errors;
mod load;

#[cfg(test)]
pub(super) use chip::current_and_power;
pub use chip::{ChipModel, InjectedFault};
pub use errors::ChipErrors;
pub use load::{LiveWire, Load};
