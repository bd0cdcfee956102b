//! The notes that a model file can have beside its graph, such as how to prepare its input.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    /// The `metadata_props` of an ONNX file, or the runtime information of an OpenVINO IR file. For
    /// an IR, a key is the section and the name, as in `model_info mean_values`. OpenVINO's tools
    /// write the keys of ONNX files in the same form.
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
