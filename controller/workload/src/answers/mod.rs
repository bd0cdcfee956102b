//! Turns a model's outputs into an answer to score: classes, boxes, a translation, or plain values.

mod classifier;
mod detector;
mod reader;
mod tensors;

pub(crate) use classifier::check_labels;
pub(crate) use detector::is_pytorch_ssd_resnet34;
pub use reader::AnswerReader;
pub(crate) use tensors::CheckedOutput;
