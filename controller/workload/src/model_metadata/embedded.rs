//! Reads the preprocessing and the class names from the metadata inside a model's file. Invalid
//! metadata is ignored, and wattrig then searches for the preprocessing steps on labelled images.

use std::io::{Cursor, Read};
use std::path::Path;

use wattrig_model::{Metadata, Model, Normalisation};
use wattrig_types::text;

use super::declaration::Declaration;
use super::numbers::mean_std_steps;
use crate::steps::{self, ChannelOrder, Interpolation, PreprocessingSteps, Resize, Scaling};

const MAX_LABEL_FILE_BYTES: u64 = 4 << 20;
/// The sections of an OpenVINO model that record the options of its converter, the Model Optimizer.
const MODEL_OPTIMIZER_SECTIONS: [&str; 2] = ["conversion_parameters", "cli_parameters"];

pub fn declared_in_model(model: &Model) -> Declaration {
    let metadata = model.metadata();
    let properties = Properties(&metadata);
    let steps_by_priority = [
        metadata.normalisation.as_ref().and_then(tflite_steps),
        Some(properties.onnx_steps()),
        properties.model_api_steps(),
        Some(properties.model_optimizer_steps()),
        properties.ultralytics_steps(),
    ];
    let label_file = metadata.label_file.as_deref();
    let names = label_file.and_then(|file| tflite_class_names(&model.bytes, file));
    let steps = steps_by_priority.into_iter().flatten(); // For each step, the first value wins.
    Declaration {
        file_description: format!("its {} metadata", model.format),
        steps: steps.fold(PreprocessingSteps::default(), PreprocessingSteps::or),
        image_shape: None,
        class_names: names.or_else(|| properties.model_api_class_names()).unwrap_or_default(),
    }
}

fn tflite_steps(Normalisation { mean, std }: &Normalisation) -> Option<PreprocessingSteps> {
    let mean = steps::three_channels(mean)?.map(f64::from);
    let std = steps::three_channels(std)?.map(f64::from);
    mean_std_steps(1.0, mean, std).ok() // Computes `(pixel * 1.0 - mean) / std`.
}

/// A TFLite model with metadata is also a ZIP archive, which has a file with a line for each class.
fn tflite_class_names(model: &[u8], file: &str) -> Option<Vec<String>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(model)).ok()?;
    let mut bytes = Vec::new();
    archive.by_name(file).ok()?.take(MAX_LABEL_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    let text = text::decode(Path::new(file), &bytes).ok()?;
    Some(text::numbered_lines(text.trim_end()).map(|(_, name)| name.trim().into()).collect())
}

/// The text keys and values in a model's metadata. OpenVINO's keys have the form `SECTION NAME`.
struct Properties<'a>(&'a Metadata);

