//! Turns RGB pixels into a tensor with the element type and the layout of a model's input.

use std::fmt;

use wattrig_types::text::round_to_digits;
use wattrig_types::{ElementType, Fault, Quantization, Tensor, TensorSpec};

use crate::shape::sample_shape;
use crate::steps::{ChannelOrder, FLOAT32_DIGITS, PixelValueSteps, Scaling, format_colours};

/// The weights of red, green and blue in grey, from ITU-R BT.601, as in OpenCV and Pillow.
const GREY_WEIGHTS: [f64; 3] = [0.299, 0.587, 0.114];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ImageLayout {
    pub width: u32,
    pub height: u32,
    channels: Channels,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Channels {
    /// The colours are the last axis, so the three values of a pixel are next to each other.
    Last,
    /// The colours are the first axis, so each colour is a separate plane.
    First,
    Grey,
}

impl ImageLayout {
    /// Returns `None` if a sample of this shape is not an image.
    pub fn of(shape: &[usize]) -> Option<Self> {
        let ([height, width], channels) = match *shape {
            [1, height, width, 3] | [height @ (2..), width, 3] => ([height, width], Channels::Last),
            [1, 3, height, width] | [3, height, width] => ([height, width], Channels::First),
            [1, height, width, 1] | [1, 1, height, width] => ([height, width], Channels::Grey),
            [1, height, width] => ([height, width], Channels::Grey),
            _ => return None,
        };
        Some(Self { width: width as u32, height: height as u32, channels })
    }

    pub fn is_grey(&self) -> bool {
        self.channels == Channels::Grey
    }
}

#[derive(Clone, Debug)]
pub(super) struct Encoder {
    pub colours: PixelValueSteps,
    pub layout: ImageLayout,
    shape: Vec<usize>,
    element: ElementType,
    encoding: Encoding,
    /// `lookup[colour][level]` is the element for a colour's level (0 to 255), padded to 4 bytes.
    lookup: Box<[[[u8; 4]; 256]; 3]>,
}

/// How a level (the intensity of red, green or blue) becomes an element of the tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    /// The element is the float `(level - mean) / std`.
    Scaled,
    /// The element is the level itself for uint8, and the level minus 128 for int8.
    Unscaled,
    /// The element is `(level - mean) / std`, quantized with the input's scale and zero point.
    Quantized(Quantization),
}

impl Encoder {
    pub fn new(input: &TensorSpec, colours: PixelValueSteps) -> Result<Self, Fault> {
        let shape = sample_shape(input)?;
        let layout = ImageLayout::of(&shape).ok_or_else(|| not_an_image(input))?;
        let colours = if layout.is_grey() { for_grey_input(colours) } else { colours };
        let encoding = Encoding::choose(input, colours)?;
        let element = input.element;
        let lookup = Box::new(std::array::from_fn(|colour| {
            std::array::from_fn(|level| {
                let scaled = (level as f64 - colours.mean[colour]) / colours.std[colour];
                encoding.element_bytes(level as u8, scaled as f32, element)
            })
        }));
        Ok(Self { colours, layout, shape, element, encoding, lookup })
    }

    /// `pixels` must be RGB, row by row, with the width and height of the model's input.
    pub fn encode(&self, pixels: Vec<u8>) -> Tensor {
        let data = match self.element.size() {
            _ if self.keeps_rgb_bytes() => pixels,
            1 => self.tensor_bytes::<1>(&pixels),
            2 => self.tensor_bytes::<2>(&pixels),
            _ => self.tensor_bytes::<4>(&pixels),
        };
        Tensor::new(self.element, self.shape.clone(), data).expect("the image has the input's size")
    }

    pub fn keeps_rgb_bytes(&self) -> bool {
        !self.scales_pixels()
            && self.element == ElementType::Uint8
            && self.colours.channel_order == ChannelOrder::Rgb
            && self.layout.channels == Channels::Last
    }

    pub fn has_mean_and_std(&self, Scaling { mean, std, .. }: Scaling) -> bool {
        let colours = PixelValueSteps { mean, std, ..self.colours };
        self.colours == if self.layout.is_grey() { for_grey_input(colours) } else { colours }
    }

    pub fn scales_pixels(&self) -> bool {
        self.encoding != Encoding::Unscaled
    }

