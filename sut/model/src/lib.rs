//! Reads model files (ONNX, TFLite, OpenVINO IR, and wattrig's manifests): their inputs, their
//! outputs and their "work" (multiply-adds). Also makes the built-in models. It runs no model.
//!
//! Internal to wattrig: this API may change in any release.

mod ambiguous_format; // Refuses a file that a runtime would read as another format.
mod builtin; // Generates models with random weights, so that a first run needs no download.
mod data_files; // Reads an ONNX model's separate files of weights.
mod error;
mod graph; // A summary of a model's operators and weights.
mod interface; // A model's inputs and outputs.
mod ir;
mod layer_work; // Counts the multiply-adds of one layer.
mod manifest;
mod metadata;
mod model;
mod network; // Builds the neural networks of the built-in models.
mod onnx;
mod open_dimensions;
mod read_budget; // Limits how many bytes a parser may copy from a file.
#[cfg(test)]
mod refusal_tests; // Tests that a model is refused if it would make a runtime read other files.
mod tflite;
mod work_count; // Counts a whole model's work, and how it is split between Edge TPU and host.

pub use builtin::Builtin;
pub use error::{ContentError, ModelError};
pub use graph::Graph;
pub use interface::Interface;
pub use manifest::Manifest;
pub use metadata::{Metadata, Normalisation};
pub use model::Model;
pub use onnx::{add_missing_kernel_shapes, join_external_data};
pub use work_count::{EdgeTpuSplit, WorkCount, edge_tpu_model_path};
