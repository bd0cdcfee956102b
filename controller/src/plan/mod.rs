//! Turns each point of a study (a model with one value for each study key) into a cell, by checking
//! the point against the lab, the model and the data. This module never starts a run.

mod cache; // The models, data and lists of devices that cells share during planning.
mod cell;
mod cell_faults; // Collects the errors that planning finds in cells.
mod device_fit; // Decides which devices can run a model.
mod link_check; // Checks that the network is fast enough for the scenario.
mod memory_check; // Checks that a run's samples and its analysis will fit in memory.
mod model_source; // A model that comes from a file, or is built into wattrig.
mod open_model; // Opens a model's files for a cell's devices.
mod planner;
mod prepare_cell;
mod variant; // A model in one format, with the data prepared for that format.

pub use cell::{Cell, CellPreparer};
pub(crate) use cell_faults::CellFaults;
pub use device_fit::LocalDeviceChecks; // This computer's sticks, and the models its `cpu` can load.
pub use model_source::ModelSource;
pub use planner::{CellSummary, CheckReport, Planner, StudyPlan};
pub(crate) use variant::Variant;
