//! Hugging Face's `preprocessor_config.json`, as the image processors of `transformers` read it, and
//! the names of the classes in its `config.json`.

use std::collections::BTreeMap;

use serde::Deserialize;
use wattrig_types::TensorSpec;

use super::Declaration;
use super::numbers::{PerChannel, as_crop_share, crop_share, from_json, scaling};
use super::timm::DataConfig;
use crate::steps::{ChannelOrder, Interpolation, Resize, Steps};

/// The processors that take a lone `size` for the shorter side. The others take it for a square.
const KEEP_PROPORTIONS: [&str; 8] =
    ["bit", "clip", "convnext", "levit", "mobilenet", "mobilevit", "poolformer", "textnet"];
/// From this size up, ConvNeXt's processor crops nothing.
const CONVNEXT_WHOLE_FROM: usize = 384;
const POOLFORMER_CROP_SHARE: f64 = 0.9;

#[derive(Deserialize)]
struct Processor {
    image_processor_type: Option<String>,
    feature_extractor_type: Option<String>,
    /// A timm model that was saved through `transformers` has this alone.
    data_config: Option<DataConfig>,
    do_resize: Option<bool>,
    size: Option<Size>,
    resample: Option<u8>,
    crop_pct: Option<f64>,
    do_center_crop: Option<bool>,
    crop_size: Option<Size>,
    do_rescale: Option<bool>,
    rescale_factor: Option<f64>,
    /// EfficientNet's: 1 is taken off after rescaling.
    rescale_offset: Option<bool>,
    do_normalize: Option<bool>,
    image_mean: Option<PerChannel>,
    image_std: Option<PerChannel>,
    /// EfficientNet's: the values are divided by `image_std` once more.
    include_top: Option<bool>,
    #[serde(alias = "do_flip_channels")]
    do_flip_channel_order: Option<bool>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "expected a size, such as 224 or {\"shortest_edge\": 224}")]
enum Size {
    Lone(usize),
    Listed([usize; 2]),
    Sides {
        height: usize,
        width: usize,
    },
    Shorter {
        shortest_edge: usize,
    },
    /// Such as a longest edge, which pads the image.
    Other {},
}

#[derive(Deserialize)]
struct ModelConfig {
    id2label: BTreeMap<usize, String>,
}

pub(super) fn preprocessor(text: &str, inputs: &[TensorSpec]) -> Result<Declaration, String> {
    let processor: Processor = from_json(text)?;
    if let Some(timm) = &processor.data_config {
        return timm.declaration(inputs);
    }
    let steps = processor.resizing().unwrap_or_default().or(processor.colours()?);
    let image_shape = processor.output_size().map(|[height, width]| [3, height, width]);
    Ok(Declaration { steps, image_shape, ..Declaration::default() })
}

/// `None` if it names no classes.
pub(super) fn model_config(text: &str) -> Option<Declaration> {
    let ModelConfig { id2label } = serde_json::from_str(text).ok()?;
    let is_whole = id2label.keys().copied().eq(0..id2label.len());
    is_whole.then(|| Declaration {
        class_names: id2label.into_values().collect(),
        ..Declaration::default()
    })
}

impl Processor {
    /// `family` is in lower case.
    fn is(&self, family: &str) -> bool {
        let kind = self.image_processor_type.as_ref().or(self.feature_extractor_type.as_ref());
        kind.is_some_and(|kind| kind.to_lowercase().starts_with(family))
    }

    fn crop(&self) -> Option<[usize; 2]> {
        self.crop_size.filter(|_| self.do_center_crop != Some(false))?.sides()
    }

    /// Height and width.
    fn output_size(&self) -> Option<[usize; 2]> {
        self.crop().or(self.size?.sides())
    }

    /// `None` if it does what wattrig cannot.
    fn resizing(&self) -> Option<Steps> {
        let size = self.size.filter(|_| self.do_resize != Some(false))?;
        let [height, _] = size.sides()?;
        let keeps_proportions = match size {
            Size::Lone(_) => KEEP_PROPORTIONS.iter().any(|family| self.is(family)),
            _ => matches!(size, Size::Shorter { .. }),
        };
        let mut resize = if keeps_proportions { Resize::Cover } else { Resize::Stretch };
        let share = if self.is("convnext") && height >= CONVNEXT_WHOLE_FROM {
            resize = Resize::Stretch;
            1.0
        } else if self.is("convnext") || self.is("levit") {
            self.crop_pct.unwrap_or(Steps::USUAL_CROP_SHARE)
        } else if self.is("poolformer") {
            self.crop_pct.unwrap_or(POOLFORMER_CROP_SHARE)
        } else if let Some([kept, _]) = self.crop() {
            crop_share(kept, height)?
        } else {
            self.crop_pct.unwrap_or(1.0)
        };
        Some(Steps {
            resize: Some(resize),
            crop_share: Some(as_crop_share(share)?),
            interpolation: Some(self.interpolation()),
            ..Steps::default()
        })
    }

    /// By Pillow's numbers. Its box and Hamming filters are nearest to bilinear.
    fn interpolation(&self) -> Interpolation {
        let is_usually_bicubic = ["beit", "bit", "clip", "convnext", "deit", "levit", "poolformer"]
            .iter()
            .any(|family| self.is(family));
        match self.resample {
            Some(0) => Interpolation::Nearest,
            Some(1) => Interpolation::Lanczos,
            Some(3) => Interpolation::Bicubic,
            None if is_usually_bicubic => Interpolation::Bicubic,
            _ => Interpolation::Bilinear,
        }
    }

    fn colours(&self) -> Result<Steps, String> {
        let normalises = self.do_normalize.unwrap_or(!self.is("mobilevit"));
        let (mut mean, mut std) = match (&self.image_mean, &self.image_std) {
            _ if !normalises => ([0.0; 3], [1.0; 3]),
            (Some(mean), Some(std)) => (mean.colours()?, std.colours()?),
            // Each processor has defaults of its own.
            _ => return Ok(Steps::default()),
        };
        let mut factor = 1.0;
        if self.do_rescale != Some(false) {
            factor = self.rescale_factor.unwrap_or(1.0 / 255.0);
            mean = mean.map(|mean| mean + f64::from(self.rescale_offset == Some(true)));
        }
        if let Some(again) = self.image_std.as_ref().filter(|_| self.include_top == Some(true)) {
            let again = again.colours()?;
            std = std::array::from_fn(|colour| std[colour] * again[colour]);
        }
        let is_flipped = self.do_flip_channel_order.unwrap_or(self.is("mobilevit"));
        let channel_order = is_flipped.then_some(ChannelOrder::Bgr);
        Ok(Steps { channel_order, ..scaling(factor, mean, std)? })
    }
}

impl Size {
    /// Height and width.
    fn sides(self) -> Option<[usize; 2]> {
        match self {
            Self::Lone(side) | Self::Shorter { shortest_edge: side } => Some([side; 2]),
            Self::Listed([height, width]) | Self::Sides { height, width } => Some([height, width]),
            Self::Other {} => None,
        }
    }
}
