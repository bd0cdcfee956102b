//! From pixels to a tensor of the input's type and layout.

use std::fmt;

use wattrig_types::{ElementType, Fault, Quantization, Tensor, TensorSpec};

use super::steps::{ChannelOrder, Colours, listed};
use crate::data::shape::sample_shape;

#[derive(Clone, Debug)]
pub(super) struct Encoder {
    pub colours: Colours,
    pub width: u32,
    pub height: u32,
    channels_first: bool,
    element: ElementType,
    encoding: Encoding,
    /// For red, green and blue: each level's element, in the first bytes.
    elements: Box<[[[u8; 4]; 256]; 3]>,
}

/// How a pixel's 0 to 255 becomes an element.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    Normalised,
    /// As it is; for int8, less 128.
    Pixel,
    /// Normalised first.
    Quantized(Quantization),
}

impl Encoder {
    pub fn new(input: &TensorSpec, colours: Colours) -> Result<Self, Fault> {
        let not_an_image = || {
            let help = "images are for an RGB input of float32, float16, uint8 or int8; give other \
                        models .npy files, or time them on random inputs, with --samples";
            Fault::new(format!("the model's input {input} is not an image"), help)
        };
        let (height, width, channels_first) = match sample_shape(input)?[..] {
            [1, height, width, 3] => (height as u32, width as u32, false),
            [1, 3, height, width] => (height as u32, width as u32, true),
            _ => return Err(not_an_image()),
        };
        let element = input.element;
        let encoding = match (element, input.quantization) {
            (ElementType::Float32 | ElementType::Float16, _) => Encoding::Normalised,
            (ElementType::Uint8 | ElementType::Int8, None) if colours.is_given => {
                let message = format!(
                    "`mean` and `std` can have no effect: the model's input {input} takes pixels"
                );
                return Err(Fault::new(message, "leave them out"));
            }
            (ElementType::Uint8 | ElementType::Int8, steps) => steps
                .filter(|&steps| colours.is_given || !spans_a_usual_range(steps, element))
                .map_or(Encoding::Pixel, Encoding::Quantized),
            _ => return Err(not_an_image()),
        };
        let elements = Box::new(std::array::from_fn(|colour| {
            let (mean, std) = (colours.mean[colour], colours.std[colour]);
            std::array::from_fn(|level| {
                encoding.of(level as u8, ((level as f64 - mean) / std) as f32, element)
            })
        }));
        Ok(Self { colours, width, height, channels_first, element, encoding, elements })
    }

    /// `pixels` are RGB, row by row, and of the input's size.
    pub fn apply(&self, pixels: Vec<u8>) -> Tensor {
        let form = (self.encoding, self.element, self.colours.channel_order, self.channels_first);
        let data = match self.element.size() {
            _ if form == (Encoding::Pixel, ElementType::Uint8, ChannelOrder::Rgb, false) => pixels,
            1 => self.lay_out::<1>(&pixels),
            2 => self.lay_out::<2>(&pixels),
            _ => self.lay_out::<4>(&pixels),
        };
        let (height, width) = (self.height as usize, self.width as usize);
        let shape = if self.channels_first { [1, 3, height, width] } else { [1, height, width, 3] };
        Tensor::new(self.element, shape.into(), data).expect("the frame has the input's size")
    }

    /// Whether the two give the same tensors.
    pub fn is_like(&self, other: &Self) -> bool {
        self.colours.channel_order == other.colours.channel_order && self.elements == other.elements
    }

    fn lay_out<const N: usize>(&self, pixels: &[u8]) -> Vec<u8> {
        let order =
            if self.colours.channel_order == ChannelOrder::Rgb { [0, 1, 2] } else { [2, 1, 0] };
        let element = |pixel: &[u8; 3], colour: usize| -> [u8; N] {
            std::array::from_fn(|byte| self.elements[colour][usize::from(pixel[colour])][byte])
        };
        let (pixels, _) = pixels.as_chunks();
        if !self.channels_first {
            let whole = pixels.iter().map(|pixel| order.map(|colour| element(pixel, colour)));
            return whole.collect::<Vec<_>>().into_flattened().into_flattened();
        }
        let mut planes = Vec::with_capacity(3 * pixels.len());
        for colour in order {
            planes.extend(pixels.iter().map(|pixel| element(pixel, colour)));
        }
        planes.into_flattened()
    }
}

