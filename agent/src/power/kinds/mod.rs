//! The kinds of sensor that a power agent can read. Each kind is declared in its own module.

mod hwmon; // Chips that Linux's hardware-monitoring drivers read.
pub mod ina219;
pub mod nvml; // NVIDIA cards.
mod rapl; // The energy counters of Intel and AMD processors.
pub mod replay;
pub mod serial; // A microcontroller board that prints its readings on a serial port.

use super::sensor::SensorKind;

/// Every kind of sensor. The parser, its error messages and a test of the manual use this list.
pub static KINDS: &[SensorKind] = &[
    ina219::linux::KIND,
    ina219::bus_pirate::KIND, // A Bus Pirate is an adapter from USB to an I2C bus.
    ina219::simulated::KIND,
    hwmon::KIND,
    serial::KIND,
    rapl::KIND,
    nvml::KIND,
    replay::KIND,
];
