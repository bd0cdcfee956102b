//! Turns image files, and files of tensors that were made from images, into a model's inputs.

mod cache;
mod choices; // The pixel scalings and channel orders that the preprocessing search tries.
mod encode;
mod image_set;
mod open; // Opens a list of images for a model, and decides their preprocessing.
mod pipeline;
mod resize;
mod resize_by_area;
mod step_sources; // Merges the preprocessing steps from study keys, the catalogue and the model.

pub(crate) use choices::PreprocessingChoice;
pub(crate) use image_set::ImageSet;
pub(crate) use open::open;