impl Encoding {
    fn of(self, level: u8, normalised: f32, element: ElementType) -> [u8; 4] {
        let bits = match (self, element) {
            (Self::Normalised, ElementType::Float16) => {
                half::f16::from_f32(normalised).to_bits().into()
            }
            (Self::Normalised, _) => normalised.to_bits(),
            (Self::Pixel, ElementType::Int8) => level.wrapping_sub(128).into(),
            (Self::Pixel, _) => level.into(),
            (Self::Quantized(Quantization { scale, zero_point }), _) => {
                let step = (normalised / scale).round() + zero_point as f32;
                // These casts saturate.
                u32::from(if element == ElementType::Int8 { step as i8 as u8 } else { step as u8 })
            }
        };
        u32::to_le_bytes(bits)
    }
}

/// An input whose 256 levels span one of the usual ranges was calibrated on whole pixels, whichever
/// of those ranges its training used.
fn spans_a_usual_range(
    Quantization { scale, zero_point }: Quantization,
    element: ElementType,
) -> bool {
    let lowest_level = if element == ElementType::Int8 { -128.0 } else { 0.0 };
    let low = scale * (lowest_level - zero_point as f32);
    let high = low + scale * 255.0;
    let spans =
        |(from, to): (f32, f32)| (low - from).abs().max((high - to).abs()) < 0.01 * (to - from);
    [(-1.0, 1.0), (0.0, 1.0), (0.0, 255.0)].into_iter().any(spans)
}

impl fmt::Display for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Colours { channel_order, mean, std, .. } = self.colours;
        write!(
            f,
            "{} as {} ",
            ChannelOrder::ALL[channel_order as usize].0.to_uppercase(),
            self.element
        )?;
        let normalised = format!("(pixel - {}) / {}", listed(mean), listed(std));
        match self.encoding {
            Encoding::Normalised => f.write_str(&normalised),
            Encoding::Pixel => f.write_str("pixels"),
            Encoding::Quantized(_) => write!(f, "quantized from {normalised}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use ElementType::{Float16, Float32, Int8, Uint8};

    use super::*;
    use crate::data::Preset;
    use crate::params::DataKeys;

    fn encoded(
        element: ElementType,
        shape: [usize; 4],
        steps: Option<(f32, i32)>,
        keys: &DataKeys,
        pixels: &[u8],
    ) -> Tensor {
        let quantization = steps.map(|(scale, zero_point)| Quantization { scale, zero_point });
        let input =
            TensorSpec { name: "x".into(), element, shape: shape.map(Some).into(), quantization };
        Encoder::new(&input, Preset::Mobilenet.steps(keys).1).unwrap().apply(pixels.into())
    }

    #[test]
    fn a_pixel_is_encoded_for_the_inputs_type_and_quantization() {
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
            let tensor = encoded(element, [1, 1, 1, 3], steps, &DataKeys::default(), &[0, 51, 255]);
            assert_eq!(tensor.data(), &want, "{element} with {steps:?}");
        }
    }

    #[test]
    fn a_mean_stays_with_its_colour_in_any_order_and_layout() {
        let keys = DataKeys {
            channel_order: Some(ChannelOrder::Bgr),
            mean: Some([1.0, 2.0, 3.0]),
            std: Some([1.0; 3]),
            ..DataKeys::default()
        };
        let pixels = [11, 22, 33, 41, 52, 63];
        let last = encoded(Float32, [1, 1, 2, 3], None, &keys, &pixels);
        assert_eq!(last.numbers(), [30.0, 20.0, 10.0, 60.0, 50.0, 40.0]);
        let swapped = DataKeys { channel_order: keys.channel_order, ..DataKeys::default() };
        assert_eq!(
            *encoded(Uint8, [1, 1, 2, 3], None, &swapped, &pixels).data(),
            [33, 22, 11, 63, 52, 41][..]
        );
        // Keys that are given apply even to an input that would have taken whole pixels.
        let first = encoded(Uint8, [1, 3, 1, 2], Some((1.0, 0)), &keys, &pixels);
        assert_eq!(first.numbers(), [30.0, 60.0, 20.0, 50.0, 10.0, 40.0]);
    }
}
