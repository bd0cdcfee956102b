use std::path::Path;

use wattrig_model::{Builtin, Model};
use wattrig_types::{Fault, ModelFormat};

/// The model that the user named: a file, or a built-in one that can be made in any format.
#[derive(Clone, Debug)]
pub struct ModelSource {
    name: String,
    origin: Origin,
}

#[derive(Clone, Debug)]
enum Origin {
    Builtin(Builtin),
    File(Model),
}

impl ModelSource {
    pub fn open(argument: &Path) -> Result<Self, Fault> {
        let text = argument.to_string_lossy();
        if text.starts_with("builtin:") {
            let unknown = |help| Fault::new(format!("there is no model `{text}`"), help);
            let origin = Origin::Builtin(text.parse().map_err(unknown)?);
            return Ok(Self { name: text.into(), origin });
        }
        let name = argument.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, origin: Origin::File(Model::read(argument)?) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The formats that it can be had in, the preferred one first.
    pub fn formats(&self) -> Vec<ModelFormat> {
        match &self.origin {
            Origin::Builtin(_) => vec![ModelFormat::Onnx, ModelFormat::Tflite],
            Origin::File(model) => vec![model.format],
        }
    }

    pub(crate) fn is_trained(&self) -> bool {
        matches!(self.origin, Origin::File(_))
    }

    /// `format` is one of [`Self::formats`].
    pub(crate) fn in_format(&self, format: ModelFormat) -> Model {
        match &self.origin {
            Origin::Builtin(builtin) => builtin.build(format),
            Origin::File(model) => model.clone(),
        }
    }
}
