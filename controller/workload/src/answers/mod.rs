//! Decodes a model's outputs for scoring: into classes, boxes, a translation, or a tensor's values.

mod classifier;
mod detector;
mod reader;
mod tensors;

pub(crate) use classifier::check_labels; // Checks that each image's label is a class of the model.
pub(crate) use detector::is_pytorch_ssd_resnet34;
pub use reader::AnswerReader;
pub(crate) use tensors::OutputToCompare;