    pub fn gives_same_tensors(&self, other: &Self) -> bool {
        self.colours.channel_order == other.colours.channel_order && self.lookup == other.lookup
    }

    /// `N` is the size of one element in bytes.
    fn tensor_bytes<const N: usize>(&self, pixels: &[u8]) -> Vec<u8> {
        let order =
            if self.colours.channel_order == ChannelOrder::Rgb { [0, 1, 2] } else { [2, 1, 0] };
        let (pixels, _) = pixels.as_chunks::<3>();
        match self.layout.channels {
            Channels::Grey => {
                let greys = pixels.iter().map(|pixel| to_grey(pixel.map(f64::from)).round() as u8);
                greys.flat_map(|grey| self.look_up::<N>(0, grey)).collect()
            }
            Channels::Last => {
                let encoded = pixels.iter().map(|rgb| order.map(|c| self.look_up::<N>(c, rgb[c])));
                encoded.collect::<Vec<_>>().into_flattened().into_flattened()
            }
            Channels::First => {
                let mut planes = Vec::with_capacity(3 * pixels.len());
                for colour in order {
                    planes.extend(pixels.iter().map(|rgb| self.look_up::<N>(colour, rgb[colour])));
                }
                planes.into_flattened()
            }
        }
    }

    fn look_up<const N: usize>(&self, colour: usize, level: u8) -> [u8; N] {
        std::array::from_fn(|byte| self.lookup[colour][usize::from(level)][byte])
    }
}

fn not_an_image(input: &TensorSpec) -> Fault {
    let help = "images need an RGB or grey input of float32, float16, uint8 or int8; for any other \
                input, give .npy files, or measure the speed on random inputs, with --samples";
    Fault::new(format!("the model's input {input} is not an image"), help)
}

fn to_grey(rgb: [f64; 3]) -> f64 {
    rgb.iter().zip(GREY_WEIGHTS).map(|(level, weight)| level * weight).sum()
}

/// A grey input has no channel order, and only one mean and one standard deviation.
fn for_grey_input(colours: PixelValueSteps) -> PixelValueSteps {
    let mean = [round_to_digits(to_grey(colours.mean), FLOAT32_DIGITS); 3];
    let std = [round_to_digits(to_grey(colours.std), FLOAT32_DIGITS); 3];
    PixelValueSteps { channel_order: ChannelOrder::Rgb, mean, std, ..colours }
}

impl Encoding {
    fn choose(input: &TensorSpec, colours: PixelValueSteps) -> Result<Self, Fault> {
        match input.element {
            ElementType::Float32 | ElementType::Float16 => return Ok(Self::Scaled),
            ElementType::Uint8 | ElementType::Int8 => {}
            _ => return Err(not_an_image(input)),
        }
        let keys_set_scaling = colours.keys_set_scaling; // The user gave `mean` or `std`.
        match input.quantization {
            None if keys_set_scaling => {
                let reason = format!("the model's input {input} takes unscaled pixel values");
                let message = format!("`mean` and `std` can have no effect: {reason}");
                Err(Fault::new(message, "remove the keys `mean` and `std`"))
            }
            Some(quant) if keys_set_scaling || !spans_a_common_range(quant, input.element) => {
                Ok(Self::Quantized(quant))
            }
            _ => Ok(Self::Unscaled),
        }
    }

    /// Returns the little-endian element for `level`. `scaled` is `(level - mean) / std`.
    fn element_bytes(self, level: u8, scaled: f32, element: ElementType) -> [u8; 4] {
        let bits = match (self, element) {
            (Self::Scaled, ElementType::Float16) => half::f16::from_f32(scaled).to_bits().into(),
            (Self::Scaled, _) => scaled.to_bits(),
            (Self::Unscaled, ElementType::Int8) => level.wrapping_sub(128).into(),
            (Self::Unscaled, _) => level.into(),
            (Self::Quantized(Quantization { scale, zero_point }), _) => {
                let value = (scaled / scale).round() + zero_point as f32;
                // A cast from a float clamps the value to the range of the integer type.
                let is_signed = element == ElementType::Int8;
                u32::from(if is_signed { value as i8 as u8 } else { value as u8 })
            }
        };
        u32::to_le_bytes(bits)
    }
}

