//! A convolution may leave out `kernel_shape`, since its weights have that shape. rten needs it.

use bytes::Bytes;
use prost::Message as _;

use super::schema::{Attribute, INTS, Node};
use super::shapes::Shapes;
use super::wire::{Message, put_bytes, rewrite};
use crate::ContentError;

const CONVOLUTIONS: [&str; 3] = ["Conv", "ConvInteger", "ConvTranspose"];
const KERNEL_SHAPE: &str = "kernel_shape";
/// `NodeProto.attribute`
const ATTRIBUTE: u32 = 5;

/// The same model, with `kernel_shape` written on each convolution of its main graph.
pub fn with_kernel_shapes(model: &Bytes) -> Result<Vec<u8>, ContentError> {
    let graph = super::decode(model.clone())?;
    if !graph.node.iter().any(lacks_kernel_shape) {
        return Ok(model.to_vec());
    }
    let inputs = super::interface(&graph)?.inputs;
    let shapes = Shapes::infer(&graph, &inputs);
    rewrite(model, Message::Node, |encoded| {
        let node = Node::decode(encoded).map_err(|_| ContentError::Damaged)?;
        let mut completed = encoded.to_vec();
        if let Some(weights) = shapes.of(node.input.get(1)).filter(|_| lacks_kernel_shape(&node)) {
            // Weights are filters, channels, kernel.
            let ints = weights.iter().skip(2).map(|&side| side as i64).collect();
            let name = KERNEL_SHAPE.into();
            let attribute = Attribute { name, ints, r#type: INTS, ..Attribute::default() };
            put_bytes(&mut completed, ATTRIBUTE, &attribute.encode_to_vec());
        }
        Ok(completed)
    })
}

fn lacks_kernel_shape(node: &Node) -> bool {
    CONVOLUTIONS.contains(&node.op_type.as_str()) && node.attribute(KERNEL_SHAPE).is_none()
}
