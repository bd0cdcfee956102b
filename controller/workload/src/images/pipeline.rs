//! From an image's file to a model's input.

use std::fmt;
use std::path::Path;
use std::time::{Duration, Instant};

use wattrig_records::AnnotatedImage;
use wattrig_types::{Fault, Sha256, Tensor, TensorSpec};

use super::cache::{CACHE, Cache, Framed};
use super::encode::{Encoder, Geometry};
use super::frame::Frame;
use crate::image_file::{self, USUAL_PIXEL_LIMIT};
use crate::keys::DataKeys;
use crate::labels::{Entry, Label};
use crate::steps::{Colours, Framing};

#[derive(Clone)]
pub(super) struct Pipeline {
    pub frame: Frame,
    pub encoder: Encoder,
    pixel_limit: u64,
    cache: &'static Cache,
}

impl Pipeline {
    pub fn new(
        framing: Framing,
        colours: Colours,
        keys: &DataKeys,
        input: &TensorSpec,
    ) -> Result<Self, Fault> {
        let encoder = Encoder::new(input, colours)?;
        let Geometry { width, height, .. } = encoder.geometry;
        Ok(Self {
            frame: Frame { framing, width, height },
            encoder,
            pixel_limit: keys.pixel_limit.unwrap_or(USUAL_PIXEL_LIMIT),
            cache: CACHE.as_ref().map_err(Fault::clone)?,
        })
    }

    /// With the time that it takes without the cache, and the hash of the file.
    pub fn run(&self, path: &Path, entry: &Entry) -> Result<(Tensor, Duration, Sha256), Fault> {
        let start = Instant::now();
        let content = image_file::read(path)?;
        let (reading, hash) = (start.elapsed(), Sha256::of(&content));
        let Framed { original, took, pixels } = self.cache.get_or(hash, &self.frame, || {
            image_file::with_pixels(path, &content, self.pixel_limit, |image, decoding| {
                let start = Instant::now();
                let pixels = self.frame.apply(image);
                Framed {
                    original: image.dimensions().into(),
                    took: reading + decoding + start.elapsed(),
                    pixels,
                }
            })
        })?;
        image_file::check_size(path, original, self.pixel_limit)?;
        if let Label::Objects(AnnotatedImage { width, height, .. }) = entry.label
            && original != [width, height]
        {
            return Err(Fault::new(
                format!(
                    "{} is {}x{} upright, and its boxes are for {width}x{height}",
                    path.display(),
                    original[0],
                    original[1]
                ),
                "use the image that was annotated; if only its EXIF orientation is at fault, remove that",
            ));
        }
        let start = Instant::now();
        Ok((self.encoder.apply(pixels), took + start.elapsed(), hash))
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.frame, self.encoder)
    }
}
