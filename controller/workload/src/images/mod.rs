//! Images, and tensors that someone has already made of them.

mod area;
mod cache;
mod choices;
mod encode;
mod frame;
mod open;
mod pipeline;
mod raw;
mod sources;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use encode::Channels;
use pipeline::Pipeline;
use sources::Sources;
use wattrig_records::{Origin, Step, Truth};
use wattrig_types::{Fault, Sha256, Tensor, TensorSpec};

use crate::files::has_extension;
use crate::keys::{BinContent, DataKeys};
use crate::labels::{Entry, Label, Listing};
use crate::npy::Array;
use crate::source::{Sample, Source};
use crate::steps::Steps;

pub(crate) use choices::Preparation;
pub(crate) use open::open;

#[derive(Clone)]
pub(crate) struct Images {
    listing: Arc<Listing>,
    /// What each file held when it was first read.
    hashes: Arc<[OnceLock<Sha256>]>,
    input: TensorSpec,
    /// Of one sample.
    shape: Vec<usize>,
    keys: DataKeys,
    sources: Sources,
    /// For the steps that no source gives.
    usual: Steps,
    /// Some of the files must be decoded.
    has_image_files: bool,
    bin_content: BinContent,
    /// The `.bin` files are taken for pixels, and have the size of the input's own bytes too.
    bins_may_be_tensors: bool,
    /// `None` if all are ready-made.
    pipeline: Option<Pipeline>,
}

/// What a listed file holds, by its name.
#[derive(Clone, Copy, PartialEq)]
enum FileKind {
    Image,
    Npy,
    Bin,
}

impl FileKind {
    fn of(entry: &Entry) -> Self {
        match Path::new(&entry.file) {
            file if has_extension(file, "npy") => Self::Npy,
            file if has_extension(file, "bin") => Self::Bin,
            _ => Self::Image,
        }
    }
}

impl Images {
    /// The same images, with these keys above all that the sources say.
    pub fn with(&self, chosen: &DataKeys) -> Result<Self, Fault> {
        let bin_content = chosen.bin_content.unwrap_or(self.bin_content);
        let mut this = Self { bin_content, pipeline: None, ..self.clone() };
        if self.has_image_files || bin_content == BinContent::Pixels {
            let steps = chosen.steps().or(self.sources.steps()).or(self.usual);
            let colours = steps.colours(self.keys.mean.or(self.keys.std).is_some());
            this.pipeline = Some(Pipeline::new(steps.framing(), colours, &self.keys, &self.input)?);
        }
        Ok(this)
    }

    pub fn listing(&self) -> &Listing {
        &self.listing
    }

    pub fn label(&self, index: usize) -> &Label {
        &self.listing.entries[index].label
    }

    /// For each step that these samples need, what gives it. `None` if nothing does.
    pub fn origins(&self) -> BTreeMap<Step, Option<Origin>> {
        let given = self.sources.origins();
        let encoder = self.pipeline.as_ref().map(|pipeline| &pipeline.encoder);
        let needed = [
            (Step::Resizing, self.has_image_files),
            (Step::Scaling, encoder.is_some_and(|encoder| !encoder.takes_pixels())),
            (
                Step::ChannelOrder,
                encoder.is_some_and(|one| one.geometry.channels != Channels::Grey),
            ),
        ];
        let steps = needed.into_iter().filter(|(_, is_needed)| *is_needed);
        let mut origins: BTreeMap<_, _> =
            steps.map(|(step, _)| (step, given.get(&step).copied())).collect();
        if self.bins_may_be_tensors {
            origins.insert(Step::Scaling, self.keys.bin_content.map(|_| Origin::Keys));
        }
        origins
    }

    /// With the hash of its file.
    fn read(&self, index: usize) -> Result<(Sample, Sha256), Fault> {
        let entry = &self.listing.entries[index];
        let path = self.listing.folder.join(&entry.file);
        let (sample, hash) =
            self.load(entry, &path).map_err(|why| self.listing.blame(entry, why))?;
        if *self.hashes[index].get_or_init(|| hash) != hash {
            let message = format!("{} has changed since it was checked", path.display());
            let help = "leave the data alone while it is measured, and run again";
            return Err(self.listing.blame(entry, Fault::new(message, help)));
        }
        Ok((Sample { file: Some(entry.file.clone()), label: entry.class(), ..sample }, hash))
    }

    fn load(&self, entry: &Entry, path: &Path) -> Result<(Sample, Sha256), Fault> {
        let mut preprocessing = None;
        let (tensor, hash) = match FileKind::of(entry) {
            FileKind::Image => {
                let pipeline = self.pipeline.as_ref().expect("there are image files");
                let (tensor, took, hash) = pipeline.run(path, entry)?;
                preprocessing = Some(took);
                (tensor, hash)
            }
            FileKind::Npy => {
                let tensor = self.array(path)?;
                let hash = Sha256::of(tensor.data());
                (tensor, hash)
            }
            FileKind::Bin => self.raw(path)?,
        };
        Ok((Sample { tensors: vec![tensor], preprocessing, ..Sample::default() }, hash))
    }

    fn array(&self, path: &Path) -> Result<Tensor, Fault> {
        let array = Array::open(path)?;
        // An open first dimension is the batch, and this is one sample.
        let shape = self.shape.iter().copied().map(Some).collect();
        let input = TensorSpec { shape, ..self.input.clone() };
        array.tensor(0, input.element, &array.fit(&array.shape, &input)?)
    }
}

impl Source for Images {
    fn len(&self) -> usize {
        self.listing.entries.len()
    }

    fn sample_bytes(&self) -> usize {
        self.input.element.bytes_for(&self.shape).unwrap_or(0)
    }

    fn shapes(&self) -> Vec<Vec<usize>> {
        vec![self.shape.clone()]
    }

    fn describe(&self) -> String {
        let kinds = self.listing.entries.iter().map(FileKind::of);
        let ready = kinds.filter(|&kind| kind != FileKind::Image).count();
        match &self.pipeline {
            None => "ready-made tensors".into(),
            Some(pipeline) if !self.has_image_files => format!("raw pixels, {}", pipeline.encoder),
            Some(pipeline) if ready == 0 => pipeline.to_string(),
            Some(pipeline) => format!("{ready} ready-made tensors, and the rest {pipeline}"),
        }
    }

    fn sample(&self, index: usize) -> Result<Sample, Fault> {
        self.read(index).map(|(sample, _)| sample)
    }

    fn check(&self, index: usize) -> Result<Vec<Sha256>, Fault> {
        let truth = match self.label(index) {
            Label::Unknown => Vec::new(),
            Label::Class(label) => label.to_le_bytes().into(),
            Label::Objects(image) => serde_json::to_vec(&(image, &self.listing.categories))
                .expect("plain values become JSON"),
        };
        Ok(vec![self.read(index)?.1, Sha256::of(&truth)])
    }

    fn truth(&self, index: usize) -> Result<Option<Truth>, Fault> {
        Ok(match self.label(index) {
            Label::Unknown | Label::Class(_) => None,
            Label::Objects(image) => Some(Truth::Image(image.clone())),
        })
    }
}
