//! The arguments that are needed to open any kind of data.

use wattrig_model::Interface;

use crate::keys::DataKeys;
use crate::model_metadata::ModelMetadata;

#[derive(Clone, Copy)]
pub(crate) struct DataRequest<'a> {
    pub keys: &'a DataKeys,
    pub model: &'a Interface, // The model's inputs and outputs.
    pub metadata: &'a ModelMetadata,
    /// Whether the model's answers will be scored. If not, the model is only timed.
    pub is_scored: bool,
}
