//! Decodes the top-level graph of an ONNX file, and the inputs and outputs that it declares.

use std::collections::HashSet;

use bytes::Bytes;
use prost::Message;
use wattrig_types::{ElementType, TensorSpec};

use super::schema;
use crate::error::{ContentError, ContentResult};
use crate::interface::Interface;

pub(super) fn main_graph(bytes: Bytes) -> ContentResult<schema::Graph> {
    let model = schema::Model::decode(bytes).ok().filter(|model| model.ir_version > 0);
    model.and_then(|model| model.graph).ok_or(ContentError::Unrecognised)
}

pub(super) fn interface(graph: &schema::Graph) -> ContentResult<Interface> {
    // Old exporters list the weights among the inputs.
    let weights: HashSet<&String> = graph.initializer.iter().map(|tensor| &tensor.name).collect();
    let inputs = graph.input.iter().filter(|input| !weights.contains(&input.name));
    Ok(Interface {
        inputs: inputs.map(tensor_spec).collect::<Result<_, _>>()?,
        outputs: graph.output.iter().map(tensor_spec).collect::<Result<_, _>>()?,
    })
}

fn tensor_spec(value: &schema::ValueInfo) -> ContentResult<TensorSpec> {
    let name = value.name.clone();
    let tensor = value.r#type.as_ref().and_then(|value_type| value_type.tensor.as_ref());
    let Some(element) = tensor.and_then(|tensor| element_type(tensor.element)) else {
        return Err(ContentError::ElementType(name));
    };
    let dims = value.dims().unwrap_or_default().iter();
    // A size that is not positive becomes `None`, which is an open dimension.
    let shape = dims.map(|dim| dim.value.try_into().ok().filter(|&size| size > 0)).collect();
    Ok(TensorSpec { name, element, shape, quantization: None })
}

/// Converts a number of ONNX's enum `TensorProto.DataType`. `None` if wattrig lacks the type.
pub(super) fn element_type(data_type: i32) -> Option<ElementType> {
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
