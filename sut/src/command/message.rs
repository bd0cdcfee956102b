//! The JSON messages between wattrig and the program of a `command` device. Users' programs depend
//! on them, so a field may be added, but none may be changed or removed.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wattrig_types::{ElementType, ModelFormat, Tensor, TensorSpec};

use crate::Facts;

pub const PROTOCOL_VERSION: u32 = 1;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    // `batch` is the samples per call, and `threads` is the number of threads to compute with.
    Open { protocol: u32, model: ModelDescription, batch: usize, threads: usize },
    SetInputs { tensors: Vec<TensorHeader> },
    Invoke,
    GetOutputs,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Reply {
    Opened {
        protocol: u32, // The program must repeat the version from `Open`.
        #[serde(default)]
        runtime: Facts, // The names, versions and settings of the program's runtime.
        /// The fields of `Open` that the program has applied: `batch`, `threads`, or both.
        #[serde(default)]
        settings: Vec<String>,
    },
    Done, // The reply to `SetInputs` and to `Invoke`.
    Outputs {
        tensors: Vec<TensorHeader>,
    },
    Error {
        message: String,
    },
}

#[derive(Serialize)]
pub struct ModelDescription {
    pub format: ModelFormat,
    pub files: Vec<PathBuf>, // The model's files. For a manifest, only the file that it names.
    pub inputs: Vec<TensorSpec>,
    pub outputs: Vec<TensorSpec>,
    /// The table `options` of the model's manifest, which only the program understands.
    pub options: toml::Table,
}

/// After the line of JSON come the bytes of each of `tensors` in turn, row-major and little-endian.
#[derive(Clone, Serialize, Deserialize)]
pub struct TensorHeader {
    pub element: ElementType,
    pub shape: Vec<usize>,
}

impl From<&Tensor> for TensorHeader {
    fn from(tensor: &Tensor) -> Self {
        Self { element: tensor.element(), shape: tensor.shape().into() }
    }
}
