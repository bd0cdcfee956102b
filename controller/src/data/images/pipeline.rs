//! From an image's file to a model's input.

use std::fmt;
use std::path::Path;
use std::time::{Duration, Instant};

use wattrig_results::records::AnnotatedImage;
use wattrig_types::{Fault, Sha256, Tensor, TensorSpec};

use super::cache::{CACHE, Cache, Framed};
use super::decode::{self, USUAL_PIXEL_LIMIT};
use super::encode::Encoder;
use super::frame::Frame;
use super::steps::{ChannelOrder, Colours, Preset, USUAL_NORMALISATIONS, listed};
use crate::data::labels::{Entry, Label};
use crate::params::DataKeys;

#[derive(Clone)]
pub(super) struct Pipeline {
    pub frame: Frame,
    encoder: Encoder,
    pixel_limit: u64,
    cache: &'static Cache,
}

impl Pipeline {
    pub fn new(preset: Preset, keys: &DataKeys, input: &TensorSpec) -> Result<Self, Fault> {
        let (framing, colours) = preset.steps(keys);
        let encoder = Encoder::new(input, colours)?;
        Ok(Self {
            frame: Frame { framing, width: encoder.width, height: encoder.height },
            encoder,
            pixel_limit: keys.pixel_limit.unwrap_or(USUAL_PIXEL_LIMIT),
            cache: CACHE.as_ref().map_err(Fault::clone)?,
        })
    }

    /// With the time that it takes without the cache, and the hash of the file.
    pub fn run(&self, path: &Path, entry: &Entry) -> Result<(Tensor, Duration, Sha256), Fault> {
        let start = Instant::now();
        let content = decode::read(path)?;
        let (reading, hash) = (start.elapsed(), Sha256::of(&content));
        let Framed { original, took, pixels } = self.cache.get_or(hash, &self.frame, || {
            decode::with_pixels(path, &content, self.pixel_limit, |image, decoding| {
                let start = Instant::now();
                let pixels = self.frame.apply(image);
                Framed {
                    original: image.dimensions().into(),
                    took: reading + decoding + start.elapsed(),
                    pixels,
                }
            })
        })?;
        decode::check_size(path, original, self.pixel_limit)?;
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

    /// Each order of channels with each usual normalisation, where that makes another tensor. Those
    /// that change less come first.
    pub fn variations(&self, input: &TensorSpec) -> Vec<(Vec<String>, Self)> {
        let own = self.encoder.colours;
        let normalisations =
            USUAL_NORMALISATIONS.map(|(mean, std)| Colours { mean, std, is_given: true, ..own });
        let swapped =
            ChannelOrder::ALL.into_iter().filter(|(_, order)| *order != own.channel_order);
        let mut found: Vec<(Vec<String>, Self)> = Vec::new();
        for swap in [None].into_iter().chain(swapped.map(Some)) {
            for colours in [own].into_iter().chain(normalisations) {
                let mut keys =
                    Vec::from_iter(swap.map(|(name, _)| format!("channel_order={name}")));
                if colours != own {
                    keys.extend([
                        format!("mean={}", listed(colours.mean)),
                        format!("std={}", listed(colours.std)),
                    ]);
                }
                let channel_order = swap.map_or(own.channel_order, |(_, order)| order);
                let Ok(encoder) = Encoder::new(input, Colours { channel_order, ..colours }) else {
                    continue;
                };
                let is_like = |other: &Self| other.encoder.is_like(&encoder);
                if !is_like(self) && !found.iter().any(|(_, other)| is_like(other)) {
                    found.push((keys, Self { encoder, ..self.clone() }));
                }
            }
        }
        found.sort_by_key(|(keys, _)| keys.len());
        found
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.frame, self.encoder)
    }
}
