//! Turns the user's image files, or images already preprocessed into tensors, into model inputs.

mod cache; // Keeps decoded and resized images on the controller's disk.
mod choices; // The pixel scalings and channel orders that the preprocessing search tries.
mod encode; // Turns pixels into a tensor.
mod image_set;
mod open; // Opens a list of images for a model, and decides their preprocessing.
mod pipeline; // Runs all the steps for one image file.
mod resize;
mod resize_by_area;
mod step_sources; // Merges the preprocessing steps from study keys, the catalogue and the model.

pub(crate) use choices::PreprocessingChoice;
pub(crate) use image_set::ImageSet;
pub(crate) use open::open;
