//! From pixels to a tensor of the input's type and layout.

use std::fmt;

use wattrig_types::text::to_digits;
use wattrig_types::{ElementType, Fault, Quantization, Tensor, TensorSpec};

use crate::shape::sample_shape;
use crate::steps::{ChannelOrder, Colours, Scaling, listed};

/// The shares of red, green and blue in grey, as ITU-R BT.601, OpenCV and Pillow have them.
const LUMA: [f64; 3] = [0.299, 0.587, 0.114];

/// How an input holds an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Geometry {
    pub width: u32,
    pub height: u32,
    pub channels: Channels,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Channels {
    /// Each pixel's three colours are together.
    Last,
    /// Each colour has a plane.
    First,
    Grey,
}

impl Geometry {
    /// `None` for a sample of a shape that is no image.
    pub fn of(shape: &[usize]) -> Option<Self> {
        let (height, width, channels) = match *shape {
            [1, height, width, 3] | [height @ (2..), width, 3] => (height, width, Channels::Last),
            [1, 3, height, width] | [3, height, width] => (height, width, Channels::First),
            [1, height, width, 1] | [1, 1, height, width] | [1, height, width] => {
                (height, width, Channels::Grey)
            }
            _ => return None,
        };
        Some(Self { width: width as u32, height: height as u32, channels })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Encoder {
    pub colours: Colours,
    pub geometry: Geometry,
    shape: Vec<usize>,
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
            let help = "images are for an RGB or grey input of float32, float16, uint8 or int8; give \
                        other models .npy files, or time them on random inputs, with --samples";
            Fault::new(format!("the model's input {input} is not an image"), help)
        };
        let shape = sample_shape(input)?;
        let geometry = Geometry::of(&shape).ok_or_else(not_an_image)?;
        let colours = if geometry.channels == Channels::Grey { in_grey(colours) } else { colours };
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
        Ok(Self { colours, geometry, shape, element, encoding, elements })
    }

    /// `pixels` are RGB, row by row, and of the input's size.
    pub fn apply(&self, pixels: Vec<u8>) -> Tensor {
        let data = match self.element.size() {
            _ if self.changes_nothing() => pixels,
            1 => self.lay_out::<1>(&pixels),
            2 => self.lay_out::<2>(&pixels),
            _ => self.lay_out::<4>(&pixels),
        };
        Tensor::new(self.element, self.shape.clone(), data).expect("the frame has the input's size")
    }

    /// Whether the tensor's bytes are the pixels' own.
    pub fn changes_nothing(&self) -> bool {
        self.takes_pixels()
            && self.element == ElementType::Uint8
            && self.colours.channel_order == ChannelOrder::Rgb
            && self.geometry.channels == Channels::Last
    }

    pub fn has_scaling(&self, Scaling { mean, std, .. }: Scaling) -> bool {
        let colours = Colours { mean, std, ..self.colours };
        let is_grey = self.geometry.channels == Channels::Grey;
        self.colours == if is_grey { in_grey(colours) } else { colours }
    }

    /// Then `mean` and `std` play no part.
    pub fn takes_pixels(&self) -> bool {
        self.encoding == Encoding::Pixel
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
        if self.geometry.channels == Channels::Grey {
            let greys = pixels.iter().map(|pixel| luma(pixel.map(f64::from)).round() as u8);
            return greys.flat_map(|grey| element(&[grey; 3], 0)).collect();
        }
        if self.geometry.channels == Channels::Last {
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

fn luma(colours: [f64; 3]) -> f64 {
    colours.iter().zip(LUMA).map(|(level, share)| level * share).sum()
}

/// One channel has no order, and one mean.
fn in_grey(colours: Colours) -> Colours {
    let [mean, std] = [colours.mean, colours.std].map(|each| [to_digits(luma(each), 7); 3]);
    Colours { channel_order: ChannelOrder::Rgb, mean, std, ..colours }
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
        let channels = match self.geometry.channels {
            Channels::Grey => "grey".into(),
            _ => channel_order.name().to_uppercase(),
        };
        write!(f, "{channels} as {} ", self.element)?;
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
    use crate::keys::DataKeys;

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
        Encoder::new(&input, keys.steps().colours(keys.mean.is_some()))
            .unwrap()
            .apply(pixels.into())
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

    /// The levels are those that Pillow's `convert("L")` gives.
    #[test]
    fn one_channel_gets_each_pixels_grey() {
        for shape in [[1, 1, 2, 2], [1, 2, 2, 1]] {
            let pixels = [255, 0, 0, 0, 255, 0, 0, 0, 255, 10, 100, 200];
            let tensor = encoded(Uint8, shape, None, &DataKeys::default(), &pixels);
            assert_eq!((tensor.shape(), &**tensor.data()), (&shape[..], &[76, 150, 29, 84][..]));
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
