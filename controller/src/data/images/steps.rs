//! The steps from an image to a model's input, and the usual sets of them.

use serde::Serialize;

use crate::params::DataKeys;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Preset {
    Mobilenet,
    Resnet50,
    Torchvision,
    SsdMobilenet,
    SsdResnet34,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Resize {
    /// In proportion, until it covers the input.
    Cover,
    Stretch,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Interpolation {
    /// OpenCV's `INTER_LINEAR`. Antialiasing would change up to an eighth of a MobileNet's answers.
    Linear,
    /// OpenCV's `INTER_AREA`.
    Area,
    /// These two are Pillow's, which antialias.
    Bilinear,
    Bicubic,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ChannelOrder {
    Rgb,
    Bgr,
}

/// Which pixels the model gets.
#[derive(Clone, Copy, Debug)]
pub(super) struct Framing {
    pub resize: Resize,
    /// How much of the resized image's side, or shorter side, the central crop keeps.
    pub crop_share: f64,
    /// A crop that would start half way through a pixel starts at an even one, and not the lower.
    pub crops_at_even: bool,
    pub interpolation: Interpolation,
}

/// What it gets for each: `(pixel - mean) / std`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Colours {
    pub channel_order: ChannelOrder,
    pub mean: [f64; 3],
    pub std: [f64; 3],
    /// By the keys, and not by a preset.
    pub is_given: bool,
}

type Normalisation = ([f64; 3], [f64; 3]);
const SIGNED_UNIT: Normalisation = ([127.5; 3], [127.5; 3]);
const VGG: Normalisation = ([123.68, 116.78, 103.94], [1.0; 3]);
/// torchvision's 0.485, 0.456, 0.406 and 0.229, 0.224, 0.225, times 255.
const IMAGENET: Normalisation = ([123.675, 116.28, 103.53], [58.395, 57.12, 57.375]);
pub(super) const USUAL_NORMALISATIONS: [Normalisation; 5] =
    [SIGNED_UNIT, IMAGENET, ([0.0; 3], [255.0; 3]), VGG, ([0.0; 3], [1.0; 3])];

impl Preset {
    pub const ALL: [(&str, Self); 7] = [
        ("mobilenet", Self::Mobilenet),
        ("inception", Self::Mobilenet),
        ("resnet50", Self::Resnet50),
        ("torchvision", Self::Torchvision),
        ("ssd", Self::SsdMobilenet),
        ("ssd-mobilenet", Self::SsdMobilenet),
        ("ssd-resnet34", Self::SsdResnet34),
    ];

    /// With the steps that the keys replace.
    pub(super) fn steps(self, keys: &DataKeys) -> (Framing, Colours) {
        let (resize, interpolation, (mean, std)) = match self {
            Self::Mobilenet => (Resize::Cover, Interpolation::Linear, SIGNED_UNIT),
            Self::Resnet50 => (Resize::Cover, Interpolation::Area, VGG),
            Self::Torchvision => (Resize::Cover, Interpolation::Bilinear, IMAGENET),
            Self::SsdMobilenet => (Resize::Stretch, Interpolation::Linear, SIGNED_UNIT),
            Self::SsdResnet34 => (Resize::Stretch, Interpolation::Linear, IMAGENET),
        };
        let resize = keys.resize.unwrap_or(resize);
        let framing = Framing {
            resize,
            crop_share: keys.crop_share.unwrap_or(if resize == Resize::Cover {
                0.875
            } else {
                1.0
            }),
            crops_at_even: self == Self::Torchvision,
            interpolation: keys.interpolation.unwrap_or(interpolation),
        };
        let colours = Colours {
            channel_order: keys.channel_order.unwrap_or(ChannelOrder::Rgb),
            mean: keys.mean.unwrap_or(mean),
            std: keys.std.unwrap_or(std),
            is_given: keys.mean.or(keys.std).is_some(),
        };
        (framing, colours)
    }
}

impl Resize {
    pub const ALL: [(&str, Self); 2] = [("cover", Self::Cover), ("stretch", Self::Stretch)];
}

impl Interpolation {
    pub const ALL: [(&str, Self); 4] = [
        ("linear", Self::Linear),
        ("area", Self::Area),
        ("bilinear", Self::Bilinear),
        ("bicubic", Self::Bicubic),
    ];
}

impl ChannelOrder {
    pub const ALL: [(&str, Self); 2] = [("rgb", Self::Rgb), ("bgr", Self::Bgr)];
}

/// As the keys `mean` and `std` take them.
pub(super) fn listed([red, green, blue]: [f64; 3]) -> String {
    if red == green && green == blue { red.to_string() } else { format!("{red},{green},{blue}") }
}
