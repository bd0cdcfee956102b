//! The keys that say how data becomes samples, and how answers are read. `docs/data.md` has each.

mod input_shapes;
pub mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use values::{choice, lossily, number};
use wattrig_records::{BoxOrder, Numbering, Origin};
use wattrig_types::Fault;
use wattrig_types::number::ungrouped;

use crate::steps::{ChannelOrder, Interpolation, Preset, Resize, Steps};

pub(crate) use input_shapes::FORM;
pub use input_shapes::{InputShape, InputShapes};

pub const MAX_SAMPLES: usize = 10_000_000;
pub const VALUE_INDEX: &str = "value_index.";
pub const BATCH_SIZE: &str = "batch_size.";
/// A preset, and the steps that override it.
pub const STEP_KEYS: [&str; 7] =
    ["preprocess", "resize", "crop_share", "interpolation", "channel_order", "mean", "std"];
const LONGEST_SIDE: usize = 16_384;
const NOT_A_LEVEL: &str = "give a number from 0 to 255";

/// Everything that the user and the model's defaults say about one data set.
#[derive(Clone, Copy, Debug)]
pub struct DataSettings<'a> {
    /// The data's folder. `None` means random inputs.
    pub folder: Option<&'a Path>,
    /// How many random inputs to make.
    pub random_samples: Option<usize>,
    /// The seed of the random inputs.
    pub seed: u64,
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

    /// Returns where the value of `key` came from, if the key has a value.
    pub fn origin_of(&self, key: &str) -> Origin {
        if self.is_given(key) { Origin::Keys } else { self.defaults_origin }
    }
}

/// `None` leaves it to the data and the model.
#[derive(Clone, Debug, Default, Serialize)]
pub struct DataKeys {
    #[serde(serialize_with = "lossily")]
    pub labels: Option<PathBuf>,
    #[serde(serialize_with = "lossily")]
    pub class_names: Option<PathBuf>,
    pub label_offset: Option<i64>,
    pub preprocess: Option<Preset>,
    pub resize: Option<Resize>,
    pub crop_share: Option<f64>,
    pub interpolation: Option<Interpolation>,
    pub channel_order: Option<ChannelOrder>,
    /// For red, green and blue, on the scale of 0 to 255.
    pub mean: Option<[f64; 3]>,
    pub std: Option<[f64; 3]>,
    /// Width and height.
    pub image_size: Option<[usize; 2]>,
    pub shape: Option<InputShapes>,
    pub bin_content: Option<BinContent>,
    pub combine: Option<Combine>,
    pub pixel_limit: Option<u64>,
    pub box_order: Option<BoxOrder>,
    pub class_numbering: Option<Numbering>,
    pub score_threshold: Option<f64>,
    pub absolute_tolerance: Option<f64>,
    pub relative_tolerance: Option<f64>,
    /// By their whole keys, such as `value_index.x`.
    #[serde(flatten)]
    pub windows: BTreeMap<String, usize>,
}

/// The key `bin_content`: what a `.bin` sample file holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BinContent {
    /// A byte for each of red, green and blue, row by row, at the input's size.
    Pixels,
    /// The input's own bytes.
    Tensor,
}

impl BinContent {
    pub const ALL: [(&str, Self); 2] = [("pixels", Self::Pixels), ("tensor", Self::Tensor)];
}

/// The key `combine`: how the rows of several inputs make samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Combine {
    /// Sample N has row N of each input. An input with one row has that in every sample.
    Rows,
    All,
}

impl Combine {
    pub const ALL: [(&str, Self); 2] = [("rows", Self::Rows), ("all", Self::All)];
}

impl DataKeys {
    /// With these set too, each as `--set` takes it.
    pub fn with(&self, settings: &[String]) -> Result<Self, Fault> {
        let mut keys = self.clone();
        for setting in settings {
            let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
            let unfit = |help| Fault::new(format!("`{key}` cannot be `{value}`"), help);
            match key {
                // A model's metadata may have numbers that would be refused as a user's mistake.
                "mean" => keys.mean = Some(for_each_colour(value, |_| Ok(())).map_err(unfit)?),
                "std" => keys.std = Some(for_each_colour(value, |_| Ok(())).map_err(unfit)?),
                _ => _ = keys.assign(key, value).map_err(unfit)?,
            }
        }
        Ok(keys)
    }

