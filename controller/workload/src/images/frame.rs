//! Resizing and cropping. Only the part that the crop keeps is resized, so a very thin image costs
//! no more memory.

use std::fmt;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;

use super::area;
use crate::steps::{Framing, Interpolation, Resize};

/// A framing, for an input of this size.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    pub framing: Framing,
    pub width: u32,
    pub height: u32,
}

/// Along one side: the part of the original that becomes so many pixels.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: f64,
    pub length: f64,
    pub pixels: u32,
}

impl Frame {
    /// RGB, row by row.
    pub fn apply(&self, image: &RgbImage) -> Vec<u8> {
        let [across, down] = self.spans(image.width().into(), image.height().into());
        let algorithm = match self.framing.interpolation {
            Interpolation::Linear => ResizeAlg::Interpolation(FilterType::Bilinear),
            Interpolation::Area => return area::resize(image, across, down),
            Interpolation::Bilinear => ResizeAlg::Convolution(FilterType::Bilinear),
            Interpolation::Bicubic => ResizeAlg::Convolution(FilterType::CatmullRom),
            Interpolation::Lanczos => ResizeAlg::Convolution(FilterType::Lanczos3),
            Interpolation::Nearest => ResizeAlg::Nearest,
        };
        let options = ResizeOptions::new().resize_alg(algorithm).crop(
            across.start,
            down.start,
            across.length,
            down.length,
        );
        let mut pixels = vec![0; self.bytes()];
        let from = TypedImageRef::<U8x3>::from_buffer(image.width(), image.height(), image);
        let to = TypedImage::<U8x3>::from_buffer(self.width, self.height, &mut pixels);
        let (from, mut to) = from.ok().zip(to.ok()).expect("both buffers have their images' sizes");
        Resizer::new().resize_typed(&from, &mut to, &options).expect("the crop lies in the image");
        pixels
    }

    pub fn bytes(&self) -> usize {
        3 * self.width as usize * self.height as usize
    }

    /// Whether the model sees all of the image.
    pub fn is_whole(&self) -> bool {
        self.framing.resize == Resize::Stretch && self.framing.crop_share == 1.0
    }

    fn uncropped(&self) -> [u64; 2] {
        [self.width, self.height].map(|side| (f64::from(side) / self.framing.crop_share) as u64)
    }

    fn spans(&self, width: u64, height: u64) -> [Span; 2] {
        let [least_width, least_height] = self.uncropped();
        let (resized_width, resized_height) = match self.framing.resize {
            Resize::Stretch => (least_width, least_height),
            Resize::Cover if least_width * height >= least_height * width => {
                (least_width, least_width * height / width)
            }
            Resize::Cover => (least_height * width / height, least_height),
        };
        let span = |original: u64, resized: u64, pixels: u32| {
            let margin = (resized - u64::from(pixels)) as f64 / 2.0;
            let margin =
                if self.framing.crops_at_even { margin.round_ties_even() } else { margin.floor() };
            let scale = original as f64 / resized as f64;
            let start = margin * scale;
            Span { start, length: (f64::from(pixels) * scale).min(original as f64 - start), pixels }
        };
        [span(width, resized_width, self.width), span(height, resized_height, self.height)]
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { framing, width, height }, [least_width, least_height]) =
            (self, self.uncropped());
        let verb =
            if framing.resize == Resize::Cover { "resized to cover" } else { "stretched to" };
        let (interpolation, _) = Interpolation::ALL[framing.interpolation as usize];
        write!(f, "{verb} {least_width}x{least_height} ({interpolation})")?;
        if self.is_whole() { Ok(()) } else { write!(f, ", central {width}x{height}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::steps::{Preset, Steps};

    fn frame(
        preset: Preset,
        interpolation: Option<Interpolation>,
        width: u32,
        height: u32,
    ) -> Frame {
        let framing = Steps { interpolation, ..Steps::default() }.or(preset.steps()).framing();
        Frame { framing, width, height }
    }

    #[test]
    fn the_centre_is_cropped() {
        // 7 / 0.875 is 8, so an image 8 high is not resized, and the crop would start at 3.5.
        let image = RgbImage::from_fn(14, 8, |x, y| [x as u8, y as u8, 200].into());
        for (preset, left) in
            [(Preset::Mobilenet, 3), (Preset::Resnet50, 3), (Preset::Torchvision, 4)]
        {
            let pixels = frame(preset, None, 7, 7).apply(&image);
            assert_eq!(pixels[..6], [left, 0, 200, left + 1, 0, 200], "{preset:?}");
            assert_eq!(pixels[7 * 7 * 3 - 3..], [left + 6, 6, 200], "{preset:?}");
        }
    }

    #[test]
    fn linear_shrinking_samples_between_two_pixels_and_area_takes_them_all() {
        // At a quarter of the size, output x lies midway between columns 4x + 1 and 4x + 2.
        let image =
            RgbImage::from_fn(32, 32, |x, _| [[250, 10, 30, 250][x as usize % 4]; 3].into());
        for (preset, want) in [(Preset::Mobilenet, 20), (Preset::Resnet50, 135)] {
            assert_eq!(frame(preset, None, 7, 7).apply(&image), [want; 7 * 7 * 3]);
        }
    }

    #[test]
    fn an_image_of_any_shape_fits() {
        for (width, height) in [(1, 1), (1, 9000), (9000, 1), (225, 223)] {
            let image = RgbImage::from_pixel(width, height, [9; 3].into());
            for (_, interpolation) in Interpolation::ALL {
                for preset in [Preset::Mobilenet, Preset::Torchvision, Preset::SsdMobilenet] {
                    let pixels = frame(preset, Some(interpolation), 160, 224).apply(&image);
                    assert!(
                        pixels == [9; 160 * 224 * 3],
                        "{width}x{height} {preset:?} {interpolation:?}"
                    );
                }
            }
        }
    }
}
