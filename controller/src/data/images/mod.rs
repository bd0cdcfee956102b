//! Labelled images, and tensors that someone has already made of them.

mod area;
mod cache;
mod decode;
mod encode;
mod frame;
mod pipeline;
mod steps;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use pipeline::Pipeline;
pub(crate) use steps::{ChannelOrder, Interpolation, Preset, Resize};
use wattrig_model::Interface;
use wattrig_results::records::Truth;
use wattrig_types::{Fault, Sha256, Tensor, TensorSpec};

use super::answers::gives_corners_x_first;
use super::labels::{Label, Listing};
use super::layout::has_extension;
use super::npy::Array;
use super::shape::sample_shape;
use super::{Opened, Reader, Sample, Source};
use crate::Params;
use crate::params::STEP_KEYS;

#[derive(Clone)]
struct Images {
    listing: Arc<Listing>,
    /// What each file held when it was first read.
    hashes: Arc<[OnceLock<Sha256>]>,
    input: TensorSpec,
    sample_bytes: usize,
    /// `None` if all are ready-made.
    pipeline: Option<Pipeline>,
}

pub(super) fn open(
    listing: Listing,
    params: &Params,
    model: &Interface,
    scored: bool,
) -> Result<Opened, Fault> {
    let keys = &params.data_keys;
    let [input] = &model.inputs[..] else {
        let help = "give each input its values in the folder inputs/, as docs/data.md shows; or time it on random ones, with --samples";
        return Err(Fault::new(
            format!("the model has {} inputs, and an image is one", model.inputs.len()),
            help,
        ));
    };
    let preset = keys.preprocess.unwrap_or(match listing.categories {
        None => Preset::Mobilenet,
        Some(_) if gives_corners_x_first(&model.outputs) => Preset::SsdResnet34,
        Some(_) => Preset::SsdMobilenet,
    });
    let has_images = !listing.entries.iter().all(|entry| is_ready_made(&entry.file));
    let pipeline = has_images.then(|| Pipeline::new(preset, keys, input)).transpose()?;
    if let Some(key) = STEP_KEYS.into_iter().find(|key| !has_images && params.is_given(key)) {
        let message = format!("`{key}` would have no effect: the samples are ready-made tensors");
        return Err(Fault::new(message, "leave it out"));
    }
    let reader = match &listing.categories {
        _ if !scored => None,
        None => Some(Reader::of_classes(&model.outputs, &listing, keys.label_offset)?),
        Some(_) if pipeline.as_ref().is_some_and(|pipeline| !pipeline.frame.is_whole()) => {
            let message = "the preprocessing crops the image, so the boxes would be out of place";
            return Err(Fault::new(
                message,
                "add --set resize=stretch, and leave `crop_share` out",
            ));
        }
        Some(categories) => Some(Reader::of_boxes(&model.outputs, categories.clone(), keys)?),
    };
    let images = Images {
        hashes: listing.entries.iter().map(|_| OnceLock::new()).collect(),
        listing: listing.into(),
        sample_bytes: input.element.bytes_for(&sample_shape(input)?).unwrap_or(0),
        input: input.clone(),
        pipeline,
    };
    Ok((Box::new(images), reader))
}

fn is_ready_made(file: &str) -> bool {
    has_extension(Path::new(file), "npy")
}

impl Images {
    /// With the hash of its file.
    fn read(&self, index: usize) -> Result<(Sample, Sha256), Fault> {
        let entry = &self.listing.entries[index];
        let path = self.listing.folder.join(&entry.file);
        let read = || {
            let (tensor, preprocessing, hash) =
                match self.pipeline.as_ref().filter(|_| !is_ready_made(&entry.file)) {
                    Some(pipeline) => pipeline
                        .run(&path, entry)
                        .map(|(tensor, took, hash)| (tensor, Some(took), hash))?,
                    None => self
                        .ready_made(&path)
                        .map(|tensor| (tensor.clone(), None, Sha256::of(tensor.data())))?,
                };
            if *self.hashes[index].get_or_init(|| hash) != hash {
                let message = format!("{} has changed since it was checked", path.display());
                return Err(Fault::new(
                    message,
                    "leave the data alone while it is measured, and run again",
                ));
            }
            let (file, label) = (Some(entry.file.clone()), entry.class());
            Ok((Sample { tensors: vec![tensor], file, label, preprocessing }, hash))
        };
        read().map_err(|fault| self.listing.blame(entry, fault))
    }

    fn ready_made(&self, path: &Path) -> Result<Tensor, Fault> {
        let array = Array::open(path)?;
        // An open first dimension is the batch, and this is one sample.
        let shape = sample_shape(&self.input)?;
        let input =
            TensorSpec { shape: shape.iter().copied().map(Some).collect(), ..self.input.clone() };
        array.tensor(0, input.element, &array.fit(&array.shape, &input)?)
    }
}

impl Source for Images {
    fn len(&self) -> usize {
        self.listing.entries.len()
    }

    fn sample_bytes(&self) -> usize {
        self.sample_bytes
    }

    fn describe(&self) -> String {
        let ready = self.listing.entries.iter().filter(|entry| is_ready_made(&entry.file)).count();
        match &self.pipeline {
            None => "ready-made tensors".into(),
            Some(pipeline) if ready == 0 => pipeline.to_string(),
            Some(pipeline) => format!("{ready} ready-made tensors, and the rest {pipeline}"),
        }
    }

    fn sample(&self, index: usize) -> Result<Sample, Fault> {
        self.read(index).map(|(sample, _)| sample)
    }

    fn check(&self, index: usize) -> Result<Vec<Sha256>, Fault> {
        let truth = match &self.listing.entries[index].label {
            Label::Class(label) => label.to_le_bytes().into(),
            Label::Objects(image) => serde_json::to_vec(&(image, &self.listing.categories))
                .expect("plain values become JSON"),
        };
        Ok(vec![self.read(index)?.1, Sha256::of(&truth)])
    }

    fn truth(&self, index: usize) -> Result<Option<Truth>, Fault> {
        Ok(match &self.listing.entries[index].label {
            Label::Class(_) => None,
            Label::Objects(image) => Some(Truth::Image(image.clone())),
        })
    }

    fn origin(&self) -> Option<String> {
        Some(self.listing.origin())
    }

    fn variations(&self) -> Vec<(Vec<String>, Box<dyn Source>)> {
        let others = self.pipeline.iter().flat_map(|pipeline| pipeline.variations(&self.input));
        others
            .map(|(keys, other)| {
                (keys, Box::new(Self { pipeline: Some(other), ..self.clone() }) as _)
            })
            .collect()
    }
}
