//! Each way to a reading, through the power agent's executable.

mod bus;
pub mod files;
mod kernel;
mod nvml;
mod serial;
mod whole_run;
