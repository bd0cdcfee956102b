//! Refuses an ONNX model that would make a runtime open any other file.
//!
//! The check reads the raw protobuf fields, because a decoder keeps only the last copy of a field
//! that appears twice. Decoders also differ on malformed data, so the check continues wherever any
//! runtime's decoder would continue.

use super::protobuf::{Encoding, Message, Value, next_field};
use super::schema::{DATA_LOCATION, EXTERNAL_DATA};
use crate::error::ContentError;

/// The number of the protobuf field `NodeProto.op_type`.
const OP_TYPE_FIELD: u32 = 4;
/// ONNX Runtime's node for a part of a model that was compiled. Its attributes name a file.
const CONTEXT_NODE: &[u8] = b"EPContext";

/// `bytes` may be of any format. The result says whether all decoders would read them the same way.
pub(crate) fn refuse_file_references(bytes: &[u8]) -> Result<Encoding, ContentError> {
    // A stack of messages with their unread bytes. With recursion, a deeply nested file could
    // overflow the call stack.
    let mut unfinished = vec![(Message::Model, bytes)];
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
            (Message::Tensor, DATA_LOCATION, Value::Number(0)) => {}
            (Message::Tensor, DATA_LOCATION | EXTERNAL_DATA, _) => {
                return Err(ContentError::ExternalWeights);
            }
            (Message::Node, OP_TYPE_FIELD, Value::Bytes(CONTEXT_NODE)) => {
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
