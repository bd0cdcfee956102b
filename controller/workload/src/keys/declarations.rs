//! Declares the data keys: the study keys for how data becomes samples, and how answers are read.
//!
//! `cargo xtask manual` copies the comment above each key into `docs/study-keys.md`, so run it
//! after a change here. The attributes are the fields of [`DataKeySpec`]:
//! - `if_unset`: the default that the manual shows. "found" means found from the model or the data.
//! - `only_for`: the data that the key needs. `Scored…` also needs a run that scores the answers.
//! - `form`: whether the value is a path or a list. `is_step`: the key sets a preprocessing step.
//! - `model_default`: whether a model's manifest or its entry in the catalogue may give a default.
//! - `shares_search`: cells that differ only in this key share one preprocessing search.

use std::collections::BTreeMap;
use std::path::PathBuf;

use wattrig_records::{BoxOrder, Numbering};
use wattrig_types::number::without_separators;

use super::image_values::{colour_deviations, colour_means, image_size};
use super::input_shapes::InputShapes;
use super::spec::DataKeySpec;
use super::spec::DataScope::*;
use super::spec::ModelDefault::{Allowed, IgnoredIfUserSets};
use super::spec::ValueForm::{NumberList, Path};
use super::values::{choice, enum_value, file_path, number};
use crate::steps::{ChannelOrder, Interpolation, Preset, Resize};

pub const MAX_SAMPLES: usize = 10_000_000;
/// The prefixes of the keys that choose the first row, and the number of rows, of an input's data.
pub const VALUE_INDEX_PREFIX: &str = "value_index.";
pub const BATCH_SIZE_PREFIX: &str = "batch_size.";

