//! ONNX files.

mod schema;
mod write;

use bytes::Bytes;
use prost::Message;
use wattrig_types::{ElementType, TensorSpec};
pub(crate) use write::write;

use crate::{ContentError, Interface};

pub(crate) fn interface(bytes: Bytes) -> Result<Interface, ContentError> {
    let model = schema::Model::decode(bytes).ok().filter(|model| model.ir_version > 0);
    let graph = model.and_then(|model| model.graph).ok_or(ContentError::Unrecognised)?;
    if graph.initializer.iter().any(|weights| weights.data_location == schema::EXTERNAL) {
        return Err(ContentError::ExternalWeights);
    }
    // Old exporters list the weights among the inputs.
    let is_fed =
        |input: &&schema::ValueInfo| !graph.initializer.iter().any(|w| w.name == input.name);
    Ok(Interface {
        inputs: graph.input.iter().filter(is_fed).map(spec).collect::<Result<_, _>>()?,
        outputs: graph.output.iter().map(spec).collect::<Result<_, _>>()?,
    })
}

fn spec(value: &schema::ValueInfo) -> Result<TensorSpec, ContentError> {
    let unhandled = || ContentError::ElementType(value.name.clone());
    let tensor =
        value.r#type.as_ref().and_then(|kind| kind.tensor.as_ref()).ok_or_else(unhandled)?;
    let element = match tensor.element {
        schema::FLOAT => ElementType::Float32,
        2 => ElementType::Uint8,
        3 => ElementType::Int8,
        5 => ElementType::Int16,
        6 => ElementType::Int32,
        7 => ElementType::Int64,
        9 => ElementType::Bool,
        10 => ElementType::Float16,
        _ => return Err(unhandled()),
    };
    let size = |dim: &schema::Dimension| dim.value.try_into().ok().filter(|&size| size > 0);
    let shape = tensor.shape.iter().flat_map(|shape| &shape.dim).map(size).collect();
    Ok(TensorSpec { name: value.name.clone(), element, shape, quantization: None })
}
