//! What the user asks to measure: the study file, its keys, and the points of its sweeps. The code
//! here does not contact any host.

mod file;
mod loadgen_settings;
mod model;
pub(crate) mod params;
mod points;
pub(crate) mod published_models; // The models that `wattrig install` can download.
mod resolve; // Turns the user's keys into the values that a cell runs with.
mod size_limited_file;
mod sweep;
#[cfg(test)]
mod tests;

pub(crate) use loadgen_settings::LoadgenSettings;
pub(crate) use model::{StudyModel, model_name_from_path};
pub(crate) use params::loadgen_rate_key;
pub use params::{KeySpec, Params};
pub(crate) use points::Point;
pub use points::Study;
