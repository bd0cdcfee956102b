//! The built-in models, which wattrig generates in memory so that a first run needs no download.

use strum::VariantNames;
use wattrig_types::ModelFormat;
use wattrig_types::text::suggest;

use crate::model::Model;
use crate::network::{Activation, Network, Operation, Padding, Shape};
use crate::{onnx, tflite};

/// A built-in model. Its weights are random, so it can measure time and energy, but not accuracy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, VariantNames)]
#[strum(parse_err_ty = String, parse_err_fn = advice_on_unknown_name)]
pub enum Builtin {
    /// MobileNet v1 (width multiplier 1.0) at 224 pixels in float32, with 1001 outputs.
    #[strum(serialize = "builtin:mobilenet-v1")]
    MobileNetV1,
    /// Inception v1 (GoogLeNet) at 224 pixels in float32, with 1000 outputs.
    #[strum(serialize = "builtin:inception-v1")]
    InceptionV1,
    /// One operation on one number, for measuring wattrig's own overhead.
    #[strum(serialize = "builtin:null")]
    Null,
}

const IMAGE_INPUT: Shape = Shape::Image { side: 224, channels: 3 };
const WEIGHT_SEED: u32 = 1704;

impl Builtin {
    pub const PREFIX: &str = "builtin:";
    /// The formats in which the models can be built, with the preferred format first.
    pub const FORMATS: [ModelFormat; 2] = [ModelFormat::Onnx, ModelFormat::Tflite];

    pub fn names<'a>() -> impl Iterator<Item = &'a str> {
        Self::VARIANTS.iter().map(|name| &**name)
    }

    /// Builds the same bytes on every machine. `format` must be in [`Self::FORMATS`].
    pub fn build(self, format: ModelFormat) -> Model {
        let network = match self {
            Self::MobileNetV1 => mobilenet_v1(),
            Self::InceptionV1 => inception_v1(),
            Self::Null => null(),
        };
        let bytes = match format {
            ModelFormat::Onnx => onnx::write(&network),
            ModelFormat::Tflite => tflite::write(&network),
            _ => unreachable!("a built-in model is only built as ONNX or TFLite"),
        };
        Model::parse(bytes.into()).expect("a built-in model is valid")
    }
}

fn advice_on_unknown_name(name: &str) -> String {
    suggest(name, Builtin::names())
}

/// There are no batch normalisation layers, because converters merge them into the convolutions.
fn mobilenet_v1() -> Network {
    // The activation follows each convolution, except the classifier's.
    let mut network = Network::new(IMAGE_INPUT, Activation::Relu6, WEIGHT_SEED);
    network.convolution(3, 2, 32); // The kernel's side, the stride, and the number of filters.
    // The five stages of the network. Only the first block of a stage has the stage's stride.
    let stages = [(1, 64, 1), (2, 128, 2), (2, 256, 2), (2, 512, 6), (2, 1024, 2)];
    for (stride, filters, blocks) in stages {
        for block in 0..blocks {
            network.depthwise(3, if block == 0 { stride } else { 1 }); // 3 is the kernel's side.
            network.convolution(1, 1, filters);
        }
    }
    network.classifier(1001); // ImageNet's 1000 classes, and one for the background.
    network
}

