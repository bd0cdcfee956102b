//! The result of parsing one source of a model's metadata.

use crate::steps::PreprocessingSteps;

/// What the model's own file, or one configuration file, says about the model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declaration {
    /// The source as it is named to the user, such as `its config.json`.
    pub source: String,
    pub steps: PreprocessingSteps,
    /// The channels, height and width of the images that the model was trained on.
    pub image_shape: Option<[usize; 3]>,
    /// The name of each class, in the model's order. The list is empty if the source has no names.
    pub class_names: Vec<String>,
}
