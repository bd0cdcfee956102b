//! From pixels to a model's input, as MLPerf does it for MobileNet.

use std::fmt;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use wattrig_types::{ElementType, Fault, Quantization, Tensor, TensorSpec};

use super::sample_shape;

/// The share of the resized image's shorter side that the crop keeps.
const CROP_SHARE: f64 = 0.875;

#[derive(Debug)]
pub(super) struct Preprocessing {
    width: u32,
    height: u32,
    channels_first: bool,
    shape: Vec<usize>,
    element: ElementType,
    encoding: Encoding,
}

/// How a pixel's 0 to 255 becomes an element.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    /// From -1 to 1.
    Float,
    /// As it is; for int8, less 128.
    Pixel,
    /// From -1 to 1, then quantized.
    Quantized(Quantization),
}

impl Preprocessing {
    pub fn fitting(inputs: &[TensorSpec]) -> Result<Self, Fault> {
        let help = "--data is for models with one RGB input of float32, float16, uint8 or int8; \
                    time other models on random inputs, with --samples";
        let [input] = inputs else {
            return Err(Fault::new(format!("the model has {} inputs", inputs.len()), help));
        };
        let not_an_image =
            || Fault::new(format!("the model's input {input} is not an image"), help);
        let shape = sample_shape(input)?;
        let (height, width, channels_first) = match shape[..] {
            [1, height, width, 3] => (height as u32, width as u32, false),
            [1, 3, height, width] => (height as u32, width as u32, true),
            _ => return Err(not_an_image()),
        };
        let encoding = match input.element {
            ElementType::Float32 | ElementType::Float16 => Encoding::Float,
            ElementType::Uint8 => integer_encoding(input.quantization, 0),
            ElementType::Int8 => integer_encoding(input.quantization, -128),
            _ => return Err(not_an_image()),
        };
        Ok(Self { width, height, channels_first, shape, element: input.element, encoding })
    }

    pub fn apply(&self, image: &RgbImage) -> Tensor {
        let mut pixels = self.resize_and_crop(image);
        if self.channels_first {
            let plane = |channel| pixels.iter().copied().skip(channel).step_by(3);
            pixels = (0..3).flat_map(plane).collect();
        }
        let real = |pixel: u8| f32::from(pixel) / 127.5 - 1.0;
        let pixels = pixels.into_iter();
        let data: Vec<u8> = match (self.encoding, self.element) {
            (Encoding::Float, ElementType::Float16) => {
                pixels.flat_map(|pixel| half::f16::from_f32(real(pixel)).to_le_bytes()).collect()
            }
            (Encoding::Float, _) => pixels.flat_map(|pixel| real(pixel).to_le_bytes()).collect(),
            (Encoding::Pixel, ElementType::Int8) => pixels.map(|p| p.wrapping_sub(128)).collect(),
            (Encoding::Pixel, _) => pixels.collect(),
            (Encoding::Quantized(Quantization { scale, zero_point }), element) => {
                let levels = pixels.map(|pixel| (real(pixel) / scale).round() + zero_point as f32);
                // These casts saturate.
                let byte = |level| {
                    if element == ElementType::Int8 { level as i8 as u8 } else { level as u8 }
                };
                levels.map(byte).collect()
            }
        };
        Tensor::new(self.element, self.shape.clone(), data).expect("the crop has the input's size")
    }

    /// Only the part that the crop keeps is resized, so a very thin image costs no more memory.
    fn resize_and_crop(&self, image: &RgbImage) -> Vec<u8> {
        let (width, height) = (u64::from(image.width()), u64::from(image.height()));
        let (least_width, least_height) = (uncropped(self.width), uncropped(self.height));
        let (resized_width, resized_height) = if least_width * height >= least_height * width {
            (least_width, least_width * height / width)
        } else {
            (least_height * width / height, least_height)
        };
        // Where the crop starts in the original, and how much of the original it spans.
        let source = |original: u64, resized: u64, kept: u32| {
            let scale = original as f64 / resized as f64;
            let start = ((resized - u64::from(kept)) / 2) as f64 * scale;
            (start, (f64::from(kept) * scale).min(original as f64 - start))
        };
        let (left, crop_width) = source(width, resized_width, self.width);
        let (top, crop_height) = source(height, resized_height, self.height);
        // Interpolation has no antialiasing, like OpenCV's INTER_LINEAR. With antialiasing, up to
        // an eighth of a MobileNet's answers change.
        let options = ResizeOptions::new()
            .resize_alg(ResizeAlg::Interpolation(FilterType::Bilinear))
            .crop(left, top, crop_width, crop_height);

        let mut pixels = vec![0; 3 * self.width as usize * self.height as usize];
        let from = TypedImageRef::<U8x3>::from_buffer(image.width(), image.height(), image);
        let to = TypedImage::<U8x3>::from_buffer(self.width, self.height, &mut pixels);
        let (from, mut to) = from.ok().zip(to.ok()).expect("both buffers have their images' sizes");
        Resizer::new().resize_typed(&from, &mut to, &options).expect("the crop lies in the image");
        pixels
    }
}

