//! Finds what would send a runtime to a file other than the model's own.
//!
//! It walks the wire format, because a decoder keeps only the last of a field that comes twice, and
//! the runtimes' decoders differ on what is malformed. Where one of them would go on, so does this.

use super::schema::{DATA_LOCATION, EXTERNAL_DATA};
use super::wire::{Encoding, Message, Value, field};
use crate::ContentError;

/// `NodeProto.op_type`
const OP_TYPE: u32 = 4;
/// ONNX Runtime's node for a compiled part, whose attributes name its file.
const CONTEXT_NODE: &[u8] = b"EPContext";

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
