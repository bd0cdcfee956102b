//! Resizes an image, and crops its centre to the size of a model's input. Only the part that the
//! crop keeps is resized, so a very long, thin image needs no extra memory.

use std::fmt;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;

use super::resize_by_area::{self, AxisCrop};
use crate::steps::{Interpolation, Resize, ResizeAndCrop};

#[derive(Clone, Copy)]
pub(super) struct ImageResizer {
    pub steps: ResizeAndCrop,
    pub width: u32, // The width of the resulting images, in pixels.
    pub height: u32,
}

impl ImageResizer {
    /// Returns the new image's RGB pixels, row by row.
    pub fn resize(&self, image: &RgbImage) -> Vec<u8> {
        let [resized_width, resized_height] = self.size_before_crop(image);
        let x = self.crop_axis(image.width(), resized_width, self.width);
        let y = self.crop_axis(image.height(), resized_height, self.height);
        let algorithm = match self.steps.interpolation {
            // `Linear` blends only the nearest pixels, as OpenCV does. `Bilinear` also antialiases.
            Interpolation::Linear => ResizeAlg::Interpolation(FilterType::Bilinear),
            Interpolation::Area => return resize_by_area::resize(image, x, y),
            Interpolation::Bilinear => ResizeAlg::Convolution(FilterType::Bilinear),
            Interpolation::Bicubic => ResizeAlg::Convolution(FilterType::CatmullRom),
            Interpolation::Lanczos => ResizeAlg::Convolution(FilterType::Lanczos3),
            Interpolation::Nearest => ResizeAlg::Nearest,
        };
        let options =
            ResizeOptions::new().resize_alg(algorithm).crop(x.start, y.start, x.length, y.length);
        let mut pixels = vec![0; self.output_bytes()];
        let old = TypedImageRef::<U8x3>::from_buffer(image.width(), image.height(), image)
            .expect("the buffer has the image's size");
        let mut new = TypedImage::<U8x3>::from_buffer(self.width, self.height, &mut pixels)
            .expect("the buffer has the image's size");
        Resizer::new().resize_typed(&old, &mut new, &options).expect("the crop lies in the image");
        pixels
    }

    pub fn output_bytes(&self) -> usize {
        3 * self.width as usize * self.height as usize
    }

    /// Whether there is a crop. `crop_share` is the fraction of a resized side that the crop keeps.
    pub fn crops(&self) -> bool {
        self.steps.resize != Resize::Stretch || self.steps.crop_share != 1.0
    }

    /// The size before the crop. It is only a minimum for `Cover`, which keeps the aspect ratio.
    fn wanted_size(&self) -> [u64; 2] {
        [self.width, self.height].map(|side| (f64::from(side) / self.steps.crop_share) as u64)
    }

    fn size_before_crop(&self, image: &RgbImage) -> [u64; 2] {
        let width = u64::from(image.width());
        let height = u64::from(image.height());
        let [wanted_width, wanted_height] = self.wanted_size();
        match self.steps.resize {
            Resize::Stretch => [wanted_width, wanted_height],
            Resize::Cover if wanted_width * height >= wanted_height * width => {
                [wanted_width, wanted_width * height / width]
            }
            Resize::Cover => [wanted_height * width / height, wanted_height],
        }
    }

    /// Returns the part of one side of the original image that remains, if the side is resized from
    /// `original` to `resized` pixels, and then cropped to its central `kept` pixels.
    fn crop_axis(&self, original: u32, resized: u64, kept: u32) -> AxisCrop {
        let margin = (resized - u64::from(kept)) as f64 / 2.0;
        let margin =
            if self.steps.rounds_ties_to_even { margin.round_ties_even() } else { margin.floor() };
        let scale = f64::from(original) / resized as f64;
        let start = margin * scale;
        let length = (f64::from(kept) * scale).min(f64::from(original) - start);
        AxisCrop { start, length, new_pixels: kept }
    }
}

impl fmt::Display for ImageResizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { steps, width, height } = self;
        let [wanted_width, wanted_height] = self.wanted_size();
        let verb = if steps.resize == Resize::Cover { "resized to cover" } else { "stretched to" };
        write!(f, "{verb} {wanted_width}x{wanted_height} ({})", steps.interpolation)?;
        if self.crops() { write!(f, ", central {width}x{height}") } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::steps::{PreprocessingSteps, Preset};

    fn resize(image: &RgbImage, steps: PreprocessingSteps, width: u32, height: u32) -> Vec<u8> {
        ImageResizer { steps: steps.resize_and_crop(), width, height }.resize(image)
    }

    #[test]
    fn the_centre_is_cropped() {
        // These presets keep 7/8 of a side, so a height of 8 needs no resizing. The crop's left
        // edge is at x = 3.5, which each preset rounds to 3 or to 4.
        let image = RgbImage::from_fn(14, 8, |x, y| [x as u8, y as u8, 200].into());
        let cases = [(Preset::Mobilenet, 3), (Preset::Resnet50, 3), (Preset::Torchvision, 4)];
        for (preset, left) in cases {
            let pixels = resize(&image, preset.steps(), 7, 7);
            assert_eq!(pixels[..6], [left, 0, 200, left + 1, 0, 200], "{preset:?}");
            assert_eq!(pixels[7 * 7 * 3 - 3..], [left + 6, 6, 200], "{preset:?}");
        }
    }

    #[test]
    fn linear_blends_the_two_nearest_pixels_and_area_blends_all_that_it_covers() {
        // At a quarter of the size, output x lies midway between columns 4x + 1 and 4x + 2.
        let image =
            RgbImage::from_fn(32, 32, |x, _| [[250, 10, 30, 250][x as usize % 4]; 3].into());
        let (linear, area) = (Preset::Mobilenet, Preset::Resnet50);
        for (preset, want) in [(linear, 20), (area, 135)] {
            assert_eq!(resize(&image, preset.steps(), 7, 7), [want; 7 * 7 * 3]);
        }
    }

    #[test]
    fn an_image_of_any_shape_can_be_resized() {
        for (width, height) in [(1, 1), (1, 9000), (9000, 1), (225, 223)] {
            let image = RgbImage::from_pixel(width, height, [9; 3].into());
            for &interpolation in <Interpolation as strum::VariantArray>::VARIANTS {
                for preset in [Preset::Mobilenet, Preset::Torchvision, Preset::SsdMobilenet] {
                    let steps =
                        PreprocessingSteps { interpolation: Some(interpolation), ..preset.steps() };
                    let is_unchanged = resize(&image, steps, 160, 224) == [9; 160 * 224 * 3];
                    assert!(is_unchanged, "{width}x{height} {preset:?} {interpolation:?}");
                }
            }
        }
    }
}
