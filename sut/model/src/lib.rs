//! Reads what a model file takes and gives, and makes the built-in models. It loads no runtime.
//!
//! Internal to wattrig: this API may change in any release.

mod builtin;
mod network;
mod onnx;
mod tflite;

use std::path::{Path, PathBuf};

pub use builtin::Builtin;
use bytes::Bytes;
use wattrig_types::{ModelFormat, Remedy, TensorSpec};

/// A model file's content, and what it declares.
#[derive(Clone, Debug)]
pub struct Model {
    pub format: ModelFormat,
    pub bytes: Bytes,
    pub interface: Interface,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Interface {
    pub inputs: Vec<TensorSpec>,
    pub outputs: Vec<TensorSpec>,
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("cannot read the model {}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("cannot use the model {}", path.display())]
    Content { path: PathBuf, source: ContentError },
}

/// What is wrong inside a model file.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ContentError {
    #[error("it is not a whole ONNX or TFLite file")]
    Unrecognised,
    #[error("this TFLite file is damaged or cut short")]
    Damaged,
    #[error("its tensor `{0}` has a type that wattrig cannot handle")]
    ElementType(String),
    #[error("its weights are in a separate file")]
    ExternalWeights,
}

impl Remedy for ModelError {
    fn remedy(&self) -> String {
        match self {
            Self::Read { .. } => {
                "give the path of an .onnx or .tflite file, or builtin:mobilenet-v1"
            }
            Self::Content { source, .. } => match source {
                ContentError::Unrecognised | ContentError::Damaged => {
                    "copy or download it again, and check that it is an .onnx or .tflite file"
                }
                ContentError::ElementType(_) => {
                    "export it with inputs and outputs of float32, float16, bool, uint8, or int8 to int64"
                }
                ContentError::ExternalWeights => "save the model as a single file",
            },
        }
        .into()
    }
}

impl Model {
    pub fn read(path: &Path) -> Result<Self, ModelError> {
        let bytes =
            std::fs::read(path).map_err(|source| ModelError::Read { path: path.into(), source })?;
        Self::parse(bytes.into())
            .map_err(|source| ModelError::Content { path: path.into(), source })
    }

    /// The content decides the format, whatever the file was called.
    pub fn parse(bytes: Bytes) -> Result<Self, ContentError> {
        let (format, interface) = if tflite::recognises(&bytes) {
            (ModelFormat::Tflite, tflite::interface(&bytes)?)
        } else {
            (ModelFormat::Onnx, onnx::interface(bytes.clone())?)
        };
        Ok(Self { format, bytes, interface })
    }
}
