//! Counts the operators and multiply-adds in a TFLite graph.

use wattrig_types::{TensorSpec, Work};

use super::operators;
use super::schema::{buffer, model, operator, operator_code, subgraph, tensor};
use super::shapes::Operator;
use super::table::Table;
use super::tensors::{declared_shape, element_type};
use crate::error::{ContentError, ContentResult};
use crate::graph::{EDGE_TPU_OPERATOR, Graph};
use crate::layer_work::{ConstantTensors, LayerShapes, is_listed};
use crate::open_dimensions::{BatchTracker, PartialShape, partial_shape};

/// The operators whose multiply-adds are counted, separated by spaces.
const COUNTED: &str =
    "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV CONV_3D BATCH_MATMUL";
/// An operator with one of these in its name may contain convolutions or dense layers.
const UNCOUNTABLE_NAME_PARTS: [&str; 9] =
    ["LSTM", "RNN", "SVDF", "WHILE", "CALL", "DELEGATE", "CONV", "DOT_GENERAL", "COMPOSITE"];
/// The custom operators that do not prevent a count. Post-processing has no convolutions or dense
/// layers. The Edge TPU operator is counted separately, in the uncompiled twin of the model.
const KNOWN_CUSTOM: [&str; 2] = ["TFLite_Detection_PostProcess", EDGE_TPU_OPERATOR];

struct OperatorType {
    name: String,
    may_hide_work: bool, // The operator may contain multiply-adds that cannot be counted.
}

/// `file` is the root table of the TFLite file, which is in the FlatBuffers format.
pub(super) fn operators_and_multiply_adds(
    file: Table,
    main_graph: Table,
    inputs: &[TensorSpec],
) -> ContentResult<Graph> {
    let mut graph = Graph::default();
    let mut batch_axis = BatchTracker::new(inputs); // Tracks if an open axis 0 is the batch size.
    let buffers = file.tables(model::BUFFERS)?;
    let tensors = main_graph.tables(subgraph::TENSORS)?;
    let mut shapes: Vec<PartialShape> =
        tensors.iter().copied().map(declared_shape).collect::<Result<_, _>>()?;
    for (index, input) in main_graph.integers(subgraph::INPUTS)?.into_iter().zip(inputs) {
        shapes[index as usize] = partial_shape(input);
    }
    // A tensor is constant if its buffer has data. `sample_shape` sets an open batch size to 1.
    let mut constants = ConstantTensors(Default::default());
    for (index, (tensor, shape)) in (0..).zip(tensors.iter().zip(&shapes)) {
        let Some(buffer) = buffers.get(tensor.integer(tensor::BUFFER)? as usize) else { continue };
        if !buffer.vector::<1>(buffer::DATA)?.is_empty() {
            constants.0.insert(index);
            let element = element_type(*tensor)?.map_or("other".into(), |known| known.to_string());
            graph.add_constant(&element, &batch_axis.sample_shape(Some(shape)).unwrap_or_default());
        }
    }

    let codes = file.tables(model::OPERATOR_CODES)?;
    let types: Vec<_> = codes.into_iter().map(operator_type).collect::<ContentResult<_>>()?;
    for node in main_graph.tables(subgraph::OPERATORS)? {
        let node_type = types.get(node.integer(operator::OPCODE_INDEX)? as usize);
        let OperatorType { name, may_hide_work } = node_type.ok_or(ContentError::Damaged)?;
        let inputs = node.integers(operator::INPUTS)?;
        let outputs = node.integers(operator::OUTPUTS)?;
        Operator { name, node, inputs: &inputs, tensors: &tensors, buffers: &buffers }
            .infer_shape(outputs.first(), &mut shapes);

        let [shape_0, shape_1, shape_2] = [0, 1, 2].map(|i| shape_at(&shapes, inputs.get(i)));
        let output = shape_at(&shapes, outputs.first());
        let axis_counts = [shape_0, shape_1, shape_2, output].into_iter().flatten().map(Vec::len);
        // `budget` limits the bytes read, so a hostile file costs little time. An axis is one byte.
        file.budget.spend(name.len() + axis_counts.sum::<usize>())?;
        batch_axis.track_batch_axis(name, shape_0, output);
        graph.add_operator(name);
        // An optional input that is left out has a negative index.
        let given_inputs = inputs.iter().copied().filter(|&index| index >= 0);
        let has_only_constants = constants.mark_if_constant(given_inputs, outputs.iter().copied());
        let is_counted = is_listed(COUNTED, name);
        if is_counted && !has_only_constants {
            let input = if name == "TRANSPOSE_CONV" { shape_2 } else { shape_0 };
            let layer = batch_axis.layer_shapes([input, /* weights */ shape_1, output]);
            graph.add_work(name, layer.and_then(|layer| work(name, &layer)));
        } else if !is_counted && *may_hide_work {
            graph.add_uncountable(name);
        }
    }
    Ok(graph)
}

fn shape_at<'a>(shapes: &'a [PartialShape], index: Option<&i32>) -> Option<&'a PartialShape> {
    shapes.get(*index? as usize)
}

fn operator_type(table: Table) -> ContentResult<OperatorType> {
    // Old files have only a one-byte code. Newer files put 127 there if the code is larger.
    let one_byte_code = table.byte(operator_code::DEPRECATED_BUILTIN_CODE)?;
    let code = table.integer(operator_code::BUILTIN_CODE)?.max(one_byte_code.into());
    Ok(match operators::name(code as usize) {
        None => OperatorType { name: format!("operator {code}"), may_hide_work: true },
        Some(operators::CUSTOM) => {
            let name = table.string(operator_code::CUSTOM_CODE)?;
            OperatorType { may_hide_work: !KNOWN_CUSTOM.contains(&name.as_str()), name }
        }
        Some(name) => {
            let is_suspect = UNCOUNTABLE_NAME_PARTS.iter().any(|part| name.contains(part));
            // `CONVERT` contains `CONV`, but is not a convolution.
            let may_hide_work = name == "IF" || (is_suspect && !name.ends_with("CONVERT"));
            OperatorType { name: name.into(), may_hide_work }
        }
    })
}

/// Counts a layer's multiply-adds and weights. The comments give the axes of the weights. The slice
/// selects the weights that each output value uses (or each input value, in `work_over_inputs`).
fn work(operator: &str, layer: &LayerShapes) -> Option<Work> {
    match operator {
        "BATCH_MATMUL" => layer.matrix_product_work(),
        // 1, rows, columns, filters
        "DEPTHWISE_CONV_2D" => layer.work_over_outputs(layer.weights.get(1..3)?),
        // depth, rows, columns, channels, filters
        "CONV_3D" => layer.work_over_outputs(layer.weights.get(..4)?),
        // filters, rows, columns, channels
        "TRANSPOSE_CONV" => layer.work_over_inputs(layer.weights.get(..3)?),
        // filters, and then the axes that each filter sums over
        _ => layer.work_over_outputs(layer.weights.get(1..)?),
    }
}
