//! The kinds of sensor that a power agent can read. Each kind is declared in its own module.

mod hwmon;
pub mod ina219;
pub mod nvml;
mod rapl;
pub mod replay;
pub mod serial;

use super::sensor::SensorKind;

/// Every kind of sensor. The parser, its error messages and a test of `docs/` use this list.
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
