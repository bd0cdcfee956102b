//! Reads the preprocessing from the `config.json` of a model from timm, the PyTorch Image Models
//! library. The steps match timm's `create_transform` for evaluation.

use serde::Deserialize;
use wattrig_types::TensorSpec;

use super::declaration::Declaration;
use super::numbers::{PerChannel, checked_crop_share, from_json, mean_std_steps};
use crate::steps::{Interpolation, PreprocessingSteps, Resize};

#[derive(Deserialize)]
struct Config {
    pretrained_cfg: Option<DataConfig>,
    /// Older files have the keys of `pretrained_cfg` at the top level.
    #[serde(flatten)]
    top_level: DataConfig,
    label_names: Option<Vec<String>>,
}

/// timm's settings for preprocessing. Many of its models are tested on larger images than they were
/// trained on, and the fields that start with `test_` are for that larger size.
#[derive(Deserialize)]
pub(super) struct DataConfig {
    /// The channels, height and width.
    input_size: Option<[usize; 3]>,
    test_input_size: Option<[usize; 3]>,
    interpolation: Option<String>,
    /// The fraction of the resized image's side that the crop keeps, from 0 to 1.
    crop_pct: Option<f64>,
    test_crop_pct: Option<f64>,
    crop_mode: Option<String>,
    /// The mean and the standard deviation are for pixels from 0 to 1.
    mean: Option<PerChannel>,
    std: Option<PerChannel>,
}

pub(super) fn is_timm_config(text: &str) -> bool {
    text.contains("\"pretrained_cfg\"")
        || (text.contains("\"architecture\"") && text.contains("\"crop_pct\""))
}

pub(super) fn parse_config(text: &str, inputs: &[TensorSpec]) -> Result<Declaration, String> {
    let config: Config = from_json(text)?;
    let declaration = config.pretrained_cfg.unwrap_or(config.top_level).declaration(inputs)?;
    Ok(Declaration { class_names: config.label_names.unwrap_or_default(), ..declaration })
}

impl DataConfig {
    /// Returns what the file states. The model's `inputs` decide if the `test_` fields apply.
    pub fn declaration(&self, inputs: &[TensorSpec]) -> Result<Declaration, String> {
        let mean_and_std = match (&self.mean, &self.std) {
            (Some(mean), Some(std)) => mean_std_steps(1.0 / 255.0, mean.values()?, std.values()?)?,
            _ => PreprocessingSteps::default(),
        };
        let steps = self.resizing_steps(inputs).unwrap_or_default().or(mean_and_std); // Joins both.
        Ok(Declaration { steps, image_shape: self.input_size, ..Declaration::default() })
    }

    /// `None` leaves these steps unset. wattrig cannot pad, or crop to under 0.1 of a side.
    fn resizing_steps(&self, inputs: &[TensorSpec]) -> Option<PreprocessingSteps> {
        let crop_share = match self.test_crop_pct {
            Some(share) if self.takes_test_size(inputs) => share,
            _ => self.crop_pct.unwrap_or(PreprocessingSteps::DEFAULT_CROP_SHARE),
        };
        Some(PreprocessingSteps {
            resize: Some(match self.crop_mode.as_deref() {
                None | Some("center") => Resize::Cover,
                Some("squash") => Resize::Stretch,
                Some(_) => return None,
            }),
            crop_share: Some(checked_crop_share(crop_share)?),
            // timm crops with torchvision, which rounds a margin of 3.5 or 4.5 pixels to 4.
            rounds_ties_to_even: Some(true),
            interpolation: Some(match self.interpolation.as_deref() {
                Some("bilinear") => Interpolation::Bilinear,
                Some("lanczos") => Interpolation::Lanczos,
                Some("nearest") => Interpolation::Nearest,
                _ => Interpolation::Bicubic,
            }),
            ..PreprocessingSteps::default()
        })
    }

    fn takes_test_size(&self, inputs: &[TensorSpec]) -> bool {
        let Some([_, test_height, _]) = self.test_input_size else { return false };
        self.test_input_size != self.input_size
            && inputs.iter().any(|input| input.shape.contains(&Some(test_height)))
    }
}
