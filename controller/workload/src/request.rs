//! The arguments for opening a data set, whatever its workload.

use wattrig_model::Interface;

use crate::keys::DataKeys;
use crate::model_metadata::ModelMetadata;

#[derive(Clone, Copy)]
pub(crate) struct DataRequest<'a> {
    pub keys: &'a DataKeys,          // The study keys about the data.
    pub model: &'a Interface,        // The model's inputs and outputs.
    pub metadata: &'a ModelMetadata, // The model's preprocessing and class names, if known.
    /// Whether the model's answers will be scored. If not, the model is only timed.
    pub will_be_scored: bool,
}
