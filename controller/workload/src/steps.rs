//! The preprocessing steps that turn an image into a model's input: resize, crop, order the colour
//! channels, and scale the pixel values. A preset is the set of steps for a well-known model.

use serde::Serialize;

/// The significant digits of a computed mean or standard deviation (std), such as one for grey.
pub(crate) const FLOAT32_DIGITS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    Mobilenet,
    Resnet50,
    Torchvision,
    SsdMobilenet,
    SsdResnet34,
}

/// The *wanted size* is the model's input size divided by `crop_share`. A central crop follows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Resize {
    /// Keeps the image's aspect ratio, and makes it just large enough to cover the wanted size.
    Cover,
    /// Makes the image exactly the wanted size, which may change its aspect ratio.
    Stretch,
}

/// The resizing filter. `Bilinear`, `Bicubic` and `Lanczos` antialias, as in Python's Pillow.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Interpolation {
    /// OpenCV's `INTER_LINEAR`, which does not antialias. The choice matters: antialiasing would
    /// change up to 1 in 8 of a MobileNet's answers.
    Linear,
    /// OpenCV's `INTER_AREA`.
    Area,
    Bilinear,
    Bicubic,
    Lanczos,
    Nearest,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChannelOrder {
    Rgb,
    Bgr,
}

/// The steps that decide which pixels the model gets.
#[derive(Clone, Copy)]
pub(crate) struct ResizeAndCrop {
    pub resize: Resize,
    /// The fraction of the wanted width and height (see [`Resize`]) that the crop keeps.
    pub crop_share: f64,
    /// If true, the left and top margins round as in torchvision (3.5 and 4.5 to 4), else down.
    pub rounds_ties_to_even: bool,
    pub interpolation: Interpolation,
}

/// The steps that decide the value that the model gets for each pixel: `(pixel - mean) / std`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PixelValueSteps {
    pub channel_order: ChannelOrder,
    /// The means and standard deviations are for red, green and blue, whatever the channel order.
    pub mean: [f64; 3],
    pub std: [f64; 3],
    /// Whether the study key `mean` or `std` is set. If not, a quantized input gets unscaled pixels
    /// as its integers when its quantization already spans -1 to 1, 0 to 1, or 0 to 255.
    pub keys_set_scaling: bool,
}

/// The steps that come from one origin, such as the study keys, a preset or the model's metadata.
/// `None` means that this origin does not set the step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PreprocessingSteps {
    pub resize: Option<Resize>,
    pub crop_share: Option<f64>,
    pub rounds_ties_to_even: Option<bool>,
    pub interpolation: Option<Interpolation>,
    pub channel_order: Option<ChannelOrder>,
    pub mean: Option<[f64; 3]>,
    pub std: Option<[f64; 3]>,
    /// If true, `mean` and `std` are for the input's first, second and third channel, and say
    /// nothing about the channel order. If false, they are for red, green and blue, and imply the
    /// order RGB unless another order is set.
    pub scales_by_position: bool,
}

/// A common way to scale pixels, as `(pixel - mean) / std` for pixels from 0 to 255.
#[derive(Clone, Copy)]
pub(crate) struct Scaling {
    pub name: &'static str,
    pub mean: [f64; 3],
    pub std: [f64; 3],
}

impl Scaling {
    pub const MINUS_1_TO_1: Self = Self { name: "-1 to 1", mean: [127.5; 3], std: [127.5; 3] };
    pub const ZERO_TO_1: Self = Self { name: "0 to 1", mean: [0.0; 3], std: [255.0; 3] };
    pub const UNSCALED: Self = Self { name: "0 to 255", mean: [0.0; 3], std: [1.0; 3] };
    /// torchvision's mean (0.485, 0.456, 0.406) and std (0.229, 0.224, 0.225), times 255.
    const TORCHVISION: Self = Self {
        name: "torchvision's",
        mean: [123.675, 116.28, 103.53],
        std: [58.395, 57.12, 57.375],
    };
    const CAFFE: Self = Self { name: "Caffe's", mean: [123.68, 116.78, 103.94], std: [1.0; 3] };
    /// The mean (0.1307) and std (0.3081) of MNIST's grey images of digits, times 255.
    pub const MNIST: Self = Self { name: "MNIST's", mean: [33.3285; 3], std: [78.5655; 3] };
    /// The scalings that are tried on labelled images, in order of preference.
    pub const COMMON: [Self; 5] =
        [Self::MINUS_1_TO_1, Self::TORCHVISION, Self::ZERO_TO_1, Self::CAFFE, Self::UNSCALED];

