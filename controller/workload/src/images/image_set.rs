//! Reads the samples of an image model from image files, `.npy` tensors or raw `.bin` files.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use wattrig_records::{Origin, PreprocessingStep, Truth};
use wattrig_types::{Fault, Sha256, Tensor, TensorSpec};

use super::encode::ImageLayout;
use super::pipeline::Pipeline;
use super::step_sources::StepSources;
use crate::files::has_extension;
use crate::image_file;
use crate::keys::{BinContent, DataKeys};
use crate::labels::{ImageList, Label, ListedImage};
use crate::npy::NpyFile;
use crate::sample_source::{Sample, SampleSource};
use crate::steps::PreprocessingSteps;

#[derive(Clone)]
pub(crate) struct ImageSet {
    pub list: Arc<ImageList>, // Each sample's file and label.
    /// The hash of each file when it was first read. A file must not change while it is in use.
    pub(super) hashes_at_first_read: Arc<[OnceLock<Sha256>]>,
    pub(super) input: TensorSpec,        // The model's input.
    pub(super) sample_shape: Vec<usize>, // The input's shape, with an open batch size set to 1.
    pub(super) keys: DataKeys,           // The values of the study keys that concern the data.
    /// The preprocessing steps from the study keys, the catalogue and the model's metadata.
    pub(super) given_steps: StepSources,
    /// The preprocessing steps to use where `given_steps` has none.
    pub(super) default_steps: PreprocessingSteps,
    pub(super) has_image_files: bool, // False if all the files are `.npy` or `.bin`.
    pub(super) bin_content: BinContent, // Whether `.bin` files hold RGB pixels or a tensor.
    /// Whether the `.bin` files are read as pixels, but also have the size of the input tensor.
    pub(super) is_bin_size_ambiguous: bool,
    /// Turns pixels into a tensor. `None` if every sample's file already holds a tensor.
    pub(super) pipeline: Option<Pipeline>,
}

/// What a sample's file holds, judged by its extension.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileKind {
    Image,
    Npy,
    /// Bytes with no header, as the MLPerf Tiny benchmark stores its samples.
    Bin,
}

impl FileKind {
    pub fn of(image: &ListedImage) -> Self {
        match Path::new(&image.file) {
            file if has_extension(file, "npy") => Self::Npy,
            file if has_extension(file, "bin") => Self::Bin,
            _ => Self::Image,
        }
    }
}

impl ImageSet {
    /// Returns a copy in which the steps and `bin_content` of `overrides` have highest priority.
    pub fn with_keys(&self, overrides: &DataKeys) -> Result<Self, Fault> {
        let bin_content = overrides.bin_content.unwrap_or(self.bin_content);
        let mut pipeline = None;
        if self.has_image_files || bin_content == BinContent::Pixels {
            let steps = overrides.steps().or(self.given_steps.steps()).or(self.default_steps);
            pipeline = Some(Pipeline::new(steps, &self.keys, &self.input)?);
        }
        Ok(Self { bin_content, pipeline, ..self.clone() })
    }

    pub fn label(&self, index: usize) -> &Label {
        &self.list.images[index].label
    }

    /// Returns each step that the samples need, and what chose it: `None` if it is only a default.
    pub fn step_origins(&self) -> BTreeMap<PreprocessingStep, Option<Origin>> {
        let mut origins = BTreeMap::new();
        if self.has_image_files {
            origins.insert(PreprocessingStep::Resizing, self.given_steps.origin_of_resizing());
        }
        if let Some(Pipeline { encoder, .. }) = &self.pipeline {
            if encoder.scales_pixels() {
                origins.insert(PreprocessingStep::Scaling, self.given_steps.origin_of_scaling());
            }
            if !encoder.layout.is_grey() {
                let origin = self.given_steps.origin_of_channel_order();
                origins.insert(PreprocessingStep::ChannelOrder, origin);
            }
        }
        if self.is_bin_size_ambiguous {
            // The files may be tensors, so scaling them is a guess unless `bin_content` is set.
            origins.insert(PreprocessingStep::Scaling, self.keys.bin_content.map(|_| Origin::Keys));
        }
        origins
    }

    /// Returns the size of a `.bin` file of RGB pixels, or `None` if the input has no colour.
    pub(super) fn input_bytes_as_rgb(&self) -> Option<usize> {
        let layout = ImageLayout::of(&self.sample_shape).filter(|layout| !layout.is_grey())?;
        Some(3 * layout.width as usize * layout.height as usize)
    }

    fn holds_tensor(&self, kind: FileKind) -> bool {
        kind == FileKind::Npy || (kind == FileKind::Bin && self.bin_content == BinContent::Tensor)
    }

