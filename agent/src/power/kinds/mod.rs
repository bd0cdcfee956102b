//! The kinds of sensor that a power agent can read. Each kind is declared in its own module.

mod hwmon;
pub mod ina219;
pub mod nvml;
mod rapl;
pub mod replay;
pub mod serial;

use super::sensor::SensorKind;

/// Every kind of sensor. Parsing, the messages and the check of the manual all follow this list.
pub static KINDS: &[SensorKind] = &[
    ina219::linux::KIND,
    ina219::bus_pirate::KIND,
    ina219::simulated::KIND,
    hwmon::KIND,
    serial::KIND,
    rapl::KIND,
    nvml::KIND,
    replay::KIND,
];
