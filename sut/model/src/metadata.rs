//! The metadata inside a model file, such as how to prepare the model's input.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    /// An ONNX file's `metadata_props`, or an OpenVINO IR file's metadata. In both formats, keys
    /// from OpenVINO's tools are a section, a space and a name, such as `model_info mean_values`.
    pub properties: BTreeMap<String, String>,
    /// How a TFLite model's first input must be scaled.
    pub normalisation: Option<Normalisation>,
    /// The name of the file of class names, inside the ZIP archive at the end of a TFLite model.
    pub label_file: Option<String>,
}

/// An input value is `(pixel - mean) / std`. Each list has one number, or one for each channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Normalisation {
    pub mean: Vec<f32>,
    pub std: Vec<f32>,
}
