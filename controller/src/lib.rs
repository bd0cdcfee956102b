//! The controller: it plans a study's cells, makes their runs on a lab's agents, and records them.
//!
//! Each folder uses only the folders before it in this list: `progress`, `lab`, `study`, `plan`,
//! `run`, `schedule`, `admin`.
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
pub use lab::{Address, Lab, Placement};
pub use plan::{
    Cell, CellSummary, CheckReport, ModelSource, PlanCache, Planner, StudyPlan, ThisHost,
};
pub use progress::{Progress, TimeLeft, Update};
pub use run::{Load, LoadSize, LoadStep, PendingQuery};
pub use schedule::Schedule;
pub use study::published_models::PublishedModel;
pub use study::{Params, Study};
