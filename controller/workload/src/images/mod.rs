//! Turns image files, and files of tensors that were made from images, into a model's inputs.

mod cache;
mod choices;
mod encode;
mod image_set;
mod open;
mod pipeline;
mod resize;
mod resize_by_area;
mod step_sources;

pub(crate) use choices::PreprocessingChoice;
pub(crate) use image_set::ImageSet;
pub(crate) use open::open;