impl Properties<'_> {
    /// Ignores the letter case of `key`, because ONNX does.
    fn get(&self, key: &str) -> Option<&str> {
        let mut all = self.0.properties.iter();
        all.find(|(known, _)| known.eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
    }

    /// Returns the value of `key` in lower case, or an empty text if the key is missing.
    fn lowercase(&self, key: &str) -> String {
        self.get(key).unwrap_or_default().to_lowercase()
    }

    fn is_true(&self, key: &str) -> bool {
        matches!(self.lowercase(key).as_str(), "true" | "yes" | "1")
    }

    /// Returns `default` for a missing key, and `None` unless there is one number or three.
    fn per_channel(&self, key: &str, default: f64) -> Option<[f64; 3]> {
        let words = self.get(key).unwrap_or_default().split([' ', ',', '[', ']', '(', ')']);
        let numbers = words.filter(|word| !word.is_empty()).map(|word| word.parse().ok());
        let numbers: Vec<f64> = numbers.collect::<Option<_>>()?;
        if numbers.is_empty() { Some([default; 3]) } else { steps::three_channels(&numbers) }
    }

    /// Reads the keys that the ONNX standard defines for images.
    fn onnx_steps(&self) -> PreprocessingSteps {
        let scaling = match self.lowercase("Image.NominalPixelRange").as_str() {
            "nominalrange_0_255" => Scaling::UNSCALED.steps(),
            "normalized_0_1" => Scaling::ZERO_TO_1.steps(),
            "normalized_1_1" => Scaling::MINUS_1_TO_1.steps(),
            _ => PreprocessingSteps::default(),
        };
        let channel_order = match self.lowercase("Image.BitmapPixelFormat").as_str() {
            "rgb8" => Some(ChannelOrder::Rgb),
            "bgr8" => Some(ChannelOrder::Bgr),
            _ => None,
        };
        // ONNX gives the scaling by channel position, not by colour, so it implies no RGB order.
        let scales_by_position = scaling.has_scaling();
        PreprocessingSteps { channel_order, scales_by_position, ..scaling }
    }

    /// Reads the keys of OpenVINO's Model API, a library that preprocesses images for a model.
    fn model_api_steps(&self) -> Option<PreprocessingSteps> {
        if self.is_true("model_info embedded_processing") {
            return Some(unscaled_steps()); // The model scales its own input.
        }
        self.get("model_info mean_values").or(self.get("model_info scale_values"))?;
        let mean = self.per_channel("model_info mean_values", 0.0)?;
        let std = self.per_channel("model_info scale_values", 1.0)?;
        let resize = match self.lowercase("model_info resize_type").as_str() {
            "standard" => Some(Resize::Stretch),
            "crop" => Some(Resize::Cover), // Keeps the aspect ratio, and crops the excess.
            _ => None,
        };
        // With this key, the library turns OpenCV's BGR into RGB. Without it the order is unknown,
        // because the model gets the order that the application uses.
        let takes_rgb = self.is_true("model_info reverse_input_channels");
        Some(PreprocessingSteps {
            resize,
            crop_share: resize.map(|_| 1.0), // The crop keeps the whole of the shorter side.
            channel_order: takes_rgb.then_some(ChannelOrder::Rgb),
            scales_by_position: true,
            ..mean_std_steps(1.0, mean, std).ok()?
        })
    }

    fn model_api_class_names(&self) -> Option<Vec<String>> {
        Some(self.get("model_info labels")?.split_whitespace().map(Into::into).collect())
    }

    /// The Model Optimizer builds any scaling into the model, which then takes unscaled pixels. It
    /// may also build in a channel reversal, so that a model trained on RGB takes BGR.
    fn model_optimizer_steps(&self) -> PreprocessingSteps {
        let mut steps = PreprocessingSteps::default();
        for section in MODEL_OPTIMIZER_SECTIONS {
            let options = ["mean_values", "scale_values", "scale"];
            let values = options.map(|name| self.lowercase(&format!("{section} {name}")));
            if values.iter().any(|value| value.contains(char::is_numeric)) {
                steps = steps.or(unscaled_steps());
            }
            if self.is_true(&format!("{section} reverse_input_channels")) {
                steps.channel_order = Some(ChannelOrder::Bgr);
            }
        }
        steps
    }

    /// Ultralytics' classifiers take the largest central square, with values from 0 to 1.
    fn ultralytics_steps(&self) -> Option<PreprocessingSteps> {
        if self.lowercase("author") != "ultralytics" || self.lowercase("task") != "classify" {
            return None;
        }
        Some(PreprocessingSteps {
            resize: Some(Resize::Cover),
            crop_share: Some(1.0),
            rounds_ties_to_even: Some(true), // A left or top margin of 3.5 or 4.5 becomes 4 pixels.
            interpolation: Some(Interpolation::Bilinear),
            ..Scaling::ZERO_TO_1.steps()
        })
    }
}

/// Returns steps that do not change the pixels' values, and do not imply a channel order.
fn unscaled_steps() -> PreprocessingSteps {
    PreprocessingSteps { scales_by_position: true, ..Scaling::UNSCALED.steps() }
}
