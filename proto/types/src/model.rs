use std::fmt;

use serde::{Deserialize, Serialize};

/// The kind of file that a model comes in.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModelFormat {
    Onnx,
    Tflite,
    /// OpenVINO's: a graph in XML, and a file of weights.
    Ir,
    /// Ours: it declares a model that only a `command` device can read, and may name one file.
    Manifest,
}

/// What the convolutions and dense layers of a model do for one sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub multiply_adds: u64,
    pub weights: u64,
}

impl fmt::Display for ModelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Onnx => "ONNX",
            Self::Tflite => "TFLite",
            Self::Ir => "OpenVINO IR",
            Self::Manifest => "manifest",
        })
    }
}
