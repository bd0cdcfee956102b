//! Reads and writes TFLite files, which are FlatBuffers of TensorFlow's schema `schema.fbs`.

mod count; // Counts the model's operators and multiply-adds.
mod metadata;
mod operators;
mod schema;
mod shapes;
mod table;
mod tensors;
mod write;

pub(crate) use metadata::metadata;
use table::Table;
use tensors::tensor_specs;
pub(crate) use write::write;

use crate::error::{ContentError, ContentResult};
use crate::graph::Graph;
use crate::interface::Interface;
use crate::read_budget::ReadBudget;

pub(crate) fn is_this_format(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(schema::IDENTIFIER.as_bytes())
}

/// `shapes` fills in the open dimensions. It is empty, or has each input's shape at batch size 1.
pub(crate) fn read(bytes: &[u8], shapes: &[Vec<usize>]) -> ContentResult<(Interface, Graph)> {
    let budget = ReadBudget::for_file(bytes); // Limits how many bytes the parser may copy.
    let model = Table::root(bytes, &budget)?;
    // These fields would make LiteRT, the successor of TFLite, read weights from other files.
    // `vector::<N>` reads a list whose elements have N bytes each.
    for field in [schema::model::EXTERNAL_BUFFER_GROUPS, schema::model::EXTERNAL_BUFFERS] {
        if !model.vector::<4>(field)?.is_empty() {
            return Err(ContentError::ExternalWeights);
        }
    }
    // Reading every buffer detects a file that was cut short, even if its graph is complete.
    for buffer in model.tables(schema::model::BUFFERS)? {
        buffer.vector::<1>(schema::buffer::DATA)?;
    }
    let graphs = model.tables(schema::model::SUBGRAPHS)?;
    let main_graph = *graphs.first().ok_or(ContentError::Damaged)?;
    let tensors = main_graph.tables(schema::subgraph::TENSORS)?;
    let inputs = tensor_specs(&tensors, &main_graph.integers(schema::subgraph::INPUTS)?)?;
    let outputs = tensor_specs(&tensors, &main_graph.integers(schema::subgraph::OUTPUTS)?)?;
    let interface = Interface { inputs, outputs }.with_shapes(shapes);
    let graph = count::operators_and_multiply_adds(model, main_graph, &interface.inputs)?;
    Ok((interface, graph))
}
