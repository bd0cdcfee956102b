//! The work in a TFLite graph, from the shapes that its tensors state.

use wattrig_types::{TensorSpec, Work};

use super::schema::{buffer, model, operator, operator_code, subgraph, tensor};
use super::sizes::Operator;
use super::table::Table;
use super::{element, operators, stated_shape};
use crate::graph::{Constants, EDGE_TPU_OPERATOR, Product, Stated, StatedShapes, matrix_product};
use crate::{ContentError, Graph, open_sizes};

const PRODUCTS: [&str; 6] = [
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "FULLY_CONNECTED",
    "TRANSPOSE_CONV",
    "CONV_3D",
    "BATCH_MATMUL",
];
/// Parts of the names of operators that may hide convolutions or dense layers.
const OPAQUE: [&str; 9] =
    ["LSTM", "RNN", "SVDF", "WHILE", "CALL", "DELEGATE", "CONV", "DOT_GENERAL", "COMPOSITE"];
/// The custom operators that we know: one has no such layers, and the other is accounted apart.
const KNOWN_CUSTOM: [&str; 2] = ["TFLite_Detection_PostProcess", EDGE_TPU_OPERATOR];

struct Code {
    name: String,
    opaque: bool,
}

pub(super) fn graph(
    file: Table,
    main: Table,
    inputs: &[TensorSpec],
) -> Result<Graph, ContentError> {
    let (mut graph, mut stated) = (Graph::default(), StatedShapes::new(inputs));
    let (buffers, tensors) = (file.tables(model::BUFFERS)?, main.tables(subgraph::TENSORS)?);
    let mut shapes: Vec<Stated> =
        tensors.iter().copied().map(stated_shape).collect::<Result<_, _>>()?;
    for (index, input) in main.integers(subgraph::INPUTS)?.into_iter().zip(inputs) {
        shapes[index as usize] = open_sizes::stated(input);
    }
    let mut constants = Constants(Default::default());
    for (index, (tensor, shape)) in (0..).zip(tensors.iter().zip(&shapes)) {
        let Some(held) = buffers.get(tensor.integer(tensor::BUFFER)? as usize) else { continue };
        if !held.vector::<1>(buffer::DATA)?.is_empty() {
            constants.0.insert(index);
            let name = element(*tensor)?.map_or("other".into(), |element| element.to_string());
            graph.add_constant(&name, &stated.of_one_sample(shape).unwrap_or_default());
        }
    }

    let codes: Vec<Code> =
        file.tables(model::OPERATOR_CODES)?.into_iter().map(code).collect::<Result<_, _>>()?;
    for node in main.tables(subgraph::OPERATORS)? {
        let code = codes.get(node.integer(operator::OPCODE_INDEX)? as usize);
        let Code { name, opaque } = code.ok_or(ContentError::Damaged)?;
        let (inputs, outputs) =
            (node.integers(operator::INPUTS)?, node.integers(operator::OUTPUTS)?);
        Operator { name, node, inputs: &inputs, tensors: &tensors, buffers: &buffers }
            .fill_output(outputs.first(), &mut shapes);
        let shape = |index: Option<&i32>| shapes.get(*index? as usize);
        let used = inputs.iter().take(3).chain(outputs.first());
        let dims: usize = used.filter_map(|index| shape(Some(index))).map(Vec::len).sum();
        file.allowance.spend(name.len() + dims)?;
        stated.pass(name, shape(inputs.first()), shape(outputs.first()));
        graph.add_operator(name);
        let is_folded = constants
            .pass(inputs.iter().copied().filter(|&index| index >= 0), outputs.iter().copied());
        if PRODUCTS.contains(&name.as_str()) {
            if is_folded {
                continue;
            }
            let sized = |index| stated.of_one_sample(shape(index)?);
            let data = inputs.get(if name == "TRANSPOSE_CONV" { 2 } else { 0 });
            let shapes = || Some([sized(data)?, sized(inputs.get(1))?, sized(outputs.first())?]);
            graph.add_work(name, shapes().and_then(|shapes| work(name, &shapes)));
        } else if *opaque {
            graph.add_opaque(name);
        }
    }
    Ok(graph)
}

fn code(table: Table) -> Result<Code, ContentError> {
    // Old files have only the one-byte field; new ones have 127 there when the code outgrows it.
    let narrow = table.byte(operator_code::DEPRECATED_BUILTIN_CODE)?;
    let number = table.integer(operator_code::BUILTIN_CODE)?.max(narrow.into());
    Ok(match operators::name(number as usize) {
        None => Code { name: format!("operator {number}"), opaque: true },
        Some(operators::CUSTOM) => {
            let name = table.string(operator_code::CUSTOM_CODE)?;
            Code { opaque: !KNOWN_CUSTOM.contains(&name.as_str()), name }
        }
        Some(name) => {
            let hides = |part| name.contains(part) && !name.ends_with("CONVERT");
            Code { name: name.into(), opaque: name == "IF" || OPAQUE.into_iter().any(hides) }
        }
    })
}

fn work(operator: &str, [input, weights, output]: &[Vec<u64>; 3]) -> Option<Work> {
    let (values, per_value) = match operator {
        "BATCH_MATMUL" => return matrix_product(input, weights, output),
        // 1, rows, columns, filters
        "DEPTHWISE_CONV_2D" => (output, weights.get(1..3)?),
        // depth, rows, columns, channels, filters
        "CONV_3D" => (output, weights.get(..4)?),
        // filters, rows, columns, channels
        "TRANSPOSE_CONV" => (input, weights.get(..3)?),
        _ => (output, weights.get(1..)?),
    };
    Product { values, per_value, weights }.work()
}