    fn read(&self, index: usize) -> Result<(Sample, Sha256), Fault> {
        let image = &self.list.images[index];
        let path = self.list.path_of(image);
        let read = match (FileKind::of(image), &self.pipeline) {
            (FileKind::Image, Some(pipeline)) => pipeline.run(&path, &image.label),
            (FileKind::Image, None) => unreachable!("image files have a pipeline"),
            (FileKind::Npy, _) => self.read_npy(&path),
            (FileKind::Bin, _) => self.read_bin(&path),
        };
        let (sample, hash) = read.map_err(|fault| self.list.cite_labels_file(image, fault))?;
        if *self.hashes_at_first_read[index].get_or_init(|| hash) != hash {
            let message = format!("{} has changed since it was checked", path.display());
            let help = "do not change the data during a measurement, and run again";
            return Err(self.list.cite_labels_file(image, Fault::new(message, help)));
        }
        Ok((Sample { file: Some(image.file.clone()), label: image.class(), ..sample }, hash))
    }

    fn read_npy(&self, path: &Path) -> Result<(Sample, Sha256), Fault> {
        let npy = NpyFile::open(path)?;
        // The file must hold exactly one sample, even if the model accepts any batch size.
        let shape = self.sample_shape.iter().copied().map(Some).collect();
        let input = TensorSpec { shape, ..self.input.clone() };
        let tensor = npy.read_tensor(
            /* row */ 0,
            input.element,
            &npy.shape_for_input(&npy.shape, &input)?,
        )?;
        let hash = Sha256::of(tensor.data());
        Ok((Sample { tensors: vec![tensor], ..Sample::default() }, hash))
    }

    fn read_bin(&self, path: &Path) -> Result<(Sample, Sha256), Fault> {
        let bytes = image_file::read(path)?;
        let size = bytes.len();
        let hash = Sha256::of(&bytes);
        let tensor = match (&self.pipeline, self.bin_content) {
            (Some(pipeline), BinContent::Pixels) => {
                (self.input_bytes_as_rgb() == Some(size)).then(|| pipeline.encoder.encode(bytes))
            }
            _ => Tensor::new(self.input.element, self.sample_shape.clone(), bytes).ok(),
        };
        let Some(tensor) = tensor else {
            let problem = format!("has {size} bytes, the wrong size for the input {}", self.input);
            let message = format!("{} {problem}", path.display());
            let help = "put one sample in each file: the raw bytes of the input tensor, or RGB pixels at the input's width and height";
            return Err(Fault::new(message, help));
        };
        Ok((Sample { tensors: vec![tensor], ..Sample::default() }, hash))
    }
}

impl SampleSource for ImageSet {
    fn len(&self) -> usize {
        self.list.images.len()
    }

    fn sample_bytes(&self) -> usize {
        self.input.element.bytes_for(&self.sample_shape).unwrap_or(0)
    }

    fn shapes(&self) -> Vec<Vec<usize>> {
        vec![self.sample_shape.clone()]
    }

    fn describe(&self) -> String {
        let kinds = self.list.images.iter().map(FileKind::of);
        let tensor_files = kinds.filter(|&kind| self.holds_tensor(kind)).count();
        let Some(Pipeline { resizer, encoder, .. }) = &self.pipeline else {
            return "ready-made tensors".into();
        };
        let first_step =
            if self.has_image_files { resizer.to_string() } else { "raw pixels".into() };
        match tensor_files {
            0 => format!("{first_step}, {encoder}"),
            _ => format!("{tensor_files} ready-made tensors, and the rest {first_step}, {encoder}"),
        }
    }

    fn sample(&self, index: usize) -> Result<Sample, Fault> {
        self.read(index).map(|(sample, _)| sample)
    }

    fn check_and_hash(&self, index: usize) -> Result<Vec<Sha256>, Fault> {
        let label_bytes = match self.label(index) {
            Label::Unknown => Vec::new(),
            Label::Class(label) => label.to_le_bytes().into(),
            Label::Objects(image) => serde_json::to_vec(&(image, &self.list.categories))
                .expect("plain values become JSON"),
        };
        let (_, file_hash) = self.read(index)?;
        Ok(vec![file_hash, Sha256::of(&label_bytes)])
    }

    fn truth(&self, index: usize) -> Result<Option<Truth>, Fault> {
        let Label::Objects(image) = self.label(index) else { return Ok(None) };
        Ok(Some(Truth::Image(image.clone()))) // A class label is in `Sample::label` instead.
    }
}