crate::declare_keys! {
    /// The values of the data keys. Where one is `None`, the data and the model decide.
    pub struct DataKeys with DataKeySpec {
        /// The values of the `value_index.NAME` and `batch_size.NAME` keys, by full key name.
        #[serde(flatten)]
        pub row_keys: BTreeMap<String, usize> = BTreeMap::new(),
    }

    topic "Labels" {
        /// A file of labels, COCO annotations (`.json`) or reference translations. Image paths in
        /// the file are relative to the `data` folder. Without this key, wattrig looks there for
        /// [these formats](data.md), in order: `val_map.txt`, `labels.csv`, `y_labels.csv`, COCO
        /// annotations, ImageNet's label files, a folder for each class, and a single CSV file.
        labels: Option<PathBuf> {
            default: None, parse: |text| file_path(text).map(Some),
            if_unset: "found", only_for: Some(AnyFolder), form: Path,
        }
        /// A file with a line for each class. The lines are in order, or each has an index (from 0
        /// or from 1) before or after the name. The lowest index becomes class 0. A label that is a
        /// name gets the class of the line that it matches: the whole line, the line's first word,
        /// or one comma-separated part.
        /// Letter case does not matter, and `_` or `-` can stand for a space. The labels of
        /// ImageNet's development kit need its list of classes, `map_clsloc.txt` or `meta.mat`.
        /// Give that file here, unless it is in the same folder as the labels.
        class_names: Option<PathBuf> {
            default: None, parse: |text| file_path(text).map(Some),
            if_unset: "model's metadata", only_for: Some(ClassifiedImages), form: Path,
        }
        /// The model's class number minus the label. It is 1 if the model has a background class
        /// before ImageNet's 1000 classes. A [detector's](data.md) default depends on its outputs.
        label_offset: Option<i64> {
            default: None, parse: |text| number(text, -1000..=1000).map(Some),
            if_unset: "found", only_for: Some(ScoredImages), model_default: Allowed,
        }
    }

    topic "Images" {
        /// A [named set of preprocessing steps](data.md), called a preset: `mobilenet`,
        /// `inception`, `resnet50`, `torchvision`, `ssd`, `ssd-mobilenet` or `ssd-resnet34`. Each
        /// of the next six keys replaces one step of the preset, or of what wattrig finds itself.
        preprocess: Option<Preset> {
            default: None, parse: |text| choice(text, &Preset::ALL).map(Some),
            if_unset: "found", only_for: Some(Images), model_default: Allowed, is_step: true,
        }
        /// `cover` keeps the image's proportions and crops it. `stretch` changes its proportions.
        resize: Option<Resize> {
            default: None, parse: |text| enum_value(text).map(Some),
            if_unset: "found", only_for: Some(Images), model_default: IgnoredIfUserSets("preprocess"),
            is_step: true, shares_search: true,
        }
        /// The share of each side that is kept. The image is resized to the input's size divided by
        /// this share, and its centre is kept. A margin that ends in half a pixel is rounded down.
        /// The preset `torchvision`, and timm's or Ultralytics' metadata, round a half to even.
        crop_share: Option<f64> {
            default: None, parse: |text| number(text, 0.1..=1.0).map(Some),
            if_unset: "0.875, or 1 with `stretch`", only_for: Some(Images),
            model_default: IgnoredIfUserSets("preprocess"), is_step: true, shares_search: true,
        }
        /// The filter that resizes: OpenCV's `linear` or `area`; Pillow's antialiased `bilinear`,
        /// `bicubic` or `lanczos`; or `nearest`.
        interpolation: Option<Interpolation> {
            default: None, parse: |text| enum_value(text).map(Some),
            if_unset: "found", only_for: Some(Images), model_default: IgnoredIfUserSets("preprocess"),
            is_step: true, shares_search: true,
        }
        /// The order of the colours in the model's input: `rgb` or `bgr`.
        channel_order: Option<ChannelOrder> {
            default: None, parse: |text| enum_value(text).map(Some),
            if_unset: "found, or `rgb` if you give `mean` and `std`", only_for: Some(Images),
            model_default: IgnoredIfUserSets("preprocess"), is_step: true,
        }
        /// The model gets `(pixel - mean) / std`, where a pixel is from 0 to 255. Give one number,
        /// or three for red, green and blue. The three keep that order with any `channel_order`.
        mean: Option<[f64; 3]> {
            default: None, parse: |text| colour_means(text).map(Some),
            if_unset: "found", only_for: Some(Images), form: NumberList,
            model_default: IgnoredIfUserSets("preprocess"), is_step: true,
        }
        /// The divisor in `(pixel - mean) / std`. Give one number or three, as for `mean`.
        std: Option<[f64; 3]> {
            default: None, parse: |text| colour_deviations(text).map(Some),
            if_unset: "found", only_for: Some(Images), form: NumberList,
            model_default: IgnoredIfUserSets("preprocess"), is_step: true,
        }
        /// What raw samples (`.bin` files in `data`) hold: RGB `pixels`, or the input `tensor`.
        bin_content: Option<BinContent> {
            default: None, parse: |text| enum_value(text).map(Some),
            if_unset: "found", only_for: Some(Images),
        }
        /// An image with more pixels, or a file over 1 GiB, is refused before it is decoded.
        pixel_limit: Option<u64> {
            default: None, parse: |text| number(&without_separators(text), 1..=1 << 32).map(Some),
            if_unset: "178956970", only_for: Some(Images), shares_search: true,
        }
    }

    topic "Open dimensions" {
        /// The shape of one sample, for a model that leaves some dimensions open. `1x3x224x224`
        /// applies to every input that has an open dimension. `input_ids:1x128,mask:1x128` gives
        /// each named input its own shape. To put several samples in a tensor, use `batch`.
        shape: Option<InputShapes> {
            default: None, parse: |text| text.parse().map(Some),
            form: NumberList, model_default: IgnoredIfUserSets("image_size"),
        }
        /// Like `shape`, but it gives only an image's width and height, such as `300` or `640x480`.
        image_size: Option<[usize; 2]> {
            default: None, parse: |text| image_size(text).map(Some),
            form: NumberList, model_default: IgnoredIfUserSets("shape"),
        }
    }

    topic "Detection" {
        /// The order of a box's coordinates: `yxyx` or `xyxy`. The top left corner comes first, and
        /// then the bottom right. The default follows from [the model's outputs](data.md).
        box_order: Option<BoxOrder> {
            default: None, parse: |text| choice(text, &BoxOrder::ALL).map(Some),
            if_unset: "found", only_for: Some(ScoredBoxes), model_default: Allowed,
        }
        /// With `id`, the model's class number is the category's id in the annotations. With
        /// `place`, it is the category's position in their list `categories`, counted from 1.
        /// `label_offset` is added to either. The default follows from the model's outputs.
        class_numbering: Option<Numbering> {
            default: None, parse: |text| choice(text, &Numbering::ALL).map(Some),
            if_unset: "found", only_for: Some(ScoredBoxes), model_default: Allowed,
        }
        /// Boxes with a lower score are dropped. MLPerf uses 0.5 for SSD-ResNet34 in ONNX.
        score_threshold: Option<f64> {
            default: None, parse: |text| number(text, 0.0..=1.0).map(Some),
            only_for: Some(ScoredBoxes), model_default: Allowed,
        }
    }

    topic "Many inputs" {
        /// How samples are made from `inputs/` in the `data` folder. It has a NumPy file for each
        /// input, in which a row is one whole tensor. With `rows`, sample N has row N of each file.
        /// With `all`, every combination of rows is a sample. The default is `all` if at most one
        /// file has several rows, or if such files differ in their numbers of rows. Otherwise it is
        /// the choice that fits the shapes of the correct outputs in the folder `expected/`. If
        /// they are missing or do not decide it, you must give this key.
        combine: Option<Combine> {
            default: None, parse: |text| enum_value(text).map(Some),
            if_unset: "found", only_for: Some(Tensors), model_default: Allowed,
        }
        /// An output value is right if its error is at most `absolute_tolerance`, plus
        /// `relative_tolerance` times the expected value. This is the rule of `numpy.isclose`.
        absolute_tolerance: Option<f64> {
            default: None, parse: |text| number(text, 0.0..=1e9).map(Some),
            if_unset: "0.00001", only_for: Some(ScoredTensors), model_default: Allowed,
        }
        /// The part of the allowed error that grows with the expected value.
        relative_tolerance: Option<f64> {
            default: None, parse: |text| number(text, 0.0..=1.0).map(Some),
            if_unset: "0.001", only_for: Some(ScoredTensors), model_default: Allowed,
        }
    }
    prefixed {
        /// The first row to use of the input `NAME`. With `combine = "rows"`, this key and
        /// `batch_size.NAME` also select the same rows of the other inputs. The results number the
        /// selected samples from 0.
        "value_index." + NAME {
            assign: |keys, name, text| keys.set_rows(VALUE_INDEX_PREFIX.to_owned() + name, text, 0),
            if_unset: "0", only_for: Some(Tensors),
        }
        /// The number of rows to use of the input `NAME`. It is unrelated to the key `batch`.
        "batch_size." + NAME {
            assign: |keys, name, text| keys.set_rows(BATCH_SIZE_PREFIX.to_owned() + name, text, 1),
            if_unset: "all", only_for: Some(Tensors),
        }
    }
}

impl DataKeys {
    /// `min` is the least allowed value. The result `true` tells the parser that the key exists.
    fn set_rows(&mut self, key: String, text: &str, min: usize) -> Result<bool, String> {
        self.row_keys.insert(key, number(text, min..=MAX_SAMPLES)?);
        Ok(true)
    }
}

/// The key `bin_content`: what a `.bin` sample file holds.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum BinContent {
    /// A byte for each of red, green and blue, row by row, at the input's size.
    Pixels,
    /// The bytes of the input tensor.
    Tensor,
}

/// The key `combine`: how the rows of several inputs make samples.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Combine {
    /// Sample N has row N of each input. An input with one row gives that row to every sample.
    Rows,
    /// Every combination of the inputs' rows is a sample.
    All,
}
