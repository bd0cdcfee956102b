//! Parses a Hugging Face model's `preprocessor_config.json`, and the class names in its
//! `config.json`. Python's `transformers` library has an image processor for each family of models.
//! The processors interpret the same keys differently, and this file imitates each of them.

use std::collections::BTreeMap;

use serde::Deserialize;
use wattrig_types::TensorSpec;

use super::declaration::Declaration;
use super::numbers::{PerChannel, checked_crop_share, crop_share_for, from_json, mean_std_steps};
use super::timm::DataConfig;
use crate::steps::{ChannelOrder, Interpolation, PreprocessingSteps, Resize};

/// In these families, a `size` of one number is the resized image's shorter side, not both sides.
const SHORTER_SIDE_FAMILIES: [&str; 8] =
    ["bit", "clip", "convnext", "levit", "mobilenet", "mobilevit", "poolformer", "textnet"];
/// The families whose default interpolation is bicubic. For the others it is bilinear.
const BICUBIC_FAMILIES: [&str; 7] =
    ["beit", "bit", "clip", "convnext", "deit", "levit", "poolformer"];
/// At this `size` or more, ConvNeXt's processor stretches the image and does not crop it.
const MIN_CONVNEXT_UNCROPPED_SIZE: usize = 384;
const POOLFORMER_CROP_SHARE: f64 = 0.9;

// The key `resample` has the number of a filter of Python's Pillow.
const PILLOW_NEAREST: u8 = 0;
const PILLOW_LANCZOS: u8 = 1;
const PILLOW_BICUBIC: u8 = 3;

#[derive(Deserialize)]
struct ProcessorConfig {
    image_processor_type: Option<String>,
    feature_extractor_type: Option<String>, // The older name of `image_processor_type`.
    /// A model from the library timm that was saved through `transformers` has only this key.
    data_config: Option<DataConfig>,
    do_resize: Option<bool>,
    size: Option<Size>,
    resample: Option<u8>,
    /// The fraction of the resized image's side that the crop keeps. wattrig calls it `crop_share`.
    crop_pct: Option<f64>,
    do_center_crop: Option<bool>,
    crop_size: Option<Size>,
    do_rescale: Option<bool>,
    rescale_factor: Option<f64>,
    /// If true, EfficientNet's processor subtracts 1 after rescaling.
    rescale_offset: Option<bool>,
    do_normalize: Option<bool>,
    image_mean: Option<PerChannel>,
    image_std: Option<PerChannel>,
    /// If true, EfficientNet's processor divides by `image_std` a second time.
    include_top: Option<bool>,
    #[serde(alias = "do_flip_channels")]
    do_flip_channel_order: Option<bool>,
}

/// `Unsupported` is any other form, such as `{"longest_edge": 512}`, which needs a padded image.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "expected a size, such as 224 or {\"shortest_edge\": 224}")]
enum Size {
    OneNumber(usize),
    Pair([usize; 2]),
    Sides { height: usize, width: usize },
    ShorterSide { shortest_edge: usize },
    Unsupported {},
}

#[derive(Deserialize)]
struct ModelConfig {
    id2label: BTreeMap<usize, String>,
}

/// Returns what `preprocessor_config.json` says about the model. Only a timm model needs `inputs`.
pub(super) fn parse_processor(text: &str, inputs: &[TensorSpec]) -> Result<Declaration, String> {
    let processor: ProcessorConfig = from_json(text)?;
    if let Some(timm) = &processor.data_config {
        return timm.declaration(inputs);
    }
    let resizing = processor.resizing_steps().unwrap_or_default();
    let steps = resizing.or(processor.pixel_value_steps()?); // Merges them. No step is in both.
    let final_size =
        processor.size.and_then(|size| processor.crop_size().or(size.height_and_width()));
    let image_shape = final_size.map(|[height, width]| [3, height, width]);
    Ok(Declaration { steps, image_shape, ..Declaration::default() })
}

/// Parses `config.json`. Returns `None` unless it has a name for each class, counting from 0.
pub(super) fn parse_model_config(text: &str) -> Option<Declaration> {
    let ModelConfig { id2label } = serde_json::from_str(text).ok()?;
    if !id2label.keys().copied().eq(0..id2label.len()) {
        return None;
    }
    Some(Declaration { class_names: id2label.into_values().collect(), ..Declaration::default() })
}