    pub fn steps(self) -> PreprocessingSteps {
        PreprocessingSteps { mean: Some(self.mean), std: Some(self.std), ..Default::default() }
    }
}

impl PreprocessingSteps {
    /// 224 / 256: MLPerf and torchvision resize the shorter side to 256 pixels, and crop it to 224.
    pub const DEFAULT_CROP_SHARE: f64 = 0.875;

    /// Returns these steps, with each missing step taken from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        let origin_of_mean = if self.mean.is_some() { self } else { fallback };
        Self {
            resize: self.resize.or(fallback.resize),
            crop_share: self.crop_share.or(fallback.crop_share),
            rounds_ties_to_even: self.rounds_ties_to_even.or(fallback.rounds_ties_to_even),
            interpolation: self.interpolation.or(fallback.interpolation),
            channel_order: self.channel_order.or(fallback.channel_order),
            mean: origin_of_mean.mean,
            std: self.std.or(fallback.std),
            scales_by_position: origin_of_mean.scales_by_position,
        }
    }

    pub fn has_scaling(&self) -> bool {
        self.mean.is_some() && self.std.is_some()
    }

    pub fn has_resizing(&self) -> bool {
        self.resize.is_some() || self.crop_share.is_some() || self.interpolation.is_some()
    }

    /// A missing step gets MobileNet's value, except that `Stretch` does not crop by default.
    pub(crate) fn resize_and_crop(&self) -> ResizeAndCrop {
        let resize = self.resize.unwrap_or(Resize::Cover);
        let default_share = if resize == Resize::Cover { Self::DEFAULT_CROP_SHARE } else { 1.0 };
        ResizeAndCrop {
            resize,
            crop_share: self.crop_share.unwrap_or(default_share),
            rounds_ties_to_even: self.rounds_ties_to_even.unwrap_or(false),
            interpolation: self.interpolation.unwrap_or(Interpolation::Linear),
        }
    }

    /// A missing step gets MobileNet's value.
    pub(crate) fn colour_steps(&self, keys_set_scaling: bool) -> PixelValueSteps {
        let channel_order = self.channel_order.unwrap_or(ChannelOrder::Rgb);
        let mut mean = self.mean.unwrap_or(Scaling::MINUS_1_TO_1.mean);
        let mut std = self.std.unwrap_or(Scaling::MINUS_1_TO_1.std);
        if self.scales_by_position && channel_order == ChannelOrder::Bgr {
            mean.reverse();
            std.reverse();
        }
        PixelValueSteps { channel_order, mean, std, keys_set_scaling }
    }
}

impl Preset {
    /// The names that the key `preprocess` takes. Some presets have two names.
    pub const ALL: [(&str, Self); 7] = [
        ("mobilenet", Self::Mobilenet),
        ("inception", Self::Mobilenet),
        ("resnet50", Self::Resnet50),
        ("torchvision", Self::Torchvision),
        ("ssd", Self::SsdMobilenet),
        ("ssd-mobilenet", Self::SsdMobilenet),
        ("ssd-resnet34", Self::SsdResnet34),
    ];

    pub fn steps(self) -> PreprocessingSteps {
        let resize = match self {
            Self::Mobilenet | Self::Resnet50 | Self::Torchvision => Resize::Cover,
            Self::SsdMobilenet | Self::SsdResnet34 => Resize::Stretch,
        };
        let interpolation = match self {
            Self::Mobilenet | Self::SsdMobilenet | Self::SsdResnet34 => Interpolation::Linear,
            Self::Resnet50 => Interpolation::Area,
            Self::Torchvision => Interpolation::Bilinear,
        };
        let scaling = match self {
            Self::Mobilenet | Self::SsdMobilenet => Scaling::MINUS_1_TO_1,
            Self::Resnet50 => Scaling::CAFFE,
            Self::Torchvision | Self::SsdResnet34 => Scaling::TORCHVISION,
        };
        PreprocessingSteps {
            resize: Some(resize),
            rounds_ties_to_even: Some(self == Self::Torchvision),
            interpolation: Some(interpolation),
            channel_order: Some(ChannelOrder::Rgb),
            ..scaling.steps()
        }
    }
}

/// Returns a number for each of red, green and blue, from a list of one number or three.
pub(crate) fn three_channels<T: Copy>(numbers: &[T]) -> Option<[T; 3]> {
    if let [all] = *numbers { Some([all; 3]) } else { numbers.try_into().ok() }
}

/// Formats a value for each colour in the way that the keys `mean` and `std` take it.
pub(crate) fn format_colours([red, green, blue]: [f64; 3]) -> String {
    if red == green && green == blue { red.to_string() } else { format!("{red},{green},{blue}") }
}
