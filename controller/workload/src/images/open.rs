//! From a listing and a model to the images' first preprocessing, and the reader of their answers.

use std::sync::OnceLock;

use wattrig_model::Interface;
use wattrig_types::Fault;

use super::encode::Geometry;
use super::raw::pixel_bytes;
use super::sources::Sources;
use super::{FileKind, Images};
use crate::answers::{Reader, gives_corners_x_first};
use crate::declared::Declared;
use crate::image_file::image_size;
use crate::keys::{BinContent, DataKeys, DataSettings, step_keys};
use crate::labels::Listing;
use crate::shape::sample_shape;
use crate::source::Source;
use crate::steps::{Preset, Resize, Steps};

/// So many images, spread over the data, show whether all have the input's size.
const SIZES_CHECKED: usize = 8;

pub(crate) fn open(
    listing: Listing,
    settings: &DataSettings,
    model: &Interface,
    declared: &Declared,
    scored: bool,
) -> Result<(Images, Option<Reader>), Fault> {
    let keys = settings.keys;
    let [input] = &model.inputs[..] else {
        let help = "give each input its values in the folder inputs/, as docs/data.md shows; or time it on random ones, with --samples";
        return Err(Fault::new(
            format!("the model has {} inputs, and an image is one", model.inputs.len()),
            help,
        ));
    };
    if let Some(fault) = declared.fault.as_ref().filter(|_| scored && keys.preprocess.is_none()) {
        return Err(fault.clone());
    }
    let shape = sample_shape(input)?;
    let mut images = Images {
        hashes: listing.entries.iter().map(|_| OnceLock::new()).collect(),
        input: input.clone(),
        keys: keys.clone(),
        sources: Sources::new(settings, declared, listing.categories.is_some()),
        usual: usual_steps(&listing, model, &shape),
        has_image_files: listing.entries.iter().any(|one| FileKind::of(one) == FileKind::Image),
        bin_content: BinContent::Tensor,
        bins_may_be_tensors: false,
        pipeline: None,
        listing: listing.into(),
        shape,
    };
    images.settle_bins()?;
    let images = images.with(&DataKeys::default())?;
    images.refuse_idle_keys(settings)?;
    let reader = scored.then(|| images.reader(model, declared)).transpose()?;
    Ok((images, reader))
}

fn usual_steps(listing: &Listing, model: &Interface, shape: &[usize]) -> Steps {
    match listing.categories {
        // Such as CIFAR's or MNIST's. To enlarge and crop them would cost some points.
        None if are_of_the_inputs_size(listing, shape) => {
            Steps { resize: Some(Resize::Stretch), ..Preset::Mobilenet.steps() }
        }
        None => Preset::Mobilenet.steps(),
        Some(_) if gives_corners_x_first(&model.outputs) => Preset::SsdResnet34.steps(),
        Some(_) => Preset::SsdMobilenet.steps(),
    }
}

fn are_of_the_inputs_size(listing: &Listing, shape: &[usize]) -> bool {
    let Some(Geometry { width, height, .. }) = Geometry::of(shape) else { return false };
    let mut checked = listing.entries.iter().step_by(listing.entries.len().div_ceil(SIZES_CHECKED));
    checked.all(|entry| image_size(&listing.folder.join(&entry.file)) == Some([width, height]))
}

impl Images {
    /// The size of the first `.bin` file says what they hold, unless the input has a byte for each
    /// value too.
    fn settle_bins(&mut self) -> Result<(), Fault> {
        let Listing { folder, entries, .. } = &*self.listing;
        let Some(first) = entries.iter().find(|one| FileKind::of(one) == FileKind::Bin) else {
            return Ok(());
        };
        let size = folder.join(&first.file).metadata().map_or(0, |file| file.len() as usize);
        if pixel_bytes(&self.shape) != Some(size)
            || self.keys.bin_content == Some(BinContent::Tensor)
        {
            self.bin_content = self.keys.bin_content.unwrap_or(BinContent::Tensor);
            return Ok(());
        }
        let pixels = DataKeys { bin_content: Some(BinContent::Pixels), ..DataKeys::default() };
        let encoder = self.with(&pixels)?.pipeline.expect("pixels need one").encoder;
        if !encoder.changes_nothing() {
            self.bin_content = BinContent::Pixels;
            self.bins_may_be_tensors = self.sample_bytes() == size;
        }
        Ok(())
    }

    fn refuse_idle_keys(&self, settings: &DataSettings) -> Result<(), Fault> {
        let has_bins = self.listing.entries.iter().any(|one| FileKind::of(one) == FileKind::Bin);
        let (key, why) = match step_keys().find(|key| settings.is_given(key)) {
            Some(key) if self.pipeline.is_none() => (key, "the samples are ready-made tensors"),
            _ if settings.is_given("bin_content") && !has_bins => {
                ("bin_content", "no sample is a .bin file")
            }
            _ => return Ok(()),
        };
        Err(Fault::new(format!("`{key}` would have no effect: {why}"), "leave it out"))
    }

    fn reader(&self, model: &Interface, declared: &Declared) -> Result<Reader, Fault> {
        let Some(categories) = self.listing.categories.clone() else {
            let names = declared.class_names().map_or(&[][..], |(_, names)| names);
            return Reader::of_classes(
                &model.outputs,
                &self.listing,
                names,
                self.keys.label_offset,
            );
        };
        if self.pipeline.as_ref().is_some_and(|pipeline| !pipeline.frame.is_whole()) {
            return Err(Fault::new(
                "the preprocessing crops the image, so the boxes would be out of place",
                "add --set resize=stretch, and leave `crop_share` out",
            ));
        }
        Reader::of_boxes(&model.outputs, categories, &self.keys)
    }
}
