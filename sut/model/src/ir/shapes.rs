//! Works out the shapes at the inputs and outputs (ports) of the layers in an OpenVINO IR graph.
//! The file gives most sizes. The others ("open" ones) follow from the size of the model's input.

use std::collections::HashMap;

use roxmltree::Node;
use wattrig_types::TensorSpec;

use super::xml::{Layer, PortId, edges, port_shape};
use crate::open_dimensions::{KernelAxis, MAX_AXES_OR_INPUTS, PartialShape, ShapeRule};
use crate::open_dimensions::{fill_open, partial_shape};

/// The operators whose output has the shape of their inputs, after NumPy's broadcasting.
const ELEMENTWISE: &str = "Abs Add Clamp Convert Divide Elu Erf Exp \
    FakeQuantize Gelu HSigmoid HSwish HardSigmoid Maximum Minimum Mish Multiply PReLU Power ReLU \
    Sigmoid SoftMax SoftPlus Sqrt SquaredDifference Subtract Swish Tanh";
/// The operators whose output has the shape of their first input, whatever their other inputs are.
const NORMALISING: [&str; 4] = ["BatchNormInference", "LRN", "MVN", "NormalizeL2"];

pub(super) struct ShapeInference<'a> {
    /// For each input port, the output port that feeds it.
    fed_by: HashMap<PortId<'a>, PortId<'a>>,
    /// The shapes at the output ports of the layers visited so far.
    shapes: HashMap<PortId<'a>, PartialShape>,
    constants: HashMap<Option<&'a str>, Layer<'a>>, // The `Const` layers visited so far, by id.
    /// The model's inputs that have not been visited yet. Each input is a `Parameter` layer.
    inputs: std::slice::Iter<'a, TensorSpec>,
    weights: &'a [u8], // The contents of the `.bin` file, which has the constants' values.
}

pub(super) struct PortShapes {
    pub inputs: Vec<PartialShape>,
    pub outputs: Vec<PartialShape>,
}

impl<'a> ShapeInference<'a> {
    pub fn new(net: Node<'a, 'a>, inputs: &'a [TensorSpec], weights: &'a [u8]) -> Self {
        Self {
            fed_by: edges(net).map(|edge| (edge.to, edge.from)).collect(),
            shapes: HashMap::new(),
            constants: HashMap::new(),
            inputs: inputs.iter(),
            weights,
        }
    }

    /// Call this for each layer, after the layers that feed it. Returns the shapes at its ports.
    pub fn visit(&mut self, layer: Layer<'a>) -> PortShapes {
        let inputs: Vec<PartialShape> =
            layer.input_ports().map(|port| self.input_shape(layer, port)).collect();
        let mut outputs: Vec<PartialShape> = layer.output_ports().map(port_shape).collect();
        if let Some(output) = outputs.first_mut() {
            self.fill_sizes(layer, &inputs, output);
        }
        for (port, shape) in layer.output_ports().zip(&outputs) {
            self.shapes.insert(layer.port_id(port), shape.clone());
        }
        PortShapes { inputs, outputs }
    }

    fn fill_sizes(&mut self, layer: Layer<'a>, inputs: &[PartialShape], output: &mut PartialShape) {
        let inputs = Vec::from_iter(inputs);
        match layer.operator() {
            "Const" => _ = self.constants.insert(layer.id(), layer),
            "Parameter" => {
                let input = self.inputs.next().map(partial_shape).unwrap_or_default();
                fill_open(output, &input);
            }
            operator if NORMALISING.contains(&operator) => {
                ShapeRule::Broadcast.fill(output, inputs.get(..1).unwrap_or_default());
            }
            _ => {
                if let Some(rule) = self.rule(layer, &inputs) {
                    rule.fill(output, &inputs);
                }
            }
        }
    }

    fn input_shape(&self, layer: Layer<'a>, port: Node<'a, 'a>) -> PartialShape {
        let mut declared = port_shape(port);
        let feeder = self.fed_by.get(&layer.port_id(port));
        if let Some(known) = feeder.and_then(|feeder| self.shapes.get(feeder)) {
            fill_open(&mut declared, known);
        }
        declared
    }

