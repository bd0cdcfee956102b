//! An ONNX file as protobuf's fields. A decoder would keep only the fields that it knows, and only
//! the last of a field that comes twice.

use prost::encoding::{WireType, encode_key, encode_varint};

use crate::ContentError;

/// Google's decoder refuses messages that are nested deeper.
const MAX_DEPTH: usize = 100;

/// The messages of `onnx.proto` that are, or can hold, a `TensorProto`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Message {
    Model,
    Training,
    Function,
    Graph,
    Node,
    Attribute,
    Sparse,
    Tensor,
}

pub(super) enum Value<'a> {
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

impl Message {
    pub fn holds(self, field: u32) -> Option<Self> {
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

/// A copy of `model`, in which `edit` has given the bytes of each message of the kind `edited`.
pub(super) fn rewrite<E: From<ContentError>>(
    model: &[u8],
    edited: Message,
    mut edit: impl FnMut(&[u8]) -> Result<Vec<u8>, E>,
) -> Result<Vec<u8>, E> {
    rewrite_at(0, Message::Model, model, edited, &mut edit)
}

fn rewrite_at<E: From<ContentError>>(
    depth: usize,
    message: Message,
    bytes: &[u8],
    edited: Message,
    edit: &mut impl FnMut(&[u8]) -> Result<Vec<u8>, E>,
) -> Result<Vec<u8>, E> {
    if message == edited {
        return edit(bytes);
    }
    if depth > MAX_DEPTH {
        return Err(ContentError::Damaged.into());
    }
    let mut copy = Vec::new();
    let mut rest = bytes;
    while !rest.is_empty() {
        let Field { number, value, encoded } = plain_field(&mut rest)?;
        match (message.holds(number), value) {
            (Some(inner), Value::Bytes(content)) => {
                let content = rewrite_at(depth + 1, inner, content, edited, edit)?;
                put_bytes(&mut copy, number, &content);
            }
            _ => copy.extend(encoded),
        }
    }
    Ok(copy)
}

pub(super) struct Field<'a> {
    pub number: u32,
    pub value: Value<'a>,
    /// With its key.
    pub encoded: &'a [u8],
}

/// Takes the next field, and refuses one that decoders would read differently.
pub(super) fn plain_field<'a>(rest: &mut &'a [u8]) -> Result<Field<'a>, ContentError> {
    let before = *rest;
    let mut encoding = Encoding::Plain;
    match field(rest, &mut encoding) {
        Some((number, value)) if encoding == Encoding::Plain => {
            Ok(Field { number, value, encoded: &before[..before.len() - rest.len()] })
        }
        _ => Err(ContentError::Damaged),
    }
}

/// Appends a field that holds bytes or a message.
pub(super) fn put_bytes(message: &mut Vec<u8>, number: u32, content: &[u8]) {
    encode_key(number, WireType::LengthDelimited, message);
    encode_varint(content.len() as u64, message);
    message.extend(content);
}

/// `None` where no decoder could go on.
pub(super) fn field<'a>(rest: &mut &'a [u8], encoding: &mut Encoding) -> Option<(u32, Value<'a>)> {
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
