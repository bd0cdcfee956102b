//! timm's `config.json`, as its `create_transform` reads it for evaluation.

use serde::Deserialize;
use wattrig_types::TensorSpec;

use super::Declaration;
use super::numbers::{PerChannel, as_crop_share, from_json, scaling};
use crate::steps::{Interpolation, Resize, Steps};

#[derive(Deserialize)]
struct Config {
    pretrained_cfg: Option<DataConfig>,
    /// The first files on the hub have these keys at the top.
    #[serde(flatten)]
    top: DataConfig,
    label_names: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct DataConfig {
    input_size: Option<[usize; 3]>,
    test_input_size: Option<[usize; 3]>,
    interpolation: Option<String>,
    crop_pct: Option<f64>,
    test_crop_pct: Option<f64>,
    crop_mode: Option<String>,
    mean: Option<PerChannel>,
    std: Option<PerChannel>,
}

pub(super) fn recognises(text: &str) -> bool {
    text.contains("\"pretrained_cfg\"")
        || (text.contains("\"architecture\"") && text.contains("\"crop_pct\""))
}

pub(super) fn config(text: &str, inputs: &[TensorSpec]) -> Result<Declaration, String> {
    let config: Config = from_json(text)?;
    let declaration = config.pretrained_cfg.unwrap_or(config.top).declaration(inputs)?;
    Ok(Declaration { class_names: config.label_names.unwrap_or_default(), ..declaration })
}

impl DataConfig {
    pub fn declaration(&self, inputs: &[TensorSpec]) -> Result<Declaration, String> {
        let colours = match self.mean.as_ref().zip(self.std.as_ref()) {
            Some((mean, std)) => scaling(1.0 / 255.0, mean.colours()?, std.colours()?)?,
            None => Steps::default(),
        };
        let steps = self.resizing(inputs).unwrap_or_default().or(colours);
        Ok(Declaration { steps, image_shape: self.input_size, ..Declaration::default() })
    }

    /// `None` if it pads the image.
    fn resizing(&self, inputs: &[TensorSpec]) -> Option<Steps> {
        let crop_pct =
            self.test_crop_pct.filter(|_| self.is_at_test_size(inputs)).or(self.crop_pct);
        Some(Steps {
            resize: Some(match self.crop_mode.as_deref() {
                None | Some("center") => Resize::Cover,
                Some("squash") => Resize::Stretch,
                Some(_) => return None,
            }),
            crop_share: Some(as_crop_share(crop_pct.unwrap_or(Steps::USUAL_CROP_SHARE))?),
            // timm crops with torchvision.
            crops_at_even: Some(true),
            interpolation: Some(match self.interpolation.as_deref() {
                Some("bilinear") => Interpolation::Bilinear,
                Some("lanczos") => Interpolation::Lanczos,
                Some("nearest") => Interpolation::Nearest,
                _ => Interpolation::Bicubic,
            }),
            ..Steps::default()
        })
    }

    /// Many of timm's models are tested on larger images than they were trained on.
    fn is_at_test_size(&self, inputs: &[TensorSpec]) -> bool {
        let larger = self.test_input_size.filter(|_| self.test_input_size != self.input_size);
        larger.is_some_and(|[_, height, _]| {
            inputs.iter().any(|input| input.shape.contains(&Some(height)))
        })
    }
}
