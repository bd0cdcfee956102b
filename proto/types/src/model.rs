//! The file format of a model, and the amount of arithmetic in a model.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Hash, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum ModelFormat {
    #[strum(to_string = "ONNX")]
    Onnx,
    #[strum(to_string = "TFLite")]
    Tflite,
    /// OpenVINO's Intermediate Representation: a graph in XML, and a file of weights.
    #[strum(to_string = "OpenVINO IR")]
    Ir,
    /// A TOML file that describes a model for the user's own program (a `command` device).
    #[strum(to_string = "manifest")]
    Manifest,
}

/// The arithmetic that the convolutions and dense layers of a model do for one sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub multiply_adds: u64,
    /// The number of weights in those layers.
    pub weights: u64,
}
