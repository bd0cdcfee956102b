//! Tests each kind of sensor through a real power agent, on simulated hardware.

mod bus;
pub mod files;
mod kernel;
mod nvml;
mod serial;
mod whole_run;
