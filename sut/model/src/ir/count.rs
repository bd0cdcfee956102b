//! The work in an IR graph, from the shapes that its ports state.

use std::collections::HashMap;

use roxmltree::Node;
use wattrig_types::{TensorSpec, Work};

use super::sizes::{PortShapes, Sizes};
use super::{Layer, children, element};
use crate::Graph;
use crate::graph::{Constants, Product, Stated, StatedShapes, matrix_product};

const OPAQUE: [&str; 15] = [
    "BinaryConvolution",
    "DeformableConvolution",
    "Einsum",
    "GRUCell",
    "GRUSequence",
    "If",
    "LSTMCell",
    "LSTMSequence",
    "Loop",
    "PagedAttentionExtension",
    "RNNCell",
    "RNNSequence",
    "ScaledDotProductAttention",
    "TensorIterator",
    "FrameworkNode",
];

pub(super) fn graph(net: Node, layers: &[Layer], inputs: &[TensorSpec], weights: &[u8]) -> Graph {
    let (mut graph, mut stated) = (Graph::default(), StatedShapes::new(inputs));
    let mut sources = HashMap::<_, Vec<_>>::new();
    for edge in children(net, "edges") {
        sources.entry(edge.attribute("to-layer")).or_default().push(edge.attribute("from-layer"));
    }
    let mut constants = Constants(
        layers.iter().filter(|layer| layer.kind() == "Const").map(|layer| layer.id()).collect(),
    );
    let mut sizes = Sizes::new(net, inputs, weights);
    for layer in layers {
        let is_folded =
            constants.pass(sources.remove(&layer.id()).unwrap_or_default(), [layer.id()]);
        let PortShapes { inputs, outputs } = sizes.pass(*layer);
        let kind = layer.kind();
        stated.pass(kind, inputs.first(), outputs.first());
        let sized = |shape: Option<&Stated>| stated.of_one_sample(shape?);
        match kind {
            "Parameter" | "Result" => continue,
            "Const" => {
                let written = layer.data("element_type").unwrap_or_default();
                let name = element(written).map_or(written.into(), |known| known.to_string());
                graph.add_constant(&name, &sized(outputs.first()).unwrap_or_default());
                continue;
            }
            _ if is_folded => {}
            "Convolution"
            | "GroupConvolution"
            | "MatMul"
            | "ConvolutionBackpropData"
            | "GroupConvolutionBackpropData" => {
                let shapes = || {
                    Some([sized(inputs.first())?, sized(inputs.get(1))?, sized(outputs.first())?])
                };
                graph.add_work(kind, shapes().and_then(|shapes| work(kind, &shapes)));
            }
            _ if OPAQUE.contains(&kind) || !is_standard(*layer) => graph.add_opaque(kind),
            _ => {}
        }
        graph.add_operator(kind);
    }
    graph
}

fn is_standard(layer: Layer) -> bool {
    layer.0.attribute("version").is_some_and(|set| set.starts_with("opset"))
}

fn work(kind: &str, [input, weights, output]: &[Vec<u64>; 3]) -> Option<Work> {
    if kind == "MatMul" {
        return matrix_product(input, weights, output);
    }
    // Weights are [groups,] filters, channels, kernel. A transposed convolution runs backwards.
    let per_value = weights.get(if kind.starts_with("Group") { 2 } else { 1 }..)?;
    let values = if kind.ends_with("BackpropData") { input } else { output };
    Product { values, per_value, weights }.work()
}
