//! What is inside the model's own file. Metadata that makes no sense says nothing, and leaves the
//! choice to the labelled images.

use std::io::{Cursor, Read};
use std::path::Path;

use wattrig_model::{Metadata, Model, Normalisation};
use wattrig_types::text;

use super::Declaration;
use super::numbers::{for_each_colour, scaling};
use crate::steps::{ChannelOrder, Interpolation, Resize, Scaling, Steps};

const MAX_LABEL_BYTES: u64 = 4 << 20;
/// The sections of an IR that hold the Model Optimizer's options.
const CONVERSION: [&str; 2] = ["conversion_parameters", "cli_parameters"];

pub fn embedded(model: &Model) -> Declaration {
    let metadata = model.metadata();
    let properties = Properties(&metadata);
    let steps = [
        metadata.normalisation.as_ref().and_then(tflite_steps),
        Some(properties.onnx_image()),
        properties.model_info(),
        Some(properties.conversion()),
        properties.ultralytics(),
    ];
    let label_file = metadata.label_file.as_deref();
    let names = label_file.and_then(|file| packed_labels(&model.bytes, file));
    Declaration {
        source: format!("its {} metadata", model.format),
        steps: steps.into_iter().flatten().fold(Steps::default(), Steps::or),
        image_shape: None,
        class_names: names.or_else(|| properties.class_names()).unwrap_or_default(),
    }
}

fn tflite_steps(Normalisation { mean, std }: &Normalisation) -> Option<Steps> {
    let [mean, std] = [mean, std].map(|each| Vec::from_iter(each.iter().copied().map(f64::from)));
    scaling(1.0, for_each_colour(&mean)?, for_each_colour(&std)?).ok()
}

/// A TFLite model with metadata is a ZIP archive too.
fn packed_labels(model: &[u8], file: &str) -> Option<Vec<String>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(model)).ok()?;
    let mut bytes = Vec::new();
    archive.by_name(file).ok()?.take(MAX_LABEL_BYTES).read_to_end(&mut bytes).ok()?;
    let text = text::decode(Path::new(file), &bytes).ok()?;
    Some(text::numbered_lines(text.trim_end()).map(|(_, name)| name.trim().into()).collect())
}

struct Properties<'a>(&'a Metadata);

impl Properties<'_> {
    /// ONNX's keys are in any letter case.
    fn get(&self, key: &str) -> Option<&str> {
        let mut all = self.0.properties.iter();
        all.find(|(known, _)| known.eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
    }

    fn word(&self, key: &str) -> String {
        self.get(key).unwrap_or_default().to_lowercase()
    }

    fn is_on(&self, key: &str) -> bool {
        matches!(self.word(key).as_str(), "true" | "yes" | "1")
    }

    /// `absent` if there are none. `None` if they are not one or three numbers.
    fn numbers(&self, key: &str, absent: f64) -> Option<[f64; 3]> {
        let words = self.get(key).unwrap_or_default().split([' ', ',', '[', ']', '(', ')']);
        let numbers = words.filter(|word| !word.is_empty()).map(|word| word.parse().ok());
        let numbers: Vec<f64> = numbers.collect::<Option<_>>()?;
        if numbers.is_empty() { Some([absent; 3]) } else { for_each_colour(&numbers) }
    }

    /// The keys that ONNX defines for images.
    fn onnx_image(&self) -> Steps {
        let scaling = match self.word("Image.NominalPixelRange").as_str() {
            "nominalrange_0_255" => Scaling::PIXELS.steps(),
            "normalized_0_1" => Scaling::UNIT.steps(),
            "normalized_1_1" => Scaling::SIGNED_UNIT.steps(),
            _ => Steps::default(),
        };
        let channel_order = match self.word("Image.BitmapPixelFormat").as_str() {
            "rgb8" => Some(ChannelOrder::Rgb),
            "bgr8" => Some(ChannelOrder::Bgr),
            _ => None,
        };
        Steps { channel_order, is_by_channel: scaling.has_scaling(), ..scaling }
    }

    /// The keys of OpenVINO's Model API. `reverse_input_channels` turns OpenCV's BGR into RGB.
    /// Without it the model takes whatever order its application has.
    fn model_info(&self) -> Option<Steps> {
        if self.is_on("model_info embedded_processing") {
            return Some(Steps { is_by_channel: true, ..Scaling::PIXELS.steps() });
        }
        self.get("model_info mean_values").or(self.get("model_info scale_values"))?;
        let mean = self.numbers("model_info mean_values", 0.0)?;
        let std = self.numbers("model_info scale_values", 1.0)?;
        let resize = match self.word("model_info resize_type").as_str() {
            "standard" => Some(Resize::Stretch),
            "crop" => Some(Resize::Cover),
            _ => None,
        };
        let is_reversed = self.is_on("model_info reverse_input_channels");
        Some(Steps {
            resize,
            crop_share: resize.map(|_| 1.0),
            channel_order: is_reversed.then_some(ChannelOrder::Rgb),
            is_by_channel: true,
            ..scaling(1.0, mean, std).ok()?
        })
    }

    /// The Model Optimizer builds these steps into the graph, which then takes plain pixels. It
    /// reverses the channels so that a network trained on RGB can take OpenCV's BGR.
    fn conversion(&self) -> Steps {
        let mut steps = Steps::default();
        for section in CONVERSION {
            let options = ["mean_values", "scale_values", "scale"];
            let values = options.map(|name| self.word(&format!("{section} {name}")));
            if values.iter().any(|value| value.contains(char::is_numeric)) {
                steps = steps.or(Steps { is_by_channel: true, ..Scaling::PIXELS.steps() });
            }
            if self.is_on(&format!("{section} reverse_input_channels")) {
                steps.channel_order = Some(ChannelOrder::Bgr);
            }
        }
        steps
    }

    /// Its classifiers take the largest central square, from 0 to 1.
    fn ultralytics(&self) -> Option<Steps> {
        (self.word("author") == "ultralytics" && self.word("task") == "classify").then(|| Steps {
            resize: Some(Resize::Cover),
            crop_share: Some(1.0),
            crops_at_even: Some(true),
            interpolation: Some(Interpolation::Bilinear),
            ..Scaling::UNIT.steps()
        })
    }

    fn class_names(&self) -> Option<Vec<String>> {
        Some(self.get("model_info labels")?.split_whitespace().map(Into::into).collect())
    }
}
