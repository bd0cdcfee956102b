//! Opens a list of images for a model: decides their preprocessing, and how answers are read.

use std::sync::{Arc, OnceLock};

use wattrig_model::Interface;
use wattrig_types::Fault;

use super::encode::ImageLayout;
use super::image_set::{FileKind, ImageSet};
use super::step_sources::StepSources;
use crate::answers::{AnswerReader, is_pytorch_ssd_resnet34};
use crate::image_file::image_size;
use crate::keys::{BinContent, DataKeys, DataSettings, step_keys};
use crate::labels::{ImageList, ListedImage};
use crate::request::DataRequest;
use crate::sample_source::{OpenedData, SampleSource};
use crate::shape::sample_shape;
use crate::steps::{PreprocessingSteps, Preset, Resize};

/// How many images, spread over the list, are read to see whether all have the input's size.
const MAX_SIZES_CHECKED: usize = 8;

pub(crate) fn open(
    list: ImageList,
    settings: &DataSettings,
    request: DataRequest,
) -> Result<OpenedData<ImageSet>, Fault> {
    let DataRequest { keys, model, metadata, will_be_scored } = request;
    let [input] = &model.inputs[..] else {
        return Err(Fault::new(
            format!("the model has {} inputs, but an image fills only one", model.inputs.len()),
            "give each input its values in the folder inputs/, as docs/data.md shows; or measure the model's speed on random values, with --samples",
        ));
    };
    // A file with the model's preprocessing is unreadable. The key `preprocess` can replace it.
    if let Some(fault) = &metadata.config_fault
        && will_be_scored
        && keys.preprocess.is_none()
    {
        return Err(fault.clone());
    }
    let sample_shape = sample_shape(input)?;
    let mut images = ImageSet {
        hashes_at_first_read: list.images.iter().map(|_| OnceLock::new()).collect(),
        input: input.clone(),
        keys: keys.clone(),
        given_steps: StepSources::new(settings, metadata, &list), // From keys, catalogue and model.
        default_steps: default_steps(&list, model, &sample_shape),
        has_image_files: list.images.iter().any(|image| FileKind::of(image) == FileKind::Image),
        bin_content: BinContent::Tensor,
        is_bin_size_ambiguous: false,
        pipeline: None, // The steps that resize an image and turn it into a tensor.
        list: list.into(),
        sample_shape,
    };
    images.decide_bin_content()?;
    // This call changes no keys. It builds `pipeline`, which needs `bin_content` to be decided.
    let images = images.with_keys(&DataKeys::default())?;
    images.refuse_keys_without_effect(settings)?;
    let answer_reader = if will_be_scored { Some(images.answer_reader(request)?) } else { None };
    Ok(OpenedData { samples: Arc::new(images), answer_reader })
}

fn default_steps(list: &ImageList, model: &Interface, shape: &[usize]) -> PreprocessingSteps {
    if list.has_boxes() && is_pytorch_ssd_resnet34(&model.outputs) {
        Preset::SsdResnet34.steps()
    } else if list.has_boxes() {
        Preset::SsdMobilenet.steps()
    } else if have_input_size(list, shape) {
        // Images that already fit, as in the CIFAR and MNIST data sets, lose accuracy if cropped.
        PreprocessingSteps { resize: Some(Resize::Stretch), ..Preset::Mobilenet.steps() }
    } else {
        Preset::Mobilenet.steps()
    }
}

fn have_input_size(list: &ImageList, sample_shape: &[usize]) -> bool {
    let Some(input) = ImageLayout::of(sample_shape) else { return false };
    let mut checked = list.images.iter().step_by(list.images.len().div_ceil(MAX_SIZES_CHECKED));
    checked.all(|image| image_size(&list.path_of(image)) == Some([input.width, input.height]))
}

impl ImageSet {
    fn first_bin_file(&self) -> Option<&ListedImage> {
        self.list.images.iter().find(|image| FileKind::of(image) == FileKind::Bin)
    }

    /// A `.bin` sample has no header, and holds RGB pixels or a tensor. The key `bin_content` and
    /// the first file's size decide which. For an 8-bit input, the size fits both.
    fn decide_bin_content(&mut self) -> Result<(), Fault> {
        let Some(first) = self.first_bin_file() else { return Ok(()) };
        let size = self.list.path_of(first).metadata().map_or(0, |file| file.len() as usize);
        let given = self.keys.bin_content;
        if self.input_bytes_as_rgb() != Some(size) || given == Some(BinContent::Tensor) {
            self.bin_content = given.unwrap_or(BinContent::Tensor);
            return Ok(());
        }
        let as_pixels = DataKeys { bin_content: Some(BinContent::Pixels), ..DataKeys::default() };
        let pipeline = self.with_keys(&as_pixels)?.pipeline.expect("pixels have a pipeline");
        // If encoding would change no byte of the pixels, `bin_content` can stay `Tensor`.
        if !pipeline.encoder.keeps_rgb_bytes() {
            self.bin_content = BinContent::Pixels;
            self.is_bin_size_ambiguous = self.sample_bytes() == size; // The search tries both.
        }
        Ok(())
    }

    fn refuse_keys_without_effect(&self, settings: &DataSettings) -> Result<(), Fault> {
        let message = match step_keys().find(|key| settings.is_given(key)) {
            Some(key) if self.pipeline.is_none() => {
                format!("`{key}` would have no effect: the samples are ready-made tensors")
            }
            _ if settings.is_given("bin_content") && self.first_bin_file().is_none() => {
                "`bin_content` would have no effect: no sample is a .bin file".into()
            }
            _ => return Ok(()),
        };
        Err(Fault::new(message, "do not set that key"))
    }

    fn answer_reader(&self, request: DataRequest) -> Result<AnswerReader, Fault> {
        let outputs = &request.model.outputs;
        // Only a list whose labels are boxes has `categories`: the ids of the classes of objects.
        let Some(categories) = self.list.categories.clone() else {
            let model_or_config_file = request.metadata.declaration_with_class_names();
            let names = model_or_config_file.map_or(&[][..], |file| &file.class_names);
            let offset = self.keys.label_offset;
            return AnswerReader::for_classifier(outputs, &self.list, names, offset);
        };
        if self.pipeline.as_ref().is_some_and(|pipeline| pipeline.resizer.crops()) {
            let message =
                "the preprocessing crops the image, so the boxes would be in the wrong place";
            return Err(Fault::new(
                message,
                "add --set resize=stretch, and leave `crop_share` out",
            ));
        }
        AnswerReader::for_detector(outputs, categories, &self.keys)
    }
}
