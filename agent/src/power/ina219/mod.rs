//! TI's INA219 (datasheet SBOS448): its driver, the buses that reach it, and a model of it.

mod averaging;
mod bus_pirate;
mod driver;
mod error;
mod linux;
pub mod model;
mod pace;
mod schedule;
mod sensor;
mod setup;
#[cfg(test)]
mod tests;

use std::io;
use std::ops::Range;
use std::time::Duration;

pub use averaging::Averaging;
pub(super) use averaging::SAMPLE_TIME;
pub(super) use bus_pirate::BusPirate;
pub use driver::{Ina219, read_time};
pub use error::ChipError;
pub(super) use linux::kernel_folder;
pub use model::Flaw;
pub use schedule::Schedule;
pub(super) use sensor::{Ina219Sensor, Link};
pub use setup::Setup;
pub(super) use setup::{OFFSET_VOLTS, TOP_VOLTS};
use wattrig_types::{AgentClock, Stamp};

/// A way to one chip.
pub trait Registers {
    fn read(&mut self, register: u8) -> io::Result<u16>;
    fn write(&mut self, register: u8, value: u16) -> io::Result<()>;
}

/// The driver's view of time, so that tests can run it in simulated time.
pub trait Timer {
    fn now(&self) -> Stamp<AgentClock>;
    fn sleep(&self, span: Duration);
}

/// Holds some instant.
type Bracket = Range<Stamp<AgentClock>>;
