//! The content of a model's files, from which a runtime loads the model.

use bytes::Bytes;
use wattrig_model::{Interface, Model};
use wattrig_types::ModelFormat;

use crate::BackendError;

pub struct ModelFiles {
    pub format: ModelFormat,
    pub graph: Bytes, // The model's main file.
    /// The second file, if the format has a separate one for the weights, such as an IR's `.bin`.
    pub weights: Option<Bytes>,
    /// Each input's shape for one sample. Empty if the model fixes every size but the batch size.
    pub input_shapes: Vec<Vec<usize>>,
}

impl ModelFiles {
    /// Checks that the files are a valid model in the declared format. Call it before a runtime
    /// sees them: a runtime guesses the format from the content, and a malicious model could make
    /// it read other files, or memory beyond the weights. A manifest never reaches a runtime.
    pub fn validate(&self) -> Result<(), BackendError> {
        if self.format == ModelFormat::Manifest || self.format == self.parse()?.format {
            return Ok(());
        }
        Err(BackendError::WrongFormat(self.format))
    }

    /// The model's inputs and outputs, with `input_shapes` filled in for the open dimensions.
    pub(crate) fn interface_with_sizes(&self) -> Result<Interface, BackendError> {
        Ok(self.parse()?.interface.with_shapes(&self.input_shapes))
    }

    pub(crate) fn parse(&self) -> Result<Model, BackendError> {
        Ok(Model::from_files(self.graph.clone(), self.weights.clone())?)
    }
}
