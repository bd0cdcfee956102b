//! TFLite files.

mod count;
mod metadata;
mod operators;
mod schema;
mod sizes;
mod table;
mod write;

pub(crate) use metadata::metadata;
use table::Table;
use wattrig_types::{ElementType, Quantization, TensorSpec};
pub(crate) use write::write;

use crate::allowance::Allowance;
use crate::graph::Stated;
use crate::{ContentError, Graph, Interface};

pub(crate) fn recognises(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(schema::IDENTIFIER.as_bytes())
}

/// See [`Interface::with_shapes`] for `shapes`.
pub(crate) fn read(
    bytes: &[u8],
    shapes: &[Vec<usize>],
) -> Result<(Interface, Graph), ContentError> {
    let allowance = Allowance::for_file(bytes);
    let model = Table::root(bytes, &allowance)?;
    // These tell LiteRT of weights that lie outside the file.
    for field in [schema::model::EXTERNAL_BUFFER_GROUPS, schema::model::EXTERNAL_BUFFERS] {
        if !model.vector::<4>(field)?.is_empty() {
            return Err(ContentError::ExternalWeights);
        }
    }
    // A download that stopped half way has lost weights, wherever its tables happen to lie.
    for buffer in model.tables(schema::model::BUFFERS)? {
        buffer.vector::<1>(schema::buffer::DATA)?;
    }
    let graph = *model.tables(schema::model::SUBGRAPHS)?.first().ok_or(ContentError::Damaged)?;
    let tensors = graph.tables(schema::subgraph::TENSORS)?;
    let specs = |field| -> Result<Vec<TensorSpec>, ContentError> {
        let tensor = |index: i32| tensors.get(index as usize).ok_or(ContentError::Damaged);
        graph.integers(field)?.into_iter().map(|index| spec(*tensor(index)?)).collect()
    };
    let interface = Interface {
        inputs: specs(schema::subgraph::INPUTS)?,
        outputs: specs(schema::subgraph::OUTPUTS)?,
    }
    .with_shapes(shapes);
    let graph = count::graph(model, graph, &interface.inputs)?;
    Ok((interface, graph))
}

fn spec(tensor: Table) -> Result<TensorSpec, ContentError> {
    let name = tensor.string(schema::tensor::NAME)?;
    let Some(element) = element(tensor)? else { return Err(ContentError::ElementType(name)) };
    let shape = stated_shape(tensor)?.into_iter().map(|dim| dim?.try_into().ok()).collect();
    let quantization = tensor.table(schema::tensor::QUANTIZATION)?.map(quantization).transpose()?;
    Ok(TensorSpec { name, element, shape, quantization: quantization.flatten() })
}

fn element(tensor: Table) -> Result<Option<ElementType>, ContentError> {
    Ok(Some(match tensor.byte(schema::tensor::TYPE)? {
        0 => ElementType::Float32,
        1 => ElementType::Float16,
        2 => ElementType::Int32,
        3 => ElementType::Uint8,
        4 => ElementType::Int64,
        6 => ElementType::Bool,
        7 => ElementType::Int16,
        9 => ElementType::Int8,
        _ => return Ok(None),
    }))
}

/// Only the signature marks open dimensions, with -1; the shape has a 1 there.
fn stated_shape(tensor: Table) -> Result<Stated, ContentError> {
    let mut shape = tensor.integers(schema::tensor::SHAPE_SIGNATURE)?;
    if shape.is_empty() {
        shape = tensor.integers(schema::tensor::SHAPE)?;
    }
    Ok(shape.into_iter().map(|dim| dim.try_into().ok()).collect())
}

fn quantization(table: Table) -> Result<Option<Quantization>, ContentError> {
    let scale = table.vector(schema::quantization::SCALE)?.first().copied().map(f32::from_le_bytes);
    let zero_point = table.vector(schema::quantization::ZERO_POINT)?.first().copied();
    match (scale, zero_point.map_or(0, i64::from_le_bytes).try_into()) {
        (None | Some(..=0.0), _) => Ok(None),
        (Some(scale), Ok(zero_point)) if scale.is_finite() => {
            Ok(Some(Quantization { scale, zero_point }))
        }
        _ => Err(ContentError::Damaged),
    }
}
