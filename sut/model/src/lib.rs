//! Reads what a model file takes, gives and does, and makes the built-in models. It loads no runtime.
//!
//! Internal to wattrig: this API may change in any release.

mod allowance;
mod builtin;
mod census;
mod data_files;
mod disguise;
mod error;
mod graph;
mod ir;
mod manifest;
mod metadata;
mod network;
mod onnx;
mod open_sizes;
#[cfg(test)]
mod refusals;
mod tflite;

use std::path::Path;

pub use builtin::Builtin;
use bytes::Bytes;
pub use census::{Census, EdgeTpu, compiled_name};
use data_files::DataFiles;
pub use error::{ContentError, ModelError};
pub use graph::Graph;
pub use manifest::Manifest;
pub use metadata::{Metadata, Normalisation};
pub use onnx::{join_external_data, with_kernel_shapes};
use wattrig_types::{Fault, ModelFormat, Sha256, TensorSpec};

/// A model's files, and what they declare.
#[derive(Clone, Debug)]
pub struct Model {
    pub format: ModelFormat,
    /// For ONNX, with any external data put inside.
    pub bytes: Bytes,
    /// The hashes of the files that `bytes` was joined from, if it was: the graph's, and then those
    /// of its external data in the order of their names.
    joined_from: Vec<Sha256>,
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

impl Interface {
    /// With the inputs' open dimensions as in `shapes`, which has one sample's shape for each input.
    /// An open first dimension of 1 is the batch, and stays open.
    pub fn with_shapes(mut self, shapes: &[Vec<usize>]) -> Self {
        for (input, shape) in self.inputs.iter_mut().zip(shapes) {
            for (axis, (stated, &size)) in input.shape.iter_mut().zip(shape).enumerate() {
                let is_batch = axis == 0 && size == 1;
                *stated = stated.or((!is_batch).then_some(size));
            }
        }
        self
    }
}

impl Model {
    /// An IR model's weights are in the `.bin` file of the same name, and an ONNX model's may be in
    /// files of its folder. A manifest is known by its extension.
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let bytes: Bytes = wattrig_types::files::read(path)
            .map_err(|source| ModelError::Read { path: path.into(), source })?
            .into();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            return Self::from_manifest(path, bytes);
        }
        let weights = ir::recognises(&bytes).then(|| {
            let path = path.with_extension("bin");
            wattrig_types::files::read(&path).map_err(|source| ModelError::Weights { path, source })
        });
        let is_onnx = weights.is_none() && !tflite::recognises(&bytes);
        let model = match Self::from_files(bytes.clone(), weights.transpose()?.map(Into::into)) {
            Err(ContentError::ExternalWeights) if is_onnx => Self::from_parts(path, &bytes),
            model => model,
        };
        Ok(model.map_err(|source| ModelError::Content { path: path.into(), source })?)
    }

    /// One file is made of them, so no agent or runtime is ever sent to another.
    fn from_parts(path: &Path, graph: &[u8]) -> Result<Self, ContentError> {
        let mut data_files = DataFiles::beside(path);
        let joined = join_external_data(graph, |location| data_files.read(location))?;
        let joined_from = [Sha256::of(graph)].into_iter().chain(data_files.hashes()).collect();
        Ok(Self { joined_from, ..Self::parse(joined.into())? })
    }

    fn from_manifest(path: &Path, bytes: Bytes) -> Result<Self, Fault> {
        let manifest = Manifest::parse(path, &bytes)?;
        let weights = manifest.file.as_ref().map(|file| {
            let path = path.with_file_name("").join(file);
            wattrig_types::files::read(&path).map_err(|source| ModelError::Named { path, source })
        });
        let mut graph = Graph::default();
        graph.add_opaque("a manifest's model");
        let (format, weights) = (ModelFormat::Manifest, weights.transpose()?.map(Into::into));
        let interface = manifest.interface();
        let defaults = manifest.defaults;
        Ok(Self { format, bytes, joined_from: Vec::new(), weights, interface, graph, defaults })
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
        Self::with_shapes(bytes, weights, &[])
    }

    /// The same model, with its interface and its count for samples of these shapes.
    pub fn sized(&self, shapes: &[Vec<usize>]) -> Self {
        let mut sized = self.clone();
        sized.interface = self.interface.clone().with_shapes(shapes);
        if sized.interface != self.interface && self.format != ModelFormat::Manifest {
            let again = Self::with_shapes(self.bytes.clone(), self.weights.clone(), shapes);
            sized.graph = again.expect("these bytes were read before").graph;
        }
        sized
    }

    fn with_shapes(
        bytes: Bytes,
        weights: Option<Bytes>,
        shapes: &[Vec<usize>],
    ) -> Result<Self, ContentError> {
        // Whatever we take it for, OpenVINO may take it for ONNX.
        let encoding = onnx::refuse_references(&bytes)?;
        let (format, read) = if tflite::recognises(&bytes) {
            (ModelFormat::Tflite, tflite::read(&bytes, shapes))
        } else if ir::recognises(&bytes) {
            (ModelFormat::Ir, ir::read(&bytes, weights.as_deref().unwrap_or_default(), shapes))
        } else {
            (ModelFormat::Onnx, onnx::read(bytes.clone(), encoding, shapes))
        };
        disguise::refuse(&bytes, format)?;
        let (interface, graph) = read?;
        let defaults = toml::Table::new();
        Ok(Self { format, bytes, joined_from: Vec::new(), weights, interface, graph, defaults })
    }

    /// The graph first.
    pub fn files(&self) -> impl Iterator<Item = &Bytes> {
        [&self.bytes].into_iter().chain(&self.weights)
    }

    /// Of its file. With external data, it is the hash of all its files' hashes.
    pub fn sha256(&self) -> Sha256 {
        match self.joined_from.as_slice() {
            [] => Sha256::of(&self.bytes),
            all => Sha256::of_all(all.iter().copied()),
        }
    }

    /// Of the files beside its graph, if it has any.
    pub fn weights_sha256(&self) -> Option<Sha256> {
        match self.joined_from.as_slice() {
            [_, data @ ..] if !data.is_empty() => Some(Sha256::of_all(data.iter().copied())),
            _ => self.weights.as_deref().map(Sha256::of),
        }
    }

    /// Runtimes pass over metadata that is damaged, and so does this.
    pub fn metadata(&self) -> Metadata {
        let metadata = match self.format {
            ModelFormat::Onnx => onnx::metadata(&self.bytes),
            ModelFormat::Tflite => tflite::metadata(&self.bytes),
            ModelFormat::Ir => ir::metadata(&self.bytes),
            ModelFormat::Manifest => None,
        };
        metadata.unwrap_or_default()
    }
}
