//! ONNX files.

mod count;
mod external;
mod kernels;
mod limits;
mod outside;
mod schema;
mod shapes;
mod wire;
mod write;

use std::collections::HashSet;

use bytes::Bytes;
pub use external::{MAX_JOINED_BYTES, join_external_data};
pub use kernels::with_kernel_shapes;
pub(crate) use outside::refuse_references;
use prost::Message;
use wattrig_types::{ElementType, TensorSpec};
use wire::Encoding;
pub(crate) use write::write;

use crate::{ContentError, Graph, Interface, Metadata};

/// See [`Interface::with_shapes`] for `shapes`.
pub(crate) fn read(
    bytes: Bytes,
    encoding: Encoding,
    shapes: &[Vec<usize>],
) -> Result<(Interface, Graph), ContentError> {
    let graph = decode(bytes)?;
    if encoding == Encoding::Irregular {
        return Err(ContentError::Damaged);
    }
    let interface = interface(&graph)?.with_shapes(shapes);
    let graph = count::graph(&graph, &interface.inputs);
    Ok((interface, graph))
}

pub(crate) fn metadata(bytes: &[u8]) -> Option<Metadata> {
    let entries = schema::Properties::decode(bytes).ok()?.metadata_props;
    let properties = entries.into_iter().map(|entry| (entry.key, entry.value)).collect();
    Some(Metadata { properties, ..Metadata::default() })
}

fn decode(bytes: Bytes) -> Result<schema::Graph, ContentError> {
    let model = schema::Model::decode(bytes).ok().filter(|model| model.ir_version > 0);
    model.and_then(|model| model.graph).ok_or(ContentError::Unrecognised)
}

fn interface(graph: &schema::Graph) -> Result<Interface, ContentError> {
    // Old exporters list the weights among the inputs.
    let weights: HashSet<&String> = graph.initializer.iter().map(|tensor| &tensor.name).collect();
    let is_fed = |input: &&schema::ValueInfo| !weights.contains(&input.name);
    Ok(Interface {
        inputs: graph.input.iter().filter(is_fed).map(spec).collect::<Result<_, _>>()?,
        outputs: graph.output.iter().map(spec).collect::<Result<_, _>>()?,
    })
}

fn spec(value: &schema::ValueInfo) -> Result<TensorSpec, ContentError> {
    let unhandled = || ContentError::ElementType(value.name.clone());
    let tensor =
        value.r#type.as_ref().and_then(|kind| kind.tensor.as_ref()).ok_or_else(unhandled)?;
    let element = element(tensor.element).ok_or_else(unhandled)?;
    let size = |dim: &schema::Dimension| dim.value.try_into().ok().filter(|&size| size > 0);
    let shape = value.dims().unwrap_or_default().iter().map(size).collect();
    Ok(TensorSpec { name: value.name.clone(), element, shape, quantization: None })
}

fn element(data_type: i32) -> Option<ElementType> {
    Some(match data_type {
        schema::FLOAT => ElementType::Float32,
        2 => ElementType::Uint8,
        3 => ElementType::Int8,
        5 => ElementType::Int16,
        schema::INT32 => ElementType::Int32,
        schema::INT64 => ElementType::Int64,
        9 => ElementType::Bool,
        10 => ElementType::Float16,
        _ => return None,
    })
}
