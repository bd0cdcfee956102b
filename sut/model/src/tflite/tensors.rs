//! Reads the name, type, shape and quantization of a tensor from its FlatBuffers table in TFLite.

use wattrig_types::{ElementType, Quantization, TensorSpec};

use super::schema;
use super::table::Table;
use crate::error::{ContentError, ContentResult};
use crate::open_dimensions::PartialShape;

pub(super) fn tensor_specs(tensors: &[Table], indices: &[i32]) -> ContentResult<Vec<TensorSpec>> {
    let chosen = indices.iter().map(|&index| tensors.get(index as usize));
    chosen.map(|tensor| tensor_spec(*tensor.ok_or(ContentError::Damaged)?)).collect()
}

fn tensor_spec(tensor: Table) -> ContentResult<TensorSpec> {
    let name = tensor.string(schema::tensor::NAME)?;
    let Some(element) = element_type(tensor)? else { return Err(ContentError::ElementType(name)) };
    let shape = declared_shape(tensor)?.into_iter().map(|dim| dim?.try_into().ok()).collect();
    Ok(TensorSpec { name, element, shape, quantization: quantization(tensor)? })
}

/// Converts the schema's `TensorType`. Returns `None` for a type that wattrig cannot handle.
pub(super) fn element_type(tensor: Table) -> ContentResult<Option<ElementType>> {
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

/// An open dimension is -1 in the optional field `shape_signature`, but 1 in `shape`.
pub(super) fn declared_shape(tensor: Table) -> ContentResult<PartialShape> {
    let mut shape = tensor.integers(schema::tensor::SHAPE_SIGNATURE)?;
    if shape.is_empty() {
        shape = tensor.integers(schema::tensor::SHAPE)?;
    }
    Ok(shape.into_iter().map(|dim| dim.try_into().ok()).collect())
}

/// Returns `None` for a tensor that is not quantized: its scale is missing, zero or negative.
/// If each channel has its own scale and zero point, only the first channel's are read.
fn quantization(tensor: Table) -> ContentResult<Option<Quantization>> {
    let Some(table) = tensor.table(schema::tensor::QUANTIZATION)? else { return Ok(None) };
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
