//! Adds the attribute `kernel_shape` to the convolutions of an ONNX model. ONNX lets a file leave
//! it out, because the weights' shape implies it. rten, the runtime of the `cpu` device, needs it.

use bytes::Bytes;
use prost::Message as _;

use super::decode;
use super::protobuf::{MessageType, append_bytes_field, rewrite};
use super::schema::{Attribute, INTS, Node};
use super::shapes::Shapes;
use crate::error::{ContentError, ContentResult};

const CONVOLUTIONS: [&str; 3] = ["Conv", "ConvInteger", "ConvTranspose"];
const KERNEL_SHAPE: &str = "kernel_shape";
const ATTRIBUTE_FIELD: u32 = 5; // The number of the protobuf field `NodeProto.attribute`.

/// Copies `model`, and adds `kernel_shape` in the main graph wherever the weights' shape is known.
pub fn add_missing_kernel_shapes(model: &Bytes) -> ContentResult<Vec<u8>> {
    let graph = decode::main_graph(model.clone())?;
    if !graph.node.iter().any(lacks_kernel_shape) {
        return Ok(model.to_vec());
    }
    let inputs = decode::interface(&graph)?.inputs;
    let shapes = Shapes::infer(&graph, &inputs);
    rewrite(model, MessageType::Node, |encoded| {
        let node = Node::decode(encoded).map_err(|_| ContentError::Damaged)?;
        let mut new_node = encoded.to_vec();
        if lacks_kernel_shape(&node)
            && let Some(weights_shape) = shapes.of(node.input.get(1))
        {
            // The axes of the weights are: filters, channels, and the kernel's axes.
            let ints = weights_shape.iter().skip(2).map(|&side| side as i64).collect();
            let name = KERNEL_SHAPE.into();
            let attribute = Attribute { name, ints, r#type: INTS, ..Attribute::default() };
            append_bytes_field(&mut new_node, ATTRIBUTE_FIELD, &attribute.encode_to_vec());
        }
        Ok(new_node) // `rewrite` calls this closure for every node, and copies the result.
    })
}

fn lacks_kernel_shape(node: &Node) -> bool {
    CONVOLUTIONS.contains(&node.op_type.as_str()) && node.attribute(KERNEL_SHAPE).is_none()
}
