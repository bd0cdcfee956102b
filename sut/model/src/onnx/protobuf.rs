//! Reads and rewrites an ONNX file as raw protobuf fields. An ordinary decoder would drop the
//! fields that it does not know, and keep only the last copy of a field that appears twice.
//!
//! The runtime rten has its own decoder, and the others use Google's C++ decoder. The two can read
//! different fields from the same bytes. Such bytes are called ambiguous here.

use prost::encoding::{WireType, encode_key, encode_varint};

use crate::error::{ContentError, ContentResult};

const MAX_DEPTH: usize = 100; // The deepest nesting of messages that Google's decoder accepts.

// Protobuf's wire types: the low three bits of a field's key, which say how its value is encoded.
const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;
const GROUP_START: u64 = 3;
const GROUP_END: u64 = 4;
const FIXED_32: u64 = 5;

/// The messages of `onnx.proto` that are, or can contain, a `TensorProto`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MessageType {
    Model,
    Training, // `TrainingInfoProto`
    Function,
    Graph,
    Node,
    Attribute,
    Sparse, // `SparseTensorProto`
    Tensor,
}

pub enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    Other, // A fixed-size number, or the start or end of a group.
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Unambiguous,
    Ambiguous,
}

impl MessageType {
    /// The type of the message in the field with the number `field`, or `None` if that field cannot
    /// contain a tensor. The comments give the fields' names in `onnx.proto`.
    pub fn child(self, field: u32) -> Option<Self> {
        Some(match (self, field) {
            // Model.graph, Training.{initialization, algorithm}, Attribute.{g, graphs}
            (Self::Model, 7) | (Self::Training, 1 | 2) | (Self::Attribute, 6 | 11) => Self::Graph,
            (Self::Model, 20) => Self::Training,
            (Self::Model, 25) => Self::Function,
            (Self::Graph, 1) | (Self::Function, 7) => Self::Node,
            // Node.attribute, Function.attribute_proto
            (Self::Node, 5) | (Self::Function, 11) => Self::Attribute,
            // Graph.sparse_initializer, Attribute.{sparse_tensor, sparse_tensors}
            (Self::Graph, 15) | (Self::Attribute, 22 | 23) => Self::Sparse,
            // Graph.initializer, Attribute.{t, tensors}, Sparse.{values, indices}
            (Self::Graph, 5) | (Self::Attribute, 5 | 10) | (Self::Sparse, 1 | 2) => Self::Tensor,
            _ => return None,
        })
    }
}

/// Copies `model`, and replaces each message of the type `wanted` with the result of `edit`.
pub(super) fn rewrite(
    model: &[u8],
    wanted: MessageType,
    mut edit: impl FnMut(&[u8]) -> ContentResult<Vec<u8>>,
) -> ContentResult<Vec<u8>> {
    rewrite_message(0, MessageType::Model, model, wanted, &mut edit)
}

fn rewrite_message(
    depth: usize,
    message: MessageType,
    bytes: &[u8],
    wanted: MessageType,
    edit: &mut impl FnMut(&[u8]) -> ContentResult<Vec<u8>>,
) -> ContentResult<Vec<u8>> {
    if message == wanted {
        return edit(bytes);
    }
    if depth > MAX_DEPTH {
        return Err(ContentError::Damaged);
    }
    let mut copy = Vec::new();
    let mut rest = bytes;
    while !rest.is_empty() {
        let Field { number, value, encoded } = next_field_or_error(&mut rest)?;
        match (message.child(number), value) {
            (Some(inner), Value::Bytes(content)) => {
                let content = rewrite_message(depth + 1, inner, content, wanted, edit)?;
                append_bytes_field(&mut copy, number, &content);
            }
            _ => copy.extend(encoded),
        }
    }
    Ok(copy)
}

pub(super) struct Field<'a> {
    pub number: u32,
    pub value: Value<'a>,
    /// All the bytes of the field, including its key.
    pub encoded: &'a [u8],
}

/// Takes the next field from `rest`. Fails if it is malformed, or if decoders would disagree on it.
pub(super) fn next_field_or_error<'a>(rest: &mut &'a [u8]) -> ContentResult<Field<'a>> {
    let before = *rest;
    let mut encoding = Encoding::Unambiguous;
    match next_field(rest, &mut encoding) {
        Some((number, value)) if encoding == Encoding::Unambiguous => {
            Ok(Field { number, value, encoded: &before[..before.len() - rest.len()] })
        }
        _ => Err(ContentError::Damaged),
    }
}

pub(super) fn append_bytes_field(message: &mut Vec<u8>, number: u32, content: &[u8]) {
    encode_key(number, WireType::LengthDelimited, message);
    encode_varint(content.len() as u64, message);
    message.extend(content);
}

/// Takes the next field from `rest`, and returns its number and value. Sets `encoding` to
/// `Ambiguous` if decoders would disagree on it. Returns `None` if no decoder could continue.
pub fn next_field<'a>(rest: &mut &'a [u8], encoding: &mut Encoding) -> Option<(u32, Value<'a>)> {
    let key = next_varint(rest)?;
    let number = key as u32 >> 3;
    let wire_type = key & 7;
    // 0 is not a valid field number. Google's decoder keeps only a key's low 32 bits. It also skips
    // a group (an obsolete form of nested message), but rten reads a group's fields as fields of
    // the enclosing message.
    if key > u32::MAX.into() || number == 0 || matches!(wire_type, GROUP_START | GROUP_END) {
        *encoding = Encoding::Ambiguous;
    }
    let value = match wire_type {
        VARINT => Value::Number(next_varint(rest)?),
        FIXED_64 => rest.split_off(..8).map(|_| Value::Other)?,
        LENGTH_DELIMITED => {
            let length = next_varint(rest)?;
            if length > u32::MAX.into() {
                *encoding = Encoding::Ambiguous;
            }
            Value::Bytes(rest.split_off(..length as u32 as usize)?)
        }
        GROUP_START | GROUP_END => Value::Other,
        FIXED_32 => rest.split_off(..4).map(|_| Value::Other)?,
        _ => return None,
    };
    Some((number, value))
}

/// Takes a variable-length integer from `rest`. Like Google's decoder, and unlike the crate prost,
/// it accepts a tenth byte that overflows 64 bits.
fn next_varint(rest: &mut &[u8]) -> Option<u64> {
    let length = rest.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    let bytes = rest.split_off(..length)?;
    Some(bytes.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}
