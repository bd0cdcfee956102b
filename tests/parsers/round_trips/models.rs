//! Writes random models as ONNX, TFLite, OpenVINO IR and manifests. Checks the inputs, the outputs
//! and the work (multiply-adds and weights) that the parsers report.

use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use wattrig_model::{Manifest, Model, join_external_data};
use wattrig_types::{ElementType, Quantization, TensorSpec, Work};

use super::CASES;
use crate::for_all;
use crate::writers::{ir, onnx, tflite};

/// A model that applies a sequence of convolutions, without padding, to a square image.
#[derive(Clone, Debug)]
struct Chain {
    input: String,
    /// The batch size, or -1 if that dimension is open.
    batch: i64,
    side: i64,
    channels: i64,
    layers: Vec<Layer>,
}

#[derive(Clone, Copy, Debug)]
struct Layer {
    filters: i64,
    channels: i64,
    kernel: i64,
    stride: i64,
    /// The width and height of the layer's output.
    side: i64,
}

fn chains() -> impl Strategy<Value = Chain> {
    let layers = vec((1..9_i64, 1..4_i64, 1..3_i64), 1..5);
    let parts = ("x[a-zé<&\":/]{0,6}", select(&[-1, 1]), 64..300_i64, 1..4_i64, layers);
    parts.prop_map(|(input, batch, side, channels, layers)| {
        let layers =
            layers.into_iter().scan((side, channels), |last, (filters, kernel, stride)| {
                let side = (last.0 - kernel) / stride + 1;
                let channels = last.1;
                *last = (side, filters);
                Some(Layer { filters, channels, kernel, stride, side })
            });
        Chain { input, batch, side, channels, layers: layers.collect() }
    })
}

impl Chain {
    /// Asserts that the parsed `model` matches this chain. `operator` is the format's name for a
    /// convolution, and `input` is the expected shape of the input.
    fn assert_matches(&self, model: &Model, operator: &str, input: &[i64]) {
        let weights = |layer: &Layer| (layer.filters * layer.channels * layer.kernel.pow(2)) as u64;
        let multiply_adds = self.layers.iter().map(|l| weights(l) * l.side.pow(2) as u64).sum();
        let work = Work { multiply_adds, weights: self.layers.iter().map(weights).sum() };
        assert_eq!(model.graph.work(), Some(work));
        assert_eq!(model.graph.operators, [(operator.into(), self.layers.len())].into());
        let [got] = &model.interface.inputs[..] else { panic!("{:?}", model.interface) };
        assert_eq!((&got.name, &got.shape), (&self.input, &parsed_shape(input)));
        assert_eq!(model.interface.outputs[0].name, format!("y{}", self.layers.len()));
    }
}

/// Converts a shape in which -1 is an open dimension to one in which `None` is.
fn parsed_shape(shape: &[i64]) -> Vec<Option<usize>> {
    shape.iter().map(|&size| size.try_into().ok()).collect()
}

#[test]
fn onnx_gives_its_interface_and_its_work() {
    for_all(CASES, chains(), |chain| {
        let mut graph = onnx::Graph::default();
        let mut last = chain.input.clone();
        let input = [chain.batch, chain.channels, chain.side, chain.side];
        graph.input(&last, &input);
        for (n, &Layer { filters, channels, kernel, stride, .. }) in (1..).zip(&chain.layers) {
            let weights = format!("w{n}");
            let output = format!("y{n}");
            graph.weights(&weights, &[filters, channels, kernel, kernel]);
            graph.node("Conv", &[&last, &weights], &output, &[onnx::ints("strides", &[stride; 2])]);
            last = output;
        }
        graph.output(&last, &[-1; 4]);
        chain.assert_matches(&Model::parse(graph.finish().into()).unwrap(), "Conv", &input);
    });
}

#[test]
fn tflite_gives_its_interface_and_its_work() {
    for_all(CASES, (chains(), 1e-6..1e3_f32, -128..256), |(chain, scale, zero_point)| {
        let mut graph = tflite::Graph::default();
        let to_i32 = |dims: [i64; 4]| dims.map(|d| d as i32);
        let input = [chain.batch, chain.side, chain.side, chain.channels];
        let first =
            graph.tensor(&chain.input, &to_i32(input), Some((scale, i64::from(zero_point))));
        let mut last = first;
        for (n, &Layer { filters, channels, kernel, side, .. }) in (1..).zip(&chain.layers) {
            let weights = graph.weights(&to_i32([filters, kernel, kernel, channels]));
            let shape = to_i32([chain.batch, side, side, filters]);
            let output = graph.tensor(&format!("y{n}"), &shape, None);
            graph.operator(tflite::CONV_2D, &[last, weights], output);
            last = output;
        }
        let model = Model::parse(graph.finish(&[first], &[last]).into()).unwrap();
        chain.assert_matches(&model, "CONV_2D", &input);
        assert_eq!(
            model.interface.inputs[0].quantization,
            Some(Quantization { scale, zero_point })
        );
    });
}