    fn rule(&self, layer: Layer<'a>, inputs: &[&PartialShape]) -> Option<ShapeRule> {
        Some(match layer.operator() {
            // The weights' axes are: groups (if any), filters, channels, then the kernel's axes.
            "Convolution" => sliding_window(layer, &sizes_from(inputs.get(1)?, 2)?)?,
            "GroupConvolution" => sliding_window(layer, &sizes_from(inputs.get(1)?, 3)?)?,
            "MaxPool" | "AvgPool" => sliding_window(layer, &number_list(layer, "kernel")?)?,
            "Pad" => {
                let before = self.constant_input(layer, 1)?;
                let after = self.constant_input(layer, 2)?;
                ShapeRule::Pad(before.iter().zip(after).map(|(a, b)| a.saturating_add(b)).collect())
            }
            "Transpose" => ShapeRule::Transpose(self.constant_input(layer, 1)?),
            "Concat" => ShapeRule::Concatenate(layer.setting("axis")?.parse().ok()?),
            "Reshape" => ShapeRule::Flatten, // Gives no sizes unless the output has two axes.
            name if ELEMENTWISE.split(' ').any(|known| known.eq_ignore_ascii_case(name)) => {
                ShapeRule::Broadcast
            }
            _ => return None,
        })
    }

    /// The values of the layer's `input` (counted from 0), if a `Const` layer of integers feeds it.
    fn constant_input(&self, layer: Layer<'a>, input: usize) -> Option<Vec<i64>> {
        let port = layer.input_ports().nth(input)?;
        let feeder = self.fed_by.get(&layer.port_id(port))?;
        let constant = self.constants.get(&feeder.layer)?;
        let offset: usize = constant.setting("offset")?.parse().ok()?;
        let size: usize = constant.setting("size")?.parse().ok()?;
        if size > MAX_AXES_OR_INPUTS * size_of::<i64>() {
            return None; // No real layer has so many axes, but a damaged file can claim any size.
        }
        let bytes = self.weights.get(offset..)?.get(..size)?;
        let four_byte_chunks = bytes.as_chunks().0.iter();
        match constant.setting("element_type")? {
            "i64" => Some(bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect()),
            "i32" => Some(four_byte_chunks.map(|&word| i32::from_le_bytes(word).into()).collect()),
            _ => None,
        }
    }
}

/// The rule for a convolution or a pooling layer. `kernel` has a size for each spatial axis. Only
/// a damaged file has more than `MAX_AXES_OR_INPUTS` axes.
fn sliding_window(layer: Layer, kernel: &[u64]) -> Option<ShapeRule> {
    let strides = number_list(layer, "strides")?;
    let dilations = number_list(layer, "dilations").unwrap_or(vec![1; kernel.len()]);
    let mut axes = Vec::new();
    for (spatial_axis, &kernel) in kernel.iter().enumerate().take(MAX_AXES_OR_INPUTS) {
        axes.push(KernelAxis {
            // The spatial axes follow the batch and the channels.
            axis: 2 + spatial_axis,
            kernel,
            stride: *strides.get(spatial_axis)?,
            dilation: *dilations.get(spatial_axis)?,
            padding: match layer.setting("auto_pad") {
                Some("same_upper" | "same_lower") => None, // Gives ceil(size / stride) outputs.
                Some("valid") => Some(0),
                _ => Some(explicit_padding(layer, spatial_axis)?),
            },
            rounds_up: layer.setting("rounding_type").is_some_and(|way| way.starts_with("ceil")),
        });
    }
    Some(ShapeRule::SlidingWindow(axes))
}

fn explicit_padding(layer: Layer, spatial_axis: usize) -> Option<u64> {
    let before = *number_list(layer, "pads_begin")?.get(spatial_axis)?;
    before.checked_add(*number_list(layer, "pads_end")?.get(spatial_axis)?)
}

fn number_list(layer: Layer, attribute: &str) -> Option<Vec<u64>> {
    layer.setting(attribute)?.split(',').map(|number| number.trim().parse().ok()).collect()
}

/// The sizes from `first_axis` on, or `None` if any of them is open.
fn sizes_from(shape: &PartialShape, first_axis: usize) -> Option<Vec<u64>> {
    shape.get(first_axis..)?.iter().copied().collect()
}
