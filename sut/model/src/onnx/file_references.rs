//! Refuses an ONNX model that would make a runtime open any other file.
//!
//! The check reads raw protobuf fields, because a decoder keeps only the last copy of a duplicate
//! field. After malformed bytes it keeps reading, as far as the most tolerant decoder would.

use super::protobuf::{Encoding, MessageType, Value, next_field};
use super::schema::{DATA_LOCATION, EXTERNAL_DATA};
use crate::error::{ContentError, ContentResult};

/// The number of the protobuf field `NodeProto.op_type`.
const OP_TYPE_FIELD: u32 = 4;
/// ONNX Runtime's node that stands for a precompiled subgraph. Its attributes name a file.
const CONTEXT_NODE: &[u8] = b"EPContext";

/// Returns whether all runtimes would read the same fields. `onnx::read` refuses malformed `bytes`.
pub(crate) fn refuse_file_references(bytes: &[u8]) -> ContentResult<Encoding> {
    // The protobuf messages that are not fully read. Recursion could overflow on deep nesting.
    let mut unfinished = vec![(MessageType::Model, bytes)];
    let mut encoding = Encoding::Unambiguous;
    while let Some((message, mut rest)) = unfinished.pop() {
        if rest.is_empty() {
            continue;
        }
        let Some((number, value)) = next_field(&mut rest, &mut encoding) else {
            encoding = Encoding::Ambiguous;
            continue;
        };
        unfinished.push((message, rest));
        match (message, number, value) {
            (MessageType::Tensor, DATA_LOCATION, Value::Number(0)) => {} // 0 means "in this file".
            (MessageType::Tensor, DATA_LOCATION | EXTERNAL_DATA, _) => {
                return Err(ContentError::ExternalWeights);
            }
            (MessageType::Node, OP_TYPE_FIELD, Value::Bytes(CONTEXT_NODE)) => {
                return Err(ContentError::CompiledContext);
            }
            (_, _, Value::Bytes(content)) => {
                unfinished.extend(message.child(number).map(|child| (child, content)));
            }
            _ => {}
        }
    }
    Ok(encoding)
}