/// Returns whether the 256 quantized values span -1 to 1, 0 to 1, or 0 to 255. Quantizing to such a
/// range reverses the scaling that the model was trained with, so the input takes unscaled pixels.
fn spans_a_common_range(quantization: Quantization, element: ElementType) -> bool {
    const RELATIVE_TOLERANCE: f32 = 0.01;
    let lowest_value = if element == ElementType::Int8 { -128.0 } else { 0.0 };
    let low = quantization.scale * (lowest_value - quantization.zero_point as f32);
    let high = low + quantization.scale * 255.0;
    [(-1.0, 1.0), (0.0, 1.0), (0.0, 255.0)].into_iter().any(|(start, end): (f32, f32)| {
        (low - start).abs().max((high - end).abs()) < RELATIVE_TOLERANCE * (end - start)
    })
}

impl fmt::Display for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let PixelValueSteps { channel_order, mean, std, .. } = self.colours;
        let order = channel_order.to_string().to_uppercase();
        let channels = if self.layout.is_grey() { "grey" } else { &order };
        write!(f, "{channels} as {} ", self.element)?;
        let formula = format!("(pixel - {}) / {}", format_colours(mean), format_colours(std));
        match self.encoding {
            Encoding::Scaled => f.write_str(&formula),
            Encoding::Unscaled => f.write_str("pixels"),
            Encoding::Quantized(_) => write!(f, "quantized from {formula}"),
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
        scale_and_zero_point: Option<(f32, i32)>,
        keys: &DataKeys,
        pixels: &[u8],
    ) -> Tensor {
        let quantization =
            scale_and_zero_point.map(|(scale, zero_point)| Quantization { scale, zero_point });
        let input =
            TensorSpec { name: "x".into(), element, shape: shape.map(Some).into(), quantization };
        let keys_set_scaling = keys.mean.is_some();
        let colours = keys.steps().colour_steps(keys_set_scaling); // Default `mean`, `std`: 127.5.
        Encoder::new(&input, colours).unwrap().encode(pixels.into())
    }

    fn signed(values: [i8; 3]) -> Vec<u8> {
        values.map(|value| value as u8).to_vec()
    }

    #[test]
    fn a_pixel_is_encoded_for_the_inputs_type_and_quantization() {
        let floats: Vec<u8> =
            [-1.0_f32, -0.6, 1.0].into_iter().flat_map(f32::to_le_bytes).collect();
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
        for (element, quantization, want) in cases {
            let tensor =
                encoded(element, [1, 1, 1, 3], quantization, &DataKeys::default(), &[0, 51, 255]);
            assert_eq!(tensor.data(), &want, "{element} with {quantization:?}");
        }
    }

    /// The levels are those that Pillow's `convert("L")` gives.
    #[test]
    fn an_input_with_one_channel_gets_grey_levels() {
        for shape in [[1, 1, 2, 2], [1, 2, 2, 1]] {
            let pixels = [255, 0, 0, 0, 255, 0, 0, 0, 255, 10, 100, 200];
            let tensor = encoded(Uint8, shape, None, &DataKeys::default(), &pixels);
            assert_eq!((tensor.shape(), &**tensor.data()), (&shape[..], &[76, 150, 29, 84][..]));
        }
    }

    #[test]
    fn each_mean_applies_to_the_same_colour_in_any_channel_order_and_layout() {
        let keys = DataKeys {
            channel_order: Some(ChannelOrder::Bgr),
            mean: Some([1.0, 2.0, 3.0]),
            std: Some([1.0; 3]),
            ..DataKeys::default()
        };
        let pixels = [11, 22, 33, 41, 52, 63];
        let channels_last = encoded(Float32, [1, 1, 2, 3], None, &keys, &pixels);
        assert_eq!(channels_last.numbers(), [30.0, 20.0, 10.0, 60.0, 50.0, 40.0]);
        let only_bgr = DataKeys { channel_order: keys.channel_order, ..DataKeys::default() };
        let reversed = encoded(Uint8, [1, 1, 2, 3], None, &only_bgr, &pixels);
        assert_eq!(*reversed.data(), [33, 22, 11, 63, 52, 41][..]);
        // The keys `mean` and `std` apply even to an input that otherwise gets unscaled pixels.
        let channels_first = encoded(Uint8, [1, 3, 1, 2], Some((1.0, 0)), &keys, &pixels);
        assert_eq!(channels_first.numbers(), [30.0, 60.0, 20.0, 50.0, 10.0, 40.0]);
    }
}
