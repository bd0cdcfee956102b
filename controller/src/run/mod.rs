//! Makes one run of one cell: its phases, its queries, the clock probes and the sensors' readings.
//! The folder `schedule`, not this one, decides which run is next and whether a run is retried.

mod begin_record; // Fills in the part of a run's record that is known before the run.
mod choose_preprocessing;
mod driver; // Sends the queries and times their answers.
mod observer; // Collects the clock probes, the power readings and the hosts' health.
mod phases;
mod recorder; // Writes the raw records to disk.
mod session;
mod smoke_test; // Tries a model on its devices, without measuring anything.
mod uploaded_samples;

pub(crate) use begin_record::begin_record;
pub(crate) use choose_preprocessing::{PreprocessingFault, choose_preprocessing};
pub(crate) use driver::SampleCycle;
pub use driver::{Load, LoadAction, LoadSize, PendingQuery};
pub(crate) use phases::{CellState, Run, RunPurpose, default_server_rate};
pub(crate) use smoke_test::{OneInference, check_model_can_load, run_one_inference};
