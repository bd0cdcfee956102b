//! The result of parsing one file that has metadata about a model.

use crate::steps::PreprocessingSteps;

/// What the model file's metadata, or one configuration file, says about the model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declaration {
    /// How a message about the model refers to the file, such as `its config.json`.
    pub file_description: String,
    pub steps: PreprocessingSteps,
    /// The channels, height and width of the images that the model was trained on.
    pub image_shape: Option<[usize; 3]>,
    /// The name of each class, in the model's order. The list is empty if the file has no names.
    pub class_names: Vec<String>,
}