/// Table 1 of Szegedy et al., *Going Deeper with Convolutions*, without the local response
/// normalisation layers, which USB accelerators cannot run. As in ONNX's model zoo, the pooling
/// between stages has no padding.
fn inception_v1() -> Network {
    // The filters of each module's branches: 1x1; 1x1 then 3x3; 1x1 then 5x5; 1x1 after pooling.
    const STAGES: [&[[usize; 6]]; 3] = [
        &[[64, 96, 128, 16, 32, 32], [128, 128, 192, 32, 96, 64]],
        &[
            [192, 96, 208, 16, 48, 64],
            [160, 112, 224, 24, 64, 64],
            [128, 128, 256, 24, 64, 64],
            [112, 144, 288, 32, 64, 64],
            [256, 160, 320, 32, 128, 128],
        ],
        &[[256, 160, 320, 32, 128, 128], [384, 192, 384, 48, 128, 128]],
    ];
    let mut network = Network::new(IMAGE_INPUT, Activation::Relu, WEIGHT_SEED);
    network.convolution(7, 2, 64);
    network.max_pool(2, Padding::Valid); // Always 3x3. The stride is 2. `Valid` means no padding.
    reduce_and_convolve(&mut network, 64, 3, 192);
    for stage in STAGES {
        network.max_pool(2, Padding::Valid);
        for &[filters_1x1, reduce_3x3, filters_3x3, reduce_5x5, filters_5x5, after_pool] in stage {
            network.branches(&[
                &|network| network.convolution(1, 1, filters_1x1),
                &|network| reduce_and_convolve(network, reduce_3x3, 3, filters_3x3),
                &|network| reduce_and_convolve(network, reduce_5x5, 5, filters_5x5),
                &|network| {
                    network.max_pool(1, Padding::Same);
                    network.convolution(1, 1, after_pool);
                },
            ]);
        }
    }
    network.classifier(1000);
    network
}

/// Adds a 1x1 convolution with `channels` output channels, and then a larger convolution.
fn reduce_and_convolve(network: &mut Network, channels: usize, kernel: usize, filters: usize) {
    network.convolution(1, 1, channels);
    network.convolution(kernel, 1, filters);
}

fn null() -> Network {
    let mut network = Network::new(Shape::Vector(1), Activation::None, WEIGHT_SEED);
    network.push(Operation::Relu, /* output */ Shape::Vector(1));
    network
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ContentError;

    #[test]
    fn the_networks_have_the_multiply_adds_of_the_published_graphs() {
        let cases = [(Builtin::MobileNetV1, 568_741_376), (Builtin::InceptionV1, 1_431_556_352)];
        for (network, want) in cases {
            for format in Builtin::FORMATS {
                assert_eq!(network.build(format).graph.work().unwrap().multiply_adds, want);
            }
        }
    }

    #[test]
    fn each_format_gets_its_usual_layout() {
        let cases = [
            (ModelFormat::Onnx, "`input` (float32 [1, 3, 224, 224])"),
            (ModelFormat::Tflite, "`input` (float32 [1, 224, 224, 3])"),
        ];
        for (format, input) in cases {
            let model = Builtin::MobileNetV1.build(format);
            assert_eq!(model.format, format);
            assert_eq!(model.interface.inputs[0].to_string(), input);
            assert_eq!(model.interface.outputs[0].shape, [Some(1), Some(1001)]);
        }
    }

    #[test]
    fn a_truncated_file_is_refused() {
        let cases = [
            (ModelFormat::Onnx, ContentError::Unrecognised),
            (ModelFormat::Tflite, ContentError::Damaged),
        ];
        for (format, want) in cases {
            let bytes = Builtin::MobileNetV1.build(format).bytes;
            assert_eq!(Model::parse(bytes.slice(..bytes.len() / 2)).unwrap_err(), want);
        }
        assert_eq!(Model::parse(Vec::new().into()).unwrap_err(), ContentError::Unrecognised);
    }

    #[test]
    fn no_damaged_byte_makes_a_reader_panic() {
        let input = Shape::Image { side: 6, channels: 2 };
        let mut small = Network::new(input, Activation::Relu6, WEIGHT_SEED);
        small.convolution(3, 2, 2);
        small.depthwise(3, 1);
        small.branches(&[&|small| small.max_pool(1, Padding::Same), &|_| {}]);
        small.classifier(3);
        for whole in [onnx::write(&small), tflite::write(&small)] {
            let changes = (0..whole.len())
                .flat_map(|index| [0x00, 0x01, 0x7f, 0xff].map(|byte| (index, byte)));
            let refused = changes.filter(|&(index, byte)| {
                let mut bytes = whole.clone();
                bytes[index] = byte;
                Model::parse(bytes.into()).is_err()
            });
            assert!(refused.count() > 0);
        }
    }
}
