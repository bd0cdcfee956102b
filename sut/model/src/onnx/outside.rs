//! Finds what would send a runtime to a file other than the model's own.
//!
//! It walks the wire format, because a decoder keeps only the last of a field that comes twice, and
//! the runtimes' decoders differ on what is malformed. Where one of them would go on, so does this.

use crate::ContentError;

/// The messages of `onnx.proto` that are, or can hold, a `TensorProto`.
#[derive(Clone, Copy)]
enum Message {
    Model,
    Training,
    Function,
    Graph,
    Node,
    Attribute,
    Sparse,
    Tensor,
}

/// `NodeProto.op_type`
const OP_TYPE: u32 = 4;
/// `TensorProto.external_data`
const EXTERNAL_DATA: u32 = 13;
/// `TensorProto.data_location`, in which 0 is `DEFAULT`.
const DATA_LOCATION: u32 = 14;
/// ONNX Runtime's node for a compiled part, whose attributes name its file.
const CONTEXT_NODE: &[u8] = b"EPContext";

enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    Other,
}

/// Whether every decoder reads the same fields in a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Encoding {
    Plain,
    Irregular,
}

/// `bytes` may be of any format.
pub(crate) fn refuse_references(bytes: &[u8]) -> Result<Encoding, ContentError> {
    // Not recursive, since the file chooses the depth.
    let (mut open, mut encoding) = (vec![(Message::Model, bytes)], Encoding::Plain);
    while let Some((message, mut rest)) = open.pop() {
        if rest.is_empty() {
            continue;
        }
        let Some((number, value)) = field(&mut rest, &mut encoding) else {
            encoding = Encoding::Irregular;
            continue;
        };
        open.push((message, rest));
        match (message, number, value) {
            (Message::Tensor, DATA_LOCATION, Value::Number(0)) => {}
            (Message::Tensor, DATA_LOCATION | EXTERNAL_DATA, _) => {
                return Err(ContentError::ExternalWeights);
            }
            (Message::Node, OP_TYPE, Value::Bytes(CONTEXT_NODE)) => {
                return Err(ContentError::CompiledContext);
            }
            (_, _, Value::Bytes(inner)) => open.extend(message.holds(number).zip(Some(inner))),
            _ => {}
        }
    }
    Ok(encoding)
}

impl Message {
    fn holds(self, field: u32) -> Option<Self> {
        Some(match (self, field) {
            // graph; initialization, algorithm; g, graphs
            (Self::Model, 7) | (Self::Training, 1 | 2) | (Self::Attribute, 6 | 11) => Self::Graph,
            (Self::Model, 20) => Self::Training,
            (Self::Model, 25) => Self::Function,
            (Self::Graph, 1) | (Self::Function, 7) => Self::Node,
            // attribute; attribute_proto
            (Self::Node, 5) | (Self::Function, 11) => Self::Attribute,
            // sparse_initializer; sparse_tensor, sparse_tensors
            (Self::Graph, 15) | (Self::Attribute, 22 | 23) => Self::Sparse,
            // initializer; t, tensors; values, indices
            (Self::Graph, 5) | (Self::Attribute, 5 | 10) | (Self::Sparse, 1 | 2) => Self::Tensor,
            _ => return None,
        })
    }
}

/// `None` where no decoder could go on.
fn field<'a>(rest: &mut &'a [u8], encoding: &mut Encoding) -> Option<(u32, Value<'a>)> {
    let key = varint(rest)?;
    // Google's decoder drops the high bits of a key.
    let (number, wire_type) = (key as u32 >> 3, key & 7);
    // It also skips a group, whose fields rten takes for those of the message around it.
    if key > u32::MAX.into() || number == 0 || matches!(wire_type, 3 | 4) {
        *encoding = Encoding::Irregular;
    }
    let value = match wire_type {
        0 => Value::Number(varint(rest)?),
        1 => rest.split_off(..8).map(|_| Value::Other)?,
        2 => {
            let length = varint(rest)?;
            if length > u32::MAX.into() {
                *encoding = Encoding::Irregular;
            }
            Value::Bytes(rest.split_off(..length as u32 as usize)?)
        }
        3 | 4 => Value::Other,
        5 => rest.split_off(..4).map(|_| Value::Other)?,
        _ => return None,
    };
    Some((number, value))
}

/// Unlike prost's, it takes a tenth byte that overflows, as Google's does.
fn varint(rest: &mut &[u8]) -> Option<u64> {
    let length = rest.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    let bytes = rest.split_off(..length)?;
    Some(bytes.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}
