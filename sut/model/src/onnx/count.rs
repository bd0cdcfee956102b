//! Counts an ONNX graph's operators, its multiply-adds, and its constant values of each type.

use wattrig_types::{TensorSpec, Work};

use super::decode::element_type;
use super::schema::{self, Node};
use super::shapes::Shapes;
use crate::graph::Graph;
use crate::layer_work::{ConstantTensors, LayerShapes, is_listed};

/// The operators whose multiply-adds wattrig cannot count, separated by spaces.
const UNCOUNTABLE: &str = "Attention DeformConv Einsum GRU If LSTM Loop RNN Scan";
/// An operator's multiply-adds are counted if its name contains one of these texts.
const COUNTED: [&str; 3] = ["Conv", "MatMul", "Gemm"];

pub(super) fn operators_and_multiply_adds(onnx: &schema::Graph, inputs: &[TensorSpec]) -> Graph {
    let mut graph = Graph::default();
    let shapes = Shapes::infer(onnx, inputs);
    // A constant is either an "initializer" of the graph, or the output of a `Constant` node.
    let constant_nodes = onnx.node.iter().filter(|node| node.op_type == "Constant");
    let values = constant_nodes.clone().filter_map(|node| node.attribute("value")?.tensor.as_ref());
    for tensor in onnx.initializer.iter().chain(values) {
        let type_name = element_type(tensor.data_type).map_or("other".into(), |t| t.to_string());
        graph.add_constant(&type_name, &Vec::from_iter(tensor.dims.iter().map(|&dim| dim as u64)));
    }
    let mut constants = ConstantTensors(constant_nodes.flat_map(|node| &node.output).collect());
    constants.0.extend(onnx.initializer.iter().map(|tensor| &tensor.name));

    for node in onnx.node.iter().filter(|node| node.op_type != "Constant") {
        let name = node.op_type.as_str();
        graph.add_operator(name);
        let is_standard = matches!(node.domain.as_str(), "" | "ai.onnx");
        if is_listed(UNCOUNTABLE, name) || !is_standard {
            graph.add_uncountable(name);
            continue;
        }
        let inputs = node.input.iter().filter(|name| !name.is_empty());
        // A node is constant if all its inputs are. Its outputs are then recorded as constant too.
        let is_constant = constants.mark_if_constant(inputs, &node.output);
        if !is_constant && COUNTED.iter().any(|part| name.contains(part)) {
            graph.add_work(name, work(node, &shapes));
        }
    }
    graph
}

fn work(node: &Node, shapes: &Shapes) -> Option<Work> {
    // A quantized operator has its input's scale and zero point before its weights.
    let weights_index = if node.op_type.starts_with("QLinear") { 3 } else { 1 };
    let layer = LayerShapes {
        input: shapes.of(node.input.first())?,
        weights: shapes.of(node.input.get(weights_index))?,
        output: shapes.of(node.output.first())?,
    };
    if !node.op_type.contains("Conv") {
        return layer.matrix_product_work();
    }
    // The weights' axes after the first are one filter: its channels and its kernel. The work is
    // one filter for each output value, or for each input value if the convolution is transposed.
    let filter = layer.weights.get(1..)?;
    let is_transposed = node.op_type == "ConvTranspose";
    if is_transposed { layer.work_over_inputs(filter) } else { layer.work_over_outputs(filter) }
}
