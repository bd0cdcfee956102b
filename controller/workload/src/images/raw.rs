//! `.bin` files, which hold bytes with no header. MLPerf Tiny keeps its samples so.

use std::path::Path;

use wattrig_types::{Fault, Sha256, Tensor};

use super::Images;
use super::encode::{Channels, Geometry};
use crate::image_file;
use crate::keys::BinContent;

/// The size of a file of pixels for a sample of this shape, if that is a colour image's.
pub(super) fn pixel_bytes(shape: &[usize]) -> Option<usize> {
    let geometry = Geometry::of(shape).filter(|geometry| geometry.channels != Channels::Grey)?;
    Some(3 * geometry.width as usize * geometry.height as usize)
}

impl Images {
    /// With the hash of the file.
    pub(super) fn raw(&self, path: &Path) -> Result<(Tensor, Sha256), Fault> {
        let bytes = image_file::read(path)?;
        let size = bytes.len();
        let hash = Sha256::of(&bytes);
        let tensor = match self.pipeline.as_ref().filter(|_| self.bin_content == BinContent::Pixels)
        {
            Some(_) if pixel_bytes(&self.shape) != Some(size) => None,
            Some(pipeline) => Some(pipeline.encoder.apply(bytes)),
            None => Tensor::new(self.input.element, self.shape.clone(), bytes).ok(),
        };
        tensor.map(|tensor| (tensor, hash)).ok_or_else(|| {
            Fault::new(
                format!("{} has {size} bytes, which do not fill the input {}", path.display(), self.input),
                "give each file one sample: the input's own bytes, or a colour image's RGB pixels at its size",
            )
        })
    }
}
