//! The data keys: the study keys that say how data becomes samples, and how answers are read.

mod declarations; // `Combine`: which tensors form a sample. `BinContent`: what `.bin` files hold.
mod image_values;
mod input_shapes;
mod spec;
pub mod values;

use std::collections::BTreeSet;
use std::path::Path;

pub use declarations::{
    BATCH_SIZE_PREFIX, BinContent, Combine, DataKeys, MAX_SAMPLES, VALUE_INDEX_PREFIX,
};
use image_values::parse_any_rgb;
pub(crate) use input_shapes::SHAPE_HELP;
pub use input_shapes::{InputShape, InputShapes};
pub use spec::{DataKeySpec, DataScope, ModelDefault, ValueForm};
use wattrig_records::Origin;
use wattrig_types::Fault;

use crate::steps::{PreprocessingSteps, Resize};

/// One data set's settings, from the user, the catalogue or the model.
#[derive(Clone, Copy, Debug)]
pub struct DataSettings<'a> {
    /// The data's folder. `None` means random inputs.
    pub folder: Option<&'a Path>,
    pub random_input_count: Option<usize>, // How many random inputs to make.
    pub seed: u64,                         // The seed of the random inputs.
    pub keys: &'a DataKeys,
    /// The names of the keys that the user set.
    pub given: &'a BTreeSet<String>,
    /// Where the values of the keys that the user did not set came from.
    pub defaults_origin: Origin,
}

impl DataSettings<'_> {
    pub(crate) fn is_given(&self, key: &str) -> bool {
        self.given.contains(key)
    }

    /// Returns where the value of `key` came from, if it has one. `Origin::Keys` means the user.
    pub fn origin_of(&self, key: &str) -> Origin {
        if self.is_given(key) { Origin::Keys } else { self.defaults_origin }
    }
}

/// Returns the names of the keys that set steps in the preprocessing of an image.
pub fn step_keys() -> impl Iterator<Item = &'static str> {
    DataKeys::SPECS.iter().filter(|spec| spec.is_step).map(|spec| spec.name)
}

impl DataKeys {
    /// Returns a copy with these `KEY=VALUE` settings applied. They must come from wattrig itself,
    /// because `mean` and `std` skip the range check that catches a user's mistakes.
    pub fn with_settings(&self, settings: &[String]) -> Result<Self, Fault> {
        let mut keys = self.clone();
        for setting in settings {
            let (key, text) = setting.split_once('=').unwrap_or((setting, ""));
            let assigned = match key {
                "mean" => parse_any_rgb(text).map(|mean| keys.mean = Some(mean)),
                "std" => parse_any_rgb(text).map(|std| keys.std = Some(std)),
                _ => keys.assign(key, text).map(|_key_exists| ()),
            };
            assigned.map_err(|help| Fault::new(format!("`{key}` cannot be `{text}`"), help))?;
        }
        Ok(keys)
    }

    /// Returns the preprocessing that the keys set. A stretched image is by default not cropped.
    pub(crate) fn steps(&self) -> PreprocessingSteps {
        let is_stretched = self.resize == Some(Resize::Stretch);
        PreprocessingSteps {
            resize: self.resize,
            crop_share: self.crop_share.or(is_stretched.then_some(1.0)), // Kept share of a side.
            interpolation: self.interpolation,
            channel_order: self.channel_order,
            mean: self.mean,
            std: self.std,
            ..PreprocessingSteps::default()
        }
    }
}
