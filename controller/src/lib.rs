//! The controller: the program that directs a measurement. It reads a study (what to measure),
//! checks it against the lab (the hosts, devices and sensors), makes the runs, and records them.
//!
//! Each module uses only the modules before it in this list: `progress`, `lab`, `study`, `plan`,
//! `run`, `schedule` (which run is next), `admin` (the commands that set up and check a lab).
//!
//! Internal to wattrig: this API may change in any release.

mod admin;
mod lab;
mod plan;
mod progress;
mod run;
mod schedule;
mod study;

pub use admin::{Calibrator, SteadyReading, doctor, init, install};
pub use lab::{Address, DeviceEntry, Lab};
pub use plan::{
    Cell, CellPreparer, CellSummary, CheckReport, LocalDeviceChecks, ModelSource, Planner,
    StudyPlan,
};
pub use progress::{Progress, ProgressUpdate, TimeLeft};
pub use run::{Load, LoadAction, LoadSize, PendingQuery};
pub use schedule::Schedule;
pub use study::published_models::PublishedModel;
pub use study::{KeySpec, Params, Study};