#[test]
fn an_ir_gives_its_interface_and_its_work_and_needs_all_its_weights() {
    for_all(CASES, chains(), |chain| {
        let mut net = ir::Net::default();
        let input = [chain.batch, chain.channels, chain.side, chain.side];
        let mut last = net.input(&chain.input, &input);
        for (n, &Layer { filters, channels, kernel, side, .. }) in (1..).zip(&chain.layers) {
            let inputs = [last, net.weights(&[filters, channels, kernel, kernel])];
            let shape = [chain.batch, filters, side, side];
            last = net.layer("Convolution", &format!("y{n}"), &inputs, &shape);
        }
        net.output(last);
        let with_weight_bytes =
            |size| Model::from_files(net.finish().into(), Some(vec![0; size as usize].into()));
        chain.assert_matches(&with_weight_bytes(net.weight_bytes).unwrap(), "Convolution", &input);
        assert!(with_weight_bytes(net.weight_bytes - 1).is_err());
    });
}

#[test]
fn tflite_and_ir_models_with_open_dimensions_are_counted_at_the_given_size() {
    for_all(CASES, chains(), |chain| {
        let Chain { batch, side, channels, .. } = chain;
        let mut graph = tflite::Graph::default();
        let first = graph.tensor(&chain.input, &[batch as i32, -1, -1, channels as i32], None);
        let mut tensor = first;
        let mut net = ir::Net::default();
        let mut layer = net.input(&chain.input, &[batch, channels, -1, -1]);
        for (n, &Layer { filters, channels, kernel, stride, .. }) in (1..).zip(&chain.layers) {
            let name = format!("y{n}");
            let weights =
                graph.weights(&[filters, kernel, kernel, channels].map(|size| size as i32));
            let output = graph.tensor(&name, &[batch as i32, -1, -1, filters as i32], None);
            graph.strided(tflite::CONV_2D, &[tensor, weights], output, stride as i32);
            tensor = output;
            let weights = net.weights(&[filters, channels, kernel, kernel]);
            layer = net.convolution(&name, &[layer, weights], stride, &[batch, filters, -1, -1]);
        }
        net.output(layer);
        let weights = Some(vec![0; net.weight_bytes as usize].into());
        let models = [
            (
                Model::parse(graph.finish(&[first], &[tensor]).into()),
                "CONV_2D",
                [batch, side, side, channels],
            ),
            (
                Model::from_files(net.finish().into(), weights),
                "Convolution",
                [batch, channels, side, side],
            ),
        ];
        for (model, operator, shape) in models {
            let model = model.unwrap();
            assert_eq!(model.graph.work(), None);
            let sample = shape.map(|size| size.unsigned_abs() as usize);
            chain.assert_matches(&model.with_input_shapes(&[sample.into()]), operator, &shape);
        }
    });
}

#[test]
fn joining_external_data_gives_the_same_model_as_storing_it_inline() {
    let part = proptest::option::of((0..20_usize, 0..20_usize));
    let inputs = (vec(vec(any::<u8>(), 40..60), 3), vec((0..3_usize, part), 0..6));
    for_all(CASES, inputs, |(files, tensors)| {
        let mut external_graph = onnx::Graph::default();
        let mut internal_graph = onnx::Graph::default();
        for (number, (file, part)) in tensors.into_iter().enumerate() {
            let (offset, length) = part.unwrap_or((0, files[file].len()));
            external_graph.external(&format!("w{number}"), &file.to_string(), part);
            internal_graph.internal(&format!("w{number}"), &files[file][offset..offset + length]);
        }
        let joined = join_external_data(&external_graph.finish(), |location| {
            Ok(files[location.parse::<usize>().unwrap()].clone().into())
        });
        assert_eq!(joined, Ok(internal_graph.finish()));
    });
}

#[test]
fn a_manifest_gives_its_interface() {
    let element = select(&[ElementType::Float16, ElementType::Int64, ElementType::Bool]);
    let tensors = || {
        let shape = vec(prop_oneof![Just(-1), 1..1_i64 << 31], 0..5);
        vec(("[a-zé\"#= ]{0,6}", element.clone(), shape), 1..4)
    };
    for_all(CASES, (tensors(), tensors()), |(inputs, outputs)| {
        let mut text = String::new();
        let want = [("inputs", inputs), ("outputs", outputs)].map(|(side, tensors)| {
            let spec = |(name, element, shape): (String, ElementType, Vec<i64>)| {
                text += &format!(
                    "[[{side}]]\nname = '{name}'\nelement = '{element}'\nshape = {shape:?}\n"
                );
                TensorSpec { name, element, shape: parsed_shape(&shape), quantization: None }
            };
            tensors.into_iter().map(spec).collect::<Vec<_>>()
        });
        let got = Manifest::parse(Path::new("m.toml"), text.as_bytes()).unwrap().interface();
        assert_eq!([got.inputs, got.outputs], want);
    });
}
