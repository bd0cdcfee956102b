//! The messages. Others' programs speak these: a field may be added, and none may change or go.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wattrig_types::{ElementType, ModelFormat, Tensor, TensorSpec};

use crate::Facts;

pub const VERSION: u32 = 1;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    Open { protocol: u32, model: ModelFiles, batch: usize, threads: usize },
    SetInputs { tensors: Vec<Layout> },
    Invoke,
    GetOutputs,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Reply {
    Opened {
        protocol: u32,
        #[serde(default)]
        runtime: Facts,
        /// Those of `batch` and `threads` that it has obeyed.
        #[serde(default)]
        settings: Vec<String>,
    },
    Done,
    Outputs {
        tensors: Vec<Layout>,
    },
    Error {
        message: String,
    },
}

#[derive(Serialize)]
pub struct ModelFiles {
    pub format: ModelFormat,
    pub files: Vec<PathBuf>,
    pub inputs: Vec<TensorSpec>,
    pub outputs: Vec<TensorSpec>,
    pub options: toml::Table,
}

/// Of a tensor whose bytes follow the message's line.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    pub element: ElementType,
    pub shape: Vec<usize>,
}

impl From<&Tensor> for Layout {
    fn from(tensor: &Tensor) -> Self {
        Self { element: tensor.element(), shape: tensor.shape().into() }
    }
}
