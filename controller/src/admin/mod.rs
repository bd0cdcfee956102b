//! The commands that set up and check a lab: `init`, `install`, `doctor` and `calibrate`.

mod calibrate;
pub mod doctor;
pub mod init;
pub mod install;

pub use calibrate::{Calibrator, SteadyReading};
