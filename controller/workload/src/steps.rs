//! The steps from an image to a model's input, and the usual sets of them.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    Mobilenet,
    Resnet50,
    Torchvision,
    SsdMobilenet,
    SsdResnet34,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Resize {
    /// In proportion, until it covers the input.
    Cover,
    Stretch,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Interpolation {
    /// OpenCV's `INTER_LINEAR`. Antialiasing would change up to an eighth of a MobileNet's answers.
    Linear,
    /// OpenCV's `INTER_AREA`.
    Area,
    /// The rest are Pillow's, of which these three antialias.
    Bilinear,
    Bicubic,
    Lanczos,
    Nearest,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChannelOrder {
    Rgb,
    Bgr,
}

/// Which pixels the model gets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Framing {
    pub resize: Resize,
    /// How much of the resized image's side, or shorter side, the central crop keeps.
    pub crop_share: f64,
    /// A crop that would start half way through a pixel starts at an even one, and not the lower.
    pub crops_at_even: bool,
    pub interpolation: Interpolation,
}

/// What it gets for each: `(pixel - mean) / std`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Colours {
    pub channel_order: ChannelOrder,
    pub mean: [f64; 3],
    pub std: [f64; 3],
    /// The keys `mean` or `std` gave them, so they apply even to an input that takes whole pixels.
    pub is_given: bool,
}

/// The steps that one source says a model needs. `None` is a step that it is silent on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Steps {
    pub resize: Option<Resize>,
    pub crop_share: Option<f64>,
    pub crops_at_even: Option<bool>,
    pub interpolation: Option<Interpolation>,
    pub channel_order: Option<ChannelOrder>,
    pub mean: Option<[f64; 3]>,
    pub std: Option<[f64; 3]>,
    /// `mean` and `std` are for the input's channels in turn, and imply no order of colours.
    /// Otherwise they are for red, green and blue, and imply that order unless another is given.
    pub is_by_channel: bool,
}

/// A usual way to scale pixels.
#[derive(Clone, Copy)]
pub(crate) struct Scaling {
    pub name: &'static str,
    pub mean: [f64; 3],
    pub std: [f64; 3],
}

impl Scaling {
    pub const SIGNED_UNIT: Self = Self { name: "-1 to 1", mean: [127.5; 3], std: [127.5; 3] };
    pub const UNIT: Self = Self { name: "0 to 1", mean: [0.0; 3], std: [255.0; 3] };
    pub const PIXELS: Self = Self { name: "0 to 255", mean: [0.0; 3], std: [1.0; 3] };
    /// Its 0.485, 0.456, 0.406 and 0.229, 0.224, 0.225, times 255.
    const TORCHVISION: Self = Self {
        name: "torchvision's",
        mean: [123.675, 116.28, 103.53],
        std: [58.395, 57.12, 57.375],
    };
    const CAFFE: Self = Self { name: "Caffe's", mean: [123.68, 116.78, 103.94], std: [1.0; 3] };
    /// Its 0.1307 and 0.3081, times 255.
    pub const MNIST: Self = Self { name: "MNIST's", mean: [33.3285; 3], std: [78.5655; 3] };
    pub const USUAL: [Self; 5] =
        [Self::SIGNED_UNIT, Self::TORCHVISION, Self::UNIT, Self::CAFFE, Self::PIXELS];

    pub fn steps(self) -> Steps {
        Steps { mean: Some(self.mean), std: Some(self.std), ..Steps::default() }
    }
}

impl Steps {
    /// MLPerf's and torchvision's: 224 of 256.
    pub const USUAL_CROP_SHARE: f64 = 0.875;

    /// With the steps of `other` wherever it has none of its own.
    pub fn or(self, other: Self) -> Self {
        Self {
            resize: self.resize.or(other.resize),
            crop_share: self.crop_share.or(other.crop_share),
            crops_at_even: self.crops_at_even.or(other.crops_at_even),
            interpolation: self.interpolation.or(other.interpolation),
            channel_order: self.channel_order.or(other.channel_order),
            mean: self.mean.or(other.mean),
            std: self.std.or(other.std),
            is_by_channel: if self.mean.is_some() {
                self.is_by_channel
            } else {
                other.is_by_channel
            },
        }
    }

    pub fn has_scaling(&self) -> bool {
        self.mean.is_some() && self.std.is_some()
    }

    pub fn has_resizing(&self) -> bool {
        self.resize.is_some() || self.crop_share.is_some() || self.interpolation.is_some()
    }

    /// Any step that is left out is MobileNet's.
    pub(crate) fn framing(&self) -> Framing {
        let resize = self.resize.unwrap_or(Resize::Cover);
        let usual_share = if resize == Resize::Cover { Self::USUAL_CROP_SHARE } else { 1.0 };
        Framing {
            resize,
            crop_share: self.crop_share.unwrap_or(usual_share),
            crops_at_even: self.crops_at_even.unwrap_or(false),
            interpolation: self.interpolation.unwrap_or(Interpolation::Linear),
        }
    }

    /// Likewise. See [`Colours::is_given`].
    pub(crate) fn colours(&self, is_given: bool) -> Colours {
        let channel_order = self.channel_order.unwrap_or(ChannelOrder::Rgb);
        let mut mean = self.mean.unwrap_or(Scaling::SIGNED_UNIT.mean);
        let mut std = self.std.unwrap_or(Scaling::SIGNED_UNIT.std);
        if self.is_by_channel && channel_order == ChannelOrder::Bgr {
            mean.reverse();
            std.reverse();
        }
        Colours { channel_order, mean, std, is_given }
    }
}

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

    pub fn steps(self) -> Steps {
        let (resize, interpolation, scaling) = match self {
            Self::Mobilenet => (Resize::Cover, Interpolation::Linear, Scaling::SIGNED_UNIT),
            Self::Resnet50 => (Resize::Cover, Interpolation::Area, Scaling::CAFFE),
            Self::Torchvision => (Resize::Cover, Interpolation::Bilinear, Scaling::TORCHVISION),
            Self::SsdMobilenet => (Resize::Stretch, Interpolation::Linear, Scaling::SIGNED_UNIT),
            Self::SsdResnet34 => (Resize::Stretch, Interpolation::Linear, Scaling::TORCHVISION),
        };
        Steps {
            resize: Some(resize),
            crops_at_even: Some(self == Self::Torchvision),
            interpolation: Some(interpolation),
            channel_order: Some(ChannelOrder::Rgb),
            ..scaling.steps()
        }
    }
}

impl Resize {
    pub const ALL: [(&str, Self); 2] = [("cover", Self::Cover), ("stretch", Self::Stretch)];
}

impl Interpolation {
    pub const ALL: [(&str, Self); 6] = [
        ("linear", Self::Linear),
        ("area", Self::Area),
        ("bilinear", Self::Bilinear),
        ("bicubic", Self::Bicubic),
        ("lanczos", Self::Lanczos),
        ("nearest", Self::Nearest),
    ];
}

impl ChannelOrder {
    pub const ALL: [(&str, Self); 2] = [("rgb", Self::Rgb), ("bgr", Self::Bgr)];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

/// As the keys `mean` and `std` take them.
pub(crate) fn listed([red, green, blue]: [f64; 3]) -> String {
    if red == green && green == blue { red.to_string() } else { format!("{red},{green},{blue}") }
}
