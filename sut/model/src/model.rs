//! Reads a model's files, detects their format, and passes them to the reader for that format.
//! An ONNX model may keep its weights in other files, which ONNX calls external data.

use std::path::Path;

use bytes::Bytes;
use wattrig_types::{Fault, ModelFormat, Sha256, files};

use crate::data_files::DataFiles;
use crate::error::{ContentError, ContentResult, ModelError};
use crate::graph::Graph;
use crate::interface::Interface;
use crate::manifest::Manifest;
use crate::metadata::Metadata;
use crate::{ambiguous_format, ir, onnx, tflite};

/// A model's files, and what they declare.
#[derive(Clone, Debug)]
pub struct Model {
    pub format: ModelFormat,
    /// The content of the main file. For ONNX, any external data has been put inside it.
    pub bytes: Bytes,
    /// For an ONNX model with external data: the hash of the main file, and then those of the data
    /// files in the order of their names. Empty for any other model.
    source_hashes: Vec<Sha256>,
    /// The content of an IR's `.bin` file, or of the file that a manifest names.
    pub weights: Option<Bytes>,
    pub interface: Interface, // The inputs and outputs.
    pub graph: Graph,         // The counts of operators and multiply-adds.
    /// A manifest's default values for the keys of a study. Empty for the other formats.
    pub defaults: toml::Table,
}

impl Model {
    /// Reads the model at `path`, and the files that belong to it. A `.toml` file is a manifest.
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let bytes = files::read(path).map(Bytes::from);
        let bytes = bytes.map_err(|source| ModelError::Read { path: path.into(), source })?;
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            return Self::from_manifest(path, bytes);
        }
        let mut weights = None;
        if ir::is_this_format(&bytes) {
            let path = path.with_extension("bin");
            let content = files::read(&path).map(Bytes::from);
            weights = Some(content.map_err(|source| ModelError::Weights { path, source })?);
        }
        let is_onnx = weights.is_none() && !tflite::is_this_format(&bytes);
        let model = match Self::from_files(bytes.clone(), weights) {
            Err(ContentError::ExternalWeights) if is_onnx => Self::with_external_data(path, &bytes),
            model => model,
        };
        Ok(model.map_err(|source| ModelError::Content { path: path.into(), source })?)
    }

    /// Copies ONNX's external data into the model, so that no runtime opens a path from a model.
    fn with_external_data(path: &Path, main_file: &[u8]) -> ContentResult<Self> {
        let mut data_files = DataFiles::for_model(path);
        let joined = onnx::join_external_data(main_file, |location| data_files.read(location))?;
        let source_hashes =
            [Sha256::of(main_file)].into_iter().chain(data_files.hashes()).collect();
        Ok(Self { source_hashes, ..Self::parse(joined.into())? })
    }

    fn from_manifest(path: &Path, bytes: Bytes) -> Result<Self, Fault> {
        let manifest = Manifest::parse(path, &bytes)?;
        let mut weights = None;
        if let Some(file) = &manifest.file {
            let path = path.with_file_name("").join(file);
            let content = files::read(&path).map(Bytes::from);
            weights = Some(content.map_err(|source| ModelError::ManifestFile { path, source })?);
        }
        let mut graph = Graph::default();
        graph.add_uncountable("a manifest's model"); // Tells users why no operations are counted.
        Ok(Self {
            format: ModelFormat::Manifest,
            bytes,
            source_hashes: Vec::new(),
            weights,
            interface: manifest.interface(),
            graph,
            defaults: manifest.defaults,
        })
    }

    /// Parses a model that is one file.
    pub fn parse(bytes: Bytes) -> ContentResult<Self> {
        Self::from_files(bytes, None)
    }

    /// Parses a model from the content of its files. The content alone decides the format.
    /// Agents rely on this function to refuse a model that would make a runtime read other files.
    pub fn from_files(bytes: Bytes, weights: Option<Bytes>) -> ContentResult<Self> {
        Self::decode(bytes, weights, &[])
    }

    /// The same model, with tensor shapes and operation counts computed for these input `shapes`.
    pub fn with_input_shapes(&self, shapes: &[Vec<usize>]) -> Self {
        let mut sized = self.clone();
        sized.interface = self.interface.clone().with_shapes(shapes);
        if sized.interface != self.interface && self.format != ModelFormat::Manifest {
            let again = Self::decode(self.bytes.clone(), self.weights.clone(), shapes);
            sized.graph = again.expect("these bytes were parsed before").graph;
        }
        sized
    }

    /// `shapes` gives sizes to open dimensions. It has one sample's shape per input, or is empty.
    fn decode(bytes: Bytes, weights: Option<Bytes>, shapes: &[Vec<usize>]) -> ContentResult<Self> {
        // OpenVINO may read any file as ONNX, so check every format for ONNX's file references.
        // `encoding` says if two runtimes may decode `bytes` differently. Then `onnx::read` fails.
        let encoding = onnx::refuse_file_references(&bytes)?;
        let (format, parsed) = if tflite::is_this_format(&bytes) {
            (ModelFormat::Tflite, tflite::read(&bytes, shapes))
        } else if ir::is_this_format(&bytes) {
            (ModelFormat::Ir, ir::read(&bytes, weights.as_deref().unwrap_or_default(), shapes))
        } else {
            (ModelFormat::Onnx, onnx::read(bytes.clone(), encoding, shapes))
        };
        ambiguous_format::refuse(&bytes, format)?; // Fails if a runtime may see another format.
        let (interface, graph) = parsed?;
        let defaults = toml::Table::new();
        Ok(Self { format, bytes, source_hashes: Vec::new(), weights, interface, graph, defaults })
    }

    /// The content of the main file, and then that of the weights file if there is one.
    pub fn files(&self) -> impl Iterator<Item = &Bytes> {
        [&self.bytes].into_iter().chain(&self.weights)
    }

    /// The hash of the main file. With ONNX's external data, the hash of all the files' hashes.
    pub fn sha256(&self) -> Sha256 {
        match self.source_hashes.as_slice() {
            [] => Sha256::of(&self.bytes),
            all => Sha256::of_all(all.iter().copied()),
        }
    }

    /// The hash of the files other than the main file, or `None` if there are none.
    pub fn weights_sha256(&self) -> Option<Sha256> {
        match self.source_hashes.as_slice() {
            [_, data @ ..] if !data.is_empty() => Some(Sha256::of_all(data.iter().copied())),
            _ => self.weights.as_deref().map(Sha256::of),
        }
    }

    /// The model's metadata. Damaged metadata counts as empty, because runtimes ignore it too.
    pub fn metadata(&self) -> Metadata {
        let metadata = match self.format {
            ModelFormat::Onnx => onnx::metadata(&self.bytes),
            ModelFormat::Tflite => tflite::metadata(&self.bytes).ok(),
            ModelFormat::Ir => ir::metadata(&self.bytes),
            ModelFormat::Manifest => None,
        };
        metadata.unwrap_or_default()
    }
}
