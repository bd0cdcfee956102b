//! What the user asks to measure: the study file, its keys, and the points of its sweeps.
//!
//! This folder never asks a host anything.

mod file;
mod loadgen_settings;
mod model;
pub(crate) mod params;
mod points;
pub(crate) mod published_models;
mod resolve;
mod sweep;
#[cfg(test)]
mod tests;

pub(crate) use loadgen_settings::{LoadgenSettings, rate_setting};
pub(crate) use model::{StudyModel, name_of};
pub use params::Params;
pub(crate) use points::Point;
pub use points::Study;
