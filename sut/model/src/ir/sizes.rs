//! The shapes at the ports of an IR's layers, with the open dimensions that can be worked out.

use std::collections::HashMap;

use roxmltree::Node;
use wattrig_types::TensorSpec;

use super::{Layer, children, shape};
use crate::graph::Stated;
use crate::open_sizes::{self, MAX_LIST, Rule, Window};

const ELEMENTWISE: &str = "Abs Add Clamp Convert Divide Elu Erf Exp \
    FakeQuantize Gelu HSigmoid HSwish HardSigmoid Maximum Minimum Mish Multiply PReLU Power ReLU \
    Sigmoid SoftMax SoftPlus Sqrt SquaredDifference Subtract Swish Tanh";
/// The output of each has its first input's shape, whatever the others are.
const NORMALISING: [&str; 4] = ["BatchNormInference", "LRN", "MVN", "NormalizeL2"];

/// A layer's id and a port's.
type PortId<'a> = (Option<&'a str>, Option<&'a str>);

pub(super) struct Sizes<'a> {
    /// Each input port's output port.
    sources: HashMap<PortId<'a>, PortId<'a>>,
    /// Of the output ports so far.
    shapes: HashMap<PortId<'a>, Stated>,
    /// The constant layers so far, by id.
    constants: HashMap<Option<&'a str>, Layer<'a>>,
    /// Those whose `Parameter` has yet to come.
    inputs: std::slice::Iter<'a, TensorSpec>,
    weights: &'a [u8],
}

pub(super) struct PortShapes {
    pub inputs: Vec<Stated>,
    pub outputs: Vec<Stated>,
}

impl<'a> Sizes<'a> {
    pub fn new(net: Node<'a, 'a>, inputs: &'a [TensorSpec], weights: &'a [u8]) -> Self {
        let sources = children(net, "edges").map(|edge| {
            let to = (edge.attribute("to-layer"), edge.attribute("to-port"));
            (to, (edge.attribute("from-layer"), edge.attribute("from-port")))
        });
        Self {
            sources: sources.collect(),
            shapes: HashMap::new(),
            constants: HashMap::new(),
            inputs: inputs.iter(),
            weights,
        }
    }

    /// Call it for each layer, in order.
    pub fn pass(&mut self, layer: Layer<'a>) -> PortShapes {
        let inputs: Vec<Stated> =
            layer.ports("input").map(|port| self.arriving_at(layer, port)).collect();
        let mut outputs: Vec<Stated> = layer.ports("output").map(shape).collect();
        if let Some(output) = outputs.first_mut() {
            self.fill(layer, &inputs, output);
        }
        for (port, shape) in layer.ports("output").zip(&outputs) {
            self.shapes.insert((layer.id(), port.attribute("id")), shape.clone());
        }
        PortShapes { inputs, outputs }
    }

    fn fill(&mut self, layer: Layer<'a>, inputs: &[Stated], output: &mut Stated) {
        let inputs = Vec::from_iter(inputs);
        match layer.kind() {
            "Const" => _ = self.constants.insert(layer.id(), layer),
            "Parameter" => {
                let sized = self.inputs.next().map(open_sizes::stated).unwrap_or_default();
                open_sizes::fill(output, &sized);
            }
            kind if NORMALISING.contains(&kind) => {
                Rule::Broadcast.fill(output, inputs.get(..1).unwrap_or_default());
            }
            _ => {
                if let Some(rule) = self.rule(layer, &inputs) {
                    rule.fill(output, &inputs);
                }
            }
        }
    }

    fn arriving_at(&self, layer: Layer<'a>, port: Node<'a, 'a>) -> Stated {
        let mut stated = shape(port);
        let source = self.sources.get(&(layer.id(), port.attribute("id")));
        if let Some(known) = source.and_then(|source| self.shapes.get(source)) {
            open_sizes::fill(&mut stated, known);
        }
        stated
    }

    fn rule(&self, layer: Layer<'a>, inputs: &[&Stated]) -> Option<Rule> {
        Some(match layer.kind() {
            // Weights are [groups,] filters, channels, kernel.
            "Convolution" => slide(layer, &sizes_from(inputs.get(1)?, 2)?)?,
            "GroupConvolution" => slide(layer, &sizes_from(inputs.get(1)?, 3)?)?,
            "MaxPool" | "AvgPool" => slide(layer, &list(layer, "kernel")?)?,
            "Pad" => {
                let before = self.constant(layer, 1)?;
                let after = self.constant(layer, 2)?;
                Rule::Pad(before.iter().zip(after).map(|(a, b)| a.saturating_add(b)).collect())
            }
            "Transpose" => Rule::Transpose(self.constant(layer, 1)?),
            "Concat" => Rule::Concatenate(layer.data("axis")?.parse().ok()?),
            "Reshape" => Rule::Flatten,
            kind if ELEMENTWISE.split(' ').any(|known| known.eq_ignore_ascii_case(kind)) => {
                Rule::Broadcast
            }
            _ => return None,
        })
    }

    /// The values at one of a layer's inputs, if that is a short constant of integers.
    fn constant(&self, layer: Layer<'a>, input: usize) -> Option<Vec<i64>> {
        let port = layer.ports("input").nth(input)?;
        let (source, _) = self.sources.get(&(layer.id(), port.attribute("id")))?;
        let constant = self.constants.get(source)?;
        let offset: usize = constant.data("offset")?.parse().ok()?;
        let size: usize = constant.data("size")?.parse().ok()?;
        let bytes = self.weights.get(offset..)?.get(..size).filter(|_| size <= 8 * MAX_LIST)?;
        match constant.data("element_type")? {
            "i64" => Some(bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect()),
            "i32" => {
                let words = bytes.as_chunks().0.iter().copied().map(i32::from_le_bytes);
                Some(words.map(i64::from).collect())
            }
            _ => None,
        }
    }
}

/// The spatial axes follow the batch and the channels.
fn slide(layer: Layer, kernel: &[u64]) -> Option<Rule> {
    let strides = list(layer, "strides")?;
    let dilations = list(layer, "dilations").unwrap_or(vec![1; kernel.len()]);
    let mut windows = Vec::new();
    for (side, &kernel) in kernel.iter().enumerate().take(MAX_LIST) {
        windows.push(Window {
            axis: 2 + side,
            kernel,
            stride: *strides.get(side)?,
            dilation: *dilations.get(side)?,
            padding: match layer.data("auto_pad") {
                Some("same_upper" | "same_lower") => None,
                Some("valid") => Some(0),
                _ => Some(explicit_padding(layer, side)?),
            },
            rounds_up: layer.data("rounding_type").is_some_and(|way| way.starts_with("ceil")),
        });
    }
    Some(Rule::Slide(windows))
}

fn explicit_padding(layer: Layer, side: usize) -> Option<u64> {
    let before = *list(layer, "pads_begin")?.get(side)?;
    before.checked_add(*list(layer, "pads_end")?.get(side)?)
}

fn list(layer: Layer, attribute: &str) -> Option<Vec<u64>> {
    layer.data(attribute)?.split(',').map(|number| number.trim().parse().ok()).collect()
}

fn sizes_from(shape: &Stated, first_axis: usize) -> Option<Vec<u64>> {
    shape.get(first_axis..)?.iter().copied().collect()
}