fn uncropped(side: u32) -> u64 {
    (f64::from(side) / CROP_SHARE) as u64
}

/// An input whose 256 levels span one of the usual ranges was calibrated on whole pixels, whichever
/// of those ranges its training used.
fn integer_encoding(quantization: Option<Quantization>, lowest_level: i32) -> Encoding {
    let Some(quantization) = quantization else { return Encoding::Pixel };
    let low = quantization.scale * (lowest_level as f32 - quantization.zero_point as f32);
    let high = low + quantization.scale * 255.0;
    let spans =
        |(from, to): (f32, f32)| (low - from).abs().max((high - to).abs()) < 0.01 * (to - from);
    if [(-1.0, 1.0), (0.0, 1.0), (0.0, 255.0)].into_iter().any(spans) {
        Encoding::Pixel
    } else {
        Encoding::Quantized(quantization)
    }
}

impl fmt::Display for Preprocessing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { width, height, element, .. } = self;
        let values = match self.encoding {
            Encoding::Float => "from -1 to 1",
            Encoding::Pixel => "pixels",
            Encoding::Quantized(_) => "quantized from -1 to 1",
        };
        let (least_width, least_height) = (uncropped(*width), uncropped(*height));
        write!(f, "resized to cover {least_width}x{least_height}, central {width}x{height}, ")?;
        write!(f, "RGB as {element} {values}")
    }
}

#[cfg(test)]
mod tests {
    use ElementType::{Float16, Float32, Int8, Uint8};

    use super::*;

    fn fitting(
        element: ElementType,
        shape: [usize; 4],
        steps: Option<(f32, i32)>,
    ) -> Preprocessing {
        let quantization = steps.map(|(scale, zero_point)| Quantization { scale, zero_point });
        let shape = shape.map(Some).into();
        Preprocessing::fitting(&[TensorSpec { name: "x".into(), element, shape, quantization }])
            .unwrap()
    }

    #[test]
    fn a_pixel_is_encoded_for_the_inputs_type_and_quantization() {
        let image = RgbImage::from_pixel(5, 4, [0, 51, 255].into());
        let floats: Vec<u8> =
            [-1.0_f32, -0.6, 1.0].into_iter().flat_map(f32::to_le_bytes).collect();
        let signed = |values: [i8; 3]| values.map(|value| value as u8).to_vec();
        let cases = [
            (Float32, None, floats),
            (Float16, None, vec![0x00, 0xbc, 0xcd, 0xb8, 0x00, 0x3c]),
            (Uint8, None, vec![0, 51, 255]),
            (Uint8, Some((1.0 / 128.0, 128)), vec![0, 51, 255]),
            (Uint8, Some((0.02, 100)), vec![50, 70, 150]),
            (Int8, Some((1.0 / 255.0, -128)), signed([-128, -77, 127])),
            (Int8, Some((0.02, -3)), signed([-53, -33, 47])),
            (Int8, Some((0.005, 0)), signed([-128, -120, 127])),
        ];
        for (element, steps, want) in cases {
            let tensor = fitting(element, [1, 1, 1, 3], steps).apply(&image);
            assert_eq!(tensor.data(), &want, "{element} with {steps:?}");
        }
    }

    #[test]
    fn the_centre_is_cropped_and_laid_out_either_way() {
        // 7 / 0.875 is 8, so an image 8 high is not resized, and the crop starts at (2, 0).
        let image = RgbImage::from_fn(12, 8, |x, y| [x as u8, y as u8, 200].into());
        let last = fitting(Uint8, [1, 7, 7, 3], None).apply(&image);
        assert_eq!(last.data()[..6], [2, 0, 200, 3, 0, 200]);
        assert_eq!(last.data()[7 * 7 * 3 - 3..], [8, 6, 200]);
        let first = fitting(Uint8, [1, 3, 7, 7], None).apply(&image);
        assert_eq!(first.data()[..8], [2, 3, 4, 5, 6, 7, 8, 2]);
        assert_eq!([first.data()[49 + 7], first.data()[98]], [1, 200]);
    }

    #[test]
    fn shrinking_samples_between_two_pixels_and_does_not_blur() {
        // At a quarter of the size, output x lies midway between columns 4x + 1 and 4x + 2.
        let image =
            RgbImage::from_fn(32, 32, |x, _| [[255, 10, 30, 255][x as usize % 4]; 3].into());
        let tensor = fitting(Uint8, [1, 7, 7, 3], None).apply(&image);
        assert!(tensor.data().iter().all(|&value| value == 20), "{:?}", tensor.data());
    }

    #[test]
    fn an_image_of_any_shape_fits() {
        for (width, height) in [(1, 1), (1, 9000), (9000, 1), (225, 223)] {
            let image = RgbImage::from_pixel(width, height, [9; 3].into());
            let tensor = fitting(Uint8, [1, 224, 160, 3], None).apply(&image);
            assert!(tensor.data().iter().all(|&value| value == 9), "{width}x{height}");
        }
    }
}
