//! Reads what a model file takes, gives and does, and makes the built-in models. It loads no runtime.
//!
//! Internal to wattrig: this API may change in any release.

mod allowance;
mod builtin;
mod census;
mod disguise;
mod error;
mod graph;
mod ir;
mod manifest;
mod network;
mod onnx;
#[cfg(test)]
mod refusals;
mod tflite;

use std::path::Path;

pub use builtin::Builtin;
use bytes::Bytes;
pub use census::{Census, EdgeTpu, compiled_name};
pub use error::{ContentError, ModelError};
pub use graph::Graph;
pub use manifest::Manifest;
use wattrig_types::{Fault, ModelFormat, TensorSpec};

/// A model's files, and what they declare.
#[derive(Clone, Debug)]
pub struct Model {
    pub format: ModelFormat,
    pub bytes: Bytes,
    /// An IR model's second file, or the one that a manifest names.
    pub weights: Option<Bytes>,
    pub interface: Interface,
    pub graph: Graph,
    /// The study keys that a manifest sets.
    pub defaults: toml::Table,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Interface {
    pub inputs: Vec<TensorSpec>,
    pub outputs: Vec<TensorSpec>,
}

impl Model {
    /// An IR model's weights are in the `.bin` file of the same name. A manifest is known by its
    /// extension.
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let bytes =
            std::fs::read(path).map_err(|source| ModelError::Read { path: path.into(), source })?;
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            return Self::from_manifest(path, bytes.into());
        }
        let weights = ir::recognises(&bytes).then(|| {
            let path = path.with_extension("bin");
            std::fs::read(&path).map_err(|source| ModelError::Weights { path, source })
        });
        Ok(Self::from_files(bytes.into(), weights.transpose()?.map(Into::into))
            .map_err(|source| ModelError::Content { path: path.into(), source })?)
    }

    fn from_manifest(path: &Path, bytes: Bytes) -> Result<Self, Fault> {
        let manifest = Manifest::parse(path, &bytes)?;
        let weights = manifest.file.as_ref().map(|file| {
            let path = path.with_file_name("").join(file);
            std::fs::read(&path).map_err(|source| ModelError::Named { path, source })
        });
        let mut graph = Graph::default();
        graph.add_opaque("a manifest's model");
        let (format, weights) = (ModelFormat::Manifest, weights.transpose()?.map(Into::into));
        let interface = manifest.interface();
        Ok(Self { format, bytes, weights, interface, graph, defaults: manifest.defaults })
    }

    /// A model that is one file.
    pub fn parse(bytes: Bytes) -> Result<Self, ContentError> {
        Self::from_files(bytes, None)
    }

    /// The content decides the format, whatever the file was called.
    ///
    /// An agent relies on this to refuse a model that would have a runtime read anything but these
    /// two files.
    pub fn from_files(bytes: Bytes, weights: Option<Bytes>) -> Result<Self, ContentError> {
        // Whatever we take it for, OpenVINO may take it for ONNX.
        let encoding = onnx::refuse_references(&bytes)?;
        let (format, read) = if tflite::recognises(&bytes) {
            (ModelFormat::Tflite, tflite::read(&bytes))
        } else if ir::recognises(&bytes) {
            (ModelFormat::Ir, ir::read(&bytes, weights.as_deref().unwrap_or_default()))
        } else {
            (ModelFormat::Onnx, onnx::read(bytes.clone(), encoding))
        };
        disguise::refuse(&bytes, format)?;
        let (interface, graph) = read?;
        Ok(Self { format, bytes, weights, interface, graph, defaults: toml::Table::new() })
    }

    /// The graph first.
    pub fn files(&self) -> impl Iterator<Item = &Bytes> {
        [&self.bytes].into_iter().chain(&self.weights)
    }
}
