//! Reads and writes ONNX files, which are protobuf messages of the schema `onnx.proto`.

mod count; // Builds a `Graph`: the counts of operators and multiply-adds.
mod decode;
mod external_data; // Puts weights that are in other files inside the model.
mod file_references; // Refuses a model that would make a runtime open another file.
mod kernel_shapes; // Adds to convolutions the optional `kernel_shape`, which rten needs.
mod protobuf;
mod schema;
mod shape_guards; // Protects the computation of tensor shapes from malicious files.
mod shapes;
mod write;

use bytes::Bytes;
pub use external_data::join_external_data;
pub(crate) use file_references::refuse_file_references;
pub use kernel_shapes::add_missing_kernel_shapes;
use prost::Message;
use protobuf::Encoding;
pub(crate) use write::write;

use crate::error::{ContentError, ContentResult};
use crate::graph::Graph;
use crate::interface::Interface;
use crate::metadata::Metadata;

/// `shapes` has one sample's shape per input, batch axis included. If empty, declared shapes stay.
/// If the runtimes' protobuf decoders would disagree on `bytes` (`encoding`), the file is refused.
pub(crate) fn read(
    bytes: Bytes,
    encoding: Encoding,
    shapes: &[Vec<usize>],
) -> ContentResult<(Interface, Graph)> {
    let graph = decode::main_graph(bytes)?;
    if encoding == Encoding::Ambiguous {
        return Err(ContentError::Damaged);
    }
    let interface = decode::interface(&graph)?.with_shapes(shapes);
    let graph = count::operators_and_multiply_adds(&graph, &interface.inputs);
    Ok((interface, graph))
}

pub(crate) fn metadata(bytes: &[u8]) -> Option<Metadata> {
    let entries = schema::Properties::decode(bytes).ok()?.metadata_props; // `None` if undecodable.
    let properties = entries.into_iter().map(|entry| (entry.key, entry.value)).collect();
    Some(Metadata { properties, ..Metadata::default() })
}