    /// Returns the steps that the keys set one by one, without those of the preset.
    pub(crate) fn steps(&self) -> Steps {
        let is_stretched = self.resize == Some(Resize::Stretch);
        Steps {
            resize: self.resize,
            crop_share: self.crop_share.or(is_stretched.then_some(1.0)),
            interpolation: self.interpolation,
            channel_order: self.channel_order,
            mean: self.mean,
            std: self.std,
            ..Steps::default()
        }
    }

    /// Sets one key from its text. Returns false if there is no such key.
    pub fn assign(&mut self, key: &str, value: &str) -> Result<bool, String> {
        let file = || (!value.is_empty()).then(|| value.into()).ok_or("give the name of a file");
        match key {
            "labels" => self.labels = Some(file()?),
            "class_names" => self.class_names = Some(file()?),
            "label_offset" => self.label_offset = Some(number(value, -1000..=1000)?),
            "preprocess" => self.preprocess = Some(choice(value, &Preset::ALL)?),
            "resize" => self.resize = Some(choice(value, &Resize::ALL)?),
            "crop_share" => self.crop_share = Some(number(value, 0.1..=1.0)?),
            "interpolation" => self.interpolation = Some(choice(value, &Interpolation::ALL)?),
            "channel_order" => self.channel_order = Some(choice(value, &ChannelOrder::ALL)?),
            "mean" => self.mean = Some(for_each_colour(value, |mean| on_scale(mean, true))?),
            "std" => self.std = Some(for_each_colour(value, |std| on_scale(std, false))?),
            "image_size" => self.image_size = Some(size(value)?),
            "shape" => self.shape = Some(value.parse()?),
            "bin_content" => self.bin_content = Some(choice(value, &BinContent::ALL)?),
            "combine" => self.combine = Some(choice(value, &Combine::ALL)?),
            "pixel_limit" => {
                self.pixel_limit = Some(number(&ungrouped(value), 1..=1 << 32)?);
            }
            "box_order" => self.box_order = Some(choice(value, &BoxOrder::ALL)?),
            "class_numbering" => self.class_numbering = Some(choice(value, &Numbering::ALL)?),
            "score_threshold" => self.score_threshold = Some(number(value, 0.0..=1.0)?),
            "absolute_tolerance" => self.absolute_tolerance = Some(number(value, 0.0..=1e9)?),
            "relative_tolerance" => self.relative_tolerance = Some(number(value, 0.0..=1.0)?),
            _ if key.starts_with(VALUE_INDEX) || key.starts_with(BATCH_SIZE) => {
                let least = usize::from(key.starts_with(BATCH_SIZE));
                self.windows.insert(key.into(), number(value, least..=MAX_SAMPLES)?);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// torchvision gives its figures for pixels from 0 to 1. Taken for 0 to 255, they would pass
/// unnoticed.
fn on_scale(number: f64, may_be_zero: bool) -> Result<(), String> {
    match number {
        0.0 if may_be_zero => Ok(()),
        1.0..=255.0 => Ok(()),
        0.0..1.0 => {
            Err("it is for pixels from 0 to 255: multiply a figure for 0 to 1 by 255".into())
        }
        _ => Err(NOT_A_LEVEL.into()),
    }
}

fn for_each_colour(text: &str, check: fn(f64) -> Result<(), String>) -> Result<[f64; 3], String> {
    let words = text.trim_matches(['[', ']', '(', ')']).split(',');
    let numbers = words.map(|word| word.trim().parse()).collect::<Result<Vec<f64>, _>>();
    let numbers = numbers.map_err(|_| NOT_A_LEVEL)?;
    numbers.iter().copied().try_for_each(check)?;
    match numbers[..] {
        [all] => Ok([all; 3]),
        [red, green, blue] => Ok([red, green, blue]),
        _ => Err("give one number, or three for red, green and blue".into()),
    }
}

fn size(text: &str) -> Result<[usize; 2], String> {
    let text = text.trim_matches(['[', ']']);
    let (width, height) = text.split_once(['x', 'X', ',']).unwrap_or((text, text));
    let side = |side: &str| {
        number(side.trim(), 1..=LONGEST_SIDE).map_err(|help| help + ", or two, as in 640x480")
    };
    Ok([side(width)?, side(height)?])
}
