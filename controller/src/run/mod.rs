//! Makes one run of one cell: its phases, its queries, the clock probes and the sensors' readings.
//!
//! This folder never knows of the schedule: which run is next, or whether a run is retried.

mod begin_record;
mod choose_preprocessing;
mod driver;
mod late_queries;
mod observer;
mod phases;
mod recorder;
mod session;
mod uploaded_samples;

pub(crate) use begin_record::begin_record;
pub(crate) use choose_preprocessing::{PreprocessingFault, settle_preprocessing};
pub use driver::{Load, LoadSize, LoadStep, PendingQuery};
pub(crate) use phases::{CellState, Run, RunPurpose, server_rate};
pub(crate) use session::Session;
pub(crate) use uploaded_samples::prepare_inline_samples;