impl ProcessorConfig {
    /// `family` must be in lower case.
    fn is_family(&self, family: &str) -> bool {
        let name = self.image_processor_type.as_ref().or(self.feature_extractor_type.as_ref());
        name.is_some_and(|name| name.to_lowercase().starts_with(family))
    }

    /// Returns the height and width of the central crop, or `None` if there is no crop.
    fn crop_size(&self) -> Option<[usize; 2]> {
        if self.do_center_crop == Some(false) { None } else { self.crop_size?.height_and_width() }
    }

    /// Returns `None` if the processor does not resize, or resizes in a way that wattrig cannot.
    fn resizing_steps(&self) -> Option<PreprocessingSteps> {
        if self.do_resize == Some(false) {
            return None;
        }
        let size = self.size?;
        let [height, _] = size.height_and_width()?;
        let keeps_aspect_ratio = match size {
            Size::OneNumber(_) => SHORTER_SIDE_FAMILIES.iter().any(|one| self.is_family(one)),
            _ => matches!(size, Size::ShorterSide { .. }),
        };
        // `Cover` scales both sides equally, until neither is shorter than wanted.
        let mut resize = if keeps_aspect_ratio { Resize::Cover } else { Resize::Stretch };
        let crop_share = if self.is_family("convnext") && height >= MIN_CONVNEXT_UNCROPPED_SIZE {
            resize = Resize::Stretch;
            1.0
        } else if self.is_family("convnext") || self.is_family("levit") {
            self.crop_pct.unwrap_or(PreprocessingSteps::DEFAULT_CROP_SHARE)
        } else if self.is_family("poolformer") {
            self.crop_pct.unwrap_or(POOLFORMER_CROP_SHARE)
        } else if let Some([crop_height, _]) = self.crop_size() {
            crop_share_for(crop_height, height)
        } else {
            self.crop_pct.unwrap_or(1.0)
        };
        Some(PreprocessingSteps {
            resize: Some(resize),
            crop_share: Some(checked_crop_share(crop_share)?), // It must be from 0.1 to 1.
            interpolation: Some(self.interpolation()),
            ..PreprocessingSteps::default()
        })
    }

    fn interpolation(&self) -> Interpolation {
        let defaults_to_bicubic = BICUBIC_FAMILIES.iter().any(|family| self.is_family(family));
        match self.resample {
            Some(PILLOW_NEAREST) => Interpolation::Nearest,
            Some(PILLOW_LANCZOS) => Interpolation::Lanczos,
            Some(PILLOW_BICUBIC) => Interpolation::Bicubic,
            None if defaults_to_bicubic => Interpolation::Bicubic,
            // Bilinear is also the closest match for Pillow's box and Hamming filters.
            _ => Interpolation::Bilinear,
        }
    }

    /// The steps compute `(pixel * factor - mean) / std`, for pixels from 0 to 255.
    fn pixel_value_steps(&self) -> Result<PreprocessingSteps, String> {
        let mut mean = [0.0; 3];
        let mut std = [1.0; 3];
        if self.do_normalize.unwrap_or(!self.is_family("mobilevit")) {
            // Each processor has its own defaults, so missing values leave the scaling unknown.
            let (Some(image_mean), Some(image_std)) = (&self.image_mean, &self.image_std) else {
                return Ok(PreprocessingSteps::default());
            };
            mean = image_mean.values()?;
            std = image_std.values()?;
        }
        let mut factor = 1.0;
        if self.do_rescale != Some(false) {
            factor = self.rescale_factor.unwrap_or(1.0 / 255.0);
            let offset = if self.rescale_offset == Some(true) { 1.0 } else { 0.0 };
            mean = mean.map(|mean| mean + offset);
        }
        if let (Some(true), Some(image_std)) = (self.include_top, &self.image_std) {
            let second_divisor = image_std.values()?;
            std = std::array::from_fn(|colour| std[colour] * second_divisor[colour]);
        }
        let takes_bgr = self.do_flip_channel_order.unwrap_or(self.is_family("mobilevit"));
        let channel_order = takes_bgr.then_some(ChannelOrder::Bgr);
        Ok(PreprocessingSteps { channel_order, ..mean_std_steps(factor, mean, std)? })
    }
}

impl Size {
    fn height_and_width(self) -> Option<[usize; 2]> {
        match self {
            Self::OneNumber(side) | Self::ShorterSide { shortest_edge: side } => Some([side; 2]),
            Self::Pair([height, width]) | Self::Sides { height, width } => Some([height, width]),
            Self::Unsupported {} => None,
        }
    }
}
