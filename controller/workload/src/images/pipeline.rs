//! Turns one image file into a model's input: reads, decodes, resizes, and encodes it as a tensor.

use std::path::Path;
use std::time::Instant;

use wattrig_records::AnnotatedImage;
use wattrig_types::{Fault, Sha256, TensorSpec};

use super::cache::{ImageCache, ResizedImage, USER_IMAGE_CACHE};
use super::encode::{Encoder, ImageLayout};
use super::resize::ImageResizer;
use crate::image_file::{self, DEFAULT_PIXEL_LIMIT};
use crate::keys::DataKeys;
use crate::labels::Label;
use crate::sample_source::Sample;
use crate::steps::PreprocessingSteps;

#[derive(Clone)]
pub(super) struct Pipeline {
    pub resizer: ImageResizer,
    pub encoder: Encoder,
    pixel_limit: u64,           // The most pixels that an image file may have.
    cache: &'static ImageCache, // Resized images on the disk, by default in the user's cache.
}

impl Pipeline {
    pub fn new(
        steps: PreprocessingSteps,
        keys: &DataKeys,
        input: &TensorSpec,
    ) -> Result<Self, Fault> {
        // Without these keys, an input quantized to -1..1, 0..1 or 0..255 gets the pixels unscaled.
        let keys_give_mean_or_std = keys.mean.is_some() || keys.std.is_some();
        let encoder = Encoder::new(input, steps.colour_steps(keys_give_mean_or_std))?;
        let ImageLayout { width, height, .. } = encoder.layout;
        Ok(Self {
            resizer: ImageResizer { steps: steps.resize_and_crop(), width, height },
            encoder,
            pixel_limit: keys.pixel_limit.unwrap_or(DEFAULT_PIXEL_LIMIT),
            cache: USER_IMAGE_CACHE.as_ref().map_err(Fault::clone)?,
        })
    }

    /// Returns the sample and its file's hash. For a cached image, the preprocessing time includes
    /// the time that reading, decoding and resizing took when the image was cached.
    pub fn run(&self, path: &Path, label: &Label) -> Result<(Sample, Sha256), Fault> {
        let start = Instant::now();
        let content = image_file::read(path)?;
        let read_time = start.elapsed();
        let file_hash = Sha256::of(&content);
        let resized = self.cache.get_or_make(file_hash, &self.resizer, || {
            image_file::with_decoded(path, &content, self.pixel_limit, |image, decode_time| {
                let start = Instant::now();
                let pixels = self.resizer.resize(image);
                let time = read_time + decode_time + start.elapsed();
                ResizedImage { original_size: image.dimensions().into(), time, pixels }
            })
        })?;
        // An image from the cache was not decoded, so its size has not been checked yet.
        image_file::check_size(path, resized.original_size, self.pixel_limit)?;
        let [actual_width, actual_height] = resized.original_size;
        if let Label::Objects(AnnotatedImage { width, height, .. }) = *label
            && resized.original_size != [width, height]
        {
            let size = format!("{actual_width}x{actual_height} upright");
            return Err(Fault::new(
                format!("{} is {size}, and its boxes are for {width}x{height}", path.display()),
                "use the image that was annotated (upright means after its EXIF rotation); if only the rotation differs, remove the image's EXIF orientation tag",
            ));
        }
        let start = Instant::now();
        let tensors = vec![self.encoder.encode(resized.pixels)];
        let preprocessing_time = Some(resized.time + start.elapsed());
        Ok((Sample { tensors, preprocessing_time, ..Sample::default() }, file_hash))
    }
}
