//! The INA219 from Texas Instruments (datasheet SBOS448). This chip measures a supply's voltage,
//! and its current from the voltage across a shunt, which is a small resistor in the supply line.
//!
//! Three kinds of sensor share one driver, and differ in how they reach the chip: `linux`
//! (the host's I2C bus), `bus_pirate` (a USB adapter) and `simulated`.

mod averaging;
pub(super) mod bus_pirate;
mod driver;
mod error;
mod interface; // The traits for the chip's registers and for a clock.
pub(super) mod linux;
pub mod model; // A simulation of the chip.
mod oscillator; // Estimates how fast the chip's own clock runs.
mod schedule; // Decides when the chip measures the current, and when the voltage.
mod sensor; // The keys and the reading loop that the three kinds share.
mod setup; // The values for the configuration register, and the accuracy of the readings.
pub(super) mod simulated;
#[cfg(test)]
mod tests;

pub(super) use averaging::ADC_SAMPLE_TIME;
pub use averaging::Averaging;
pub use driver::Ina219;
pub use error::ChipError;
pub use interface::{Registers, Timer};
pub use schedule::Schedule;
pub use setup::ChipSetup;
pub(super) use setup::MAX_OFFSET_VOLTS;
