//! Counts the operators and multiply-adds in an OpenVINO IR (Intermediate Representation) graph.

use std::collections::HashMap;

use roxmltree::Node;
use wattrig_types::{TensorSpec, Work};

use super::shapes::{PortShapes, ShapeInference};
use super::xml::{Layer, edges, element_type};
use crate::graph::Graph;
use crate::layer_work::{ConstantTensors, LayerShapes, is_listed};
use crate::open_dimensions::BatchTracker;

/// The operators whose number of multiply-adds wattrig cannot count.
const UNCOUNTABLE: &str = "BinaryConvolution DeformableConvolution Einsum FrameworkNode GRUCell \
    GRUSequence If LSTMCell LSTMSequence Loop PagedAttentionExtension RNNCell RNNSequence \
    ScaledDotProductAttention TensorIterator";
/// The operators whose multiply-adds are counted. `BackpropData` marks a transposed convolution.
const COUNTED: &str =
    "Convolution GroupConvolution MatMul ConvolutionBackpropData GroupConvolutionBackpropData";

/// `net` is the XML root, and `weights` the `.bin` file. "Ports" are a layer's inputs and outputs.
pub(super) fn operators_and_multiply_adds(
    net: Node,
    layers: &[Layer],
    inputs: &[TensorSpec],
    weights: &[u8],
) -> Graph {
    let mut graph = Graph::default();
    let mut batch = BatchTracker::new(inputs); // Sets an open batch dimension to 1 in shapes.
    let mut shape_inference = ShapeInference::new(net, inputs, weights);
    let mut input_layers_by_layer = HashMap::<_, Vec<_>>::new();
    for edge in edges(net) {
        input_layers_by_layer.entry(edge.to.layer).or_default().push(edge.from.layer);
    }
    let constant_layers = layers.iter().filter(|layer| layer.operator() == "Const");
    let mut constants = ConstantTensors(constant_layers.map(|layer| layer.id()).collect());
    for layer in layers {
        let input_layers = input_layers_by_layer.remove(&layer.id()).unwrap_or_default();
        let is_constant = constants.mark_if_constant(input_layers, /* outputs */ [layer.id()]);
        let PortShapes { inputs, outputs } = shape_inference.visit(*layer);
        let operator = layer.operator();
        // The names of OpenVINO's own operator sets start with `opset`.
        let is_custom = !layer.0.attribute("version").is_some_and(|set| set.starts_with("opset"));
        batch.track_batch_axis(operator, inputs.first(), outputs.first());
        match operator {
            "Parameter" | "Result" => continue,
            "Const" => {
                let ir_type = layer.setting("element_type").unwrap_or_default();
                let name = element_type(ir_type).map_or(ir_type.into(), |known| known.to_string());
                graph.add_constant(&name, &batch.sample_shape(outputs.first()).unwrap_or_default());
                continue;
            }
            _ if is_constant => {} // All its inputs are constant, so it is no work per sample.
            _ if is_listed(COUNTED, operator) => {
                let shapes = batch.layer_shapes([inputs.first(), inputs.get(1), outputs.first()]);
                graph.add_work(operator, shapes.and_then(|shapes| work(operator, &shapes)));
            }
            _ if is_listed(UNCOUNTABLE, operator) || is_custom => graph.add_uncountable(operator),
            _ => {}
        }
        graph.add_operator(operator);
    }
    graph
}

fn work(operator: &str, shapes: &LayerShapes) -> Option<Work> {
    if operator == "MatMul" {
        return shapes.matrix_product_work();
    }
    // The weights' axes are the groups (if any), the filters, and then the shape of one filter.
    let filter = shapes.weights.get(if operator.starts_with("Group") { 2 } else { 1 }..)?;
    let is_transposed = operator.ends_with("BackpropData");
    // Each output value (if transposed: each input value) costs one multiply-add per filter weight.
    if is_transposed { shapes.work_over_inputs(filter) } else { shapes.work_over_outputs(filter) }
}
