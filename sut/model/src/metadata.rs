//! What a model file says of itself, beside its graph.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    /// ONNX's `metadata_props`, or an IR's runtime information. An IR's key is its section and its
    /// name, as in `model_info mean_values`. OpenVINO's tools write ONNX's keys in the same way.
    pub properties: BTreeMap<String, String>,
    /// TFLite's, for its first input.
    pub normalisation: Option<Normalisation>,
    /// The file that names the classes, in the ZIP archive at the end of a TFLite model.
    pub label_file: Option<String>,
}

/// A value is `(pixel - mean) / std`. Each has one number, or one for each channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Normalisation {
    pub mean: Vec<f32>,
    pub std: Vec<f32>,
}
